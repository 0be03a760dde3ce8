package alerts

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

var codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// TestGuide follows the guide, with the addresses of programs that it starts in place of those on the page.
func TestGuide(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs/guides/alerts.md"))
	if err != nil {
		t.Fatal(err)
	}
	broker, dir := harness.FreeAddress(t), t.TempDir()
	host, port, _ := net.SplitHostPort(broker)
	write := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	config := write("mosquitto.conf", fmt.Sprintf("listener %s %s\nallow_anonymous true\n", port, host))
	harness.StartDaemon(t, broker, harness.Client(t, harness.File(t, "/usr/sbin/mosquitto", "mosquitto"), "-c", config))
	m := &alertmanager{t: t, address: harness.FreeAddress(t), dir: dir, routed: newWebhook(t)}
	text := strings.NewReplacer("127.0.0.1:1883", broker, "127.0.0.1:9093", m.address, "http://127.0.0.1:8080", m.routed.URL).Replace(string(page))

	s := &site{t: t}
	for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
		switch words := strings.Fields(strings.ReplaceAll(block[2], "'", "")); {
		case block[1] == "yaml":
			write("config.yml", block[2])
			m.start()
			defer s.server.Stop()
		case block[1] == "sql":
			if strings.Contains(block[2], "EXPECT NOTHING") {
				m.routed.await(t, "firing too_warm 2 certain")
			}
			s.exec("%s", block[2])
		case words[0] == "lacuna":
			s.server = harness.Start(t, harness.Options{Args: words[2:]})
			s.conn = s.server.Connect(t)
			harness.Eventually(t, "the broker to be followed", func() bool { return strings.Contains(s.server.Log(), "subscribed") })
		case words[0] == "mosquitto_pub":
			before := harness.Text(t, s.conn, "SELECT count(*) + 1 FROM kitchen")
			harness.Run(t, harness.Client(t, harness.Program(t, words[0], "mosquitto-clients"), append(words[1:], "-h", host, "-p", port)...))
			s.await("SELECT count(*) FROM kitchen", before)
		default:
			t.Fatalf("the guide has a step that this test can't take: %s", block[2])
		}
	}
	s.await("SELECT reason FROM lacuna.alert_history WHERE alert = 'too_warm' AND state = 'resolved'", "retired")
}

package network

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protowire"

	"lacuna/conformance/internal/harness"
)

const prometheusConfig = `
global: {scrape_interval: 500ms}
scrape_configs:
  - {job_name: freezer, static_configs: [{targets: ["%s"]}]}
remote_write:
  - url: http://%s/api/v1/write?period=500ms
    queue_config: {batch_send_deadline: 100ms}
`

func TestPrometheusTargetThatStopsLeavesAGap(t *testing.T) {
	t.Parallel()
	server, dir, address := harness.Start(t, harness.Options{}), t.TempDir(), freeAddress(t)
	conn := server.Connect(t)
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, `freezer_celsius{room="cellar"} -18.5`)
	}))
	defer target.Close()
	config := writeFile(t, dir, "prometheus.yml", fmt.Sprintf(prometheusConfig, target.Listener.Addr(), server.HTTPAddress))
	startDaemon(t, address, harness.Client(t, harness.Program(t, "prometheus", "prometheus"),
		"--config.file", config, "--storage.tsdb.path", dir+"/data", "--web.listen-address", address))
	await := func(condition string) {
		t.Helper()
		harness.Eventually(t, condition, func() bool { return harness.Text(t, conn, condition) == "t" })
	}

	await("SELECT readings >= 3 FROM lacuna.streams WHERE stream = 'freezer_celsius'")
	harness.Expect(t, conn, "SELECT DISTINCT job, room, value FROM freezer_celsius WHERE value IS NOT NULL", "freezer|cellar|-18.5")
	harness.Expect(t, conn, "SELECT period FROM lacuna.channels WHERE stream = 'freezer_celsius'", "00:00:00.5")

	target.Close()
	// Prometheus goes on writing "up", which tells how far it has got.
	await("SELECT max(time) > (SELECT max(time) FROM freezer_celsius) + interval '2s' AND count(*) FILTER (WHERE value = 0) > 3 FROM up")
	harness.Expect(t, conn, "SELECT value FROM freezer_celsius ORDER BY time DESC LIMIT 1", "NULL")
	harness.Expect(t, conn, "SELECT missing >= 2 FROM lacuna.gaps WHERE stream = 'freezer_celsius' AND reason = 'silence'", "t")
	harness.Expect(t, conn, "SELECT room, answer_class FROM (SELECT room FROM freezer_celsius WHERE value > 0 WITH LATEST) warm", "cellar|candidate")
}

// series encodes one series of a WriteRequest, with one sample.
func series(value float64, millis int64, labels ...string) string {
	field := func(dst []byte, number protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), content)
	}
	var message []byte
	for i := 0; i < len(labels); i += 2 {
		message = field(message, 1, field(field(nil, 1, []byte(labels[i])), 2, []byte(labels[i+1])))
	}
	sample := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(value))
	sample = protowire.AppendVarint(protowire.AppendTag(sample, 2, protowire.VarintType), uint64(millis))
	return string(field(nil, 1, field(message, 2, sample)))
}

func compressed(message string) string { return string(snappy.Encode(nil, []byte(message))) }

func TestRemoteWriteStatusCodes(t *testing.T) {
	t.Parallel()
	const noon = 1714564800000
	server := harness.Start(t, harness.Options{Args: []string{"--http-max-body", "64KiB"}})
	long := strings.Repeat("long_", 14)
	for _, c := range []struct {
		body, contentType string
		status            int
		reply             string
	}{
		{body: compressed(""), status: 204},
		{body: compressed(series(math.NaN(), noon, "__name__", "m", "value", "a")), status: 204},
		{body: compressed(series(1, noon, "__name__", long+"a") + series(2, noon, "__name__", long+"b")), status: 204},
		{body: compressed(series(2, noon, "__name__", "m", "le", "5") + series(3, 0, "__name__", "m") + series(4, noon, "a", "b")),
			status: 400, reply: "samples rejected: 2; the others were stored. series 2"},
		{body: "\x05text", status: 400, reply: "Snappy"},
		{body: compressed("\x0a\x7f"), status: 400, reply: "not a WriteRequest"},
		{body: compressed(strings.Repeat("\x00", 100_000)), status: 413, reply: "too large"},
		{body: compressed(""), contentType: ";proto=io.prometheus.write.v3.Request", status: 415, reply: "protobuf_message"},
	} {
		reply, text := post(t, server, "/api/v1/write", c.body, "Content-Encoding", "snappy", "Content-Type", "application/x-protobuf"+c.contentType)
		if reply.StatusCode != c.status || !strings.Contains(text, c.reply) {
			t.Errorf("%.40q: got %d %q, want %d %q", c.body, reply.StatusCode, text, c.status, c.reply)
		}
	}
	conn := server.Connect(t)
	harness.Expect(t, conn, "SELECT value, other_tags, value_field FROM m ORDER BY 1", "|{\"le\": \"5\"}|2\na|{}|NaN")
	harness.Expect(t, conn, "SELECT readings FROM lacuna.streams WHERE stream LIKE 'long%'", "1\n1")
}

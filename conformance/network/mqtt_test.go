package network

import (
	"fmt"
	"net"
	"os/user"
	"strconv"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

// broker is a mosquitto on loopback.
type broker struct {
	t       *testing.T
	address string
	stop    func()
}

func startBroker(t *testing.T, address string) broker {
	host, port, _ := net.SplitHostPort(address)
	// As root it would change its user, and so outlive a test that is killed.
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	config := writeFile(t, t.TempDir(), "mosquitto.conf",
		fmt.Sprintf("listener %s %s\nallow_anonymous true\nmax_queued_messages 100000\nuser %s\n", port, host, me.Username))
	return broker{t, address, startDaemon(t, address, harness.Client(t, harness.File(t, "/usr/sbin/mosquitto", "mosquitto"), "-c", config))}
}

// publish sends each line as a message.
func (b broker) publish(topic, lines string, args ...string) {
	b.t.Helper()
	host, port, _ := net.SplitHostPort(b.address)
	command := harness.Client(b.t, harness.Program(b.t, "mosquitto_pub", "mosquitto-clients"),
		append([]string{"-h", host, "-p", port, "-q", "1", "-t", topic, "-l"}, args...)...)
	command.Stdin = strings.NewReader(strings.TrimSuffix(lines, "\n") + "\n")
	harness.Run(b.t, command)
}

func awaitLog(t *testing.T, server *harness.Server, text string, times int) {
	t.Helper()
	harness.Eventually(t, "the log to say "+text, func() bool { return strings.Count(server.Log(), text) >= times })
}

const freezers = `CREATE STREAM freezers (shop text, freezer int, ts timestamptz, temp float8 CHECK (temp < 85),
	PRIMARY KEY (shop, freezer, ts)) WITH (period = '1s')`

func TestMQTTLosesNothingWhenLacunaIsKilled(t *testing.T) {
	t.Parallel()
	const messages = 3000
	mosquitto := startBroker(t, freeAddress(t))
	server := harness.Start(t, harness.Options{Args: []string{"--mqtt", "mqtt://" + mosquitto.address, "--mqtt-topic", "freezers=shops/{shop}/+/{freezer}"}})
	awaitLog(t, server, `"subscribed"`, 1)
	var lines strings.Builder
	for i := range messages {
		fmt.Fprintf(&lines, `{"ts": %d, "temp": %d}`+"\n", 1714564800+i, -i)
	}
	mosquitto.publish("shops/north/freezers/7", lines.String())

	// With no stream yet, messages have been received and cannot have been committed.
	awaitLog(t, server, "they are kept", 1)
	server.Kill()
	server.Restart()
	harness.Exec(t, server.Connect(t), freezers)
	for _, share := range []int{1, messages / 3, 2 * messages / 3, messages} {
		conn := server.Connect(t)
		harness.Eventually(t, fmt.Sprint(share, " readings"), func() bool {
			count, _ := strconv.Atoi(harness.Text(t, conn, "SELECT count(*) FROM freezers"))
			return count >= share
		})
		server.Kill()
		server.Restart()
	}
	harness.Expect(t, server.Connect(t), "SELECT shop, freezer, count(*), sum(temp) FROM freezers GROUP BY 1, 2",
		fmt.Sprintf("north|7|%d|%d", messages, -messages*(messages-1)/2))
}

func TestMQTTGoesOnAfterBadMessagesAndALostBroker(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	server := harness.Start(t, harness.Options{Args: []string{"--mqtt", "mqtt://lacuna:hunter2@" + address,
		"--mqtt-topic", "freezers=shops/{shop}/{freezer}", "--mqtt-topic", "absent=shops/#"}})
	conn := server.Connect(t)
	harness.Exec(t, conn, freezers)
	await := func(sql, want string) {
		t.Helper()
		harness.Eventually(t, sql+" to give "+want, func() bool { return harness.Text(t, conn, sql) == want })
	}
	awaitLog(t, server, "cannot connect", 1)
	mosquitto := startBroker(t, address)
	awaitLog(t, server, `"subscribed"`, 2)

	mosquitto.publish("shops/north/one", `{"ts": 1714564800, "temp": 1}`)
	mosquitto.publish("shops/north/1", `{"ts": 1714564800, "temp": 1, "battery": 3}
		{"ts": 1714564800, "temp": 2}
		{"ts": 1714564801, "temp": 99}
		{"ts": "noon", "temp": 1}
		{"ts": 1714564802, "temp":
		{"status": "online"}
		offline
		[{"ts": 1714564803, "temp": 3}, {"ts": 1714564804, "temp": 99}]
		[{"ts": 1714564805, "temp": 5}, {"ts": 1714564806, "temp": 6}]`)
	awaitLog(t, server, `"bad_messages":8`, 1)
	await("SELECT temp FROM freezers ORDER BY ts", "1\n5\n6")

	mosquitto.stop()
	mosquitto = startBroker(t, address)
	awaitLog(t, server, `"subscribed"`, 4)
	mosquitto.publish("shops/south/2", "-18.5\n"+`{"temp": -19}`, "--retain")
	const untimed = "SELECT temp FROM freezers WHERE shop = 'south' AND ts > now() - interval '1h' ORDER BY ts"
	await(untimed, "-18.5\n-19")
	if log := server.Log(); strings.Count(log, "bad MQTT message") != 8 || strings.Contains(log, "hunter2") {
		t.Error("the log must have 8 bad messages, and no password")
	}

	// Each subscription gets the retained message again, which is no new reading.
	server.Restart()
	awaitLog(t, server, "a retained message with no time", 1)
	harness.Expect(t, server.Connect(t), untimed, "-18.5\n-19")
}

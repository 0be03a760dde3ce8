package network

import (
	"fmt"
	"net"
	"os/user"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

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
	return broker{t, address, harness.StartDaemon(t, address, harness.Client(t, harness.File(t, "/usr/sbin/mosquitto", "mosquitto"), "-c", config))}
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

func awaitRows(t *testing.T, conn *pgx.Conn, sql, want string) {
	t.Helper()
	var got string
	defer func() {
		if got != want {
			t.Logf("the last rows were:\n%s", got)
		}
	}()
	harness.Eventually(t, sql+" to give "+want, func() bool {
		got = harness.Text(t, conn, sql)
		return got == want
	})
}

const freezers = `CREATE STREAM freezers (shop text, freezer int, ts timestamptz, temp float8 CHECK (temp < 85),
	PRIMARY KEY (shop, freezer, ts)) WITH (period = '1s')`

func TestMQTTLosesNothingWhenLacunaIsKilled(t *testing.T) {
	t.Parallel()
	const messages = 3000
	mosquitto := startBroker(t, harness.FreeAddress(t))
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
	address := harness.FreeAddress(t)
	server := harness.Start(t, harness.Options{Args: []string{"--mqtt", "mqtt://lacuna:hunter2@" + address,
		"--mqtt-topic", "freezers=shops/{shop}/{freezer}", "--mqtt-topic", "absent=shops/#"}})
	conn := server.Connect(t)
	harness.Exec(t, conn, freezers)
	await := func(sql, want string) {
		t.Helper()
		awaitRows(t, conn, sql, want)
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
	await("SELECT temp FROM freezers ORDER BY ts", "1\n3\n5\n6")
	await("SELECT source, code, payload FROM lacuna.rejects ORDER BY code, payload", `mqtt shops/north/1|22007|		{"ts": "noon", "temp": 1}
mqtt shops/north/1|22P02|		offline
mqtt shops/north/1|22P02|		{"ts": 1714564802, "temp":
mqtt shops/north/one|22P02|{"ts": 1714564800, "temp": 1}
mqtt shops/north/1|23505|		{"ts": 1714564800, "temp": 2}
mqtt shops/north/1|23514|		[{"ts": 1714564803, "temp": 3}, {"ts": 1714564804, "temp": 99}]
mqtt shops/north/1|23514|		{"ts": 1714564801, "temp": 99}
mqtt shops/north/1|42703|		{"status": "online"}`)

	mosquitto.stop()
	mosquitto = startBroker(t, address)
	awaitLog(t, server, `"subscribed"`, 4)
	awaitLog(t, server, "has forgotten our session", 2)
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
	harness.Expect(t, server.Connect(t), "SELECT count(*) FROM lacuna.rejects", "8")
	if count := strings.Count(server.Log(), "has forgotten our session"); count > 2 {
		t.Errorf("the broker kept the session, but the log says otherwise %d times", count)
	}
}

func TestMQTTReadsDevicesAsTheySend(t *testing.T) {
	t.Parallel()
	mosquitto := startBroker(t, harness.FreeAddress(t))
	server := harness.Start(t, harness.Options{Args: []string{"--mqtt", "mqtt://" + mosquitto.address, "--mqtt-zone", "Europe/Berlin",
		"--mqtt-topic", "rooms=zigbee2mqtt/{room},uplinks=v3/+/devices/+/up,visits=visits"}})
	conn := server.Connect(t)
	harness.Exec(t, conn, `CREATE STREAM rooms (room text, ts timestamptz, temperature float8, PRIMARY KEY (room, ts));
		CREATE STREAM uplinks (device_id text, time timestamptz, f_cnt int DEFAULT 0, level float8, PRIMARY KEY (device_id, time, f_cnt)) WITH (sequence = 'f_cnt');
		CREATE TABLE guests (id int PRIMARY KEY); INSERT INTO guests VALUES (1), (3);
		CREATE TABLE visits (guest int REFERENCES guests)`)
	awaitLog(t, server, `"subscribed"`, 3)

	// Numbers that could pass for times are not the time.
	mosquitto.publish("zigbee2mqtt/hall", `{"temperature": 20.2, "uptime": 100050000}
		{"temperature": 21.5, "update": {"installed_version": 268513281}}
		{"temperature": 21.6, "update": {"installed_version": 268513281}}
		{"temperature": 5, "Time": "2024-05-01T14:00:00"}`)
	awaitRows(t, conn, "SELECT temperature, ts > now() - interval '1h', ts = '2024-05-01 12:00Z' FROM rooms ORDER BY ts", "5|f|t\n20.2|t|f\n21.5|t|f\n21.6|t|f")

	// The Things Stack leaves out a counter of 0, and has other times deeper in the message.
	const uplink = `{"end_device_ids": {"device_id": "tank"}, "received_at": "2024-05-01T12:0%d:00.123456789Z", "uplink_message": {%s` +
		`"decoded_payload": {"level": 4}, "settings": {"timestamp": 2463457000, "time": "2024-01-01T00:00:00Z"}, "received_at": "2024-01-01T00:00:00Z"}}`
	mosquitto.publish("v3/app@ttn/devices/tank/up", fmt.Sprintf(uplink+"\n"+uplink, 0, "", 5, `"f_cnt": 1, `))
	awaitRows(t, conn, "SELECT * FROM uplinks ORDER BY time", "tank|2024-05-01 12:00:00.123457+00|0|4\ntank|2024-05-01 12:05:00.123457+00|1|4")

	// A foreign key fails a whole statement, but only its own message.
	mosquitto.publish("visits", "1\n2\n3")
	awaitRows(t, conn, "SELECT guest FROM visits ORDER BY 1", "1\n3")
	awaitRows(t, conn, "SELECT code, payload FROM lacuna.rejects", "23503|2")
}

func TestMQTTTimeFromANamedField(t *testing.T) {
	t.Parallel()
	mosquitto := startBroker(t, harness.FreeAddress(t))
	server := harness.Start(t, harness.Options{Args: []string{"--mqtt", "mqtt://" + mosquitto.address, "--mqtt-time", "last_seen", "--mqtt-topic", "s=s"}})
	conn := server.Connect(t)
	harness.Exec(t, conn, "CREATE STREAM s (ts timestamptz PRIMARY KEY, v int)")
	awaitLog(t, server, `"subscribed"`, 1)
	mosquitto.publish("s", `{"v": 1, "ts": 100050000, "last_seen": 1714564800000}`)
	awaitRows(t, conn, "SELECT * FROM s", "2024-05-01 12:00:00+00|1")
}

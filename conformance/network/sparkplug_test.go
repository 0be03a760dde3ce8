package network

import (
	"math"
	"strings"
	"sync/atomic"
	"testing"

	paho "github.com/eclipse/paho.mqtt.golang"
	"google.golang.org/protobuf/encoding/protowire"

	"lacuna/conformance/internal/harness"
)

func TestSparkplug(t *testing.T) {
	t.Parallel()
	mosquitto := startBroker(t, harness.FreeAddress(t))
	server := harness.Start(t, harness.Options{Args: []string{"--mqtt", "mqtt://" + mosquitto.address, "--mqtt-sparkplug", "plant"}})
	conn := server.Connect(t)
	awaitLog(t, server, `"subscribed"`, 1)

	node := paho.NewClient(paho.NewClientOptions().AddBroker("tcp://" + mosquitto.address))
	wait := func(token paho.Token) {
		if token.Wait(); token.Error() != nil {
			t.Fatal(token.Error())
		}
	}
	wait(node.Connect())
	defer node.Disconnect(0)
	var rebirths atomic.Int64
	wait(node.Subscribe("spBv1.0/plant/NCMD/edge", 0, func(_ paho.Client, m paho.Message) {
		if strings.Contains(string(m.Payload()), "Node Control/Rebirth") {
			rebirths.Add(1)
		}
	}))
	millis := func(second uint64) uint64 { return 1714564800000 + 1000*second }
	publish := func(topic string, second, seq uint64, metrics ...string) {
		payload := varintField(1, millis(second)) + strings.Join(metrics, "")
		if !strings.HasPrefix(topic, "NDEATH") {
			payload += varintField(3, seq)
		}
		wait(node.Publish("spBv1.0/plant/"+topic, 1, false, payload))
	}
	born := func(name string, alias, datatype uint64, rest ...string) string {
		return bytesField(2, bytesField(1, name), varintField(2, alias), varintField(4, datatype), strings.Join(rest, ""))
	}
	data := func(alias uint64, rest ...string) string {
		return bytesField(2, varintField(2, alias), strings.Join(rest, ""))
	}
	float := func(value float32) string {
		return string(protowire.AppendFixed32(protowire.AppendTag(nil, 12, protowire.Fixed32Type), math.Float32bits(value)))
	}
	session := func(number uint64) string {
		return bytesField(2, bytesField(1, "bdSeq"), varintField(4, 4), varintField(11, number))
	}
	history := func(metric, want string) {
		t.Helper()
		awaitRows(t, conn, "SELECT count(*) FROM pg_tables WHERE schemaname = 'sparkplug' AND tablename = '"+metric+"'", "1")
		awaitRows(t, conn, `SELECT string_agg(extract(second FROM time)::float8 || '=' || value, ' ' ORDER BY time) FROM (
			SELECT time, value::text FROM sparkplug."`+metric+`" UNION ALL
			SELECT first_ts, '?' FROM lacuna.gaps WHERE stream LIKE '%`+metric+`%') events`, want)
	}
	// allClear judges the claim that the temperature stayed low between two seconds.
	allClear := func(from, to, want string) {
		t.Helper()
		harness.Expect(t, conn, "SELECT answer_class FROM (SELECT 1 WHERE NOT EXISTS (SELECT FROM sparkplug.temp WHERE value > 100) WITH HISTORY FROM '2024-05-01 12:00:"+
			from+"Z' TO '2024-05-01 12:00:"+to+"Z') clear", want)
	}

	// A healthy node, whose counter wraps. A metric that does not change is not in doubt.
	publish("NBIRTH/edge", 0, 254, session(1), born("level", 1, 2, varintField(10, 0xfffffffe)))
	publish("DBIRTH/edge/pump", 1, 255, born("temp", 2, 9, float(21.1)),
		born("motor", 3, 19, bytesField(18, bytesField(2, bytesField(1, "on"), varintField(4, 11), varintField(14, 1)))))
	publish("NDATA/edge", 2, 0, data(1, varintField(10, 0xfffd)), data(1, varintField(10, 4)))
	history("level", "0=-2 2=-3 2.000001=4")
	history("motor/on", "1=true")
	history("temp", "1=21.1")
	allClear("01", "59", "certain")
	allClear("00", "59", "candidate") // it had not been born
	harness.Expect(t, conn, "SELECT value, answer_class FROM (SELECT value FROM sparkplug.temp WITH LATEST) latest", "21.1|certain")

	// Number 1 is lost, and may have changed any metric.
	publish("NDATA/edge", 4, 2, data(1, varintField(10, 5)), data(9, varintField(10, 1)))
	history("level", "0=-2 2=-3 2.000001=4 2.000002=? 4=5")
	history("temp", "1=21.1 2.000001=?")
	harness.Expect(t, conn, "SELECT DISTINCT device_id, answer_class FROM (SELECT device_id FROM sparkplug.temp WHERE value > 100 WITH LATEST) hot", "pump|candidate")
	harness.Expect(t, conn, "SELECT count(*) FROM sparkplug.temp", "1")
	harness.Expect(t, conn, "SELECT cause FROM lacuna.rejects", "no birth has named the alias 9")
	harness.Eventually(t, "a request for a rebirth", func() bool { return rebirths.Load() == 1 })

	// The rebirth has other aliases, and a value that was measured before the doubt. An old will comes late.
	publish("NBIRTH/edge", 5, 0, session(1), born("level", 2, 2, varintField(10, 5)))
	publish("DBIRTH/edge/pump", 6, 1, born("temp", 1, 9, float(21.1), varintField(3, millis(1))))
	publish("NDEATH/edge", 0, 0, session(0))
	publish("DDATA/edge/pump", 7, 2, data(1, float(30), varintField(3, millis(3)), varintField(5, 1)))
	publish("DDEATH/edge/pump", 8, 3)
	history("temp", "1=21.1 2.000001=? 3=30 3.000001=? 6=21.1 8.000001=?")
	allClear("01", "02", "certain")
	allClear("02.2", "02.8", "candidate")
	allClear("04.2", "04.8", "candidate")
	allClear("06", "08", "certain")
	allClear("20", "30", "candidate")
	harness.Exec(t, conn, "ALTER STREAM sparkplug.temp EXPECT NOTHING FROM '2024-05-01 12:00:15Z'")
	allClear("20", "30", "certain")
	const level = "0=-2 2=-3 2.000001=4 2.000002=? 4=5 4.000001=? 5=5"
	history("level", level)
	publish("NDEATH/edge", 0, 0, session(1))
	publish("NBIRTH/edge", 10, 0, session(2), born("level", 1, 2, varintField(10, 6)))
	history("level", level+" 8.000001=? 10=6")

	// A value that cannot be read, or stored, is a lost one.
	publish("NDATA/edge", 11, 1, data(1, bytesField(16, "x")))
	publish("NDATA/edge", 12, 2, data(1, varintField(10, 7)))
	publish("NDATA/edge", 13, 3, data(1, bytesField(15, "high")))
	publish("NDATA/edge", 14, 4, data(1, varintField(10, 8)))
	const later = level + " 8.000001=? 10=6 11=? 12=7 13=? 14=8"
	history("level", later)

	// No broker keeps what nodes send while the server is down.
	server.Kill()
	server.Restart()
	conn = server.Connect(t)
	history("level", later+" 14.000001=?")
	harness.Eventually(t, "another request for a rebirth", func() bool { return rebirths.Load() >= 2 })

	// A steady rate is no promise, and a server that stops following leaves doubt, which outlasts retention.
	publish("NBIRTH/edge", 20, 0, session(2), born("flow", 1, 2, varintField(10, 0)))
	for i := range uint64(20) {
		publish("NDATA/edge", 21+i, 1+i, data(1, varintField(10, 1+i)))
	}
	publish("NDATA/edge", 50, 21, data(1, varintField(10, 0)))
	awaitRows(t, conn, "SELECT count(*) FROM pg_tables WHERE tablename = 'flow'", "1")
	awaitRows(t, conn, "SELECT count(*) FROM sparkplug.flow", "22")
	const gaps = "SELECT reason, extract(second FROM first_ts)::float8 FROM lacuna.gaps WHERE stream LIKE '%flow' ORDER BY 2"
	harness.Expect(t, conn, gaps, "")
	server.Stop()
	conn = harness.Start(t, harness.Options{DataDir: server.DataDir}).Connect(t)
	harness.Expect(t, conn, gaps, "outage|50.000001")
	harness.Exec(t, conn, "ALTER STREAM sparkplug.flow SET (retention = '1 day')")
	harness.Exec(t, conn, "CHECKPOINT")
	harness.Expect(t, conn, gaps, "retention|20\noutage|50.000002")
}

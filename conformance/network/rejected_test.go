package network

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

// The reading of 900 is the last, and no period is declared, so only its mark can show it.
func TestAReadingRejectedForItsRangeStaysInDoubt(t *testing.T) {
	t.Parallel()
	mosquitto := startBroker(t, harness.FreeAddress(t))
	server := harness.Start(t, harness.Options{Args: []string{"--mqtt", "mqtt://" + mosquitto.address, "--mqtt-topic", "by_mqtt=oven"}})
	conn := server.Connect(t)
	streams := []string{"by_mqtt", "by_remote_write", "by_lines", "by_ingest"}
	for _, stream := range streams {
		harness.Exec(t, conn, "CREATE STREAM "+stream+" (time timestamptz PRIMARY KEY, value float8 CHECK (value BETWEEN 0 AND 100)) WITH (complete = true)")
	}
	awaitLog(t, server, `"subscribed"`, 1)
	const rows = `[{"time": 1714564800, "value": 20}, {"time": 1714564810, "value": 900}]`
	mosquitto.publish("oven", rows)
	post(t, server, "/ingest/by_ingest?on_error=ignore", rows)
	post(t, server, "/write?precision=s", "by_lines value=20 1714564800\nby_lines value=900 1714564810")
	post(t, server, "/api/v1/write", compressed(harness.Series(20, 1714564800000, "__name__", "by_remote_write")+
		harness.Series(900, 1714564810000, "__name__", "by_remote_write")), "Content-Encoding", "snappy")
	awaitRows(t, conn, "SELECT code, count(*) FROM lacuna.rejects GROUP BY 1", "23514|4")
	for _, stream := range streams {
		harness.Expect(t, conn, "SELECT value FROM "+stream, "20")
		harness.Expect(t, conn, "SELECT time, answer_class FROM (SELECT time FROM "+stream+" WHERE value > 500 WITH HISTORY ALL) hot", "2024-05-01 12:00:10+00|candidate")
	}
}

func TestEachRequestMeetsTheChecksOfItsOwnTime(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	harness.Exec(t, conn, "CREATE STREAM s (time timestamptz PRIMARY KEY, value float8 CONSTRAINT low CHECK (value < 10))")
	post(t, server, "/write?precision=s", "s value=1 1714564800\ns value=11 1714564810")
	post(t, server, "/write?precision=s", "s value=12 1714564820\ns value=2 1714564830")
	harness.Exec(t, conn, "ALTER STREAM s DROP CONSTRAINT low; ALTER STREAM s ADD CHECK (value < 20)")
	post(t, server, "/write?precision=s", "s value=13 1714564840\ns value=23 1714564850")
	harness.Expect(t, conn, "SELECT value FROM s ORDER BY time", "1\n2\n13")
}

func TestHistogramsPushNoOtherRejectOut(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	post(t, server, "/write", "m v=oops")
	histogram := bytesField(1, bytesField(1, bytesField(1, "__name__"), bytesField(2, "latency")), bytesField(4, strings.Repeat("h", 500_000)))
	for range 3 {
		post(t, server, "/api/v1/write", compressed(strings.Repeat(histogram, 8)), "Content-Encoding", "snappy")
	}
	dropped := metric(t, server, "lacuna_rejects_dropped_total")
	harness.Expect(t, server.Connect(t), "SELECT stream, count(*) FROM lacuna.rejects GROUP BY 1 ORDER BY 1", fmt.Sprintf("latency|%d\nm|1", 24-dropped))
	if dropped == 0 {
		t.Error("no histogram was dropped")
	}
}

func TestNoPointOverwritesAnotherUnseen(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	harness.Exec(t, conn, `CREATE SCHEMA test; CREATE STREAM s (k text, ts timestamptz, v float8, w float8, site text, PRIMARY KEY (k, ts));
		CREATE STREAM both_dbs (ts timestamptz PRIMARY KEY, v float8)`)
	const noon = " 1714564800000000000\n"
	for _, c := range []struct{ parameters, body, rejected string }{
		{"", "s,k=a V=1,v=2" + noon, "42702"},
		{"", `s,k=a k="b",v=1` + noon, "42702"},
		{"", "s,k=a,K=b v=1" + noon, "42702"},
		{"", `s,k=same k="same",v=1` + noon, ""},
		{"", "open,h=a h=1,h_field=2" + noon, "42702"},
		{"", "s,k=tag,site=x v=1" + noon + "s,k=tag,site=y v=2" + noon, "23505"},
		{"", "s,k=corrected,site=x v=1" + noon + "s,k=corrected,site=x v=2" + noon, ""},
		{"", "s,k=untimed v=1\ns,k=untimed v=2", "23505"},
		{"", "s,k=fields v=1\ns,k=fields w=2\ns,k=fields w=3", "23505"},
		{"db=prod", "both_dbs v=0" + noon + "both_dbs v=1" + noon, ""},
		{"db=test", "both_dbs v=2" + noon, "23505"},
		{"db=lacuna", "m v=1" + noon, ""},
		{"db=other", "m v=2" + noon, ""},
		{"db=public", "m v=3" + noon, "23505"},
	} {
		last := harness.Text(t, conn, "SELECT count(*) FROM lacuna.rejects")
		if reply, text := post(t, server, "/write?"+c.parameters, c.body); (reply.StatusCode == http.StatusNoContent) != (c.rejected == "") {
			t.Errorf("%q: %s %s", c.body, reply.Status, text)
		}
		harness.Expect(t, conn, "SELECT code FROM lacuna.rejects WHERE number > "+last, c.rejected)
	}
	harness.Expect(t, conn, "SELECT k, v, w, site FROM s ORDER BY k", "corrected|2|NULL|x\nfields|1|2|NULL\nsame|1|NULL|NULL\ntag|1|NULL|x\nuntimed|1|NULL|NULL")
	harness.Expect(t, conn, "SELECT both_dbs.v, m.v FROM both_dbs, m", "1|1")
}

func TestSharedFieldsAndTagsHaveLimits(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	harness.Exec(t, conn, "CREATE STREAM s (k text, ts timestamptz, PRIMARY KEY (k, ts))")
	long := strings.Repeat("x", 100_000)
	for path, c := range map[string]struct{ body, want string }{
		"/ingest/s": {`{"k": "` + long + `", "data": [` + strings.Repeat(`{"ts": 1714564800}, `, 1000) + `{}]}`, "more than 16 times"},
		"/write":    {"m,k=" + long + " v=1", "more than 65536 bytes"},
	} {
		if reply, text := post(t, server, path, c.body); reply.StatusCode != http.StatusBadRequest || !strings.Contains(text, c.want) {
			t.Errorf("%s: %s %.300s", path, reply.Status, text)
		}
	}
	harness.Expect(t, conn, "SELECT count(*) FROM s", "0")
}

func TestABodyThatCannotBeDecodedIsKept(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	var zipped strings.Builder
	zipper := gzip.NewWriter(&zipped)
	if _, err := io.WriteString(zipper, "cut v=1"); err != nil || zipper.Flush() != nil {
		t.Fatal("cannot compress")
	}
	post(t, server, "/write", zipped.String())
	post(t, server, "/write", "odd v=1", "Content-Encoding", "zstd")
	post(t, server, "/api/v1/write", "not snappy")
	harness.Expect(t, server.Connect(t), "SELECT payload FROM lacuna.rejects ORDER BY time", "cut v=1\nodd v=1\nnot snappy")
}

package access

import (
	"fmt"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestActivityAndCancel(t *testing.T) {
	f := start(t)
	rita, walt := f.connect("rita"), f.connect("walt")
	pid := rita.PgConn().PID()
	activity := fmt.Sprintf("SELECT usename, state, client_addr, query FROM pg_stat_activity WHERE pid = %d", pid)
	harness.Exec(t, rita, "SELECT 1; ALTER USER rita /* why */ PASSWORD '"+passwordOf("rita")+"'; SELECT 2")
	harness.Expect(t, f.admin, activity, "rita|idle|127.0.0.1|SELECT 1; ALTER USER rita /* why */ PASSWORD <hidden>")
	harness.Expect(t, walt, activity, "rita|idle|NULL|<insufficient privilege>")

	cancelled := make(chan struct{})
	go func() {
		defer close(cancelled)
		expectCode(t, rita, "SELECT pg_sleep(1000)", "57014")
		expectCode(t, rita, "SELECT pg_sleep(2000)", "57014")
	}()
	await := func(query string) {
		harness.Eventually(t, query, func() bool { return harness.Text(t, f.admin, activity) == "rita|active|127.0.0.1|"+query })
	}
	await("SELECT pg_sleep(1000)")
	expectCode(t, walt, fmt.Sprintf("SELECT pg_cancel_backend(%d)", pid), "42501")
	expectCode(t, walt, fmt.Sprintf("SELECT pg_terminate_backend(%d)", pid), "42501")
	harness.Expect(t, f.admin, fmt.Sprintf("SELECT pg_cancel_backend(%d), pg_cancel_backend(0)", pid), "t|f")
	await("SELECT pg_sleep(2000)")
	must(t, rita.PgConn().CancelRequest(t.Context()))
	<-cancelled
	expectCode(t, rita, "SELECT 1", "")
}

func TestSlowStatementLog(t *testing.T) {
	t.Parallel()
	for threshold, want := range map[string]bool{"10ms": true, "1h": false, "0": false} {
		server := harness.Start(t, harness.Options{Args: []string{"--slow-statement", threshold}})
		harness.Exec(t, server.Connect(t), "SELECT pg_sleep(0.02)\n-- \"two\" lines")
		server.Stop()
		if strings.Contains(server.Log(), `"query":"SELECT pg_sleep(0.02)\n-- \"two\" lines"`) != want {
			t.Errorf("with a threshold of %s, the log is:\n%s", threshold, server.Log())
		}
	}
}

func TestMetricsCountWhatHappened(t *testing.T) {
	f := start(t)
	before := f.metrics()
	harness.Exec(t, f.admin, "INSERT INTO temps VALUES ('a', '2024-01-01', 1), ('b', '2024-01-01', 1)")
	expectCode(t, f.admin, "SELECT 1 / (value - 1) FROM temps", "22012")
	harness.Exec(t, f.admin, "BEGIN")
	f.expectLogin(f.urlWith("rita", "wrong"), "28P01")
	send(t, f.web, f.request("stranger", "GET /metrics", ""))
	after := f.metrics()
	send(t, f.web, f.request("walt", "POST /write", "temps,sensor=c value=1"))
	for name, want := range map[string]float64{
		`lacuna_statement_duration_seconds_count`:                       3,
		`lacuna_errors_total{code="22012"}`:                             1,
		`lacuna_commits_total`:                                          1,
		`lacuna_stream_readings{schema="public",stream="temps"}`:        2,
		`lacuna_sessions{state="idle in transaction"}`:                  1,
		`lacuna_failed_logins_total{protocol="postgres"}`:               1,
		`lacuna_failed_logins_total{protocol="http"}`:                   1,
		`lacuna_http_requests_total{route="",status="401"}`:             1,
		`lacuna_http_requests_total{route="GET /metrics",status="200"}`: 1,
	} {
		if got := after[name] - before[name]; got != want {
			t.Errorf("%s rose by %v, want %v", name, got, want)
		}
	}
	if got := f.metrics()[`lacuna_ingest_readings_total{outcome="stored",source="line_protocol"}`]; got != 1 {
		t.Errorf("%v readings were counted for line protocol, want 1", got)
	}
}

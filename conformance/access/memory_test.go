package access

import (
	"fmt"
	"net/http"
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestValuesCountAgainstAStatement(t *testing.T) {
	t.Parallel()
	conn := harness.Start(t, harness.Options{Args: []string{"--query-memory", "4MB"}}).Connect(t)
	for _, value := range []string{
		"sum(length(repeat('x', 200000000 + i))) FROM generate_series(1, 1000) i",
		"repeat('x', 200000000)",
		"repeat('x', 10000 + i) FROM generate_series(1, 1000) i",
		"lpad('x', 50000000)",
		"format('%200000000s', 'x')",
		"replace(repeat('x', 10000), 'x', repeat('y', 10000))",
		"regexp_replace(repeat('x', 10000), 'x', repeat('y', 10000), 'g')",
		"array_fill(1, '{10000000}')",
		"array_fill(repeat('x', 10000), '{10000}')",
		"array_to_string(array_fill(1, '{10000}'), repeat('x', 10000))",
		"string_to_array(repeat('x', 1000000), NULL)",
		"regexp_split_to_array(repeat('x', 1000000), '')",
		"('{' || repeat('1,', 500000) || '1}')::int[]",
		"('[' || repeat('1,', 500000) || '1]')::jsonb",
		"('[' || repeat('1e100000,', 10000) || '1]')::jsonb",
		"jsonb_pretty((repeat('[', 9000) || repeat(']', 9000))::jsonb)",
		`row(row(row(row(row(row(row(row(row(row(row(row(row(row(row(row(row(row(row(row(row(row(row(row(row(row('"'))))))))))))))))))))))))))`,
	} {
		expectCode(t, conn, "SELECT "+value, "53200")
	}
	for _, value := range []string{"to_char(now(), repeat('Y', 20000))", "now() AT TIME ZONE repeat('x', 20000)", "repeat(' ', 20000)::date"} {
		expectCode(t, conn, "SELECT "+value, "54000")
	}
	// Values that are dropped again count only while they are held, and a part counts for itself.
	for sql, want := range map[string]string{
		"SELECT sum(length(repeat('x', 10000 + i))) FROM generate_series(1, 3000) i":                                   "34501500",
		"SELECT count(*) FROM generate_series(1, 3000) i WHERE i % 3 = 0 AND repeat('x', 10000 + i) > '' OR i = 1":     "1001",
		"SELECT sum(length(CASE WHEN i > 1000 THEN repeat('x', 10000 + i) END)) FROM generate_series(1, 2000) i":       "11500500",
		"SELECT sum(octet_length(substr(repeat('x', 100000), i))) FROM generate_series(1, 1000) i":                     "99500500",
		"SELECT count(*) FROM regexp_split_to_table(repeat('x,', 100000), ',')":                                        "100001",
		"SELECT count(*) FROM generate_series(1, 300) i WHERE (SELECT length(repeat('x', 100000 + i))) > 100000 + 100": "200",
	} {
		harness.Expect(t, conn, sql, want)
	}
}

func (f *fixture) awaitMetric(name string, holds func(float64) bool) {
	f.t.Helper()
	harness.Eventually(f.t, name, func() bool { return holds(f.metrics()[name]) })
}

func isZero(value float64) bool { return value == 0 }

// With 100 MB, statements have about 50 MB, of which all but one share 25.
func TestStatementsQueueForMemory(t *testing.T) {
	f := start(t, "--memory", "100MB")
	const waiting = "lacuna_memory_waiting_statements"
	holding := func(seconds int) string {
		return fmt.Sprintf("SELECT length(repeat('x', 20000000)), pg_sleep(%d)", seconds)
	}
	first, second, third, fourth := f.connect("rita"), f.connect("rita"), f.connect("rita"), f.connect("rita")
	finishFirst, finishSecond := begin(first, holding(1000)), begin(second, holding(1000))
	f.awaitMetric(`lacuna_memory_bytes{class="statements"}`, func(bytes float64) bool { return bytes >= 40e6 })
	finishThird, finishFourth := begin(third, holding(0)), begin(fourth, holding(0))
	f.awaitMetric(waiting, func(count float64) bool { return count == 2 })

	if status, body := send(t, f.web, f.request("walt", "POST /ingest/temps", `{"sensor": "a", "ts": "2024-01-01", "value": 1}`)); status != http.StatusOK {
		t.Errorf("a write beside the queue gave %d: %s", status, body)
	}
	harness.Expect(t, f.admin, "INSERT INTO temps VALUES ('b', '2024-01-01', 1); SELECT count(*) FROM temps", "2")
	expectCode(t, f.admin, "SELECT length(repeat('x', 60000000))", "53200")

	must(t, third.PgConn().CancelRequest(t.Context()))
	if err := finishThird(); codeOf(err) != "57014" {
		t.Errorf("a cancelled wait gave %v", err)
	}
	must(t, first.PgConn().CancelRequest(t.Context()))
	must(t, finishFourth())
	must(t, second.PgConn().CancelRequest(t.Context()))
	_, _ = finishFirst(), finishSecond()
	f.awaitMetric(`lacuna_memory_bytes{class="statements"}`, isZero)
}

func TestWhatOutlivesAStatementCounts(t *testing.T) {
	f := start(t, "--memory", "100MB")
	held := func(class string) string { return `lacuna_memory_bytes{class="` + class + `"}` }
	some := func(bytes float64) bool { return bytes > 0 }
	rita := f.connect("rita")
	open := func(i int) string {
		return fmt.Sprintf("DECLARE c%d CURSOR FOR SELECT length(repeat('x', 10000000)); FETCH c%[1]d", i)
	}
	harness.Exec(t, rita, "BEGIN;"+open(1)+";"+open(2))
	if bytes := f.metrics()[held("cursors")]; bytes < 20e6 {
		t.Errorf("two cursors hold %v bytes", bytes)
	}
	expectCode(t, rita, open(3), "53200")
	harness.Expect(t, f.admin, "SELECT length(repeat('x', 10000000))", "10000000")
	harness.Exec(t, rita, "ROLLBACK")
	f.awaitMetric(held("cursors"), isZero)

	harness.Exec(t, f.admin, "BEGIN; INSERT INTO temps SELECT (i % 500)::text, to_timestamp(1700000000 + i), random() FROM generate_series(1, 20000) i")
	f.awaitMetric(held("writes"), some)
	harness.Exec(t, f.admin, "COMMIT")
	f.awaitMetric(held("writes"), isZero)
	f.awaitMetric(held("heads"), some)

	harness.Exec(t, f.admin, "CREATE CONTINUOUS QUERY recent AS SELECT * FROM temps [RANGE '1 day']")
	f.awaitMetric(held("continuous"), some)
	harness.Exec(t, f.admin, "DROP CONTINUOUS QUERY recent; CHECKPOINT")
	f.awaitMetric(held("continuous"), isZero)
	f.awaitMetric(held("heads"), isZero)

	harness.Exec(t, rita, "BEGIN; DECLARE s CURSOR FOR SUBSCRIBE SELECT * FROM temps ORDER BY ts LIMIT 5000; FETCH 1 s")
	f.awaitMetric(held("cursors"), some)
	f.awaitMetric(held("cache"), some)
	harness.Exec(t, rita, "ROLLBACK")
	f.awaitMetric(held("cursors"), isZero)
}

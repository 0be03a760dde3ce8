package access

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
)

// anotherCustomer adds rows on which the probes' expressions fail, with gaps of their own.
const anotherCustomer = `CREATE USER hidden; CREATE SCHEMA hidden; CREATE TABLE hidden.t (hidden serial); GRANT SELECT ON by_key TO hidden;
	INSERT INTO owners VALUES ('hidden', 'hidden');
	INSERT INTO readings SELECT 'hidden', '2024-01-01 00:00Z'::timestamptz + m * interval '1 min', 'hidden', 0 FROM unnest('{0,1,5,6}'::int[]) m;
	INSERT INTO unscheduled VALUES ('hidden', '2024-01-01 00:01Z', 0);
	CREATE PRODUCER hidden ON readings WHERE sensor = 'hidden'; COMMENT ON TABLE readings IS 'hidden';
	CREATE RECEIVER hidden WITH (webhook = 'http://127.0.0.1:1/hidden');
	CREATE ALERT hidden AS SELECT sensor FROM readings WHERE temp < 100 WITH LATEST`

const window = " WITH HISTORY '10 min' ENDING '2024-01-01 00:09:30Z'"

var (
	wholeChannels = []string{"by_key", "by_pattern", "by_join", "by_subquery", "stacked", "by_union", "rolled", "published"}
	parts         = []string{"by_measure", "by_having", "by_except", "by_limit"}
	// Each condition fails on the other customer's rows alone.
	failing     = []string{"sensor::int > 0", "1 / temp > 0", "temp = 0 AND sensor::int > 0", "(SELECT sensor::int) > 0", "sensor::int IN (SELECT 1)"}
	plainProbes = []string{
		"SELECT sensor, ts, temp FROM VIEW WHERE COND ORDER BY 1, 2",
		"SELECT count(*) FROM VIEW JOIN (VALUES (1), (2)) n(n) ON (COND) = (n = 1)",
		"SELECT n FROM (VALUES ('1'), ('hidden')) n(n) WHERE EXISTS (SELECT FROM VIEW WHERE sensor = n AND COND)",
		"SELECT count(*) FILTER (WHERE COND) FROM VIEW",
	}
	historyProbes = []string{
		"SELECT * FROM VIEW WHERE COND ORDER BY 1, 2" + window,
		"SELECT count(*), avg(temp) FROM VIEW WHERE COND" + window,
	}
	otherProbes = []string{
		"SELECT * FROM VIEW WHERE sensor = 'hidden'" + window,
		"SELECT sensor, temp FROM VIEW ORDER BY 1 WITH LATEST ENDING '2024-01-01 00:09:30Z'",
		"SELECT n, (SELECT count(*) FROM VIEW WHERE sensor = n) FROM (VALUES ('1'), ('hidden')) n(n) ORDER BY 1" + window,
		"SELECT * FROM VIEW ORDER BY 1, 2" + window + " ANSWERS WITH IMPOSSIBLE",
		"SELECT sensor, time_bucket('5 min', ts), time_avg(temp) FROM VIEW GROUP BY 1, 2 ORDER BY 1, 2",
		"SELECT time_avg(1 / temp) FROM VIEW WHERE sensor::int > 0",
		"SELECT time_avg(temp) FROM VIEW WHERE 1 / temp > 0" + window,
		"SELECT * FROM (VALUES ('1', timestamptz '2025-01-01'), ('hidden', '2025-01-01')) p(s, at) ASOF JOIN VIEW ON s = sensor AND at >= ts AND sensor::int > 0 ORDER BY 1",
		"SELECT * FROM by_key k ASOF LEFT JOIN (SELECT * FROM VIEW WHERE 1 / temp > 0) v ON k.sensor::int = v.sensor::int AND k.ts > v.ts ORDER BY 1, 2" + window,
		"SELECT s, (SELECT sensor::int FROM VIEW WHERE sensor = s ORDER BY ts DESC LIMIT 1) FROM (VALUES ('1'), ('hidden')) p(s) ORDER BY 1",
		"SELECT DISTINCT ON (sensor) sensor, 1 / temp FROM VIEW WHERE sensor::int > 0 ORDER BY sensor, ts DESC",
		"SELECT DISTINCT sensor::int FROM VIEW ORDER BY 1",
		"SELECT sensor, ts, locf(temp), interpolate(temp), lag(temp) OVER (PARTITION BY sensor::int ORDER BY ts) FROM VIEW ORDER BY 1, 2" + window,
		"BEGIN; DECLARE c CURSOR FOR SUBSCRIBE SELECT count(*), sum(sensor::int) FROM VIEW; FETCH 1 FROM c",
		"BEGIN; DECLARE c CURSOR FOR SUBSCRIBE SELECT v.sensor FROM VIEW v JOIN (VALUES (2)) n(n) ON v.sensor::int = n; FETCH 1 FROM c",
		"BEGIN; DECLARE c CURSOR FOR SUBSCRIBE SELECT sensor FROM VIEW WHERE sensor::int = 2 AND 1 / temp > 0 WITH LATEST; FETCH 1 FROM c",
		"EXPLAIN (ANALYZE, FORMAT JSON) SELECT * FROM VIEW",
		"BEGIN; DECLARE c CURSOR FOR SUBSCRIBE SELECT sensor FROM VIEW WHERE sensor::int = 2 AND 1 / temp > 0; FETCH 1 FROM c",
	}
)

// observer keeps all that a user is told.
type observer struct {
	*pgx.Conn
	notices []string
}

func (f *fixture) observe(user string) *observer {
	o := &observer{}
	config, err := pgx.ParseConfig(f.url(user))
	must(f.t, err)
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { o.notices = append(o.notices, n.Message+n.Detail) }
	o.Conn, err = pgx.ConnectConfig(f.t.Context(), config)
	must(f.t, err)
	f.t.Cleanup(func() { _ = o.PgConn().Conn().Close() })
	return o
}

func (o *observer) ask(t *testing.T, sql string) (told, code string) {
	o.notices = nil
	rows, failure := outcome(t, o.Conn, sql)
	if told = fmt.Sprint(rows, failure.Code, failure.Message, failure.Detail, o.notices); o.PgConn().TxStatus() != 'I' {
		harness.Exec(t, o.Conn, "ROLLBACK")
	}
	if strings.Contains(sql, "SUBSCRIBE") {
		told = latestSlot.ReplaceAllString(told, "")
	}
	return told, failure.Code
}

// A subscription WITH LATEST follows the clock, so its slot moves on each minute.
var latestSlot = regexp.MustCompile(`first_missing[^}]*`)

// Whatever a customer asks, the answer is the same whether or not there is another customer.
func TestACustomerLearnsNothingOfAnother(t *testing.T) {
	f := start(t)
	setUp, err := os.ReadFile("testdata/customers.sql")
	must(t, err)
	harness.Exec(t, f.admin, string(setUp))
	customer := f.observe("nobody")

	// codes has the SQLSTATE that each probe must get, so that none passes by being refused.
	codes := map[string]string{"SELECT * FROM gaps WHERE (channel ->> 'sensor')::int > 0 ORDER BY 1, 2": ""}
	add := func(view, code string, probes []string) {
		for _, probe := range probes {
			for _, cond := range failing {
				codes[strings.NewReplacer("VIEW", view, "COND", cond).Replace(probe)] = code
			}
		}
	}
	const anyCode = "?"
	for _, view := range slices.Concat(wholeChannels, parts) {
		add(view, "", plainProbes)
		add(view, map[bool]string{true: "42501"}[slices.Contains(parts, view)], historyProbes)
		add(view, anyCode, otherProbes)
	}
	for _, view := range []string{"labelled", "everything"} {
		add(view, anyCode, plainProbes)
		add(view, "", []string{
			"SELECT * FROM VIEW WHERE (COND) AND ts BETWEEN '2024-01-01 00:00Z' AND '2024-01-01 00:09Z' ORDER BY 1, 2",
			"SELECT lower_bound(avg(temp)), upper_bound(count(*)) FROM VIEW WHERE (COND) AND ts BETWEEN '2024-01-01 00:00Z' AND '2024-01-01 00:09Z'",
		})
	}
	codes["SELECT locf(temp) FROM recent"] = "42501"
	codes["SELECT l.channel_stats FROM labelled l JOIN nameless n ON l.temp = n.temp"] = "42501"
	for _, name := range []string{"hypertables", "continuous_aggregates", "jobs"} {
		codes["TABLE timescaledb_information."+name] = ""
	}
	add("picked", "42501", plainProbes[:1])
	codes["SELECT * FROM labelled WHERE sensor::int > 0 ORDER BY 1, 2"] = ""
	for _, view := range []string{"by_key", "by_pattern", "by_join", "by_subquery"} {
		codes[strings.Replace(otherProbes[4], "VIEW", view, 1)] = ""
	}
	system := harness.Text(t, f.admin, `SELECT format('%I.%I', table_schema, table_name) FROM information_schema.tables
		WHERE table_schema IN ('pg_catalog', 'information_schema', 'lacuna') AND table_name NOT IN ('pg_stat_activity', 'pg_proc', 'alert_rules', 'pg_timezone_names')`)
	for name := range strings.SplitSeq(system, "\n") {
		codes["TABLE "+name] = anyCode
	}
	for _, sql := range []string{
		"SELECT usename FROM pg_stat_activity", "SELECT alert FROM lacuna.alert_rules", "SELECT pg_database_size('lacuna'), pg_relation_size('readings'), obj_description('readings'::regclass)",
		"SELECT n::regclass, n::regnamespace, pg_get_viewdef(n), pg_get_indexdef(n), pg_get_constraintdef(n) FROM generate_series(16000, 17000) g, CAST(g AS oid) n",
	} {
		codes[sql] = ""
	}

	before := map[string]string{}
	for sql, want := range codes {
		var code string
		if before[sql], code = customer.ask(t, sql); code != want && want != anyCode || strings.HasPrefix(code, "XX") || code == "42883" || code == "42601" {
			t.Errorf("%s\ngave %s, want code %q", sql, before[sql], want)
		}
	}
	harness.Exec(t, f.admin, anotherCustomer)
	harness.Eventually(t, "the other's alert", func() bool {
		return harness.Text(t, f.admin, "SELECT count(*) > 0 FROM lacuna.alert_history WHERE alert = 'hidden'") == "t"
	})
	for sql := range codes {
		if after, _ := customer.ask(t, sql); after != before[sql] {
			t.Errorf("%s\ngave %.600s\nand then %.600s", sql, before[sql], after)
		}
	}

	// With no guard, the same plan meets the other's rows. The labels are the same either way.
	expectCode(t, f.admin, "SELECT * FROM by_measure WHERE sensor::int > 0", "22P02")
	query := "SELECT * FROM by_key ORDER BY 1, 2" + window
	harness.Expect(t, customer.Conn, query, harness.Text(t, f.admin, query))
	harness.Expect(t, customer.Conn, "SELECT DISTINCT channel_stats -> 0 -> 'measures' FROM (SELECT * FROM coarse"+window+") h WHERE channel_stats IS NOT NULL", "{}")
	harness.Expect(t, customer.Conn, "SELECT count(*) > 1 FROM gaps", "t")
}

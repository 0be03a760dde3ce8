package queries

import (
	"fmt"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/testpg"
)

// The readings span the night on which Berlin's clocks went back. Temperatures
// are quarters, so that their sums are exact in any order.
const (
	readings = `readings (site text, sensor int, ts timestamptz, temp float8, load int, state text, PRIMARY KEY (site, sensor, ts))`
	sensors  = `CREATE TABLE sensors (id int PRIMARY KEY, zone int, since timestamptz);
		INSERT INTO sensors SELECT i, i % 3, '2025-10-26 00:00Z'::timestamptz + i * interval '10 min' FROM generate_series(2, 14, 2) i`
	insertReadings = `INSERT INTO readings
		SELECT 'site' || s % 3, s, '2025-10-25 20:00Z'::timestamptz + i * interval '10 s',
			CASE WHEN s = 5 AND i / 360 = 2 OR s = 7 AND i % 97 = 0 THEN NULL WHEN s = 9 AND i = 1000 THEN 'NaN' ELSE s + i / 300 + i * 7 % 5 / 4.0::float8 END,
			CASE WHEN s % 4 = 1 AND i % 500 = 3 THEN NULL WHEN s = 2 THEN 3 ELSE (i / 200 + s) % 9 END,
			CASE WHEN i / 700 % 2 = 0 THEN 'on' ELSE 'off' END
		FROM generate_series(0, 11) s, generate_series(0, 3600) i
		WHERE (s * 31 + i) % 101 > 1 AND i < 3600 - s * 20 AND `
)

// TestFastPathsChangeNoAnswer covers sealed blocks, late readings and the head.
func TestFastPathsChangeNoAnswer(t *testing.T) {
	t.Parallel()
	oracle := testpg.New(t, testpg.Options{Settings: map[string]string{"jit": "off"}}).Connect(t)
	harness.Exec(t, oracle, "CREATE TABLE "+readings+";"+sensors+";"+insertReadings+"true; ANALYZE")

	const late = "(i > 3200 OR s = 4 AND i % 50 = 0)"
	server := harness.Start(t, harness.Options{Env: []string{"GOMAXPROCS=3"}})
	harness.Exec(t, server.Connect(t), "CREATE STREAM "+readings+";"+sensors+";"+insertReadings+"NOT "+late)
	server.Restart()
	fast, plain := server.Connect(t), server.Connect(t)
	harness.Exec(t, fast, insertReadings+late)
	harness.Exec(t, plain, "SET lacuna.fast_paths = off")

	g := streamGenerator{newDice()}
	for _, zone := range []string{"UTC", "Europe/Berlin", "Asia/Kolkata"} {
		set := "SET timezone = '" + zone + "'"
		harness.Exec(t, oracle, set)
		harness.Exec(t, fast, set)
		harness.Exec(t, plain, set)
		agree(t, 100, g.query, oracle, fast, plain)
	}

	// At this size, aggregates by channel also run a few channels at a time.
	const long = `long (k int, ts timestamptz, v int, PRIMARY KEY (k, ts));
		INSERT INTO long SELECT k, '2025-01-01Z'::timestamptz + i * interval '1 s', (i * k) % 11 FROM generate_series(7, 1, -1) k, generate_series(1, 80000) i`
	harness.Exec(t, fast, "CREATE STREAM "+long)
	for _, sql := range []string{
		"SELECT k, date_trunc('minute', ts), sum(v) FROM long GROUP BY 1, 2",
		"SELECT k, date_trunc('day', ts), max(v), count(*) FROM long JOIN sensors ON id = k GROUP BY 1, 2",
		"SELECT k, count(DISTINCT v), percentile_disc(0.3) WITHIN GROUP (ORDER BY v) FROM long GROUP BY 1",
	} {
		harness.Expect(t, fast, sql+" ORDER BY 1, 2", harness.Text(t, plain, sql+" ORDER BY 1, 2"))
	}
	const unordered = "SELECT k, ts FROM long WHERE v = 3 AND extract(second FROM ts) = 0"
	harness.Expect(t, fast, unordered, harness.Text(t, plain, unordered))

	const rollup = "EXPLAIN ANALYZE SELECT sensor, avg(temp) FROM readings WHERE load < 8 GROUP BY 1"
	if plan := harness.Text(t, fast, rollup); !strings.Contains(plan, "Runs Not Decoded") {
		t.Errorf("no run was answered from its summary:\n%s", plan)
	}
	if plan := harness.Text(t, plain, rollup); strings.Contains(plan, "Runs Not Decoded") {
		t.Errorf("summaries were used with fast paths off:\n%s", plan)
	}
}

type streamGenerator struct{ dice }

func (g streamGenerator) query() string {
	where := g.condition(2)
	switch g.IntN(17) {
	case 11:
		return fmt.Sprintf("SELECT (SELECT zone FROM sensors WHERE id = sensor + %s), %s FROM readings WHERE %s GROUP BY 1", g.of("0", "load"), g.aggregate(), where)
	case 9:
		return fmt.Sprintf("SELECT * FROM (SELECT sensor, ts, %s() OVER (%s ORDER BY ts DESC) n FROM readings WHERE %s) r WHERE n %s 3",
			g.of("rank", "dense_rank"), g.of("", "PARTITION BY site", "PARTITION BY sensor"), where, g.of("=", "<", "<="))
	case 10:
		return fmt.Sprintf("SELECT sensor, sum(step), count(step) FROM (SELECT sensor, load - lag(load) OVER (PARTITION BY %s ORDER BY ts, sensor) step FROM readings WHERE %s) r GROUP BY 1",
			g.of("sensor", "site"), where)
	case 7:
		return fmt.Sprintf(`SELECT a.site, count(*), sum(a.load - b.load) FROM (SELECT * FROM readings WHERE %s) a
			%s JOIN (SELECT * FROM readings WHERE %s) b ON a.sensor = b.sensor AND a.ts = b.ts + interval '10 s' GROUP BY 1`,
			where, g.of("", "LEFT", "FULL"), g.condition(0))
	case 8:
		return fmt.Sprintf(`SELECT DISTINCT a.sensor, b.site FROM (SELECT * FROM readings WHERE %s AND ts < '2025-10-25 20:05Z') a, sensors,
			(SELECT * FROM readings WHERE %s) b WHERE a.sensor = id AND zone = b.sensor`, g.condition(0), where)
	case 0:
		return fmt.Sprintf("SELECT DISTINCT ON (%[1]s) %[1]s, ts, temp FROM readings WHERE %[2]s ORDER BY %[1]s, ts DESC, sensor", g.of("sensor", "site"), where)
	case 1:
		return fmt.Sprintf("SELECT sensor, ts, load FROM readings WHERE %s ORDER BY %s, sensor LIMIT %d OFFSET %d",
			where, g.of("ts DESC", "ts", "temp DESC, ts", "site, ts DESC"), 1+g.IntN(30), g.IntN(3))
	case 2:
		return fmt.Sprintf("SELECT id, r.* FROM sensors LEFT JOIN LATERAL (SELECT ts, temp FROM readings WHERE sensor = id AND %s ORDER BY ts DESC LIMIT 2) r ON true", where)
	case 3:
		return fmt.Sprintf("SELECT id FROM sensors WHERE %s EXISTS (SELECT FROM readings WHERE %s AND %s)",
			g.of("", "NOT"), g.of("sensor = id", "sensor = id AND ts < since", "ts = since", "load = zone"), where)
	case 4:
		return fmt.Sprintf("SELECT zone, %s FROM sensors %s JOIN readings ON %s AND %s GROUP BY 1",
			g.aggregate(), g.of("", "LEFT", "RIGHT"), g.of("sensor = id", "sensor = id AND ts = since", "ts = since"), where)
	case 5:
		return fmt.Sprintf("SELECT md5(string_agg(concat(sensor, temp), '' ORDER BY ts, sensor)) FROM readings WHERE sensor IN (SELECT id FROM sensors WHERE zone = 1) AND %s", where)
	case 6:
		return fmt.Sprintf("SELECT %s, %s FROM readings WHERE %s", g.aggregate(), g.aggregate(), where)
	}
	return fmt.Sprintf("SELECT %s, %s, %s, %s FROM readings WHERE %s GROUP BY 1, 2", g.key(), g.key(), g.aggregate(), g.aggregate(), where)
}

func (g streamGenerator) key() string {
	return g.of("sensor", "site", "sensor % 2", "state", "load", "ts::date", "date_trunc('hour', ts)", "date_trunc('day', ts)",
		"date_trunc('hour', ts, 'Australia/Adelaide')", "date_bin('2 hours', ts, '2000-01-01 00:00Z')", "date_trunc('hour', ts::timestamp)")
}

func (g streamGenerator) aggregate() string {
	call := g.of("count(*)", "count(temp)", "count(ts)", "sum(temp)", "avg(temp)", "sum(load)", "avg(load)", "min(temp)", "max(temp)", "max(load::numeric)",
		"min(ts)", "max(ts)", "max(state)", "count(DISTINCT sensor)", "count(DISTINCT load)", "sum(temp * load)", "sum(sensor)")
	if g.oneIn(4) {
		call += " FILTER (WHERE " + g.condition(0) + ")"
	}
	return call
}

func (g streamGenerator) condition(depth int) string {
	comparison := g.of("=", "<>", "<", "<=", ">", ">=", "<", ">")
	choice := g.IntN(12)
	if depth == 0 {
		choice = g.IntN(7)
	}
	switch choice {
	case 0:
		return fmt.Sprintf("temp %s %s", comparison, g.of(fmt.Sprint(g.IntN(22)), "10.25", "'NaN'", "load"))
	case 1:
		return fmt.Sprintf("load %s %s", comparison, g.of(fmt.Sprint(g.IntN(9)), "2.5", "sensor"))
	case 2:
		return fmt.Sprintf("%s %s '2025-10-26 0%d:%s:00Z'", g.of("ts", "ts", "date_trunc('hour', ts)"), comparison, g.IntN(6), g.of("00", "17"))
	case 3:
		return fmt.Sprintf("sensor %s %d", comparison, g.IntN(12))
	case 4:
		return g.of("site = 'site1'", "(site = 'site1' AND sensor = 7)", "sensor IN (2, 5, 9, 40)", "site LIKE '%2'", "true")
	case 5:
		return g.of("temp", "load") + g.of(" IS NULL", " IS NOT NULL")
	case 6:
		return g.of("state = 'on'", "load IN (1, 2, 3)", "load NOT IN (3, 4)", "load % 7 = 3", "ts::date = '2025-10-26'")
	case 7:
		return "NOT (" + g.condition(depth-1) + ")"
	}
	return fmt.Sprintf("(%s %s %s)", g.condition(depth-1), g.of("AND", "AND", "OR"), g.condition(depth-1))
}

package sqlplan_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lacuna/internal/spill"
	"lacuna/sqlplan"
)

var (
	spillSeed   = flag.Uint64("spill.seed", 1, "the seed of the queries that spill")
	spillRounds = flag.Int("spill.rounds", 1, "how many times each form of query is drawn")
)

// spillingData has floats that add up exactly in any order. Its stream has gaps, lacks a few
// values, and has a sensor that starts late, so that there is unwatched time.
const spillingData = `
	SET lacuna.history_end = '2024-03-31 06:39:59Z';
	SET TIME ZONE 'Europe/Berlin';
	CREATE TABLE t AS SELECT n AS id, nullif(n * 7919 % 9973, 5) AS k, nullif(n % 7, 3) AS few, (n * 31 % 1001 - 500) / 4.0::float8 AS x,
		nullif('name ' || n * 13 % 5003, 'name 9') AS s, (n * 17 % 4001 / 8.0)::numeric(8, 3) AS d, CASE WHEN n % 11 > 0 THEN jsonb_build_array(n % 50) END AS j,
		timestamptz '2024-10-20Z' + n * interval '1 min' AS at, CASE WHEN n % 9 > 0 THEN 1 ELSE n END AS skewed
	FROM generate_series(1, 16000) n;
	CREATE STREAM r (sensor int, ts timestamptz, v float8 CHECK (v BETWEEN 0 AND 5000), PRIMARY KEY (sensor, ts)) WITH (period = '1 min');
	INSERT INTO r SELECT s, timestamptz '2024-03-31Z' + n * interval '1 min', CASE WHEN s % 16 <> 3 OR n <> 77 THEN (s * 7717 + n * 131) % 20000 / 4.0 END
	FROM generate_series(1, 48) s, generate_series(0, 399) n WHERE (s * 400 + n) % 701 NOT IN (5, 6 * (s % 2)) AND (s <> 9 OR n > 50);
	CHECKPOINT`

// In a form of query, {a|b} is a choice.
var plainSpills = []string{
	"SELECT * FROM t ORDER BY {k|few|x|s|d|j} {DESC|NULLS FIRST|}, {few|s|x DESC} -- ordered",
	"SELECT id, s FROM t ORDER BY {few|x|s DESC} LIMIT {9000|3000 OFFSET 7000} -- ordered",
	"SELECT {k|s|d|few, x, j}, count(*), sum(x), avg(d), min(s), max(j::text), bool_or(x > 0) FILTER (WHERE few = 2) FROM t GROUP BY {k|s|d|few, x, j}",
	"SELECT id % 5000, array_agg(s), string_agg(s, ',' ORDER BY x, id), count(DISTINCT few), array_agg(DISTINCT few) FROM t GROUP BY 1",
	"SELECT {few|id % 40|1}, count(DISTINCT s), sum(DISTINCT k), avg(DISTINCT d) FILTER (WHERE x > 0), count(*) FROM t GROUP BY 1",
	"SELECT {few|k|1}, percentile_cont(0.{5|95}) WITHIN GROUP (ORDER BY x {DESC|}), percentile_disc(ARRAY[1, 0, 0.3]) WITHIN GROUP (ORDER BY s), mode() WITHIN GROUP (ORDER BY k) FROM t GROUP BY 1",
	"SELECT k, few, sum(x) FROM t GROUP BY ROLLUP (k, few)",
	"SELECT DISTINCT {k, few|s|d, j} FROM t",
	"SELECT DISTINCT ON (s, few) s, few, id FROM t ORDER BY {s DESC|s, few, x} -- ordered",
	"SELECT k, few FROM t {UNION|INTERSECT|INTERSECT ALL} SELECT k, few FROM t WHERE id % 3 > 0",
	"SELECT s FROM t {EXCEPT|EXCEPT ALL} SELECT s FROM t WHERE {id % 3 > 0|id < 9}",
	"SELECT a.id, b.id, b.j FROM t a {|LEFT|RIGHT|FULL} JOIN t b ON {a.k = b.k|a.d = b.d|a.k IS NOT DISTINCT FROM b.k} AND a.x < b.x",
	"SELECT a.id, b.s FROM t a FULL JOIN t b ON a.s = b.s AND a.few = b.few",
	"SELECT id FROM t a WHERE {|NOT} EXISTS (SELECT FROM t b WHERE b.k = a.id {|AND b.x > a.x})",
	"SELECT a.id, b.id FROM (SELECT * FROM t WHERE id % 1500 < 2) a {LEFT|FULL} JOIN t b ON a.skewed = b.skewed AND a.k > b.k * 300 + 3000",
	"SELECT id FROM t a WHERE id % 400 = 1 AND {|NOT} EXISTS (SELECT FROM t b WHERE b.id BETWEEN a.k * 3 AND a.k * 3 + 1)",
	"SELECT count(*), sum(r.v) FROM r JOIN t ON t.id = r.sensor * 300 + r.v::int % 300 AND t.k <> r.sensor",
	"SELECT r.sensor, r.ts, sum(t.x) OVER (PARTITION BY r.sensor ORDER BY r.ts) FROM r LEFT JOIN t ON t.id = r.v",
	"WITH w AS MATERIALIZED (SELECT * FROM t) SELECT * FROM w WHERE few = 1 UNION ALL SELECT * FROM w WHERE few = 2 -- ordered",
	"SELECT n, (SELECT count(*) FROM (SELECT DISTINCT k + n, s FROM t) q) FROM generate_series(1, 2) n",
	"SELECT a.id, b.id, b.s FROM t a ASOF {|LEFT} JOIN t b ON a.k / 40 = b.k / 40 AND a.at {>|<} b.at",
	"SELECT id, x - avg(x) OVER w, rank() OVER w, lag(s) OVER w FROM t WINDOW w AS (PARTITION BY {k|few|skewed} ORDER BY d)",
}

// roomySpills need some memory that cannot spill: for frames, for large values, or for doubtful rows.
// They have % for the history clause.
var roomySpills = []string{
	"SELECT count(DISTINCT (k, s)), percentile_cont(0.5) WITHIN GROUP (ORDER BY k), md5(string_agg(DISTINCT s, '')) FROM t",
	"SELECT id, s, j, row_number() OVER w, rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w, ntile(7) OVER w FROM t WINDOW w AS (ORDER BY {x|d DESC|id / 900})",
	"SELECT id, j, lag(s, {1|700|few|k / 9}, '-') OVER w, lead(x, {2|-3|few}) OVER w, sum(x) OVER w, count(s) FILTER (WHERE x > 0) OVER w FROM t WINDOW w AS (ORDER BY {k|x})",
	"SELECT id, s, j, d, row_number() OVER (), avg(x) OVER (), max(s) OVER (), min(k) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND {3 PRECEDING|5 FOLLOWING}) FROM t",
	"SELECT id, j, sum(x) OVER w, first_value(s) OVER w, last_value(k) OVER w, nth_value(id, 3) OVER w FROM t " +
		"WINDOW w AS (ORDER BY k {ROWS|GROUPS|RANGE} BETWEEN {300 PRECEDING|2 PRECEDING|CURRENT ROW} AND {CURRENT ROW|9 FOLLOWING} {|EXCLUDE TIES|EXCLUDE GROUP})",
	"SELECT id, s, j, d, count(*) OVER (ORDER BY at RANGE '1 day' PRECEDING) FROM t",
	"SELECT * FROM r % ORDER BY {ts, sensor|v DESC, sensor, ts} -- ordered",
	"SELECT percentile_{cont|disc}(0.{5|95}) WITHIN GROUP (ORDER BY v {|DESC}), count(DISTINCT v) FROM r %",
	"SELECT date_trunc('hour', ts), percentile_cont(0.95) WITHIN GROUP (ORDER BY v) FROM r GROUP BY 1 %",
	"SELECT sensor / 2, ts, avg(v), min(v), count(*) FROM r GROUP BY 1, 2 {|HAVING max(v) > 2500} %",
	"SELECT DISTINCT {v|sensor / 2, ts} FROM r %",
	"SELECT DISTINCT ON (sensor, time_bucket('2 min', ts)) sensor, ts, v FROM r % ORDER BY sensor, time_bucket('2 min', ts), ts DESC",
	"SELECT sensor, ts, v - avg(v) OVER (PARTITION BY ts) FROM r %",
	"SELECT {sensor, |}ts, {lag(v)|lead(v, 2)|sum(v)|row_number()} OVER (PARTITION BY sensor ORDER BY ts) FROM r %",
	"SELECT sensor, ts FROM (SELECT sensor, ts, v - lag(v) OVER (PARTITION BY sensor ORDER BY ts) AS step FROM r) q WHERE step > {0|100} %",
	"SELECT a.sensor, a.ts, a.v - b.v FROM r a {|LEFT|FULL} JOIN r b ON b.ts = a.ts AND b.sensor = a.sensor + 1 {|AND b.v > a.v} %",
	"SELECT sensor, ts FROM r a WHERE {|NOT} EXISTS (SELECT FROM r b WHERE b.ts = a.ts AND b.sensor = a.sensor + 1 AND b.v > a.v) %",
	"SELECT a.sensor, a.ts, b.ts, b.v FROM r a ASOF {|LEFT} JOIN r b ON b.sensor = a.sensor + 1 AND a.ts {>|<=} b.ts %",
	"SELECT sensor, ts FROM r WHERE v > 100 {EXCEPT|INTERSECT|EXCEPT ALL|INTERSECT ALL} SELECT sensor + 1, ts FROM r WHERE v < 4000 %",
}

var choice = regexp.MustCompile(`\{[^}]*}`)

// draw makes a form's choices, and the same one each time that it is offered.
func draw(r *rand.Rand, form string) string {
	chosen := map[string]string{}
	return choice.ReplaceAllStringFunc(form, func(offer string) string {
		if _, ok := chosen[offer]; !ok {
			options := strings.Split(offer[1:len(offer)-1], "|")
			chosen[offer] = options[r.IntN(len(options))]
		}
		return chosen[offer]
	})
}

func TestSpillingChangesNoAnswer(t *testing.T) {
	var grants atomic.Int64
	disk := spill.NewDisk(t.TempDir(), spill.DefaultLimit, func(int64) error { grants.Add(1); return nil })
	client := newFixture(t, sqlplan.Options{Disk: disk}).client("")
	mustRun(t, client, spillingData)
	r := rand.New(rand.NewPCG(*spillSeed, 0))
	compare := func(sql, memory string) {
		mustRun(t, client, fmt.Sprintf("SET max_parallel_workers_per_gather = %d; RESET lacuna.query_memory", r.IntN(3)))
		grants.Store(0)
		want := answerOf(client, sql)
		if strings.HasPrefix(want[0], "ERROR") || grants.Load() > 0 {
			t.Fatalf("%s\nfailed or spilled with memory to spare: %s", sql, want[0])
		}
		mustRun(t, client, "SET lacuna.query_memory = '"+memory+"'")
		got, at := answerOf(client, sql), 0
		for at < min(len(got), len(want))-1 && got[at] == want[at] {
			at++
		}
		// A WITH query's file is closed in the background, once the statement has ended.
		for start := time.Now(); disk.Used() > 0 && time.Since(start) < time.Minute; {
			time.Sleep(time.Millisecond)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s\ngives %d lines in %s, and %d otherwise; they first differ in\n%s\n%s", sql, len(got), memory, len(want), got[at], want[at])
		} else if grants.Load() == 0 || disk.Used() > 0 {
			t.Errorf("%s\nin %s asked for room %d times, and left %d bytes", sql, memory, grants.Load(), disk.Used())
		}
	}
	for range *spillRounds {
		for _, form := range plainSpills {
			compare(draw(r, form), draw(r, "{64kB|150kB}"))
		}
		for _, form := range roomySpills {
			compare(strings.Replace(draw(r, form), "%", "WITH HISTORY '400 min'", 1), "1MB")
		}
	}
}

// TestBoundsOfManyValues has more values than the bounds of a percentile or of DISTINCT keep.
func TestBoundsOfManyValues(t *testing.T) {
	client := newFixture(t, sqlplan.Options{}).client("")
	// Of the values 1 to 200,001, those from 1,001 to 41,000 are lost.
	mustRun(t, client, `SET lacuna.history_end = '2024-01-03 07:33:21Z';
		CREATE STREAM r (ts timestamptz PRIMARY KEY, v float8 CHECK (v BETWEEN 0 AND 1e6)) WITH (period = '1s');
		INSERT INTO r SELECT timestamptz '2024-01-01Z' + n * interval '1s', n FROM generate_series(1, 200001) n WHERE n NOT BETWEEN 1001 AND 41000;
		SET lacuna.query_memory = '1MB'`)
	for call, want := range map[string]struct{ estimate, low, high, slack float64 }{
		"percentile_cont(0.5) WITHIN GROUP (ORDER BY v)":       {120001, 100001, 140001, 20},
		"percentile_disc(0.5) WITHIN GROUP (ORDER BY v DESC)":  {120001, 100001, 140001, 20},
		"percentile_cont(0.75) WITHIN GROUP (ORDER BY v DESC)": {80001, 50001, 90001, 30},
		"count(DISTINCT v)": {160001, 160001, 200001, 0},
	} {
		out := mustRun(t, client, "SELECT x, value_bounds -> 'x' -> 0, value_bounds -> 'x' -> 1 FROM (SELECT "+call+" AS x FROM r WITH HISTORY '200001s') q")
		var estimate, low, high float64
		_, row, _ := strings.Cut(out, "?column?\n")
		if _, err := fmt.Sscanf(row, "%g|%g|%g", &estimate, &low, &high); err != nil ||
			estimate != want.estimate || low > want.low || low < want.low-want.slack || high < want.high || high > want.high+want.slack {
			t.Errorf("%s gives\n%swant %+v", call, out, want)
		}
	}
}

func TestHistoryLimitPastItsMemoryIsRefused(t *testing.T) {
	client := newFixture(t, sqlplan.Options{}).client("")
	mustRun(t, client, `CREATE STREAM big (k int, ts timestamptz, v float8, PRIMARY KEY (k, ts)) WITH (period = '10s');
		INSERT INTO big SELECT k, '2024-01-01Z'::timestamptz + i * interval '10s', CASE WHEN (i * k) % 97 <> 3 THEN (i * 7919 + k * 31) % 1000 END
		FROM generate_series(1, 20) k, generate_series(0, 999) i WHERE (i * 13 + k) % 41 <> 0;
		SET lacuna.query_memory = '256kB'`)
	if out := client.query("SELECT k, ts, v FROM big ORDER BY v DESC, k, ts LIMIT 5000 WITH HISTORY '2h' ENDING '2024-01-01 02:30Z'"); !strings.Contains(out, "ERROR 53200") {
		t.Errorf("got %.200s, want 53200", out)
	}
}

func TestTemporaryFilesHaveLimits(t *testing.T) {
	var isFull atomic.Bool
	dir := t.TempDir()
	disk := spill.NewDisk(dir, 2e6, func(int64) error {
		if isFull.Load() {
			return errors.New("full")
		}
		return nil
	})
	client := newFixture(t, sqlplan.Options{Disk: disk}).client("")
	mustRun(t, client, "SET lacuna.query_memory = '256kB'")
	expect := func(sql, want string) {
		t.Helper()
		out := client.query(sql)
		if names, err := os.ReadDir(dir); !strings.Contains(out, want) || disk.Used() > 0 || len(names) > 0 || err != nil {
			t.Errorf("%s\ngives %s, and leaves %d bytes in %v (%v); want %s", sql, out, disk.Used(), names, err, want)
		}
	}
	for _, query := range []string{
		"SELECT %s FROM %s ORDER BY 1",
		"SELECT %s, count(*) FROM %s GROUP BY 1",
		"SELECT count(DISTINCT %s) FROM %s",
		"SELECT rank() OVER (ORDER BY %s) FROM %s",
		"SELECT 1 INTERSECT SELECT %s FROM %s",
		"SELECT * FROM (SELECT %s AS k FROM %s) a FULL JOIN (SELECT %[1]s AS k FROM %[2]s) b USING (k)",
	} {
		const some = "generate_series(1, 30000) n"
		expect("EXPLAIN ANALYZE "+fmt.Sprintf(query, "-n", some), "Spilled: ")
		expect(fmt.Sprintf(query, "-n", "generate_series(1, 1e12::bigint) n"), "ERROR 53400: temporary files have reached their limit of 2 MB")
		expect(fmt.Sprintf(query, "n + 1 / (n - 29999)", some), "ERROR 22012")
		isFull.Store(true)
		expect(fmt.Sprintf(query, "-n", some), "ERROR 53100: the disk has no room for temporary files")
		isFull.Store(false)
	}
}

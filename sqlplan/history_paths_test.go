package sqlplan_test

import (
	"slices"
	"strings"
	"testing"

	"lacuna/sqlplan"
)

// gappyStreams has enough channels for two workers' slices, and far more gaps than a scan tells
// apart, which begin only in the second slice. Only some slices lack a value. Its floats add up exactly in any order.
const gappyStreams = `
	SET max_parallel_workers_per_gather = 1;
	SET lacuna.history_end = '2024-03-31 02:59:59Z';
	CREATE STREAM fleet (sensor int, site text, ts timestamptz, temp float8 CHECK (temp BETWEEN -40.1 AND 85.3), load int CHECK (load BETWEEN 0 AND 9),
		free float8, wind float4 CHECK (wind BETWEEN 0 AND 50), cost numeric CHECK (cost BETWEEN 1.0 AND 7.00), PRIMARY KEY (site, sensor, ts))
		WITH (period = '10 min', wind.optional = true);
	INSERT INTO fleet SELECT s, 'a"' || s % 3, timestamptz '2024-03-30 23:00Z' + n * interval '10 min',
		CASE WHEN s % 50 = 21 AND s NOT BETWEEN 256 AND 767 AND n = 7 THEN NULL ELSE (s * 7 + n * 13) % 400 / 4.0 - 30 END, (s + n) % 10,
		CASE WHEN s % 90 = 0 AND n = 2 THEN float8 'NaN' ELSE n END, nullif(n % 5, 0), 1 + (s + n) % 7
	FROM generate_series(0, 799) s, generate_series(0, 23) n
	WHERE s < 300 OR NOT ((s * 31 + n * 17) % 23 = 0 OR s % 4 = 0 AND n - s % 19 BETWEEN 1 AND s % 11);
	CREATE STREAM meter (id int, ts timestamptz, kwh float8 CHECK (kwh BETWEEN 0 AND 500), PRIMARY KEY (id, ts))
		WITH (period = '10 min', kwh.nondecreasing = true);
	INSERT INTO meter SELECT sensor, ts, extract(epoch FROM ts - '2024-03-30 23:00Z') / 600 FROM fleet;
	CREATE STREAM counted (id int, ts timestamptz, seq int, v float8 CHECK (v BETWEEN 0 AND 9), PRIMARY KEY (id, ts)) WITH (sequence = seq);
	INSERT INTO counted SELECT sensor, ts, extract(epoch FROM ts - '2024-03-30 23:00Z') / 600, load FROM fleet;
	CREATE STREAM fresh (id int, ts timestamptz, v float8 CHECK (v BETWEEN 0 AND 9), PRIMARY KEY (id, ts));
	INSERT INTO fresh SELECT sensor * 2 + n, ts, nullif(load, sensor - 790) FROM fleet, generate_series(0, 1) n WHERE ts < '2024-03-30 23:25Z';
	CHECKPOINT`

// gappyQueries have % for the history clause.
var gappyQueries = []string{
	"SELECT site, sensor, date_trunc('hour', ts), avg(temp), sum(temp), min(temp), max(temp), count(temp), count(*) FROM fleet GROUP BY 1, 2, 3 %",
	"SELECT max(temp) AS zz, date_trunc('hour', ts), sensor, site, min(load) AS a, count(*), sum(temp) FROM fleet GROUP BY site, sensor, 2 % ORDER BY avg(temp)",
	"SELECT site, sensor, max(load), count(*) FROM fleet GROUP BY 1, 2, date_trunc('hour', ts) %",
	"SELECT site, sensor, max, answer_class FROM (SELECT site, sensor, max(load) FROM fleet GROUP BY 1, 2, date_trunc('hour', ts) %) q",
	"SELECT site, sensor, time_bucket('25 min', ts), avg(load), sum(load), min(load), max(load), min(cost), max(cost), avg(cost) FROM fleet GROUP BY 1, 2, 3 %",
	"SELECT site, sensor, date_trunc('hour', ts), avg(free), max(free), avg(wind), sum(wind), max(wind), count(wind) FROM fleet GROUP BY 1, 2, 3 %",
	"SELECT site, sensor, ts::date, avg(temp * 2 + sensor), max(-temp), bool_or(temp > 60), count(*) FILTER (WHERE load > 4), sum(sensor) FROM fleet GROUP BY 1, 2, 3 %",
	"SELECT site, sensor, extract(hour FROM ts), max(temp) FILTER (WHERE mod(sensor, 2) = 0), count(DISTINCT load), coverage(temp) FROM fleet GROUP BY 1, 2, 3 %",
	"SELECT site, sensor, date_trunc('hour', ts), max(ts), stddev(load), percentile_cont(0.5) WITHIN GROUP (ORDER BY temp) FROM fleet GROUP BY 1, 2, 3 %",
	"SELECT site, sensor, date_trunc('hour', ts), avg(temp) FROM fleet WHERE sensor <> 400 AND extract(minute FROM ts) <> 20 AND ts > '2024-03-30 23:35Z' GROUP BY 1, 2, 3 %",
	"SELECT site, sensor, date_trunc('hour', ts), max(temp) FROM fleet WHERE lower_bound(sensor) > 10 AND load > 2 GROUP BY 1, 2, 3 HAVING avg(temp) > 10 %",
	"SELECT site, sensor, avg(temp), max(temp) FROM fleet GROUP BY 1, 2 % ANSWERS CERTAIN",
	"SELECT site, sensor FROM fleet GROUP BY 1, 2, date_trunc('hour', ts) HAVING max(temp) > 50 %",
	"SELECT site, sensor, max(mean) FROM (SELECT site, sensor, avg(temp) AS mean FROM fleet GROUP BY 1, 2, date_trunc('hour', ts)) q GROUP BY 1, 2 %",
	"SELECT DISTINCT site, sensor FROM fleet WHERE temp > 60 %",
	"SELECT site, sensor, load > 4, count(*) FROM fleet GROUP BY 1, 2, 3 %",
	"SELECT site, date_trunc('hour', ts), avg(temp), min(temp), count(*) FROM fleet GROUP BY 1, 2 %",
	"SELECT sum(temp), max(load), count(*) FROM fleet %",
	"SELECT sensor, max(temp) FROM fleet GROUP BY 1 HAVING max(temp) > 60 %",
	"SELECT sensor, count(*) FROM fleet WHERE sensor = 799 AND site = 'nowhere' OR site IN ('a\"0', 'a\"1', 'a\"2') GROUP BY 1 %",
	"SELECT max(load), count(*) FROM fleet GROUP BY sensor %",
	"SELECT site, max(top) FROM (SELECT site, sensor, max(temp) AS top FROM fleet GROUP BY 1, 2) q GROUP BY 1 %",
	"SELECT site, sensor, max(100 / (sensor - 700)) FROM fleet GROUP BY 1, 2 %",
	"SELECT id, date_trunc('hour', ts), max(kwh) - min(kwh) FROM meter GROUP BY 1, 2 %",
	"SELECT site, sensor, ts, temp - lag(temp) OVER w, sum(load) OVER w FROM fleet WINDOW w AS (PARTITION BY site, sensor ORDER BY ts) %",
	"SELECT site, sensor, min(free), sum(free), min(abs(free)), max(abs(free)), avg(abs(free)), max(-abs(free)), sum(-abs(free)) FROM fleet GROUP BY 1, 2 %",
	"SELECT site, sensor, max(free) FROM fleet GROUP BY 1, 2 HAVING max(free) > 22 OR min(free) > 0 %",
	"SELECT site, sensor, ts, load FROM fleet WHERE temp > 55 AND free < 20 %",
	"SELECT site, sensor, ts FROM fleet WHERE load > 5 AND (is_missing(free) OR temp > 69) %",
	"SELECT n, ts, temp FROM fleet JOIN generate_series(0, 790, 10) n ON sensor = n WHERE load > 7 %",
	"SELECT n, slots FROM (SELECT sensor, count(*) AS slots FROM fleet GROUP BY 1) q JOIN generate_series(5, 790, 7) n ON sensor = n WHERE 1 / (slots - 1) = 0 %",
	"SELECT DISTINCT sensor FROM fleet, meter WHERE sensor = id AND temp > 60 AND kwh > 22 AND mod(id, 3) = 0 %",
	"SELECT sensor, max(temp) FROM fleet WHERE sensor IN (SELECT 45 * v::int + 300 FROM counted WHERE id IN (3, 400)) GROUP BY 1 %",
	"SELECT sum(v), avg(v), min(v), count(*), count(DISTINCT v) FROM fresh %",
	"SELECT sum(v), max(id), count(*) FILTER (WHERE id > 900) FROM fresh %",
	"SELECT id, avg(v), count(*) FROM counted GROUP BY 1 %",
	"SELECT id, date_trunc('hour', ts), avg(v) FROM counted GROUP BY 1, 2 %",
	"SELECT n, q.* FROM generate_series(1, 3) n, LATERAL (SELECT date_trunc('hour', ts), sum(temp * n) FROM fleet WHERE sensor > 700 + n GROUP BY 1 %) q",
	`SELECT value_bounds -> 'max', channel_stats -> 0 -> 'channel', channel_stats @> '[{"expected": 24}]', count(*), count(DISTINCT channel_stats)
		FROM (SELECT site, sensor, max(load) FROM fleet GROUP BY 1, 2, date_trunc('hour', ts) %) q GROUP BY 1, 2, 3`,
}

func TestFastPathsChangeNoLabel(t *testing.T) {
	client := newFixture(t, sqlplan.Options{}).client("")
	mustRun(t, client, gappyStreams)
	for i, query := range gappyQueries {
		// Berlin's clocks change within the window.
		mustRun(t, client, "SET TIME ZONE '"+[]string{"UTC", "Asia/Kathmandu", "Europe/Berlin"}[i%3]+"'")
		sql := strings.Replace(query, "%", "WITH HISTORY '4h'", 1)
		mustRun(t, client, "SET lacuna.fast_paths = off")
		want := answerOf(client, sql)
		if strings.HasPrefix(want[0], "ERROR") && !strings.HasPrefix(want[0], "ERROR 22012") {
			t.Fatalf("%s\n%s", sql, want[0])
		}
		mustRun(t, client, "SET lacuna.fast_paths = on")
		if got := answerOf(client, sql); !slices.Equal(got, want) {
			at := 0
			for at < min(len(got), len(want))-1 && got[at] == want[at] {
				at++
			}
			t.Errorf("%s\nfast paths give %d lines, and %d without; they first differ in\n%s\n%s", sql, len(got), len(want), got[at], want[at])
		}
	}
}

func TestSlicesGiveTheirRowsInOneOrder(t *testing.T) {
	client := newFixture(t, sqlplan.Options{}).client("")
	mustRun(t, client, gappyStreams)
	sql := strings.Replace(gappyQueries[0], "%", "WITH HISTORY '4h'", 1)
	both := mustRun(t, client, sql)
	mustRun(t, client, "SET max_parallel_workers_per_gather = 0")
	if mustRun(t, client, sql) != both {
		t.Error("one worker and two give different rows, or the same in another order")
	}
}

// Each slice of so many short channels runs in several pieces, which reuse one aggregator.
func TestPiecesOfSlicesGiveEachGroupOnce(t *testing.T) {
	client := newFixture(t, sqlplan.Options{}).client("")
	mustRun(t, client, `CREATE STREAM sparse (sensor int, ts timestamptz, v float8, PRIMARY KEY (sensor, ts));
		INSERT INTO sparse SELECT s * 7919 % 2999, timestamptz '2024-01-01 00:00Z' + n * interval '1 hour', CASE WHEN s % 9 > 0 THEN s + n END
		FROM generate_series(0, 2998) s, generate_series(0, 179) n`)
	const sql = "SELECT sensor, date_trunc('week', ts), avg(v), sum(v), min(v), max(ts), count(v) FROM sparse GROUP BY 1, 2"
	if plan := mustRun(t, client, "EXPLAIN "+sql); !strings.Contains(plan, "Slices") {
		t.Fatalf("it is not sliced:\n%s", plan)
	}
	got := answerOf(client, sql)
	mustRun(t, client, "SET lacuna.fast_paths = off")
	if want := answerOf(client, sql); len(want) < 2*2999 || !slices.Equal(got, want) {
		t.Errorf("slices give %d lines, which are not the %d without them", len(got), len(want))
	}
}

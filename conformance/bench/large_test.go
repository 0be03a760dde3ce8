package bench

import (
	"context"
	"flag"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"lacuna/conformance/internal/harness"
)

var (
	largeSensors = flag.Int("large", 0, "run TestLargeQueries on this many sensors, with 20,000 readings each; 1000 is the full size")
	largeCopies  = flag.Int("large.copies", 10, "how many times each large query runs in 1 GB, or 0 to leave that out")
	largeAlone   = flag.Bool("large.alone", true, "first run each large query alone, under the default limits")
)

const (
	largeSlots = 20_000
	// A reading's value, and whether it is lost, follow from its sensor s and its slot n.
	largeValue = "(s * 7717 + n * 131 + s * n % 1009) % 400000 / 4.0::float8"
	largeLoss  = "(s * 7919 + n * 104729 + n / 1000) % 1000 = 0 AND n BETWEEN 1 AND 19998"
)

func largeReading(s, n int) (v float64, arrived bool) {
	return float64((s*7717+n*131+s*n%1009)%400000) / 4, (s*7919+n*104729+n/1000)%1000 != 0 || n == 0 || n == largeSlots-1
}

// largeQuery has a row of numbers for its answer, or else fails with a code.
type largeQuery struct {
	name, sql string
	want      []float64
	code      string
}

func percentile(values []float64, fraction float64) float64 {
	slices.Sort(values)
	place, share := math.Modf(fraction * float64(len(values)-1))
	return values[int(place)] + share*(values[int(place)+1]-values[int(place)])
}

// largeTruth is worked out from the readings themselves. Whole is what it would be had none been lost.
type largeTruth struct {
	readings, median, wholeMedian, hours, p95, wholeP95 float64
	deviation, completeDeviation, complete              float64
	pairs, difference, steps, change                    float64
}

func newLargeTruth(sensors int) (t largeTruth) {
	var arrived, all []float64
	var hour [2]int
	for n := range largeSlots {
		first := len(arrived)
		var sum float64
		for s := range sensors {
			v, ok := largeReading(s, n)
			if all = append(all, v); !ok {
				continue
			}
			arrived, sum = append(arrived, v), sum+v
			if next, ok := largeReading(s+1, n); ok && s+1 < sensors {
				t.pairs, t.difference = t.pairs+1, t.difference+math.Abs(v-next)
			}
			if last, ok := largeReading(s, n-1); ok && n > 0 {
				t.steps, t.change = t.steps+1, t.change+math.Abs(v-last)
			}
		}
		var deviation float64
		for _, v := range arrived[first:] {
			deviation += math.Abs(v - sum/float64(len(arrived)-first))
		}
		if t.deviation += deviation; len(arrived)-first == sensors {
			t.complete, t.completeDeviation = t.complete+float64(sensors), t.completeDeviation+deviation
		}
		if n%360 == 359 || n == largeSlots-1 {
			t.hours, t.p95, t.wholeP95 = t.hours+1, t.p95+percentile(arrived[hour[0]:], 0.95), t.wholeP95+percentile(all[hour[1]:], 0.95)
			hour = [2]int{len(arrived), len(all)}
		}
	}
	t.readings, t.median, t.wholeMedian = float64(len(arrived)), percentile(arrived, 0.5), percentile(all, 0.5)
	return t
}

func largeQueries(sensors int) []largeQuery {
	const (
		history = " WITH HISTORY '200000s'"
		median  = "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY v) AS x FROM r"
		p95     = "SELECT date_trunc('hour', ts), percentile_cont(0.95) WITHIN GROUP (ORDER BY v) AS x FROM r GROUP BY 1"
		window  = "SELECT sensor, ts, v - avg(v) OVER (PARTITION BY ts) AS x FROM r"
		join    = "SELECT a.sensor, a.ts, a.v - b.v AS x FROM r a JOIN r b ON b.ts = a.ts AND b.sensor = a.sensor + 1"
		lag     = "SELECT sensor, ts, v - lag(v) OVER (PARTITION BY sensor ORDER BY ts) AS x FROM r"
		certain = "count(*), count(estimate(x)) FILTER (WHERE answer_class = 'certain'), coalesce(sum(abs(estimate(x))) FILTER (WHERE answer_class = 'certain'), 0)"
	)
	t, slots := newLargeTruth(sensors), float64(sensors*largeSlots)
	over := func(list, query string) string { return "SELECT " + list + " FROM (" + query + ") q" }
	holds := func(truth float64) string {
		return fmt.Sprintf("(%v BETWEEN sum((value_bounds -> 'x' ->> 0)::float8) AND sum((value_bounds -> 'x' ->> 1)::float8))::int", truth)
	}
	// The last 1,500 rows of a sort hold the last slot of every sensor, and some of the slots before.
	sorted := func(clause string, rows float64) string {
		return over("count(*), count(*) FILTER (WHERE estimate(ts) = '2024-01-03 07:33:10Z' AND place = 1501 - "+strconv.Itoa(sensors)+" + sensor)",
			over("*, row_number() OVER () AS place", fmt.Sprintf("SELECT * FROM (SELECT * FROM r%s ORDER BY ts, sensor OFFSET %.0f", clause, rows-1500)))
	}
	return []largeQuery{
		{name: "median", sql: median, want: []float64{t.median}},
		{name: "median with history", sql: over("sum(x), "+holds(t.wholeMedian), median+history), want: []float64{t.median, 1}},
		{name: "p95", sql: over("count(*), sum(x)", p95), want: []float64{t.hours, t.p95}},
		{name: "p95 with history", sql: over("count(*), sum(x), "+holds(t.wholeP95), p95+history), want: []float64{t.hours, t.p95, 1}},
		{name: "sort", sql: sorted(") r", t.readings), want: []float64{1500, float64(sensors)}},
		{name: "sort with history", sql: sorted(history+") r WHERE answer_class IS NOT NULL", slots), want: []float64{1500, float64(sensors)}},
		{name: "window", sql: over("count(*), sum(abs(x))", window), want: []float64{t.readings, t.deviation}},
		{name: "window with history", sql: over(certain, window+history), want: []float64{slots, t.complete, t.completeDeviation}},
		{name: "join", sql: over("count(*), sum(abs(x))", join), want: []float64{t.pairs, t.difference}},
		{name: "join with history", sql: over(certain, join+history), want: []float64{slots - largeSlots, t.pairs, t.difference}},
		{name: "lag with history", sql: over(certain, lag+history), want: []float64{slots, t.steps, t.change}},
		{name: "longest run", sql: over("count(*), max(extract(epoch FROM x))", "SELECT sensor, longest_run(v > 0) AS x FROM halved GROUP BY 1"+history), want: []float64{100, 10}},
		{name: "repeat", sql: "SET LOCAL lacuna.query_memory = '16MB'; SELECT sum(length(repeat('x', 200000000 + i))) FROM generate_series(1, 1000) i", code: "53200"},
	}
}

func (q largeQuery) check(t *testing.T, conn *pgx.Conn) {
	start := time.Now()
	results, err := conn.PgConn().Exec(t.Context(), q.sql).ReadAll()
	t.Logf("%s: %.1f s", q.name, time.Since(start).Seconds())
	if err != nil || q.code != "" {
		if err == nil || q.code == "" || !strings.Contains(err.Error(), q.code) {
			t.Errorf("%s: %v", q.name, err)
		}
		return
	}
	for i, cell := range results[0].Rows[0] {
		if got, err := strconv.ParseFloat(string(cell), 64); err != nil || math.Abs(got-q.want[i]) > 1e-10*q.want[i] {
			t.Errorf("%s: column %d is %s, want %v", q.name, i+1, cell, q.want[i])
		}
	}
}

func loadLarge(t *testing.T, conn *pgx.Conn, sensors int) {
	harness.Exec(t, conn, `CREATE STREAM r (sensor int, ts timestamptz, v float8 CHECK (v BETWEEN 0 AND 100000), PRIMARY KEY (sensor, ts)) WITH (period = '10s');
		CREATE STREAM halved (sensor int, ts timestamptz, v float8, PRIMARY KEY (sensor, ts)) WITH (period = '10s');
		CREATE STREAM live (sensor int, ts timestamptz, v float8, PRIMARY KEY (sensor, ts));
		INSERT INTO halved SELECT s, to_timestamp(1704067200 + 10 * n), 1 FROM generate_series(1, 100) s, generate_series(0, 19999, 2) n`)
	for first := 0; first < sensors; first += 25 {
		harness.Exec(t, conn, fmt.Sprintf(`INSERT INTO r SELECT s, to_timestamp(1704067200 + 10 * n), %s
			FROM generate_series(%d::int8, %d) s, generate_series(0::int8, 19999) n WHERE NOT (%s)`, largeValue, first, min(first+25, sensors)-1, largeLoss))
	}
	harness.Exec(t, conn, "CHECKPOINT")
}

// TestLargeQueries runs queries that need far more memory than they may have, and checks their answers.
func TestLargeQueries(t *testing.T) {
	if *largeSensors == 0 {
		t.Skip("give -large")
	}
	queries := slices.DeleteFunc(largeQueries(*largeSensors), func(q largeQuery) bool { return !wanted(q.name) })
	server := harness.Start(t, harness.Options{})
	connect := func() *pgx.Conn {
		conn := server.Connect(t)
		harness.Exec(t, conn, "SET lacuna.history_end = '2024-01-03 07:33:15Z'")
		return conn
	}
	loadLarge(t, connect(), *largeSensors)
	for i := 0; *largeAlone && i < len(queries); i++ {
		queries[i].check(t, connect())
	}
	t.Logf("under the default limits the process took %d MB", peakMemory(server.PID())/1e6)
	server.Stop()

	server = harness.Start(t, harness.Options{DataDir: server.DataDir, Args: []string{"--memory", "1GB"}})
	writing, stopWriting := context.WithCancel(t.Context())
	var writer, readers sync.WaitGroup
	conn := connect()
	writer.Go(func() { writeUntil(writing, t, conn) })
	work := make(chan largeQuery)
	for range 10 {
		conn := connect()
		readers.Go(func() {
			for q := range work {
				q.check(t, conn)
			}
		})
	}
	for _, q := range queries {
		for range *largeCopies {
			work <- q
		}
	}
	close(work)
	readers.Wait()
	stopWriting()
	writer.Wait()
	peak := peakMemory(server.PID())
	if t.Logf("with --memory 1GB the process took %d MB", peak/1e6); peak <= 0 || peak > 1.25e9 {
		t.Error("it must stay under 1250 MB")
	}
}

// writeUntil commits 5,000 readings four times a second.
func writeUntil(ctx context.Context, t *testing.T, conn *pgx.Conn) {
	ticks := time.Tick(250 * time.Millisecond)
	for commits := 0; ; commits++ {
		select {
		case <-ctx.Done():
			t.Logf("%d commits were made meanwhile", commits)
			return
		case <-ticks:
		}
		const insert = "INSERT INTO live SELECT s, to_timestamp(1704067200 + 5 * %d + n), n FROM generate_series(1, 1000) s, generate_series(0, 4) n"
		if _, err := conn.Exec(t.Context(), fmt.Sprintf(insert, commits)); err != nil {
			t.Errorf("a write was refused: %v", err)
			return
		}
	}
}

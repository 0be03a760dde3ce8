package devices

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"lacuna/conformance/internal/dice"
	"lacuna/conformance/internal/harness"
)

var rollupWorlds = flag.Int("rollup-worlds", 15, "how many worlds to roll up on one server; half as many more have evidence that turns, and a cluster gets a fifth of each")

const queriesPerRollup = 20

// The roll-up r has a bucket for each device, and the roll-up wide has longer ones for all of them.
// They are filled from the prompt readings, so the backfill and the operator's changes make them stale.
const (
	deviceRollup = `SELECT dev, time_bucket({narrow}, time) AS at, count(*) AS n, sum(value) AS total, min(value) AS low, max(value) AS top,
		avg(value) AS mean, count(*) FILTER (WHERE value > 0) AS warm FROM s GROUP BY 1, 2`
	wideRollup  = "SELECT time_bucket({wide}, at) AS at, sum(n) AS n, sum(total) AS total, max(top) AS top FROM r GROUP BY 1"
	fleetRollup = "SELECT time_bucket({narrow}, time) AS at, count(*) AS n, min(value) AS low FROM s GROUP BY 1"
	warmRollup  = "SELECT dev, time_bucket({narrow}, time) AS at, count(*) AS n FROM s WHERE value > 0 GROUP BY 1, 2 HAVING max(value) < 20"
)

var rollupShapes = []shape{
	{name: "buckets", sql: "SELECT dev AS c1, at AS c2, n AS c3, total AS c4, top AS c5 FROM r", byDevice: true, buckets: 2},
	{name: "other values", sql: "SELECT dev AS c1, at AS c2, low AS c3, mean AS c4, warm AS c5 FROM r", byDevice: true, buckets: 2},
	{name: "totals", sql: "SELECT dev AS c1, sum(n) AS c2, sum(total) AS c3, min(low) AS c4, max(top) AS c5, count(*) AS c6 FROM r GROUP BY dev", byDevice: true},
	{name: "totals by time", sql: "SELECT dev AS c1, time_bucket({wide}, at) AS c2, sum(total) AS c3, max(top) AS c4 FROM r GROUP BY 1, 2", byDevice: true, buckets: 2},
	{name: "stream totals", sql: "SELECT sum(total) AS c1, min(low) AS c2, sum(warm) AS c3 FROM r"},
	{name: "named totals", sql: "SELECT sum(total) AS c1, max(top) AS c2 FROM r WHERE dev = {dev} AND at >= {time}"},
	{name: "alarms", sql: "SELECT dev AS c1, at AS c2 FROM r WHERE top > {x}", byDevice: true},
	{name: "wide", sql: "SELECT at AS c1, n AS c2, total AS c3, top AS c4 FROM wide", buckets: 1},
	{name: "fleet", sql: "SELECT at AS c1, n AS c2, low AS c3 FROM fleet", buckets: 1},
	{name: "wide totals", sql: "SELECT sum(total) AS c1, max(top) AS c2 FROM wide"},
	{name: "conditions", sql: "SELECT dev AS c1, at AS c2, n AS c3 FROM warm"},
	{name: "clear buckets", sql: "SELECT dev AS c1, at AS c2 FROM r WHERE top <= {x}", byDevice: true, clears: 2, aboutChannels: true},
	{name: "clear wide buckets", sql: "SELECT at AS c1 FROM wide WHERE top <= {x}", clears: 1},
	eachClear("NOT EXISTS", "SELECT dev AS c1 FROM d WHERE NOT EXISTS (SELECT FROM r WHERE r.dev = d.dev AND top > {x})"),
	eachClear("NOT IN", "SELECT dev AS c1 FROM d WHERE dev NOT IN (SELECT dev FROM r WHERE top > {x})"),
	eachClear("LEFT JOIN", "SELECT d.dev AS c1 FROM d LEFT JOIN r ON r.dev = d.dev AND top > {x} WHERE r.dev IS NULL"),
	eachClear("HAVING max", "SELECT dev AS c1, max(top) AS c2 FROM r GROUP BY dev HAVING max(top) <= {x}"),
	eachClear("count = 0", "SELECT dev AS c1 FROM d WHERE coalesce((SELECT sum(warm) FROM r WHERE r.dev = d.dev), 0) = 0"),
	namedClear("named NOT EXISTS", "SELECT 'clear' AS c1 WHERE NOT EXISTS (SELECT FROM r WHERE dev = {dev} AND top > {x})"),
}

func TestRollupsOnOneServer(t *testing.T) {
	testRollups(t, []*harness.Server{harness.Start(t, harness.Options{})}, *rollupWorlds)
}

func TestRollupsOnCluster(t *testing.T) {
	testRollups(t, harness.StartCluster(t, harness.ClusterOptions{Partitions: 3, Lease: 10 * time.Second}).Nodes, *rollupWorlds/5)
}

func testRollups(t *testing.T, servers []*harness.Server, worlds int) {
	b, results := newBench(t, servers, "rolled"), newTally()
	for number := range worlds + worlds/2 {
		roll := dice.Rolling(*seed, uint64(number))
		var w *world
		if number >= worlds {
			w = turned(roll, turns[number%len(turns)])
		}
		for w == nil || number < worlds && (w.is(list(*without)...) || !w.is(list(*with)...) && *with != "") {
			w = newWorld(roll.Part(), time.Now())
		}
		if err := testRolledWorld(t.Context(), b, w, roll, results); err != nil {
			t.Fatal(err)
		}
	}
	t.Log(results)
	for kind, findings := range results.findings {
		if kind != needlessDoubt {
			t.Errorf("%d times: %s", results.faults[kind], kind)
		}
		for i := 0; i < min(*examples, len(findings)) && (kind != needlessDoubt || *needless); i++ {
			fmt.Println(findings[i].script())
		}
	}
	if doubted := results.doubtedBare.plus(results.doubtedDeclared.wrong, results.doubtedDeclared.trials); doubted.wrong > 2+doubted.trials/20 {
		t.Error("too many steady channels have a needless candidate")
	}
	if 5*results.skipped > results.judged {
		t.Error("too little was judged")
	}
}

func testRolledWorld(ctx context.Context, b *bench, w *world, roll *dice.Dice, results *tally) error {
	narrow := w.period * time.Duration(dice.Pick(roll, 3, 1, 2, 6))
	if !w.askedAt.IsZero() {
		narrow /= 10
	}
	wide := narrow * time.Duration(dice.Pick(roll, 2, 1, 3))
	widths := strings.NewReplacer("{narrow}", interval(narrow), "{wide}", interval(wide))
	var definitions []string
	for _, rollup := range [][2]string{{"r", deviceRollup}, {"wide", wideRollup}, {"warm", warmRollup}, {"fleet", fleetRollup}} {
		query := widths.Replace(rollup[1])
		w.rollups = append(w.rollups, "CREATE CONTINUOUS QUERY "+rollup[0]+" AS "+query)
		definitions = append(definitions, rollup[0]+" AS ("+query+")")
	}
	overTime := rollupsOverTime(roll.Part(), w)
	w.checkpoint = true
	f, err := b.load(ctx, w)
	if f == nil && err == nil && !w.keepFrom.IsZero() && !w.live {
		f, err = undoProducers(ctx, b, w)
	}
	if f != nil || err != nil {
		results.add(nil, []*hearing{{world: w, fault: f}})
		return err
	}
	var hearings []*hearing
	for i := range queriesPerRollup {
		if i == queriesPerRollup/2 {
			if _, err := b.next().execute(ctx, w, "CHECKPOINT"); err != nil {
				return err
			}
		}
		d := roll.Part()
		q := newQuery(d, w)
		q.shape, q.names, q.window, q.outside = dice.Pick(d, rollupShapes...), nil, wholeBuckets(d, w, wide), false
		if strings.Contains(q.sql, "{dev}") {
			q.names = []string{strings.Trim(q.blanks.Replace("{dev}"), "'")}
		}
		q.sql = widths.Replace(q.sql)
		q.oracle = "WITH " + strings.Join(definitions, ", ") + " " + q.sql
		h, err := b.try(ctx, w, q)
		if err != nil {
			return err
		}
		hearings = append(hearings, h)
	}
	for _, q := range overTime {
		h, err := b.try(ctx, w, q)
		if err != nil {
			return err
		}
		hearings = append(hearings, h)
	}
	results.add(nil, hearings)
	return nil
}

// rollupsOverTime gives a world a few roll-ups of an aggregate over time, and returns a query of each on whole buckets.
func rollupsOverTime(roll *dice.Dice, w *world) (queries []*query) {
	for range 30 {
		d := roll.Part()
		q := newQuery(d, w)
		if !q.overTime || q.question.Width < time.Second.Microseconds() {
			continue
		}
		name := fmt.Sprint("held", len(queries))
		w.rollups = append(w.rollups, "CREATE CONTINUOUS QUERY "+name+" AS "+q.blanks.Replace(q.sql))
		origin, width := time.UnixMicro(q.question.Origin), time.Duration(q.question.Width)*time.Microsecond
		end := origin.Add((w.end.Sub(origin)/width - 1) * width)
		q.sql, q.window = "SELECT c1, c2, c3 FROM "+name, window{end: end, length: width * time.Duration(1+d.Below(int(w.end.Sub(w.start)/width)+2)), tile: true}
		queries = append(queries, q)
	}
	return queries
}

// wholeBuckets returns a window that starts and ends at the edges of buckets, or else ends at the present.
func wholeBuckets(d *dice.Dice, w *world, width time.Duration) window {
	if w.live && w.askedAt.IsZero() && d.Chance(60) {
		return window{}
	}
	origin := time.Date(2000, 1, 3, 0, 0, 0, 0, time.UTC)
	if w.localColumn {
		origin = time.Date(2000, 1, 3, 0, 0, 0, 0, w.zone)
	}
	buckets := int(w.end.Sub(w.start)/width) + 1
	end := origin.Add(w.end.Sub(origin) / width * width).Add(-width * time.Duration(dice.Only(d.Chance(50), d.Below(buckets))))
	if d.Chance(20) {
		return window{end: end.Add(-time.Millisecond)}
	}
	return window{end: end, length: width * time.Duration(1+d.Below(buckets+1)), tile: true}
}

package exec

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"lacuna/archive"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/testshared"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/optimize"
	"lacuna/sqlplan/internal/parse"
)

const (
	fleetSensors = 1000
	fleetPeriod  = 10 * time.Second
	fleetSlots   = int(24 * time.Hour / fleetPeriod)
)

// BenchmarkFleet is for profiling the executor: it leaves out the wire and the session.
func BenchmarkFleet(b *testing.B) {
	snapshot := loadFleet(b)
	const sensors = "generate_series(1, 1000) s(id)"
	for _, work := range []struct{ name, sql string }{
		{"alarm", "SELECT DISTINCT sensor FROM fleet WHERE temp > 27"},
		{"alarm_rows", "SELECT * FROM fleet WHERE temp > 27"},
		{"all_clear", "SELECT id FROM " + sensors + " WHERE NOT EXISTS (SELECT FROM fleet WHERE sensor = id AND temp > 27)"},
		{"rollup", "SELECT sensor, time_bucket('1h', ts), avg(temp), max(temp) FROM fleet GROUP BY 1, 2"},
		{"rollup_5min", "SELECT sensor, time_bucket('5 min', ts), avg(temp), max(temp) FROM fleet GROUP BY 1, 2"},
		{"rollup_sorted", "SELECT sensor, date_trunc('hour', ts), avg(temp), max(temp) FROM fleet GROUP BY 1, 2 ORDER BY 1, 2"},
		{"by_minute", "SELECT date_trunc('minute', ts), avg(temp) FROM fleet GROUP BY 1"},
		{"by_load", "SELECT load, avg(temp) FROM fleet GROUP BY 1"},
		{"panel", "SELECT ts, temp FROM fleet WHERE sensor = 7 AND ts >= '2026-01-01 23:00Z' ORDER BY ts"},
		{"latest", "SELECT DISTINCT ON (sensor) * FROM fleet ORDER BY sensor, ts DESC"},
		{"latest_lateral", "SELECT id, ts, temp FROM " + sensors + ", LATERAL (SELECT * FROM fleet WHERE sensor = id ORDER BY ts DESC LIMIT 1) l"},
		{"latest_ranked", "SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY sensor ORDER BY ts DESC) n FROM fleet) f WHERE n = 1"},
		{"top", "SELECT * FROM fleet ORDER BY temp DESC LIMIT 10"},
		{"scan", "SELECT avg(temp * load) FROM fleet WHERE load % 7 = 3"},
		{"join_channels", "SELECT DISTINCT a.sensor FROM fleet a, fleet b, " + sensors + " WHERE a.sensor = id AND b.sensor = 1001 - id AND a.temp > 27 AND b.temp < 15"},
		{"join_alarms", "SELECT count(*) FROM fleet a, fleet b, " + sensors + " WHERE a.sensor = id AND b.sensor = 1001 - id AND a.ts = b.ts AND a.temp > 27 AND b.load > 58"},
		{"join_whole", "SELECT avg(a.temp * b.load) FROM fleet a JOIN fleet b USING (sensor, ts)"},
		{"steps", "SELECT max(d) FROM (SELECT temp - lag(temp) OVER (PARTITION BY sensor ORDER BY ts) d FROM fleet) f"},
	} {
		b.Run(work.name, func(b *testing.B) {
			b.ReportAllocs()
			before := testshared.CPUTime(b)
			defer func() { b.ReportMetric((testshared.CPUTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op") }()
			for b.Loop() {
				q := newQuery(b.Context())
				q.Snapshot, q.Workers = snapshot, 0
				if err := q.Run(planOf(b, q, work.sql), func(*vector.Batch) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

type snapshotCatalog struct{ archive.Snapshot }

func (c snapshotCatalog) Relation(_, name string) (*catalog.Relation, plan.Virtual) {
	return c.Snapshot.Relation("public", name), nil
}

func planOf(tb testing.TB, q *Query, sql string) plan.Node {
	query, err := parse.Query(sql)
	check(tb, err)
	bound, err := bind.Query(query, bind.Options{Catalog: snapshotCatalog{q.Snapshot}, Style: q.Env.Style})
	check(tb, err)
	return q.Plan(optimize.Optimize(q.Env.Context, bound.Plan, q.Snapshot))
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// loadFleet stores a day of readings, 1% of them lost.
func loadFleet(tb testing.TB) archive.Snapshot {
	store, err := local.Open(tb.TempDir(), local.Options{})
	check(tb, err)
	tb.Cleanup(func() { check(tb, store.Close()) })
	fleet := &catalog.Relation{
		ID: store.NewID(), Schema: "public", Name: "fleet", Kind: catalog.KindStream,
		Columns: []catalog.Column{
			{Name: "sensor", Type: types.Int4, NotNull: true}, {Name: "ts", Type: types.TimestampTZ, NotNull: true},
			{Name: "temp", Type: types.Float8}, {Name: "load", Type: types.Int4},
		},
		Stream: &catalog.Stream{Key: []int{0}, Keyed: true, Time: 1, Sequence: -1, Period: fleetPeriod, MaxFuture: 24 * time.Hour},
	}
	txn := store.Begin()
	check(tb, txn.CreateRelation(fleet))
	writer := archive.NewWriter(tb.Context(), txn, fleet, archive.WriteOptions{})
	var (
		r      = rand.New(rand.NewPCG(1, 1))
		start  = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		batch  = vector.NewBatch([]types.Type{types.Int4, types.TimestampTZ, types.Float8, types.Int4})
		drifts [fleetSensors]float64
		silent [fleetSensors]int
	)
	for slot := range fleetSlots {
		ts := types.NewInt(start.Add(time.Duration(slot) * fleetPeriod).UnixMicro())
		batch.Reset()
		for i := range fleetSensors {
			if drifts[i] += 0.05 * r.NormFloat64(); r.IntN(1000) == 0 {
				silent[i] = 1 + r.IntN(20)
			}
			if silent[i]--; silent[i] < 0 {
				temp := math.Round(100*(20+drifts[i])) / 100
				batch.AppendRow([]types.Value{types.NewInt(int64(i + 1)), ts, types.NewFloat(temp), types.NewInt(40 + r.Int64N(20))})
			}
		}
		check(tb, writer.Write(batch, nil))
	}
	_, err = writer.Close()
	check(tb, err)
	check(tb, txn.Commit(tb.Context()))
	check(tb, store.Maintain(tb.Context()))
	snapshot := store.Snapshot(tb.Context())
	tb.Cleanup(snapshot.Release)
	return snapshot
}

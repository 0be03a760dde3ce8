package sqlplan_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
	"lacuna/sqlplan/sqltest"
)

// BenchmarkHistory is for profiling history queries on a day of 1,000 sensors.
// It prints each result, and leaves out the wire.
func BenchmarkHistory(b *testing.B) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	engine, err := sqltest.Open(b.TempDir(), sqlplan.Options{})
	must(err)
	defer func() { must(engine.Close()) }()
	session, err := engine.NewSession(sqlplan.SessionOptions{User: "bench", Database: "bench"})
	must(err)
	defer session.Close()
	client := &printer{style: types.DefaultStyle()}
	must(session.Query(b.Context(), `
		CREATE STREAM fleet (sensor int, ts timestamptz, temp float8 CHECK (temp BETWEEN -40 AND 85), load int, PRIMARY KEY (sensor, ts)) WITH (period = '10s');
		CREATE TABLE sensors AS SELECT generate_series(0, 999) AS id;
		SET lacuna.history_end = '2024-01-01 23:59:59Z'`, client))
	_, err = session.Load(b.Context(), sqlplan.LoadOptions{Relation: "fleet"}, writeFleet)
	must(err)
	must(session.Query(b.Context(), "CHECKPOINT", client))
	for _, work := range []struct{ name, sql, window string }{
		{"alarm", "SELECT DISTINCT sensor FROM fleet WHERE temp > 27", "HISTORY '24h'"},
		{"all_clear", "SELECT id FROM sensors WHERE NOT EXISTS (SELECT FROM fleet WHERE sensor = id AND temp > 27)", "HISTORY '24h'"},
		{"rollup", "SELECT sensor, date_trunc('hour', ts), avg(temp), max(temp) FROM fleet GROUP BY 1, 2", "HISTORY '24h'"},
		{"scan", "SELECT avg(temp * load) FROM fleet WHERE load % 7 = 3", "HISTORY '24h'"},
		{"panel", "SELECT ts, temp FROM fleet WHERE sensor = 7 AND ts >= '2024-01-01 23:00Z'", "HISTORY '1h'"},
		{"latest", "SELECT DISTINCT ON (sensor) sensor, ts, temp FROM fleet ORDER BY sensor, ts DESC", ""},
		{"latest", "SELECT sensor, ts, temp FROM fleet", "LATEST"},
		{"join", "SELECT DISTINCT a.sensor FROM fleet a, fleet b WHERE b.sensor = a.sensor % 100 AND a.temp > 27 AND b.temp > 25", "HISTORY '24h'"},
	} {
		run := func(name, sql string) {
			b.Run(name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					must(session.Query(b.Context(), sql, client))
				}
			})
		}
		if work.window != "LATEST" {
			run(work.name+"/plain", work.sql)
		}
		if work.window != "" {
			run(work.name+"/history", work.sql+" WITH "+work.window)
		}
	}
}

func writeFleet(w *sqlplan.Writer) error {
	random, start := rand.New(rand.NewPCG(1, 1)), time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	batch, lines := vector.NewBatch([]types.Type{types.Int4, types.TimestampTZ, types.Float8, types.Int4}), make([]int64, 1000)
	var drift [1000]float64
	var silent [1000]int
	for slot := range 8640 {
		batch.Reset()
		for i := range drift {
			if drift[i] += 0.05 * random.NormFloat64(); random.IntN(1000) == 0 {
				silent[i] = 1 + random.IntN(20)
			}
			if silent[i]--; silent[i] < 0 {
				batch.AppendRow([]types.Value{
					types.NewInt(int64(i)), types.NewInt(start.UnixMicro() + int64(slot)*10e6),
					types.NewFloat(math.Round(100*(20+drift[i])) / 100), types.NewInt(40 + random.Int64N(20)),
				})
			}
		}
		if err := w.Write(batch, lines[:batch.Len]); err != nil {
			return err
		}
	}
	return nil
}

// printer is a client that puts each value in its text form, and keeps nothing.
type printer struct {
	sqlplan.Client
	style *types.Style
	text  []byte
}

func (*printer) Columns([]sqlplan.Column) error { return nil }
func (*printer) Complete(string) error          { return nil }

func (p *printer) Rows(batch *vector.Batch) error {
	for _, col := range batch.Cols {
		for i := range batch.Len {
			if !col.IsNull(i) {
				p.text = types.AppendText(p.text[:0], col.Type, col.Value(i), p.style)
			}
		}
	}
	return nil
}

package local

import (
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lacuna/archive"
	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// fleet is sensors that send a random walk to two decimals and a load in 40..59,
// losing 1% in bursts.
type fleet struct {
	sensors, rounds int
	period          int64
	// late is the share of readings that come an hour late.
	late float64
	// rough gives jittered times and floats of full precision.
	rough bool
	// commitRows is the size of a transaction, or 0 for one in all.
	commitRows int
}

var standardFleet = fleet{sensors: 1000, rounds: 8640, period: 10}

const fleetStart = 1_767_225_600 * second

func (s fleet) generate(stream *catalog.Relation, emit func(*vector.Batch)) {
	random := rand.New(rand.NewPCG(7, 7))
	temps, outages := make([]float64, s.sensors), make([]int, s.sensors)
	batch, delayed := emptyBatch(stream), map[int][][4]int64{}
	add := func(row [4]int64) {
		for i := range valueColumn {
			batch.Cols[i].Ints = append(batch.Cols[i].Ints, row[i])
		}
		batch.Cols[valueColumn].Floats = append(batch.Cols[valueColumn].Floats, math.Float64frombits(uint64(row[3])))
		if batch.Len++; batch.Len == 2000 {
			emit(batch)
			batch.Reset()
		}
	}
	for round := range s.rounds {
		for sensor := range s.sensors {
			temps[sensor] += random.NormFloat64() * 0.05
			if outages[sensor] == 0 && random.IntN(1050) == 0 {
				outages[sensor] = 1 + random.IntN(20)
			}
			if outages[sensor] > 0 {
				outages[sensor]--
				continue
			}
			t, temp := fleetStart+int64(round)*s.period*second, 20+temps[sensor]
			if s.rough {
				t += random.Int64N(second)
			} else {
				temp = math.Round(temp*100) / 100
			}
			row := [4]int64{int64(sensor), t, 40 + random.Int64N(20), int64(math.Float64bits(temp))}
			if due := min(s.rounds-1, round+int(3600/s.period)); s.late > 0 && random.Float64() < s.late {
				delayed[due] = append(delayed[due], row)
			} else {
				add(row)
			}
		}
		for _, row := range delayed[round] {
			add(row)
		}
		delete(delayed, round)
	}
	emit(batch)
}

// load writes the fleet, and returns the time that the archive took.
func (s fleet) load(f *fixture) (stream *catalog.Relation, spent time.Duration) {
	stream = f.newStream(every(time.Duration(s.period)))
	txn, rows := f.Begin(), 0
	w := archive.NewWriter(ctx, txn, stream, archive.WriteOptions{})
	commit := func() {
		_, err := w.Close()
		f.must(err)
		f.must(txn.Commit(ctx))
		txn, rows = f.Begin(), 0
		w = archive.NewWriter(ctx, txn, stream, archive.WriteOptions{})
	}
	s.generate(stream, func(batch *vector.Batch) {
		start := time.Now()
		f.must(w.Write(batch, nil))
		if rows += batch.Len; s.commitRows > 0 && rows >= s.commitRows {
			commit()
		}
		spent += time.Since(start)
	})
	start := time.Now()
	commit()
	return stream, spent + time.Since(start)
}

func BenchmarkLoad(b *testing.B) {
	for _, shape := range []struct {
		name string
		fleet
	}{
		{"fleet", standardFleet},
		{"commits", fleet{sensors: 1000, rounds: 8640, period: 10, commitRows: 10_000}},
		{"late", fleet{sensors: 1000, rounds: 8640, period: 10, late: 0.1}},
		{"latecommits", fleet{sensors: 1000, rounds: 2160, period: 10, late: 0.1, commitRows: 10_000}},
		{"rough", fleet{sensors: 1000, rounds: 8640, period: 10, rough: true}},
		{"wide", fleet{sensors: 100_000, rounds: 86, period: 3600}},
		{"widecommits", fleet{sensors: 100_000, rounds: 48, period: 3600, commitRows: 10_000}},
		{"tenfold", fleet{sensors: 1000, rounds: 86400, period: 10}},
	} {
		b.Run(shape.name, func(b *testing.B) {
			for b.Loop() {
				f := newFixture(b, Options{})
				stream, spent := shape.load(f)
				f.must(f.Maintain(ctx))
				count := float64(f.Snapshot().RowCount(stream))
				var memory runtime.MemStats
				runtime.ReadMemStats(&memory)
				b.ReportMetric(count/1e6/spent.Seconds(), "Mreadings/s")
				b.ReportMetric(float64(f.diskBytes())/count, "bytes/reading")
				b.ReportMetric(float64(memory.HeapSys>>20), "peak-heap-MB")
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	f := newFixture(b, Options{})
	stream, _ := standardFleet.load(f)
	f.reopen()
	s, end := f.Snapshot(), fleetStart+86400*second-1
	channels, columns := s.Channels(stream), []int{tsColumn, counterColumn, valueColumn}
	b.Run("scan", func(b *testing.B) {
		for b.Loop() {
			scan, err := s.Scan(stream, archive.ScanSpec{Columns: columns, Channels: channels, From: fleetStart, To: end})
			f.must(err)
			reader := scan.NewCursor()
			for part := range scan.Parts() {
				f.must(reader.Read(part, nil, func(*vector.Batch) error { return nil }))
			}
		}
		b.ReportMetric(float64(int64(b.N*len(columns))*s.RowCount(stream))/1e6/b.Elapsed().Seconds(), "Mvalues/s")
	})
	each := func(name string, channels []archive.Channel, read func(archive.ChannelID) error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for _, channel := range channels {
					if err := read(channel.ID); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
	each("allgaps", channels, func(id archive.ChannelID) error {
		_, err := s.Gaps(stream, id, fleetStart, end)
		return err
	})
	each("allsummaries", channels, func(id archive.ChannelID) error {
		_, err := s.Summarize(stream, id, fleetStart, end, []int{valueColumn})
		return err
	})
	each("lasthour", channels[:1], func(id archive.ChannelID) error {
		_, err := s.Readings(stream, id, end-3700*second, end-100*second, columns)
		return err
	})
	each("lastreading", channels[:1], func(id archive.ChannelID) error {
		_, err := s.LastReadings(stream, id, end, 1, columns)
		return err
	})
}

func BenchmarkSingleRowCommits(b *testing.B) {
	f := newFixture(b, Options{})
	sealedOf := func(relation *catalog.Relation) *mvcc.Content {
		f.commitMu.Lock()
		defer f.commitMu.Unlock()
		return f.head(relation.ID).sealed
	}
	for _, relation := range []*catalog.Relation{f.newStream(every(1)), f.newTable()} {
		b.Run(map[bool]string{true: "stream", false: "table"}[relation.Stream != nil], func(b *testing.B) {
			var next atomic.Int64
			f.must(f.Maintain(ctx))
			first, sealed := f.Snapshot().RowCount(relation), sealedOf(relation)
			b.ResetTimer()
			var writers sync.WaitGroup
			for range 32 {
				writers.Go(func() {
					for n := next.Add(1); n <= int64(b.N); n = next.Add(1) {
						n += first
						batch := emptyBatch(relation)
						if relation.Stream != nil {
							batch = readings(relation, reading{n % 1000, n / 1000, n, 20})
						} else {
							batch.AppendRow([]types.Value{types.NewInt(n), types.Null, types.NewInt(n)})
						}
						if err := f.try(func(txn *Txn) error { _, err := txn.Insert(ctx, relation, batch, archive.WriteOptions{}); return err }); err != nil {
							b.Error(err)
						}
					}
				})
			}
			writers.Wait()
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commits/s")
			// Each group leaves one record, unless a seal has emptied the log.
			if report, err := Check(b.Context(), f.dir); err == nil && sealedOf(relation) == sealed {
				b.ReportMetric(float64(b.N)/float64(report.LogRecords), "commits/fsync")
			}
		})
	}
}

// BenchmarkLoadTable has a primary key in order, and a unique name that is absent or in none.
func BenchmarkLoadTable(b *testing.B) {
	const rows = 4 << 20
	for _, names := range []string{"null", "scattered"} {
		b.Run(names, func(b *testing.B) {
			for b.Loop() {
				f := newFixture(b, Options{})
				table, txn := f.newTable(), f.Begin()
				w, batch := archive.NewWriter(ctx, txn, table, archive.WriteOptions{}), emptyBatch(table)
				for id := range int64(rows) {
					row := []types.Value{types.NewInt(id), types.Null, types.NewInt(id % 100)}
					if names != "null" {
						row[1] = types.NewString("name " + strconv.FormatInt(id, 10))
					}
					if batch.AppendRow(row); batch.Len == vector.BatchRows {
						f.must(w.Write(batch, nil))
						batch.Reset()
					}
				}
				_, err := w.Close()
				f.must(errors.Join(err, txn.Commit(ctx)))
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(b.N)*rows/1e6/b.Elapsed().Seconds(), "Mrows/s")
			b.ReportMetric(float64(memory.HeapSys>>20), "peak-heap-MB")
		})
	}
}

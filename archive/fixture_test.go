package archive

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

const second = int64(time.Second / time.Microsecond)

// The columns of a fixture's streams.
const (
	sensorColumn = iota
	tsColumn
	counterColumn
	valueColumn
)

// fixture is an archive in a real directory, with a clock that the test sets.
type fixture struct {
	testing.TB
	*Archive
	dir     string
	options Options
	clock   atomic.Int64
}

func newFixture(t testing.TB, options Options) *fixture {
	f := &fixture{TB: t, dir: t.TempDir()}
	options.Now = func() time.Time { return time.UnixMicro(f.clock.Load()) }
	options.Match = func(_ *catalog.Relation, condition string, key []types.Value) (bool, error) {
		return (key[0].Int()%2 == 0) == (condition == "even"), nil
	}
	f.options = options
	f.open()
	t.Cleanup(func() { f.must(f.Close()) })
	return f
}

func (f *fixture) open() {
	f.Helper()
	var err error
	f.Archive, err = Open(f.dir, f.options)
	f.must(err)
}

func (f *fixture) reopen() {
	f.Helper()
	f.must(f.Close())
	f.open()
}

// crash reopens the archive without sealing it, so that it must replay its log.
func (f *fixture) crash() {
	f.Helper()
	close(f.closing)
	f.background.Wait()
	f.must(f.store.Close())
	f.must(f.lock.Close())
	f.open()
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatalf("%v (%s)", err, sqlerr.From(err).Detail)
	}
}

func (f *fixture) wantCode(err error, code sqlerr.Code) {
	f.Helper()
	if !sqlerr.Is(err, code) {
		f.Fatalf("got error %v, want %s", err, code)
	}
}

func (f *fixture) want(got, want string) {
	f.Helper()
	if got != want {
		f.Fatalf("\n got: %s\nwant: %s", got, want)
	}
}

// try runs a transaction.
func (f *fixture) try(body func(*openTxn) error) error {
	txn := f.Begin()
	defer txn.Rollback()
	if err := body(txn); err != nil {
		return err
	}
	return txn.Commit()
}

func (f *fixture) do(body func(*openTxn) error) {
	f.Helper()
	f.must(f.try(body))
}

func (f *fixture) create(relation *catalog.Relation) *catalog.Relation {
	f.Helper()
	relation.ID, relation.Schema = f.NewID(), "public"
	if relation.Name == "" {
		relation.Name = fmt.Sprint("r", relation.ID)
	}
	f.do(func(txn *openTxn) error { return txn.CreateRelation(relation) })
	return relation
}

// newStream creates (sensor, ts, counter, value), by default with neither period nor sequence.
func (f *fixture) newStream(declare func(*catalog.Stream)) *catalog.Relation {
	f.Helper()
	stream := &catalog.Stream{Key: []int{sensorColumn}, Keyed: true, Time: tsColumn, Sequence: -1, RepeatWindow: time.Minute}
	declare(stream)
	return f.create(&catalog.Relation{Kind: catalog.KindStream, Stream: stream, Columns: []catalog.Column{
		{Name: "sensor", Type: types.Int4}, {Name: "ts", Type: types.TimestampTZ}, {Name: "counter", Type: types.Int8}, {Name: "value", Type: types.Float8},
	}})
}

func every(seconds time.Duration) func(*catalog.Stream) {
	return func(s *catalog.Stream) { s.Period = seconds * time.Second }
}

// newTable creates (id PRIMARY KEY, name UNIQUE, amount).
func (f *fixture) newTable() *catalog.Relation {
	f.Helper()
	return f.create(&catalog.Relation{
		Kind:    catalog.KindTable,
		Columns: []catalog.Column{{Name: "id", Type: types.Int8}, {Name: "name", Type: types.Text}, {Name: "amount", Type: types.Int8}},
		Indexes: []catalog.Index{
			{ID: f.NewID(), Name: "by_id", Columns: []int{0}, Unique: true, Primary: true},
			{ID: f.NewID(), Name: "by_name", Columns: []int{1}, Unique: true},
		},
	})
}

// altered returns a changed copy of a relation.
func altered(relation *catalog.Relation, change func(*catalog.Relation)) *catalog.Relation {
	copied := *relation
	copied.Columns, copied.Indexes = slices.Clone(copied.Columns), slices.Clone(copied.Indexes)
	if copied.Stream != nil {
		copied.Stream = new(*copied.Stream)
	}
	change(&copied)
	return &copied
}

func (f *fixture) alter(relation *catalog.Relation, change func(*catalog.Relation)) *catalog.Relation {
	f.Helper()
	relation = altered(relation, change)
	f.do(func(txn *openTxn) error { return txn.AlterRelation(relation) })
	return relation
}

func emptyBatch(relation *catalog.Relation) *vector.Batch {
	return vector.NewBatch(columnTypes(relation))
}

// reading is a row of a fixture's stream, with its time in seconds.
type reading struct {
	sensor, at, counter int64
	value               float64
}

func readings(stream *catalog.Relation, rows ...reading) *vector.Batch {
	batch := emptyBatch(stream)
	for _, r := range rows {
		batch.AppendRow([]types.Value{types.NewInt(r.sensor), types.NewInt(r.at * second), types.NewInt(r.counter), types.NewFloat(r.value)})
	}
	return batch
}

// parseRows reads rows as "1,a,_; 2,b,3", with _ for NULL and timestamps in seconds.
func (f *fixture) parseRows(relation *catalog.Relation, text string) *vector.Batch {
	f.Helper()
	batch := emptyBatch(relation)
	for line := range strings.SplitSeq(text, ";") {
		row := make([]types.Value, len(relation.Columns))
		for i, field := range strings.Split(strings.TrimSpace(line), ",") {
			var err error
			if t := relation.Columns[i].Type; t == types.TimestampTZ && field != "_" {
				row[i], err = types.Parse(types.Int8, field, types.DefaultStyle())
				row[i] = types.NewInt(row[i].Int() * second)
			} else if field != "_" {
				row[i], err = types.Parse(t, field, types.DefaultStyle())
			}
			f.must(err)
		}
		batch.AppendRow(row)
	}
	return batch
}

func formatRows(batch *vector.Batch) string {
	var lines []string
	for row := range batch.Len {
		var fields []string
		for _, column := range batch.Cols {
			switch value := column.Value(row); {
			case value.IsNull():
				fields = append(fields, "_")
			case column.Type == types.TimestampTZ:
				fields = append(fields, fmt.Sprint(value.Int()/second))
			default:
				fields = append(fields, string(types.AppendText(nil, column.Type, value, types.DefaultStyle())))
			}
		}
		lines = append(lines, strings.Join(fields, ","))
	}
	return strings.Join(lines, "; ")
}

func (f *fixture) write(txn *openTxn, relation *catalog.Relation, conflict Conflict, text string) error {
	_, err := txn.Insert(relation, f.parseRows(relation, text), WriteOptions{Conflict: conflict})
	return err
}

func (f *fixture) insert(relation *catalog.Relation, text string) {
	f.Helper()
	f.insertBatch(relation, f.parseRows(relation, text))
}

func (f *fixture) insertBatch(relation *catalog.Relation, batch *vector.Batch) {
	f.Helper()
	f.do(func(txn *openTxn) error {
		_, err := txn.Insert(relation, batch, WriteOptions{})
		return err
	})
}

func scanAll(s *snap, relation *catalog.Relation, columns ...int) (*vector.Batch, error) {
	if columns == nil {
		for i := range relation.Columns {
			columns = append(columns, i)
		}
	}
	scan, err := s.Scan(relation, ScanSpec{Columns: columns, Channels: s.Channels(relation), From: catalog.Always, To: catalog.Forever})
	if err != nil {
		return nil, err
	}
	all, reader := vector.NewBatch(scan.types), scan.NewCursor()
	for part := 0; part < scan.Parts() && err == nil; part++ {
		err = reader.Read(part, nil, func(batch *vector.Batch) error {
			all.AppendRange(batch, 0, batch.Len)
			return nil
		})
	}
	return all, err
}

func (f *fixture) scan(s *snap, relation *catalog.Relation, columns ...int) *vector.Batch {
	f.Helper()
	all, err := scanAll(s, relation, columns...)
	f.must(err)
	return all
}

func (f *fixture) wantRows(relation *catalog.Relation, want string) {
	f.Helper()
	f.want(formatRows(f.scan(f.Snapshot(), relation)), want)
}

// gapsOf returns a sensor's gaps in a range of seconds.
func (f *fixture) gapsOf(stream *catalog.Relation, sensor, from, to int64) []Gap {
	f.Helper()
	s := f.Snapshot()
	channel, ok := s.Channel(stream, []types.Value{types.NewInt(sensor)})
	if !ok {
		return nil
	}
	found, err := s.Gaps(stream, channel.ID, from*second, to*second)
	f.must(err)
	return found
}

// formatGaps writes a size as 3, 0-3 or 0+, and times in seconds: 1..3 if they are exact,
// 1≈3 if those are the estimates of the first and last, and 1~3 for an interval that holds them.
func formatGaps(found []Gap) string {
	var parts []string
	for _, gap := range found {
		size, first, between, last := fmt.Sprint(gap.Min), gap.First, "~", gap.Last
		if gap.Max == Unbounded {
			size += "+"
		} else if gap.Max > gap.Min {
			size += fmt.Sprint("-", gap.Max)
		}
		if gap.Timed {
			between = ".."
		} else if gap.Spaced() {
			first, between, last = gap.TimeAt(0), "≈", gap.TimeAt(gap.Max-1)
		}
		text := fmt.Sprintf("%s %s at %.5g%s%.5g", gap.Reason, size, math.Round(float64(first)/1e3)/1e3, between, math.Round(float64(last)/1e3)/1e3)
		if gap.Numbered {
			text += fmt.Sprintf(" #%d..%d", gap.NumberAt(0), gap.NumberAt(gap.Max-1))
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}

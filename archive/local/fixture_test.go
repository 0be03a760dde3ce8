package local

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lacuna/archive"
	"lacuna/archive/internal/archivetest"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

var ctx = context.Background()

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
	opened  sync.Map
}

func newFixture(t testing.TB, options Options) *fixture {
	f := closedFixture(t, t.TempDir(), options)
	f.open()
	t.Cleanup(func() { f.must(f.Close()) })
	return f
}

func closedFixture(t testing.TB, dir string, options Options) *fixture {
	f := &fixture{TB: t, dir: dir}
	options.Now = func() time.Time { return time.UnixMicro(f.clock.Load()) }
	options.Compile = archivetest.Parity
	f.options = options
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
	f.must(f.Abort())
	f.open()
}

// Snapshot, read and Begin return what Close will release, if the test has not.
func (f *fixture) Snapshot() archive.Snapshot { return f.keep(f.Archive.Snapshot(ctx)) }

func (f *fixture) read(txn *Txn) archive.Snapshot { return f.keep(txn.Snapshot(ctx)) }

func (f *fixture) keep(s archive.Snapshot) archive.Snapshot {
	f.opened.Store(s, s.Release)
	return s
}

func (f *fixture) Begin() *Txn {
	txn := f.NewTxn()
	f.opened.Store(txn, txn.Rollback)
	return txn
}

func (f *fixture) releaseAll() {
	for _, release := range f.opened.Range {
		release.(func())()
	}
	f.opened.Clear()
}

func (f *fixture) Close() error {
	f.releaseAll()
	return f.Archive.Close()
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
func (f *fixture) try(body func(*Txn) error) error {
	txn := f.NewTxn()
	defer txn.Rollback()
	if err := body(txn); err != nil {
		return err
	}
	return txn.Commit(ctx)
}

func (f *fixture) do(body func(*Txn) error) {
	f.Helper()
	f.must(f.try(body))
}

func (f *fixture) create(relation *catalog.Relation) *catalog.Relation {
	f.Helper()
	relation.ID, relation.Schema = f.NewID(), "public"
	if relation.Name == "" {
		relation.Name = fmt.Sprint("r", relation.ID)
	}
	f.do(func(txn *Txn) error { return txn.CreateRelation(relation) })
	return relation
}

// newStream creates (sensor, ts, counter, value), by default with neither period nor sequence.
func (f *fixture) newStream(declare func(*catalog.Stream)) *catalog.Relation {
	f.Helper()
	return f.create(streamOf(declare))
}

func streamOf(declare func(*catalog.Stream)) *catalog.Relation {
	stream := &catalog.Stream{Key: []int{sensorColumn}, Keyed: true, Time: tsColumn, Sequence: -1, RepeatWindow: time.Minute}
	declare(stream)
	return &catalog.Relation{Kind: catalog.KindStream, Stream: stream, Columns: []catalog.Column{
		{Name: "sensor", Type: types.Int4}, {Name: "ts", Type: types.TimestampTZ}, {Name: "counter", Type: types.Int8}, {Name: "value", Type: types.Float8},
	}}
}

func every(seconds time.Duration) func(*catalog.Stream) {
	return func(s *catalog.Stream) { s.Period = seconds * time.Second }
}

// newTable creates (id PRIMARY KEY, name UNIQUE, amount).
func (f *fixture) newTable() *catalog.Relation {
	f.Helper()
	return f.create(f.tableOf())
}

func (f *fixture) tableOf() *catalog.Relation {
	return &catalog.Relation{
		Kind:    catalog.KindTable,
		Columns: []catalog.Column{{Name: "id", Type: types.Int8}, {Name: "name", Type: types.Text}, {Name: "amount", Type: types.Int8}},
		Indexes: []catalog.Index{
			{ID: f.NewID(), Name: "by_id", Columns: []int{0}, Unique: true, Primary: true},
			{ID: f.NewID(), Name: "by_name", Columns: []int{1}, Unique: true},
		},
	}
}

func (f *fixture) alter(relation *catalog.Relation, change func(*catalog.Relation)) *catalog.Relation {
	f.Helper()
	relation = altered(relation, change)
	f.do(func(txn *Txn) error { return txn.AlterRelation(ctx, relation) })
	return relation
}

func emptyBatch(relation *catalog.Relation) *vector.Batch {
	return vector.NewBatch(relation.ColumnTypes())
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

func (f *fixture) write(txn *Txn, relation *catalog.Relation, conflict archive.Conflict, text string) error {
	_, err := txn.Insert(ctx, relation, f.parseRows(relation, text), archive.WriteOptions{Conflict: conflict})
	return err
}

func (f *fixture) insert(relation *catalog.Relation, text string) {
	f.Helper()
	f.insertBatch(relation, f.parseRows(relation, text))
}

func (f *fixture) insertBatch(relation *catalog.Relation, batch *vector.Batch) {
	f.Helper()
	f.do(func(txn *Txn) error {
		_, err := txn.Insert(ctx, relation, batch, archive.WriteOptions{})
		return err
	})
}

var (
	altered    = archivetest.Altered
	formatGaps = archivetest.FormatGaps
	formatRows = archivetest.FormatRows
	scanAll    = archivetest.ScanAll
)

func (f *fixture) scan(s archive.Snapshot, relation *catalog.Relation, columns ...int) *vector.Batch {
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
func (f *fixture) gapsOf(stream *catalog.Relation, sensor, from, to int64) []archive.Gap {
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

package local

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"lacuna/archive"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/store"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
)

var storeFormat = flag.Bool("store-format", false, "add an archive of the current format version to testdata")

// TestStoredFormatsOpen opens an archive of every format version that was ever written.
// Never replace those files: they stand for the archives that users have.
func TestStoredFormatsOpen(t *testing.T) {
	if *storeFormat {
		storeSample(newFixture(t, Options{}), fmt.Sprint("testdata/format", store.FormatVersion))
	}
	for version := 1; version <= store.FormatVersion; version++ {
		name := fmt.Sprint("format", version)
		f := openStored(t, name)
		want, err := os.ReadFile("testdata/" + name + ".txt")
		f.must(err)
		f.want(describeSample(f), string(want))
		// An alteration stores only the declarations that it changes, and must lose none of the others.
		stream := f.alter(f.Snapshot().Relations()[0], func(r *catalog.Relation) {
			r.Stream.Producers = r.Stream.Producers.Append(catalog.Producer{ID: f.NewID(), Name: "q", View: catalog.ChannelSet{Condition: "even"}})
		})
		f.crash()
		if got := f.Snapshot().Relations()[0].Stream; got.Producers.Len() != 2 || got.Expectations.Len() != 1 || !reflect.DeepEqual(got, stream.Stream) {
			t.Errorf("%s: after an alteration and a crash, the stream is %+v", name, got)
		}
		f.wantSound()
	}
}

func openStored(t *testing.T, name string) *fixture {
	f := closedFixture(t, t.TempDir(), Options{})
	zipped, err := os.ReadFile("testdata/" + name + ".db.gz")
	f.must(err)
	unzipper, err := gzip.NewReader(bytes.NewReader(zipped))
	f.must(err)
	database, err := io.ReadAll(unzipper)
	f.must(errors.Join(err, os.WriteFile(filepath.Join(f.dir, store.DatabaseFile), database, 0o600)))
	f.wantSound()
	f.open()
	t.Cleanup(func() { f.must(f.Close()) })
	return f
}

// A server of format 2 sealed 300 sensors with a reading each. Its log has the other 8,000, and for
// every thousandth a second reading, in records of two slices.
func TestStoredSlicesOpen(t *testing.T) {
	t.Parallel()
	f := openStored(t, "format2-sliced")
	var want []reading
	for sensor := range int64(8300) {
		if want = append(want, reading{sensor, 1e9, 0, float64(sensor % 7)}); sensor%1000 == 200 {
			want = append(want, reading{sensor, 1e9 + 10, 0, float64(10 + sensor%7)})
		}
	}
	for _, restart := range []func(){f.crash, f.reopen, f.wantSound} {
		stream := f.Snapshot().Relation("public", "wide")
		f.wantRows(stream, formatRows(readings(stream, want...)))
		restart()
	}
}

// storeSample makes an archive with something of everything, in blocks and in the log.
func storeSample(f *fixture, name string) {
	stream := f.newStream(func(s *catalog.Stream) {
		s.Sequence, s.Modulus, s.Period, s.Retention, s.Grace = counterColumn, 256, 10*time.Second, time.Hour, new(time.Minute)
		s.Measures = map[int]catalog.Measure{valueColumn: {MaxChange: 0.5, MaxChangePer: time.Minute}}
		s.Producers = s.Producers.Append(catalog.Producer{ID: f.NewID(), Name: "p", View: catalog.ChannelSet{Pinned: [][]types.Value{{types.NewInt(9)}}}, Starts: 100 * second, Ends: catalog.Forever})
		s.Expectations = s.Expectations.Append(catalog.Expectation{Channels: catalog.ChannelSet{Condition: "even"}, From: 100 * second, Until: catalog.Forever})
	})
	table := f.alter(f.newTable(), func(r *catalog.Relation) {
		r.Columns = append(r.Columns, catalog.Column{Name: "price", Type: types.Numeric}, catalog.Column{Name: "notes", Type: types.JSONB}, catalog.Column{Name: "ratio", Type: types.Float4})
		r.Checks = []catalog.Check{{ID: f.NewID(), Name: "positive", Condition: "amount > 0"}}
		r.ForeignKeys = []catalog.ForeignKey{{ID: f.NewID(), Name: "self", Columns: []int{2}, Parent: r.ID, ParentColumns: []int{0}}}
	})
	sequence := f.create(&catalog.Relation{Kind: catalog.KindSequence, Counter: &catalog.Counter{Increment: 1, Max: 99}})
	f.insert(stream, "1,0,253,1.25; 1,10,254,1.5; 1,20,255,_; 1,30,0,1.75; 1,33,0,1.75; 1,60,3,2; 1,70,4,NaN; 2,0,1,0.1234567890123456; 2,10,2,1e300")
	f.insert(table, `1,a,1,1.50,{"a":1},0.1; 2,`+strings.Repeat("long", 20)+",1,_,_,0.2; 3,_,2,-7,[],_")
	f.clock.Store(3605 * second)
	f.must(f.Maintain(ctx))
	f.do(func(txn *Txn) error {
		txn.Put("key", []byte("value"))
		txn.Renew(stream.Stream.Producers.At(0).ID)
		return errors.Join(txn.UpdateReadings(ctx, stream, f.parseRows(stream, "1,60,3,2"), nil), txn.SetValue(ctx, sequence, 42, true), txn.CreateSchema("other"),
			f.write(txn, stream, archive.ConflictError, "1,100,7,3; 3,50,1,1"), f.write(txn, table, archive.ConflictReplace, "1,b,1,2.50,null,1"))
	})
	backup := filepath.Join(f.TempDir(), "backup")
	f.must(Backup(f.Context(), f.dir, backup))
	database, err := os.ReadFile(backup)
	f.must(err)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err = zipper.Write(database)
	f.must(errors.Join(err, zipper.Close()))
	f.must(errors.Join(os.WriteFile(name+".db.gz", zipped.Bytes(), 0o644), os.WriteFile(name+".txt", []byte(describeSample(f)), 0o644)))
}

func describeSample(f *fixture) string {
	var text strings.Builder
	s := f.Snapshot()
	stream, table, sequence := s.Relations()[0], s.Relations()[1], s.Relations()[2]
	fmt.Fprintf(&text, "%s\n%s\n", formatRows(f.scan(s, stream)), formatRows(f.scan(s, table)))
	for _, sensor := range []int64{1, 2, 3, 9} {
		fmt.Fprintln(&text, formatGaps(f.gapsOf(stream, sensor, 0, 120)))
	}
	byName, _, err := s.Lookup(table, table.Indexes[1].ID, []types.Value{types.NewString(strings.Repeat("long", 20))})
	f.must(err)
	value, _ := s.LastValue(sequence)
	fmt.Fprintln(&text, byName, value, string(s.Get("key")), s.Schemas(), s.Renewed(stream.Stream.Producers.At(0)), s.Commit())
	return text.String()
}

// TestCatalogLosesNoField fills every field of a relation, whatever fields it has by now.
func TestCatalogLosesNoField(t *testing.T) {
	relation := &catalog.Relation{}
	fillFields(reflect.ValueOf(relation).Elem())
	relation.Kind, relation.Columns[1].Dropped, relation.Columns[1].Type = catalog.KindTable, false, types.Int8
	encoded, err := mvcc.EncodeRelation(nil, relation)
	if err != nil {
		t.Fatal(err)
	}
	if decoded, err := mvcc.DecodeRelation(nil, encoded); err != nil || !reflect.DeepEqual(decoded, relation) {
		t.Fatalf("%s came back as %+v, %v", encoded, decoded, err)
	}
}

func fillFields(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[types.Value]():
		v.Set(reflect.ValueOf(types.NewInt(1)))
	case v.Type() == reflect.TypeFor[catalog.Producers]():
		var p catalog.Producer
		fillFields(reflect.ValueOf(&p).Elem())
		v.Set(reflect.ValueOf(catalog.Producers{}.Append(p).Append(p)))
	case v.Type() == reflect.TypeFor[catalog.List[catalog.Expectation]]():
		var e catalog.Expectation
		fillFields(reflect.ValueOf(&e).Elem())
		v.Set(reflect.ValueOf(catalog.List[catalog.Expectation]{}.Append(e).Append(e)))
	case v.CanInt(), v.CanUint(), v.CanFloat():
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString("<é>")
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillFields(v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fillFields(v.Index(0))
		fillFields(v.Index(1))
	case v.Kind() == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fillFields(key)
		fillFields(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	default:
		for i := range v.NumField() {
			fillFields(v.Field(i))
		}
	}
}

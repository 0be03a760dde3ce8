package archive

import (
	"fmt"
	"math"
	"testing"

	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

func TestReadCommitted(t *testing.T) {
	f := newFixture(t, Options{})
	stream := f.newStream(every(10))
	txn := f.Begin()
	f.must(f.write(txn, stream, ConflictError, "1,10,0,0"))
	earlier := txn.Snapshot()
	f.insert(stream, "1,0,0,0; 1,20,0,0")
	f.wantRows(stream, "1,0,0,0; 1,20,0,0")
	f.want(formatRows(f.scan(txn.Snapshot(), stream)), "1,0,0,0; 1,10,0,0; 1,20,0,0")
	f.must(txn.Commit())
	f.must(f.Maintain())
	f.want(formatRows(f.scan(earlier, stream)), "1,10,0,0")
}

func TestSavepointsUndoDataAndCatalog(t *testing.T) {
	f := newFixture(t, Options{})
	table := f.newTable()
	txn := f.Begin()
	f.must(f.write(txn, table, ConflictError, "1,a,1"))
	savepoint, version := txn.Savepoint(), txn.Snapshot().CatalogVersion()
	for range 2 {
		f.must(txn.CreateSchema("other"))
		f.must(txn.AlterRelation(altered(table, func(r *catalog.Relation) { r.Schema, r.Name = "other", "moved" })))
		f.wantCode(txn.DropSchema("other"), sqlerr.DependentObjectsStillExist)
		f.must(txn.Truncate(table))
		txn.Put("k", []byte("v"))
		if s := txn.Snapshot(); s.Relation("other", "moved") == nil || s.Relation("public", table.Name) != nil || s.CatalogVersion() == version || s.RowCount(table) != 0 {
			t.Fatal("the transaction does not see its own changes")
		}
		f.insert(table, fmt.Sprintf("%d,_,2", 2+f.Snapshot().RowCount(table)))
		txn.RollbackTo(savepoint)
	}
	f.must(txn.Commit())
	f.crash()
	f.wantRows(table, "1,a,1; 2,_,2; 3,_,2")
	if s := f.Snapshot(); len(s.Schemas()) != 1 || s.Relation("public", table.Name) == nil || s.Get("k") != nil {
		t.Fatal("what was rolled back was committed")
	}
}

func TestRacingDefinitions(t *testing.T) {
	f := newFixture(t, Options{})
	type step = func(*openTxn, *catalog.Relation) error
	alter := func(change func(*catalog.Relation)) step {
		return func(txn *openTxn, r *catalog.Relation) error { return txn.AlterRelation(altered(r, change)) }
	}
	write := func(txn *openTxn, r *catalog.Relation) error { return f.write(txn, r, ConflictError, "2,b,2") }
	create := func(txn *openTxn, r *catalog.Relation) error {
		return txn.CreateRelation(&catalog.Relation{ID: f.NewID(), Schema: "public", Name: r.Name + "_twin", Kind: catalog.KindView})
	}
	schema := func(txn *openTxn, r *catalog.Relation) error { return txn.CreateSchema(r.Name) }
	widen := alter(func(r *catalog.Relation) {
		r.Columns = append(r.Columns, catalog.Column{Name: "more", Type: types.Text})
	})
	check := alter(func(r *catalog.Relation) { r.Checks = []catalog.Check{{ID: f.NewID(), Condition: "amount < 2"}} })
	for i, c := range []struct {
		first, second step
		code          sqlerr.Code
		rows          string
	}{
		{widen, write, "", "1,a,1,_; 2,b,2,_"},
		{write, widen, "", "1,a,1,_; 2,b,2,_"},
		{check, write, sqlerr.SerializationFailure, "1,a,1"},
		{write, check, sqlerr.SerializationFailure, "1,a,1; 2,b,2"},
		{widen, check, sqlerr.SerializationFailure, "1,a,1,_"},
		{write, (*openTxn).Truncate, "", ""},
		{(*openTxn).Truncate, write, sqlerr.SerializationFailure, ""},
		{(*openTxn).DropRelation, write, sqlerr.SerializationFailure, "dropped"},
		{write, (*openTxn).DropRelation, "", "dropped"},
		{create, create, sqlerr.DuplicateTable, "1,a,1"},
		{schema, schema, sqlerr.DuplicateSchema, "1,a,1"},
	} {
		table := f.newTable()
		f.insert(table, "1,a,1")
		first, second := f.Begin(), f.Begin()
		f.must(c.first(first, table))
		f.must(c.second(second, table))
		f.must(first.Commit())
		second.Snapshot()
		var code sqlerr.Code
		if err := second.Commit(); err != nil {
			code = sqlerr.From(err).Code
		}
		f.crash()
		rows := "dropped"
		if table = f.Snapshot().RelationByID(table.ID); table != nil {
			rows = formatRows(f.scan(f.Snapshot(), table))
		}
		f.want(fmt.Sprint(i, code, rows), fmt.Sprint(i, c.code, c.rows))
	}
	f.wantSound()
}

func TestColumnsComeAndGo(t *testing.T) {
	f := newFixture(t, Options{})
	stream := f.newStream(every(10))
	f.insert(stream, "1,0,1,1")
	f.must(f.Maintain())
	f.insert(stream, "1,10,2,2")
	stream = f.alter(stream, func(r *catalog.Relation) {
		r.Columns[counterColumn].Dropped = true
		r.Columns = append(r.Columns, catalog.Column{Name: "price", Type: types.Numeric})
	})
	f.insert(stream, "1,20,3,3,1.50; 1,0,9,1,_")
	for _, upset := range []func(){func() {}, f.crash, f.reopen} {
		upset()
		f.wantRows(stream, "1,0,_,1,_; 1,10,_,2,_; 1,20,_,3,1.50")
	}
	f.wantCode(f.try(func(txn *openTxn) error {
		return txn.AlterRelation(altered(stream, func(r *catalog.Relation) { r.Columns[valueColumn].Type = types.Text }))
	}), sqlerr.FeatureNotSupported)
	f.wantSound()
}

func TestBeforeCommitSeesTheMergedState(t *testing.T) {
	f := newFixture(t, Options{})
	table := f.newTable()
	txn := f.Begin()
	f.must(f.write(txn, table, ConflictError, "1,a,1"))
	txn.BeforeCommit(func(s *snap) error { return sqlerr.New(sqlerr.ForeignKeyViolation, "%d rows", s.RowCount(table)) })
	f.insert(table, "2,b,2")
	f.want(txn.Commit().Error(), "2 rows")
	f.wantRows(table, "2,b,2")
}

func TestSequencesAndEntries(t *testing.T) {
	f := newFixture(t, Options{})
	sequence := f.create(&catalog.Relation{Kind: catalog.KindSequence, Counter: &catalog.Counter{Start: 5, Increment: 2, Min: 1, Max: math.MaxInt64}})
	next := func(txn *openTxn, want string) {
		value, err := txn.NextValue(sequence)
		f.must(err)
		f.want(fmt.Sprint(value), want)
	}
	txn := f.Begin()
	next(txn, "5")
	txn.Rollback()
	f.do(func(txn *openTxn) error {
		next(txn, "7")
		txn.Put("user/b", []byte{})
		txn.Put("user/a", []byte("1"))
		txn.Put("user/c", []byte("2"))
		txn.Put("query/a", []byte("3"))
		return txn.CommentSchema("public", "hello")
	})
	f.do(func(txn *openTxn) error { txn.Put("user/c", nil); return nil })
	commit := f.Snapshot().Commit()
	f.crash()
	s := f.Snapshot()
	f.want(fmt.Sprintf("%s %v %v %v", s.Entries("user/"), s.Schemas(), s.Commit() == commit, f.NewID() > sequence.ID), "[{user/a 1} {user/b }] [{2200 public hello}] true true")
	txn = f.Begin()
	next(txn, "9")
	f.wantCode(txn.SetValue(sequence, 0, true), sqlerr.NumericValueOutOfRange)
	f.must(txn.SetValue(sequence, math.MaxInt64-1, true))
	_, err := txn.NextValue(sequence)
	f.wantCode(err, "2200H")
	sequence = altered(sequence, func(r *catalog.Relation) {
		r.Counter = &catalog.Counter{Increment: 2, Min: 1, Max: math.MaxInt64, Cycle: true}
	})
	next(txn, "1")
}

func TestFeed(t *testing.T) {
	f := newFixture(t, Options{})
	stream := f.newStream(func(s *catalog.Stream) { s.Sequence = counterColumn })
	feed, start := f.Follow(4)
	slow, _ := f.Follow(1)
	defer feed.Close()
	f.insert(stream, "1,0,1,1; 2,0,1,2")
	f.must(f.Maintain())
	f.insert(stream, "1,5,1,1")
	f.do(func(txn *openTxn) error { return f.write(txn, stream, ConflictReplace, "2,0,1,3") })
	f.do(func(txn *openTxn) error { return txn.DropRelation(stream) })
	for i, want := range []string{"-[] +[1,0,1,1; 2,0,1,2]", "", "-[2,0,1,2] +[2,0,1,3]", "-[1,0,1,1; 2,0,1,3] +[]"} {
		commit, err := feed.Next(t.Context())
		f.must(err)
		var got string
		f.must(commit.Changes(stream, func(deleted, inserted *vector.Batch) error {
			got += fmt.Sprintf("-[%s] +[%s]", formatRows(deleted), formatRows(inserted))
			return nil
		}))
		f.want(got, want)
		f.want(fmt.Sprint(commit.After.Commit()-start.Commit(), commit.Before.CatalogVersion() != commit.After.CatalogVersion()), fmt.Sprint(i+1, i == 3))
	}
	_, err := slow.Next(t.Context())
	f.must(err)
	_, err = slow.Next(t.Context())
	f.wantCode(err, sqlerr.InsufficientResources)
}

package local

import (
	"fmt"
	"math"
	"testing"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

func TestReadCommitted(t *testing.T) {
	f := newFixture(t, Options{})
	stream := f.newStream(every(10))
	txn := f.Begin()
	f.must(f.write(txn, stream, archive.ConflictError, "1,10,0,0"))
	earlier := f.read(txn)
	f.insert(stream, "1,0,0,0; 1,20,0,0")
	f.wantRows(stream, "1,0,0,0; 1,20,0,0")
	f.want(formatRows(f.scan(f.read(txn), stream)), "1,0,0,0; 1,10,0,0; 1,20,0,0")
	f.must(txn.Commit(ctx))
	f.must(f.Maintain(ctx))
	f.want(formatRows(f.scan(earlier, stream)), "1,10,0,0")
}

func TestSavepointsUndoDataAndCatalog(t *testing.T) {
	f := newFixture(t, Options{})
	table := f.newTable()
	txn := f.Begin()
	f.must(f.write(txn, table, archive.ConflictError, "1,a,1"))
	savepoint, version := txn.Savepoint(), f.read(txn).CatalogVersion()
	for range 2 {
		f.must(txn.CreateSchema("other"))
		f.must(txn.AlterRelation(ctx, altered(table, func(r *catalog.Relation) { r.Schema, r.Name = "other", "moved" })))
		f.wantCode(txn.DropSchema("other"), sqlerr.DependentObjectsStillExist)
		f.must(txn.Truncate(table))
		txn.Put("k", []byte("v"))
		if s := f.read(txn); s.Relation("other", "moved") == nil || s.Relation("public", table.Name) != nil || s.CatalogVersion() == version || s.RowCount(table) != 0 {
			t.Fatal("the transaction does not see its own changes")
		}
		f.insert(table, fmt.Sprintf("%d,_,2", 2+f.Snapshot().RowCount(table)))
		txn.RollbackTo(savepoint)
	}
	f.must(txn.Commit(ctx))
	f.crash()
	f.wantRows(table, "1,a,1; 2,_,2; 3,_,2")
	if s := f.Snapshot(); len(s.Schemas()) != 1 || s.Relation("public", table.Name) == nil || s.Get("k") != nil {
		t.Fatal("what was rolled back was committed")
	}
}

func TestRacingDefinitions(t *testing.T) {
	f := newFixture(t, Options{})
	type step = func(*Txn, *catalog.Relation) error
	alter := func(change func(*catalog.Relation)) step {
		return func(txn *Txn, r *catalog.Relation) error { return txn.AlterRelation(ctx, altered(r, change)) }
	}
	write := func(txn *Txn, r *catalog.Relation) error { return f.write(txn, r, archive.ConflictError, "2,b,2") }
	create := func(txn *Txn, r *catalog.Relation) error {
		return txn.CreateRelation(&catalog.Relation{ID: f.NewID(), Schema: "public", Name: r.Name + "_twin", Kind: catalog.KindView})
	}
	schema := func(txn *Txn, r *catalog.Relation) error { return txn.CreateSchema(r.Name) }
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
		{write, (*Txn).Truncate, "", ""},
		{(*Txn).Truncate, write, sqlerr.SerializationFailure, ""},
		{(*Txn).DropRelation, write, sqlerr.SerializationFailure, "dropped"},
		{write, (*Txn).DropRelation, "", "dropped"},
		{create, create, sqlerr.DuplicateTable, "1,a,1"},
		{schema, schema, sqlerr.DuplicateSchema, "1,a,1"},
	} {
		table := f.newTable()
		f.insert(table, "1,a,1")
		first, second := f.Begin(), f.Begin()
		f.must(c.first(first, table))
		f.must(c.second(second, table))
		f.must(first.Commit(ctx))
		f.read(second)
		var code sqlerr.Code
		if err := second.Commit(ctx); err != nil {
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
	f.must(f.Maintain(ctx))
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
	f.wantCode(f.try(func(txn *Txn) error {
		return txn.AlterRelation(ctx, altered(stream, func(r *catalog.Relation) { r.Columns[valueColumn].Type = types.Text }))
	}), sqlerr.FeatureNotSupported)
	f.wantSound()
}

func TestBeforeCommitSeesTheMergedState(t *testing.T) {
	f := newFixture(t, Options{})
	table := f.newTable()
	txn := f.Begin()
	f.must(f.write(txn, table, archive.ConflictError, "1,a,1"))
	txn.BeforeCommit(func(s archive.Snapshot) error {
		return sqlerr.New(sqlerr.ForeignKeyViolation, "%d rows", s.RowCount(table))
	})
	f.insert(table, "2,b,2")
	f.want(txn.Commit(ctx).Error(), "2 rows")
	f.wantRows(table, "2,b,2")
}

func TestSequencesAndEntries(t *testing.T) {
	f := newFixture(t, Options{})
	sequence := f.create(&catalog.Relation{Kind: catalog.KindSequence, Counter: &catalog.Counter{Start: 5, Increment: 2, Min: 1, Max: math.MaxInt64}})
	next := func(txn *Txn, want string) {
		value, err := txn.NextValue(ctx, sequence)
		f.must(err)
		f.want(fmt.Sprint(value), want)
	}
	txn := f.Begin()
	next(txn, "5")
	txn.Rollback()
	f.do(func(txn *Txn) error {
		next(txn, "7")
		txn.Put("user/b", []byte{})
		txn.Put("user/a", []byte("1"))
		txn.Put("user/c", []byte("2"))
		txn.Put("query/a", []byte("3"))
		return txn.CommentSchema("public", "hello")
	})
	f.do(func(txn *Txn) error { txn.Put("user/c", nil); return nil })
	commit := f.Snapshot().Commit()
	f.crash()
	s := f.Snapshot()
	f.want(fmt.Sprintf("%s %v %v %v", s.Entries("user/"), s.Schemas(), s.Commit() == commit, f.NewID() > sequence.ID), "[{user/a 1} {user/b }] [{2200 public hello}] true true")
	txn = f.Begin()
	next(txn, "9")
	f.wantCode(txn.SetValue(ctx, sequence, 0, true), sqlerr.NumericValueOutOfRange)
	f.must(txn.SetValue(ctx, sequence, math.MaxInt64-1, true))
	_, err := txn.NextValue(ctx, sequence)
	f.wantCode(err, "2200H")
	sequence = altered(sequence, func(r *catalog.Relation) {
		r.Counter = &catalog.Counter{Increment: 2, Min: 1, Max: math.MaxInt64, Cycle: true}
	})
	next(txn, "1")
}

func TestFeed(t *testing.T) {
	f := newFixture(t, Options{})
	stream := f.newStream(func(s *catalog.Stream) { s.Sequence = counterColumn })
	feed, start := f.Follow(ctx, 4)
	slow, slowStart := f.Follow(ctx, 1)
	f.keep(start)
	f.keep(slowStart)
	defer slow.Close()
	defer feed.Close()
	f.insert(stream, "1,0,1,1; 2,0,1,2")
	f.must(f.Maintain(ctx))
	f.insert(stream, "1,5,1,1")
	f.do(func(txn *Txn) error { return f.write(txn, stream, archive.ConflictReplace, "2,0,1,3") })
	f.do(func(txn *Txn) error { return txn.DropRelation(stream) })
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

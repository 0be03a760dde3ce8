package local

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"lacuna/archive"
	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func (f *fixture) lookup(s archive.Snapshot, table *catalog.Relation, id int64) (archive.RowID, []types.Value) {
	f.Helper()
	rowID, row, err := s.Lookup(table, table.Indexes[0].ID, []types.Value{types.NewInt(id)})
	f.must(err)
	return rowID, row
}

func TestUniqueIndexes(t *testing.T) {
	f := newFixture(t, Options{})
	table := f.newTable()
	f.insert(table, "1,a,1; 2,_,2; 3,_,2")
	for rows, want := range map[string]string{
		"4,d,0; 1,a,1":        "1 by_id Key (id)=(1) already exists.",
		"4,d,0; 5,e,0; 6,d,0": "2 by_name Key (name)=(d) already exists.",
		"4,a,0; 1,e,0":        "0 by_name Key (name)=(a) already exists.",
	} {
		err := f.try(func(txn *Txn) error { return f.write(txn, table, archive.ConflictError, rows) })
		f.wantCode(err, sqlerr.UniqueViolation)
		rowErr, _ := errors.AsType[*archive.RowError](err)
		f.want(fmt.Sprintf("%d %s %s", rowErr.Row, rowErr.Err.Constraint, rowErr.Err.Detail), want)
	}
	f.do(func(txn *Txn) error { return f.write(txn, table, archive.ConflictIgnore, "4,a,0; 4,d,4; 4,e,0; 5,e,5") })
	f.do(func(txn *Txn) error { return f.write(txn, table, archive.ConflictReplace, "6,f,0; 1,z,0; 6,f,6") })
	f.wantRows(table, "1,z,0; 2,_,2; 3,_,2; 4,d,4; 5,e,5; 6,f,6")

	byAmount := altered(table, func(r *catalog.Relation) {
		r.Indexes[1] = catalog.Index{ID: f.NewID(), Name: "by_amount", Columns: []int{2}, Unique: true}
	})
	f.wantCode(f.try(func(txn *Txn) error { return txn.AlterRelation(ctx, byAmount) }), sqlerr.UniqueViolation)
	f.do(func(txn *Txn) error {
		s := f.read(txn)
		id, _ := f.lookup(s, table, 3)
		return errors.Join(txn.UpdateRows(s, table, []archive.RowID{id}, nil), txn.AlterRelation(ctx, byAmount))
	})
	f.crash()
	f.insert(table, "7,z,7")
	f.wantCode(f.try(func(txn *Txn) error { return f.write(txn, table, archive.ConflictError, "8,y,6") }), sqlerr.UniqueViolation)
	f.wantSound()
}

func TestRacingWritesToOneRow(t *testing.T) {
	f := newFixture(t, Options{})
	table := f.newTable()
	f.insert(table, "1,a,1; 2,b,1")
	for conflict, code := range map[archive.Conflict]sqlerr.Code{archive.ConflictError: sqlerr.UniqueViolation, archive.ConflictIgnore: sqlerr.SerializationFailure} {
		txn := f.Begin()
		f.must(f.write(txn, table, conflict, fmt.Sprintf("9,n%d,0", conflict)))
		f.insert(table, fmt.Sprintf("%d,n%d,0", 10+conflict, conflict))
		f.wantCode(txn.Commit(ctx), code)
	}
	update := func(txn *Txn, seen archive.Snapshot, id int64, row string) error {
		rowID, _ := f.lookup(seen, table, id)
		return txn.UpdateRows(seen, table, []archive.RowID{rowID}, f.parseRows(table, row))
	}
	atCommit, atWrite, elsewhere := f.Begin(), f.Begin(), f.Begin()
	stale := f.read(atWrite)
	f.must(update(atCommit, f.read(atCommit), 1, "1,a,2"))
	f.must(update(elsewhere, f.read(elsewhere), 2, "2,b,2"))
	f.do(func(txn *Txn) error { return update(txn, f.read(txn), 1, "1,a,2") })
	f.wantCode(atCommit.Commit(ctx), sqlerr.SerializationFailure)
	f.read(atWrite)
	f.wantCode(update(atWrite, stale, 1, "1,a,2"), sqlerr.SerializationFailure)
	f.must(elsewhere.Commit(ctx))
	f.want(formatRows(f.scan(f.Snapshot(), table).Slice(0, 2)), "1,a,2; 2,b,2")
}

func TestTableEqualsMap(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 2))
		f := newFixture(t, Options{HeadBytes: 4096 << random.IntN(10)})
		table, model := f.newTable(), map[int64]string{}
		for range 25 {
			// The two write even and odd ids, so they overlap in time and never clash.
			txns := []*Txn{f.Begin(), f.Begin()}
			for range 6 {
				side := random.Int64N(2)
				txn, savepoint, next := txns[side], txns[side].Savepoint(), maps.Clone(model)
				changeAtRandom(f, random, txn, table, side, next)
				if random.IntN(5) == 0 {
					txn.RollbackTo(savepoint)
				} else {
					model = next
				}
			}
			f.must(txns[0].Commit(ctx))
			f.must(txns[1].Commit(ctx))
			upset(f, random)
			got := strings.Split(formatRows(f.scan(f.Snapshot(), table)), "; ")
			slices.Sort(got)
			f.want(strings.Join(got, "; "), strings.Join(slices.Sorted(maps.Values(model)), "; "))
		}
		f.wantSound()
	}
}

func changeAtRandom(f *fixture, random *rand.Rand, txn *Txn, table *catalog.Relation, side int64, model map[int64]string) {
	s, action := f.read(txn), random.IntN(4)
	var rows []string
	var rowIDs []archive.RowID
	for _, n := range random.Perm(1000)[:1+random.IntN(200)>>random.IntN(6)] {
		id := 2*int64(n-500) + side
		row := fmt.Sprintf("%d,name %d %d,%d", id, id, random.IntN(2), random.IntN(100))
		rowID, found := f.lookup(s, table, id)
		_, exists := model[id]
		f.want(fmt.Sprint(id, found != nil), fmt.Sprint(id, exists))
		if action >= 2 && !exists {
			continue
		}
		rows, rowIDs = append(rows, row), append(rowIDs, rowID)
		if action == 3 {
			delete(model, id)
		} else if action != 0 || !exists {
			model[id] = row
		}
	}
	switch text := strings.Join(rows, ";"); {
	case len(rows) == 0:
	case action < 2:
		f.must(f.write(txn, table, []archive.Conflict{archive.ConflictIgnore, archive.ConflictReplace}[action], text))
	case action == 2:
		f.must(txn.UpdateRows(s, table, rowIDs, f.parseRows(table, text)))
	default:
		f.must(txn.UpdateRows(s, table, rowIDs, nil))
	}
}

func TestLargeInsertSpillsItsIndex(t *testing.T) {
	f := newFixture(t, Options{HeadBytes: 64 << 10})
	table := f.newTable()
	batch := emptyBatch(table)
	for id := range int64(3 * mvcc.IndexStep) {
		batch.AppendRow([]types.Value{types.NewInt(id), types.NewString(fmt.Sprint("n", id)), types.Null})
	}
	f.insertBatch(table, batch.Slice(0, 100))
	batch.AppendRow([]types.Value{types.NewInt(-1), types.NewString("n7"), types.Null})
	f.wantCode(f.try(func(txn *Txn) error {
		_, err := txn.Insert(ctx, table, batch.Slice(100, batch.Len), archive.WriteOptions{})
		return err
	}), sqlerr.UniqueViolation)
	f.insertBatch(table, batch.Slice(100, batch.Len-1))
	f.crash()
	f.want(fmt.Sprint(f.Snapshot().RowCount(table)), fmt.Sprint(3*mvcc.IndexStep))
	f.wantSound()
}

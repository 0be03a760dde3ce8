package local

import (
	"fmt"
	"strings"
	"testing"

	"lacuna/archive"
	"lacuna/internal/catalog"
)

func TestStreamsThatShareTheLogAreSealedAndReplayedApart(t *testing.T) {
	f := newFixture(t, Options{})
	streams, want := make([]*catalog.Relation, 12), make([][]string, 12)
	for i := range streams {
		streams[i] = f.newStream(every(1))
	}
	tick := func(at int) {
		f.do(func(txn *Txn) error {
			for i, stream := range streams {
				row := fmt.Sprintf("1,%d,%d,0.5", at, i)
				want[i] = append(want[i], row)
				f.must(f.write(txn, stream, archive.ConflictError, row))
			}
			return nil
		})
	}
	check := func() {
		f.crash()
		for i, stream := range streams {
			f.wantRows(stream, formatRows(f.parseRows(stream, strings.Join(want[i], ";"))))
		}
	}
	tick(1)
	tick(2)
	_, _, err := f.sealSome([]unsealed{{id: streams[0].ID}})
	f.must(err)
	f.do(func(txn *Txn) error { return txn.Truncate(streams[1]) })
	f.do(func(txn *Txn) error { return txn.DropRelation(streams[11]) })
	streams, want[1] = streams[:11], nil
	tick(3)
	check()
	tick(4)
	check()
}

func TestAnAppendIsLoggedWithAllThatCameWithIt(t *testing.T) {
	f := newFixture(t, Options{})
	stream := f.newStream(every(1))
	write := func(txn *Txn, rows string) error { return f.write(txn, stream, archive.ConflictError, rows) }
	f.do(func(txn *Txn) error { return write(txn, "1,1,1,0.5;2,1,1,0.5") })
	f.do(func(txn *Txn) error { return write(txn, "2,3,3,0.5;1,2,2,0.5;2,2,2,0.5") })
	f.do(func(txn *Txn) error { return write(txn, "1,3,3,0.5;3,1,1,0.5") })
	f.do(func(txn *Txn) error {
		f.must(write(txn, "1,4,4,0.5"))
		point := txn.Savepoint()
		f.must(write(txn, "2,9,9,0.5"))
		txn.RollbackTo(point)
		return write(txn, "3,2,2,0.5")
	})
	f.do(func(txn *Txn) error {
		f.must(write(txn, "1,5,5,0.5"))
		f.do(func(other *Txn) error { return write(other, "3,3,3,0.5") })
		return nil
	})
	f.crash()
	f.wantRows(stream, formatRows(f.parseRows(stream,
		"1,1,1,0.5;1,2,2,0.5;1,3,3,0.5;1,4,4,0.5;1,5,5,0.5;2,1,1,0.5;2,2,2,0.5;2,3,3,0.5;3,1,1,0.5;3,2,2,0.5;3,3,3,0.5")))
}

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

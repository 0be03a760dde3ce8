package series

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"lacuna/archive/internal/block"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// version is a series, and the rows that it should have.
type version struct {
	Series
	rows []string
}

func rowsOf(batch *vector.Batch) (rows []string) {
	for row := range batch.Len {
		var key []byte
		for _, value := range batch.Row(row, nil) {
			key = value.AppendKey(key)
		}
		rows = append(rows, string(key))
	}
	return rows
}

func randomRows(random *rand.Rand, layout *Layout, firstKey int) *vector.Batch {
	batch, hasNulls := vector.NewBatch(layout.Types), random.IntN(8) == 0
	for i := range 1 + random.IntN([]int{2, 2, 30}[random.IntN(3)]) {
		row := []types.Value{types.NewInt(int64(firstKey + i))}
		for _, t := range layout.Types[1:] {
			value, _ := types.Parse(t, fmt.Sprint(random.IntN(100)), types.DefaultStyle())
			if hasNulls && random.IntN(3) == 0 {
				value = types.Null
			}
			row = append(row, value)
		}
		batch.AppendRow(row)
	}
	return batch
}

// Appends go on from any earlier version, as they do after a rollback and in transactions that race.
func TestNoAppendChangesAnotherVersion(t *testing.T) {
	for name, columns := range map[string][]types.Type{
		"numbers": {types.Int8, types.Float8, types.Int4},
		"boxed":   {types.Int8, types.Text, types.Float8, types.Numeric},
		"wide":    slices.Repeat([]types.Type{types.Int8}, 70),
	} {
		t.Run(name, func(t *testing.T) {
			random, layout := rand.New(rand.NewPCG(1, 2)), &Layout{Types: columns, Dropped: make([]bool, len(columns)), MaxRows: 100}
			w := NewWorker(layout)
			defer w.Release()
			versions := []version{{}}
			for range 150 {
				from := versions[max(0, len(versions)-1-random.IntN(4)/2*random.IntN(4))]
				added := randomRows(random, layout, len(from.rows))
				next, err := w.Apply(from.Series, Rows{}, All(added))
				if err != nil {
					t.Fatal(err)
				}
				versions = append(versions, version{next, slices.Concat(from.rows, rowsOf(added))})
			}
			for i, v := range versions[1:] {
				checkVersion(t, w, v)
				checkDiff(t, w, versions[max(0, i-random.IntN(3))], v)
			}
		})
	}
}

func checkVersion(t *testing.T, w *Worker, v version) {
	all := vector.NewBatch(w.Layout.Types)
	for span := range v.Spans() {
		if err := w.AppendSpan(all, v.Series, span); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(rowsOf(all), v.rows) {
		t.Fatalf("a version of %d rows has others now", len(v.rows))
	}
	_, _, count := v.Bounds(v.Spans() - 1)
	for column := 1; column < len(all.Cols); column++ {
		var got block.Summary
		v.Summarize(&got, w.Layout, v.Spans()-1, column)
		want := block.Summarize(all.Cols[column], all.Len-count, all.Len)
		if got.Count != want.Count || got.Nulls != want.Nulls || got.Sum != want.Sum || types.Compare(got.Max, want.Max) != 0 {
			t.Fatalf("the tail's column %d is summed up as %v, and not %v", column, got, want)
		}
	}
}

func checkDiff(t *testing.T, w *Worker, a, b version) {
	removed, added := vector.NewBatch(w.Layout.Types), vector.NewBatch(w.Layout.Types)
	if err := w.Diff(a.Series, b.Series, removed, added, nil); err != nil {
		t.Fatal(err)
	}
	// A row's key is its place.
	only := func(these, others []string) (rows []string) {
		for i, row := range these {
			if i >= len(others) || others[i] != row {
				rows = append(rows, row)
			}
		}
		return rows
	}
	if !slices.Equal(rowsOf(removed), only(a.rows, b.rows)) || !slices.Equal(rowsOf(added), only(b.rows, a.rows)) {
		t.Fatalf("from %d rows to %d, %d were removed and %d added", len(a.rows), len(b.rows), removed.Len, added.Len)
	}
}

package engine

import (
	"slices"

	"lacuna/internal/heap"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// lastRows is a ROWS window: the greatest n rows, by time and then by their other columns.
type lastRows struct {
	n             int64
	rows          heap.Heap[[]types.Value]
	entered, left *vector.Batch
}

func compareRows(a, b []types.Value) int { return slices.CompareFunc(a, b, types.Compare) }

func newLastRows(n int64, columns []types.Type) *lastRows {
	return &lastRows{n: n, rows: heap.Heap[[]types.Value]{Compare: compareRows}, entered: vector.NewBatch(columns), left: vector.NewBatch(columns)}
}

func (l *lastRows) full() bool { return int64(len(l.rows.Items)) == l.n }

// mayHold reports whether a stored reading of some time could be in the window.
func (l *lastRows) mayHold(time int64) bool { return !l.full() || time >= l.rows.Items[0][0].Int() }

// slide returns the rows that enter the window, and those that then leave it, valid until the next call.
func (l *lastRows) slide(batch *vector.Batch) (entered, left *vector.Batch) {
	l.entered.Reset()
	l.left.Reset()
	var row []types.Value
	for i := range batch.Len {
		if row = batch.Row(i, row); !l.full() {
			l.rows.Push(slices.Clone(row))
			l.entered.AppendRow(row)
		} else if compareRows(row, l.rows.Items[0]) > 0 {
			oldest := l.rows.Pop()
			l.left.AppendRow(oldest)
			l.entered.AppendRow(row)
			l.rows.Push(append(oldest[:0], row...))
		}
	}
	return l.entered, l.left
}

func (l *lastRows) bytes() int64 {
	const sliceBytes, valueBytes = 24, 48
	return int64(len(l.rows.Items) * (sliceBytes + valueBytes*len(l.left.Cols)))
}

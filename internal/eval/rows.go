package eval

import (
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

func count(batch *vector.Batch, rows []int32) int {
	if rows == nil {
		return batch.Len
	}
	return len(rows)
}

// listRows spells rows out in the memory of buffer.
func listRows(buffer []int32, batch *vector.Batch, rows []int32) []int32 {
	if rows == nil {
		rows = firstRows(batch.Len)
	}
	return append(buffer[:0], rows...)
}

var commonRows = lists.Positions[int32](4 * vector.BatchRows)

// firstRows returns 0 to n-1, read-only.
func firstRows(n int) []int32 {
	if n <= len(commonRows) {
		return commonRows[:n:n]
	}
	return lists.Positions[int32](n)
}

// toRows turns positions among rows into rows of the batch, in place.
func toRows(positions, rows []int32) []int32 {
	if last := len(rows) - 1; last >= 0 && int(rows[last]) != last {
		for i, position := range positions {
			positions[i] = rows[position]
		}
	}
	return positions
}

// remover takes subsets out of lists of rows. It marks them first, so that no branch depends on the data.
type remover struct{ marks []uint8 }

// without removes a subset from rows, in place. Both ascend.
func (r *remover) without(rows, subset []int32) []int32 {
	switch len(subset) {
	case 0:
		return rows
	case len(rows):
		return rows[:0]
	}
	r.marks = lists.Sized(r.marks, int(rows[len(rows)-1])+1)
	marks, kept := r.marks, 0
	for _, row := range rows {
		marks[row] = 1
	}
	for _, row := range subset {
		marks[row] = 0
	}
	for _, row := range rows {
		rows[kept] = row
		kept += int(marks[row])
	}
	return rows[:kept]
}

// dropNulls removes the positions at which v is NULL, in place.
func dropNulls(positions []int32, v *vector.Vector) []int32 {
	if len(v.Nulls) == 0 {
		return positions
	}
	kept := positions[:0]
	for _, position := range positions {
		if !v.Nulls[position] {
			kept = append(kept, position)
		}
	}
	return kept
}

// addNulls makes out NULL wherever v, which may be nil, is.
func addNulls(out, v *vector.Vector) {
	switch {
	case v == nil || len(v.Nulls) == 0:
	case len(out.Nulls) == 0:
		out.Nulls = append(out.Nulls, v.Nulls...)
	default:
		for i, null := range v.Nulls {
			if null {
				out.Nulls[i] = true
			}
		}
	}
}

// assembly gathers a result whose rows come from several expressions.
type assembly struct{ byRow, dense vector.Vector }

func newAssembly(t types.Type) assembly {
	return assembly{byRow: vector.Vector{Type: t}, dense: vector.Vector{Type: t}}
}

func (a *assembly) start(batch *vector.Batch) {
	// Rows that are not asked for now would keep their last values alive, uncounted.
	clear(a.byRow.Strings)
	clear(a.byRow.Objects)
	a.byRow.Resize(batch.Len)
}

// put stores values[i] as the result for rows[i].
func (a *assembly) put(rows []int32, values *vector.Vector) {
	out := &a.byRow
	scatter(out.Ints, values.Ints, rows)
	scatter(out.Floats, values.Floats, rows)
	scatter(out.Strings, values.Strings, rows)
	scatter(out.Objects, values.Objects, rows)
	if len(values.Nulls) > 0 {
		out.EnsureNulls()
		scatter(out.Nulls, values.Nulls, rows)
	} else if len(out.Nulls) > 0 {
		for _, row := range rows {
			out.Nulls[row] = false
		}
	}
}

func (a *assembly) finish(rows []int32) *vector.Vector {
	if rows == nil {
		return &a.byRow
	}
	a.dense.Resize(0)
	a.dense.AppendRows(&a.byRow, rows)
	return &a.dense
}

func scatter[T any](dst, src []T, rows []int32) {
	if len(dst) == 0 {
		return // an untyped NULL has no values of the result's kind
	}
	for i, value := range src {
		dst[rows[i]] = value
	}
}

package series

import (
	"bytes"
	"math"

	"lacuna/archive/internal/block"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Append adds rows to dst. Columns that they lack, or that are dropped, are NULL.
func (l *Layout) Append(dst *vector.Batch, rows Rows) {
	if rows.Len() == 0 {
		return
	}
	for i, column := range dst.Cols {
		if i < len(rows.Batch.Cols) && !l.Dropped[i] {
			AppendRange(column, rows.Batch.Cols[i], rows.From, rows.To)
		} else {
			block.AppendNulls(column, rows.Len())
		}
	}
	dst.Len += rows.Len()
}

// Identical reports whether two rows hold the very same values: it tells 0 from -0, and
// 1.0 from 1.00.
func (l *Layout) Identical(a *vector.Batch, i int, b *vector.Batch, j int) bool {
	for column, dropped := range l.Dropped {
		if !dropped && !identical(a.Cols[column], i, b.Cols[column], j) {
			return false
		}
	}
	return true
}

// identicalPrefix returns how many rows at the start of a and b are Identical, up to a
// limit that keeps an early difference in a late column from costing whole columns.
func (l *Layout) identicalPrefix(a, b Rows) int {
	const limit = 64
	n := min(a.Len(), b.Len(), limit)
	for column, dropped := range l.Dropped {
		if dropped {
			continue
		}
		left, right, same := a.Batch.Cols[column], b.Batch.Cols[column], 0
		if len(left.Nulls)+len(right.Nulls) == 0 {
			for len(left.Ints) > 0 && same < n && left.Ints[a.From+same] == right.Ints[b.From+same] {
				same++
			}
			for len(left.Floats) > 0 && same < n && math.Float64bits(left.Floats[a.From+same]) == math.Float64bits(right.Floats[b.From+same]) {
				same++
			}
		}
		for same < n && identical(left, a.From+same, right, b.From+same) {
			same++
		}
		n = same
	}
	return n
}

func identical(a *vector.Vector, i int, b *vector.Vector, j int) bool {
	switch {
	case a.IsNull(i) || b.IsNull(j):
		return a.IsNull(i) == b.IsNull(j)
	case len(a.Ints) > 0:
		return a.Ints[i] == b.Ints[j]
	case len(a.Floats) > 0:
		return math.Float64bits(a.Floats[i]) == math.Float64bits(b.Floats[j])
	case len(a.Strings) > 0:
		return a.Strings[i] == b.Strings[j]
	}
	var left, right [64]byte
	return bytes.Equal(types.AppendStored(left[:0], a.Value(i)), types.AppendStored(right[:0], b.Value(j)))
}

// Size estimates the memory of some rows.
func Size(rows Rows) int64 {
	if rows.Len() == 0 {
		return 0
	}
	var size int
	for _, column := range rows.Batch.Cols {
		size += 8 * rows.Len()
		if len(column.Strings) > 0 {
			for _, text := range column.Strings[rows.From:rows.To] {
				size += 8 + len(text)
			}
		}
		for i := rows.From; i < rows.To && len(column.Objects) > 0; i++ {
			size += 48
			if _, small := column.Objects[i].(types.Decimal); !small && !column.IsNull(i) {
				var buffer [256]byte
				size += 2 * len(types.AppendStored(buffer[:0], column.Value(i)))
			}
		}
	}
	return int64(size)
}

// Package vector holds columns of values, and batches of rows as columns.
package vector

import (
	"slices"

	"lacuna/internal/types"
)

// Vector is a column. Only the slice that Type.Rep names is in use, and what it
// holds under a NULL means nothing.
type Vector struct {
	Type    types.Type
	Ints    []int64
	Floats  []float64
	Strings []string
	Objects []types.Object
	// Nulls is empty if no value is NULL; otherwise it has an entry a row.
	Nulls []bool
}

// New returns an empty vector.
func New(t types.Type) *Vector { return &Vector{Type: t} }

// Len returns the number of rows.
func (v *Vector) Len() int { return len(v.Ints) + len(v.Floats) + len(v.Strings) + len(v.Objects) }

// IsNull reports whether row i is NULL.
func (v *Vector) IsNull(i int) bool { return len(v.Nulls) > 0 && v.Nulls[i] }

// Value returns row i.
func (v *Vector) Value(i int) types.Value {
	switch {
	case v.IsNull(i):
		return types.Null
	case len(v.Ints) > 0:
		return types.NewInt(v.Ints[i])
	case len(v.Floats) > 0:
		return types.NewFloat(v.Floats[i])
	case len(v.Strings) > 0:
		return types.NewString(v.Strings[i])
	}
	return types.NewObject(v.Objects[i])
}

// Append adds a row.
func (v *Vector) Append(value types.Value) {
	if value.IsNull() || len(v.Nulls) > 0 {
		v.EnsureNulls()
		v.Nulls = append(v.Nulls, value.IsNull())
	}
	switch v.Type.Rep() {
	case types.RepInt:
		v.Ints = append(v.Ints, value.Int())
	case types.RepFloat:
		v.Floats = append(v.Floats, value.Float())
	case types.RepString:
		v.Strings = append(v.Strings, value.Str())
	default:
		v.Objects = append(v.Objects, value.Object())
	}
}

// Set replaces row i.
func (v *Vector) Set(i int, value types.Value) {
	if value.IsNull() {
		v.EnsureNulls()
		v.Nulls[i] = true
		return
	}
	if len(v.Nulls) > 0 {
		v.Nulls[i] = false
	}
	switch value.Rep() {
	case types.RepInt:
		v.Ints[i] = value.Int()
	case types.RepFloat:
		v.Floats[i] = value.Float()
	case types.RepString:
		v.Strings[i] = value.Str()
	default:
		v.Objects[i] = value.Object()
	}
}

// EnsureNulls gives Nulls an entry for every row.
func (v *Vector) EnsureNulls() {
	if missing := v.Len() - len(v.Nulls); missing > 0 {
		v.Nulls = append(v.Nulls, make([]bool, missing)...)
	}
}

// Resize makes v hold n rows, none NULL, with unspecified values. It keeps its memory.
func (v *Vector) Resize(n int) {
	v.Nulls = v.Nulls[:0]
	switch v.Type.Rep() {
	case types.RepInt:
		v.Ints = slices.Grow(v.Ints[:0], n)[:n]
	case types.RepFloat:
		v.Floats = slices.Grow(v.Floats[:0], n)[:n]
	case types.RepString:
		v.Strings = slices.Grow(v.Strings[:0], n)[:n]
	default:
		v.Objects = slices.Grow(v.Objects[:0], n)[:n]
	}
}

// Reserve makes room for n rows in all.
func (v *Vector) Reserve(n int) {
	more := max(n-v.Len(), 0)
	switch v.Type.Rep() {
	case types.RepInt:
		v.Ints = slices.Grow(v.Ints, more)
	case types.RepFloat:
		v.Floats = slices.Grow(v.Floats, more)
	case types.RepString:
		v.Strings = slices.Grow(v.Strings, more)
	default:
		v.Objects = slices.Grow(v.Objects, more)
	}
}

// AppendRange adds rows [from, to) of src.
func (v *Vector) AppendRange(src *Vector, from, to int) {
	if len(src.Nulls) > 0 {
		v.EnsureNulls()
		v.Nulls = append(v.Nulls, src.Nulls[from:to]...)
	}
	v.Ints = append(v.Ints, window(src.Ints, from, to)...)
	v.Floats = append(v.Floats, window(src.Floats, from, to)...)
	v.Strings = append(v.Strings, window(src.Strings, from, to)...)
	v.Objects = append(v.Objects, window(src.Objects, from, to)...)
	if len(v.Nulls) > 0 {
		v.EnsureNulls()
	}
}

// AppendRows adds the listed rows of src.
func (v *Vector) AppendRows(src *Vector, rows []int32) {
	if len(src.Nulls) > 0 {
		v.EnsureNulls()
		v.Nulls = gather(v.Nulls, src.Nulls, rows)
	}
	v.Ints = gather(v.Ints, src.Ints, rows)
	v.Floats = gather(v.Floats, src.Floats, rows)
	v.Strings = gather(v.Strings, src.Strings, rows)
	v.Objects = gather(v.Objects, src.Objects, rows)
	if len(v.Nulls) > 0 {
		v.EnsureNulls()
	}
}

// Slice returns rows [from, to), sharing v's memory.
func (v *Vector) Slice(from, to int) *Vector {
	return &Vector{
		Type:    v.Type,
		Ints:    window(v.Ints, from, to),
		Floats:  window(v.Floats, from, to),
		Strings: window(v.Strings, from, to),
		Objects: window(v.Objects, from, to),
		Nulls:   window(v.Nulls, from, to),
	}
}

func window[T any](values []T, from, to int) []T {
	if len(values) == 0 {
		return nil
	}
	return values[from:to:to]
}

func gather[T any](dst, src []T, rows []int32) []T {
	if len(src) == 0 {
		return dst
	}
	start := len(dst)
	dst = slices.Grow(dst, len(rows))[:start+len(rows)]
	added := dst[start:]
	for i, row := range rows {
		added[i] = src[row]
	}
	return dst
}

// Bytes estimates the memory that a copy of rows [from, to) takes.
func (v *Vector) Bytes(from, to int) int64 {
	if len(v.Strings)+len(v.Objects) == 0 {
		return 8 * int64(to-from)
	}
	bytes := types.StringBytes * (to - from)
	for _, s := range window(v.Strings, from, to) {
		bytes += len(s)
	}
	// Rows may repeat one huge object, which it would take minutes to measure again and again.
	for row := from; row < to && len(v.Objects) > 0 && bytes < 4*types.MaxValueBytes; row++ {
		bytes += v.Value(row).Bytes()
	}
	return int64(bytes)
}

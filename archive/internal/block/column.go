package block

import (
	"slices"

	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// A column opens with which of its values are NULL. Only the others are stored.
const (
	nullsNone = iota
	nullsSome
	nullsAll
)

// Encoder holds the buffers for encoding. The zero Encoder is ready for use.
type Encoder struct {
	terms, ints               []int64
	patches, exceptions       patches
	bytes, compressed, column []byte
	codes                     map[string]int64
	present                   []int32
}

// AppendRows encodes rows [from, to) of a batch, column by column.
func (e *Encoder) AppendRows(dst []byte, rows *vector.Batch, from, to int) []byte {
	dst = AppendCount(dst, len(rows.Cols))
	for _, column := range rows.Cols {
		e.column = e.appendColumn(e.column[:0], column, from, to)
		dst = AppendBytes(dst, e.column)
	}
	return dst
}

func (e *Encoder) appendColumn(dst []byte, column *vector.Vector, from, to int) []byte {
	if from == to {
		return append(dst, nullsAll)
	}
	if len(column.Nulls) == 0 || !slices.Contains(column.Nulls[from:to], true) {
		return e.appendValues(append(dst, nullsNone), column, from, to)
	}
	e.ints, e.present = e.ints[:0], e.present[:0]
	for i := from; i < to; i++ {
		if column.Nulls[i] {
			e.ints = append(e.ints, 1)
		} else {
			e.ints, e.present = append(e.ints, 0), append(e.present, int32(i))
		}
	}
	if len(e.present) == 0 {
		return append(dst, nullsAll)
	}
	dst = e.appendInts(append(dst, nullsSome), e.ints)
	values := vector.Vector{Type: column.Type}
	values.AppendRows(column, e.present)
	return e.appendValues(dst, &values, 0, len(e.present))
}

func (e *Encoder) appendValues(dst []byte, column *vector.Vector, from, to int) []byte {
	switch column.Type.Rep() {
	case types.RepInt:
		return e.appendInts(dst, column.Ints[from:to])
	case types.RepFloat:
		return e.appendFloats(dst, column.Floats[from:to], column.Type.Is(types.Float4))
	case types.RepString:
		return e.appendStrings(dst, column.Strings[from:to])
	}
	return e.appendObjects(dst, column.Objects[from:to])
}

// Decoder holds the buffers for decoding. The zero Decoder is ready for use.
type Decoder struct {
	ints, codes []int64
	words       []string
	bytes       []byte
}

// AppendColumn decodes one column of count encoded rows onto the end of dst. A column
// that was added after the rows were encoded is NULL.
func (d *Decoder) AppendColumn(dst *vector.Vector, data []byte, column, count int) error {
	in := Input{Data: data}
	if column >= in.Count(len(data)) {
		AppendNulls(dst, count)
		return in.Err()
	}
	for range column {
		in.Bytes()
	}
	if size := in.Count(len(in.Data)); size <= len(in.Data) {
		in.Data = in.Data[:size] // with what follows as its capacity, for unpack
	} else {
		in.Fail()
	}
	form := in.Count(nullsAll)
	if form == nullsAll || count == 0 {
		AppendNulls(dst, count)
		return in.Err()
	}
	start, present := dst.Len(), count
	Extend(dst, count)
	var nulls []bool
	if form == nullsSome {
		dst.EnsureNulls()
		nulls = dst.Nulls[start:]
		if present = d.readNulls(&in, nulls); present == 0 {
			return ErrMalformed
		}
	}
	switch dst.Type.Rep() {
	case types.RepInt:
		readInts(&in, dst.Ints[start:start+present])
		spread(dst.Ints[start:], nulls, present)
	case types.RepFloat:
		d.readFloats(&in, dst.Floats[start:start+present])
		spread(dst.Floats[start:], nulls, present)
	case types.RepString:
		d.readStrings(&in, dst.Strings[start:start+present])
		spread(dst.Strings[start:], nulls, present)
	default:
		d.readObjects(&in, dst.Type, dst.Objects[start:start+present])
		spread(dst.Objects[start:], nulls, present)
	}
	return in.Err()
}

// readNulls returns how many values are present.
func (d *Decoder) readNulls(in *Input, nulls []bool) int {
	d.ints = slices.Grow(d.ints[:0], len(nulls))[:len(nulls)]
	readInts(in, d.ints)
	present := 0
	for i, flag := range d.ints {
		if nulls[i] = flag != 0; flag == 0 {
			present++
		}
	}
	return present
}

// spread moves the values that were decoded side by side to their rows.
func spread[T any](values []T, nulls []bool, present int) {
	var zero T
	for i := len(nulls) - 1; i >= present; i-- {
		if nulls[i] {
			values[i] = zero
		} else {
			present--
			values[i] = values[present]
		}
	}
}

// Extend adds n rows to v that are not NULL and whose values are unspecified.
func Extend(v *vector.Vector, n int) {
	switch v.Type.Rep() {
	case types.RepInt:
		v.Ints = slices.Grow(v.Ints, n)[:len(v.Ints)+n]
	case types.RepFloat:
		v.Floats = slices.Grow(v.Floats, n)[:len(v.Floats)+n]
	case types.RepString:
		v.Strings = slices.Grow(v.Strings, n)[:len(v.Strings)+n]
	default:
		v.Objects = slices.Grow(v.Objects, n)[:len(v.Objects)+n]
	}
	if len(v.Nulls) > 0 {
		v.EnsureNulls()
	}
}

// AppendNulls adds n NULLs to v.
func AppendNulls(v *vector.Vector, n int) { AppendRepeated(v, types.Null, n) }

// AppendRepeated adds n copies of a value to v.
func AppendRepeated(v *vector.Vector, value types.Value, n int) {
	start := v.Len()
	Extend(v, n)
	switch v.Type.Rep() {
	case types.RepInt:
		fill(v.Ints[start:], value.Int())
	case types.RepFloat:
		fill(v.Floats[start:], value.Float())
	case types.RepString:
		fill(v.Strings[start:], value.Str())
	default:
		fill(v.Objects[start:], value.Object())
	}
	if value.IsNull() {
		v.EnsureNulls()
		fill(v.Nulls[start:], true)
	}
}

func fill[T any](values []T, value T) {
	if len(values) == 0 {
		return
	}
	values[0] = value
	for done := 1; done < len(values); done *= 2 {
		copy(values[done:], values[:done])
	}
}

package types

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// MaxDimensions is the most dimensions that an array has.
const MaxDimensions = 6

// Dimension is the extent of an array along one subscript.
type Dimension struct{ Len, Lower int }

// Array is a value of an array type, int2vector or oidvector.
type Array struct {
	Elem Type
	// Dims is empty just when Values is.
	Dims []Dimension
	// Values has the last subscript varying fastest.
	Values []Value
}

// NewArray returns a one-dimensional array, numbered from 1, which keeps values.
func NewArray(elem Type, values []Value) *Array { return newFlatArray(elem, values, 1) }

// NewCatalogVector returns an int2vector or oidvector, which is numbered from 0.
func NewCatalogVector(elem Type, values []Value) *Array { return newFlatArray(elem, values, 0) }

func newFlatArray(elem Type, values []Value, lower int) *Array {
	if len(values) == 0 {
		return &Array{Elem: elem}
	}
	return &Array{Elem: elem, Dims: []Dimension{{Len: len(values), Lower: lower}}, Values: values}
}

// Array returns a value of an array type.
func (v Value) Array() *Array { return v.object.(*Array) }

// Map returns an array of a's shape, with convert applied to each element that is not NULL.
func (a *Array) Map(elem Type, convert func(Value) (Value, error)) (Value, error) {
	mapped := &Array{Elem: elem, Dims: a.Dims, Values: make([]Value, len(a.Values))}
	for i, v := range a.Values {
		if v.IsNull() {
			continue
		}
		var err error
		if mapped.Values[i], err = convert(v); err != nil {
			return Null, err
		}
	}
	return NewObject(mapped), nil
}

// Compare orders arrays by their elements, then by their shape.
func (a *Array) Compare(other Object) int {
	b := other.(*Array)
	return cmp.Or(
		slices.CompareFunc(a.Values, b.Values, Compare),
		cmp.Compare(len(a.Dims), len(b.Dims)),
		slices.CompareFunc(a.Dims, b.Dims, func(x, y Dimension) int { return cmp.Compare(x.Len, y.Len) }),
		slices.CompareFunc(a.Dims, b.Dims, func(x, y Dimension) int { return cmp.Compare(x.Lower, y.Lower) }),
	)
}

// AppendKey implements Object.
func (a *Array) AppendKey(key []byte) []byte { return AppendKeys(a.appendShape(key), a.Values) }

// AppendKeys is AppendKey for each of some values.
func AppendKeys(key []byte, values []Value) []byte {
	for _, v := range values {
		key = v.AppendKey(key)
	}
	return key
}

func (a *Array) appendShape(dst []byte) []byte {
	dst = append(dst, byte(len(a.Dims)))
	for _, dim := range a.Dims {
		dst = binary.AppendVarint(binary.AppendUvarint(dst, uint64(dim.Len)), int64(dim.Lower))
	}
	return dst
}

// Tuple is a value of type record. Its slices have an entry a field, except that
// Names is nil for an anonymous row, whose fields are f1, f2 and so on.
type Tuple struct {
	Names  []string
	Types  []Type
	Values []Value
}

// Tuple returns a record.
func (v Value) Tuple() *Tuple { return v.object.(*Tuple) }

// Compare orders records field by field.
func (t *Tuple) Compare(other Object) int {
	u := other.(*Tuple)
	for i := range min(len(t.Values), len(u.Values)) {
		a, b := t.Values[i], u.Values[i]
		// Nothing checks that two records have the same types; objects of different kinds can't be compared.
		if a.rep == RepObject && b.rep == RepObject && !t.Types[i].Is(u.Types[i]) || !a.IsNull() && !b.IsNull() && a.rep != b.rep {
			return cmp.Compare(t.Types[i].OID, u.Types[i].OID)
		}
		if order := Compare(a, b); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(t.Values), len(u.Values))
}

// AppendKey implements Object.
func (t *Tuple) AppendKey(key []byte) []byte {
	return AppendKeys(binary.AppendUvarint(key, uint64(len(t.Values))), t.Values)
}

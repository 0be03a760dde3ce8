package types

import (
	"cmp"
	"encoding/binary"
	"math"
	"strings"
)

// Object is an immutable value too large for a machine word.
type Object interface {
	// Compare orders it against another value of the same type.
	Compare(other Object) int
	// AppendKey appends self-delimiting bytes that are equal just when Compare gives 0.
	AppendKey(key []byte) []byte
}

// Value is one SQL value. The zero Value is NULL. It does not know its type.
type Value struct {
	rep    Rep
	number int64
	text   string
	object Object
}

// Null is SQL's NULL.
var Null Value

// NewInt returns a value of any type with RepInt.
func NewInt(n int64) Value { return Value{rep: RepInt, number: n} }

// NewBool returns a bool.
func NewBool(b bool) Value {
	if b {
		return NewInt(1)
	}
	return NewInt(0)
}

// NewFloat returns a float4 or float8.
func NewFloat(f float64) Value { return Value{rep: RepFloat, number: int64(math.Float64bits(f))} }

// NewString returns a value of any type with RepString.
func NewString(s string) Value { return Value{rep: RepString, text: s} }

// NewObject returns a value of any type with RepObject.
func NewObject(o Object) Value { return Value{rep: RepObject, object: o} }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.rep == RepNull }

// Rep returns how v is held.
func (v Value) Rep() Rep { return v.rep }

// Int returns a value with RepInt.
func (v Value) Int() int64 { return v.number }

// Bool returns a bool; NULL gives false.
func (v Value) Bool() bool { return v.number != 0 }

// Float returns a value with RepFloat.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.number)) }

// Str returns a value with RepString.
func (v Value) Str() string { return v.text }

// Object returns a value with RepObject.
func (v Value) Object() Object { return v.object }

// Compare orders two values of one representation as ORDER BY does: text by
// bytes, NaN above every number, and NULL last.
func Compare(a, b Value) int {
	switch {
	case a.rep == RepNull || b.rep == RepNull:
		return cmp.Compare(b.rep, a.rep)
	case a.rep == RepInt:
		return cmp.Compare(a.number, b.number)
	case a.rep == RepFloat:
		return CompareFloats(a.Float(), b.Float())
	case a.rep == RepString:
		return strings.Compare(a.text, b.text)
	}
	return a.object.Compare(b.object)
}

// CompareFloats orders floats with NaN equal to itself and above every number.
func CompareFloats(a, b float64) int { return cmp.Compare(-b, -a) }

// AppendKey appends self-delimiting bytes that are equal just when Compare gives 0.
func (v Value) AppendKey(key []byte) []byte {
	key = append(key, byte(v.rep))
	switch v.rep {
	case RepInt:
		return binary.LittleEndian.AppendUint64(key, uint64(v.number))
	case RepFloat:
		return binary.LittleEndian.AppendUint64(key, FloatKey(v.Float()))
	case RepString:
		return append(binary.AppendUvarint(key, uint64(len(v.text))), v.text...)
	case RepObject:
		return v.object.AppendKey(key)
	}
	return key
}

// FloatKey returns bits that are the same for floats that compare equal.
func FloatKey(f float64) uint64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return math.Float64bits(math.NaN())
	}
	return math.Float64bits(f)
}

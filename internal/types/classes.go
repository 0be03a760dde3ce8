package types

import (
	"math"
	"strings"
)

// IsInteger reports whether t is smallint, integer or bigint.
func (t Type) IsInteger() bool { return t.Is(Int2) || t.Is(Int4) || t.Is(Int8) }

// IsNumber reports whether t is an integer, a float or numeric.
func (t Type) IsNumber() bool { return t.IsInteger() || t.Rep() == RepFloat || t.Is(Numeric) }

// IsInstant reports whether t is date or a timestamp.
func (t Type) IsInstant() bool { return t.Is(Date) || t.Is(Timestamp) || t.Is(TimestampTZ) }

// IsFinite is false only of a float or a numeric that is NaN or an infinity.
func (v Value) IsFinite() bool {
	if d, ok := v.object.(Decimal); ok {
		return d.IsFinite()
	}
	return v.rep != RepFloat || math.Abs(v.Float()) <= math.MaxFloat64
}

// AsFloat returns the nearest float to a number of any type, and 0 for NULL.
func (v Value) AsFloat() float64 {
	switch v.rep {
	case RepFloat:
		return v.Float()
	case RepObject:
		return v.Decimal().Float64()
	}
	return float64(v.Int())
}

// AsDecimal returns an integer or a numeric as a Decimal.
func (v Value) AsDecimal() Decimal {
	if v.rep == RepInt {
		return DecimalFromInt(v.Int())
	}
	return v.Decimal()
}

// FloatOf returns f rounded to the precision of t, which is float4 or float8.
func FloatOf(t Type, f float64) Value {
	if t.Is(Float4) {
		f = float64(float32(f))
	}
	return NewFloat(f)
}

// Owned returns v, with a copy of its string, which would otherwise hold on to the whole block that it was decoded from.
func (v Value) Owned() Value {
	v.text = strings.Clone(v.text)
	return v
}

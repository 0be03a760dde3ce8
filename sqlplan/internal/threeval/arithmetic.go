package threeval

import (
	"math"
	"math/big"

	"lacuna/internal/types"
)

// floats is nullsem.Arithmetic for float8, or for float4 if single.
type floats struct{ single bool }

func (floats) Zero() types.Value { return types.NewFloat(0) }

func (floats) AddTimes(sum, v types.Value, n int64) types.Value {
	return types.NewFloat(sum.Float() + v.Float()*float64(n))
}

func (floats) Divide(sum types.Value, n int64) types.Value {
	return types.NewFloat(sum.Float() / float64(n))
}

func (floats) NaN() types.Value { return types.NewFloat(math.NaN()) }

func (floats) IsFinite(v types.Value) bool { return isFinite(v) }

// Outward leaves alone a bound with a short binary fraction, such as 160 or 2.25,
// which sums reach without rounding. Any other moves out by the error that the
// order of addition can make, to a decimal of few digits.
func (f floats) Outward(bound types.Value, up bool, operations int64) types.Value {
	precision := 0x1p-52
	if f.single {
		precision = 0x1p-23
	}
	x := bound.Float()
	if scaled := x * 256; scaled == math.Trunc(scaled) && math.Abs(scaled)*precision < 1 {
		return bound
	}
	margin := math.Abs(x) * precision * float64(operations+2)
	scale := math.Pow10(-int(math.Ceil(math.Log10(margin))))
	if math.IsInf(scale, 0) || scale == 0 {
		return types.Null
	}
	if up {
		return types.NewFloat(math.Ceil((x+margin)*scale) / scale)
	}
	return types.NewFloat(math.Floor((x-margin)*scale) / scale)
}

// decimals is nullsem.Arithmetic for numeric, which also takes integers.
type decimals struct{}

func asDecimal(v types.Value) types.Decimal {
	if v.Rep() == types.RepInt {
		return types.DecimalFromInt(v.Int())
	}
	return v.Decimal()
}

func (decimals) Zero() types.Value { return types.NewObject(types.Decimal{}) }

func (decimals) AddTimes(sum, v types.Value, n int64) types.Value {
	return types.NewObject(sum.Decimal().Add(asDecimal(v).Mul(types.DecimalFromInt(n))))
}

func (decimals) Divide(sum types.Value, n int64) types.Value {
	// n counts values that were added, so it is not zero.
	mean, _ := sum.Decimal().Div(types.DecimalFromInt(n))
	return types.NewObject(mean)
}

func (decimals) NaN() types.Value { return types.NewObject(types.DecimalNaN()) }

func (decimals) IsFinite(v types.Value) bool { return isFinite(v) }

// Outward rounds a quotient outward to 14 digits. PostgreSQL keeps 16 or more,
// and how many differs from world to world.
func (decimals) Outward(bound types.Value, up bool, _ int64) types.Value {
	const kept = 14
	d := bound.Decimal().TrimScale()
	if !d.IsFinite() {
		return types.Null
	}
	excess := len(new(big.Int).Abs(d.Coefficient()).String()) - kept
	if excess <= 0 || d.Scale() == 0 {
		return types.NewObject(d)
	}
	scale := max(0, d.Scale()-excess)
	rounded := d.Trunc(scale)
	if up == (d.Sign() > 0) {
		rounded = rounded.Add(types.NewDecimal(int64(d.Sign()), scale))
	}
	return types.NewObject(rounded)
}

// exactSums is decimals for sum, which never rounds.
type exactSums struct{ decimals }

func (exactSums) Outward(bound types.Value, _ bool, _ int64) types.Value { return bound }

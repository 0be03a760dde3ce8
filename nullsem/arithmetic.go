package nullsem

import (
	"math"
	"math/big"

	"lacuna/internal/types"
)

// arithmetic is what sums and averages need of one kind of number.
type arithmetic interface {
	zero() types.Value
	// addTimes returns sum + v*n.
	addTimes(sum, v types.Value, n int64) types.Value
	divide(sum types.Value, n int64) types.Value
	// outward moves a bound to its side, past any rounding that a world's own
	// arithmetic could show after that many operations.
	outward(bound types.Value, s side, operations int64) types.Value
}

// floats is arithmetic for float8, or for float4 if single.
type floats struct{ single bool }

func (floats) zero() types.Value { return types.NewFloat(0) }

func (floats) addTimes(sum, v types.Value, n int64) types.Value {
	return types.NewFloat(sum.Float() + v.Float()*float64(n))
}

func (floats) divide(sum types.Value, n int64) types.Value {
	return types.NewFloat(sum.Float() / float64(n))
}

// outward leaves alone a bound with a short binary fraction, such as 160 or 2.25,
// which sums reach without rounding. Any other moves out by the error that the
// order of addition can make, to a decimal of few digits.
func (f floats) outward(bound types.Value, s side, operations int64) types.Value {
	if moved, bounded := f.moved(bound.Float(), s, operations); bounded {
		return types.NewFloat(moved)
	}
	return types.Null
}

func (f floats) moved(x float64, s side, operations int64) (_ float64, bounded bool) {
	precision := 0x1p-52
	if f.single {
		precision = 0x1p-23
	}
	if scaled := x * 256; scaled == math.Trunc(scaled) && math.Abs(scaled)*precision < 1 {
		return x, true
	}
	margin := math.Abs(x) * precision * float64(operations+2)
	if margin == 0 || !isFinite(margin) {
		return 0, false
	}
	scale := math.Pow10(-1 - types.Decade(margin))
	if math.IsInf(scale, 0) || scale == 0 {
		return 0, false
	}
	if s == highSide {
		return math.Ceil((x+margin)*scale) / scale, true
	}
	return math.Floor((x-margin)*scale) / scale, true
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

// decimals is arithmetic for numeric, which also takes integers.
type decimals struct{}

func (decimals) zero() types.Value { return types.NewObject(types.Decimal{}) }

func (decimals) addTimes(sum, v types.Value, n int64) types.Value {
	return types.NewObject(sum.Decimal().Add(v.AsDecimal().Mul(types.DecimalFromInt(n))))
}

func (decimals) divide(sum types.Value, n int64) types.Value {
	// n counts values that were added, so it is not zero.
	mean, _ := sum.Decimal().Div(types.DecimalFromInt(n))
	return types.NewObject(mean)
}

func (decimals) outward(bound types.Value, s side, _ int64) types.Value {
	return RoundOutward(bound, s == highSide)
}

// RoundOutward rounds a numeric such as a quotient outward to 14 digits. PostgreSQL keeps 16 or more,
// and how many differs from world to world.
func RoundOutward(bound types.Value, up bool) types.Value {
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

func (exactSums) outward(bound types.Value, _ side, _ int64) types.Value { return bound }

// RoundFloatOutward moves a finite bound past what a sum of many floats may differ by in another order of addition.
func RoundFloatOutward(bound float64, up bool) types.Value {
	const operations = 16
	return floats{}.outward(types.NewFloat(bound), side(up), operations)
}

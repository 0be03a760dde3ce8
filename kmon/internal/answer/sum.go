package answer

import (
	"maps"
	"math"
	"math/big"
	"math/bits"
	"slices"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// intSum adds in 128 bits.
type intSum struct {
	average, narrow bool
	count, high     int64
	low             uint64
}

func (s *intSum) add(value types.Value, sign int64) {
	var carry uint64
	if n := value.Int(); sign > 0 {
		s.low, carry = bits.Add64(s.low, uint64(n), 0)
	} else {
		s.low, carry = bits.Sub64(s.low, uint64(n), 0)
	}
	s.high += sign * (value.Int()>>63 + int64(carry))
	s.count += sign
}

func (s *intSum) result() (types.Value, error) {
	switch {
	case s.count == 0:
		return types.Null, nil
	case s.narrow && s.high == int64(s.low)>>63:
		return types.NewInt(int64(s.low)), nil
	case s.narrow:
		return types.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "bigint out of range")
	}
	sum := big.NewInt(s.high)
	return finish(types.DecimalFromBig(sum.Add(sum.Lsh(sum, 64), new(big.Int).SetUint64(s.low)), 0), s.count, s.average)
}

func (s *intSum) bytes() int64 { return 48 }

func finish(sum types.Decimal, count int64, average bool) (_ types.Value, err error) {
	if average {
		if sum, err = sum.Div(types.DecimalFromInt(count)); err != nil {
			return types.Null, err
		}
	}
	sum, err = sum.Checked()
	return types.NewObject(sum), err
}

// nonFinite counts the values that could not be subtracted again.
type nonFinite struct{ nan, above, below int64 }

func (n *nonFinite) note(x float64, sign int64) {
	switch {
	case math.IsNaN(x):
		n.nan += sign
	case x > 0:
		n.above += sign
	default:
		n.below += sign
	}
}

// sum returns their sum, or 0 if there are none.
func (n *nonFinite) sum() float64 {
	switch {
	case n.nan > 0 || n.above > 0 && n.below > 0:
		return math.NaN()
	case n.above > 0:
		return math.Inf(1)
	case n.below > 0:
		return math.Inf(-1)
	}
	return 0
}

type decimalSum struct {
	average bool
	count   int64
	finite  types.Decimal
	others  nonFinite
	// scales counts the values of each scale, since a sum shows the greatest.
	scales map[int]int64
}

func (s *decimalSum) add(value types.Value, sign int64) {
	d := value.Decimal()
	if s.count += sign; !d.IsFinite() {
		s.others.note(d.Float64(), sign)
		return
	}
	if s.scales[d.Scale()] += sign; s.scales[d.Scale()] == 0 {
		delete(s.scales, d.Scale())
	}
	if sign < 0 {
		d = d.Neg()
	}
	s.finite = s.finite.Add(d)
}

func (s *decimalSum) result() (types.Value, error) {
	if s.count == 0 {
		return types.Null, nil
	}
	if other := s.others.sum(); other != 0 {
		return types.NewObject(types.DecimalFromFloat(other, 64)), nil
	}
	return finish(s.finite.Round(slices.Max(slices.Collect(maps.Keys(s.scales)))), s.count, s.average)
}

func (s *decimalSum) bytes() int64 { return 256 }

// floatSum adds without rounding, so that what is subtracted leaves no trace, and rounds once.
type floatSum struct {
	average, narrow bool
	count           int64
	// huge holds the values whose sums might overflow, divided by 2 to the hugeShift.
	small, huge expansion
	others      nonFinite
}

const (
	hugeShift = 128
	hugeFloat = 0x1p900
	// exactBits is enough for any sum of floats.
	exactBits = 2200
)

// expansion is a number as a sum of floats whose bits don't overlap, least first (Shewchuk, 1997).
type expansion []float64

func (e expansion) plus(x float64) expansion {
	sum := e[:0]
	for _, y := range e {
		if math.Abs(x) < math.Abs(y) {
			x, y = y, x
		}
		high := x + y
		if low := y - (high - x); low != 0 {
			sum = append(sum, low)
		}
		x = high
	}
	return append(sum, x)
}

func (e expansion) exact() *big.Float {
	sum := new(big.Float).SetPrec(exactBits)
	for _, part := range e {
		sum.Add(sum, big.NewFloat(part))
	}
	return sum
}

func (s *floatSum) add(value types.Value, sign int64) {
	s.count += sign
	switch x := value.Float(); {
	case math.Abs(x) < hugeFloat:
		s.small = s.small.plus(x * float64(sign))
	case math.Abs(x) <= math.MaxFloat64:
		s.huge = s.huge.plus(math.Ldexp(x, -hugeShift) * float64(sign))
	default:
		s.others.note(x, sign)
	}
}

func (s *floatSum) result() (types.Value, error) {
	if s.count == 0 {
		return types.Null, nil
	}
	if other := s.others.sum(); other != 0 {
		return types.NewFloat(other), nil
	}
	exact := s.huge.exact()
	sum, _ := exact.Add(exact.SetMantExp(exact, hugeShift), s.small.exact()).Float64()
	if s.narrow {
		sum = float64(float32(sum))
	}
	if math.IsInf(sum, 0) {
		return types.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "value out of range: overflow")
	}
	if s.average {
		sum /= float64(s.count)
	}
	return types.NewFloat(sum), nil
}

func (s *floatSum) bytes() int64 { return 112 + 8*int64(cap(s.small)+cap(s.huge)) }

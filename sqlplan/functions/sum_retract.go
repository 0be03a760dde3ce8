package functions

import (
	"maps"
	"math"
	"math/big"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
)

// These are the builtin.Retractors of sum and avg.

type intRetractor struct {
	total total
	call  *builtin.Call
	sum   intSum
}

func (r *intRetractor) Add(value types.Value, sign int64) {
	if n := value.Int(); sign > 0 {
		r.sum.add(intSum{1, n >> 63, n})
	} else {
		// The negation of the least int64 does not fit in one, but -n is ^n + 1.
		r.sum.add(intSum{-1, ^n >> 63, ^n})
		r.sum.add(intSum{low: 1})
	}
}

func (r *intRetractor) Result() (types.Value, error) { return r.total.ofInts(r.call, &r.sum) }
func (r *intRetractor) Bytes() int64                 { return 48 }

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

type decimalRetractor struct {
	total  total
	count  int64
	finite types.Decimal
	others nonFinite
	// scales counts the values of each scale, since a sum shows the greatest.
	scales map[int]int64
}

func (s *decimalRetractor) Add(value types.Value, sign int64) {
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

func (s *decimalRetractor) Result() (types.Value, error) {
	if s.count == 0 {
		return types.Null, nil
	}
	if other := s.others.sum(); other != 0 {
		return types.NewObject(types.DecimalFromFloat(other, 64)), nil
	}
	return s.total.ofDecimals(nil, &decimalSum{s.count, s.finite.Round(slices.Max(slices.Collect(maps.Keys(s.scales))))})
}

func (s *decimalRetractor) Bytes() int64 { return 256 }

// floatRetractor adds without rounding, so that what is subtracted leaves no trace, and rounds once.
type floatRetractor struct {
	total  total
	result types.Type
	count  int64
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

func (s *floatRetractor) Add(value types.Value, sign int64) {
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

func (s *floatRetractor) Result() (types.Value, error) {
	if s.count == 0 {
		return types.Null, nil
	}
	if other := s.others.sum(); other != 0 {
		return types.NewFloat(other), nil
	}
	exact := s.huge.exact()
	sum, _ := exact.Add(exact.SetMantExp(exact, hugeShift), s.small.exact()).Float64()
	rounded, err := builtin.CheckedFloat(s.result, sum, false, true)
	return s.total.ofFloats(floatSum{s.count, rounded.Float()}), err
}

func (s *floatRetractor) Bytes() int64 { return 112 + 8*int64(cap(s.small)+cap(s.huge)) }

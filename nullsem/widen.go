package nullsem

import (
	"slices"

	"lacuna/internal/types"
)

// Most groups with a gap lack only some values, all within the same bounds. A Widener gives
// what an Accumulator would for those, from their number alone, and builds no terms.

// Lost is Count values that are not NULL, each from Low to High. Those are NULL where there is no bound.
type Lost struct {
	Count     Count
	Low, High types.Value
	// of is the unknown that Low and High were last found for, and usable whether they say all about it.
	of     Value
	usable bool
}

// maxLost keeps counts far from overflow.
const maxLost = 1 << 40

// Find reports whether some rows are just such values. In each, the values [from, to) are
// an aggregate's filter and then its argument, if it has one.
func (l *Lost) Find(rows []Row, from, to int) bool {
	if len(rows) == 0 {
		return false
	}
	l.Count = Count{}
	first := rows[0].Values[from:to]
	for i := range rows {
		row := &rows[i]
		if !row.Generic || row.Slots != 1 || row.Copies.Max > maxLost-l.Count.Max || !row.Present.MustBeTrue() {
			return false
		}
		if own := row.Values[from:to]; &own[0] != &first[0] && !slices.EqualFunc(own, first, Value.Is) {
			return false
		}
		l.Count = l.Count.Plus(row.Copies)
	}
	if !first[0].MustBeTrue() || len(first) == 1 {
		return first[0].MustBeTrue()
	}
	v := first[1]
	if v.IsExact() || v.estimated || v.Varies() {
		return false
	}
	if !v.Is(l.of) {
		b := Narrow(v, True)
		l.of, l.Low, l.High = v, b.Low, b.High
		l.usable = !v.MayBeNull() && !b.NoValue && !b.LowOpen && !b.HighOpen && !b.HasNonFiniteEnd() && !b.isPoint()
	}
	return l.usable
}

// Widener is given what Accumulator.Reset is. It returns false for what it does not cover.
type Widener func(own types.Value, helpers []types.Value, lost *Lost, result *Estimate) bool

// Estimate is a value that is not NULL, and has nothing to do with any other.
type Estimate struct {
	Shown, Low, High types.Value
	// Exact is whether it is Shown in every world.
	Exact bool
}

// Set makes the estimate exact if its bounds meet.
func (e *Estimate) Set(estimate, low, high types.Value) {
	e.Shown, e.Low, e.High = estimate, low, high
	if e.Exact = !low.IsNull() && !high.IsNull() && types.Compare(low, high) == 0; e.Exact {
		e.Shown = low
	}
}

// Value returns the estimate as a new unknown, unless it is exact.
func (e *Estimate) Value() Value {
	if e.Exact {
		return Exact(e.Shown)
	}
	return Unknown(Bounds{Low: e.Low, High: e.High}).WithEstimate(e.Shown)
}

// WidenCount is the Widener of a count.
func WidenCount(own types.Value, _ []types.Value, lost *Lost, result *Estimate) bool {
	least := types.NewInt(own.Int() + lost.Count.Min)
	result.Set(least, least, types.NewInt(own.Int()+lost.Count.Max))
	return true
}

// WidenExtreme returns the Widener of the least or the greatest value.
func WidenExtreme(greatest bool) Widener {
	return func(own types.Value, _ []types.Value, lost *Lost, result *Estimate) bool {
		if own.IsNull() || !own.IsFinite() {
			return false
		}
		outer, inner, s := lost.Low, lost.High, side(greatest)
		if greatest {
			outer, inner = inner, outer
		}
		if !outer.IsNull() && s.beyond(own, outer) {
			outer = own
		}
		if inner.IsNull() || lost.Count.Min == 0 || s.beyond(own, inner) {
			inner = own
		}
		if greatest {
			result.Set(own, inner, outer)
		} else {
			result.Set(own, outer, inner)
		}
		return true
	}
}

// Widener returns nil unless the result is a float8.
func (t Sum) Widener() Widener {
	if !t.Result.Is(types.Float8) {
		return nil
	}
	return func(_ types.Value, helpers []types.Value, lost *Lost, result *Estimate) bool {
		known, count := floats{}.addTimes(floats{}.zero(), helpers[0], 1).Float(), helpers[1].Int()
		if count == 0 {
			return false
		}
		low, lowOK := t.outermost(known, count, lost.Low, lost.Count, lowSide)
		high, highOK := t.outermost(known, count, lost.High, lost.Count, highSide)
		if t.Mean {
			known /= float64(count)
		}
		result.Set(types.NewFloat(known), low, high)
		return lowOK && highOK
	}
}

// outermost returns the result if each lost value is at one bound. Those that need not be there are all taken if they push it outward.
func (t Sum) outermost(sum float64, count int64, limit types.Value, lost Count, s side) (_ types.Value, finite bool) {
	if limit.IsNull() {
		return types.Null, isFinite(sum)
	}
	bound := limit.Float()
	sum, count = sum+bound*float64(lost.Min), count+lost.Min
	terms, order := count, types.CompareFloats(bound, 0)
	if t.Mean {
		order = types.CompareFloats(bound*float64(count), sum)
	}
	if optional := lost.Max - lost.Min; optional > 0 && order != 0 && side(order > 0) == s {
		sum, count = sum+bound*float64(optional), count+optional
	}
	if !isFinite(sum) {
		return types.Null, false
	} else if t.Mean {
		sum /= float64(count)
	}
	return floats{}.outward(types.NewFloat(sum), s, terms), true
}

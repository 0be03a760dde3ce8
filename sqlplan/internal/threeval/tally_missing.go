package threeval

import (
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// Most groups with a gap lack only some values, all within the same
// bounds. A widener gives what a tally would for those, from their number alone.

// missing is count values that are not NULL, each from low to high.
type missing struct {
	count     nullsem.Count
	low, high types.Value
	// of is the unknown that low and high were last found for, and bounded whether they are of use.
	of      nullsem.Value
	bounded bool
}

// widener is given what bounder.start is. It leaves to the tally what it doesn't cover.
type widener func(own types.Value, helpers []types.Value, m *missing, result *widened) (ok bool)

// maxMissing keeps counts far from overflow.
const maxMissing = 1 << 40

// find reports whether a call's members are just such values.
func (m *missing) find(call *aggregateCall, members []nullsem.Row) bool {
	if len(members) == 0 {
		return false
	}
	m.count = nullsem.Count{}
	first := members[0].Values[call.filter:call.end]
	for i := range members {
		member := &members[i]
		count := member.Copies
		if !member.Generic || member.Slots != 1 || count.Max > maxMissing-m.count.Max || !member.Present.MustBeTrue() {
			return false
		}
		if own := member.Values[call.filter:call.end]; &own[0] != &first[0] {
			for j := range own {
				if !own[j].Is(first[j]) {
					return false
				}
			}
		}
		m.count = m.count.Plus(count)
	}
	if !first[0].MustBeTrue() || len(first) == 1 {
		return first[0].MustBeTrue()
	}
	v := first[1]
	if v.IsExact() || v.IsEstimated() || v.Varies() {
		return false
	}
	if !v.Is(m.of) {
		b := nullsem.Narrow(v, nullsem.True)
		m.of, m.low, m.high = v, b.Low, b.High
		m.bounded = !v.Bounds().OrNull && !b.NoValue && !b.LowOpen && !b.HighOpen && !b.Low.IsNull() && !b.High.IsNull() &&
			isFinite(b.Low) && isFinite(b.High) && types.Compare(b.Low, b.High) < 0
	}
	return m.bounded
}

// widen sets call i's place in widened, if its widener covers the members of a group that has sure rows.
func (a *aggregation) widen(i int, sure []types.Value, members []nullsem.Row) bool {
	call := &a.calls[i]
	return a.FastPaths && call.bounder != nil && call.widen != nil && call.missing.find(call, members) &&
		call.widen(sure[a.keys+i], sure[call.helpersAt:], &call.missing, &a.widened[a.keys+i])
}

func widenCount(own types.Value, _ []types.Value, m *missing, result *widened) bool {
	least := types.NewInt(own.Int() + m.count.Min)
	result.set(least, least, types.NewInt(own.Int()+m.count.Max))
	return true
}

// widenExtreme is for max if order is 1, and for min if it is -1.
func widenExtreme(order int) widener {
	return func(own types.Value, _ []types.Value, m *missing, result *widened) bool {
		if own.IsNull() {
			return false
		}
		low, high := m.low, m.high
		if types.Compare(own, m.low)*order > 0 {
			low = own
		}
		if types.Compare(own, m.high)*order > 0 {
			high = own
		}
		if m.count.Min == 0 && order > 0 {
			low = own
		} else if m.count.Min == 0 {
			high = own
		}
		result.set(own, low, high)
		return true
	}
}

// widenFloatTotal is for the sum or the avg of float8s. The helpers are their sum and count.
func widenFloatTotal(isSum bool) widener {
	return func(_ types.Value, helpers []types.Value, m *missing, result *widened) bool {
		var numbers floats
		known, count := numbers.AddTimes(numbers.Zero(), helpers[0], 1), helpers[1].Int()
		if count == 0 {
			return false
		}
		// The values that need not be there are all taken if they push the result outward.
		outermost := func(bound types.Value, order int) (types.Value, bool) {
			sum, n := numbers.AddTimes(known, bound, m.count.Min), count+m.count.Min
			pushes := types.Compare(bound, numbers.Zero())
			if !isSum {
				pushes = types.Compare(numbers.AddTimes(numbers.Zero(), bound, n), sum)
			}
			if optional := m.count.Max - m.count.Min; optional > 0 && pushes*order > 0 {
				sum, n = numbers.AddTimes(sum, bound, optional), n+optional
			}
			if !isFinite(sum) {
				return sum, false
			} else if !isSum {
				sum = numbers.Divide(sum, n)
			}
			return numbers.Outward(sum, order > 0, count+m.count.Min), true
		}
		low, lowOK := outermost(m.low, -1)
		high, highOK := outermost(m.high, 1)
		if !isSum {
			known = numbers.Divide(known, count)
		}
		result.set(known, low, high)
		return lowOK && highOK
	}
}

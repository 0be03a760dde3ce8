package nullsem

import "lacuna/internal/types"

// Arithmetic is what sums and averages need of one kind of number.
type Arithmetic interface {
	Zero() types.Value
	// AddTimes returns sum + v*n.
	AddTimes(sum, v types.Value, n int64) types.Value
	Divide(sum types.Value, n int64) types.Value
	IsFinite(v types.Value) bool
	NaN() types.Value
	// Outward moves a bound up or down past any rounding that a world's own
	// arithmetic could show after that many operations.
	Outward(bound types.Value, up bool, operations int64) types.Value
}

// Total is values already added up. Sum is NULL if there are none.
type Total struct {
	Sum   types.Value
	Count int64
}

func (t Total) plus(numbers Arithmetic, v types.Value, n int64) Total {
	if n == 0 {
		return t
	}
	if t.Count == 0 {
		t.Sum = numbers.Zero()
	}
	return Total{Sum: numbers.AddTimes(t.Sum, v, n), Count: addCounts(t.Count, n)}
}

// mandatory adds the values that must be there, each at its bound. It fails if
// any value that may be there has no bound on that side.
func (t Total) mandatory(numbers Arithmetic, shares []Share, s side) (Total, bool) {
	for _, share := range shares {
		bound := s.of(share.Bounds)
		if bound.IsNull() {
			return t, false
		}
		t = t.plus(numbers, bound, share.Count.Min)
	}
	return t, true
}

// SumRule is sum, on top of a known total.
func SumRule(numbers Arithmetic, known Total) Rule {
	return totalRule(numbers, known, func(t Total) types.Value { return t.Sum }, func(t Total, shares []Share, s side) types.Value {
		for _, share := range sortedBy(shares, s.outermostFirst) {
			bound, optional := s.of(share.Bounds), share.Count.Max-share.Count.Min
			switch helps := s.beyond(bound, numbers.Zero()); {
			case helps && share.Count.Max == Unbounded:
				return types.Null
			case helps:
				t = t.plus(numbers, bound, optional)
			case t.Count == 0:
				// A sum that is not NULL has at least one value.
				t = t.plus(numbers, bound, 1)
			}
		}
		return t.Sum
	})
}

// AvgRule is avg, on top of a known total. An optional value is taken just if it
// lies beyond the mean so far, furthest first.
func AvgRule(numbers Arithmetic, known Total) Rule {
	mean := func(t Total) types.Value { return numbers.Divide(t.Sum, t.Count) }
	return totalRule(numbers, known, mean, func(t Total, shares []Share, s side) types.Value {
		for _, share := range sortedBy(shares, s.outermostFirst) {
			bound := s.of(share.Bounds)
			switch {
			case share.Count.IsExact():
			case t.Count > 0 && !s.beyond(numbers.AddTimes(numbers.Zero(), bound, t.Count), t.Sum):
				return mean(t)
			case share.Count.Max == Unbounded:
				return mean(Total{}.plus(numbers, bound, 1))
			default:
				t = t.plus(numbers, bound, share.Count.Max-share.Count.Min)
			}
		}
		return mean(t)
	})
}

// totalRule is what sum and avg have in common. extreme completes the mandatory
// total with the optional values that push it furthest to one side.
func totalRule(numbers Arithmetic, known Total, exact func(Total) types.Value, extreme func(Total, []Share, side) types.Value) Rule {
	return func(shares []Share) Bounds {
		count := totalCount(shares).Plus(Exactly(known.Count))
		if count.Max == 0 {
			return onlyNull
		}
		if allKnown(shares) {
			total, _ := known.mandatory(numbers, shares, lowSide)
			return Only(exact(total))
		}
		bounds := Bounds{OrNull: count.Min == 0}
		if !allFinite(numbers, known, shares) {
			bounds.High = numbers.NaN()
			return bounds
		}
		bound := func(s side) types.Value {
			total, bounded := known.mandatory(numbers, shares, s)
			if !bounded {
				return types.Null
			}
			furthest := extreme(total, shares, s)
			if furthest.IsNull() || !numbers.IsFinite(furthest) {
				return types.Null
			}
			return numbers.Outward(furthest, s == highSide, max(count.Min, int64(len(shares))))
		}
		bounds.Low, bounds.High = bound(lowSide), bound(highSide)
		return bounds
	}
}

// allFinite is false if NaN or an infinity takes part, which voids the rules of order.
func allFinite(numbers Arithmetic, known Total, shares []Share) bool {
	finite := func(v types.Value) bool { return v.IsNull() || numbers.IsFinite(v) }
	for _, share := range shares {
		if !finite(share.Bounds.Low) || !finite(share.Bounds.High) {
			return false
		}
	}
	return finite(known.Sum)
}

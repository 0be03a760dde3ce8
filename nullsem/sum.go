package nullsem

import (
	"slices"

	"lacuna/internal/types"
)

// Sum bounds a sum, or with Mean an average. It works in float8 for floats, and in numeric for the rest.
type Sum struct {
	Mean   bool
	Result types.Type
}

func (t Sum) numbers() arithmetic {
	switch {
	case t.Result.Rep() == types.RepFloat:
		return floats{single: t.Result.Is(types.Float4)}
	case t.Mean:
		return decimals{}
	}
	return exactSums{}
}

// Rule bounds the aggregate on top of a known total.
func (t Sum) Rule(known Total) Rule {
	if t.Mean {
		return avgRule(t.numbers(), known)
	}
	rule := sumRule(t.numbers(), known)
	if !t.Result.Is(types.Int8) && !t.Result.Is(types.Float4) {
		return rule
	}
	return func(shares []Share) Bounds {
		bounds := rule(shares)
		bounds.Low, bounds.High = t.narrow(bounds.Low), t.narrow(bounds.High)
		return bounds
	}
}

// Outward moves a low or a high bound, which is a total of so many terms, past the error of adding them.
func (t Sum) Outward(bound types.Value, high bool, terms int64) types.Value {
	if bound = t.numbers().outward(bound, side(high), terms); t.Result.Is(types.Float4) {
		return t.narrow(bound)
	}
	return bound
}

// narrow converts a bound from numeric to int8, or from float8 to float4.
func (t Sum) narrow(v types.Value) types.Value {
	if v.Rep() == types.RepFloat {
		return types.FloatOf(t.Result, v.Float())
	}
	if v.Rep() == types.RepObject {
		if n, fits := v.Decimal().Int64(); fits {
			return types.NewInt(n)
		}
	}
	return types.Null
}

// NewAccumulator returns an accumulator whose helpers are the sum and the count of the sure rows.
func (t Sum) NewAccumulator() Accumulator { return &sumAccumulator{of: t, numbers: t.numbers()} }

type sumAccumulator struct {
	of      Sum
	numbers arithmetic
	known   Total
	input   Input
	steps   telescope
}

func (a *sumAccumulator) Reset(_ types.Value, helpers []types.Value) {
	a.input.Reset()
	a.steps.open = a.steps.open[:0]
	if a.known = (Total{}); helpers[1].Int() > 0 {
		a.known = Total{Sum: a.numbers.addTimes(a.numbers.zero(), helpers[0], 1), Count: helpers[1].Int()}
	}
}

func (a *sumAccumulator) Add(row Row, args []Value) {
	if v, count := args[0], row.Count(); isStep(row, v) {
		if done, ok := a.steps.add(row, v); ok {
			done.addTo(a.numbers, &a.known, &a.input)
		}
	} else if !v.IsExact() || !count.IsExact() {
		a.input.Add(row, v)
	} else if !v.shown.IsNull() {
		a.known = a.known.plus(a.numbers, v.shown, count.Min)
	}
}

func (a *sumAccumulator) Result() Value {
	known, input := a.known, &a.input
	if len(a.steps.open) > 0 {
		// Later rows may yet cancel these.
		input = &Input{fixed: slices.Clone(input.fixed), linked: slices.Clone(input.linked), args: slices.Clone(input.args), guessed: slices.Clone(input.guessed)}
	}
	for _, open := range a.steps.open {
		open.addTo(a.numbers, &known, input)
	}
	return input.Result(a.of.Rule(known))
}

// Total is values already added up. Sum is NULL if there are none.
type Total struct {
	Sum   types.Value
	Count int64
}

func (t Total) plus(numbers arithmetic, v types.Value, n int64) Total {
	if n == 0 {
		return t
	}
	if t.Count == 0 {
		t.Sum = numbers.zero()
	}
	return Total{Sum: numbers.addTimes(t.Sum, v, n), Count: addCounts(t.Count, n)}
}

// mandatory adds the values that must be there, each at its bound. It fails if
// any value that may be there has no bound on that side.
func (t Total) mandatory(numbers arithmetic, shares []Share, s side) (Total, bool) {
	for _, share := range shares {
		bound := s.of(share.Bounds)
		if bound.IsNull() {
			return t, false
		}
		t = t.plus(numbers, bound, share.Count.Min)
	}
	return t, true
}

// sumRule is sum, on top of a known total.
func sumRule(numbers arithmetic, known Total) Rule {
	return totalRule(numbers, known, func(t Total) types.Value { return t.Sum }, func(t Total, shares []Share, s side) types.Value {
		for _, share := range sortedBy(shares, s.outermostFirst) {
			bound, optional := s.of(share.Bounds), share.Count.Max-share.Count.Min
			switch helps := s.beyond(bound, numbers.zero()); {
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

// avgRule is avg, on top of a known total. An optional value is taken just if it
// lies beyond the mean so far, furthest first.
func avgRule(numbers arithmetic, known Total) Rule {
	mean := func(t Total) types.Value { return numbers.divide(t.Sum, t.Count) }
	return totalRule(numbers, known, mean, func(t Total, shares []Share, s side) types.Value {
		for _, share := range sortedBy(shares, s.outermostFirst) {
			bound := s.of(share.Bounds)
			switch {
			case share.Count.IsExact():
			case t.Count > 0 && !s.beyond(numbers.addTimes(numbers.zero(), bound, t.Count), t.Sum):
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
func totalRule(numbers arithmetic, known Total, exact func(Total) types.Value, extreme func(Total, []Share, side) types.Value) Rule {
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
		if !allFinite(known, shares) {
			return bounds.upToNaN(numbers.zero().Rep())
		}
		bound := func(s side) types.Value {
			total, bounded := known.mandatory(numbers, shares, s)
			if !bounded {
				return types.Null
			}
			furthest := extreme(total, shares, s)
			if furthest.IsNull() || !furthest.IsFinite() {
				return types.Null
			}
			return numbers.outward(furthest, s, max(count.Min, int64(len(shares))))
		}
		bounds.Low, bounds.High = bound(lowSide), bound(highSide)
		return bounds
	}
}

// allFinite is false if NaN or an infinity takes part, which voids the rules of order.
func allFinite(known Total, shares []Share) bool {
	return known.Sum.IsFinite() && !slices.ContainsFunc(shares, func(s Share) bool { return s.Bounds.HasNonFiniteEnd() })
}

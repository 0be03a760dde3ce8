package functions

import (
	"math"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

func (s dispersion) bound(call plan.AggregateCall, _ func(plan.Expr) types.Value) *Bounder {
	if call.Distinct {
		return nil
	}
	state := aggregate(boxing(momentsFold(s.ofFloats)))
	if call.Output.Type.Is(types.Numeric) {
		state = aggregate(boxing(powerSumsFold(s.ofDecimals)))
	}
	return &Bounder{
		New:     func() nullsem.Accumulator { return &dispersionBounds{of: s, result: call.Output.Type} },
		Helpers: []plan.AggregateCall{helper(state, call.Args), Aggregate("min", call.Args[0]), Aggregate("max", call.Args[0])},
		// A sample of one value has no variance.
		NonEmpty: nullsem.Bounds{OrNull: s.lostDegrees > 0},
	}
}

// boxing makes a fold give its state.
func boxing[S any](fold builtin.Fold[S]) builtin.Fold[S] {
	fold.Final = func(_ *builtin.Call, state *S) (types.Value, error) { return types.NewObject(boxed[S]{*state}), nil }
	return fold
}

// sureValues sums up the values of the sure rows, as floats or as decimals.
type sureValues struct {
	floats    moments
	decimals  powerSums
	low, high types.Value
}

// centred returns their number, their mean and the sum of their squared deviations from it.
func (v sureValues) centred() (n, mean, squares float64) {
	if p := v.decimals; p.n > 0 {
		n = float64(p.n)
		return n, p.sum.Float64() / n, types.DecimalFromInt(p.n).Mul(p.squares).Sub(p.sum.Mul(p.sum)).Float64() / n
	}
	return v.floats.n, v.floats.x / v.floats.n, v.floats.xx
}

// dispersionBounds is a nullsem.Accumulator.
type dispersionBounds struct {
	of     dispersion
	result types.Type
	sure   sureValues
	input  nullsem.Input
}

func (d *dispersionBounds) Reset(_ types.Value, helpers []types.Value) {
	d.sure = sureValues{unbox[moments](helpers[0]), unbox[powerSums](helpers[0]), helpers[1], helpers[2]}
	d.input.Reset()
}

func (d *dispersionBounds) Add(row nullsem.Row, args []nullsem.Value) { d.input.Add(row, args[0]) }

func (d *dispersionBounds) Result() nullsem.Value {
	sure := d.sure // The rule may be applied again after the next Reset.
	return d.input.Result(func(shares []nullsem.Share) nullsem.Bounds { return d.of.rule(sure, shares, d.result) })
}

// spread is the values of one share, as floats.
type spread struct{ low, high, least, most float64 }

// rule bounds the sum of squared deviations, which is least about the mean and never falls when a value joins.
func (s dispersion) rule(sure sureValues, shares []nullsem.Share, result types.Type) nullsem.Bounds {
	if !slices.ContainsFunc(shares, func(share nullsem.Share) bool { return !share.IsKnown() }) {
		return s.ofKnown(sure, shares, result)
	}
	var count nullsem.Count
	spreads, low, high := make([]spread, len(shares)), math.Inf(1), math.Inf(-1)
	for i, share := range shares {
		if share.Bounds.HasNonFiniteEnd() {
			return nullsem.Anything().UpToNaN(result)
		}
		spreads[i] = spread{floatOr(share.Bounds.Low, -1), floatOr(share.Bounds.High, 1), float64(share.Count.Min), float64(share.Count.Max)}
		count, low, high = count.Plus(share.Count), min(low, spreads[i].low), max(high, spreads[i].high)
	}
	// About any centre, the sure values count as so many copies of their mean, and their own squares.
	n, mean, own := sure.centred()
	if n > 0 {
		if !isFinite(mean) || !isFinite(own) {
			return nullsem.Anything().UpToNaN(result)
		}
		spreads, count = append(spreads, spread{mean, mean, n, n}), count.Plus(nullsem.Exactly(int64(n)))
		low, high = min(low, sure.low.AsFloat()), max(high, sure.high.AsFloat())
	}
	if count.Max <= s.lostDegrees {
		return nullsem.Only(types.Null)
	}
	// The fewest values that give a result.
	fewest, degrees := float64(max(count.Min, s.lostDegrees+1)), float64(s.lostDegrees)
	least, most := 0.0, (high-low)*(high-low)/4*fewest/(fewest-degrees)
	squares, centre, size := leastSquares(spreads)
	if count.Max != nullsem.Unbounded {
		least, most = (own+squares)/(float64(count.Max)-degrees), min(most, (own+mostSquares(spreads, centre))/(fewest-degrees))
	}
	// Each deviation is off by a rounding of the values' own size.
	const slack = 1e-9
	least = max(0, math.Sqrt(least)*(1-slack)-size*1e-13)
	most = math.Sqrt(most)*(1+slack) + max(math.Abs(low), math.Abs(high))*1e-13
	if !s.root {
		least, most = least*least, most*most
	}
	bounds := nullsem.Bounds{Low: numberOf(result, 0), OrNull: count.Min <= s.lostDegrees}
	if isFinite(least) {
		bounds.Low = numberOf(result, least)
	}
	if isFinite(most) {
		bounds.High = numberOf(result, most)
	}
	return bounds
}

func floatOr(bound types.Value, infinity int) float64 {
	if bound.IsNull() {
		return math.Inf(infinity)
	}
	return bound.AsFloat()
}

func numberOf(t types.Type, x float64) types.Value {
	if t.Is(types.Float8) {
		return types.NewFloat(x)
	}
	return types.NewObject(types.DecimalFromFloat(x, 64))
}

// leastSquares brings each value that must be there as near as it can get to one centre.
// Size is the greatest magnitude of such a value's bound.
func leastSquares(spreads []spread) (squares, centre, size float64) {
	for _, s := range spreads {
		for _, end := range []float64{s.low, s.high} {
			if s.least > 0 && isFinite(end) {
				size = max(size, math.Abs(end))
			}
		}
	}
	// The sum is convex in the centre, and least where the pulls on it cancel.
	for step, i := size/2, 0; i < 60; step, i = step/2, i+1 {
		var pull float64
		squares = 0
		for _, s := range spreads {
			if away := min(max(centre, s.low), s.high) - centre; s.least > 0 {
				pull, squares = pull+s.least*away, squares+s.least*away*away
			}
		}
		if pull == 0 {
			break
		}
		centre += math.Copysign(step, pull)
	}
	return squares, centre, size
}

// mostSquares takes every value that may be there as far as it can get from a centre.
func mostSquares(spreads []spread, centre float64) (squares float64) {
	for _, s := range spreads {
		away := max(centre-s.low, s.high-centre)
		squares += s.most * away * away
	}
	return squares
}

// ofKnown is the plain result.
func (s dispersion) ofKnown(sure sureValues, shares []nullsem.Share, result types.Type) nullsem.Bounds {
	if result.Is(types.Numeric) {
		p := sure.decimals
		for _, share := range shares {
			x, n := share.Bounds.Low.AsDecimal(), types.DecimalFromInt(share.Count.Min)
			p.n, p.sum, p.squares = p.n+share.Count.Min, p.sum.Add(x.Mul(n)), p.squares.Add(x.Mul(x).Mul(n))
		}
		if v, err := s.ofDecimals(nil, &p); err == nil {
			return nullsem.Only(v)
		}
		return nullsem.Anything()
	}
	m := sure.floats
	for _, share := range shares {
		x, n := share.Bounds.Low.Float(), float64(share.Count.Min)
		// The product is NaN for a value that is not finite.
		if err := m.merge(&moments{n: n, x: n * x, xx: math.Abs(0 * x)}); err != nil {
			return nullsem.Anything().UpToNaN(result)
		}
	}
	if x, defined := s.ofFloats(&m); defined && m.n > 0 {
		return nullsem.Only(types.NewFloat(x))
	}
	return nullsem.Only(types.Null)
}

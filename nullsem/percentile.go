package nullsem

import (
	"math"

	"lacuna/internal/types"
)

// maxTriedOptional is how many optional values a percentile tries one by one.
const maxTriedOptional = 64

// Percentile is percentile_disc, or with Continuous percentile_cont.
type Percentile struct {
	Fraction               float64
	Continuous, Descending bool
}

// Rule gives the percentile's bounds. A percentile never falls when a value
// rises, so its low bound has every value at its own, and of the optional
// values the k lowest, for some k.
func (p Percentile) Rule(shares []Share) Bounds {
	bounds := Hull(shares)
	if bounds.NoValue {
		return bounds
	}
	return Bounds{Low: p.bound(shares, lowSide), High: p.bound(shares, highSide), OrNull: bounds.OrNull}
}

func (p Percentile) bound(shares []Share, s side) types.Value {
	sorted, count := sortedBy(shares, s.outermostFirst), totalCount(shares)
	optional := count.Max - count.Min
	if count.Max == Unbounded {
		return s.of(sorted[0].Bounds)
	}
	if optional > maxTriedOptional {
		// Each optional value moves the position outward by at most one place, and
		// all of them together move it furthest.
		outer, _, _ := p.position(count.Max, s)
		if outer < optional {
			return s.of(sorted[0].Bounds)
		}
		return nth(sorted, 0, outer-optional, s)
	}
	var furthest types.Value
	for taken := max(0, 1-count.Min); taken <= optional; taken++ {
		v := p.value(sorted, taken, count.Min+taken, s)
		if v.IsNull() {
			return v
		}
		if furthest.IsNull() || s.beyond(v, furthest) {
			furthest = v
		}
	}
	return furthest
}

// value is the percentile of the n values that the mandatory and first taken optional ones make.
func (p Percentile) value(sorted []Share, taken, n int64, s side) types.Value {
	outer, inner, weight := p.position(n, s)
	first, second := nth(sorted, taken, outer, s), nth(sorted, taken, inner, s)
	if outer == inner || first.Rep() != types.RepFloat {
		return first
	}
	if p.Descending != bool(s) {
		first, second = second, first
	}
	between := first.Float() + (second.Float()-first.Float())*weight
	if math.IsNaN(between) {
		return types.Null
	}
	return types.NewFloat(between)
}

// position returns the two places, counted from side s, between which the
// percentile of n values lies, and how far it is along them in the query's order.
func (p Percentile) position(n int64, s side) (outer, inner int64, weight float64) {
	first := max(0, int64(math.Ceil(p.Fraction*float64(n)))-1)
	second := first
	if p.Continuous {
		place := p.Fraction * float64(n-1)
		first, second, weight = int64(place), int64(math.Ceil(place)), place-math.Floor(place)
	}
	if p.Descending != bool(s) {
		return n - 1 - second, n - 1 - first, weight
	}
	return first, second, weight
}

// nth returns the bound at a place among the mandatory and first taken optional values.
func nth(sorted []Share, taken, place int64, s side) types.Value {
	for _, share := range sorted {
		optional := min(taken, share.Count.Max-share.Count.Min)
		taken -= optional
		if place -= share.Count.Min + optional; place < 0 {
			return s.of(share.Bounds)
		}
	}
	return s.of(sorted[len(sorted)-1].Bounds)
}

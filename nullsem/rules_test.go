package nullsem

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"lacuna/internal/types"
)

// unrounded is arithmetic on floats with no margin for rounding, so that bounds can be compared exactly.
type unrounded struct{ floats }

func (unrounded) outward(bound types.Value, _ side, _ int64) types.Value { return bound }

// eachWorld lists every sorted bag of whole numbers that the shares allow.
func eachWorld(shares []Share, chosen []float64, visit func([]float64)) {
	if len(shares) == 0 {
		visit(slices.Sorted(slices.Values(chosen)))
		return
	}
	share := shares[0]
	if share.Count.Min == 0 {
		eachWorld(shares[1:], chosen, visit)
	}
	if share.Count.Max > 0 {
		rest := append([]Share{{Bounds: share.Bounds, Count: share.Count.Minus(Exactly(1))}}, shares[1:]...)
		for v := share.Bounds.Low.Float(); v <= share.Bounds.High.Float(); v++ {
			eachWorld(rest, append(slices.Clip(chosen), v), visit)
		}
	}
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

func TestRulesAgreeWithEveryWorld(t *testing.T) {
	continuous := func(v []float64, fraction float64) float64 {
		place := fraction * float64(len(v)-1)
		return v[int(place)] + (v[int(math.Ceil(place))]-v[int(place)])*(place-math.Floor(place))
	}
	cases := map[string]struct {
		rule  Rule
		naive func(sorted []float64) float64
		loose bool
	}{
		"sum":          {rule: sumRule(unrounded{}, Total{}), naive: sum},
		"avg":          {rule: avgRule(unrounded{}, Total{}), naive: func(v []float64) float64 { return sum(v) / float64(len(v)) }},
		"min":          {rule: MinRule, naive: slices.Min[[]float64]},
		"max":          {rule: MaxRule, naive: slices.Max[[]float64]},
		"sum distinct": {rule: Distinct(sumRule(unrounded{}, Total{})), naive: func(v []float64) float64 { return sum(slices.Compact(v)) }, loose: true},
		"cont":         {rule: Percentile{Fraction: 0.25, Continuous: true}.Rule, naive: func(v []float64) float64 { return continuous(v, 0.25) }},
		"cont desc":    {rule: Percentile{Fraction: 0.25, Continuous: true, Descending: true}.Rule, naive: func(v []float64) float64 { return continuous(v, 0.75) }},
		"disc":         {rule: Percentile{Fraction: 0.5}.Rule, naive: func(v []float64) float64 { return v[(len(v)-1)/2] }},
		"disc desc":    {rule: Percentile{Fraction: 0.5, Descending: true}.Rule, naive: func(v []float64) float64 { return v[len(v)/2] }},
	}
	random := rand.New(rand.NewPCG(2, 2))
	for range 500 {
		var shares []Share
		for range 1 + random.IntN(3) {
			low, least := float64(random.IntN(7)-3), random.Int64N(2)
			shares = append(shares, Share{Range(types.NewFloat(low), types.NewFloat(low+float64(random.IntN(3)))), Count{least, 1 + random.Int64N(2)}})
		}
		for _, name := range slices.Sorted(maps.Keys(cases)) {
			c, want := cases[name], nothing
			eachWorld(shares, nil, func(values []float64) {
				if len(values) == 0 {
					want.OrNull = true
					return
				}
				want = want.Hull(Only(types.NewFloat(c.naive(values))))
			})
			if got := c.rule(shares); !got.Covers(want) || !c.loose && !want.Covers(got) {
				t.Fatalf("%s over %v: [%v, %v], want [%v, %v]", name, shares, got.Low.Float(), got.High.Float(), want.Low.Float(), want.High.Float())
			}
		}
		distinct := CountDistinctRule(shares)
		eachWorld(shares, nil, func(values []float64) {
			if n := int64(len(slices.Compact(values))); !distinct.Covers(between(n, n)) {
				t.Fatalf("count distinct over %v leaves out %d", shares, n)
			}
		})
	}
}

func TestPercentileOfManyOptionalValues(t *testing.T) {
	point := func(v float64, count Count) Share { return Share{Only(types.NewFloat(v)), count} }
	shares := []Share{point(0, Count{0, 100}), point(1, Exactly(400)), point(2, Exactly(300)), point(3, Exactly(300))}
	got := Percentile{Fraction: 0.42}.Rule(shares)
	if got.Low.Float() != 1 || got.High.Float() != 2 {
		t.Fatalf("got [%v, %v], want [1, 2]", got.Low.Float(), got.High.Float())
	}
}

type channel struct{ ordinal int64 }

func (c channel) Compare(other Channel) int { return int(c.ordinal - other.Ordinal()) }
func (c channel) Ordinal() int64            { return c.ordinal }
func (c channel) Coverage() float64         { return 1 / float64(c.ordinal) }

func TestBlameKeepsTheWorstCovered(t *testing.T) {
	var blame Blame
	for _, i := range rand.New(rand.NewPCG(3, 3)).Perm(100) {
		blame = blame.Union(Blame{{Channel: channel{int64(i/2 + 1)}, FirstMissing: int64(i)}})
	}
	worst := blame.WorstFirst(nil)
	if len(worst) != MaxBlamed || worst[0] != (Cause{Channel: channel{50}, FirstMissing: 98}) || worst[MaxBlamed-1] != (Cause{Channel: channel{31}, FirstMissing: 60}) {
		t.Fatalf("got %v", worst)
	}
}

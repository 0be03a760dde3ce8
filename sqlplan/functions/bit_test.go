package functions

import (
	"math"
	"math/rand/v2"
	"testing"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

var bitOperations = map[string]struct {
	bitwise
	op func(x, y int64) int64
}{
	"bit_and": {bitwise{0, math.MaxInt16}, func(x, y int64) int64 { return x & y }},
	"bit_or":  {bitwise{-1, math.MaxInt16}, func(x, y int64) int64 { return x | y }},
}

func ints(low, high int64) nullsem.Bounds {
	return nullsem.Range(types.NewInt(low), types.NewInt(high))
}

// everyResult returns the hull of what op gives in each world that the shares allow.
func everyResult(shares []nullsem.Share, op func(x, y int64) int64) nullsem.Bounds {
	results := map[types.Value]bool{types.Null: true}
	for _, share := range shares {
		for n := range share.Count.Max {
			next := map[types.Value]bool{}
			for before := range results {
				if n >= share.Count.Min {
					next[before] = true
				}
				for x := share.Bounds.Low.Int(); x <= share.Bounds.High.Int(); x++ {
					if before.IsNull() {
						next[types.NewInt(x)] = true
					} else {
						next[types.NewInt(op(before.Int(), x))] = true
					}
				}
			}
			results = next
		}
	}
	hull := nullsem.Bounds{NoValue: true}
	for v := range results {
		hull = hull.Hull(nullsem.Only(v))
	}
	return hull
}

func TestBitBoundsHoldInEveryWorld(t *testing.T) {
	for name, f := range bitOperations {
		const rounds = 5000
		random, tight := rand.New(rand.NewPCG(1, 1)), 0
		for range rounds {
			var shares []nullsem.Share
			for range 1 + random.IntN(3) {
				low := random.Int64N(32) - 12
				shares = append(shares, nullsem.Share{
					Bounds: ints(low, low+random.Int64N(3)*random.Int64N(5)), Count: nullsem.Count{Min: random.Int64N(2), Max: 1 + random.Int64N(2)},
				})
			}
			got, want := f.rule(shares), everyResult(shares, f.op)
			if _, exact := want.Exact(); !got.Covers(want) || exact && len(shares) == 1 && !want.Covers(got) {
				t.Fatalf("%s over %v: [%d, %d], want [%d, %d]", name, shares, got.Low.Int(), got.High.Int(), want.Low.Int(), want.High.Int())
			}
			if want.Covers(got) {
				tight++
			}
		}
		if tight < rounds*3/4 {
			t.Errorf("%s has the tightest bounds in only %d of %d cases", name, tight, rounds)
		}
	}
}

func TestBitBoundsOfValuesThatHaveNone(t *testing.T) {
	lost := nullsem.Share{Count: nullsem.Count{Max: nullsem.Unbounded}}
	known := func(n int64) nullsem.Share { return nullsem.Share{Bounds: ints(n, n), Count: nullsem.Exactly(1)} }
	for _, c := range []struct {
		name   string
		shares []nullsem.Share
		want   nullsem.Bounds
	}{
		{"bit_and", []nullsem.Share{known(6), lost}, ints(0, 6)},
		{"bit_and", []nullsem.Share{known(6), known(1), lost}, ints(0, 0)},
		{"bit_and", []nullsem.Share{known(-8), lost}, nullsem.Bounds{}},
		{"bit_and", []nullsem.Share{lost}, nullsem.Anything()},
		{"bit_and", []nullsem.Share{known(math.MinInt16), known(-1)}, ints(math.MinInt16, math.MinInt16)},
		{"bit_or", []nullsem.Share{known(-8), lost}, ints(-8, -1)},
		{"bit_or", []nullsem.Share{known(7), {Bounds: ints(0, 7), Count: lost.Count}}, ints(7, 7)},
	} {
		if got := bitOperations[c.name].rule(c.shares); got != c.want {
			t.Errorf("%s over %v: %v, want %v", c.name, c.shares, got, c.want)
		}
	}
}

func TestBitsLeaveAsTheyCame(t *testing.T) {
	for name, f := range bitOperations {
		resolved, err := builtin.ResolveFunction("", name, []types.Type{types.Int8})
		if err != nil {
			t.Fatal(err)
		}
		random, retractor := rand.New(rand.NewPCG(2, 2)), resolved.NewRetractor(nil)
		var held []int64
		for range 500 {
			if len(held) > random.IntN(4) {
				retractor.Add(types.NewInt(held[0]), -1)
				held = held[1:]
			} else {
				held = append(held, int64(random.Uint64()))
				retractor.Add(types.NewInt(held[len(held)-1]), 1)
			}
			want := types.Null
			for i, x := range held {
				if i > 0 {
					x = f.op(want.Int(), x)
				}
				want = types.NewInt(x)
			}
			if got, err := retractor.Result(); got != want || err != nil {
				t.Fatalf("%s of %v: %v, %v", name, held, got, err)
			}
		}
	}
}

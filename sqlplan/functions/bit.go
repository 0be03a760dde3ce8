package functions

import (
	"math"
	"math/bits"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

func init() {
	for i, t := range integerTypes {
		greatest := int64(math.MaxInt64) >> (64 - 16<<i)
		bitwise{flip: 0, greatest: greatest}.definition().define("bit_and", t, t)
		bitwise{flip: -1, greatest: greatest}.definition().define("bit_or", t, t)
		aggregate(builtin.Reduce(func(a, b types.Value) types.Value { return types.NewInt(a.Int() ^ b.Int()) })).define("bit_xor", t, t)
	}
}

// bitwise is the AND of x ^ flip, flipped back. With every bit flipped, that is the OR.
// Its values are of a type that goes up to greatest.
type bitwise struct{ flip, greatest int64 }

func (b bitwise) definition() Definition {
	d := aggregate(builtin.Reduce(func(x, y types.Value) types.Value {
		return types.NewInt((x.Int()^b.flip)&(y.Int()^b.flip) ^ b.flip)
	}))
	d.Idempotent = true
	d.NewRetractor = func(*builtin.Call) builtin.Retractor { return &bitCounts{flip: b.flip} }
	d.Bound = always(Bounder{New: func() nullsem.Accumulator { return &nullsem.RuleAccumulator{Rule: b.rule} }})
	return d
}

// rule is a nullsem.Rule. An AND has every bit that all its values must have, and
// no bit that a value which must be there cannot have.
func (b bitwise) rule(shares []nullsem.Share) nullsem.Bounds {
	hull := nullsem.Hull(shares)
	if hull.NoValue {
		return hull
	}
	least, high := b.ends(hull)
	// A negative result comes from negative values alone.
	allNegative, mayBeNegative := high < 0, least < 0
	must, mustIfNegative, may := int64(-1), int64(-1), int64(-1)
	for _, share := range shares {
		from, to := b.ends(share.Bounds)
		if must &= from &^ varying(from, to); from < 0 {
			mustIfNegative &= from &^ varying(from, min(to, -1))
		}
		if share.Count.Min == 0 {
			continue
		}
		// Clearing bits lowers a number, unless it clears the sign.
		if may &= from | varying(from, to); from >= 0 || allNegative {
			high = min(high, to)
		}
		mayBeNegative = mayBeNegative && from < 0
	}
	if may >= 0 || allNegative {
		high = min(high, may)
	}
	if mayBeNegative {
		must = mustIfNegative
	}
	low, high := min(must^b.flip, high^b.flip), max(must^b.flip, high^b.flip)
	// The end of the type is not worth calling a bound, where a value has none.
	if !hull.Low.IsNull() || low > ^b.greatest {
		hull.Low = types.NewInt(low)
	}
	if !hull.High.IsNull() || high < b.greatest {
		hull.High = types.NewInt(high)
	}
	return hull
}

// ends returns the least and the greatest of x ^ flip.
func (b bitwise) ends(x nullsem.Bounds) (from, to int64) {
	if from, to = ^b.greatest, b.greatest; !x.Low.IsNull() {
		from = x.Low.Int()
	}
	if !x.High.IsNull() {
		to = x.High.Int()
	}
	return min(from^b.flip, to^b.flip), max(from^b.flip, to^b.flip)
}

// varying returns the bits that may differ among the numbers from one to another.
func varying(from, to int64) int64 { return 1<<bits.Len64(uint64(from^to)) - 1 }

// bitCounts is a builtin.Retractor. It counts, for each bit, the values that clear it in the AND.
type bitCounts struct {
	flip, values int64
	clear        [64]int64
}

func (c *bitCounts) Add(value types.Value, sign int64) {
	c.values += sign
	for i := range c.clear {
		c.clear[i] += sign * (^(value.Int() ^ c.flip) >> i & 1)
	}
}

func (c *bitCounts) Result() (types.Value, error) {
	if c.values == 0 {
		return types.Null, nil
	}
	var and int64
	for i, count := range c.clear {
		if count == 0 {
			and |= 1 << i
		}
	}
	return types.NewInt(and ^ c.flip), nil
}

func (c *bitCounts) Bytes() int64 { return 528 }

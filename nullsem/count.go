package nullsem

import (
	"math"
	"math/bits"
)

// Unbounded is a count with no upper limit.
const Unbounded int64 = math.MaxInt64

// Count is how many of something there are: from Min to Max, which may be Unbounded.
type Count struct{ Min, Max int64 }

// Exactly returns the count n.
func Exactly(n int64) Count { return Count{Min: n, Max: n} }

// IsExact reports whether the count is the same in every world.
func (c Count) IsExact() bool { return c.Min == c.Max && c.Max != Unbounded }

// Plus adds two counts.
func (c Count) Plus(other Count) Count {
	return Count{Min: addCounts(c.Min, other.Min), Max: addCounts(c.Max, other.Max)}
}

// Times multiplies two counts.
func (c Count) Times(other Count) Count {
	return Count{Min: multiplyCounts(c.Min, other.Min), Max: multiplyCounts(c.Max, other.Max)}
}

// Minus takes other from c, stopping at zero.
func (c Count) Minus(other Count) Count {
	left := Count{Min: max(0, c.Min-other.Max), Max: max(0, c.Max-other.Min)}
	if c.Max == Unbounded {
		left.Max = Unbounded
	}
	return left
}

// AtMost caps the count at limit.
func (c Count) AtMost(limit Count) Count {
	return Count{Min: min(c.Min, limit.Min), Max: min(c.Max, limit.Max)}
}

// Where returns how many of c things meet a condition that each has for itself.
func (c Count) Where(cond Bounds) Count {
	switch {
	case !cond.mayBeTrue():
		return Count{}
	case !cond.mustBeTrue():
		c.Min = 0
	}
	return c
}

func addCounts(a, b int64) int64 {
	if a > Unbounded-b {
		return Unbounded
	}
	return a + b
}

func multiplyCounts(a, b int64) int64 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	if high != 0 || low > uint64(Unbounded) {
		return Unbounded
	}
	return int64(low)
}

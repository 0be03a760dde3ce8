package nullsem

import (
	"slices"

	"lacuna/internal/types"
)

// Bounds returns the count as the bounds of an int8.
func (c Count) Bounds() Bounds {
	if c.Max == Unbounded {
		return Range(types.NewInt(c.Min), types.Null)
	}
	return Range(types.NewInt(c.Min), types.NewInt(c.Max))
}

// CountWithin is the inverse of Count.Bounds.
func CountWithin(b Bounds) Count {
	if b.High.IsNull() {
		return Count{Min: b.Low.Int(), Max: Unbounded}
	}
	return Count{Min: b.Low.Int(), Max: b.High.Int()}
}

type shift int64

func (s shift) Apply(args []Bounds) Bounds {
	return CountWithin(args[0]).Plus(Exactly(int64(s))).Bounds()
}

// Plus adds n to a value that is a count.
func Plus(count Value, n int64) Value {
	if n == 0 {
		return count
	}
	return Derive(shift(n), count)
}

// CountRule is count.
func CountRule(shares []Share) Bounds { return totalCount(shares).Bounds() }

// Hull returns the bounds of any one value, which is NULL if there may be none.
func Hull(shares []Share) Bounds {
	hull := nothing
	for _, share := range shares {
		hull = hull.Hull(share.Bounds)
	}
	hull.OrNull = totalCount(shares).Min == 0
	return hull
}

// MinRule is min: no more than any value that must be there.
func MinRule(shares []Share) Bounds {
	bounds := Hull(shares)
	for _, share := range shares {
		if share.Count.Min > 0 && compareHighs(share.Bounds, bounds) < 0 {
			bounds.High, bounds.HighOpen = share.Bounds.High, share.Bounds.HighOpen
		}
	}
	return bounds
}

// MaxRule is max: no less than any value that must be there.
func MaxRule(shares []Share) Bounds {
	bounds := Hull(shares)
	for _, share := range shares {
		if share.Count.Min > 0 && compareLows(share.Bounds, bounds) > 0 {
			bounds.Low, bounds.LowOpen = share.Bounds.Low, share.Bounds.LowOpen
		}
	}
	return bounds
}

// CountDistinctRule is count(DISTINCT).
func CountDistinctRule(shares []Share) Bounds {
	// At least as many as there are intervals that must be there and don't meet.
	// Taking them in order of their ends finds the most.
	var count Count
	var last Bounds
	for _, share := range sortedBy(shares, compareHighs) {
		if share.Count.Min > 0 && (count.Min == 0 || !last.Overlaps(share.Bounds)) {
			count.Min, last = count.Min+1, share.Bounds
		}
	}
	// At most, in each cluster of intervals that meet, its values or its room.
	cluster, values := nothing, int64(0)
	points := map[string]bool{}
	for _, share := range sortedBy(shares, compareLows) {
		if !cluster.Overlaps(share.Bounds) {
			count.Max = addCounts(count.Max, min(values, cluster.Size()))
			cluster, values = nothing, 0
			clear(points)
		}
		cluster = cluster.Hull(share.Bounds)
		if share.Bounds.isPoint() {
			key := string(share.Bounds.Low.AppendKey(nil))
			if points[key] {
				continue
			}
			points[key] = true
		}
		values = addCounts(values, min(share.Count.Max, share.Bounds.Size()))
	}
	count.Max = addCounts(count.Max, min(values, cluster.Size()))
	return count.Bounds()
}

// Distinct returns rule over distinct values: a known value counts once, and any
// other may repeat one and so not count at all.
func Distinct(rule Rule) Rule {
	return func(shares []Share) Bounds {
		var distinct []Share
		points := map[string]int{}
		for _, share := range shares {
			if !share.Bounds.isPoint() {
				distinct = append(distinct, Share{Bounds: share.Bounds, Count: Count{Max: min(share.Count.Max, share.Bounds.Size())}})
				continue
			}
			key := string(share.Bounds.Low.AppendKey(nil))
			at, seen := points[key]
			if !seen {
				at, points[key] = len(distinct), len(distinct)
				distinct = append(distinct, Share{Bounds: share.Bounds, Count: Count{Max: 1}})
			}
			distinct[at].Count.Min = max(distinct[at].Count.Min, min(share.Count.Min, 1))
		}
		bounds := rule(distinct)
		bounds.OrNull = totalCount(shares).Min == 0
		return bounds
	}
}

func sortedBy(shares []Share, compare func(a, b Bounds) int) []Share {
	if len(shares) < 2 {
		return shares
	}
	sorted := slices.Clone(shares)
	slices.SortStableFunc(sorted, func(a, b Share) int { return compare(a.Bounds, b.Bounds) })
	return sorted
}

// side is the low or the high end of bounds. Each rule is written for the low
// end, and side turns it round for the high.
type side bool

const (
	lowSide  side = false
	highSide side = true
)

func (s side) of(b Bounds) types.Value {
	if s == highSide {
		return b.High
	}
	return b.Low
}

// beyond reports whether a lies further to this side than b.
func (s side) beyond(a, b types.Value) bool {
	if s == highSide {
		return types.Compare(a, b) > 0
	}
	return types.Compare(a, b) < 0
}

// outermostFirst orders intervals by how far they reach to this side.
func (s side) outermostFirst(a, b Bounds) int {
	if s == highSide {
		return compareHighs(b, a)
	}
	return compareLows(a, b)
}

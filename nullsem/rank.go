package nullsem

import (
	"cmp"
	"slices"
	"sort"

	"lacuna/internal/types"
)

// maxRankedPairwise is the size up to which a row's place is kept as a term over the other rows.
const maxRankedPairwise = 32

// SortKey is one term of an ORDER BY, over a row's values.
type SortKey struct {
	Column                 int
	Descending, NullsFirst bool
}

// Limit returns what is left of rows when each world sorts them, ties in the
// order given, and keeps the places [from, to).
//
// A row's place lies between the number of rows that must come before it and
// the number that may. Comparing each row's earliest and latest possible keys
// gives both numbers for all rows in one sort.
func Limit(rows []Row, keys []SortKey, from, to int64) []Row {
	earliest, latest := newRanking(rows, keys, lowSide), newRanking(rows, keys, highSide)
	var kept []Row
	for i, row := range rows {
		before := Count{Min: latest.countBefore(earliest, i).Min, Max: earliest.countBefore(latest, i).Max}
		if earliest.compare(i, latest, i) < 0 && before.Max != Unbounded {
			before.Max -= row.Count().Max
		}
		all := keptOf(row.Members(), before, from, to)
		ok := all.Max > 0
		switch {
		case !ok || all == row.Members():
		case row.IsSingle() && len(rows) <= maxRankedPairwise:
			row, ok = row.Where(placedWithin(rows, i, keys, from, to))
		case row.Slots > 1:
			row, ok = row.Where(Perhaps())
		default:
			copies := keptOf(row.Count(), before, from, to)
			row = row.Detach()
			if copies.Min > 0 || copies.Max > 1 {
				row.Present = True
			}
			row, ok = row.WithCopies(copies)
		}
		if ok {
			kept = append(kept, row)
		}
	}
	return kept
}

// keptOf returns how many of a row's own members fall in the places [from, to).
func keptOf(own, before Count, from, to int64) Count {
	kept := Count{Min: own.Min, Max: own.Max}
	if to != Unbounded {
		kept = Count{Min: min(own.Min, to-before.Max), Max: min(own.Max, to-max(before.Min, from))}
	}
	if reach := addCounts(before.Max, own.Max); reach != Unbounded {
		kept.Max = min(kept.Max, reach-from)
	}
	return Count{Min: max(0, max(0, kept.Min)-max(0, from-before.Min)), Max: max(0, kept.Max)}
}

// placedWithin is the condition that the single row i has a place in [from, to).
func placedWithin(rows []Row, i int, keys []SortKey, from, to int64) Value {
	var before Input
	for j, other := range rows {
		if j == i {
			continue
		}
		precedes := Exact(types.NewBool(j < i))
		for _, key := range slices.Backward(keys) {
			a, b := other.Values[key.Column], rows[i].Values[key.Column]
			precedes = Or(key.precedes(a, b), And(Same(a, b), precedes))
		}
		if other, ok := other.Where(precedes); ok {
			before.Add(other, True)
		}
	}
	place := before.Unestimated(CountRule)
	return And(Compare(Greater|Equal, place, Exact(types.NewInt(from))), Compare(Less, place, Exact(types.NewInt(to))))
}

func (k SortKey) precedes(a, b Value) Value {
	relation, byNull := Less, And(Not(IsNull(a)), IsNull(b))
	if k.Descending {
		relation = Greater
	}
	if k.NullsFirst {
		byNull = And(IsNull(a), Not(IsNull(b)))
	}
	return Or(IsTrue(Compare(relation, a, b)), byNull)
}

// edge is the earliest or latest place of one key. Its tier is -2 or 2 for NULL,
// -1 or 1 for no bound, and 0 for a value; nudge moves an open bound inward.
type edge struct {
	tier, nudge int
	value       types.Value
}

func (k SortKey) edge(b Bounds, s side) edge {
	outward := -1
	if s == highSide {
		outward = 1
	}
	nullTier := 2
	if k.NullsFirst {
		nullTier = -2
	}
	if b.NoValue || b.OrNull && nullTier == 2*outward {
		return edge{tier: nullTier}
	}
	bound, open := b.Low, b.LowOpen
	if k.Descending != bool(s) {
		bound, open = b.High, b.HighOpen
	}
	switch {
	case bound.IsNull():
		return edge{tier: outward}
	case open:
		return edge{value: bound, nudge: -outward}
	}
	return edge{value: bound}
}

// ranking is the rows sorted by their earliest keys, or by their latest.
type ranking struct {
	keys  []SortKey
	edges [][]edge
	order []int
	// counts[n] is how many members the first n rows in order have.
	counts []Count
}

func newRanking(rows []Row, keys []SortKey, s side) *ranking {
	r := &ranking{keys: keys, edges: make([][]edge, len(rows)), order: make([]int, len(rows)), counts: make([]Count, 1, len(rows)+1)}
	for i, row := range rows {
		r.order[i] = i
		for _, key := range keys {
			r.edges[i] = append(r.edges[i], key.edge(Narrow(row.Values[key.Column], row.Present), s))
		}
	}
	slices.SortFunc(r.order, func(i, j int) int { return r.compare(i, r, j) })
	for n, i := range r.order {
		r.counts = append(r.counts, r.counts[n].Plus(rows[i].Count()))
	}
	return r
}

// compare orders row i of r against row j of other.
func (r *ranking) compare(i int, other *ranking, j int) int {
	for k, key := range r.keys {
		a, b := r.edges[i][k], other.edges[j][k]
		byValue := types.Compare(a.value, b.value)
		if key.Descending {
			byValue = -byValue
		}
		if order := cmp.Or(cmp.Compare(a.tier, b.tier), byValue, cmp.Compare(a.nudge, b.nudge)); order != 0 {
			return order
		}
	}
	return cmp.Compare(i, j)
}

// countBefore counts the members of the rows of r that come before row j of other.
func (r *ranking) countBefore(other *ranking, j int) Count {
	return r.counts[sort.Search(len(r.order), func(n int) bool { return r.compare(r.order[n], other, j) >= 0 })]
}

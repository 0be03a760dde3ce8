package nullsem

import (
	"cmp"
	"slices"
	"sort"

	"lacuna/internal/lists"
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
	if slices.ContainsFunc(rows, func(row Row) bool { return row.Unwatched != nil }) {
		return limitUnwatched(rows, keys, from, to)
	}
	var kept []Row
	c := newContest(rows, keys, from, to)
	for i := range rows {
		if row, ok := c.keep(i, c.before(i)); ok {
			kept = append(kept, row)
		}
	}
	return kept
}

// limitUnwatched ranks the rows twice. Making the cut is a condition, which a row
// may fail once the phantoms take their places.
func limitUnwatched(rows []Row, keys []SortKey, from, to int64) (kept []Row) {
	var own, phantoms []Row
	var blame Blame
	for _, row := range rows {
		switch blame = blame.Union(row.UnwatchedBlame()); {
		case row.IsStranger():
			kept = append(kept, row)
		case row.IsPhantom():
			phantoms = append(phantoms, row)
		default:
			own = append(own, row)
		}
	}
	all := slices.Concat(own, phantoms)
	widened := lists.Map(all, Row.Widened)
	narrow, wide := newContest(own, keys, from, to), newContest(widened, keys, from, to)
	for i, row := range all {
		wideBefore := wide.before(i)
		mayMakeIt := keptOf(row.Members(), wideBefore, from, to)
		if i < len(own) {
			before := narrow.before(i)
			moves := before != wideBefore || slices.ContainsFunc(keys, func(key SortKey) bool { return row.IsWiderAt(key.Column) })
			if made, ok := narrow.keep(i, before); ok && moves && mayMakeIt != row.Members() {
				kept = append(kept, made.AsFrail(blame))
			} else if ok {
				kept = append(kept, made)
			}
			if !moves || keptOf(row.Members(), before, from, to) == row.Members() {
				continue
			}
			row = row.AsPhantom(blame)
		}
		if mayMakeIt.Max > 0 {
			if row.Slots == 1 {
				row.Copies = row.Copies.AtMost(Exactly(mayMakeIt.Max))
			}
			kept = append(kept, row)
		}
	}
	return kept
}

// contest is rows that compete for the places [from, to).
type contest struct {
	rows             []Row
	keys             []SortKey
	from, to         int64
	earliest, latest *ranking
}

func newContest(rows []Row, keys []SortKey, from, to int64) contest {
	return contest{rows, keys, from, to, newRanking(rows, keys, lowSide), newRanking(rows, keys, highSide)}
}

// before counts the members that come before row i.
func (c contest) before(i int) Count {
	before := Count{Min: c.latest.countBefore(c.earliest, i).Min, Max: c.earliest.countBefore(c.latest, i).Max}
	if c.earliest.compare(i, c.latest, i) < 0 && before.Max != Unbounded {
		before.Max -= c.rows[i].Count().Max
	}
	return before
}

// keep returns what is left of row i, and whether anything may be.
func (c contest) keep(i int, before Count) (Row, bool) {
	row := c.rows[i]
	switch all := keptOf(row.Members(), before, c.from, c.to); {
	case all.Max == 0 || all == row.Members():
		return row, all.Max > 0
	case row.IsSingle() && len(c.rows) <= maxRankedPairwise:
		return row.Where(placedWithin(c.rows, i, c.keys, c.from, c.to))
	case row.Slots > 1:
		return row.Where(Perhaps())
	}
	copies := keptOf(row.Count(), before, c.from, c.to)
	row = row.Detach()
	row.Capped = row.Capped || row.Copies.Max == Unbounded
	if copies.Min > 0 || copies.Max > 1 {
		row.Present = True
	}
	return row.WithCopies(copies)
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

// MustPrecede reports whether a row with values a sorts before one with values b in every world.
func MustPrecede(a, b []Value, keys []SortKey) bool {
	precedes := False
	for _, key := range slices.Backward(keys) {
		precedes = Or(key.precedes(a[key.Column], b[key.Column]), And(Same(a[key.Column], b[key.Column]), precedes))
	}
	return Decide(precedes).MustBeTrue()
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
	return cmp.Or(r.compareKeys(i, other, j), cmp.Compare(i, j))
}

// compareKeys is compare, but leaves ties.
func (r *ranking) compareKeys(i int, other *ranking, j int) int {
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
	return 0
}

// countBefore counts the members of the rows of r that come before row j of other.
func (r *ranking) countBefore(other *ranking, j int) Count {
	return r.counts[sort.Search(len(r.order), func(n int) bool { return r.compare(r.order[n], other, j) >= 0 })]
}

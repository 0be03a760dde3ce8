package threeval

import (
	"slices"
	"sort"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

// windowMember is a doubtful row of a window.
type windowMember struct {
	nullsem.Row
	place int
	// loose is the first of the order's keys that is not exact, or -1. Chain is that of its value.
	loose int
	chain int64
}

// newWindowMember refuses a row whose place turns on anything unknown but its time.
func newWindowMember(slot nullsem.Row, partition, order []nullsem.SortKey) (windowMember, error) {
	inexact := func(key nullsem.SortKey) bool { return !slot.Values[key.Column].IsExact() }
	member := windowMember{loose: slices.IndexFunc(order, inexact)}
	if member.loose >= 0 {
		v := slot.Values[order[member.loose].Column]
		if member.chain = v.Chain(); !v.FollowsFromTime() {
			return member, notKnown("its order")
		}
	}
	if slices.ContainsFunc(partition, inexact) {
		return member, notKnown("its partition")
	}
	return member, nil
}

// sortsAs returns what the member prints as, with a bound for a key that has no estimate.
func (m *windowMember) sortsAs(keys []nullsem.SortKey) []types.Value {
	row := nullsem.ShownValues(m.Values, nil)
	for _, key := range keys {
		if row[key.Column].IsNull() {
			row[key.Column] = m.Values[key.Column].Bounds().High
		}
	}
	return row
}

// placeDoubts says which of a window's places, in order, are not the same in every world.
type placeDoubts struct {
	// optional lists those whose rows may be absent or repeated, and loose those whose keys are not exact.
	optional, loose []int
	// swaps are the ranges of places, apart, within which rows may come in another order.
	swaps []swap
	// starts lists where partitions begin, and then the number of rows.
	starts []int
	// unsure[n] is how many of the first n places are optional or in a swap.
	unsure []int32
}

// swap is the places [from, to], and that of a member which may lie anywhere among them.
type swap struct{ from, to, member int }

func newPlaceDoubts(sorted *vector.Batch, members []windowMember, partition, order []nullsem.SortKey) (d placeDoubts) {
	// chainFrom[i] is the first of the neighbours that are of member i's chain.
	chainFrom := make([]int, len(members))
	for i := range members {
		m := &members[i]
		if !m.Count().IsExact() {
			d.optional = append(d.optional, m.place)
		}
		if m.loose >= 0 {
			d.loose = append(d.loose, m.place)
		}
		if chainFrom[i] = m.place; i > 0 && m.chain > 0 && members[i-1].chain == m.chain && members[i-1].place == m.place-1 {
			chainFrom[i] = chainFrom[i-1]
		}
	}
	if len(d.optional) == 0 && len(d.loose) == 0 {
		return d
	}
	for place := range sorted.Len {
		if place == 0 || !sameKeys(sorted, place-1, place, partition) {
			d.starts = append(d.starts, place)
		}
	}
	d.starts = append(d.starts, sorted.Len)
	for i := range members {
		if members[i].loose < 0 {
			continue
		}
		from, to := d.rivalsOf(sorted, &members[i], members[:i-(members[i].place-chainFrom[i])], order)
		// Slots of one channel keep their order.
		if last := i + to - members[i].place; from < to && (last >= len(members) || members[last].place != to || chainFrom[last] > from) {
			d.swaps = append(d.swaps, swap{from, to, members[i].place})
		}
	}
	d.finish(sorted.Len)
	return d
}

func sameKeys(rows *vector.Batch, a, b int, keys []nullsem.SortKey) bool {
	return !slices.ContainsFunc(keys, func(key nullsem.SortKey) bool {
		return types.Compare(rows.Cols[key.Column].Value(a), rows.Cols[key.Column].Value(b)) != 0
	})
}

// rivalsOf returns the places of the rows that a member may change places with, and its own.
// Earlier are the members before it, up to the neighbours that are of its chain.
func (d *placeDoubts) rivalsOf(sorted *vector.Batch, m *windowMember, earlier []windowMember, order []nullsem.SortKey) (from, to int) {
	start, end := d.partitionOf(m.place)
	column := order[m.loose].Column
	bounds := m.Values[column].Bounds()
	meets := func(place int, other nullsem.Bounds) bool {
		return sameKeys(sorted, place, m.place, order[:m.loose]) && !bounds.Intersect(other).IsEmpty()
	}
	within := func(place int) bool { return meets(place, nullsem.Only(sorted.Cols[column].Value(place))) }
	from = start + sort.Search(m.place-start, func(n int) bool { return within(start + n) })
	to = m.place + sort.Search(end-m.place, func(n int) bool { return !within(m.place + 1 + n) })
	// Two estimates may each lie outside the other's bounds, though the bounds overlap.
	for j := len(earlier) - 1; j >= 0 && earlier[j].place >= start && meets(earlier[j].place, earlier[j].Values[column].Bounds()); j-- {
		from = min(from, earlier[j].place)
	}
	return from, to
}

// finish joins the swaps that overlap, and counts the places in doubt.
func (d *placeDoubts) finish(rows int) {
	slices.SortFunc(d.swaps, func(a, b swap) int { return a.from - b.from })
	joined := d.swaps[:0]
	for _, next := range d.swaps {
		if last := len(joined) - 1; last >= 0 && next.from <= joined[last].to {
			joined[last].to = max(joined[last].to, next.to)
		} else {
			joined = append(joined, next)
		}
	}
	d.swaps, d.unsure = joined, make([]int32, rows+1)
	for _, place := range d.optional {
		d.unsure[place+1] = 1
	}
	for _, s := range d.swaps {
		for place := s.from; place <= s.to; place++ {
			d.unsure[place+1] = 1
		}
	}
	for place := range rows {
		d.unsure[place+1] += d.unsure[place]
	}
}

// partitionOf returns the first and last place of the partition that has one.
func (d *placeDoubts) partitionOf(place int) (first, last int) {
	next := sort.SearchInts(d.starts, place+1)
	return d.starts[next-1], d.starts[next] - 1
}

// reaching returns the place of a member whose presence or order may change which rows a call sees from some place.
func (d *placeDoubts) reaching(call *windowCall, place int, plain []types.Value) (member int, found bool) {
	if d.starts == nil {
		return 0, false
	}
	start, end := d.partitionOf(place)
	from, to, frame := start, end, call.Frame
	// An aggregate's bounds allow for a row that may be absent, unless that moves the frame's edge.
	counts, slides := true, frame.Start.Offset != nil || frame.End.Offset != nil
	switch {
	case call.Func.Reach == builtin.ReachOffset:
		offset := offsetOf(call, plain)
		from, to, slides = max(min(place, place+offset), start), min(max(place, place+offset), end), false
	case call.Func.Reach == builtin.ReachPrefix:
		to, slides = place, false
	case call.Func.Kind == builtin.KindWindow:
	default:
		if counts = slides && frame.Unit != plan.FrameRange || frame.Exclude != plan.ExcludeNone; !counts && frame.Start.Kind == plan.UnboundedPreceding && frame.End.Kind == plan.UnboundedFollowing {
			return 0, false
		}
		if first, last := plain[call.own+1], plain[call.own+2]; !first.IsNull() && frame.Exclude == plan.ExcludeNone {
			from, to = min(int(first.Int()), place), max(int(last.Int()), place)
		}
	}
	if at := sort.SearchInts(d.optional, from); counts && at < len(d.optional) && d.optional[at] <= to {
		return d.optional[at], true
	}
	if slides && frame.Unit == plan.FrameRange {
		from, to = max(from-1, start), min(to+1, end)
		if at := sort.SearchInts(d.loose, from); at < len(d.loose) && d.loose[at] <= to {
			return d.loose[at], true
		}
	}
	at := sort.Search(len(d.swaps), func(i int) bool { return d.swaps[i].to >= from })
	if at < len(d.swaps) && d.swaps[at].from <= to {
		return d.swaps[at].member, true
	}
	return 0, false
}

// offsetOf returns how many places on a lag or a lead looks, from a row of the plain window.
func offsetOf(call *windowCall, plain []types.Value) int {
	offset := 1
	if len(call.Args) > 1 {
		offset = int(plain[call.args+1].Int())
	}
	return offset * call.Func.Direction
}

// sureIn returns how many of the places [from, to] have the same row in every world.
func (d *placeDoubts) sureIn(from, to int) int64 {
	return int64(to+1-from) - int64(d.unsure[to+1]-d.unsure[from])
}

func (d *placeDoubts) isSwapped(place int) bool {
	at := sort.Search(len(d.swaps), func(i int) bool { return d.swaps[i].to >= place })
	return at < len(d.swaps) && d.swaps[at].from <= place
}

package engine

import (
	"slices"

	"lacuna/kmon/internal/graph"
	"lacuna/kmon/internal/monitor"
	"lacuna/kmon/internal/synopsis"
)

// edge is a graph.Edge with the constraints on its partner that can end the holder's wait.
type edge struct {
	graph.Edge
	holder, partner *input
	reverse         *edge
	// onward lists the partner's edges by other keys. A tuple that comes on one of those
	// reaches the holder through the partner.
	onward []*edge
	// wait is RIDS on a many-one join and CA on any other. Either may be nil.
	wait  *monitor.Constraint
	order *monitor.Order
	// mark is the holder's column of marks, if there is a wait. A mark is the partner's count
	// of arrivals when the tuple came, or when it last met a partner, and whether it has.
	mark int

	keys  synopsis.Keys
	pairs synopsis.Pairs
}

const (
	metFlag   = 1 << 31
	countMask = metFlag - 1
)

func (e *Engine) evicts() bool { return len(e.options.Constraints) > 0 && e.query.Pinned == "" }

// addEdges finds the constraints that could be of use.
func (e *Engine) addEdges() {
	if !e.evicts() {
		return
	}
	allowed := func(kind monitor.Kind) bool { return slices.Contains(e.options.Constraints, string(kind)) }
	for _, declared := range e.query.Edges {
		x := &edge{Edge: declared, holder: e.inputs[declared.Holder], partner: e.inputs[declared.Partner]}
		e.edges, x.holder.held = append(e.edges, x), append(x.holder.held, x)
		if !x.holder.IsStream() || !x.partner.IsStream() {
			continue
		}
		if x.ManyOne && allowed(monitor.RIDS) {
			x.wait = &monitor.Constraint{Kind: monitor.RIDS}
		} else if allowed(monitor.CA) {
			x.wait = &monitor.Constraint{Kind: monitor.CA}
		}
		if x.wait != nil {
			x.mark = x.holder.marks
			x.holder.marks++
		}
		if x.Ordered >= 0 && allowed(monitor.OA) {
			x.order = monitor.NewOrder()
		}
	}
	for _, x := range e.edges {
		for _, next := range x.partner.held {
			if next.partner == x.holder {
				x.reverse = next
			} else if x.partner.Indexes[next.HolderIndex].Key != x.partner.Indexes[x.PartnerIndex].Key {
				x.onward = append(x.onward, next)
			}
		}
	}
}

// monitor shows the constraints the tuples that have arrived in the store, from first on.
func (in *input) monitor(first int) error {
	rows, before := in.store.Rows, in.arrivals
	in.arrivals += int64(rows.Len - first)
	for _, x := range in.held {
		key := in.Indexes[x.HolderIndex].Columns
		if order := x.reverse.order; order != nil && !in.engine.loading {
			order.Arrive(rows.Cols[key[x.reverse.Ordered]].Ints[first:], rows.Cols[0].Ints[first:], in.arrivals, in.from)
		}
		if x.wait != nil {
			marks := in.store.Marks[x.mark][first:]
			for i := range marks {
				marks[i] = uint32(x.partner.arrivals) & countMask
			}
		} else if x.reverse.wait == nil {
			continue
		}
		x.keys.Of(rows, key, first, rows.Len)
		err := x.partner.store.Match(x.PartnerIndex, &x.keys, &x.pairs, func() error {
			x.meet(first, before)
			return in.engine.options.Scope.Env.Context.Err()
		})
		if clear(x.keys.Columns); err != nil {
			return err
		}
	}
	return nil
}

// meet marks both sides of x.pairs: the holder's new tuples, which start at row first and
// follow so many arrivals, and the partner's that were waiting for them.
func (x *edge) meet(first int, arrivals int64) {
	if x.wait != nil {
		marks := x.holder.store.Marks[x.mark][first:]
		for _, sought := range x.pairs.Sought {
			marks[sought] |= metFlag
		}
		x.observe(0)
	}
	back := x.reverse
	if back.wait == nil {
		return
	}
	marks, longest := x.partner.store.Marks[back.mark], uint32(0)
	for i, row := range x.pairs.Rows {
		now := uint32(arrivals) + uint32(x.pairs.Sought[i]) + 1
		// RIDS is about the wait for the first partner, and CA about that for each one after.
		if met := marks[row]&metFlag != 0; met == (back.wait.Kind == monitor.CA) {
			longest = max(longest, (now-marks[row])&countMask)
		}
		marks[row] = now | metFlag
	}
	back.observe(int64(longest))
}

func (x *edge) observe(distance int64) {
	if !x.holder.engine.loading {
		x.wait.Observe(distance)
	}
}

// isClosed reports whether a tuple of the holder expects no more partners, and names the
// constraint that says so, unless it needs none.
func (x *edge) isClosed(row int32) (bool, *monitor.Constraint) {
	if !x.partner.IsStream() {
		return true, nil // a table seldom changes
	}
	store := x.holder.store
	if x.wait != nil {
		mark := store.Marks[x.mark][row]
		met, waited := mark&metFlag != 0, int64((uint32(x.partner.arrivals)-mark)&countMask)
		if met && x.wait.Kind == monitor.RIDS {
			return true, nil
		}
		if (met || x.wait.Kind == monitor.RIDS) && waited > x.wait.K && x.wait.Holds(x.partner.arrivals) {
			return true, x.wait
		}
	}
	if x.order != nil && x.order.Passed(store.Rows.Cols[x.holder.Indexes[x.HolderIndex].Columns[x.Ordered]].Ints[row]) {
		return true, &x.order.Constraint
	}
	return false, nil
}

package engine

import (
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/monitor"
	"lacuna/kmon/internal/synopsis"
)

const (
	// A store is swept when it has grown by a third and minSweep, so sweeping costs a constant for each tuple.
	minSweep = 32
	// maxVisits bounds the search through one tuple's partners.
	maxVisits = 64
)

// sweep drops what has expired, and evicts what no tuple to come is expected to join.
func (e *Engine) sweep() {
	for _, x := range e.edges {
		if x.wait != nil {
			x.wait.Tick(x.partner.arrivals)
		}
		if x.order != nil {
			x.order.Tick(x.partner.arrivals)
		}
	}
	for _, in := range e.inputs {
		if in.store != nil && in.store.Rows.Len >= in.sweepAt {
			in.sweep()
		}
	}
}

func (in *input) sweep() {
	e, store := in.engine, in.store
	evicts := in.IsStream() && e.evicts() && !e.suspended()
	kept := make([]int32, 0, store.Rows.Len)
	var evicted []int32
	var v verdict
	for row := range int32(store.Rows.Len) {
		v.visits, v.reasons = 0, v.reasons[:0]
		switch {
		case !store.Live(row):
		case evicts && v.isDone(in.held, row, 1<<in.id):
			evicted = append(evicted, row)
			for _, reason := range v.reasons {
				reason.Evictions++
			}
		default:
			kept = append(kept, row)
		}
	}
	for rows := range slices.Chunk(evicted, vector.BatchRows) {
		in.evict(rows)
	}
	store.Compact(kept)
	in.sweepAt = len(kept) + len(kept)/3 + minSweep
}

// verdict is the search for a reason to keep one tuple.
type verdict struct {
	visits  int
	reasons []*monitor.Constraint
}

// isDone reports whether a tuple expects no more partners on any of its edges, and nor do
// the partners that it has, away from the inputs that the search came through.
func (v *verdict) isDone(edges []*edge, row int32, through uint64) bool {
	for _, x := range edges {
		if through&(1<<x.Partner) != 0 {
			continue
		}
		closed, reason := x.isClosed(row)
		if !closed || len(x.onward) > 0 && !v.partnersAreDone(x, row, through|1<<x.Partner) {
			return false
		}
		if reason != nil && !slices.Contains(v.reasons, reason) {
			v.reasons = append(v.reasons, reason)
		}
	}
	return true
}

func (v *verdict) partnersAreDone(x *edge, row int32, through uint64) bool {
	done := true
	x.keys.Of(x.holder.store.Rows, x.holder.Indexes[x.HolderIndex].Columns, int(row), int(row)+1)
	x.partner.store.Find(x.PartnerIndex, &x.keys, 0, func(partner int32) bool {
		v.visits++
		done = v.visits <= maxVisits && v.isDone(x.onward, partner, through)
		return done
	})
	return done
}

// evict puts tuples on the trail of each of their keys.
func (in *input) evict(rows []int32) {
	e, stored := in.engine, in.store.Rows
	times := lists.Pick(nil, stored.Cols[0].Ints, rows)
	for _, index := range in.Indexes {
		var keys synopsis.Keys
		for c, column := range index.Columns {
			keys.Columns = append(keys.Columns, vector.New(stored.Cols[column].Type))
			keys.Columns[c].AppendRows(stored.Cols[column], rows)
		}
		keys.Hash(len(rows))
		e.trails[index.Key].Add(&keys, times, in.id, in.Range.Microseconds())
	}
	e.Evicted += int64(len(rows))
	for _, row := range rows {
		if in.store.States[row] == synopsis.Unknown {
			in.no++
		}
	}
}

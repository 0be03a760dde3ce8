package threeval

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/physical"
)

// However many readings a gap hides, the steps x - lag(x) through it add up to the one step across it.
// So where only the sum of the steps is asked for, and the gap lies in one group, each lost
// reading is given a step of 0, and the reading after them takes its lag from the one before them.

// noteSteps finds the calls of lag whose results an aggregate uses only so, and notes what decides the sum that a step goes to.
func (b *builder) noteSteps(n *plan.Aggregate) {
	below, inline := physical.BelowProjections(n.Input)
	groups := lists.Map(plan.Refs(n.Keys), inline)
	if filter, ok := below.(*plan.Filter); ok {
		var under func(plan.Expr) plan.Expr
		above := inline
		below, under = physical.BelowProjections(filter.Input)
		inline, groups = func(e plan.Expr) plan.Expr { return under(above(e)) }, lists.Map(append(groups, filter.Cond), under)
	}
	window, ok := below.(*plan.Window)
	if !ok {
		return
	}
	for _, call := range n.Calls {
		if call.Filter != nil {
			groups = append(groups, inline(call.Filter))
		}
	}
	if all := (&plan.And{Terms: groups}); eval.IsVolatile(all) || plan.HasSubquery(all) ||
		len(plan.UsedColumns(window.Columns(), groups)) > len(plan.UsedColumns(window.Input.Columns(), groups)) {
		return
	}
	for _, lag := range window.Calls {
		usedOtherwise := func(call plan.AggregateCall) bool {
			inputs := lists.Map(call.Inputs(), inline)
			return plan.FreeColumns(&plan.And{Terms: inputs}).Has(lag.Output.ID) && (call.Func.Name != "sum" || call.Distinct || len(inputs) > 1 || !isStep(inputs[0], lag))
		}
		if lag.Func.Reach == builtin.ReachOffset && lag.Func.Direction < 0 && len(lag.Args) == 1 && !slices.ContainsFunc(n.Calls, usedOtherwise) {
			b.state.steps[lag.Output.ID] = groups
		}
	}
}

func isStep(e plan.Expr, lag plan.WindowCall) bool {
	minus, isCall := e.(*plan.Call)
	x, isColumn := lag.Args[0].(*plan.Ref)
	return isCall && isColumn && minus.Func.Shape == builtin.Difference && x.Type().IsNumber() &&
		placeOfRef(minus.Args[0], []plan.Column{x.Column}) == 0 && placeOfRef(minus.Args[1], []plan.Column{lag.Output}) == 0
}

// bridge finds the runs of doubtful rows that such a call may pass over, and sets the places that lags then come from.
func (w *windowing) bridge(call *windowCall) {
	call.bridged = map[int]int{}
	before, partition := -1, w.ranks()[:len(w.node.Partition)]
	for place := range w.sorted.Len {
		if _, doubtful := w.doubtful[place]; doubtful || w.doubts.isSwapped(place) {
			continue
		}
		if before >= 0 && place > before+1 && w.doubts.sureIn(before, place) <= int64(place-before) && sameKeys(w.sorted, before, place, partition) &&
			w.addUp(call, before, place) {
			for at := before + 1; at < place; at++ {
				call.bridged[at], call.bridged[place] = at, before
			}
		}
		before = place
	}
}

// addUp reports whether the steps between two places all have a value, and go to one sum.
func (w *windowing) addUp(call *windowCall, from, to int) bool {
	var group []byte
	for place := from; place <= to; place++ {
		row := w.rowAt(place)
		if row.Values[call.args].MayBeNull() || row.Unwatched != nil {
			return false
		} else if place == from {
			continue
		}
		// A key may fail on a row that the query would have left out first.
		keys, _, err := call.groups.compute(row)
		if err != nil || !nullsem.AllExact(keys.values) {
			return false
		}
		if key := nullsem.AppendKey(nil, keys.values); place == from+1 {
			group = key
		} else if !slices.Equal(key, group) {
			return false
		}
	}
	return true
}

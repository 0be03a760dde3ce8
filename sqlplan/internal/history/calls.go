package history

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/functions"
)

// lowerCalls rewrites the aggregates of history queries into what threeval runs.
func (r *rewriter) lowerCalls(node plan.Node) plan.Node {
	node = plan.Map(node, r.lowerCalls, func(e plan.Expr) plan.Expr { return plan.MapSubqueries(e, r.lowerCalls) })
	switch n := node.(type) {
	case *plan.Aggregate:
		for i := range n.Calls {
			switch call := &n.Calls[i]; {
			case call.Func.Kind != builtin.KindHistoryAggregate:
			case call.Distinct:
				r.fail(sqlerr.Unsupported("DISTINCT in %s", call.Func.Name))
			case functions.Of(call.Func).Rewrite != nil:
				call.Func, call.Args = functions.Of(call.Func).Rewrite(call.Args)
			default:
				n.Input = r.timeCall(call, n.Input)
			}
		}
	case *plan.Window:
		for i := range n.Calls {
			if call := &n.Calls[i]; functions.Of(call.Func).Rewrite != nil {
				call.Func, call.Args = functions.Of(call.Func).Rewrite(call.Args)
			}
		}
	}
	return node
}

// timeCall makes an aggregate over time, such as duration_where, one of the slots for which
// its condition holds, and returns input with the columns that describe them.
func (r *rewriter) timeCall(call *plan.AggregateCall, input plan.Node) plan.Node {
	cond := call.Args[0]
	with, slot := r.withSlot(input, plan.FreeColumns(cond))
	if slot == nil {
		r.fail(sqlerr.Unsupported("%s of a condition that is not about the readings of one stream", call.Func.Name).
			WithHint("Use it directly over the stream, before any other grouping, as in %s(temp > 8).", call.Func.Name))
		return input
	}
	if call.Filter != nil {
		cond = &plan.And{Terms: []plan.Expr{call.Filter, cond}}
	}
	call.Filter, call.Args, call.OrderBy = cond, plan.Refs(slot), nil
	return with
}

var slotSources = []int{plan.SlotChannel, plan.SlotFrom, plan.SlotUntil}

// withSlot adds to node the slot columns of the one stream that the given columns
// come from. It returns no columns if there is no such stream.
func (r *rewriter) withSlot(node plan.Node, about plan.ColumnSet) (plan.Node, []plan.Column) {
	switch n := node.(type) {
	case *plan.Scan:
		if n.Relation.Stream == nil || n.Rollup != nil {
			return node, nil
		}
		if at := slices.Index(n.Source, slotSources[0]); at >= 0 {
			return node, n.Output[at:]
		}
		scan := *n
		slot := []plan.Column{r.IDs.NewColumn("slot_channel", types.Int8), r.IDs.NewColumn("slot_from", types.Int8), r.IDs.NewColumn("slot_until", types.Int8)}
		scan.Output, scan.Source = slices.Concat(n.Output, slot), slices.Concat(n.Source, slotSources)
		return &scan, slot
	case *plan.Project:
		below := plan.ColumnSet{}
		for i, column := range n.Output {
			if about.Has(column.ID) {
				below = plan.Union(below, plan.FreeColumns(n.Exprs[i]))
			}
		}
		input, slot := r.withSlot(n.Input, below)
		if slot == nil || plan.Position(n.Output, slot[0].ID) >= 0 {
			return node, slot
		}
		return &plan.Project{Input: input, Output: slices.Concat(n.Output, slot), Exprs: slices.Concat(n.Exprs, plan.Refs(slot))}, slot
	case *plan.Join:
		return r.joinWithSlot(n, about)
	case *plan.Filter, *plan.Sort, *plan.Window, *plan.Materialize:
		var slot []plan.Column
		mapped := plan.MapInputs(node, func(input plan.Node) (with plan.Node) {
			with, slot = r.withSlot(input, about)
			return with
		})
		return mapped, slot
	}
	return node, nil
}

func (r *rewriter) joinWithSlot(n *plan.Join, about plan.ColumnSet) (plan.Node, []plan.Column) {
	left, right := plan.ReadsStream(n.Left), plan.ReadsStream(n.Right) && n.Kind != plan.SemiJoin && n.Kind != plan.AntiJoin
	if left && right {
		left, right = about.Overlaps(plan.SetOf(n.Left.Columns())), about.Overlaps(plan.SetOf(n.Right.Columns()))
	}
	join := *n
	var slot []plan.Column
	switch {
	case left && !right:
		join.Left, slot = r.withSlot(n.Left, about)
	case right && !left:
		join.Right, slot = r.withSlot(n.Right, about)
	}
	return &join, slot
}

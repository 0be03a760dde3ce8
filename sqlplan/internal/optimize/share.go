package optimize

import (
	"slices"

	"lacuna/internal/plan"
)

// ShareCalls returns an aggregate that makes equal calls once, and computes once an argument that several take.
// It is for generated plans, which are full of both.
func ShareCalls(n *plan.Aggregate, ids *plan.IDs) plan.Node {
	shared, results := &plan.Aggregate{Input: n.Input, Keys: n.Keys}, plan.Refs(n.Keys)
	for _, call := range n.Calls {
		if len(filterOf(call)) == 0 {
			call.Filter = nil
		}
		at := slices.IndexFunc(shared.Calls, func(other plan.AggregateCall) bool { return sameCall(call, other) })
		if at < 0 {
			at, shared.Calls = len(shared.Calls), append(shared.Calls, call)
		}
		results = append(results, shared.Calls[at].Output.Ref())
	}
	if shareArguments(shared, ids); len(shared.Calls) == len(n.Calls) {
		return shared
	}
	return &plan.Project{Input: shared, Output: n.Columns(), Exprs: results}
}

func sameCall(a, b plan.AggregateCall) bool {
	return a.Func.Function == b.Func.Function && a.Output.Type == b.Output.Type && a.Distinct == b.Distinct && slices.Equal(a.OrderBy, b.OrderBy) &&
		slices.EqualFunc(a.Args, b.Args, same) && slices.EqualFunc(filterOf(a), filterOf(b), same)
}

func filterOf(call plan.AggregateCall) []plan.Expr {
	if call.Filter == nil {
		return nil
	}
	return conjuncts(call.Filter)
}

// shareArguments leaves alone the calls with a filter, since a row that it leaves out must raise no error.
func shareArguments(n *plan.Aggregate, ids *plan.IDs) {
	var seen, repeated []plan.Expr
	for _, call := range n.Calls {
		for _, arg := range call.Args {
			if _, isRef := arg.(*plan.Ref); isRef || plan.Is[*plan.Const](arg) || call.Filter != nil {
				continue
			}
			if !includes(seen, arg) {
				seen = append(seen, arg)
			} else if !includes(repeated, arg) {
				repeated = append(repeated, arg)
			}
		}
	}
	if len(repeated) == 0 {
		return
	}
	below := &plan.Project{Input: n.Input, Exprs: repeated}
	for _, arg := range repeated {
		below.Output = append(below.Output, ids.NewColumn("argument", arg.Type()))
	}
	for i := range n.Calls {
		call := &n.Calls[i]
		call.Args = slices.Clone(call.Args)
		for j, arg := range call.Args {
			if at := slices.IndexFunc(repeated, func(e plan.Expr) bool { return same(e, arg) }); at >= 0 {
				call.Args[j] = below.Output[at].Ref()
			}
		}
	}
	kept := plan.UsedColumns(n.Input.Columns(), n.Reads())
	n.Input, below.Output, below.Exprs = below, append(below.Output, kept...), append(below.Exprs, plan.Refs(kept)...)
}

// Package distribute runs parts of a query on the nodes that own its readings.
//
// Rule puts an exchange above each part of a plan that can run at the owners. That part, a
// fragment, is a chain of operators over one stream's scan. Build makes the exchange's operator,
// which sends the fragment to each owner and gathers their rows. Serve is the owner's side.
//
// Only what an owner will run just as this node would is sent. The rest of the plan stays here.
package distribute

import (
	"math"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/history"
	"lacuna/sqlplan/internal/physical"
)

// Rule returns physical.Options.Distribute for a statement on a node of a cluster.
func Rule(env *builtin.Env) plan.Rewriter {
	return func(node plan.Node) plan.Node {
		if !canSendEnv(env) {
			return node
		}
		return distribute(node)
	}
}

// distribute goes from the top, so that each fragment is as large as it can be.
func distribute(node plan.Node) plan.Node {
	if whole := exchangeWhole(node); whole != nil {
		return whole
	}
	var split plan.Node
	switch n := node.(type) {
	case *history.Label:
		split = exchangeLabel(n)
	case *plan.OverTime:
		// It reads its own scan, wherever the channels are.
		return n
	case *plan.Scan:
		split = splitScan(n)
	case *plan.Project:
		split = narrowScan(n, n.Input, n.Exprs)
	case *plan.Aggregate:
		if split = splitAggregate(n); split == nil {
			split = narrowScan(n, n.Input, n.Reads())
		}
	case *plan.Limit:
		if split = splitLimit(n); split == nil && n.Count != nil && len(n.Ties) == 0 {
			split = plan.MapInputs(n, belowProjections)
		}
	case *plan.DistinctOn:
		split = splitDistinctOn(n)
	}
	if split != nil {
		return split
	}
	return plan.MapInputs(node, distribute)
}

// belowProjections keeps here the projections under a limit, which must not be computed for later rows: those might raise errors.
func belowProjections(node plan.Node) plan.Node {
	if _, ok := node.(*plan.Project); ok {
		return plan.MapInputs(node, belowProjections)
	}
	return distribute(node)
}

// The functions below return nil where they do not apply.

func exchangeWhole(node plan.Node) plan.Node {
	if p := physical.PartitioningOf(node); p != nil {
		return exchange(node, p.Scan, 0)
	}
	return nil
}

// exchange runs a chain of nodes at the owners, less the last few of its scan's residual conditions.
// This node chooses the channels and the times, so the conditions on those need not be sent.
func exchange(node plan.Node, scan *plan.Scan, omitted int) plan.Node {
	access := physical.NewScan(scan)
	sent := access.Residual[:len(access.Residual)-omitted]
	return newExchange(withConditions(node, slices.Concat(access.Channels, access.Times, sent)), withConditions(node, sent))
}

// withConditions returns a chain of nodes with other conditions in its scan.
func withConditions(node plan.Node, conds []plan.Expr) plan.Node {
	if n, ok := node.(*plan.Scan); ok {
		return plan.Edit(n, func(scan *plan.Scan) { scan.Filter = conds })
	}
	return plan.MapInputs(node, func(input plan.Node) plan.Node { return withConditions(input, conds) })
}

func withInput(node, input plan.Node) plan.Node {
	if input == nil {
		return nil
	}
	return plan.MapInputs(node, func(plan.Node) plan.Node { return input })
}

// newExchange turns the fragment's parameters and outer columns into parameters of its own, and encodes it.
func newExchange(input, fragment plan.Node) plan.Node {
	x, outer := &physical.Exchange{Input: input}, plan.OuterColumns(fragment)
	param := func(e plan.Expr) plan.Expr {
		x.Params = append(x.Params, e)
		return &plan.Param{Index: len(x.Params) - 1, Of: e.Type()}
	}
	var inExpr func(plan.Expr) plan.Expr
	inExpr = func(e plan.Expr) plan.Expr {
		if ref, isRef := e.(*plan.Ref); plan.Is[*plan.Param](e) || isRef && outer.Has(ref.Column.ID) {
			return param(e)
		}
		return plan.MapArgs(e, inExpr)
	}
	var inNode plan.Rewriter
	inNode = func(node plan.Node) plan.Node { return plan.Map(node, inNode, inExpr) }
	if limit, ok := fragment.(*plan.Limit); ok && limit.Count != nil && limit.Offset == nil && !plan.HasSubquery(limit.Count) {
		// Such a count is always computed, so it can be computed here, where rowsRead exists.
		x.Fragment = &plan.Limit{Input: inNode(limit.Input), Count: param(limit.Count), Ties: limit.Ties}
	} else {
		x.Fragment = inNode(fragment)
	}
	var ok bool
	if x.Encoded, ok = encodePlan(x.Fragment); !ok {
		return nil
	}
	return x
}

// exchangeLabel has the owners label their own rows. Otherwise the label
// stays here, and the plans that it makes for its sure rows are distributed.
func exchangeLabel(n *history.Label) plan.Node {
	if physical.PartitionedScan(n) == nil {
		return nil
	}
	return newExchange(n, n.Input)
}

// splitScan keeps here the first condition that can't be sent, and those after it, which it may guard against an error.
func splitScan(n *plan.Scan) plan.Node {
	conds := physical.NewScan(n).Residual
	first := slices.IndexFunc(conds, func(cond plan.Expr) bool { return !canSend(cond) })
	if n.Relation.Stream == nil || n.Rollup != nil || first < 0 {
		return nil
	}
	return withInput(&plan.Filter{Cond: plan.AllOf(conds[first:])}, exchange(n, n, len(conds)-first))
}

// narrowScan leaves at the owners the columns that only a scan's conditions use, below a node that stays here.
func narrowScan(node, input plan.Node, used []plan.Expr) plan.Node {
	columns := plan.UsedColumns(input.Columns(), used)
	if _, isScan := input.(*plan.Scan); !isScan || len(columns) == len(input.Columns()) {
		return nil
	}
	return withInput(node, exchangeWhole(&plan.Project{Input: input, Output: columns, Exprs: plan.Refs(columns)}))
}

// splitAggregate has each owner send the states of a partial aggregate, which a final one merges here.
func splitAggregate(n *plan.Aggregate) plan.Node {
	p := physical.PartitioningOf(n.Input)
	if p == nil {
		return nil
	}
	partial, final := &plan.Aggregate{Input: n.Input, Keys: n.Keys}, &plan.Aggregate{Keys: n.Keys}
	for i, call := range n.Calls {
		f := call.Func
		if len(call.OrderBy) > 0 || f.KeepsRows() || call.Distinct && !f.Idempotent {
			return nil
		}
		// No statement hands out negative ids, and these columns end at the final aggregate.
		state := plan.Column{ID: plan.ColumnID(-2 - i), Name: f.Name + "_state", Type: types.Bytea}
		partial.Calls = append(partial.Calls, plan.AggregateCall{Output: state, Func: builtin.Partial(f), Args: call.Args, Filter: call.Filter})
		final.Calls = append(final.Calls, plan.AggregateCall{Output: call.Output, Func: builtin.Final(f), Args: []plan.Expr{state.Ref()}})
	}
	if final.Input = exchange(partial, p.Scan, 0); final.Input == nil {
		return nil
	}
	final.Input = plan.MapInputs(final.Input, func(input plan.Node) plan.Node {
		return physical.NewAggregate(input.(*plan.Aggregate), physical.Partial)
	})
	return physical.NewAggregate(final, physical.Final)
}

// splitLimit has each owner give only as many rows as could make the cut.
func splitLimit(n *plan.Limit) plan.Node {
	terms := &plan.And{Terms: []plan.Expr{n.Count}}
	if n.Offset != nil {
		terms.Terms = append(terms.Terms, n.Offset)
	}
	if n.Count == nil || len(n.Ties) > 0 || eval.IsVolatile(terms) || plan.HasSubquery(terms) {
		return nil
	}
	if n.Offset == nil {
		return withInput(n, firstRows(n.Input, n.Count))
	}
	return withInput(n, firstRows(n.Input, &plan.Call{Func: rowsRead, Args: terms.Terms}))
}

func firstRows(node plan.Node, count plan.Expr) (first plan.Node) {
	limited := &plan.Limit{Input: node, Count: count}
	if sort, ok := node.(*plan.Sort); ok {
		return resort(sort, limited)
	}
	if p := physical.PartitioningOf(node); p != nil {
		first = exchange(limited, p.Scan, 0)
	}
	if project, ok := node.(*plan.Project); ok && first == nil {
		return withInput(project, firstRows(project.Input, count))
	}
	return first
}

// rowsRead is how many rows a limit reads, given its count and offset. That limit has already refused a negative one.
var rowsRead = builtin.Resolved{ArgTypes: []types.Type{types.Int8, types.Int8}, ResultType: types.Int8, Function: &builtin.Function{
	Name: "rows_read", Args: []types.Type{types.Int8, types.Int8}, Result: types.Int8, TakesNull: true,
	Scalar: func(_ *builtin.Call, args []types.Value) (types.Value, error) {
		if args[0].IsNull() {
			return types.Null, nil
		}
		return types.NewInt(args[0].Int() + min(args[1].Int(), math.MaxInt64-args[0].Int())), nil
	},
}}

// splitDistinctOn chooses among each owner's first rows.
func splitDistinctOn(n *plan.DistinctOn) plan.Node {
	if sort, ok := n.Input.(*plan.Sort); ok {
		return withInput(n, resort(sort, n))
	}
	return nil
}

// resort runs at the owners a node over a sort, and sorts the rows of all owners again.
func resort(sort *plan.Sort, over plan.Node) plan.Node {
	if p := physical.PartitioningOf(sort.Input); p != nil {
		return withInput(sort, exchange(over, p.Scan, 0))
	}
	return nil
}

package exec

import (
	"math"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/fragment"
)

// A plan is cached, and a history query makes plain plans as it is built, so the
// choice of what runs at the owners is made node by node, from the top, as each
// is built or explained. The first node that can go takes all below it along.

// Distributor is an Extension that can run at the owners of its readings.
type Distributor interface {
	// Distributed returns the node that stands for it in a cluster.
	Distributed(q *Query) plan.Node
}

// spread reports whether some readings may lie on other nodes.
func (q *Query) spread() bool { return q.Owners != nil }

// InShare reports whether the query runs for another node, and sees only some of a stream's channels.
func (q *Query) InShare() bool { return q.inShare }

// distributed returns a plan with node's rows that does more at the owners, or nil.
// It is the same plan each time, so that EXPLAIN ANALYZE finds what was measured.
func (q *Query) distributed(node plan.Node) plan.Node {
	if !q.spread() {
		return nil
	}
	if known, ok := q.replaced.Load(node); ok {
		return known.(replacement).Node
	}
	known, _ := q.replaced.LoadOrStore(node, replacement{q.distribute(node)})
	return known.(replacement).Node
}

type replacement struct{ plan.Node }

func (q *Query) distribute(node plan.Node) plan.Node {
	if n, ok := node.(Distributor); ok {
		return n.Distributed(q)
	}
	if whole := q.gatherWhole(node); whole != nil {
		return whole
	}
	switch n := node.(type) {
	case *plan.Scan:
		return q.splitScan(n)
	case *plan.Project:
		return q.narrowScan(n, n.Input, n.Exprs)
	case *plan.Aggregate:
		if merged := q.splitAggregate(n); merged != nil {
			return merged
		}
		return q.narrowScan(n, n.Input, usedBy(n))
	case *plan.Limit:
		return q.splitLimit(n)
	case *plan.DistinctOn:
		return q.splitDistinctOn(n)
	}
	return nil
}

// gatherWhole returns a plan that runs all of node at the owners, or nil.
func (q *Query) gatherWhole(node plan.Node) plan.Node {
	if l := LocalityOf(node); l != nil {
		return q.gather(node, l.Scan, nil)
	}
	return nil
}

// splitScan leaves here the first condition that can't be shipped, and those after
// it, which it may guard against an error.
func (q *Query) splitScan(n *plan.Scan) plan.Node {
	if n.Relation.Stream == nil {
		return nil
	}
	_, _, conds := splitStreamConditions(n)
	first := slices.IndexFunc(conds, func(cond plan.Expr) bool { return !fragment.CanShip(cond) })
	if first < 0 {
		return nil
	}
	rows := q.gather(n, n, conds[first:])
	if rows == nil {
		return nil
	}
	return &plan.Filter{Input: rows, Cond: plan.AllOf(conds[first:])}
}

// narrowScan keeps at the owners the columns that only a scan's conditions use, below a node that stays here.
func (q *Query) narrowScan(node, input plan.Node, used []plan.Expr) plan.Node {
	columns := usedColumns(input.Columns(), used)
	if !isStreamScan(input) || len(columns) == len(input.Columns()) {
		return nil
	}
	rows := q.gatherWhole(&plan.Project{Input: input, Output: columns, Exprs: plan.Refs(columns)})
	if rows == nil {
		return nil
	}
	return withInput(node, rows)
}

func withInput(node, input plan.Node) plan.Node {
	switch n := node.(type) {
	case *plan.Project: // plan.Map would copy its subqueries, whose identity names their results
		return &plan.Project{Input: input, Output: n.Output, Exprs: n.Exprs}
	case *plan.Aggregate:
		return &plan.Aggregate{Input: input, Keys: n.Keys, Calls: n.Calls}
	}
	return plan.Map(node, func(plan.Node) plan.Node { return input }, func(e plan.Expr) plan.Expr { return e })
}

// splitLimit has each owner give only as many rows as could make the cut.
func (q *Query) splitLimit(n *plan.Limit) plan.Node {
	terms := &plan.And{Terms: []plan.Expr{n.Count}}
	if n.Offset != nil {
		terms.Terms = append(terms.Terms, n.Offset)
	}
	if n.Count == nil || len(n.Ties) > 0 || eval.IsVolatile(terms) || len(subqueriesOf(terms)) > 0 {
		return nil
	}
	if first := q.firstAtOwners(n.Input, reach(n)); first != nil {
		return withInput(n, first)
	}
	return nil
}

func (q *Query) firstAtOwners(node plan.Node, count plan.Expr) plan.Node {
	sort, sorted := node.(*plan.Sort)
	l := LocalityOf(node)
	if sorted {
		l = LocalityOf(sort.Input)
	}
	if l != nil {
		if first := q.gather(&plan.Limit{Input: node, Count: count}, l.Scan, nil); first != nil && sorted {
			return withInput(sort, first)
		} else if first != nil {
			return first
		}
	}
	if project, ok := node.(*plan.Project); ok {
		if first := q.firstAtOwners(project.Input, count); first != nil {
			return withInput(project, first)
		}
	}
	return nil
}

// reach is how many rows a Limit reads.
func reach(n *plan.Limit) plan.Expr {
	if n.Offset == nil {
		return n.Count
	}
	// The Limit here refuses a negative term before this is computed.
	return askerCall("rows_read", types.Int8, []plan.Expr{n.Count, n.Offset}, func(args []types.Value) types.Value {
		if args[0].IsNull() {
			return types.Null
		}
		return types.NewInt(args[0].Int() + min(args[1].Int(), math.MaxInt64-args[0].Int()))
	})
}

// askerCall is a call of a function that only this node has, and that sees NULLs.
func askerCall(name string, result types.Type, args []plan.Expr, body func([]types.Value) types.Value) plan.Expr {
	f := &builtin.Function{
		Name: name, Args: typesOfExprs(args), Result: result, TakesNull: true,
		Scalar: func(_ *builtin.Call, values []types.Value) (types.Value, error) { return body(values), nil },
	}
	return &plan.Call{Func: builtin.Resolved{Function: f, ArgTypes: f.Args, ResultType: result}, Args: args}
}

// splitDistinctOn chooses among each owner's first rows.
func (q *Query) splitDistinctOn(n *plan.DistinctOn) plan.Node {
	sort, ok := n.Input.(*plan.Sort)
	if !ok {
		return nil
	}
	if l := LocalityOf(sort.Input); l != nil {
		if firsts := q.gather(n, l.Scan, nil); firsts != nil {
			return withInput(n, withInput(sort, firsts))
		}
	}
	return nil
}

package optimize

import (
	"context"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

func (o *optimizer) decorrelate(node plan.Node) plan.Node {
	switch n := mapInputs(node, o.decorrelate).(type) {
	case *plan.Filter:
		if !plan.HasSubquery(n.Cond) || isVolatile(n.Cond) {
			return n
		}
		nested, plain := lists.Split(conjuncts(n.Cond), plan.HasSubquery)
		input := plan.Filtered(n.Input, plain)
		var rest []plan.Expr
		for _, cond := range nested {
			if o.stopped() {
				return n
			}
			if join := o.semiJoin(input, cond); join != nil {
				input = join
			} else {
				rest = append(rest, cond)
			}
		}
		input, rest = o.joinAggregates(input, rest)
		return exactly(plan.Filtered(input, rest), n.Columns())
	case *plan.Project:
		input, exprs := o.joinAggregates(n.Input, n.Exprs)
		return &plan.Project{Input: input, Output: n.Output, Exprs: exprs}
	default:
		return n
	}
}

// existenceOf strips from a plan what has no bearing on whether it has a row.
func (o *optimizer) existenceOf(node plan.Node) plan.Node {
	switch n := node.(type) {
	case *plan.Project:
		if !slices.ContainsFunc(n.Exprs, isVolatile) {
			return o.existenceOf(n.Input)
		}
	case *plan.Sort:
		return o.existenceOf(n.Input)
	case *plan.Aggregate:
		if len(n.Keys) > 0 {
			return o.existenceOf(n.Input)
		}
	case *plan.Limit:
		if n.Count != nil && n.Offset == nil {
			if count, ok := o.simplify(n.Count).(*plan.Const); ok && count.Value.Int() > 0 {
				return o.existenceOf(n.Input)
			}
		}
	}
	return node
}

// semiJoin returns the semi or anti join that filters left as cond does, or nil.
func (o *optimizer) semiJoin(left plan.Node, cond plan.Expr) plan.Node {
	join := &plan.Join{Kind: plan.SemiJoin, Left: left}
	if not, ok := cond.(*plan.Not); ok {
		join.Kind, cond = plan.AntiJoin, not.Arg
	}
	subquery, ok := cond.(*plan.Subquery)
	if !ok || subquery.Kind != plan.Exists && subquery.Kind != plan.Any || plan.CallsHistory(cond) {
		return nil
	}
	input, row := subquery.Input, plan.SetOf(left.Columns())
	if subquery.Kind == plan.Exists {
		input = o.existenceOf(input)
	}
	if join.Right, join.On = pullUp(o.simplifyAll(input), row); join.Right == nil || plan.SetOf(join.Right.Columns()).Overlaps(row) {
		return nil
	}
	correlated := len(join.On) > 0
	switch test := subquery.Test; {
	case test == nil || !uses(test, row) && !correlated:
		if !correlated {
			return nil // it runs once as it is
		}
	case join.Kind == plan.SemiJoin || neverNull(test, &plan.Join{Left: left, Right: join.Right}):
		join.On = append(join.On, conjuncts(test)...)
	case correlated:
		// NOT IN also fails on a row for which the test is NULL.
		join.On = append(join.On, &plan.Coalesce{Args: []plan.Expr{test, plan.Bool(true)}})
	default:
		return nil // it is hashed once as it is, and minds NULLs
	}
	join.Right = o.decorrelate(join.Right)
	return join
}

// neverNull reports whether e is made of comparisons of NOT NULL columns of node.
func neverNull(e plan.Expr, node plan.Node) bool {
	return !plan.Holds(e, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.And, *plan.Compare:
			return false
		case *plan.Ref:
			scan, column := origin(node, e.Column.ID)
			return scan == nil || !scan.Relation.Columns[column].NotNull
		}
		return true
	})
}

// pullUp takes out of a plan the conditions that use the columns of an outer
// row. The plan that it returns has, after its own columns, those that the
// conditions need. It is nil if the plan uses the row in any other way.
func pullUp(node plan.Node, row plan.ColumnSet) (plan.Node, []plan.Expr) {
	if !plan.OuterColumns(node).Overlaps(row) {
		return node, nil
	}
	correlated := func(e plan.Expr) bool { return uses(e, row) }
	switch n := node.(type) {
	case *plan.Filter:
		if input, pulled := pullUp(n.Input, row); input != nil {
			own, rest := lists.Split(conjuncts(n.Cond), correlated)
			return plan.Filtered(input, rest), append(pulled, own...)
		}
	case *plan.Project:
		input, pulled := pullUp(n.Input, row)
		// Without the conditions, the projection sees rows that it never would have.
		if input == nil || slices.ContainsFunc(n.Exprs, func(e plan.Expr) bool { return correlated(e) || !cannotFail(e) }) {
			break
		}
		output, exprs := slices.Clone(n.Output), slices.Clone(n.Exprs)
		for _, c := range among(input.Columns(), freeColumns(pulled...)) {
			if plan.Position(output, c.ID) < 0 {
				output, exprs = append(output, c), append(exprs, c.Ref())
			}
		}
		return &plan.Project{Input: input, Output: output, Exprs: exprs}, pulled
	case *plan.Join:
		join := *n
		var fromLeft, fromRight, own []plan.Expr
		join.Left, fromLeft = pullUp(n.Left, row)
		join.Right, fromRight = pullUp(n.Right, row)
		own, join.On = lists.Split(conjuncts(n.On...), correlated)
		if join.Left != nil && join.Right != nil && (n.Kind == plan.InnerJoin || n.Kind != plan.FullJoin && len(fromRight)+len(own) == 0) {
			return &join, slices.Concat(fromLeft, fromRight, own)
		}
	}
	return nil, nil
}

// fewOuterRows is the most rows for which running a subquery for each is taken
// to be cheaper than aggregating all its groups.
const fewOuterRows = 4

// joinAggregates replaces, in exprs over input, each correlated scalar aggregate
// by the columns of a left join with that aggregate, grouped.
func (o *optimizer) joinAggregates(input plan.Node, exprs []plan.Expr) (plan.Node, []plan.Expr) {
	if !slices.ContainsFunc(exprs, plan.HasSubquery) || isOrdered(input) || o.rows(input) <= fewOuterRows {
		return input, exprs
	}
	var rewrite func(plan.Expr) plan.Expr
	rewrite = func(e plan.Expr) plan.Expr {
		switch e := e.(type) {
		case *plan.Case, *plan.AnyElement:
			return e
		case *plan.Subquery:
			if join, value := o.joinAggregate(input, e); join != nil {
				input = join
				return value
			}
			return e
		}
		return plan.MapArgs(e, rewrite)
	}
	exprs = slices.Clone(exprs)
	for i, e := range exprs {
		if !plan.CallsHistory(e) {
			exprs[i] = rewrite(e)
		}
	}
	return input, exprs
}

// isOrdered reports whether node's rows come in an order that a join might lose.
func isOrdered(node plan.Node) (ordered bool) {
	switch node.(type) {
	case *plan.Sort, *plan.History:
		return true
	case *plan.Aggregate, *plan.SetOp:
		return false
	}
	plan.Visit(node, func(input plan.Node) { ordered = ordered || isOrdered(input) }, func(plan.Expr) {})
	return ordered
}

// joinAggregate returns the join for one subquery and its value over the join, or nil.
func (o *optimizer) joinAggregate(left plan.Node, subquery *plan.Subquery) (plan.Node, plan.Expr) {
	if subquery.Kind != plan.Scalar || isVolatile(subquery) {
		return nil, nil
	}
	node, row := o.simplifyAll(subquery.Input), plan.SetOf(left.Columns())
	value := plan.Expr(node.Columns()[0].Ref())
	for p, ok := node.(*plan.Project); ok; p, ok = node.(*plan.Project) {
		if slices.ContainsFunc(p.Exprs, plan.HasSubquery) || size(value) > inlinedSize {
			return nil, nil
		}
		node, value = p.Input, define(p.Output, p.Exprs).inline(value)
	}
	aggregate, ok := node.(*plan.Aggregate)
	if !ok || len(aggregate.Keys) > 0 || usedBy(aggregate).Overlaps(row) {
		return nil, nil
	}
	input, conds := pullUp(aggregate.Input, row)
	if len(conds) == 0 || plan.SetOf(input.Columns()).Overlaps(row) {
		return nil, nil
	}
	grouped, inner := &plan.Aggregate{Input: o.decorrelate(input), Calls: aggregate.Calls}, plan.SetOf(input.Columns())
	for _, cond := range conds {
		key, ok := groupKey(cond, inner)
		if !ok || isChannelOfHistory(input, key) && !plan.HasNode(left, plan.IsStreamScan) {
			return nil, nil
		}
		if plan.Position(grouped.Keys, key.ID) < 0 {
			grouped.Keys = append(grouped.Keys, key)
		}
	}
	results := definitions{}
	for _, call := range aggregate.Calls {
		empty, ok := valueOverNoRows(call)
		if !ok {
			return nil, nil
		}
		if !empty.IsNull() {
			results[call.Output.ID] = &plan.Coalesce{Args: []plan.Expr{call.Output.Ref(), &plan.Const{Value: empty, Of: call.Output.Type}}}
		}
	}
	return &plan.Join{Kind: plan.LeftJoin, Left: left, Right: grouped, On: conds, OfScalar: true}, results.inline(value)
}

// isChannelOfHistory reports whether a column is a key of a stream inside a history query.
// Missing readings may decide whether its group exists, and a join would then make two
// candidates of a row that is certain. Looking up each row's channel is cheap.
func isChannelOfHistory(node plan.Node, column plan.Column) bool {
	scan, source := origin(node, column.ID)
	return scan != nil && scan.Window != nil && slices.Contains(scan.Relation.Stream.Key, source)
}

// groupKey returns the inner column that cond equates with something of the outer row alone.
func groupKey(cond plan.Expr, inner plan.ColumnSet) (plan.Column, bool) {
	c, ok := cond.(*plan.Compare)
	if !ok || c.Op != plan.Eq || plan.CallsHistory(c) {
		return plan.Column{}, false
	}
	side, other := c.Left, c.Right
	if uses(other, inner) {
		side, other = other, side
	}
	if ref, ok := side.(*plan.Ref); ok && inner.Has(ref.Column.ID) && !uses(other, inner) {
		return ref.Column, true
	}
	return plan.Column{}, false
}

// valueOverNoRows is not ok for a call that might fail on a group that no outer row asks for.
func valueOverNoRows(call plan.AggregateCall) (types.Value, bool) {
	if call.Func.Kind != builtin.KindAggregate || !cannotFail(&plan.And{Terms: call.Args}) || call.Filter != nil && !cannotFail(call.Filter) {
		return types.Null, false
	}
	env := &builtin.Env{Context: context.Background(), Style: types.DefaultStyle()}
	accumulator := call.Func.NewAccumulator(&builtin.Call{Resolved: call.Func, Env: env})
	accumulator.Grow(1)
	value, err := accumulator.Result(0)
	return value, err == nil
}

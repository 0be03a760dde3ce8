package optimize

import (
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/plan"
)

func (o *optimizer) pushConditions(node plan.Node) plan.Node { return o.push(node, nil) }

// push returns node filtered by conds, none of them volatile. A condition that
// was already below is always tested before one that comes from above, since it
// may guard against the other's errors.
func (o *optimizer) push(node plan.Node, conds []plan.Expr) plan.Node {
	if o.stopped() {
		return plan.Filtered(node, conds)
	}
	if slices.ContainsFunc(conds, plan.Is[*plan.Const]) { // false or NULL, since conjuncts drops true
		return &plan.Values{Output: node.Columns()}
	}
	if len(conds) > 0 && o.hides(node) {
		if telling, mute := lists.Split(conds, func(cond plan.Expr) bool { return MayTell(cond, node) }); len(telling) > 0 {
			return plan.Filtered(o.push(node, mute), telling)
		}
	}
	switch n := node.(type) {
	case *plan.Filter:
		volatile, own := lists.Split(conjuncts(n.Cond), isVolatile)
		if len(volatile) > 0 {
			return plan.Filtered(o.push(n.Input, own), append(volatile, conds...))
		}
		return o.push(n.Input, append(own, conds...))
	case *plan.Scan:
		above, inside := lists.Split(conds, plan.HasSubquery)
		scan := *n
		scan.Filter = slices.Concat(n.Filter, inside)
		return plan.Filtered(&scan, above)
	case *plan.Project:
		return o.pushThroughProject(n, conds)
	case *plan.Join:
		return o.pushIntoJoin(n, conds)
	case *plan.SetOp:
		return o.pushIntoSetOp(n, conds)
	case *plan.Sort:
		return &plan.Sort{Input: o.push(n.Input, conds), Keys: n.Keys}
	case *plan.ProjectSet:
		return o.pushThrough(n, conds, n.Input.Columns())
	case *plan.OverTime:
		return o.pushIntoOverTime(n, conds)
	case *plan.Window:
		return o.pushThrough(n, conds, n.Partition)
	case *plan.DistinctOn:
		return o.pushThrough(n, conds, n.Keys)
	case *plan.Aggregate:
		if len(n.Keys) > 0 {
			return o.pushThrough(n, conds, n.Keys)
		}
	}
	return plan.Filtered(mapInputs(node, o.pushConditions), conds)
}

// pushThrough moves below n the conditions that use none of its columns but keys.
func (o *optimizer) pushThrough(n plan.Node, conds []plan.Expr, keys []plan.Column) plan.Node {
	others := plan.SetOf(n.Columns())
	for _, key := range keys {
		delete(others, key.ID)
	}
	if _, groups := n.(*plan.Aggregate); !groups && len(conds) > 0 && scansHistory(n) {
		// An outer value may be unknown, and would leave it open which rows a window sees.
		own := plan.SetOf(n.Columns())
		for id, column := range plan.FreeColumns(&plan.And{Terms: conds}) {
			if !own.Has(id) {
				others[id] = column
			}
		}
	}
	above, below := lists.Split(conds, func(cond plan.Expr) bool {
		return uses(cond, others) || plan.CallsHistory(cond) || plan.HasSubquery(cond)
	})
	return plan.Filtered(mapInputs(n, func(input plan.Node) plan.Node { return o.push(input, below) }), above)
}

// pushIntoOverTime gives the scan the conditions on the key, the node's own among them, which choose channels.
func (o *optimizer) pushIntoOverTime(n *plan.OverTime, conds []plan.Expr) plan.Node {
	scan, _ := n.Input.(*plan.Scan)
	varying := plan.Union(plan.SetOf(scan.Output), plan.SetOf(n.Output))
	for _, key := range scan.KeyColumns() {
		delete(varying, key.ID)
	}
	stays := func(cond plan.Expr) bool { return uses(cond, varying) }
	own, onKey := lists.Split(conjuncts(n.Conds...), stays)
	above, onKey := lists.Split(append(onKey, conds...), func(cond plan.Expr) bool { return stays(cond) || plan.HasSubquery(cond) || plan.CallsHistory(cond) })
	if slices.ContainsFunc(onKey, plan.Is[*plan.Const]) {
		return &plan.Values{Output: n.Output}
	}
	return plan.Filtered(plan.Edit(n, func(c *plan.OverTime) { c.Input, c.Conds = o.push(scan, onKey), own }), above)
}

func scansHistory(node plan.Node) bool {
	return plan.HasNode(node, func(n plan.Node) bool { scan, ok := n.(*plan.Scan); return ok && scan.Window != nil })
}

// inlinedSize bounds a condition that is pushed through a projection: stacked
// projections that each use a column twice would otherwise double it at each.
const inlinedSize = 1000

func (o *optimizer) pushThroughProject(n *plan.Project, conds []plan.Expr) plan.Node {
	var above, below []plan.Expr
	if len(conds) > 0 {
		sources := define(n.Output, n.Exprs)
		for _, cond := range conds {
			if !sources.canInline(cond) {
				above = append(above, cond)
			} else if inlined := sources.inline(cond); size(inlined) > max(inlinedSize, size(cond)+inlinedSize/10) {
				above = append(above, cond)
			} else {
				below = append(below, conjuncts(o.simplify(inlined))...)
			}
		}
	}
	return plan.Filtered(&plan.Project{Input: o.push(n.Input, below), Output: n.Output, Exprs: n.Exprs}, above)
}

func size(e plan.Expr) (nodes int) {
	plan.Walk(e, func(plan.Expr) bool { nodes++; return true })
	return nodes
}

func (o *optimizer) pushIntoSetOp(n *plan.SetOp, conds []plan.Expr) plan.Node {
	above, below := lists.Split(conds, func(cond plan.Expr) bool {
		return plan.HasSubquery(cond) || n.Kind != plan.UnionAll && plan.CallsHistory(cond)
	})
	return plan.Filtered(mapInputs(n, func(input plan.Node) plan.Node {
		sources := define(n.Output, plan.Refs(input.Columns()))
		return o.push(input, lists.Map(below, sources.inline))
	}), above)
}

func (o *optimizer) pushIntoJoin(n *plan.Join, conds []plan.Expr) plan.Node {
	join := *n
	left, right := plan.SetOf(n.Left.Columns()), plan.SetOf(n.Right.Columns())
	join.On, join.Lateral = conjuncts(n.On...), n.Lateral && plan.OuterColumns(n.Right).Overlaps(left)
	needsLeft := slices.ContainsFunc(conds, func(cond plan.Expr) bool { return RejectsNulls(cond, left) })
	needsRight := slices.ContainsFunc(conds, func(cond plan.Expr) bool { return RejectsNulls(cond, right) })
	switch {
	case n.Kind == plan.LeftJoin && needsRight, n.Kind == plan.FullJoin && needsLeft && needsRight:
		join.Kind = plan.InnerJoin
	case n.Kind == plan.FullJoin && needsLeft:
		join.Kind = plan.LeftJoin
	case n.Kind == plan.FullJoin && needsRight && !join.Lateral:
		return exactly(o.push(&plan.Join{Kind: plan.LeftJoin, Left: n.Right, Right: n.Left, On: n.On}, conds), n.Columns())
	}
	switch {
	case join.Kind == plan.FullJoin:
		return plan.Filtered(mapInputs(&join, o.pushConditions), conds)
	case isPlainInner(&join):
		return o.pushIntoRegion(&join, conds)
	}
	above, toLeft := lists.Split(conds, func(cond plan.Expr) bool { return uses(cond, right) })
	if join.Kind == plan.InnerJoin && !slices.ContainsFunc(join.On, isVolatile) {
		join.On, above = append(join.On, above...), nil
	}
	var toRight []plan.Expr
	join.On, toRight = lists.Split(join.On, func(cond plan.Expr) bool { return uses(cond, left) || isVolatile(cond) })
	join.Left = o.push(n.Left, toLeft)
	if !join.Lateral {
		for _, cond := range o.implied(slices.Concat(facts(join.Left), join.On, toRight), plan.Union(left, right)) {
			if !uses(cond, left) {
				toRight = append(toRight, cond)
			}
		}
	}
	join.Right = o.push(n.Right, toRight)
	return plan.Filtered(&join, above)
}

// pushIntoRegion gives each input of a tree of inner joins its own conditions,
// and leaves the others on the top join, for orderJoins to place.
func (o *optimizer) pushIntoRegion(n *plan.Join, conds []plan.Expr) plan.Node {
	r := regionOf(n)
	conds = append(r.conds, conds...)
	conds = append(conds, o.implied(conds, r.columns)...)
	own, shared := make([][]plan.Expr, len(r.inputs)), []plan.Expr(nil)
	for _, cond := range conds {
		switch inputs := r.inputsOf(cond); len(inputs) {
		case 0:
			own[0] = append(own[0], cond)
		case 1:
			own[inputs[0]] = append(own[inputs[0]], cond)
		default:
			shared = append(shared, cond)
		}
	}
	joined := o.push(r.inputs[0], own[0])
	for i, input := range r.inputs[1:] {
		joined = &plan.Join{Left: joined, Right: o.push(input, own[i+1])}
	}
	joined.(*plan.Join).On = shared
	return joined
}

// RejectsNulls reports whether cond can't be true when all of columns are NULL.
func RejectsNulls(cond plan.Expr, columns plan.ColumnSet) bool {
	if plan.CallsHistory(cond) {
		return false
	}
	switch e := cond.(type) {
	case *plan.And:
		return slices.ContainsFunc(e.Terms, func(term plan.Expr) bool { return RejectsNulls(term, columns) })
	case *plan.Or:
		return !slices.ContainsFunc(e.Terms, func(term plan.Expr) bool { return !RejectsNulls(term, columns) })
	case *plan.Not:
		if test, ok := e.Arg.(*plan.IsNull); ok {
			return isNullWith(test.Arg, columns)
		}
	}
	return isNullWith(cond, columns)
}

// isNullWith reports whether e is NULL when all of columns are.
func isNullWith(e plan.Expr, columns plan.ColumnSet) bool {
	switch e := e.(type) {
	case *plan.Ref:
		return columns.Has(e.Column.ID)
	case *plan.Call:
		return !e.Func.TakesNull && slices.ContainsFunc(e.Args, func(arg plan.Expr) bool { return isNullWith(arg, columns) })
	case *plan.Compare:
		return e.Op != plan.Same && (isNullWith(e.Left, columns) || isNullWith(e.Right, columns))
	case *plan.Not:
		return isNullWith(e.Arg, columns)
	case *plan.In:
		return len(e.List) > 0 && isNullWith(e.Arg, columns)
	}
	return false
}

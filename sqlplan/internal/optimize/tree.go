package optimize

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// mapNode is plan.Map, with a History as a leaf.
func mapNode(n plan.Node, input func(plan.Node) plan.Node, expr func(plan.Expr) plan.Expr) plan.Node {
	if _, ok := n.(*plan.History); ok {
		return n
	}
	return plan.Map(n, input, expr)
}

func mapInputs(n plan.Node, input func(plan.Node) plan.Node) plan.Node {
	if _, ok := n.(*plan.Values); ok {
		return n // it may be long, and has no inputs
	}
	return mapNode(n, input, func(e plan.Expr) plan.Expr { return e })
}

// exactly returns a node with just the given columns of n, in that order.
func exactly(n plan.Node, columns []plan.Column) plan.Node {
	if slices.Equal(n.Columns(), columns) {
		return n
	}
	return &plan.Project{Input: n, Output: columns, Exprs: plan.Refs(columns)}
}

// conjuncts splits conditions at their ANDs, and leaves out those that are simply true.
func conjuncts(conds ...plan.Expr) []plan.Expr {
	var terms []plan.Expr
	for _, cond := range conds {
		if and, ok := cond.(*plan.And); ok {
			terms = append(terms, conjuncts(and.Terms...)...)
		} else if !isBool(cond, true) {
			terms = append(terms, cond)
		}
	}
	return terms
}

func among(columns []plan.Column, set plan.ColumnSet) []plan.Column {
	return lists.Filter(columns, func(c plan.Column) bool { return set.Has(c.ID) })
}

func freeColumns(exprs ...plan.Expr) plan.ColumnSet { return plan.FreeColumns(&plan.And{Terms: exprs}) }

func uses(e plan.Expr, columns plan.ColumnSet) bool { return plan.FreeColumns(e).Overlaps(columns) }

// isVolatile looks into subqueries too.
func isVolatile(e plan.Expr) bool { return plan.HoldsDeep(e, plan.IsVolatileCall) }

func isBool(e plan.Expr, b bool) bool {
	c, ok := e.(*plan.Const)
	return ok && !c.Value.IsNull() && c.Value.Bool() == b
}

func isRefTo(e plan.Expr, c plan.Column) bool {
	ref, ok := e.(*plan.Ref)
	return ok && ref.Column.ID == c.ID
}

// definitions says what some columns are computed from. It leaves out those that only pass through.
type definitions map[plan.ColumnID]plan.Expr

func define(columns []plan.Column, exprs []plan.Expr) definitions {
	d := definitions{}
	for i, c := range columns {
		if !isRefTo(exprs[i], c) {
			d[c.ID] = exprs[i]
		}
	}
	return d
}

// canInline reports whether e may be rewritten by inline. Nothing volatile and
// no subquery is copied, and the plan of a subquery is never changed.
func (d definitions) canInline(e plan.Expr) bool {
	return !plan.Holds(e, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Ref:
			source := d[e.Column.ID]
			return source != nil && (plan.HasSubquery(source) || isVolatile(source))
		case *plan.Subquery:
			for id := range plan.OuterColumns(e.Input) {
				if d[id] != nil {
					return true
				}
			}
		}
		return false
	})
}

func (d definitions) inline(e plan.Expr) plan.Expr { return plan.Substitute(e, d) }

// same reports whether two expressions certainly have the same value.
func same(a, b plan.Expr) bool {
	switch a := a.(type) {
	case *plan.Const:
		b, ok := b.(*plan.Const)
		return ok && (a == b || a.Of == b.Of && a.Value.Rep() != types.RepObject && a.Value == b.Value)
	case *plan.Param:
		b, ok := b.(*plan.Param)
		return ok && *a == *b
	case *plan.Call:
		b, ok := b.(*plan.Call)
		return ok && a.Func.Function == b.Func.Function && a.Type() == b.Type() &&
			a.Func.Volatility != builtin.Volatile && slices.EqualFunc(a.Args, b.Args, same)
	case *plan.Compare:
		if b, ok := b.(*plan.Compare); ok && a.Op == eval.Mirror(b.Op) && same(a.Left, b.Right) && same(a.Right, b.Left) {
			return true
		}
	}
	return plan.Alike(a, b, same)
}

func includes(exprs []plan.Expr, e plan.Expr) bool {
	return slices.ContainsFunc(exprs, func(other plan.Expr) bool { return same(e, other) })
}

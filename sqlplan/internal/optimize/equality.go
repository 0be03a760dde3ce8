package optimize

import (
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
)

// implied returns the new conditions that follow from conds by carrying a test
// of one column against constants to the columns that it equals. Anything that
// uses none of the given columns counts as constant.
func (o *optimizer) implied(conds []plan.Expr, columns plan.ColumnSet) []plan.Expr {
	equals := map[plan.ColumnID][]plan.Column{}
	for _, cond := range conds {
		if a, b, ok := equatedColumns(cond); ok && columns.Has(a.ID) && columns.Has(b.ID) {
			equals[a.ID], equals[b.ID] = append(equals[a.ID], b), append(equals[b.ID], a)
		}
	}
	if len(equals) == 0 {
		return nil
	}
	var found []plan.Expr
	for _, cond := range conds {
		column, test := constantTest(cond, columns)
		if test == nil {
			continue
		}
		class := []plan.Column{column}
		for i := 0; i < len(class) && !o.stopped(); i++ {
			for _, other := range equals[class[i].ID] {
				if plan.Position(class, other.ID) >= 0 {
					continue
				}
				class = append(class, other)
				if carried := test(other); !includes(conds, carried) && !includes(found, carried) {
					found = append(found, carried)
				}
			}
		}
	}
	return found
}

func equatedColumns(cond plan.Expr) (a, b plan.Column, ok bool) {
	if c, isCompare := cond.(*plan.Compare); isCompare && c.Op == plan.Eq {
		left, leftOK := c.Left.(*plan.Ref)
		right, rightOK := c.Right.(*plan.Ref)
		if leftOK && rightOK {
			return left.Column, right.Column, true
		}
	}
	return a, b, false
}

// constantTest returns the column that cond compares with constants, and a
// function that makes the same test of another; or nil.
func constantTest(cond plan.Expr, columns plan.ColumnSet) (plan.Column, func(plan.Column) plan.Expr) {
	varies := func(e plan.Expr) bool {
		return uses(e, columns) || plan.HasSubquery(e) || isVolatile(e) || plan.CallsHistory(e)
	}
	switch e := cond.(type) {
	case *plan.Compare:
		op, side, other := e.Op, e.Left, e.Right
		if !uses(side, columns) {
			op, side, other = eval.Mirror(op), other, side
		}
		if ref, ok := side.(*plan.Ref); ok && op != plan.Same && op != plan.Ne && !varies(other) {
			return ref.Column, func(c plan.Column) plan.Expr { return &plan.Compare{Op: op, Left: c.Ref(), Right: other} }
		}
	case *plan.In:
		if ref, ok := e.Arg.(*plan.Ref); ok && !slices.ContainsFunc(e.List, varies) {
			return ref.Column, func(c plan.Column) plan.Expr { return &plan.In{Arg: c.Ref(), List: e.List} }
		}
	}
	return plan.Column{}, nil
}

// facts returns conditions that hold for every row of node, and use no column that it hides.
func facts(node plan.Node) []plan.Expr {
	var known []plan.Expr
	hidden := plan.ColumnSet{}
	switch n := node.(type) {
	case *plan.Scan:
		return n.Filter
	case *plan.Filter:
		return slices.Concat(facts(n.Input), conjuncts(n.Cond))
	case *plan.Join:
		switch n.Kind {
		case plan.FullJoin:
			return nil
		case plan.InnerJoin:
			return slices.Concat(facts(n.Left), facts(n.Right), n.On)
		}
		return facts(n.Left)
	case *plan.Project:
		renamed := definitions{}
		known, hidden = facts(n.Input), plan.SetOf(n.Input.Columns())
		for i, e := range n.Exprs {
			if ref, ok := e.(*plan.Ref); ok && hidden.Has(ref.Column.ID) {
				renamed[ref.Column.ID] = n.Output[i].Ref()
			}
		}
		_, known = lists.Split(known, plan.HasSubquery)
		for i, fact := range known {
			known[i] = renamed.inline(fact)
		}
	case *plan.Aggregate:
		if len(n.Keys) > 0 {
			known, hidden = facts(n.Input), plan.SetOf(n.Input.Columns())
		}
	}
	for _, c := range node.Columns() {
		delete(hidden, c.ID)
	}
	_, known = lists.Split(known, func(fact plan.Expr) bool { return uses(fact, hidden) })
	return known
}

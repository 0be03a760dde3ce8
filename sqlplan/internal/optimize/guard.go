package optimize

import (
	"slices"

	"lacuna/internal/plan"
)

// hides reports whether a node may drop rows that the author of a condition above it must not learn of.
func (o *optimizer) hides(node plan.Node) bool {
	if !o.guarded {
		return false
	}
	switch n := node.(type) {
	case *plan.Project, *plan.Sort, *plan.Aggregate, *plan.Window:
		return false
	case *plan.Scan:
		if n.Rollup == nil && len(n.Filter) == 0 {
			return false
		}
	case *plan.OverTime:
		if plan.Guards(n.Input)&plan.Ungrouped != 0 { // the view's conditions are still above it
			return false
		}
	}
	return plan.Guards(node) != 0
}

// MayTell reports whether an error of e, computed for a row of node, could tell something of that row.
// A bound on a stream's time cannot, since it is computed before any row is read.
func MayTell(e plan.Expr, node plan.Node) bool {
	compare, ok := e.(*plan.Compare)
	if !ok {
		return !cannotFail(e)
	}
	isTime := func(side plan.Expr) bool {
		ref, ok := side.(*plan.Ref)
		if !ok {
			return false
		}
		scan, column := origin(node, ref.Column.ID)
		return scan != nil && scan.Relation.Stream != nil && scan.Relation.Stream.Time == column
	}
	if compare.Op != plan.Ne && compare.Op != plan.Same {
		for _, sides := range [][2]plan.Expr{{compare.Left, compare.Right}, {compare.Right, compare.Left}} {
			if isTime(sides[0]) && !uses(sides[1], plan.SetOf(node.Columns())) && !plan.HasSubquery(sides[1]) {
				return false
			}
		}
	}
	return !cannotFail(e)
}

// HasFallibleCondition reports whether any condition of a plan may fail.
func HasFallibleCondition(node plan.Node) bool {
	return plan.Contains(node, func(n plan.Node) bool {
		switch n := n.(type) {
		case *plan.Filter:
			return !cannotFail(n.Cond)
		case *plan.Join:
			return slices.ContainsFunc(n.On, func(cond plan.Expr) bool { return !cannotFail(cond) })
		}
		return false
	})
}

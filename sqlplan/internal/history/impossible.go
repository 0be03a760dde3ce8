package history

import (
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// keepAll turns a select-project-join plan into one that drops no row. Its last
// column is whether the row meets every condition.
func (r *rewriter) keepAll(node plan.Node) plan.Node {
	kept, terms := r.liftConditions(node)
	return project(kept, node.Columns(), r.condition(terms))
}

func (r *rewriter) condition(terms []plan.Expr) computed {
	return computed{r.IDs.NewColumn("condition", types.Bool), plan.AllOf(terms)}
}

// liftConditions returns node without its conditions, which it returns over the new node's columns.
func (r *rewriter) liftConditions(node plan.Node) (plan.Node, []plan.Expr) {
	switch n := node.(type) {
	case *plan.Scan, *plan.VirtualScan, *plan.Values:
		return node, nil
	case *plan.Filter:
		input, terms := r.liftConditions(n.Input)
		return input, append(terms, n.Cond)
	case *plan.Project:
		input, terms := r.liftConditions(n.Input)
		cond := r.condition(terms)
		lifted := project(input, nil, cond)
		lifted.Output, lifted.Exprs = append(lifted.Output, n.Output...), append(lifted.Exprs, n.Exprs...)
		return lifted, []plan.Expr{cond.column.Ref()}
	case *plan.Join:
		if n.Kind == plan.InnerJoin {
			left, leftTerms := r.liftConditions(n.Left)
			right, rightTerms := r.liftConditions(n.Right)
			return &plan.Join{Left: left, Right: right, Lateral: n.Lateral}, append(append(leftTerms, rightTerms...), n.On...)
		}
	}
	r.fail(sqlerr.Unsupported("ANSWERS WITH IMPOSSIBLE on a query that does more than select, project and join").
		WithHint("Leave out grouping, DISTINCT, outer joins, set operations and window functions, or use ANSWERS POSSIBLE."))
	return node, nil
}

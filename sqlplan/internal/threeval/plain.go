package threeval

import (
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/sqlplan/functions"
)

// plainExpr returns e for sure rows, on which nothing is missing and a value is its own bound.
func plainExpr(e plan.Expr) plan.Expr {
	if e == nil {
		return nil
	}
	switch e := plan.MapArgs(e, plainExpr).(type) {
	case *plan.Subquery:
		e.Input = plainPlan(e.Input)
		return e
	case *plan.Call:
		if plain := functions.Of(e.Func).Plain; plain != nil {
			return plain(e)
		}
		return e
	default:
		return e
	}
}

func plainPlan(node plan.Node) plan.Node { return plan.Map(node, plainPlan, plainExpr) }

func plainExprs(exprs []plan.Expr) []plan.Expr { return lists.Map(exprs, plainExpr) }

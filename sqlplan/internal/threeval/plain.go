package threeval

import (
	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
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
		switch {
		case e.Func.Kind != builtin.KindHistory:
			return e
		case e.Func.Name == "is_missing":
			return constant(types.NewBool(false), types.Bool)
		}
		return castTo(e.Args[0], e.Type())
	default:
		return e
	}
}

func plainExprs(exprs []plan.Expr) []plan.Expr {
	plain := make([]plan.Expr, len(exprs))
	for i, e := range exprs {
		plain[i] = plainExpr(e)
	}
	return plain
}

func plainPlan(node plan.Node) plan.Node { return plan.Map(node, plainPlan, plainExpr) }

// castTo is for the casts among numbers, which all exist.
func castTo(e plan.Expr, t types.Type) plan.Expr {
	if e.Type().Is(t) {
		return e
	}
	cast, _ := builtin.FindCast(e.Type(), t.Base(), builtin.Explicit)
	return &plan.Call{Func: cast, Args: []plan.Expr{e}}
}

package history

import (
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/plan"
)

// within follows conditions on a node's rows down to the scans WITH HISTORY ALL. Each gets
// a window of its own, with those that are on its time alone.
func within(node plan.Node, conds []plan.Expr, window *plan.HistoryWindow) plan.Node {
	only := func(columns []plan.Column) []plan.Expr {
		return lists.Filter(conds, func(cond plan.Expr) bool {
			free := len(plan.FreeColumns(cond))
			return free > 0 && free == len(plan.UsedColumns(columns, []plan.Expr{cond}))
		})
	}
	if conds = only(node.Columns()); len(conds) == 0 {
		return node
	}
	switch n := node.(type) {
	case *plan.Scan:
		if n.Relation.Stream == nil || window.Kind != plan.AllHistory {
			return n
		}
		time := n.ColumnOf(n.Relation.Stream.Time)
		if conds = only([]plan.Column{time}); len(conds) == 0 {
			return n
		}
		return plan.Edit(n, func(c *plan.Scan) {
			c.Window = plan.Edit(window, func(w *plan.HistoryWindow) { w.Within, w.Time = plan.AllOf(conds), time })
		})
	case *plan.History:
		if n.Count != nil || n.Offset != nil {
			return n
		}
		window = &n.Window
	case *plan.Project:
		conds = slices.DeleteFunc(substituted(conds, n.Output, n.Exprs), func(cond plan.Expr) bool { return !isSimple(cond) })
	case *plan.SetOp:
		return plan.MapInputs(n, func(input plan.Node) plan.Node {
			return within(input, substituted(conds, n.Output, plan.Refs(input.Columns())), window)
		})
	case *plan.Aggregate:
		conds = only(n.Keys)
	case *plan.Window:
		conds = only(n.Partition)
	case *plan.DistinctOn:
		conds = only(n.Keys)
	case *plan.Join:
		// Without some of its rows, the far side of an outer join would leave others unmatched.
		if n.Kind == plan.FullJoin {
			return n
		}
		if n.Kind == plan.LeftJoin {
			conds = only(n.Left.Columns())
		}
	case *plan.Filter, *plan.Sort:
	default:
		return node
	}
	return plan.MapInputs(node, func(input plan.Node) plan.Node { return within(input, conds, window) })
}

// maxTerms bounds a condition that is followed: stacked projections could double it at each.
const maxTerms = 1000

// isSimple reports whether a condition can be worked out again and again, for a mere time.
func isSimple(cond plan.Expr) bool {
	terms := 0
	return !plan.CallsHistory(cond) && !plan.Holds(cond, func(e plan.Expr) bool {
		_, isSubquery := e.(*plan.Subquery)
		terms++
		return isSubquery || plan.IsVolatileCall(e) || terms > maxTerms
	})
}

// substituted returns some expressions with values in place of columns.
func substituted(exprs []plan.Expr, columns []plan.Column, values []plan.Expr) []plan.Expr {
	var substitute func(plan.Expr) plan.Expr
	substitute = func(e plan.Expr) plan.Expr {
		if ref, ok := e.(*plan.Ref); ok && plan.Position(columns, ref.Column.ID) >= 0 {
			return values[plan.Position(columns, ref.Column.ID)]
		}
		return plan.MapArgs(e, substitute)
	}
	return lists.Map(exprs, substitute)
}

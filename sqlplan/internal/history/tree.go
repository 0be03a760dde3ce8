package history

import (
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/plan"
)

// computed is a column and its value.
type computed struct {
	column plan.Column
	value  plan.Expr
}

// project returns the kept columns of input, and more.
func project(input plan.Node, kept []plan.Column, more ...computed) *plan.Project {
	p := &plan.Project{Input: input, Output: slices.Clone(kept), Exprs: plan.Refs(kept)}
	for _, c := range more {
		p.Output, p.Exprs = append(p.Output, c.column), append(p.Exprs, c.value)
	}
	return p
}

// extend returns input with more columns.
func extend(input plan.Node, more ...computed) plan.Node {
	if len(more) == 0 {
		return input
	}
	return project(input, input.Columns(), more...)
}

func labelsOf(h *plan.History) []plan.Column { return []plan.Column{h.Class, h.Bounds, h.Stats} }

func sortsByLabel(h *plan.History) bool {
	return plan.SetOf(plan.SortColumns(h.Order)).Overlaps(plan.SetOf(labelsOf(h)))
}

func isHistory(node plan.Node) bool {
	_, ok := node.(*plan.History)
	return ok
}

func asNull(columns []plan.Column) []computed {
	return lists.Map(columns, func(c plan.Column) computed { return computed{c, &plan.Const{Of: c.Type}} })
}

// isRead reports whether the plan's result may depend on one of the columns,
// which it follows through projections that only pass them on.
func isRead(root plan.Node, columns plan.ColumnSet) bool {
	read := false
	meets := func(list []plan.Column) bool {
		return slices.ContainsFunc(list, func(c plan.Column) bool { return columns.Has(c.ID) })
	}
	var walk func(plan.Node)
	inExpr := func(e plan.Expr) {
		plan.MapSubqueries(e, func(input plan.Node) plan.Node { walk(input); return input })
		plan.Walk(e, func(e plan.Expr) bool {
			switch e := e.(type) {
			case *plan.Ref:
				read = read || columns.Has(e.Column.ID)
			case *plan.Subquery:
				read = read || e.Kind != plan.Exists && meets(e.Input.Columns())
			}
			return true
		})
	}
	walk = func(node plan.Node) {
		plan.Visit(node, walk, func(plan.Expr) {})
		if p, ok := node.(*plan.Project); ok {
			for i, e := range p.Exprs {
				if ref, ok := e.(*plan.Ref); !ok {
					inExpr(e)
				} else if columns.Has(ref.Column.ID) {
					columns[p.Output[i].ID] = p.Output[i]
				}
			}
			return
		}
		plan.Visit(node, func(plan.Node) {}, inExpr)
		read = read || meets(keysOf(node))
	}
	walk(root)
	return read || meets(root.Columns())
}

// keysOf returns the columns that a node reads other than through expressions.
func keysOf(node plan.Node) (keys []plan.Column) {
	sortedBy := func(order []plan.SortKey) {
		for _, key := range order {
			keys = append(keys, key.Column)
		}
	}
	switch n := node.(type) {
	case *plan.Aggregate:
		keys = slices.Clone(n.Keys)
		for _, call := range n.Calls {
			sortedBy(call.OrderBy)
		}
	case *plan.DistinctOn:
		return n.Keys
	case *plan.Sort:
		sortedBy(n.Keys)
	case *plan.Window:
		keys = slices.Clone(n.Partition)
		sortedBy(n.Order)
	case *plan.SetOp:
		for _, input := range n.Inputs {
			keys = append(keys, input.Columns()...)
		}
	}
	return keys
}

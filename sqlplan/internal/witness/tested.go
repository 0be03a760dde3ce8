// Package witness finds, from a plan alone, where an all-clear needs a witness: which columns a
// condition depends on, and which channels a query names. Only there can unwatched time change a label.
package witness

import (
	"maps"
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// Tested is the columns of a plan that a condition depends on.
type Tested plan.ColumnSet

// Survey returns the tested columns of a plan and of its subqueries.
func Survey(node plan.Node) Tested {
	t := Tested{}
	t.survey(node)
	return t
}

// survey goes from the top, so as to meet each use of a column before its source.
func (t Tested) survey(node plan.Node) {
	switch n := node.(type) {
	case *plan.Scan, *plan.Filter, *plan.OverTime:
		plan.Visit(n, func(plan.Node) {}, t.test)
	case *plan.Join:
		t.test(&plan.And{Terms: n.On})
		t.survey(n.Right)
		t.survey(n.Left)
		return
	case *plan.Project:
		for i, e := range n.Exprs {
			t.use(n.Output[i], e)
		}
	case *plan.Values:
		for _, row := range n.Rows {
			for i, e := range row {
				t.use(n.Output[i], e)
			}
		}
	case *plan.ProjectSet:
		for _, call := range n.Calls {
			if t.Any(call.Output...) {
				t.test(call.Call)
			}
		}
	case *plan.Aggregate:
		for _, call := range n.Calls {
			t.useCall(call.Output, call.Args, call.Filter)
		}
		if t.Judges(n) {
			t.testColumns(n.Keys...)
		}
	case *plan.Window:
		for _, call := range n.Calls {
			t.useCall(call.Output, call.Args, call.Filter)
		}
		if t.Judges(n) {
			t.testColumns(slices.Concat(n.Partition, plan.SortColumns(n.Order))...)
		}
	case *plan.Limit:
		t.testOrder(n.Input)
	case *plan.DistinctOn:
		t.testColumns(n.Keys...)
		t.testOrder(n.Input)
	case *plan.SetOp:
		for _, input := range n.Inputs {
			for i, column := range input.Columns() {
				if n.Kind != plan.UnionAll || t.Any(n.Output[i]) {
					t.testColumns(column)
				}
			}
		}
	}
	plan.Visit(node, t.survey, func(plan.Expr) {})
}

// use surveys an expression that a column is computed from. A condition in it counts even if it is only printed.
func (t Tested) use(column plan.Column, e plan.Expr) {
	if t.Any(column) {
		t.test(e)
		return
	}
	plan.Walk(e, func(e plan.Expr) bool {
		if e.Type().Is(types.Bool) {
			t.test(e)
			return false
		}
		if subquery, ok := e.(*plan.Subquery); ok {
			t.survey(subquery.Input)
		}
		return true
	})
}

func (t Tested) useCall(output plan.Column, args []plan.Expr, filter plan.Expr) {
	if output.Type.Is(types.Bool) {
		t.testColumns(output)
	}
	for _, arg := range args {
		t.use(output, arg)
	}
	if filter != nil {
		t.test(filter)
	}
}

func (t Tested) test(e plan.Expr) {
	maps.Copy(t, plan.FreeColumns(e))
	for _, subquery := range plan.Subqueries(e) {
		if subquery.Kind != plan.Exists {
			t.testColumns(subquery.Input.Columns()...)
		}
		t.survey(subquery.Input)
	}
}

func (t Tested) testColumns(columns ...plan.Column) {
	for _, column := range columns {
		t[column.ID] = column
	}
}

func (t Tested) testOrder(node plan.Node) {
	if project, ok := node.(*plan.Project); ok {
		t.testOrder(project.Input)
	}
	t.testColumns(plan.SortColumns(plan.OrderOf(node))...)
}

// Any reports whether a condition depends on one of the columns.
func (t Tested) Any(columns ...plan.Column) bool {
	return slices.ContainsFunc(columns, func(c plan.Column) bool { return plan.ColumnSet(t).Has(c.ID) })
}

// Judges reports whether a condition depends on one of an aggregate's or a window's calls.
func (t Tested) Judges(node plan.Node) bool {
	switch n := node.(type) {
	case *plan.Aggregate:
		return t.Any(n.Columns()[len(n.Keys):]...)
	case *plan.Window:
		return t.Any(n.Columns()[len(n.Input.Columns()):]...)
	}
	return t.Any(node.Columns()...)
}

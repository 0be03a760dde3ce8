package history

import (
	"slices"

	"lacuna/internal/plan"
	"lacuna/sqlplan/functions"
	"lacuna/sqlplan/internal/bind"
)

// doubt says in which ways a value may be unknown.
type doubt uint8

const (
	// ofTime is for what follows from the time or the number of a lost reading.
	ofTime doubt = 1 << iota
	// ofMeasure is for all else that lost readings can change.
	ofMeasure
	// unseen is for what follows from a plain scan of a stream, whose gaps nothing looks at.
	unseen

	unknown = ofTime | ofMeasure
)

// doubts has the doubt of each column that it has been shown.
type doubts map[plan.ColumnID]doubt

func (d doubts) among(columns ...plan.Column) (all doubt) {
	for _, column := range columns {
		all |= d[column.ID]
	}
	return all
}

func (d doubts) inSet(columns plan.ColumnSet) (all doubt) {
	for id := range columns {
		all |= d[id]
	}
	return all
}

// of returns the doubt of the values that some expressions use. Which rows a subquery has is no part of it.
func (d doubts) of(exprs ...plan.Expr) (all doubt) {
	plan.Walk(&plan.And{Terms: exprs}, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Ref:
			all |= d[e.Column.ID]
		case *plan.Call:
			f := functions.Of(e.Func)
			if f.Guesses {
				all |= ofMeasure
			}
			return !f.Inspects && !f.Tests && !isPrinted(e)
		case *plan.Subquery:
			if all |= d.inSet(plan.OuterColumns(e.Input)); e.Kind != plan.Exists {
				all |= d.among(e.Input.Columns()...)
			}
		}
		return true
	})
	return all
}

// isPrinted reports whether e is a call of estimate outside a history query.
func isPrinted(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	return ok && call.Func.Function == functions.Printed
}

// noteAll notes the columns of the inside of a history query.
func (d doubts) noteAll(node plan.Node) {
	plan.Visit(node, d.noteAll, func(e plan.Expr) {
		for _, subquery := range plan.Subqueries(e) {
			d.noteAll(subquery.Input)
		}
	})
	switch n := node.(type) {
	case *plan.Scan:
		for i, source := range n.Source {
			switch stream := n.Relation.Stream; {
			case stream == nil || slices.Contains(stream.Key, source):
				d[n.Output[i].ID] = 0
			case source == stream.Time || source == stream.Sequence:
				d[n.Output[i].ID] = ofTime
			default:
				d[n.Output[i].ID] = ofMeasure
			}
		}
	case *plan.VirtualScan:
		if query, ok := n.Rows.(*bind.Continuous); ok && query.Published != nil {
			d.noteAll(query.Published)
		}
	case *plan.Project:
		for i, e := range n.Exprs {
			if d[n.Output[i].ID] = d.of(e); plan.QueriesStream(e) {
				d[n.Output[i].ID] = ofMeasure
			}
		}
	case *plan.SetOp:
		d.noteSetOp(n)
	case *plan.History, *plan.Filter, *plan.Join, *plan.Sort:
	default:
		if plan.ReadsStream(node) || d.inSet(plan.OuterColumns(node)) != 0 {
			for _, column := range madeBy(node) {
				d[column.ID] = ofMeasure
			}
		}
	}
}

func (d doubts) noteSetOp(n *plan.SetOp) {
	for _, input := range n.Inputs {
		for i, column := range input.Columns() {
			d[n.Output[i].ID] |= d[column.ID]
		}
	}
}

// madeBy returns those of a node's columns that are not its inputs'.
func madeBy(node plan.Node) []plan.Column {
	columns := slices.Clone(node.Columns())
	plan.Visit(node, func(input plan.Node) {
		given := plan.SetOf(input.Columns())
		columns = slices.DeleteFunc(columns, func(c plan.Column) bool { return given.Has(c.ID) })
	}, func(plan.Expr) {})
	return columns
}

// givesFindings reports whether a candidate from a node of a history query may say more than that a
// reading was lost: it met a condition on measures, or it holds a bound or a fill.
func (d doubts) givesFindings(node plan.Node) bool {
	decides := func(conds ...plan.Expr) bool {
		return d.of(conds...)&ofMeasure != 0 || plan.QueriesStream(&plan.And{Terms: conds})
	}
	switch n := node.(type) {
	case *plan.Project:
		return plan.CallsHistory(&plan.And{Terms: n.Exprs})
	case *plan.Filter:
		return decides(n.Cond)
	case *plan.Join:
		return decides(n.On...)
	case *plan.Aggregate:
		return d.among(n.Keys...)&ofMeasure != 0
	case *plan.SetOp:
		return n.Kind != plan.UnionAll
	case *plan.History:
		return n.Count != nil || n.Offset != nil
	case *plan.Limit, *plan.DistinctOn, *plan.OverTime:
		return true
	}
	return false
}

package history

import (
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/plan"
)

// pushInto copies inside a history query the terms of a condition on its rows that
// use only keys and times. Such a term is true or false of a row in every world
// alike, so it changes no label. It returns the terms that it copied.
//
// Where a lost reading's time is not exact, the query is labelled as if the term
// were its own, which is what was asked.
func pushInto(h *plan.History, cond plan.Expr) (*plan.History, []plan.Expr) {
	if h.Count != nil || h.Offset != nil || h.Answers == plan.AnswersWithImpossible {
		return h, nil
	}
	own, exact := plan.SetOf(h.Columns()), exactColumns(h.Input)
	terms := slices.DeleteFunc(plan.Conjuncts(cond), func(term plan.Expr) bool {
		// A copied term is computed twice, which must be cheap and give the same value.
		return plan.HasSubquery(term) || eval.IsVolatile(term) || !staysExact(term, own, exact)
	})
	if len(terms) == 0 {
		return h, nil
	}
	pushed := *h
	pushed.Input = &plan.Filter{Input: h.Input, Cond: plan.AllOf(terms)}
	return &pushed, terms
}

// staysExact reports whether all that e uses of the row's columns are exact.
func staysExact(e plan.Expr, row, exact plan.ColumnSet) bool {
	for id := range plan.FreeColumns(e) {
		if row.Has(id) && !exact.Has(id) {
			return false
		}
	}
	return !plan.QueriesStream(e)
}

// exactColumns returns those of a node's columns that follow from keys and times alone.
func exactColumns(node plan.Node) plan.ColumnSet {
	exact := plan.ColumnSet{}
	switch n := node.(type) {
	case *plan.Scan:
		stream := n.Relation.Stream
		for i, column := range n.Output {
			if source := n.Source[i]; stream == nil || slices.Contains(stream.Key, source) || source == stream.Time {
				exact[column.ID] = column
			}
		}
	case *plan.Project:
		row, below := plan.SetOf(n.Input.Columns()), exactColumns(n.Input)
		for i, e := range n.Exprs {
			if staysExact(e, row, below) && len(plan.FreeColumns(e)) == countIn(plan.FreeColumns(e), row) {
				exact[n.Output[i].ID] = n.Output[i]
			}
		}
	case *plan.SetOp:
		exact = plan.SetOf(n.Output)
		for _, input := range n.Inputs {
			below := exactColumns(input)
			for i, column := range input.Columns() {
				if !below.Has(column.ID) {
					delete(exact, n.Output[i].ID)
				}
			}
		}
	case *plan.Filter, *plan.Sort, *plan.Join, *plan.Aggregate, *plan.Window, *plan.DistinctOn, *plan.Limit:
		plan.Visit(node, func(input plan.Node) { exact = plan.Union(exact, exactColumns(input)) }, func(plan.Expr) {})
	default:
		if _, nested := node.(*plan.History); !nested && !plan.ReadsStream(node) && len(plan.OuterColumns(node)) == 0 {
			return plan.SetOf(node.Columns())
		}
	}
	return exact
}

func countIn(columns, set plan.ColumnSet) (n int) {
	for id := range columns {
		if set.Has(id) {
			n++
		}
	}
	return n
}

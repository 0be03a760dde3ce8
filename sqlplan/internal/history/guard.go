package history

import (
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/sqlplan/functions"
)

// guard makes a condition on a measure fail the statement, if it leaves a row in doubt and nothing would say so.
func (o *outer) guard(cond plan.Expr) plan.Expr {
	if o.labelled || o.doubts.of(cond)&ofMeasure == 0 {
		return cond
	}
	return functions.InternalCall("must_label", cond)
}

// guardOwn guards the views' own conditions in a plan whose rows are negated. A row that is
// kept for want of a match would else be an all-clear that rests on a candidate's absence.
func (o *outer) guardOwn(node plan.Node) plan.Node {
	if h, ok := node.(*plan.History); o.labelled || ok && h.Listed {
		return node
	}
	switch n := plan.Map(node, o.guardOwn, func(e plan.Expr) plan.Expr { return plan.MapSubqueries(e, o.guardOwn) }).(type) {
	case *plan.Filter:
		return &plan.Filter{Input: n.Input, Cond: plan.AllOf(o.guardEach(plan.Conjuncts(n.Cond)))}
	case *plan.Join:
		n.On = o.guardEach(plan.Conjuncts(n.On...))
		return n
	default:
		return n
	}
}

func (o *outer) guardEach(terms []plan.Expr) (guarded []plan.Expr) {
	for _, term := range terms {
		guarded = append(guarded, o.guard(term))
		if c, ok := term.(*plan.Compare); ok && c.Op == plan.Eq && guarded[len(guarded)-1] != term && !plan.HasSubquery(term) {
			guarded = append(guarded, term) // for a join to hash
		}
	}
	return guarded
}

// guardWithin guards the conditions in an aggregate's argument, as in sum(CASE WHEN temp > -15 THEN 1 END).
func (o *outer) guardWithin(e plan.Expr) plan.Expr {
	if _, isColumn := e.(*plan.Ref); isColumn || isPrinted(e) {
		return e
	} else if e.Type().Is(types.Bool) {
		return o.guard(e)
	}
	return plan.MapArgs(e, o.guardWithin)
}

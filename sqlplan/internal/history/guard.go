package history

import (
	"lacuna/internal/builtin"
	"lacuna/internal/lists"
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

// use says what a statement does with a value.
type use uint8

const (
	// printed is for a value that reaches the result. There, NULL owns to not knowing.
	printed use = 1 + iota
	// summed is for one that is aggregated or grouped by. There, NULL would drop out unseen.
	summed
)

// noteUse notes the use of the columns that some expressions are computed from. It must come before the pass reaches their sources.
func (o *outer) noteUse(u use, exprs ...plan.Expr) {
	plan.Walk(&plan.And{Terms: exprs}, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Ref:
			o.uses[e.Column.ID] = max(o.uses[e.Column.ID], u)
		case *plan.Subquery:
			if e.Kind != plan.Exists {
				o.noteUse(u, plan.Refs(e.Input.Columns())...)
			}
		}
		return !isPrinted(e)
	})
}

// guardWithin guards the conditions in a value, as in sum(CASE WHEN temp > -15 THEN 1 END).
func (o *outer) guardWithin(e plan.Expr, u use) plan.Expr {
	if _, isColumn := e.(*plan.Ref); isColumn || isPrinted(e) || o.labelled || u == 0 {
		return e
	}
	call, isCall := e.(*plan.Call)
	fills := isCall && call.Func.Kind == builtin.KindHistory
	switch {
	case u == printed && (fills || o.choosesEstimate(e)), fills && !e.Type().Is(types.Bool):
		return e
	case !e.Type().Is(types.Bool):
		return plan.MapArgs(e, func(e plan.Expr) plan.Expr { return o.guardWithin(e, u) })
	case u == summed:
		return o.guard(plan.MapSubqueries(o.guardIsNull(e), o.guardOwn))
	case o.doubts.of(e)&ofMeasure != 0:
		return functions.InternalCall("must_label_estimate", o.guardIsNull(e))
	}
	return e
}

// choosesEstimate reports whether e is a CASE that gives an estimated number and no verdict, as NULLIF does for a divisor.
func (o *outer) choosesEstimate(e plan.Expr) bool {
	c, ok := e.(*plan.Case)
	return ok && e.Type().IsNumber() && o.doubts.of(append(lists.Map(c.Whens, func(w plan.When) plan.Expr { return w.Then }), c.Else)...)&ofMeasure != 0
}

// guardIsNull fails a search for NULLs that would miss a lost reading. IS NOT NULL, which tools add unasked, keeps the row and is left alone.
func (o *outer) guardIsNull(e plan.Expr) plan.Expr {
	if o.labelled || o.calls.stores || isPrinted(e) {
		return e
	}
	switch e := e.(type) {
	case *plan.Not:
		if _, ok := e.Arg.(*plan.IsNull); ok {
			return e
		}
	case *plan.IsNull:
		if _, isColumn := e.Arg.(*plan.Ref); isColumn && o.doubts.of(e.Arg)&ofMeasure != 0 {
			return &plan.IsNull{Arg: functions.InternalCall("must_print", e.Arg)}
		}
	}
	return plan.MapArgs(e, o.guardIsNull)
}

func isGuard(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	return ok && functions.Of(call.Func).Guards
}

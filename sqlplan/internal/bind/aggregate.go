package bind

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// aggregate is an aggregate call whose sort keys are not yet columns.
type aggregate struct {
	at    ast.Node
	call  plan.AggregateCall
	order []orderTerm
	// direct counts the arguments before WITHIN GROUP, which must be the same for a whole group.
	direct int
}

type orderTerm struct {
	expr                   plan.Expr
	descending, nullsFirst bool
}

// groupingCall is GROUPING(args).
type groupingCall struct {
	output plan.Column
	args   []plan.Expr
	places []ast.Expr
}

func (b *binder) orderTerms(items []ast.SortItem, sc *scope) []orderTerm {
	return lists.Map(items, func(item ast.SortItem) orderTerm { return b.orderTerm(item, b.expr(item.Expr, sc)) })
}

func (b *binder) orderTerm(item ast.SortItem, e plan.Expr) orderTerm {
	return orderTerm{expr: b.keyOf(b.comparable(start{item.Expr}, e, "ordering")), descending: item.Desc, nullsFirst: item.NullsComeFirst()}
}

func (b *binder) equalOrders(x, y []orderTerm) bool {
	return slices.EqualFunc(x, y, func(v, w orderTerm) bool {
		return v.descending == w.descending && v.nullsFirst == w.nullsFirst && b.equal(v.expr, w.expr)
	})
}

func (x *extension) sortKeys(order []orderTerm) []plan.SortKey {
	return lists.Map(order, func(term orderTerm) plan.SortKey {
		return plan.SortKey{Column: x.column(term.expr), Descending: term.descending, NullsFirst: term.nullsFirst}
	})
}

func (b *binder) aggregateCall(syntax *ast.FuncCall, call *plan.Call, sc *scope) plan.Expr {
	bound := &aggregate{at: syntax, call: plan.AggregateCall{Func: call.Func, Args: call.Args, Distinct: syntax.Distinct, Filter: b.filter(syntax, sc)}}
	if syntax.WithinGroup {
		bound.direct = len(call.Args) - len(syntax.OrderBy)
		for i, item := range syntax.OrderBy {
			bound.order = append(bound.order, b.orderTerm(item, call.Args[bound.direct+i]))
		}
	} else {
		bound.order = b.orderTerms(syntax.OrderBy, sc)
	}
	switch {
	case !syntax.Distinct:
	case b.mysql.on && syntax.Name == "count":
		call.Args[0] = b.keyOf(call.Args[0])
		call.Func = b.resolved("", "count", call.Args[0].Type())
		bound.call.Func = call.Func
	case b.mysql.on && syntax.Name == "string_agg":
		call.Args[0] = b.oneSpelling(call.Args[0], &spellings{})
	default:
		b.checkDistinctAggregate(syntax, bound, sc)
	}
	inputs := slices.Concat(call.Args, []plan.Expr{bound.call.Filter}, lists.Map(bound.order, func(term orderTerm) plan.Expr { return term.expr }))
	owner := b.ownerOf(inputs, sc)
	if ref := b.findRef(owner, fromAggregate, inputs...); ref != nil {
		return b.failf(b.placeOf(ref, syntax), sqlerr.GroupingError, "aggregate function calls cannot be nested")
	}
	if ref := b.findRef(owner, fromWindow, inputs...); ref != nil {
		return b.failf(b.placeOf(ref, syntax), sqlerr.GroupingError, "aggregate function calls cannot contain window function calls")
	}
	if ref := b.findRef(owner, fromSet, inputs...); ref != nil {
		return b.fail(b.placeOf(ref, syntax), sqlerr.New(sqlerr.FeatureNotSupported, "aggregate function calls cannot contain set-returning function calls").WithHint(lateralHint))
	}
	if !owner.clause.aggregates {
		return b.failf(syntax, sqlerr.GroupingError, "aggregate functions are not allowed in %s", owner.clause.name)
	}
	for _, known := range owner.aggregates {
		if b.sameFunction(known.call.Func, call.Func) && known.call.Distinct == syntax.Distinct && b.equalLists(known.call.Args, call.Args) &&
			b.equal(known.call.Filter, bound.call.Filter) && b.equalOrders(known.order, bound.order) {
			return b.result(syntax, known.call.Output, fromAggregate, owner)
		}
	}
	bound.call.Output = b.columnFor(syntax.Name, call)
	owner.aggregates = append(owner.aggregates, bound)
	return b.result(syntax, bound.call.Output, fromAggregate, owner)
}

func (b *binder) checkDistinctAggregate(syntax *ast.FuncCall, bound *aggregate, sc *scope) {
	for _, arg := range bound.call.Args {
		b.comparable(b.placeOf(arg, syntax), arg, "equality")
	}
	for i, term := range bound.order {
		if slices.ContainsFunc(bound.call.Args, func(arg plan.Expr) bool { return b.equal(arg, term.expr) }) {
			continue
		}
		// The function may have had its argument cast.
		if written := slices.IndexFunc(syntax.Args, func(arg ast.Expr) bool { return b.equal(b.again(arg, sc), term.expr) }); written >= 0 {
			bound.order[i].expr = bound.call.Args[written]
		} else {
			b.failf(start{syntax.OrderBy[i].Expr}, sqlerr.InvalidColumnReference, "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list")
		}
	}
}

// ownerOf returns the query that an aggregate over these inputs belongs to: the
// innermost one whose columns they use, else the one where it is written.
func (b *binder) ownerOf(inputs []plan.Expr, sc *scope) *level {
	var owner *level
	for _, input := range inputs {
		eachRef(input, func(ref *plan.Ref) {
			from := b.origins[ref.Column.ID].level
			if from != nil && (owner == nil || from.depth > owner.depth) && sc.isInside(from) {
				owner = from
			}
		})
	}
	if owner == nil {
		return sc.level
	}
	return owner
}

func (s *scope) isInside(query *level) bool {
	for ; s != nil; s = s.parent {
		if s.level == query {
			return true
		}
	}
	return false
}

func (b *binder) groupingCall(syntax *ast.Form, sc *scope) plan.Expr {
	if len(syntax.Args) > 31 {
		return b.failf(syntax, sqlerr.TooManyArguments, "GROUPING must have fewer than 32 arguments")
	}
	args := b.exprs(syntax.Args, sc)
	owner := b.ownerOf(args, sc)
	if !owner.clause.aggregates {
		return b.failf(syntax, sqlerr.GroupingError, "grouping operations are not allowed in %s", owner.clause.name)
	}
	for _, known := range owner.groupings {
		if b.equalLists(known.args, args) {
			return b.result(syntax, known.output, fromAggregate, owner)
		}
	}
	call := &groupingCall{output: b.newColumn("grouping", types.Int4), args: args, places: syntax.Args}
	owner.groupings = append(owner.groupings, call)
	return b.result(syntax, call.output, fromAggregate, owner)
}

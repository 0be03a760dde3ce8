package history

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/sqlplan/functions"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/parse"
)

// survey fills in what a label's operators need to know of the whole query.
func (r *rewriter) survey(label *Label) {
	label.Streams = map[catalog.ID]StreamFacts{}
	plan.EachNode(label.Input, func(node plan.Node) {
		switch n := node.(type) {
		case *plan.Join:
			label.RelatesSlots = label.RelatesSlots || n.Lateral || n.Kind == plan.LeftJoin || n.Kind == plan.FullJoin
		case *plan.Scan:
			if n.Relation.Stream == nil {
				return
			} else if n.Rollup != nil {
				if n.ReadsSlotsInOrder() {
					r.fail(sqlerr.Unsupported("WITH LATEST or WITH HISTORY n ROWS over a roll-up").WithHint("Give a length of time, as in WITH HISTORY '24h'."))
				}
				return
			}
			facts, again := label.Streams[n.Relation.ID]
			if label.RelatesSlots = label.RelatesSlots || again; !again {
				facts.Ranges = r.checkRanges(n.Relation)
			}
			for _, source := range n.Source {
				if n.Relation.Stream.IsMeasure(source) && !slices.Contains(facts.Measures, source) {
					facts.Measures = append(facts.Measures, source)
				}
			}
			facts.NoMeasures = facts.NoMeasures || n.Guard&plan.NoMeasures != 0
			label.Streams[n.Relation.ID] = facts
		}
	})
	plan.EachExpr(label.Input, func(e plan.Expr) {
		switch e := e.(type) {
		case *plan.Call:
			f := functions.Of(e.Func)
			label.Fills, label.Inspects, label.Guarded = label.Fills || f.Fills, label.Inspects || f.Inspects, label.Guarded || f.Guards
		case *plan.Subquery:
			label.RelatesSlots = label.RelatesSlots || plan.ReadsStream(e.Input)
		}
	})
}

// nullTestNotices warns of IS NULL on a measure, which people write when they mean is_missing.
func nullTestNotices(node plan.Node) (notices []*sqlerr.Error) {
	measures, copies := plan.ColumnSet{}, map[plan.ColumnID]plan.ColumnID{}
	plan.EachNode(node, func(node plan.Node) {
		if p, ok := node.(*plan.Project); ok {
			for i, e := range p.Exprs {
				if ref, ok := e.(*plan.Ref); ok && ref.Column.ID < p.Output[i].ID {
					copies[p.Output[i].ID] = ref.Column.ID
				}
			}
		}
		if scan, ok := node.(*plan.Scan); ok && scan.Relation.Stream != nil && scan.Rollup == nil {
			for i, source := range scan.Source {
				if stream := scan.Relation.Stream; stream.IsMeasure(source) && !stream.Measures[source].Optional {
					measures[scan.Output[i].ID] = scan.Output[i]
				}
			}
		}
	})
	original := func(id plan.ColumnID) plan.ColumnID {
		for copies[id] != 0 {
			id = copies[id]
		}
		return id
	}
	plan.EachExpr(node, func(e plan.Expr) {
		if test, ok := e.(*plan.IsNull); ok {
			if ref, ok := test.Arg.(*plan.Ref); ok && measures.Has(original(ref.Column.ID)) {
				notices = append(notices, sqlerr.New(sqlerr.SuccessfulCompletion, "%s IS NULL is false for a missing reading, since it had a value", ref.Column.Name).
					WithHint("To find missing values, use is_missing(%s).", ast.QuoteIdent(ref.Column.Name)))
			}
		}
	})
	return notices
}

// checkRanges returns, by column, the bounds that a relation's CHECK constraints give.
func (r *rewriter) checkRanges(relation *catalog.Relation) map[int]nullsem.Bounds {
	ranges := map[int]nullsem.Bounds{}
	for _, check := range relation.Checks {
		syntax, err := parse.Expression(check.Condition)
		if err != nil {
			r.fail(err)
			break
		}
		bound, err := bind.Expr(syntax, bind.Standalone{Clause: "check constraints", Relation: relation, Type: types.Bool}, bind.Options{Style: types.DefaultStyle(), NoParams: true})
		if err != nil {
			r.fail(err)
			break
		}
		for _, column := range bound.Uses {
			if !bound.Perishable {
				ranges[column] = ranges[column].Intersect(rangeOf(bound.Expr, bound.Row[column]))
			}
		}
	}
	return ranges
}

// rangeOf returns bounds on the values of a column for which cond is not false.
func rangeOf(cond plan.Expr, column plan.Column) nullsem.Bounds {
	var bounds nullsem.Bounds
	switch cond := cond.(type) {
	case *plan.And:
		for _, term := range cond.Terms {
			bounds = bounds.Intersect(rangeOf(term, column))
		}
	case *plan.Or:
		bounds.NoValue = true
		for _, term := range cond.Terms {
			bounds = bounds.Hull(rangeOf(term, column))
		}
	case *plan.IsNull:
		ref, ok := cond.Arg.(*plan.Ref)
		bounds.NoValue = ok && ref.Column.ID == column.ID
	case *plan.In:
		bounds.NoValue = true
		for _, item := range cond.List {
			bounds = bounds.Hull(comparedRange(plan.Eq, cond.Arg, item, column))
		}
	case *plan.Compare:
		mirrored := map[plan.CompareOp]plan.CompareOp{plan.Eq: plan.Eq, plan.Lt: plan.Gt, plan.Le: plan.Ge, plan.Gt: plan.Lt, plan.Ge: plan.Le}
		if op, ok := mirrored[cond.Op]; ok {
			return comparedRange(cond.Op, cond.Left, cond.Right, column).Intersect(comparedRange(op, cond.Right, cond.Left, column))
		}
	}
	return bounds
}

// comparedRange is rangeOf for "left op right", where left may be the column cast to a wider number.
func comparedRange(op plan.CompareOp, left, right plan.Expr, column plan.Column) nullsem.Bounds {
	cast, widened := left.(*plan.Call)
	if widened {
		back, ok := builtin.FindCast(right.Type(), column.Type.Base(), builtin.Assignment)
		if !ok || cast.Func.Kind != builtin.KindCast || column.Type.Category() != types.Int4.Category() ||
			!builtin.CanCast(column.Type, cast.Type(), builtin.Implicit) || cast.Type().Mod != 0 {
			return nullsem.Bounds{}
		}
		// Rounding the limit to the column's type loses no value that meets it.
		left, right = cast.Args[0], &plan.Call{Func: back, Args: []plan.Expr{right}}
	}
	if ref, ok := left.(*plan.Ref); !ok || ref.Column.ID != column.ID || !isConstant(right) {
		return nullsem.Bounds{}
	}
	limit, err := eval.Value(right, &eval.Scope{Env: &builtin.Env{Style: types.DefaultStyle()}})
	switch {
	case err != nil || limit.IsNull():
		return nullsem.Bounds{}
	case op == plan.Eq:
		return nullsem.Only(limit)
	case op == plan.Gt && !widened:
		return nullsem.Above(limit)
	case op == plan.Lt && !widened:
		return nullsem.Below(limit)
	case op == plan.Gt || op == plan.Ge:
		return nullsem.Range(limit, types.Null)
	}
	return nullsem.Range(types.Null, limit)
}

func isConstant(e plan.Expr) bool {
	switch e := e.(type) {
	case *plan.Const:
		return true
	case *plan.Call:
		return e.Func.Volatility == builtin.Immutable && !slices.ContainsFunc(e.Args, func(arg plan.Expr) bool { return !isConstant(arg) })
	}
	return false
}

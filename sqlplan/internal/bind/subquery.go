package bind

import (
	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// subquery binds a query inside an expression.
func (b *binder) subquery(at ast.Node, query *ast.Query, sc *scope) relation {
	if place := sc.level.clause; place.noSubqueries {
		b.failf(at, sqlerr.FeatureNotSupported, "cannot use subquery in %s", place.singular())
	}
	b.mysql.subqueries++
	result := b.query(query, sc, queryUse{})
	b.mysql.subqueries--
	b.checkNotRecursive(result.node, "a subquery", sc)
	b.subqueries[result.node] = query
	return result
}

func (b *binder) subqueryExpr(syntax *ast.Subquery, sc *scope) plan.Expr {
	result := b.subquery(syntax, syntax.Query, sc)
	if syntax.Kind == ast.ExistsSubquery {
		return &plan.Subquery{Kind: plan.Exists, Input: result.node, Of: types.Bool}
	}
	if len(result.columns) != 1 {
		return b.fail(syntax, withLabelHint(sqlerr.New(sqlerr.SyntaxError, "subquery must return only one column"), result))
	}
	t := result.columns[0].Type
	if syntax.Kind == ast.ScalarSubquery {
		return &plan.Subquery{Kind: plan.Scalar, Input: result.node, Of: t}
	}
	if types.ArrayOf(t).Is(t) {
		return b.stackRows(syntax, result)
	}
	return &plan.Subquery{Kind: plan.Array, Input: result.node, Of: b.arrayOf(syntax, t)}
}

// stackRows is ARRAY(subquery) of arrays, which become the rows of one with a dimension more.
func (b *binder) stackRows(at ast.Node, rows relation) plan.Expr {
	row := rows.columns[0].Ref()
	collect, err := builtin.ResolveFunction("", "array_agg", []types.Type{row.Type()})
	if err != nil {
		return b.fail(at, err)
	}
	t := collect.ResultType
	stacked := &plan.Aggregate{Input: rows.node, Calls: []plan.AggregateCall{{Output: b.newColumn("array", t), Func: collect, Args: []plan.Expr{row}}}}
	return &plan.Coalesce{Args: []plan.Expr{
		&plan.Subquery{Kind: plan.Scalar, Input: stacked, Of: t},
		&plan.Const{Value: builtin.NewList(t.Elem(), nil), Of: t},
	}}
}

func withLabelHint(err *sqlerr.Error, result relation) *sqlerr.Error {
	if _, ok := result.node.(*plan.History); ok {
		return err.WithHint("A history query has three more columns. Put the clause on the outer query, which covers its subqueries, or select one column from this one.")
	}
	return err
}

// anyRow is whether `left symbol row` is true, or if negated is false, for some row of a query.
func (b *binder) anyRow(at ast.Node, left ast.Expr, symbol string, query *ast.Query, negated bool, sc *scope) plan.Expr {
	result := b.subquery(at, query, sc)
	arg := b.steady(left, sc)
	fields, isRow := b.writtenFields(arg)
	if !isRow {
		fields = []plan.Expr{arg}
	}
	test := b.testRow(at, symbol, fields, result)
	if negated {
		test = negate(test)
	}
	return &plan.Subquery{Kind: plan.Any, Input: result.node, Test: test, Of: types.Bool}
}

func (b *binder) testRow(at ast.Node, symbol string, fields []plan.Expr, result relation) plan.Expr {
	switch {
	case len(result.columns) > len(fields):
		return b.fail(at, withLabelHint(sqlerr.New(sqlerr.SyntaxError, "subquery has too many columns"), result))
	case len(result.columns) < len(fields):
		return b.failf(at, sqlerr.SyntaxError, "subquery has too few columns")
	}
	test := b.compareRows(at, symbol, fields, plan.Refs(planColumns(result.columns)))
	if !test.Type().Is(types.Bool) {
		return b.failf(at, sqlerr.DatatypeMismatch, "row comparison operator must yield type boolean, not type %s", test.Type())
	}
	return test
}

// compareWithRowSubquery binds (a, b) = (SELECT x, y) as a scalar subquery of the comparison.
func (b *binder) compareWithRowSubquery(syntax *ast.Operator, fields []plan.Expr, subquery *ast.Subquery, sc *scope) plan.Expr {
	result := b.subquery(subquery, subquery.Query, sc)
	test := b.testRow(syntax, syntax.Name, fields, result)
	project := &plan.Project{Input: result.node, Output: []plan.Column{b.newColumn("?column?", types.Bool)}, Exprs: []plan.Expr{test}}
	return &plan.Subquery{Kind: plan.Scalar, Input: project, Of: types.Bool}
}

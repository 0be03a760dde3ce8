package bind

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// maxQueries bounds the queries in a plan. Views and CTEs are bound afresh at
// each use, so a short text can stand for exponentially many.
const maxQueries = 20_000

// queryUse is what becomes of a query's rows.
type queryUse struct {
	// outermost is whether they are the statement's own result.
	outermost bool
	// retyped is whether the consumer gives untyped literals their types.
	retyped bool
}

// body is a query before its ORDER BY and LIMIT are applied.
type body struct {
	// node has the visible columns, then those that are only sorted by.
	node    plan.Node
	columns []column
	order   []plan.SortKey
	// sorted is whether node's rows are in that order already.
	sorted bool
	scope  *scope
	locked []lockedRow
}

// tail is what a body needs to know of the clauses after it.
type tail struct {
	orderBy []ast.SortItem
	locking []ast.Locking
	// labels are a history query's three columns, which ORDER BY may name.
	labels  []plan.Column
	retyped bool
}

func noRelation() relation { return relation{node: plan.OneRow()} }

func (b *binder) query(query *ast.Query, outer *scope, use queryUse) relation {
	if !b.admit(query) {
		return noRelation()
	}
	if b.checkLocking(query); query.History != nil {
		return b.historyQuery(query, outer, use)
	}
	result := b.body(query.Body, b.with(query.With, outer), tail{orderBy: query.OrderBy, locking: query.Locking, retyped: use.retyped})
	node := result.node
	if len(result.order) > 0 && !result.sorted {
		node = &plan.Sort{Input: node, Keys: result.order}
	}
	if count, offset := b.limits(query, result.scope); count != nil || offset != nil {
		limit := &plan.Limit{Input: node, Count: count, Offset: offset}
		if query.WithTies {
			limit.Ties = result.order[:min(len(result.order), len(query.OrderBy))]
		}
		node = limit
		// Rows come in batches, and a call such as nextval must not be made for those that are cut.
		if project, ok := limit.Input.(*plan.Project); ok && !query.WithTies && slices.ContainsFunc(project.Exprs, eval.IsVolatile) {
			limit.Input, project.Input, node = project.Input, limit, project
		}
	}
	if node = b.claimRows(node, result.locked); len(result.node.Columns()) > len(result.columns) {
		node = keep(node, planColumns(result.columns))
	}
	return relation{node: node, columns: result.columns}
}

// admit counts one more query, and reports whether to go on.
func (b *binder) admit(at ast.Node) bool {
	if b.queries++; b.queries > maxQueries {
		b.fail(at, sqlerr.New(sqlerr.StatementTooComplex, "statement is too complex").
			WithDetail("With its views, common table expressions and grouping sets written out, it has more than %d queries.", maxQueries))
	}
	return b.err == nil
}

func (b *binder) body(syntax ast.QueryBody, outer *scope, after tail) body {
	result := b.bodyByBytes(syntax, outer, after)
	if b.mysql.on && b.err == nil {
		return b.collateOrder(result)
	}
	return result
}

func (b *binder) bodyByBytes(syntax ast.QueryBody, outer *scope, after tail) body {
	switch syntax := syntax.(type) {
	case *ast.Select:
		return b.selectBody(syntax, outer, after)
	case *ast.SetOp:
		return b.orderedByOutput(b.setOp(syntax, outer), outer, after)
	case *ast.Values:
		return b.orderedByAnything(b.values(syntax, outer), "*VALUES*", outer, after)
	case *ast.Query:
		return b.orderedByAnything(b.query(syntax, outer, queryUse{}), "", outer, after)
	}
	b.failf(syntax, sqlerr.InternalError, "unknown query %T", syntax)
	return body{node: plan.OneRow(), scope: outer.newLevel()}
}

// orderedByAnything binds an ORDER BY of any expressions over a relation's columns.
func (b *binder) orderedByAnything(input relation, name string, outer *scope, after tail) body {
	sc := outer.newLevel()
	if len(after.orderBy) == 0 {
		return body{node: input.node, columns: input.columns, scope: sc}
	}
	sc.sources = []*source{{name: name, columns: input.columns}}
	sc.level.sources = sc.sources
	list := &selectList{scope: sc.in(clause{name: "ORDER BY"})}
	list.add(b.expandSource(ast.NoPos, sc.sources[0], sc.level)...)
	order := b.orderBy(list, after)
	project, columns := b.project(input.node, list, false)
	return body{node: project, columns: columns, order: sortKeys(order, project.Output), scope: sc}
}

// orderedByOutput binds the ORDER BY of a set operation, which can only name its columns.
func (b *binder) orderedByOutput(input relation, outer *scope, after tail) body {
	result := b.orderedByAnything(input, "", outer, after)
	for i, key := range result.order {
		if plan.Position(result.node.Columns(), key.Column.ID) >= len(result.columns) {
			b.fail(start{after.orderBy[i].Expr}, sqlerr.New(sqlerr.FeatureNotSupported, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause").
				WithDetail("Only result column names can be used, not expressions or functions.").
				WithHint("Add the expression/function to every SELECT, or move the UNION into a FROM clause."))
		}
	}
	return result
}

func (b *binder) limits(query *ast.Query, sc *scope) (count, offset plan.Expr) {
	if query.Skip != nil {
		offset = b.rowCount(query.Skip, sc, "OFFSET")
	}
	if query.Limit != nil {
		count = b.rowCount(query.Limit, sc, "LIMIT")
	}
	if query.WithTies && len(query.OrderBy) == 0 {
		b.failf(nil, sqlerr.SyntaxError, "WITH TIES cannot be specified without ORDER BY clause")
	}
	if constant, ok := count.(*plan.Const); ok && constant.Value.IsNull() {
		if query.WithTies {
			b.failf(nil, sqlerr.InvalidRowCountInLimitClause, "row count cannot be null in FETCH FIRST ... WITH TIES clause")
		}
		count = nil
	}
	return count, offset
}

// rowCount binds an int8 that must not depend on the query's own rows.
func (b *binder) rowCount(syntax ast.Expr, sc *scope, construct string) plan.Expr {
	return b.argument(syntax, b.rowless(syntax, sc, construct), types.Int8, construct)
}

func (b *binder) rowless(syntax ast.Expr, sc *scope, construct string) plan.Expr {
	defer sc.in(sc.level.clause)
	bound := b.expr(syntax, sc.in(clause{name: construct}))
	if ref := b.findRef(sc.level, fromInput, bound); ref != nil {
		return b.failf(b.placeOf(ref, nil), sqlerr.InvalidColumnReference, "argument of %s must not contain variables", construct)
	}
	return bound
}

func planColumns(columns []column) []plan.Column {
	return lists.Map(columns, func(c column) plan.Column { return c.Column })
}

// keep projects some of a node's columns, under the same ids.
func keep(input plan.Node, columns []plan.Column) *plan.Project {
	return &plan.Project{Input: input, Output: slices.Clone(columns), Exprs: plan.Refs(columns)}
}

// extension gathers expressions that a node needs as columns of its input.
type extension struct {
	binder  *binder
	project *plan.Project
	inputs  int
}

func (b *binder) extend(input plan.Node) *extension {
	project := keep(input, input.Columns())
	return &extension{binder: b, project: project, inputs: len(project.Output)}
}

// column returns a column that holds e: the input's own, if e is just that.
func (x *extension) column(e plan.Expr) plan.Column {
	for i, known := range x.project.Exprs {
		if x.binder.equal(known, e) {
			return x.project.Output[i]
		}
	}
	return x.add(e)
}

func (x *extension) add(e plan.Expr) plan.Column {
	c := x.binder.columnFor(describe(e), e)
	x.project.Output, x.project.Exprs = append(x.project.Output, c), append(x.project.Exprs, e)
	return c
}

func (x *extension) node() plan.Node {
	if len(x.project.Output) == x.inputs {
		return x.project.Input
	}
	return x.project
}

// describe names, for EXPLAIN, a column that the query does not name.
func describe(e plan.Expr) string {
	switch e := e.(type) {
	case *plan.Ref:
		return e.Column.Name
	case *plan.Call:
		if first := e.Func.Name[0]; first >= 'a' && first <= 'z' {
			return e.Func.Name
		}
	}
	return "expr"
}

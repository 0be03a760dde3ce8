package mysql

import (
	"slices"
	"strings"

	tidb "github.com/pingcap/tidb/pkg/parser/ast"

	"lacuna/internal/ast"
	"lacuna/internal/types"
)

// fold makes names case-insensitive, as MySQL's column names are even in backticks.
func fold(name tidb.CIStr) string { return types.TruncateName(name.L) }

func each[T, U any](items []T, lower func(T) U) []U {
	var lowered []U
	for _, item := range items {
		lowered = append(lowered, lower(item))
	}
	return lowered
}

func (l *lowerer) ident(name tidb.CIStr) ast.Ident { return ast.Ident{Pos: l.here, Name: fold(name)} }

func (l *lowerer) columnIdent(column *tidb.ColumnName) ast.Ident { return l.ident(column.Name) }

func (l *lowerer) query(node tidb.Node) *ast.Query {
	defer l.ascend()
	outerColumn := l.column
	defer func() { l.column = outerColumn }()
	if l.column = nil; !l.descend() {
		return &ast.Query{Body: &ast.Select{}}
	}
	switch n := node.(type) {
	case *tidb.SubqueryExpr:
		return l.query(n.Query)
	case *tidb.SelectStmt:
		history := l.historyOf(n)
		order := n.OrderBy
		// MariaDB sorts groups, as MySQL did before version 8. That shows in a whole statement, and under a LIMIT.
		if order == nil && n.GroupBy != nil && !n.Distinct && history == nil && (l.depth == 1 || n.Limit != nil) {
			order = &tidb.OrderByClause{Items: n.GroupBy.Items}
		}
		query := l.withClauses(l.selectQuery(n), n.With, order, n.Limit)
		query.History = history
		return query
	case *tidb.SetOprStmt:
		return l.setOperations(n.SelectList.Selects, n.With, n.OrderBy, n.Limit)
	case *tidb.SetOprSelectList:
		return l.setOperations(n.Selects, n.With, n.OrderBy, n.Limit)
	}
	l.refuse("this kind of query")
	return &ast.Query{Body: &ast.Select{}}
}

// withClauses adds clauses to a query. Unlike PostgreSQL, MySQL applies them after any that it already has.
func (l *lowerer) withClauses(query *ast.Query, with *tidb.WithClause, order *tidb.OrderByClause, limit *tidb.Limit) *ast.Query {
	if with == nil && order == nil && limit == nil {
		return query
	}
	if query.With != nil || query.History != nil || query.OrderBy != nil || query.Limit != nil {
		query = &ast.Query{Pos: l.here, Body: &ast.Select{
			Pos:     l.here,
			Targets: []ast.Target{{Pos: l.here, Expr: &ast.ColumnRef{Pos: l.here, Star: true}}},
			From:    []ast.TableExpr{&ast.SubqueryRef{Pos: l.here, Query: query, Alias: &ast.Alias{Pos: l.here, Name: "inner"}}},
		}}
	}
	if with != nil {
		query.With = &ast.With{Pos: l.here, Recursive: with.IsRecursive, CTEs: each(with.CTEs, func(cte *tidb.CommonTableExpression) *ast.CTE {
			return &ast.CTE{Pos: l.here, Name: fold(cte.Name), Columns: each(cte.ColNameList, l.ident), Query: l.query(cte.Query)}
		})}
	}
	query.OrderBy = l.orderBy(order)
	if limit != nil {
		query.Limit, query.Skip = l.value(limit.Count), l.value(limit.Offset)
	}
	return query
}

func (l *lowerer) orderBy(order *tidb.OrderByClause) []ast.SortItem {
	if order == nil {
		return nil
	}
	return each(order.Items, func(item *tidb.ByItem) ast.SortItem {
		if item.Desc {
			return ast.SortItem{Expr: l.value(item.Expr), Desc: true, Nulls: ast.NullsLast}
		}
		return ast.SortItem{Expr: l.value(item.Expr), Nulls: ast.NullsFirst}
	})
}

var setOperators = map[tidb.SetOprType]ast.SetOp{
	tidb.Union: {Kind: ast.Union}, tidb.UnionAll: {Kind: ast.Union, All: true},
	tidb.Except: {Kind: ast.Except}, tidb.ExceptAll: {Kind: ast.Except, All: true},
	tidb.Intersect: {Kind: ast.Intersect}, tidb.IntersectAll: {Kind: ast.Intersect, All: true},
}

// arm is an operand of a set operation, with the operator before it.
type arm struct {
	operator ast.SetOp
	query    *ast.Query
}

func (l *lowerer) setOperations(nodes []tidb.Node, with *tidb.WithClause, order *tidb.OrderByClause, limit *tidb.Limit) *ast.Query {
	var arms []arm
	var history *ast.History
	for _, node := range nodes {
		next := arm{query: l.query(node)}
		var operator *tidb.SetOprType
		switch n := node.(type) {
		case *tidb.SetOprSelectList:
			operator = n.AfterSetOperator
		case *tidb.SelectStmt:
			// Outside parentheses, the clause covers all the arms.
			if operator = n.AfterSetOperator; len(nodes) > 1 && !n.IsInBraces {
				history, next.query.History = next.query.History, nil
			}
		}
		if operator != nil {
			next.operator = setOperators[*operator]
		}
		arms = append(arms, next)
	}
	query := l.withClauses(l.combine(l.combine(arms, true), false)[0].query, with, order, limit)
	if history != nil {
		query.History = history
	}
	return query
}

// combine folds arms from the left: those of INTERSECT, which binds tighter, or else all of them.
func (l *lowerer) combine(arms []arm, intersectOnly bool) []arm {
	combined := []arm{arms[0]}
	var run *ast.SetOp
	for _, next := range arms[1:] {
		left := &combined[len(combined)-1]
		if intersectOnly && next.operator.Kind != ast.Intersect {
			combined, run = append(combined, next), nil
			continue
		}
		if run == nil || run.Kind != next.operator.Kind || run.All != next.operator.All {
			if run != nil {
				// The statement's height grows for good, which errs on the safe side.
				l.descend()
			}
			run = &ast.SetOp{Pos: next.query.Pos, Kind: next.operator.Kind, All: next.operator.All, Inputs: []*ast.Query{left.query}}
			left.query = &ast.Query{Pos: left.query.Pos, Body: run}
		}
		run.Inputs = append(run.Inputs, next.query)
	}
	return combined
}

func (l *lowerer) selectQuery(n *tidb.SelectStmt) *ast.Query {
	l.refuseIf(n.Kind != tidb.SelectStmtKindSelect, "TABLE or VALUES as a query")
	l.refuseIf(n.SelectIntoOpt != nil, "SELECT ... INTO")
	l.refuseIf(n.SelectStmtOpts != nil && n.CalcFoundRows, "SQL_CALC_FOUND_ROWS")
	l.refuseIf(n.LockInfo != nil && n.LockInfo.LockType != tidb.SelectLockNone, "a locking read")
	s := &ast.Select{Pos: l.here, Distinct: n.Distinct}
	if l.err != nil {
		return &ast.Query{Body: s}
	}
	s.Targets = each(n.Fields.Fields, l.target)
	if n.From != nil {
		s.From = []ast.TableExpr{l.table(n.From.TableRefs)}
	}
	s.Where = l.condition(n.Where)
	if n.GroupBy != nil {
		s.GroupBy = each(n.GroupBy.Items, l.groupItem)
		l.refuseIf(n.GroupBy.Rollup, "WITH ROLLUP")
	}
	if n.Having != nil {
		l.column = l.aliasesOf(n, s.GroupBy)
		s.Having = l.condition(n.Having.Expr)
		l.column = nil
	}
	s.Windows = each(n.WindowSpecs, l.window)
	return &ast.Query{Pos: s.Pos, Body: s}
}

func (l *lowerer) groupItem(item *tidb.ByItem) ast.Expr {
	l.refuseIf(!item.NullOrder, "ASC or DESC in GROUP BY")
	return l.value(item.Expr)
}

// aliasesOf resolves names as HAVING does: a grouping column first, then an alias in the select list.
func (l *lowerer) aliasesOf(n *tidb.SelectStmt, groupBy []ast.Expr) func(*tidb.ColumnName) ast.Expr {
	return func(column *tidb.ColumnName) ast.Expr {
		grouped := slices.ContainsFunc(groupBy, func(expr ast.Expr) bool {
			key, ok := expr.(*ast.ColumnRef)
			return ok && key.Parts[len(key.Parts)-1] == fold(column.Name)
		})
		for _, field := range n.Fields.Fields {
			if column.Table.L != "" || field.AsName.L != column.Name.L {
				continue
			}
			// GROUP BY may name the alias too. If it names a column that the alias hides, only the table can tell.
			value := l.plainValue(field.Expr)
			if grouped && mentions(value, fold(column.Name)) {
				return nil
			}
			return value
		}
		return nil
	}
}

func mentions(expr ast.Expr, name string) bool {
	return slices.ContainsFunc(ast.ColumnRefs(expr), func(ref *ast.ColumnRef) bool { return ref.Parts[len(ref.Parts)-1] == name })
}

// plainValue lowers an expression in which names stand only for columns.
func (l *lowerer) plainValue(node tidb.ExprNode) ast.Expr {
	outer := l.column
	defer func() { l.column = outer }()
	l.column = nil
	return l.value(node)
}

func qualifier(names ...tidb.CIStr) []string {
	return slices.DeleteFunc(each(names, fold), func(name string) bool { return name == "" })
}

func (l *lowerer) target(field *tidb.SelectField) ast.Target {
	l.here = ast.Pos(l.base + field.Offset)
	target := ast.Target{Pos: l.here, Alias: fold(field.AsName)}
	if star := field.WildCard; star != nil {
		target.Expr = &ast.ColumnRef{Pos: l.here, Parts: qualifier(star.Schema, star.Table), Star: true}
		return target
	}
	target.Expr = l.value(field.Expr)
	name := field.AsName
	if column, ok := field.Expr.(*tidb.ColumnNameExpr); ok && name.O == "" {
		name = column.Name.Name
	}
	if name.O != name.L {
		target.Label = name.O
	}
	if _, named := target.Expr.(*ast.ColumnRef); !named && target.Alias == "" {
		written := strings.TrimSpace(field.OriginalText())
		if literal, ok := target.Expr.(*ast.Literal); ok && literal.Kind == ast.StringLiteral {
			written = literal.Text
		}
		target.Alias = types.TruncateName(written)
	}
	return target
}

func (l *lowerer) tableName(n *tidb.TableName) ast.Name {
	l.refuseIf(len(n.PartitionNames) > 0 || n.TableSample != nil || n.AsOf != nil, "PARTITION, TABLESAMPLE or AS OF")
	return ast.Name{Pos: l.here, Schema: fold(n.Schema), Name: fold(n.Name)}
}

func (l *lowerer) table(node tidb.ResultSetNode) ast.TableExpr {
	defer l.ascend()
	if !l.descend() {
		return &ast.TableRef{}
	}
	switch n := node.(type) {
	case *tidb.Join:
		return l.join(n)
	case *tidb.TableSource:
		// MySQL has no full join, and would take the word for an alias in an inner one.
		l.refuseIf(n.AsName.L == "full", "FULL JOIN")
		var alias *ast.Alias
		if n.AsName.L != "" {
			alias = &ast.Alias{Pos: l.here, Name: fold(n.AsName), Columns: each(n.ColumnNames, l.ident)}
		}
		if name, ok := n.Source.(*tidb.TableName); ok {
			return &ast.TableRef{Pos: ast.NoPos, Name: l.tableName(name), Alias: alias}
		}
		return &ast.SubqueryRef{Pos: l.here, Query: l.query(n.Source), Lateral: n.Lateral, Alias: alias}
	}
	l.refuse("this item of FROM")
	return &ast.TableRef{}
}

func (l *lowerer) join(n *tidb.Join) ast.TableExpr {
	left := l.table(n.Left)
	if n.Right == nil {
		return left
	}
	join := &ast.Join{Pos: l.here, Left: left, Right: l.table(n.Right), Natural: n.NaturalJoin, Using: each(n.Using, l.columnIdent)}
	if n.On != nil {
		join.On = l.condition(n.On.Expr)
	}
	switch {
	case n.Tp == tidb.LeftJoin:
		join.Kind = ast.LeftJoin
	case n.Tp == tidb.RightJoin:
		join.Kind = ast.RightJoin
	case join.On != nil || join.Using != nil || join.Natural:
		join.Kind = ast.InnerJoin
	default:
		join.Kind = ast.CrossJoin
	}
	return join
}

package parse

import (
	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

func (p *parser) startsQuery() bool {
	return p.isAny("select", "with", "table") || p.is("values", "(")
}

func (p *parser) parenQuery() *ast.Query {
	p.expect("(")
	query := p.query()
	p.expect(")")
	return query
}

func (p *parser) query() *ast.Query {
	defer p.ascend(p.descend())
	return p.queryWith(p.with())
}

// queryWith reads a query whose WITH clause, if any, has been read.
func (p *parser) queryWith(with *ast.With) *ast.Query {
	query := p.queryAfter(p.setOperand())
	if with == nil {
		return query
	}
	if query.With != nil {
		p.invalid(with.Pos, "multiple WITH clauses not allowed")
	}
	query.With, query.Pos = with, with.Pos
	return query
}

// queryAfter reads the rest of a query whose first operand has been read.
func (p *parser) queryAfter(first *ast.Query) *ast.Query {
	query := p.setOperations(p.setOperations(first, true), false)
	p.queryClauses(query)
	return query
}

// setOperations reads a run of INTERSECT, or else of UNION and EXCEPT, which bind more loosely.
func (p *parser) setOperations(left *ast.Query, intersect bool) *ast.Query {
	var run *ast.SetOp
	for intersect && p.is("intersect") || !intersect && p.isAny("union", "except") {
		pos := p.pos()
		kind := ast.SetOpKind(p.expectPhrase("union", "except", "intersect"))
		all := p.acceptPhrase("all", "distinct") == "ALL"
		if run == nil || run.Kind != kind || run.All != all {
			// One level is the SetOp, and one the Query around it.
			p.sink()
			p.sink()
			run = &ast.SetOp{Pos: pos, Kind: kind, All: all, Inputs: []*ast.Query{left}}
			left = &ast.Query{Pos: left.Pos, Body: run}
		}
		outer := p.descend()
		right := p.setOperand()
		if !intersect {
			right = p.setOperations(right, true)
		}
		p.ascend(outer)
		run.Inputs = append(run.Inputs, right)
	}
	return left
}

func (p *parser) setOperand() *ast.Query {
	if p.is("(") {
		return p.parenQuery()
	}
	defer p.ascend(p.descend())
	pos := p.pos()
	switch {
	case p.is("values"):
		return &ast.Query{Pos: pos, Body: p.values()}
	case p.accept("table"):
		return selectAll(pos, p.relation())
	}
	return &ast.Query{Pos: pos, Body: p.selectBody()}
}

func selectAll(pos ast.Pos, name ast.Name) *ast.Query {
	return &ast.Query{Pos: pos, Body: &ast.Select{
		Pos:     pos,
		Targets: []ast.Target{{Pos: pos, Expr: &ast.ColumnRef{Pos: pos, Star: true}}},
		From:    []ast.TableExpr{&ast.TableRef{Pos: name.Pos, Name: name}},
	}}
}

func (p *parser) values() *ast.Values {
	values := &ast.Values{Pos: p.pos()}
	p.advance()
	width := 0
	values.Rows = commaList(p, func() []ast.Expr {
		p.expect("(")
		pos := p.pos()
		row := append(make([]ast.Expr, 0, width), p.expr())
		for p.accept(",") {
			row = append(row, p.expr())
		}
		p.expect(")")
		if width != 0 && len(row) != width {
			p.invalid(pos, "VALUES lists must all be the same length")
		}
		width = len(row)
		return row
	})
	return values
}

// with reads the WITH clause, if there is one, of anything but a whole statement.
func (p *parser) with() *ast.With {
	with := p.statementWith()
	if write := with.FirstWrite(); write != nil {
		p.fail(sqlerr.New(sqlerr.FeatureNotSupported, "WITH clause containing a data-modifying statement must be at the top level").At(write.Offset()))
	}
	return with
}

func (p *parser) statementWith() *ast.With {
	pos := p.pos()
	if !p.accept("with") {
		return nil
	}
	into := p.into
	p.into = nil
	with := &ast.With{Pos: pos, Recursive: !p.is("recursive", "as") && p.accept("recursive")}
	with.CTEs = commaList(p, p.cte)
	p.into = into
	return with
}

func (p *parser) cte() *ast.CTE {
	cte := &ast.CTE{Pos: p.pos()}
	cte.Name = p.ident().Name
	cte.Columns = p.optionalIdents()
	p.expect("as")
	if p.accept("materialized") {
		cte.Materialized = ast.MaterializeAlways
	} else if p.accept("not", "materialized") {
		cte.Materialized = ast.MaterializeNever
	}
	p.expect("(")
	outer, pos := p.descend(), p.pos()
	with := p.with()
	if cte.Write = p.write(with); cte.Write == nil {
		cte.Query = p.queryWith(with)
	} else {
		*cte.Write.Source() = ast.Span{Pos: pos, Text: p.textFrom(pos)}
	}
	p.ascend(outer)
	p.expect(")")
	p.refuse("search", "cycle")
	return cte
}

// queryClauses reads the clauses that apply to a whole query, which may already have some from
// inside its parentheses.
func (p *parser) queryClauses(query *ast.Query) {
	if query.History != nil && p.isAny("order", "limit", "offset", "fetch", "for") {
		// Outside its parentheses, a history query is plain rows.
		p.sink()
		inner := *query
		*query = ast.Query{Pos: inner.Pos, Body: &inner}
	}
	p.history(query)
	if pos, order := p.pos(), p.orderBy(); order != nil {
		if query.OrderBy != nil {
			p.invalid(pos, "multiple ORDER BY clauses not allowed")
		}
		query.OrderBy = order
	}
	for {
		switch {
		case p.isAny("limit", "fetch"):
			p.limit(query)
		case p.is("offset"):
			p.offset(query)
		case p.is("for"):
			p.locking(query)
		case !p.history(query):
			return
		}
	}
}

func (p *parser) orderBy() []ast.SortItem {
	if !p.accept("order") {
		return nil
	}
	p.expect("by")
	return commaList(p, func() ast.SortItem {
		item := ast.SortItem{Expr: p.expr()}
		if p.accept("using") {
			pos, operator := p.pos(), p.operatorName()
			if item.Desc = operator == ">"; !item.Desc && operator != "<" {
				p.fail(sqlerr.New(sqlerr.WrongObjectType, "operator %s is not a valid ordering operator", operator).At(pos.Offset()))
			}
		} else {
			item.Desc = p.descending()
		}
		item.Nulls = p.nullsOrder()
		return item
	})
}

func (p *parser) descending() bool { return !p.accept("asc") && p.accept("desc") }

func (p *parser) nullsOrder() ast.NullsOrder {
	switch {
	case p.accept("nulls", "first"):
		return ast.NullsFirst
	case p.accept("nulls", "last"):
		return ast.NullsLast
	}
	return ast.NullsDefault
}

func (p *parser) limit(query *ast.Query) {
	pos := p.pos()
	if query.Limit != nil {
		p.invalid(pos, "multiple LIMIT clauses not allowed")
	}
	switch {
	case p.accept("limit", "all"):
		query.Limit = &ast.Literal{Pos: pos, Kind: ast.NullLiteral}
	case p.accept("limit"):
		if query.Limit = p.expr(); p.is(",") {
			p.fail(sqlerr.New(sqlerr.SyntaxError, "LIMIT #,# syntax is not supported").At(pos.Offset()).
				WithHint("Use separate LIMIT and OFFSET clauses."))
		}
	default:
		p.advance()
		p.expectPhrase("first", "next")
		query.Limit = &ast.Literal{Pos: pos, Kind: ast.IntegerLiteral, Text: "1"}
		if !p.isAny("row", "rows") {
			query.Limit = p.operand(signLevel, true)
		}
		p.expectPhrase("row", "rows")
		query.WithTies = p.expectPhrase("only", "with ties") == "WITH TIES"
		if query.WithTies && query.OrderBy == nil {
			p.invalid(ast.NoPos, "WITH TIES cannot be specified without ORDER BY clause")
		}
	}
}

func (p *parser) offset(query *ast.Query) {
	if query.Skip != nil {
		p.invalid(p.pos(), "multiple OFFSET clauses not allowed")
	}
	p.advance()
	query.Skip = p.expr()
	p.acceptAny("row", "rows")
}

func (p *parser) locking(query *ast.Query) {
	locking := ast.Locking{Pos: p.pos()}
	if p.advance(); p.accept("read", "only") {
		return
	}
	locking.Strength = p.expectPhrase("update", "no key update", "share", "key share")
	if p.accept("of") {
		locking.Of = commaList(p, p.name)
	}
	locking.Wait = p.acceptPhrase("nowait", "skip locked")
	query.Locking = append(query.Locking, locking)
}

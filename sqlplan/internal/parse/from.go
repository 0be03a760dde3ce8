package parse

import (
	"slices"

	"lacuna/internal/ast"
)

// tableExpr reads a FROM item with its joins.
func (p *parser) tableExpr() ast.TableExpr {
	defer p.ascend(p.descend())
	table := p.tablePrimary()
	for p.isAny("join", "inner", "left", "right", "full", "cross", "natural") || p.startsAsOf() {
		p.sink()
		table = p.join(table)
	}
	return table
}

// startsAsOf reports whether ASOF is a keyword here. Before anything but a join it is a name.
func (p *parser) startsAsOf() bool {
	return p.is("asof") && slices.Contains([]string{"join", "inner", "left", "right", "full", "cross", "natural", "semi", "anti"}, p.peek(1).key())
}

func (p *parser) join(left ast.TableExpr) ast.TableExpr {
	join := &ast.Join{Pos: p.pos(), Kind: ast.InnerJoin, Left: left, Natural: p.accept("natural")}
	if !join.Natural && p.accept("asof") {
		if join.Kind = ast.AsOfJoin; p.accept("left") {
			join.Kind = ast.AsOfLeftJoin
			p.accept("outer")
		} else if !p.accept("inner") && !p.is("join") {
			p.unsupported(join.Pos, "an ASOF join that is neither inner nor left")
		}
	} else if !join.Natural && p.accept("cross") {
		join.Kind = ast.CrossJoin
	} else if side := p.acceptPhrase("left", "right", "full"); side != "" {
		join.Kind = ast.JoinKind(side)
		p.accept("outer")
	} else {
		p.accept("inner")
	}
	p.expect("join")
	if join.Natural || join.Kind == ast.CrossJoin {
		defer p.ascend(p.descend())
		join.Right = p.tablePrimary()
		return join
	}
	// Joins before this one's condition nest to the right: a JOIN b JOIN c ON x ON y.
	join.Right = p.tableExpr()
	if p.accept("using") {
		if join.Using = parenList(p, p.ident); p.accept("as") {
			join.UsingAlias = p.ident().Name
		}
		return join
	}
	if !p.accept("on") {
		p.unexpectedWithHint("A JOIN needs ON or USING. To pair all rows, write CROSS JOIN.")
	}
	join.On = p.expr()
	return join
}

func (p *parser) tablePrimary() ast.TableExpr {
	pos := p.pos()
	lateral := p.accept("lateral")
	switch {
	case lateral && p.is("("):
		query := p.parenQuery()
		return &ast.SubqueryRef{Pos: pos, Query: query, Lateral: true, Alias: p.alias()}
	case p.is("("):
		return p.parenTable()
	case p.accept("rows", "from"):
		return p.functionRef(pos, lateral, parenList(p, p.tableFunction))
	case lateral || p.startsTableFunction():
		return p.functionRef(pos, lateral, []ast.Expr{p.tableFunction()})
	}
	table := &ast.TableRef{Pos: pos, Name: p.relation()}
	table.Window = p.streamWindow()
	if table.Alias = p.alias(); table.Window == nil {
		table.Window = p.streamWindow()
	}
	p.refuse("tablesample")
	return table
}

// relation reads a table's name. No table has children, so ONLY and * change nothing.
func (p *parser) relation() ast.Name {
	if p.accept("only", "(") {
		defer p.expect(")")
	}
	p.accept("only")
	name := p.name()
	p.accept("*")
	return name
}

// parenTable reads a subquery or a join in parentheses.
func (p *parser) parenTable() ast.TableExpr {
	pos := p.pos()
	p.expect("(")
	var query *ast.Query
	if p.startsQuery() {
		query = p.query()
	} else {
		inner := p.tableExpr()
		if join, ok := inner.(*ast.Join); ok && join.Alias == nil {
			p.expect(")")
			join.Alias = p.alias()
			return join
		}
		first, ok := inner.(*ast.SubqueryRef)
		if !ok || first.Alias != nil || first.Lateral {
			p.unexpected()
			return inner
		}
		query = p.queryAfter(first.Query)
	}
	p.expect(")")
	return &ast.SubqueryRef{Pos: pos, Query: query, Alias: p.alias()}
}

func (p *parser) alias() *ast.Alias {
	if p.startsAsOf() || !p.accept("as") && !p.tok.isIdent() {
		return nil
	}
	name := p.ident()
	return &ast.Alias{Pos: name.Pos, Name: name.Name, Columns: p.optionalIdents()}
}

func (p *parser) startsTableFunction() bool {
	if !p.tok.isIdent() {
		return p.tok.isLabel() && p.peek(1).key() == "(" && !p.is("only") || p.isAny("current_date", "current_time",
			"current_timestamp", "localtime", "localtimestamp", "current_user", "current_role", "session_user", "user",
			"current_catalog", "current_schema")
	}
	// A name has at most three parts.
	next := 1
	for next < 5 && p.peek(next).key() == "." {
		next += 2
	}
	return p.peek(next).key() == "("
}

func (p *parser) tableFunction() ast.Expr {
	if call := p.specialCall(); call != nil {
		return call
	}
	pos := p.pos()
	if !p.tok.isFunctionName() && (!p.tok.isIdent() || p.peek(1).key() != ".") {
		p.unexpected()
	}
	return p.call(p.nameOf(pos, p.dotted(p.take().text)))
}

func (p *parser) functionRef(pos ast.Pos, lateral bool, calls []ast.Expr) ast.TableExpr {
	ref := &ast.FunctionRef{Pos: pos, Calls: calls, Lateral: lateral, Ordinality: p.accept("with", "ordinality")}
	if p.startsAsOf() || !p.accept("as") && !p.tok.isIdent() {
		return ref
	}
	ref.Alias = &ast.Alias{Pos: p.pos()}
	if !p.is("(") {
		ref.Alias.Name = p.ident().Name
	}
	if after := p.peek(2).key(); !p.is("(") || ref.Alias.Name != "" && (after == "," || after == ")") {
		ref.Alias.Columns = p.optionalIdents()
		return ref
	}
	ref.ColumnTypes = parenList(p, func() *ast.TypeName {
		ref.Alias.Columns = append(ref.Alias.Columns, p.ident())
		return p.typeName()
	})
	return ref
}

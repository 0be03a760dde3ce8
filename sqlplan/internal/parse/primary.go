package parse

import (
	"math"
	"strconv"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

// primary reads an expression that has no operator outside its brackets.
func (p *parser) primary() ast.Expr {
	switch p.tok.kind {
	case integerToken:
		return p.literal(ast.IntegerLiteral)
	case numericToken:
		return p.literal(ast.NumericLiteral)
	case stringToken:
		return p.literal(ast.StringLiteral)
	case bitToken:
		return p.literal(ast.BitLiteral)
	case paramToken:
		return p.indirection(p.param())
	case quotedToken:
		return p.named()
	case wordToken:
		if expr := p.keywordExpr(); expr != nil {
			return expr
		}
		return p.named()
	}
	if p.is("(") {
		return p.parenthesized()
	}
	p.unexpected()
	return &ast.Literal{}
}

func (p *parser) literal(kind ast.LiteralKind) *ast.Literal {
	literal := &ast.Literal{Pos: p.pos(), Kind: kind, Text: p.tok.text}
	p.advance()
	return literal
}

func stringLiteral(pos ast.Pos, text string) *ast.Literal {
	return &ast.Literal{Pos: pos, Kind: ast.StringLiteral, Text: text}
}

func (p *parser) param() ast.Expr {
	// The wire protocol counts parameters in 16 bits.
	number, err := strconv.Atoi(p.tok.text)
	if err != nil || number < 1 || number > math.MaxUint16 {
		p.fail(sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%s", p.tok.text).At(p.tok.start))
	}
	p.params = max(p.params, number)
	return &ast.Param{Pos: ast.Pos(p.take().start), Number: number}
}

// keywordExpr reads an expression that opens with a keyword, or returns nil.
func (p *parser) keywordExpr() ast.Expr {
	pos := p.pos()
	switch p.tok.text {
	case "null":
		p.advance()
		return &ast.Literal{Pos: pos, Kind: ast.NullLiteral}
	case "true", "false":
		return p.literal(ast.BoolLiteral)
	case "default":
		p.advance()
		return &ast.Default{Pos: pos}
	case "case":
		return p.caseExpr()
	case "array":
		if p.advance(); p.is("(") {
			return &ast.Subquery{Pos: pos, Kind: ast.ArraySubquery, Query: p.parenQuery()}
		}
		return p.array(pos)
	case "exists":
		if p.is("exists", "(") {
			p.advance()
			return &ast.Subquery{Pos: pos, Kind: ast.ExistsSubquery, Query: p.parenQuery()}
		}
	case "row":
		if p.is("row", "(") {
			return p.overlaps(p.row())
		}
	}
	if call := p.specialCall(); call != nil {
		return call
	}
	return p.standardTypedLiteral()
}

func (p *parser) parenthesized() ast.Expr {
	pos := p.pos()
	p.expect("(")
	list, query := p.listOrQuery()
	p.expect(")")
	switch {
	case query != nil:
		return p.indirection(&ast.Subquery{Pos: pos, Query: query})
	case len(list) == 1:
		return p.indirection(list[0])
	}
	return p.overlaps(&ast.Row{Pos: pos, Fields: list})
}

func (p *parser) row() *ast.Row {
	row := &ast.Row{Pos: p.pos(), Explicit: p.accept("row")}
	if !row.Explicit || !p.accept("(", ")") {
		row.Fields = parenList(p, p.expr)
	}
	return row
}

func (p *parser) overlaps(left *ast.Row) ast.Expr {
	pos := p.pos()
	if !p.accept("overlaps") {
		return left
	}
	right := p.row()
	if len(left.Fields) != 2 {
		p.invalid(left.Pos, "wrong number of parameters on left side of OVERLAPS expression")
	}
	if len(right.Fields) != 2 {
		p.invalid(right.Pos, "wrong number of parameters on right side of OVERLAPS expression")
	}
	return systemCall(pos, "overlaps", append(left.Fields, right.Fields...)...)
}

func (p *parser) array(pos ast.Pos) ast.Expr {
	defer p.ascend(p.descend())
	array := &ast.Array{Pos: pos}
	p.expect("[")
	switch {
	case p.is("["):
		array.Elems = commaList(p, func() ast.Expr { return p.array(p.pos()) })
	case !p.is("]"):
		array.Elems = commaList(p, p.expr)
	}
	p.expect("]")
	return array
}

func (p *parser) caseExpr() ast.Expr {
	expr := &ast.Case{Pos: p.pos()}
	if p.advance(); !p.is("when") {
		expr.Arg = p.expr()
	}
	for len(expr.Whens) == 0 || p.is("when") {
		when := ast.When{Pos: p.pos()}
		p.expect("when")
		when.Cond = p.expr()
		p.expect("then")
		when.Result = p.expr()
		expr.Whens = append(expr.Whens, when)
	}
	expr.Else = p.exprAfter("else")
	p.expect("end")
	return expr
}

// named reads what begins with a name: a column, a call or a typed literal.
func (p *parser) named() ast.Expr {
	pos, first := p.pos(), p.tok
	if !first.isIdent() && !first.isFunctionName() {
		p.unexpected()
	}
	column := &ast.ColumnRef{Pos: pos, Parts: []string{p.take().text}}
	for first.isIdent() && !column.Star && p.accept(".") {
		if column.Star = p.accept("*"); !column.Star {
			column.Parts = append(column.Parts, p.label())
		}
	}
	callable := !column.Star && (len(column.Parts) > 1 || first.isFunctionName())
	switch {
	case callable && p.is("("):
		return p.callOrTypedLiteral(p.nameOf(pos, column.Parts))
	case callable && p.tok.kind == stringToken:
		name := p.nameOf(pos, column.Parts)
		return p.typedLiteral(&ast.TypeName{Pos: pos, Schema: name.Schema, Name: name.Name})
	case !first.isIdent():
		p.unexpected()
	case column.Star:
		return column
	}
	return p.indirection(column)
}

func (p *parser) typedLiteral(typeName *ast.TypeName) ast.Expr {
	return &ast.Cast{Pos: typeName.Pos, Arg: p.literal(ast.StringLiteral), Type: typeName}
}

// indirection reads any subscripts and field selections after arg.
func (p *parser) indirection(arg ast.Expr) ast.Expr {
	for {
		pos := p.pos()
		switch {
		case p.is("["):
			p.sink()
			subscript := &ast.Subscript{Pos: pos, Arg: arg}
			for p.accept("[") {
				subscript.Indexes = append(subscript.Indexes, p.index())
			}
			arg = subscript
		case p.accept(".", "*"):
			p.sink()
			return &ast.FieldSelect{Pos: pos, Arg: arg, Star: true}
		case p.accept("."):
			p.sink()
			arg = &ast.FieldSelect{Pos: pos, Arg: arg, Field: p.label()}
		default:
			return arg
		}
	}
}

func (p *parser) index() ast.Index {
	var index ast.Index
	if !p.is(":") {
		index.Upper = p.expr()
	}
	if p.accept(":") {
		index = ast.Index{Lower: index.Upper, Slice: true}
		if !p.is("]") {
			index.Upper = p.expr()
		}
	}
	p.expect("]")
	return index
}

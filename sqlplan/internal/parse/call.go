package parse

import (
	"slices"
	"strconv"
	"strings"

	"lacuna/internal/ast"
)

func systemCall(pos ast.Pos, name string, args ...ast.Expr) *ast.FuncCall {
	return &ast.FuncCall{Pos: pos, Schema: "pg_catalog", Name: name, Args: args}
}

// callOrTypedLiteral reads from the parenthesis after a name, as in f(1) or timestamptz(3) '...'.
func (p *parser) callOrTypedLiteral(name ast.Name) ast.Expr {
	call := p.call(name)
	if p.tok.kind != stringToken || len(call.Args) == 0 {
		p.callClauses(call)
		return call
	}
	typeName := &ast.TypeName{Pos: name.Pos, Schema: name.Schema, Name: name.Name}
	for _, arg := range call.Args {
		modifier, err := strconv.ParseInt(ast.Format(arg), 10, 32)
		if err != nil {
			p.invalid(name.Pos, "type modifiers must be simple constants or identifiers")
		}
		typeName.Modifiers = append(typeName.Modifiers, int32(modifier))
	}
	return p.typedLiteral(typeName)
}

// call reads a call's parentheses.
func (p *parser) call(name ast.Name) *ast.FuncCall {
	call := &ast.FuncCall{Pos: name.Pos, Schema: name.Schema, Name: name.Name}
	p.expect("(")
	if call.Star = p.accept("*"); !call.Star && !p.is(")") {
		if call.Distinct = p.accept("distinct"); !call.Distinct {
			p.accept("all")
		}
		p.argument(call)
		for !call.Variadic && p.accept(",") {
			p.argument(call)
		}
		call.OrderBy = p.orderBy()
	}
	p.expect(")")
	return call
}

func (p *parser) isNamedArgument() bool {
	if !p.tok.isFunctionName() {
		return false
	}
	arrow := p.peek(1).key()
	return arrow == "=>" || arrow == ":="
}

func (p *parser) argument(call *ast.FuncCall) {
	call.Variadic = p.accept("variadic")
	pos := p.pos()
	if p.isNamedArgument() {
		name := p.take().text
		p.advance()
		if slices.Contains(call.ArgNames, name) {
			p.invalid(pos, `argument name "%s" used more than once`, name)
		}
		if call.ArgNames == nil {
			call.ArgNames = make([]string, len(call.Args))
		}
		call.ArgNames = append(call.ArgNames, name)
	} else if call.ArgNames != nil {
		p.invalid(pos, "positional argument cannot follow named argument")
	}
	call.Args = append(call.Args, p.expr())
}

// callClauses reads WITHIN GROUP, FILTER and OVER.
func (p *parser) callClauses(call *ast.FuncCall) {
	if pos := p.pos(); p.accept("within") {
		p.expect("group", "(")
		if !p.is("order") {
			p.unexpected()
		}
		order := p.orderBy()
		p.expect(")")
		switch {
		case call.OrderBy != nil:
			p.invalid(pos, "cannot use multiple ORDER BY clauses with WITHIN GROUP")
		case call.Distinct:
			p.invalid(pos, "cannot use DISTINCT with WITHIN GROUP")
		case call.Variadic:
			p.invalid(pos, "cannot use VARIADIC with WITHIN GROUP")
		}
		call.OrderBy, call.WithinGroup = order, true
	}
	if p.accept("filter") {
		p.expect("(", "where")
		call.Filter = p.expr()
		p.expect(")")
	}
	if p.accept("over") {
		if p.is("(") {
			call.Over = p.window()
		} else {
			base := p.ident()
			call.Over = &ast.Window{Pos: base.Pos, Base: base.Name, Bare: true}
		}
	}
}

// specialCall reads a function that has its own syntax, or returns nil.
func (p *parser) specialCall() ast.Expr {
	pos, word := p.pos(), p.tok.key()
	switch word {
	case "current_date", "current_user", "current_role", "session_user", "user", "current_catalog", "current_schema":
		if p.is("current_schema", "(") {
			return nil
		}
		p.advance()
		return &ast.SessionValue{Pos: pos, Name: word, Precision: -1}
	case "current_time", "current_timestamp", "localtime", "localtimestamp":
		value := &ast.SessionValue{Pos: pos, Name: word, Precision: -1}
		p.advance()
		if precision := p.length(); precision != nil {
			value.Precision = int(precision[0])
		}
		return value
	case "collation":
		if p.accept("collation", "for") {
			return systemCall(pos, "pg_collation_for", parenList(p, p.expr)...)
		}
	}
	if word != "cast" && (p.tok.class != ast.ColumnWord || !p.is(word, "(")) {
		return nil
	}
	rule := p.specialArguments(word)
	if rule == nil {
		return nil
	}
	p.expect(word, "(")
	expr := rule(p, pos)
	p.expect(")")
	return expr
}

// specialArguments returns the rule for what stands in a special function's parentheses.
func (p *parser) specialArguments(word string) func(*parser, ast.Pos) ast.Expr {
	switch word {
	case "cast":
		return (*parser).castArguments
	case "extract":
		return (*parser).extractArguments
	case "position":
		return (*parser).positionArguments
	case "substring":
		return (*parser).substringArguments
	case "overlay":
		return (*parser).overlayArguments
	case "trim":
		return (*parser).trimArguments
	case "normalize":
		return (*parser).normalizeArguments
	case "nullif":
		return (*parser).nullIfArguments
	case "coalesce", "greatest", "least", "grouping":
		return func(p *parser, pos ast.Pos) ast.Expr {
			return &ast.Form{Pos: pos, Kind: ast.FormKind(word), Args: commaList(p, p.expr)}
		}
	}
	if word == "treat" || strings.HasPrefix(word, "xml") {
		p.unsupported(p.pos(), "%s", strings.ToUpper(word))
	}
	return nil
}

func (p *parser) castArguments(pos ast.Pos) ast.Expr {
	arg := p.expr()
	p.expect("as")
	return &ast.Cast{Pos: pos, Arg: arg, Type: p.typeName()}
}

func (p *parser) nullIfArguments(pos ast.Pos) ast.Expr {
	first := p.expr()
	p.expect(",")
	return &ast.Form{Pos: pos, Kind: ast.NullIf, Args: []ast.Expr{first, p.expr()}}
}

func (p *parser) extractArguments(pos ast.Pos) ast.Expr {
	if p.tok.kind != stringToken && (!p.tok.isLabel() || p.tok.class != ast.Unreserved) {
		p.unexpected()
	}
	field := p.literal(ast.StringLiteral)
	p.expect("from")
	return systemCall(pos, "extract", field, p.expr())
}

func (p *parser) positionArguments(pos ast.Pos) ast.Expr {
	needle := p.restrictedExpr()
	p.expect("in")
	return systemCall(pos, "position", p.restrictedExpr(), needle)
}

func (p *parser) substringArguments(pos ast.Pos) ast.Expr {
	text := p.expr()
	switch {
	case p.accept("similar"):
		pattern := p.expr()
		p.expect("escape")
		return systemCall(pos, "substring", text, pattern, p.expr())
	case p.accept("from"):
		call := systemCall(pos, "substring", text, p.expr())
		if p.accept("for") {
			call.Args = append(call.Args, p.expr())
		}
		return call
	case p.accept("for"):
		length := p.expr()
		if p.accept("from") {
			return systemCall(pos, "substring", text, p.expr(), length)
		}
		// The cast keeps an untyped length from choosing the form that takes a pattern.
		length = &ast.Cast{Pos: pos, Arg: length, Type: systemType(pos, "int4")}
		return systemCall(pos, "substring", text, &ast.Literal{Pos: pos, Kind: ast.IntegerLiteral, Text: "1"}, length)
	}
	return systemCall(pos, "substring", p.listAfter(text)...)
}

func (p *parser) overlayArguments(pos ast.Pos) ast.Expr {
	text := p.expr()
	if !p.accept("placing") {
		return systemCall(pos, "overlay", p.listAfter(text)...)
	}
	replacement := p.expr()
	p.expect("from")
	call := systemCall(pos, "overlay", text, replacement, p.expr())
	if p.accept("for") {
		call.Args = append(call.Args, p.expr())
	}
	return call
}

func (p *parser) trimArguments(pos ast.Pos) ast.Expr {
	name := "btrim"
	switch p.acceptPhrase("both", "leading", "trailing") {
	case "LEADING":
		name = "ltrim"
	case "TRAILING":
		name = "rtrim"
	}
	p.accept("from")
	first := p.expr()
	if p.accept("from") {
		return systemCall(pos, name, append(commaList(p, p.expr), first)...)
	}
	return systemCall(pos, name, p.listAfter(first)...)
}

func (p *parser) normalizeArguments(pos ast.Pos) ast.Expr {
	call := systemCall(pos, "normalize", p.expr())
	if p.accept(",") {
		call.Args = append(call.Args, p.normalForm())
	}
	return call
}

func (p *parser) normalForm() ast.Expr {
	pos := p.pos()
	return stringLiteral(pos, p.expectPhrase("nfc", "nfd", "nfkc", "nfkd"))
}

package parse

import (
	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

func (p *parser) copyStatement() ast.Statement {
	p.advance()
	statement := &ast.Copy{}
	if p.accept("(") {
		statement.Query = p.spanned(p.dataStatement)
		p.expect(")", "to")
	} else {
		if p.is("binary") {
			statement.Options = append(statement.Options, p.legacyCopyOption())
		}
		statement.Table = p.name()
		statement.Columns = p.optionalIdents()
		statement.From = p.expectPhrase("from", "to") == "FROM"
	}
	if p.tok.kind == stringToken || p.is("program") {
		p.fail(sqlerr.Unsupported("COPY with a file or program on the server").At(p.tok.start).
			WithHint(`Use STDIN or STDOUT. In psql, \copy reads and writes the client's files.`))
	}
	p.expectPhrase("stdin", "stdout")
	if p.accept("using"); p.is("delimiters") {
		statement.Options = append(statement.Options, p.legacyCopyOption())
	}
	if p.accept("with"); p.is("(") {
		statement.Options = append(statement.Options, parenList(p, p.utilityOption)...)
	} else {
		for p.tok.kind == wordToken && !p.is("where") {
			statement.Options = append(statement.Options, p.legacyCopyOption())
		}
	}
	if p.is("where") && !statement.From {
		p.invalid(p.pos(), "WHERE clause not allowed with COPY TO")
	}
	statement.Where = p.exprAfter("where")
	return statement
}

// legacyCopyOption reads an option in the syntax that has no parentheses.
func (p *parser) legacyCopyOption() ast.Option {
	option := ast.Option{Pos: p.pos(), Name: p.tok.text, HasValue: true, ValuePos: p.pos()}
	switch {
	case p.acceptAny("binary", "csv"):
		option.Name, option.Value = "format", option.Name
	case p.acceptAny("header", "freeze"):
		option.HasValue = false
	case p.acceptAny("delimiter", "delimiters", "null", "quote", "escape", "encoding"):
		if option.Name == "delimiters" {
			option.Name = "delimiter"
		}
		p.accept("as")
		option.ValuePos, option.Value = p.pos(), p.stringValue()
	case p.acceptAny("on_conflict", "on_error"):
		option.ValuePos, option.Value = p.pos(), p.plainValue()
	case p.accept("force", "quote", "*"):
		option.Name, option.Value = "force_quote", "*"
	case p.accept("force"):
		option.Name = map[string]string{"QUOTE": "force_quote", "NOT NULL": "force_not_null", "NULL": "force_null"}[p.expectPhrase("quote", "not null", "null")]
		option.List = ast.Names(commaList(p, p.ident))
	default:
		p.unexpected()
	}
	return option
}

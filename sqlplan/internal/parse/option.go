package parse

import "lacuna/internal/ast"

// keywordOptions reads the given keywords as options; each is optional, and their order is fixed.
func (p *parser) keywordOptions(names ...string) []ast.Option {
	var options []ast.Option
	for _, name := range names {
		if pos := p.pos(); p.accept(name) || name == "analyze" && p.accept("analyse") {
			options = append(options, ast.Option{Pos: pos, Name: name})
		}
	}
	return options
}

// plainValue reads a string, a number or a word.
func (p *parser) plainValue() string {
	if number, ok := p.signedNumber(); ok {
		return number
	}
	if p.tok.kind == stringToken {
		return p.take().text
	}
	if p.tok.class == ast.Reserved && !p.isAny("true", "false", "on") {
		p.unexpected()
	}
	return p.label()
}

// utilityOption reads an option of COPY, EXPLAIN or VACUUM: a name, then perhaps a value.
func (p *parser) utilityOption() ast.Option {
	option := ast.Option{Pos: p.pos()}
	if option.Name = p.label(); option.Name == "analyse" {
		option.Name = "analyze"
	}
	if p.isAny(",", ")") {
		return option
	}
	option.HasValue, option.ValuePos = true, p.pos()
	switch {
	case p.is("("):
		option.List = parenList(p, p.plainValue)
	case p.accept("*"):
		option.Value = "*"
	case p.is("="):
		p.unexpectedWithHint("These options are written without an equals sign, as in (FORMAT csv).")
	default:
		option.Value = p.plainValue()
	}
	return option
}

// withOptions reads WITH (name = value, ...), if it comes next.
func (p *parser) withOptions() []ast.Option {
	if !p.accept("with") {
		return nil
	}
	return parenList(p, p.storageOption)
}

func (p *parser) storageOption() ast.Option {
	option := ast.Option{Pos: p.pos()}
	if option.Name = p.label(); p.accept(".") {
		option.Qualifier, option.Name = option.Name, p.label()
	}
	if !p.accept("=") {
		if !p.isAny(",", ")") {
			p.unexpectedWithHint("Options are written name = value, as in (period = '10s').")
		}
		return option
	}
	option.HasValue, option.ValuePos = true, p.pos()
	after := p.peek(1).key()
	if alone := after == "," || after == ")"; alone && p.tok.isLabel() && !p.isAny("null", "current_timestamp", "current_date", "localtimestamp") {
		option.Value = p.label()
		return option
	}
	value := p.expr()
	if literal, ok := value.(*ast.Literal); ok && literal.Kind != ast.NullLiteral && literal.Kind != ast.BitLiteral {
		option.Value = literal.Text
	} else {
		option.Expr = value
	}
	if p.tok.kind == wordToken && isTimeUnit(p.tok.text) {
		p.unexpectedWithHint("Write a duration in single quotes, as in period = '10 min'.")
	}
	return option
}

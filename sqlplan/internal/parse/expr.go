package parse

import (
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

// precedence orders the operators, loosest first.
type precedence uint8

const (
	notAnOperator precedence = iota
	orLevel
	andLevel
	notLevel
	isLevel
	comparisonLevel
	matchLevel // BETWEEN, IN, LIKE, ILIKE and SIMILAR TO
	otherOperatorLevel
	sumLevel
	productLevel
	powerLevel
	timeZoneLevel
	collateLevel
	signLevel
	castLevel
)

func (p *parser) expr() ast.Expr { return p.operand(orLevel, false) }

// restrictedExpr reads an expression where AND, NOT, IN and the like would belong to what follows:
// BETWEEN's low bound, a column's DEFAULT and POSITION's arguments.
func (p *parser) restrictedExpr() ast.Expr { return p.operand(isLevel, true) }

func (p *parser) sourceExpr(rule func() ast.Expr) *ast.SourceExpr {
	start := p.pos()
	expr := rule()
	return &ast.SourceExpr{Expr: expr, Text: p.textFrom(start)}
}

// exprAfter reads an expression if its keyword comes next.
func (p *parser) exprAfter(keyword string) ast.Expr {
	if !p.accept(keyword) {
		return nil
	}
	return p.expr()
}

// operand reads an expression whose operators bind at least as tightly as loosest.
func (p *parser) operand(loosest precedence, restricted bool) ast.Expr {
	defer p.ascend(p.descend())
	left := p.prefixed(restricted)
	for {
		level := p.infixLevel(restricted)
		if level < loosest {
			return left
		}
		p.sink()
		left = p.infix(left, level, restricted)
	}
}

// lastOperand reads the right side of an operator that does not associate: a < b < c is an error.
func (p *parser) lastOperand(level precedence, restricted bool) ast.Expr {
	right := p.operand(level+1, restricted)
	if p.infixLevel(restricted) == level {
		p.unexpected()
	}
	return right
}

func symbolLevel(operator string) precedence {
	switch operator {
	case "=", "<", ">", "<=", ">=", "<>":
		return comparisonLevel
	case "+", "-":
		return sumLevel
	case "*", "/", "%":
		return productLevel
	case "^":
		return powerLevel
	}
	return otherOperatorLevel
}

func isMatchWord(word string) bool {
	return word == "between" || word == "in" || word == "like" || word == "ilike" || word == "similar"
}

// infixLevel returns the precedence of the current token as an infix or postfix operator.
func (p *parser) infixLevel(restricted bool) precedence {
	switch key := p.tok.key(); {
	case p.tok.kind == operatorToken:
		return symbolLevel(key)
	case key == "::":
		return castLevel
	case p.tok.kind != wordToken:
		return notAnOperator
	case p.is("operator", "("):
		return otherOperatorLevel
	case p.is("at", "time"):
		return timeZoneLevel
	case restricted:
		if p.is("is", "distinct") || p.is("is", "not", "distinct") {
			return isLevel
		}
	case key == "or":
		return orLevel
	case key == "and":
		return andLevel
	case key == "is" || key == "isnull" || key == "notnull":
		return isLevel
	case key == "similar" && !p.is("similar", "to"):
		// This is substring(a SIMILAR b ESCAPE c).
	case isMatchWord(key) || key == "not" && isMatchWord(p.peek(1).key()):
		return matchLevel
	case key == "collate":
		return collateLevel
	}
	return notAnOperator
}

func (p *parser) prefixed(restricted bool) ast.Expr {
	pos := p.pos()
	switch {
	case p.tok.kind == operatorToken && symbolLevel(p.tok.text) == sumLevel:
		sign := p.take().text
		return signed(pos, sign, p.operand(signLevel, restricted))
	case p.tok.kind == operatorToken && symbolLevel(p.tok.text) == otherOperatorLevel, p.is("operator", "("):
		name := p.operatorName()
		return &ast.Operator{Pos: pos, Name: name, Right: p.operand(otherOperatorLevel+1, restricted)}
	case !restricted && p.accept("not"):
		return &ast.Not{Pos: pos, Arg: p.operand(notLevel, false)}
	}
	return p.primary()
}

// signed folds a minus into a number, so that the smallest integer of a type has that type.
func signed(pos ast.Pos, sign string, arg ast.Expr) ast.Expr {
	number, ok := arg.(*ast.Literal)
	if !ok || sign != "-" || number.Kind != ast.IntegerLiteral && number.Kind != ast.NumericLiteral {
		return &ast.Operator{Pos: pos, Name: sign, Right: arg}
	}
	if digits, negative := strings.CutPrefix(number.Text, "-"); negative {
		number.Text = digits
	} else {
		number.Text = "-" + digits
	}
	number.Pos = pos
	return number
}

// operatorName reads an operator, bare or as OPERATOR(schema.op).
func (p *parser) operatorName() string {
	wrapped := p.accept("operator", "(")
	if wrapped && p.tok.isIdent() {
		if schema := p.ident(); schema.Name != "pg_catalog" {
			p.fail(sqlerr.New(sqlerr.UndefinedFunction, `schema "%s" has no operators`, schema.Name).At(schema.Offset()))
		}
		p.expect(".")
	}
	if p.tok.kind != operatorToken || strings.Contains(p.tok.text, "`") {
		p.unexpected()
	}
	name := p.take().text
	if wrapped {
		p.expect(")")
	}
	return name
}

func (p *parser) infix(left ast.Expr, level precedence, restricted bool) ast.Expr {
	pos := p.pos()
	switch level {
	case orLevel:
		return &ast.Or{Pos: pos, Args: p.chain(left, "or", level)}
	case andLevel:
		return &ast.And{Pos: pos, Args: p.chain(left, "and", level)}
	case isLevel:
		return p.isTest(left, restricted)
	case matchLevel:
		return p.match(left)
	case timeZoneLevel:
		p.expect("at", "time", "zone")
		return systemCall(pos, "timezone", p.operand(level+1, restricted), left)
	case collateLevel:
		p.advance()
		return &ast.Collate{Pos: pos, Arg: left, Collation: p.name()}
	case castLevel:
		p.advance()
		return &ast.Cast{Pos: pos, Arg: left, Type: p.typeName()}
	}
	name := p.operatorName()
	switch {
	case !restricted && p.isAny("any", "some", "all"):
		return p.quantified(pos, left, name)
	case level == comparisonLevel:
		return &ast.Operator{Pos: pos, Name: name, Left: left, Right: p.lastOperand(level, restricted)}
	}
	return &ast.Operator{Pos: pos, Name: name, Left: left, Right: p.operand(level+1, restricted)}
}

// chain reads a whole run of AND or of OR. Query builders write ((a OR b) OR c), so that is flattened too.
func (p *parser) chain(first ast.Expr, word string, level precedence) []ast.Expr {
	args := []ast.Expr{first}
	if and, ok := first.(*ast.And); ok && level == andLevel {
		args = and.Args
		p.deepest--
	} else if or, ok := first.(*ast.Or); ok && level == orLevel {
		args = or.Args
		p.deepest--
	}
	for p.accept(word) {
		args = append(args, p.operand(level+1, false))
	}
	return args
}

func (p *parser) isTest(arg ast.Expr, restricted bool) ast.Expr {
	pos := p.pos()
	if word := p.take().text; word != "is" {
		return &ast.Is{Pos: pos, Arg: arg, Test: ast.IsNull, Not: word == "notnull"}
	}
	not := p.accept("not")
	switch {
	case p.acceptAny("null", "true", "false", "unknown"):
		return &ast.Is{Pos: pos, Arg: arg, Test: ast.IsTest(strings.ToUpper(p.last.text)), Not: not}
	case p.is("document"):
		p.unsupported(pos, "XML")
	case p.isAny("normalized", "nfc", "nfd", "nfkc", "nfkd"):
		test := systemCall(pos, "is_normalized", arg)
		if !p.is("normalized") {
			test.Args = append(test.Args, p.normalForm())
		}
		if p.expect("normalized"); not {
			return &ast.Not{Pos: pos, Arg: test}
		}
		return test
	}
	p.expect("distinct", "from")
	return &ast.IsDistinct{Pos: pos, Left: arg, Right: p.lastOperand(isLevel, restricted), Not: not}
}

// match reads [NOT] BETWEEN, IN, LIKE, ILIKE or SIMILAR TO.
func (p *parser) match(arg ast.Expr) ast.Expr {
	pos := p.pos()
	not := p.accept("not")
	word := p.take().text
	switch word {
	case "between":
		between := &ast.Between{Pos: pos, Arg: arg, Not: not}
		between.Symmetric = p.acceptPhrase("symmetric", "asymmetric") == "SYMMETRIC"
		between.Low = p.restrictedExpr()
		p.expect("and")
		between.High = p.lastOperand(matchLevel, false)
		return between
	case "in":
		in := &ast.In{Pos: pos, Arg: arg, Not: not}
		p.expect("(")
		in.List, in.Query = p.listOrQuery()
		p.expect(")")
		return in
	}
	operator, escaper := "~~", "like_escape"
	switch word {
	case "ilike":
		operator = "~~*"
	case "similar":
		p.expect("to")
		operator, escaper = "~", "similar_to_escape"
	}
	if not {
		operator = "!" + operator
	}
	if word != "similar" && p.isAny("any", "some", "all") {
		return p.quantified(pos, arg, operator)
	}
	pattern := p.lastOperand(matchLevel, false)
	if p.accept("escape") {
		pattern = systemCall(pos, escaper, pattern, p.lastOperand(matchLevel, false))
	} else if word == "similar" {
		pattern = systemCall(pos, escaper, pattern)
	}
	return &ast.Operator{Pos: pos, Name: operator, Left: arg, Right: pattern}
}

func (p *parser) quantified(pos ast.Pos, left ast.Expr, operator string) ast.Expr {
	quantified := &ast.Quantified{Pos: pos, Left: left, Operator: operator, All: p.take().text == "all"}
	p.expect("(")
	quantified.Array, quantified.Query = p.exprOrQuery()
	p.expect(")")
	return quantified
}

// exprOrQuery reads what follows an opening parenthesis. More parentheses may begin either, as in
// ((SELECT 1) + 1) and ((SELECT 1) UNION SELECT 2); reading an expression first needs no backing up.
func (p *parser) exprOrQuery() (ast.Expr, *ast.Query) {
	if p.startsQuery() {
		return nil, p.query()
	}
	expr := p.expr()
	if first, ok := expr.(*ast.Subquery); ok && first.Kind == ast.ScalarSubquery && !p.is(",") {
		return nil, p.queryAfter(first.Query)
	}
	return expr, nil
}

func (p *parser) listOrQuery() ([]ast.Expr, *ast.Query) {
	first, query := p.exprOrQuery()
	if query != nil {
		return nil, query
	}
	return p.listAfter(first), nil
}

func (p *parser) listAfter(first ast.Expr) []ast.Expr {
	list := []ast.Expr{first}
	for p.accept(",") {
		list = append(list, p.expr())
	}
	return list
}

package parse

import (
	"slices"
	"strconv"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

// parser holds one token of lookahead.
//
// The first error sticks: from then on the parser sees only the end of the text, so every loop ends
// and every rule returns. A rule returns a usable node even then, which is thrown away.
//
// Counting recursion does not bound a tree's height, because a + b + c grows upward in a loop. So the
// parser also tracks deepest, and a loop calls sink each time it puts a node above what it has read.
type parser struct {
	lexer
	tok token
	// last is the token before tok.
	last token
	err  *sqlerr.Error
	// depth is the level of the rule being read, and deepest that of the lowest node read inside it.
	depth, deepest int
	// params is the highest parameter number in the statement so far.
	params int
	// into receives SELECT INTO's table; it is nil where INTO is not allowed.
	into *ast.CreateTableAs
	// allow, if set, is told of tokens, the number read so far.
	allow  func(tokens int) error
	tokens int
}

func (p *parser) advance() {
	if p.err != nil {
		return
	}
	next, err := p.scan(p.tok.end)
	p.last, p.tok = p.tok, next
	if err != nil {
		p.fail(err)
	}
	if p.tokens++; p.tokens%1024 == 0 && p.allow != nil {
		if err := p.allow(p.tokens); err != nil {
			p.fail(sqlerr.From(err))
		}
	}
}

// take returns the current token and moves on.
func (p *parser) take() token {
	p.advance()
	return p.last
}

// peek returns the token n places ahead. A faulty one reads as the end, and is reported once reached.
func (p *parser) peek(n int) *token {
	ahead := p.tok
	for ; n > 0 && ahead.kind != endToken; n-- {
		var err *sqlerr.Error
		if ahead, err = p.scan(ahead.end); err != nil {
			ahead = token{}
		}
	}
	return &ahead
}

func (p *parser) pos() ast.Pos { return ast.Pos(p.tok.start) }

// textFrom returns the text from start to the end of the last token taken.
func (p *parser) textFrom(start ast.Pos) string {
	if p.err != nil || int(start) > p.last.end {
		return ""
	}
	return p.sql[start:p.last.end]
}

// is reports whether the next tokens are these words or symbols.
func (p *parser) is(first string, rest ...string) bool {
	if p.tok.key() != first {
		return false
	}
	for i, key := range rest {
		if p.peek(i+1).key() != key {
			return false
		}
	}
	return true
}

func (p *parser) isAny(keys ...string) bool { return slices.Contains(keys, p.tok.key()) }

// accept takes the given sequence if all of it comes next.
func (p *parser) accept(first string, rest ...string) bool {
	if !p.is(first, rest...) {
		return false
	}
	for range len(rest) + 1 {
		p.advance()
	}
	return true
}

// acceptAny takes one of the given words if it comes next.
func (p *parser) acceptAny(keys ...string) bool {
	if !p.isAny(keys...) {
		return false
	}
	p.advance()
	return true
}

// acceptPhrase takes the first of the phrases that comes next, and returns it in upper case.
func (p *parser) acceptPhrase(phrases ...string) string {
	for _, phrase := range phrases {
		if words := strings.Fields(phrase); p.accept(words[0], words[1:]...) {
			return strings.ToUpper(phrase)
		}
	}
	return ""
}

func (p *parser) expectPhrase(phrases ...string) string {
	phrase := p.acceptPhrase(phrases...)
	if phrase == "" {
		p.unexpected()
	}
	return phrase
}

func (p *parser) expect(keys ...string) {
	for _, key := range keys {
		if !p.accept(key) {
			p.unexpected()
		}
	}
}

func (p *parser) fail(err *sqlerr.Error) {
	if p.err == nil {
		p.err = err
		p.tok = token{start: len(p.sql), end: len(p.sql)}
	}
}

// invalid reports a mistake that the grammar alone lets through.
func (p *parser) invalid(pos ast.Pos, format string, args ...any) {
	p.fail(sqlerr.New(sqlerr.SyntaxError, format, args...).At(pos.Offset()))
}

func (p *parser) unsupported(pos ast.Pos, format string, args ...any) {
	p.fail(sqlerr.Unsupported(format, args...).At(pos.Offset()))
}

// refuse reports the first of the phrases that comes next as unsupported.
func (p *parser) refuse(phrases ...string) {
	pos := p.pos()
	if phrase := p.acceptPhrase(phrases...); phrase != "" {
		p.unsupported(pos, "%s", phrase)
	}
}

// unexpected reports a syntax error at the current token.
func (p *parser) unexpected() {
	if p.err == nil {
		p.unexpectedWithHint(p.commonMistake())
	}
}

func (p *parser) unexpectedWithHint(hint string) {
	if p.err == nil {
		p.fail(p.errorNear("syntax error", p.tok.start, p.tok.end).WithHint("%s", hint))
	}
}

// commonMistake returns advice if the place of a syntax error suggests its cause.
func (p *parser) commonMistake() string {
	switch {
	case strings.Contains(p.tok.key()+p.last.key(), "`"):
		return `Quote names with double quotes, or switch dialects with SET lacuna.dialect = 'mysql'.`
	case p.is("?") || p.last.key() == "?":
		return "Parameters are written $1, $2 and so on."
	case p.last.key() == "," && p.isAny("from", ")", "where", "order", "group", "with"):
		return "Remove the comma before this."
	case p.isAny("history", "latest") && p.last.key() != "with", p.last.key() == "history" && p.tok.kind == stringToken:
		return "The history clause begins with WITH, as in WITH HISTORY '24h'."
	case p.isAny("where", "group", "having") && p.last.kind == stringToken, p.is("with", "history"), p.is("with", "latest"):
		return "A history clause goes once at the end of a SELECT, or just before its ORDER BY."
	}
	return ""
}

// descend enters a nested rule; pass its result to ascend on the way out.
func (p *parser) descend() (outerDeepest int) {
	outerDeepest = p.deepest
	p.depth++
	p.deepest = p.depth - 1
	p.sink()
	return outerDeepest
}

func (p *parser) ascend(outerDeepest int) {
	p.depth--
	p.deepest = max(p.deepest, outerDeepest)
}

// sink notes that everything read inside the current rule has moved one level down.
func (p *parser) sink() {
	if p.deepest++; p.deepest > ast.MaxHeight && p.err == nil {
		p.fail(sqlerr.New(sqlerr.StatementTooComplex, "statement is nested too deeply").At(p.tok.start).
			WithDetail("The limit is %d levels of parentheses, subqueries, operators and joins.", ast.MaxHeight).
			WithHint("Lists, VALUES and chains of AND, OR or one set operator may be of any length."))
	}
}

// commaList reads one or more items.
func commaList[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

// parenList reads one or more items in parentheses.
func parenList[T any](p *parser, item func() T) []T {
	p.expect("(")
	items := commaList(p, item)
	p.expect(")")
	return items
}

// isLabel reports whether the token can stand after a dot or AS.
func (t *token) isLabel() bool { return t.kind == wordToken || t.kind == quotedToken }

// isIdent reports whether the token can name a column or a table.
func (t *token) isIdent() bool { return t.isLabel() && t.class <= ast.ColumnWord }

// isFunctionName reports whether the token can name a function or a type.
func (t *token) isFunctionName() bool {
	return t.isLabel() && (t.class == ast.Unreserved || t.class == ast.FunctionWord)
}

func (p *parser) label() string {
	if !p.tok.isLabel() {
		p.unexpected()
	}
	return p.take().text
}

func (p *parser) ident() ast.Ident {
	if p.tok.isLabel() && !p.tok.isIdent() && !p.isAny("select", "from", "where") && p.peek(1).key() != "by" {
		p.unexpectedWithHint(`This is a reserved word. To use it as a name, write "` + p.tok.text + `".`)
	}
	if !p.tok.isIdent() {
		p.unexpected()
	}
	return ast.Ident{Pos: p.pos(), Name: p.take().text}
}

// optionalIdents reads a list of names in parentheses, if one comes next.
func (p *parser) optionalIdents() []ast.Ident {
	if !p.is("(") {
		return nil
	}
	return parenList(p, p.ident)
}

// dotted reads the rest of a name whose first part has been taken.
func (p *parser) dotted(first string) []string {
	parts := []string{first}
	for p.accept(".") {
		parts = append(parts, p.label())
	}
	return parts
}

func (p *parser) name() ast.Name {
	first := p.ident()
	return p.nameOf(first.Pos, p.dotted(first.Name))
}

func (p *parser) nameOf(pos ast.Pos, parts []string) ast.Name {
	name := ast.Name{Pos: pos, Name: parts[len(parts)-1]}
	if len(parts) > 1 {
		name.Schema = parts[len(parts)-2]
	}
	if len(parts) > 3 {
		p.invalid(pos, "improper qualified name (too many dotted names): %s", strings.Join(parts, "."))
	}
	return name
}

func (p *parser) stringValue() string {
	if p.tok.kind != stringToken {
		p.unexpected()
	}
	return p.take().text
}

// signedNumber reads a number with its sign, if one comes next.
func (p *parser) signedNumber() (string, bool) {
	sign, number := "", &p.tok
	if p.isAny("+", "-") {
		sign, number = p.tok.text, p.peek(1)
	}
	if number.kind != integerToken && number.kind != numericToken {
		return "", false
	}
	p.acceptAny("+", "-")
	return strings.TrimPrefix(sign, "+") + p.take().text, true
}

// integer reads a signed whole number that fits the given number of bits.
func (p *parser) integer(bits int) int64 {
	sign := ""
	if p.acceptAny("+", "-") {
		sign = p.last.text
	}
	value, err := strconv.ParseInt(sign+p.tok.text, 10, bits)
	if p.tok.kind != integerToken || err != nil {
		p.unexpected()
	}
	p.advance()
	return value
}

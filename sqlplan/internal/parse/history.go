package parse

import "lacuna/internal/ast"

const historyForms = "Write WITH HISTORY '24h', WITH HISTORY FROM time TO time, WITH HISTORY ALL or WITH HISTORY 10 ROWS."

// history reads the history clause into query, if it comes next.
func (p *parser) history(query *ast.Query) bool {
	if !p.is("with", "history") && !p.is("with", "latest") {
		return false
	}
	if query.History != nil {
		p.invalid(p.pos(), "multiple history clauses not allowed")
	}
	query.History = p.historyClause()
	switch {
	case p.isAny("union", "intersect", "except"):
		p.unexpectedWithHint("Write the history clause once, after the last SELECT; it covers them all.")
	case p.isAny("from", "where", "group", "having", "window", "join"):
		p.unexpectedWithHint("The history clause goes at the end of a SELECT, or just before its ORDER BY.")
	}
	return true
}

func (p *parser) historyClause() *ast.History {
	history := &ast.History{Pos: p.pos()}
	p.expect("with")
	switch {
	case p.accept("latest"):
		history.Kind = ast.HistoryLatest
	case p.accept("history", "all"):
		history.Kind = ast.HistoryAll
	case p.accept("history", "from"):
		history.Kind, history.From = ast.HistoryRange, p.expr()
		if !p.accept("to") {
			p.unexpectedWithHint(historyForms)
		}
		history.To = p.expr()
	default:
		p.expect("history")
		p.historyLength(history)
	}
	if history.Kind != ast.HistoryRange {
		history.Ending = p.exprAfter("ending")
	}
	if p.accept("answers") {
		switch {
		case p.accept("certain"):
			history.Answers = ast.AnswersCertain
		case p.accept("with", "impossible"):
			history.Answers = ast.AnswersWithImpossible
		case !p.accept("possible"):
			p.unexpectedWithHint("Write ANSWERS POSSIBLE, ANSWERS CERTAIN or ANSWERS WITH IMPOSSIBLE.")
		}
	}
	return history
}

// historyLength reads a duration or a number of rows.
func (p *parser) historyLength(history *ast.History) {
	if p.tok.kind == endToken || p.isAny(";", ")", "order", "limit", "answers", "ending") {
		p.unexpectedWithHint(historyForms)
	}
	length := p.expr()
	if p.acceptAny("rows", "row") {
		history.Kind, history.Rows = ast.HistoryRows, length
		return
	}
	if number, ok := length.(*ast.Literal); ok && (number.Kind == ast.IntegerLiteral || number.Kind == ast.NumericLiteral) {
		p.unexpectedWithHint(historyForms)
	}
	history.Kind, history.Duration = ast.HistoryDuration, length
}

// streamWindow reads [RANGE d] or [ROWS n], if one comes next.
func (p *parser) streamWindow() *ast.StreamWindow {
	pos := p.pos()
	switch {
	case !p.is("["):
		return nil
	case p.is("[", "range") && isDigit(p.at(p.skipWhile(p.peek(1).end, isSpace))):
		return &ast.StreamWindow{Pos: pos, Range: p.bareDuration()}
	}
	window := &ast.StreamWindow{Pos: pos}
	switch p.advance(); {
	case p.accept("range"):
		window.Range = p.expr()
	case p.accept("rows"):
		window.Rows = p.expr()
	default:
		p.unexpectedWithHint("A stream's window is written [RANGE 10 min] or [ROWS 100].")
	}
	p.expect("]")
	return window
}

// bareDuration reads [RANGE 10 min] as text, since 10min and 1h30m are not tokens.
func (p *parser) bareDuration() ast.Expr {
	start := p.skipWhile(p.peek(1).end, isSpace)
	end := p.skipWhile(start, func(c byte) bool { return isNamePart(c) || isSpace(c) || c == '.' || c == ':' })
	for isSpace(p.sql[end-1]) {
		end--
	}
	p.tok = p.span(stringToken, start, end)
	duration := p.literal(ast.StringLiteral)
	p.expect("]")
	return duration
}

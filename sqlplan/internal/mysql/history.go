package mysql

import (
	"slices"

	tidb "github.com/pingcap/tidb/pkg/parser/ast"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

// cursor reads tokens from the front. Past their end it gives the key ";".
type cursor []token

func (c cursor) key(i int) string {
	if i < len(c) {
		return c[i].key
	}
	return ";"
}

func (c *cursor) accept(keys ...string) bool {
	for i, key := range keys {
		if c.key(i) != key {
			return false
		}
	}
	*c = (*c)[len(keys):]
	return true
}

// until counts the tokens before the first of the keys that is outside parentheses, or before the end of this level.
func (c cursor) until(keys ...string) int {
	open := 0
	for i, t := range c {
		switch {
		case open == 0 && (t.key == ")" || slices.Contains(keys, t.key)):
			return i
		case t.key == "(":
			open++
		case t.key == ")":
			open--
		}
	}
	return len(c)
}

// startsHistory tells the clause from a common table expression that is named history or latest.
func (c cursor) startsHistory() bool {
	if c.key(0) != "with" || c.key(1) != "history" && c.key(1) != "latest" {
		return false
	}
	after := 2
	if c.key(after) == "(" {
		after += c[after+1:].until() + 2
	}
	return c.key(after) != "as"
}

// liftHistories takes the history clauses out of a statement, and files each under the SELECT before it.
func (l *lowerer) liftHistories(tokens cursor) []token {
	kept := make([]token, 0, len(tokens))
	// lastSelect holds, for each open level of parentheses, the offset of its latest SELECT.
	lastSelect := []int{-1}
	for len(tokens) > 0 && l.err == nil {
		t, top := tokens[0], len(lastSelect)-1
		if tokens.startsHistory() {
			l.here = ast.Pos(t.start)
			l.refuseIf(l.histories[lastSelect[top]] != nil, "a second history clause")
			l.histories[lastSelect[top]] = l.history(&tokens)
			if !slices.Contains([]string{";", ")", "order", "limit", "on"}, tokens.key(0)) {
				l.unexpected(tokens)
			}
			l.refuseIf(tokens.until("union", "intersect", "except") < tokens.until(), "a history clause before a set operator")
			continue
		}
		switch {
		case t.key == "select":
			l.selects, lastSelect[top] = append(l.selects, t.start), t.start
		case t.key == "(":
			lastSelect = append(lastSelect, -1)
		case t.key == ")" && top > 0:
			lastSelect = lastSelect[:top]
		}
		kept, tokens = append(kept, t), tokens[1:]
	}
	if len(kept) == 0 {
		l.unexpected(nil)
	}
	return kept
}

func (l *lowerer) unexpected(tokens cursor) {
	err := sqlerr.New(sqlerr.SyntaxError, "syntax error in the history clause")
	if len(tokens) > 0 {
		err = sqlerr.New(sqlerr.SyntaxError, `syntax error at or near "%.200s"`, l.sql[tokens[0].start:tokens[0].end]).At(tokens[0].start)
	}
	l.fail(err.WithHint("End a SELECT with WITH HISTORY '24h', WITH HISTORY FROM time TO time, WITH HISTORY ALL or WITH HISTORY 10 ROWS."))
}

func (l *lowerer) history(c *cursor) *ast.History {
	history := &ast.History{Pos: l.here}
	switch {
	case c.accept("with", "latest"):
		history.Kind = ast.HistoryLatest
	case c.accept("with", "history", "all"):
		history.Kind = ast.HistoryAll
	case c.accept("with", "history", "from"):
		if history.Kind, history.From = ast.HistoryRange, l.historyExpr(c); !c.accept("to") {
			l.unexpected(*c)
		}
		history.To = l.historyExpr(c)
	case c.accept("with", "history"):
		if length := l.historyExpr(c); c.accept("rows") {
			history.Kind, history.Rows = ast.HistoryRows, length
		} else if number, ok := length.(*ast.Literal); ok && (number.Kind == ast.IntegerLiteral || number.Kind == ast.NumericLiteral) {
			l.unexpected(*c)
		} else {
			history.Duration = length
		}
	}
	if history.Kind != ast.HistoryRange && c.accept("ending") {
		history.Ending = l.historyExpr(c)
	}
	switch {
	case c.accept("answers", "possible"):
	case c.accept("answers", "certain"):
		history.Answers = ast.AnswersCertain
	case c.accept("answers", "with", "impossible"):
		history.Answers = ast.AnswersWithImpossible
	}
	return history
}

// historyExpr has TiDB read one of the clause's expressions, as a SELECT of its own.
func (l *lowerer) historyExpr(c *cursor) ast.Expr {
	length := c.until("to", "rows", "ending", "answers", "order", "limit", "on", "union", "intersect", "except",
		"from", "where", "group", "having", "window", "with", "for", "into", ",")
	if length == 0 {
		l.unexpected(*c)
		return nil
	}
	tokens := (*c)[:length]
	*c = (*c)[length:]
	if query, ok := l.parse("SELECT ", tokens).(*tidb.SelectStmt); ok {
		if field := query.Fields.Fields[0]; field.Expr != nil && field.AsName.O == "" {
			return l.value(field.Expr)
		}
	}
	l.unexpected(tokens[length-1:])
	return nil
}

// historyOf claims the clause that follows a SELECT, if there is one.
func (l *lowerer) historyOf(query *tidb.SelectStmt) *ast.History {
	if query.Fields == nil || len(l.histories) == 0 {
		return nil
	}
	after, _ := slices.BinarySearch(l.selects, l.base+query.Fields.Fields[0].Offset)
	if after == 0 {
		return nil
	}
	history := l.histories[l.selects[after-1]]
	if history != nil {
		l.claimed[history] = true
	}
	return history
}

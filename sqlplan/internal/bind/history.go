package bind

import (
	"lacuna/internal/ast"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// labelNames are the columns that a history query appends.
var labelNames = [3]string{"answer_class", "value_bounds", "channel_stats"}

var windowKinds = map[ast.HistoryKind]plan.WindowKind{
	ast.HistoryDuration: plan.Trailing,
	ast.HistoryRange:    plan.Between,
	ast.HistoryAll:      plan.AllHistory,
	ast.HistoryRows:     plan.LastRows,
	ast.HistoryLatest:   plan.Latest,
}

var answerModes = map[ast.Answers]plan.Answers{
	ast.AnswersPossible:       plan.AnswersPossible,
	ast.AnswersCertain:        plan.AnswersCertain,
	ast.AnswersWithImpossible: plan.AnswersWithImpossible,
}

// NeedsHistory is the error for a function such as is_missing, called on plain readings.
func NeedsHistory(function string) *sqlerr.Error {
	return sqlerr.New(sqlerr.FeatureNotSupported, "function %s can be used only in a history query", function).
		WithHint("End the SELECT with a clause such as WITH HISTORY '24h'.")
}

func readsHistory(node plan.Node) bool { return plan.Contains(node, plan.Is[*plan.History]) }

func (b *binder) historyQuery(query *ast.Query, outer *scope, use queryUse) relation {
	history := &plan.History{
		Answers:   answerModes[query.History.Answers],
		Class:     b.newColumn(labelNames[0], types.Text),
		Bounds:    b.newColumn(labelNames[1], types.JSONB),
		Stats:     b.newColumn(labelNames[2], types.JSONB),
		Outermost: use.outermost,
	}
	labels := []plan.Column{history.Class, history.Bounds, history.Stats}
	b.facts.HasHistory = true
	if query.WithTies {
		b.fail(query.History, sqlerr.Unsupported("FETCH ... WITH TIES in a history query"))
	}

	wasInHistory := b.inHistory
	defer func() { b.inHistory = wasInHistory }()
	b.inHistory = true
	result := b.body(query.Body, b.with(query.With, outer), tail{orderBy: query.OrderBy, labels: labels})
	b.inHistory = false

	history.Input, history.Visible, history.Order = result.node, len(result.columns), result.order
	b.checkGuards(query.History, history)
	history.Window = b.historyWindow(query.History)
	history.Count, history.Offset = b.limits(query, result.scope)
	if b.mysql.on {
		b.mysql.collations[history.Class.ID] = types.Bytewise
	}
	for _, label := range labels {
		result.columns = append(result.columns, column{Column: label})
	}
	return relation{node: history, columns: result.columns}
}

func (b *binder) historyWindow(syntax *ast.History) plan.HistoryWindow {
	defer b.inDialect(false)()
	part := func(e ast.Expr, t types.Type) plan.Expr { return b.windowTerm(e, t, "WITH HISTORY") }
	window := plan.HistoryWindow{
		Kind:   windowKinds[syntax.Kind],
		Length: part(syntax.Duration, types.Interval),
		Rows:   part(syntax.Rows, types.Int8),
		From:   part(syntax.From, types.TimestampTZ),
		End:    part(syntax.To, types.TimestampTZ),
	}
	if syntax.Ending != nil {
		window.End = part(syntax.Ending, types.TimestampTZ)
	}
	return window
}

// windowTerm binds a time, length or count of a stream's window. It may be absent.
func (b *binder) windowTerm(syntax ast.Expr, t types.Type, construct string) plan.Expr {
	if syntax == nil {
		return nil
	}
	sc := (*scope)(nil).newLevel().in(clause{name: construct, noColumnNames: true})
	term := b.expr(syntax, sc)
	if term.Type().Category() == types.Text.Category() {
		// The clause is written with a string, and drivers send a string parameter as varchar or text.
		return b.cast(syntax, term, t)
	}
	return b.argument(syntax, term, t, construct)
}

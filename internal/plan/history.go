package plan

import "slices"

// WindowKind is the form of a history clause.
type WindowKind uint8

// The forms of the history clause.
const (
	// Trailing is (End - Length, End].
	Trailing WindowKind = iota
	// Between is [From, End).
	Between
	// AllHistory is everything up to End.
	AllHistory
	// LastRows is each channel's last Rows slots up to End.
	LastRows
	// Latest is the last slot of each channel that is still expected.
	Latest
)

// HistoryWindow is the time that a history query covers. Its expressions have no columns.
type HistoryWindow struct {
	Kind WindowKind
	// From and End are timestamptz. End is nil for lacuna.history_end, else now.
	From, End Expr
	// Length is an interval, and Rows an int8.
	Length, Rows Expr
}

// Answers is which rows a history query returns.
type Answers uint8

// The ANSWERS clause.
const (
	AnswersPossible Answers = iota
	AnswersCertain
	AnswersWithImpossible
)

// History is a SELECT with a history clause, as the binder leaves it. The
// optimiser takes it as a leaf, and the history rewrite replaces it.
type History struct {
	// Input is the SELECT less its ORDER BY and LIMIT. Its first Visible columns
	// are the select list, under their output names; the rest are only sorted by.
	Input   Node
	Visible int
	Window  HistoryWindow
	Answers Answers
	// Class, Bounds and Stats are answer_class, value_bounds and channel_stats.
	Class, Bounds, Stats Column
	// Order names Input's columns, or those three.
	Order         []SortKey
	Count, Offset Expr // int8; may be nil
	// Outermost is whether these rows are the statement's own result: of a
	// SELECT, a cursor or COPY, and not of a view, subquery or subscription.
	Outermost bool
}

// Columns implements Node.
func (n *History) Columns() []Column {
	return append(slices.Clone(n.Input.Columns()[:n.Visible]), n.Class, n.Bounds, n.Stats)
}

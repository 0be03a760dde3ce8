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
	// Buckets is [From, End) in the stream's own times, for filling a roll-up. It leaves out unwatched time.
	Buckets
	// Around is that of a query around history queries, which have their own. Its other scans are plain.
	Around
)

// HistoryWindow is the time that a history query covers. Its expressions have no columns.
type HistoryWindow struct {
	Kind WindowKind
	// From and End are timestamptz. End is nil for lacuna.history_end, else now.
	From, End Expr
	// Length is an interval, and Rows an int8.
	Length, Rows Expr
	// Present and Open are for Buckets: whether it ends at the present, and for want of a stated end.
	Present, Open Expr
	// Within, if set, is a condition on the column Time alone. An AllHistory window shrinks to the times that may meet it.
	Within Expr
	Time   Column
}

// Answers is which rows a history query returns.
type Answers uint8

// The ANSWERS clause.
const (
	AnswersPossible Answers = iota
	AnswersCertain
	AnswersWithImpossible
	// AnswersByPresence is for alerts, and has no syntax. A row that every world has is certain even
	// if it prints estimates, and a LIMIT cuts no candidate.
	AnswersByPresence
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
	// BoundNames, if set, are the visible columns' keys in value_bounds. One that is empty has no entry.
	BoundNames []string
	// Listed is whether a query Around it reads the rows that it lists, and their labels, rather than those of each world.
	Listed bool
}

// Columns implements Node.
func (n *History) Columns() []Column {
	return append(slices.Clone(n.Input.Columns()[:n.Visible]), n.Class, n.Bounds, n.Stats)
}

// Sealed is a part of a history query that is planned by itself. To Map and Visit it is a leaf.
type Sealed struct {
	// Rows is a plain plan, or if Listed the label of a history query, whose values may be unknown.
	Rows   Node
	Listed bool
}

// Columns implements Node.
func (n *Sealed) Columns() []Column { return n.Rows.Columns() }

// OuterColumns lets the function of that name see through the node.
func (n *Sealed) OuterColumns() ColumnSet { return OuterColumns(n.Rows) }

// ReadsSlotsInOrder reports whether a history query's scan must go through each channel's slots in order.
func (n *Scan) ReadsSlotsInOrder() bool {
	return n.Window.Kind == LastRows || n.Window.Kind == Latest
}

// Cut is a history query's own LIMIT, over labelled rows in the order in which
// they print. More rows may be possible than were asked for; it then leaves out
// the last candidates, and says so.
type Cut struct {
	Input Node
	Count Expr
	Class Column
	// KeepsCertain is whether a certain row displaces a candidate that prints before it.
	KeepsCertain bool
}

// Columns implements Node.
func (n *Cut) Columns() []Column { return n.Input.Columns() }

// Package graph registers a continuous query. It turns a bound plan into a join graph,
// chooses the columns to keep and the order of probes, and refuses what can't be maintained.
package graph

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// Query is a filtered join of inputs, and what is made of its rows.
type Query struct {
	Inputs []*Input
	Edges  []Edge
	// Keys counts the distinct join keys; see Index.Key.
	Keys int
	// Joined lists the columns of a joined row, and Origins where each is stored.
	Joined  []plan.Column
	Origins []Place
	// Residual holds the conditions that are no equality and span inputs. It may be nil.
	Residual plan.Expr
	// Row is computed from a joined row: the select list, or Grouping's keys and then its arguments.
	Row      []plan.Expr
	Grouping *Grouping
	// Pinned says why no tuple may leave memory before its window ends, or is empty.
	Pinned string
}

// Input is one use of a stream or table.
type Input struct {
	Name     string
	Relation *catalog.Relation
	catalog.Window
	// Columns are those read, and Source their places in the relation. A stream's time is first.
	Columns []plan.Column
	Source  []int
	// Filter holds the conditions on this input alone, and that its join keys are not NULL. It may be nil.
	Filter plan.Expr
	// Stored is all that is kept of a tuple: a stream's time first, then join keys and what the answer needs.
	Stored  []plan.Expr
	Indexes []Index
	// Steps joins a tuple of this input to all the others.
	Steps []Step
}

// Place is a stored column of an input.
type Place struct{ Input, Column int }

// Index is a key by which an input's tuples are found.
type Index struct {
	// Key is the same for indexes that are equated with each other, column for column.
	Key     int
	Columns []int
}

// Step finds the tuples of Input whose Index equals the columns From of those joined so far.
type Step struct {
	Input, Index int
	From         []Place
}

// Edge says that Holder's tuples are kept for those still to come on Partner. Each has its reverse.
type Edge struct {
	Holder, Partner           int
	HolderIndex, PartnerIndex int
	// ManyOne is whether Partner is declared to have at most one tuple for a key.
	ManyOne bool
	// Ordered is the place in the key of the column that may arrive in order, or -1.
	Ordered int
}

// Grouping is GROUP BY and what follows it.
type Grouping struct {
	Keys  int
	Calls []Call
	// Columns are the keys and then the calls' results. Having, which may be nil, and Output read them.
	Columns []plan.Column
	Having  plan.Expr
	Output  []plan.Expr
}

// Call is an aggregate of the column Arg of Query.Row.
type Call struct {
	Func     builtin.Resolved
	Distinct bool
	// Arg is -1 for count(*).
	Arg int
}

// IsStream reports whether the input has a time.
func (in *Input) IsStream() bool { return in.Relation.Stream != nil }

// Expires reports whether the passing of time removes rows from the join.
func (q *Query) Expires() bool {
	return slices.ContainsFunc(q.Inputs, func(in *Input) bool { return in.Range > 0 })
}

// Windowed reports whether any input has a window.
func (q *Query) Windowed() bool {
	return slices.ContainsFunc(q.Inputs, func(in *Input) bool { return in.Window != catalog.Window{} })
}

// TypesOf returns the types of expressions.
func TypesOf(exprs []plan.Expr) []types.Type { return lists.Map(exprs, plan.Expr.Type) }

// ColumnNames names stored columns of the input.
func (in *Input) ColumnNames(columns []int) []string {
	return lists.Map(columns, func(column int) string { return nameOf(in.Stored[column]) })
}

func nameOf(e plan.Expr) string {
	if ref, ok := e.(*plan.Ref); ok {
		return ref.Column.Name
	}
	return "(expression)"
}

package history

import (
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/nullsem"
)

// Label is the plan node at the top of a history query. It runs Input in three
// values, and gives plain rows: Input's columns, then Class, Bounds, Stats and Flags.
// To plan.Map and plan.Visit it is a leaf.
type Label struct {
	// Input's first Visible columns are the select list. With AnswersWithImpossible
	// its last is the query's whole condition.
	Input                plan.Node
	Visible              int
	Answers              plan.Answers
	Class, Bounds, Stats plan.Column
	Flags                []UnknownFlag
	// BoundNames are the visible columns' keys in value_bounds.
	BoundNames []string
	// Outermost leaves out a candidate that repeats a certain row.
	Outermost bool
	// Count and Offset, if set, say that no more than so many of the first rows are read.
	Count, Offset plan.Expr

	WantsBounds, WantsStats bool
	// Fills is whether the query calls locf or interpolate.
	Fills bool
	// Inspects is whether it asks what the archive holds, by is_missing, lower_bound or upper_bound.
	Inspects bool
	// Guarded is whether it calls must_label.
	Guarded bool
	// Weighed is whether a query that reads the listed rows needs to know which may be absent.
	Weighed bool
	// RelatesSlots is whether one slot can reach a row of the answer by two ways.
	RelatesSlots bool
	Streams      map[catalog.ID]StreamFacts
	Notices      []*sqlerr.Error
	// IDs can hand out ids that no column of the plan has.
	IDs plan.IDs
}

// StreamFacts is what a history query needs to know of a stream.
type StreamFacts struct {
	// Ranges holds, by column, the bounds that CHECK constraints give.
	Ranges map[int]nullsem.Bounds
	// Measures lists the measures that the query uses.
	Measures []int
	// NoMeasures keeps them out of channel_stats.
	NoMeasures bool
}

// UnknownFlag is a column that says whether Input's column At is unknown, with no estimate to sort by.
type UnknownFlag struct {
	At     int
	Column plan.Column
}

// Columns implements plan.Node.
func (l *Label) Columns() []plan.Column {
	columns := append(slices.Clone(l.Input.Columns()), l.Class, l.Bounds, l.Stats)
	for _, flag := range l.Flags {
		columns = append(columns, flag.Column)
	}
	return columns
}

// OuterColumns lets plan.OuterColumns see through the node.
func (l *Label) OuterColumns() plan.ColumnSet { return plan.OuterColumns(l.Input) }

package plan

import (
	"slices"

	"lacuna/internal/lists"
)

// OverTime follows each channel of a stream through time, in which a value holds from its slot until the next.
// In its expressions the time column is any instant, and the measures are those in force then.
//
// It gives a row for each channel and span, a time in which Keys and the conditions on time stay the same.
// A row has the channel's key, a bytea that tells it from other channels, Keys, and the parts of each call.
//
// With Episodes it gives a row for each unbroken time in which Conds hold: the channel's key, its start,
// end and length, and the greatest value of Peak, if that is set.
type OverTime struct {
	// Input is the stream's Scan. It has the key and the time, and no conditions but on the key.
	Input  Node
	Conds  []Expr
	Keys   []Expr
	Calls  []AggregateCall
	Output []Column
	// Piece is whether the conditions on time only pick a piece of a plain answer that has no stated end.
	Piece bool

	Episodes bool
	Peak     Expr
}

// Columns implements Node.
func (n *OverTime) Columns() []Column { return n.Output }

// ColumnOf returns the column that holds one of the relation's. The scan must have it.
func (n *Scan) ColumnOf(source int) Column { return n.Output[slices.Index(n.Source, source)] }

// KeyColumns returns the columns of a stream's key. The scan must have them.
func (n *Scan) KeyColumns() []Column { return lists.Map(n.Relation.Stream.Key, n.ColumnOf) }

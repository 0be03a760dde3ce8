package plan

import "lacuna/internal/catalog"

// Action is what a Modify does to its relation.
type Action uint8

// The actions.
const (
	Insert Action = iota
	Update
	Delete
)

// Modify is an INSERT, UPDATE or DELETE: Source computes the rows, and the
// session writes them. It is not a Node.
//
// A "row" here has one column for each of Relation.Columns, in that order and of
// just that type, with NULL for a dropped one. Constraints are not yet checked.
type Modify struct {
	Action   Action
	Relation *catalog.Relation
	// Source's columns are New, then Old, then RowID, then whatever else
	// Returning needs. For INSERT ... VALUES it is a bare Values node, in which
	// literals are Consts. With FROM or USING it may give one target row more than once.
	Source Node
	// New is the row to write, defaults filled in. It is nil for Delete.
	New []Column
	// Old is the row as it was. It is nil for Insert.
	Old []Column
	// RowID identifies Old in a table. Its id is 0 for a stream, and for Insert.
	RowID Column
	// Assigned lists the relation's columns that the statement names.
	Assigned   []int
	OnConflict *OnConflict // may be nil
	// Returning is over Source's columns, and nil if there is no such clause.
	// After ON CONFLICT DO UPDATE, New stands for the row that was written.
	Returning []Expr
}

// OnConflict is what an Insert does with a row whose key is taken.
type OnConflict struct {
	// Arbiters are the unique indexes whose conflicts it covers. It is nil for
	// any conflict, and for a stream, where a conflict is one of identity.
	Arbiters []catalog.Index
	// Update is the row that replaces Existing, or nil for DO NOTHING. It and
	// Where are over Existing and Excluded, the stored and the proposed row.
	Update             []Expr
	Where              Expr // may be nil
	Existing, Excluded []Column
}

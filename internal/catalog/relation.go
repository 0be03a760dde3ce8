// Package catalog describes what has been declared: relations, producers and
// expectations. It is plain data, and immutable once published. Expressions are
// SQL text, which sqlplan binds; times are microseconds since 1970.
package catalog

import (
	"lacuna/internal/lists"
	"lacuna/internal/types"
)

// ID names a declared object for good. It is also the object's OID.
type ID uint32

// Kind tells relations apart.
type Kind uint8

// The kinds of relation.
const (
	KindTable Kind = iota + 1
	KindStream
	KindView
	KindSequence
)

// Relation is a table, stream, view or sequence.
type Relation struct {
	ID      ID
	Schema  string
	Name    string
	Kind    Kind
	Comment string
	Columns []Column
	Checks  []Check
	// Indexes include the primary key and the unique constraints.
	Indexes     []Index
	ForeignKeys []ForeignKey
	// Stream is set for KindStream.
	Stream *Stream
	// Counter is set for KindSequence.
	Counter *Counter
	// Query is a view's SELECT.
	Query string
	// Invoker is set for a view that reads with its reader's rights, and not its owner's.
	Invoker bool `json:",omitzero"`
	// Continuous is set for a view that is a continuous query.
	Continuous *Continuous `json:",omitempty"`
	// Alert is set for a view that is an alert.
	Alert *Alert `json:",omitempty"`
	// DependsOn lists the relations that Query, or a default or check, names.
	DependsOn []ID
	// OnCommit is a temporary table's "DROP" or "DELETE ROWS", or empty.
	OnCommit string
	// Origin is set for a stream that points are sent to.
	Origin Origin `json:",omitzero"`
	Access Access `json:",omitzero"`
}

// Origin is what a stream remembers of its points, so that no later one overwrites another unseen.
type Origin struct {
	// Database is the first InfluxDB database whose points it took, or empty. Shared is whether it has taken another's too.
	Database string
	Shared   bool `json:",omitzero"`
	// CutTimes is whether a point's time has been finer than a microsecond.
	CutTimes bool
	// MarksLosses is whether its source reports only changes, and leaves a mark where it may have lost some.
	MarksLosses bool `json:",omitzero"`
}

// Column is a column of a relation. Everything else refers to it by its index
// in Relation.Columns, which never changes: a dropped column keeps its place.
type Column struct {
	Name    string
	Type    types.Type
	NotNull bool
	Default string
	// Identity is pg_attribute's letter: 'a' for ALWAYS, 'd' for BY DEFAULT, or 0.
	Identity byte
	// Generated is whether Default is computed from the row at every write.
	Generated bool
	// Collation rules comparisons in the MySQL dialect, and unique keys in both.
	Collation types.Collation `json:",omitempty"`
	Comment   string
	Dropped   bool
}

// Check is a CHECK constraint.
type Check struct {
	ID        ID
	Name      string
	Condition string
	Comment   string
}

// Index is an index, or the constraint that one enforces.
type Index struct {
	ID         ID
	Name       string
	Columns    []int
	Descending []bool
	Unique     bool
	Primary    bool
	// Constraint is whether it was declared as PRIMARY KEY or UNIQUE.
	Constraint bool
	Comment    string
}

// ForeignKey is a REFERENCES constraint between tables.
type ForeignKey struct {
	ID            ID
	Name          string
	Columns       []int
	Parent        ID
	ParentColumns []int
	// OnDelete and OnUpdate are pg_constraint's letters: a, r, c, n or d.
	OnDelete byte
	OnUpdate byte
	// Deferred is whether it is tested only at commit. Such a key is Deferrable too.
	Deferrable, Deferred bool `json:",omitzero"`
	Comment              string
}

// ColumnNames returns the names of the columns at some positions.
func (r *Relation) ColumnNames(columns []int) []string {
	return lists.Map(columns, func(i int) string { return r.Columns[i].Name })
}

// ColumnIndex returns the index of the named column, or -1.
func (r *Relation) ColumnIndex(name string) int {
	for i, column := range r.Columns {
		if column.Name == name && !column.Dropped {
			return i
		}
	}
	return -1
}

// ColumnTypes returns the type of each column, dropped ones included.
func (r *Relation) ColumnTypes() []types.Type {
	return lists.Map(r.Columns, func(c Column) types.Type { return c.Type })
}

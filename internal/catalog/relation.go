// Package catalog describes what has been declared: relations, producers and
// expectations. It is plain data, and immutable once published. Expressions are
// SQL text, which sqlplan binds; times are microseconds since 1970.
package catalog

import "lacuna/internal/types"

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
	// Query is a view's SELECT, and DependsOn the relations that it reads.
	Query     string
	DependsOn []ID
}

// Column is a column of a relation. Everything else refers to it by its index
// in Relation.Columns, which never changes: a dropped column keeps its place.
type Column struct {
	Name    string
	Type    types.Type
	NotNull bool
	Default string
	Comment string
	Dropped bool
}

// Check is a CHECK constraint.
type Check struct {
	ID        ID
	Name      string
	Condition string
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

// Package ast is the one syntax tree, to which both SQL dialects lower.
//
// Identifiers are already case-folded and cut to 63 bytes. Every node is used by pointer. A tree
// is never changed once parsed, so it can be cached and bound many times. No tree is higher than
// MaxHeight, so later stages may recurse without counting.
package ast

import "lacuna/internal/lists"

// MaxHeight bounds the height of a tree. Chains of AND, of OR and of one set operator are flat,
// as are lists and VALUES, and count as one level however long they are.
const MaxHeight = 4000

// Pos is a byte offset in the query text, ready for sqlerr.Error.At.
type Pos int

// NoPos marks a node that has no place in the text.
const NoPos Pos = -1

// Offset returns the position as a plain number.
func (p Pos) Offset() int { return int(p) }

// Node is any part of the tree.
type Node interface{ Offset() int }

// Ident is a name with its place. The zero Ident is absent.
type Ident struct {
	Pos
	Name string
}

// Name is the name of an object that lives in a schema. Schema is empty if none was written.
// A leading database name is dropped, since a server has one database under any name.
type Name struct {
	Pos
	Schema string
	Name   string
}

// String returns the name as error messages show it, without quotes.
func (n Name) String() string {
	if n.Schema == "" {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

// Names strips the places from a list of identifiers.
func Names(idents []Ident) []string {
	return lists.Map(idents, func(ident Ident) string { return ident.Name })
}

// TypeName is a type as written. The standard's spellings become pg_type's names with Schema
// "pg_catalog": integer is int4, double precision is float8, char is bpchar with Modifiers [1],
// timestamp with time zone is timestamptz. Other names, serial among them, stay as written.
type TypeName struct {
	Pos
	Schema    string
	Name      string
	Modifiers []int32 // as in varchar(10), numeric(10, 2), timestamp(3), interval(3)
	// IntervalFields restricts an interval, as in "day" or "hour to minute".
	IntervalFields string
	Array          bool
}

// SourceExpr is an expression that the catalog keeps as text.
type SourceExpr struct {
	Expr Expr
	// Text is in PostgreSQL's dialect and parses back to Expr.
	Text string
}

// Option is one entry of an option list: WITH (period = '1s', temp.optional) on a stream, table or
// producer, or (FORMAT csv, HEADER) on COPY, EXPLAIN and VACUUM.
type Option struct {
	Pos
	// Qualifier is the part before the dot: "temp" in temp.max_change.
	Qualifier string
	Name      string
	// Value is the text of a string, number or word; TRUE and FALSE give "true" and "false".
	Value    string
	HasValue bool
	ValuePos Pos
	// List holds a parenthesised value, as in FORCE_NULL (a, b). A star gives Value "*".
	List []string
	// Expr is set instead of Value where a WITH option is none of those, as in starts = now() or $1.
	Expr Expr
}

// Package bind turns syntax trees into plans: it resolves names, gives every
// expression a type, and infers the types of parameters, by PostgreSQL's rules.
package bind

import (
	"context"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// Catalog finds relations.
type Catalog interface {
	// Relation returns the named relation, or nil. An empty schema stands for the
	// search path. The Virtual is nil for a stored relation and for a view.
	Relation(schema, name string) (*catalog.Relation, plan.Virtual)
}

// Options is what a statement is bound against.
type Options struct {
	// Context, if not nil, cancels binding.
	Context context.Context
	Catalog Catalog
	// Style reads literals; its Names resolves those of regclass and its kin.
	Style *types.Style
	// ParamTypes are the types that the client declared. Those that are zero,
	// Unknown or beyond its end are inferred.
	ParamTypes []types.Type
	// NoParams refuses parameters, as in a simple query, a view or a constraint.
	NoParams bool
	// Nested says that the rows are not a statement's own result, but those of
	// a view, a subscription or CREATE TABLE AS.
	Nested bool
	// MySQL is whether the statement is in that dialect.
	MySQL bool
	// Writes allows INSERT, UPDATE and DELETE in the statement's own WITH, and locking clauses.
	Writes bool
	// Literal, if set, is told each time a string of the statement's own text is given a type.
	Literal func(literal *ast.Literal, value *plan.Const)
	// Windows, if not nil, receives each [RANGE] or [ROWS] window. If it is, they are refused.
	Windows Windows
	// InHistory allows the functions of history queries, as a roll-up does.
	InHistory bool
	// Permit, if set, refuses a need that is not met.
	Permit func(Need) error
}

// Facts is what binding learned about a statement.
type Facts struct {
	// IDs has handed out the plan's column ids, and can hand out more.
	IDs        *plan.IDs
	ParamTypes []types.Type
	// Reads lists every relation that is read or written, those under views
	// included; Named only those that the statement's own text names.
	Reads, Named []*catalog.Relation
	// Needs lists the privileges without which the plan must not run again.
	Needs []Need
	// Guarded is whether it reads, through a view, what that view's reader may not.
	Guarded bool
	// HasHistory is whether the plan holds a plan.History.
	HasHistory bool
	// ChangesRows is whether the plan chooses the rows of an UPDATE or a DELETE. Whoever plans it sets this.
	ChangesRows bool
	// HasFrom is whether a FROM clause names a relation.
	HasFrom bool
	// Locks lists what its locking clauses ask for.
	Locks []*RowLock
	// Rollups lists the roll-ups that the plan scans, each after those that it is built on.
	Rollups []*plan.Rollup
	// Perishable is whether the plan holds a literal whose value depends on the
	// clock, the time zone or the date style, and so must not be used again later.
	Perishable bool
}

// Field describes a column of a result. Names may repeat.
type Field struct {
	Name string
	Type types.Type
	// Table and Column (counted from 1) are where it comes from, or 0 if it is computed.
	Table  catalog.ID
	Column int
	// MySQLDecimals is set for a float or a time that is shown as MySQL does.
	MySQLDecimals *int
}

// Statement is a bound query, with Plan set, or a bound INSERT, UPDATE or DELETE, with Modify set.
type Statement struct {
	Facts
	Plan   plan.Node
	Modify *plan.Modify
	// Fields describes Plan's columns, or Modify.Returning.
	Fields []Field
	// Writes are those of its WITH, which must run before it, in this order.
	Writes []*Write
}

// Query binds a SELECT, VALUES or set operation.
func Query(query *ast.Query, options Options) (*Statement, error) {
	return newBinder(options).statement(query)
}

// Modify binds an INSERT, UPDATE or DELETE.
func Modify(statement ast.Statement, options Options) (*Statement, error) {
	b := newBinder(options)
	return b.finish(b.write(statement, nil))
}

// Standalone says what an expression outside any query may use, and what it must give.
type Standalone struct {
	// Clause names the place in errors, as in "check constraints" or "DEFAULT expressions".
	Clause string
	// Relation, if set, is the one whose columns the expression may name.
	Relation *catalog.Relation
	// Type, if set, is what the result is cast to, as in an assignment; Bool takes only
	// a condition. Column, if set, is the column that it is the default of.
	Type       types.Type
	Column     string
	Subqueries bool
}

// Expression is a bound stand-alone expression.
type Expression struct {
	Facts
	Expr plan.Expr
	// Row has a column for each of the relation's, in order, dropped ones too.
	Row []plan.Column
	// Uses lists, in order, the indexes in Row of the columns that Expr needs.
	Uses []int
}

// Expr binds a CHECK, a DEFAULT, a producer's view, an option or an argument of EXECUTE.
func Expr(expr ast.Expr, place Standalone, options Options) (*Expression, error) {
	return newBinder(options).standalone(expr, place)
}

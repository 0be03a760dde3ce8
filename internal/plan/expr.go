// Package plan is the typed tree that the binder makes, the rewrites change and
// the executor runs. A tree is immutable: a rewrite builds new nodes.
//
// Columns are named by ids that are unique in a statement, never by position.
// A reference to a column that no input produces is an outer reference, to the
// current row of an enclosing Subquery or lateral Join.
package plan

import (
	"lacuna/internal/builtin"
	"lacuna/internal/types"
)

// ColumnID names a column within one statement. No column has id 0.
type ColumnID int32

// Column is a column that a node produces. Name is for EXPLAIN and errors.
type Column struct {
	ID   ColumnID
	Name string
	Type types.Type
}

// IDs hands out a statement's column ids.
type IDs struct{ last ColumnID }

// NewColumn returns a column with a fresh id.
func (ids *IDs) NewColumn(name string, t types.Type) Column {
	ids.last++
	return Column{ID: ids.last, Name: name, Type: t}
}

// Apart returns a source of ids that ids itself will not reach, for an operator's private columns.
func (ids *IDs) Apart() IDs { return IDs{last: ids.last + 1<<30} }

// Ref returns a reference to c.
func (c Column) Ref() *Ref { return &Ref{Column: c} }

// Expr is a typed scalar expression.
type Expr interface{ Type() types.Type }

// Const is a constant.
type Const struct {
	Value types.Value
	Of    types.Type
}

// Param is $Index+1.
type Param struct {
	Index int
	Of    types.Type
}

// Ref is the value of a column.
type Ref struct{ Column Column }

// Call applies a function, operator or cast to arguments of just its types.
type Call struct {
	Func builtin.Resolved
	Args []Expr
}

// CompareOp is a comparison.
type CompareOp uint8

// The comparisons. Same is IS NOT DISTINCT FROM, and is never NULL.
const (
	Eq CompareOp = iota
	Ne
	Lt
	Le
	Gt
	Ge
	Same
)

// Opposite returns the comparison that is NOT op. Same has none.
func (op CompareOp) Opposite() CompareOp {
	return [...]CompareOp{Eq: Ne, Ne: Eq, Lt: Ge, Le: Gt, Gt: Le, Ge: Lt}[op]
}

// Compare compares two values that types.Compare orders correctly: of one type,
// or both integers, both floats or both text. Every such comparison is a
// Compare, never a Call.
type Compare struct {
	Op          CompareOp
	Left, Right Expr
}

// And is true if all its terms are.
type And struct{ Terms []Expr }

// Or is true if any of its terms is.
type Or struct{ Terms []Expr }

// Not negates its argument.
type Not struct{ Arg Expr }

// IsNull tests a scalar for NULL.
type IsNull struct{ Arg Expr }

// Case is a searched CASE. It evaluates only the branch that it takes.
type Case struct {
	Whens []When
	Else  Expr // never nil
}

// When is one branch of a Case.
type When struct{ Cond, Then Expr }

// Coalesce is its first argument that is not NULL, and evaluates no more.
type Coalesce struct{ Args []Expr }

// In is Arg = List[0] OR Arg = List[1] OR ..., under the rules of Compare.
type In struct {
	Arg  Expr
	List []Expr
}

// AnyElement is true if Test is for some element of Array, with the NULL rules
// of = ANY. Test refers to the element as the column Element. ALL is NOT ANY NOT.
type AnyElement struct {
	Array   Expr
	Element Column
	Test    Expr
}

// SubqueryKind is what a Subquery makes of its rows.
type SubqueryKind uint8

// The kinds of subquery.
const (
	// Exists is whether there is a row.
	Exists SubqueryKind = iota
	// Scalar is the first column of the only row, or NULL if there is none.
	Scalar
	// Array collects the first column, in order.
	Array
	// Any is the OR of Test over the rows. IN is Any, and ALL is NOT Any NOT.
	Any
)

// Subquery is an expression over a plan's rows.
type Subquery struct {
	Kind  SubqueryKind
	Input Node
	// Test, for Any, refers to Input's columns and to the enclosing row's.
	Test Expr
	Of   types.Type
}

// Type implements Expr.
func (e *Const) Type() types.Type      { return e.Of }
func (e *Param) Type() types.Type      { return e.Of }
func (e *Ref) Type() types.Type        { return e.Column.Type }
func (e *Call) Type() types.Type       { return e.Func.ResultType }
func (e *Compare) Type() types.Type    { return types.Bool }
func (e *And) Type() types.Type        { return types.Bool }
func (e *Or) Type() types.Type         { return types.Bool }
func (e *Not) Type() types.Type        { return types.Bool }
func (e *IsNull) Type() types.Type     { return types.Bool }
func (e *Case) Type() types.Type       { return e.Else.Type() }
func (e *Coalesce) Type() types.Type   { return e.Args[0].Type() }
func (e *In) Type() types.Type         { return types.Bool }
func (e *AnyElement) Type() types.Type { return types.Bool }
func (e *Subquery) Type() types.Type   { return e.Of }

// Package builtin holds the functions, operators, casts and aggregates of SQL,
// and PostgreSQL's rules for choosing among them.
package builtin

import (
	"context"
	"time"

	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Kind is how a function is called.
type Kind uint8

// The kinds of function.
const (
	KindScalar Kind = iota
	KindOperator
	KindCast
	KindSet
	KindAggregate
	// KindOrderedSet takes WITHIN GROUP: its direct arguments first, then the ordered ones.
	// Its accumulator must be fed each group's rows in that order.
	KindOrderedSet
	// KindWindow has no body: the executor knows these by name.
	KindWindow
	// KindHistory and KindHistoryAggregate have no body either, and are allowed
	// only inside a history query.
	KindHistory
	KindHistoryAggregate
)

// Volatility is how far a result follows from the arguments alone.
type Volatility uint8

// The volatilities, as in PostgreSQL.
const (
	Immutable Volatility = iota
	Stable
	Volatile
)

// Function is one overload.
type Function struct {
	Schema string // empty for pg_catalog
	Name   string // an operator's symbol; a cast's target type
	Kind   Kind
	Args   []types.Type
	// Variadic lets the last argument repeat.
	Variadic bool
	// ArgNames, if set, allows named notation. Defaults fill the last arguments of a scalar.
	ArgNames []string
	Defaults []types.Value
	Result   types.Type
	// Columns names the columns of a KindSet function that returns a record.
	Columns    []Column
	Volatility Volatility
	// TakesNull is whether the body sees NULL arguments. If not, a NULL argument
	// gives NULL, or no rows, without a call, and an aggregate skips the row.
	TakesNull bool
	// Relabel marks a cast that returns its argument as it is, such as int4 to int8.
	Relabel bool
	// keepsUnknown leaves an untyped literal passed as "any" untyped, rather than text.
	keepsUnknown bool

	// Scalar is the body of a scalar, operator or cast. It must not keep args.
	Scalar func(c *Call, args []types.Value) (types.Value, error)
	// Kernel, if set, is Scalar over whole columns. It is called with out sized
	// and, unless TakesNull, out.Nulls set; it must raise no error for those rows.
	Kernel func(c *Call, args []*vector.Vector, out *vector.Vector) error
	// Rows is the body of a KindSet function.
	Rows func(c *Call, args []types.Value, emit func(row []types.Value) error) error
	// NewAccumulator is the body of an aggregate.
	NewAccumulator func(c *Call) Accumulator
}

// Column is one column of a function's rows.
type Column struct {
	Name string
	Type types.Type
}

// Resolved is an overload with the types of one call: no pseudo-types, and
// variadic arguments spelled out. The caller casts its arguments to Args.
type Resolved struct {
	*Function
	ArgTypes   []types.Type
	ResultType types.Type
}

// Call is one use of a function by one goroutine.
type Call struct {
	Resolved
	Env *Env
	// Memo is the body's own, for such things as a compiled pattern.
	Memo any
}

// Env is what a statement's functions can see.
type Env struct {
	Context context.Context
	// Style holds the time zone and the other settings that shape text forms.
	Style            *types.Style
	TransactionStart time.Time
	StatementStart   time.Time
	// Session answers for the connection and the catalog. It is nil where there is none.
	Session Session
}

// Accumulator is the state of one aggregate for many groups, numbered from 0.
type Accumulator interface {
	// Grow makes room for that many groups in all.
	Grow(groups int)
	// Add feeds row i of args to group groups[i], for every i in groups.
	Add(groups []int32, args []*vector.Vector) error
	// Merge feeds group i of other, of the same aggregate, to group groups[i].
	Merge(other Accumulator, groups []int32) error
	// Result returns a group's value so far. More rows may be added after it.
	Result(group int) (types.Value, error)
}

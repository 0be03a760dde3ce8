// Package builtin holds the functions, operators, casts and aggregates of SQL,
// and PostgreSQL's rules for choosing among them. Other packages go by a function's
// properties, never by its name. Package sqlplan/functions defines those that need nullsem.
package builtin

import (
	"context"
	"slices"
	"time"

	"lacuna/internal/memory"
	"lacuna/internal/spill"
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
	// Its accumulator must be told each group's number of values by AddTotal, and then be fed
	// the rows in that order. Its states are never merged or saved.
	KindOrderedSet
	KindWindow
	// KindHistory and KindHistoryAggregate are allowed only inside a history query, and have no plain body.
	KindHistory
	KindHistoryAggregate
	// KindTimeAggregate follows a stream's value through time, and has no body over rows.
	KindTimeAggregate
)

// Volatility is how far a result follows from the arguments alone.
type Volatility uint8

// The volatilities, as in PostgreSQL.
const (
	Immutable Volatility = iota
	Stable
	Volatile
)

// Uses is what a Stable function reads besides its arguments.
type Uses uint8

// The members of Uses.
const (
	// UsesStyle is the time zone, and the other settings that shape text forms.
	UsesStyle Uses = 1 << iota
	// UsesClock is when the statement or its transaction began.
	UsesClock
	// UsesSession is the connection, the catalog, or anything else that another node lacks.
	UsesSession
)

// Function is one overload.
type Function struct {
	Schema string // empty for pg_catalog
	Name   string // an operator's symbol; a cast's target type
	Kind   Kind
	Args   []types.Type
	// Variadic lets the last argument repeat.
	Variadic bool
	// ArgNames, if set, allows named notation. Defaults fill the last arguments of a scalar or a set.
	ArgNames []string
	Defaults []types.Value
	Result   types.Type
	// Columns names the columns of a KindSet function that returns a record.
	Columns    []Column
	Volatility Volatility
	Uses       Uses
	Shape      Shape
	// Rounds is set by AsRounded.
	Rounds bool
	// WithRows is how more rows move the result of an aggregate or a window function.
	WithRows Trend
	// TakesNull is whether the body sees NULL arguments. If not, a NULL argument
	// gives NULL, or no rows, without a call, and an aggregate skips the row.
	TakesNull bool
	// Relabel marks a cast that returns its argument as it is, such as int4 to int8.
	Relabel bool
	// ShortTexts marks a function whose text arguments are names, units, pictures and the like. The caller
	// refuses one past types.MaxShortText, so the body need not care how long it takes over them.
	ShortTexts bool
	// Extracts marks a function that returns a part of its first argument, and so takes no more memory.
	Extracts bool
	// keepsUnknown leaves an untyped literal passed as "any" untyped, rather than text.
	keepsUnknown bool
	// nullIsNoArguments takes a NULL after VARIADIC for an empty array. It otherwise makes the result NULL.
	nullIsNoArguments bool

	// Scalar is the body of a scalar, operator or cast. It must not keep args.
	Scalar func(c *Call, args []types.Value) (types.Value, error)
	// Kernel, if set, is Scalar over whole columns. It is called with out sized
	// and, unless TakesNull, out.Nulls set; it must raise no error for those rows.
	Kernel func(c *Call, args []*vector.Vector, out *vector.Vector) error
	// Rows is the body of a KindSet function.
	Rows func(c *Call, args []types.Value, emit func(row []types.Value) error) error
	Aggregate
	Window
	// PartOf is set in the result of Partial.
	PartOf *Resolved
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

// IsRepeatable reports whether the result follows from the arguments and the time zone.
func (f Resolved) IsRepeatable() bool {
	if f.Volatility != Stable {
		return f.Volatility == Immutable
	}
	// The text of a regclass and its kin comes from the catalog.
	isName := func(t types.Type) bool { return t.ElemOrSelf().IsObjectName() }
	return f.Uses == UsesStyle && !isName(f.ResultType) && !slices.ContainsFunc(f.ArgTypes, isName)
}

// Call is one use of a function by one goroutine.
type Call struct {
	Resolved
	Env *Env
	// Uniform, if not nil, says which arguments of a kernel are the same in every row.
	Uniform []bool
	// Memo is the body's own, for such things as a compiled pattern.
	Memo any

	// results holds the bytes that Apply has made, and those of the next result if reserved is set.
	results           *memory.Holder
	made              int64
	applied, reserved bool
	steps             int
	parsing           *types.Style
}

// Env is what a statement's functions can see.
type Env struct {
	Context context.Context
	// Memory is the account of the statement. It is nil where there is none.
	Memory *memory.Account
	// Disk has room for what does not fit there. It is nil where nothing may spill.
	Disk *spill.Disk
	// Style holds the time zone and the other settings that shape text forms.
	Style            *types.Style
	TransactionStart time.Time
	StatementStart   time.Time
	// Session answers for the connection and the catalog. It is nil where there is none.
	Session Session
}

// Setting returns one of the session's settings, or "" if there is none.
func (e *Env) Setting(name string) (value string) {
	if e.Session != nil {
		value, _ = e.Session.Setting(name)
	}
	return value
}

// Package functions defines the functions whose meaning takes in missing readings: the
// aggregates, with their bounds, and the functions of history queries. A file holds all
// that is known of its functions, and registers them with package builtin, which lies
// below nullsem and so cannot speak of bounds itself.
package functions

import (
	"cmp"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// Definition is one overload: its properties as builtin knows them, and those that only history queries need.
type Definition struct {
	builtin.Function

	// Bound says how to bound a call of an aggregate. Constant gives the value of an argument
	// that is the same in every row, and else NULL. If Bound or its result is nil, a result
	// that missing readings touch is only estimated.
	Bound func(call plan.AggregateCall, constant func(plan.Expr) types.Value) *Bounder
	// Merges, if it and its result are not nil, says that a call rises with each value, and that the same aggregate of its
	// results over some parts is its result over the whole. The result rounds outward a bound that came from so many terms.
	Merges func(call plan.AggregateCall) func(bound types.Value, high bool, terms int64) types.Value
	// Rewrite turns a KindHistoryAggregate into an ordinary aggregate.
	Rewrite func(args []plan.Expr) (builtin.Resolved, []plan.Expr)
	// Internal is whether only plans may call it.
	Internal bool
	// OverTime defines a KindTimeAggregate.
	OverTime *OverTime

	// Apply is the body of a KindHistory function, whose result has type t.
	Apply func(args []nullsem.Value, t types.Type) (nullsem.Value, error)
	// Plain is what such a call comes to on a row in which nothing is missing.
	Plain func(call *plan.Call) plan.Expr
	// Outside, if set, is what it is where a plain query calls it.
	Outside *builtin.Function
	// Fills is whether it estimates a missing value from its neighbours, and Inspects
	// whether it tells what the archive holds, which a node that is down leaves open.
	Fills, Inspects bool
	// Guesses is whether it may give an unknown though its arguments are exact.
	Guesses bool
	// Guards is whether it is must_label, and Tests whether its result is exact though it does not inspect.
	Guards, Tests bool
	// TellsAbsence is whether it is may_be_absent, which asks about the row and so has no Apply.
	TellsAbsence bool
	// SparesBlank is whether a guard passes a condition that prints as NULL, and so claims nothing.
	SparesBlank bool
}

// Bounder bounds one call of an aggregate. The executor aggregates the sure rows, which
// are exact and in every world, and an accumulator of bounds adds the doubtful ones.
type Bounder struct {
	// New returns an accumulator. Its Reset is given the results of the call and of Helpers.
	New func() nullsem.Accumulator
	// Helpers are further aggregates over the sure rows. Their filters and outputs are filled in for them.
	Helpers []plan.AggregateCall
	// Widen may be nil.
	Widen nullsem.Widener
	// TakesSeries is whether an argument may be a nullsem.Series, and so a long gap one row.
	TakesSeries bool
	// NonEmpty is what the result is within if there is at least one value.
	NonEmpty nullsem.Bounds
	// AlwaysBlames is whether even an exact result depends on the gaps, as a count of lost readings does.
	AlwaysBlames bool
}

var (
	definitions = map[*builtin.Function]*Definition{}
	undefined   Definition
)

// Of returns a function's definition, which is empty if it was defined elsewhere. It must not be changed.
func Of(f builtin.Resolved) *Definition { return cmp.Or(definitions[f.Function], &undefined) }

// define registers an overload of d.
func (d Definition) define(name string, result types.Type, args ...types.Type) {
	d.Name, d.Result, d.Args = name, result, args
	definitions[&d.Function] = &d
	builtin.Register(&d.Function)
}

// aggregate begins the definition of an aggregate.
func aggregate[S any](fold builtin.Fold[S]) Definition {
	return Definition{Function: builtin.Function{Kind: builtin.KindAggregate, Aggregate: builtin.Aggregate{NewAccumulator: fold.New}}}
}

// always is a Definition's Bound, if all calls are bounded alike.
func always(b Bounder) func(plan.AggregateCall, func(plan.Expr) types.Value) *Bounder {
	return func(plan.AggregateCall, func(plan.Expr) types.Value) *Bounder { return &b }
}

// Aggregate returns a call of an aggregate that is known to take such arguments, with no output yet.
func Aggregate(name string, args ...plan.Expr) plan.AggregateCall {
	return plan.AggregateCall{Func: resolve(name, args), Args: args}
}

func resolve(name string, args []plan.Expr) builtin.Resolved {
	f, _ := builtin.ResolveFunction("", name, typesOf(args))
	return f
}

func typesOf(args []plan.Expr) []types.Type { return lists.Map(args, plan.Expr.Type) }

var integerTypes = []types.Type{types.Int2, types.Int4, types.Int8}

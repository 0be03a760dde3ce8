package functions

import (
	"math"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// A roll-up stores a value that is not exact as four plain ones: its estimate, its two bounds, and these flags.
const (
	Inexact = 1 << iota
	orNull
	noValue
	lowOpen
	highOpen
	// NoLow and NoHigh are set for a side with no bound, and outsized where adding up the bounds could overflow or give NaN.
	NoLow
	NoHigh
	outsized

	// Irregular are the flags of a value whose bounds do not tell all.
	Irregular = orNull | noValue | outsized
)

// These have no names in SQL, where lower_bound and upper_bound serve.
var (
	lowOf   = boundsFunction("low", func(b nullsem.Bounds) types.Value { return b.Low })
	highOf  = boundsFunction("high", func(b nullsem.Bounds) types.Value { return b.High })
	flagsOf = boundsFunction("flags", flags)
)

func boundsFunction(name string, pick func(nullsem.Bounds) types.Value) *Definition {
	d := historyFunction(func(args []nullsem.Value, _ types.Type) (nullsem.Value, error) {
		return nullsem.Exact(pick(nullsem.Narrow(args[0], nullsem.True))), nil
	})
	d.Name, d.Uses, d.Plain = name, builtin.UsesSession, func(call *plan.Call) plan.Expr { return call.Args[0] }
	return &d
}

// isSure is true of the rows that the plain executor aggregates, which are exact and in every world.
var isSure = &Definition{
	Function: builtin.Function{Name: "is_sure", Kind: builtin.KindHistory, Uses: builtin.UsesSession},
	Plain:    func(*plan.Call) plan.Expr { return plan.AllOf(nil) },
	Apply: func([]nullsem.Value, types.Type) (nullsem.Value, error) {
		return nullsem.Exact(types.NewBool(false)), nil
	},
}

// IsSure returns the filter that keeps an aggregate in a history query to the sure rows.
func IsSure() plan.Expr {
	return &plan.Call{Func: builtin.Resolved{Function: &isSure.Function, ResultType: types.Bool}}
}

func init() {
	flagsOf.Plain = func(*plan.Call) plan.Expr { return &plan.Const{Value: types.NewInt(0), Of: types.Int2} }
	for _, d := range []*Definition{lowOf, highOf, flagsOf, isSure} {
		definitions[&d.Function] = d
	}
}

func flags(b nullsem.Bounds) types.Value {
	var set int64
	if _, exact := b.Exact(); !exact {
		for bit, is := range [...]bool{true, b.OrNull, b.NoValue, b.LowOpen, b.HighOpen, b.Low.IsNull(), b.High.IsNull(), isOutsized(b.Low) || isOutsized(b.High)} {
			if is {
				set |= 1 << bit
			}
		}
	}
	return types.NewInt(set)
}

func isOutsized(bound types.Value) bool {
	const huge = 1e30
	return !bound.IsFinite() || bound.Rep() == types.RepFloat && math.Abs(bound.Float()) > huge
}

// Parts returns the expressions that take a value apart inside a history query: its estimate, low, high and flags.
func Parts(value plan.Expr) []plan.Expr {
	call := func(d *Definition, result types.Type) plan.Expr {
		return &plan.Call{Func: builtin.Resolved{Function: &d.Function, ArgTypes: []types.Type{value.Type()}, ResultType: result}, Args: []plan.Expr{value}}
	}
	return []plan.Expr{Call("estimate", value), call(lowOf, value.Type()), call(highOf, value.Type()), call(flagsOf, types.Int2)}
}

// FromParts undoes Parts. The result is independent of every other value.
func FromParts(estimate, low, high types.Value, flags int64) nullsem.Value {
	if flags&Inexact == 0 {
		return nullsem.Exact(estimate)
	}
	return nullsem.Unknown(nullsem.Bounds{
		Low: low, High: high, OrNull: flags&orNull != 0, NoValue: flags&noValue != 0, LowOpen: flags&lowOpen != 0, HighOpen: flags&highOpen != 0,
	}).WithEstimate(estimate)
}

// AnyValueParts returns the high bound and the flags of a value of which nothing is known. It has no low bound.
func AnyValueParts(t types.Type) (high types.Value, _ int64) {
	anything := nullsem.Anything().UpToNaN(t)
	return anything.High, flags(anything).Int()
}

package functions

import (
	"math"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// Printed is estimate in a plain query, where a history query's values are plain already. It only shows that they were asked for so.
var Printed = &builtin.Function{
	Name: "estimate", Args: []types.Type{types.AnyElement}, Result: types.AnyElement, Uses: builtin.UsesSession,
	Scalar: func(_ *builtin.Call, args []types.Value) (types.Value, error) { return args[0], nil },
}

func init() {
	estimate := historyFunction(func(args []nullsem.Value, _ types.Type) (nullsem.Value, error) {
		return nullsem.Exact(args[0].Printed()), nil
	})
	estimate.Inspects, estimate.Plain = true, func(call *plan.Call) plan.Expr { return call.Args[0] }
	estimate.Outside = Printed
	estimate.define("estimate", types.AnyElement, types.AnyElement)
}

// Call returns a call of a function that is known to take such arguments.
func Call(name string, args ...plan.Expr) *plan.Call {
	return &plan.Call{Func: resolve(name, args), Args: args}
}

// UnknownIn returns what a stream's column stores for a value that is not known. NULL says so only
// in a measure that is neither optional nor NOT NULL. Where NaN can't either, the result is an error.
func UnknownIn(column string, t types.Type, isMeasure, nullIsUnknown bool) plan.Expr {
	switch {
	case nullIsUnknown:
		return &plan.Const{Of: t}
	case isMeasure && t.Rep() == types.RepFloat:
		return &plan.Const{Value: types.NewFloat(math.NaN()), Of: t}
	case isMeasure && t.Is(types.Numeric):
		return &plan.Const{Value: types.NewObject(types.DecimalNaN()), Of: t}
	}
	refuse := &builtin.Function{Name: "unknown", Result: t, Volatility: builtin.Volatile, Uses: builtin.UsesSession,
		Scalar: func(*builtin.Call, []types.Value) (types.Value, error) {
			return types.Null, sqlerr.New(sqlerr.NotNullViolation, "the value for column %q is not known exactly, and the column cannot hold an unknown", column).
				WithHint("Leave such rows out by their answer_class, or store their estimates as readings with estimate(x).")
		}}
	return &plan.Call{Func: builtin.Resolved{Function: refuse, ResultType: t}}
}

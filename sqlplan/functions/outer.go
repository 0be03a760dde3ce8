package functions

import (
	"strings"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// These are for the plan of a query around a history query.
func init() {
	// must_label is its argument, a condition. A candidate that it leaves in doubt fails the statement.
	guard := historyFunction(nil)
	guard.Apply = func(args []nullsem.Value, _ types.Type) (nullsem.Value, error) { return args[0], nil }
	guard.Schema, guard.Internal, guard.Guards = internalSchema, true, true
	guard.define("must_label", types.Bool, types.Bool)
	guard.SparesBlank = true
	guard.define("must_label_estimate", types.Bool, types.Bool)

	// must_print is its argument, which IS NULL tests. It refuses a missing value, which prints as NULL and yet is not.
	printed := historyFunction(nil)
	printed.Apply = func(args []nullsem.Value, _ types.Type) (nullsem.Value, error) {
		if args[0].IsExact() || !args[0].Printed().IsNull() {
			return args[0], nil
		}
		return nullsem.Value{}, sqlerr.New(sqlerr.FeatureNotSupported, "IS NULL would pass over a missing reading, and the query shows no label").
			WithDetail("A missing reading prints as NULL, but it had a value.").
			WithHint("To find missing values, use is_missing(x). To test what prints, use estimate(x) IS NULL.")
	}
	printed.Schema, printed.Internal, printed.Plain = internalSchema, true, func(call *plan.Call) plan.Expr { return call.Args[0] }
	printed.define("must_print", types.AnyElement, types.AnyElement)

	// is_estimate is is_missing for a write, which shows no doubt by calling it.
	inexact := historyFunction(func(args []nullsem.Value, _ types.Type) (nullsem.Value, error) {
		return nullsem.Exact(types.NewBool(!args[0].IsExact())), nil
	})
	inexact.Schema, inexact.Internal, inexact.Tests = internalSchema, true, true
	inexact.Plain = func(*plan.Call) plan.Expr { return plan.Bool(false) }
	inexact.define("is_estimate", types.Bool, types.Any)

	// may_be_absent is whether some worlds lack the row that has its argument.
	inexact.Apply, inexact.TellsAbsence = nil, true
	inexact.define("may_be_absent", types.Bool, types.Any)

	// must_know is true of an exact value. It refuses any other, and names the step that cannot take it.
	known := historyFunction(func(args []nullsem.Value, _ types.Type) (nullsem.Value, error) {
		if args[0].IsExact() {
			return nullsem.True, nil
		}
		return nullsem.Value{}, sqlerr.Unsupported("an unknown value in %s", args[1].Shown().Str()).
			WithHint("Use estimate(x) to turn an unknown value into a plain one.")
	})
	known.Schema, known.Internal, known.Tests = internalSchema, true, true
	known.Plain = func(*plan.Call) plan.Expr { return plan.AllOf(nil) }
	known.define("must_know", types.Bool, types.Any, types.Text)
}

// InternalCall is Call for a function that only plans may call.
func InternalCall(name string, args ...plan.Expr) *plan.Call {
	return &plan.Call{Func: resolveInternal(name, args), Args: args}
}

// BoundsUnder returns the entries of a value_bounds whose keys have a prefix, without it.
func BoundsUnder(bounds plan.Expr, prefix string) plan.Expr {
	pick := &builtin.Function{Name: "bounds_of", Args: []types.Type{types.JSONB}, Result: types.JSONB, Uses: builtin.UsesSession,
		Scalar: func(_ *builtin.Call, args []types.Value) (types.Value, error) {
			var members []types.JSONMember
			for _, member := range args[0].JSON().Members {
				if key, ok := strings.CutPrefix(member.Key, prefix); ok {
					members = append(members, types.JSONMember{Key: key, Value: member.Value})
				}
			}
			if members == nil {
				return types.Null, nil
			}
			return types.NewObject(types.NewJSONObject(members)), nil
		}}
	return &plan.Call{Func: builtin.Resolved{Function: pick, ArgTypes: pick.Args, ResultType: types.JSONB}, Args: []plan.Expr{bounds}}
}

package functions

import (
	"math"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// These functions look at what is known of a value, and not at the value in some world.
func init() {
	missing := historyFunction(func(args []nullsem.Value, _ types.Type) (nullsem.Value, error) {
		return nullsem.Exact(types.NewBool(!args[0].IsExact())), nil
	})
	ofSlot := missing.Apply
	missing.Apply = func(args []nullsem.Value, t types.Type) (nullsem.Value, error) {
		if args[0].IsSeries() { // The answer is the same for all its slots.
			return nullsem.Exact(types.NewBool(args[0].IsRough())), nil
		}
		return ofSlot(args, t)
	}
	missing.Inspects, missing.Plain = true, func(*plan.Call) plan.Expr { return plan.Bool(false) }
	missing.define("is_missing", types.Bool, types.Any)

	for i, name := range []string{"lower_bound", "upper_bound"} {
		d := historyFunction(func(args []nullsem.Value, t types.Type) (nullsem.Value, error) {
			return boundOf(args[0], 2*i-1, t), nil
		})
		d.Inspects = true
		// Only types that have an infinity can say "no bound".
		for _, t := range integerTypes {
			d.define(name, types.Numeric, t)
		}
		// PostgreSQL 15 has no infinite interval, but duration_where and longest_run need bounds.
		for _, t := range []types.Type{types.Float4, types.Float8, types.Numeric, types.Date, types.Timestamp, types.TimestampTZ, types.Interval} {
			d.define(name, t, t)
		}
	}

	coverage := Definition{Function: builtin.Function{Kind: builtin.KindHistoryAggregate, TakesNull: true}, Rewrite: rewriteCoverage}
	coverage.define("coverage", types.Float8, types.Any)
}

// historyFunction begins the definition of a function that gives a known value as it is.
// Its body sees one slot of a gap at a time.
func historyFunction(body func(args []nullsem.Value, t types.Type) (nullsem.Value, error)) (d Definition) {
	d.Kind, d.TakesNull = builtin.KindHistory, true
	d.Plain = func(call *plan.Call) plan.Expr { return plan.CastNumber(call.Args[0], call.Type()) }
	d.Apply = func(args []nullsem.Value, t types.Type) (nullsem.Value, error) {
		if args[0].Varies() {
			// The row is cut, and the call made again on each part.
			return nullsem.Depending(nullsem.Anything(), args[0]), nil
		}
		return body(args, t)
	}
	return d
}

// rewriteCoverage gives avg(CASE WHEN is_missing(x) THEN 0 ELSE 1 END).
func rewriteCoverage(args []plan.Expr) (builtin.Resolved, []plan.Expr) {
	share := func(f float64) plan.Expr { return &plan.Const{Value: types.NewFloat(f), Of: types.Float8} }
	mean := Aggregate("avg", &plan.Case{Whens: []plan.When{{Cond: Call("is_missing", args...), Then: share(0)}}, Else: share(1)})
	return mean.Func, mean.Args
}

// boundOf returns the low bound for sign -1, and the high one for 1.
func boundOf(v nullsem.Value, sign int, t types.Type) nullsem.Value {
	bounds := nullsem.Narrow(v, nullsem.True)
	bound := bounds.Low
	if sign > 0 {
		bound = bounds.High
	}
	switch {
	case bounds.NoValue:
	case bound.IsNull():
		bound = infinity(t, sign)
	case t.Is(types.Numeric):
		bound = types.NewObject(bound.AsDecimal())
	}
	return nullsem.Exact(bound)
}

// infinity is NULL for a type that has none.
func infinity(t types.Type, sign int) types.Value {
	switch {
	case t.Is(types.Numeric):
		return types.NewObject(types.DecimalInfinity(sign))
	case t.Rep() == types.RepFloat:
		return types.NewFloat(math.Inf(sign))
	case t.IsInstant() && sign > 0:
		return types.NewInt(math.MaxInt64)
	case t.IsInstant():
		return types.NewInt(math.MinInt64)
	}
	return types.Null
}

// Package shape bounds the result of a scalar function over the bounds of its arguments.
// It goes by the function's builtin.Shape, and calls its body at the corners that matter.
package shape

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// maxTriedArguments is how many combinations of arguments are tried one by one.
const maxTriedArguments = 16

// Function is a nullsem.Operation. A query must have only one for each function and
// signature, so that the solver sees f(x) and f(x) as one value.
type Function struct {
	call builtin.Call
	rule rule // nil if nothing is known of its shape
}

// New returns a Function for one goroutine.
func New(f builtin.Resolved, env *builtin.Env) *Function {
	return &Function{call: builtin.Call{Resolved: f, Env: env}, rule: ruleOf(f)}
}

// Exactly calls the function.
func (o *Function) Exactly(args []types.Value) (types.Value, error) {
	if !o.call.TakesNull && slices.ContainsFunc(args, types.Value.IsNull) {
		return types.Null, nil
	}
	return o.call.Scalar(&o.call, args)
}

// Derive applies the function to arguments of which some are inexact.
func (o *Function) Derive(args []nullsem.Value) nullsem.Value {
	if o.call.Volatility == builtin.Volatile {
		return nullsem.Depending(o.open(true), args...)
	}
	bounds := make([]nullsem.Bounds, len(args))
	for i, arg := range args {
		bounds[i] = arg.Bounds()
	}
	if o.Subtracts() && args[0].Is(args[1]) && !bounds[0].OrNull && !bounds[0].HasNonFiniteEnd() {
		zero, _ := types.Parse(o.call.ResultType, "0", types.DefaultStyle()) // every number has one
		return nullsem.Exact(zero)
	}
	known, mayFail := o.bound(bounds)
	result := nullsem.Derived(o, args, known)
	if mayFail || slices.ContainsFunc(args, nullsem.Value.IsEstimated) {
		// An estimate that fails prints as NULL.
		estimate, _ := o.Exactly(nullsem.ShownValues(args, nil))
		return result.WithEstimate(estimate)
	}
	return result
}

// Subtracts implements nullsem.Subtraction. The rounding of a float4 is too coarse to pass over.
func (o *Function) Subtracts() bool {
	result := o.call.ResultType
	return o.call.Shape == builtin.Difference && result.IsNumber() && !result.Is(types.Float4) &&
		!slices.ContainsFunc(o.call.ArgTypes, func(t types.Type) bool { return !t.IsNumber() || t.Rep() != result.Rep() })
}

// Apply implements nullsem.Operation.
func (o *Function) Apply(args []nullsem.Bounds) nullsem.Bounds {
	bounds, _ := o.bound(args)
	return bounds
}

// bound returns the result's bounds, and whether some arguments are seen to raise an error.
func (o *Function) bound(args []nullsem.Bounds) (result nullsem.Bounds, mayFail bool) {
	nullable := slices.ContainsFunc(args, func(b nullsem.Bounds) bool { return b.OrNull })
	if !o.call.TakesNull && slices.ContainsFunc(args, func(b nullsem.Bounds) bool { return b.NoValue }) {
		return nullsem.Only(types.Null), false
	}
	var ok bool
	switch choices := listChoices(args); {
	case choices != nil:
		result, ok = o.tryEach(choices, make([]types.Value, 0, len(args)))
	case o.rule == nil && slices.ContainsFunc(args, nullsem.Bounds.HasNonFiniteEnd):
		return o.openToNaN(true), false
	case o.rule == nil:
		return o.open(nullable || o.call.Kind != builtin.KindCast), false
	case slices.ContainsFunc(args, nullsem.Bounds.HasNonFiniteEnd) && o.call.Shape != builtin.Maximum && o.call.Shape != builtin.Minimum:
		return o.openToNaN(nullable), false
	default:
		result, ok = o.rule(o, args)
		result.OrNull = result.OrNull || nullable && !o.call.TakesNull
	}
	if !ok {
		return o.open(nullable || o.rule == nil), true
	}
	return result, false
}

// open is every value of the result's type.
func (o *Function) open(orNull bool) nullsem.Bounds {
	bounds := nullsem.OfType(o.call.ResultType)
	bounds.OrNull = orNull
	return bounds
}

// openToNaN is open for a result that may be NaN, which follows no trend. NaN is the greatest
// number, so as a bound it leaves nothing out, and warns the operations that come after.
func (o *Function) openToNaN(orNull bool) nullsem.Bounds {
	return o.open(orNull).UpToNaN(o.call.ResultType)
}

// listChoices returns every value of each argument, or nil if there are too many.
func listChoices(args []nullsem.Bounds) [][]types.Value {
	combinations := nullsem.Exactly(1)
	for _, arg := range args {
		if combinations = combinations.Times(nullsem.Exactly(max(1, arg.Size()))); combinations.Max > maxTriedArguments {
			return nil
		}
	}
	choices := make([][]types.Value, len(args))
	for i, arg := range args {
		if arg.Size() > 0 {
			choices[i] = append(choices[i], arg.Low)
		}
		for n := int64(1); n < arg.Size(); n++ {
			choices[i] = append(choices[i], types.NewInt(arg.Low.Int()+n))
		}
		if arg.OrNull {
			choices[i] = append(choices[i], types.Null)
		}
	}
	return choices
}

func (o *Function) tryEach(choices [][]types.Value, chosen []types.Value) (nullsem.Bounds, bool) {
	if len(chosen) == len(choices) {
		v, err := o.Exactly(chosen)
		return nullsem.Only(v), err == nil
	}
	hull := nullsem.Bounds{NoValue: true}
	for _, v := range choices[len(chosen)] {
		bounds, ok := o.tryEach(choices, append(chosen, v))
		if !ok {
			return hull, false
		}
		hull = hull.Hull(bounds)
		if hull.Size() > 1 && !ordersWell(o.call.ResultType) {
			hull = o.open(hull.OrNull)
		}
	}
	return hull, true
}

// ordersWell is false for types whose bounds would mean nothing to a reader.
func ordersWell(t types.Type) bool {
	return !t.IsArray() && !t.Is(types.Record) && !t.Is(types.JSON) && !t.Is(types.JSONB)
}

package threeval

import (
	"fmt"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// maxTriedArguments is how many combinations of arguments are tried one by one.
const maxTriedArguments = 16

// callOperation bounds a function's result. There is one for each function and
// signature in a query, so that the solver sees f(x) and f(x) as one value.
type callOperation struct {
	call  builtin.Call
	shape shape // nil if nothing is known of it
}

func (s *state) callOperation(f builtin.Resolved) *callOperation {
	key := fmt.Sprintf("%p %v %v", f.Function, f.ArgTypes, f.ResultType)
	if s.calls[key] == nil {
		s.calls[key] = &callOperation{call: builtin.Call{Resolved: f, Env: s.query.Env}, shape: shapeOf(f)}
	}
	return s.calls[key]
}

func (c *compiler) call(e *plan.Call) (expr, error) {
	args, err := c.all(e.Args)
	op := c.state.callOperation(e.Func)
	return func(ev *evaluation) (nullsem.Value, error) {
		values, err := ev.all(args)
		if err != nil {
			return nullsem.Value{}, err
		}
		// Each member would draw its own value from a volatile function.
		if !nullsem.AllExact(values) || ev.several && e.Func.Volatility == builtin.Volatile {
			return op.derive(values), nil
		}
		result, err := op.exactly(nullsem.ShownValues(values, nil))
		if err != nil {
			return ev.failed(err)
		}
		return nullsem.Exact(result), nil
	}, err
}

func (o *callOperation) exactly(args []types.Value) (types.Value, error) {
	if !o.call.TakesNull && slices.ContainsFunc(args, types.Value.IsNull) {
		return types.Null, nil
	}
	return o.call.Scalar(&o.call, args)
}

// derive applies the function to arguments of which some are inexact.
func (o *callOperation) derive(args []nullsem.Value) nullsem.Value {
	if o.call.Volatility == builtin.Volatile {
		return nullsem.Depending(o.open(true), args...)
	}
	bounds := make([]nullsem.Bounds, len(args))
	for i, arg := range args {
		bounds[i] = arg.Bounds()
	}
	known, mayFail := o.bound(bounds)
	result := nullsem.Derived(o, args, known)
	if mayFail || slices.ContainsFunc(args, nullsem.Value.IsEstimated) {
		// An estimate that fails prints as NULL.
		estimate, _ := o.exactly(nullsem.ShownValues(args, nil))
		return result.WithEstimate(estimate)
	}
	return result
}

// Apply implements nullsem.Operation.
func (o *callOperation) Apply(args []nullsem.Bounds) nullsem.Bounds {
	bounds, _ := o.bound(args)
	return bounds
}

// bound returns the result's bounds, and whether some arguments are seen to raise an error.
func (o *callOperation) bound(args []nullsem.Bounds) (result nullsem.Bounds, mayFail bool) {
	mayBeNull := slices.ContainsFunc(args, func(b nullsem.Bounds) bool { return b.OrNull })
	if !o.call.TakesNull && slices.ContainsFunc(args, func(b nullsem.Bounds) bool { return b.NoValue }) {
		return nullsem.Only(types.Null), false
	}
	var ok bool
	switch choices := listChoices(args); {
	case choices != nil:
		result, ok = o.tryEach(choices, make([]types.Value, 0, len(args)))
	case o.shape == nil && slices.ContainsFunc(args, hasNonFiniteBound):
		return o.openToNaN(true), false
	case o.shape == nil:
		return o.open(mayBeNull || o.call.Kind != builtin.KindCast), false
	case slices.ContainsFunc(args, hasNonFiniteBound) && o.call.Name != "greatest" && o.call.Name != "least":
		return o.openToNaN(mayBeNull), false
	default:
		result, ok = o.shape(o, args)
		result.OrNull = result.OrNull || mayBeNull && !o.call.TakesNull
	}
	if !ok {
		return o.open(mayBeNull || o.shape == nil), true
	}
	return result, false
}

// open is every value of the result's type.
func (o *callOperation) open(orNull bool) nullsem.Bounds {
	bounds := typeBounds(o.call.ResultType)
	bounds.OrNull = orNull
	return bounds
}

// openToNaN is open for a result that may be NaN, which follows no trend. NaN is the greatest
// number, so as a bound it leaves nothing out, and warns the operations that come after.
func (o *callOperation) openToNaN(orNull bool) nullsem.Bounds {
	return upToNaN(o.open(orNull), o.call.ResultType)
}

func upToNaN(bounds nullsem.Bounds, t types.Type) nullsem.Bounds {
	if t.Rep() == types.RepFloat {
		bounds.High = floats{}.NaN()
	} else if t.Is(types.Numeric) {
		bounds.High = decimals{}.NaN()
	}
	return bounds
}

func hasNonFiniteBound(b nullsem.Bounds) bool { return !isFinite(b.Low) || !isFinite(b.High) }

func typeBounds(t types.Type) nullsem.Bounds {
	if t.Is(types.Bool) {
		return anyTruth().NotNull()
	}
	return nullsem.Bounds{}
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

func (o *callOperation) tryEach(choices [][]types.Value, chosen []types.Value) (nullsem.Bounds, bool) {
	if len(chosen) == len(choices) {
		v, err := o.exactly(chosen)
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

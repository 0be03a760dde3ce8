package functions

import (
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

func init() {
	defineFill("locf", func(types.Type) bool { return true }, func(origin *nullsem.Origin, _ types.Type) types.Value { return origin.Before })
	defineFill("interpolate", types.Type.IsNumber, interpolate)
}

// estimator gives a missing value of type t from its neighbours, of which there is one before it, or else NULL.
type estimator func(origin *nullsem.Origin, t types.Type) types.Value

// defineFill defines a function of a measure, and perhaps of the longest gap to fill.
func defineFill(name string, takes func(types.Type) bool, estimate estimator) {
	d := historyFunction(func(args []nullsem.Value, t types.Type) (nullsem.Value, error) {
		if !takes(t) {
			return args[0], sqlerr.New(sqlerr.DatatypeMismatch, "cannot %s values of type %s", name, t)
		}
		return fill(name, args, t, estimate)
	})
	d.Fills = true
	d.define(name, types.AnyElement, types.AnyElement)
	d.define(name, types.AnyElement, types.AnyElement, types.Interval)
}

// fill measures a gap between the known values on either side.
func fill(name string, args []nullsem.Value, t types.Type, estimate estimator) (nullsem.Value, error) {
	v := args[0]
	origin := v.Origin()
	if origin != nil && !origin.Stored.IsNull() && !v.IsEstimated() {
		// What is not filled is blank, and no sentinel.
		v = v.WithEstimate(types.Null)
	}
	switch {
	case v.IsExact():
		return v, nil
	case origin == nil || !nullsem.AllExact(args[1:]):
		return v, sqlerr.Unsupported("%s of anything but a stream's measure", name).
			WithHint("Fill the measure first, as in avg(%s(temp)).", name)
	case origin.Before.IsNull():
		return v, nil
	}
	if len(args) > 1 && !args[1].Shown().IsNull() {
		if longest, ok := args[1].Shown().Duration().ApproximateMicros(); ok && origin.AfterAt-origin.BeforeAt > longest {
			return v, nil
		}
	}
	if filled := estimate(origin, t); !filled.IsNull() {
		return v.WithEstimate(filled), nil
	}
	return v, nil
}

func interpolate(origin *nullsem.Origin, t types.Type) types.Value {
	if origin.After.IsNull() || !origin.Timed || origin.AfterAt == origin.BeforeAt {
		return types.Null
	}
	passed, length := origin.At-origin.BeforeAt, origin.AfterAt-origin.BeforeAt
	if t.Rep() == types.RepFloat {
		before := origin.Before.Float()
		return types.FloatOf(t, before+(origin.After.Float()-before)*float64(passed)/float64(length))
	}
	before := origin.Before.AsDecimal()
	// length is not zero.
	change, _ := origin.After.AsDecimal().Sub(before).Mul(types.DecimalFromInt(passed)).Div(types.DecimalFromInt(length))
	between := before.Add(change).TrimScale()
	if t.Rep() == types.RepInt {
		n, _ := between.Int64()
		return types.NewInt(n)
	}
	return types.NewObject(between)
}

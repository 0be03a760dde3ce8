package threeval

import (
	"math"

	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// historyCall compiles the functions that look at what is known, and not at a world's value.
func (c *compiler) historyCall(e *plan.Call) (expr, error) {
	args, err := c.all(e.Args)
	name := e.Func.Name
	return func(ev *evaluation) (nullsem.Value, error) {
		values, err := ev.all(args)
		if err != nil {
			return nullsem.Value{}, err
		}
		switch v := values[0]; {
		case name == "is_missing" && v.IsSeries():
			return nullsem.Exact(types.NewBool(v.IsRough())), nil
		case v.Varies():
			// The row is cut, and the call made again on each part.
			return nullsem.Depending(nullsem.Anything(), v), nil
		case name == "is_missing":
			return nullsem.Exact(types.NewBool(!v.IsExact())), nil
		case name == "lower_bound" || name == "upper_bound":
			return boundOf(v, name == "upper_bound", e.Type()), nil
		}
		return fill(name, values, e.Type())
	}, err
}

func boundOf(v nullsem.Value, upper bool, t types.Type) nullsem.Value {
	bounds := nullsem.Narrow(v, nullsem.True)
	bound, sign := bounds.Low, -1
	if upper {
		bound, sign = bounds.High, 1
	}
	switch {
	case bounds.NoValue:
	case bound.IsNull():
		bound = infinity(t, sign)
	case t.Is(types.Numeric):
		bound = types.NewObject(asDecimal(bound))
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
	case isInstant(t) && sign > 0:
		return types.NewInt(math.MaxInt64)
	case isInstant(t):
		return types.NewInt(math.MinInt64)
	}
	return types.Null
}

// fill is locf or interpolate. The longest gap is measured between the known values on either side.
func fill(name string, args []nullsem.Value, t types.Type) (nullsem.Value, error) {
	v := args[0]
	origin := v.Origin()
	if origin != nil && !origin.Stored.IsNull() && !v.IsEstimated() {
		// What is not filled is blank, and no sentinel.
		v = v.WithEstimate(types.Null)
	}
	switch {
	case name == "interpolate" && !isNumber(t):
		return v, sqlerr.New(sqlerr.DatatypeMismatch, "cannot interpolate values of type %s", t)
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
	switch {
	case name == "locf":
		return v.WithEstimate(origin.Before), nil
	case origin.After.IsNull() || !origin.Timed || origin.AfterAt == origin.BeforeAt:
		return v, nil
	}
	return v.WithEstimate(interpolate(origin, t)), nil
}

func interpolate(origin *nullsem.Origin, t types.Type) types.Value {
	passed, length := origin.At-origin.BeforeAt, origin.AfterAt-origin.BeforeAt
	if t.Rep() == types.RepFloat {
		before := origin.Before.Float()
		return floatOf(t, before+(origin.After.Float()-before)*float64(passed)/float64(length))
	}
	before := asDecimal(origin.Before)
	// The caller has seen that length is not zero.
	change, _ := asDecimal(origin.After).Sub(before).Mul(types.DecimalFromInt(passed)).Div(types.DecimalFromInt(length))
	between := before.Add(change).TrimScale()
	if t.Rep() == types.RepInt {
		n, _ := between.Int64()
		return types.NewInt(n)
	}
	return types.NewObject(between)
}

func floatOf(t types.Type, f float64) types.Value {
	if t.Is(types.Float4) {
		f = float64(float32(f))
	}
	return types.NewFloat(f)
}

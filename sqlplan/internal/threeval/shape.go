package threeval

import (
	"math"
	"slices"
	"time"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// shape bounds a function over its arguments' values, NULL aside. It reports
// false if some of them would raise an error.
type shape func(o *callOperation, args []nullsem.Bounds) (nullsem.Bounds, bool)

// trend is how a result moves as one argument rises.
type trend int8

const (
	falls trend = iota - 1
	// fixed means that nothing is known unless the argument is exact.
	fixed
	rises
)

var numberShapes = map[string]shape{
	"*": product, "/": quotient, "div": quotient, "%": remainder, "mod": remainder,
	"abs": magnitude, "@": magnitude, "^": power, "power": power, "pow": power,
	"sqrt": ofPositive, "|/": ofPositive, "ln": ofPositive, "log10": ofPositive,
	"sin": wave, "cos": wave,
}

var risingFunctions = []string{
	"round", "trunc", "floor", "ceil", "ceiling", "sign", "cbrt", "exp", "atan", "tanh", "sinh", "asinh", "degrees", "radians", "to_timestamp",
}

func shapeOf(f builtin.Resolved) shape {
	args := f.ArgTypes
	switch {
	case len(args) == 0:
		return nil
	case f.Kind == builtin.KindCast:
		return castShape(args[0], f.ResultType)
	case f.Name == "greatest" || f.Name == "least":
		return extreme
	case f.Name == "date_bin":
		return monotone(fixed, rises)
	case f.Name == "date_trunc" || f.Name == "time_bucket":
		if isInstant(f.ResultType) {
			return onTheClock(1)
		}
	case f.Name == "timezone" && len(args) == 2 && args[1].Is(types.TimestampTZ):
		return onTheClock(1)
	case f.Name == "timezone" && len(args) == 2 && args[1].Is(types.Timestamp):
		return offTheClock(1)
	case f.Name == "to_char" && isInstant(args[0]):
		return formatted
	case f.Name == "extract" || f.Name == "date_part":
		return dateField
	case f.Name == "+" || f.Name == "-":
		return sumShape(f)
	case !isNumber(args[0]) || len(args) > 1 && !isNumber(args[1]):
	case f.Name == "width_bucket":
		return when(func(_ *callOperation, args []nullsem.Bounds) bool { return types.Compare(args[1].Low, args[2].Low) < 0 }, monotone(rises))
	case f.Name == "log" && len(args) == 1:
		return ofPositive
	case slices.Contains(risingFunctions, f.Name):
		return monotone(rises)
	default:
		return numberShapes[f.Name]
	}
	return nil
}

func isInteger(t types.Type) bool { return t.Is(types.Int2) || t.Is(types.Int4) || t.Is(types.Int8) }

func isNumber(t types.Type) bool {
	return isInteger(t) || t.Rep() == types.RepFloat || t.Is(types.Numeric)
}

func isInstant(t types.Type) bool {
	return t.Is(types.Date) || t.Is(types.Timestamp) || t.Is(types.TimestampTZ)
}

func castShape(from, to types.Type) shape {
	switch {
	case isNumber(from) && isNumber(to), isInstant(from) && (from.Is(to) || from.Is(types.Date) && isInstant(to)):
		return monotone(rises)
	case isInstant(from) && (to.Is(types.Date) || to.Is(types.Timestamp)):
		return onTheClock(0)
	case isInstant(from) && isInstant(to):
		return offTheClock(0)
	case isInstant(from) && to.Is(types.Time) && to.Mod == 0:
		return timeOfDay
	}
	return nil
}

func inUTC(o *callOperation) bool { return o.call.Env.Style.Location() == time.UTC }

func sumShape(f builtin.Resolved) shape {
	last := rises
	if f.Name == "-" {
		last = falls
	}
	args := f.ArgTypes
	interval := slices.IndexFunc(args, types.Interval.Is)
	switch {
	case !isNumber(f.ResultType) && !isInstant(f.ResultType) && !f.ResultType.Is(types.Interval):
		return nil
	case len(args) == 1:
		return monotone(last)
	case interval < 0 || !isInstant(f.ResultType):
		return monotone(rises, last)
	}
	// Months and local days differ in length, so adding them can change the order of two times.
	return when(func(o *callOperation, args []nullsem.Bounds) bool {
		v, exact := args[interval].NotNull().Exact()
		return exact && v.Duration().Months == 0 && (v.Duration().Days == 0 || inUTC(o) || !f.ResultType.Is(types.TimestampTZ))
	}, monotone(rises, last))
}

// when returns a shape that knows nothing unless the test passes.
func when(test func(*callOperation, []nullsem.Bounds) bool, then shape) shape {
	return func(o *callOperation, args []nullsem.Bounds) (nullsem.Bounds, bool) {
		if !test(o, args) {
			return o.open(false), true
		}
		return then(o, args)
	}
}

// monotone is the shape of a function with one trend in each argument. Further arguments are fixed.
func monotone(trends ...trend) shape {
	return func(o *callOperation, args []nullsem.Bounds) (nullsem.Bounds, bool) {
		return o.corners(args, trends...)
	}
}

// corners computes the function at the two corners of its arguments' box that give its least and greatest value.
func (o *callOperation) corners(args []nullsem.Bounds, trends ...trend) (nullsem.Bounds, bool) {
	var ends [2]types.Value
	for end := range ends {
		corner := make([]types.Value, len(args))
		for i, arg := range args {
			switch {
			case arg.Size() > 1 && (i >= len(trends) || trends[i] == fixed):
				return o.open(false), true
			case i < len(trends) && (trends[i] == rises) == (end == 1):
				corner[i] = arg.High
			default:
				corner[i] = arg.Low
			}
		}
		if slices.ContainsFunc(corner, types.Value.IsNull) {
			continue
		}
		var err error
		if ends[end], err = o.exactly(corner); err != nil {
			return o.open(false), false
		}
		if o.roundsDigits() {
			ends[end] = decimals{}.Outward(ends[end], end == 1, 1)
		}
	}
	return nullsem.Range(ends[0], ends[1]), true
}

// roundsDigits is whether the result is a numeric whose last digits depend on its arguments' scales.
func (o *callOperation) roundsDigits() bool {
	return o.call.ResultType.Is(types.Numeric) &&
		slices.Contains([]string{"/", "^", "power", "pow", "sqrt", "ln", "log", "log10", "exp"}, o.call.Name)
}

func isFinite(v types.Value) bool {
	if d, ok := v.Object().(types.Decimal); ok {
		return d.IsFinite()
	}
	return v.Rep() != types.RepFloat || !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
}

// extreme is greatest or least, which pass over NULL.
func extreme(o *callOperation, args []nullsem.Bounds) (nullsem.Bounds, bool) {
	var shares []nullsem.Share
	for _, arg := range args {
		if share := (nullsem.Share{Bounds: arg.NotNull(), Count: nullsem.Exactly(1)}); !arg.NoValue {
			if arg.OrNull {
				share.Count.Min = 0
			}
			shares = append(shares, share)
		}
	}
	if o.call.Name == "least" {
		return nullsem.MinRule(shares), true
	}
	return nullsem.MaxRule(shares), true
}

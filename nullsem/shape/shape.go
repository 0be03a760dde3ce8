package shape

import (
	"slices"
	"time"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// rule bounds a function over its arguments' values, NULL aside. It reports
// false if some of them would raise an error.
type rule func(o *Function, args []nullsem.Bounds) (nullsem.Bounds, bool)

// trend is how a result moves as one argument rises.
type trend = builtin.Trend

const (
	falls = builtin.Falls
	// fixed means that nothing is known unless the argument is exact.
	fixed = builtin.NoTrend
	rises = builtin.Rises
)

var rules = map[builtin.Shape]rule{
	builtin.Rising: monotone(rises), builtin.RisingFromZero: ofPositive, builtin.Falling: monotone(falls),
	builtin.Magnitude: magnitude, builtin.Wave: wave, builtin.Power: power,
	builtin.Product: product, builtin.Quotient: quotient, builtin.Remainder: remainder,
	builtin.Maximum: extreme(nullsem.MaxRule), builtin.Minimum: extreme(nullsem.MinRule),
	builtin.Histogram: when(func(_ *Function, args []nullsem.Bounds) bool { return types.Compare(args[1].Low, args[2].Low) < 0 }, monotone(rises)),
	builtin.Bin:       monotone(fixed, rises), builtin.Bucket: onTheClock(1),
	builtin.TimeOfDay: timeOfDay, builtin.DateField: dateField,
}

func ruleOf(f builtin.Resolved) rule {
	switch last := len(f.ArgTypes) - 1; {
	case f.Shape == builtin.Sum:
		return sumRule(f, rises)
	case f.Shape == builtin.Difference:
		return sumRule(f, falls)
	case f.Shape == builtin.ToLocal:
		return onTheClock(last)
	case f.Shape == builtin.FromLocal:
		return offTheClock(last)
	case f.Shape == builtin.Picture && f.ArgTypes[0].IsInstant():
		return formatted
	}
	return rules[f.Shape]
}

func sumRule(f builtin.Resolved, last trend) rule {
	interval := slices.IndexFunc(f.ArgTypes, types.Interval.Is)
	switch {
	case f.ResultType.Is(types.Time): // It wraps around at midnight.
		return nil
	case interval < 0 || !f.ResultType.IsInstant():
		return monotone(rises, last)
	}
	// Months and local days differ in length, so adding them can change the order of two times.
	return when(func(o *Function, args []nullsem.Bounds) bool {
		v, exact := args[interval].NotNull().Exact()
		return exact && v.Duration().Months == 0 && (v.Duration().Days == 0 || o.call.Env.Style.Location() == time.UTC || !f.ResultType.Is(types.TimestampTZ))
	}, monotone(rises, last))
}

// when returns a rule that knows nothing unless the test passes.
func when(test func(*Function, []nullsem.Bounds) bool, then rule) rule {
	return func(o *Function, args []nullsem.Bounds) (nullsem.Bounds, bool) {
		if !test(o, args) {
			return o.open(false), true
		}
		return then(o, args)
	}
}

// monotone is the rule for a function with one trend in each argument. Further arguments are fixed.
func monotone(trends ...trend) rule {
	return func(o *Function, args []nullsem.Bounds) (nullsem.Bounds, bool) {
		return o.corners(args, trends...)
	}
}

// corners computes the function at the two corners of its arguments' box that give its least and greatest value.
func (o *Function) corners(args []nullsem.Bounds, trends ...trend) (nullsem.Bounds, bool) {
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
		if ends[end], err = o.Exactly(corner); err != nil {
			return o.open(false), false
		}
		if o.call.Rounds {
			ends[end] = nullsem.RoundOutward(ends[end], end == 1)
		}
	}
	return nullsem.Range(ends[0], ends[1]), true
}

// extreme is greatest or least, which pass over NULL.
func extreme(of nullsem.Rule) rule {
	return func(_ *Function, args []nullsem.Bounds) (nullsem.Bounds, bool) {
		var shares []nullsem.Share
		for _, arg := range args {
			if share := (nullsem.Share{Bounds: arg.NotNull(), Count: nullsem.Exactly(1)}); !arg.NoValue {
				if arg.OrNull {
					share.Count.Min = 0
				}
				shares = append(shares, share)
			}
		}
		return of(shares), true
	}
}

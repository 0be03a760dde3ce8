package functions

import (
	"strings"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/nullsem/timefold"
)

// OverTime defines an aggregate over time. A fold works out its parts for each channel and span, and
// ordinary aggregates bring those together. Its first argument is the value, and any others are options.
type OverTime struct {
	// NewFold is given the options, none of which is NULL.
	NewFold func(options []types.Value) (timefold.Fold, error)
	Parts   []builtin.Column
	// Combine returns the result in terms of aggregates of the parts.
	Combine func(c Combiner) plan.Expr
	// Whole is whether all of a channel's time in a group must be seen in one walk, as its parts do not add up.
	Whole bool
}

// Follows reports whether a call may go from one reading to the next that has a value, however far that is.
func (o *OverTime) Follows(call plan.AggregateCall) bool {
	var options []types.Value
	for _, arg := range call.Args[1:] {
		option, ok := arg.(*plan.Const)
		if !ok || option.Value.IsNull() {
			return true
		}
		options = append(options, option.Value)
	}
	fold, _ := o.NewFold(options) // running the call reports the error
	_, follows := fold.(timefold.Follower)
	return follows
}

// Combiner is what an aggregate over time is put together from.
type Combiner struct {
	Parts []plan.Expr
	// Channel differs from channel to channel.
	Channel plan.Expr
	// Add adds a call to the grouping, and returns its result.
	Add func(plan.AggregateCall) plan.Expr
}

func (c Combiner) of(aggregate string, part int) plan.Expr {
	return c.Add(Aggregate(aggregate, c.Parts[part]))
}

func (o OverTime) define(name string, result types.Type, args ...types.Type) {
	Definition{Function: builtin.Function{Kind: builtin.KindTimeAggregate}, OverTime: &o}.define(name, result, args...)
}

// internalSchema has the functions that only plans call. They are registered so that other nodes can find them.
const internalSchema = "lacuna"

func resolveInternal(name string, args []plan.Expr) builtin.Resolved {
	f, _ := builtin.ResolveFunction(internalSchema, name, typesOf(args))
	return f
}

func init() {
	defineWeightedMean()
	fromMicros := Definition{Function: builtin.Function{Schema: internalSchema, Shape: builtin.Rising}, Internal: true}
	fromMicros.Scalar = func(_ *builtin.Call, args []types.Value) (types.Value, error) {
		return types.NewObject(types.Duration{Micros: args[0].Int()}), nil
	}
	fromMicros.define("microseconds", types.Interval, types.Int8)

	duration("sum", false).define("duration_where", types.Interval, types.Bool)
	duration("max", true).define("longest_run", types.Interval, types.Bool)

	mean := area(func(options []types.Value) (int64, []types.Value, error) { return types.MicrosPerSecond, options, nil }, combineMean)
	mean.define("time_avg", types.Float8, types.Float8)
	mean.define("time_avg", types.Float8, types.Float8, types.Text)
	integral := area(unitOf, func(c Combiner) plan.Expr { return c.of("sum", 0) })
	for _, unit := range []types.Type{types.Text, types.Interval} {
		integral.define("integral", types.Float8, types.Float8, unit)
		integral.define("integral", types.Float8, types.Float8, unit, types.Text)
	}

	for _, t := range append([]types.Type{types.Float8, types.Numeric}, integerTypes...) {
		// An estimate on the line between two integers is not one.
		exact := types.Numeric
		if t == types.Float8 {
			exact = t
		}
		total := func(c Combiner) plan.Expr { return c.of("sum", 0) }
		gain := func([]types.Value) (timefold.Fold, error) { return &timefold.Gain{Of: exact}, nil }
		change := func([]types.Value) (timefold.Fold, error) { return &timefold.Change{Of: exact}, nil }
		parts := []builtin.Column{{Name: "amount", Type: exact}, {Name: "micros", Type: types.Int8}}
		OverTime{NewFold: gain, Parts: parts, Combine: total}.define("increase", exact, t)
		OverTime{NewFold: gain, Parts: parts, Combine: combineRate}.define("rate", types.Float8, t)
		OverTime{NewFold: change, Parts: parts[:1], Combine: total}.define("delta", exact, t)
	}
}

func duration(combine string, longest bool) OverTime {
	return OverTime{
		NewFold: func([]types.Value) (timefold.Fold, error) { return &timefold.Duration{Longest: longest}, nil },
		Parts:   []builtin.Column{{Name: "micros", Type: types.Int8}},
		Whole:   longest,
		Combine: func(c Combiner) plan.Expr {
			zero := &plan.Const{Value: types.NewInt(0), Of: types.Int8}
			return InternalCall("microseconds", &plan.Coalesce{Args: []plan.Expr{plan.CastNumber(c.of(combine, 0), types.Int8), zero}})
		},
	}
}

// area is an aggregate of the area under a value. Unit takes its unit of time from the options, and leaves the method.
func area(unit func(options []types.Value) (int64, []types.Value, error), combine func(Combiner) plan.Expr) OverTime {
	parts := []builtin.Column{{Name: "area", Type: types.Float8}, {Name: "time", Type: types.Float8}, {Name: "mean", Type: types.Float8}}
	return OverTime{Parts: parts, Combine: combine, NewFold: func(options []types.Value) (timefold.Fold, error) {
		micros, method, err := unit(options)
		switch {
		case err != nil:
			return nil, err
		case len(method) == 0 || strings.EqualFold(method[0].Str(), "locf"):
			return timefold.NewArea(micros), nil
		case strings.EqualFold(method[0].Str(), "linear"):
			return timefold.NewLinearArea(micros), nil
		}
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%q is not a way to weight values by time", method[0].Str()).
			WithHint("Use 'linear' to join the readings by straight lines. By default, or with 'locf', each holds until the next.")
	}}
}

// unitOf reads an interval, or text such as 'hour' or '15 min'.
func unitOf(options []types.Value) (micros int64, rest []types.Value, err error) {
	unit := options[0]
	if unit.Rep() != types.RepObject {
		text := strings.TrimSpace(unit.Str())
		if !strings.ContainsAny(text, "0123456789") {
			text = "1 " + text
		}
		unit, err = types.Parse(types.Interval, text, types.DefaultStyle())
	}
	if err == nil && unit.Duration().Months == 0 {
		if micros, fits := unit.Duration().ApproximateMicros(); fits && micros > 0 {
			return micros, options[1:], nil
		}
	}
	return 0, nil, sqlerr.New(sqlerr.InvalidParameterValue, "the unit of integral must be a fixed, positive length of time").
		WithHint("For kWh from kW, write integral(kw, 'hour').")
}

// defineWeightedMean defines the mean of a first argument, weighted by a second that is positive.
func defineWeightedMean() {
	d := aggregate(builtin.Fold[timefold.Weighted]{
		Step: func(_ *builtin.Call, w *timefold.Weighted, args []types.Value) error {
			w.Add(args[0].Float(), args[1].Float())
			return nil
		},
		Merge: func(_ *builtin.Call, w, other *timefold.Weighted) error {
			w.Merge(*other)
			return nil
		},
		Fields: func(_ *builtin.Call, w *timefold.Weighted, codec *builtin.Codec) {
			codec.Floats(&w.Sum, &w.Time, &w.First)
			codec.Ints(&w.Varies)
		},
		Final: func(_ *builtin.Call, w *timefold.Weighted) (types.Value, error) {
			if w.Time == 0 {
				return types.Null, nil
			}
			return types.NewFloat(w.Mean()), nil
		},
	})
	d.Schema, d.Internal = internalSchema, true
	d.Bound = func(call plan.AggregateCall, _ func(plan.Expr) types.Value) *Bounder {
		return &Bounder{Helpers: []plan.AggregateCall{Aggregate("sum", call.Args[1])}, New: func() nullsem.Accumulator { return &timefold.MeanOfSpans{} }}
	}
	d.define("weighted_mean", types.Float8, types.Float8, types.Float8)
}

func combineMean(c Combiner) plan.Expr {
	args := []plan.Expr{c.Parts[2], c.Parts[1]}
	return c.Add(plan.AggregateCall{Func: resolveInternal("weighted_mean", args), Args: args})
}

// combineRate divides by the mean time that the channels cover, so that their rates add up as their gains do.
func combineRate(c Combiner) plan.Expr {
	channels := Aggregate("count", c.Channel)
	channels.Distinct, channels.Filter = true, &plan.Compare{Op: plan.Gt, Left: c.Parts[1], Right: &plan.Const{Value: types.NewInt(0), Of: types.Int8}}
	seconds := quotient(c.of("sum", 1), &plan.Const{Value: types.NewFloat(float64(types.MicrosPerSecond)), Of: types.Float8})
	return quotient(c.of("sum", 0), quotient(seconds, c.Add(channels)))
}

// quotient is in float8, and NULL unless the divisor is positive.
func quotient(dividend, divisor plan.Expr) plan.Expr {
	args := []plan.Expr{plan.CastNumber(dividend, types.Float8), plan.CastNumber(divisor, types.Float8)}
	divide, _ := builtin.ResolveOperator("/", typesOf(args))
	positive := &plan.Compare{Op: plan.Gt, Left: args[1], Right: &plan.Const{Value: types.NewFloat(0), Of: types.Float8}}
	return &plan.Case{Whens: []plan.When{{Cond: positive, Then: &plan.Call{Func: divide, Args: args}}}, Else: &plan.Const{Of: types.Float8}}
}

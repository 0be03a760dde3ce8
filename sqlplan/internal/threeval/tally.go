package threeval

import (
	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// tally bounds one aggregate over one group.
type tally interface {
	// add takes a row with the aggregate's arguments. An argument is a Series only if the bounder allows it.
	add(row nullsem.Row, args []nullsem.Value)
	result() nullsem.Value
}

// restarter is a tally that can begin again, as from bounder.start, in the memory that it has.
type restarter interface {
	restart(own types.Value, helpers []types.Value)
}

// bounder knows how to bound one aggregate call.
type bounder struct {
	// helpers are aggregates that the plain executor computes over the sure rows.
	helpers []plan.AggregateCall
	// start returns a tally that holds the sure rows, given the results of the call
	// itself and of its helpers. For no sure rows, they are all NULL.
	start       func(own types.Value, helpers []types.Value) tally
	takesSeries bool
	widen       widener // may be nil
	// ofSome is what the result is within if there is at least one value.
	ofSome nullsem.Bounds
}

// bounderOf returns nil for an aggregate that we can only estimate.
func (b *builder) bounderOf(call plan.AggregateCall) *bounder {
	if call.Func.Kind == builtin.KindHistoryAggregate {
		return b.spanBounder(call)
	}
	switch name := call.Func.Name; name {
	case "count":
		if call.Distinct {
			return b.valueBounder(call, atLeastOne, nullsem.CountDistinctRule)
		}
		return &bounder{takesSeries: true, ofSome: atLeastOne, widen: widenCount, start: func(own types.Value, _ []types.Value) tally {
			t := &countTally{}
			t.restart(own, nil)
			return t
		}}
	case "min", "max", "bool_and", "every", "bool_or":
		order := -1
		if name == "max" || name == "bool_or" {
			order = 1
		}
		return &bounder{takesSeries: true, widen: widenExtreme(order), start: func(own types.Value, _ []types.Value) tally {
			return &extremeTally{known: own, greatest: order > 0}
		}}
	case "sum", "avg":
		if isNumber(call.Args[0].Type()) {
			return b.totalBounder(call)
		}
	case "percentile_cont", "percentile_disc":
		return b.percentileBounder(call)
	}
	return nil
}

var atLeastOne = nullsem.Range(types.NewInt(1), types.Null)

// helper returns a plain aggregate of arg over the rows that call sees.
func (b *builder) helper(call plan.AggregateCall, name string, arg plan.Expr) plan.AggregateCall {
	// The callers ask only for sums and counts of numbers.
	f, _ := builtin.ResolveFunction("", name, []types.Type{arg.Type()})
	return plan.AggregateCall{Output: b.state.ids.NewColumn(name, f.ResultType), Func: f, Args: []plan.Expr{arg}, Filter: call.Filter}
}

type countTally struct{ input nullsem.Input }

func (t *countTally) restart(own types.Value, _ []types.Value) {
	t.input.Reset()
	t.input.AddShare(nullsem.Share{Bounds: nullsem.True.Bounds(), Count: nullsem.Exactly(own.Int())})
}

func (t *countTally) add(row nullsem.Row, args []nullsem.Value) {
	counted := nullsem.True
	if len(args) > 0 && args[0].Bounds().OrNull {
		counted = nullsem.If(nullsem.IsNull(args[0]), nullsem.Value{}, nullsem.True)
	}
	t.input.Add(row, counted)
}

func (t *countTally) result() nullsem.Value { return t.input.Result(nullsem.CountRule) }

// extremeTally is min or max.
type extremeTally struct {
	greatest bool
	known    types.Value
	input    nullsem.Input
}

func (t *extremeTally) restart(own types.Value, _ []types.Value) {
	t.known = own
	t.input.Reset()
}

func (t *extremeTally) add(row nullsem.Row, args []nullsem.Value) {
	v := args[0]
	if v.IsRough() && row.Count().Min > 0 {
		// The slots keep their order, so one of them decides.
		row.Slots, v = 1, v.End(t.greatest)
	}
	if row.Count().Min > 0 && (v.IsExact() || v.IsSeries()) {
		best, order := v.Bounds().Low, -1
		if t.greatest {
			best, order = v.Bounds().High, 1
		}
		if !best.IsNull() && (t.known.IsNull() || types.Compare(best, t.known)*order > 0) {
			t.known = best
		}
		return
	}
	if v.IsSeries() {
		v = v.Detached(v.Bounds())
	}
	t.input.Add(row, v)
}

func (t *extremeTally) result() nullsem.Value {
	rule := nullsem.MinRule
	if t.greatest {
		rule = nullsem.MaxRule
	}
	return t.input.ResultWith(nullsem.Share{Bounds: nullsem.Only(t.known), Count: nullsem.Exactly(1)}, rule)
}

// totalBounder bounds sum and avg, in float8 for floats and in numeric for the rest.
func (b *builder) totalBounder(call plan.AggregateCall) *bounder {
	arg, isSum := call.Args[0], call.Func.Name == "sum"
	var numbers nullsem.Arithmetic = decimals{}
	ruleOf := nullsem.AvgRule
	if isSum {
		numbers, ruleOf = exactSums{}, nullsem.SumRule
	}
	if arg.Type().Rep() == types.RepFloat {
		numbers = floats{single: call.Output.Type.Is(types.Float4)}
		arg = castTo(arg, call.Output.Type)
	}
	ruleOver := func(known nullsem.Total) nullsem.Rule { return inType(call.Output.Type, ruleOf(numbers, known)) }
	if call.Distinct {
		return b.valueBounder(call, nullsem.Bounds{}, nullsem.Distinct(ruleOver(nullsem.Total{})))
	}
	var widen widener
	if numbers == (floats{}) {
		widen = widenFloatTotal(isSum)
	}
	return &bounder{
		widen:   widen,
		helpers: []plan.AggregateCall{b.helper(call, "sum", arg), b.helper(call, "count", arg)},
		start: func(_ types.Value, helpers []types.Value) tally {
			t := &totalTally{numbers: numbers, ruleOver: ruleOver}
			t.restart(types.Null, helpers)
			return t
		},
	}
}

// inType converts a rule's bounds from numeric to int8, or from float8 to float4.
func inType(t types.Type, rule nullsem.Rule) nullsem.Rule {
	if !t.Is(types.Int8) && !t.Is(types.Float4) {
		return rule
	}
	convert := func(v types.Value) types.Value {
		if v.Rep() == types.RepFloat {
			return floatOf(t, v.Float())
		}
		if v.Rep() == types.RepObject {
			if n, fits := v.Decimal().Int64(); fits {
				return types.NewInt(n)
			}
		}
		return types.Null
	}
	return func(shares []nullsem.Share) nullsem.Bounds {
		bounds := rule(shares)
		bounds.Low, bounds.High = convert(bounds.Low), convert(bounds.High)
		return bounds
	}
}

type totalTally struct {
	numbers  nullsem.Arithmetic
	ruleOver func(nullsem.Total) nullsem.Rule
	known    nullsem.Total
	input    nullsem.Input
}

func (t *totalTally) restart(_ types.Value, helpers []types.Value) {
	t.input.Reset()
	if t.known = (nullsem.Total{Sum: t.numbers.Zero(), Count: helpers[1].Int()}); t.known.Count > 0 {
		t.known.Sum = t.numbers.AddTimes(t.known.Sum, helpers[0], 1)
	}
}

func (t *totalTally) add(row nullsem.Row, args []nullsem.Value) {
	v, count := args[0], row.Count()
	switch {
	case !v.IsExact() || !count.IsExact():
		t.input.Add(row, v)
	case !v.Shown().IsNull():
		t.known = nullsem.Total{Sum: t.numbers.AddTimes(t.known.Sum, v.Shown(), count.Min), Count: t.known.Count + count.Min}
	}
}

func (t *totalTally) result() nullsem.Value { return t.input.Result(t.ruleOver(t.known)) }

// estimateTally knows nothing of its aggregate, but for whether it may be NaN.
type estimateTally struct {
	of       types.Type
	mayBeNaN bool
}

func (t *estimateTally) add(_ nullsem.Row, args []nullsem.Value) {
	for _, arg := range args {
		t.mayBeNaN = t.mayBeNaN || hasNonFiniteBound(arg.Bounds())
	}
}

func (t *estimateTally) result() nullsem.Value {
	if t.mayBeNaN {
		return nullsem.Unknown(upToNaN(nullsem.Anything(), t.of))
	}
	return nullsem.Unknown(nullsem.Anything())
}

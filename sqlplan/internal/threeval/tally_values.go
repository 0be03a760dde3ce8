package threeval

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// carried takes a Go value from a helper aggregate to its tally. It is never compared.
type carried[T any] struct{ content T }

func (carried[T]) Compare(types.Object) int    { return 0 }
func (carried[T]) AppendKey(key []byte) []byte { return key }

// contentOf returns the zero T for NULL.
func contentOf[T any](v types.Value) T {
	c, _ := v.Object().(carried[T])
	return c.content
}

// listing returns a helper aggregate that gathers a list from the rows that call sees.
func listing[L ~[]E, E any](b *builder, call plan.AggregateCall, args []plan.Expr, add func(list L, args []types.Value) L) plan.AggregateCall {
	fold := builtin.Fold[L]{
		Step: func(_ *builtin.Call, list *L, args []types.Value) error {
			*list = add(*list, args)
			return nil
		},
		Merge: func(_ *builtin.Call, list, other *L) error {
			*list = append(*list, *other...)
			return nil
		},
		Final: func(_ *builtin.Call, list *L) (types.Value, error) { return types.NewObject(carried[L]{*list}), nil },
	}
	f := builtin.Resolved{Function: &builtin.Function{Name: "list", Kind: builtin.KindAggregate, NewAccumulator: fold.New}, ResultType: types.Record}
	for _, arg := range args {
		f.ArgTypes = append(f.ArgTypes, arg.Type())
	}
	return plan.AggregateCall{Output: b.state.ids.NewColumn("list", types.Record), Func: f, Args: args, Filter: call.Filter, Distinct: call.Distinct}
}

// valueBounder bounds an aggregate of its last argument by a rule that needs every value.
func (b *builder) valueBounder(call plan.AggregateCall, ofSome nullsem.Bounds, rule nullsem.Rule) *bounder {
	values := listing(b, call, call.Args[len(call.Args)-1:], func(list []types.Value, args []types.Value) []types.Value { return append(list, args[0]) })
	return &bounder{helpers: []plan.AggregateCall{values}, ofSome: ofSome, start: func(_ types.Value, helpers []types.Value) tally {
		t := &valueTally{rule: rule}
		for _, v := range slices.SortedFunc(slices.Values(contentOf[[]types.Value](helpers[0])), types.Compare) {
			t.input.AddShare(nullsem.Share{Bounds: nullsem.Only(v), Count: nullsem.Exactly(1)})
		}
		return t
	}}
}

type valueTally struct {
	rule  nullsem.Rule
	input nullsem.Input
}

func (t *valueTally) add(row nullsem.Row, args []nullsem.Value) { t.input.Add(row, args[len(args)-1]) }

func (t *valueTally) result() nullsem.Value { return t.input.Result(t.rule) }

// percentileBounder needs one fraction, the same for every group.
func (b *builder) percentileBounder(call plan.AggregateCall) *bounder {
	continuous := call.Func.Name == "percentile_cont"
	if !call.Args[0].Type().Is(types.Float8) || len(plan.FreeColumns(call.Args[0])) > 0 || b.isDoubtful(call.Args[0]) ||
		continuous && !call.Args[1].Type().Is(types.Float8) {
		return nil
	}
	fraction, err := b.Value(plainExpr(call.Args[0]))
	if valid := fraction.Float() >= 0 && fraction.Float() <= 1; err != nil || fraction.IsNull() || !valid {
		// The plain aggregate reports what is wrong.
		return nil
	}
	return b.valueBounder(call, nullsem.Bounds{}, nullsem.Percentile{Fraction: fraction.Float(), Continuous: continuous, Descending: call.OrderBy[0].Descending}.Rule)
}

// spanBounder bounds duration_where and longest_run. Their arguments are the
// slot's channel, start and end; the condition has joined the call's filter.
func (b *builder) spanBounder(call plan.AggregateCall) *bounder {
	spans := listing(b, call, call.Args, func(list nullsem.Spans, args []types.Value) nullsem.Spans {
		return list.Add(nullsem.Span{Channel: args[0].Int(), From: args[1].Int(), Until: args[2].Int()})
	})
	return &bounder{helpers: []plan.AggregateCall{spans}, takesSeries: true, start: func(_ types.Value, helpers []types.Value) tally {
		sure := contentOf[nullsem.Spans](helpers[0])
		return &spanTally{longest: call.Func.Name == "longest_run", must: slices.Clone(sure), may: slices.Clone(sure)}
	}}
}

// spanTally holds the time for which the condition must have held, and the time for which it may have.
type spanTally struct {
	longest   bool
	must, may nullsem.Spans
	// endless is whether it may also have held for a time that no span bounds.
	endless bool
}

func (t *spanTally) add(row nullsem.Row, args []nullsem.Value) {
	if isNull(args[0]) {
		return
	}
	from, until := args[1].Bounds(), args[2].Bounds()
	if !args[0].IsExact() || from.Low.IsNull() || until.High.IsNull() {
		// The row stands for several channels, or for all the past of an unserved one.
		t.endless = true
		return
	}
	widest := nullsem.Span{Channel: args[0].Shown().Int(), From: from.Low.Int(), Until: until.High.Int()}
	t.may = t.may.Add(widest)
	switch {
	case row.Count().Min == 0:
	case args[1].IsSeries() && args[2].IsSeries():
		t.must = t.must.Add(nullsem.Span{Channel: widest.Channel, From: args[1].End(false).Bounds().High.Int(), Until: args[2].End(true).Bounds().Low.Int()})
	default:
		t.must = t.must.Add(nullsem.Span{Channel: widest.Channel, From: from.High.Int(), Until: until.Low.Int()})
	}
}

func (t *spanTally) result() nullsem.Value {
	least, most := t.measure(t.must), t.measure(t.may)
	if t.endless {
		most = types.Null
	}
	return nullsem.Unknown(nullsem.Range(least, most)).WithEstimate(least)
}

func (t *spanTally) measure(spans nullsem.Spans) types.Value {
	total, longest := spans.Measure()
	if t.longest {
		total = longest
	}
	return types.NewObject(types.Duration{Micros: total})
}

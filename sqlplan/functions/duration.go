package functions

import (
	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

func init() {
	overSpans(func(total, _ int64) int64 { return total }).define("duration_where", types.Interval, types.Bool)
	overSpans(func(_, longest int64) int64 { return longest }).define("longest_run", types.Interval, types.Bool)
}

// overSpans is an aggregate over time that measures when its condition held.
func overSpans(pick func(total, longest int64) int64) (d Definition) {
	d.Kind, d.TakesNull = builtin.KindHistoryAggregate, true
	d.Bound = func(call plan.AggregateCall, _ func(plan.Expr) types.Value) *Bounder {
		spans := listOf(call.Args, func(list nullsem.Spans, args []types.Value) nullsem.Spans {
			return list.Add(nullsem.Span{Channel: args[0].Int(), From: args[1].Int(), Until: args[2].Int()})
		})
		return &Bounder{Helpers: []plan.AggregateCall{spans}, TakesSeries: true, New: func() nullsem.Accumulator {
			return &nullsem.SpanAccumulator{Known: unbox[nullsem.Spans], Pick: pick}
		}}
	}
	return d
}

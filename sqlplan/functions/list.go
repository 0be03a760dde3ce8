package functions

import (
	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// boxed carries a Go value from a helper aggregate to an accumulator of bounds. It is never compared.
type boxed[T any] struct{ content T }

func (boxed[T]) Compare(types.Object) int    { return 0 }
func (boxed[T]) AppendKey(key []byte) []byte { return key }

// unbox returns the zero T for NULL.
func unbox[T any](v types.Value) T {
	box, _ := v.Object().(boxed[T])
	return box.content
}

// helper returns a call of an aggregate whose result is boxed. It is not registered, so it never runs on another node.
func helper(d Definition, args []plan.Expr) plan.AggregateCall {
	d.Name = "list"
	return plan.AggregateCall{Func: builtin.Resolved{Function: &d.Function, ArgTypes: typesOf(args), ResultType: types.Record}, Args: args}
}

// maxDistinct is how many of a group's distinct values are kept to compare its doubtful ones with.
const maxDistinct = 1 << 17

// overDistinctValues bounds an aggregate with DISTINCT by a rule that needs every value. If there are
// too many, any doubtful one may be a repeat, and rough returns an accumulator that is told so.
func overDistinctValues(call plan.AggregateCall, rule nullsem.Rule, rough func() nullsem.Accumulator) *Bounder {
	values := helper(orderedSet(builtin.Fold[[]types.Value]{
		Step: func(_ *builtin.Call, list *[]types.Value, args []types.Value) error {
			if len(*list) <= maxDistinct {
				*list = append(*list, args[0])
			}
			return nil
		},
		Final: func(_ *builtin.Call, list *[]types.Value) (types.Value, error) {
			return types.NewObject(boxed[[]types.Value]{*list}), nil
		},
	}), call.Args)
	values.Distinct = true
	return &Bounder{Helpers: []plan.AggregateCall{values}, New: func() nullsem.Accumulator {
		return &distinctBounds{rough: rough(), exact: &nullsem.RuleAccumulator{Rule: rule, Known: func(helpers []types.Value, into *nullsem.Input) {
			for _, v := range unbox[[]types.Value](helpers[0]) {
				into.AddKnown(v)
			}
		}}}
	}}
}

type distinctBounds struct {
	exact, rough, current nullsem.Accumulator
	own                   types.Value
}

func (d *distinctBounds) Reset(own types.Value, helpers []types.Value) {
	if d.current, d.own = d.exact, own; len(unbox[[]types.Value](helpers[0])) > maxDistinct {
		d.current = d.rough
	}
	d.current.Reset(own, helpers)
}

func (d *distinctBounds) Add(row nullsem.Row, args []nullsem.Value) {
	if d.current == d.rough {
		row, _ = row.Where(nullsem.Perhaps())
	}
	d.current.Add(row, args)
}

func (d *distinctBounds) Result() nullsem.Value {
	if d.current == d.rough {
		return d.rough.Result().WithEstimate(d.own)
	}
	return d.exact.Result()
}

package functions

import (
	"slices"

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

// listOf returns a helper aggregate that gathers a list, boxed. It is not registered, so it
// never runs on another node, and its state is never saved.
func listOf[L ~[]E, E any](args []plan.Expr, add func(list L, args []types.Value) L) plan.AggregateCall {
	f := aggregate(builtin.Fold[L]{
		Step: func(_ *builtin.Call, list *L, args []types.Value) error {
			*list = add(*list, args)
			return nil
		},
		Merge: func(_ *builtin.Call, list, other *L) error {
			*list = append(*list, *other...)
			return nil
		},
		Final: func(_ *builtin.Call, list *L) (types.Value, error) { return types.NewObject(boxed[L]{*list}), nil },
	}).Function
	f.Name = "list"
	return plan.AggregateCall{Func: builtin.Resolved{Function: &f, ArgTypes: typesOf(args), ResultType: types.Record}, Args: args}
}

// overAllValues bounds an aggregate of its last argument by a rule that needs every value.
func overAllValues(call plan.AggregateCall, rule nullsem.Rule) *Bounder {
	values := listOf(call.Args[len(call.Args)-1:], func(list []types.Value, args []types.Value) []types.Value { return append(list, args[0]) })
	values.Distinct = call.Distinct
	sorted := func(helpers []types.Value) []types.Value {
		return slices.SortedFunc(slices.Values(unbox[[]types.Value](helpers[0])), types.Compare)
	}
	return &Bounder{Helpers: []plan.AggregateCall{values}, New: func() nullsem.Accumulator { return &nullsem.RuleAccumulator{Rule: rule, Known: sorted} }}
}

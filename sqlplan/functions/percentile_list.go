package functions

import (
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// maxBoundedFractions limits a list that has bounds, since each of its fractions takes a helper.
const maxBoundedFractions = 100

// boundPercentiles bounds a list element by element, and so also as arrays compare.
func boundPercentiles(continuous bool) func(plan.AggregateCall, func(plan.Expr) types.Value) *Bounder {
	return func(call plan.AggregateCall, constant func(plan.Expr) types.Value) *Bounder {
		list := constant(call.Args[0])
		if list.IsNull() || len(list.Array().Values) == 0 || len(list.Array().Values) > maxBoundedFractions {
			return nil
		}
		var parts []*Bounder
		var helpers []plan.AggregateCall
		for _, fraction := range list.Array().Values {
			part := boundPercentile(continuous)(call, func(plan.Expr) types.Value { return fraction })
			if part == nil {
				return nil
			}
			parts, helpers = append(parts, part), append(helpers, part.Helpers[0])
		}
		return &Bounder{Helpers: helpers, New: func() nullsem.Accumulator {
			return &elementBounds{
				elem: call.Output.Type.Elem(), dims: list.Array().Dims,
				parts: lists.Map(parts, func(part *Bounder) nullsem.Accumulator { return part.New() }),
			}
		}}
	}
}

// elementBounds is a nullsem.Accumulator of an array, whose elements have one helper each and are NULL together.
type elementBounds struct {
	elem  types.Type
	dims  []types.Dimension
	parts []nullsem.Accumulator
}

func (e *elementBounds) Reset(_ types.Value, helpers []types.Value) {
	for i, part := range e.parts {
		part.Reset(types.Null, helpers[i:])
	}
}

func (e *elementBounds) Add(row nullsem.Row, args []nullsem.Value) {
	for _, part := range e.parts {
		part.Add(row, args)
	}
}

// Result has no bound on a side where some element has none.
func (e *elementBounds) Result() nullsem.Value {
	results := lists.Map(e.parts, nullsem.Accumulator.Result)
	array := func(pick func(nullsem.Value) types.Value) types.Value {
		values := lists.Map(results, pick)
		if slices.ContainsFunc(values, types.Value.IsNull) {
			return types.Null
		}
		return types.NewObject(&types.Array{Elem: e.elem, Dims: e.dims, Values: values})
	}
	return nullsem.Unknown(nullsem.Bounds{
		Low:     array(func(v nullsem.Value) types.Value { return v.Bounds().Low }),
		High:    array(func(v nullsem.Value) types.Value { return v.Bounds().High }),
		NoValue: results[0].MustBeNull(), OrNull: results[0].MayBeNull(),
	}).WithEstimate(array(nullsem.Value.Shown))
}

package builtin

import (
	"slices"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	for _, t := range []types.Type{types.Text, types.Bytea} {
		DefineAggregate("string_agg", t, stringFold.New, t, t).WithNulls()
	}
	DefineAggregate("array_agg", types.AnyArray, collectFold(collectElements).New, types.AnyNonArray).WithNulls()
	DefineAggregate("array_agg", types.AnyArray, collectFold(collectArrays).New, types.AnyArray).WithNulls()
	for _, t := range integerTypes {
		DefineAggregate("bit_and", t, bitFold(func(x, y int64) int64 { return x & y }).New, t)
		DefineAggregate("bit_or", t, bitFold(func(x, y int64) int64 { return x | y }).New, t)
		DefineAggregate("bit_xor", t, bitFold(func(x, y int64) int64 { return x ^ y }).New, t)
	}
}

func bitFold(op func(x, y int64) int64) Fold[types.Value] {
	return reduceFold(func(a, b types.Value) types.Value { return types.NewInt(op(a.Int(), b.Int())) })
}

// reduceFold combines the values that are not NULL, in order.
func reduceFold(combine func(a, b types.Value) types.Value) Fold[types.Value] {
	add := func(state *types.Value, v types.Value) error {
		if state.IsNull() {
			*state = v
		} else if !v.IsNull() {
			*state = combine(*state, v)
		}
		return nil
	}
	return Fold[types.Value]{
		Step:  func(_ *Call, state *types.Value, args []types.Value) error { return add(state, args[0]) },
		Merge: func(_ *Call, state, other *types.Value) error { return add(state, *other) },
		Final: func(_ *Call, state *types.Value) (types.Value, error) { return *state, nil },
	}
}

// joinedText holds every value after its separator; the first separator is skipped at the end.
type joinedText struct {
	text []byte
	skip int
	seen bool
}

var stringFold = Fold[joinedText]{
	Step: func(_ *Call, state *joinedText, args []types.Value) error {
		if args[0].IsNull() {
			return nil
		}
		if !state.seen {
			state.skip, state.seen = len(args[1].Str()), true
		}
		state.text = append(append(state.text, args[1].Str()...), args[0].Str()...)
		return checkLength(int64(len(state.text)))
	},
	Merge: func(_ *Call, state, other *joinedText) error {
		if !state.seen {
			state.skip, state.seen = other.skip, other.seen
		}
		state.text = append(state.text, other.text...)
		return checkLength(int64(len(state.text)))
	},
	Final: func(_ *Call, state *joinedText) (types.Value, error) {
		if !state.seen {
			return types.Null, nil
		}
		return types.NewString(string(state.text[state.skip:])), nil
	},
}

// collectFold keeps every value of the one argument. It only appends, so results can share its memory.
func collectFold(finish func(c *Call, values []types.Value) (types.Value, error)) Fold[[]types.Value] {
	return Fold[[]types.Value]{
		Step: func(_ *Call, state *[]types.Value, args []types.Value) error {
			*state = append(*state, args[0])
			return checkElements(len(*state))
		},
		Merge: func(_ *Call, state, other *[]types.Value) error {
			*state = append(*state, *other...)
			return checkElements(len(*state))
		},
		Final: func(c *Call, state *[]types.Value) (types.Value, error) {
			if len(*state) == 0 {
				return types.Null, nil
			}
			return finish(c, slices.Clip(*state))
		},
	}
}

func collectElements(c *Call, values []types.Value) (types.Value, error) {
	return NewList(c.ResultType.Elem(), values), nil
}

func collectArrays(c *Call, rows []types.Value) (types.Value, error) {
	for i, row := range rows {
		switch {
		case row.IsNull():
			return types.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "cannot accumulate null arrays")
		case i == 0 && len(row.Array().Dims) == 0:
			return types.Null, sqlerr.New(sqlerr.ArraySubscriptError, "cannot accumulate empty arrays")
		case !slices.Equal(row.Array().Dims, rows[0].Array().Dims):
			return types.Null, sqlerr.New(sqlerr.ArraySubscriptError, "cannot accumulate arrays of different dimensionality")
		}
	}
	return StackArrays(c.ResultType.Elem(), rows)
}

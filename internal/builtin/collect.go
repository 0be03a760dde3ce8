package builtin

import (
	"slices"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	for _, t := range []types.Type{types.Text, types.Bytea} {
		defineCollector("string_agg", t, stringFold.New, t, t)
	}
	defineCollector("array_agg", types.AnyArray, collectFold(collectElements).New, types.AnyNonArray).Keeps = KeepsValues
	defineCollector("array_agg", types.AnyArray, collectFold(collectArrays).New, types.AnyArray).Keeps = KeepsValues
}

// defineCollector registers an aggregate that strings its arguments together, NULLs included.
func defineCollector(name string, result types.Type, start func(*Call) Accumulator, args ...types.Type) *Function {
	return define(&Function{Name: name, Kind: KindAggregate, Args: args, Result: result, TakesNull: true, Aggregate: Aggregate{NewAccumulator: start, Keeps: KeepsBytes}})
}

// joinedText holds every value after its separator; the first separator is skipped at the end.
type joinedText struct {
	text []byte
	skip int64
	seen bool
}

var stringFold = Fold[joinedText]{
	Step: func(_ *Call, state *joinedText, args []types.Value) error {
		if args[0].IsNull() {
			return nil
		}
		if !state.seen {
			state.skip, state.seen = int64(len(args[1].Str())), true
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
	Fields: func(_ *Call, state *joinedText, codec *Codec) {
		codec.Bytes(&state.text)
		codec.Ints(&state.skip)
		codec.Bool(&state.seen)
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
		Fields: func(c *Call, state *[]types.Value, codec *Codec) { codec.Values(c.ArgTypes[0], state) },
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
	return StackArrays(c, c.ResultType.Elem(), rows)
}

package builtin

import (
	"math"

	"lacuna/internal/types"
	"lacuna/internal/vector"
)

func init() {
	for _, t := range []types.Type{
		types.Int2, types.Int4, types.Int8, types.Float4, types.Float8, types.Numeric, types.OID, types.Text, types.BPChar,
		types.Date, types.Time, types.Timestamp, types.TimestampTZ, types.Interval, types.AnyArray,
	} {
		DefineAggregate("min", t, newExtreme(-1), t)
		DefineAggregate("max", t, newExtreme(+1), t)
	}
	DefineAggregate("bool_and", types.Bool, newExtreme(-1), types.Bool).Alias("every")
	DefineAggregate("bool_or", types.Bool, newExtreme(+1), types.Bool)
}

// newExtreme starts min (sign -1) or max (sign +1).
func newExtreme(sign int) func(*Call) Accumulator {
	return func(c *Call) Accumulator {
		switch c.ResultType.Rep() {
		case types.RepInt:
			return &intExtreme{flip: int64(min(sign, 0))}
		case types.RepFloat:
			return &floatExtreme{sign: float64(sign)}
		}
		// Of equal values, such as 1.0 and 1.00, PostgreSQL keeps the later.
		return reduceFold(func(best, v types.Value) types.Value {
			if sign*types.Compare(v, best) >= 0 {
				return v
			}
			return best
		}).New(c)
	}
}

// known drops a column's NULL rows, so that the aggregating loops need not test for them.
type known[T int64 | float64] struct {
	groups []int32
	values []T
}

func (k *known[T]) of(groups []int32, values []T, nulls []bool) ([]int32, []T) {
	if len(nulls) == 0 {
		return groups, values[:len(groups)]
	}
	k.groups, k.values = k.groups[:0], k.values[:0]
	for i, group := range groups {
		if !nulls[i] {
			k.groups, k.values = append(k.groups, group), append(k.values, values[i])
		}
	}
	return k.groups, k.values
}

type extremeState[T int64 | float64] struct {
	best T
	seen bool
}

// intExtreme keeps the greatest of x ^ flip: flipping every bit reverses the order.
type intExtreme struct {
	flip   int64
	states []extremeState[int64]
	known  known[int64]
}

func (a *intExtreme) Grow(groups int) { a.states = grown(a.states, groups) }

func (a *intExtreme) Add(groups []int32, args []*vector.Vector) error {
	groups, values := a.known.of(groups, args[0].Ints, args[0].Nulls)
	values, flip := values[:len(groups)], a.flip
	for i := 0; i < len(groups); {
		group, best := groups[i], int64(math.MinInt64)
		for ; i < len(groups) && groups[i] == group; i++ {
			best = max(best, values[i]^flip)
		}
		a.keep(group, best)
	}
	return nil
}

func (a *intExtreme) keep(group int32, x int64) {
	if state := &a.states[group]; !state.seen || x > state.best {
		state.best, state.seen = x, true
	}
}

func (a *intExtreme) Merge(other Accumulator, groups []int32) error {
	for i, state := range other.(*intExtreme).states[:len(groups)] {
		if state.seen {
			a.keep(groups[i], state.best)
		}
	}
	return nil
}

func (a *intExtreme) Result(group int) (types.Value, error) {
	if !a.states[group].seen {
		return types.Null, nil
	}
	return types.NewInt(a.states[group].best ^ a.flip), nil
}

// floatExtreme keeps the greatest of x * sign. NaN is above every number, so it wins max and loses min.
type floatExtreme struct {
	sign   float64
	states []extremeState[float64]
	known  known[float64]
}

func (a *floatExtreme) Grow(groups int) { a.states = grown(a.states, groups) }

func (a *floatExtreme) Add(groups []int32, args []*vector.Vector) error {
	groups, values := a.known.of(groups, args[0].Floats, args[0].Nulls)
	values, sign := values[:len(groups)], a.sign
	for i := 0; i < len(groups); {
		group := groups[i]
		state := &a.states[group]
		best := state.best
		if !state.seen {
			best = values[i] * sign
		}
		for ; i < len(groups) && groups[i] == group; i++ {
			if x := values[i] * sign; !(x < best) {
				best = a.better(best, x)
			}
		}
		state.best, state.seen = best, true
	}
	return nil
}

func (a *floatExtreme) better(best, x float64) float64 {
	if x >= best || a.sign > 0 && math.IsNaN(x) || a.sign < 0 && math.IsNaN(best) {
		return x
	}
	return best
}

func (a *floatExtreme) Merge(other Accumulator, groups []int32) error {
	for i, theirs := range other.(*floatExtreme).states[:len(groups)] {
		if state := &a.states[groups[i]]; !state.seen {
			*state = theirs
		} else if theirs.seen {
			state.best = a.better(state.best, theirs.best)
		}
	}
	return nil
}

func (a *floatExtreme) Result(group int) (types.Value, error) {
	if !a.states[group].seen {
		return types.Null, nil
	}
	return types.NewFloat(a.states[group].best * a.sign), nil
}

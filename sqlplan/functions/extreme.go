package functions

import (
	"math"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/heap"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

func init() {
	for _, t := range []types.Type{
		types.Int2, types.Int4, types.Int8, types.Float4, types.Float8, types.Numeric, types.OID, types.Text, types.BPChar,
		types.Date, types.Time, types.TimeTZ, types.Timestamp, types.TimestampTZ, types.Interval, types.AnyArray,
	} {
		extreme(builtin.Falls, t).define("min", t, t)
		extreme(builtin.Rises, t).define("max", t, t)
	}
	extreme(builtin.Falls, types.Bool).define("bool_and", types.Bool, types.Bool)
	extreme(builtin.Falls, types.Bool).define("every", types.Bool, types.Bool)
	extreme(builtin.Rises, types.Bool).define("bool_or", types.Bool, types.Bool)
}

// extreme is the least or the greatest of values of type t.
func extreme(trend builtin.Trend, t types.Type) (d Definition) {
	sign, greatest := int(trend), trend == builtin.Rises
	switch t.Rep() {
	case types.RepInt:
		d = aggregate(intExtreme(int64(min(sign, 0))))
	case types.RepFloat:
		d = aggregate(floatExtreme(float64(sign)))
	default:
		// Of equal values, such as 1.0 and 1.00, PostgreSQL keeps the later.
		d = aggregate(builtin.Reduce(func(best, v types.Value) types.Value {
			if sign*types.Compare(v, best) >= 0 {
				return v
			}
			return best
		}))
	}
	if d.Idempotent, d.WithRows, d.Summary = true, trend, builtin.ByLow; greatest {
		d.Summary = builtin.ByHigh
	}
	d.Bound = always(Bounder{
		New:   func() nullsem.Accumulator { return &nullsem.ExtremeAccumulator{Greatest: greatest} },
		Widen: nullsem.WidenExtreme(greatest), TakesSeries: true,
	})
	d.Merges = func(plan.AggregateCall) func(types.Value, bool, int64) types.Value {
		return func(bound types.Value, _ bool, _ int64) types.Value { return bound }
	}
	d.NewRetractor = func(*builtin.Call) builtin.Retractor {
		return &extremeHeap{held: Multiset{}, values: heap.Heap[types.Value]{Compare: func(a, b types.Value) int { return -sign * types.Compare(a, b) }}}
	}
	return d
}

// withoutNulls drops a column's NULL rows, so that a kernel's loop need not test for them.
func withoutNulls[T int64 | float64](c *builtin.Call, groups []int32, values []T, nulls []bool) ([]int32, []T) {
	if !slices.Contains(nulls, true) {
		return groups, values
	}
	kept, ok := c.Memo.(*keptRows[T])
	if !ok {
		kept = &keptRows[T]{}
		c.Memo = kept
	}
	kept.groups, kept.values = kept.groups[:0], kept.values[:0]
	for i, group := range groups {
		if !nulls[i] {
			kept.groups, kept.values = append(kept.groups, group), append(kept.values, values[i])
		}
	}
	return kept.groups, kept.values
}

type keptRows[T int64 | float64] struct {
	groups []int32
	values []T
}

type extremeState[T int64 | float64] struct {
	best T
	seen bool
}

func (s *extremeState[T]) result(v types.Value) (types.Value, error) {
	if !s.seen {
		return types.Null, nil
	}
	return v, nil
}

// intExtreme keeps the greatest of x ^ flip: flipping every bit reverses the order.
func intExtreme(flip int64) builtin.Fold[extremeState[int64]] {
	type state = extremeState[int64]
	return builtin.Fold[state]{
		Start: state{best: math.MinInt64},
		Kernel: func(c *builtin.Call, states []state, groups []int32, args []*vector.Vector) error {
			groups, values := withoutNulls(c, groups, args[0].Ints, args[0].Nulls)
			values = values[:len(groups)]
			for i := 0; i < len(groups); {
				group := groups[i]
				best := states[group].best
				for ; i < len(groups) && groups[i] == group; i++ {
					best = max(best, values[i]^flip)
				}
				states[group] = state{best, true}
			}
			return nil
		},
		Merge: func(_ *builtin.Call, s, other *state) error {
			*s = state{max(s.best, other.best), s.seen || other.seen}
			return nil
		},
		Fields: func(_ *builtin.Call, s *state, codec *builtin.Codec) { codec.Ints(&s.best); codec.Bool(&s.seen) },
		Final:  func(_ *builtin.Call, s *state) (types.Value, error) { return s.result(types.NewInt(s.best ^ flip)) },
		Finals: func(states []state, out *vector.Vector) {
			for i, s := range states {
				if out.Ints[i] = s.best ^ flip; !s.seen {
					out.Set(i, types.Null)
				}
			}
		},
	}
}

// floatExtreme keeps the greatest of x * sign. NaN is above every number, so it wins max and loses min.
func floatExtreme(sign float64) builtin.Fold[extremeState[float64]] {
	type state = extremeState[float64]
	better := func(best, x float64) float64 {
		if x >= best || sign > 0 && math.IsNaN(x) || sign < 0 && math.IsNaN(best) {
			return x
		}
		return best
	}
	return builtin.Fold[state]{
		Kernel: func(c *builtin.Call, states []state, groups []int32, args []*vector.Vector) error {
			groups, values := withoutNulls(c, groups, args[0].Floats, args[0].Nulls)
			values = values[:len(groups)]
			for i := 0; i < len(groups); {
				group := groups[i]
				best := states[group].best
				if !states[group].seen {
					best = values[i] * sign
				}
				for ; i < len(groups) && groups[i] == group; i++ {
					if x := values[i] * sign; !(x < best) {
						best = better(best, x)
					}
				}
				states[group] = state{best, true}
			}
			return nil
		},
		Merge: func(_ *builtin.Call, s, other *state) error {
			if !s.seen {
				*s = *other
			} else if other.seen {
				s.best = better(s.best, other.best)
			}
			return nil
		},
		Fields: func(_ *builtin.Call, s *state, codec *builtin.Codec) { codec.Floats(&s.best); codec.Bool(&s.seen) },
		Final:  func(_ *builtin.Call, s *state) (types.Value, error) { return s.result(types.NewFloat(s.best * sign)) },
		Finals: func(states []state, out *vector.Vector) {
			for i, s := range states {
				if out.Floats[i] = s.best * sign; !s.seen {
					out.Set(i, types.Null)
				}
			}
		},
	}
}

// extremeHeap is a builtin.Retractor. Its heap has every value that it holds, and some that have left.
type extremeHeap struct {
	held   Multiset
	values heap.Heap[types.Value]
	key    []byte
}

func (e *extremeHeap) keyOf(value types.Value) []byte {
	e.key = types.AppendStored(e.key[:0], value)
	return e.key
}

func (e *extremeHeap) Add(value types.Value, sign int64) {
	if e.held.Add(e.keyOf(value), sign) > 0 {
		e.values.Push(value.Owned())
	}
	if len(e.values.Items) <= 2*len(e.held)+8 {
		return
	}
	all, kept := e.values.Items, Multiset{}
	e.values.Items = nil
	for _, value := range all {
		if key := e.keyOf(value); e.held[string(key)] != 0 && kept.Add(key, 1) > 0 {
			e.values.Push(value)
		}
	}
}

func (e *extremeHeap) Result() (types.Value, error) {
	for ; len(e.values.Items) > 0; e.values.Pop() {
		if first := e.values.Items[0]; e.held[string(e.keyOf(first))] != 0 {
			return first, nil
		}
	}
	return types.Null, nil
}

func (e *extremeHeap) Bytes() int64 { return e.held.Bytes() + 48*int64(cap(e.values.Items)) }

// Multiset counts values by their bytes. A count may be negative for a while.
type Multiset map[string]int64

// Add counts a key up or down by one, and returns the change in the number of keys.
func (m Multiset) Add(key []byte, sign int64) int64 {
	before := len(m)
	if count := m[string(key)] + sign; count == 0 {
		delete(m, string(key))
	} else {
		m[string(key)] = count
	}
	return int64(len(m) - before)
}

// Bytes estimates its memory.
func (m Multiset) Bytes() int64 { return 48 * int64(len(m)+1) }

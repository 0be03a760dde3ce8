package functions

import (
	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

func init() {
	count := aggregate(countFold)
	count.define("regr_count", types.Int8, types.Float8, types.Float8)

	count.Summary, count.WithRows, count.Bound = builtin.ByCount, builtin.Rises, boundCount
	count.NewRetractor = func(*builtin.Call) builtin.Retractor { return new(counter) }
	count.define("count", types.Int8)
	count.define("count", types.Int8, types.Any)
}

// countFold counts the rows in which no argument is NULL.
var countFold = builtin.Fold[int64]{
	Kernel: func(_ *builtin.Call, counts []int64, groups []int32, args []*vector.Vector) error {
		if last := len(args) - 1; last >= 0 && len(args[0].Nulls)+len(args[last].Nulls) > 0 {
			for i, group := range groups {
				if !args[0].IsNull(i) && !args[last].IsNull(i) {
					counts[group]++
				}
			}
			return nil
		}
		for i := 0; i < len(groups); {
			group, start := groups[i], i
			for i++; i < len(groups) && groups[i] == group; {
				i++
			}
			counts[group] += int64(i - start)
		}
		return nil
	},
	Total:  func(_ *builtin.Call, n *int64, count int64, _ types.Value) error { *n += count; return nil },
	Merge:  func(_ *builtin.Call, n, other *int64) error { *n += *other; return nil },
	Fields: func(_ *builtin.Call, n *int64, codec *builtin.Codec) { codec.Ints(n) },
	Final:  func(_ *builtin.Call, n *int64) (types.Value, error) { return types.NewInt(*n), nil },
	Finals: func(counts []int64, out *vector.Vector) { copy(out.Ints, counts) },
}

func boundCount(call plan.AggregateCall, _ func(plan.Expr) types.Value) *Bounder {
	b := &Bounder{New: func() nullsem.Accumulator { return &nullsem.CountAccumulator{} }, Widen: nullsem.WidenCount, TakesSeries: true}
	if call.Distinct {
		b = overDistinctValues(call, nullsem.CountDistinctRule, b.New)
	}
	b.NonEmpty, b.AlwaysBlames = nullsem.Range(types.NewInt(1), types.Null), true
	return b
}

type counter int64

func (c *counter) Add(_ types.Value, sign int64) { *c += counter(sign) }
func (c *counter) Result() (types.Value, error)  { return types.NewInt(int64(*c)), nil }
func (c *counter) Bytes() int64                  { return 24 }

package functions

import (
	"math"
	"math/big"
	"math/bits"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

func init() {
	for _, total := range []total{sum, avg} {
		for _, t := range integerTypes {
			result := types.Numeric
			if total == sum && t != types.Int8 {
				result = types.Int8
			}
			d := aggregate(total.intFold())
			d.Summary, d.Bound, d.Merges = builtin.ByTotal, total.bound, total.merges
			d.NewRetractor = func(c *builtin.Call) builtin.Retractor { return &intRetractor{total: total, call: c} }
			d.define(string(total), result, t)
		}
		for _, t := range []types.Type{types.Float4, types.Float8} {
			result := types.Float8
			if total == sum {
				result = t
			}
			d := aggregate(total.floatFold())
			if d.Bound, d.Merges = total.bound, total.merges; t == types.Float8 { // A sum of float4 rounds at every step.
				d.Summary = builtin.ByTotal
			}
			d.NewRetractor = func(*builtin.Call) builtin.Retractor { return &floatRetractor{total: total, result: result} }
			d.define(string(total), result, t)
		}
		d := aggregate(total.decimalFold())
		d.Bound, d.Merges = total.bound, total.merges
		d.NewRetractor = func(*builtin.Call) builtin.Retractor { return &decimalRetractor{total: total, scales: map[int]int64{}} }
		d.define(string(total), types.Numeric, types.Numeric)
		if d = aggregate(total.intervalFold()); total == sum {
			d.Bound = boundIntervalSum
		}
		d.define(string(total), types.Interval, types.Interval)
	}
}

// total is one of two aggregates that differ only in their last step.
type total string

const (
	sum total = "sum"
	avg total = "avg"
)

func (t total) bound(call plan.AggregateCall, _ func(plan.Expr) types.Value) *Bounder {
	arg, bounds := call.Args[0], nullsem.Sum{Mean: t == avg, Result: call.Output.Type}
	if call.Distinct {
		return overDistinctValues(call, nullsem.Distinct(bounds.Rule(nullsem.Total{})), func() nullsem.Accumulator {
			return &nullsem.OpenAccumulator{Of: call.Output.Type}
		})
	}
	if arg.Type().Rep() == types.RepFloat {
		arg = plan.CastNumber(arg, call.Output.Type)
	}
	return &Bounder{New: bounds.NewAccumulator, Widen: bounds.Widener(), Helpers: []plan.AggregateCall{Aggregate("sum", arg), Aggregate("count", arg)}}
}

// merges leaves out a sum of bigint results, which would be a numeric.
func (t total) merges(call plan.AggregateCall) func(types.Value, bool, int64) types.Value {
	if t == avg || call.Output.Type.Is(types.Int8) {
		return nil
	}
	return nullsem.Sum{Result: call.Output.Type}.Outward
}

// intSum is a sum in 128 bits, which no count of int64s that we can reach overflows.
type intSum struct{ count, high, low int64 }

func (s *intSum) add(other intSum) {
	low, carry := bits.Add64(uint64(s.low), uint64(other.low), 0)
	s.count, s.high, s.low = s.count+other.count, s.high+other.high+int64(carry), int64(low)
}

func (t total) intFold() builtin.Fold[intSum] {
	return builtin.Fold[intSum]{
		Kernel: func(c *builtin.Call, states []intSum, groups []int32, args []*vector.Vector) error {
			groups, values := withoutNulls(c, groups, args[0].Ints, args[0].Nulls)
			values = values[:len(groups)]
			for i := 0; i < len(groups); {
				group, start := groups[i], i
				var high int64
				var low, carry uint64
				for ; i < len(groups) && groups[i] == group; i++ {
					low, carry = bits.Add64(low, uint64(values[i]), 0)
					high += values[i]>>63 + int64(carry)
				}
				states[group].add(intSum{int64(i - start), high, int64(low)})
			}
			return nil
		},
		Total: func(_ *builtin.Call, s *intSum, count int64, sum types.Value) error {
			s.add(intSum{count, sum.Int() >> 63, sum.Int()})
			return nil
		},
		Merge:  func(_ *builtin.Call, s, other *intSum) error { s.add(*other); return nil },
		Fields: func(_ *builtin.Call, s *intSum, codec *builtin.Codec) { codec.Ints(&s.count, &s.high, &s.low) },
		Final:  t.ofInts,
	}
}

func (t total) ofInts(c *builtin.Call, s *intSum) (types.Value, error) {
	fits := s.high == s.low>>63
	switch {
	case s.count != 0 && c.ResultType.Is(types.Int8):
		return builtin.CheckedInt(types.Int8, s.low, fits)
	case fits:
		return t.ofDecimals(c, &decimalSum{s.count, types.DecimalFromInt(s.low)})
	}
	n := big.NewInt(s.high)
	return t.ofDecimals(c, &decimalSum{s.count, types.DecimalFromBig(n.Add(n.Lsh(n, 64), new(big.Int).SetUint64(uint64(s.low))), 0)})
}

type floatSum struct {
	count int64
	sum   float64
}

func (s *floatSum) addChecked(c *builtin.Call, count int64, values ...float64) error {
	s.count += count
	for _, x := range values {
		sum, err := builtin.CheckedFloat(c.ResultType, s.sum+x, isInf(s.sum) || isInf(x), true)
		if err != nil {
			return err
		}
		s.sum = sum.Float()
	}
	return nil
}

func (t total) floatFold() builtin.Fold[floatSum] {
	// Negative zero is addition's true identity, and so sum(-0) is -0. An average starts at 0.
	var start floatSum
	if t == sum {
		start.sum = math.Copysign(0, -1)
	}
	return builtin.Fold[floatSum]{
		Start:  start,
		Kernel: addFloats,
		Total: func(c *builtin.Call, s *floatSum, count int64, sum types.Value) error {
			return s.addChecked(c, count, sum.Float())
		},
		Merge:  func(c *builtin.Call, s, other *floatSum) error { return s.addChecked(c, other.count, other.sum) },
		Fields: func(_ *builtin.Call, s *floatSum, codec *builtin.Codec) { codec.Ints(&s.count); codec.Floats(&s.sum) },
		Final:  func(_ *builtin.Call, s *floatSum) (types.Value, error) { return t.ofFloats(*s), nil },
		Finals: func(states []floatSum, out *vector.Vector) {
			mean := t == avg
			for i, s := range states {
				if out.Floats[i] = s.sum; s.count == 0 {
					out.Set(i, types.Null)
				} else if mean {
					out.Floats[i] /= float64(s.count)
				}
			}
		},
	}
}

func addFloats(c *builtin.Call, states []floatSum, groups []int32, args []*vector.Vector) error {
	groups, values := withoutNulls(c, groups, args[0].Floats, args[0].Nulls)
	values = values[:len(groups)]
	narrow := c.ResultType.Is(types.Float4)
	for i := 0; i < len(groups); {
		group, start := groups[i], i
		state := &states[group]
		sum := state.sum
		for ; i < len(groups) && groups[i] == group; i++ {
			sum += values[i]
		}
		if isFinite(sum) && !narrow {
			state.count, state.sum = state.count+int64(i-start), sum
		} else if err := state.addChecked(c, int64(i-start), values[start:i]...); err != nil {
			return err
		}
	}
	return nil
}

func (t total) ofFloats(s floatSum) types.Value {
	switch {
	case s.count == 0:
		return types.Null
	case t == avg:
		return types.NewFloat(s.sum / float64(s.count))
	}
	return types.NewFloat(s.sum)
}

func isInf(x float64) bool    { return math.Abs(x) > math.MaxFloat64 }
func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

type decimalSum struct {
	count int64
	sum   types.Decimal
}

func (t total) decimalFold() builtin.Fold[decimalSum] {
	merge := func(_ *builtin.Call, s, other *decimalSum) error {
		s.count, s.sum = s.count+other.count, s.sum.Add(other.sum)
		return nil
	}
	return builtin.Fold[decimalSum]{
		Step: func(c *builtin.Call, s *decimalSum, args []types.Value) error {
			return merge(c, s, &decimalSum{1, args[0].Decimal()})
		},
		Merge: merge,
		Fields: func(_ *builtin.Call, s *decimalSum, codec *builtin.Codec) {
			codec.Ints(&s.count)
			builtin.CodeObject(codec, types.Numeric, &s.sum)
		},
		Final: t.ofDecimals,
	}
}

func (t total) ofDecimals(_ *builtin.Call, s *decimalSum) (types.Value, error) {
	switch {
	case s.count == 0:
		return types.Null, nil
	case t == avg:
		return builtin.DecimalResult(s.sum.Div(types.DecimalFromInt(s.count)))
	}
	return builtin.DecimalResult(s.sum, nil)
}

type intervalSum struct {
	count int64
	sum   types.Duration
}

func (s *intervalSum) add(count int64, d types.Duration) (err error) {
	s.count += count
	s.sum, err = s.sum.Add(d)
	return err
}

func (t total) intervalFold() builtin.Fold[intervalSum] {
	return builtin.Fold[intervalSum]{
		Step:  func(_ *builtin.Call, s *intervalSum, args []types.Value) error { return s.add(1, args[0].Duration()) },
		Merge: func(_ *builtin.Call, s, other *intervalSum) error { return s.add(other.count, other.sum) },
		Fields: func(_ *builtin.Call, s *intervalSum, codec *builtin.Codec) {
			codec.Ints(&s.count)
			builtin.CodeObject(codec, types.Interval, &s.sum)
		},
		Final: func(c *builtin.Call, s *intervalSum) (types.Value, error) {
			switch {
			case s.count == 0:
				return types.Null, nil
			case t == avg:
				return applyOperator(c, "/", types.Interval, types.NewObject(s.sum), types.Float8, types.NewFloat(float64(s.count)))
			}
			return types.NewObject(s.sum), nil
		},
	}
}

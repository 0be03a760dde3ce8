package builtin

import (
	"math"
	"math/big"
	"math/bits"

	"lacuna/internal/types"
	"lacuna/internal/vector"
)

func init() {
	newCounter := func(*Call) Accumulator { return &counter{} }
	DefineAggregate("count", types.Int8, newCounter)
	DefineAggregate("count", types.Int8, newCounter, types.Any)
	for _, t := range integerTypes {
		sumType := types.Int8
		if t == types.Int8 {
			sumType = types.Numeric
		}
		DefineAggregate("sum", sumType, newIntSum, t)
		DefineAggregate("avg", types.Numeric, newIntSum, t)
	}
	for _, t := range floatTypes {
		DefineAggregate("sum", t, newFloatSum, t)
		DefineAggregate("avg", types.Float8, newFloatSum, t)
	}
	DefineAggregate("sum", types.Numeric, decimalSumFold.New, types.Numeric)
	DefineAggregate("avg", types.Numeric, decimalSumFold.New, types.Numeric)
}

// Totaler is an Accumulator that can take many rows at once, as count, and sum and avg
// of integers and floats, can.
type Totaler interface {
	// AddTotal feeds a group count values, none NULL, whose sum is an int8 or a float8.
	AddTotal(group int, count int64, sum types.Value) error
}

func isAverage(c *Call) bool { return c.Name == "avg" }

type counter struct{ counts []int64 }

func (a *counter) Grow(groups int) { a.counts = grown(a.counts, groups) }

func (a *counter) Add(groups []int32, args []*vector.Vector) error {
	if len(args) > 0 && len(args[0].Nulls) > 0 {
		for i, null := range args[0].Nulls[:len(groups)] {
			if !null {
				a.counts[groups[i]]++
			}
		}
		return nil
	}
	for i := 0; i < len(groups); {
		group, start := groups[i], i
		for i++; i < len(groups) && groups[i] == group; {
			i++
		}
		a.counts[group] += int64(i - start)
	}
	return nil
}

func (a *counter) AddTotal(group int, count int64, _ types.Value) error {
	a.counts[group] += count
	return nil
}

func (a *counter) Merge(other Accumulator, groups []int32) error {
	for i, count := range other.(*counter).counts[:len(groups)] {
		a.counts[groups[i]] += count
	}
	return nil
}

func (a *counter) Result(group int) (types.Value, error) { return types.NewInt(a.counts[group]), nil }

// wideSum is a sum in 128 bits, which no count of int64s that we can reach overflows.
type wideSum struct {
	count, high int64
	low         uint64
}

func (s *wideSum) add(count, high int64, low uint64) {
	var carry uint64
	s.low, carry = bits.Add64(s.low, low, 0)
	s.high += high + int64(carry)
	s.count += count
}

func (s *wideSum) fits() bool { return s.high == int64(s.low)>>63 }

func (s *wideSum) decimal() decimal {
	if s.fits() {
		return types.DecimalFromInt(int64(s.low))
	}
	n := big.NewInt(s.high)
	return types.DecimalFromBig(n.Add(n.Lsh(n, 64), new(big.Int).SetUint64(s.low)), 0)
}

type intSum struct {
	call   *Call
	states []wideSum
	known  known[int64]
}

func newIntSum(c *Call) Accumulator { return &intSum{call: c} }

func (a *intSum) Grow(groups int) { a.states = grown(a.states, groups) }

func (a *intSum) Add(groups []int32, args []*vector.Vector) error {
	groups, values := a.known.of(groups, args[0].Ints, args[0].Nulls)
	values = values[:len(groups)]
	for i := 0; i < len(groups); {
		group, start := groups[i], i
		var high int64
		var low, carry uint64
		for ; i < len(groups) && groups[i] == group; i++ {
			low, carry = bits.Add64(low, uint64(values[i]), 0)
			high += values[i]>>63 + int64(carry)
		}
		a.states[group].add(int64(i-start), high, low)
	}
	return nil
}

func (a *intSum) AddTotal(group int, count int64, sum types.Value) error {
	a.states[group].add(count, sum.Int()>>63, uint64(sum.Int()))
	return nil
}

func (a *intSum) Merge(other Accumulator, groups []int32) error {
	for i, theirs := range other.(*intSum).states[:len(groups)] {
		a.states[groups[i]].add(theirs.count, theirs.high, theirs.low)
	}
	return nil
}

func (a *intSum) Result(group int) (types.Value, error) {
	state := &a.states[group]
	if state.count > 0 && a.call.ResultType.Is(types.Int8) {
		return checkedInt(types.Int8, int64(state.low), state.fits())
	}
	return finishDecimalSum(a.call, &decimalSum{count: state.count, sum: state.decimal()})
}

type floatSumState struct {
	count int64
	sum   float64
}

type floatSum struct {
	call   *Call
	states []floatSumState
	known  known[float64]
}

func newFloatSum(c *Call) Accumulator { return &floatSum{call: c} }

func (a *floatSum) Grow(groups int) {
	// Negative zero is addition's true identity, and so sum(-0) is -0. An average starts at 0.
	var empty floatSumState
	if !isAverage(a.call) {
		empty.sum = math.Copysign(0, -1)
	}
	for len(a.states) < groups {
		a.states = append(a.states, empty)
	}
}

func (a *floatSum) Add(groups []int32, args []*vector.Vector) error {
	groups, values := a.known.of(groups, args[0].Floats, args[0].Nulls)
	values = values[:len(groups)]
	narrow := a.call.ResultType.Is(types.Float4)
	for i := 0; i < len(groups); {
		group, start := groups[i], i
		state := &a.states[group]
		sum := state.sum
		for ; i < len(groups) && groups[i] == group; i++ {
			sum += values[i]
		}
		state.count += int64(i - start)
		if isFinite(sum) && !narrow {
			state.sum = sum
		} else if err := a.addChecked(state, values[start:i]...); err != nil {
			return err
		}
	}
	return nil
}

func (a *floatSum) addChecked(state *floatSumState, values ...float64) error {
	for _, x := range values {
		sum, err := checkedFloat(a.call.ResultType, state.sum+x, isInf(state.sum) || isInf(x), true)
		if err != nil {
			return err
		}
		state.sum = sum.Float()
	}
	return nil
}

func (a *floatSum) AddTotal(group int, count int64, sum types.Value) error {
	a.states[group].count += count
	return a.addChecked(&a.states[group], sum.Float())
}

func (a *floatSum) Merge(other Accumulator, groups []int32) error {
	for i, theirs := range other.(*floatSum).states[:len(groups)] {
		state := &a.states[groups[i]]
		state.count += theirs.count
		if err := a.addChecked(state, theirs.sum); err != nil {
			return err
		}
	}
	return nil
}

func (a *floatSum) Result(group int) (types.Value, error) {
	switch state := a.states[group]; {
	case state.count == 0:
		return types.Null, nil
	case isAverage(a.call):
		return types.NewFloat(state.sum / float64(state.count)), nil
	default:
		return types.NewFloat(state.sum), nil
	}
}

type decimalSum struct {
	count int64
	sum   decimal
}

var decimalSumFold = Fold[decimalSum]{
	Step: func(_ *Call, state *decimalSum, args []types.Value) error {
		state.count, state.sum = state.count+1, state.sum.Add(args[0].Decimal())
		return nil
	},
	Merge: func(_ *Call, state, other *decimalSum) error {
		state.count, state.sum = state.count+other.count, state.sum.Add(other.sum)
		return nil
	},
	Final: finishDecimalSum,
}

func finishDecimalSum(c *Call, state *decimalSum) (types.Value, error) {
	switch {
	case state.count == 0:
		return types.Null, nil
	case isAverage(c):
		return decimalResult(state.sum.Div(types.DecimalFromInt(state.count)))
	}
	return decimalResult(state.sum, nil)
}

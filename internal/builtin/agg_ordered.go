package builtin

import (
	"math"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

func init() {
	ordered := func(name string, result types.Type, pick picker, args ...types.Type) {
		Register(&Function{Name: name, Kind: KindOrderedSet, Args: args, Result: result, NewAccumulator: func(c *Call) Accumulator {
			return &orderedSet{call: c, pick: pick}
		}})
	}
	float8, fractions := types.Float8, types.ArrayOf(types.Float8)
	for _, t := range []types.Type{float8, types.Interval} {
		ordered("percentile_cont", t, continuousPercentile, float8, t)
		ordered("percentile_cont", types.ArrayOf(t), forEachFraction(continuousPercentile), fractions, t)
	}
	ordered("percentile_disc", types.AnyElement, discretePercentile, float8, types.AnyElement)
	ordered("percentile_disc", types.AnyArray, forEachFraction(discretePercentile), fractions, types.AnyElement)
	ordered("mode", types.AnyElement, mode, types.AnyElement)
}

// picker computes a result from a direct argument and at least one sorted value.
type picker func(c *Call, direct types.Value, sorted *vector.Vector) (types.Value, error)

type orderedGroup struct {
	direct types.Value
	sorted vector.Vector
}

type orderedSet struct {
	call   *Call
	pick   picker
	groups []orderedGroup
}

func (a *orderedSet) Grow(groups int) {
	for t := a.call.ArgTypes[len(a.call.ArgTypes)-1]; len(a.groups) < groups; {
		a.groups = append(a.groups, orderedGroup{sorted: vector.Vector{Type: t}})
	}
}

func (a *orderedSet) Add(groups []int32, args []*vector.Vector) error {
	values := args[len(args)-1]
	for i, number := range groups {
		if group := &a.groups[number]; !values.IsNull(i) {
			group.direct = args[0].Value(i)
			group.sorted.Append(values.Value(i))
		}
	}
	return nil
}

// Merge takes other's values to come after a's.
func (a *orderedSet) Merge(other Accumulator, groups []int32) error {
	for i, number := range groups {
		if theirs := &other.(*orderedSet).groups[i]; theirs.sorted.Len() > 0 {
			a.groups[number].direct = theirs.direct
			a.groups[number].sorted.AppendRange(&theirs.sorted, 0, theirs.sorted.Len())
		}
	}
	return nil
}

func (a *orderedSet) Result(number int) (types.Value, error) {
	if group := &a.groups[number]; !group.direct.IsNull() {
		return a.pick(a.call, group.direct, &group.sorted)
	}
	return types.Null, nil
}

func forEachFraction(pick picker) picker {
	return func(c *Call, fractions types.Value, sorted *vector.Vector) (types.Value, error) {
		return fractions.Array().Map(sorted.Type, func(fraction types.Value) (types.Value, error) { return pick(c, fraction, sorted) })
	}
}

func checkFraction(fraction float64) error {
	if !(0 <= fraction && fraction <= 1) {
		return sqlerr.New(sqlerr.NumericValueOutOfRange, "percentile value %g is not between 0 and 1", fraction)
	}
	return nil
}

func discretePercentile(_ *Call, fraction types.Value, sorted *vector.Vector) (types.Value, error) {
	if err := checkFraction(fraction.Float()); err != nil {
		return types.Null, err
	}
	return sorted.Value(max(int(math.Ceil(fraction.Float()*float64(sorted.Len())))-1, 0)), nil
}

func continuousPercentile(c *Call, fraction types.Value, sorted *vector.Vector) (types.Value, error) {
	if err := checkFraction(fraction.Float()); err != nil {
		return types.Null, err
	}
	index, share := math.Modf(fraction.Float() * float64(sorted.Len()-1))
	low := sorted.Value(int(index))
	if share == 0 {
		return low, nil
	}
	high := sorted.Value(int(index) + 1)
	if sorted.Type.Is(types.Float8) {
		return types.NewFloat(low.Float() + float64(share*(high.Float()-low.Float()))), nil
	}
	step, err := applyOperator(c, "-", types.Interval, high, types.Interval, low)
	if err == nil {
		step, err = applyOperator(c, "*", types.Interval, step, types.Float8, types.NewFloat(share))
	}
	if err != nil {
		return types.Null, err
	}
	return applyOperator(c, "+", types.Interval, step, types.Interval, low)
}

func applyOperator(c *Call, symbol string, leftType types.Type, left types.Value, rightType types.Type, right types.Value) (types.Value, error) {
	operator, err := ResolveOperator(symbol, []types.Type{leftType, rightType})
	if err != nil {
		return types.Null, err
	}
	return operator.Scalar(&Call{Resolved: operator, Env: c.Env}, []types.Value{left, right})
}

// mode returns the first of the most frequent values.
func mode(_ *Call, _ types.Value, sorted *vector.Vector) (types.Value, error) {
	best, bestCount, start := 0, 0, 0
	for i := range sorted.Len() {
		if types.Compare(sorted.Value(i), sorted.Value(start)) != 0 {
			start = i
		}
		if count := i - start + 1; count > bestCount {
			best, bestCount = start, count
		}
	}
	return sorted.Value(best), nil
}

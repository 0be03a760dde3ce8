package functions

import (
	"math"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

func init() {
	float8, fractions := types.Float8, types.ArrayOf(types.Float8)
	continuous, discrete := orderedSet(continuousPercentile), orderedSet(discretePercentile)
	continuous.define("percentile_cont", types.Interval, float8, types.Interval)
	continuous.Bound, discrete.Bound = boundPercentile(true), boundPercentile(false)
	continuous.define("percentile_cont", float8, float8, float8)
	for _, t := range []types.Type{float8, types.Interval} {
		orderedSet(forEachFraction(continuousPercentile)).define("percentile_cont", types.ArrayOf(t), fractions, t)
	}
	discrete.define("percentile_disc", types.AnyElement, float8, types.AnyElement)
	orderedSet(forEachFraction(discretePercentile)).define("percentile_disc", types.AnyArray, fractions, types.AnyElement)
	orderedSet(mode).define("mode", types.AnyElement, types.AnyElement)
}

// boundPercentile needs one fraction, the same for every group.
func boundPercentile(continuous bool) func(plan.AggregateCall, func(plan.Expr) types.Value) *Bounder {
	return func(call plan.AggregateCall, constant func(plan.Expr) types.Value) *Bounder {
		fraction := constant(call.Args[0])
		if fraction.IsNull() || checkFraction(fraction.Float()) != nil {
			// The plain aggregate reports what is wrong.
			return nil
		}
		return overAllValues(call, nullsem.Percentile{Fraction: fraction.Float(), Continuous: continuous, Descending: call.OrderBy[0].Descending}.Rule)
	}
}

// picker computes a result from a direct argument and at least one sorted value.
type picker func(c *builtin.Call, direct types.Value, sorted *vector.Vector) (types.Value, error)

type orderedGroup struct {
	direct types.Value
	sorted vector.Vector
}

// orderedSet keeps the last argument's values, which come in order, for pick to choose among.
func orderedSet(pick picker) Definition {
	d := aggregate(builtin.Fold[orderedGroup]{
		Kernel: func(_ *builtin.Call, states []orderedGroup, groups []int32, args []*vector.Vector) error {
			values := args[len(args)-1]
			for i, number := range groups {
				if group := &states[number]; !values.IsNull(i) {
					group.direct, group.sorted.Type = args[0].Value(i), values.Type
					group.sorted.Append(values.Value(i))
				}
			}
			return nil
		},
		Merge: func(_ *builtin.Call, group, other *orderedGroup) error {
			if other.sorted.Len() > 0 {
				group.direct, group.sorted.Type = other.direct, other.sorted.Type
				group.sorted.AppendRange(&other.sorted, 0, other.sorted.Len())
			}
			return nil
		},
		Fields: func(c *builtin.Call, group *orderedGroup, codec *builtin.Codec) {
			codec.Value(c.ArgTypes[0], &group.direct)
			codec.Vector(c.ArgTypes[len(c.ArgTypes)-1], &group.sorted)
		},
		Final: func(c *builtin.Call, group *orderedGroup) (types.Value, error) {
			if group.direct.IsNull() {
				return types.Null, nil
			}
			return pick(c, group.direct, &group.sorted)
		},
	})
	d.Kind, d.Keeps = builtin.KindOrderedSet, builtin.KeepsBytes
	return d
}

func forEachFraction(pick picker) picker {
	return func(c *builtin.Call, fractions types.Value, sorted *vector.Vector) (types.Value, error) {
		return fractions.Array().Map(sorted.Type, func(fraction types.Value) (types.Value, error) { return pick(c, fraction, sorted) })
	}
}

func checkFraction(fraction float64) error {
	if !(0 <= fraction && fraction <= 1) {
		return sqlerr.New(sqlerr.NumericValueOutOfRange, "percentile value %g is not between 0 and 1", fraction)
	}
	return nil
}

func discretePercentile(_ *builtin.Call, fraction types.Value, sorted *vector.Vector) (types.Value, error) {
	if err := checkFraction(fraction.Float()); err != nil {
		return types.Null, err
	}
	return sorted.Value(max(int(math.Ceil(fraction.Float()*float64(sorted.Len())))-1, 0)), nil
}

func continuousPercentile(c *builtin.Call, fraction types.Value, sorted *vector.Vector) (types.Value, error) {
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

func applyOperator(c *builtin.Call, symbol string, leftType types.Type, left types.Value, rightType types.Type, right types.Value) (types.Value, error) {
	operator, err := builtin.ResolveOperator(symbol, []types.Type{leftType, rightType})
	if err != nil {
		return types.Null, err
	}
	return operator.Scalar(&builtin.Call{Resolved: operator, Env: c.Env}, []types.Value{left, right})
}

// mode returns the first of the most frequent values.
func mode(_ *builtin.Call, _ types.Value, sorted *vector.Vector) (types.Value, error) {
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

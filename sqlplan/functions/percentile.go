package functions

import (
	"math"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

func init() {
	float8, fractions := types.Float8, types.ArrayOf(types.Float8)
	continuous, discrete := percentile(continuousPercentile), percentile(discretePercentile)
	continuous.define("percentile_cont", types.Interval, float8, types.Interval)
	continuous.Bound, discrete.Bound = boundPercentile(true), boundPercentile(false)
	continuous.define("percentile_cont", float8, float8, float8)
	continuousList, discreteList := percentile(forEachFraction(continuousPercentile)), percentile(forEachFraction(discretePercentile))
	continuousList.define("percentile_cont", types.ArrayOf(types.Interval), fractions, types.Interval)
	continuousList.Bound, discreteList.Bound = boundPercentiles(true), boundPercentiles(false)
	continuousList.define("percentile_cont", fractions, fractions, float8)
	discrete.define("percentile_disc", types.AnyElement, float8, types.AnyElement)
	discreteList.define("percentile_disc", types.AnyArray, fractions, types.AnyElement)
}

// boundPercentile needs one fraction, the same for every group.
func boundPercentile(continuous bool) func(plan.AggregateCall, func(plan.Expr) types.Value) *Bounder {
	return func(call plan.AggregateCall, constant func(plan.Expr) types.Value) *Bounder {
		fraction := constant(call.Args[0])
		if fraction.IsNull() || checkFraction(fraction.Float()) != nil {
			// The plain aggregate reports what is wrong.
			return nil
		}
		rule := nullsem.Percentile{Fraction: fraction.Float(), Continuous: continuous, Descending: call.OrderBy[0].Descending}.Rule
		values := helper(sampled(placesAround(fraction.Float()), func(_ *builtin.Call, s *sample) (types.Value, error) {
			return types.NewObject(boxed[sample]{*s}), nil
		}), call.Args[1:])
		values.OrderBy = call.OrderBy
		return &Bounder{Helpers: []plan.AggregateCall{values}, New: func() nullsem.Accumulator {
			return &nullsem.RuleAccumulator{Rule: rule, Known: func(helpers []types.Value, into *nullsem.Input) {
				addSample(unbox[sample](helpers[0]), call.OrderBy[0].Descending, into)
			}}
		}}
	}
}

// Each missing reading moves a percentile by at most one place. So its bounds are worked out from every
// value within exactPlaces of it, and further out from values that are 1/sampleRate of that distance apart.
const (
	exactPlaces = 1 << 14
	sampleRate  = 1 << 10
)

func placesAround(fraction float64) func(*sample, int64) int64 {
	return func(s *sample, from int64) int64 {
		middle := int64(fraction * float64(s.count-1))
		distance := max(from-middle, middle-from)
		if distance <= exactPlaces || from == 0 || from >= s.count {
			return from
		}
		return min(from+distance/sampleRate, s.count-1)
	}
}

// addSample adds a sample's values from the least up, and those between two of them as lying in their range.
func addSample(s sample, descending bool, into *nullsem.Input) {
	for n := range s.places {
		i, previous := n, n-1
		if descending {
			i, previous = len(s.places)-1-n, len(s.places)-n
		}
		if n > 0 {
			into.AddBetween(s.values.Value(previous), s.values.Value(i), max(s.places[i]-s.places[previous], s.places[previous]-s.places[i])-1)
		}
		into.AddKnown(s.values.Value(i))
	}
}

// picker computes a result from a direct argument and at least one sorted value.
type picker func(c *builtin.Call, direct types.Value, sorted *sample) (types.Value, error)

// percentile keeps the values next to each fraction, for pick to choose among.
func percentile(pick picker) Definition {
	return sampled(func(s *sample, from int64) int64 {
		next, fractions := s.count, []types.Value{s.direct}
		if s.direct.Rep() == types.RepObject {
			fractions = s.direct.Array().Values
		}
		for _, fraction := range fractions {
			if place := int64(fraction.Float() * float64(s.count-1)); !fraction.IsNull() && from <= place+1 {
				next = min(next, max(from, place-1))
			}
		}
		return next
	}, func(c *builtin.Call, s *sample) (types.Value, error) { return pick(c, s.direct, s) })
}

func forEachFraction(pick picker) picker {
	return func(c *builtin.Call, fractions types.Value, sorted *sample) (types.Value, error) {
		return fractions.Array().Map(sorted.values.Type, func(fraction types.Value) (types.Value, error) { return pick(c, fraction, sorted) })
	}
}

func checkFraction(fraction float64) error {
	if !(0 <= fraction && fraction <= 1) {
		return sqlerr.New(sqlerr.NumericValueOutOfRange, "percentile value %g is not between 0 and 1", fraction)
	}
	return nil
}

func discretePercentile(_ *builtin.Call, fraction types.Value, sorted *sample) (types.Value, error) {
	if err := checkFraction(fraction.Float()); err != nil {
		return types.Null, err
	}
	return sorted.at(max(int64(math.Ceil(fraction.Float()*float64(sorted.count)))-1, 0)), nil
}

func continuousPercentile(c *builtin.Call, fraction types.Value, sorted *sample) (types.Value, error) {
	if err := checkFraction(fraction.Float()); err != nil {
		return types.Null, err
	}
	index, share := math.Modf(fraction.Float() * float64(sorted.count-1))
	low := sorted.at(int64(index))
	if share == 0 {
		return low, nil
	}
	high := sorted.at(int64(index) + 1)
	if sorted.values.Type.Is(types.Float8) {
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

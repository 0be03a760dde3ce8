package functions

import (
	"math"

	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

func boundIntervalSum(call plan.AggregateCall, _ func(plan.Expr) types.Value) *Bounder {
	if call.Distinct {
		return overDistinctValues(call, nullsem.Distinct(intervalSumRule), func() nullsem.Accumulator { return &nullsem.OpenAccumulator{Of: types.Interval} })
	}
	return &Bounder{New: func() nullsem.Accumulator { return &nullsem.RuleAccumulator{Rule: intervalSumRule} }}
}

// intervalSumRule is a nullsem.Rule. Intervals compare by a length that adds up as they do.
func intervalSumRule(shares []nullsem.Share) nullsem.Bounds {
	bounds := nullsem.Hull(shares)
	if !bounds.NoValue {
		bounds = nullsem.Bounds{Low: outermostSum(shares, -1), High: outermostSum(shares, 1), OrNull: bounds.OrNull}
	}
	return bounds
}

// outermostSum returns the least sum for sign -1 and the greatest for 1, or NULL for no bound.
func outermostSum(shares []nullsem.Share, sign int) types.Value {
	var total types.Duration
	for _, share := range shares {
		end, count := share.Bounds.Low, share.Count.Min
		if sign > 0 {
			end = share.Bounds.High
		}
		if end.IsNull() {
			return types.Null
		}
		d := end.Duration()
		if d.Sign() == sign {
			count = share.Count.Max
		}
		if count > math.MaxInt32 || math.Abs(float64(d.Micros)*float64(count)) > math.MaxInt64/2 {
			return types.Null
		}
		part, err := types.NewDuration(int64(d.Months)*count, int64(d.Days)*count, d.Micros*count)
		if err == nil {
			total, err = total.Add(part)
		}
		if err != nil {
			return types.Null
		}
	}
	return types.NewObject(total)
}

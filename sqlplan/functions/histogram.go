package functions

import (
	"math"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

func init() {
	d := aggregate(histogramFold)
	d.Bound = boundHistogram
	d.define("histogram", types.ArrayOf(types.Int4), types.Float8, types.Float8, types.Float8, types.Int4)
}

const maxHistogramBuckets = 10_000

// bins are equal parts of [low, high), numbered from 1, with one more on each side.
type bins struct {
	low, high float64
	count     int64
}

func binsOf(args []types.Value) (bins, error) {
	b := bins{args[0].Float(), args[1].Float(), args[2].Int()}
	switch {
	case b.count < 1 || b.count > maxHistogramBuckets:
		return b, sqlerr.New(sqlerr.InvalidParameterValue, "a histogram must have from 1 to %d buckets", maxHistogramBuckets)
	case !(b.low < b.high) || !isFinite((b.high-b.low)*float64(b.count)):
		return b, sqlerr.New(sqlerr.InvalidParameterValue, "a histogram's bounds must be finite, and the lower must come first")
	}
	return b, nil
}

// of puts NaN last, as it sorts.
func (b bins) of(x float64) int64 {
	switch {
	case x < b.low:
		return 0
	case x < b.high:
		return min(int64(float64(b.count)*(x-b.low)/(b.high-b.low))+1, b.count)
	}
	return b.count + 1
}

// histogram has counts only for the bins that are not empty, so that it never outgrows its rows.
type histogram struct {
	bins
	counts map[int64]int64
}

func (h *histogram) add(b bins, bin, count int64) error {
	if h.counts == nil {
		h.bins, h.counts = b, map[int64]int64{}
	}
	if h.counts[bin] += count; h.bins != b {
		return sqlerr.New(sqlerr.InvalidParameterValue, "a histogram's bounds and buckets must be the same in every row of a group")
	}
	return nil
}

var histogramFold = builtin.Fold[histogram]{
	Step: func(_ *builtin.Call, h *histogram, args []types.Value) error {
		b, err := binsOf(args[1:])
		if err != nil {
			return err
		}
		return h.add(b, b.of(args[0].Float()), 1)
	},
	Merge: func(_ *builtin.Call, h, other *histogram) error {
		for bin, count := range other.counts {
			if err := h.add(other.bins, bin, count); err != nil {
				return err
			}
		}
		return nil
	},
	Fields: func(_ *builtin.Call, h *histogram, codec *builtin.Codec) {
		var pairs []types.Value
		for bin, count := range h.counts {
			pairs = append(pairs, types.NewInt(bin), types.NewInt(count))
		}
		codec.Floats(&h.low, &h.high)
		codec.Ints(&h.count)
		if codec.Values(types.Int8, &pairs); h.counts == nil && len(pairs) > 0 {
			h.counts = map[int64]int64{}
			for i := 1; i < len(pairs); i += 2 {
				h.counts[pairs[i-1].Int()] = pairs[i].Int()
			}
		}
	},
	Final: func(_ *builtin.Call, h *histogram) (_ types.Value, err error) {
		if h.counts == nil {
			return types.Null, nil
		}
		counts := make([]types.Value, h.count+2)
		for bin := 0; bin < len(counts) && err == nil; bin++ {
			counts[bin], err = builtin.CheckedInt(types.Int4, h.counts[int64(bin)], true)
		}
		return builtin.NewList(types.Int4, counts), err
	},
}

func boundHistogram(call plan.AggregateCall, constant func(plan.Expr) types.Value) *Bounder {
	args := lists.Map(call.Args[1:], constant)
	if call.Distinct || slices.ContainsFunc(args, types.Value.IsNull) {
		return nil
	}
	b, err := binsOf(args)
	if err != nil {
		// The plain aggregate reports what is wrong.
		return nil
	}
	return &Bounder{New: func() nullsem.Accumulator { return &histogramBounds{bins: b} }}
}

// histogramBounds is a nullsem.Accumulator. Its bounds hold element by element, and so also as arrays compare.
type histogramBounds struct {
	bins
	counts   []nullsem.Count
	estimate []int64
	total    nullsem.Count
}

func (h *histogramBounds) Reset(own types.Value, _ []types.Value) {
	h.counts, h.estimate, h.total = make([]nullsem.Count, h.count+2), make([]int64, h.count+2), nullsem.Count{}
	if !own.IsNull() {
		for bin, count := range own.Array().Values {
			h.counts[bin], h.estimate[bin], h.total = nullsem.Exactly(count.Int()), count.Int(), h.total.Plus(nullsem.Exactly(count.Int()))
		}
	}
}

func (h *histogramBounds) Add(row nullsem.Row, args []nullsem.Value) {
	values, count := nullsem.Narrow(args[0], row.Present), row.Count()
	if values.NoValue {
		return
	}
	if shown := args[0].Shown(); !shown.IsNull() {
		h.estimate[h.of(shown.Float())] += count.Min
	}
	first, last := int64(0), h.count+1
	if !values.Low.IsNull() {
		first = h.of(values.Low.Float())
	}
	if !values.High.IsNull() {
		last = h.of(values.High.Float())
	}
	if values.OrNull {
		count.Min = 0
	}
	if h.total = h.total.Plus(count); first < last {
		count.Min = 0
	}
	for bin := first; bin <= last; bin++ {
		h.counts[bin] = h.counts[bin].Plus(count)
	}
}

func (h *histogramBounds) Result() nullsem.Value {
	if h.total.Max == 0 {
		return nullsem.Exact(types.Null)
	}
	array := func(counts []int64) types.Value {
		return builtin.NewList(types.Int4, lists.Map(counts, func(n int64) types.Value { return types.NewInt(min(n, math.MaxInt32)) }))
	}
	bounds := nullsem.Bounds{Low: array(lists.Map(h.counts, func(c nullsem.Count) int64 { return c.Min })), OrNull: h.total.Min == 0}
	if h.total.Max != nullsem.Unbounded {
		bounds.High = array(lists.Map(h.counts, func(c nullsem.Count) int64 { return c.Max }))
	}
	estimate := types.Null
	if slices.Max(h.estimate) > 0 {
		estimate = array(h.estimate)
	}
	return nullsem.Unknown(bounds).WithEstimate(estimate)
}

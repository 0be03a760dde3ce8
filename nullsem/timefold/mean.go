package timefold

import (
	"cmp"
	"math"
	"slices"

	"lacuna/internal/types"
	"lacuna/nullsem"
)

// MeanOfSpans is a nullsem.Accumulator for the mean of some spans' means, each weighted by its time. Its
// arguments are the mean and the time, and its one helper is the total time of the sure rows.
//
// The quotient of the total area and the total time would not do: where the time is in doubt, its bounds
// would not know that the area grows with it.
type MeanOfSpans struct {
	known   Weighted
	guessed Weighted
	spans   []doubtfulMean
	// wild is whether a mean may be NaN or infinite.
	wild bool
}

type doubtfulMean struct{ mean, time interval }

// Reset implements nullsem.Accumulator.
func (m *MeanOfSpans) Reset(own types.Value, helpers []types.Value) {
	if *m = (MeanOfSpans{spans: m.spans[:0], wild: !own.IsFinite()}); !own.IsNull() {
		m.known.Add(own.Float(), helpers[0].Float())
	}
}

// Add implements nullsem.Accumulator.
func (m *MeanOfSpans) Add(row nullsem.Row, args []nullsem.Value) {
	mean, count := nullsem.Narrow(args[0], row.Present), row.Count()
	if mean.NoValue || count.Max == 0 {
		return
	}
	m.wild = m.wild || mean.HasNonFiniteEnd()
	if shown, time := args[0].Shown(), args[1].Shown(); nullsem.AllExact(args) && count.IsExact() {
		m.known.Add(shown.Float(), time.Float()*float64(count.Min))
		return
	} else if !shown.IsNull() && time.Float() > 0 && count.Min > 0 {
		m.guessed.Add(shown.Float(), time.Float()*float64(count.Min))
	}
	time := intervalOf(args[1].Bounds())
	if time = (interval{max(0, time.low) * float64(count.Min), time.high * float64(count.Max)}); mean.OrNull {
		time.low = 0
	}
	if count.Max == nullsem.Unbounded {
		time.high = math.Inf(1)
	}
	m.spans = append(m.spans, doubtfulMean{intervalOf(mean), time})
}

// Result implements nullsem.Accumulator.
func (m *MeanOfSpans) Result() nullsem.Value {
	var estimate types.Value
	shown := m.known
	if shown.Merge(m.guessed); shown.Time > 0 {
		estimate = types.NewFloat(shown.Mean())
	}
	switch {
	case len(m.spans) == 0:
		return nullsem.Exact(estimate)
	case m.wild:
		return nullsem.AnyValue(types.Float8).WithEstimate(estimate)
	}
	mayBeNull := m.known.Time == 0 && !slices.ContainsFunc(m.spans, func(s doubtfulMean) bool { return s.time.low > 0 })
	bounds := interval{-m.greatest(-1), m.greatest(1)}
	if m.known.Time > 0 || len(m.spans) > 1 {
		return within(bounds.bounds(mayBeNull), estimate)
	}
	return within(bounds.unrounded(mayBeNull), estimate)
}

// greatest returns the most that the mean times a sign can be. A span weighs all that it can just if it lies above the rest.
func (m *MeanOfSpans) greatest(sign float64) float64 {
	most := func(s doubtfulMean) float64 { return max(sign*s.mean.low, sign*s.mean.high) }
	slices.SortStableFunc(m.spans, func(a, b doubtfulMean) int { return cmp.Compare(most(b), most(a)) })
	var total Weighted
	if m.known.Time > 0 {
		total.Add(sign*m.known.Mean(), m.known.Time)
	}
	for _, s := range m.spans {
		if s.time.low > 0 {
			total.Add(most(s), s.time.low)
		}
	}
	for _, s := range m.spans {
		switch extra := s.time.high - s.time.low; {
		case total.Time > 0 && most(s) <= total.Mean():
			return total.Mean()
		case math.IsInf(extra, 1):
			return most(s)
		case extra > 0:
			total.Add(most(s), extra)
		}
	}
	return total.Mean()
}

// Weighted is a sum of values, each times the time for which it held.
type Weighted struct {
	Sum, Time float64
	// First is the first value, and Varies is 1 if another differed. The mean of equal values is not left to rounding.
	First  float64
	Varies int64
}

// Add takes a value that held for some time.
func (w *Weighted) Add(v, time float64) {
	if w.Time == 0 {
		w.First = v
	}
	if w.Sum, w.Time = w.Sum+v*time, w.Time+time; v != w.First {
		w.Varies = 1
	}
}

// Merge takes another's values.
func (w *Weighted) Merge(other Weighted) {
	if w.Time == 0 {
		*w = other
	} else if other.Time > 0 {
		if w.Sum, w.Time = w.Sum+other.Sum, w.Time+other.Time; other.Varies != 0 || other.First != w.First {
			w.Varies = 1
		}
	}
}

// Mean must not be asked of no time.
func (w *Weighted) Mean() float64 {
	if w.Varies == 0 {
		return w.First
	}
	return w.Sum / w.Time
}

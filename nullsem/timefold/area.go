package timefold

import (
	"math"

	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

// interval is bounds on a float8, which are infinite where there are none.
type interval struct{ low, high float64 }

func intervalOf(b nullsem.Bounds) interval {
	i := interval{math.Inf(-1), math.Inf(1)}
	if !b.Low.IsNull() {
		i.low = b.Low.Float()
	}
	if !b.High.IsNull() {
		i.high = b.High.Float()
	}
	return i
}

func (i interval) hull(other interval) interval {
	return interval{min(i.low, other.low), max(i.high, other.high)}
}

// unrounded returns the interval as it is.
func (i interval) unrounded(orNull bool) nullsem.Bounds {
	end := func(f float64) types.Value {
		if math.IsInf(f, 0) || math.IsNaN(f) {
			return types.Null
		}
		// A negated zero would print as -0.
		return types.NewFloat(f + 0)
	}
	return nullsem.Bounds{Low: end(i.low), High: end(i.high), OrNull: orNull}
}

// bounds allows for the rounding of another order of addition.
func (i interval) bounds(orNull bool) nullsem.Bounds {
	bounds := i.unrounded(orNull)
	if !bounds.Low.IsNull() {
		bounds.Low = nullsem.RoundFloatOutward(bounds.Low.Float(), false)
	}
	if !bounds.High.IsNull() {
		bounds.High = nullsem.RoundFloatOutward(bounds.High.Float(), true)
	}
	return bounds
}

// areaPart is one span's area. Known and guessed make the estimate, and known, sure and optional the bounds.
type areaPart struct {
	known, guessed Weighted
	// sure is the area of the time in which an unknown value holds, and optional that in which one may, if it helps.
	sure, optional         interval
	sureTime, optionalTime int64
	// optionalValues holds the values of the latter.
	optionalValues interval
	// wild is whether an unknown value may be NaN or infinite.
	wild bool
}

// add takes a time over which the mean is within some bounds, or which may not count at all.
func (p *areaPart) add(mean interval, optional bool, time int64) {
	length := float64(time)
	switch {
	case optional && p.optionalTime == 0:
		p.optionalValues = mean
		fallthrough
	case optional:
		p.optional = interval{p.optional.low + min(mean.low, 0)*length, p.optional.high + max(mean.high, 0)*length}
		p.optionalTime, p.optionalValues = p.optionalTime+time, p.optionalValues.hull(mean)
	default:
		p.sure, p.sureTime = interval{p.sure.low + mean.low*length, p.sure.high + mean.high*length}, p.sureTime+time
	}
}

func (p *areaPart) addBounds(value nullsem.Bounds, shown types.Value, time int64) {
	if value.NoValue {
		return
	}
	if v, exact := value.Exact(); exact {
		p.known.Add(v.Float(), float64(time))
		return
	}
	p.wild = p.wild || value.HasNonFiniteEnd()
	if p.add(intervalOf(value), value.OrNull, time); !shown.IsNull() {
		p.guessed.Add(shown.Float(), float64(time))
	}
}

// areas holds what a time-weighted mean and an integral need. Its parts are the area, in units of
// the value times unit microseconds, the time for which there was a value, in the same units, and the mean.
type areas struct {
	unit  float64
	parts []areaPart
}

// Parts implements Fold.
func (a *areas) Parts(dst []nullsem.Value, span int) []nullsem.Value {
	p, float := &a.parts[span], types.NewFloat
	shown := p.known
	shown.Merge(p.guessed)
	var area, mean types.Value
	if shown.Time > 0 {
		area, mean = float(shown.Sum/a.unit), float(shown.Mean())
	}
	shownTime := float(shown.Time / a.unit)
	if p.sureTime+p.optionalTime == 0 {
		return append(dst, nullsem.Exact(area), nullsem.Exact(shownTime), nullsem.Exact(mean))
	}
	least, most := p.known.Time+float64(p.sureTime), p.known.Time+float64(p.sureTime+p.optionalTime)
	time := within(nullsem.Range(float(least/a.unit), float(most/a.unit)), shownTime)
	if p.wild || !float(p.known.Sum).IsFinite() {
		return append(dst, nullsem.AnyValue(types.Float8).WithEstimate(area), time, nullsem.AnyValue(types.Float8).WithEstimate(mean))
	}
	total := interval{p.known.Sum + p.sure.low, p.known.Sum + p.sure.high}
	areaBounds := interval{(total.low + p.optional.low) / a.unit, (total.high + p.optional.high) / a.unit}
	meanBounds := p.optionalValues
	if least > 0 {
		meanBounds = interval{total.low / least, total.high / least}
	}
	if extra := most - least; least > 0 && extra > 0 {
		// The mean moves furthest if all of the optional time counts.
		meanBounds = meanBounds.hull(interval{(total.low + p.optionalValues.low*extra) / most, (total.high + p.optionalValues.high*extra) / most})
	}
	return append(dst, within(areaBounds.bounds(least == 0), area), time, within(meanBounds.bounds(least == 0), mean))
}

// Vague implements Fold.
func (a *areas) Vague(dst []nullsem.Value, value nullsem.Bounds, length, _ int64) []nullsem.Value {
	vague := areas{unit: a.unit, parts: make([]areaPart, 1)}
	vague.parts[0].addBounds(value.Hull(vacant), types.Null, length)
	return vague.Parts(dst, 0)
}

// Area is the area under a float8 that holds from each slot until the next.
type Area struct {
	stepper
	areas
}

// NewArea returns an Area whose unit of time is some microseconds.
func NewArea(unit int64) *Area { return &Area{areas: areas{unit: float64(unit)}} }

// Begin implements Fold.
func (a *Area) Begin(spans []Span) {
	a.begin(a, spans)
	a.parts = cleared(a.parts, len(spans))
}

func (a *Area) readings(span int, times []int64, values *vector.Vector, offset int) {
	known := a.parts[span].known
	for i, v := range values.Floats[offset : offset+len(times)-1] {
		if time := times[i+1] - times[i]; time > 0 && !values.IsNull(offset+i) {
			known.Add(v, float64(time))
		}
	}
	a.parts[span].known = known
}

func (a *Area) stretch(span int, s *stretch) {
	a.parts[span].addBounds(s.value, s.shown, s.until-s.from)
}

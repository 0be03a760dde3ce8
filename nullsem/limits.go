package nullsem

import (
	"math"
	"strconv"
	"time"

	"lacuna/internal/types"
)

// Limits is what a stream's declarations say of the values that one measure lacks in one gap.
type Limits struct {
	Type types.Type
	// Declared is the range of any value.
	Declared Bounds
	// Origin holds the known values on either side, if anything needs them. It is nil only if the limits hold for other gaps too.
	Origin *Origin
	// From those, a value never falls if Nondecreasing, and moves by at most MaxChange in MaxChangePer, unless that is 0.
	Nondecreasing bool
	MaxChange     float64
	MaxChangePer  time.Duration
	// Slack is how much more time may have passed than the timestamps show, in microseconds.
	Slack float64
}

// Lacking returns a new unknown for a reading that arrived without the value, but perhaps with one stored in its place.
func (l *Limits) Lacking(at int64, stored types.Value) Value {
	if stored.IsNull() {
		return Blank(l.Missing(at, at, at, true))
	}
	if l.Origin == nil {
		l.Origin = &Origin{}
	}
	l.Origin.Stored = stored
	return l.Missing(at, at, at, true)
}

// Missing returns a new unknown for a slot in [first, last]. If timed, interpolate takes it to be at a time between the two.
func (l *Limits) Missing(first, last, at int64, timed bool) Value {
	if l.Origin == nil {
		return Missing(l.Declared, nil)
	}
	origin := *l.Origin
	origin.At, origin.Timed = at, timed
	bounds := l.Between(first, last)
	if bounds.NoValue {
		bounds = l.Declared
	}
	return Missing(bounds, &origin)
}

// Between returns the bounds of a value at some time in [first, last].
func (l *Limits) Between(first, last int64) Bounds {
	bounds := Bounds{}
	if l.Nondecreasing {
		bounds = Range(finiteOrNull(l.Origin.Before), finiteOrNull(l.Origin.After))
	}
	if l.MaxChangePer > 0 {
		bounds = bounds.Intersect(l.reach(l.Origin.Before, last-l.Origin.BeforeAt)).Intersect(l.reach(l.Origin.After, l.Origin.AfterAt-first))
	}
	bounds.OrNull = true
	return bounds.Intersect(l.Declared)
}

func finiteOrNull(v types.Value) types.Value {
	if !v.IsFinite() {
		return types.Null
	}
	return v
}

// reach returns the values that can be reached from a known one in some microseconds.
func (l *Limits) reach(known types.Value, elapsed int64) Bounds {
	change := shortest(l.MaxChange * (float64(elapsed) + l.Slack) / float64(l.MaxChangePer.Microseconds()))
	switch {
	case known.IsNull() || !known.IsFinite() || !l.Type.IsNumber() || change > 1<<62:
		return Bounds{}
	case known.Rep() == types.RepFloat:
		return Range(types.FloatOf(l.Type, shortest(known.Float()-change)), types.FloatOf(l.Type, shortest(known.Float()+change)))
	case known.Rep() == types.RepObject:
		step := types.DecimalFromFloat(change, 64)
		return Range(types.NewObject(known.Decimal().Sub(step)), types.NewObject(known.Decimal().Add(step)))
	}
	var bounds Bounds
	if step := int64(change); known.Int() >= math.MinInt64+step {
		bounds.Low = types.NewInt(known.Int() - step)
	}
	if step := int64(change); known.Int() <= math.MaxInt64-step {
		bounds.High = types.NewInt(known.Int() + step)
	}
	return bounds
}

// shortest undoes the rounding of decimal arithmetic in binary: 20.1 + 0.3 is 20.4.
func shortest(f float64) float64 {
	var buffer [32]byte
	short, err := strconv.ParseFloat(string(strconv.AppendFloat(buffer[:0], f, 'e', 13, 64)), 64)
	if err != nil || math.Abs(short-f) > math.Abs(f)*0x1p-47 {
		return f
	}
	return short
}

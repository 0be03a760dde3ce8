package threeval

import (
	"math"
	"time"

	"lacuna/archive"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// longestSetback is more than any zone has put its clocks back. Alaska's went back a day in 1867.
const longestSetback = 2 * types.MicrosPerDay

// onTheClock is the shape of a function that rises with the local time of argument at, and
// whose other arguments are fixed. Local time falls when the clocks go back, and so may its
// date, its year or its bucket: the extremes may lie at a change of offset near either end.
func onTheClock(at int) shape {
	trends := append(make([]trend, at), rises)
	return func(o *callOperation, args []nullsem.Bounds) (nullsem.Bounds, bool) {
		zone := o.zoneOf(args)
		if !o.call.ArgTypes[at].Is(types.TimestampTZ) || zone == time.UTC {
			return o.corners(args, trends...)
		}
		hull := nullsem.Bounds{NoValue: true}
		for _, piece := range steadyPieces(args[at], zone) {
			within := append([]nullsem.Bounds(nil), args...)
			within[at] = piece
			part, ok := o.corners(within, trends...)
			if !ok {
				return part, false
			}
			hull = hull.Hull(part)
		}
		return hull, true
	}
}

// zoneOf returns the zone that a call works in: its third argument, if that is text, or else the session's.
func (o *callOperation) zoneOf(args []nullsem.Bounds) *time.Location {
	if len(args) == 3 && args[2].Low.Rep() == types.RepString {
		if zone, err := types.LookupZone(args[2].Low.Str()); err == nil {
			return zone
		}
	}
	return o.call.Env.Style.Location()
}

// steadyPieces cuts instants at each change of the zone's offset that is near an end. No
// change further in can take the clock below its time at the start, or above that at the end.
func steadyPieces(instants nullsem.Bounds, zone *time.Location) (pieces []nullsem.Bounds) {
	low, high := int64(types.NegativeInfinity), int64(types.Infinity)
	if !instants.Low.IsNull() {
		low = instants.Low.Int()
	}
	if !instants.High.IsNull() {
		high = instants.High.Int()
	}
	rest := instants.NotNull()
	// The two stretches overlap if the ends are close, so each stops where rest now ends.
	cutBack := func(from, to int64) {
		for t := to; t > from; {
			change, _ := time.UnixMicro(t).In(zone).ZoneBounds()
			if t = change.UnixMicro(); change.IsZero() || t <= from {
				return
			}
			pieces = append(pieces, nullsem.Range(types.NewInt(t), rest.High))
			t--
			rest.High, high = types.NewInt(t), t
		}
	}
	if types.IsFinite(high) {
		cutBack(max(low, high-longestSetback), high)
	}
	if types.IsFinite(low) {
		cutBack(low, min(high, low+longestSetback))
	}
	return append(pieces, rest)
}

// dateField is extract, of which only some fields never fall.
func dateField(o *callOperation, args []nullsem.Bounds) (nullsem.Bounds, bool) {
	field, _ := args[0].NotNull().Exact()
	switch of := o.call.ArgTypes[1]; {
	case field.Str() == "year" && isInstant(of):
		return onTheClock(1)(o, args)
	case field.Str() == "epoch" && isInstant(of):
		return o.corners(args, fixed, rises)
	case field.Str() == "epoch" && of.Is(types.Interval) && hasNoMonths(args[1]):
		widest := nullsem.Bounds{Low: inYears(args[1].Low, -1), High: inYears(args[1].High, 1)}
		return o.corners([]nullsem.Bounds{args[0], widest}, fixed, rises)
	}
	return o.open(true), true
}

func hasNoMonths(b nullsem.Bounds) bool {
	return !b.Low.IsNull() && !b.High.IsNull() && b.Low.Duration().Months == 0 && b.High.Duration().Months == 0
}

// inYears spells an interval of the given sign with as many years as it holds. A year
// compares as 360 days, but has the seconds of 365.25.
func inYears(v types.Value, sign int64) types.Value {
	const year = 360 * types.MicrosPerDay
	micros, fits := v.Duration().ApproximateMicros()
	if !fits || micros/year*sign <= 0 {
		return v
	}
	return types.NewObject(types.Duration{Months: int32(micros / year * 12), Micros: micros % year})
}

// setback returns the most that a zone's clocks can have gone back between two local times.
// That is the widest difference of its offsets, which past a year is taken as the longest of any zone.
func setback(from, to int64, zone *time.Location) int64 {
	if from < -archive.Horizon || to-from > 366*types.MicrosPerDay {
		return longestSetback
	}
	least, most := int64(math.MaxInt64), int64(math.MinInt64)
	// Either time may be one that the clocks show twice.
	for t, start := types.FromLocal(to, zone), types.FromLocal(from, zone)-2*types.MicrosPerHour; ; {
		offset := types.OffsetAt(t, zone)
		least, most = min(least, offset), max(most, offset)
		change, _ := time.UnixMicro(t).In(zone).ZoneBounds()
		if t = change.UnixMicro() - 1; change.IsZero() || t < start {
			return most - least
		}
	}
}

package shape

import (
	"math"
	"slices"
	"time"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// longestSetback is more than any zone has put its clocks back. Alaska's went back a day in 1867.
const longestSetback = 2 * types.MicrosPerDay

// onTheClock is the rule for a function that rises with the local time of argument at, and
// whose other arguments are fixed. Local time falls when the clocks go back, and so may its
// date, its year or its bucket: the extremes may lie at a change of offset near either end.
func onTheClock(at int) rule { return inPieces(at, monotone(append(make([]trend, at), rises)...)) }

// inPieces applies a rule that holds while the zone's offset at argument at stays the same.
func inPieces(at int, steady rule) rule {
	return func(o *Function, args []nullsem.Bounds) (nullsem.Bounds, bool) {
		zone := o.zoneOf(args)
		if !o.call.ArgTypes[at].Is(types.TimestampTZ) || zone == time.UTC {
			return steady(o, args)
		}
		hull, within := nullsem.Bounds{NoValue: true}, slices.Clone(args)
		for _, within[at] = range steadyPieces(args[at], zone) {
			part, ok := steady(o, within)
			if !ok {
				return part, false
			}
			hull = hull.Hull(part)
		}
		return hull, true
	}
}

// offTheClock is the rule for a function that reads argument at as local time. A time that
// the clocks skip is read as if they had not, and so as later than the times just after it.
func offTheClock(at int) rule {
	return func(o *Function, args []nullsem.Bounds) (nullsem.Bounds, bool) {
		if at > 0 && args[0].Size() > 1 {
			return o.open(false), true
		}
		ends, zone := [2]types.Value{args[at].Low, args[at].High}, o.zoneOf(args)
		for i, local := range ends {
			if local.IsNull() {
				continue
			}
			instant, err := o.Exactly(append([]types.Value{args[0].Low}[:at], local))
			if ends[i] = instant; err != nil {
				return o.open(false), false
			}
			change, ok := lastChange(instant.Int(), zone)
			if !ok {
				continue
			}
			after := types.OffsetAt(change, zone)
			skipped := after - types.OffsetAt(change-1, zone)
			// The instants just after the change are reached twice if the times go on past the skip.
			if resumes := change + after; instant.Int() < change+skipped && args[at].Covers(nullsem.Range(types.NewInt(resumes-1), types.NewInt(resumes))) {
				ends[i] = types.NewInt(change + int64(i)*(skipped-1))
			}
		}
		return nullsem.Range(ends[0], ends[1]), true
	}
}

// zoneOf returns the zone that a call works in: the one that it names, or else the session's.
func (o *Function) zoneOf(args []nullsem.Bounds) *time.Location {
	name := types.Null
	switch {
	case len(args) == 2 && (o.call.Shape == builtin.ToLocal || o.call.Shape == builtin.FromLocal):
		if name = args[0].Low; !o.call.ArgTypes[0].Is(types.Text) {
			// An interval is an offset that never changes.
			return time.UTC
		}
	case len(args) >= 3:
		name = args[2].Low
	}
	if name.Rep() == types.RepString {
		if zone, err := types.LookupZone(name.Str()); err == nil {
			return zone
		}
	}
	return o.call.Env.Style.Location()
}

// lastChange returns an instant, at or before t, since which a zone has kept its offset, unless it always has.
func lastChange(t int64, zone *time.Location) (int64, bool) {
	change, _ := time.UnixMicro(t).In(zone).ZoneBounds()
	return change.UnixMicro(), types.IsFinite(t) && !change.IsZero()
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
			change, ok := lastChange(t, zone)
			if t = change; !ok || t <= from {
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

// Setback returns the most that a zone's clocks can have gone back between two local times.
// That is the widest difference of its offsets, which past a year is taken as the longest of any zone.
func Setback(from, to int64, zone *time.Location) int64 {
	if uint64(max(from, to)-from) > 366*types.MicrosPerDay || !types.IsFinite(from) {
		return longestSetback
	}
	least, most := int64(math.MaxInt64), int64(math.MinInt64)
	// Either time may be one that the clocks show twice.
	for t, start := types.FromLocal(to, zone), types.FromLocal(from, zone)-2*types.MicrosPerHour; ; {
		offset := types.OffsetAt(t, zone)
		least, most = min(least, offset), max(most, offset)
		change, ok := lastChange(t, zone)
		if t = change - 1; !ok || t < start {
			return most - least
		}
	}
}

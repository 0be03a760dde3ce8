package shape

import (
	"lacuna/internal/builtin"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// cycle is a field of local time that rises from least to most, and then starts again.
type cycle struct {
	least, most int64
	// span is a time within which it can't both start again and get back to where it was. It
	// allows for clocks that go back, where it is too long for steadyPieces to cut at each change.
	span int64
}

var cycles = map[types.TimeUnit]cycle{
	types.UnitSecond:       {0, 60, 59 * types.MicrosPerSecond},
	types.UnitMinute:       {0, 59, 59 * types.MicrosPerMinute},
	types.UnitHour:         {0, 23, 23 * types.MicrosPerHour},
	types.UnitDay:          {1, 31, 25 * types.MicrosPerDay},
	types.UnitDayOfWeek:    {0, 6, 4 * types.MicrosPerDay},
	types.UnitISODayOfWeek: {1, 7, 4 * types.MicrosPerDay},
	types.UnitDayOfYear:    {1, 366, 360 * types.MicrosPerDay},
	types.UnitWeek:         {1, 53, 350 * types.MicrosPerDay},
	types.UnitMonth:        {1, 12, 330 * types.MicrosPerDay},
	types.UnitQuarter:      {1, 4, 270 * types.MicrosPerDay},
}

// dateField is extract.
func dateField(o *Function, args []nullsem.Bounds) (nullsem.Bounds, bool) {
	field, _ := args[0].NotNull().Exact()
	unit, of := types.LookupTimeUnit(field.Str()), o.call.ArgTypes[1]
	switch c, isCycle := cycles[unit]; {
	case unit == types.UnitEpoch && of.Is(types.Interval) && hasNoMonths(args[1]):
		widest := nullsem.Bounds{Low: inYears(args[1].Low, -1), High: inYears(args[1].High, 1)}
		return o.corners([]nullsem.Bounds{args[0], widest}, fixed, rises)
	case !of.IsInstant():
	case unit == types.UnitEpoch:
		return o.corners(args, fixed, rises)
	case types.UnitYear <= unit && unit <= types.UnitMillennium || unit == types.UnitISOYear:
		return onTheClock(1)(o, args)
	case isCycle:
		return inPieces(1, cyclic(1, c.span, nullsem.Range(numberOf(o.call.ResultType, c.least), numberOf(o.call.ResultType, c.most))))(o, args)
	}
	return o.open(true), true
}

// cyclic is the rule for a cycle's field of argument at, whose values are all within whole.
func cyclic(at int, span int64, whole nullsem.Bounds) rule {
	trends := append(make([]trend, at), rises)
	return func(o *Function, args []nullsem.Bounds) (nullsem.Bounds, bool) {
		low, high, finite := finiteEnds(args[at])
		length := span
		if o.call.ArgTypes[at].Is(types.Date) {
			length /= types.MicrosPerDay
		}
		if !finite {
			// Infinity has no such field.
			return o.open(true), true
		}
		// The ends are in the wrong order if it started again.
		if ends, ok := o.corners(args, trends...); !ok || !ends.NoValue && uint64(high-low) <= uint64(length) {
			return ends, ok
		}
		return whole, true
	}
}

func finiteEnds(b nullsem.Bounds) (low, high int64, finite bool) {
	low, high = b.Low.Int(), b.High.Int()
	return low, high, !b.Low.IsNull() && !b.High.IsNull() && types.IsFinite(low) && types.IsFinite(high)
}

// timeOfDay is the cast of an instant to time.
var timeOfDay = inPieces(0, cyclic(0, types.MicrosPerDay-1, nullsem.Range(types.NewInt(0), types.NewInt(types.MicrosPerDay))))

// formatted is to_char of a time, which is exact within the finest unit that its format shows.
func formatted(o *Function, args []nullsem.Bounds) (nullsem.Bounds, bool) {
	format, exact := args[1].NotNull().Exact()
	low, high, finite := finiteEnds(args[0])
	if !exact || !finite {
		return o.open(true), true
	}
	if o.call.ArgTypes[0].Is(types.TimestampTZ) {
		zone := o.zoneOf(args)
		if change, ok := lastChange(high, zone); ok && change > low {
			return o.open(true), true
		}
		low, high = types.ToLocal(low, zone), types.ToLocal(high, zone)
	}
	unit := builtin.FinestUnit(&o.call, format.Str())
	ordinal := func(local int64) int64 {
		if length, _ := unit.Length().ApproximateMicros(); unit < types.UnitMonth {
			return types.FloorDiv(local, length)
		}
		year, month, _ := types.CivilFromDays(types.FloorDiv(local, types.MicrosPerDay))
		return int64(year*12 + month)
	}
	if ordinal(low) != ordinal(high) {
		return o.open(true), true
	}
	text, err := o.Exactly([]types.Value{args[0].Low, format})
	return nullsem.Only(text), err == nil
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

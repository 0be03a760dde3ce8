package builtin

import (
	"strings"
	"time"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// timeFields is a timestamp as the calendar and the clock on the wall show it. Year 0 is 1 BC.
type timeFields struct {
	days             int64
	year, month, day int
	micros, offset   int64
}

func splitTimestamp(ts int64, zone *time.Location) timeFields {
	offset := types.OffsetAt(ts, zone)
	f := splitDate(timestampToDate(ts + offset))
	f.micros, f.offset = types.FloorMod(ts+offset, types.MicrosPerDay), offset
	return f
}

func splitDate(days int64) timeFields {
	year, month, day := types.CivilFromDays(days)
	return timeFields{days: days, year: year, month: month, day: day}
}

func (f timeFields) dayOfYear() int64 { return f.days - types.DaysFromCivil(f.year, 1, 0) }

// isoWeekday counts from 1 on Monday.
func isoWeekday(days int64) int64 { return (int64(types.WeekdayOf(days))+6)%7 + 1 }

// isoWeek uses the rule that a week belongs to the year of its Thursday.
func (f timeFields) isoWeek() (year int, week int64) {
	thursday := splitDate(f.days - isoWeekday(f.days) + 4)
	return thursday.year, (thursday.dayOfYear()-1)/7 + 1
}

// yearsCounted numbers spans of years as eras do, with no zero: 1 BC is -1.
func yearsCounted(year int, span int64) int64 {
	if year > 0 {
		return (int64(year) + span - 1) / span
	}
	return -((span - int64(year)) / span)
}

func timeUnitError(name string, t types.Type, recognized bool) error {
	if name = strings.ToLower(name); recognized {
		return sqlerr.New(sqlerr.FeatureNotSupported, `unit "%s" not supported for type %s`, name, t.Base())
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, `unit "%s" not recognized for type %s`, name, t.Base())
}

func init() {
	for _, t := range []types.Type{types.Date, types.Time, types.Timestamp, types.TimestampTZ, types.Interval} {
		Define("extract", types.Numeric, extractBody, types.Text, t).WithShape(DateField).stableIfZoned(t)
		Define("date_part", types.Float8, extractBody, types.Text, t).WithShape(DateField).stableIfZoned(t)
	}
	Define("extract", types.Numeric, extractBody, types.Text, types.TimeTZ)
	Define("date_part", types.Float8, extractBody, types.Text, types.TimeTZ)
}

type timeUnitMemo struct {
	name string
	unit types.TimeUnit
}

func timeUnitArgument(c *Call, name string) types.TimeUnit {
	memo, ok := c.Memo.(*timeUnitMemo)
	if !ok || memo.name != name {
		memo = &timeUnitMemo{name: name, unit: types.LookupTimeUnit(name)}
		c.Memo = memo
	}
	return memo.unit
}

func extractBody(c *Call, args []types.Value) (types.Value, error) {
	unit, t, v, asFloat := timeUnitArgument(c, args[0].Str()), c.ArgTypes[1].Base(), args[1], c.ResultType.Is(types.Float8)
	if t == types.Date && asFloat {
		ts, err := dateToTimestamp(v.Int())
		if err != nil {
			return types.Null, err
		}
		t, v = types.Timestamp, types.NewInt(ts)
	}
	field, ok := extractField(unit, t, v, timeZoneOf(c, t))
	switch {
	case !ok:
		return types.Null, timeUnitError(args[0].Str(), t, unit != types.UnitUnknown)
	case field.IsNaN():
		return types.Null, nil
	case !asFloat:
		return types.NewObject(field), nil
	case field.IsFinite() && (unit == types.UnitSecond || unit == types.UnitMillisecond):
		// PostgreSQL adds the fraction to the whole seconds, which can round differently.
		micros, _ := field.SmallCoefficient()
		per := float64(unit.Length().Micros)
		return types.NewFloat(float64(micros-micros%types.MicrosPerSecond)/per + float64(micros%types.MicrosPerSecond)/per), nil
	}
	return types.NewFloat(field.Float64()), nil
}

// extractField gives NaN for a field that an infinite time does not have.
func extractField(unit types.TimeUnit, t types.Type, v types.Value, zone *time.Location) (types.Decimal, bool) {
	n := v.Int()
	switch {
	case t == types.Interval:
		return extractFromInterval(unit, v.Duration())
	case t == types.TimeTZ:
		return extractFromTimeTZ(unit, v)
	case unit == types.UnitUnknown, t == types.Date && (unit < types.UnitDay || unit >= types.UnitZone):
		return types.Decimal{}, false
	case !types.IsFinite(n) && (unit >= types.UnitYear && unit <= types.UnitEpoch || unit == types.UnitISOYear || unit == types.UnitJulian):
		return types.DecimalInfinity(int(max(n, -1))), true
	case !types.IsFinite(n):
		return types.DecimalNaN(), true
	case t == types.Date && unit == types.UnitEpoch:
		return types.DecimalFromInt(n * (types.MicrosPerDay / types.MicrosPerSecond)), true
	case t == types.Date:
		return extractFromCalendar(unit, splitDate(n))
	case unit == types.UnitEpoch:
		return types.NewDecimal(n, 6), true
	case t == types.Time:
		return extractFromClock(unit, n)
	case unit < types.UnitDay:
		return extractFromClock(unit, types.FloorMod(types.ToLocal(n, zone), types.MicrosPerDay))
	case unit >= types.UnitZone:
		return extractFromOffset(unit, types.OffsetAt(n, zone)), t == types.TimestampTZ
	}
	f := splitTimestamp(n, zone)
	field, ok := extractFromCalendar(unit, f)
	if unit == types.UnitJulian {
		fraction, _ := types.DecimalFromInt(f.micros).Div(types.DecimalFromInt(types.MicrosPerDay)) // The divisor is not zero.
		field = field.Add(fraction)
	}
	return field, ok
}

func extractFromOffset(unit types.TimeUnit, offset int64) types.Decimal {
	switch unit {
	case types.UnitZoneHour:
		return types.DecimalFromInt(offset / types.MicrosPerHour)
	case types.UnitZoneMinute:
		return types.DecimalFromInt(offset / types.MicrosPerMinute % 60)
	}
	return types.DecimalFromInt(offset / types.MicrosPerSecond)
}

func extractFromClock(unit types.TimeUnit, micros int64) (types.Decimal, bool) {
	switch unit {
	case types.UnitMicrosecond:
		return types.NewDecimal(micros%types.MicrosPerMinute, 0), true
	case types.UnitMillisecond:
		return types.NewDecimal(micros%types.MicrosPerMinute, 3), true
	case types.UnitSecond:
		return types.NewDecimal(micros%types.MicrosPerMinute, 6), true
	case types.UnitMinute:
		return types.DecimalFromInt(micros / types.MicrosPerMinute % 60), true
	}
	return types.DecimalFromInt(micros / types.MicrosPerHour), unit == types.UnitHour
}

func extractFromCalendar(unit types.TimeUnit, f timeFields) (types.Decimal, bool) {
	var n int64
	switch unit {
	case types.UnitDay:
		n = int64(f.day)
	case types.UnitWeek:
		_, n = f.isoWeek()
	case types.UnitMonth:
		n = int64(f.month)
	case types.UnitQuarter:
		n = int64(f.month+2) / 3
	case types.UnitYear, types.UnitCentury, types.UnitMillennium:
		n = yearsCounted(f.year, int64(unit.Length().Months/12))
	case types.UnitDecade:
		n = types.FloorDiv(int64(f.year), 10)
	case types.UnitDayOfWeek:
		n = int64(types.WeekdayOf(f.days))
	case types.UnitISODayOfWeek:
		n = isoWeekday(f.days)
	case types.UnitDayOfYear:
		n = f.dayOfYear()
	case types.UnitISOYear:
		year, _ := f.isoWeek()
		n = yearsCounted(year, 1)
	case types.UnitJulian:
		n = f.days - types.JulianEpoch
	default:
		return types.Decimal{}, false
	}
	return types.DecimalFromInt(n), true
}

func extractFromInterval(unit types.TimeUnit, d types.Duration) (types.Decimal, bool) {
	months := int64(d.Months)
	switch unit {
	case types.UnitDay:
		return types.DecimalFromInt(int64(d.Days)), true
	case types.UnitMonth:
		return types.DecimalFromInt(months % 12), true
	case types.UnitQuarter:
		return types.DecimalFromInt(months%12/3 + 1), true
	case types.UnitYear, types.UnitDecade, types.UnitCentury, types.UnitMillennium:
		return types.DecimalFromInt(months / int64(unit.Length().Months)), true
	case types.UnitEpoch:
		const secondsPerDay = types.MicrosPerDay / types.MicrosPerSecond
		seconds := months/12*(365.25*secondsPerDay) + (months%12*types.DaysPerMonth+int64(d.Days))*secondsPerDay
		return types.DecimalFromInt(seconds).Add(types.NewDecimal(d.Micros, 6)), true
	}
	return extractFromClock(unit, d.Micros)
}

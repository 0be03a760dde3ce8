package builtin

import (
	"time"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	timetz := types.TimeTZ
	DefineCast(timetz, types.Time, Assignment, func(_ *Call, args []types.Value) (types.Value, error) {
		clock, _ := args[0].TimeTZ()
		return types.NewInt(clock), nil
	})
	DefineCast(types.Time, timetz, Implicit, func(c *Call, args []types.Value) (types.Value, error) {
		zone := c.Env.Style.Location()
		today := timestampToDate(types.ToLocal(c.Env.Style.Now.UnixMicro(), zone))*types.MicrosPerDay + args[0].Int()
		return types.NewTimeTZ(args[0].Int(), today-types.FromLocal(today, zone)), nil
	}).AsStable(UsesStyle | UsesClock)
	DefineCast(types.TimestampTZ, timetz, Assignment, func(c *Call, args []types.Value) (types.Value, error) {
		if !types.IsFinite(args[0].Int()) {
			return types.Null, nil
		}
		return timeTZAt(args[0].Int(), types.OffsetAt(args[0].Int(), c.Env.Style.Location())), nil
	}).AsStable(UsesStyle)
	Define("timezone", timetz, timeTZInZone, types.Text, timetz).AsStable(UsesStyle | UsesClock)
	Define("timezone", timetz, timeTZInZone, types.Interval, timetz)

	shift := func(sign int64) Body {
		return func(_ *Call, args []types.Value) (types.Value, error) {
			clock, offset := args[0].TimeTZ()
			return timeTZAt(clock-offset+sign*(args[1].Duration().Micros%types.MicrosPerDay), offset), nil
		}
	}
	DefineOperator("+", timetz, shift(1), timetz, types.Interval)
	DefineOperator("+", timetz, commuted(shift(1)), types.Interval, timetz)
	DefineOperator("-", timetz, shift(-1), timetz, types.Interval)
	DefineOperator("+", types.TimestampTZ, timeTZOnDate, types.Date, timetz).Alias("timestamptz")
	DefineOperator("+", types.TimestampTZ, commuted(timeTZOnDate), timetz, types.Date)
	Define("timestamptz", types.TimestampTZ, func(c *Call, args []types.Value) (types.Value, error) {
		local, err := timeTZOnDate(c, []types.Value{args[0], types.NewTimeTZ(args[1].Int(), 0)})
		return timestampResult(types.FromLocal(local.Int(), c.Env.Style.Location()), err)
	}, types.Date, types.Time).AsStable(UsesStyle)
	Define("overlaps", types.Bool, timeOverlaps, timetz, timetz, timetz, timetz).WithNulls()
}

// timeTZAt is the time of day at an instant, that many microseconds east of UTC.
func timeTZAt(instant, offset int64) types.Value {
	return types.NewTimeTZ(types.FloorMod(instant+offset, types.MicrosPerDay), offset)
}

// timeTZInZone takes the offset that the zone has now.
func timeTZInZone(c *Call, args []types.Value) (types.Value, error) {
	zone, err := timeZoneArgument(c, args[0])
	if err != nil {
		return types.Null, err
	}
	clock, offset := args[1].TimeTZ()
	wanted := types.OffsetAt(c.Env.Style.Now.UnixMicro(), zone)
	if max(wanted, -wanted) > types.MaxTimeTZOffset {
		return types.Null, sqlerr.New(sqlerr.InvalidTimeZoneDisplacementValue, "time zone displacement out of range")
	}
	return timeTZAt(clock-offset, wanted), nil
}

func timeTZOnDate(_ *Call, args []types.Value) (types.Value, error) {
	midnight, err := dateToTimestamp(args[0].Int())
	if err != nil {
		return types.Null, err
	}
	clock, offset := args[1].TimeTZ()
	return timestampResult(timeShift(midnight, types.Duration{Micros: clock - offset}, false, time.UTC))
}

func extractFromTimeTZ(unit types.TimeUnit, v types.Value) (types.Decimal, bool) {
	switch clock, offset := v.TimeTZ(); {
	case unit == types.UnitEpoch:
		return types.NewDecimal(clock-offset, 6), true
	case unit >= types.UnitZone:
		return extractFromOffset(unit, offset), true
	default:
		return extractFromClock(unit, clock)
	}
}

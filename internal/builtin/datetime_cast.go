package builtin

import (
	"time"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

var timestampTypes = []types.Type{types.Timestamp, types.TimestampTZ}

// timeZoneOf returns the zone in which a value of type t has its calendar fields.
func timeZoneOf(c *Call, t types.Type) *time.Location {
	if t.Is(types.TimestampTZ) {
		return c.Env.Style.Location()
	}
	return time.UTC
}

// stableIfZoned marks f as depending on the connection's zone if t does.
func (f *Function) stableIfZoned(t types.Type) *Function {
	if t.Is(types.TimestampTZ) {
		return f.AsStable(UsesStyle)
	}
	return f
}

func timestampResult(ts int64, err error) (types.Value, error) {
	if err == nil && types.IsFinite(ts) && !types.ValidTimestamp(ts) {
		err = types.ErrTimestampRange()
	}
	return types.NewInt(ts), err
}

func intervalResult(d types.Duration, err error) (types.Value, error) { return types.NewObject(d), err }

func dateToTimestamp(days int64) (int64, error) {
	if !types.IsFinite(days) {
		return days, nil
	}
	ts, err := types.TimestampAt(days, 0)
	if err != nil {
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "date out of range for timestamp")
	}
	return ts, nil
}

func timestampToDate(ts int64) int64 {
	if !types.IsFinite(ts) {
		return ts
	}
	return types.FloorDiv(ts, types.MicrosPerDay)
}

func init() {
	for _, t := range timestampTypes {
		DefineCast(types.Date, t, Implicit, func(c *Call, args []types.Value) (types.Value, error) {
			ts, err := dateToTimestamp(args[0].Int())
			return timestampResult(types.FromLocal(ts, timeZoneOf(c, t)), err)
		}).stableIfZoned(t)
		DefineCast(t, types.Date, Assignment, func(c *Call, args []types.Value) (types.Value, error) {
			return types.NewInt(timestampToDate(types.ToLocal(args[0].Int(), timeZoneOf(c, t)))), nil
		}).stableIfZoned(t)
		DefineCast(t, types.Time, Assignment, func(c *Call, args []types.Value) (types.Value, error) {
			if !types.IsFinite(args[0].Int()) {
				return types.Null, nil
			}
			return timeOfDayResult(types.ToLocal(args[0].Int(), timeZoneOf(c, t)))
		}).stableIfZoned(t)
	}
	DefineCast(types.Timestamp, types.TimestampTZ, Implicit, func(c *Call, args []types.Value) (types.Value, error) {
		return timestampResult(types.FromLocal(args[0].Int(), c.Env.Style.Location()), nil)
	}).AsStable(UsesStyle)
	DefineCast(types.TimestampTZ, types.Timestamp, Assignment, func(c *Call, args []types.Value) (types.Value, error) {
		return timestampResult(types.ToLocal(args[0].Int(), c.Env.Style.Location()), nil)
	}).AsStable(UsesStyle)
	DefineCast(types.Time, types.Interval, Implicit, func(_ *Call, args []types.Value) (types.Value, error) {
		return types.NewObject(types.Duration{Micros: args[0].Int()}), nil
	})
	DefineCast(types.Interval, types.Time, Assignment, func(_ *Call, args []types.Value) (types.Value, error) {
		return timeOfDayResult(args[0].Duration().Micros)
	})

	for _, zone := range []types.Type{types.Text, types.Interval} {
		Define("timezone", types.Timestamp, timeZoneBody(types.ToLocal), zone, types.TimestampTZ).WithShape(ToLocal)
		Define("timezone", types.TimestampTZ, timeZoneBody(types.FromLocal), zone, types.Timestamp).WithShape(FromLocal)
	}
}

func timeOfDayResult(micros int64) (types.Value, error) {
	return types.NewInt(types.FloorMod(micros, types.MicrosPerDay)), nil
}

// timeZoneMemo is the zone that a call last named.
type timeZoneMemo struct {
	name types.Value
	zone *time.Location
}

func timeZoneArgument(c *Call, name types.Value) (*time.Location, error) {
	if memo, ok := c.Memo.(*timeZoneMemo); ok && memo.name == name {
		return memo.zone, nil
	}
	zone, err := lookupTimeZone(name)
	if err == nil {
		c.Memo = &timeZoneMemo{name: name, zone: zone}
	}
	return zone, err
}

// lookupTimeZone takes a zone's name, or an interval east of UTC.
func lookupTimeZone(name types.Value) (*time.Location, error) {
	if name.Rep() == types.RepString {
		return types.LookupZone(name.Str())
	}
	offset := name.Duration()
	if offset.Months != 0 || offset.Days != 0 {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, `interval time zone "%s" must not include months or days`, offset)
	}
	return time.FixedZone("", int(int32(offset.Micros/types.MicrosPerSecond))), nil
}

func timeZoneBody(convert func(int64, *time.Location) int64) Body {
	return func(c *Call, args []types.Value) (types.Value, error) {
		zone, err := timeZoneArgument(c, args[0])
		if err != nil {
			return types.Null, err
		}
		return timestampResult(convert(args[1].Int(), zone), nil)
	}
}

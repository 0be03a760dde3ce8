package builtin

import (
	"math"
	"strings"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	integer, zero := types.Int4, types.NewInt(0)
	Define("make_date", types.Date, func(_ *Call, args []types.Value) (types.Value, error) {
		days, err := makeDate(args)
		return types.NewInt(days), err
	}, integer, integer, integer).WithNames("year", "month", "day")
	Define("make_time", types.Time, func(_ *Call, args []types.Value) (types.Value, error) {
		micros, err := makeTime(args)
		return types.NewInt(micros), err
	}, integer, integer, types.Float8).WithNames("hour", "min", "sec")

	parts := []types.Type{integer, integer, integer, integer, integer, types.Float8, types.Text}
	names := []string{"year", "month", "mday", "hour", "min", "sec", "timezone"}
	Define("make_timestamp", types.Timestamp, makeTimestamp, parts[:6]...).WithNames(names[:6]...)
	Define("make_timestamptz", types.TimestampTZ, makeTimestamp, parts[:6]...).WithNames(names[:6]...).AsStable(UsesStyle)
	Define("make_timestamptz", types.TimestampTZ, makeTimestamp, parts...).WithNames(names...)

	Define("make_interval", types.Interval, makeInterval, integer, integer, integer, integer, integer, integer, types.Float8).
		WithNames("years", "months", "weeks", "days", "hours", "mins", "secs").
		WithDefaults(zero, zero, zero, zero, zero, zero, types.NewFloat(0))
	Define("to_timestamp", types.TimestampTZ, timestampFromEpoch, types.Float8).WithShape(Rising)
}

func makeDate(args []types.Value) (int64, error) {
	written, month, day := int(args[0].Int()), int(args[1].Int()), int(args[2].Int())
	year := written
	if year < 0 {
		year++
	}
	if written == 0 || month < 1 || month > 12 || day < 1 || day > types.DaysInMonth(year, month) {
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "date field value out of range: %d-%02d-%02d", written, month, day)
	}
	days := types.DaysFromCivil(year, month, day)
	if !types.ValidDate(days) {
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "date out of range: %d-%02d-%02d", written, month, day)
	}
	return days, nil
}

func makeTime(args []types.Value) (int64, error) {
	hour, minute, second := args[0].Int(), args[1].Int(), args[2].Float()
	micros := hour*types.MicrosPerHour + minute*types.MicrosPerMinute + int64(math.RoundToEven(second*types.MicrosPerSecond))
	if hour >= 0 && hour <= 24 && minute >= 0 && minute < 60 && second >= 0 && second <= 60 && micros <= types.MicrosPerDay {
		return micros, nil
	}
	return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "time field value out of range: %d:%02d:%02g", hour, minute, second)
}

func makeTimestamp(c *Call, args []types.Value) (types.Value, error) {
	days, err := makeDate(args)
	if err != nil {
		return types.Null, err
	}
	micros, err := makeTime(args[3:])
	if err != nil {
		return types.Null, err
	}
	local, err := types.TimestampAt(days, micros)
	if err != nil || len(args) == 6 {
		return timestampResult(types.FromLocal(local, timeZoneOf(c, c.ResultType)), err)
	}
	// Here alone, a zone such as +02 is east of Greenwich.
	if name := args[6].Str(); strings.HasPrefix(name, "+") || strings.HasPrefix(name, "-") {
		epoch, err := types.ParseInt(types.TimestampTZ, "1970-01-01 00:00:00"+name, nil)
		if err != nil {
			return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, `numeric time zone "%s" out of range`, name)
		}
		return timestampResult(local+epoch, nil)
	}
	if name := args[6].Str(); name != "" && name[0] >= '0' && name[0] <= '9' {
		return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, `invalid input syntax for type numeric time zone: "%s"`, name).
			WithHint(`Numeric time zones must have "-" or "+" as first character.`)
	}
	zone, err := timeZoneArgument(c, args[6])
	if err != nil {
		return types.Null, err
	}
	return timestampResult(types.FromLocal(local, zone), nil)
}

func makeInterval(_ *Call, args []types.Value) (types.Value, error) {
	d, err := types.NewDuration(args[0].Int()*12+args[1].Int(), args[2].Int()*7+args[3].Int(),
		args[4].Int()*types.MicrosPerHour+args[5].Int()*types.MicrosPerMinute)
	micros := math.RoundToEven(args[6].Float() * types.MicrosPerSecond)
	if err != nil || !fitsInt64(micros) {
		return types.Null, types.ErrIntervalRange()
	}
	return intervalResult(d.Add(types.Duration{Micros: int64(micros)}))
}

func timestampFromEpoch(_ *Call, args []types.Value) (types.Value, error) {
	seconds := args[0].Float()
	// PostgreSQL rounds after moving to its own epoch.
	micros := math.RoundToEven((seconds - types.Epoch2000/types.MicrosPerSecond) * types.MicrosPerSecond)
	switch {
	case math.IsNaN(seconds):
		return types.Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "timestamp cannot be NaN")
	case math.IsInf(seconds, 1):
		return types.NewInt(types.Infinity), nil
	case math.IsInf(seconds, -1):
		return types.NewInt(types.NegativeInfinity), nil
	case !fitsInt64(micros) || !types.ValidTimestamp(int64(micros)+types.Epoch2000):
		return types.Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, `timestamp out of range: "%.6g"`, seconds)
	}
	return types.NewInt(int64(micros) + types.Epoch2000), nil
}

package builtin

import (
	"math"
	"time"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

func init() {
	defineDateArithmetic()
	defineTimeOfDayArithmetic()
	for _, t := range timestampTypes {
		defineTimeSum(t, timeShiftBody(false), t, types.Interval).stableIfZoned(t).WithKernel(timeShiftKernel(false))
		DefineOperator("-", t, timeShiftBody(true), t, types.Interval).WithShape(Difference).stableIfZoned(t).WithKernel(timeShiftKernel(true))
		DefineOperator("-", types.Interval, subtractTimestamps, t, t).WithShape(Difference)
		Define("age", types.Interval, func(c *Call, args []types.Value) (types.Value, error) {
			return timeAge(args[0].Int(), args[1].Int(), timeZoneOf(c, t))
		}, t, t).stableIfZoned(t)
		Define("age", types.Interval, func(c *Call, args []types.Value) (types.Value, error) {
			zone, midnight := timeZoneOf(c, t), timestampToDate(timeNowLocal(c))*types.MicrosPerDay
			return timeAge(types.FromLocal(midnight, zone), args[0].Int(), zone)
		}, t).AsStable(UsesStyle | UsesClock)
		DefineSet("generate_series", t, timestampSeries, t, t, types.Interval).stableIfZoned(t)
	}
	for _, t := range []types.Type{types.Time, types.Timestamp, types.TimestampTZ} {
		for _, firstEnd := range []types.Type{t, types.Interval} {
			for _, secondEnd := range []types.Type{t, types.Interval} {
				Define("overlaps", types.Bool, timeOverlaps, t, firstEnd, t, secondEnd).WithNulls().stableIfZoned(t)
			}
		}
	}
	for _, t := range []types.Type{types.Date, types.Timestamp, types.TimestampTZ, types.Interval} {
		Define("isfinite", types.Bool, func(_ *Call, args []types.Value) (types.Value, error) {
			return types.NewBool(types.IsFinite(args[0].Int())), nil
		}, t)
	}
}

// defineTimeSum registers left + right, which it returns, and right + left.
func defineTimeSum(result types.Type, body Body, left, right types.Type) *Function {
	DefineOperator("+", result, commuted(body), right, left).WithShape(Sum).stableIfZoned(result)
	return DefineOperator("+", result, body, left, right).WithShape(Sum)
}

func commuted(body Body) Body {
	return func(c *Call, args []types.Value) (types.Value, error) {
		return body(c, []types.Value{args[1], args[0]})
	}
}

func defineDateArithmetic() {
	moveDate := func(sign int64) Body {
		return func(_ *Call, args []types.Value) (types.Value, error) {
			if !types.IsFinite(args[0].Int()) {
				return args[0], nil
			}
			days := args[0].Int() + sign*args[1].Int()
			if !types.ValidDate(days) {
				return types.Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "date out of range")
			}
			return types.NewInt(days), nil
		}
	}
	fromMidnight := func(subtract bool) Body {
		return func(_ *Call, args []types.Value) (types.Value, error) {
			ts, err := dateToTimestamp(args[0].Int())
			if err != nil {
				return types.Null, err
			}
			if args[1].Rep() == types.RepInt {
				return timestampResult(timeShift(ts, types.Duration{Micros: args[1].Int()}, subtract, time.UTC))
			}
			return timestampResult(timeShift(ts, args[1].Duration(), subtract, time.UTC))
		}
	}
	defineTimeSum(types.Date, moveDate(1), types.Date, types.Int4)
	defineTimeSum(types.Timestamp, fromMidnight(false), types.Date, types.Interval)
	defineTimeSum(types.Timestamp, fromMidnight(false), types.Date, types.Time)
	DefineOperator("-", types.Date, moveDate(-1), types.Date, types.Int4).WithShape(Difference)
	DefineOperator("-", types.Timestamp, fromMidnight(true), types.Date, types.Interval).WithShape(Difference)
	DefineOperator("-", types.Int4, func(_ *Call, args []types.Value) (types.Value, error) {
		if !types.IsFinite(args[0].Int()) || !types.IsFinite(args[1].Int()) {
			return types.Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "cannot subtract infinite dates")
		}
		return types.NewInt(args[0].Int() - args[1].Int()), nil
	}, types.Date, types.Date).WithShape(Difference)
}

func defineTimeOfDayArithmetic() {
	moveClock := func(sign int64) Body {
		return func(_ *Call, args []types.Value) (types.Value, error) {
			return timeOfDayResult(args[0].Int() + sign*(args[1].Duration().Micros%types.MicrosPerDay))
		}
	}
	defineTimeSum(types.Time, moveClock(1), types.Time, types.Interval)
	DefineOperator("-", types.Time, moveClock(-1), types.Time, types.Interval).WithShape(Difference)
	DefineOperator("-", types.Interval, func(_ *Call, args []types.Value) (types.Value, error) {
		return types.NewObject(types.Duration{Micros: args[0].Int() - args[1].Int()}), nil
	}, types.Time, types.Time).WithShape(Difference)
}

func timeShift(ts int64, by types.Duration, subtract bool, zone *time.Location) (int64, error) {
	if subtract {
		var err error
		if by, err = by.Neg(); err != nil {
			return 0, err
		}
	}
	return by.AddTo(ts, zone)
}

func timeShiftBody(subtract bool) Body {
	return func(c *Call, args []types.Value) (types.Value, error) {
		return timestampResult(timeShift(args[0].Int(), args[1].Duration(), subtract, timeZoneOf(c, c.ResultType)))
	}
}

func timeShiftKernel(subtract bool) Kernel {
	return timeRunKernel(0, func(c *Call, args []types.Value, in, out *vector.Vector) error {
		by, zone := args[1].Duration(), timeZoneOf(c, c.ResultType)
		micros, fixed := by.ApproximateMicros()
		fixed = fixed && by.Months == 0 && (by.Days == 0 || zone == time.UTC) && micros != math.MinInt64
		if subtract {
			micros = -micros
		}
		for i, ts := range in.Ints {
			sum := ts + micros
			if fixed && (sum > ts) == (micros > 0) && types.ValidTimestamp(ts) && types.ValidTimestamp(sum) || out.IsNull(i) {
				out.Ints[i] = sum
				continue
			}
			var err error
			if out.Ints[i], err = timeShift(ts, by, subtract, zone); err != nil {
				return err
			}
		}
		return nil
	})
}

// timeRunKernel makes a kernel of a function over the column of times at that
// position. It calls run for each stretch of rows in which the other arguments,
// which nearly always are constants, stay the same.
func timeRunKernel(position int, run func(c *Call, args []types.Value, in, out *vector.Vector) error) Kernel {
	return func(c *Call, columns []*vector.Vector, out *vector.Vector) error {
		args := make([]types.Value, len(columns))
		for start, rows := 0, out.Len(); start < rows; {
			if out.IsNull(start) {
				start++
				continue
			}
			end := rows
			for i, column := range columns {
				if args[i] = column.Value(start); i != position && (c.Uniform == nil || !c.Uniform[i]) {
					end = timeRunEnd(column, start, end)
				}
			}
			if err := run(c, args, columns[position].Slice(start, end), out.Slice(start, end)); err != nil {
				return err
			}
			start = end
		}
		return nil
	}
}

// timeRunEnd returns the first row before limit that differs from row start.
func timeRunEnd(column *vector.Vector, start, limit int) int {
	switch {
	case len(column.Ints) > 0:
		return start + timeRunLength(column.Ints[start:limit])
	case len(column.Strings) > 0:
		return start + timeRunLength(column.Strings[start:limit])
	}
	first := column.Value(start).Duration()
	for i, object := range column.Objects[start:limit] {
		if d, ok := object.(types.Duration); !ok || d != first {
			return start + i
		}
	}
	return limit
}

func timeRunLength[T comparable](values []T) int {
	for i, v := range values {
		if v != values[0] {
			return i
		}
	}
	return len(values)
}

func subtractTimestamps(_ *Call, args []types.Value) (types.Value, error) {
	a, b := args[0].Int(), args[1].Int()
	if !types.IsFinite(a) || !types.IsFinite(b) {
		return types.Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "cannot subtract infinite timestamps")
	}
	if (a-b < 0) != (a < b) {
		return types.Null, types.ErrIntervalRange()
	}
	return intervalResult(justifyHours(types.Duration{Micros: a - b}))
}

// timeAge subtracts field by field, borrowing the length of the earlier date's month.
func timeAge(a, b int64, zone *time.Location) (types.Value, error) {
	if !types.IsFinite(a) || !types.IsFinite(b) {
		return types.Null, types.ErrTimestampRange()
	}
	later, earlier := splitTimestamp(max(a, b), zone), splitTimestamp(min(a, b), zone)
	months := int64((later.year-earlier.year)*12 + later.month - earlier.month)
	days, micros := int64(later.day-earlier.day), later.micros-earlier.micros
	if micros < 0 {
		days, micros = days-1, micros+types.MicrosPerDay
	}
	for days < 0 {
		months, days = months-1, days+int64(types.DaysInMonth(earlier.year, earlier.month))
	}
	if a < b {
		months, days, micros = -months, -days, -micros
	}
	return intervalResult(types.NewDuration(months, days, micros))
}

func timestampSeries(c *Call, args []types.Value, emit func([]types.Value) error) error {
	step, stop, zone := args[2].Duration(), args[1].Int(), timeZoneOf(c, c.ResultType)
	sign := step.Sign()
	if sign == 0 {
		return sqlerr.New(sqlerr.InvalidParameterValue, "step size cannot equal zero")
	}
	row := make([]types.Value, 1)
	for ts := args[0].Int(); sign > 0 && ts <= stop || sign < 0 && ts >= stop; {
		row[0] = types.NewInt(ts)
		err := emit(row)
		if err == nil {
			ts, err = step.AddTo(ts, zone)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// timeOverlaps follows the SQL standard: periods are half open, their ends come in
// either order, and one NULL end still settles some cases.
func timeOverlaps(c *Call, args []types.Value) (types.Value, error) {
	var starts, ends [2]types.Value
	for i := range starts {
		start, end := args[2*i], args[2*i+1]
		switch {
		case end.Rep() != types.RepObject:
		case start.IsNull():
			end = types.Null
		case c.ArgTypes[0].Is(types.Time):
			end = types.NewInt(types.FloorMod(start.Int()+end.Duration().Micros%types.MicrosPerDay, types.MicrosPerDay))
		default:
			ts, err := end.Duration().AddTo(start.Int(), timeZoneOf(c, c.ArgTypes[0]))
			if err != nil {
				return types.Null, err
			}
			end = types.NewInt(ts)
		}
		// NULL sorts last, so a known time becomes the start.
		if starts[i], ends[i] = start, end; types.Compare(start, end) > 0 {
			starts[i], ends[i] = end, start
		}
	}
	first, second := 0, 1
	if types.Compare(starts[0], starts[1]) > 0 {
		first, second = 1, 0
	}
	switch {
	case starts[second].IsNull() || ends[first].IsNull():
		return types.Null, nil
	case starts[first] != starts[second] && starts[second].Int() < ends[first].Int():
		return types.NewBool(true), nil
	case ends[second].IsNull():
		return types.Null, nil
	}
	return types.NewBool(starts[first] == starts[second]), nil
}

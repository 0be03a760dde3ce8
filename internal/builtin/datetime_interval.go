package builtin

import (
	"math"

	"lacuna/internal/types"
)

func init() {
	DefineOperator("+", types.Interval, func(_ *Call, args []types.Value) (types.Value, error) {
		return intervalResult(args[0].Duration().Add(args[1].Duration()))
	}, types.Interval, types.Interval).WithShape(Sum)
	DefineOperator("-", types.Interval, func(_ *Call, args []types.Value) (types.Value, error) {
		negated, err := args[1].Duration().Neg()
		if err != nil {
			return types.Null, err
		}
		return intervalResult(args[0].Duration().Add(negated))
	}, types.Interval, types.Interval).WithShape(Difference)
	DefineOperator("-", types.Interval, intervalBody(types.Duration.Neg), types.Interval).WithShape(Falling)

	multiply := func(_ *Call, args []types.Value) (types.Value, error) {
		factor := args[1].Float()
		return intervalResult(scaleInterval(args[0].Duration(), func(n float64) float64 { return n * factor }))
	}
	DefineOperator("*", types.Interval, multiply, types.Interval, types.Float8)
	DefineOperator("*", types.Interval, commuted(multiply), types.Float8, types.Interval)
	DefineOperator("/", types.Interval, func(_ *Call, args []types.Value) (types.Value, error) {
		return intervalResult(divideInterval(args[0].Duration(), args[1].Float()))
	}, types.Interval, types.Float8)

	Define("justify_hours", types.Interval, intervalBody(justifyHours), types.Interval)
	Define("justify_days", types.Interval, intervalBody(justifyDays), types.Interval)
	Define("justify_interval", types.Interval, intervalBody(justifyInterval), types.Interval)
}

func intervalBody(f func(types.Duration) (types.Duration, error)) Body {
	return func(_ *Call, args []types.Value) (types.Value, error) { return intervalResult(f(args[0].Duration())) }
}

func divideInterval(d types.Duration, divisor float64) (types.Duration, error) {
	if divisor == 0 {
		return d, divisionByZero()
	}
	return scaleInterval(d, func(n float64) float64 { return n / divisor })
}

// scaleInterval scales each field. A fraction of a month spills into days, and one
// of a day into time; nothing is carried upwards.
func scaleInterval(d types.Duration, scale func(float64) float64) (types.Duration, error) {
	const secondsPerDay = types.MicrosPerDay / types.MicrosPerSecond
	sixPlaces := func(x float64) float64 { return math.RoundToEven(x*1e6) / 1e6 }
	months, partMonth := math.Modf(scale(float64(d.Months)))
	days, partDay := math.Modf(scale(float64(d.Days)))
	spilledDays, spilledPartDay := math.Modf(sixPlaces(partMonth * types.DaysPerMonth))
	seconds := sixPlaces((partDay + spilledPartDay) * secondsPerDay)
	carriedDays := math.Trunc(seconds / secondsPerDay)
	seconds -= carriedDays * secondsPerDay
	micros := math.RoundToEven(scale(float64(d.Micros)) + seconds*types.MicrosPerSecond)
	if !fitsInt64(months) || !fitsInt64(days) || !fitsInt64(micros) {
		return d, types.ErrIntervalRange()
	}
	return types.NewDuration(int64(months), int64(days+spilledDays+carriedDays), int64(micros))
}

// intervalCarry moves whole units from small to large, and leaves both with one sign.
func intervalCarry(large, small, unit int64) (int64, int64) {
	large, small = large+small/unit, small%unit
	switch {
	case large > 0 && small < 0:
		return large - 1, small + unit
	case large < 0 && small > 0:
		return large + 1, small - unit
	}
	return large, small
}

func justifyHours(d types.Duration) (types.Duration, error) {
	days, micros := intervalCarry(int64(d.Days), d.Micros, types.MicrosPerDay)
	return types.NewDuration(int64(d.Months), days, micros)
}

func justifyDays(d types.Duration) (types.Duration, error) {
	months, days := intervalCarry(int64(d.Months), int64(d.Days), types.DaysPerMonth)
	return types.NewDuration(months, days, d.Micros)
}

func justifyInterval(d types.Duration) (types.Duration, error) {
	days, micros := intervalCarry(int64(d.Months)*types.DaysPerMonth+int64(d.Days), d.Micros, types.MicrosPerDay)
	return types.NewDuration(days/types.DaysPerMonth, days%types.DaysPerMonth, micros)
}

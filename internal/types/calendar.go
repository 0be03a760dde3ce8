package types

import (
	"math"
	"time"

	"lacuna/internal/sqlerr"
)

// Lengths of time, in microseconds.
const (
	MicrosPerSecond = 1_000_000
	MicrosPerMinute = 60 * MicrosPerSecond
	MicrosPerHour   = 60 * MicrosPerMinute
	MicrosPerDay    = 24 * MicrosPerHour
)

// The infinite dates and timestamps.
const (
	Infinity         = math.MaxInt64
	NegativeInfinity = math.MinInt64
)

// Landmarks of the calendar, in days since 1970.
const (
	epoch2000Days = 10957
	// JulianEpoch is 4714-11-24 BC, the first date.
	JulianEpoch = -2440588
	endDate     = 2145042906 // 5874898-01-01
	// PostgreSQL's timestamps run 30 years further, as they count from 2000.
	endTimestampDay = 106751983 // 294247-01-02
)

// Epoch2000 is the timestamp from which PostgreSQL's binary forms count.
const Epoch2000 = epoch2000Days * MicrosPerDay

// IsFinite reports whether a date or timestamp is neither infinity.
func IsFinite(n int64) bool { return n != Infinity && n != NegativeInfinity }

// ValidDate reports whether a number of days is a finite date.
func ValidDate(days int64) bool { return days >= JulianEpoch && days < endDate }

// ValidTimestamp reports whether a number of microseconds is a finite timestamp.
func ValidTimestamp(micros int64) bool {
	return micros >= JulianEpoch*MicrosPerDay && micros < endTimestampDay*MicrosPerDay
}

// TimestampAt returns the timestamp that many microseconds after the start of a day.
func TimestampAt(days, micros int64) (int64, error) {
	start, ok := multiplyChecked(days, MicrosPerDay)
	if sum, fits := addChecked(start, micros); ok && fits && ValidTimestamp(sum) {
		return sum, nil
	}
	return 0, ErrTimestampRange()
}

// ErrTimestampRange is the error for a result that no timestamp can hold.
func ErrTimestampRange() error {
	return sqlerr.New(sqlerr.DatetimeFieldOverflow, "timestamp out of range")
}

// FloorDiv divides by a positive number, rounding down.
func FloorDiv(n, divisor int64) int64 {
	quotient := n / divisor
	if n%divisor < 0 {
		quotient--
	}
	return quotient
}

// FloorMod is the remainder of FloorDiv, which is never negative.
func FloorMod(n, divisor int64) int64 {
	rest := n % divisor
	if rest < 0 {
		rest += divisor
	}
	return rest
}

// The two conversions below count years from March, so that the leap day ends a
// year, and in eras of 400 years, after which the Gregorian calendar repeats.
const (
	daysPerEra     = 146097
	marchYear0Days = -719468
)

// DaysFromCivil returns the date of a day of the Gregorian calendar. Year 0 is 1 BC.
func DaysFromCivil(year, month, day int) int64 {
	if month <= 2 {
		year--
		month += 12
	}
	era := FloorDiv(int64(year), 400)
	yearOfEra := int64(year) - era*400
	dayOfYear := int64((153*(month-3)+2)/5 + day - 1)
	return era*daysPerEra + yearOfEra*365 + yearOfEra/4 - yearOfEra/100 + dayOfYear + marchYear0Days
}

// CivilFromDays is the inverse of DaysFromCivil.
func CivilFromDays(days int64) (year, month, day int) {
	era := FloorDiv(days-marchYear0Days, daysPerEra)
	dayOfEra := uint32(days - marchYear0Days - era*daysPerEra)
	yearOfEra := (dayOfEra - dayOfEra/1460 + dayOfEra/36524 - dayOfEra/146096) / 365
	dayOfYear := dayOfEra - (365*yearOfEra + yearOfEra/4 - yearOfEra/100)
	fromMarch := (5*dayOfYear + 2) / 153
	year, month, day = int(era)*400+int(yearOfEra), int(fromMarch)+3, int(dayOfYear-(153*fromMarch+2)/5)+1
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

// DaysInMonth returns the length of a month, numbered from 1.
func DaysInMonth(year, month int) int {
	if month != 2 {
		return 30 + (month+month/8)%2
	}
	if year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return 28
}

// WeekdayOf returns the day of the week of a date.
func WeekdayOf(days int64) time.Weekday { return time.Weekday(FloorMod(days+int64(time.Thursday), 7)) }

package types

import (
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"lacuna/internal/sqlerr"
)

// DaysPerMonth is a month's length where intervals are compared or scaled.
const DaysPerMonth = 30

// Duration is an interval. Months and days are calendar units, so they are kept apart.
type Duration struct {
	Months, Days int32
	Micros       int64
}

// Duration returns an interval.
func (v Value) Duration() Duration { return v.object.(Duration) }

// ErrIntervalRange is the error for a result that no interval can hold.
func ErrIntervalRange() error {
	return sqlerr.New(sqlerr.DatetimeFieldOverflow, "interval out of range")
}

// NewDuration checks that months and days fit an interval.
func NewDuration(months, days, micros int64) (Duration, error) {
	if int64(int32(months)) != months || int64(int32(days)) != days {
		return Duration{}, ErrIntervalRange()
	}
	return Duration{Months: int32(months), Days: int32(days), Micros: micros}, nil
}

// span is d's length with months of 30 days and days of 24 hours.
func (d Duration) span() (days, micros int64) {
	days = int64(d.Months)*DaysPerMonth + int64(d.Days) + FloorDiv(d.Micros, MicrosPerDay)
	return days, FloorMod(d.Micros, MicrosPerDay)
}

// ApproximateMicros returns d's length with months of 30 days and days of 24
// hours, and whether that fits.
func (d Duration) ApproximateMicros() (int64, bool) {
	whole, ok := multiplyChecked(int64(d.Months)*DaysPerMonth+int64(d.Days), MicrosPerDay)
	sum, fits := addChecked(whole, d.Micros)
	return sum, ok && fits
}

// Sign returns -1, 0 or 1 as d compares with the empty interval.
func (d Duration) Sign() int {
	days, micros := d.span()
	return cmp.Or(cmp.Compare(days, 0), cmp.Compare(micros, 0))
}

// Compare implements Object.
func (d Duration) Compare(other Object) int {
	days, micros := d.span()
	otherDays, otherMicros := other.(Duration).span()
	return cmp.Or(cmp.Compare(days, otherDays), cmp.Compare(micros, otherMicros))
}

// AppendKey implements Object.
func (d Duration) AppendKey(key []byte) []byte {
	days, micros := d.span()
	return binary.AppendVarint(binary.AppendVarint(key, days), micros)
}

// Add returns d + e.
func (d Duration) Add(e Duration) (Duration, error) {
	micros, ok := addChecked(d.Micros, e.Micros)
	if !ok {
		return Duration{}, ErrIntervalRange()
	}
	return NewDuration(int64(d.Months)+int64(e.Months), int64(d.Days)+int64(e.Days), micros)
}

// Neg returns -d.
func (d Duration) Neg() (Duration, error) {
	if d.Micros == math.MinInt64 {
		return Duration{}, ErrIntervalRange()
	}
	return NewDuration(-int64(d.Months), -int64(d.Days), -d.Micros)
}

// AddTo returns the timestamp d after ts. Months and days move the clock on the
// wall in zone, which is time.UTC for a timestamp without time zone.
func (d Duration) AddTo(ts int64, zone *time.Location) (int64, error) {
	if !IsFinite(ts) {
		return ts, nil
	}
	var err error
	if d.Months != 0 {
		if ts, err = moveDate(ts, zone, func(days int64) int64 { return AddMonths(days, int64(d.Months)) }); err != nil {
			return 0, err
		}
	}
	if d.Days != 0 {
		if ts, err = moveDate(ts, zone, func(days int64) int64 { return days + int64(d.Days) }); err != nil {
			return 0, err
		}
	}
	if sum, ok := addChecked(ts, d.Micros); ok && ValidTimestamp(sum) {
		return sum, nil
	}
	return 0, ErrTimestampRange()
}

func moveDate(ts int64, zone *time.Location, move func(days int64) int64) (int64, error) {
	local := ToLocal(ts, zone)
	moved, err := TimestampAt(move(FloorDiv(local, MicrosPerDay)), FloorMod(local, MicrosPerDay))
	return FromLocal(moved, zone), err
}

// AddMonths moves a date by whole months, stopping at the end of a shorter one.
func AddMonths(days, months int64) int64 {
	year, month, day := CivilFromDays(days)
	months += int64(year)*12 + int64(month) - 1
	year, month = int(FloorDiv(months, 12)), int(FloorMod(months, 12))+1
	return DaysFromCivil(year, month, min(day, DaysInMonth(year, month)))
}

// fit drops what is finer than the last of fields.
func (d Duration) fit(fields IntervalFields, precision int) Duration {
	switch {
	case fields&IntervalSecond != 0:
		d.Micros = roundMicros(d.Micros, precision)
	case fields&IntervalMinute != 0:
		d.Micros -= d.Micros % MicrosPerMinute
	case fields&IntervalHour != 0:
		d.Micros -= d.Micros % MicrosPerHour
	case fields&IntervalDay != 0:
		d.Micros = 0
	case fields&IntervalMonth != 0:
		d = Duration{Months: d.Months}
	default:
		d = Duration{Months: d.Months - d.Months%12}
	}
	return d
}

func (d Duration) String() string { return string(d.AppendText(nil)) }

// AppendText appends d in PostgreSQL's default IntervalStyle.
func (d Duration) AppendText(dst []byte) []byte {
	start, afterNegative := len(dst), false
	separate := func(n int64) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if afterNegative && n > 0 {
			dst = append(dst, '+')
		}
		afterNegative = n < 0
	}
	units := [...]string{" year", " mon", " day"}
	for i, n := range [...]int32{d.Months / 12, d.Months % 12, d.Days} {
		if n == 0 {
			continue
		}
		separate(int64(n))
		dst = append(strconv.AppendInt(dst, int64(n), 10), units[i]...)
		if n != 1 {
			dst = append(dst, 's')
		}
	}
	if d.Micros == 0 && len(dst) > start {
		return dst
	}
	separate(d.Micros)
	if d.Micros < 0 {
		dst = append(dst, '-')
	}
	return appendClock(dst, magnitude(d.Micros))
}

package types

import (
	"strconv"
	"time"
)

func appendTwoDigits(dst []byte, n uint64) []byte {
	return append(dst, byte('0'+n/10), byte('0'+n%10))
}

// appendClock appends hours, minutes, seconds and as much fraction as there is.
func appendClock(dst []byte, micros uint64) []byte {
	seconds, fraction := micros/MicrosPerSecond, micros%MicrosPerSecond
	if hours := seconds / 3600; hours < 100 {
		dst = appendTwoDigits(dst, hours)
	} else {
		dst = strconv.AppendUint(dst, hours, 10)
	}
	minute, second := 2*(uint32(seconds%3600)/60), 2*(uint32(seconds%3600)%60)
	dst = append(dst, ':', digitPairs[minute], digitPairs[minute+1], ':', digitPairs[second], digitPairs[second+1])
	if fraction == 0 {
		return dst
	}
	dst = appendTwoDigits(appendTwoDigits(appendTwoDigits(append(dst, '.'), fraction/10000), fraction/100%100), fraction%100)
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

// appendCivil appends a date, and returns the era that must end the whole value.
func appendCivil(dst []byte, days int64) (text []byte, era string) {
	year, month, day := CivilFromDays(days)
	year, era = yearAndEra(year)
	if year < 10000 {
		dst = appendTwoDigits(appendTwoDigits(dst, uint64(year/100)), uint64(year%100))
	} else {
		dst = strconv.AppendInt(dst, int64(year), 10)
	}
	dst = appendTwoDigits(append(dst, '-'), uint64(month))
	return appendTwoDigits(append(dst, '-'), uint64(day)), era
}

func appendInfinity(dst []byte, n int64) []byte {
	if n < 0 {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

func appendDate(dst []byte, days int64) []byte {
	if !IsFinite(days) {
		return appendInfinity(dst, days)
	}
	dst, era := appendCivil(dst, days)
	return append(dst, era...)
}

// AppendTimestamp appends a timestamptz as seen in zone, or a timestamp if zone is nil.
func AppendTimestamp(dst []byte, ts int64, zone *time.Location) []byte {
	return appendTimestamp(dst, ts, zone, false)
}

// AppendISOTimestamp is AppendTimestamp in the form that JSON uses, as 2026-01-01T00:00:05+00:00.
func AppendISOTimestamp(dst []byte, ts int64, zone *time.Location) []byte {
	return appendTimestamp(dst, ts, zone, true)
}

func appendTimestamp(dst []byte, ts int64, zone *time.Location, strictISO bool) []byte {
	if !IsFinite(ts) {
		return appendInfinity(dst, ts)
	}
	offset := OffsetAt(ts, zone)
	local := ts + offset
	days := FloorDiv(local, MicrosPerDay)
	dst, era := appendCivil(dst, days)
	separator := byte(' ')
	if strictISO {
		separator = 'T'
	}
	dst = appendClock(append(dst, separator), uint64(local-days*MicrosPerDay))
	if zone != nil {
		dst = AppendOffset(dst, offset, strictISO)
	}
	if era != "" {
		dst = append(dst, era...)
	}
	return dst
}

// TimestampPrinter prints many timestamps as AppendText does. It keeps the text of the last one's day, which the next mostly shares.
type TimestampPrinter struct {
	// The text before and after the clock is for the day that starts at a local midnight, under an offset.
	midnight, offset int64
	zone             *time.Location
	before, after    []byte
}

// Append appends a value of type t, which is timestamp or timestamptz.
func (p *TimestampPrinter) Append(dst []byte, t Type, ts int64, style *Style) []byte {
	if style.notation().Dates != DatesISO || !IsFinite(ts) {
		return AppendIntText(dst, t, ts, style)
	}
	var zone *time.Location
	if t.Is(TimestampTZ) {
		zone = style.Location()
	}
	offset := OffsetAt(ts, zone)
	local := ts + offset
	if local < p.midnight || uint64(local-p.midnight) >= MicrosPerDay || offset != p.offset || zone != p.zone || p.before == nil {
		days := FloorDiv(local, MicrosPerDay)
		date, era := appendCivil(p.before[:0], days)
		if p.midnight, p.offset, p.zone, p.before, p.after = days*MicrosPerDay, offset, zone, append(date, ' '), p.after[:0]; zone != nil {
			p.after = AppendOffset(p.after, offset, false)
		}
		p.after = append(p.after, era...)
	}
	return append(appendClock(append(dst, p.before...), uint64(local-p.midnight)), p.after...)
}

// AppendOffset appends microseconds east of UTC as +02, +05:30 or -00:01:15.
func AppendOffset(dst []byte, offset int64, alwaysMinutes bool) []byte {
	sign := byte('+')
	if offset < 0 {
		sign = '-'
	}
	seconds := magnitude(offset) / MicrosPerSecond
	dst = append(dst, sign)
	if seconds >= 100*3600 {
		dst = append(dst, '1')
	}
	dst = appendTwoDigits(dst, seconds/3600%100)
	if alwaysMinutes || seconds%3600 != 0 {
		dst = appendTwoDigits(append(dst, ':'), seconds/60%60)
	}
	if seconds%60 != 0 {
		dst = appendTwoDigits(append(dst, ':'), seconds%60)
	}
	return dst
}

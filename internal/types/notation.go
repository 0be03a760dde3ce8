package types

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// This file prints values in the notations other than the default.

func (n Notation) appendDate(dst []byte, days int64) []byte {
	if n.Dates == DatesISO || !IsFinite(days) {
		return appendDate(dst, days)
	}
	dst, era := n.appendCivil(dst, days)
	return append(dst, era...)
}

func yearAndEra(year int) (int, string) {
	if year <= 0 {
		return 1 - year, " BC"
	}
	return year, ""
}

func (n Notation) appendCivil(dst []byte, days int64) (text []byte, era string) {
	year, first, second := CivilFromDays(days)
	if year, era = yearAndEra(year); n.Order == DMY || n.Dates == DatesGerman {
		first, second = second, first
	}
	separator := [...]byte{DatesSQL: '/', DatesPostgres: '-', DatesGerman: '.'}[n.Dates]
	return fmt.Appendf(dst, "%02d%c%02d%c%04d", first, separator, second, separator, year), era
}

// appendTimestamp appends a timestamptz as seen in zone, or a timestamp if zone is nil.
func (n Notation) appendTimestamp(dst []byte, ts int64, zone *time.Location) []byte {
	if n.Dates == DatesISO || !IsFinite(ts) {
		return AppendTimestamp(dst, ts, zone)
	}
	local := ToLocal(ts, zone)
	days, clock := FloorDiv(local, MicrosPerDay), uint64(FloorMod(local, MicrosPerDay))
	var era string
	if n.Dates == DatesPostgres {
		year, month, day := CivilFromDays(days)
		layout := "%.3[1]s %.3[2]s %02[3]d %[4]s %04[5]d"
		if year, era = yearAndEra(year); n.Order == DMY {
			layout = "%.3[1]s %02[3]d %.3[2]s %[4]s %04[5]d"
		}
		dst = fmt.Appendf(dst, layout, WeekdayOf(days), time.Month(month), day, appendClock(nil, clock), year)
	} else {
		dst, era = n.appendCivil(dst, days)
		dst = appendClock(append(dst, ' '), clock)
	}
	if zone != nil {
		abbreviation, _ := time.UnixMicro(ts).In(zone).Zone()
		dst = append(append(dst, ' '), abbreviation...)
	}
	return append(dst, era...)
}

func (n Notation) appendDuration(dst []byte, d Duration) []byte {
	switch n.Intervals {
	case IntervalsVerbose:
		return d.appendVerbose(dst)
	case IntervalsStandard:
		return d.appendStandard(dst)
	case IntervalsISO:
		return d.appendISO(dst)
	}
	return d.AppendText(dst)
}

// fields returns years, months, days, hours, minutes and seconds.
func (d Duration) fields() [6]Decimal {
	var fields [6]Decimal
	for i, n := range []int64{int64(d.Months / 12), int64(d.Months % 12), int64(d.Days), d.Micros / MicrosPerHour, d.Micros / MicrosPerMinute % 60} {
		fields[i] = DecimalFromInt(n)
	}
	fields[5] = NewDecimal(d.Micros%MicrosPerMinute, maxTimePrecision).TrimScale()
	return fields
}

// appendVerbose gives the sign of the first field as "ago", and those of the others relative to it.
func (d Duration) appendVerbose(dst []byte) []byte {
	dst = append(dst, '@')
	sign := 0
	for i, n := range d.fields() {
		if n.IsZero() {
			continue
		}
		if sign == 0 {
			sign = n.Sign()
		}
		if sign < 0 {
			n = n.Neg()
		}
		unit, text := [...]string{"year", "mon", "day", "hour", "min", "sec"}[i], n.String()
		if text != "1" && (text != "-1" || unit != "sec") {
			unit += "s"
		}
		dst = append(dst, " "+text+" "+unit...)
	}
	return append(dst, [...]string{" ago", " 0", ""}[sign+1]...)
}

func (d Duration) appendISO(dst []byte) []byte {
	if d == (Duration{}) {
		return append(dst, "PT0S"...)
	}
	dst = append(dst, 'P')
	for i, n := range d.fields() {
		if i == 3 && d.Micros != 0 {
			dst = append(dst, 'T')
		}
		if !n.IsZero() {
			dst = append(n.AppendText(dst), "YMDHMS"[i])
		}
	}
	return dst
}

// appendStandard spells out every sign of an interval that the SQL standard has no literal for.
func (d Duration) appendStandard(dst []byte) []byte {
	months, days := int64(d.Months), int64(d.Days)
	yearMonth := fmt.Sprintf("%d-%d", magnitude(months)/12, magnitude(months)%12)
	day := strconv.FormatUint(magnitude(days), 10)
	clock := strings.TrimPrefix(string(appendClock(nil, magnitude(d.Micros))), "0")
	negative := min(months, days, d.Micros) < 0
	if negative && max(months, days, d.Micros) > 0 || months != 0 && (days != 0 || d.Micros != 0) {
		sign := func(n int64) byte { return "-++"[min(max(n, -1), 1)+1] }
		return fmt.Appendf(dst, "%c%s %c%s %c%s", sign(months), yearMonth, sign(days), day, sign(d.Micros), clock)
	}
	if negative {
		dst = append(dst, '-')
	}
	switch {
	case months != 0:
		return append(dst, yearMonth...)
	case days != 0:
		return append(dst, day+" "+clock...)
	case d.Micros != 0:
		return append(dst, clock...)
	}
	return append(dst, '0')
}

func appendEscapedBytea(dst []byte, s string) []byte {
	for i := range len(s) {
		switch c := s[i]; {
		case c == '\\':
			dst = append(dst, c, c)
		case c < ' ' || c > '~':
			dst = fmt.Appendf(dst, `\%03o`, c)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

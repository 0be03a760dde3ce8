package builtin

import (
	"fmt"
	"math"
	"strings"
	"time"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	for _, t := range []types.Type{types.Timestamp, types.TimestampTZ, types.Interval} {
		Define("to_char", types.Text, timeToChar, t, types.Text).WithShape(Picture).stableIfZoned(t)
	}
}

// timePrinter gives the patterns of to_char their values.
type timePrinter struct {
	timeFields
	isInterval bool
	zoneName   string
}

func timeToChar(c *Call, args []types.Value) (types.Value, error) {
	var p timePrinter
	switch t, ts := c.ArgTypes[0], args[0].Int(); {
	case args[1].Str() == "" || !types.IsFinite(ts):
		return types.Null, nil
	case t.Is(types.Interval):
		d := args[0].Duration()
		p = timePrinter{timeFields: timeFields{year: int(d.Months / 12), month: int(d.Months % 12), day: int(d.Days), micros: d.Micros}, isInterval: true}
	default:
		zone := timeZoneOf(c, t)
		if p.timeFields = splitTimestamp(ts, zone); t.Is(types.TimestampTZ) {
			p.zoneName, _ = time.UnixMicro(ts).In(zone).Zone()
		}
	}
	var out strings.Builder
	for _, item := range pictureArgument(c, args[1].Str(), timePatterns) {
		text, err := p.print(item)
		if err != nil {
			return types.Null, err
		}
		out.WriteString(text)
	}
	return types.NewString(out.String()), nil
}

func (p timePrinter) print(item pictureItem) (string, error) {
	switch item.pattern {
	case "":
		return item.text, nil
	case "FX":
		return "", nil
	case "AM", "PM", "A.M.", "P.M.":
		return pickAbbreviation(item, p.micros%types.MicrosPerDay >= 12*types.MicrosPerHour, "PM", "AM"), nil
	case "RM":
		month := p.month
		if month < 0 {
			month += 13
		} else if month == 0 && p.year > 0 {
			month = 12
		} else if month == 0 && p.year < 0 {
			month = 1
		}
		return padWord(item, romanNumeral(month), 4), nil
	case "AD", "BC", "A.D.", "B.C.", "MONTH", "MON", "DAY", "DY", "D", "ID", "TZ", "TZH", "TZM", "OF":
		if p.isInterval {
			return "", sqlerr.New(sqlerr.InvalidDatetimeFormat, "invalid format specification for an interval value").
				WithHint("Intervals are not tied to specific calendar dates.")
		}
		if word, ok := p.word(item); ok {
			return word, nil
		}
	}
	n, width := p.number(item.pattern)
	fractional := item.pattern == "MS" || item.pattern == "US" || item.pattern[0] == 'F'
	switch {
	case item.fill && !fractional:
		width = 0
	case n < 0 && !fractional && !strings.HasPrefix(item.pattern, "DD"):
		width++
	}
	text := fmt.Sprintf("%0*d", width, n)
	if item.pattern == "Y,YYY" {
		text = fmt.Sprintf("%d,%03d", n/1000, n%1000)
	}
	if item.ordinal != "" {
		text += inCaseOf(item.ordinal, ordinalSuffix(text))
	}
	return text, nil
}

func pickAbbreviation(item pictureItem, first bool, a, b string) string {
	if !first {
		a = b
	}
	if strings.Contains(item.pattern, ".") {
		a = a[:1] + "." + a[1:] + "."
	}
	return inCaseOf(item.text, a)
}

func padWord(item pictureItem, word string, width int) string {
	if item.fill || word == "" {
		width = 0
	}
	return fmt.Sprintf("%-*s", width, inCaseOf(item.text, word))
}

func (p timePrinter) word(item pictureItem) (string, bool) {
	const longestName = len("September")
	month, weekday := time.Month(p.month).String(), types.WeekdayOf(p.days).String()
	offset := string(types.AppendOffset(nil, p.offset-p.offset%types.MicrosPerMinute, item.pattern != "OF"))
	switch item.pattern {
	case "AD", "BC", "A.D.", "B.C.":
		return pickAbbreviation(item, p.year <= 0, "BC", "AD"), true
	case "MONTH":
		return padWord(item, month, longestName), true
	case "MON":
		return inCaseOf(item.text, month[:3]), true
	case "DAY":
		return padWord(item, weekday, longestName), true
	case "DY":
		return inCaseOf(item.text, weekday[:3]), true
	case "TZ":
		return inCaseOf(item.text, p.zoneName), true
	case "TZH":
		return offset[:3], true
	case "TZM":
		return offset[4:], true
	case "OF":
		if item.fill && offset[1] == '0' {
			return offset[:1] + offset[2:], true
		}
		return offset, true
	}
	return "", false
}

// number returns a numeric pattern's value, and the digits that it is padded to.
func (p timePrinter) number(pattern string) (n int64, width int) {
	hour, fraction := p.micros/types.MicrosPerHour, p.micros%types.MicrosPerSecond
	switch pattern {
	case "HH24":
		return hour, 2
	case "HH", "HH12":
		if hour%12 == 0 {
			return 12, 2
		}
		return hour % 12, 2
	case "MI":
		return p.micros / types.MicrosPerMinute % 60, 2
	case "SS":
		return p.micros / types.MicrosPerSecond % 60, 2
	case "SSSS", "SSSSS":
		return p.micros / types.MicrosPerSecond, 0
	case "MS":
		return fraction / 1000, 3
	case "US":
		return fraction, 6
	case "FF1", "FF2", "FF3", "FF4", "FF5", "FF6":
		width = int(pattern[2] - '0')
		return fraction / int64(math.Pow10(6-width)), width
	}
	return p.calendarNumber(pattern)
}

func (p timePrinter) calendarNumber(pattern string) (n int64, width int) {
	year, dayOfYear := p.year, p.dayOfYear()
	if p.isInterval {
		dayOfYear = int64((p.year*12+p.month)*types.DaysPerMonth + p.day)
	}
	isoYear, week := p.isoWeek()
	switch pattern {
	case "MM":
		return int64(p.month), 2
	case "DD":
		return int64(p.day), 2
	case "DDD":
		return dayOfYear, 3
	case "IDDD":
		return (week-1)*7 + isoWeekday(p.days), 3
	case "D":
		return int64(types.WeekdayOf(p.days)) + 1, 0
	case "ID":
		return isoWeekday(p.days), 0
	case "W":
		return int64(p.day-1)/7 + 1, 0
	case "WW":
		return (dayOfYear-1)/7 + 1, 2
	case "IW":
		return week, 2
	case "Q":
		return int64(p.month-1)/3 + 1, 0
	case "CC":
		return yearsCounted(year, 100), 2
	case "J":
		return p.days - types.JulianEpoch, 0
	}
	if pattern[0] == 'I' {
		year = isoYear
	}
	if year <= 0 && !p.isInterval {
		year = 1 - year
	}
	if len(pattern) < len("YYYY") {
		year %= int(math.Pow10(len(pattern)))
	}
	return int64(year), len(pattern)
}

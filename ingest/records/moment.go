package records

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"lacuna/internal/types"
)

// DateOrder is the order of the numbers in a date such as 03/04/24.
type DateOrder uint8

// The orders.
const (
	DayFirst DateOrder = iota
	MonthFirst
	YearFirst
	DateOrders
)

func (o DateOrder) String() string { return [...]string{"dmy", "mdy", "ymd"}[o] }

// Moment is a date, with perhaps a time of day and an offset from UTC.
type Moment struct {
	// Local is the clock on the wall, in microseconds since 1970.
	Local, Offset       int64
	HasClock, HasOffset bool
	// Ordered is whether another DateOrder could have given another date.
	Ordered bool
}

// offsetProbe is a zone that no text names, so a time that is read in it had no zone of its own.
var offsetProbe = &types.Style{Zone: time.FixedZone("", 1)}

var (
	monthName = regexp.MustCompile(`(?i)(^|[^a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?[ /-].*\d\d`)
	// A zone's name after an offset says nothing more; and people mean east by UTC+2, where POSIX means west.
	zoneRemark   = regexp.MustCompile(`([+-]\d\d:?\d\d|Z)( [A-Z]{3,5}| ?\[.*\]| \(.*\))$`)
	namedOffset  = regexp.MustCompile(`(?i)(UTC|GMT) ?([+-]\d)`)
	dottedClock  = regexp.MustCompile(`^(\d\d?)\.(\d\d)\.(\d\d)`)
	yearMonth    = regexp.MustCompile(`^(19|20)\d\d-\d\d$`)
	compactStart = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)[T _](\d\d)`)
)

// IsDate reports whether text is a date in some order.
func IsDate(text string) bool {
	for order := range DateOrders {
		if m, ok := ParseMoment(text, order); ok || !m.Ordered {
			return ok
		}
	}
	return false
}

// ParseMoment reads a date, and any time after it. Even when it fails it sets Ordered.
func ParseMoment(text string, order DateOrder) (Moment, bool) {
	const shortest, longest = len("1/2/03"), 80
	if len(text) < shortest || len(text) > longest {
		return Moment{}, false
	}
	if len(text) == len("2006-01") && yearMonth.MatchString(text) {
		text += "-01"
	}
	numbers, clock, isNumeric := cutNumericDate(text)
	switch {
	case isNumeric && len(numbers[0]) == 4 && text[4] == '-' && len(text) >= len("2006-01-02 15:04:05"):
		if m, ok := parseWithTypes(text); ok && !strings.ContainsAny(text[len("2006-01-02T"):], "Tt") {
			return m, true
		}
	case !isNumeric && compactStart.MatchString(text):
		return parseWithTypes(text[:8] + "T" + text[9:])
	case !isNumeric && (len(text) < len("1 May 03") || !monthName.MatchString(text)):
		return Moment{}, false
	case !isNumeric:
		return parseWithTypes(plainZone(text))
	}
	date, ordered := isoDate(numbers, order)
	if clock = strings.TrimLeft(clock, " T,_"); date == "" || clock != "" && !isDigit(clock[0]) {
		return Moment{Ordered: ordered}, false
	}
	m, ok := parseWithTypes(date + " " + plainZone(plainClock(clock)))
	m.Ordered, m.HasClock = ordered, clock != ""
	return m, ok
}

func parseWithTypes(text string) (Moment, bool) {
	local, err := types.ParseInt(types.Timestamp, text, offsetProbe)
	if err != nil || !types.IsFinite(local) {
		return Moment{}, false
	}
	instant, err := types.ParseInt(types.TimestampTZ, text, offsetProbe)
	m := Moment{Local: local, HasClock: strings.ContainsAny(text, ":T") || local%types.MicrosPerDay != 0}
	if m.HasOffset = local-instant != types.MicrosPerSecond; m.HasOffset {
		m.Offset = local - instant
	}
	return m, err == nil
}

// cutNumericDate cuts three numbers, with the same mark between them, from the start of text.
func cutNumericDate(text string) (numbers [3]string, rest string, ok bool) {
	var mark byte
	for i := range numbers {
		n := leadingDigits(text)
		if numbers[i], text = text[:n], text[n:]; n == 0 || n == 3 || n > 4 {
			return numbers, "", false
		}
		if i == 2 {
			break
		}
		if text == "" || !strings.Contains("-/.", text[:1]) || i == 1 && text[0] != mark {
			return numbers, "", false
		}
		mark, text = text[0], text[1:]
	}
	return numbers, text, true
}

// isoDate returns "" if the numbers don't have the lengths that order needs.
func isoDate(numbers [3]string, order DateOrder) (date string, ordered bool) {
	year, month, day := numbers[0], numbers[1], numbers[2]
	if ordered = len(year) != 4; ordered && order == DayFirst {
		year, day = day, year
	} else if ordered && order == MonthFirst {
		year, month, day = day, year, month
	}
	switch {
	case len(year) == 1 || len(month) > 2 || len(day) > 2:
		return "", ordered
	case len(year) == 2 && year < "70":
		year = "20" + year
	case len(year) == 2:
		year = "19" + year
	}
	return year + "-" + "0"[len(month)-1:] + month + "-" + "0"[len(day)-1:] + day, ordered
}

// plainClock rewrites 18.00.00, 18:00:00,5 and 6:00 p.m. as SQL reads them.
func plainClock(clock string) string {
	if len(clock) == len("18:00") && clock[2] == ':' {
		return clock + ":00"
	}
	if !strings.ContainsAny(clock, ".,") {
		return clock
	}
	clock = dottedClock.ReplaceAllString(strings.ReplaceAll(clock, ",", "."), "$1:$2:$3")
	return strings.Replace(clock, ".m.", "m", 1)
}

func plainZone(text string) string {
	if !strings.ContainsAny(text, " [TC\u202f") {
		return text
	}
	text = strings.ReplaceAll(text, "\u202f", " ")
	return zoneRemark.ReplaceAllString(namedOffset.ReplaceAllString(text, "$2"), "$1")
}

// ParseClock reads a time of day, with any offset, as a moment of 1970-01-01.
func ParseClock(text string) (Moment, bool) {
	hour := leadingDigits(text)
	if hour == 0 || hour > 2 || len(text) < len("0:00") || text[hour] != ':' && (text[hour] != '.' || !dottedClock.MatchString(text)) {
		return Moment{}, false
	}
	return parseWithTypes(fmt.Sprint("1970-01-01 ", plainZone(plainClock(text))))
}

// Span is a cell that may give both ends of an interval.
type Span struct {
	// Start is the whole cell if it is no span.
	Start string
	// End is empty if it is no span.
	End string
	// Doubtful is whether End could also be an offset from UTC, as in 01:00-02:00.
	Doubtful bool
}

// CutSpan reads 08:00-08:15, with or without a date, and two times with " - " between them.
func CutSpan(text string) Span {
	for _, dash := range []string{" - ", " – ", "–"} {
		if start, end, found := strings.Cut(text, dash); found && strings.Contains(start, ":") && strings.Contains(end, ":") {
			return Span{Start: start, End: end}
		}
	}
	dash := strings.LastIndexByte(text, '-')
	if dash >= len("0:00") && text[dash-3] == ':' && strings.Count(text, ":") == 2 && len(text)-dash <= len("-00:00") && text[len(text)-3] == ':' {
		return Span{Start: text[:dash], End: text[dash+1:], Doubtful: true}
	}
	return Span{Start: text}
}

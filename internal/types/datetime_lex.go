package types

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"lacuna/internal/sqlerr"
)

// timeFieldKind is the shape of a piece of a date, time or interval.
type timeFieldKind uint8

const (
	fieldNumber timeFieldKind = iota // 12, 20240102, 1.5
	fieldDate                        // 2024-01-02, 2-jan-24, and zone names such as europe/paris
	fieldClock                       // 10:30:15.5
	fieldSigned                      // +02:00, -5
	fieldWord                        // jan, pm, -infinity
)

type timeField struct {
	kind timeFieldKind
	text string
}

// The faults of a date, time or interval, before the input is named.
var (
	errTimeSyntax   = errors.New("bad syntax")
	errTimeField    = errors.New("field out of range")
	errTimeDayMonth = errors.New("month or day out of range")
	errTimeOffset   = errors.New("offset out of range")
)

func describeTimeError(err error, t Type, text string) error {
	if encodingErr := CheckEncoding(text); encodingErr != nil {
		return encodingErr
	}
	overflow := sqlerr.New(sqlerr.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, text)
	switch {
	case errors.Is(err, errTimeSyntax):
		name := strings.TrimSuffix(t.Base().String(), " without time zone")
		return sqlerr.New(sqlerr.InvalidDatetimeFormat, `invalid input syntax for type %s: "%s"`, name, text)
	case errors.Is(err, errTimeField) && t.Is(Interval):
		return sqlerr.New(sqlerr.IntervalFieldOverflow, `interval field value out of range: "%s"`, text)
	case errors.Is(err, errTimeField):
		return overflow
	case errors.Is(err, errTimeDayMonth):
		return overflow.WithHint(`Perhaps you need a different "datestyle" setting.`)
	case errors.Is(err, errTimeOffset):
		return sqlerr.New(sqlerr.InvalidTimeZoneDisplacementValue, `time zone displacement out of range: "%s"`, text)
	}
	return err
}

func digitOr(others string) func(byte) bool {
	return func(c byte) bool { return isDigit(c) || strings.IndexByte(others, c) >= 0 }
}

func alphanumericOr(others string) func(byte) bool {
	return func(c byte) bool { return isLetter(c) || digitOr(others)(c) }
}

func startsWithAny(s, characters string) bool {
	return s != "" && strings.IndexByte(characters, s[0]) >= 0
}

func startsWithDigit(s string) bool { return s != "" && isDigit(s[0]) }

// lexTime cuts text into lower-case fields where PostgreSQL does. A keyword ends
// at a digit, as in 1h30m, while any other word runs on, as in est5edt.
func lexTime(text string, isKeyword func(string) bool) ([]timeField, error) {
	const maxFields = 25
	var fields []timeField
	for s := skipSpace(strings.ToLower(text)); s != ""; s = skipSpace(s) {
		var kind timeFieldKind
		var sign, rest string
		switch c := s[0]; {
		case isDigit(c):
			kind, rest = lexFromDigit(s)
		case c == '.':
			_, rest = cutDigits(s[1:])
		case isLetter(c):
			kind, rest = lexFromLetter(s, isKeyword)
		case c == '+' || c == '-':
			sign, s = s[:1], skipSpace(s[1:])
			kind = fieldWord
			if _, rest = cutWhile(s, isLetter); startsWithDigit(s) {
				kind = fieldSigned
				_, rest = cutWhile(s, digitOr(":.-"))
			}
		case c > ' ' && c < 0x7f:
			s = s[1:]
			continue
		default:
			return nil, errTimeSyntax
		}
		if len(rest) == len(s) || len(fields) == maxFields {
			return nil, errTimeSyntax
		}
		fields, s = append(fields, timeField{kind, sign + s[:len(s)-len(rest)]}), rest
	}
	return fields, nil
}

func lexFromDigit(s string) (kind timeFieldKind, rest string) {
	_, rest = cutDigits(s)
	if startsWithAny(rest, ":") {
		_, rest = cutWhile(rest, digitOr(":."))
		return fieldClock, rest
	}
	if !startsWithAny(rest, "-/.") {
		return fieldNumber, rest
	}
	delimiter, rest := rest[:1], rest[1:]
	if !startsWithDigit(rest) {
		_, rest = cutWhile(rest, alphanumericOr(delimiter))
		return fieldDate, rest
	}
	if _, rest = cutDigits(rest); delimiter == "." && !startsWithAny(rest, ".") {
		return fieldNumber, rest
	}
	_, rest = cutWhile(rest, digitOr(delimiter))
	return fieldDate, rest
}

func lexFromLetter(s string, isKeyword func(string) bool) (kind timeFieldKind, rest string) {
	word, rest := cutWhile(s, isLetter)
	if startsWithAny(rest, "-/.") || startsWithAny(rest, "+0123456789") && !isKeyword(word) {
		_, rest = cutWhile(rest, alphanumericOr("+-/_.:"))
		return fieldDate, rest
	}
	return fieldWord, rest
}

// cutNumber reads the digits that start s. With none, it gives 0.
func cutNumber(s string, limit int64) (n int64, rest string, err error) {
	digits, rest := cutDigits(s)
	if digits == "" {
		return 0, rest, nil
	}
	if n, err = strconv.ParseInt(digits, 10, 64); err != nil || n > limit {
		return 0, "", errTimeField
	}
	return n, rest, nil
}

// parseFraction reads "", or a point and digits.
func parseFraction(s string) (float64, error) {
	if s == "" || s == "." {
		return 0, nil
	}
	if _, rest := cutDigits(s[1:]); s[0] != '.' || rest != "" {
		return 0, errTimeSyntax
	}
	return strconv.ParseFloat(s, 64)
}

func parseFractionMicros(s string) (int64, error) {
	fraction, err := parseFraction(s)
	return int64(math.RoundToEven(fraction * MicrosPerSecond)), err
}

// clock is a time of day, or the time in an interval.
type clock struct{ hour, minute, second, micros int64 }

func (c clock) total() (int64, bool) {
	hours, ok := multiplyChecked(c.hour, MicrosPerHour)
	sum, fits := addChecked(hours, c.minute*MicrosPerMinute+c.second*MicrosPerSecond+c.micros)
	return sum, ok && fits
}

// parseClock reads h:m, h:m:s or m:s.f. With minutesFirst, two parts are always m:s.
func parseClock(s string, minutesFirst bool) (clock, error) {
	var parts []int64
	for more := true; more; s, more = strings.CutPrefix(s, ":") {
		n, rest, err := cutNumber(s, math.MaxInt64)
		if err != nil {
			return clock{}, err
		}
		parts, s = append(parts, n), rest
	}
	micros, err := parseFractionMicros(s)
	if err != nil || len(parts) < 2 || len(parts) > 3 {
		return clock{}, errTimeSyntax
	}
	if len(parts) == 2 && (s != "" || minutesFirst) {
		parts = append([]int64{0}, parts...)
	}
	parts = append(parts, 0)
	if parts[1] > 59 || parts[2] > 60 {
		return clock{}, errTimeField
	}
	return clock{hour: parts[0], minute: parts[1], second: parts[2], micros: micros}, nil
}

// parseOffset reads +h, +hhmm, +h:m or +h:m:s, as microseconds east.
func parseOffset(s string) (int64, error) {
	negative, s := cutSign(s)
	parts := strings.Split(s, ":")
	if len(parts) == 1 && len(s) > 2 {
		parts = []string{s[:len(s)-2], s[len(s)-2:]}
	}
	if len(parts) > 3 {
		return 0, errTimeSyntax
	}
	var offset int64
	for i, part := range parts {
		n, rest, err := cutNumber(part, [...]int64{maxOffsetHours, 59, 59}[i])
		switch {
		case err != nil:
			return 0, errTimeOffset
		case rest != "":
			return 0, errTimeSyntax
		}
		offset += n * [...]int64{MicrosPerHour, MicrosPerMinute, MicrosPerSecond}[i]
	}
	if negative {
		offset = -offset
	}
	return offset, nil
}

package types

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

// durationSum adds up the parts of an interval's text.
type durationSum struct {
	months, days, micros int64
	// seen has a bit for each unit given; none may be given twice.
	seen uint32
}

const (
	subsecondUnits = 1<<UnitMillisecond | 1<<UnitMicrosecond
	clockUnits     = 1<<UnitHour | 1<<UnitMinute | 1<<UnitSecond | subsecondUnits
)

// ParseDuration reads an interval's text.
func ParseDuration(text string) (Duration, error) {
	return parseInterval(text, IntervalAllFields, IntervalsPostgres)
}

func parseInterval(text string, fields IntervalFields, format IntervalFormat) (Duration, error) {
	var sum durationSum
	err := sum.addWords(text, fields, format)
	if errors.Is(err, errTimeSyntax) {
		sum = durationSum{}
		err = sum.addISO(text)
	}
	if err != nil {
		return Duration{}, describeTimeError(err, Interval, text)
	}
	return NewDuration(sum.months, sum.days, sum.micros)
}

func (s *durationSum) mark(units uint32) error {
	if s.seen&units != 0 {
		return errTimeSyntax
	}
	s.seen |= units
	return nil
}

// add adds whole + fraction units. A fraction of a month or a week spills into
// days, and one of a day into time; one of a year rounds to months.
func (s *durationSum) add(unit TimeUnit, whole int64, fraction float64) error {
	length := unit.Length()
	total, size, limit := &s.micros, length.Micros, int64(math.MaxInt64)
	fractionDays := 0.0
	switch {
	case unit == UnitQuarter || length == Duration{}:
		return errTimeSyntax
	case unit == UnitMonth:
		total, size, limit, fractionDays = &s.months, 1, math.MaxInt32, fraction*DaysPerMonth
	case length.Months != 0:
		total, size, limit = &s.months, int64(length.Months), 12*math.MaxInt32
		s.months += int64(math.RoundToEven(fraction * float64(length.Months)))
	case length.Days != 0:
		total, size, limit, fractionDays = &s.days, int64(length.Days), math.MaxInt32, fraction*float64(length.Days)
	}
	wholeDays, partDay := math.Modf(fractionDays)
	s.days += int64(wholeDays)
	spilled := partDay*MicrosPerDay + fraction*float64(length.Micros)
	// Halves of a microsecond round towards zero.
	rounded := int64(math.Copysign(math.Ceil(math.Abs(spilled)-0.5), spilled))
	product, ok := multiplyChecked(whole, size)
	var fitsFraction, fits bool
	s.micros, fitsFraction = addChecked(s.micros, rounded)
	if *total, fits = addChecked(*total, product); !ok || !fits || !fitsFraction || *total > limit || *total < -limit-1 {
		return errTimeField
	}
	return nil
}

// lastUnit is what a number with no unit means.
func (fields IntervalFields) lastUnit() TimeUnit {
	switch {
	case fields&IntervalSecond != 0:
		return UnitSecond
	case fields&IntervalMinute != 0:
		return UnitMinute
	case fields&IntervalHour != 0:
		return UnitHour
	case fields&IntervalDay != 0:
		return UnitDay
	case fields&IntervalMonth != 0:
		return UnitMonth
	}
	return UnitYear
}

// addWords reads the likes of '1 day 2:30 ago', from the end, since a unit follows its number.
func (s *durationSum) addWords(text string, fields IntervalFields, format IntervalFormat) error {
	parts, err := lexTime(text, func(word string) bool { return LookupTimeUnit(word) != UnitUnknown })
	if format == IntervalsStandard {
		spreadSign(parts)
	}
	unit, ago := fields.lastUnit(), false
	for _, part := range slices.Backward(parts) {
		switch {
		case part.text == "ago":
			ago, unit = true, UnitUnknown
		case part.kind == fieldWord:
			if unit = LookupTimeUnit(part.text); unit.Length() == (Duration{}) {
				err = errTimeSyntax
			}
		case part.kind != fieldDate && strings.Contains(part.text, ":"):
			unit, err = UnitDay, s.addClock(part.text, fields == IntervalMinute|IntervalSecond)
		default:
			unit, err = s.addQuantity(part.text, unit)
		}
		if err != nil {
			return err
		}
	}
	if s.seen == 0 {
		return errTimeSyntax
	}
	if ago {
		s.months, s.days, s.micros = -s.months, -s.days, -s.micros
	}
	return nil
}

// spreadSign gives a leading minus to every field, as the SQL standard does, unless another has a sign.
func spreadSign(parts []timeField) {
	isSigned := func(part timeField) bool { return startsWithAny(part.text, "+-") }
	if len(parts) == 0 || parts[0].text[0] != '-' || slices.ContainsFunc(parts[1:], isSigned) {
		return
	}
	for i, part := range parts {
		if part.kind != fieldWord && !isSigned(part) {
			parts[i].text = "-" + part.text
		}
	}
}

func (s *durationSum) addClock(text string, minutesFirst bool) error {
	negative, text := cutSign(text)
	c, err := parseClock(text, minutesFirst)
	if err != nil {
		return err
	}
	micros, ok := c.total()
	if !ok {
		return errTimeField
	}
	if negative {
		micros = -micros
	}
	if err := s.mark(clockUnits); err != nil {
		return err
	}
	return s.add(UnitMicrosecond, micros, 0)
}

// addQuantity adds a number of units, or years-months. It returns the unit of a bare number before it.
func (s *durationSum) addQuantity(text string, unit TimeUnit) (TimeUnit, error) {
	negative, text := cutSign(text)
	whole, rest, err := cutNumber(text, math.MaxInt64)
	if err != nil {
		return 0, err
	}
	if afterDash, ok := strings.CutPrefix(rest, "-"); ok {
		var months int64
		if months, rest, err = cutNumber(afterDash, 11); err != nil || whole > math.MaxInt32 {
			return 0, errTimeField
		}
		if whole, unit = whole*12+months, UnitMonth; rest != "" {
			return 0, errTimeSyntax
		}
	}
	fraction, err := parseFraction(rest)
	if err != nil {
		return 0, err
	}
	if negative {
		whole, fraction = -whole, -fraction
	}
	units := uint32(1) << unit
	if unit == UnitSecond && fraction != 0 {
		units |= subsecondUnits
	}
	if err = s.add(unit, whole, fraction); err == nil {
		err = s.mark(units)
	}
	if unit == UnitHour {
		unit = UnitDay
	}
	return unit, err
}

// addISO reads ISO 8601's P1Y2M3DT4H5M6S, P0001-02-03T04:05:06 and P00010203T040506.
func (s *durationSum) addISO(text string) error {
	body, ok := strings.CutPrefix(text, "P")
	if !ok || body == "" {
		return errTimeSyntax
	}
	date, clock, _ := strings.Cut(body, "T")
	if err := s.addISOPart(date, "YMDW", []TimeUnit{UnitYear, UnitMonth, UnitDay, UnitWeek}, "-", len("yyyymmdd")); err != nil {
		return err
	}
	return s.addISOPart(clock, "HMS", []TimeUnit{UnitHour, UnitMinute, UnitSecond}, ":", len("hhmmss"))
}

func (s *durationSum) addISOPart(text, letters string, units []TimeUnit, delimiter string, packedLength int) error {
	if text != "" && !strings.ContainsAny(text, letters) {
		numbers := strings.Split(text, delimiter)
		if digits, _ := cutDigits(text); len(digits) == packedLength && len(numbers) == 1 {
			numbers = []string{text[:packedLength-4], text[packedLength-4 : packedLength-2], text[packedLength-2:]}
		}
		if len(numbers) > 3 {
			return errTimeSyntax
		}
		text = ""
		for i, number := range numbers {
			text += number + letters[i:i+1]
		}
	}
	for text != "" {
		end := strings.IndexAny(text, letters)
		if end < 0 || !startsWithAny(text, "-.0123456789") {
			return errTimeSyntax
		}
		n, err := strconv.ParseFloat(text[:end], 64)
		if errors.Is(err, strconv.ErrSyntax) {
			return errTimeSyntax
		}
		if math.Abs(n) > 1e15 {
			return errTimeField
		}
		whole, fraction := math.Modf(n)
		if err := s.add(units[strings.IndexByte(letters, text[end])], int64(whole), fraction); err != nil {
			return err
		}
		text = text[end+1:]
	}
	return nil
}

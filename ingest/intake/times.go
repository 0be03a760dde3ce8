package intake

import (
	"math"
	"strings"
	"time"

	"lacuna/ingest/records"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// time reads the time of a reading, as a column that shows the clocks of a zone holds it. The second
// text is empty unless it is sent as a date and a time of day, in either order.
func (r *cellReader) time(t types.Type, clocks *time.Location, text, second string) (types.Value, error) {
	text, second = strings.TrimSpace(text), strings.TrimSpace(second)
	if records.IsMissing(text) {
		return types.Null, nil
	}
	clock, isClock := records.ParseClock(second)
	if second != "" && !isClock {
		clock, isClock = records.ParseClock(text)
		if text, second = second, text; !isClock {
			return types.Null, notTime(second + " " + text)
		}
	}
	m, err := r.moment(text)
	if err != nil {
		return types.Null, err
	}
	if isClock {
		if m.Local%types.MicrosPerDay != 0 {
			return types.Null, notTime(text + " " + second)
		}
		m.Local, m.Offset, m.HasOffset = m.Local+clock.Local, clock.Offset, clock.HasOffset
	}
	if clocks == time.UTC {
		return r.instant(t, m)
	} else if !m.HasOffset && r.Zone == nil {
		return types.ApplyModifier(t, types.NewInt(m.Local), false)
	}
	at, err := r.instant(t, m)
	if err != nil {
		return at, err
	}
	return types.NewInt(types.ToLocal(at.Int(), clocks)), nil
}

// timeMeasure reads a date or time that is not the reading's own.
func (r *cellReader) timeMeasure(t types.Type, text string) (types.Value, error) {
	if strings.EqualFold(strings.TrimLeft(text, "+-"), "infinity") {
		return types.Parse(t, text, nil)
	}
	m, err := r.moment(text)
	switch {
	case err != nil:
		return types.Null, err
	case t.Is(types.Date):
		return types.NewInt(types.FloorDiv(m.Local, types.MicrosPerDay)), nil
	case t.Is(types.Timestamp):
		m.HasOffset = true
	}
	return r.instant(t, m)
}

func notTime(text string) error {
	return sqlerr.New(sqlerr.InvalidDatetimeFormat, "%.100q is not a date and time", text)
}

func (r *cellReader) moment(text string) (m records.Moment, err error) {
	if text == r.lastText {
		return r.last, nil
	}
	if records.SpellingOf(text) == records.NotNumber {
		m, err = r.writtenMoment(text)
	} else {
		m, err = r.countedMoment(text)
	}
	if err == nil {
		r.lastText, r.last = text, m
	}
	return m, err
}

// writtenMoment takes a date in the order that is named, or in the only one that reads it.
func (r *cellReader) writtenMoment(text string) (records.Moment, error) {
	var found records.Moment
	var choices []string
	ambiguous := false
	for order := range records.DateOrders {
		if r.DateOrder != "" && r.DateOrder != order.String() {
			continue
		}
		m, ok := records.ParseMoment(text, order)
		// Only those who put the day first write a date with points and the year last.
		if ok && (!m.Ordered || order == records.DayFirst && isDotted(text)) {
			return m, nil
		} else if ok {
			ambiguous, found = ambiguous || choices != nil && m != found, m
			choices = append(choices, "--date-order "+order.String()+" for "+wallText(m.Local)[:len("2006-01-02")])
		}
	}
	if choices == nil {
		return found, notTime(text)
	} else if ambiguous {
		return found, sqlerr.New(sqlerr.InvalidDatetimeFormat, "the date %q is ambiguous", text).WithHint("Pass %s.", strings.Join(choices, ", or "))
	}
	return found, nil
}

func isDotted(text string) bool {
	parts := strings.SplitN(text, ".", 3)
	return len(parts) == 3 && len(parts[0]) <= 2 && len(parts[1]) <= 2 && len(parts[2])-len(strings.TrimLeft(parts[2], "0123456789")) == 4
}

// epochUnits has the power of ten that gives microseconds.
var epochUnits = map[string]int{"s": 6, "ms": 3, "us": 0, "ns": -3}

// countedMoment reads a number. With no unit named, its size tells: no unit's years 1973 to 2099 overlap another's.
func (r *cellReader) countedMoment(text string) (records.Moment, error) {
	if digits := len(text); r.TimeUnit == "" && (digits == len("20060102") || digits == len("200601021504") || digits == len("20060102150405")) &&
		text >= "1900" && text < "2100" && records.SpellingOf(text) == records.Whole {
		padded := text + "000000"
		if m, ok := records.ParseMoment(padded[:8]+"T"+padded[8:14], records.YearFirst); ok {
			return m, nil
		}
	}
	plain := text
	if !types.IsJSONNumber(text) {
		var err error
		if plain, err = r.plainNumber(text); err != nil {
			return records.Moment{}, err
		}
	}
	count, err := types.ParseDecimal(plain)
	if err != nil {
		return records.Moment{}, notTime(text)
	}
	size := count.Float64()
	if r.TimeUnit == "excel" && size > 0 && size < 1e6 {
		return records.Moment{Local: records.FromSerial(size, records.SpreadsheetDayZero)}, nil
	}
	for unit, power := range epochUnits {
		if seconds := size * math.Pow10(power-6); unit == r.TimeUnit || r.TimeUnit == "" && seconds >= 1e8 && seconds < 4.1e9 {
			if micros, fits := count.Mul(types.NewDecimal(1_000_000, 6-power)).Int64(); fits && types.ValidTimestamp(micros) {
				return records.Moment{Local: micros, HasOffset: true}, nil
			}
		}
	}
	if r.TimeUnit != "" {
		return records.Moment{}, notTime(text)
	}
	return records.Moment{}, sqlerr.New(sqlerr.InvalidDatetimeFormat, "the time %.40s is a number whose unit is not clear", text).
		WithHint("Pass --time-unit excel for a spreadsheet's serial dates, or s, ms, us or ns for time since 1970.")
}

func wallText(local int64) string { return types.Format(types.Timestamp, types.NewInt(local), nil) }

func (r *cellReader) instant(t types.Type, m records.Moment) (types.Value, error) {
	at := m.Local - m.Offset
	if !m.HasOffset && r.Zone == nil {
		r.assumedUTC = true
	} else if !m.HasOffset {
		var err error
		if at, err = r.fromLocal(m.Local); err != nil {
			return types.Null, err
		}
	}
	return types.ApplyModifier(t, types.NewInt(at), false)
}

// liveMicros is how near to its arrival a time must be, for that to tell which of two passes through an hour it is in.
const liveMicros = 10 * types.MicrosPerMinute

func (r *cellReader) fromLocal(local int64) (int64, error) {
	first, last := local-types.OffsetAt(local-types.MicrosPerDay, r.Zone), types.FromLocal(local, r.Zone)
	switch {
	case types.ToLocal(last, r.Zone) != local && local%types.MicrosPerDay != 0:
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "%s does not exist in %s, where the clocks went forward", wallText(local), r.Zone).
			WithHint("If the sender's clock stays on winter time, give its offset as the zone, as in +01:00.")
	case first == last, types.ToLocal(first, r.Zone) != local, max(last-r.now, r.now-last) < liveMicros:
		return last, nil
	case max(first-r.now, r.now-first) < liveMicros:
		return first, nil
	}
	return 0, sqlerr.New(sqlerr.InvalidDatetimeFormat, "%s came twice in %s, where the clocks went back", wallText(local), r.Zone).
		WithHint("Send the time with its offset from UTC, or use lacuna import, which goes by the order of the rows.")
}

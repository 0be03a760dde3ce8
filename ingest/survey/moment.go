package survey

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"lacuna/ingest/records"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// settle works out how the columns are spelled, and in which zone.
func (s *timeSource) settle() (err error) {
	f := s.file
	switch {
	case s.year != nil:
		s.order = records.YearFirst
	case s.date.mostly(classNumber):
		err = s.settleUnit()
	default:
		s.order, err = f.dateOrder(s.date)
	}
	if _, isEpoch := epochUnits[s.unit]; isEpoch || err != nil || s.date.hasOffsets() || s.clock.hasOffsets() {
		s.zone = f.options.Zone
		return err
	}
	s.zone, err = f.zoneOf(s.columns())
	return err
}

func (s *timeSource) settleUnit() (err error) {
	f, date := s.file, s.date
	if s.unit = cmp.Or(f.options.TimeUnit, date.epochUnit()); s.unit == "" {
		first := slices.MaxFunc(date.examples[records.Whole:], func(a, b example) int { return cmp.Compare(len(a.text), len(b.text)) })
		return placed(first.line, date.name, invalid("the time %s is a number whose unit is not clear", first.text).
			WithHint("Pass --time-unit excel for a spreadsheet's serial dates, or s, ms, us or ns for time since 1970."))
	}
	s.mark, err = f.decimalMark(date)
	return err
}

// dateOrder keeps the orders that read the most cells. Where a two-digit year could be at
// either end, it is not at the end that would spread the readings over far more years.
func (f *File) dateOrder(c *column) (records.DateOrder, error) {
	var orders []records.DateOrder
	most := max(c.dates[0].count, c.dates[1].count, c.dates[2].count)
	for order := range records.DateOrders {
		if order.String() == f.options.DateOrder {
			return order, nil
		}
		if c.dates[order].count == most {
			orders = append(orders, order)
		}
	}
	if last := len(orders) - 1; c.ordered && last > 0 && orders[last] == records.YearFirst {
		const decisive = 300 * types.MicrosPerDay
		span := func(order records.DateOrder) int64 { return c.dates[order].high - c.dates[order].low }
		if excess := span(records.YearFirst) - span(orders[0]); excess > decisive {
			orders = orders[:last]
		} else if excess < -decisive {
			orders = orders[last:]
		}
	}
	same := !slices.ContainsFunc(orders, func(order records.DateOrder) bool { return c.dates[order] != c.dates[orders[0]] })
	stated := slices.DeleteFunc(slices.Clone(orders), func(order records.DateOrder) bool { return !statedOrders[order].MatchString(c.Name + " " + c.Remark) })
	switch {
	case len(orders) == 1 || same:
		return orders[0], nil
	case len(stated) == 1:
		return stated[0], nil
	case dottedDate.MatchString(c.firstDate.text) && orders[0] == records.DayFirst:
		f.Notef("dates such as %s were read day first; --date-order settles it", c.firstDate.text)
		return records.DayFirst, nil
	}
	var readings []string
	for _, order := range orders {
		m, _ := records.ParseMoment(c.firstDate.text, order)
		readings = append(readings, "--date-order "+order.String()+" for "+types.Format(types.Timestamp, types.NewInt(m.Local), nil)[:len("2006-01-02")])
	}
	return 0, placed(c.firstDate.line, c.name, sqlerr.New(sqlerr.InvalidDatetimeFormat, "the date %q is ambiguous, and so is every other in the column", c.firstDate.text).
		WithHint("Pass %s.", strings.Join(readings, ", or ")))
}

// statedOrders are as in "Date (MM/DD/YYYY)".
var statedOrders = [records.DateOrders]*regexp.Regexp{
	records.DayFirst:   regexp.MustCompile(`(?i)\bdd?\Wmm?\Wyy`),
	records.MonthFirst: regexp.MustCompile(`(?i)\bmm?\Wdd?\Wyy`),
	records.YearFirst:  regexp.MustCompile(`(?i)yy\Wmm?\Wd`),
}

// Only those who put the day first write a date with points.
var dottedDate = regexp.MustCompile(`^\d\d?\.\d\d?\.\d{4}`)

func (s *timeSource) texts(record *records.Record) (date, clock string) {
	if s.clock != nil {
		clock = record.Cell(s.clock.index).Text
	} else if s.hour != nil {
		clock = s.clockText(record)
	}
	if s.year != nil {
		return s.dateText(record), clock
	}
	return record.Cell(s.date.index).Text, clock
}

func (s *timeSource) moment(date, clock string) (records.Moment, error) {
	if date == s.lastDate && clock == s.lastClock && date != "" {
		return s.last, nil
	}
	hasClock := s.clock != nil || s.hour != nil
	if records.IsMissing(date) || hasClock && records.IsMissing(clock) {
		return records.Moment{}, sqlerr.New(sqlerr.NotNullViolation, "the row has no time")
	}
	m, ok := s.readDate(s.date.startOf(date))
	if hasClock {
		ofDay, isClock := records.ParseClock(s.clock.startOf(clock))
		m.Local, m.Offset, m.HasOffset, ok = m.Local+ofDay.Local, ofDay.Offset, ofDay.HasOffset, ok && isClock
	}
	if !ok {
		return m, sqlerr.New(sqlerr.InvalidDatetimeFormat, "%q is not a date and time", strings.TrimSpace(date+" "+clock))
	}
	s.lastDate, s.lastClock, s.last = date, clock, m
	return m, nil
}

func (c *column) startOf(text string) string {
	if c == nil || !c.hasSpans() {
		return text
	}
	return records.CutSpan(text).Start
}

func (s *timeSource) readDate(text string) (records.Moment, bool) {
	switch s.unit {
	case "":
		return records.ParseMoment(text, s.order)
	case "packed":
		local, ok := packedDate(text)
		return records.Moment{Local: local}, ok
	}
	number, ok := records.NormalizeNumber(text, s.mark)
	exact, err := types.ParseDecimal(number)
	if !ok || err != nil {
		return records.Moment{}, false
	}
	if days := exact.Float64(); s.unit == "excel" {
		return records.Moment{Local: records.FromSerial(days, s.file.DayZero())}, days > 0 && days < 1e6
	}
	micros, fits := exact.Mul(types.NewDecimal(1000, 3-epochUnits[s.unit])).Int64()
	return records.Moment{Local: micros, HasOffset: true}, fits && types.ValidTimestamp(micros)
}

// measure reads a date or time that is not the reading's own.
func (s *timeSource) measure(t types.Type, text string) (types.Value, error) {
	m, err := s.moment(text, "")
	switch zone := s.zone; {
	case t.Is(types.Date):
		return types.NewInt(types.FloorDiv(m.Local, types.MicrosPerDay)), err
	case !m.HasOffset && t.Is(types.TimestampTZ):
		return types.NewInt(types.FromLocal(m.Local, zone)), err
	}
	return types.NewInt(m.Local - m.Offset), err
}

// steps counts how often the time rises and falls from row to row, going by its largest part that changes.
func (s *timeSource) steps() (rises, falls int64) {
	for _, c := range s.columns() {
		if rises, falls = c.dates[s.order].rises+c.numbers.rises, c.dates[s.order].falls+c.numbers.falls; rises+falls > 0 {
			break
		}
	}
	return rises, falls
}

package survey

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"lacuna/ingest/records"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// timeSource reads times from one column, or from a date column and a clock column.
type timeSource struct {
	file        *File
	date, clock *column
	order       records.DateOrder
	// unit is empty for text. Else it is packed, excel, or a key of epochUnits.
	unit string
	mark byte

	// The last text read, which the rows of many channels repeat.
	lastDate, lastClock string
	last                records.Moment
}

// epochUnits has the power of ten that gives microseconds.
var epochUnits = map[string]int{"s": 6, "ms": 3, "us": 0, "ns": -3}

var (
	timeName  = regexp.MustCompile(`^(time|timestamp|time_stamp|ts|datetime|date_time|date|epoch|t|zeit|datum|fecha|hora|heure)$`)
	timeWords = regexp.MustCompile(`time|date|epoch|(^|_)(ts|at|utc|unix)($|_)`)
)

func timeNameRank(name string) int {
	if timeName.MatchString(name) {
		return 2
	} else if timeWords.MatchString(name) {
		return 1
	}
	return 0
}

// epochUnit tells the unit from the size: no unit's years 1973 to 2100 overlap another's.
func (c *column) epochUnit() string {
	if !c.mostly(classNumber) || c.IsText && timeNameRank(c.name) == 0 {
		return ""
	} else if !c.notPacked {
		return "packed"
	}
	for unit, power := range epochUnits {
		if seconds := c.numbers.high * math.Pow10(power-6); seconds >= 1e8 && seconds < 4.1e9 {
			return unit
		}
	}
	return ""
}

// timeRank is 0 for a column that can't be the time, and higher the likelier it is.
func (f *File) timeRank(c *column) int {
	steps := max(c.numbers.rises, c.numbers.falls)
	rank := 4 * timeNameRank(c.name)
	switch {
	case c.skipped:
		return 0
	case c.mostly(classDate):
		rank += 3
		if c.withClock {
			rank += 6
		}
	case c.epochUnit() != "" && (rank > 0 || steps > 0 && 10*min(c.numbers.rises, c.numbers.falls) < steps):
		rank += 7
	default:
		return 0
	}
	if c.changes > 1 {
		rank += 20
	}
	if 10*c.values() > 9*(f.Rows-f.faults) {
		rank += 40
	}
	return rank
}

func (f *File) clockColumn() *column {
	clocks := slices.DeleteFunc(slices.Clone(f.columns), func(c *column) bool { return c.skipped || !c.mostly(classClock) })
	if len(clocks) == 0 {
		return nil
	}
	return slices.MaxFunc(clocks, func(a, b *column) int { return cmp.Compare(timeNameRank(a.name), timeNameRank(b.name)) })
}

// findTime uses the columns that the options name, else the one called preferred, else the likeliest.
func (f *File) findTime(preferred string) (*timeSource, error) {
	var date, clock *column
	for _, name := range f.options.Time {
		c, err := f.find(name, "--time")
		switch {
		case err != nil:
			return nil, err
		case c.mostly(classClock) || date != nil:
			clock = c
		default:
			date = c
		}
	}
	if c := f.lookup(preferred); preferred != "" && len(f.options.Time) == 0 && c != nil && !c.mostly(classClock) {
		date = c
	}
	if date == nil {
		var err error
		if date, err = f.likeliestTime(); err != nil {
			return nil, err
		}
	}
	if clock == nil && !date.withClock && (date.mostly(classDate) || date.epochUnit() == "packed" && date.numbers.high < 1e8 || f.options.TimeUnit == "excel") {
		clock = f.clockColumn()
	}
	return f.newTimeSource(date, clock)
}

func (f *File) likeliestTime() (*column, error) {
	times := slices.DeleteFunc(slices.Clone(f.columns), func(c *column) bool { return f.timeRank(c) == 0 })
	if len(times) == 0 {
		if at := slices.IndexFunc(f.columns, func(c *column) bool { return timeNameRank(c.name) == 2 && c.values() > 0 && !c.mostly(classClock) }); at >= 0 {
			return f.columns[at], nil
		}
		return nil, f.orFirstFault(sqlerr.New(sqlerr.UndefinedColumn, "no column of the file holds dates").
			WithHint("Name the time column with --time. %s", f.listColumns()))
	}
	best := slices.MaxFunc(times, func(a, b *column) int { return cmp.Compare(f.timeRank(a), f.timeRank(b)) })
	if len(times) > 1 {
		f.Notef("of the columns that hold times (%s), %s is the readings' time; --time names another", namesOf(times), best.name)
	}
	return best, nil
}

func (f *File) newTimeSource(date, clock *column) (*timeSource, error) {
	s := &timeSource{file: f, date: date, clock: clock}
	var err error
	if !date.mostly(classNumber) {
		s.order, err = f.dateOrder(date)
		return s, err
	}
	if s.unit = cmp.Or(f.options.TimeUnit, date.epochUnit()); s.unit == "" {
		first := slices.MaxFunc(date.examples[records.Whole:], func(a, b example) int { return cmp.Compare(len(a.text), len(b.text)) })
		return nil, placed(first.line, date.name, invalid("the time %s is a number whose unit is not clear", first.text).
			WithHint("Pass --time-unit excel for a spreadsheet's serial dates, or s, ms, us or ns for time since 1970."))
	}
	s.mark, err = f.decimalMark(date)
	return s, err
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
	switch {
	case len(orders) == 1 || same:
		return orders[0], nil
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

// Only those who put the day first write a date with points.
var dottedDate = regexp.MustCompile(`^\d\d?\.\d\d?\.\d{4}`)

func (s *timeSource) texts(record *records.Record) (date, clock string) {
	if s.clock != nil {
		clock = record.Cell(s.clock.index).Text
	}
	return record.Cell(s.date.index).Text, clock
}

func (s *timeSource) moment(date, clock string) (records.Moment, error) {
	if date == s.lastDate && clock == s.lastClock && date != "" {
		return s.last, nil
	}
	if records.IsMissing(date) || s.clock != nil && records.IsMissing(clock) {
		return records.Moment{}, sqlerr.New(sqlerr.NotNullViolation, "the row has no time")
	}
	m, ok := s.readDate(date)
	if s.clock != nil {
		ofDay, isClock := records.ParseClock(clock)
		m.Local, m.Offset, m.HasOffset, ok = m.Local+ofDay.Local, ofDay.Offset, ofDay.HasOffset, ok && isClock
	}
	if !ok {
		return m, sqlerr.New(sqlerr.InvalidDatetimeFormat, "%q is not a date and time", strings.TrimSpace(date+" "+clock))
	}
	s.lastDate, s.lastClock, s.last = date, clock, m
	return m, nil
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
		return records.Moment{Local: records.FromSerial(days, records.SpreadsheetDayZero)}, days > 0 && days < 1e6
	}
	micros, fits := exact.Mul(types.NewDecimal(1000, 3-epochUnits[s.unit])).Int64()
	return records.Moment{Local: micros, HasOffset: true}, fits && types.ValidTimestamp(micros)
}

// measure reads a date or time that is not the reading's own.
func (s *timeSource) measure(t types.Type, text string) (types.Value, error) {
	m, err := s.moment(text, "")
	switch zone := s.file.options.Zone; {
	case t.Is(types.Date):
		return types.NewInt(types.FloorDiv(m.Local, types.MicrosPerDay)), err
	case !m.HasOffset && t.Is(types.TimestampTZ):
		return types.NewInt(types.FromLocal(m.Local, zone)), err
	}
	return types.NewInt(m.Local - m.Offset), err
}

// steps counts how often the time rises and falls from row to row.
func (s *timeSource) steps() (rises, falls int64) {
	rises, falls = s.date.dates[s.order].rises+s.date.numbers.rises, s.date.dates[s.order].falls+s.date.numbers.falls
	if s.clock != nil && rises+falls == 0 {
		return s.clock.numbers.rises, s.clock.numbers.falls
	}
	return rises, falls
}

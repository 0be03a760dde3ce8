package survey

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"lacuna/ingest/records"
	"lacuna/internal/types"
)

// class is what a cell can be.
type class uint8

const (
	classMissing class = iota
	classWord
	classBool
	classNumber
	classDate
	classClock
	classJSON
	classes
)

// column is the evidence about one column of a file.
type column struct {
	records.Column
	index int
	// name is in lower snake case, and unique.
	name    string
	skipped bool

	counts    [classes]int64
	spellings [records.Spellings]int64
	// examples has the first cell of each spelling.
	examples [records.Spellings]example
	// numbers is the range of those that read with a decimal point.
	numbers   extent[float64]
	notPacked bool
	// typedFractions is whether the format itself marks some cells as numbers with fractions.
	typedFractions bool
	sentinel       example
	// fractions is whether some number is not whole. notClock is whether some is not hhmm or hhmmss.
	fractions, notClock bool
	// mostDigits is the length of the longest whole number.
	mostDigits int
	// quantities and bareNumbers count the changes to a number with a unit, and to one other than 0 with none.
	quantities, bareNumbers int64
	units                   []records.Unit
	durations               bool
	longestArray            string

	// dates has the range that each order gives, for the cells that it can read.
	dates                          [records.DateOrders]extent[int64]
	withClock, withOffset, ordered bool
	// firstDate is the first that differs by the order of day and month, if one does.
	firstDate   example
	differs     bool
	offMidnight bool
	spans       spans

	// changes counts the cells that differ from the one before; last is the latest of them.
	changes      int64
	last         records.Cell
	lastClass    class
	lastSpelling records.Spelling
}

type example struct {
	line int64
	text string
}

func (e *example) offer(line int64, text string) {
	if e.text == "" {
		*e = example{line, strings.Clone(text)}
	}
}

// extent is the range of a series of values, and which way it runs.
type extent[T int64 | float64] struct {
	count, rises, falls int64
	low, high, last     T
}

func (e *extent[T]) add(v T) {
	switch e.count++; {
	case e.count == 1:
		e.low, e.high = v, v
	case v > e.last:
		e.rises++
	case v < e.last:
		e.falls++
	}
	e.low, e.high, e.last = min(e.low, v), max(e.high, v), v
}

func (c *column) observe(line int64, cell records.Cell) {
	if cell != c.last {
		// A column that seldom changes must not keep a block of the input alive.
		if c.last, c.changes = cell, c.changes+1; c.changes < 100 {
			c.last.Text = strings.Clone(cell.Text)
		}
		c.lastClass, c.lastSpelling = c.classify(line, cell)
	}
	c.counts[c.lastClass]++
	c.spellings[c.lastSpelling]++
}

func (c *column) classify(line int64, cell records.Cell) (class, records.Spelling) {
	text := cell.Text
	switch {
	case cell.Kind == records.JSON:
		if len(text) > len(c.longestArray) && text[0] == '[' {
			c.longestArray = strings.Clone(text)
		}
		return classJSON, records.NotNumber
	case records.IsMissing(text):
		return classMissing, records.NotNumber
	}
	c.durations = c.durations || cell.Kind == records.Duration
	if text, spelling := c.numberIn(text); spelling != records.NotNumber {
		if cell.Kind == records.Number && spelling > records.Code {
			spelling, c.typedFractions = records.Either, true
		}
		c.examples[spelling].offer(line, text)
		c.observeNumber(line, text)
		return classNumber, spelling
	}
	if strings.EqualFold(text, "true") || strings.EqualFold(text, "false") {
		return classBool, records.NotNumber
	}
	c.examples[records.NotNumber].offer(line, text)
	span := records.CutSpan(text)
	text = span.Start
	// 10.11.12 is a date or a time of day; the rest of its column will tell.
	m, isClock := records.ParseClock(text)
	if isClock && (strings.Contains(text, ":") || c.counts[classDate] == 0 && c.counts[classClock] > 0) {
		c.withOffset = c.withOffset || m.HasOffset
		c.numbers.add(float64(m.Local))
		c.spans.add(span, m.Local)
		return classClock, records.NotNumber
	}
	switch {
	case c.observeDate(line, span):
		return classDate, records.NotNumber
	case isClock:
		return classClock, records.NotNumber
	}
	return classWord, records.NotNumber
}

// numberIn returns a cell's number, without any unit.
func (c *column) numberIn(text string) (string, records.Spelling) {
	const mostUnits = 16
	if spelling := records.SpellingOf(text); spelling != records.NotNumber {
		if text[0] != '0' || withoutZeroFraction(text) != "0" {
			c.bareNumbers++
		}
		return text, spelling
	}
	number, unit, ok := records.CutUnit(text)
	if !ok {
		return text, records.NotNumber
	}
	if c.quantities++; len(c.units) < mostUnits && !slices.Contains(c.units, unit) {
		c.units = append(c.units, records.Unit{Base: strings.Clone(unit.Base), Power: unit.Power})
	}
	return number, records.SpellingOf(number)
}

func (c *column) observeNumber(line int64, text string) {
	if !c.notPacked {
		_, ok := packedDate(text)
		c.notPacked = !ok
	}
	number := text
	if comma := strings.IndexByte(text, ','); comma >= 0 {
		number, c.fractions = text[:comma], true
	}
	n, err := strconv.ParseFloat(number, 64)
	if c.fractions = c.fractions || n != math.Trunc(n); !c.fractions {
		whole, _, _ := strings.Cut(text, ".")
		c.mostDigits = max(c.mostDigits, len(whole))
	}
	c.notClock = c.notClock || c.fractions || int64(n)%100 >= 60 || int64(n)/100%100 >= 60
	switch {
	case err != nil || math.IsInf(n, 0):
	case n == -200 || n == -999 || n == -999.9 || n == -9999 || n == -99999:
		c.sentinel.offer(line, text)
	default:
		c.numbers.add(n)
	}
}

func (c *column) observeDate(line int64, span records.Span) (found bool) {
	var local int64
	var m records.Moment
	var ok bool
	for order := range records.DateOrders {
		if order == 0 || m.Ordered {
			m, ok = records.ParseMoment(span.Start, order)
		}
		if ok {
			c.dates[order].add(m.Local)
			local = m.Local
			c.withClock, c.withOffset, c.ordered, found = c.withClock || m.HasClock, c.withOffset || m.HasOffset, c.ordered || m.Ordered, true
		}
	}
	if found {
		// 01/01/2024 would be a poor example of an ambiguous date.
		if !c.differs && c.dates[records.DayFirst].last != c.dates[records.MonthFirst].last {
			c.differs, c.firstDate = true, example{}
		}
		c.firstDate.offer(line, span.Start)
		c.offMidnight = c.offMidnight || local%types.MicrosPerDay != 0
		c.spans.add(span, local)
	}
	return found
}

// packedDate reads yyyymmdd, with hours, minutes and seconds as far as they go.
func packedDate(text string) (int64, bool) {
	if text = strings.TrimSuffix(text, ".0"); len(text) < 8 || len(text) > 14 || len(text)%2 != 0 || text[:4] < "1750" || text[:4] > "2100" {
		return 0, false
	}
	text += "000000"
	ts, err := types.ParseInt(types.Timestamp, text[:4]+"-"+text[4:6]+"-"+text[6:8]+" "+text[8:10]+":"+text[10:12]+":"+text[12:14], nil)
	return ts, err == nil
}

// spans is the evidence that cells such as 01:00-02:00 are intervals, and not times with an offset from UTC.
type spans struct {
	found, certain bool
	// moved counts the cells whose end moves with their start, and stayed those whose end does not move.
	moved, stayed int64
	start, end    int64
}

func (s *spans) add(span records.Span, start int64) {
	if span.End == "" {
		return
	}
	end, _ := records.ParseClock(span.End)
	length := func(start, end int64) int64 { return types.FloorMod(end-start, types.MicrosPerDay) }
	switch {
	case !span.Doubtful || end.Local > 14*types.MicrosPerHour:
		s.certain = true
	case s.found && end.Local == s.end:
		s.stayed++
	case s.found && length(start, end.Local) == length(s.start, s.end):
		s.moved++
	}
	s.found, s.start, s.end = true, start, end.Local
}

// hasSpans reports whether the cells are intervals. A reading's time is then its interval's start.
func (c *column) hasSpans() bool { return c.spans.certain || c.spans.moved > c.spans.stayed }

func (c *column) hasOffsets() bool {
	return c != nil && (c.withOffset || c.spans.found && !c.hasSpans())
}

// values counts the cells that are not missing.
func (c *column) values() (n int64) {
	for _, count := range c.counts[classMissing+1:] {
		n += count
	}
	return n
}

// mostly reports whether more than half of the values are of a class. The others are
// then faults to report, and no reason to store the whole column as text.
func (c *column) mostly(k class) bool { return 2*c.counts[k] > c.values() }

func (c *column) all(k class) bool { return c.counts[k] > 0 && c.counts[k] == c.values() }

// isWhole reports whether every number is an integer, by the given decimal mark.
func (c *column) isWhole(mark byte) bool {
	whole := c.spellings[records.Whole] + c.spellings[records.CommaOrGroup]
	if mark == ',' {
		whole = c.spellings[records.Whole] + c.spellings[records.PointOrGroup] + c.spellings[records.PointGroups]
	}
	return whole == c.counts[classNumber]
}

package survey

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"lacuna/ingest/records"
	"lacuna/internal/sqlerr"
)

// timeSource reads times from one column, or from a date and a time of day, either of which may be in parts.
type timeSource struct {
	file *File
	// date is the year's column, if the date is in parts.
	date, clock *column
	timeParts
	// zone is nil if nothing says what it is.
	zone  *time.Location
	order records.DateOrder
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
	timeName = regexp.MustCompile(`^(time|timestamp|time_stamp|ts|datetime|date_time|date|epoch|t|zeit|datum|fecha|hora|heure|uhrzeit|yyyymmdd\w*)$`)
	// notWhen names a time of day that is a measure.
	notWhen   = regexp.MustCompile(`duration|elapsed|run_?time|up_?time|sunrise|sunset|sunshine|(^|_)(max|min|peak)`)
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
	// Ten digits are seconds of this century more often than hours before 1970, unless a long column says otherwise.
	const mostByChance = 31
	mayBeSeconds := c.numbers.high >= 1e9 && c.numbers.high < 1.97e9 && c.changes <= mostByChance && !strings.HasPrefix(c.name, "yyyy")
	if !c.mostly(classNumber) || c.quantities > 0 || c.IsText && timeNameRank(c.name) == 0 {
		return ""
	} else if !c.notPacked && !mayBeSeconds {
		return "packed"
	}
	for unit, power := range epochUnits {
		if seconds := c.numbers.high * math.Pow10(power-6); seconds >= 1e8 && seconds < 4.1e9 {
			return unit
		}
	}
	return ""
}

// filledAndChanging is the least rank of a column that is both.
const filledAndChanging = 60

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
	clocks := slices.DeleteFunc(slices.Clone(f.columns), func(c *column) bool {
		return c.skipped || !c.mostly(classClock) || notWhen.MatchString(c.name) || c.durations && timeNameRank(c.name) < 2
	})
	if len(clocks) == 0 {
		return nil
	}
	return slices.MaxFunc(clocks, func(a, b *column) int { return cmp.Compare(timeNameRank(a.name), timeNameRank(b.name)) })
}

// findTime uses the columns that the options name, else the one that the target calls its time, else the likeliest.
func (f *File) findTime(target Target) (s *timeSource, err error) {
	if f.source != nil {
		return f.source, nil
	}
	if s, err = f.namedTime(); err != nil {
		return nil, err
	}
	if c := f.lookup(target.Time); target.Time != "" && len(f.options.Time) == 0 && c != nil && !c.mostly(classClock) && (!c.isHour() || f.options.TimeUnit != "") {
		s.date = c
	}
	if parts := f.dateParts(); s.date == nil && parts.year != nil && !slices.ContainsFunc(f.columns, func(c *column) bool { return f.timeRank(c) >= filledAndChanging }) {
		s.date, s.timeParts = parts.year, parts
	}
	if s.date == nil {
		if s.date, err = f.likeliestTime(); err != nil {
			return nil, err
		}
	}
	if s.clock == nil && s.hour == nil {
		s.findClock(target.Key)
	}
	if s.year != nil || s.hour != nil {
		f.Notef("the time was put together from %s; --time names others", namesOf(s.columns()))
	}
	return s, s.settle()
}

// namedTime takes a date and a time of day in either order, or parts from the largest to the smallest.
func (f *File) namedTime() (*timeSource, error) {
	s := &timeSource{file: f}
	next := []**column{&s.date, &s.hour, &s.minute, &s.second}
	for _, name := range f.options.Time {
		c, err := f.find(name, "--time")
		switch {
		case err != nil:
			return nil, err
		case c.mostly(classClock) || s.date != nil && s.year == nil && !c.mostly(classNumber):
			s.clock = c
		case s.date == nil && len(f.options.Time) > 1 && c.isYear():
			s.date, s.year, next = c, c, []**column{&s.month, &s.day, &s.hour, &s.minute, &s.second}
		case s.year != nil && s.month == nil && s.dayOfYear == nil && dayOfYearName.MatchString(c.name):
			s.dayOfYear, next = c, next[2:]
		case len(next) == 0:
			return nil, invalid("--time names more columns than a time has parts")
		default:
			*next[0], next = c, next[1:]
		}
	}
	return s, nil
}

// findClock adds a time of day to a date that has none.
func (s *timeSource) findClock(key []string) {
	f, last := s.file, s.date
	switch {
	case s.year != nil:
		if s.day == nil && s.dayOfYear == nil {
			return
		}
		last = slices.MaxFunc(s.columns(), func(a, b *column) int { return cmp.Compare(a.index, b.index) })
	case s.date.offMidnight:
		return
	case !s.date.mostly(classDate) && (s.date.epochUnit() != "packed" || s.date.numbers.high >= 1e8) && f.options.TimeUnit != "excel":
		return
	}
	// Spreadsheets and pandas write a date with 00:00:00 after it.
	if clock := f.clockColumn(); clock != nil && (!s.date.withClock || !s.date.hasOffsets() && (timeNameRank(clock.name) == 2 || hourName.MatchString(clock.name))) {
		s.clock = clock
	} else if !s.date.hasOffsets() && (f.options.TimeUnit != "excel" || !s.date.fractions) {
		f.addClockParts(&s.timeParts, last, key)
	}
}

// columns lists those that the time is read from.
func (s *timeSource) columns() []*column {
	return slices.DeleteFunc([]*column{s.date, s.month, s.day, s.dayOfYear, s.clock, s.hour, s.minute, s.second}, func(c *column) bool { return c == nil })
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

package survey

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"lacuna/ingest/records"
	"lacuna/internal/lists"
	"lacuna/internal/types"
)

// A column such as month or hour beside the time is no measure. Stored as one, it would be unknown
// in a lost reading, which would then put every month or hour in doubt.

func civil(local int64) time.Time { return time.UnixMicro(local).UTC() }

func numbers(values ...int) []string { return lists.Map(values, strconv.Itoa) }

func weekdays(t time.Time) []string {
	day := int(t.Weekday())
	return append(numbers(day, day+1, (day+6)%7, (day+6)%7+1), t.Format("Mon"), t.Format("Monday"))
}

func daysOfYear(t time.Time) []string { return numbers(t.YearDay()) }

// calendarFields has the ways in which each such column may spell a time's field.
var calendarFields = map[string]func(t time.Time) []string{
	"year":    func(t time.Time) []string { return numbers(t.Year()) },
	"quarter": func(t time.Time) []string { return numbers((int(t.Month()) + 2) / 3) },
	"month": func(t time.Time) []string {
		return append(numbers(int(t.Month())), t.Format("Jan"), t.Format("January"))
	},
	"week":    func(t time.Time) []string { _, week := t.ISOWeek(); return numbers(week) },
	"day":     func(t time.Time) []string { return append(numbers(t.Day()), t.Format("Mon"), t.Format("Monday")) },
	"weekday": weekdays, "day_of_week": weekdays, "dayofweek": weekdays, "dow": weekdays,
	"day_of_year": daysOfYear, "dayofyear": daysOfYear, "doy": daysOfYear,
	"hour":   func(t time.Time) []string { return numbers(t.Hour()) },
	"minute": func(t time.Time) []string { return numbers(t.Minute()) },
	"second": func(t time.Time) []string { return numbers(t.Second()) },
}

// calendarCheck holds a column against the time. It may be of another zone than the time is written in.
type calendarCheck struct {
	*column
	// shifts has those of the rows so far: at most one for winter and one for summer.
	shifts []time.Duration
	failed bool
}

func (c *calendarCheck) add(t time.Time, text string) {
	if text = withoutZeroFraction(text); len(text) > 1 {
		text = strings.TrimPrefix(text, "0")
	}
	fits := func(shift time.Duration) bool {
		return slices.ContainsFunc(calendarFields[c.name](t.Add(shift)), func(spelling string) bool { return strings.EqualFold(spelling, text) })
	}
	if c.failed || slices.ContainsFunc(c.shifts, fits) {
		return
	}
	// A date's field is the same for most shifts, so the widest ones stand for all.
	tried := []time.Duration{0, -12 * time.Hour, 14 * time.Hour}
	switch c.name {
	case "hour":
		for tried = nil; len(tried) < 24; {
			tried = append(tried, time.Duration(len(tried))*time.Hour)
		}
	case "minute":
		tried = []time.Duration{0}
	}
	at := slices.IndexFunc(tried, fits)
	if c.failed = at < 0 || len(c.shifts) == 2; !c.failed {
		c.shifts = append(c.shifts, tried[at])
	}
}

// repeatingTime returns those of the columns that only spell a field of the time, and notes that they are left out.
func (f *File) repeatingTime(source *timeSource, columns []*column) (repeating []*column, err error) {
	const enoughRows = 20_000
	var checks []*calendarCheck
	for _, c := range columns {
		if calendarFields[c.name] != nil && !c.IsText && !c.IsKey {
			checks = append(checks, &calendarCheck{column: c})
		}
	}
	if len(checks) == 0 {
		return nil, nil
	}
	rows := 0
	err = f.readWhile(func(record *records.Record) bool {
		if m, err := source.moment(source.texts(record)); err == nil && record.Fault == nil {
			for _, check := range checks {
				check.add(civil(m.Local), record.Cell(check.index).Text)
			}
		}
		rows++
		return rows < enoughRows
	})
	for _, check := range checks {
		if !check.failed && len(check.shifts) > 0 {
			repeating = append(repeating, check.column)
		}
	}
	if len(repeating) > 0 {
		f.Notef("these columns only repeat the time, and were left out: %s; extract() gives them, and --text keeps them", namesOf(repeating))
	}
	return repeating, err
}

// monthsApart returns the usual number of months between readings, if nearly all are at one time of their months. Else it is 0.
func (s *sample) monthsApart(channels [][]int32, zone *time.Location) int {
	var steps []int
	intervals := 0
	for _, rows := range channels {
		for i := 1; i < len(rows); i++ {
			if intervals++; s.times[rows[i]]-s.times[rows[i-1]] < 27*types.MicrosPerDay {
				continue
			}
			from, to := civil(types.ToLocal(s.times[rows[i-1]], zone)), civil(types.ToLocal(s.times[rows[i]], zone))
			if months := 12*(to.Year()-from.Year()) + int(to.Month()-from.Month()); from.Day() <= 28 && from.AddDate(0, months, 0).Equal(to) {
				steps = append(steps, months)
			}
		}
	}
	if slices.Sort(steps); len(steps) < 2 || 10*len(steps) < 9*intervals {
		return 0
	}
	usual := steps[len(steps)/4]
	if steps[len(steps)/4+1] != usual || slices.ContainsFunc(steps, func(months int) bool { return months%usual != 0 }) {
		return 0
	}
	return usual
}

// earliest returns a value for that option if the readings are older than its default, and else "".
// The days that a wrong clock or an empty date gives, such as 1970-01-01 or 1899-12-30, are no reason for one.
func (s *sample) earliest() string {
	const longestBreak = 20 * 365 * types.MicrosPerDay
	if len(s.times) == 0 || slices.Min(s.times) >= -types.MicrosPerDay {
		return ""
	}
	times := slices.Sorted(slices.Values(s.times))
	for i := 1; i < len(times) && times[i-1] < 0; i++ {
		if times[i]-times[i-1] > longestBreak {
			return ""
		}
	}
	if civil(times[len(times)-1]).Format(time.DateOnly) == "1899-12-30" {
		return ""
	}
	return strconv.Itoa(civil(times[0]).Year()/100*100) + "-01-01"
}

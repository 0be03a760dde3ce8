package survey

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lacuna/ingest/records"
	"lacuna/internal/lists"
	"lacuna/internal/types"
)

// timeParts are the columns of a time that is spread over several numbers. Any may be nil.
type timeParts struct {
	year, month, day, dayOfYear *column
	// hour may also hold the whole time of day, as 1330 or 133000.
	hour, minute, second *column
}

var (
	yearName      = regexp.MustCompile(`^(year|yyyy|yy|yr|jahr|année|annee|año|ano|anno|jaar)$`)
	monthName     = regexp.MustCompile(`^(month|mm|mo|mon|mth|monat|mois|mes|mese|maand)$`)
	dayName       = regexp.MustCompile(`^(day|dd|dy|da|day_of_month|tag|jour|día|dia|giorno|dag)$`)
	dayOfYearName = regexp.MustCompile(`^(doy|day|day_of_year|yday|jday|julian_day)$`)
	hourName      = regexp.MustCompile(`^(hour(_?(ending|beginning|start|end|of_day|minute|local)|_[a-z]{3})?|hh|hhmm|hhmmss|hrmn|stunde|hora|heure|ora|uur)$`)
	// These have other meanings too, and so count only just after the part before them, and an hour only after a day that repeats.
	looseHourName = regexp.MustCompile(`^(hr|he|h|time|time_[a-z]{3}|zeit|uhrzeit)$`)
	minuteName    = regexp.MustCompile(`^(minutes?|min|mn|mi|mm|mm_2|minuto)$`)
	secondName    = regexp.MustCompile(`^(seconds?|sec|ss|sekunde)$`)
)

func (c *column) within(low, high float64) bool {
	return c != nil && !c.skipped && !c.IsText && c.mostly(classNumber) && c.quantities == 0 && c.numbers.low >= low && c.numbers.high <= high
}

func (c *column) isYear() bool { return (c.within(1700, 2200) || c.within(0, 99)) && !c.fractions }

// isPackedClock reports whether the numbers are hhmm or hhmmss.
func (c *column) isPackedClock() bool { return c.within(0, 240000) && c.mostDigits > 2 && !c.notClock }

func (c *column) isHour() bool { return c.within(0, 25) && c.mostDigits <= 2 || c.isPackedClock() }

func (f *File) named(name *regexp.Regexp, fits func(*column) bool) *column {
	found, _ := lists.Find(f.columns, func(c *column) bool { return name.MatchString(c.name) && fits(c) })
	return found
}

// dateParts finds a year with a month and perhaps a day, or with a day of the year.
func (f *File) dateParts() (p timeParts) {
	p.year = f.named(yearName, (*column).isYear)
	p.month = f.named(monthName, func(c *column) bool { return c.within(1, 12) && !c.fractions || c.mostly(classWord) })
	isDay := func(c *column) bool { return c.within(1, 31) && !c.fractions }
	if p.month != nil {
		p.day = f.named(dayName, isDay)
	} else {
		p.dayOfYear = f.named(dayOfYearName, func(c *column) bool { return c.within(1, 366) && !c.fractions })
	}
	// Days under a name that we don't know must not be taken for channels of a monthly series.
	hidesDay := p.month != nil && p.day == nil && slices.ContainsFunc(f.columns, func(c *column) bool {
		return (c.index == p.month.index+1 || c.index == p.month.index-1) && c != p.year && isDay(c) && p.month.changes < p.month.values()
	})
	if p.year == nil || p.month == nil && p.dayOfYear == nil || hidesDay {
		return timeParts{}
	}
	return p
}

// addClockParts finds an hour, and any minute and second after it, to go with a date whose last column is given.
func (f *File) addClockParts(p *timeParts, date *column, key []string) {
	after := func(before *column) func(*column) bool {
		return func(c *column) bool { return before != nil && c.index == before.index+1 && c.within(0, 60) }
	}
	// A stream that has the hour in its key keeps it out of its time.
	isFree := func(c *column) bool { return c.isHour() && !slices.Contains(key, c.name) }
	if p.hour = f.named(hourName, isFree); p.hour == nil {
		p.hour = f.named(looseHourName, func(c *column) bool {
			isPackedMeasure := c.isPackedClock() && len(c.name) <= len("hr")
			return isFree(c) && c.index == date.index+1 && !c.fractions && !isPackedMeasure && (date.changes < date.values() || f.Rows == 1)
		})
	}
	if p.hour != nil && !p.hour.isPackedClock() {
		p.minute = f.named(minuteName, func(c *column) bool {
			return after(p.hour)(c) && !c.fractions && (c.name != "min" || f.lookup("max") == nil)
		})
		p.second = f.named(secondName, after(p.minute))
	}
}

func partText(record *records.Record, c *column, absent string) string {
	if c == nil {
		return absent
	}
	return withoutZeroFraction(record.Cell(c.index).Text)
}

// dateText writes the date as a cell would, year first. It is empty if a part is missing.
func (p *timeParts) dateText(record *records.Record) string {
	year, month, day, dayOfYear := partText(record, p.year, ""), partText(record, p.month, "1"), partText(record, p.day, "1"), partText(record, p.dayOfYear, "1")
	switch {
	case slices.ContainsFunc([]string{year, month, day, dayOfYear}, records.IsMissing):
		return ""
	case month[0] > '9':
		return day + " " + month + " " + year
	case p.dayOfYear == nil:
		return year + "-" + month + "-" + day
	}
	first, ok := records.ParseMoment(year+"-01-01", records.YearFirst)
	n, err := strconv.ParseInt(dayOfYear, 10, 16)
	if local := first.Local + (n-1)*types.MicrosPerDay; ok && err == nil && civil(local).Year() == civil(first.Local).Year() {
		return wallText(local)
	}
	return "day " + dayOfYear + " of " + year
}

// clockText writes the time of day as a cell would. It is empty if a part is missing.
func (p *timeParts) clockText(record *records.Record) string {
	hour, minute, second := partText(record, p.hour, ""), partText(record, p.minute, "0"), partText(record, p.second, "0")
	switch {
	case records.IsMissing(hour) || records.IsMissing(minute) || records.IsMissing(second):
		return ""
	case p.hour.isPackedClock():
		digits := p.hour.mostDigits + p.hour.mostDigits%2
		padded := strings.Repeat("0", max(digits-len(hour), 0)) + hour + "00"
		return padded[:2] + ":" + padded[2:4] + ":" + padded[4:6]
	case p.hour.fractions && p.minute == nil:
		if hours, err := strconv.ParseFloat(hour, 64); err == nil {
			return types.Duration{Micros: int64(math.Round(hours*3600)) * types.MicrosPerSecond}.String()
		}
	}
	return hour + ":" + twoDigits(minute) + ":" + twoDigits(second)
}

func twoDigits(number string) string {
	if len(number) == 1 || number[1] == '.' {
		return "0" + number
	}
	return number
}

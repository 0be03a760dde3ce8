package types

import (
	"math"
	"slices"
	"strings"
	"time"

	"lacuna/internal/sqlerr"
)

// timeParts is a set of the things that a date or time has been given. None may be given twice.
type timeParts uint16

const (
	partYear timeParts = 1 << iota
	partMonth
	partDay
	partDayOfYear
	partClock
	partZone
	partMeridiem
	partEra
	partWeekday
	partDate = partYear | partMonth | partDay
)

// timeDecoder gives each field of free-form input a meaning, by what came before it.
type timeDecoder struct {
	style    *Style
	timeOnly bool
	seen     timeParts

	year, month, day, dayOfYear int
	clock                       clock
	offset                      int64
	zone                        *time.Location
	// prefix is "t" or "j" if the next field must be a time or a Julian day.
	prefix                                           string
	namedMonth, namedZone, shortYear, julian, bc, pm bool
	// constant is the value of 'epoch' or an infinity.
	constant *int64
}

func decodeTime(t Type, text string, style *Style) (*timeDecoder, error) {
	if style == nil {
		style = DefaultStyle()
	}
	d := &timeDecoder{style: style, timeOnly: t.Is(Time) || t.Is(TimeTZ)}
	fields, err := lexTime(text, isTimeKeyword)
	for i := 0; i < len(fields) && err == nil; i++ {
		err = d.field(fields[i], len(fields)-i-1)
	}
	if err == nil {
		err = d.finish()
	}
	if err != nil {
		return nil, describeTimeError(err, t, text)
	}
	return d, nil
}

func decodeTimestamp(t Type, text string, style *Style) (int64, error) {
	d, err := decodeTime(t, text, style)
	if err != nil {
		return 0, err
	}
	if d.constant != nil {
		return *d.constant, nil
	}
	micros, _ := d.clock.total()
	// West of Greenwich, the first timestamp is on the day before the first date.
	days := DaysFromCivil(d.year, d.month, d.day)
	early := min(max(JulianEpoch-days, 0), 1)
	ts, err := TimestampAt(days+early, micros)
	ts -= early * MicrosPerDay
	switch {
	case t.Is(Timestamp):
	case d.zone != nil:
		ts = FromLocal(ts, d.zone)
	case d.has(partZone):
		ts -= d.offset
	default:
		ts = FromLocal(ts, style.Location())
	}
	if err != nil || !ValidTimestamp(ts) {
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, `timestamp out of range: "%s"`, text)
	}
	return ts, nil
}

func decodeDate(text string, style *Style) (int64, error) {
	d, err := decodeTime(Date, text, style)
	if err != nil {
		return 0, err
	}
	if d.constant != nil {
		return *d.constant, nil
	}
	days := DaysFromCivil(d.year, d.month, d.day)
	if !ValidDate(days) {
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, `date out of range: "%s"`, text)
	}
	return days, nil
}

func parseTime(text string, style *Style) (int64, error) {
	d, err := decodeTime(Time, text, style)
	if err != nil {
		return 0, err
	}
	micros, _ := d.clock.total()
	return micros, nil
}

func (d *timeDecoder) has(parts timeParts) bool { return d.seen&parts == parts }

func (d *timeDecoder) mark(parts timeParts) error {
	if d.seen&parts != 0 {
		return errTimeSyntax
	}
	d.seen |= parts
	return nil
}

// field takes a field that has that many more after it.
func (d *timeDecoder) field(f timeField, following int) (err error) {
	prefix := d.prefix
	d.prefix = ""
	switch {
	case prefix == "j" && f.kind == fieldNumber:
		return d.julianDay(f.text)
	case prefix == "j", prefix == "t" && (f.kind == fieldWord || f.kind == fieldSigned):
		return errTimeSyntax
	case f.kind == fieldWord:
		return d.word(f.text)
	case f.kind == fieldClock:
		if d.clock, err = parseClock(f.text, false); err != nil {
			return err
		}
		return d.mark(partClock)
	case f.kind == fieldSigned:
		return d.setOffset(f.text)
	case f.kind == fieldDate:
		if prefix == "t" || d.has(partMonth|partDay) || d.timeOnly && (d.seen != 0 || following == 0) {
			return d.zoneOrPackedClock(f.text)
		}
		return d.date(f.text)
	case prefix == "t" || d.timeOnly:
		return d.packedClock(f.text)
	}
	whole, _, hasPoint := strings.Cut(f.text, ".")
	switch {
	case hasPoint && d.seen&partDate == 0:
		return d.date(f.text)
	case hasPoint && len(whole) > 2, len(f.text) >= 6 && (d.seen&partDate == 0 || !d.has(partClock)):
		return d.packed(f.text)
	}
	return d.number(f.text)
}

func (d *timeDecoder) setOffset(text string) (err error) {
	if d.offset, err = parseOffset(text); err != nil {
		return err
	}
	return d.mark(partZone)
}

// zoneOrPackedClock reads what looks like a date but can't be one: europe/paris, or 103000-05.
func (d *timeDecoder) zoneOrPackedClock(text string) error {
	if !startsWithDigit(text) {
		if d.zone, d.namedZone = namedZone(text), true; d.zone == nil {
			return errUnknownZone(text)
		}
		return d.mark(partZone)
	}
	dash := strings.IndexByte(text, '-')
	if dash < 0 || d.has(partClock) {
		return errTimeSyntax
	}
	if err := d.setOffset(text[dash:]); err != nil {
		return err
	}
	return d.packedClock(text[:dash])
}

// date reads a whole date with delimiters. A month's name is taken first, since it settles the order of the numbers.
func (d *timeDecoder) date(text string) error {
	var numbers []string
	for text != "" {
		var part string
		_, text = cutWhile(text, func(c byte) bool { return !isDigit(c) && !isLetter(c) })
		if part, text = cutDigits(text); part != "" {
			numbers = append(numbers, part)
			continue
		}
		part, text = cutWhile(text, isLetter)
		if d.month, d.namedMonth = monthNamed(part), true; d.month == 0 || d.mark(partMonth) != nil {
			return errTimeSyntax
		}
	}
	for _, number := range numbers {
		if err := d.number(number); err != nil {
			return err
		}
	}
	if d.seen&^(partDayOfYear|partZone) != partDate {
		return errTimeSyntax
	}
	return nil
}

// number reads a year, month or day, whichever is due.
func (d *timeDecoder) number(text string) error {
	if d.has(partDate) {
		return d.packedClock(text)
	}
	value, rest, err := cutNumber(text, math.MaxInt32)
	switch {
	case err != nil:
		return err
	case rest != "":
		return errTimeSyntax
	}
	n, long, known := int(value), len(text) >= 3, d.seen&partDate
	if known == partYear && len(text) == 3 && n >= 1 && n <= 366 {
		d.dayOfYear = n
		return d.mark(partDayOfYear | partMonth | partDay)
	}
	switch {
	case known == partYear|partMonth && d.namedMonth && long && d.shortYear:
		// In "08 jan 1999", the 08 was taken for a year.
		d.day, d.year, d.shortYear = d.year, n, false
		return d.mark(partDay)
	case (long || d.style.Order == YMD) && (known == 0 || known == partMonth && d.namedMonth), known == partMonth|partDay:
		d.year, d.shortYear = n, !long
		return d.mark(partYear)
	case known == 0 && d.style.Order == MDY, known == partYear, known == partDay:
		d.month = n
		return d.mark(partMonth)
	}
	d.day = n
	return d.mark(partDay)
}

// packed reads yyyymmdd, or once the date is known hhmmss.
func (d *timeDecoder) packed(text string) error {
	if d.has(partDate) || strings.Contains(text, ".") {
		return d.packedClock(text)
	}
	split := len(text) - len("mmdd")
	year, _, err := cutNumber(text[:split], math.MaxInt32)
	if err != nil {
		return err
	}
	d.year, d.month, d.day, d.shortYear = int(year), twoDigits(text, split), twoDigits(text, split+2), split == 2
	return d.mark(partDate)
}

func (d *timeDecoder) packedClock(text string) error {
	digits, rest := cutDigits(text)
	micros, err := parseFractionMicros(rest)
	if err != nil || len(digits) != len("hhmm") && len(digits) != len("hhmmss") {
		return errTimeSyntax
	}
	d.clock = clock{hour: digitsValue(digits[:2]), minute: digitsValue(digits[2:4]), second: digitsValue(digits[4:]), micros: micros}
	if d.clock.minute > 59 || d.clock.second > 60 {
		return errTimeField
	}
	return d.mark(partClock)
}

func (d *timeDecoder) julianDay(text string) error {
	day, rest, err := cutNumber(text, math.MaxInt32)
	if err != nil {
		return err
	}
	d.setDate(day + JulianEpoch)
	if rest == "" {
		return d.mark(partDate)
	}
	fraction, err := parseFraction(rest)
	if err != nil {
		return err
	}
	d.clock = clock{micros: int64(fraction * MicrosPerDay)}
	return d.mark(partDate | partClock)
}

func (d *timeDecoder) setDate(days int64) {
	d.year, d.month, d.day = CivilFromDays(days)
	d.julian = true
}

func monthNamed(word string) int {
	for month := time.January; month <= time.December; month++ {
		if name := month.String(); strings.EqualFold(word, name) || strings.EqualFold(word, name[:3]) {
			return int(month)
		}
	}
	if word == "sept" {
		return int(time.September)
	}
	return 0
}

var weekdayWords = strings.Fields("sun sunday mon monday tue tues tuesday wed weds wednesday thu thur thurs thursday fri friday sat saturday")

var otherTimeWords = strings.Fields("t j jd julian at on am pm ad bc now today tomorrow yesterday allballs epoch infinity")

func isTimeKeyword(word string) bool {
	return slices.Contains(otherTimeWords, word) || slices.Contains(weekdayWords, word) || monthNamed(word) != 0
}

var (
	timeConstants = map[string]int64{"epoch": 0, "infinity": Infinity, "+infinity": Infinity, "-infinity": NegativeInfinity}
	relativeDays  = map[string]int64{"yesterday": -1, "today": 0, "tomorrow": 1}
)

func (d *timeDecoder) word(word string) error {
	if constant, ok := timeConstants[word]; ok && !d.timeOnly && d.constant == nil {
		d.constant = &constant
		return nil
	}
	now := ToLocal(d.style.Now.UnixMicro(), d.style.Location())
	if shift, ok := relativeDays[word]; ok {
		d.setDate(FloorDiv(now, MicrosPerDay) + shift)
		return d.mark(partDate)
	}
	switch word {
	case "now":
		d.setDate(FloorDiv(now, MicrosPerDay))
		d.clock, d.offset = clock{micros: FloorMod(now, MicrosPerDay)}, now-d.style.Now.UnixMicro()
		return d.mark(partDate | partClock | partZone)
	case "allballs":
		return d.mark(partClock | partZone)
	case "at", "on":
		return nil
	case "t", "j", "jd", "julian":
		if d.prefix = word[:1]; word == "t" && !d.timeOnly && !d.has(partDate) {
			return errTimeSyntax
		}
		return nil
	case "am", "pm":
		d.pm = word == "pm"
		return d.mark(partMeridiem)
	case "ad", "bc":
		d.bc = word == "bc"
		return d.mark(partEra)
	}
	return d.name(word)
}

// name reads the name of a month, a weekday or a zone.
func (d *timeDecoder) name(word string) error {
	if month := monthNamed(word); month != 0 {
		// In "5 jan", the 5 was taken for a month.
		if d.has(partMonth) && !d.namedMonth && !d.has(partDay) && d.month >= 1 && d.month <= 31 {
			d.day, d.seen = d.month, d.seen&^partMonth|partDay
		}
		d.month, d.namedMonth = month, true
		return d.mark(partMonth)
	}
	if slices.Contains(weekdayWords, word) {
		return d.mark(partWeekday)
	}
	zone, err := LookupZone(word)
	if err != nil {
		return errTimeSyntax
	}
	d.zone = zone
	return d.mark(partZone)
}

func (d *timeDecoder) finish() error {
	if err := d.finishDate(); err != nil {
		return err
	}
	if d.has(partMeridiem) {
		if d.clock.hour > 12 {
			return errTimeField
		}
		if d.clock.hour %= 12; d.pm {
			d.clock.hour += 12
		}
	}
	if micros, ok := d.clock.total(); !ok || micros > MicrosPerDay {
		return errTimeField
	}
	complete := d.has(partDate) || d.constant != nil
	if d.timeOnly {
		// The offset of a zone with a history depends on the date.
		complete = d.has(partClock) && (!d.namedZone || d.has(partDate) || isFixed(d.zone))
	}
	if !complete || d.prefix != "" {
		return errTimeSyntax
	}
	return nil
}

func (d *timeDecoder) finishDate() error {
	switch {
	case !d.has(partYear) || d.julian:
	case d.shortYear && !d.bc && d.year < 70:
		d.year += 2000
	case d.shortYear && !d.bc:
		d.year += 1900
	case d.year == 0:
		return errTimeField
	case d.bc:
		d.year = 1 - d.year
	}
	if d.has(partDayOfYear) {
		d.setDate(DaysFromCivil(d.year, 1, d.dayOfYear))
	}
	switch {
	case d.has(partMonth) && (d.month < 1 || d.month > 12), d.has(partDay) && (d.day < 1 || d.day > 31):
		return errTimeDayMonth
	case d.has(partDate) && d.day > DaysInMonth(d.year, d.month):
		return errTimeField
	}
	return nil
}

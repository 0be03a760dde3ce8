package builtin

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	Define("to_timestamp", types.TimestampTZ, timeFromChar, types.Text, types.Text).AsStable(UsesStyle)
	Define("to_date", types.Date, timeFromChar, types.Text, types.Text)
}

// timeReader reads text by a format of to_char's patterns.
type timeReader struct {
	text, rest string
	// fields has what was read, under one pattern for each thing: YYYY, MM, HH, US, PM, BC and so on.
	fields map[string]int
	// twelveHours is whether the hour is on the 12-hour clock, and west whether the offset is negative.
	twelveHours, west, iso, shortYear bool
	// skipped is the last separator taken from the text, which may have been an offset's sign.
	skipped byte
}

func timeFromChar(c *Call, args []types.Value) (types.Value, error) {
	r := timeReader{text: args[0].Str(), rest: args[0].Str(), fields: map[string]int{}}
	items := pictureArgument(c, args[1].Str(), timePatterns)
	for i, item := range items {
		if r.rest = strings.TrimLeft(r.rest, " \t\n\r"); r.rest == "" {
			break
		}
		if err := r.read(item, items[i+1:]); err != nil {
			return types.Null, err
		}
	}
	days, err := r.date()
	if err != nil {
		return types.Null, err
	}
	micros, err := r.clock()
	if err != nil || c.ResultType.Is(types.Date) {
		return types.NewInt(days), err
	}
	local, err := types.TimestampAt(days, micros)
	if !r.has("TZH") && !r.has("TZM") {
		return timestampResult(types.FromLocal(local, c.Env.Style.Location()), err)
	}
	offset := int64(r.fields["TZH"]*60+r.fields["TZM"]) * types.MicrosPerMinute
	if r.west {
		offset = -offset
	}
	return timestampResult(local-offset, err)
}

func (r *timeReader) has(field string) bool {
	_, ok := r.fields[field]
	return ok
}

func (r *timeReader) set(item pictureItem, field string, n int) error {
	if known, ok := r.fields[field]; ok && known != n {
		return sqlerr.New(sqlerr.InvalidDatetimeFormat, `conflicting values for "%s" field in formatting string`, item.text).
			WithDetail("This value contradicts a previous setting for the same field type.")
	}
	r.fields[field] = n
	return nil
}

func isPictureSeparator(r rune) bool {
	return r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

// skip passes over what stands for a literal: a separator for a separator, else any characters.
func (r *timeReader) skip(item pictureItem) {
	for _, wanted := range item.text {
		next, size := utf8.DecodeRuneInString(r.rest)
		spaceGone := wanted == ' ' && strings.HasSuffix(r.text[:len(r.text)-len(r.rest)], " ")
		if !spaceGone && (item.quoted || !isPictureSeparator(wanted) || isPictureSeparator(next)) {
			r.rest, r.skipped = r.rest[size:], byte(next)
		}
	}
}

func (r *timeReader) read(item pictureItem, following []pictureItem) error {
	switch item.pattern {
	case "":
		r.skip(item)
		return nil
	case "FX":
		return nil
	case "TZ", "OF":
		return sqlerr.New(sqlerr.FeatureNotSupported, `formatting field "%s" is only supported in to_char`, item.text)
	case "TZH":
		if r.west = r.skipped == '-'; r.rest[0] == '-' || r.rest[0] == '+' {
			r.west, r.rest = r.rest[0] == '-', r.rest[1:]
		}
	}
	r.skipped = 0
	if field, words := timeWordsOf(item.pattern); words != nil {
		r.twelveHours = r.twelveHours || field == "PM"
		return r.readWord(item, field, words)
	}
	// A number runs on to a separator, unless another number follows at once.
	fixed := !item.fill && item.ordinal == "" && len(following) > 0 && following[0].pattern != ""
	if fixed {
		_, words := timeWordsOf(following[0].pattern)
		fixed = words == nil && following[0].pattern != "TZH"
	}
	return r.readNumber(item, fixed)
}

// timeWordsOf lists the words that a pattern takes, for the values from 1 up.
func timeWordsOf(pattern string) (field string, words []string) {
	switch pattern {
	case "AM", "PM":
		return "PM", []string{"am", "pm"}
	case "A.M.", "P.M.":
		return "PM", []string{"a.m.", "p.m."}
	case "AD", "BC":
		return "BC", []string{"ad", "bc"}
	case "A.D.", "B.C.":
		return "BC", []string{"a.d.", "b.c."}
	case "MONTH", "MON", "RM":
		field = "MM"
		for month := time.January; month <= time.December; month++ {
			words = append(words, map[string]string{"MONTH": month.String(), "MON": month.String()[:3], "RM": romanNumeral(int(month))}[pattern])
		}
	case "DAY", "DY":
		field = "D"
		for day := time.Sunday; day <= time.Saturday; day++ {
			words = append(words, map[string]string{"DAY": day.String(), "DY": day.String()[:3]}[pattern])
		}
	}
	return field, words
}

func (r *timeReader) readWord(item pictureItem, field string, words []string) error {
	value, length := 0, 0
	for i, word := range words {
		if len(word) > length && len(r.rest) >= len(word) && strings.EqualFold(r.rest[:len(word)], word) {
			value, length = i+1, len(word)
		}
	}
	if value == 0 {
		word, _, _ := strings.Cut(r.rest, " ")
		return sqlerr.New(sqlerr.InvalidDatetimeFormat, `invalid value "%s" for "%s"`, word, item.text).
			WithDetail("The given value did not match any of the allowed values for this field.")
	}
	r.rest = r.rest[length:]
	return r.set(item, field, value)
}

var timePatternWidths = map[string]int{"HH24": 2, "HH12": 2, "MS": 3, "US": 6, "ID": 1, "IDDD": 3, "TZH": 2, "TZM": 2,
	"FF1": 1, "FF2": 2, "FF3": 3, "FF4": 4, "FF5": 5, "FF6": 6}

func (r *timeReader) readNumber(item pictureItem, fixed bool) error {
	pattern := item.pattern
	width, ok := timePatternWidths[pattern]
	if !ok {
		width = len(pattern)
	}
	if pattern == "Y,YYY" {
		r.rest = strings.Replace(r.rest, ",", "", 1)
	}
	length := len(r.rest) - len(strings.TrimLeft(r.rest[1:], "0123456789"))
	if fixed {
		length = min(width, len(r.rest))
	}
	n, err := strconv.ParseInt(r.rest[:length], 10, 32)
	if err != nil || fixed && length < width {
		return sqlerr.New(sqlerr.InvalidDatetimeFormat, `invalid value "%.*s" for "%s"`, width, r.rest, item.text).WithDetail("Value must be an integer.")
	}
	r.rest = r.rest[min(length+len(item.ordinal), len(r.rest)):]
	r.iso = r.iso || pattern[0] == 'I'
	switch field := pattern; {
	case pattern == "MS" || pattern == "US" || pattern[0] == 'F':
		if pattern == "MS" {
			length = min(length, 3)
		}
		return r.set(item, "US", int(n)*int(math.Pow10(max(6-length, 0))))
	case pattern[0] == 'H':
		r.twelveHours = r.twelveHours || pattern != "HH24"
		return r.set(item, "HH", int(n))
	case pattern[0] == 'Y' || pattern == "I" || strings.HasPrefix(pattern, "IY"):
		if r.shortYear = len(pattern) <= 2; len(pattern) < 4 && length < 4 {
			n = yearNear2020(n)
		}
		return r.set(item, "YYYY", int(n))
	default:
		return r.set(item, strings.Replace(field, "SSSSS", "SSSS", 1), int(n))
	}
}

func yearNear2020(year int64) int64 {
	switch {
	case year < 70 || year >= 100 && year < 520:
		return year + 2000
	case year < 100:
		return year + 1900
	}
	return year + 1000
}

func (r *timeReader) outOfRange() error {
	return sqlerr.New(sqlerr.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, r.text)
}

func (r *timeReader) year() int {
	year := r.fields["YYYY"]
	switch century := r.fields["CC"]; {
	case century > 0 && !r.has("YYYY"):
		year = (century-1)*100 + 1
	case century > 0 && r.shortYear:
		year = (century-1)*100 + (year+99)%100 + 1
	}
	if r.fields["BC"] == 2 {
		year = -year
	}
	if year < 0 {
		year++
	}
	return year
}

func (r *timeReader) date() (int64, error) {
	f, year := r.fields, r.year()
	month, day := f["MM"], f["DD"]
	if r.iso && (r.has("MM") || r.has("DD") || r.has("DDD") || r.has("WW")) {
		return 0, sqlerr.New(sqlerr.InvalidDatetimeFormat, "invalid combination of date conventions").
			WithHint("Do not mix Gregorian and ISO week date conventions in a formatting template.")
	}
	if r.has("W") {
		day = (f["W"]-1)*7 + 1
	}
	if month < 0 || month > 12 || day < 0 || day > types.DaysInMonth(year, max(month, 1)) || f["DDD"] > 337+types.DaysInMonth(year, 2) {
		return 0, r.outOfRange()
	}
	days := types.DaysFromCivil(year, max(month, 1), max(day, 1))
	fourthOfJanuary := types.DaysFromCivil(year, 1, 4)
	beforeISOYear := fourthOfJanuary - isoWeekday(fourthOfJanuary)
	switch {
	case r.has("J"):
		days = int64(f["J"]) + types.JulianEpoch
	case r.has("IW"):
		weekday := max(f["ID"], 1)
		if r.has("D") {
			weekday = (f["D"]+5)%7 + 1
		}
		days = beforeISOYear + int64((f["IW"]-1)*7+weekday)
	case r.has("IDDD"):
		days = beforeISOYear + int64(f["IDDD"])
	case r.has("WW") && day == 0:
		days = types.DaysFromCivil(year, 1, (f["WW"]-1)*7+1)
	case r.has("DDD") && day == 0:
		days = types.DaysFromCivil(year, 1, f["DDD"])
	}
	if !types.ValidDate(days) {
		return 0, r.outOfRange()
	}
	return days, nil
}

func (r *timeReader) clock() (int64, error) {
	f := r.fields
	hour, minute, second := f["HH"], f["MI"], f["SS"]
	if r.has("SSSS") {
		hour, minute, second = f["SSSS"]/3600, f["SSSS"]/60%60, f["SSSS"]%60
	}
	if r.twelveHours {
		if hour < 1 || hour > 12 {
			return 0, sqlerr.New(sqlerr.InvalidDatetimeFormat, `hour "%d" is invalid for the 12-hour clock`, hour).
				WithHint("Use the 24-hour clock, or give an hour between 1 and 12.")
		}
		if hour %= 12; f["PM"] == 2 {
			hour += 12
		}
	}
	if min(hour, minute, second, f["US"]) < 0 || hour > 23 || max(minute, second, f["TZM"]) > 59 || f["US"] >= types.MicrosPerSecond || f["TZH"] > 15 {
		return 0, r.outOfRange()
	}
	return int64(hour*3600+minute*60+second)*types.MicrosPerSecond + int64(f["US"]), nil
}

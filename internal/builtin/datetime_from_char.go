package builtin

import (
	"cmp"
	"errors"
	"math"
	"slices"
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
	twelveHours, west, iso, gregorian, shortYear bool
	// exact is set by FX, after which each character of the format stands for one of the text.
	exact bool
	// spare counts the blanks passed over since the last field, less the separators that the text lacked.
	spare int
	// precision is the n of FFn.
	precision int
}

func timeFromChar(c *Call, args []types.Value) (types.Value, error) {
	r := timeReader{text: args[0].Str(), rest: args[0].Str(), fields: map[string]int{}}
	items := pictureArgument(c, args[1].Str(), timePatterns)
	for i := 0; i < len(items) && r.rest != ""; i++ {
		if items[i].pattern != "FX" && (items[i].pattern != "" || i == 0) {
			r.skipBlanks()
		}
		if items[i].pattern == "" {
			r.skip(items[i])
			continue
		}
		if err := r.read(items[i], items[i+1:]); err != nil {
			return types.Null, err
		}
		r.spare = 0
		r.skipBlanks()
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
	offset := int64(r.fields["TZH"]*60+r.fields["TZM"]) * types.MicrosPerMinute
	if !r.has("TZH") && !r.has("TZM") {
		offset = local - types.FromLocal(local, c.Env.Style.Location())
	} else if r.west {
		offset = -offset
	}
	result, err := timestampResult(local-offset, err)
	if err != nil || r.precision == 0 {
		return result, err
	}
	return types.ApplyModifier(types.TimestampTZ.WithTypmod(int32(r.precision)), result, true)
}

func (r *timeReader) has(field string) bool {
	_, ok := r.fields[field]
	return ok
}

func (r *timeReader) set(item pictureItem, field string, n int) error {
	if known, ok := r.fields[field]; ok && known != 0 && known != n {
		return sqlerr.New(sqlerr.InvalidDatetimeFormat, `conflicting values for "%s" field in formatting string`, item.text).
			WithDetail("This value contradicts a previous setting for the same field type.")
	}
	r.fields[field] = n
	return nil
}

func isPictureSeparator(r rune) bool {
	return r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

const pictureBlanks = " \t\n\r\v\f"

func (r *timeReader) skipBlanks() {
	if !r.exact {
		rest := strings.TrimLeft(r.rest, pictureBlanks)
		r.rest, r.spare = rest, r.spare+len(r.rest)-len(rest)
	}
}

// skip passes over what stands for a literal. A separator stands for a separator, if one is there, and
// any other character for any one, which may be a blank that has been passed already.
func (r *timeReader) skip(item pictureItem) {
	for _, wanted := range item.text {
		next, size := utf8.DecodeRuneInString(r.rest)
		separator := !item.quoted && isPictureSeparator(wanted)
		if !r.exact && (separator && !isPictureSeparator(next) || !separator && r.spare > 0) {
			r.spare--
		} else {
			r.rest = r.rest[size:]
		}
	}
}

var gregorianPatterns = strings.Fields("DDD DD D MM MONTH MON RM WW W Y,YYY YYYY YYY YY Y")

func (r *timeReader) read(item pictureItem, following []pictureItem) error {
	r.iso, r.gregorian = r.iso || item.pattern[0] == 'I', r.gregorian || slices.Contains(gregorianPatterns, item.pattern)
	if r.iso && r.gregorian {
		return sqlerr.New(sqlerr.InvalidDatetimeFormat, "invalid combination of date conventions").
			WithHint("Do not mix Gregorian and ISO week date conventions in a formatting template.")
	}
	switch item.pattern {
	case "FX":
		r.exact = true
		return nil
	case "TZ", "OF":
		return sqlerr.New(sqlerr.FeatureNotSupported, `formatting field "%s" is only supported in to_char`, item.text)
	case "TZH":
		// A separator may have taken the sign.
		r.west = r.spare > 0 && strings.HasSuffix(r.text[:len(r.text)-len(r.rest)], "-")
		if strings.IndexAny(r.rest, "+- ") == 0 {
			r.west, r.rest = r.rest[0] == '-', r.rest[1:]
		}
	}
	if field, words := timeWordsOf(item.pattern); words != nil {
		r.twelveHours = r.twelveHours || field == "PM"
		return r.readWord(item, field, words)
	}
	// A number runs on to a separator, unless another number follows at once.
	return r.readNumber(item, !item.fill && item.ordinal == "" && len(following) > 0 && startsWithNumber(following[0]))
}

func startsWithNumber(item pictureItem) bool {
	if item.pattern == "" {
		return strings.IndexAny(item.text, "0123456789") == 0
	}
	_, words := timeWordsOf(item.pattern)
	return words == nil && !slices.Contains([]string{"TZH", "TZ", "OF", "FX"}, item.pattern)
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
		r.rest, width = strings.Replace(r.rest, ",", "", 1), len("YYYY")
	}
	text := strings.TrimLeft(r.rest, pictureBlanks)
	end := len(text) - len(strings.TrimLeft(text[min(1, len(text)):], "0123456789"))
	if fixed {
		end = min(width, len(text))
	}
	n, err := strconv.ParseInt(text[:end], 10, 32)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return sqlerr.New(sqlerr.DatetimeFieldOverflow, `value for "%s" in source string is out of range`, item.text)
	case err != nil || fixed && end < width:
		return sqlerr.New(sqlerr.InvalidDatetimeFormat, `invalid value "%.*s" for "%s"`, width, text, item.text).WithDetail("Value must be an integer.")
	}
	length := len(r.rest) - len(text) + end
	r.rest = text[end:]
	r.skipCharacters(len(item.ordinal))
	switch field := pattern; {
	case pattern == "MS":
		return r.set(item, "MS", int(n)*int(math.Pow10(max(3-length, 0))))
	case pattern == "US" || pattern[0] == 'F':
		if pattern != "US" {
			r.precision = width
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

func (r *timeReader) skipCharacters(count int) {
	for range count {
		_, size := utf8.DecodeRuneInString(r.rest)
		r.rest = r.rest[size:]
	}
}

func yearNear2020(year int64) int64 {
	switch {
	case year < 70 || year >= 100 && year < 520:
		return year + 2000
	case year < 100:
		return year + 1900
	case year < 1000:
		return year + 1000
	}
	return year
}

func (r *timeReader) outOfRange() error {
	return sqlerr.New(sqlerr.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, r.text)
}

// year counts 1 BC as 0.
func (r *timeReader) year() int {
	year, century := r.fields["YYYY"], r.fields["CC"]
	if century != 0 && (year == 0 || r.shortYear) {
		if r.fields["BC"] == 2 {
			century = -century
		}
		switch {
		case year == 0 && century > 0:
			return (century-1)*100 + 1
		case century > 0:
			return (century-1)*100 + (year+99)%100 + 1
		}
		return (century+1)*100 - (year+99)%100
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
	f, year, month, day := r.fields, r.year(), 1, 1
	fourthOfJanuary := types.DaysFromCivil(year, 1, 4)
	beforeISOYear := fourthOfJanuary - isoWeekday(fourthOfJanuary)
	if f["J"] != 0 {
		year, month, day = types.CivilFromDays(int64(f["J"]) + types.JulianEpoch)
	}
	if f["IW"] != 0 {
		weekday := max(f["ID"], 1)
		if r.has("D") {
			weekday = (f["D"]+5)%7 + 1
		}
		year, month, day = types.CivilFromDays(beforeISOYear + int64((f["IW"]-1)*7+weekday))
	}
	dayOfYear := cmp.Or(f["DDD"], f["IDDD"])
	if f["WW"] != 0 {
		dayOfYear = (f["WW"]-1)*7 + 1
	}
	if month, day = cmp.Or(f["MM"], month), cmp.Or(f["DD"], day); f["W"] != 0 {
		day = (f["W"]-1)*7 + 1
	}
	switch {
	case dayOfYear == 0 || month > 1 && day > 1:
	case year == 0 && f["BC"] != 2:
		return 0, sqlerr.New(sqlerr.InvalidDatetimeFormat, "cannot calculate day of year without year information")
	case r.iso:
		year, month, day = types.CivilFromDays(beforeISOYear + int64(dayOfYear))
	default:
		counted := splitDate(types.DaysFromCivil(year, 1, dayOfYear))
		if counted.year != year {
			return 0, r.outOfRange()
		}
		if month <= 1 {
			month = counted.month
		}
		if day <= 1 {
			day = counted.day
		}
	}
	if month < 1 || month > 12 || day < 1 || day > types.DaysInMonth(year, month) || !types.ValidDate(types.DaysFromCivil(year, month, day)) {
		return 0, r.outOfRange()
	}
	return types.DaysFromCivil(year, month, day), nil
}

func (r *timeReader) clock() (int64, error) {
	f := r.fields
	hour, minute, second := cmp.Or(f["HH"], f["SSSS"]/3600), cmp.Or(f["MI"], f["SSSS"]/60%60), cmp.Or(f["SS"], f["SSSS"]%60)
	micros := f["MS"]*1000 + f["US"]
	if r.twelveHours {
		if hour < 1 || hour > 12 {
			return 0, sqlerr.New(sqlerr.InvalidDatetimeFormat, `hour "%d" is invalid for the 12-hour clock`, hour).
				WithHint("Use the 24-hour clock, or give an hour between 1 and 12.")
		}
		if hour %= 12; f["PM"] == 2 {
			hour += 12
		}
	}
	if min(hour, minute, second, micros, f["TZH"], f["TZM"]) < 0 || hour > 23 || max(minute, second, f["TZM"]) > 59 || micros >= types.MicrosPerSecond || f["TZH"] > 15 {
		return 0, r.outOfRange()
	}
	return int64(hour*3600+minute*60+second)*types.MicrosPerSecond + int64(micros), nil
}

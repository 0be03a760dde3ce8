package types

// twoDigits reads s[at:at+2]. If either is not a digit, the result is too large for any field.
func twoDigits(s string, at int) int {
	tens, ones := s[at]-'0', s[at+1]-'0'
	if tens > 9 || ones > 9 {
		return 1 << 20
	}
	return int(tens)*10 + int(ones)
}

const (
	isoDateLength     = len("2006-01-02")
	isoDateTimeLength = len("2006-01-02 15:04:05")
)

// parseISODate reads the YYYY-MM-DD that starts s.
func parseISODate(s string) (days int64, ok bool) {
	if len(s) < isoDateLength || s[4] != '-' || s[7] != '-' {
		return 0, false
	}
	year, month, day := twoDigits(s, 0)*100+twoDigits(s, 2), twoDigits(s, 5), twoDigits(s, 8)
	if year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 || day > 28 && day > DaysInMonth(year, month) {
		return 0, false
	}
	return DaysFromCivil(year, month, day), true
}

// parseISOTimestamp is the fast path for what machines write: a date, a time to
// the second or microsecond, and then nothing, Z, or an offset. It declines the rest.
func parseISOTimestamp(s string) (local, offset int64, hasOffset, ok bool) {
	if len(s) < isoDateTimeLength || s[10] != ' ' && s[10] != 'T' || s[13] != ':' || s[16] != ':' {
		return 0, 0, false, false
	}
	days, ok := parseISODate(s)
	hour, minute, second := twoDigits(s, 11), twoDigits(s, 14), twoDigits(s, 17)
	if !ok || hour > 23 || minute > 59 || second > 59 {
		return 0, 0, false, false
	}
	local = days*MicrosPerDay + int64(hour*3600+minute*60+second)*MicrosPerSecond
	rest := s[isoDateTimeLength:]
	if rest != "" && rest[0] == '.' {
		var fraction string
		if fraction, rest = cutDigits(rest[1:]); fraction == "" || len(fraction) > maxTimePrecision {
			return 0, 0, false, false
		}
		local += digitsValue(fraction) * powersOfTen[maxTimePrecision-len(fraction)]
	}
	if rest == "" {
		return local, 0, false, true
	}
	offset, ok = parseISOOffset(rest)
	return local, offset, true, ok
}

func parseISOOffset(s string) (int64, bool) {
	minutes := 0
	switch {
	case s == "Z":
		return 0, true
	case len(s) == len("+01:00") && s[3] == ':', len(s) == len("+0100"):
		minutes = twoDigits(s, len(s)-2)
	case len(s) != len("+01"):
		return 0, false
	}
	hours := twoDigits(s, 1)
	offset := int64(hours*60+minutes) * MicrosPerMinute
	if s[0] == '-' {
		offset = -offset
	}
	return offset, (s[0] == '+' || s[0] == '-') && hours <= maxOffsetHours && minutes <= 59
}

const maxOffsetHours = 15

func parseTimestamp(t Type, text string, style *Style) (int64, error) {
	local, offset, hasOffset, ok := parseISOTimestamp(text)
	switch {
	case !ok:
		return decodeTimestamp(t, text, style)
	case t.Is(Timestamp):
		return local, nil
	case hasOffset:
		return local - offset, nil
	}
	return FromLocal(local, style.Location()), nil
}

func parseDate(text string, style *Style) (int64, error) {
	if days, ok := parseISODate(text); ok && len(text) == isoDateLength {
		return days, nil
	}
	return decodeDate(text, style)
}

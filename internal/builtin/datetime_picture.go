package builtin

import (
	"strings"
	"unicode/utf8"
)

// pictureItem is one pattern of a to_char format, or literal text.
type pictureItem struct {
	// pattern is in upper case, and empty for a literal.
	pattern string
	// text is the literal, or the pattern as written.
	text   string
	quoted bool
	// fill is the FM prefix, and ordinal the suffix TH or th.
	fill    bool
	ordinal string
}

// timePatterns has each pattern before those that it starts with.
var timePatterns = strings.Fields(`A.D. A.M. AD AM B.C. BC CC DAY DDD DD DY D FF1 FF2 FF3 FF4 FF5 FF6 FX HH24 HH12 HH
	IDDD ID IW IYYY IYY IY I J MI MM MONTH MON MS OF P.M. PM Q RM SSSSS SSSS SS TZH TZM TZ US WW W Y,YYY YYYY YYY YY Y`)

type pictureMemo struct {
	text  string
	items []pictureItem
}

// pictureArgument returns the items of a format, which a call reads once.
func pictureArgument(c *Call, text string, patterns []string) []pictureItem {
	memo, ok := c.Memo.(*pictureMemo)
	if !ok || memo.text != text {
		memo = &pictureMemo{text: text, items: parsePicture(text, patterns)}
		c.Memo = memo
	}
	return memo.items
}

// cutPattern takes pattern from the start of s, in upper or lower case or, if it is a word, capitalised.
func cutPattern(s, pattern string) (written, rest string, ok bool) {
	if len(s) < len(pattern) || !strings.EqualFold(s[:len(pattern)], pattern) {
		return "", s, false
	}
	written = s[:len(pattern)]
	switch written {
	case pattern, strings.ToLower(pattern), "Day", "Dy", "Month", "Mon":
		return written, s[len(pattern):], true
	}
	return "", s, false
}

func parsePicture(s string, patterns []string) []pictureItem {
	var items []pictureItem
	hasAffixes := patterns[0] == timePatterns[0]
	for s != "" {
		var item pictureItem
		if hasAffixes {
			if _, s, item.fill = cutPattern(s, "FM"); !item.fill {
				_, s, item.fill = cutPattern(s, "TM")
			}
		}
		for _, pattern := range patterns {
			if written, rest, ok := cutPattern(s, pattern); ok {
				item.pattern, item.text, s = pattern, written, rest
				break
			}
		}
		if item.pattern == "" {
			item, s = cutPictureLiteral(s)
		} else if hasAffixes {
			item.ordinal, s, _ = cutPattern(s, "TH")
		}
		items = append(items, item)
	}
	return items
}

func cutPictureLiteral(s string) (pictureItem, string) {
	if !strings.HasPrefix(s, `"`) {
		if strings.HasPrefix(s, `\"`) {
			s = s[1:]
		}
		_, size := utf8.DecodeRuneInString(s)
		return pictureItem{text: s[:size]}, s[size:]
	}
	var text []byte
	for s = s[1:]; s != "" && s[0] != '"'; s = s[1:] {
		if s[0] == '\\' && len(s) > 1 {
			s = s[1:]
		}
		text = append(text, s[0])
	}
	return pictureItem{text: string(text), quoted: true}, strings.TrimPrefix(s, `"`)
}

// inCaseOf returns a capitalised word in the case in which its pattern was written.
func inCaseOf(written, word string) string {
	switch written {
	case strings.ToUpper(written):
		return strings.ToUpper(word)
	case strings.ToLower(written):
		return strings.ToLower(word)
	}
	return word
}

// ordinalSuffix returns the st, nd, rd or th that follows digits.
func ordinalSuffix(digits string) string {
	last := len(digits) - 1
	if last < 0 || last > 0 && digits[last-1] == '1' || digits[last] < '1' || digits[last] > '3' {
		return "th"
	}
	return [...]string{"st", "nd", "rd"}[digits[last]-'1']
}

func romanNumeral(n int) string {
	values := []int{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1}
	var numeral string
	for i, letters := range strings.Fields("M CM D CD C XC L XL X IX V IV I") {
		numeral += strings.Repeat(letters, n/values[i])
		n %= values[i]
	}
	return numeral
}

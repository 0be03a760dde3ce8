package records

import (
	"strings"

	"golang.org/x/text/width"
)

// Spelling is what a cell shows of how its file writes numbers.
type Spelling uint8

// The spellings.
const (
	NotNumber Spelling = iota
	// Whole has no point or comma: 12, 1 234.
	Whole
	// Code is digits that a number would not keep: 007, or too many.
	Code
	// Either reads the same by both conventions: 1e3, inf.
	Either
	// DecimalPoint can be read only with a decimal point: 1.5, 1,234.5, 1,234,567.
	DecimalPoint
	// DecimalComma can be read only with a decimal comma: 1,5, 1.234,5.
	DecimalComma
	// PointGroups is 1.234.567, which may also be an address or a version.
	PointGroups
	// PointOrGroup is 1.234, and CommaOrGroup is 1,234.
	PointOrGroup
	CommaOrGroup
	Spellings
)

var missingMarkers = func() map[string]bool {
	markers := map[string]bool{}
	for marker := range strings.FieldsSeq(`na n/a n.a. nan -nan nat null nil none <na> (null) \n - -- --- – — ? .
		#n/a #div/0! #value! #ref! #num! #name? #null! unavailable unknown`) {
		markers[marker] = true
	}
	return markers
}()

// IsMissing reports whether text is empty, or a usual way to say that a number or time is not known.
func IsMissing(text string) bool {
	const longest = len("unavailable")
	// NOAA's buoys write MM, while mm is a unit.
	return text == "" || text == "MM" || len(text) <= longest && !isDigit(text[len(text)-1]) && missingMarkers[strings.ToLower(text)]
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func leadingDigits(text string) int {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

// maxExactDigits is as many as an int64 always holds, and one more for nanoseconds since 1970.
const maxExactDigits = 19

// SpellingOf classifies a cell.
func SpellingOf(text string) Spelling {
	unsigned := strings.TrimPrefix(text, "-")
	whole := leadingDigits(unsigned)
	switch rest := unsigned[whole:]; {
	case whole > 0 && rest == "":
		if whole > 1 && unsigned[0] == '0' || whole > maxExactDigits || whole == maxExactDigits && unsigned > "9223372036854775807" {
			return Code
		}
		return Whole
	case len(rest) > 1 && rest[0] == '.' && leadingDigits(rest[1:]) == len(rest)-1:
		if len(rest) == len(".000") && whole >= 1 && whole <= 3 && unsigned[0] != '0' {
			return PointOrGroup
		}
		return DecimalPoint
	case whole > 0 && (rest[0] == ':' || rest[0] == '/' || len(rest) > 1 && rest[0] == '-'), whole == 0 && len(rest) > len("+infinity") && rest[0] > '9' && rest[0] < 0x80:
		return NotNumber
	}
	return spellingByTrial(text)
}

func spellingByTrial(text string) Spelling {
	byPoint, pointWorks := NormalizeNumber(text, '.')
	byComma, commaWorks := NormalizeNumber(text, ',')
	switch {
	case !pointWorks && !commaWorks:
		return NotNumber
	case !commaWorks:
		return DecimalPoint
	case !pointWorks && strings.Contains(text, ","):
		return DecimalComma
	case !pointWorks:
		return PointGroups
	case byPoint != byComma && strings.Contains(text, ","):
		return CommaOrGroup
	case byPoint != byComma:
		return PointOrGroup
	case strings.ContainsAny(byPoint, "eEnN"):
		return Either
	}
	return SpellingOf(byPoint)
}

var typography = strings.NewReplacer("−", "-", "–", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "’", " ", "'", " ")

func cutNumberSign(text string) (sign, unsigned string) {
	switch last := len(text) - 1; {
	case last < 1:
	case text[0] == '-':
		return "-", text[1:]
	case text[0] == '+':
		return "", text[1:]
	case text[last] == '-':
		return "-", text[:last]
	case text[0] == '(' && text[last] == ')':
		return "-", text[1:last]
	}
	return "", text
}

// NormalizeNumber rewrites a number that has the given decimal mark as SQL spells it.
func NormalizeNumber(text string, mark byte) (string, bool) {
	if strings.ContainsFunc(text, func(r rune) bool { return r > 0x7f || r == '\'' }) {
		text = typography.Replace(width.Narrow.String(text))
	}
	sign, text := cutNumberSign(text)
	if strings.EqualFold(text, "inf") || strings.EqualFold(text, "infinity") || text == "∞" {
		return sign + "Infinity", true
	}
	exponent := ""
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		text, exponent = text[:at], text[at:]
		digits := strings.TrimLeft(exponent[1:], "+-")
		if digits == "" || leadingDigits(digits) != len(digits) || len(digits) > 3 || len(exponent) > len(digits)+2 {
			return "", false
		}
	}
	whole, fraction, hasMark := strings.Cut(text, string(rune(mark)))
	whole, ok := ungroup(whole)
	if !ok || leadingDigits(fraction) != len(fraction) || whole+fraction == "" {
		return "", false
	}
	if hasMark {
		return sign + whole + "." + fraction + exponent, true
	}
	return sign + whole + exponent, true
}

// ungroup removes the marks between groups of three digits.
func ungroup(text string) (string, bool) {
	first := leadingDigits(text)
	if first == len(text) {
		return text, true
	}
	separator := text[first : first+1]
	if first == 0 || first > 3 || text[0] == '0' || !strings.Contains(" .,", separator) {
		return "", false
	}
	for group := range strings.SplitSeq(text[first+1:], separator) {
		if len(group) != 3 || leadingDigits(group) != 3 {
			return "", false
		}
	}
	return strings.ReplaceAll(text, separator, ""), true
}

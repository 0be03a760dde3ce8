package records

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"lacuna/internal/types"
)

// SnakeCase makes a name that needs no quotes: "Temp (°C)" gives temp_c, and devEUI gives dev_eui.
func SnakeCase(name string) string {
	runes := []rune(norm.NFKC.String(name))
	var spaced []rune
	for i, r := range runes {
		startsWord := i > 0 && unicode.IsUpper(r) &&
			(unicode.IsLower(runes[i-1]) || unicode.IsUpper(runes[i-1]) && i+2 < len(runes) && unicode.IsLower(runes[i+1]) && unicode.IsLower(runes[i+2]))
		if startsWord {
			spaced = append(spaced, ' ')
		}
		spaced = append(spaced, unicode.ToLower(r))
	}
	words := strings.FieldsFunc(string(spaced), func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) })
	if len(words) > 0 && unicode.IsDigit(rune(words[0][0])) {
		words[0] = "c" + words[0]
	}
	return types.TruncateName(strings.Join(words, "_"))
}

// Folded is what two spellings of one name share.
func Folded(name string) string { return strings.ReplaceAll(SnakeCase(name), "_", "") }

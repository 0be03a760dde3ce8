package types

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Collation is how the MySQL dialect compares text. Where two meet, the greater wins.
// Its values, and the keys that it makes, are part of the archive's format.
type Collation uint8

// The collations.
const (
	// NoCollation is that of text that has not been given one, which compares as Caseless does.
	NoCollation Collation = iota
	// Caseless is utf8mb4_general_ci, which ignores case, accents and trailing spaces.
	Caseless
	// Padded is utf8mb4_bin, which ignores only trailing spaces.
	Padded
	// Bytewise is PostgreSQL's "C".
	Bytewise
)

// Key returns text whose bytes order as v does under c. Anything else, and all under NoCollation, is its own key.
func (c Collation) Key(v Value) Value {
	if v.rep != RepString || c != Caseless && c != Padded {
		return v
	}
	// One space stands for the padding, which sorts above a tab.
	padded := strings.TrimRight(v.text, " ") + " "
	if c == Caseless {
		return NewString(FoldText(padded))
	}
	return NewString(padded)
}

// FoldText gives each character the weight that it has under Caseless: a capital with no accent.
func FoldText(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r < utf8.RuneSelf || r == 'й' || r == 'Й':
		case r == 'ß':
			return 'S'
		case r > 0xffff:
			return unicode.ReplacementChar
		case unicode.In(r, unicode.Latin, unicode.Greek, unicode.Cyrillic) && unicode.IsLetter(r) && r < 0x2000:
			r, _ = utf8.DecodeRuneInString(norm.NFD.String(string(r)))
		}
		return unicode.ToUpper(r)
	}, s)
}

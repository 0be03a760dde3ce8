package types

import (
	"slices"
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
		case oddWeights[r] != 0:
			return oddWeights[r]
		case r > 0xffff:
			return unicode.ReplacementChar
		case slices.ContainsFunc(unweighted, func(span [2]rune) bool { return span[0] <= r && r <= span[1] }):
			return r
		case unicode.In(r, unicode.Latin, unicode.Greek, unicode.Cyrillic) && unicode.IsLetter(r) && r < 0x2000:
			r, _ = utf8.DecodeRuneInString(norm.NFD.String(string(r)))
		}
		return unicode.ToUpper(r)
	}, s)
}

// The collation is older than the capitals of the letters in unweighted, and has a few weights that follow no rule.
var (
	oddWeights = map[rune]rune{'ß': 'S', 0x3f2: 0x3a3, 0x1f71: 0x1fbb, 0x1f73: 0x1fc9, 0x1f75: 0x1fcb, 0x1f77: 0x1fdb, 0x1f79: 0x1ff9, 0x1f7b: 0x1feb, 0x1f7d: 0x1ffb}
	unweighted = [][2]rune{
		{0x180, 0x180}, {0x19a, 0x19e}, {0x23c, 0x252}, {0x25c, 0x25c}, {0x261, 0x261}, {0x264, 0x266}, {0x26a, 0x26c}, {0x271, 0x271}, {0x27d, 0x27d},
		{0x282, 0x282}, {0x287, 0x287}, {0x289, 0x289}, {0x28c, 0x28c}, {0x29d, 0x29e}, {0x371, 0x37d}, {0x3d7, 0x3d9}, {0x3f3, 0x3fb}, {0x48b, 0x48b},
		{0x4c6, 0x4c6}, {0x4ca, 0x4ca}, {0x4ce, 0x4cf}, {0x4f7, 0x4f7}, {0x4fb, 0x52f}, {0x10d0, 0x1dff}, {0x1efb, 0x1eff}, {0x1fbb, 0x1fbb}, {0x1fc9, 0x1fc9},
		{0x1fcb, 0x1fcb}, {0x1fd3, 0x1fd3}, {0x1fdb, 0x1fdb}, {0x1fe3, 0x1fe3}, {0x1feb, 0x1feb}, {0x1ff9, 0x1ff9}, {0x1ffb, 0x1ffb}, {0x214e, 0x214e},
		{0x2184, 0x2184}, {0x2c00, 0xfeff},
	}
)

package builtin

import (
	"strconv"
	"strings"
	"unicode"

	"lacuna/internal/sqlerr"
)

// Classes are written as they go between brackets in Go's syntax.
var (
	namedClasses = map[string]string{
		"alpha": `\pL`, "upper": `\p{Lu}`, "lower": `\p{Ll}`, "alnum": `\pL0-9`, "word": `\pL0-9_`,
		"digit": `0-9`, "xdigit": `[:xdigit:]`, "space": `[:space:]`, "blank": `[:blank:]`, "ascii": `[:ascii:]`,
		"punct": `\pP\pS`, "cntrl": `\p{Cc}`, "print": `\P{Cc}`, "graph": `\pL\pM\pN\pP\pS`,
	}
	classEscapes = map[rune]string{
		'd': `0-9`, 'D': `\D`, 's': `[:space:]`, 'S': `[:^space:]`, 'w': namedClasses["word"],
		'W': `\x00-/:-@\[-^\x60{-\x7f\pM\p{No}\p{Nl}\pS\pZ\pC\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}`,
	}
	characterEscapes = map[rune]rune{
		'a': '\a', 'b': '\b', 'B': '\\', 'e': 0x1b, 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v',
	}
)

// escape reads what follows a backslash: a character, or else a class.
func (t *translator) escape() (rune, string, error) {
	if t.rest == "" {
		return 0, "", badEscape()
	}
	r := t.next()
	if class, ok := classEscapes[r]; ok {
		return 0, class, nil
	}
	if character, ok := characterEscapes[r]; ok {
		return character, "", nil
	}
	switch {
	case r == 'x':
		return t.codePoint(16, 1, 8)
	case r == 'u':
		return t.codePoint(16, 4, 4)
	case r == 'U':
		return t.codePoint(16, 8, 8)
	case r == '0':
		t.rest = "0" + t.rest
		return t.codePoint(8, 1, 3)
	case r == 'c' && t.rest != "":
		return t.next() & 0x1f, "", nil
	case r == 'm' || r == 'M':
		return 0, "", sqlerr.Unsupported(`\%c with no word character beside it in a regular expression`, r).WithHint(`\y matches at either end of a word.`)
	case '1' <= r && r <= '9':
		return 0, "", sqlerr.Unsupported("a back reference in a regular expression")
	case r < unicode.MaxASCII && unicode.IsLetter(r):
		return 0, "", badEscape()
	}
	return r, "", nil
}

func badEscape() error { return badRegexp(`invalid escape \ sequence`) }

func (t *translator) codePoint(base, fewest, most int) (rune, string, error) {
	for digits := min(most, len(t.rest)); digits >= fewest; digits-- {
		if n, err := strconv.ParseUint(t.rest[:digits], base, 32); err == nil && n <= unicode.MaxRune {
			t.rest = t.rest[digits:]
			return rune(n), "", nil
		}
	}
	return 0, "", badEscape()
}

// bracket reads what follows an opening bracket.
func (t *translator) bracket() (string, error) {
	out := "["
	if t.skip("^") {
		if out += "^"; t.dotStopsAtNewline {
			out += `\n`
		}
	}
	for first := true; first || !t.skip("]"); first = false {
		low, class, err := t.bracketMember()
		if err != nil {
			return "", err
		}
		if !strings.HasPrefix(t.rest, "-") || strings.HasPrefix(t.rest, "-]") {
			if out += class; class == "" {
				out += regexpRune(low)
			}
			continue
		}
		t.skip("-")
		high, highClass, err := t.bracketMember()
		if err != nil {
			return "", err
		}
		if class != "" || highClass != "" || high < low {
			return "", badRegexp("invalid character range")
		}
		out += regexpRune(low) + "-" + regexpRune(high)
	}
	return out + "]", nil
}

func (t *translator) bracketMember() (rune, string, error) {
	switch {
	case t.rest == "":
		return 0, "", badRegexp("brackets [] not balanced")
	case t.skip("[:"):
		name, rest, _ := strings.Cut(t.rest, ":]")
		if t.rest = rest; namedClasses[name] == "" {
			return 0, "", badRegexp("invalid character class")
		}
		if t.foldCase && (name == "upper" || name == "lower") {
			name = "alpha" // even letters that have no case
		}
		return 0, namedClasses[name], nil
	case t.skip("[."), t.skip("[="):
		return 0, "", sqlerr.Unsupported("a collating element in a regular expression")
	case t.skip(`\`):
		return t.escape()
	}
	return t.next(), "", nil
}

package builtin

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// regexpOptions are PostgreSQL's flags.
type regexpOptions struct {
	foldCase, global, expanded, literal bool
	// dotStopsAtNewline also applies to [^x]; anchorsAtNewline is for ^ and $.
	dotStopsAtNewline, anchorsAtNewline bool
}

func (o *regexpOptions) set(flags string) error {
	if len(flags) > types.MaxShortText {
		return types.TextTooLong()
	}
	for _, flag := range flags {
		switch flag {
		case 'g':
			o.global = true
		case 'i', 'c':
			o.foldCase = flag == 'i'
		case 'x', 't':
			o.expanded = flag == 'x'
		case 'q':
			o.literal = true
		case 'n', 'm', 'p', 'w', 's':
			o.dotStopsAtNewline = flag != 'w' && flag != 's'
			o.anchorsAtNewline = flag != 'p' && flag != 's'
		case 'b', 'e':
			return sqlerr.Unsupported(`regular expression option "%c"`, flag)
		default:
			return sqlerr.New(sqlerr.InvalidParameterValue, `invalid regular expression option: "%c"`, flag)
		}
	}
	return nil
}

type greed uint8

const (
	indifferent greed = iota
	greedy
	lazy
)

// translator rewrites PostgreSQL's advanced regular expressions in Go's syntax.
type translator struct {
	regexpOptions
	rest string
	// allLazy makes every quantifier lazy.
	allLazy bool
	depth   int
	// afterWord is whether the last piece must end with a word character.
	afterWord bool
}

const (
	maxRegexpDepth  = 200
	maxRegexpRepeat = 255
)

func badRegexp(reason string) error {
	return sqlerr.New(sqlerr.InvalidRegularExpression, "invalid regular expression: %s", reason)
}

var embeddedOptions = regexp.MustCompile(`^\(\?([a-zA-Z]+)\)`)

// translateRegexp also reports whether the whole expression prefers its longest match or its shortest.
func translateRegexp(pattern string, options regexpOptions, allLazy bool) (string, greed, error) {
	t := translator{regexpOptions: options, rest: pattern, allLazy: allLazy}
	if !t.literal {
		t.literal = t.skip("***=")
		t.skip("***:")
	}
	if embedded := embeddedOptions.FindStringSubmatch(t.rest); embedded != nil && !t.literal {
		if t.rest = t.rest[len(embedded[0]):]; t.set(embedded[1]) != nil {
			return "", 0, badRegexp("invalid embedded option")
		}
	}
	flags := ""
	if t.foldCase {
		flags += "i"
	}
	if t.anchorsAtNewline {
		flags += "m"
	}
	if !t.dotStopsAtNewline {
		flags += "s"
	}
	if t.literal {
		return "(?" + flags + ":" + regexp.QuoteMeta(t.rest) + ")", indifferent, nil
	}
	body, preference, err := t.alternatives()
	if err == nil && t.rest != "" {
		err = badRegexp("parentheses () not balanced")
	}
	return "(?" + flags + ":" + body + ")", preference, err
}

func (t *translator) skip(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) next() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

func (t *translator) skipBlanks() {
	for t.expanded {
		if t.rest = strings.TrimLeftFunc(t.rest, unicode.IsSpace); !t.skip("#") {
			return
		}
		_, t.rest, _ = strings.Cut(t.rest, "\n")
	}
}

// alternatives reads up to a closing parenthesis. A branch takes the preference of its
// first atom that has one; several branches are greedy.
func (t *translator) alternatives() (string, greed, error) {
	var out strings.Builder
	preference := indifferent
	for t.skipBlanks(); t.rest != "" && t.rest[0] != ')'; t.skipBlanks() {
		if t.skip("|") {
			out.WriteByte('|')
			preference, t.afterWord = greedy, false
			continue
		}
		piece, own, err := t.piece()
		if err != nil {
			return "", 0, err
		}
		if out.WriteString(piece); preference == indifferent {
			preference = own
		}
	}
	return out.String(), preference, nil
}

func (t *translator) atQuantifier() bool {
	return t.rest != "" && (strings.IndexByte("*+?", t.rest[0]) >= 0 || len(t.rest) > 1 && t.rest[0] == '{' && isDigit(t.rest[1]))
}

var repeatBounds = regexp.MustCompile(`^\{(\d+)(,?)(\d*)\}`)

func (t *translator) piece() (string, greed, error) {
	if t.atQuantifier() {
		return "", 0, badRegexp("quantifier operand invalid")
	}
	// Go has only "either end of a word", which means the same beside a word character.
	if t.afterWord && t.skip(`\M`) || strings.HasPrefix(t.rest, `\m`) && startsWithWord(t.rest[2:]) && t.skip(`\m`) {
		return `\b`, indifferent, nil
	}
	defer func(word bool) { t.afterWord = word }(startsWithWord(t.rest))
	for _, constraint := range regexpConstraints {
		if t.skip(constraint.theirs) {
			return constraint.ours, indifferent, nil
		}
	}
	start := t.rest
	atom, preference, err := t.atom()
	if t.skipBlanks(); err != nil || !t.atQuantifier() {
		return atom, preference, err
	}
	quantifier, exact := t.rest[:1], false
	if quantifier == "{" {
		bounds := repeatBounds.FindStringSubmatch(t.rest)
		if bounds == nil {
			return "", 0, badRegexp("braces {} not balanced")
		}
		low, _ := strconv.Atoi(bounds[1]) // too many digits give the greatest int
		high, _ := strconv.Atoi(bounds[3])
		if max(low, high) > maxRegexpRepeat || bounds[3] != "" && high < low {
			return "", 0, badRegexp("invalid repetition count(s)")
		}
		quantifier, exact = bounds[0], bounds[2] == ""
	}
	t.rest = t.rest[len(quantifier):]
	isLazy := t.skip("?")
	if quantifier == "{1,1}" && isLazy {
		// This idiom makes a whole group match as little as it can.
		again := *t
		again.rest, again.allLazy = start, true
		if !t.allLazy {
			atom, _, err = again.atom()
		}
		return atom, lazy, err
	}
	if isLazy || t.allLazy {
		quantifier += "?"
	}
	if !exact {
		if preference = greedy; isLazy {
			preference = lazy
		}
	}
	return atom + quantifier, preference, nil
}

var wordPiece = regexp.MustCompile(`^(?:[a-zA-Z0-9_]|\\[wd])(?:$|[^*?{\s])`)

func startsWithWord(pattern string) bool { return wordPiece.MatchString(pattern) }

var regexpConstraints = []struct{ theirs, ours string }{
	{"^", "^"}, {"$", "$"}, {`\A`, `\A`}, {`\Z`, `\z`}, {`\y`, `\b`}, {`\Y`, `\B`},
}

func (t *translator) atom() (string, greed, error) {
	switch r := t.next(); r {
	case '(':
		return t.group()
	case '.':
		return ".", indifferent, nil
	case '[':
		class, err := t.bracket()
		return class, indifferent, err
	case '\\':
		r, class, err := t.escape()
		if class == "" {
			return regexpRune(r), indifferent, err
		}
		return "[" + class + "]", indifferent, err
	default:
		return regexpRune(r), indifferent, nil
	}
}

func (t *translator) group() (string, greed, error) {
	open := "("
	switch {
	case t.skip("?:"):
		open = "(?:"
	case t.skip("?="), t.skip("?!"), t.skip("?<="), t.skip("?<!"):
		return "", 0, sqlerr.Unsupported("a lookahead or lookbehind constraint in a regular expression")
	}
	if t.depth++; t.depth > maxRegexpDepth {
		return "", 0, badRegexp("regular expression is too complex")
	}
	body, preference, err := t.alternatives()
	if t.depth--; err == nil && !t.skip(")") {
		err = badRegexp("parentheses () not balanced")
	}
	return open + body + ")", preference, err
}

func regexpRune(r rune) string { return fmt.Sprintf(`\x{%x}`, r) }

package builtin

import (
	"io"
	"regexp"
	resyntax "regexp/syntax"
	"strings"
	"unicode/utf8"
)

// pattern finds matches as PostgreSQL does: the leftmost, and of those the longest, or the
// shortest if the expression as a whole is lazy.
//
// Go can neither start at an offset nor stop at one without moving ^, $ and \b there. So each
// expression is group 1 of a wrapper that may take one character of context on either side.
type pattern struct {
	source  string
	options regexpOptions
	// search and shorter are indexed by whether a character of context comes first.
	search [2]*regexp.Regexp
	// shorter, set for a lazy expression, needs one more character after the match.
	shorter [2]*regexp.Regexp
	// cost is about the most steps that one character of a text can take.
	cost int
}

const (
	maxPatternBytes = 128 << 10
	// maxPatternClasses counts Unicode's classes, as in \w, each of which has hundreds of ranges.
	maxPatternClasses = 2000
	// maxPatternSize counts instructions, so a{200} has 200.
	maxPatternSize = 1 << 17
	// maxPatternCost bounds the size times the groups, which is the memory of a search.
	maxPatternCost = 1 << 22
)

func tooComplex() error { return badRegexp("regular expression is too complex") }

func checkPatternLength(source string) error {
	if len(source) > maxPatternBytes {
		return tooComplex()
	}
	return nil
}

// costOf refuses an expression that would take too long to compile.
func costOf(expression string) (int, error) {
	if strings.Count(expression, `\p`) > maxPatternClasses {
		return 0, tooComplex()
	}
	parsed, err := resyntax.Parse(expression, resyntax.Perl)
	if err != nil {
		return 0, tooComplex()
	}
	size := sizeOf(parsed)
	if cost := size * (1 + parsed.MaxCap()); size <= maxPatternSize && cost <= maxPatternCost {
		return cost, nil
	}
	return 0, tooComplex()
}

func sizeOf(re *resyntax.Regexp) int {
	if re.Op == resyntax.OpLiteral {
		return len(re.Rune)
	}
	size := 1
	for _, sub := range re.Sub {
		size += sizeOf(sub) * max(1, re.Min, re.Max)
	}
	return size
}

// compilePattern keeps the last pattern in c.Memo, since it is nearly always a constant.
func compilePattern(c *Call, source string, options regexpOptions) (*pattern, error) {
	if p, ok := c.Memo.(*pattern); ok && p.source == source && p.options == options {
		return p, nil
	}
	if err := checkPatternLength(source); err != nil {
		return nil, err
	}
	translated, preference, err := translateRegexp(source, options, false)
	if err != nil {
		return nil, err
	}
	p := &pattern{source: source, options: options}
	if p.cost, err = costOf(translated); err != nil {
		return nil, err
	}
	if p.search, err = compileInContext(c, translated, ""); err != nil {
		return nil, err
	}
	if preference == lazy {
		if translated, _, err = translateRegexp(source, options, true); err == nil {
			p.shorter, err = compileInContext(c, translated, anyCharacter)
		}
		if err != nil {
			return nil, err
		}
	} else {
		p.search[0].Longest()
		p.search[1].Longest()
	}
	c.Memo = p
	return p, nil
}

const anyCharacter = `(?s:.)`

func compileInContext(c *Call, expression, after string) (compiled [2]*regexp.Regexp, err error) {
	for i, before := range []string{"", anyCharacter} {
		if err := c.Env.Err(); err != nil {
			return compiled, err
		}
		if compiled[i], err = regexp.Compile(before + "(" + expression + ")" + after); err != nil {
			return compiled, tooComplex()
		}
	}
	return compiled, nil
}

func (p *pattern) groups() int { return p.search[0].NumSubexp() - 1 }

// match holds the start and end offsets of a whole match and then of each group, -1 if unmatched.
type match []int

// stoppableText ends early once its statement is cancelled, which is the one way to stop a search.
type stoppableText struct {
	strings.Reader
	call *Call
	cost int
}

func (t *stoppableText) ReadRune() (rune, int, error) {
	if t.call.spend(t.cost) != nil {
		t.Reset("")
		return 0, 0, io.EOF
	}
	return t.Reader.ReadRune()
}

// stoppable returns nil for a search that is sure to be short, since one over a string is faster.
func (p *pattern) stoppable(c *Call, s string) *stoppableText {
	if len(s)*p.cost <= 64*stepsBetweenChecks {
		return nil
	}
	return &stoppableText{Reader: *strings.NewReader(s), call: c, cost: p.cost}
}

func (p *pattern) matches(c *Call, s string) (bool, error) {
	if text := p.stoppable(c, s); text != nil {
		return p.search[0].MatchReader(text), c.Env.Err()
	}
	return p.search[0].MatchString(s), nil
}

func (p *pattern) findInContext(c *Call, expressions [2]*regexp.Regexp, s string, from int) (match, error) {
	_, size := utf8.DecodeLastRuneInString(s[:from])
	base, expression := from-size, expressions[min(size, 1)]
	var found []int
	if text := p.stoppable(c, s[base:]); text != nil {
		found = expression.FindReaderSubmatchIndex(text)
	} else {
		found = expression.FindStringSubmatchIndex(s[base:])
	}
	if err := c.Env.Err(); err != nil || found == nil {
		return nil, err
	}
	for i, offset := range found {
		if offset >= 0 {
			found[i] += base
		}
	}
	return found[2:], nil
}

func (p *pattern) find(c *Call, s string, from int) (match, error) {
	m, err := p.findInContext(c, p.search, s, from)
	for m != nil && p.shorter[0] != nil {
		shorter, err := p.findInContext(c, p.shorter, s[:m[1]], m[0])
		if shorter == nil || shorter[0] != m[0] {
			return m, err
		}
		m = shorter
	}
	return m, err
}

// eachMatch hands over matches that don't overlap, until each returns errEnough.
func (p *pattern) eachMatch(c *Call, s string, from int, each func(match) error) error {
	for {
		m, err := p.find(c, s, from)
		if err != nil || m == nil {
			return err
		}
		if err := each(m); err != nil {
			return unlessEnough(err)
		}
		if from = m[1]; m[0] == m[1] {
			if from == len(s) {
				return nil
			}
			from += offsetOf(s[from:], 1)
		}
	}
}

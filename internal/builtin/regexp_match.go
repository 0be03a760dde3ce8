package builtin

import (
	"regexp"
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
}

// compilePattern keeps the last pattern in c.Memo, since it is nearly always a constant.
func compilePattern(c *Call, source string, options regexpOptions) (*pattern, error) {
	if p, ok := c.Memo.(*pattern); ok && p.source == source && p.options == options {
		return p, nil
	}
	translated, preference, err := translateRegexp(source, options, false)
	if err != nil {
		return nil, err
	}
	p := &pattern{source: source, options: options}
	if p.search, err = compileInContext(translated, ""); err != nil {
		return nil, err
	}
	if preference == lazy {
		if translated, _, err = translateRegexp(source, options, true); err == nil {
			p.shorter, err = compileInContext(translated, anyCharacter)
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

func compileInContext(expression, after string) (compiled [2]*regexp.Regexp, err error) {
	for i, before := range []string{"", anyCharacter} {
		if compiled[i], err = regexp.Compile(before + "(" + expression + ")" + after); err != nil {
			return compiled, badRegexp("regular expression is too complex")
		}
	}
	return compiled, nil
}

func (p *pattern) groups() int { return p.search[0].NumSubexp() - 1 }

// match holds the start and end offsets of a whole match and then of each group, -1 if unmatched.
type match []int

func findInContext(expressions [2]*regexp.Regexp, s string, from int) match {
	_, size := utf8.DecodeLastRuneInString(s[:from])
	base := from - size
	found := expressions[min(size, 1)].FindStringSubmatchIndex(s[base:])
	if found == nil {
		return nil
	}
	for i, offset := range found {
		if offset >= 0 {
			found[i] += base
		}
	}
	return found[2:]
}

func (p *pattern) find(s string, from int) match {
	m := findInContext(p.search, s, from)
	for m != nil && p.shorter[0] != nil {
		shorter := findInContext(p.shorter, s[:m[1]], m[0])
		if shorter == nil || shorter[0] != m[0] {
			break
		}
		m = shorter
	}
	return m
}

// findAll returns up to limit matches that don't overlap, or all if limit is negative.
func (p *pattern) findAll(s string, from, limit int) []match {
	var matches []match
	for len(matches) != limit {
		m := p.find(s, from)
		if m == nil {
			break
		}
		matches = append(matches, m)
		if from = m[1]; m[0] == m[1] {
			if from == len(s) {
				break
			}
			from += offsetOf(s[from:], 1)
		}
	}
	return matches
}

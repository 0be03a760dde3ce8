package builtin

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	text := types.Text
	for _, t := range []types.Type{text, types.Name, types.BPChar} {
		DefineOperator("~~", types.Bool, likeBody(false, true), t, text)
		DefineOperator("!~~", types.Bool, likeBody(false, false), t, text)
		DefineOperator("~~*", types.Bool, likeBody(true, true), t, text)
		DefineOperator("!~~*", types.Bool, likeBody(true, false), t, text)
	}
	DefineOperator("~~", types.Bool, likeBody(false, true), types.Bytea, types.Bytea)
	DefineOperator("!~~", types.Bool, likeBody(false, false), types.Bytea, types.Bytea)
	Define("like_escape", text, likeEscape, text, text)
	Define("similar_to_escape", text, func(_ *Call, args []types.Value) (types.Value, error) {
		pattern, err := similarToRegexp(args[0].Str(), args[1].Str())
		return types.NewString(pattern), err
	}, text, text).WithDefaults(types.NewString(`\`))
}

// padded returns a first argument with the trailing spaces of a character(n), which patterns see.
func padded(c *Call, v types.Value) string {
	if t := c.ArgTypes[0]; t.Is(types.BPChar) {
		return textOf(c, t, v)
	}
	return v.Str()
}

func likeBody(foldCase, want bool) Body {
	return func(c *Call, args []types.Value) (types.Value, error) {
		s, pattern := padded(c, args[0]), args[1].Str()
		if foldCase {
			var errs [2]error
			s, errs[0] = c.mapText(s, strings.ToLower)
			pattern, errs[1] = c.mapText(pattern, strings.ToLower)
			if err := cmp.Or(errs[:]...); err != nil {
				return types.Null, err
			}
		}
		matches, err := like(c, s, pattern)
		return types.NewBool(matches == want), err
	}
}

// like needs to retry only the last %: whatever an earlier one could swallow, the last one can too.
func like(c *Call, s, pattern string) (bool, error) {
	u, retry, retryText, retryPattern := unitsOf(c), false, "", ""
	for s != "" {
		if err := c.spend(1); err != nil {
			return false, err
		}
		switch {
		case pattern == "":
		case pattern[0] == '%':
			if pattern = pattern[1:]; pattern == "" {
				return true, nil
			}
			if literal, last := strings.CutSuffix(pattern, "%"); !strings.ContainsAny(literal, `%_\`) {
				if !last {
					return strings.HasSuffix(s, literal), nil
				}
				at, err := c.index(s, literal)
				return at >= 0, err
			}
			retry, retryText, retryPattern = true, s, pattern
			continue
		case pattern[0] == '_':
			s, pattern = s[u.offset(s, 1):], pattern[1:]
			continue
		case pattern == `\`:
			return false, sqlerr.New(sqlerr.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
		default:
			if pattern[0] == '\\' {
				pattern = pattern[1:]
			}
			if pattern[0] == s[0] {
				s, pattern = s[1:], pattern[1:]
				continue
			}
		}
		if !retry {
			return false, nil
		}
		retryText = retryText[u.offset(retryText, 1):]
		s, pattern = retryText, retryPattern
	}
	return strings.Trim(pattern, "%") == "", nil
}

// escapeCharacter returns -1 for none.
func escapeCharacter(escape string) (rune, error) {
	r, size := utf8.DecodeRuneInString(escape)
	switch {
	case escape == "":
		return -1, nil
	case size < len(escape):
		return 0, sqlerr.New(sqlerr.InvalidEscapeSequence, "invalid escape string").WithHint("Escape string must be empty or one character.")
	}
	return r, nil
}

// likeEscape rewrites a pattern to use the backslash as its escape.
func likeEscape(c *Call, args []types.Value) (types.Value, error) {
	escape, err := escapeCharacter(args[1].Str())
	if err != nil {
		return types.Null, err
	}
	var out strings.Builder
	escaped := false
	for _, r := range args[0].Str() {
		if err := c.spend(1); err != nil {
			return types.Null, err
		}
		switch {
		case escaped:
			out.WriteRune(r)
		case r == escape:
			out.WriteByte('\\')
		case r == '\\':
			out.WriteString(`\\`)
		default:
			out.WriteRune(r)
		}
		escaped = !escaped && r == escape
	}
	return types.NewString(out.String()), nil
}

// similarToRegexp rewrites a SIMILAR TO pattern. Escaped double quotes mark the part to
// capture; what comes before them matches as little as it can.
func similarToRegexp(pattern, escapeString string) (string, error) {
	escape, err := escapeCharacter(escapeString)
	if err = cmp.Or(err, checkPatternLength(pattern)); err != nil {
		return "", err
	}
	separators := []string{"){1,1}?(", "){1,1}(?:"}
	out := []byte("^(?:")
	escaped, inClass := false, false
	for _, r := range pattern {
		switch {
		case escaped && r == '"' && !inClass:
			if len(separators) == 0 {
				return "", sqlerr.New(sqlerr.InvalidUseOfEscapeCharacter,
					"SQL regular expression may not contain more than two escape-double-quote separators")
			}
			out, separators = append(out, separators[0]...), separators[1:]
		case escaped:
			out = utf8.AppendRune(append(out, '\\'), r)
		case r == escape:
		case r == '\\', !inClass && strings.ContainsRune(".^$", r):
			out = append(out, '\\', byte(r))
		case inClass || r == '[':
			out, inClass = utf8.AppendRune(out, r), r != ']'
		case r == '%':
			out = append(out, ".*"...)
		case r == '_':
			out = append(out, '.')
		case r == '(':
			out = append(out, "(?:"...)
		default:
			out = utf8.AppendRune(out, r)
		}
		escaped = !escaped && r == escape
	}
	return string(out) + ")$", nil
}

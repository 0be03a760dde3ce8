package parse

import (
	"strings"
	"unicode/utf8"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// maxNameLength is PostgreSQL's limit on an identifier, in bytes; longer ones are cut.
const maxNameLength = 63

type tokenKind uint8

const (
	endToken      tokenKind = iota
	wordToken               // a keyword or an unquoted name
	quotedToken             // a "name"
	stringToken             // any kind of string
	bitToken                // B'01' or X'1F'
	integerToken            // digits
	numericToken            // a number with a point or an exponent
	paramToken              // $1; text is the digits
	operatorToken           // a run of operator characters
	symbolToken             // punctuation
)

type token struct {
	kind       tokenKind
	class      ast.WordClass
	start, end int
	// text is the value: folded, unquoted and unescaped.
	text string
}

// key is what the grammar matches on: the text of a word, operator or symbol, and otherwise nothing.
func (t *token) key() string {
	if t.kind == wordToken || t.kind >= operatorToken {
		return t.text
	}
	return ""
}

// lexer reads tokens from any offset and keeps no state, so looking ahead and backing up are free.
type lexer struct{ sql string }

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' || c == '\f' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isNameStart(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf
}

func isNamePart(c byte) bool     { return isNameStart(c) || isDigit(c) || c == '$' }
func isOperatorPart(c byte) bool { return strings.IndexByte("+-*/<>=~!@#%^&|`?", c) >= 0 }

// at returns the byte at i, or 0 past the end.
func (l lexer) at(i int) byte {
	if i < len(l.sql) {
		return l.sql[i]
	}
	return 0
}

func (l lexer) skipWhile(i int, test func(byte) bool) int {
	for i < len(l.sql) && test(l.sql[i]) {
		i++
	}
	return i
}

func (l lexer) errorNear(problem string, start, end int) *sqlerr.Error {
	if start >= len(l.sql) {
		return sqlerr.New(sqlerr.SyntaxError, "%s at end of input", problem).At(len(l.sql))
	}
	// An unterminated string would otherwise quote the rest of a large script.
	const longest = 200
	near := l.sql[start:end]
	if len(near) > longest {
		near = types.Truncate(near, longest) + "..."
	}
	return sqlerr.New(sqlerr.SyntaxError, `%s at or near "%s"`, problem, near).At(start)
}

func (l lexer) lineEnd(i int) int {
	return l.skipWhile(i, func(c byte) bool { return c != '\n' && c != '\r' })
}

// skipBlank skips white space and comments.
func (l lexer) skipBlank(i int) (int, *sqlerr.Error) {
	for {
		switch c := l.at(i); {
		case isSpace(c):
			i++
		case c == '-' && l.at(i+1) == '-':
			i = l.lineEnd(i)
		case c == '/' && l.at(i+1) == '*':
			start := i
			i += 2
			for open := 1; open > 0; {
				switch {
				case i >= len(l.sql):
					return 0, l.errorNear("unterminated /* comment", start, len(l.sql))
				case l.sql[i] == '/' && l.at(i+1) == '*':
					open, i = open+1, i+2
				case l.sql[i] == '*' && l.at(i+1) == '/':
					open, i = open-1, i+2
				default:
					i++
				}
			}
		default:
			return i, nil
		}
	}
}

// scan returns the first token at or after offset from.
func (l lexer) scan(from int) (token, *sqlerr.Error) {
	i, err := l.skipBlank(from)
	if err != nil {
		return token{}, err
	}
	if i >= len(l.sql) {
		return token{start: i, end: i}, nil
	}
	switch c, next := l.sql[i], l.at(i+1); {
	case c == ',' || c == '(' || c == ')':
		return l.span(symbolToken, i, i+1), nil
	case isDigit(c) || c == '.' && isDigit(next):
		return l.number(i)
	case c == '\'':
		return l.plainString(i, i)
	case isNameStart(c):
		return l.wordOrPrefixed(i)
	case c == '"':
		name, err := l.quotedName(i, i)
		name.text = types.Truncate(name.text, maxNameLength)
		return name, err
	case c == '$':
		return l.dollar(i)
	case isOperatorPart(c):
		return l.operator(i)
	case c == ':' && (next == ':' || next == '='), c == '.' && next == '.':
		return l.span(symbolToken, i, i+2), nil
	}
	return l.span(symbolToken, i, i+1), nil
}

func (l lexer) span(kind tokenKind, start, end int) token {
	return token{kind: kind, start: start, end: end, text: l.sql[start:end]}
}

func (l lexer) wordOrPrefixed(start int) (token, *sqlerr.Error) {
	letter := l.sql[start] | 0x20
	switch quoted := l.at(start+1) == '\''; {
	case quoted && letter == 'e':
		return l.escapeString(start)
	case quoted && letter == 'n':
		// N'x' is NCHAR 'x'.
		return token{kind: wordToken, class: ast.ColumnWord, start: start, end: start + 1, text: "nchar"}, nil
	case quoted && (letter == 'b' || letter == 'x'):
		bits, err := l.plainString(start, start+1)
		bits.kind, bits.text = bitToken, string(letter)+bits.text
		return bits, err
	case letter == 'u' && l.at(start+1) == '&' && (l.at(start+2) == '\'' || l.at(start+2) == '"'):
		return l.unicodeQuoted(start)
	}
	word := l.span(wordToken, start, l.skipWhile(start, isNamePart))
	word.text = fold(types.Truncate(word.text, maxNameLength))
	word.class = ast.ClassOf(word.text)
	return word, nil
}

// fold lowers ASCII letters only, as PostgreSQL does in UTF-8.
func fold(word string) string {
	var buffer [maxNameLength]byte
	folded, changed := append(buffer[:0], word...), false
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i], changed = c|0x20, true
		}
	}
	if changed {
		return string(folded)
	}
	return word
}

func (l lexer) number(start int) (token, *sqlerr.Error) {
	kind, i := integerToken, l.skipWhile(start, isDigit)
	if l.at(i) == '.' && l.at(i+1) != '.' {
		kind, i = numericToken, l.skipWhile(i+1, isDigit)
	}
	if l.at(i)|0x20 == 'e' {
		digits := i + 1
		if l.at(digits) == '+' || l.at(digits) == '-' {
			digits++
		}
		if isDigit(l.at(digits)) {
			kind, i = numericToken, l.skipWhile(digits, isDigit)
		}
	}
	if isNameStart(l.at(i)) {
		end := l.skipWhile(i, isNamePart)
		err := l.errorNear("trailing junk after numeric literal", start, end)
		if isTimeUnit(fold(l.sql[i:end])) {
			err = err.WithHint("Write a duration in single quotes: '%s'.", l.sql[start:end])
		}
		return token{}, err
	}
	return l.span(kind, start, i), nil
}

func isTimeUnit(word string) bool {
	switch strings.TrimSuffix(word, "s") {
	case "", "m", "h", "d", "w", "y", "sec", "second", "min", "minute", "hr", "hour", "day", "week", "mon", "month", "year":
		return true
	}
	return false
}

// operator takes the longest run of operator characters, but stops at a comment, and leaves a
// final + or - to the next token unless the run has a character that standard SQL never uses.
func (l lexer) operator(start int) (token, *sqlerr.Error) {
	end := start + 1
	for isOperatorPart(l.at(end)) && !strings.HasPrefix(l.sql[end:], "--") && !strings.HasPrefix(l.sql[end:], "/*") {
		if end++; end-start > maxNameLength {
			return token{}, l.errorNear("operator too long", start, end)
		}
	}
	if end-start > 1 && !strings.ContainsAny(l.sql[start:end], "~!@#%^&|`?") {
		for end-start > 1 && (l.sql[end-1] == '+' || l.sql[end-1] == '-') {
			end--
		}
	}
	operator := l.span(operatorToken, start, end)
	switch operator.text {
	case "!=":
		operator.text = "<>"
	case "=>":
		operator.kind = symbolToken
	}
	return operator, nil
}

// dollar reads a parameter or a dollar-quoted string.
func (l lexer) dollar(start int) (token, *sqlerr.Error) {
	if end := l.skipWhile(start+1, isDigit); end > start+1 {
		if isNameStart(l.at(end)) {
			return token{}, l.errorNear("trailing junk after parameter", start, l.skipWhile(end, isNamePart))
		}
		return token{kind: paramToken, start: start, end: end, text: l.sql[start+1 : end]}, nil
	}
	tagEnd := l.skipWhile(start+1, func(c byte) bool { return c != '$' && isNamePart(c) })
	if l.at(tagEnd) != '$' {
		return l.span(symbolToken, start, start+1), nil
	}
	tag := l.sql[start : tagEnd+1]
	body, _, closed := strings.Cut(l.sql[tagEnd+1:], tag)
	if !closed {
		return token{}, l.errorNear("unterminated dollar-quoted string", start, len(l.sql))
	}
	return token{kind: stringToken, start: start, end: start + len(body) + 2*len(tag), text: body}, nil
}

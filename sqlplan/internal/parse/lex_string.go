package parse

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// quoted reads from the quote at open to its mate, undoubling quotes. It returns end -1 if there is none.
func (l lexer) quoted(open int) (text string, end int) {
	quote, doubled := l.sql[open:open+1], false
	for end = open + 1; ; end, doubled = end+1, true {
		length := strings.IndexByte(l.sql[end:], quote[0])
		if length < 0 {
			return "", -1
		}
		if end += length + 1; l.at(end) != quote[0] {
			break
		}
	}
	text = l.sql[open+1 : end-1]
	if doubled {
		text = strings.ReplaceAll(text, quote+quote, quote)
	}
	return text, end
}

// continuation finds the quote that resumes a string after a line break, or returns -1.
func (l lexer) continuation(i int) int {
	for broken := false; ; {
		switch c := l.at(i); {
		case isSpace(c):
			broken = broken || c == '\n' || c == '\r'
			i++
		case c == '-' && l.at(i+1) == '-':
			i = l.lineEnd(i)
		case c == '\'' && broken:
			return i
		default:
			return -1
		}
	}
}

func (l lexer) plainString(start, open int) (token, *sqlerr.Error) {
	var earlier []byte
	for {
		text, end := l.quoted(open)
		if end < 0 {
			return token{}, l.errorNear("unterminated quoted string", start, len(l.sql))
		}
		if open = l.continuation(end); open < 0 {
			return token{kind: stringToken, start: start, end: end, text: string(earlier) + text}, nil
		}
		earlier = append(earlier, text...)
	}
}

func (l lexer) quotedName(start, open int) (token, *sqlerr.Error) {
	text, end := l.quoted(open)
	if end < 0 {
		return token{}, l.errorNear("unterminated quoted identifier", start, len(l.sql))
	}
	if text == "" {
		return token{}, l.errorNear("zero-length delimited identifier", start, end)
	}
	return token{kind: quotedToken, start: start, end: end, text: text}, nil
}

// escapeString reads E'...'.
func (l lexer) escapeString(start int) (token, *sqlerr.Error) {
	var text []byte
	for i := start + 2; i < len(l.sql); {
		switch c := l.sql[i]; {
		case c == '\\' && i+1 < len(l.sql):
			var err *sqlerr.Error
			if text, i, err = l.escape(text, i); err != nil {
				return token{}, err
			}
		case c != '\'':
			text, i = append(text, c), i+1
		case l.at(i+1) == '\'':
			text, i = append(text, c), i+2
		case l.continuation(i+1) >= 0:
			i = l.continuation(i+1) + 1
		default:
			return token{kind: stringToken, start: start, end: i + 1, text: string(text)}, checkEncoding(string(text))
		}
	}
	return token{}, l.errorNear("unterminated quoted string", start, len(l.sql))
}

// escape appends the value of the backslash escape at i and returns the offset after it.
func (l lexer) escape(text []byte, i int) ([]byte, int, *sqlerr.Error) {
	c := l.sql[i+1]
	if c == 'u' || c == 'U' {
		r, length, err := codePoint(l.sql[i:], backslashEscape)
		if err != nil {
			return nil, 0, err.At(i)
		}
		return utf8.AppendRune(text, r), i + length, nil
	}
	if value, length := leadingDigits(l.sql[i+1:], 8, 3); length > 0 {
		return append(text, byte(value)), i + 1 + length, nil
	}
	if value, length := leadingDigits(l.sql[i+2:], 16, 2); c == 'x' && length > 0 {
		return append(text, byte(value)), i + 2 + length, nil
	}
	if known := strings.IndexByte("bfnrt", c); known >= 0 {
		c = "\b\f\n\r\t"[known]
	}
	return append(text, c), i + 2, nil
}

func leadingDigits(text string, base, most int) (value uint64, length int) {
	for length = min(most, len(text)); length > 0; length-- {
		if value, err := strconv.ParseUint(text[:length], base, 32); err == nil {
			return value, length
		}
	}
	return 0, 0
}

// escapeReader reads one Unicode escape from the front of text.
type escapeReader func(text string) (value rune, length int, err *sqlerr.Error)

func backslashEscape(text string) (rune, int, *sqlerr.Error) {
	for _, form := range [...]struct {
		prefix string
		digits int
	}{{`\u`, 4}, {`\U`, 8}} {
		if rest, ok := strings.CutPrefix(text, form.prefix); ok {
			if value, length := leadingDigits(rest, 16, form.digits); length == form.digits {
				return rune(value), 2 + length, nil
			}
		}
	}
	return 0, 0, sqlerr.New(sqlerr.InvalidEscapeSequence, "invalid Unicode escape").
		WithHint(`Unicode escapes must be \uXXXX or \UXXXXXXXX.`)
}

func markedEscape(mark string) escapeReader {
	return func(text string) (rune, int, *sqlerr.Error) {
		prefix, digits := mark, 4
		if strings.HasPrefix(text, mark+"+") {
			prefix, digits = mark+"+", 6
		}
		if rest, ok := strings.CutPrefix(text, prefix); ok {
			if value, length := leadingDigits(rest, 16, digits); length == digits {
				return rune(value), len(prefix) + length, nil
			}
		}
		return 0, 0, sqlerr.New(sqlerr.SyntaxError, "invalid Unicode escape").
			WithHint(`Unicode escapes must be \XXXX or \+XXXXXX.`)
	}
}

// codePoint reads one escape, or the two of a surrogate pair.
func codePoint(text string, read escapeReader) (rune, int, *sqlerr.Error) {
	r, length, err := read(text)
	switch {
	case err != nil:
		return 0, 0, err
	case r <= 0 || r > utf8.MaxRune:
		return 0, 0, sqlerr.New(sqlerr.SyntaxError, "invalid Unicode escape value")
	case utf16.IsSurrogate(r):
		low, more, _ := read(text[length:])
		if r, length = utf16.DecodeRune(r, low), length+more; r == utf8.RuneError {
			return 0, 0, sqlerr.New(sqlerr.SyntaxError, "invalid Unicode surrogate pair")
		}
	}
	return r, length, nil
}

// unicodeQuoted reads U&'...' or U&"...", with its UESCAPE clause.
func (l lexer) unicodeQuoted(start int) (token, *sqlerr.Error) {
	read := l.plainString
	if l.sql[start+2] == '"' {
		read = l.quotedName
	}
	quoted, err := read(start, start+2)
	if err != nil {
		return token{}, err
	}
	mark := `\`
	if word, err := l.skipBlank(quoted.end); err == nil && fold(l.sql[word:l.skipWhile(word, isNamePart)]) == "uescape" {
		open, err := l.skipBlank(word + len("uescape"))
		if err != nil || l.at(open) != '\'' {
			return token{}, l.errorNear("UESCAPE must be followed by a simple string literal", word, word+len("uescape"))
		}
		if mark, quoted.end = l.quoted(open); len(mark) != 1 || strings.ContainsAny(mark, "0123456789abcdefABCDEF+'\" \t\n\r\f") {
			return token{}, l.errorNear("invalid Unicode escape character", open, max(quoted.end, open+1))
		}
	}
	var text []byte
	for rest := quoted.text; rest != ""; {
		switch {
		case rest[0] != mark[0]:
			text, rest = append(text, rest[0]), rest[1:]
		case strings.HasPrefix(rest[1:], mark):
			text, rest = append(text, rest[0]), rest[2:]
		default:
			r, length, err := codePoint(rest, markedEscape(mark))
			if err != nil {
				return token{}, err.At(start + len("U&'") + len(quoted.text) - len(rest))
			}
			text, rest = utf8.AppendRune(text, r), rest[length:]
		}
	}
	if quoted.text = string(text); quoted.kind == quotedToken {
		quoted.text = types.Truncate(quoted.text, maxNameLength)
	}
	return quoted, nil
}

// checkEncoding refuses text that is not UTF-8 or holds a zero byte.
func checkEncoding(text string) *sqlerr.Error {
	if utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 {
		return nil
	}
	i := 0
	for {
		r, length := utf8.DecodeRuneInString(text[i:])
		if r == 0 || r == utf8.RuneError && length <= 1 {
			return sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8": 0x%02x`, text[i])
		}
		i += length
	}
}

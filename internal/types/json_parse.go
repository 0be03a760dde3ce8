package types

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"lacuna/internal/sqlerr"
)

// maxJSONDepth keeps the recursion over a document bounded.
const maxJSONDepth = 10000

// jsonParser reads JSON by PostgreSQL's rules, under which json only has to look
// right, while jsonb's strings and numbers must also fit text and numeric.
type jsonParser struct {
	rest  string
	depth int
	// build is whether values are wanted, or only a check.
	build bool
	meter
}

// ParseJSON reads a jsonb. The result shares text's memory.
func ParseJSON(text string) (*JSONValue, error) { return readJSON(text, true, nil) }

func readJSON(text string, build bool, style *Style) (*JSONValue, error) {
	p := jsonParser{rest: text, build: build, meter: meter{style: style}}
	return p.document()
}

// JSONKindOf returns the kind of a valid json.
func JSONKindOf(text string) JSONKind {
	switch skipSpace(text)[0] {
	case '{':
		return JSONObject
	case '[':
		return JSONArray
	case '"':
		return JSONString
	case 't', 'f':
		return JSONBool
	case 'n':
		return JSONNull
	}
	return JSONNumber
}

// EachJSONPart hands over the members or items of a valid json, in order. A scalar has none.
func EachJSONPart(text string, style *Style, each func(key, part string) error) error {
	if JSONKindOf(text) < JSONArray {
		return nil
	}
	p, inner := jsonParser{rest: skipSpace(text), build: true}, jsonParser{meter: meter{style: style}}
	return p.container(func(key string) error {
		inner.rest = p.rest
		if _, err := inner.value(); err != nil {
			return err
		}
		part := trimSpace(p.rest[:len(p.rest)-len(inner.rest)])
		p.rest = inner.rest
		return each(key, part)
	})
}

func errJSON(format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type json").WithDetail(format, args...)
}

func isJSONWordByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' || c >= utf8.RuneSelf }

func (p *jsonParser) expected(what string) error {
	if p.rest == "" {
		return errJSON("The input string ended unexpectedly.")
	}
	word, _ := cutWhile(p.rest, isJSONWordByte)
	return errJSON(`Expected %s, but found "%s".`, what, p.rest[:max(len(word), 1)])
}

func (p *jsonParser) skipSpace() {
	_, p.rest = cutWhile(p.rest, func(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' })
}

// at reports whether c comes next, after white space.
func (p *jsonParser) at(c byte) bool {
	p.skipSpace()
	return p.rest != "" && p.rest[0] == c
}

func (p *jsonParser) accept(c byte) bool {
	found := p.at(c)
	if found {
		p.rest = p.rest[1:]
	}
	return found
}

func (p *jsonParser) document() (*JSONValue, error) {
	v, err := p.value()
	if p.skipSpace(); err == nil && p.rest != "" {
		return nil, p.expected("end of input")
	}
	return v, err
}

func (p *jsonParser) value() (*JSONValue, error) {
	bytes := 0
	if p.build {
		bytes = jsonNodeBytes
	}
	switch err := p.add(bytes); {
	case err != nil:
		return nil, err
	case p.at('{'):
		var members []JSONMember
		err := p.container(func(key string) error {
			v, err := p.value()
			if p.build {
				members = append(members, JSONMember{Key: key, Value: v})
			}
			return err
		})
		if err != nil || !p.build {
			return jsonNull, err
		}
		return NewJSONObject(members), nil
	case p.at('['):
		var items []*JSONValue
		err := p.container(func(string) error {
			v, err := p.value()
			if p.build {
				items = append(items, v)
			}
			return err
		})
		return NewJSONArray(items), err
	case p.at('"'):
		s, err := p.quoted()
		if !p.build {
			return jsonNull, err
		}
		return NewJSONString(s), err
	}
	return p.word()
}

// container reads the array or object that comes next. It calls each to read a value.
func (p *jsonParser) container(each func(key string) error) error {
	if p.depth++; p.depth > maxJSONDepth {
		return sqlerr.New(sqlerr.StatementTooComplex, "stack depth limit exceeded")
	}
	defer func() { p.depth-- }()
	closer := byte('}')
	if !p.accept('{') && p.accept('[') {
		closer = ']'
	}
	if p.accept(closer) {
		return nil
	}
	for more := true; more; more = p.accept(',') {
		var key string
		var err error
		if closer == '}' {
			key, err = p.key()
		}
		if err == nil {
			err = each(key)
		}
		if err != nil {
			return err
		}
	}
	if !p.accept(closer) {
		return p.expected(`"," or "` + string(rune(closer)) + `"`)
	}
	return nil
}

func (p *jsonParser) key() (string, error) {
	if !p.at('"') {
		return "", p.expected("string")
	}
	key, err := p.quoted()
	if err == nil && !p.accept(':') {
		err = p.expected(`":"`)
	}
	return key, err
}

// word reads a number, true, false or null.
func (p *jsonParser) word() (*JSONValue, error) {
	word, rest := cutWhile(p.rest, func(c byte) bool { return isJSONWordByte(c) || c == '-' || c == '+' || c == '.' })
	if word == "" {
		return nil, p.expected("JSON value")
	}
	p.rest = rest
	switch {
	case word == "true" || word == "false":
		return NewJSONBool(word == "true"), nil
	case word != "null" && !IsJSONNumber(word):
		return nil, errJSON(`Token "%s" is invalid.`, word)
	case word == "null" || !p.build:
		return jsonNull, nil
	}
	number, err := ParseDecimal(word)
	if err != nil {
		return nil, err
	}
	return NewJSONNumber(number), p.add(number.digitBytes())
}

// IsJSONNumber reports whether s is a number by JSON's grammar.
func IsJSONNumber(s string) bool {
	digits, rest := cutDigits(strings.TrimPrefix(s, "-"))
	if len(digits) > 1 && digits[0] == '0' {
		return false
	}
	if digits != "" && strings.HasPrefix(rest, ".") {
		digits, rest = cutDigits(rest[1:])
	}
	_, ok := parseExponent(rest)
	return digits != "" && ok
}

func (p *jsonParser) quoted() (string, error) {
	var decoded []byte
	p.rest = p.rest[1:]
	for {
		plain, rest := cutWhile(p.rest, func(c byte) bool { return c >= ' ' && c != '"' && c != '\\' })
		switch {
		case rest == "" || rest == `\`:
			return "", errJSON("The input string ended unexpectedly.")
		case rest[0] < ' ':
			return "", errJSON("Character with value 0x%02x must be escaped.", rest[0])
		}
		p.rest = rest[1:]
		if rest[0] == '"' {
			return string(decoded) + plain, nil
		}
		r, err := p.escape()
		if err == nil {
			err = p.add(0)
		}
		if err != nil {
			return "", err
		}
		decoded = utf8.AppendRune(append(decoded, plain...), r)
	}
}

// escape reads what follows a backslash.
func (p *jsonParser) escape() (rune, error) {
	letter, size := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[size:]
	switch at := strings.IndexRune(jsonEscapeLetters, letter); {
	case at >= 0:
		return rune(jsonEscaped[at]), nil
	case letter == '/':
		return letter, nil
	case letter != 'u':
		return 0, errJSON(`Escape sequence "\%c" is invalid.`, letter)
	}
	r, err := p.codeUnit()
	switch {
	case err != nil || !p.build:
		return r, err
	case r == 0:
		return 0, sqlerr.New(sqlerr.UntranslatableCharacter, "unsupported Unicode escape sequence").WithDetail(`\u0000 cannot be converted to text.`)
	case !utf16.IsSurrogate(r):
		return r, nil
	}
	var low rune
	if rest, ok := strings.CutPrefix(p.rest, `\u`); ok {
		p.rest = rest
		low, err = p.codeUnit()
	}
	if r = utf16.DecodeRune(r, low); err == nil && r == utf8.RuneError {
		err = errJSON("Unicode low surrogate must follow a high surrogate.")
	}
	return r, err
}

func (p *jsonParser) codeUnit() (rune, error) {
	if len(p.rest) >= 4 {
		if unit, err := strconv.ParseUint(p.rest[:4], 16, 16); err == nil {
			p.rest = p.rest[4:]
			return rune(unit), nil
		}
	}
	return 0, errJSON(`"\u" must be followed by four hexadecimal digits.`)
}

// Package lineproto reads InfluxDB's line protocol as InfluxDB's server does.
// InfluxData's Go library does not: it takes \n and \t in a string for escapes.
package lineproto

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// MaxParts is the most tags and fields that a point may have.
const MaxParts = 1600

// Kind is the type of a field.
type Kind uint8

// The kinds of field.
const (
	Float Kind = iota
	Int
	Uint
	Bool
	String
)

// Tag is a tag, with its escapes undone.
type Tag struct{ Name, Value string }

// Field is a field. Text is a number with no suffix, true or false, or the string with its escapes undone.
type Field struct {
	Name, Text string
	Kind       Kind
	// Float is the value of a field of that kind.
	Float float64
}

// Point is one point. Its texts may share the memory of what was parsed.
type Point struct {
	Measurement string
	Tags        []Tag
	Fields      []Field
	// Time is a whole number, or empty.
	Time string
	// SameTags is whether Parse found the text of the tags that it last read, and so left Tags alone.
	SameTags bool
	// tagText is that text, with the space after it.
	tagText string
}

// IsText reports whether some bytes are valid UTF-8 with no zero among them.
func IsText(text string) bool {
	// Most names are too short to be worth the two calls.
	for len(text) > 0 && len(text) < 16 && text[0]-1 < utf8.RuneSelf-1 {
		text = text[1:]
	}
	return text == "" || strings.IndexByte(text, 0) < 0 && utf8.ValidString(text)
}

// skip returns text without the characters of a set that it starts with.
func skip(text string, set marks) string {
	for i := range len(text) {
		if markOf[text[i]]&set == 0 {
			return text[i:]
		}
	}
	return ""
}

func trim(text string) string {
	for text = skip(text, padding); text != "" && markOf[text[len(text)-1]]&padding != 0; {
		text = text[:len(text)-1]
	}
	return text
}

// IsBlank reports whether a piece that Length measured is empty or a comment.
func IsBlank(text string) bool {
	text = skip(text, padding)
	return text == "" || text[0] == '#'
}

// Length measures the first line of text, with its end, and any more lines that a string field holds.
// A string that is not properly closed costs only its own line. Unless atEnd, the text may go on,
// and an answer of len(text) asks for more.
func Length(text string, atEnd bool) int {
	end := lineEnd(text, 0)
	if strings.IndexByte(text[:end], '"') < 0 || IsBlank(text[:end]) {
		return end
	}
	at := len(text) - len(skip(text, space|tab))
	for at += nameLength(text[at:end], space); at < end; {
		at += nameLength(text[at:end], equals)
		if !strings.HasPrefix(text[at:end], `="`) {
			at++
			continue
		}
		at += 1 + stringLength(text[at+1:])
		switch {
		case at < end:
		case at >= len(text) && !atEnd:
			return len(text)
		case at > len(text), at < len(text) && !strings.ContainsRune(", \r\n", rune(text[at])):
			return end
		default:
			end = lineEnd(text, at)
		}
	}
	return end
}

func lineEnd(text string, from int) int {
	if at := strings.IndexByte(text[from:], '\n'); at >= 0 {
		return from + at + 1
	}
	return len(text)
}

// marks is a set of the characters that mean something in a line.
type marks uint8

const (
	space marks = 1 << iota
	comma
	equals
	tab
	lineBreak
	digit
	// numeric is what a number can have besides digits.
	numeric

	padding = space | tab | lineBreak
)

var markOf = [256]marks{' ': space, ',': comma, '=': equals, '\t': tab, '\r': lineBreak, '\n': lineBreak,
	'0': digit, '1': digit, '2': digit, '3': digit, '4': digit, '5': digit, '6': digit, '7': digit, '8': digit, '9': digit,
	'+': numeric, '-': numeric, '.': numeric, 'e': numeric, 'E': numeric, 'i': numeric, 'u': numeric}

// nameLength measures up to the first of stops that has no backslash before it. In a name, a backslash does not escape another.
func nameLength(text string, stops marks) int {
	for i := range len(text) {
		if markOf[text[i]]&stops != 0 && (i == 0 || text[i-1] != '\\') {
			return i
		}
	}
	return len(text)
}

// stringLength measures a string with its quotes. It exceeds len(text) if the string is never closed.
func stringLength(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text) + 1
}

var (
	tagEscapes    = strings.NewReplacer(`\,`, ",", `\ `, " ", `\=`, "=")
	nameEscapes   = strings.NewReplacer(`\,`, ",", `\ `, " ", `\=`, "=", `\"`, `"`)
	stringEscapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
)

func unescape(text string, escapes *strings.Replacer) string {
	if strings.IndexByte(text, '\\') < 0 {
		return text
	}
	return escapes.Replace(text)
}

// parser has the text of a point, and what is left of it.
type parser struct {
	text, rest string
	// escaped is whether the text has any backslash.
	escaped bool
}

func (r *parser) name(stops marks, escapes *strings.Replacer) string {
	n := nameLength(r.rest, stops)
	name := r.rest[:n]
	if r.rest = r.rest[n:]; !r.escaped {
		return name
	}
	return unescape(name, escapes)
}

func (r *parser) accept(mark byte) (found bool) {
	if found = r.rest != "" && r.rest[0] == mark; found {
		r.rest = r.rest[1:]
	}
	return found
}

func (r *parser) expected(what string) error {
	read := r.text[:len(r.text)-len(r.rest)]
	return sqlerr.New(sqlerr.BadCopyFileFormat, "invalid line protocol at character %d: expected %s", utf8.RuneCountInString(read)+1, what)
}

// Parse reads one point, and reuses the memory of the last. After an error, Measurement is still set if it could be read.
func (p *Point) Parse(text string) error {
	text = trim(text)
	r := parser{text, text, strings.IndexByte(text, '\\') >= 0}
	earlierTime := p.Time
	p.Measurement, p.Fields, p.Time, p.SameTags = r.name(comma|space, nameEscapes), p.Fields[:0], "", false
	if p.Measurement == "" {
		return r.expected("a measurement")
	}
	if !IsText(text) {
		return sqlerr.New(sqlerr.CharacterNotInRepertoire, "the point is not valid UTF-8, or holds a zero byte")
	}
	// A source's measurements mostly come together.
	if p.SameTags = p.tagText != "" && strings.HasPrefix(r.rest, p.tagText); p.SameTags {
		r.rest = r.rest[len(p.tagText):]
	} else if err := p.parseTags(&r); err != nil {
		return err
	}
	r.rest = skip(r.rest, space|tab)
	for more := true; more; more = r.accept(',') {
		if len(p.Tags)+len(p.Fields) >= MaxParts {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "the point has more than %d tags and fields", MaxParts)
		}
		field, err := r.field()
		if err != nil {
			return err
		}
		p.Fields = append(p.Fields, field)
	}
	if r.rest == "" {
		return nil
	}
	if !r.accept(' ') {
		return r.expected("a comma or a space")
	}
	if r.rest = skip(r.rest, space|tab); r.rest == "" || r.rest != earlierTime && !onlyHas(strings.TrimPrefix(r.rest, "-"), digit) {
		return r.expected("a timestamp")
	}
	p.Time = r.rest
	return nil
}

func (p *Point) parseTags(r *parser) error {
	start := r.rest
	p.Tags, p.tagText = p.Tags[:0], ""
	for len(p.Tags) <= MaxParts && r.accept(',') {
		tag := Tag{Name: r.name(comma|space|equals, tagEscapes)}
		if tag.Name == "" || !r.accept('=') {
			return r.expected("a tag, as name=value")
		}
		if tag.Value = r.name(comma|space|equals, tagEscapes); tag.Value == "" || strings.HasPrefix(r.rest, "=") {
			return r.expected(`a tag's value, in which = is written \=`)
		}
		p.Tags = append(p.Tags, tag)
	}
	if r.accept(' ') {
		p.tagText = start[:len(start)-len(r.rest)]
	}
	return nil
}

// onlyHas reports whether text is one or more characters of a set.
func onlyHas(text string, set marks) bool { return text != "" && skip(text, set) == "" }

func (r *parser) field() (f Field, err error) {
	if f.Name = r.name(comma|space|equals, nameEscapes); f.Name == "" || !r.accept('=') {
		return f, r.expected("a field, as name=value")
	}
	if strings.HasPrefix(r.rest, `"`) {
		n := stringLength(r.rest)
		if n > len(r.rest) {
			return f, r.expected("a string with a closing quote")
		}
		f.Kind, f.Text, r.rest = String, unescape(r.rest[1:n-1], stringEscapes), r.rest[n:]
		return f, nil
	}
	word := r.rest[:nameLength(r.rest, comma|space)]
	switch word {
	case "t", "T", "true", "True", "TRUE":
		f.Kind, f.Text = Bool, "true"
	case "f", "F", "false", "False", "FALSE":
		f.Kind, f.Text = Bool, "false"
	default:
		if err = f.readNumber(word); err != nil {
			return f, r.expected("a number that fits in 64 bits, a boolean, or a string in double quotes")
		}
	}
	r.rest = r.rest[len(word):]
	return f, nil
}

func (f *Field) readNumber(word string) (err error) {
	if !onlyHas(word, digit|numeric) || word[0] == '+' {
		return strconv.ErrSyntax
	}
	switch f.Text = word[:len(word)-1]; word[len(f.Text)] {
	case 'i':
		f.Kind = Int
		_, err = strconv.ParseInt(f.Text, 10, 64)
	case 'u':
		f.Kind = Uint
		_, err = strconv.ParseUint(f.Text, 10, 64)
	default:
		f.Text = word
		// That is the quicker, but refuses an underflow, which is not an error of syntax.
		if f.Float, err = types.ParseFloat(types.Float8, word); err != nil {
			f.Float, err = strconv.ParseFloat(word, 64)
		}
	}
	return err
}

var (
	measurementQuoter = strings.NewReplacer(",", `\,`, " ", `\ `)
	nameQuoter        = strings.NewReplacer(",", `\,`, " ", `\ `, "=", `\=`)
	stringQuoter      = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

// String writes the point as a line. The protocol cannot spell a name that ends in a backslash or holds a line break.
func (p *Point) String() string {
	var line strings.Builder
	line.WriteString(measurementQuoter.Replace(p.Measurement))
	for _, tag := range p.Tags {
		line.WriteString("," + nameQuoter.Replace(tag.Name) + "=" + nameQuoter.Replace(tag.Value))
	}
	mark := " "
	for _, f := range p.Fields {
		text := f.Text
		switch f.Kind {
		case Int:
			text += "i"
		case Uint:
			text += "u"
		case String:
			text = `"` + stringQuoter.Replace(text) + `"`
		}
		line.WriteString(mark + nameQuoter.Replace(f.Name) + "=" + text)
		mark = ","
	}
	if p.Time != "" {
		line.WriteString(" " + p.Time)
	}
	return line.String()
}

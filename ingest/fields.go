package ingest

import (
	"strings"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// field is a value as written, less its quotes and escapes. The text of a NULL is the NULL marker.
type field struct {
	text string
	null bool
}

// splitter cuts text into records, and records into fields.
type splitter struct {
	*textLayout
	arena *arena
	// strayNewline is the one of '\r' and '\n' that does not end lines.
	strayNewline byte

	// These describe the current record. A plain one needs only cutting at its delimiters.
	plain    bool
	lines    int64
	unclosed bool
	fields   []field
	scratch  []byte
}

// next cuts the first record from text. Unless unusual is set, every record is plain.
func (s *splitter) next(text string, unusual bool) (record, rest string) {
	s.plain, s.lines = true, 1
	record, rest = cutAt(text, strings.IndexByte(text, s.newline))
	if !unusual {
		return record, rest
	}
	if strings.IndexByte(record, s.special) >= 0 {
		s.plain = false
		record, rest = cutAt(text, recordEnd(s.textLayout, text, s.newline))
		s.lines += int64(strings.Count(record, string(rune(s.newline))))
	}
	if trimmed, ok := strings.CutSuffix(record, "\r"); ok && (s.csv || !endsInEscape(trimmed)) {
		record = trimmed
	}
	s.plain = s.plain && strings.IndexByte(record, s.strayNewline) < 0
	return record, rest
}

func cutAt(text string, index int) (before, after string) {
	if index < 0 {
		return text, ""
	}
	return text[:index], text[index+1:]
}

func endsInEscape(text string) bool { return (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1 }

// split leaves the fields of the record that next returned in s.fields.
func (s *splitter) split(record string) error {
	s.fields = s.fields[:0]
	switch {
	case !s.plain && s.csv:
		return s.splitQuoted(record)
	case !s.plain:
		return s.splitEscaped(record)
	}
	for {
		end := strings.IndexByte(record, s.Delimiter)
		if end < 0 {
			s.addBare(record)
			return nil
		}
		s.addBare(record[:end])
		record = record[end+1:]
	}
}

func (s *splitter) addBare(text string) {
	s.fields = append(s.fields, field{text: text, null: text == s.Null})
}

// splitQuoted reads CSV as PostgreSQL does: a quote may open anywhere in a field.
func (s *splitter) splitQuoted(record string) error {
	value, start, quoted, sawQuote := s.scratch[:0], 0, false, false
	for i := 0; ; i++ {
		if i == len(record) && quoted {
			s.unclosed = true
			return sqlerr.New(sqlerr.BadCopyFileFormat, "unterminated CSV quoted field")
		}
		switch {
		case i == len(record) || !quoted && record[i] == s.Delimiter:
			if sawQuote {
				s.fields = append(s.fields, field{text: s.arena.keepBytes(value)})
			} else {
				s.addBare(record[start:i])
			}
			if i == len(record) {
				s.scratch = value
				return nil
			}
			value, start, sawQuote = value[:0], i+1, false
		case quoted && record[i] == s.Escape && i+1 < len(record) && (record[i+1] == s.Quote || record[i+1] == s.Escape):
			i++
			value = append(value, record[i])
		case record[i] == s.Quote:
			quoted, sawQuote = !quoted, true
		case !quoted && record[i] == s.strayNewline:
			return s.errStrayNewline()
		default:
			value = append(value, record[i])
		}
	}
}

// splitEscaped reads the text format. The NULL marker is matched before escapes are undone.
func (s *splitter) splitEscaped(record string) error {
	value, start := s.scratch[:0], 0
	for i := 0; ; {
		switch {
		case i == len(record) || record[i] == s.Delimiter:
			if err := s.addEscaped(record[start:i], value); err != nil || i == len(record) {
				s.scratch = value
				return err
			}
			i++
			value, start = value[:0], i
		case record[i] == s.strayNewline:
			return s.errStrayNewline()
		case record[i] != '\\':
			value = append(value, record[i])
			i++
		case i+1 == len(record): // a backslash at the very end of the input escapes nothing
			record = record[:i]
		case record[i+1] == '.':
			return sqlerr.New(sqlerr.BadCopyFileFormat, "end-of-copy marker corrupt")
		default:
			b, width := unescape(record[i+1:])
			value = append(value, b)
			i += 1 + width
		}
	}
}

func (s *splitter) addEscaped(written string, value []byte) error {
	if written == s.Null || len(written) == len(value) {
		s.addBare(written)
		return nil
	}
	text := s.arena.keepBytes(value)
	s.fields = append(s.fields, field{text: text})
	return types.CheckEncoding(text)
}

// unescape reads what follows a backslash, and returns how many bytes that took.
func unescape(text string) (b byte, width int) {
	if i := strings.IndexByte("btnvfr", text[0]); i >= 0 {
		return '\b' + byte(i), 1
	}
	if b, width := readDigits(text, 8, 3); width > 0 {
		return b, width
	}
	if b, width := readDigits(text[1:], 16, 2); width > 0 && text[0] == 'x' {
		return b, width + 1
	}
	return text[0], 1
}

func readDigits(text string, base, most int) (b byte, width int) {
	for ; width < min(most, len(text)); width++ {
		digit := strings.IndexByte("0123456789abcdefABCDEF", text[width])
		if digit >= 16 {
			digit -= 6
		}
		if digit < 0 || digit >= base {
			break
		}
		b = b*byte(base) + byte(digit)
	}
	return b, width
}

func (s *splitter) errStrayNewline() error {
	name, escape := "carriage return", `\r`
	if s.strayNewline == '\n' {
		name, escape = "newline", `\n`
	}
	if s.csv {
		return sqlerr.New(sqlerr.BadCopyFileFormat, "unquoted %s found in data", name).WithHint("Use quoted CSV field to represent %s.", name)
	}
	return sqlerr.New(sqlerr.BadCopyFileFormat, "literal %s found in data", name).WithHint(`Use "%s" to represent %s.`, escape, name)
}

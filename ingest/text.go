package ingest

import (
	"bytes"
	"strings"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// EndMarker, alone on a line, ends the data of the text and CSV formats.
const EndMarker = `\.`

const byteOrderMark = "\uFEFF"

// textLayout reads COPY's text and CSV formats. Most lines have no quote or
// backslash, and are only searched for their end and their delimiters.
type textLayout struct {
	sqlplan.CopyFormat
	csv bool
	// special is the byte that can hide a delimiter or the end of a line.
	special byte
	// newline ends lines: '\n', with or without a '\r' before it, or '\r' alone.
	// The first record decides, before any chunk is parsed.
	newline byte
}

func newTextLayout(format sqlplan.CopyFormat) *textLayout {
	if format.Encoding == sqlplan.CopyCSV {
		return &textLayout{CopyFormat: format, csv: true, special: format.Quote}
	}
	return &textLayout{CopyFormat: format, special: '\\'}
}

func (t *textLayout) wholeRecords(data []byte, first, atEnd bool) int {
	if first && !t.chooseNewline(data, atEnd) {
		return 0
	}
	if atEnd {
		return len(data)
	}
	if last := bytes.LastIndexByte(data, t.newline); last < 0 || !t.mayHide(data[:last]) {
		return last + 1
	}
	whole := 0
	for {
		end := recordEnd(t, data[whole:], t.newline)
		if end < 0 {
			return whole
		}
		whole += end + 1
	}
}

// mayHide reports whether a newline after data may be quoted or escaped.
func (t *textLayout) mayHide(data []byte) bool {
	if !t.csv {
		return bytes.HasSuffix(data, []byte{t.special})
	}
	quotes := bytes.Count(data, []byte{t.Quote})
	return quotes%2 == 1 || quotes > 0 && t.Escape != t.Quote
}

// chooseNewline reports false if it needs more data.
func (t *textLayout) chooseNewline(data []byte, atEnd bool) bool {
	t.newline = '\n'
	lineFeed := recordEnd(t, data, '\n')
	if lineFeed >= 0 {
		data = data[:lineFeed]
	}
	carriageReturn := recordEnd(t, data, '\r')
	if carriageReturn >= 0 && (carriageReturn < len(data)-1 || lineFeed < 0 && atEnd) {
		t.newline = '\r'
		return true
	}
	return lineFeed >= 0 || atEnd
}

// recordEnd returns the index of the first newline that is neither quoted nor escaped, or -1.
func recordEnd[T string | []byte](t *textLayout, data T, newline byte) int {
	quoted := false
	for i := 0; i < len(data); i++ {
		switch b := data[i]; {
		case b == newline && !quoted:
			return i
		case !t.csv:
			if b == '\\' {
				i++
			}
		case b == t.Quote:
			quoted = !quoted
		case quoted && b == t.Escape:
			i++
		}
	}
	return -1
}

func (t *textLayout) parse(c *chunk) error {
	text := string(c.data)
	if c.first {
		text = strings.TrimPrefix(text, byteOrderMark)
	}
	// A row needs a line, and a byte to end each field.
	lines := bytes.Count(c.data, []byte{t.newline})
	room := 1 + min(lines, len(text)/max(1, len(c.columns)))
	c.makeRoom(room)
	s := splitter{textLayout: t, arena: &c.arena, strayNewline: '\r' + '\n' - t.newline}
	// Searching the whole chunk once spares its lines the search.
	unusual := strings.IndexByte(text, t.special) >= 0 || strings.IndexByte(text, s.strayNewline) >= 0
	suspect := types.CheckEncoding(text) != nil
	header := c.first && t.Header
	if header && text == "" {
		return t.checkHeader(c, nil, nil)
	}
	if !header && !suspect && t.readColumns(c, text, lines, unusual) {
		return nil
	}
	c.makeRoom(room) // with no NULL left from that
	for ; text != ""; c.line += s.lines {
		var record string
		record, text = s.next(text, unusual)
		if record == EndMarker {
			c.line, c.ended = c.line+1, true
			if strings.Trim(text, "\r\n") != "" { // pg_restore sends empty lines
				return errDataAfterEnd()
			}
			return nil
		}
		err := s.split(record)
		if s.unclosed {
			return err // skipping it would drop every line that it swallowed
		}
		if err == nil && suspect {
			err = types.CheckEncoding(record)
		}
		switch {
		case header:
			header = false
			if err := t.checkHeader(c, s.fields, err); err != nil {
				return err
			}
		case err != nil:
			c.reject("", record, err)
		default:
			t.readRow(c, record, s.fields)
		}
	}
	return nil
}

func (t *textLayout) readRow(c *chunk, record string, fields []field) {
	switch {
	case len(fields) > len(c.columns) && (len(c.columns) > 0 || record != ""):
		c.reject("", record, sqlerr.New(sqlerr.BadCopyFileFormat, "extra data after last expected column"))
		return
	case len(fields) < len(c.columns):
		c.reject("", record, sqlerr.New(sqlerr.BadCopyFileFormat, `missing data for column "%s"`, c.columns[len(fields)].name))
		return
	}
	for i := range c.columns {
		text, null := fields[i].text, fields[i].null
		if text == t.Null && t.csv {
			null = null && !isSet(t.ForceNotNull, i) || !null && isSet(t.ForceNull, i)
		}
		if null {
			c.set(i, types.Null)
		} else if err := c.setText(i, text); err != nil {
			c.reject(c.columns[i].name, text, err)
			return
		}
	}
	c.accept()
}

func isSet(flags []bool, i int) bool { return i < len(flags) && flags[i] }

func (t *textLayout) checkHeader(c *chunk, names []field, unreadable error) error {
	switch {
	case !t.MatchHeader:
		return nil
	case unreadable != nil:
		return unreadable
	case len(names) != len(c.columns):
		return sqlerr.New(sqlerr.BadCopyFileFormat, "wrong number of fields in header line: got %d, expected %d", len(names), len(c.columns))
	}
	for i, name := range names {
		if name.null {
			return sqlerr.New(sqlerr.BadCopyFileFormat, `column name mismatch in header line field %d: got null value ("%s"), expected "%s"`,
				i+1, t.Null, c.columns[i].name)
		}
		if name.text != c.columns[i].name {
			return sqlerr.New(sqlerr.BadCopyFileFormat, `column name mismatch in header line field %d: got "%s", expected "%s"`,
				i+1, name.text, c.columns[i].name)
		}
	}
	return nil
}

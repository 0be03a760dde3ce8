package records

import (
	"cmp"
	"strings"

	"lacuna/internal/sqlerr"
)

// csvSplitter cuts rows into cells. It is not encoding/csv, which takes neither
// padding around quotes nor CR line ends, and reads an unclosed quote without limit.
type csvSplitter struct {
	delimiter byte
	strict    bool
	cells     []Cell
	fault     *sqlerr.Error
}

func (s *csvSplitter) skipPadding(text string, at int) int {
	for at < len(text) && (text[at] == ' ' || text[at] == '\t' && s.delimiter != '\t') {
		at++
	}
	return at
}

// split reads the row that starts text, and returns its length. It stops at one cell too many.
func (s *csvSplitter) split(text string) int {
	s.cells, s.fault = s.cells[:0], nil
	for at := 0; ; at++ {
		if len(s.cells) > MaxColumns {
			return at
		}
		at = s.skipPadding(text, at)
		quoted, isQuoted := "", at < len(text) && text[at] == '"'
		if isQuoted {
			quoted, at = s.quoted(text, at+1)
		}
		start := at
		for at < len(text) && text[at] != s.delimiter && text[at] != '\n' && text[at] != '\r' {
			at++
		}
		kind, cell := Plain, strings.TrimSpace(text[start:at])
		if isQuoted && cell != "" {
			// The quote was probably left open, so only this line is given up.
			s.fault = badFile("text follows the closing quote of %.40q", quoted).WithHint(`Inside quotes, a quote is written "".`)
			if countLines(text[:at]) > 0 && at < len(text) {
				return lineLength(text)
			}
		} else if isQuoted && s.strict {
			kind, cell = String, quoted
		} else if isQuoted {
			cell = strings.TrimSpace(quoted)
		}
		s.cells = append(s.cells, Cell{Kind: kind, Text: cell})
		if at == len(text) || text[at] != s.delimiter {
			return at + lineLength(text[at:])
		}
	}
}

func (s *csvSplitter) quoted(text string, start int) (content string, end int) {
	for end = start; ; end += 2 {
		next := strings.IndexByte(text[end:], '"')
		if next < 0 {
			s.fault = badFile("a quote is never closed")
			return "", len(text)
		}
		if end += next; !strings.HasPrefix(text[end:], `""`) {
			if content = strings.ReplaceAll(text[start:end], `""`, `"`); !s.strict {
				content = strings.ReplaceAll(content, "\r\n", "\n")
			}
			return content, end + 1
		}
	}
}

// chooseDelimiter picks the one that lays bare the most numbers and times, which tells
// the semicolons of 1,5;2,5 from its commas, and then the most cells.
func chooseDelimiter(head string) byte {
	best, bestScore := byte(','), 0
	for _, delimiter := range []byte(",;\t| ") {
		s, values, cuts := csvSplitter{delimiter: delimiter}, 0, 0
		for rest, rows := head, 0; rest != "" && rows < headRows; rows++ {
			if rest = rest[s.split(rest):]; len(s.cells) == 1 {
				continue
			}
			cuts++
			for _, cell := range s.cells {
				if shapeOf(cell) >= shapeNumber {
					values++
				}
			}
		}
		// Spaces are a last resort, since times and names hold them too.
		if score := values*headRows + cuts; score > bestScore && (delimiter != ' ' || bestScore < headRows && values > 0) {
			best, bestScore = delimiter, score
		}
	}
	return best
}

// headerDelimiter picks the one that cuts the header into the most names.
func headerDelimiter(text string, headerLine int64) byte {
	for ; headerLine > 1 && text != ""; headerLine-- {
		text = text[lineLength(text):]
	}
	best, most := byte(','), 1
	for _, delimiter := range []byte("\t;|,") {
		s := csvSplitter{delimiter: delimiter}
		if s.split(strings.TrimLeft(text, " \r\n")); len(s.cells) > most {
			best, most = delimiter, len(s.cells)
		}
	}
	return best
}

func (r *reading) readCSV(text *textSource) error {
	text.limit = maxLineBytes
	s := csvSplitter{delimiter: r.Delimiter, strict: r.Strict}
	if first := strings.Trim(text.rest[:lineLength(text.rest)], "\"\r\n"); len(first) == len("sep=;") && strings.HasPrefix(first, "sep=") {
		s.delimiter = first[len("sep=")]
		text.take(lineLength(text.rest))
	}
	if s.delimiter == 0 && r.Strict {
		s.delimiter = headerDelimiter(text.rest, r.HeaderLine-text.line+1)
	} else if s.delimiter == 0 {
		s.delimiter = chooseDelimiter(text.rest)
	}
	r.layout.Delimiter = s.delimiter
	t, split := table{reading: r, fullRows: true}, s.split
	for text.rest != "" {
		line := text.line
		row, err := text.next(split)
		switch {
		case err != nil:
			return err
		case len(s.cells) > MaxColumns:
			return tooWide(line)
		case s.fault != nil && countLines(row) > 1:
			return atLine(line, cmp.Or(text.undecoded(row), s.fault))
		}
		if err := t.add(Record{Line: line, Cells: s.cells, Text: strings.TrimRight(row, "\r\n"), Fault: cmp.Or(text.undecoded(row), s.fault)}); err != nil {
			return err
		}
	}
	return t.finish()
}

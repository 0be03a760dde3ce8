package records

import (
	"strings"
	"unicode/utf8"

	"lacuna/internal/sqlerr"
)

// csvSplitter cuts rows into cells. It is not encoding/csv, which takes neither
// padding around quotes nor CR line ends, and reads an unclosed quote without limit.
type csvSplitter struct {
	delimiter byte
	cells     []Cell
	fault     *sqlerr.Error
}

func (s *csvSplitter) skipPadding(text string, at int) int {
	for at < len(text) && (text[at] == ' ' || text[at] == '\t' && s.delimiter != '\t') {
		at++
	}
	return at
}

// split reads the row that starts text, and returns its length.
func (s *csvSplitter) split(text string) int {
	s.cells, s.fault = s.cells[:0], nil
	for at := 0; ; at++ {
		at = s.skipPadding(text, at)
		quoted, isQuoted := "", at < len(text) && text[at] == '"'
		if isQuoted {
			quoted, at = s.quoted(text, at+1)
		}
		start := at
		for at < len(text) && text[at] != s.delimiter && text[at] != '\n' && text[at] != '\r' {
			at++
		}
		cell := strings.TrimSpace(text[start:at])
		if isQuoted && cell != "" {
			// The quote was probably left open, so only this line is given up.
			s.fault = badFile("text follows the closing quote of %.40q", quoted).WithHint(`Inside quotes, a quote is written "".`)
			if countLines(text[:at]) > 0 && at < len(text) {
				return lineLength(text)
			}
		} else if isQuoted {
			cell = strings.TrimSpace(quoted)
		}
		s.cells = append(s.cells, Cell{Kind: Plain, Text: cell})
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
			return strings.ReplaceAll(strings.ReplaceAll(text[start:end], `""`, `"`), "\r\n", "\n"), end + 1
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

func (r *reading) readCSV(text *textSource) error {
	s := csvSplitter{delimiter: r.Delimiter}
	if first := strings.Trim(text.rest[:lineLength(text.rest)], "\"\r\n"); len(first) == len("sep=;") && strings.HasPrefix(first, "sep=") {
		s.delimiter = first[len("sep=")]
		text.take(lineLength(text.rest))
	}
	if s.delimiter == 0 {
		s.delimiter = chooseDelimiter(text.rest)
	}
	r.layout.Delimiter = s.delimiter
	t, split := table{reading: r, fullRows: true}, s.split
	for text.rest != "" {
		line := text.line
		row, err := text.next(split)
		if err == nil && !utf8.ValidString(row) {
			err = r.repairCells(line, s.cells)
		}
		if err == nil && s.fault != nil && countLines(row) > 1 {
			return atLine(line, s.fault)
		}
		if err == nil {
			err = t.add(Record{Line: line, Cells: s.cells, Fault: s.fault})
		}
		if err != nil {
			return err
		}
	}
	return t.finish()
}

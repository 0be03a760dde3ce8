package ingest

import (
	"slices"
	"strings"

	"lacuna/internal/lists"
	"lacuna/internal/simd"
	"lacuna/internal/types"
)

// readColumns reads text a column at a time, which is twice as fast as by records. It reports false
// unless every line is a good row that needs only cutting at its delimiters, and then accepts none.
func (t *textLayout) readColumns(c *chunk, text string, lines int, unusual bool) bool {
	width := len(c.columns)
	if lines == 0 || text[len(text)-1] != t.newline || strings.Count(text, string(rune(t.Delimiter))) != lines*(width-1) ||
		strings.Contains(text, EndMarker) || t.Escape != t.Quote || slices.Contains(t.ForceNull, true) || slices.Contains(t.ForceNotNull, true) {
		return false
	}
	// Field i lies between cuts i and i+1.
	c.cuts = lists.Sized(c.cuts, 1+lines*width)
	c.cuts[0] = -1
	findBytes(c.cuts[1:], text, t.Delimiter, t.newline)
	for i := width; i < len(c.cuts); i += width {
		if text[c.cuts[i]] != t.newline {
			return false
		}
	}
	for i := range c.columns {
		if !t.readColumn(c, &c.columns[i], text, c.cuts[i:], unusual, i == width-1) {
			return false
		}
	}
	c.lines = lists.Sized(c.lines, lines)
	for i := range c.lines {
		c.lines[i] = int64(i + 1)
	}
	c.line += int64(lines)
	return true
}

// findBytes fills positions with those of the bytes that are a or b.
func findBytes(positions []int32, text string, a, b byte) {
	for at, found := simd.MatchBytes(positions, text, a, b); found < len(positions); at++ {
		positions[found] = int32(at)
		if text[at] == a || text[at] == b {
			found++
		}
	}
}

func (t *textLayout) readColumn(c *chunk, column *column, text string, cuts []int32, unusual, last bool) bool {
	width := len(c.columns)
	for row, i := 0, 1; i < len(cuts); row, i = row+1, i+width {
		value := text[cuts[i-1]+1 : cuts[i]]
		if unusual && last {
			value = strings.TrimSuffix(value, "\r")
		}
		// A marker that ends in a backslash may escape the delimiter.
		if value == t.Null && (t.csv || !endsInEscape(value)) {
			column.Set(row, types.Null)
			continue
		}
		if unusual {
			if end := len(value) - 1; t.csv && end > 0 && value[0] == t.Quote && value[end] == t.Quote {
				value = value[1:end]
			}
			for j := range len(value) {
				if b := value[j]; b == t.special || b == '\r' || b == '\n' {
					return false
				}
			}
		}
		if c.parseInto(column, row, value) != nil {
			return false
		}
	}
	return true
}

package ingest

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"

	"lacuna/internal/lists"
	"lacuna/internal/simd"
	"lacuna/internal/types"
)

// readColumns reads text a column at a time, which is much faster than by records. It reports false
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
	// Or else what looks like a number may be NULL, or have a quote in it.
	numbers := !strings.ContainsAny(t.Null, "0123456789") && strings.IndexByte("-.0123456789", t.special) < 0
	integers, floats := numbers && (column.Type == types.Int4 || column.Type == types.Int8), numbers && column.Type == types.Float8
	for row, i := 0, 1; i < len(cuts); row, i = row+1, i+width {
		start, end := int(cuts[i-1])+1, int(cuts[i])
		if unusual && last && end > start && text[end-1] == '\r' {
			end--
		}
		if integers || floats {
			switch digits, places, sign := shortNumber(text[:end], start); {
			case sign != 0 && floats:
				column.Floats[row] = float64(digits) / powersOfTen[max(places, 0)&7] * float64(sign)
				continue
			case sign != 0 && places < 0:
				column.Ints[row] = digits * sign
				continue
			}
		}
		if !t.readField(c, column, row, text[start:end], unusual) {
			return false
		}
	}
	return true
}

func (t *textLayout) readField(c *chunk, column *column, row int, value string, unusual bool) bool {
	// A marker that ends in a backslash may escape the delimiter.
	if value == t.Null && (t.csv || !endsInEscape(value)) {
		column.Set(row, types.Null)
		return true
	}
	if unusual {
		if end := len(value) - 1; t.csv && end > 0 && value[0] == t.Quote && value[end] == t.Quote {
			value = value[1:end]
		}
		for i := range len(value) {
			if b := value[i]; b == t.special || b == '\r' || b == '\n' {
				return false
			}
		}
	}
	return c.parseInto(column, row, value) == nil
}

var powersOfTen = [8]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7}

// shortNumber reads text[start:] as one word, if it is up to eight digits and at most one point, after a minus or none.
// Places counts the digits after the point, or is -1 if there is none. The sign is 0 for anything else.
func shortNumber(text string, start int) (digits int64, places int, sign int64) {
	const each = 0x0101010101010101
	if sign = 1; start < len(text) && text[start] == '-' {
		sign, start = -1, start+1
	}
	length := len(text) - start
	if length < 1 || length > 8 || len(text) < 8 {
		return 0, 0, 0
	}
	word := binary.LittleEndian.Uint64([]byte(text[len(text)-8:]))
	word = (word ^ '0'*each) & (math.MaxUint64 << ((64 - 8*length) & 63))
	others := (word + (0x80-10)*each | word) & (0x80 * each)
	if places = -1; others != 0 {
		point := bits.TrailingZeros64(others) & 56
		if others&(others-1) != 0 || byte(word>>point) != '.'^'0' || length == 1 {
			return 0, 0, 0
		}
		before := uint64(1)<<point - 1
		word, places = word&before<<8|word&(^before<<8), 7-point/8
	}
	// Join the digits in pairs, then in fours, and then all.
	word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
	word = (word*100 + word>>16) & 0x0000ffff0000ffff
	return int64(uint32(word*10000 + word>>32)), places, sign
}

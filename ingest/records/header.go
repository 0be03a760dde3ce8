package records

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The lower rows of a table's head show which columns hold times and numbers. The header
// is the best of the rows, above the first reading, that have words in those columns.

type shape uint8

const (
	shapeEmpty shape = iota
	shapeWord
	shapeNumber
	shapeTime
)

func shapeOf(cell Cell) shape {
	if IsMissing(cell.Text) {
		return shapeEmpty
	}
	if SpellingOf(cell.Text) != NotNumber {
		return shapeNumber
	}
	if _, _, ok := CutUnit(cell.Text); ok {
		return shapeNumber
	}
	start := CutSpan(cell.Text).Start
	if _, isClock := ParseClock(start); isClock || IsDate(start) {
		return shapeTime
	}
	return shapeWord
}

// findHeader returns positions in the head; header is -1 if there is none.
func (t *table) findHeader() (header, firstData int) {
	switch {
	case t.HeaderLine < 0:
		return -1, 0
	case t.HeaderLine > 0:
		header = slices.IndexFunc(t.head, func(row Record) bool { return row.Line == t.HeaderLine })
		return header, header + 1
	case t.Strict:
		return 0, 1
	}
	return t.guessHeader(t.columnShapes())
}

func (t *table) guessHeader(shapes []shape) (header, firstData int) {
	t.hasDates = slices.Contains(shapes, shapeTime)
	valued := len(slices.DeleteFunc(slices.Clone(shapes), func(s shape) bool { return s < shapeNumber }))
	if valued == 0 {
		return 0, 1
	}
	header, firstData = -1, -1
	bestScore, complete := 0, 0
	for i, row := range t.head {
		fit := fitOf(row, shapes)
		// Details of an export, such as "Meter,5501", have values too, but no time where the readings do.
		hasValues := header >= 0 && fit.values > 0 && (fit.values >= fit.words || fit.timed) && (fit.timed || !fit.namesTime)
		if hasValues && firstData < 0 {
			firstData = i
		}
		switch {
		case hasValues && fit.timed && fit.values+fit.words >= min(2, valued):
			return header, firstData
		case hasValues:
		case header < 0 && fit.values >= 2 && fit.values == valued:
			return -1, 0
		case fit.words == 0 && 2*filled(row.Cells) > len(shapes):
			// Details of an export can look like readings, but not for long.
			if complete++; complete > headRows/8 {
				return -1, 0
			}
		case (!fit.timed || !t.hasDates) && fit.words > 0 && filled(row.Cells) >= min(2, len(shapes)):
			score := headerScore(row, shapes)
			if t.fullRows && filled(row.Cells) > len(t.typicalRow().Cells) {
				score = 0 // It is wider than the readings.
			}
			// Units follow the names at once. A row with values that is no reading shows that the words above it were details.
			if header < 0 || score > bestScore || firstData >= 0 && (score == bestScore || fit.words == valued && valued > 2) {
				header, firstData, bestScore = i, -1, score
			}
		}
	}
	if header < 0 || complete > 0 && firstData < 0 {
		return -1, 0
	}
	return header, max(firstData, header+1)
}

// lowerRows returns the lower half of the head: just its rows with a time and another value, if it has several.
func (t *table) lowerRows() []Record {
	lower := t.head[len(t.head)/2:]
	timed := slices.DeleteFunc(slices.Clone(lower), func(row Record) bool {
		return countShape(row, shapeTime) == 0 || countShape(row, shapeNumber) == 0
	})
	if len(timed) >= 2 {
		return timed
	}
	return lower
}

func (t *table) typicalRow() Record { return t.head[len(t.head)-1-(len(t.head)-1)/4] }

func countShape(row Record, wanted shape) (n int) {
	for _, cell := range row.Cells {
		if shapeOf(cell) == wanted {
			n++
		}
	}
	return n
}

// columnShapes returns the commonest shape of each column, in the lower rows.
func (t *table) columnShapes() []shape {
	var counts [][shapeTime + 1]int
	for _, row := range t.lowerRows() {
		for i, cell := range row.Cells[:filled(row.Cells)] {
			if i == len(counts) {
				counts = append(counts, [shapeTime + 1]int{})
			}
			counts[i][shapeOf(cell)]++
		}
	}
	shapes := make([]shape, len(counts))
	for i, count := range counts {
		count[shapeEmpty] = 0
		for s := range shapeTime + 1 {
			if count[s] > 0 && count[s] >= count[shapes[i]] {
				shapes[i] = s
			}
		}
	}
	return shapes
}

// fit counts what a row has in the columns of times and numbers.
type fit struct {
	values, words int
	// timed is whether it has a time in a column of times, or in a file with none, a number in the first column of numbers.
	timed bool
	// namesTime is whether it has a word such as "date" in a column of times.
	namesTime bool
}

func fitOf(row Record, shapes []shape) (f fit) {
	for i, wanted := range shapes {
		switch got := shapeOf(row.Cell(i)); {
		case wanted < shapeNumber || got == shapeEmpty:
		case got == shapeWord || got > wanted:
			f.words++
			f.namesTime = f.namesTime || wanted == shapeTime && timeCell.MatchString(row.Cell(i).Text)
		default:
			f.values++
			f.timed = f.timed || got == shapeTime || i == slices.Index(shapes, shapeNumber) && !slices.Contains(shapes, shapeTime)
		}
	}
	return f
}

var (
	unitCell   = regexp.MustCompile(`(?i)^([(\[].*[)\]]|.*[°%/].{0,4}|.|deg.*|yyyy.*|hh:mm.*|units?|utc|[khm]?(w|wh|v|pa|g|m)|pp[mb]|db|smp|avg)$`)
	timeCell   = regexp.MustCompile(`(?i)(date.?)?time(.?stamp)?|date|datum|zeit|fecha|^(ts|day|tag)$`)
	detailCell = regexp.MustCompile(`(?i)zone|export|creat|generat|print`)
)

// headerScore tells the names from a title or group names above them, and from units below.
func headerScore(row Record, shapes []shape) int {
	score, seen := 0, map[string]bool{}
	for i, cell := range row.Cells {
		switch isTime := i < len(shapes) && shapes[i] == shapeTime && timeCell.MatchString(cell.Text); {
		case cell.Text == "" || seen[cell.Text] || IsDate(cell.Text):
		case unitCell.MatchString(cell.Text):
			score++
		case isTime && strings.EqualFold(timeCell.FindString(cell.Text), cell.Text):
			score += 4
		case isTime && !detailCell.MatchString(cell.Text):
			score += 3
		default:
			score += 2
		}
		seen[cell.Text] = true
	}
	return score
}

// unnamedColumn returns the position of the column that a header has no cell for, or -1 if it
// lacks none or the rows do not show which. R writes no name over its row names, and a space
// between a date and its time of day makes two columns of one.
func (t *table) unnamedColumn(header Record, rows []Record) int {
	named, numbered := filled(header.Cells), true
	if t.Strict || !t.fullRows || len(rows) == 0 || len(header.Cells) > named {
		return -1
	}
	for i, row := range rows {
		if len(row.Cells) <= named && 2*i < len(rows) {
			return -1
		}
		numbered = numbered && row.Cell(0).Text == strconv.Itoa(i+1)
	}
	if !slices.ContainsFunc(rows, func(row Record) bool { return filled(row.Cells) == named+1 }) {
		return -1
	}
	shapes := append(t.columnShapes(), make([]shape, named+2)...)
	switch name := slices.IndexFunc(header.Cells, func(cell Cell) bool { return timeCell.MatchString(cell.Text) }); {
	case name >= 0 && shapes[name] == shapeTime:
		if t.layout.Delimiter == ' ' && shapes[name+1] == shapeTime && !timeCell.MatchString(header.Cell(name+1).Text) {
			return name + 1
		}
	case name >= 0 && shapes[name+1] == shapeTime, numbered && len(rows) > 1:
		return 0
	case name < 0 && shapes[0] == shapeTime && strings.HasPrefix(rows[0].Text, `"`) && t.layout.Delimiter != ',':
		return 0
	}
	return -1
}

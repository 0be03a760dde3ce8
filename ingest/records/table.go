package records

import (
	"regexp"
	"slices"
	"strings"
)

// headRows is how many rows are seen before the header is chosen.
const headRows = 200

// table finds the header in the rows of a CSV file or a sheet, and passes on the rows below it.
//
// The lower rows of the head show which columns hold times and numbers. The header
// is among the rows, just above the data, that have words in those columns.
type table struct {
	*reading
	// fullRows is whether a row must have a cell for every named column.
	fullRows bool
	head     []Record
	started  bool
	hasDates bool
	// named counts the columns up to the last that has a name.
	named int
}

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
	if _, isClock := ParseClock(cell.Text); isClock || isDate(cell.Text) {
		return shapeTime
	}
	return shapeWord
}

// filled counts the cells up to the last that has text.
func filled(cells []Cell) int {
	n := len(cells)
	for n > 0 && cells[n-1].Text == "" {
		n--
	}
	return n
}

func (t *table) add(row Record) error {
	switch width := filled(row.Cells); {
	case row.Fault == nil && (width == 0 || width == 1 && !t.Strict && strings.HasPrefix(row.Cells[0].Text, "```")):
		return nil
	case t.started:
		return t.pass(row)
	}
	row.Cells = slices.Clone(row.Cells)
	if t.head = append(t.head, row); len(t.head) < headRows && !t.Strict || row.Line < t.HeaderLine {
		return nil
	}
	return t.finish()
}

// finish chooses the header, if that has not been done.
func (t *table) finish() error {
	if t.started || len(t.head) == 0 {
		return nil
	}
	t.started = true
	header, firstData := t.findHeader()
	switch {
	case t.HeaderLine > 0 && header < 0:
		return badFile("line %d, which should be the header, is empty or past the end", t.HeaderLine)
	case header < 0:
		t.layout.Headless, t.named = true, filled(t.head[0].Cells)
		t.layout.Columns = make([]Column, len(t.head[0].Cells))
	case t.head[header].Fault != nil:
		return atLine(t.head[header].Line, t.head[header].Fault)
	default:
		t.named = filled(t.head[header].Cells)
		for _, cell := range t.head[header].Cells {
			t.layout.Columns = append(t.layout.Columns, Column{Name: strings.Clone(cell.Text)})
		}
	}
	if len(t.layout.Columns) > MaxColumns {
		return tooWide(t.head[max(header, 0)].Line)
	}
	if firstData > 1 && t.HeaderLine == 0 {
		t.layout.Notef("line %d was taken as the header, and the readings as starting on line %d; --header-line settles it",
			t.head[header].Line, t.head[min(firstData, len(t.head)-1)].Line)
	}
	for _, row := range t.head[firstData:] {
		if err := t.pass(row); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) pass(row Record) error {
	columns := t.layout.Columns
	repeatsHeader := t.named > 0 && !t.layout.Headless && len(row.Cells) >= t.named &&
		slices.EqualFunc(row.Cells[:t.named], columns[:t.named], func(cell Cell, column Column) bool {
			return strings.TrimPrefix(cell.Text, byteOrderMark) == column.Name
		})
	switch {
	case row.Fault != nil:
	case repeatsHeader && !t.Strict:
		return nil
	case t.isTotals(row):
		t.layout.Notef("line %d, which has no time and starts with %q, was left out", row.Line, row.Cells[0].Text)
		return nil
	case filled(row.Cells) > len(columns):
		row.Fault = badFile("the row has %d cells, but the header has %d", filled(row.Cells), t.named).
			WithHint("A cell that holds the delimiter must be in quotes.")
	case t.fullRows && len(row.Cells) < t.named:
		row.Fault = badFile("the row has %d cells, but the header has %d", len(row.Cells), t.named)
	}
	// A sheet leaves out the empty cells that end a row.
	for len(row.Cells) < len(columns) {
		row.Cells = append(row.Cells, Cell{Kind: Plain})
	}
	row.Cells = row.Cells[:len(columns)]
	return t.emit(row)
}

var totalsLabel = regexp.MustCompile(`(?i)^(totals?|sum|summe|gesamt|average|mean|min(imum)?|max(imum)?):?$`)

func (t *table) isTotals(row Record) bool {
	label := row.Cell(0).Text
	return t.hasDates && len(label) >= len("sum") && len(label) <= len("average:") && !isDigit(label[len(label)-1]) && totalsLabel.MatchString(label) &&
		!slices.ContainsFunc(row.Cells, func(cell Cell) bool { return shapeOf(cell) == shapeTime })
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
	shapes := t.columnShapes()
	t.hasDates = slices.Contains(shapes, shapeTime)
	valued := len(slices.DeleteFunc(slices.Clone(shapes), func(s shape) bool { return s < shapeNumber }))
	if valued == 0 {
		return 0, 1
	}
	header, bestScore, complete := -1, 0, 0
	for i, row := range t.head {
		fit := fitOf(row, shapes)
		switch {
		case header >= 0 && fit.values > 0 && (fit.values >= fit.words || fit.times > 0):
			return header, i
		case header < 0 && fit.values >= 2 && fit.values == valued:
			return -1, 0
		case fit.words == 0 && 2*filled(row.Cells) > len(shapes):
			// Details of an export can look like readings, but not for long.
			if complete++; complete > headRows/8 {
				return -1, 0
			}
		case fit.times == 0 && fit.words > 0 && filled(row.Cells) >= min(2, len(shapes)):
			score := headerScore(row, shapes)
			if t.fullRows && filled(row.Cells) > len(t.head[len(t.head)/2+len(t.head)/4].Cells) {
				score = 0 // It is wider than the readings.
			}
			if header < 0 || score > bestScore {
				header, bestScore = i, score
			}
		}
	}
	if header < 0 || complete > 0 {
		return -1, 0
	}
	return header, header + 1
}

// columnShapes returns the commonest shape of each column, in the lower half of the head.
func (t *table) columnShapes() []shape {
	var counts [][shapeTime + 1]int
	for _, row := range t.head[len(t.head)/2:] {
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
type fit struct{ values, times, words int }

func fitOf(row Record, shapes []shape) (f fit) {
	for i, wanted := range shapes {
		switch got := shapeOf(row.Cell(i)); {
		case wanted < shapeNumber:
		case got == shapeWord:
			f.words++
		case got == shapeTime && wanted == shapeTime:
			f.times++
			f.values++
		case got >= shapeNumber:
			f.values++
		}
	}
	return f
}

var (
	unitCell = regexp.MustCompile(`(?i)^([(\[].*[)\]]|.*[°%/].{0,4}|.|deg.*|yyyy.*|hh:mm.*|units?|utc|[khm]?(w|wh|v|pa|g|m)|pp[mb]|db|smp|avg)$`)
	timeCell = regexp.MustCompile(`(?i)time|date|^ts$`)
)

// headerScore tells the names from a title or group names above them, and from units below.
func headerScore(row Record, shapes []shape) int {
	score, seen := 0, map[string]bool{}
	for i, cell := range row.Cells {
		switch {
		case cell.Text == "" || seen[cell.Text]:
		case unitCell.MatchString(cell.Text):
			score++
		case i < len(shapes) && shapes[i] == shapeTime && timeCell.MatchString(cell.Text):
			score += 3
		default:
			score += 2
		}
		seen[cell.Text] = true
	}
	return score
}

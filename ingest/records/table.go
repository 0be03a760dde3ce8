package records

import (
	"regexp"
	"slices"
	"strings"
)

// headRows is how many rows are seen before the header is chosen.
const headRows = 200

// table finds the header in the rows of a CSV file or a sheet, and passes on the rows below it.
type table struct {
	*reading
	// fullRows is whether a row must have a cell for every named column.
	fullRows bool
	head     []Record
	started  bool
	hasDates bool
	// columns are the table's own, and named counts them up to the last that has a name.
	columns []Column
	named   int
	// days is set if each row holds a day's readings.
	days *dayRows
}

// filled counts the cells up to the last that has text.
func filled(cells []Cell) int {
	n := len(cells)
	for n > 0 && cells[n-1].Text == "" {
		n--
	}
	return n
}

// isDecoration reports whether a row is empty, a code fence, or a rule drawn with dashes or the like.
func isDecoration(cells []Cell) bool {
	return filled(cells) == 1 && strings.HasPrefix(cells[0].Text, "```") ||
		!slices.ContainsFunc(cells, func(cell Cell) bool { return !onlyOf(cell.Text, ",;|-=_+* ") })
}

func onlyOf(text, marks string) bool {
	return text == "" || !isDigit(text[0]) && strings.TrimLeft(text, marks) == ""
}

func (t *table) add(row Record) error {
	// A file that was saved again with another delimiter has its rows padded with that one.
	for n := len(row.Cells) - 1; !t.Strict && n >= 0 && onlyOf(row.Cells[n].Text, ",;"); n-- {
		row.Cells[n].Text = ""
	}
	switch {
	case row.Fault == nil && (filled(row.Cells) == 0 || !t.Strict && isDecoration(row.Cells)):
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
		t.nameColumns(header, firstData)
	}
	if len(t.layout.Columns) > MaxColumns {
		return tooWide(t.head[max(header, 0)].Line)
	}
	if firstData > 1 && t.HeaderLine == 0 {
		t.layout.Notef("line %d was taken as the header, and the readings as starting on line %d; --header-line settles it",
			t.head[header].Line, t.head[min(firstData, len(t.head)-1)].Line)
	}
	if t.columns = t.layout.Columns; !t.Strict && !t.AsIs {
		t.days = newDayRows(t.reading, t.head[firstData:])
	}
	for _, row := range t.head[firstData:] {
		if err := t.pass(row); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) nameColumns(header, firstData int) {
	for _, row := range t.head[:header] {
		t.layout.Preamble = append(t.layout.Preamble, joinCells(row.Cells))
	}
	t.named = filled(t.head[header].Cells)
	for i, cell := range t.head[header].Cells {
		var below []Cell
		for _, row := range t.head[header+1 : firstData] {
			below = append(below, row.Cell(i))
		}
		t.layout.Columns = append(t.layout.Columns, Column{Name: strings.Clone(cell.Text), Remark: joinCells(below)})
	}
	if at := t.unnamedColumn(t.head[header], t.head[firstData:]); at >= 0 {
		t.layout.Columns, t.named = slices.Insert(t.layout.Columns, at, Column{}), t.named+1
		t.layout.Notef("the header is one cell short of the rows, and column %d was taken to have no name", at+1)
	}
}

func joinCells(cells []Cell) string {
	var text strings.Builder
	for _, cell := range cells {
		text.WriteString(" " + cell.Text)
	}
	return strings.ToValidUTF8(strings.TrimSpace(text.String()), "")
}

func (t *table) pass(row Record) error {
	columns := t.columns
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
	if row.Cells = row.Cells[:len(columns)]; t.days != nil && row.Fault == nil {
		return t.days.split(row)
	}
	return t.emit(row)
}

var totalsLabel = regexp.MustCompile(`(?i)^(totals?|sum|summe|gesamt|average|mean|min(imum)?|max(imum)?):?$`)

func (t *table) isTotals(row Record) bool {
	label := row.Cell(0).Text
	return t.hasDates && len(label) >= len("sum") && len(label) <= len("average:") && !isDigit(label[len(label)-1]) && totalsLabel.MatchString(label) &&
		!slices.ContainsFunc(row.Cells, func(cell Cell) bool { return shapeOf(cell) == shapeTime })
}

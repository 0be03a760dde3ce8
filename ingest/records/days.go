package records

import (
	"regexp"
	"slices"
	"strconv"

	"lacuna/internal/types"
)

// dayRows reads a table that has a row a day and a column for each time of day, as utilities
// write them. Each filled cell is a record, with the row's other cells, a time and a value.
type dayRows struct {
	*reading
	slots []slot
	// kept has the other columns.
	kept  []int
	cells []Cell
}

// slot is a column, and its time since midnight.
type slot struct {
	column int
	micros int64
	clock  string
}

// newDayRows returns nil for any other table. Else it puts the records' columns in the layout.
func newDayRows(r *reading, rows []Record) *dayRows {
	columns := r.layout.Columns
	d := &dayRows{reading: r, slots: clockSlots(columns)}
	if len(d.slots) == 0 {
		d.slots = numberedSlots(columns)
	}
	var kept []Column
	var totals []string
	for i, column := range columns {
		switch {
		case slices.ContainsFunc(d.slots, func(s slot) bool { return s.column == i }):
		case dailyTotal.MatchString(column.Name):
			totals = append(totals, column.Name)
		default:
			d.kept, kept = append(d.kept, i), append(kept, column)
		}
	}
	if len(d.slots) == 0 || len(rows) == 0 || !d.hasOnlyDays(rows) {
		return nil
	}
	for i, s := range d.slots {
		d.slots[i].clock = types.Duration{Micros: s.micros}.String()
	}
	first := d.slots[0]
	r.layout.Columns = append(kept, Column{Name: "time"}, Column{Name: "value"})
	r.layout.Notef("each row is a day, and each cell a reading: those under %q are at %s; --readings none keeps the rows as they are", columns[first.column].Name, first.clock)
	for _, name := range totals {
		r.layout.Notef("the day's %q is no reading, and was left out", name)
	}
	return d
}

var (
	dailyTotal = regexp.MustCompile(`(?i)^(daily )?(total|sum|summe|gesamt|average|mean)\b`)
	dayCell    = regexp.MustCompile(`^(18|19|20)\d{6}$`)
	dayName    = regexp.MustCompile(`(?i)^(day|dd)$`)
	clockName  = regexp.MustCompile(`(?i)^(time|hour|hh|zeit|uhrzeit)$`)
	clockLabel = regexp.MustCompile(`(?i)^(\D*)(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?)(?: ?[-–] ?\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?)?(\D*)$`)
	slotLabel  = regexp.MustCompile(`(?i)^(?:h|he|hh|hr|hour|hour ending|interval|period)?[ _]?(\d\d?)h?$`)
)

// hasOnlyDays reports whether some column holds dates with no time of day, and no other holds that.
func (d *dayRows) hasOnlyDays(rows []Record) bool {
	return slices.ContainsFunc(d.kept, func(column int) bool {
		days := 0
		for _, row := range rows {
			if isDay(row.Cell(column).Text) {
				days++
			}
		}
		return 2*days > len(rows) || dayName.MatchString(d.layout.Columns[column].Name)
	}) && !slices.ContainsFunc(d.kept, func(column int) bool {
		return clockName.MatchString(d.layout.Columns[column].Name) && !isDay(rows[0].Cell(column).Text)
	})
}

func isDay(text string) bool {
	for order := range DateOrders {
		if m, ok := ParseMoment(text, order); ok {
			return m.Local%types.MicrosPerDay == 0
		}
	}
	return dayCell.MatchString(text)
}

// clockSlots finds names such as 00:30, 00:00-00:30 (which is at its start) and, if there are many, "kWh 12:30 AM".
func clockSlots(columns []Column) (slots []slot) {
	const leastWithWords = 12
	var words string
	var day int64
	for i, column := range columns {
		match := clockLabel.FindStringSubmatch(column.Name)
		if match == nil {
			continue
		}
		m, ok := ParseClock(match[2])
		if !ok || len(slots) > 0 && match[1]+match[3] != words {
			return nil
		}
		if len(slots) > 0 && day+m.Local < slots[len(slots)-1].micros-12*types.MicrosPerHour {
			day += types.MicrosPerDay // The day ends with 23:30 and 00:00.
		}
		slots, words = append(slots, slot{column: i, micros: day + m.Local}), match[1]+match[3]
	}
	if len(slots) < 2 || words != "" && len(slots) < leastWithWords {
		return nil
	}
	return slots
}

// numberedSlots finds a day's hours, half hours or quarters, numbered from 0 by their starts or from 1 by their ends.
func numberedSlots(columns []Column) (slots []slot) {
	for i, column := range columns {
		if match := slotLabel.FindStringSubmatch(column.Name); match != nil {
			number, _ := strconv.ParseInt(match[1], 10, 64) // It is one or two digits.
			if len(slots) == 0 && number > 1 || len(slots) > 0 && number != slots[len(slots)-1].micros+1 {
				return nil
			}
			slots = append(slots, slot{column: i, micros: number})
		}
	}
	if len(slots) != 24 && len(slots) != 48 && len(slots) != 96 {
		return nil
	}
	for i := range slots {
		slots[i].micros *= types.MicrosPerDay / int64(len(slots))
	}
	return slots
}

func (d *dayRows) split(row Record) error {
	d.cells = d.cells[:0]
	for _, column := range d.kept {
		d.cells = append(d.cells, row.Cells[column])
	}
	for _, s := range d.slots {
		if value := row.Cells[s.column]; value.Text != "" {
			d.cells = append(d.cells[:len(d.kept)], Cell{Kind: Plain, Text: s.clock}, value)
			if err := d.emit(Record{Line: row.Line, Cells: d.cells, Text: row.Text}); err != nil {
				return err
			}
		}
	}
	return nil
}

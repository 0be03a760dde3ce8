package records

import (
	"regexp"
	"slices"
	"strings"

	"lacuna/ingest/lineproto"
	"lacuna/internal/sqlerr"
)

// lineStart is a measurement with any tags, a space, and a field, after any of what influx_inspect writes above them.
var lineStart = regexp.MustCompile(`\A(?:\s|#.*\n|CREATE DATABASE .*\n)*(?:[^\s,;"=]|\\.)+(?:,(?:[^\s,=]|\\.)+=(?:[^\s,]|\\.)+)* (?:[^\s,=]|\\.)+=[-\d"tTfF]`)

// lineReader reads one measurement of InfluxDB's line protocol. Its tags are the key.
type lineReader struct {
	*reading
	point        lineproto.Point
	measurements []string
	columns      map[Column]int
	// blank is a row with no fields, in which every tag is empty, as one that a line leaves out is.
	blank, cells []Cell
}

func (r *reading) readLines(text *textSource) error {
	l := &lineReader{reading: r, columns: map[Column]int{}}
	text.limit = maxLineBytes
	l.set(Column{Name: "time"}, Cell{})
	for text.rest != "" {
		line := text.line
		point, err := text.next(func(rest string) int { return lineproto.Length(rest, text.atEnd) })
		if point = strings.TrimSpace(point); err == nil && !lineproto.IsBlank(point) && !strings.HasPrefix(point, "CREATE DATABASE ") {
			err = l.read(Record{Line: line, Text: point, Fault: text.undecoded(point)})
		}
		if err != nil {
			return err
		}
	}
	if len(l.measurements) == 0 {
		return nil
	}
	_, err := r.choosePart("measurement", l.measurements)
	return err
}

func (l *lineReader) set(column Column, cell Cell) {
	at, ok := l.columns[column]
	if !ok {
		column.Name = strings.Clone(column.Name)
		at, l.columns[column], l.layout.Columns = len(l.blank), len(l.blank), append(l.layout.Columns, column)
		if l.blank, l.cells = append(l.blank, Cell{}), append(l.cells, Cell{}); column.IsKey {
			l.blank[at].Kind = String
		}
	}
	l.cells[at] = cell
}

func (l *lineReader) read(record Record) error {
	if record.Fault != nil {
		return l.emit(record)
	}
	err := l.point.Parse(record.Text)
	if name := l.point.Measurement; name != "" {
		if !slices.Contains(l.measurements, name) && len(l.measurements) < MaxColumns {
			l.measurements = append(l.measurements, strings.Clone(name))
		}
		if l.layout.Part == "" && (l.Part == "" || strings.EqualFold(l.Part, name)) {
			l.layout.Part = strings.Clone(name)
		}
		if name != l.layout.Part {
			return nil
		}
	}
	if err != nil {
		record.Fault = sqlerr.From(err)
		return l.emit(record)
	}
	if l.fill(); len(l.cells) > MaxColumns {
		return tooWide(record.Line)
	}
	record.Cells = l.cells
	return l.emit(record)
}

func (l *lineReader) fill() {
	copy(l.cells, l.blank)
	l.cells[0] = Cell{Kind: Number, Text: l.point.Time}
	for _, tag := range l.point.Tags {
		l.set(Column{Name: tag.Name, IsText: true, IsKey: true}, Cell{Kind: String, Text: tag.Value})
	}
	for _, field := range l.point.Fields {
		column, cell := Column{Name: field.Name}, Cell{Kind: Number, Text: field.Text}
		switch field.Kind {
		case lineproto.String:
			column.IsText, cell.Kind = true, String
		case lineproto.Bool:
			cell.Kind = Plain
		case lineproto.Float:
			if !strings.ContainsAny(cell.Text, ".eE") {
				cell.Text += ".0"
			}
		}
		l.set(column, cell)
	}
}

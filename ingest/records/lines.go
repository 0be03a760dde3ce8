package records

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/influxdata/line-protocol/v2/lineprotocol"

	"lacuna/internal/sqlerr"
)

// lineStart is a measurement with any tags, a space, and a field, after any of what influx_inspect writes above them.
var lineStart = regexp.MustCompile(`\A(?:\s|#.*\n|CREATE DATABASE .*\n)*(?:[^\s,;"=]|\\.)+(?:,(?:[^\s,=]|\\.)+=(?:[^\s,]|\\.)+)* (?:[^\s,=]|\\.)+=[-\d"tTfF]`)

// lineReader reads one measurement of InfluxDB's line protocol. Its tags are the key.
type lineReader struct {
	*reading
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
		point, err := text.next(pointLength)
		if point = strings.TrimSpace(point); err == nil && point != "" && point[0] != '#' && !strings.HasPrefix(point, "CREATE DATABASE ") {
			if fault := text.undecoded(point); fault != nil {
				err = l.emit(Record{Line: line, Text: point, Fault: fault})
			} else {
				err = l.point(line, point)
			}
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

// pointLength is a line's, or more if a string field holds a line break.
func pointLength(text string) int {
	quoted := false
	for i := 0; i < len(text) && text[0] != '#'; i++ {
		switch {
		case text[i] == '\\':
			i++
		case text[i] == '"':
			quoted = !quoted && i > 0 && text[i-1] == '='
		case text[i] == '\n' && !quoted:
			return i + 1
		}
	}
	if quoted {
		return len(text)
	}
	return lineLength(text)
}

func (l *lineReader) set(column Column, cell Cell) {
	at, ok := l.columns[column]
	if !ok {
		at, l.columns[column], l.layout.Columns = len(l.blank), len(l.blank), append(l.layout.Columns, column)
		if l.blank, l.cells = append(l.blank, Cell{}), append(l.cells, Cell{}); column.IsKey {
			l.blank[at].Kind = String
		}
	}
	l.cells[at] = cell
}

func (l *lineReader) point(line int64, text string) error {
	decoder := lineprotocol.NewDecoderWithBytes([]byte(text))
	decoder.Next()
	name, err := decoder.Measurement()
	if err == nil {
		if !slices.Contains(l.measurements, string(name)) && len(l.measurements) < MaxColumns {
			l.measurements = append(l.measurements, string(name))
		}
		if l.layout.Part == "" && (l.Part == "" || strings.EqualFold(l.Part, string(name))) {
			l.layout.Part = string(name)
		}
		if string(name) != l.layout.Part {
			return nil
		}
		err = l.decode(decoder)
	}
	var fault *sqlerr.Error
	if placed := (*lineprotocol.DecodeError)(nil); errors.As(err, &placed) {
		err = placed.Err
	}
	if err != nil {
		fault = badFile("invalid line protocol: %w", err)
	}
	if len(l.cells) > MaxColumns {
		return tooWide(line)
	}
	return l.emit(Record{Line: line, Cells: l.cells, Text: text, Fault: fault})
}

func (l *lineReader) decode(decoder *lineprotocol.Decoder) error {
	copy(l.cells, l.blank)
	for {
		name, value, err := decoder.NextTag()
		if err != nil {
			return err
		} else if name == nil {
			break
		}
		l.set(Column{Name: string(name), IsText: true, IsKey: true}, Cell{Kind: String, Text: string(value)})
	}
	for {
		name, value, err := decoder.NextField()
		if err != nil {
			return err
		} else if name == nil {
			break
		}
		column, cell := Column{Name: string(name)}, Cell{Kind: Number, Text: strings.TrimRight(value.String(), "iu")}
		switch value.Kind() {
		case lineprotocol.String:
			column.IsText, cell = true, Cell{Kind: String, Text: value.StringV()}
		case lineprotocol.Bool:
			cell = Cell{Kind: Plain, Text: value.String()}
		case lineprotocol.Float:
			if !strings.ContainsAny(cell.Text, ".e") {
				cell.Text += ".0"
			}
		}
		l.set(column, cell)
	}
	time, err := decoder.TimeBytes()
	l.cells[0] = Cell{Kind: Number, Text: string(time)}
	return err
}

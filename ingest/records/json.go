package records

import (
	"strings"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

const (
	maxJSONDepth = 100
	// maxPathBytes bounds a name with those of the objects around it, which each of their fields repeats.
	maxPathBytes = 4096
)

// jsonReader flattens objects into cells. It has a parser of its own, since it must keep
// lines and the digits of numbers, go on after a bad object, and take Python's NaN.
type jsonReader struct {
	*reading
	text    *textSource
	columns map[string]int

	// The state of one object: its text, how much is read, the path to here, and its fields.
	object string
	at     int
	path   []byte
	fields []jsonField
	fault  *sqlerr.Error

	cells []Cell
}

type jsonField struct {
	column int
	// name is set for a column that is new, which is added only if the whole object is good.
	name string
	cell Cell
	// start is where the value starts in the object, if it is an array that may be a list of readings.
	start int
}

func (r *reading) readJSON(text *textSource) error {
	j := &jsonReader{reading: r, text: text, columns: map[string]int{}}
	// Home Assistant, for one, writes an array of arrays of objects.
	arrays := 0
	for {
		if _, err := text.next(betweenObjects); err != nil {
			return err
		}
		var err error
		switch {
		case text.rest == "" && arrays > 0:
			return atLine(text.line, badFile("the JSON array is never closed").WithHint("The file may be cut short."))
		case text.rest == "":
			return nil
		case text.rest[0] == '[' && (arrays == 0 || !r.Strict):
			text.take(1)
			arrays++
		case text.rest[0] == ']' && arrays > 0:
			text.take(1)
			arrays--
		default:
			err = j.readRecord(arrays > 0)
		}
		if err != nil {
			return err
		}
	}
}

// betweenObjects measures white space, commas, comment lines and code fences.
func betweenObjects(text string) int {
	rest := text
	for {
		rest = strings.TrimLeft(rest, " \t\r\n,\x1e"+byteOrderMark)
		if rest == "" || rest[0] != '/' && rest[0] != '`' && rest[0] != '#' {
			return len(text) - len(rest)
		}
		rest = rest[lineLength(rest):]
	}
}

func (j *jsonReader) readRecord(inArray bool) error {
	line := j.text.line
	object, err := j.text.next(func(text string) int {
		if j.parse(text); j.fault == nil {
			return j.at
		}
		// The fault may only be that the text ends; else the next line may start a good object.
		if !j.text.atEnd && j.at+lineLength(text[j.at:]) == len(text) {
			return len(text)
		}
		return lineLength(text)
	})
	switch undecoded := j.text.undecoded(object); {
	case err != nil:
		return err
	case undecoded != nil && j.fault != nil && inArray:
		return atLine(line, undecoded)
	case undecoded != nil:
		return j.emit(Record{Line: line, Text: object, Fault: undecoded})
	case j.fault != nil && (inArray || strings.TrimSpace(object) == "{"):
		return atLine(line+countLines(j.object[:j.at]), j.fault)
	case j.fault != nil && j.at >= len(object):
		return j.emit(Record{Line: line, Text: object, Fault: sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid JSON: the object is never closed")})
	case j.fault != nil:
		return j.emit(Record{Line: line, Text: object, Fault: j.fault})
	}
	return j.emitAll(line, j.object[:j.at], nil, 0)
}

func (j *jsonReader) nameOf(field jsonField) string {
	if field.column >= 0 {
		return j.layout.Columns[field.column].Name
	}
	return field.name
}

// place returns a field's column, for which it makes room in the cells.
func (j *jsonReader) place(field jsonField, isOuter bool) int {
	column, ok := field.column, field.column >= 0
	if !ok {
		column, ok = j.columns[field.name]
	}
	if !ok {
		column, j.columns[field.name] = len(j.columns), len(j.columns)
		j.layout.Columns = append(j.layout.Columns, Column{Name: field.name, Outer: isOuter})
	}
	for len(j.cells) <= column {
		j.cells = append(j.cells, Cell{})
	}
	return column
}

// emitFields emits the fields that were just parsed, with those of the objects around them.
func (j *jsonReader) emitFields(line int64, text string, outer []jsonField) error {
	if len(j.fields) > MaxColumns {
		return tooWide(line)
	}
	j.cells = j.cells[:0]
	var fault *sqlerr.Error
	for i, field := range append(j.fields, outer...) {
		isOuter := i >= len(j.fields)
		column := j.place(field, isOuter)
		// Around a usual list, a field is a default for the readings. Further out, it is something else of the same name.
		for isOuter && len(j.Lists) > 0 && j.cells[column].Kind != Absent {
			column = j.place(jsonField{column: -1, name: "outer." + j.layout.Columns[column].Name}, true)
		}
		switch {
		case column >= MaxColumns:
			return tooWide(line)
		case j.cells[column].Kind == Absent:
			j.cells[column] = field.cell
		case !isOuter:
			fault = sqlerr.New(sqlerr.DuplicateJSONObjectKeyValue, "the field %q appears twice", j.layout.Columns[column].Name)
		}
	}
	return j.emit(Record{Line: line, Cells: j.cells, Text: text, Fault: fault})
}

func (j *jsonReader) parse(text string) {
	j.object, j.at, j.path, j.fields, j.fault = text, 0, j.path[:0], j.fields[:0], nil
	j.members(0)
}

func (j *jsonReader) expected(what string) {
	if j.fault != nil {
		return
	}
	found := j.object[j.at:]
	if found = strings.TrimSpace(found[:lineLength(found)]); found == "" {
		j.fault = sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid JSON: expected %s, but the text ends", what)
	} else {
		j.fault = sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid JSON: expected %s, but found %.20q", what, found)
	}
}

// peek returns the next byte after white space, or 0.
func (j *jsonReader) peek() byte {
	for ; j.at < len(j.object) && j.fault == nil; j.at++ {
		if c := j.object[j.at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (j *jsonReader) accept(c byte) bool {
	found := j.peek() == c
	if found {
		j.at++
	}
	return found
}

func (j *jsonReader) members(depth int) {
	if depth > maxJSONDepth || !j.accept('{') {
		j.expected("an object")
	}
	prefix := len(j.path)
	for j.peek() == '"' {
		if j.path = append(j.path[:prefix], j.quoted()...); len(j.path) > maxPathBytes {
			j.fault = sqlerr.New(sqlerr.ProgramLimitExceeded, "the name of the field %.40q is longer than %d bytes", j.path, maxPathBytes)
		}
		if !j.accept(':') {
			j.expected(`":"`)
		}
		if j.value(depth); !j.accept(',') {
			break
		}
	}
	if !j.accept('}') {
		j.expected(`a field or "}"`)
	}
}

func (j *jsonReader) value(depth int) {
	var cell Cell
	var start int
	switch c := j.peek(); {
	case (c == '{' || c == '[') && j.Whole != nil && j.Whole(string(j.path)):
		cell = Cell{Kind: JSON, Text: j.bracketed()}
	case c == '{':
		j.path = append(j.path, '.')
		j.members(depth + 1)
		return
	case c == '"':
		if cell = (Cell{Kind: String, Text: j.quoted()}); !j.Strict {
			cell.Text = strings.TrimSpace(cell.Text)
		}
	case c == '[':
		start = j.at
		cell = Cell{Kind: JSON, Text: j.bracketed()}
	default:
		cell = j.word()
	}
	if len(j.fields) > MaxColumns {
		return // It has one too many already, which is reported when it is emitted.
	}
	if column, ok := j.columns[string(j.path)]; ok {
		j.fields = append(j.fields, jsonField{column: column, cell: cell, start: start})
	} else {
		j.fields = append(j.fields, jsonField{column: -1, name: string(j.path), cell: cell, start: start})
	}
}

func (j *jsonReader) word() Cell {
	end := j.at
	for end < len(j.object) && j.object[end] > ' ' && j.object[end] != ',' && j.object[end] != '}' && j.object[end] != ']' {
		end++
	}
	cell := Cell{Kind: Number, Text: j.object[j.at:end]}
	switch cell.Text {
	case "true", "false":
		cell.Kind = Plain
	case "null", "NaN":
		cell = Cell{Kind: Null}
	case "Infinity", "-Infinity":
	default:
		if !types.IsJSONNumber(cell.Text) {
			j.expected("a value")
			return Cell{}
		}
	}
	j.at = end
	return cell
}

// skipString passes the string that starts here, and reports whether it has escapes.
func (j *jsonReader) skipString() (escaped bool) {
	for j.at++; j.at < len(j.object) && j.object[j.at] != '"' && j.object[j.at] != '\n'; j.at++ {
		if j.object[j.at] == '\\' && j.at+1 < len(j.object) {
			escaped = true
			j.at++
		}
	}
	if j.at == len(j.object) || j.object[j.at] != '"' {
		j.expected("a closing quote")
		return false
	}
	j.at++
	return escaped
}

func (j *jsonReader) quoted() string {
	start := j.at
	if escaped := j.skipString(); j.fault != nil {
		return ""
	} else if !escaped {
		return j.object[start+1 : j.at-1]
	}
	parsed, err := types.ParseJSON(j.object[start:j.at])
	if err != nil {
		j.fault = sqlerr.From(err)
		return ""
	}
	return parsed.Text
}

// bracketed returns an array's or object's text, which is checked when it becomes a value.
func (j *jsonReader) bracketed() string {
	start, opening, closing := j.at, j.object[j.at], byte(']')
	if opening == '{' {
		closing = '}'
	}
	for depth := 0; j.peek() != 0; {
		c := j.object[j.at]
		if c == '"' {
			j.skipString()
			continue
		}
		if j.at++; c == opening {
			depth++
		} else if c == closing {
			if depth--; depth == 0 {
				return j.object[start:j.at]
			}
		}
	}
	j.expected(`"` + string(closing) + `"`)
	return ""
}

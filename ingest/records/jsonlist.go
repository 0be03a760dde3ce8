package records

import (
	"slices"
	"strconv"
	"strings"
)

// MaxListDepth is how many lists of readings may lie one inside another.
const MaxListDepth = 6

var usualLists = strings.Fields("data readings records rows items results measurements observations samples values events feeds")

// IsUsualList reports whether a field's name says that its array holds readings, as in {"device": 1, "data": [...]}.
func IsUsualList(name string) bool { return slices.Contains(usualLists, name) }

// CutPath splits a field's name into the path of its object, with the last dot, and its own name.
func CutPath(path string) (object, name string) {
	at := strings.LastIndexByte(path, '.') + 1
	return path[:at], path[at:]
}

// firstOf returns the first byte of an array's first element.
func firstOf(array string) byte { return strings.TrimSpace(array[1:])[0] }

// findList returns the position of the field that holds the records, or -1.
func (j *jsonReader) findList(level int) int {
	usual := -1
	for i, field := range j.fields {
		switch {
		case field.start == 0 || j.AsIs || level == MaxListDepth:
		case slices.Contains(j.Lists, j.nameOf(field)):
			return i
		case usual < 0 && level == 0 && IsUsualList(j.nameOf(field)) && firstOf(field.cell.Text) == '{':
			usual = i
		}
	}
	return usual
}

// cursor is the unread elements of an array, and the name that they take.
type cursor struct {
	name string
	rest string
	// first is how the first element starts.
	first byte
}

func newCursor(name, array string) cursor {
	c := cursor{name: name, rest: array[1 : len(array)-1], first: firstOf(array)}
	c.skip(0)
	return c
}

func (c *cursor) skip(n int) { c.rest = c.rest[n:][betweenObjects(c.rest[n:]):] }

// emitAll emits the object that was just parsed, or else each element of its list. An element is an
// object, an array of cells, or a plain value that goes with those of the equally long arrays beside it.
func (j *jsonReader) emitAll(line int64, text string, outer []jsonField, level int) error {
	at := j.findList(level)
	if at < 0 {
		return j.emitFields(line, text, outer)
	}
	if len(j.fields) > MaxColumns {
		return tooWide(line)
	}
	list, others := j.fields[at], slices.Delete(slices.Clone(j.fields), at, at+1)
	j.layout.List = j.nameOf(list)
	object, name := CutPath(j.layout.List)
	line += countLines(text[:min(list.start, len(text))])
	cursors, length := []cursor{newCursor(name, list.cell.Text)}, 0
	var names []string
	first := firstOf(list.cell.Text)
	if first != '{' {
		length = len(cellsOf(list.cell.Text))
	}
	others = slices.DeleteFunc(others, func(field jsonField) bool {
		switch otherObject, otherName := CutPath(j.nameOf(field)); {
		case field.start == 0 || first == '{' || otherObject != object:
			return false
		case otherName == "columns":
			names = cellsOf(field.cell.Text)
		case len(cellsOf(field.cell.Text)) == length && (first != '[' || otherName == "index"):
			cursors = append(cursors, newCursor(otherName, field.cell.Text))
		default:
			return false
		}
		return true
	})
	outer = append(others, outer...)
	for passed := list.cell.Text[:len(list.cell.Text)-1]; cursors[0].rest != ""; {
		element := cursors[0].rest
		line, passed = line+countLines(passed[:len(passed)-len(element)]), element
		j.fields, j.fault = j.fields[:0], nil
		for i := range cursors {
			if j.element(&cursors[i], i == 0, names); j.fault != nil {
				return atLine(line, j.fault)
			} else if i == 0 {
				element = element[:j.at]
			}
		}
		if err := j.emitAll(line, element, outer, level+1); err != nil {
			return err
		}
	}
	return nil
}

// element adds the fields of a cursor's next element. Names are those of the cells of one that is an array.
func (j *jsonReader) element(c *cursor, isList bool, names []string) {
	j.object, j.at, j.path = c.rest, 0, j.path[:0]
	switch {
	case isList && c.first == '{':
		j.members(1)
	case (isList || names != nil) && c.first == '[' && j.accept('['):
		for i := 0; j.peek() != ']' && j.fault == nil; i++ {
			if j.path = append(j.path[:0], c.name+"."+strconv.Itoa(i+1)...); i < len(names) {
				j.path = append(j.path[:0], names[i]...)
			}
			if j.value(1); !j.accept(',') {
				break
			}
		}
		if !j.accept(']') {
			j.expected(`"]"`)
		}
	default:
		j.path = append(j.path, c.name...)
		j.value(1)
	}
	c.skip(j.at)
}

// cellsOf returns the text of each element of an array, as far as they can be read.
func cellsOf(array string) (texts []string) {
	whole := jsonReader{reading: &reading{Options: Options{Whole: func(string) bool { return true }}}}
	for c := newCursor("", array); c.rest != ""; whole.fields = whole.fields[:0] {
		if whole.element(&c, false, nil); whole.fault != nil {
			break
		}
		texts = append(texts, whole.fields[0].cell.Text)
	}
	return texts
}

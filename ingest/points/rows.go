package points

import (
	"slices"
	"strconv"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

var noOtherTags = types.NewObject(types.NewJSONObject(nil))

// rowMaker turns the points of a group into rows of its stream.
type rowMaker struct {
	layout
	// columns are those of the stream that the rows hold. The rest take their defaults.
	columns []int
	// tags and fields give each name's place in a row, or -1.
	tags, fields map[string]int
	// timeAt and otherAt are the places of the time and of other_tags.
	timeAt, otherAt int
	// blank is a row with no tags and no fields.
	blank []types.Value
	// nanos has the rest of each time that was cut, by reading. It is nil if none is cut.
	nanos map[string]int16
	key   []byte
}

func newRowMaker(l layout, g *group) *rowMaker {
	m := &rowMaker{layout: l, tags: map[string]int{}, fields: map[string]int{}}
	stream := l.relation.Stream
	m.timeAt, m.otherAt = m.place(stream.Time), m.place(l.otherTags)
	for _, p := range g.points {
		for _, t := range p.tags {
			if _, placed := m.tags[t.name]; !placed {
				m.tags[t.name] = m.place(l.tagColumn(t.name))
			}
		}
		for _, f := range p.fields {
			if _, placed := m.fields[f.name]; !placed {
				column, _ := l.fieldColumn(f.name)
				m.fields[f.name] = m.place(column)
			}
		}
		if p.nanos != 0 && m.nanos == nil && stream.Sequence < 0 && stream.Keyed {
			m.nanos = map[string]int16{}
		}
	}
	// A tag that a point leaves out is empty, whatever the other points of its request have.
	isTag := func(column int) bool {
		return slices.Contains(stream.Key, column) && l.relation.Columns[column].Type.Category() == types.CategoryString
	}
	for _, column := range stream.Key {
		if isTag(column) {
			m.place(column)
		}
	}
	m.blank = make([]types.Value, len(m.columns))
	for at, column := range m.columns {
		if column == l.otherTags {
			m.blank[at] = noOtherTags
		} else if isTag(column) {
			m.blank[at] = types.NewString("")
		}
	}
	return m
}

func (m *rowMaker) place(column int) int {
	if column >= 0 && !slices.Contains(m.columns, column) {
		m.columns = append(m.columns, column)
	}
	return slices.Index(m.columns, column)
}

func (m *rowMaker) names() []string {
	names := make([]string, len(m.columns))
	for at, column := range m.columns {
		names[at] = m.relation.Columns[column].Name
	}
	return names
}

// feed hands a group's rows to w.
func (m *rowMaker) feed(w *sqlplan.Writer, g *group) error {
	columnTypes := make([]types.Type, len(m.columns))
	for at, column := range w.Columns() {
		columnTypes[at] = column.Type
		if column.Type != m.relation.Columns[m.columns[at]].Type {
			return sqlerr.New(sqlerr.SerializationFailure, "stream %q was changed during the write", w.Relation())
		}
	}
	batch, row := vector.NewBatch(columnTypes), make([]types.Value, len(m.columns))
	var lines []int64
	flush := func() error {
		err := w.Write(batch, lines)
		batch.Reset()
		lines = lines[:0]
		return err
	}
	for _, p := range g.points {
		reject := m.fill(row, p, w.Style())
		if reject == nil {
			batch.AppendRow(row)
			if lines = append(lines, p.line); batch.Len < vector.BatchRows {
				continue
			}
		}
		err := flush()
		if err == nil && reject != nil {
			reject.Line = p.line
			err = w.Reject(*reject)
		}
		if err != nil {
			return err
		}
	}
	return flush()
}

func (m *rowMaker) fill(row []types.Value, p point, style *types.Style) *sqlplan.Reject {
	copy(row, m.blank)
	var others []types.JSONMember
	for _, t := range p.tags {
		switch at := m.tags[t.name]; {
		case at < 0:
			cause := sqlerr.New(sqlerr.UndefinedColumn, "stream %q has no column for the tag %.100q", m.relation.Name, t.name).
				WithHint("Declare the stream with that column in its key, or with the key column other_tags jsonb.")
			return &sqlplan.Reject{Column: t.name, Value: t.value, Cause: cause}
		case at == m.otherAt:
			others = append(others, types.JSONMember{Key: t.name, Value: types.NewJSONString(t.value)})
		default:
			if reject := m.set(row, at, types.Text, types.NewString(t.value), style); reject != nil {
				return reject
			}
		}
	}
	if others != nil {
		row[m.otherAt] = types.NewObject(types.NewJSONObject(others))
	}
	for _, f := range p.fields {
		if reject := m.set(row, m.fields[f.name], f.of, f.value, style); reject != nil {
			return reject
		}
	}
	if reject := m.set(row, m.timeAt, types.TimestampTZ, types.NewInt(p.time), style); reject != nil {
		return reject
	}
	return m.checkNanos(row, p)
}

// set stores a value in a column of another type only if that type reads its text.
func (m *rowMaker) set(row []types.Value, at int, of types.Type, value types.Value, style *types.Style) *sqlplan.Reject {
	column := &m.relation.Columns[m.columns[at]]
	if value.IsNull() || column.Type == of {
		row[at] = value
		return nil
	}
	text := types.Format(of, value, style)
	if of == types.Float8 && column.Type.Rep() == types.RepInt {
		text = strconv.FormatFloat(value.Float(), 'f', -1, 64)
	}
	var err error
	if row[at], err = types.Parse(column.Type, text, style); err == nil {
		row[at], err = types.ApplyModifier(column.Type, row[at], false)
	}
	if err != nil {
		return &sqlplan.Reject{Column: column.Name, Value: text, Cause: sqlerr.From(err)}
	}
	return nil
}

// checkNanos refuses a point that only its nanoseconds set apart from another, which it would overwrite.
func (m *rowMaker) checkNanos(row []types.Value, p point) *sqlplan.Reject {
	if m.nanos == nil {
		return nil
	}
	m.key = m.key[:0]
	for at, column := range m.columns {
		if !m.relation.Stream.IsMeasure(column) {
			m.key = row[at].AppendKey(m.key)
		}
	}
	if nanos, seen := m.nanos[string(m.key)]; seen && nanos != p.nanos {
		return &sqlplan.Reject{Cause: sqlerr.New(sqlerr.UniqueViolation, "two points of one channel are in the same microsecond").
			WithHint("Times are kept to the microsecond. Set the points further apart, or give them different tags.")}
	}
	m.nanos[string(m.key)] = p.nanos
	return nil
}

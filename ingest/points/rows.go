package points

import (
	"slices"
	"strconv"
	"time"

	"lacuna/ingest/intake"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

var noOtherTags = types.NewObject(types.NewJSONObject(nil))

// rowMaker turns the points of a group into rows of its stream.
type rowMaker struct {
	layout
	// tags and fields give each name's column, or -1.
	tags, fields map[string]int
	// tagsAt and fieldsAt are the same, in order, for any point that has the names of last.
	tagsAt, fieldsAt []int
	last             *point
	// clocks is the zone of the time column.
	clocks *time.Location
	// undeclared is why a field has no column.
	undeclared *sqlerr.Error
	// blank is a row with no tags and no fields, and defaulted lists the columns that then take their default.
	blank     []types.Value
	defaulted []int
	// nanos has the rest of each time that was cut, by reading. It is nil if none is cut.
	nanos map[string]int16
	key   []byte
	// filled has the columns that the point has given a value so far.
	filled []bool
	// untimed is whether a point has no time, and merged has the readings that checkMerge has let points into.
	untimed bool
	merged  map[string][]types.Value
}

func newRowMaker(l layout, g *group, undeclared *sqlerr.Error) *rowMaker {
	m := &rowMaker{layout: l, tags: map[string]int{}, fields: map[string]int{}, merged: map[string][]types.Value{}, undeclared: undeclared,
		clocks: l.relation.StoredZone(), blank: make([]types.Value, len(l.relation.Columns)), filled: make([]bool, len(l.relation.Columns))}
	stream := l.relation.Stream
	m.place(g.points)
	m.place(g.losses)
	if g.cutTimes && stream.Sequence < 0 && stream.Keyed {
		m.nanos = map[string]int16{}
	}
	for i, column := range l.relation.Columns {
		switch {
		case i == l.otherTags:
			m.blank[i] = noOtherTags
		case slices.Contains(stream.Key, i) && column.Type.Category() == types.CategoryString:
			m.blank[i] = types.NewString("") // to these senders, no tag is an empty tag
		case column.Default != "" && !column.Generated && !column.Dropped && i != stream.Time:
			m.defaulted = append(m.defaulted, i)
		}
	}
	return m
}

func (m *rowMaker) place(points []point) {
	for i, p := range points {
		if m.untimed = m.untimed || p.untimed; i > 0 && p.hasNamesOf(&points[i-1]) {
			continue
		}
		for _, t := range p.tags {
			if _, placed := m.tags[t.name]; !placed {
				m.tags[t.name] = m.tagColumn(t.name)
			}
		}
		for _, f := range p.fields {
			if _, placed := m.fields[f.name]; !placed {
				m.fields[f.name], _ = m.fieldColumn(f.name)
			}
		}
	}
}

// fill makes a point's row. Merged into a stored reading, it takes only the defaults that it must.
func (m *rowMaker) fill(row []types.Value, p point, rows *intake.Rows, merged bool) *sqlplan.Reject {
	copy(row, m.blank)
	clear(m.filled)
	if m.last == nil || !p.hasNamesOf(m.last) {
		m.last = new(p)
		m.tagsAt = lists.Map(p.tags, func(t tag) int { return m.tags[t.name] })
		m.fieldsAt = lists.Map(p.fields, func(f field) int { return m.fields[f.name] })
	}
	var others []types.JSONMember
	for i, t := range p.tags {
		switch at := m.tagsAt[i]; {
		case t.value == "":
		case at < 0:
			cause := sqlerr.New(sqlerr.UndefinedColumn, "stream %q has no column for the tag %.100q", m.relation.Name, t.name).
				WithHint("Declare the stream with that column in its key, or with the key column other_tags jsonb.")
			return &sqlplan.Reject{Column: t.name, Value: t.value, Cause: cause}
		case at == m.otherTags:
			others = append(others, types.JSONMember{Key: t.name, Value: types.NewJSONString(t.value)})
		default:
			if reject := m.set(row, at, types.Text, types.NewString(t.value), rows.Style()); reject != nil {
				return reject
			}
		}
	}
	if others != nil {
		row[m.otherTags] = types.NewObject(types.NewJSONObject(others))
	}
	for i, f := range p.fields {
		if m.fieldsAt[i] < 0 {
			return &sqlplan.Reject{Cause: m.undeclared}
		} else if reject := m.set(row, m.fieldsAt[i], f.of, f.value, rows.Style()); reject != nil {
			return reject
		}
	}
	for _, column := range m.defaulted {
		sentAsUnknown := func(f field) bool { return m.fields[f.name] == column }
		if !row[column].IsNull() || merged && !m.relation.Columns[column].NotNull || slices.ContainsFunc(p.fields, sentAsUnknown) {
			continue
		}
		var err error
		if row[column], err = rows.Default(column); err != nil {
			return &sqlplan.Reject{Cause: sqlerr.From(err)}
		}
	}
	at := m.relation.Stream.Time
	row[at], _ = types.ApplyModifier(m.relation.Columns[at].Type, types.NewInt(types.ToLocal(p.time, m.clocks)), false) // rounding a time never fails
	return m.checkNanos(row, p)
}

// set refuses a second value for a column, as from two names that are spelt alike.
func (m *rowMaker) set(row []types.Value, at int, of types.Type, value types.Value, style *types.Style) *sqlplan.Reject {
	column := &m.relation.Columns[at]
	if column.Generated {
		return &sqlplan.Reject{Cause: sqlerr.New(sqlerr.InvalidColumnReference, "column %q is a generated column", column.Name)}
	}
	earlier := row[at]
	if reject := convert(&row[at], column, of, value, style); reject != nil {
		return reject
	}
	if m.filled[at] && types.Compare(earlier, row[at]) != 0 {
		return &sqlplan.Reject{Cause: sqlerr.New(sqlerr.AmbiguousColumn, "the point has two values for the column %q", column.Name)}
	}
	m.filled[at] = true
	return nil
}

// convert gives a value to a column of another type only if that type reads its text.
func convert(into *types.Value, column *catalog.Column, of types.Type, value types.Value, style *types.Style) *sqlplan.Reject {
	if value.IsNull() || column.Type == of {
		*into = value
		return nil
	}
	text := types.Format(of, value, style)
	if of == types.Float8 && column.Type.Rep() == types.RepInt {
		text = strconv.FormatFloat(value.Float(), 'f', -1, 64)
	}
	var err error
	if *into, err = types.Parse(column.Type, text, style); err == nil {
		*into, err = types.ApplyModifier(column.Type, *into, false)
	}
	if err != nil {
		return &sqlplan.Reject{Column: column.Name, Value: text, Cause: sqlerr.From(err)}
	}
	return nil
}

// setKey names a row's channel and time.
func (m *rowMaker) setKey(row []types.Value) {
	m.key = m.key[:0]
	for _, column := range m.relation.Stream.Key {
		m.key = row[column].AppendKey(m.key)
	}
	m.key = row[m.relation.Stream.Time].AppendKey(m.key)
}

// checkNanos refuses a point that only its nanoseconds set apart from another, which it would overwrite.
func (m *rowMaker) checkNanos(row []types.Value, p point) *sqlplan.Reject {
	if m.nanos == nil {
		return nil
	}
	m.setKey(row)
	if nanos, seen := m.nanos[string(m.key)]; seen && nanos != p.nanos {
		return &sqlplan.Reject{Cause: sqlerr.New(sqlerr.UniqueViolation, "two points of one channel are in the same microsecond").
			WithHint("Times are kept to the microsecond. Set the points further apart, or give them different tags.")}
	}
	m.nanos[string(m.key)] = p.nanos
	return nil
}

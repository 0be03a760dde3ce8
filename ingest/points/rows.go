package points

import (
	"slices"
	"strconv"
	"strings"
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
	// tagsAt and fieldsAt give the column, or -1, of each tag and field of the points of one form.
	tagsAt, fieldsAt []int
	form             int32
	// tags and fields remember each name's column. They are nil if all points have one form.
	tags, fields map[string]int
	// row is the last that was made.
	row []types.Value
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
	// untimed is whether a point has no time, and measureTags whether a tag's column is a measure.
	untimed, measureTags bool
	// merged has the readings that checkMerge has let points into.
	merged map[string][]types.Value
}

// open turns the maker to a group, and reports whether all its fields have a column.
func (m *rowMaker) open(l layout, g *group, undeclared *sqlerr.Error) (complete bool) {
	stream, width := l.relation.Stream, len(l.relation.Columns)
	m.layout, m.undeclared, m.clocks, m.untimed, m.measureTags = l, undeclared, l.relation.StoredZone(), g.untimed, false
	m.form, m.tags, m.fields, m.nanos, m.merged, m.defaulted = 0, nil, nil, nil, nil, m.defaulted[:0]
	m.row, m.blank, m.filled = lists.Sized(m.row, width), lists.Sized(m.blank, width), lists.Sized(m.filled, width)
	clear(m.blank)
	if g.forms > 1 {
		m.tags, m.fields = map[string]int{}, map[string]int{}
	}
	complete = true
	for _, points := range [...][]point{g.losses, g.points} {
		for i := 0; i < len(points) && (i == 0 || g.forms > 1); i++ {
			if points[i].form != m.form {
				m.place(&points[i])
				m.measureTags = m.measureTags || slices.ContainsFunc(m.tagsAt, m.isMeasure)
				complete = complete && !slices.Contains(m.fieldsAt, -1)
			}
		}
	}
	if g.cutTimes && stream.Sequence < 0 && stream.Keyed {
		m.nanos = map[string]int16{}
	}
	for i := range l.relation.Columns {
		switch column := &l.relation.Columns[i]; {
		case i == l.otherTags:
			m.blank[i] = noOtherTags
		case slices.Contains(stream.Key, i) && column.Type.Category() == types.CategoryString:
			m.blank[i] = types.NewString("") // to these senders, no tag is an empty tag
		case column.Default != "" && !column.Generated && !column.Dropped && i != stream.Time:
			m.defaulted = append(m.defaulted, i)
		}
	}
	return complete
}

// place finds the columns of a point's tags and fields.
func (m *rowMaker) place(p *point) {
	if p.form == m.form {
		return
	}
	m.form, m.tagsAt, m.fieldsAt = p.form, m.tagsAt[:0], m.fieldsAt[:0]
	for _, t := range p.tags {
		m.tagsAt = append(m.tagsAt, remembered(m.tags, t.name, m.tagColumn))
	}
	for i := range p.fields {
		m.fieldsAt = append(m.fieldsAt, remembered(m.fields, p.fields[i].name, func(name string) int {
			column, _ := m.fieldColumn(name)
			return column
		}))
	}
}

func remembered(columns map[string]int, name string, find func(string) int) int {
	column, known := columns[name]
	if !known {
		if column = find(name); columns != nil {
			columns[name] = column
		}
	}
	return column
}

// fill makes a point's row. Merged into a stored reading, it takes only the defaults that it must.
func (m *rowMaker) fill(p *point, rows *intake.Rows, merged bool) *sqlplan.Reject {
	row := m.row
	copy(row, m.blank)
	clear(m.filled)
	m.place(p)
	var others []types.JSONMember
	for i, t := range p.tags {
		switch at := m.tagsAt[i]; {
		case t.value == "":
		case at < 0:
			cause := sqlerr.New(sqlerr.UndefinedColumn, "stream %q has no column for the tag %.100q", m.relation.Name, t.name).
				WithHint("Declare the stream with that column in its key, or with the key column other_tags jsonb.")
			return &sqlplan.Reject{Column: t.name, Value: t.value, Cause: cause}
		case at == m.otherTags:
			others = append(others, types.JSONMember{Key: strings.Clone(t.name), Value: types.NewJSONString(strings.Clone(t.value))}) // a channel must not keep the whole request
		default:
			if reject := m.set(row, at, types.Text, types.NewString(t.value), rows.Style()); reject != nil {
				return reject
			}
		}
	}
	if others != nil {
		row[m.otherTags] = types.NewObject(types.NewJSONObject(others))
	}
	for i := range p.fields {
		if f := &p.fields[i]; m.fieldsAt[i] < 0 {
			return &sqlplan.Reject{Cause: m.undeclared}
		} else if reject := m.set(row, m.fieldsAt[i], f.of, f.value, rows.Style()); reject != nil {
			return reject
		}
	}
	for _, column := range m.defaulted {
		sentAsUnknown := slices.Contains(m.fieldsAt[:len(p.fields)], column)
		if !row[column].IsNull() || merged && !m.relation.Columns[column].NotNull || sentAsUnknown {
			continue
		}
		var err error
		if row[column], err = rows.Default(column); err != nil {
			return &sqlplan.Reject{Cause: sqlerr.From(err)}
		}
	}
	at := m.relation.Stream.Time
	if row[at] = types.NewInt(p.time); m.clocks != time.UTC || m.relation.Columns[at].Type.Mod != 0 {
		row[at], _ = types.ApplyModifier(m.relation.Columns[at].Type, types.NewInt(types.ToLocal(p.time, m.clocks)), false) // rounding a time never fails
	}
	return m.checkNanos(row, p)
}

// set refuses a second value for a column, as from two names that are spelt alike.
func (m *rowMaker) set(row []types.Value, at int, of types.Type, value types.Value, style *types.Style) *sqlplan.Reject {
	column := &m.relation.Columns[at]
	if column.Generated {
		return &sqlplan.Reject{Cause: sqlerr.New(sqlerr.InvalidColumnReference, "column %q is a generated column", column.Name)}
	}
	if column.Type == of && !m.filled[at] {
		row[at], m.filled[at] = value, true
		return nil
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
func (m *rowMaker) checkNanos(row []types.Value, p *point) *sqlplan.Reject {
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

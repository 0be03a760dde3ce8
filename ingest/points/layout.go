package points

import (
	"fmt"
	"slices"
	"strings"

	"lacuna/ingest/records"
	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// Where tags and fields go.
//
// Two series must never share a channel, or one would overwrite the other and fill
// its gaps. So every tag is part of the key. But a stream's key cannot change, and
// a sender may bring a new tag at any time. A stream that is made here therefore has
// a key column for each tag of its first request, and one more, other_tags, which
// holds the tags that came later as a JSON object. Such a stream is called open.
//
// For the same reason an open stream keeps names exactly as they are sent. In one
// that the user declared, a name also finds its snake-case form.
const (
	timeColumn      = "time"
	otherTagsColumn = "other_tags"
	// fieldSuffix sets a field apart from the key or time column of the same name.
	fieldSuffix = "_field"
	maxColumns  = 1600
)

// layout places the tags and fields of a group in a stream.
type layout struct {
	relation *catalog.Relation
	// otherTags is the column of that name, or -1 if the stream is not open.
	otherTags int
}

func newLayout(relation *catalog.Relation) layout {
	l := layout{relation: relation, otherTags: relation.ColumnIndex(otherTagsColumn)}
	if !slices.Contains(relation.Stream.Key, l.otherTags) || !relation.Columns[l.otherTags].Type.Is(types.JSONB) {
		l.otherTags = -1
	}
	return l
}

func (l layout) isOpen() bool { return l.otherTags >= 0 }

// findStream returns the stream of a measurement, or nil if it is yet to be made. It tries first the one that it found last.
func findStream(l *sqlplan.Loading, schema, measurement string, last **catalog.Relation) (*catalog.Relation, error) {
	if *last != nil && l.Finds(*last) && (*last).Schema == schema {
		return *last, nil
	}
	if relation := l.Relation(schema, identifier(measurement)); relation != nil {
		if relation.Stream == nil {
			return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a stream", relation.Name)
		}
		*last = relation
		return relation, nil
	}
	if relation := l.Relation(schema, records.SnakeCase(measurement)); relation != nil && relation.Stream != nil && !newLayout(relation).isOpen() {
		return relation, nil
	}
	return nil, nil
}

func (l layout) column(name string) int {
	i := l.relation.ColumnIndex(identifier(name))
	if i < 0 && !l.isOpen() {
		i = l.relation.ColumnIndex(records.SnakeCase(name))
	}
	return i
}

// tagColumn returns a tag's own column, or otherTags, or -1 if it has no place.
func (l layout) tagColumn(name string) int {
	i := l.column(name)
	if i < 0 || i == l.relation.Stream.Time || l.isOpen() && !slices.Contains(l.relation.Stream.Key, i) {
		return l.otherTags
	}
	return i
}

// fieldColumn returns a field's column, or -1 and the name to add it under.
func (l layout) fieldColumn(name string) (int, string) {
	stream := l.relation.Stream
	for {
		i := l.column(name)
		if i != stream.Time && (!l.isOpen() || !slices.Contains(stream.Key, i)) {
			return i, identifier(name)
		}
		name += fieldSuffix
	}
}

// missingColumns lists the measures that the stream needs for a group's fields.
func (l layout) missingColumns(g *group) (missing []sqlplan.Column) {
	for _, f := range g.fields() {
		i, name := l.fieldColumn(f.Name)
		if i < 0 && !slices.ContainsFunc(missing, func(c sqlplan.Column) bool { return c.Name == name }) {
			missing = append(missing, sqlplan.Column{Name: name, Type: f.Type})
		}
		if len(missing) > maxColumns {
			break
		}
	}
	return missing
}

// fields lists a group's fields, each with the type of its first value, or float8 if its numbers differ in kind.
func (g *group) fields() (fields []sqlplan.Column) {
	places := map[string]int{}
	for i, p := range g.points {
		if i > 0 && p.form == g.points[i-1].form {
			continue
		}
		for _, f := range p.fields {
			at, seen := places[f.name]
			if !seen {
				places[f.name], fields = len(fields), append(fields, sqlplan.Column{Name: f.name, Type: f.of})
			} else if f.of == types.Float8 && (fields[at].Type == types.Int8 || fields[at].Type == types.Numeric) {
				fields[at].Type = types.Float8
			}
		}
	}
	return fields
}

// maxTagColumns keeps a stream's key narrow. Tags past it go to other_tags.
const maxTagColumns = 30

// createStatement declares an open stream for a group.
func (g *group) createStatement(schema, period string) string {
	fields := g.fields()
	taken := map[string]bool{timeColumn: true, otherTagsColumn: true}
	var key, columns []string
	for _, p := range g.points {
		for _, t := range p.tags {
			if name := identifier(t.name); !taken[name] && len(key) < maxTagColumns {
				taken[name], key = true, append(key, ast.QuoteIdent(name))
			}
		}
	}
	slices.Sort(key)
	for _, name := range key {
		columns = append(columns, name+" text DEFAULT ''")
	}
	columns = append(columns, otherTagsColumn+" jsonb DEFAULT '{}'", ast.QuoteIdent(timeColumn)+" timestamptz")
	// A field whose name is taken is added afterwards, as any later one is.
	for _, f := range fields {
		if name := identifier(f.Name); !taken[name] {
			taken[name], columns = true, append(columns, ast.QuoteIdent(name)+" "+f.Type.String())
		}
	}
	key = append(key, otherTagsColumn, ast.QuoteIdent(timeColumn))
	statement := fmt.Sprintf("CREATE STREAM %s (%s, PRIMARY KEY (%s))",
		ast.Name{Schema: schema, Name: identifier(g.name)}.SQL(), strings.Join(columns, ", "), strings.Join(key, ", "))
	if period != "" {
		statement += " WITH (period = " + ast.QuoteString(period) + ")"
	}
	return statement
}

package intake

import (
	"context"
	"slices"

	"lacuna/ingest/records"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// ExtraColumns is what to do with the fields of a document that its stream lacks.
type ExtraColumns uint8

// The answers to an extra field.
const (
	ExtraRefuse ExtraColumns = iota
	ExtraIgnore
	ExtraAdd
)

// Store stores a document in the named stream or table, in one transaction.
func Store(ctx context.Context, session *sqlplan.Session, name string, document *Document, options Options) (result Result, err error) {
	err = Transact(ctx, session, func() error {
		relation, err := Find(session, name)
		if err == nil && options.Extra == ExtraAdd {
			relation, err = addExtraColumns(ctx, session, relation, document, options.Spelling)
		}
		if err == nil {
			result, err = Decode(ctx, session, relation, options, func(d *Decoder) error { return d.Read(document) })
		}
		return err
	})
	return result, err
}

// addExtraColumns reads the document ahead, since a new column's type must suit all its cells.
func addExtraColumns(ctx context.Context, session *sqlplan.Session, relation *catalog.Relation, document *Document, spelling Spelling) (*catalog.Relation, error) {
	var added []sqlplan.Column
	places := map[int]int{}
	names, p := newMatcher(relation, spelling), pairing{cells: make([]int, len(relation.Columns))}
	err := names.read(relation, document, func(layout *records.Layout, claims []claim, record *records.Record) error {
		if record.Fault != nil {
			return nil //nolint:nilerr // it is reported when the rows are stored
		}
		p.pair(names, claims, layout.Columns, record, nil)
		for _, at := range p.extra {
			cell := record.Cell(at)
			if records.IsMissing(cell.Text) || spelling.standsForNull(cell.Text) {
				continue
			}
			place, seen := places[at]
			if seen {
				if place >= 0 {
					added[place].Type = commonType(added[place].Type, typeOf(cell, layout))
				}
				continue
			}
			column := sqlplan.Column{Name: records.SnakeCase(layout.Columns[at].Name), Type: typeOf(cell, layout)}
			if isNamedIn(layout.Columns[at].Name, spelling.Text) {
				column.Type = types.Text
			}
			place = slices.IndexFunc(added, func(c sqlplan.Column) bool { return c.Name == column.Name })
			if place < 0 && column.Name != "" && relation.ColumnIndex(column.Name) < 0 {
				place, added = len(added), append(added, column)
			}
			places[at] = place
		}
		return nil
	})
	if err == nil {
		err = AddColumns(ctx, session, relation, added)
	}
	return session.Relation(relation.Schema, relation.Name), err
}

func typeOf(cell records.Cell, layout *records.Layout) types.Type {
	spelling := records.SpellingOf(cell.Text)
	m, isTime := records.ParseMoment(cell.Text, records.YearFirst)
	switch {
	case cell.Kind == records.JSON:
		return types.JSONB
	case isTime && m.HasOffset && !m.Ordered:
		return types.TimestampTZ
	case cell.Kind == records.String && layout.Format == records.FormatJSON:
		return types.Text
	case slices.Contains([]string{"true", "false", "True", "False", "TRUE", "FALSE"}, cell.Text):
		return types.Bool
	case spelling == records.Whole:
		return types.Int8
	case spelling == records.NotNumber, spelling == records.Code, spelling == records.PointGroups:
		return types.Text
	}
	return types.Float8
}

func commonType(a, b types.Type) types.Type {
	switch {
	case a == b:
		return a
	case a.Category() == types.CategoryNumeric && b.Category() == types.CategoryNumeric:
		return types.Float8
	}
	return types.Text
}

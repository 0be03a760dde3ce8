package intake

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"lacuna/ingest/records"
	"lacuna/ingest/survey"
	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan"
)

// GzipMagic starts gzipped data.
const GzipMagic = "\x1f\x8b"

// ExtraColumns is what to do with the columns of a document that its stream lacks.
type ExtraColumns uint8

// The answers to an extra column.
const (
	ExtraRefuse ExtraColumns = iota
	ExtraIgnore
	ExtraAdd
)

// Survey reads a document that is CSV or JSON, as the options say or else as it starts.
// It takes nothing compressed, since that could grow past any limit on its size.
func Survey(document []byte, layout records.Options, cells survey.Options) (*survey.File, error) {
	if bytes.HasPrefix(document, []byte(GzipMagic)) {
		return nil, sqlerr.New(sqlerr.BadCopyFileFormat, "the data is still compressed")
	}
	if layout.Format == "" {
		layout.Format = records.FormatCSV
		if IsJSON(document) {
			layout.Format = records.FormatJSON
		}
	}
	return survey.Run(records.FromBytes(document, layout), cells)
}

// IsJSON reports whether a document starts as a JSON object or array does, in UTF-8 or UTF-16.
func IsJSON(document []byte) bool {
	for _, b := range document {
		if bytes.IndexByte([]byte(" \t\r\n\x00\xef\xbb\xbf\xff\xfe"), b) < 0 {
			return b == '{' || b == '['
		}
	}
	return false
}

// Find returns a stream or table.
func Find(session *sqlplan.Session, name ast.Name) (*catalog.Relation, error) {
	switch relation := session.Relation(name.Schema, name.Name); {
	case relation == nil:
		return nil, sqlerr.New(sqlerr.UndefinedTable, "stream %s does not exist", name.SQL()).
			WithHint("Declare it with CREATE STREAM, or let lacuna import do so from a sample.")
	case relation.Kind != catalog.KindStream && relation.Kind != catalog.KindTable:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%s is neither a stream nor a table", name.SQL())
	default:
		return relation, nil
	}
}

// Target describes the columns of a relation that can be written.
func Target(relation *catalog.Relation) survey.Target {
	target := survey.Target{Name: relation.Name}
	for _, column := range relation.Columns {
		if !column.Dropped && !column.Generated {
			target.Columns = append(target.Columns, sqlplan.Column{Name: column.Name, Type: column.Type})
		}
	}
	if stream := relation.Stream; stream != nil {
		target.Time = relation.Columns[stream.Time].Name
		for _, i := range stream.Key {
			// A key column with a default need not be sent.
			if column := relation.Columns[i]; column.Default == "" {
				target.Key = append(target.Key, column.Name)
			}
		}
		if stream.Sequence >= 0 {
			target.Sequence = relation.Columns[stream.Sequence].Name
		}
	}
	return target
}

// AddColumns adds measures to a stream, or columns to a table.
func AddColumns(ctx context.Context, session *sqlplan.Session, relation *catalog.Relation, columns []sqlplan.Column) error {
	name := ast.Name{Schema: relation.Schema, Name: relation.Name}.SQL()
	for _, column := range columns {
		if err := Exec(ctx, session, "ALTER TABLE "+name+" ADD COLUMN "+ast.QuoteIdent(column.Name)+" "+column.Type.String()); err != nil {
			return err
		}
	}
	return nil
}

// LoadDocument stores a surveyed document in one transaction, in the relation that the options name.
func LoadDocument(ctx context.Context, session *sqlplan.Session, file *survey.File, options sqlplan.LoadOptions, extra ExtraColumns) (counts sqlplan.Counts, err error) {
	err = Transact(ctx, session, func() error {
		relation, err := Find(session, ast.Name{Schema: options.Schema, Name: options.Relation})
		if err != nil {
			return err
		}
		target := Target(relation)
		if extra == ExtraAdd && file.Rows > 0 {
			added, err := file.Extra(target)
			if err == nil {
				err = AddColumns(ctx, session, relation, added)
			}
			if err != nil {
				return err
			}
			target.Columns = slices.Concat(target.Columns, added)
		}
		mapping, err := file.Match(target, extra == ExtraIgnore)
		if err != nil {
			return err
		}
		options.Columns = mapping.Names()
		counts, err = session.Load(ctx, options, func(w *sqlplan.Writer) error { return mapping.Load(w) })
		return err
	})
	return counts, err
}

// Conflicts names the answers to a conflict.
var Conflicts = map[string]sqlplan.OnConflict{
	"error": sqlplan.ConflictError, "ignore": sqlplan.ConflictIgnore, "replace": sqlplan.ConflictReplace, "merge": sqlplan.ConflictMerge,
}

// ResolveName reads name or schema.name: as it is written if that names a relation, and else in lower case, as SQL would.
func ResolveName(session *sqlplan.Session, text string) (name ast.Name) {
	for _, spelling := range []string{text, strings.ToLower(text)} {
		if name = (ast.Name{Name: spelling}); session.Relation("", spelling) != nil {
			break
		}
		if schema, rest, qualified := strings.Cut(spelling, "."); qualified {
			if name = (ast.Name{Schema: schema, Name: rest}); session.Relation(schema, rest) != nil {
				break
			}
		}
	}
	return name
}

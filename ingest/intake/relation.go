package intake

import (
	"context"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan"
)

// Find returns a stream or table.
func Find(session *sqlplan.Session, text string) (*catalog.Relation, error) {
	name := resolveName(session, text)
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

// AddColumns adds measures to a stream, or columns to a table.
func AddColumns(ctx context.Context, session *sqlplan.Session, relation *catalog.Relation, columns []sqlplan.Column) error {
	name := ast.Name{Schema: relation.Schema, Name: relation.Name}.SQL()
	for _, column := range columns {
		if err := Declare(ctx, session, "ALTER TABLE "+name+" ADD COLUMN "+ast.QuoteIdent(column.Name)+" "+column.Type.String()); err != nil {
			return err
		}
	}
	return nil
}

// Conflicts names the answers to a conflict.
var Conflicts = map[string]sqlplan.OnConflict{
	"error": sqlplan.ConflictError, "ignore": sqlplan.ConflictIgnore, "replace": sqlplan.ConflictReplace, "merge": sqlplan.ConflictMerge,
}

// resolveName reads name or schema.name: as it is written if that names a relation, and else in lower case, as SQL would.
func resolveName(session *sqlplan.Session, text string) (name ast.Name) {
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

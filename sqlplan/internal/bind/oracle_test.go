package bind

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/testpg"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/parse"
)

type relations map[string]*catalog.Relation

func (r relations) Relation(schema, name string) (*catalog.Relation, plan.Virtual) {
	if schema != "" && schema != "public" {
		return nil, nil
	}
	return r[name], nil
}

func bindText(sql string, options Options) (*Statement, error) {
	statements, err := parse.Statements(sql)
	if err != nil {
		return nil, err
	}
	if len(statements) == 1 {
		switch statement := statements[0].(type) {
		case *ast.SelectStatement:
			return Query(statement.Query, options)
		case *ast.Insert, *ast.Update, *ast.Delete:
			return Modify(statement, options)
		}
	}
	return nil, sqlerr.Unsupported("this statement")
}

func readLines(t *testing.T, path string) (lines []string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "--") {
			lines = append(lines, line)
		}
	}
	return lines
}

// mirror reads PostgreSQL's catalog into ours.
func mirror(t *testing.T, conn *pgx.Conn) relations {
	found := relations{}
	var name, query string
	var id uint32
	var c catalog.Column
	var identity string
	var typmod int32
	rows, _ := conn.Query(t.Context(), `
		SELECT relname, c.oid, coalesce(pg_get_viewdef(c.oid), ''), attname, atttypid, atttypmod, attisdropped,
			attidentity::text, attgenerated <> '', coalesce(pg_get_expr(adbin, adrelid), '')
		FROM pg_class c JOIN pg_attribute ON attrelid = c.oid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (c.oid, attnum)
		WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v') AND attnum > 0 ORDER BY attnum`)
	_, err := pgx.ForEachRow(rows, []any{&name, &id, &query, &c.Name, &c.Type.OID, &typmod, &c.Dropped, &identity, &c.Generated, &c.Default}, func() error {
		if found[name] == nil {
			found[name] = &catalog.Relation{ID: catalog.ID(id), Schema: "public", Name: name, Kind: catalog.KindTable, Query: strings.TrimSuffix(query, ";")}
		}
		if query != "" {
			found[name].Kind = catalog.KindView
		}
		if c.Type, c.Identity = c.Type.WithTypmod(typmod), (identity + "\x00")[0]; c.Dropped {
			c.Type = types.Int4
		}
		found[name].Columns = append(found[name].Columns, c)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	index := catalog.Index{Unique: true, Constraint: true}
	rows, _ = conn.Query(t.Context(), `
		SELECT conrelid::regclass::text, conname, contype = 'p', ARRAY(SELECT unnest(conkey) - 1)
		FROM pg_constraint WHERE connamespace = 'public'::regnamespace`)
	_, err = pgx.ForEachRow(rows, []any{&name, &index.Name, &index.Primary, &index.Columns}, func() error {
		found[name].Indexes = append(found[name].Indexes, index)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func describeOurs(statement *Statement, err error) string {
	if err != nil {
		failure := sqlerr.From(err)
		return fmt.Sprintf("%s at %d: %s", failure.Code, failure.Offset, failure.Message)
	}
	text := fmt.Sprint(lists.Map(statement.ParamTypes, func(t types.Type) uint32 { return t.OID }))
	for _, f := range statement.Fields {
		text += fmt.Sprintf(", %s %d(%d) %d.%d", f.Name, f.Type.OID, f.Type.Typmod(), f.Table, f.Column)
	}
	return text
}

func describeTheirs(description *pgconn.StatementDescription, err error) (text, hint string) {
	var failure *pgconn.PgError
	if errors.As(err, &failure) {
		return fmt.Sprintf("%s at %d: %s", failure.Code, failure.Position, failure.Message), failure.Hint
	}
	if err != nil {
		return err.Error(), ""
	}
	text = fmt.Sprint(description.ParamOIDs)
	for _, f := range description.Fields {
		text += fmt.Sprintf(", %s %d(%d) %d.%d", f.Name, f.DataTypeOID, f.TypeModifier, f.TableOID, f.TableAttributeNumber)
	}
	return text, ""
}

func TestAgainstPostgreSQL(t *testing.T) {
	conn := testpg.New(t, testpg.Options{}).Connect(t)
	for _, sql := range readLines(t, "testdata/schema.sql") {
		if _, err := conn.Exec(t.Context(), sql); err != nil {
			t.Fatal(err)
		}
	}
	options := Options{Catalog: mirror(t, conn)}
	statements := readLines(t, "testdata/statements.sql")
	for _, sql := range statements {
		want, hint := describeTheirs(conn.PgConn().Prepare(t.Context(), "", sql, nil))
		statement, err := bindText(sql, options)
		if got := describeOurs(statement, err); got != want {
			t.Errorf("%s\n got %s\nwant %s", sql, got, want)
		} else if err == nil {
			checkStatement(t, sql, statement)
		} else if hint != "" && sqlerr.From(err).Hint != hint {
			t.Errorf("%s\n got hint %s\nwant hint %s", sql, sqlerr.From(err).Hint, hint)
		}
	}
	t.Run("mutations", func(t *testing.T) { checkMutations(t, statements, options) })
}

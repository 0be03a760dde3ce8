package differential

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// answer is what a server made of a query.
type answer struct {
	code, message string
	columns       []pgconn.FieldDescription
	rows          [][]string
}

// ask describes the statement before running it: PostgreSQL describes a portal from its
// plan, where folding constants can change a column's modifier.
func ask(t *testing.T, conn *pgconn.PgConn, query string) (a answer) {
	statement, err := conn.Prepare(t.Context(), "", query, nil)
	if err == nil {
		result := conn.ExecPrepared(t.Context(), "", nil, nil, nil).Read()
		a.columns, err = statement.Fields, result.Err
		for _, values := range result.Rows {
			row := make([]string, len(values))
			for i, value := range values {
				if row[i] = "'" + string(value) + "'"; value == nil {
					row[i] = "NULL"
				}
			}
			a.rows = append(a.rows, row)
		}
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer{code: refusal.Code, message: refusal.Message}
	} else if err != nil {
		t.Fatalf("%s\n%v", query, err)
	}
	return a
}

// lines returns what must agree: the SQLSTATE, or the columns' names and types and then the rows.
func (a answer) lines(ordered bool) []string {
	if a.code != "" {
		return []string{"error " + a.code}
	}
	var heading []string
	for _, column := range a.columns {
		heading = append(heading, fmt.Sprintf("%s %d(%d)", column.Name, column.DataTypeOID, column.TypeModifier))
	}
	lines := []string{strings.Join(heading, ", ")}
	for _, row := range a.rows {
		lines = append(lines, strings.Join(row, ", "))
	}
	if !ordered {
		slices.Sort(lines[1:])
	}
	return lines
}

// inOneSpelling respells values that are equal, such as 1.0 and 1.00, since a group may show any of its members.
func (a answer) inOneSpelling() answer {
	for _, row := range a.rows {
		for i, value := range row {
			switch oid := a.columns[i].DataTypeOID; {
			case oid == pgtype.NumericOID && strings.Contains(value, "."):
				row[i] = strings.TrimSuffix(strings.TrimRight(value, "0'"), ".") + "'"
			case (oid == pgtype.Float4OID || oid == pgtype.Float8OID) && value == "'-0'":
				row[i] = "'0'"
			}
		}
	}
	return a
}

// difference describes the first place where two answers part, or is empty.
func difference(ours, theirs answer, ordered bool) string {
	got, want := ours.lines(ordered), theirs.lines(ordered)
	if slices.Equal(got, want) {
		return ""
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	return fmt.Sprintf("    Lacuna (%d rows): %s %s\nPostgreSQL (%d rows): %s %s",
		len(ours.rows), append(got, "no more rows")[at], ours.message, len(theirs.rows), append(want, "no more rows")[at], theirs.message)
}

package harness

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Exec runs statements through the simple protocol, and fails the test on an error.
func Exec(tb testing.TB, conn *pgx.Conn, sql string) {
	tb.Helper()
	Text(tb, conn, sql)
}

// Text runs statements through the simple protocol and returns their rows as
// text: a line a row, "|" between values, and NULL for NULL.
func Text(tb testing.TB, conn *pgx.Conn, sql string) string {
	tb.Helper()
	results, err := conn.PgConn().Exec(tb.Context(), sql).ReadAll()
	if err != nil {
		tb.Fatalf("%.500s\nfailed: %v", sql, err)
	}
	var lines []string
	for _, result := range results {
		for _, row := range result.Rows {
			values := make([]string, len(row))
			for i, value := range row {
				if values[i] = string(value); value == nil {
					values[i] = "NULL"
				}
			}
			lines = append(lines, strings.Join(values, "|"))
		}
	}
	return strings.Join(lines, "\n")
}

// Expect fails the test unless Text gives want.
func Expect(tb testing.TB, conn *pgx.Conn, sql, want string) {
	tb.Helper()
	if got := Text(tb, conn, sql); got != want {
		tb.Errorf("%s\ngot:\n%s\nwant:\n%s", sql, got, want)
	}
}

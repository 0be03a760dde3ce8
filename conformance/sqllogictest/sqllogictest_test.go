// Package sqllogictest runs SQLite's engine-neutral test scripts select1 to select5.
package sqllogictest

import (
	"context"
	"crypto/md5"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
)

// shownFailures is how many failures of a script are printed.
const shownFailures = 10

func TestSelect(t *testing.T) {
	scripts := []struct {
		name    string
		queries int
	}{{"select1", 1000}, {"select2", 1000}, {"select3", 3320}, {"select4", 2832}, {"select5", 732}}
	for _, script := range scripts {
		t.Run(script.name, func(t *testing.T) {
			t.Parallel()
			records := readScript(t, harness.Shared(t, "sqllogictest/"+script.name+".test"))
			conn := harness.Start(t, harness.Options{}).Connect(t).PgConn()
			passed, failed := 0, 0
			for _, r := range records {
				switch err := r.run(t.Context(), conn); {
				case err != nil && !r.isQuery():
					t.Fatalf("line %d: %s\n%v", r.line, r.sql, err)
				case err != nil:
					if failed++; failed <= shownFailures {
						t.Errorf("line %d: %s\n%v", r.line, r.sql, err)
					}
				case r.isQuery():
					passed++
				}
			}
			if passed != script.queries {
				t.Errorf("%d of %d queries passed, and %d failed", passed, script.queries, failed)
			}
		})
	}
}

// record is a statement that must succeed, or a query and its result.
type record struct {
	line int
	sql  string
	// columns has a letter for each column of a query: I for integer, T for text.
	columns string
	// sorting is nosort, rowsort or valuesort.
	sorting string
	// want has a line a value, or one line with their number and hash.
	want string
}

func (r record) isQuery() bool { return r.columns != "" }

func readScript(t *testing.T, path string) []record {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var records []record
	line := 1
	for block := range strings.SplitSeq(string(text), "\n\n") {
		header, body, _ := strings.Cut(strings.TrimSpace(block), "\n")
		switch words := strings.Fields(header); {
		case len(words) == 0 || words[0] == "hash-threshold":
		case header == "statement ok":
			records = append(records, record{line: line, sql: body})
		case words[0] == "query" && len(words) >= 3 && strings.Trim(words[1], "IT") == "":
			sql, want, _ := strings.Cut(body, "\n----")
			records = append(records, record{line: line, sql: sql, columns: words[1], sorting: words[2], want: strings.TrimSpace(want)})
		default:
			t.Fatalf("%s:%d: unknown kind of record %q", path, line, header)
		}
		line += strings.Count(block, "\n") + 2
	}
	return records
}

func (r record) run(ctx context.Context, conn *pgconn.PgConn) error {
	results, err := conn.Exec(ctx, r.sql).ReadAll()
	if err != nil || !r.isQuery() {
		return err
	}
	var rows [][]string
	for _, row := range results[0].Rows {
		if len(row) != len(r.columns) {
			return fmt.Errorf("got %d columns, want %d", len(row), len(r.columns))
		}
		values := make([]string, len(row))
		for i, value := range row {
			values[i] = render(value, r.columns[i])
		}
		rows = append(rows, values)
	}
	if r.sorting == "rowsort" {
		slices.SortFunc(rows, slices.Compare)
	}
	values := slices.Concat(rows...)
	if r.sorting == "valuesort" {
		slices.Sort(values)
	}
	got := strings.Join(values, "\n")
	if strings.Contains(r.want, " values hashing to ") {
		got = fmt.Sprintf("%d values hashing to %x", len(values), md5.Sum([]byte(got+"\n")))
	}
	if got != r.want {
		return fmt.Errorf("got:\n%s\nwant:\n%s", got, r.want)
	}
	return nil
}

// render writes a value as the scripts do. An integer column drops any fraction.
func render(value []byte, kind byte) string {
	switch {
	case value == nil:
		return "NULL"
	case len(value) == 0:
		return "(empty)"
	case kind == 'I':
		whole, _, _ := strings.Cut(string(value), ".")
		if whole == "-0" {
			return "0"
		}
		return whole
	}
	return string(value)
}

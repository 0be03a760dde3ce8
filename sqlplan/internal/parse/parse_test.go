package parse

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

func TestStatementsKnowTheirText(t *testing.T) {
	const sql = " ;SELECT ';' /* a /* nested */ ; */ ;; -- ;\nPREPARE p AS SELECT $2\n;SELECT $1 -- end"
	statements, err := Statements(sql)
	if err != nil {
		t.Fatal(err)
	}
	var got []ast.Span
	for _, statement := range statements {
		got = append(got, *statement.Source())
	}
	want := []ast.Span{{Pos: 2, Text: "SELECT ';'"}, {Pos: 44, Text: "PREPARE p AS SELECT $2"}, {Pos: 68, Text: "SELECT $1", Params: 1}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBadEncodingIsRefused(t *testing.T) {
	for _, sql := range []string{"SELECT '\xff'", "SELECT 1\x00", `SELECT E'\xff'`, `SELECT E'\0'`} {
		if _, err := Statements(sql); !sqlerr.Is(err, sqlerr.CharacterNotInRepertoire) {
			t.Errorf("%q: got %v", sql, err)
		}
	}
}

func height(node ast.Node) int {
	highest := 0
	ast.Walk(node, func(below ast.Node) bool {
		if below != node {
			highest = max(highest, height(below))
		}
		return below == node
	})
	return highest + 1
}

func TestLongChainsAreFlat(t *testing.T) {
	const n = 100_000
	for _, sql := range []string{
		"SELECT a = 1" + strings.Repeat(" AND a = 1", n),
		"SELECT a" + strings.Repeat(" OR a AND b", n),
		"SELECT 1" + strings.Repeat(" UNION ALL SELECT 1 INTERSECT SELECT 2", n),
		"SELECT a IN (1" + strings.Repeat(", 1", n) + ")",
		"VALUES (1, 'a')" + strings.Repeat(", (1, 'a')", n),
		"SELECT " + strings.Repeat("(", 3000) + "a" + strings.Repeat(" OR a)", 3000),
	} {
		query, err := Query(sql)
		if err != nil {
			t.Fatalf("%.40s: %v", sql, err)
		}
		if got := height(query); got > 10 {
			t.Errorf("%.40s: height %d", sql, got)
		}
	}
}

func TestHeightIsBounded(t *testing.T) {
	// Each shape is a start, what opens a level, the middle, and what closes a level.
	for _, shape := range [][4]string{
		{"SELECT ", "(", "1", " + 1)"},
		{"SELECT ", "", "1", " + 1"},
		{"SELECT ", "", "1", "::int"},
		{"SELECT ", "", "a[1]", ".b"},
		{"SELECT ", "NOT ", "a", ""},
		{"SELECT ", "+ ", "a", ""},
		{"SELECT ", "f(", "a", ")"},
		{"SELECT ", "(SELECT ", "1", ")"},
		{"SELECT ARRAY", "[", "1", "]"},
		{"SELECT ", "(", "1", strings.Repeat(" + 1", 30) + ")"},
		{"SELECT ", "(", "a", " AND a OR a)"},
		{"SELECT ", "", "a", " LIKE 'a' ESCAPE 'b' IS NULL"},
		{"SELECT ", "a LIKE (", "a", ") ESCAPE 'b'"},
		{"SELECT * FROM ", "", "a", " JOIN b ON true"},
		{"SELECT * FROM ", "a JOIN ", "a", " ON true"},
		{"SELECT * FROM ", "(SELECT * FROM ", "a", ") t"},
		{"SELECT 1 GROUP BY ", "GROUPING SETS (", "a", ")"},
		{"", "", "SELECT 1", " UNION SELECT 1 EXCEPT SELECT 1"},
		{"", "SELECT 1 UNION (", "SELECT 1", ")"},
		{"", "WITH a AS (", "SELECT 1", ") SELECT 1"},
	} {
		for n := 20; ; n += n / 4 {
			query, err := Query(shape[0] + strings.Repeat(shape[1], n) + shape[2] + strings.Repeat(shape[3], n))
			if err != nil {
				if !sqlerr.Is(err, sqlerr.StatementTooComplex) || n < 100 {
					t.Errorf("%q, %d times: %v", shape, n, err)
				}
				break
			}
			if got := height(query); got > ast.MaxHeight {
				t.Errorf("%q, %d times: height %d", shape, n, got)
				break
			}
		}
	}
}

// FuzzStatements holds that any text gives a placed error, or a tree whose queries survive printing.
func FuzzStatements(f *testing.F) {
	paths, _ := filepath.Glob("testdata/*.*")
	for _, path := range paths {
		for _, line := range readLines(f, path) {
			if isStatement(line) {
				f.Add(line)
			}
		}
	}
	f.Fuzz(func(t *testing.T, sql string) {
		statements, err := Statements(sql)
		if err != nil {
			if e := sqlerr.From(err); e.Code == sqlerr.InternalError || e.Offset > len(sql)+1 {
				t.Fatalf("%s at %d: %v", e.Code, e.Offset, e)
			}
		}
		for _, statement := range statements {
			if span := statement.Source(); span.Text == "" || !strings.HasPrefix(sql[span.Pos:], span.Text) {
				t.Fatalf("wrong span %v", span)
			}
			if selected, ok := statement.(*ast.SelectStatement); ok && selected.Query.With.FirstWrite() == nil {
				checkRoundTrip(t, selected.Query)
			}
		}
	})
}

func checkRoundTrip(t *testing.T, query *ast.Query) {
	printed := ast.FormatQuery(query)
	again, err := Query(printed)
	if sqlerr.Is(err, sqlerr.StatementTooComplex) {
		// Printing adds parentheses, which count toward the limit.
		return
	}
	if err != nil {
		t.Fatalf("%s: %v", printed, err)
	}
	if before, after := dump(reflect.ValueOf(query), false), dump(reflect.ValueOf(again), false); before != after {
		t.Fatalf("%s\nbefore: %s\n after: %s", printed, before, after)
	}
}

func BenchmarkInsert(b *testing.B) {
	const row = "(17, '2026-01-01 00:00:10+00', 20.25, -53)"
	sql := "INSERT INTO fleet VALUES " + row + strings.Repeat(", "+row, 100_000-1)
	b.SetBytes(int64(len(sql)))
	for b.Loop() {
		if _, err := Statements(sql); err != nil {
			b.Fatal(err)
		}
	}
}

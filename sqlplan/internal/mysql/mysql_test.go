package mysql

import (
	"os"
	"strings"
	"testing"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/parse"
)

// cases returns the pairs of lines in the script: a query in MySQL's dialect, then its lowering or its error.
func cases(tb testing.TB) (pairs [][2]string) {
	text, err := os.ReadFile("testdata/lowering.txt")
	if err != nil {
		tb.Fatal(err)
	}
	lines := strings.Split(string(text), "\n")
	for i, line := range lines {
		if want, ok := strings.CutPrefix(line, "\t"); ok {
			pairs = append(pairs, [2]string{lines[i-1], want})
		}
	}
	return pairs
}

func describe(sql string) string {
	statements, err := Statements(sql, anyLength)
	if err != nil {
		e := sqlerr.From(err)
		return string(e.Code) + " " + e.Message
	}
	return strings.Join(each(statements, func(statement ast.Statement) string {
		if selected, ok := statement.(*ast.SelectStatement); ok {
			return ast.FormatQuery(selected.Query)
		}
		return statement.Source().Text
	}), "; ")
}

func TestLowering(t *testing.T) {
	for _, pair := range cases(t) {
		if got := describe(pair[0]); got != pair[1] {
			t.Errorf("%s\n got: %s\nwant: %s", pair[0], got, pair[1])
		}
	}
}

func TestErrorsArePlaced(t *testing.T) {
	for _, marked := range []string{
		"SELECT 1; SELECT 'é' FROM ^FROM t",
		"SELECT 1 FROM ^FROM t WHERE a = '" + strings.Repeat(`"`, 3000) + "'",
		"SELECT 1; SELECT a,\n 2 + ^sleep(1) FROM t",
		"SELECT 1; SET a ^b",
		"SELECT * FROM s WITH HISTORY '1h' ENDING 1 + ^@x",
		"SELECT 1 +^",
	} {
		_, err := Statements(strings.Replace(marked, "^", "", 1), anyLength)
		if err == nil || sqlerr.From(err).Offset != strings.Index(marked, "^")+1 {
			t.Errorf("%.60q: got %#v", marked, err)
		}
	}
}

func TestSize(t *testing.T) {
	for _, sql := range []string{
		"SELECT a" + strings.Repeat(" OR a = 1", 10_000),
		"SELECT 1" + strings.Repeat(" UNION ALL SELECT 1", 10_000),
		"INSERT INTO t VALUES (1, NULL)" + strings.Repeat(", (-1, NULL)", 100_000),
	} {
		if _, err := Statements(sql, anyLength); err != nil {
			t.Errorf("%.40s: %v", sql, err)
		}
	}
	for _, sql := range []string{
		"SELECT 1" + strings.Repeat(" + 1", 1000),
		"SELECT 1" + strings.Repeat(" + 1", 300_000),
		"SELECT 1" + strings.Repeat(" UNION SELECT 1 EXCEPT SELECT 1", 5000),
		"SELECT 1 FROM t" + strings.Repeat(", t", 5000),
		"SELECT " + strings.Repeat("GREATEST(1, ", 60) + "1" + strings.Repeat(")", 60),
	} {
		if _, err := Statements(sql, anyLength); !sqlerr.Is(err, sqlerr.StatementTooComplex) {
			t.Errorf("%.40s: %v", sql, err)
		}
	}
}

// FuzzStatements holds that any text gives a placed error, or a tree that is valid in PostgreSQL's dialect.
func FuzzStatements(f *testing.F) {
	for _, pair := range cases(f) {
		f.Add(pair[0])
	}
	f.Fuzz(func(t *testing.T, sql string) {
		statements, err := Statements(sql, anyLength)
		if err != nil {
			if e := sqlerr.From(err); e.Code == sqlerr.InternalError || e.Offset > len(sql)+1 {
				t.Fatalf("%s at %d: %v", e.Code, e.Offset, e)
			}
		}
		for _, statement := range statements {
			if selected, ok := statement.(*ast.SelectStatement); ok {
				printed := ast.FormatQuery(selected.Query)
				if _, err := parse.Query(printed); sqlerr.Is(err, sqlerr.SyntaxError) || sqlerr.Is(err, sqlerr.UndefinedParameter) {
					t.Fatalf("%s: %v", printed, err)
				}
			}
		}
	})
}

func anyLength(int) error { return nil }

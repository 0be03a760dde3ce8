package bind

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/parse"
)

// These tests are of what PostgreSQL does not have, and so cannot judge.

func fleet() Options {
	return Options{Catalog: relations{
		"fleet": {ID: 1, Schema: "public", Name: "fleet", Kind: catalog.KindStream,
			Stream:  &catalog.Stream{Key: []int{0}, Keyed: true, Time: 1, Sequence: -1},
			Columns: []catalog.Column{{Name: "sensor", Type: types.Int4}, {Name: "ts", Type: types.TimestampTZ}, {Name: "temp", Type: types.Float8}}},
		"recent": {ID: 2, Schema: "public", Name: "recent", Kind: catalog.KindView, Query: "SELECT sensor FROM fleet WITH LATEST"},
		"loop":   {ID: 3, Schema: "public", Name: "loop", Kind: catalog.KindView, Query: "SELECT * FROM loop"},
	}}
}

func mustBind(tb testing.TB, sql string, options Options) *Statement {
	tb.Helper()
	statement, err := bindText(sql, options)
	if err != nil {
		tb.Fatalf("%s: %v", sql, err)
	}
	return statement
}

func nodesOf[N plan.Node](root plan.Node) (found []N) {
	if node, ok := root.(N); ok {
		found = append(found, node)
	}
	plan.Visit(root, func(input plan.Node) { found = append(found, nodesOf[N](input)...) }, func(plan.Expr) {})
	return found
}

func TestHistoryClause(t *testing.T) {
	statement := mustBind(t, "SELECT sensor FROM fleet WITH HISTORY $1 ENDING $2 ANSWERS CERTAIN ORDER BY answer_class, temp DESC, 3 LIMIT $3", fleet())
	history := nodesOf[*plan.History](statement.Plan)[0]
	sortedBy := lists.Map(history.Order, func(key plan.SortKey) string { return key.Column.Name })
	got := fmt.Sprint(statement.ParamTypes, lists.Map(statement.Fields, func(f Field) string { return f.Name }), sortedBy, history.Visible, history.Outermost)
	want := "[interval timestamp with time zone bigint] [sensor answer_class value_bounds channel_stats] [answer_class temp value_bounds] 1 true"
	if got != want || history.Answers != plan.AnswersCertain || history.Count == nil {
		t.Errorf("got %s, want %s, in %+v", got, want, history)
	}

	union := mustBind(t, "SELECT sensor FROM fleet UNION ALL SELECT 1 WITH HISTORY ALL", fleet())
	if history, ok := union.Plan.(*plan.History); !ok || len(nodesOf[*plan.SetOp](history.Input)) != 1 {
		t.Error("the clause does not cover the whole set operation")
	}

	view := mustBind(t, "SELECT * FROM recent", fleet())
	if nodesOf[*plan.History](view.Plan)[0].Outermost || len(view.Reads) != 2 || len(view.Named) != 1 {
		t.Errorf("a history view gave %+v", view.Facts)
	}
}

func TestRefusals(t *testing.T) {
	doubling := "WITH c0 AS (SELECT 1)"
	for i := range 40 {
		doubling += fmt.Sprintf(", c%d AS (SELECT 1 FROM c%d p, c%[2]d q)", i+1, i)
	}
	for _, c := range []struct {
		sql  string
		code sqlerr.Code
		hint string
	}{
		{"SELECT is_missing(temp) FROM fleet", sqlerr.FeatureNotSupported, "WITH HISTORY"},
		{"SELECT coverage(sensor) FROM fleet", sqlerr.FeatureNotSupported, "WITH HISTORY"},
		{"SELECT temp FROM fleet WHERE answer_class = 'certain' WITH LATEST", sqlerr.UndefinedColumn, "subquery"},
		{"SELECT temp FROM fleet WITH HISTORY ALL ENDING ts", sqlerr.FeatureNotSupported, ""},
		{"SELECT 1 IN (SELECT sensor FROM fleet WITH LATEST)", sqlerr.SyntaxError, "outer query"},
		{"SELECT * FROM fleet [ROWS 5]", sqlerr.FeatureNotSupported, "WITH HISTORY"},
		{"SELECT random() IN (SELECT temp FROM fleet)", sqlerr.FeatureNotSupported, "subquery"},
		{"SELECT * FROM loop", sqlerr.InvalidObjectDefinition, ""},
		{"INSERT INTO fleet VALUES (1) ON CONFLICT (sensor) DO NOTHING", sqlerr.InvalidColumnReference, ""},
		{doubling + " SELECT 1", sqlerr.StatementTooComplex, ""},
		{"SELECT " + strings.Repeat("nullif(", 40) + "1" + strings.Repeat(", 2)", 40), sqlerr.StatementTooComplex, ""},
	} {
		_, err := bindText(c.sql, fleet())
		if !sqlerr.Is(err, c.code) || !strings.Contains(sqlerr.From(err).Hint, c.hint) {
			t.Errorf("%s: got %v, want %s with a hint about %q", c.sql, err, c.code, c.hint)
		}
	}
}

func TestStreamWindows(t *testing.T) {
	options := fleet()
	options.Windows = Windows{}
	scans := nodesOf[*plan.Scan](mustBind(t, "SELECT 1 FROM fleet [RANGE 10 min] a, fleet [ROWS 5] b", options).Plan)
	if len(options.Windows) != 2 || options.Windows[scans[0]].Range.Minutes() != 10 || options.Windows[scans[1]].Rows != 5 {
		t.Errorf("the windows are %v", options.Windows)
	}
}

func TestMaterializesOnlyWhenItMust(t *testing.T) {
	for definition, want := range map[string]int{"(SELECT 1)": 0, "MATERIALIZED (SELECT 1)": 2, "(SELECT random())": 2} {
		statement := mustBind(t, "WITH c AS "+definition+" SELECT * FROM c, c d", fleet())
		if got := nodesOf[*plan.Materialize](statement.Plan); len(got) != want || want == 2 && got[0].Share != got[1].Share {
			t.Errorf("%s: got %v, want %d that share", definition, got, want)
		}
	}
}

func TestPerishable(t *testing.T) {
	for literal, want := range map[string]bool{"2026-01-01 00:00+00": false, "2026-01-01 00:00": true, "now": true, "01/02/2026 00:00+00": true} {
		if got := mustBind(t, "SELECT * FROM fleet WHERE ts > '"+literal+"'", fleet()).Perishable; got != want {
			t.Errorf("%s: got %v", literal, got)
		}
	}
}

func TestStandalone(t *testing.T) {
	stream, _ := fleet().Catalog.Relation("", "fleet")
	check := func(text string) (*Expression, error) {
		syntax, err := parse.Expression(text)
		if err != nil {
			t.Fatal(err)
		}
		return Expr(syntax, Standalone{Clause: "check constraints", Relation: stream, Type: types.Bool}, fleet())
	}
	if bound, err := check("temp BETWEEN -40 AND fleet.sensor"); err != nil || !slices.Equal(bound.Uses, []int{0, 2}) {
		t.Errorf("got %+v, %v", bound, err)
	}
	for text, want := range map[string]string{
		"temp":          "argument of CHECK must be type boolean, not type double precision",
		"(SELECT true)": "cannot use subquery in check constraint",
		"max(temp) > 0": "aggregate functions are not allowed in check constraints",
	} {
		if _, err := check(text); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func BenchmarkInsertValues(b *testing.B) {
	const rows = 1000
	statements, err := parse.Statements("INSERT INTO fleet VALUES " + strings.Repeat(", (17, '2026-01-01 00:00:10+00', 20.25)", rows)[1:])
	if err != nil {
		b.Fatal(err)
	}
	insert, options := statements[0].(*ast.Insert), fleet()
	for b.Loop() {
		if _, err := Modify(insert, options); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
}

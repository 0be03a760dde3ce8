package queries

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/testpg"
)

// Every relation has the int columns a, b and c. The table wide is large enough
// for the optimiser to exchange the sides of a join.
const tables = `
CREATE TABLE p (a int, b int, c int);
INSERT INTO p VALUES (1,1,1), (1,2,NULL), (2,2,3), (2,2,3), (NULL,0,4), (3,NULL,0), (4,1,2), (NULL,NULL,NULL);
CREATE TABLE q (a int, b int, c int);
INSERT INTO q VALUES (0,1,2), (1,1,NULL), (2,3,3), (3,3,1), (NULL,2,2), (5,0,0);
CREATE TABLE keyed (a int PRIMARY KEY, b int NOT NULL, c int);
INSERT INTO keyed VALUES (0,2,1), (1,1,NULL), (2,4,4), (3,1,3), (4,0,2);
CREATE TABLE nothing (a int, b int, c int);
CREATE TABLE wide (a int, b int, c int);
INSERT INTO wide SELECT nullif(i % 151, 4), nullif(i % 67, 2), i % 89 FROM generate_series(1, 300) i`

func TestNestedQueriesAgreeWithPostgreSQL(t *testing.T) {
	t.Parallel()
	oracle := testpg.New(t, testpg.Options{Settings: map[string]string{"jit": "off"}}).Connect(t)
	conn := harness.Start(t, harness.Options{}).Connect(t)
	harness.Exec(t, oracle, tables)
	harness.Exec(t, conn, tables)
	g := &generator{dice: newDice()}
	agree(t, 1500, func() string {
		g.aliases, g.inputs, g.usedWide = 0, 0, false
		return g.query(3, nil)
	}, oracle, conn)
}

// generator writes queries that raise no error. A scope lists the aliases in sight.
type generator struct {
	dice
	aliases int
	// inputs and usedWide keep a query's work small.
	inputs   int
	usedWide bool
}

const maxInputs = 5

func (g *generator) query(depth int, outer []string) string {
	if depth > 0 && g.oneIn(7) {
		operation := g.of("UNION", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL")
		return fmt.Sprintf("(%s) %s (%s)", g.query(depth-1, outer), operation, g.query(depth-1, outer))
	}
	from, own := g.from(depth, outer)
	scope := slices.Concat(outer, own, own)
	if !g.oneIn(3) {
		from += " WHERE " + g.condition(depth, scope)
	}
	value := func() string { return g.value(depth-1, scope) }
	switch g.IntN(10) {
	case 0, 1:
		key, having := g.column(own), ""
		if g.oneIn(2) {
			having = fmt.Sprintf(" HAVING %s %s %d", g.of(key, g.aggregate(own)), g.comparison(), g.IntN(4))
		}
		return fmt.Sprintf("SELECT %s AS a, %s AS b, %s AS c FROM %s GROUP BY 1%s", key, g.aggregate(own), g.aggregate(own), from, having)
	case 2:
		return fmt.Sprintf("SELECT %s AS a, %s AS b, 1 AS c FROM %s", g.aggregate(own), g.aggregate(own), from)
	case 3:
		a, b := g.column(own), g.column(own)
		return fmt.Sprintf("SELECT %s AS a, %s AS b, %s AS c FROM %s", a, b, g.window(a, b), from)
	case 4:
		return fmt.Sprintf("SELECT %s AS a, %s AS b, %s AS c FROM %s ORDER BY 2 %s, 1 %s, 3 LIMIT %d OFFSET %d",
			value(), value(), value(), from, g.direction(), g.direction(), 1+g.IntN(5), g.IntN(2))
	case 5:
		return fmt.Sprintf("SELECT DISTINCT ON (1) %s AS a, %s AS b, %s AS c FROM %s ORDER BY 1, 2 %s, 3", g.column(own), value(), value(), from, g.direction())
	}
	return fmt.Sprintf("SELECT %s %s AS a, %s AS b, %s AS c FROM %s", g.of("", "", "DISTINCT"), value(), value(), value(), from)
}

func (g *generator) from(depth int, outer []string) (sql string, own []string) {
	sql, alias := g.input(depth, outer)
	own = []string{alias}
	for g.inputs < maxInputs && g.oneIn(2) {
		kind, sight, lateral := g.of("JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"), outer, false
		if (kind == "JOIN" || kind == "LEFT JOIN") && g.oneIn(4) {
			sight, lateral = slices.Concat(outer, own), true
		}
		right, alias := g.input(depth, sight)
		if lateral && strings.HasPrefix(right, "(") {
			right = "LATERAL " + right
		}
		on := g.column(own) + " = " + g.column([]string{alias})
		own = append(own, alias)
		switch {
		case kind == "FULL JOIN": // PostgreSQL needs a plain equality
		case g.oneIn(3):
			on += " AND " + g.condition(min(depth, 1), slices.Concat(outer, own))
		case g.oneIn(5):
			on = g.condition(0, slices.Concat(outer, own))
		}
		sql += fmt.Sprintf(" %s %s ON %s", kind, right, on)
	}
	return sql, own
}

func (g *generator) input(depth int, outer []string) (sql, alias string) {
	g.aliases++
	alias = fmt.Sprint("t", g.aliases)
	if depth > 0 && g.inputs < maxInputs && g.oneIn(3) {
		query := g.query(depth-1, outer)
		if g.oneIn(5) {
			query = fmt.Sprintf("WITH w AS %s (%s) SELECT * FROM w UNION ALL SELECT b, c, a FROM w", g.of("", "MATERIALIZED"), query)
		}
		return "(" + query + ") " + alias, alias
	}
	g.inputs++
	if !g.usedWide && g.oneIn(6) {
		g.usedWide = true
		return "wide " + alias, alias
	}
	if g.oneIn(30) {
		return "nothing " + alias, alias
	}
	return g.of("p", "q", "keyed") + " " + alias, alias
}

func (g *generator) column(scope []string) string { return g.of(scope...) + "." + g.of("a", "b", "c") }

func (g *generator) comparison() string { return g.of("=", "=", "<>", "<", "<=", ">", ">=") }

func (g *generator) direction() string {
	return g.of("", "DESC") + g.of("", "", " NULLS FIRST", " NULLS LAST")
}

func (g *generator) value(depth int, scope []string) string {
	if depth < 0 || g.oneIn(2) {
		return g.column(scope)
	}
	value := func() string { return g.value(depth-1, scope) }
	switch g.IntN(8) {
	case 0:
		return fmt.Sprintf("(%s %s %s)", value(), g.of("+", "-"), value())
	case 1:
		return fmt.Sprintf("coalesce(%s, %s)", value(), g.of(value(), "2"))
	case 2:
		return fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", g.condition(depth-1, scope), value(), g.of(value(), "NULL", "1"))
	case 3:
		return fmt.Sprintf("(%s %% 3)", value())
	case 4, 5:
		if g.inputs < maxInputs {
			from, own := g.correlated(depth, scope)
			return fmt.Sprintf("(SELECT %s%s FROM %s)", g.aggregate(own), g.of("", " + 1"), from)
		}
	}
	return fmt.Sprintf("(%d + 0)", g.IntN(4))
}

// correlated returns the FROM and WHERE of a subquery that is tied to its outer row.
func (g *generator) correlated(depth int, scope []string) (sql string, own []string) {
	sql, own = g.from(depth-1, scope)
	sql += fmt.Sprintf(" WHERE %s %s %s", g.column(own), g.of("=", "=", g.comparison()), g.column(scope))
	if g.oneIn(2) {
		sql += " AND " + g.condition(depth-1, slices.Concat(scope, own, own))
	}
	return sql, own
}

func (g *generator) condition(depth int, scope []string) string {
	value := func() string { return g.value(depth-1, scope) }
	choice := g.IntN(13)
	if depth <= 0 || choice > 8 && g.inputs >= maxInputs {
		choice = g.IntN(6)
	}
	switch choice {
	case 0, 1:
		return fmt.Sprintf("%s %s %d", value(), g.comparison(), g.IntN(4))
	case 2:
		return fmt.Sprintf("%s %s %s", value(), g.of(g.comparison(), g.comparison(), "IS DISTINCT FROM", "IS NOT DISTINCT FROM"), value())
	case 3:
		return value() + g.of(" IS NULL", " IS NOT NULL", " IS NOT NULL")
	case 4:
		return fmt.Sprintf("%s %s (%s)", value(), g.of("IN", "NOT IN"), g.of("1, 2", "0, 1, 3, 5, 7", "0, 2, 3, 4, NULL", "1, "+value()))
	case 5:
		return fmt.Sprintf("%s %s (%s)", value(), g.of("= ANY", "<> ALL", "> ANY"), g.of("ARRAY[1, 3]", "'{}'::int[]", "ARRAY[2, "+value()+"]"))
	case 6, 7:
		return fmt.Sprintf("(%s %s %s)", g.condition(depth-1, scope), g.of("AND", "OR"), g.condition(depth-1, scope))
	case 8:
		return fmt.Sprintf(g.of("NOT (%s)", "((%s) IS NULL)", "((%s) IS NOT FALSE)"), g.condition(depth, scope))
	case 9, 10:
		from, own := g.correlated(depth, scope)
		return fmt.Sprintf("%s (SELECT %s FROM %s)", g.of("EXISTS", "NOT EXISTS", value()+" IN", value()+" NOT IN"), g.column(own), from)
	}
	sight := scope
	if g.oneIn(2) {
		sight = nil
	}
	if g.oneIn(3) {
		return fmt.Sprintf("(%s, %s) %s (SELECT a, b FROM (%s) s)", value(), value(), g.of("IN", "NOT IN"), g.query(depth-1, sight))
	}
	return fmt.Sprintf("%s %s (SELECT a FROM (%s) s)", value(), g.of("IN", "NOT IN", "< ANY", ">= ALL"), g.query(depth-1, sight))
}

func (g *generator) aggregate(own []string) string {
	call := fmt.Sprintf("%s(%s%s)", g.of("count", "sum", "min", "max"), g.of("", "", "DISTINCT "), g.column(own))
	switch g.IntN(8) {
	case 0:
		call += " FILTER (WHERE " + g.condition(0, own) + ")"
	case 1:
		column := g.column(own)
		call = fmt.Sprintf("(array_agg(%s ORDER BY %s %s))[2]", column, column, g.direction())
	case 2:
		call = fmt.Sprintf("count(%s)", g.of("*", "1"))
	}
	return "(" + call + ")::int"
}

// window writes a call whose values, beside a and b, don't depend on the order of ties.
func (g *generator) window(a, b string) string {
	over := g.of("", "PARTITION BY "+a) + " ORDER BY " + b + " " + g.direction()
	if g.oneIn(4) {
		return fmt.Sprintf("(%s OVER (%s, %s))::int", g.of("rank()", "dense_rank()", "row_number()", "ntile(3)", "lag("+a+")", "lead("+b+", 2, 9)",
			"100 * cume_dist()", "100 * percent_rank()"), over, a)
	}
	unit, call := g.of("ROWS", "RANGE", "GROUPS"), g.of("sum("+a+")", "count(*)", "min("+a+")", "sum("+b+") FILTER (WHERE "+a+" > 1)")
	if unit == "ROWS" {
		over += ", " + a
		call = g.of(call, "first_value("+a+")", "last_value("+b+")", "nth_value("+a+", 2)")
	}
	far := g.of("1", "2", "40", "170")
	edges := []string{"UNBOUNDED PRECEDING", far + " PRECEDING", "1 PRECEDING", "CURRENT ROW", "1 FOLLOWING", far + " FOLLOWING", "UNBOUNDED FOLLOWING"}
	start := g.IntN(len(edges) - 1)
	exclude := g.of("", "", "EXCLUDE CURRENT ROW", "EXCLUDE GROUP", "EXCLUDE TIES")
	if strings.Contains(call, "_value") && exclude == "EXCLUDE TIES" {
		exclude = "" // PostgreSQL then counts the current row even when it lies outside the frame
	}
	return fmt.Sprintf("(%s OVER (%s %s BETWEEN %s AND %s %s))::int", call, over, unit, edges[start], g.of(edges[max(start, 1):]...), exclude)
}

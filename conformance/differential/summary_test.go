package differential

import (
	"fmt"
	"slices"
	"strings"
)

// grouping returns the GROUP BY and HAVING clauses, and what can be used after them.
func (g *generator) grouping(types []string, rows scope) (groups scope, clauses string) {
	var keys []term
	for range g.IntN(3) {
		// A constant would be read as a position.
		key := pick(g, rows.terms...)
		if wanted := g.leaf(pick(g, types...), rows); !strings.HasPrefix(wanted.sql, "(") {
			key = wanted
		}
		if key.typ == "int4" && g.oneIn(3) {
			key.sql = "(" + key.sql + " % 2)"
		}
		keys = append(keys, key)
	}
	groups.terms = slices.Clone(keys)
	for _, typ := range append([]string{"int8"}, types...) {
		groups.terms = append(groups.terms, term{sql: "(" + g.aggregate(typ, rows) + ")", typ: typ})
	}
	if len(keys) > 0 {
		clauses = " GROUP BY " + fmt.Sprintf(pick(g, "%s", "%s", "%s", "%s", "%s", "ROLLUP (%s)", "CUBE (%s)"), sqlOf(keys))
	}
	if len(keys) == 0 || g.oneIn(3) {
		clauses += " HAVING " + pick(g, "count(*) >= 0", "count(*) > 1", "count(*) = 1 OR "+g.expression("bool", groups, 1).sql)
	}
	return groups, clauses
}

func (g *generator) filter(rows scope) string {
	if g.oneIn(4) {
		return " FILTER (WHERE " + g.expression("bool", rows, 1).sql + ")"
	}
	return ""
}

func (g *generator) aggregate(typ string, rows scope) string {
	argument := func(typ string) string { return g.expression(typ, rows, g.IntN(2)).sql }
	inOrder := func(typ string) string {
		x := argument(typ)
		return pick(g, "", "DISTINCT ") + x + " ORDER BY " + x + g.direction()
	}
	forms := g.items[typ+" aggregate"]
	switch {
	case forms != nil && !g.oneIn(4):
		form := pick(g, forms...)
		call := g.expand(form, g.anyType(), rows, 2).sql
		if isBareCall(form) {
			call += g.filter(rows)
		}
		return call
	case typ[0] == '_':
		return "array_agg(" + inOrder(typ[1:]) + ")" + g.filter(rows)
	case typ == "jsonb":
		return "jsonb_agg(" + inOrder(pick(g, "int4", "text", "jsonb")) + ")" + g.filter(rows)
	case typ == "text" && g.oneIn(2):
		return "string_agg(" + strings.Replace(inOrder("text"), " ORDER BY ", ", ',' ORDER BY ", 1) + ")" + g.filter(rows)
	}
	function := pick(g, "mode()", "percentile_disc(0.5)", "percentile_disc(0.9)")
	if typ == "float8" {
		function = pick(g, "percentile_cont(0.5)", "percentile_cont(0.25)")
	}
	return function + " WITHIN GROUP (ORDER BY " + argument(typ) + pick(g, "", " DESC") + ")" + g.filter(rows)
}

// isBareCall reports whether a form is one call, which FILTER and OVER can follow.
func isBareCall(form string) bool { return strings.Count(form, "(") == 1 }

// window returns a call of a window function.
func (g *generator) window(typ string, rows scope) string {
	partition := ""
	if g.oneIn(2) {
		partition = "PARTITION BY " + g.leaf(pick(g, "bool", "int2", g.anyType()), rows).sql + " "
	}
	key := pick(g, rows.terms...)
	peers := "ORDER BY " + key.sql + g.direction()
	total := peers + ", " + sqlOf(rows.terms)
	over := func(order string) string { return " OVER (" + partition + order + ")" }
	x := g.expression(typ, rows, g.IntN(2)).sql
	forms := g.items[typ+" aggregate"]
	switch {
	case typ == "int8" && g.oneIn(2):
		return pick(g, "row_number()"+over(total), "rank()"+over(peers), "dense_rank()"+over(peers))
	case typ == "float8" && g.oneIn(4):
		return "floor(8 * " + pick(g, "percent_rank()", "cume_dist()") + over(peers) + ")"
	case typ == "int4" && g.oneIn(6):
		return "ntile(3)" + over(total)
	case forms != nil && !g.oneIn(3):
		if form := pick(g, forms...); isBareCall(form) && !strings.Contains(form, "DISTINCT") {
			call := g.expand(form, g.anyType(), rows, 1).sql + g.filter(rows)
			return call + over(pick(g, "", peers, total+g.frame("ROWS", "1", "2"), peers+g.frame("GROUPS", "1", "2"), peers+g.rangeFrame(key.typ)))
		}
	}
	if g.oneIn(2) {
		return pick(g, "lag(", "lead(") + x + pick(g, "", ", 2", ", 1, "+g.leaf(typ, rows).sql) + ")" + over(total)
	}
	// With EXCLUDE TIES, PostgreSQL 15 gets these wrong if the frame leaves out the current row.
	frame := strings.TrimSuffix(g.frame("ROWS", "1", "2"), " EXCLUDE TIES")
	return pick(g, "first_value("+x+")", "last_value("+x+")", "nth_value("+x+", 2)") + over(total+pick(g, "", frame))
}

func (g *generator) rangeFrame(keyType string) string {
	switch keyType {
	case "int2", "int4", "int8", "float8", "numeric":
		return g.frame("RANGE", "1", "2")
	case "date", "timestamp", "timestamptz", "interval":
		return g.frame("RANGE", "'1 hour'::interval", "'10 days'::interval")
	}
	return " RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING"
}

func (g *generator) frame(unit, near, far string) string {
	edges := []string{"UNBOUNDED PRECEDING", far + " PRECEDING", near + " PRECEDING", "CURRENT ROW", near + " FOLLOWING", far + " FOLLOWING", "UNBOUNDED FOLLOWING"}
	start := g.IntN(len(edges) - 1)
	end := max(start, 1) + g.IntN(len(edges)-max(start, 1))
	exclusion := pick(g, "", "", "", "", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES")
	return fmt.Sprintf(" %s BETWEEN %s AND %s%s", unit, edges[start], edges[end], exclusion)
}

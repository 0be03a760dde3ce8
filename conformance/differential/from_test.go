package differential

import (
	"fmt"
	"slices"
	"strings"
)

// from returns a FROM list, the WITH clause that it needs, and its columns.
func (g *generator) from(outer scope) (with, sql string, columns []term) {
	var definitions []string
	sql, columns = g.source(outer, nil, &definitions)
	for range pick(g, 0, 0, 0, 1, 1, min(outer.subqueries, 1)+1) {
		join := pick(g, "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "CROSS JOIN")
		var visible []term
		if join != "RIGHT JOIN" && join != "FULL JOIN" && g.oneIn(2) {
			visible = columns
		}
		right, added := g.source(outer, visible, &definitions)
		sql += " " + join + " " + right
		both, on := scope{terms: slices.Concat(columns, added)}, g.equality(columns, added)
		switch {
		case join == "CROSS JOIN":
		case join == "FULL JOIN" || g.oneIn(2):
			sql += " ON " + on
		default:
			sql += " ON " + pick(g, on+" AND ", "") + g.expression("bool", both, 1).sql
		}
		columns = both.terms
	}
	if len(definitions) > 0 {
		with = "WITH RECURSIVE " + strings.Join(definitions, ", ") + " "
	}
	return with, sql, columns
}

func columnName(typ string) string { return "c_" + typ }

// source returns one item of FROM, which may refer to the columns on its left.
func (g *generator) source(outer scope, left []term, definitions *[]string) (string, []term) {
	alias, types := g.alias(), g.someTypes()
	inner := scope{terms: slices.Concat(left, outer.terms), subqueries: outer.subqueries - 1}
	lateral := ""
	if left != nil {
		lateral = "LATERAL "
	}
	var sql string
	switch choice := g.IntN(16); {
	case g.firstSource != "" && choice > 2:
		sql, g.firstSource = g.firstSource, ""
		return sql + " " + alias, g.tableColumns(alias, g.comparable)
	case choice < 3 && outer.subqueries > 0:
		sql, _ = g.query(types, inner)
		sql = lateral + "(" + sql + ")"
	case choice == 3 && outer.subqueries > 0:
		body, _ := g.query(types, scope{terms: outer.terms, subqueries: inner.subqueries})
		sql = "w_" + alias
		*definitions = append(*definitions, sql+" AS "+pick(g, "", "MATERIALIZED ")+"("+body+")")
	case choice == 4:
		rows := make([]string, 1+g.IntN(3))
		for i := range rows {
			rows[i] = "(" + sqlOf(g.expressions(types, scope{terms: inner.terms})) + ")"
		}
		sql = lateral + "(VALUES " + strings.Join(rows, ", ") + ")"
	case choice == 5:
		function := pick(g, setFunctions...)
		sql, types = g.expand(function.sql, "int4", scope{terms: inner.terms}, 1).sql, strings.Fields(function.typ)
	case choice == 6 && g.oneIn(2):
		sql, types = "w_"+alias, []string{"int4"}
		*definitions = append(*definitions, fmt.Sprintf("%s(n) AS (SELECT c_int4 FROM few UNION%s SELECT n + 2 FROM %[1]s WHERE n < 4)", sql, pick(g, "", " ALL")))
	case choice == 7:
		join := pick(g, "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")
		return fmt.Sprintf("(few %s some_rows USING (c_int4)) %s", join, alias), []term{{sql: alias + ".c_int4", typ: "int4"}}
	default:
		return pick(g, "few", "few", "some_rows", "some_rows", "readings") + " " + alias, g.tableColumns(alias, g.comparable)
	}
	columns, names := make([]term, len(types)), make([]string, len(types))
	for i, typ := range types {
		names[i] = string(rune('a' + i))
		columns[i] = term{sql: alias + "." + names[i], typ: typ}
	}
	return fmt.Sprintf("%s %s(%s)", sql, alias, strings.Join(names, ", ")), columns
}

func (g *generator) tableColumns(alias string, types []string) []term {
	columns := []term{{sql: alias + ".id", typ: "int4"}, {sql: alias + ".ts", typ: "timestamptz"}}
	for _, typ := range types {
		columns = append(columns, term{sql: alias + "." + columnName(typ), typ: typ})
	}
	return columns
}

// setFunctions gives each call with the types of its columns.
var setFunctions = []term{
	{sql: "generate_series(1, $int4 % 4)", typ: "int4"},
	{sql: "generate_series($timestamptz, '2024-03-11', '1 mon')", typ: "timestamptz"},
	{sql: "unnest($_int4)", typ: "int4"},
	{sql: "unnest($_text) WITH ORDINALITY", typ: "text int8"},
	{sql: "unnest($_int4, $_text)", typ: "int4 text"},
	{sql: "regexp_split_to_table($text, 'b')", typ: "text"},
	{sql: "jsonb_array_elements('[]' || $jsonb)", typ: "jsonb"},
	{sql: "jsonb_each(jsonb_build_object('k', $int4, 'j', $jsonb))", typ: "text jsonb"},
}

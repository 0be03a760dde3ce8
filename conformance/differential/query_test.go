package differential

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Every generated query has just one right answer as a bag: whatever depends on an order, such
// as LIMIT, DISTINCT ON or a frame of rows, gets one in which only identical rows tie.

func sqlOf(terms []term) string {
	list := make([]string, len(terms))
	for i, t := range terms {
		list[i] = t.sql
	}
	return strings.Join(list, ", ")
}

func (g *generator) alias() string {
	g.aliases++
	return "r" + strconv.Itoa(g.aliases)
}

func (g *generator) someTypes() []string {
	list := make([]string, 1+g.IntN(3))
	for i := range list {
		list[i] = g.anyType()
	}
	return list
}

func (g *generator) expressions(types []string, s scope) []term {
	terms := make([]term, len(types))
	for i, typ := range types {
		terms[i] = g.expression(typ, s, pick(g, 0, 0, 1, 1, 2))
	}
	return terms
}

func (g *generator) direction() string {
	return pick(g, "", "", " DESC", " NULLS FIRST", " DESC NULLS LAST")
}

func (g *generator) orderByAll(columns int) string {
	keys := make([]string, columns)
	for i := range keys {
		keys[i] = strconv.Itoa(i+1) + g.direction()
	}
	return " ORDER BY " + strings.Join(keys, ", ")
}

// query returns a query with columns of the given types, and whether its rows have an order.
// It may refer to outer's terms, and nests no deeper than outer allows.
func (g *generator) query(types []string, outer scope) (sql string, ordered bool) {
	inner := scope{terms: outer.terms, subqueries: outer.subqueries - 1}
	switch {
	case outer.subqueries > 0 && g.oneIn(7):
		left, _ := g.query(types, inner)
		right, _ := g.query(types, inner)
		sql = fmt.Sprintf("(%s) %s%s (%s)", left, pick(g, "UNION", "INTERSECT", "EXCEPT"), pick(g, "", " ALL"), right)
	case g.oneIn(14):
		sql, ordered = g.selection("DISTINCT ON (1) ", types, outer), true
	default:
		sql = g.selection(pick(g, "", "", "", "", "DISTINCT "), types, outer)
	}
	if ordered || g.oneIn(3) {
		limit := pick(g, "", "", " LIMIT 3", " LIMIT 1", " LIMIT 4 OFFSET 2", " OFFSET 1", " FETCH FIRST 2 ROWS WITH TIES")
		return sql + g.orderByAll(len(types)) + limit, true
	}
	return sql, false
}

func (g *generator) selection(modifier string, types []string, outer scope) string {
	with, from, local := g.from(outer)
	rows := scope{terms: slices.Concat(local, local, outer.terms), subqueries: outer.subqueries}
	tail := " FROM " + from
	if g.oneIn(2) {
		tail += " WHERE " + g.condition(local, rows)
	}
	// Aggregates see only this level's columns, lest they belong to an outer one.
	own := scope{terms: local}
	if g.oneIn(3) {
		var clauses string
		rows, clauses = g.grouping(types, own)
		tail, own = tail+clauses, scope{terms: rows.terms[:len(rows.terms):len(rows.terms)]}
	}
	outputs := g.expressions(types, rows)
	if g.oneIn(4) {
		for i, typ := range types {
			// Two windows that number identical rows could pair them up either way.
			if call := g.window(typ, own); i == 0 || !strings.Contains(call, sqlOf(own.terms)) {
				outputs[i].sql = call
			}
		}
	}
	return with + "SELECT " + modifier + sqlOf(outputs) + tail
}

// condition is often an equality between a local column and another, as joins and correlations are.
func (g *generator) condition(local []term, s scope) string {
	general := g.expression("bool", s, 1+g.IntN(2)).sql
	if g.oneIn(2) {
		return general
	}
	equality := g.equality(local, s.terms[len(s.terms)/2:])
	return pick(g, equality, equality, equality+" AND "+general, equality+" OR "+general)
}

// equality equates a term from each side, of one type if it can find them.
func (g *generator) equality(left, right []term) string {
	wanted := g.anyType()
	var pairs, favoured []string
	for _, a := range left {
		for _, b := range right {
			if a.typ == b.typ {
				if pairs = append(pairs, a.sql+" = "+b.sql); a.typ == wanted {
					favoured = append(favoured, a.sql+" = "+b.sql)
				}
			}
		}
	}
	switch {
	case favoured != nil:
		return pick(g, favoured...)
	case pairs != nil:
		return pick(g, pairs...)
	}
	return "(" + pick(g, left...).sql + " IS NULL) = (" + pick(g, right...).sql + " IS NULL)"
}

func (g *generator) subquery(typ string, s scope) string {
	s.subqueries--
	over := func(types ...string) string {
		sql, _ := g.query(types, s)
		return "(" + sql + ")"
	}
	compared, not := g.anyType(), pick(g, "", "NOT ")
	switch {
	case typ == "bool" && g.oneIn(3):
		return not + "EXISTS " + over(compared)
	case typ == "bool" && g.oneIn(6):
		return fmt.Sprintf("(%s) %sIN %s", sqlOf(g.expressions([]string{compared, "int4"}, s)), not, over(compared, "int4"))
	case typ == "bool":
		return g.leaf(compared, s).sql + " " + pick(g, not+"IN", not+"IN", "< ANY", ">= ALL", "<> ANY", "= ALL") + " " + over(compared)
	case typ[0] == '_' && g.oneIn(2):
		return "ARRAY(" + g.selection("", []string{typ[1:]}, s) + g.orderByAll(1) + ")"
	case g.items[typ+" aggregate"] != nil && g.oneIn(2):
		with, from, local := g.from(s)
		where := g.condition(local, scope{terms: slices.Concat(local, s.terms)})
		return with + "SELECT " + g.aggregate(typ, scope{terms: local}) + " FROM " + from + " WHERE " + where
	}
	return g.selection("", []string{typ}, s) + g.orderByAll(1) + " LIMIT 1"
}

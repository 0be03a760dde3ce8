package everyworld

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lacuna/conformance/internal/dice"
)

// relation makes a query with no ORDER BY. outer is the columns of the queries
// around it, and want the kinds of its own, or nil for any.
func (g *generator) relation(d *dice.Dice, depth int, outer []column, want []kind) relation {
	if want == nil {
		for range dice.Pick(d, 1, 2, 2, 3) {
			want = append(want, []kind{whole, moment, other}[d.Weighted(84, 11, 5)])
		}
	}
	switch d.Weighted(44, 17, 16, 8, 6, dice.Only(depth > 0, 12)) {
	case 0:
		return g.plainSelect(d.Part(), depth, outer, want, "")
	case 1:
		return g.groupedSelect(d.Part(), depth, outer, want, false)
	case 2:
		return g.groupedSelect(d.Part(), depth, outer, want, true)
	case 3:
		g.note("DISTINCT")
		return g.plainSelect(d.Part(), depth, outer, want, "DISTINCT ")
	case 4:
		return g.channelSelect(d.Part(), want)
	}
	operator := dice.Pick(d, "UNION ALL", "UNION", "EXCEPT", "INTERSECT", "EXCEPT ALL", "INTERSECT ALL")
	g.note(operator)
	want = slices.Clone(want)
	for i := range want {
		if want[i] == other { // both sides must agree on a type
			want[i] = whole
		}
	}
	left, right := g.relation(d.Part(), depth-1, outer, want), g.relation(d.Part(), depth-1, outer, want)
	for i := range left.columns {
		left.columns[i] = term{kind: max(left.columns[i].kind, right.columns[i].kind)}
	}
	return relation{sql: fmt.Sprintf("(%s) %s (%s)", left.sql, operator, right.sql), columns: left.columns}
}

func selectList(columns []term) string {
	items := make([]string, len(columns))
	for i, c := range columns {
		items[i] = fmt.Sprintf("%s AS c%d", c.sql, i+1)
	}
	return strings.Join(items, ", ")
}

func (g *generator) plainSelect(d *dice.Dice, depth int, outer []column, want []kind, distinct string) relation {
	from, in := g.fromWhere(d.Part(), depth, outer)
	var columns []term
	for _, k := range want {
		columns = append(columns, g.value(d.Part(), k, in, d.Weighted(65, 27, 8)))
	}
	g.printsSubquery = g.printsSubquery || strings.Contains(selectList(columns), "SELECT")
	return relation{sql: "SELECT " + distinct + selectList(columns) + from, columns: columns}
}

// rollupKeys wraps each key in a COALESCE of itself. ROLLUP treats equal expressions as one key, and
// v and locf(v) are equal only in the oracle's text. So keys that differ get different numbers of arguments.
func rollupKeys(keys []term) []term {
	wrapped := slices.Clone(keys)
	for i, key := range keys {
		first := slices.IndexFunc(keys, func(other term) bool { return other.sql == key.sql })
		wrapped[i].sql = "coalesce(" + key.sql + strings.Repeat(", "+key.sql, first+1) + ")"
	}
	return wrapped
}

func (g *generator) groupedSelect(d *dice.Dice, depth int, outer []column, want []kind, keyed bool) relation {
	from, in := g.fromWhere(d.Part(), depth, outer)
	// An aggregate or key of outer columns alone would belong to the outer query.
	rows := sight{own: in.own}
	var keys []term
	for i := range dice.Only(keyed, dice.Pick(d, 1, 1, 1, 2)) {
		k := whole
		if i < len(want) {
			k = want[i]
		}
		keys = append(keys, g.groupKey(d.Part(), k, rows))
	}
	// PostgreSQL 15 takes a key that is constant, or equals a constant, to be so in the
	// total's row too, and then sorts it wrongly. So such keys are left out, or hidden from it.
	rollup := keyed && d.Chance(6) && !slices.ContainsFunc(keys, func(key term) bool { return !columnName.MatchString(key.sql) })
	if rollup {
		keys = rollupKeys(keys)
	}
	var columns []term
	for i, k := range want {
		if item := d.Part(); i < len(keys) && (i == 0 && len(want) > 1 || !item.Chance(50)) {
			columns = append(columns, keys[i])
		} else {
			columns = append(columns, g.aggregated(item, k, rows))
		}
	}
	sql := "SELECT " + selectList(columns) + from
	if keyed {
		list := joined(keys, ", ", func(key term) string { return key.sql })
		if rollup {
			g.note("ROLLUP")
			list, g.mayRefuse = "ROLLUP ("+list+")", true
			for i := range columns {
				columns[i].sure = false
			}
		}
		sql += " GROUP BY " + list
	}
	if having := d.Part(); having.Chance(25) {
		g.note("HAVING")
		sql += fmt.Sprintf(" HAVING %s %s %s", g.aggregated(having.Part(), whole, rows).sql, comparison(having), g.constant(having, whole).sql)
	}
	return relation{sql: sql, columns: columns}
}

var columnName = regexp.MustCompile(`\br\d+\.`)

func (g *generator) groupKey(d *dice.Dice, k kind, rows sight) term {
	key := g.ownValue(d.Part(), k, rows, d.Weighted(80, 20))
	if sure := slices.IndexFunc(rows.own, func(c column) bool { return c.sure && c.kind == k }); sure >= 0 && !d.Chance(55) {
		key = g.take(rows.own[sure])
	}
	if key.sure {
		g.note("GROUP BY known")
	} else {
		g.note("GROUP BY unknown")
	}
	return key
}

// fromWhere makes the FROM and WHERE clauses, and returns what they bring into sight.
func (g *generator) fromWhere(d *dice.Dice, depth int, outer []column) (string, sight) {
	from, own := g.fromItem(d.Part(), depth, outer)
	for range d.Weighted(72, dice.Only(depth > 0, 26), dice.Only(depth > 1, 2)) {
		from, own = g.join(d.Part(), depth, from, own, outer)
	}
	in := sight{own: own, outer: outer, depth: depth}
	var conditions []string
	if link := d.Part(); len(outer) > 0 && !link.Chance(35) {
		g.note("correlation")
		conditions = append(conditions, g.link(link, own, outer, false))
	}
	if where := d.Part(); where.Chance(dice.Only(depth > 0, 25) + 45) {
		conditions = append(conditions, g.condition(where.Part(), in, where.Weighted(55, 35, 10)))
	}
	if len(conditions) > 0 {
		from += " WHERE " + strings.Join(conditions, " AND ")
	}
	return " FROM " + from, in
}

func (g *generator) join(d *dice.Dice, depth int, left string, own, outer []column) (string, []column) {
	if near := d.Part(); near.Chance(12) && len(ofKind(own, whole)) > 0 && len(ofKind(own, moment)) > 0 {
		return g.asOfJoin(near, left, own)
	}
	how := []string{"JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "CROSS JOIN"}[d.Weighted(42, 30, 7, 14, 7)]
	var right string
	var more []column
	if item := d.Part(); depth > 0 && how != "RIGHT JOIN" && how != "FULL JOIN" && item.Chance(10) {
		g.note("LATERAL")
		right, more = g.derived(item, depth, slices.Concat(own, outer))
		right = "LATERAL " + right
	} else {
		right, more = g.fromItem(item, depth-1, outer)
	}
	sql := left + " " + how + " " + right
	if how != "CROSS JOIN" {
		// PostgreSQL takes a FULL JOIN only on an equality.
		if sql += " ON " + g.link(d.Part(), more, own, how == "FULL JOIN"); d.Chance(25) {
			sql += " AND " + g.condition(d.Part(), sight{own: slices.Concat(own, more)}, 0)
		}
	}
	if how == "JOIN" || how == "CROSS JOIN" {
		g.note("join")
	} else {
		g.note("outer join")
	}
	return sql, slices.Concat(padded(own, how == "RIGHT JOIN" || how == "FULL JOIN"), padded(more, how == "LEFT JOIN" || how == "FULL JOIN"))
}

func padded(columns []column, pad bool) []column {
	columns = slices.Clone(columns)
	for i := range dice.Only(pad, len(columns)) {
		columns[i].padded, columns[i].sure = true, false
	}
	return columns
}

// link compares a column of one side with a column of the other, most often their keys.
func (g *generator) link(d *dice.Dice, left, right []column, equality bool) string {
	k := []kind{whole, moment}[d.Weighted(88, 12)]
	l, r := ofKind(left, k), ofKind(right, k)
	if len(l) == 0 || len(r) == 0 {
		return "true"
	}
	if !d.Chance(55) {
		return g.take(l[0]).sql + " = " + g.take(r[0]).sql
	}
	operator := "="
	if !equality && d.Chance(35) {
		operator = comparison(d)
	}
	return g.take(dice.Pick(d, l...)).sql + " " + operator + " " + g.take(dice.Pick(d, r...)).sql
}

func (g *generator) fromItem(d *dice.Dice, depth int, outer []column) (string, []column) {
	switch source := d.Weighted(46, 24, 14, dice.Only(depth > 0, 34), dice.Only(len(g.ctes) > 0, 70)); source {
	case 2:
		name := g.alias()
		return "t " + name, []column{{term: term{sql: name + ".k", sure: true}}, {term: term{sql: name + ".x", sure: true}}}
	case 3:
		return g.derived(d.Part(), depth, outer)
	case 4:
		name, cte := g.alias(), dice.Pick(d, g.ctes...)
		return cte.name + " " + name, outputs(name, cte.columns)
	default:
		return g.streamItem(source)
	}
}

// streamItem returns a stream's columns: k, v, w, ts, and n if it has one.
func (g *generator) streamItem(index int) (string, []column) {
	s, use, name := &g.archive.streams[index], &g.uses[index], g.alias()
	use.read = true
	own := func(t term, measure int) column {
		t.sql = name + "." + t.sql
		return column{term: t, stream: s, use: use, measure: measure}
	}
	columns := []column{own(term{sql: "k", sure: true}, -1)}
	for i, m := range s.measures {
		columns = append(columns, own(term{sql: m.name, kind: kind(dice.Only(m.sqlType != "int", int(fraction)))}, i))
	}
	columns = append(columns, own(term{sql: "ts", kind: moment, sure: s.timesKnown()}, -1))
	if s.sequenced {
		columns = append(columns, own(term{sql: "n"}, -1))
	}
	return s.name + " " + name, columns
}

func (g *generator) derived(d *dice.Dice, depth int, outer []column) (string, []column) {
	switch special := d.Part(); special.Weighted(94, 3, 3) {
	case 1:
		return g.gapfill(special)
	case 2:
		return g.steps(special)
	}
	g.note("derived table")
	inner := g.relation(d.Part(), depth-1, outer, nil)
	switch d.Weighted(72, 21, dice.Only(len(outer) == 0, 3), 4) {
	case 1:
		g.note("inner LIMIT")
		order, _ := g.orderAndLimit(d.Part(), inner.columns)
		inner.sql += order
	case 2:
		g.note("nested history")
		inner.sql, g.mayRefuse = inner.sql+either(" "+g.window.clause, ""), true
	case 3:
		g.note("DISTINCT ON")
		order := "1"
		for i := range inner.columns[1:] {
			order += fmt.Sprint(", ", i+2, dice.Pick(d, "", " DESC"))
		}
		inner.sql, g.mayRefuse = fmt.Sprintf("SELECT DISTINCT ON (c1) * FROM (%s) %s ORDER BY %s", inner.sql, g.alias(), order), true
	}
	name := g.alias()
	return "(" + inner.sql + ") " + name, outputs(name, inner.columns)
}

func outputs(name string, terms []term) (columns []column) {
	for i, t := range terms {
		t.sql = fmt.Sprintf("%s.c%d", name, i+1)
		columns = append(columns, column{term: t})
	}
	return columns
}

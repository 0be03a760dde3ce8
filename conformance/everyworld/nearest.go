package everyworld

import (
	"fmt"
	"slices"

	"lacuna/conformance/internal/dice"
)

// asOfJoin joins a stream by its key, so that no two rows are equally near. Left has a whole number and a moment.
func (g *generator) asOfJoin(d *dice.Dice, left string, own []column) (string, []column) {
	g.note("ASOF JOIN")
	right, more := g.streamItem(d.Weighted(40, 60))
	how, op := dice.Pick(d, "JOIN", "LEFT JOIN"), dice.Pick(d, ">=", ">=", ">", "<=", "<")
	on := fmt.Sprintf("%s = %s AND %s %s %s", g.take(ofKind(own, whole)[0]).sql, more[0].sql, g.take(ofKind(own, moment)[0]).sql, op, g.take(more[3]).sql)
	if d.Chance(15) {
		on += " AND " + g.take(more[1]).sql + " " + comparison(d) + " 1"
	}
	order, alias := map[byte]string{'>': " DESC"}[op[0]], more[0].sql[:len(more[0].sql)-len(".k")]
	return left + either(fmt.Sprintf(" ASOF %s %s ON %s", how, right, on),
		fmt.Sprintf(" %s LATERAL (SELECT * FROM %s WHERE %s ORDER BY %s%s LIMIT 1) %s ON true", how, right, on, more[3].sql, order, alias),
	), slices.Concat(own, padded(more, how != "JOIN"))
}

// endsSelect asks for the first or the last of each channel's values.
func (g *generator) endsSelect(d *dice.Dice, want []kind, from string, rows sight) relation {
	g.note("first, last")
	var columns []term
	for _, k := range want {
		item := d.Part()
		x, end := g.leaf(item.Part(), k, rows), dice.Pick(item, [2]string{"first", ""}, [2]string{"last", " DESC"})
		filter := ""
		if item.Chance(15) {
			filter = " FILTER (WHERE " + g.condition(item.Part(), rows, 0) + ")"
		}
		time := rows.own[3].sql
		columns = append(columns, term{kind: x.kind, sql: either(end[0]+"(", "(array_agg(") + x.sql +
			either(", "+time, " ORDER BY "+time+end[1]) + ")" + filter + either("", ")[1]")})
	}
	return relation{sql: "SELECT " + selectList(columns) + " FROM " + from + " GROUP BY " + rows.own[0].sql, columns: columns}
}

// rankByValue numbers a stream's rows by what may be unknown.
func (g *generator) rankByValue(d *dice.Dice, x term, rows sight) string {
	g.note("rank by value")
	key, time := rows.own[0].sql, rows.own[3].sql
	over := dice.Pick(d, "", "PARTITION BY "+key) + " ORDER BY (" + x.sql + ") + 0" + dice.Pick(d, "", " DESC")
	return dice.Pick(d, "rank() OVER ("+over+")", "rank() OVER ("+over+")", "dense_rank() OVER ("+over+")", "row_number() OVER ("+over+", "+key+", "+time+")")
}

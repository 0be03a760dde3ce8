package everyworld

import (
	"fmt"
	"slices"
	"strings"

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

// unusual is an aggregate whose result is an array or an interval.
func (g *generator) unusual(d *dice.Dice, rows sight) term {
	g.note("array or interval")
	// It is written more than once, so it must be the same in both dialects.
	x := "(" + g.leaf(d.Part(), whole, rows).sql + ")::float8"
	counts := "ARRAY[count(*) FILTER (WHERE ? < 0), count(*) FILTER (WHERE ? >= 0 AND ? < 1), count(*) FILTER (WHERE ? >= 1 AND ? < 2), count(*) FILTER (WHERE ? >= 2)]"
	return term{kind: other, sql: strings.ReplaceAll(dice.Pick(d,
		either("histogram(?, 0, 2, 2)", "CASE WHEN count(?) > 0 THEN "+counts+" END"),
		dice.Pick(d, "percentile_cont", "percentile_disc")+"(ARRAY[0.25, 1, 0.5]) WITHIN GROUP (ORDER BY ?"+dice.Pick(d, ")", " DESC)"),
		"sum(CASE WHEN ? > 0 THEN interval '1 min' WHEN ? < 0 THEN interval '10s' END)",
	), "?", x)}
}

// gapfill gives each channel every bucket. No world says what a filled value is, so with one the added rows are left out.
func (g *generator) gapfill(d *dice.Dice) (string, []column) {
	g.note("gapfill")
	from, own := g.streamItem(d.Weighted(65, 35))
	key, time, value := own[0].sql, g.take(own[3]).sql, g.aggregate(d.Part(), sight{own: own})
	width, name := dice.Pick(d, "'10s'", "'5s'", "'20s'"), g.alias()
	bucket := either(fmt.Sprintf("time_bucket_gapfill(%s, %s, %s, %s)", width, time, instant(0), instant(39)), fmt.Sprintf("date_bin(%s, %s, %s)", width, time, instant(0)))
	rest := either("", fmt.Sprintf(" FULL JOIN (SELECT DISTINCT %s AS c1, c2 FROM %s, generate_series(timestamptz %s, %s, %s) c2) grid USING (c1, c2)", key, from, instant(0), instant(39), width))
	if d.Chance(30) {
		value.sql, rest, g.mayRefuse = either(dice.Pick(d, "locf", "interpolate"), "")+"("+value.sql+")", " WHERE n > 0", true
	}
	sql := fmt.Sprintf("(SELECT c1, c2, c3 FROM (SELECT %s AS c1, %s AS c2, %s AS c3, count(*) AS n FROM %s GROUP BY 1, 2) groups%s) %s", key, bucket, value.sql, from, rest, name)
	return sql, outputs(name, []term{{sure: true}, {kind: moment}, {kind: value.kind}})
}

// steps sums the differences from each reading to the next, by channel and perhaps by time.
func (g *generator) steps(d *dice.Dice) (string, []column) {
	g.note("sum of steps")
	from, own := g.streamItem(d.Weighted(50, 50))
	key, time, x := own[0].sql, g.take(own[3]).sql, g.take(own[1+d.Below(2)])
	g.mayRefuse = g.mayRefuse || !own[0].stream.timesKnown()
	rest := dice.Pick(d, "GROUP BY k", "GROUP BY k, date_bin('20s', ts, "+instant(0)+")", "WHERE ts > "+instant(15)+" GROUP BY k", "WHERE x > 0 GROUP BY k")
	name := g.alias()
	sql := fmt.Sprintf("(SELECT k AS c1, sum(step) AS c2 FROM (SELECT %[1]s AS k, %[2]s AS ts, %[3]s AS x, %[3]s - lag(%[3]s) OVER (PARTITION BY %[1]s ORDER BY %[2]s) AS step FROM %[4]s) steps %[5]s) %[6]s",
		key, time, x.sql, from, rest, name)
	return sql, outputs(name, []term{{sure: true}, {kind: x.kind}})
}

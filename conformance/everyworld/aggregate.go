package everyworld

import (
	"fmt"
	"slices"
	"strings"

	"lacuna/conformance/internal/dice"
)

// aggregated is an aggregate of the kind, or an expression over some.
func (g *generator) aggregated(d *dice.Dice, k kind, rows sight) term {
	if k == moment {
		g.note("min, max")
		return term{sql: dice.Pick(d, "max(", "min(") + g.leaf(d.Part(), moment, rows).sql + ")", kind: moment}
	}
	if list := d.Part(); k == other && list.Chance(40) {
		return g.unusual(list, rows)
	}
	if k == other && d.Chance(50) {
		g.note("other aggregate")
		return term{sql: dice.Pick(d, "bool_or(", "bool_and(") + g.condition(d.Part(), rows, 0) + ")", kind: other}
	}
	x := g.aggregate(d.Part(), rows)
	switch {
	case k == other:
		return term{sql: "(" + x.sql + " " + comparison(d) + " " + g.constant(d, whole).sql + ")", kind: other}
	case d.Chance(12):
		g.note("arithmetic")
		y := g.aggregate(d.Part(), rows)
		return term{sql: fmt.Sprintf(dice.Pick(d, "(%s - %s)", "(%s + %s)", "coalesce(%s, %s)"), x.sql, y.sql), kind: max(x.kind, y.kind)}
	}
	return x
}

func (g *generator) aggregate(d *dice.Dice, rows sight) term {
	form := d.Weighted(20, 20, 24, 11, 6, 7, 6, 3, 2, 2, 6)
	x := term{}
	if form != 0 && form != 9 {
		x = g.value(d.Part(), whole, rows, d.Weighted(80, 20))
	}
	call := func(construct, format string, k kind) term {
		g.note(construct)
		sql := strings.ReplaceAll(format, "?", x.sql)
		if filter := d.Part(); filter.Chance(15) {
			g.note("FILTER")
			sql += " FILTER (WHERE " + g.condition(filter.Part(), rows, 0) + ")"
		}
		return term{sql: sql, kind: k}
	}
	switch form {
	case 1:
		return call("sum", "sum(?)", x.kind)
	case 2:
		return call("min, max", dice.Pick(d, "max(?)", "min(?)"), x.kind)
	case 3:
		return call("avg", "avg(?)", fraction)
	case 4:
		return call("count", "count(?)", whole)
	case 5:
		return call("count(DISTINCT)", "count(DISTINCT ?)", whole)
	case 6:
		return call("percentile", dice.Pick(d, "percentile_cont(", "percentile_disc(")+dice.Pick(d, "0.5", "0.25", "1", "0")+") WITHIN GROUP (ORDER BY ?"+dice.Pick(d, ")", ")", " DESC)"), fraction)
	case 7:
		return call("other aggregate", dice.Pick(d, "var_pop((?)::numeric)", "stddev((?)::numeric)", "variance((?)::numeric)", "bit_xor((?)::int)", "mode() WITHIN GROUP (ORDER BY ?)"), fraction)
	case 8:
		return call("other aggregate", dice.Pick(d, "sum(DISTINCT ?)", "avg(DISTINCT ?)"), fraction)
	case 9:
		if c, ok := g.measureIn(d, rows); ok {
			g.note("coverage")
			return term{sql: either("coverage("+c.sql+")", "avg((NOT "+c.sql+"_missing)::int::float8)"), kind: fraction}
		}
	case 10:
		return call("bit_and, bit_or", dice.Pick(d, "bit_and", "bit_or")+dice.Pick(d, "((?)::int)", "((?)::int - 2)", "(DISTINCT (?)::int)"), whole)
	}
	return call("count", "count(*)", whole)
}

// channelSelect asks about one stream in the order of time: by window functions, or by aggregates over time.
func (g *generator) channelSelect(d *dice.Dice, want []kind) relation {
	from, own := g.streamItem(d.Weighted(65, 35))
	key, time, rows := own[0], own[3], sight{own: own}
	g.take(time)
	if ends := d.Part(); ends.Chance(20) && !slices.Contains(want, other) {
		return g.endsSelect(ends, want, from, rows)
	}
	// The oracle's rows for held values are right only if some column is an aggregate over time.
	durations := d.Chance(30) && slices.ContainsFunc(want[min(1, len(want)-1):], func(k kind) bool { return k != moment })
	var columns []term
	for i, k := range want {
		switch item := d.Part(); {
		case durations && k == moment:
			name := strings.TrimSuffix(key.sql, ".k")
			columns = append(columns, term{sql: dice.Pick(item, "min(", "max(") + time.sql + ")" + either("", " FILTER (WHERE "+name+".held = 0)"), kind: moment})
		case durations && i == 0 && len(want) > 1:
			columns = append(columns, key.term)
		case durations:
			columns = append(columns, g.duration(item, rows))
		case k == whole && (i == len(want)-1 || item.Chance(50)):
			columns = append(columns, g.windowFunction(item, rows))
		default:
			columns = append(columns, g.value(item, k, rows, 0))
		}
	}
	if durations {
		return g.overTime(d.Part(), from, columns, rows)
	}
	sql := "SELECT " + selectList(columns) + " FROM " + from
	g.mayRefuse = g.mayRefuse || !key.stream.timesKnown()
	switch where := d.Part(); where.Weighted(70, 12, 12, 6) {
	case 1:
		sql += " WHERE " + key.sql + " " + comparison(where) + " 1"
	case 2:
		sql += " WHERE " + time.sql + " " + comparison(where) + " " + g.constant(where, moment).sql
	case 3: // which rows are in a partition may then be unknown
		sql, g.mayRefuse = sql+" WHERE "+g.condition(where.Part(), rows, 0), true
	}
	return relation{sql: sql, columns: columns}
}

func (g *generator) windowFunction(d *dice.Dice, rows sight) term {
	g.note("window function")
	key, time := rows.own[0].sql, rows.own[3].sql
	over := fmt.Sprintf(dice.Pick(d, "PARTITION BY %s ORDER BY %s", "PARTITION BY %s ORDER BY %s", "PARTITION BY %s ORDER BY %s DESC", "ORDER BY %[2]s, %[1]s"), key, time)
	x := g.value(d.Part(), whole, rows, d.Weighted(85, 15))
	switch d.Weighted(30, 15, 10, 45, 25) {
	case 4:
		x.sql = g.rankByValue(d, x, rows)
	case 0:
		x.sql = fmt.Sprintf("%s(%s%s) OVER (%s)", dice.Pick(d, "lag", "lead"), x.sql, dice.Pick(d, "", "", ", 2", ", 1, 0"), over)
	case 1:
		x.sql = fmt.Sprintf("(%s - lag(%[1]s) OVER (%s))", x.sql, over)
	case 2:
		x.sql = dice.Pick(d, "row_number()", "rank()") + " OVER (" + over + ")"
	case 3:
		frame := dice.Pick(d, "", " ROWS 1 PRECEDING", " ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING", " ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING")
		call := dice.Pick(d, "sum(?)", "max(?)", "min(?)", "avg(?)", "count(?)", "first_value(?)", "last_value(?)", "bit_and((?)::int)", "bit_or((?)::int)")
		x.sql = fmt.Sprintf("%s OVER (%s%s)", strings.ReplaceAll(call, "?", x.sql), over, frame)
	}
	return x.asFraction()
}

// overTime groups a stream's channels, or the times at which they meet a condition, and perhaps by time or by a measure too.
func (g *generator) overTime(d *dice.Dice, from string, columns []term, rows sight) relation {
	key, time := rows.own[0], rows.own[3]
	// A condition that sets the time against a measure never stops changing.
	key.use.held, g.mayRefuse = true, true
	sql := "SELECT " + selectList(columns) + " FROM " + strings.Replace(from, " ", either(" ", "_held "), 1)
	if where := d.Part(); where.Chance(25) {
		sql += " WHERE " + g.condition(where.Part(), rows, 0)
	}
	sql += " GROUP BY " + key.sql
	switch d.Weighted(70, 18, 12) {
	case 1:
		sql += fmt.Sprintf(", date_bin('%ds', %s, %s)", dice.Pick(d, 20, 15, 10), time.sql, instant(0))
	case 2:
		sql += ", " + g.take(rows.own[1]).sql + dice.Pick(d, "", " > 0")
	}
	return relation{sql: sql, columns: columns}
}

// duration is an aggregate over time, of the rows of one channel. A length of time is in seconds.
func (g *generator) duration(d *dice.Dice, rows sight) term {
	name := strings.TrimSuffix(rows.own[0].sql, ".k")
	held := name + ".held = 1"
	if d.Chance(35) {
		g.note("time_avg, integral")
		x := "(" + g.value(d.Part(), whole, rows, d.Weighted(80, 20)).sql + ")::float8"
		if d.Chance(50) {
			return term{sql: either("time_avg(", "avg(") + x + either(")", ") FILTER (WHERE "+held+")"), kind: fraction}
		}
		return term{sql: either("integral(", "sum(") + x + either(", 'second')", ") FILTER (WHERE "+held+")"), kind: fraction}
	}
	holds := g.condition(d.Part(), rows, d.Weighted(80, 20))
	if d.Chance(50) {
		g.note("longest_run")
		second := fmt.Sprintf("floor(extract(epoch FROM %s.ts))::int", name)
		return term{sql: either("extract(epoch FROM longest_run(", "(runs(") + holds + either("))", ", "+second+" ORDER BY "+name+".ts) FILTER (WHERE "+held+"))[2]::numeric"), kind: fraction}
	}
	g.note("duration_where")
	return term{sql: either("extract(epoch FROM duration_where(", "count(*) FILTER (WHERE "+held+" AND (") + holds + either("))", "))::numeric"), kind: fraction}
}

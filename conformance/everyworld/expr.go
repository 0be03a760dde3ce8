package everyworld

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lacuna/conformance/internal/dice"
)

// sight is what an expression may use: columns, and subqueries nested up to depth.
type sight struct {
	own, outer []column
	depth      int
}

func (s sight) all() []column { return slices.Concat(s.own, s.outer) }

// ofKind returns the columns of a kind. Whole numbers stand for all numbers.
func ofKind(columns []column, k kind) []column {
	return slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.kind != k && (k != whole || c.kind != fraction) })
}

func comparison(d *dice.Dice) string { return dice.Pick(d, ">", "=", "<", ">=", "<=", "<>", "=") }

func (g *generator) constant(d *dice.Dice, k kind) term {
	if k == moment {
		return term{sql: "timestamptz " + instant(dice.Pick(d, 10, 0, 5, 15, 20, 25, 30)), kind: moment, sure: true}
	}
	if d.Chance(6) {
		return term{sql: dice.Pick(d, "0.5", "1.5"), kind: fraction, sure: true}
	}
	return term{sql: dice.Pick(d, "1", "0", "2", "1", "2", "3"), sure: true}
}

// leaf is a column, with a leaning to the first measure, or a constant if there is none of the kind.
func (g *generator) leaf(d *dice.Dice, k kind, in sight) term {
	columns := ofKind(in.own, k)
	if d.Chance(12) || len(columns) == 0 {
		columns = ofKind(in.all(), k)
	}
	if len(columns) == 0 {
		return g.constant(d, k)
	}
	if first := slices.IndexFunc(columns, func(c column) bool { return c.stream != nil && c.measure == 0 }); first >= 0 && !d.Chance(55) {
		return g.take(columns[first])
	}
	return g.take(dice.Pick(d, columns...))
}

// ownValue is a value that is never a bare constant, as GROUP BY needs.
func (g *generator) ownValue(d *dice.Dice, k kind, in sight, size int) term {
	value := g.value(d, k, in, size)
	if _, err := strconv.ParseFloat(value.sql, 64); err == nil || value.sql == "true" {
		value.sql = "coalesce(" + value.sql + ")"
	}
	return value
}

func (g *generator) value(d *dice.Dice, k kind, in sight, size int) term {
	switch {
	case k == other && d.Chance(50):
		g.note("CASE")
		return term{sql: fmt.Sprintf("CASE WHEN %s THEN 'high' ELSE 'low' END", g.condition(d.Part(), in, 0)), kind: other}
	case k == other:
		return term{sql: g.condition(d.Part(), in, size), kind: other}
	case k == moment:
		return g.moment(d, in, size)
	case size == 0:
		return g.leaf(d, k, in)
	}
	return g.number(d, in, size)
}

func (g *generator) moment(d *dice.Dice, in sight, size int) term {
	t := g.leaf(d.Part(), moment, in)
	switch d.Weighted(1, dice.Only(size > 0, 6), dice.Only(size > 0, 3)) {
	case 1:
		g.note("time_bucket")
		t.sql = either("time_bucket", "date_bin") + "('20s', " + t.sql +
			dice.Pick(d, either(")", ", '2000-01-03')"), either(`, "offset" => '5s')`, ", '2000-01-03 00:00:05')"), either(", 'UTC', origin => ", ", ")+"'2030-01-01 00:00:10Z')")
	case 2:
		t.sql = "(" + t.sql + dice.Pick(d, " + ", " - ") + "interval '10s')"
	}
	return t
}

func (g *generator) number(d *dice.Dice, in sight, size int) term {
	form := d.Weighted(4, 30, 8, 14, 22, dice.Only(in.depth > 0, 40), 8)
	if form == 5 {
		return g.scalarSubquery(d.Part(), in)
	}
	x := g.value(d.Part(), whole, in, size-1)
	operand := func() term {
		if part := d.Part(); part.Chance(50) {
			return g.value(part.Part(), whole, in, size-1)
		}
		return g.constant(d, whole)
	}
	combine := func(construct, format string) term {
		g.note(construct)
		y := operand()
		return term{sql: fmt.Sprintf(format, x.sql, y.sql), kind: max(x.kind, y.kind)}
	}
	switch form {
	case 1:
		return combine("arithmetic", dice.Pick(d, "(%s + %s)", "(%s - %s)", "(%s * %s)"))
	case 2:
		// Only whole numbers divide exactly alike whatever the order of a sum.
		return combine("arithmetic", dice.Pick(d, "(%s::int / nullif(%s::int, 0))", "(%s::int %% nullif(%s::int, 0))", "(%s / 2 + %s)"))
	case 3:
		when := strings.ReplaceAll(g.condition(d.Part(), in, size-1), "%", "%%")
		return combine("CASE", "CASE WHEN "+when+dice.Pick(d, " THEN %s ELSE %s END", " THEN %s + %s END"))
	case 4:
		return combine("function", dice.Pick(d, "coalesce(%s, %s)", "nullif(%s, %s)", "greatest(%s, %s)", "least(%s, %s)", "abs(%s - %s)",
			"sign(%s - %s)", "floor(%s / 2.0 + %s)", "round(%s * 0.75 - %s)", "(-%s * %s)::int", "sqrt(abs(%s + %s)::float8)::int")).asFraction()
	case 6:
		return g.estimate(d, in, x)
	}
	return x
}

func (t term) asFraction() term { return term{sql: t.sql, kind: fraction} }

// measureIn returns one of the streams' own measures that no outer join pads.
func (g *generator) measureIn(d *dice.Dice, in sight) (column, bool) {
	measures := slices.DeleteFunc(slices.Clone(in.own), func(c column) bool { return c.stream == nil || c.measure < 0 || c.padded })
	if len(measures) == 0 {
		return column{}, false
	}
	c := dice.Pick(d, measures...)
	g.take(c)
	return c, true
}

// estimate is a measure printed another way, which in any one world is just the measure.
func (g *generator) estimate(d *dice.Dice, in sight, otherwise term) term {
	c, ok := g.measureIn(d, in)
	if !ok {
		return otherwise
	}
	g.note("locf, interpolate")
	return term{sql: either(dice.Pick(d, "locf", "interpolate")+"("+c.sql+dice.Pick(d, ")", ", '10s')"), c.sql), kind: c.kind}
}

func (g *generator) condition(d *dice.Dice, in sight, size int) string {
	form := d.Weighted(40, 16, 5, 6, 6, 5, 3, dice.Only(size > 0, 70), dice.Only(in.depth > 0, 60))
	x := func() string { return g.value(d.Part(), whole, in, max(0, size-d.Below(2))).sql }
	constant := func() string { return g.constant(d, whole).sql }
	switch form {
	case 0:
		return "(" + x() + " " + comparison(d) + " " + constant() + ")"
	case 1:
		return "(" + x() + " " + dice.Pick(d, comparison(d), comparison(d), comparison(d), "IS DISTINCT FROM") + " " + x() + ")"
	case 2:
		return "(" + g.moment(d.Part(), in, size).sql + " " + comparison(d) + " " + g.constant(d, moment).sql + ")"
	case 3:
		g.note("IN list")
		return "(" + x() + dice.Pick(d, " IN (", " NOT IN (") + constant() + ", " + dice.Pick(d, constant(), constant(), constant(), "NULL") + "))"
	case 4:
		g.note("IS NULL")
		return "(" + x() + dice.Pick(d, " IS NULL)", " IS NOT NULL)")
	case 5:
		return "(" + x() + dice.Pick(d, " BETWEEN ", " NOT BETWEEN ") + constant() + " AND " + constant() + ")"
	case 6:
		return g.archiveCondition(d, in)
	case 8:
		return g.subqueryCondition(d.Part(), in)
	}
	g.note("AND, OR, NOT")
	first := g.condition(d.Part(), in, size-1)
	switch d.Weighted(40, 40, 14, 6) {
	case 0:
		return "(" + first + " AND " + g.condition(d.Part(), in, size-1) + ")"
	case 1:
		return "(" + first + " OR " + g.condition(d.Part(), in, size-1) + ")"
	case 2:
		return "(NOT " + first + ")"
	}
	return "(" + first + dice.Pick(d, " IS NOT TRUE)", " IS FALSE)", " IS UNKNOWN)")
}

// archiveCondition uses the functions that are the same in every world.
func (g *generator) archiveCondition(d *dice.Dice, in sight) string {
	c, ok := g.measureIn(d, in)
	switch {
	case !ok:
		return "true"
	case d.Chance(30):
		g.note("lower_bound, upper_bound")
		return either(fmt.Sprintf(dice.Pick(d, "(lower_bound(%s) <= %[1]s)", "(upper_bound(%s) >= %[1]s)"), c.sql), "("+c.sql+" = "+c.sql+")")
	}
	g.note("is_missing")
	return either("is_missing("+c.sql+")", c.sql+"_missing")
}

func (g *generator) subqueryCondition(d *dice.Dice, in sight) string {
	form := d.Weighted(18, 22, 14, 16, 8, 10, 4, 8)
	if form == 7 {
		return "(" + g.leaf(d.Part(), whole, in).sql + " " + comparison(d) + " " + g.scalarSubquery(d.Part(), in).sql + ")"
	}
	construct := []string{"EXISTS", "NOT EXISTS", "IN", "NOT IN", "ANY", "ALL", "NOT IN"}[form]
	g.note(construct)
	outer, want := in.all(), []kind{whole}
	if form >= 2 && !d.Chance(35) {
		outer = nil
	}
	if form == 6 {
		want = append(want, whole)
	}
	rows := " (" + g.relation(d.Part(), in.depth-1, outer, want).sql + "))"
	left := func() string { return g.value(d.Part(), whole, sight{own: in.own}, d.Weighted(80, 20)).sql }
	switch form {
	case 0, 1:
		return "(" + construct + rows
	case 2, 3:
		return "(" + left() + " " + construct + rows
	case 6:
		return "((" + left() + ", " + left() + ") " + construct + rows
	}
	return "(" + left() + " " + comparison(d) + " " + construct + rows
}

// scalarSubquery has at most one row in every world.
func (g *generator) scalarSubquery(d *dice.Dice, in sight) term {
	g.note("scalar subquery")
	outer := in.all()
	if !d.Chance(65) {
		outer = nil
	}
	if d.Chance(25) {
		g.note("inner LIMIT")
		rows := g.relation(d.Part(), in.depth-1, outer, []kind{whole})
		return term{sql: "(" + rows.sql + " ORDER BY 1" + dice.Pick(d, "", " DESC") + " LIMIT 1)", kind: rows.columns[0].kind}
	}
	rows := g.groupedSelect(d.Part(), in.depth-1, outer, []kind{whole}, false)
	return term{sql: "(" + rows.sql + ")", kind: rows.columns[0].kind}
}

package everyworld

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lacuna/conformance/internal/answer"
	"lacuna/conformance/internal/dice"
)

// query is a generated history query, and the plain query that answers it in one world.
type query struct {
	// view, if not empty, defines the view h that lacuna reads.
	view, lacuna, postgres string
	window                 window
	uses                   [2]usage
	constructs             []string
	// limit is the outermost LIMIT, or -1.
	limit       int
	certainOnly bool
	// mayRefuse is set if the specification lets Lacuna refuse it.
	mayRefuse bool
	// printsSubquery is set if a subquery is part of a value, and not only of a condition.
	printsSubquery bool
	// inexactMeansLost is set if each inexact value that it prints is of a reading that never arrived.
	inexactMeansLost bool
	// unlabelled is set if it reads history views and shows no label. Its rows are then given as certain.
	unlabelled bool
	// onlyConditionsChoose is set if every world has the same slots, and the query neither groups nor ranks them, nor inspects a value.
	onlyConditionsChoose bool
}

func (q *query) note(construct string) {
	if !slices.Contains(q.constructs, construct) {
		q.constructs = append(q.constructs, construct)
	}
}

// either writes SQL that differs between Lacuna and PostgreSQL. It must not be nested.
func either(lacuna, postgres string) string { return "«" + lacuna + "¦" + postgres + "»" }

var eitherPattern = regexp.MustCompile("«([^¦]*)¦([^»]*)»")

type kind uint8

const (
	whole kind = iota
	fraction
	moment
	// other is shown and grouped by, but not computed with.
	other
)

// term is an expression.
type term struct {
	sql  string
	kind kind
	// sure is set if its value is the same in every world that has its row.
	sure bool
}

// column is a column in sight.
type column struct {
	term
	// stream is set for a stream's own column, and measure is then its index or -1.
	stream  *stream
	use     *usage
	measure int
	// padded is set if an outer join may make it NULL.
	padded bool
}

// relation is a SELECT whose columns are c1, c2 and so on.
type relation struct {
	sql     string
	columns []term
}

type generator struct {
	*query
	archive *archive
	aliases int
	ctes    []namedRelation
}

type namedRelation struct {
	name string
	relation
}

func newQuery(d *dice.Dice, a *archive) *query {
	g := &generator{query: &query{limit: -1}, archive: a}
	g.window = newWindow(d.Part(), g.query, a.end)
	depth := 3 - d.Weighted(8, 32, 40, 20)
	with := g.with(d.Part(), depth)
	body := g.relation(d.Part(), depth, nil, nil)
	clause, order := " "+g.window.clause, ""
	simple := !slices.ContainsFunc(g.constructs, func(construct string) bool { return !slices.Contains(selectProjectJoin, construct) })
	switch d.Weighted(170, 24, 1+dice.Only(simple, 30)) {
	case 1:
		clause, g.certainOnly = clause+" ANSWERS CERTAIN", true
		g.note("ANSWERS CERTAIN")
	case 2:
		clause += " ANSWERS WITH IMPOSSIBLE"
		g.mayRefuse = g.mayRefuse || !simple
		g.note("ANSWERS WITH IMPOSSIBLE")
	}
	g.inexactMeansLost = simple && clause == " "+g.window.clause && !a.hasUnknownThatArrived()
	sql := with + body.sql + either(clause, "")
	switch around := d.Part(); around.Weighted(62, 9, 2, 9, dice.Only(clause == " "+g.window.clause, 22)) {
	case 1:
		order, g.limit = g.orderAndLimit(around, body.columns)
		g.mayRefuse = g.mayRefuse || slices.Contains(g.constructs, "ANSWERS WITH IMPOSSIBLE")
		g.note("outermost LIMIT")
	case 2:
		order = " ORDER BY 1" + dice.Pick(around, "", " DESC")
	case 3:
		sql = g.readPlainly(around, sql, body.columns, clause == " "+g.window.clause)
	case 4:
		return g.overViews(around, with+body.sql, body.columns)
	}
	g.lacuna, g.postgres = eitherPattern.ReplaceAllString(sql+order, "$1"), eitherPattern.ReplaceAllString(sql+order, "$2")
	return g.query
}

var selectProjectJoin = []string{"n ROWS", "LATEST", "join", "arithmetic", "CASE", "function", "IN list", "IS NULL", "AND, OR, NOT"}

func (g *generator) with(d *dice.Dice, depth int) string {
	if depth == 0 || !d.Chance(14) {
		return ""
	}
	g.note("CTE")
	definition := g.relation(d.Part(), depth-1, nil, nil)
	g.ctes = append(g.ctes, namedRelation{name: "cte", relation: definition})
	return "WITH cte AS " + dice.Pick(d, "", "", "MATERIALIZED ") + "(" + definition.sql + ") "
}

// readPlainly puts a plain query around a history query, with a condition on one of its columns.
func (g *generator) readPlainly(d *dice.Dice, history string, columns []term, onUnknown bool) string {
	g.note("as subquery or view")
	from := "(" + history + ") h"
	if d.Chance(20) {
		g.view = "CREATE VIEW h AS " + eitherPattern.ReplaceAllString(history, "$1")
		from = either("h", eitherPattern.ReplaceAllString(from, "$2"))
	}
	i := d.Below(len(columns))
	if c := columns[i]; c.kind == other || !c.sure && !onUnknown {
		return "SELECT * FROM " + from
	} else if !c.sure {
		g.note("unknown outside a view")
	}
	return fmt.Sprintf("SELECT * FROM %s WHERE c%d %s %s", from, i+1, comparison(d), g.constant(d, columns[i].kind).sql)
}

// overViews gives a query no history clause, and has it read each stream through a view that has one.
func (g *generator) overViews(d *dice.Dice, body string, columns []term) *query {
	sql, order := eitherPattern.ReplaceAllString(body, "$1"), ""
	g.mayRefuse = g.mayRefuse || overTime.MatchString(sql)
	if g.unlabelled = d.Chance(25); g.unlabelled {
		g.onlyConditionsChoose = g.archive.streams[0].timesKnown() && g.archive.streams[1].timesKnown() && !strings.Contains(sql, ".n") &&
			!slices.ContainsFunc(g.constructs, func(construct string) bool { return !slices.Contains(choosing, construct) })
		g.note("unlabelled over views")
		sql = "SELECT *, 'certain', NULL, NULL FROM (" + sql + ") q"
	} else {
		g.note("over views")
		bounded := make([]bool, len(columns))
		for i, c := range columns {
			bounded[i] = c.kind != other
		}
		if sql = answer.WithLabels(sql, bounded); d.Chance(12) {
			order, g.limit = g.orderAndLimit(d, columns)
			g.note("outermost LIMIT")
		}
	}
	g.lacuna = fmt.Sprintf("WITH a AS (SELECT * FROM a %s), b AS (SELECT * FROM b %[1]s) %s%s", g.window.clause, sql, order)
	g.postgres = eitherPattern.ReplaceAllString(body, "$2") + order
	return g.query
}

var choosing = append([]string{"outer join", "correlation", "derived table", "LATERAL", "CTE", "UNION ALL", "EXISTS", "NOT EXISTS", "IN", "NOT IN", "ANY", "ALL"}, selectProjectJoin...)

var overTime = regexp.MustCompile(`duration_where|longest_run|time_avg|integral`)

// orderAndLimit sorts by every column, so that the rows kept are the same whichever way ties fall.
func (g *generator) orderAndLimit(d *dice.Dice, columns []term) (sql string, limit int) {
	first := d.Below(len(columns))
	keys := make([]string, len(columns))
	for i := range keys {
		keys[i] = fmt.Sprint((first+i)%len(keys)+1, dice.Pick(d, "", " DESC", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"))
	}
	limit = dice.Pick(d, 1, 2, 1, 3)
	return fmt.Sprintf(" ORDER BY %s LIMIT %d%s", strings.Join(keys, ", "), limit, dice.Pick(d, "", "", "", "", " OFFSET 1")), limit
}

func (g *generator) alias() string {
	g.aliases++
	return fmt.Sprint("r", g.aliases)
}

// take refers to a column, and notes that the worlds must vary it.
func (g *generator) take(c column) term {
	if c.stream != nil {
		if c.measure >= 0 {
			c.use.measures[c.measure] = true
		}
		c.use.time = c.use.time || c.kind == moment
		c.use.number = c.use.number || strings.HasSuffix(c.sql, ".n")
	}
	return c.term
}

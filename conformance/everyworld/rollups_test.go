package everyworld

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"lacuna/conformance/internal/dice"
)

var rollupArchives = flag.Int("rollup-archives", 40, "how many archives to roll up")

// TestRollups asks any query of a roll-up, which in each world is a CTE.
func TestRollups(t *testing.T) {
	b, results := openBenches(t)[0], newTally(0)
	for number := range uint64(*rollupArchives) {
		roll := dice.Rolling(*seed, number)
		a := newArchive(roll.Part())
		// A roll-up knows what the discarded readings were, and the worlds do not.
		if a.checkpoint = !roll.Chance(20); a.streams[0].keepFrom != 0 {
			continue
		}
		r := newRolled(roll.Part(), a)
		for asked := 0; asked < queriesPerArchive/2; {
			q := r.newQuery(roll.Part())
			if q == nil {
				continue
			}
			asked++
			o, err := b.try(t.Context(), a, q)
			if err != nil {
				t.Fatal(err)
			}
			if results.add(a, o, finding{}); o.fault != nil {
				t.Fatal("\n" + replay(a, o))
			}
		}
	}
	t.Log(results)
	if results.skipped*10 > results.judged {
		t.Errorf("%d queries were skipped", results.skipped)
	}
}

// rolled is a roll-up of the stream a, named cte. It may be built on another, named below.
type rolled struct {
	archive *archive
	// Its buckets are width seconds long, and one ends at end.
	width, end int
	with       string
	columns    []term
	// defined has what the definition uses.
	defined query
}

func newRolled(d *dice.Dice, a *archive) *rolled {
	r := &rolled{archive: a, width: dice.Pick(d, 20, 10, 15, 30), end: a.end - dice.Pick(d, 0, 5)}
	g := &generator{query: &r.defined, archive: a}
	from, own := g.streamItem(0)
	rows := sight{own: own}
	bucket := func(width int, time string) term {
		return term{sql: fmt.Sprintf("date_bin('%ds', %s, %s)", width, time, instant(r.end)), kind: moment}
	}
	keys := []term{own[0].term, bucket(r.width, g.take(own[3]).sql)}[dice.Only(d.Chance(25), 1):]
	r.columns = append(keys, g.aggregated(d.Part(), whole, rows), g.aggregated(d.Part(), dice.Pick(d, whole, whole, other, moment), rows))
	sql := "SELECT " + selectList(r.columns) + " FROM " + from
	// The functions that only Lacuna has cannot choose a roll-up's rows.
	if where := g.condition(d.Part(), rows, 0); d.Chance(25) && !eitherPattern.MatchString(where) {
		sql += " WHERE " + where
	}
	sql += " GROUP BY " + joined(keys, ", ", func(key term) string { return key.sql })
	if having := g.aggregated(d.Part(), whole, rows).sql; d.Chance(20) && !eitherPattern.MatchString(having) {
		sql += " HAVING " + having + " " + comparison(d) + " " + g.constant(d, whole).sql
	}
	definitions := [][2]string{{"cte", sql}}
	if d.Chance(30) {
		r.width *= 2
		value := r.columns[len(keys)]
		value.sql = fmt.Sprintf("%s(c%d)", dice.Pick(d, "sum", "max", "min", "count"), len(keys)+1)
		r.columns = []term{bucket(r.width, fmt.Sprint("c", len(keys))), value}
		definitions = [][2]string{{"below", sql}, {"cte", "SELECT " + selectList(r.columns) + " FROM below GROUP BY 1"}}
	}
	var ctes []string
	for _, definition := range definitions {
		a.rollups = append(a.rollups, "CREATE MATERIALIZED VIEW "+definition[0]+" WITH (timescaledb.continuous) AS "+eitherPattern.ReplaceAllString(definition[1], "$1"))
		ctes = append(ctes, definition[0]+" AS ("+eitherPattern.ReplaceAllString(definition[1], "$2")+")")
	}
	r.with = "WITH " + strings.Join(ctes, ", ") + " "
	return r
}

// newQuery returns nil if the query does not read the roll-up.
func (r *rolled) newQuery(d *dice.Dice) *query {
	q := &query{limit: -1, uses: r.defined.uses, constructs: []string{"roll-up"}}
	last := r.end - dice.Only(d.Chance(20), r.width)
	q.window = window{first: last - r.width*dice.Pick(d, 2, 1, 3, 4), last: last - 1, end: last}
	q.window.clause = fmt.Sprintf("WITH HISTORY FROM %s TO %s", instant(q.window.first), instant(last))
	g := &generator{query: q, archive: r.archive, aliases: 1, ctes: []namedRelation{{name: "cte", relation: relation{columns: r.columns}}}}
	body := g.relation(d.Part(), d.Weighted(50, 35, 15), nil, nil).sql
	if !strings.Contains(body, " cte ") {
		return nil
	}
	q.lacuna, q.postgres = eitherPattern.ReplaceAllString(body, "$1")+" "+q.window.clause, r.with+eitherPattern.ReplaceAllString(body, "$2")
	return q
}

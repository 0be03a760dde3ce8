package history

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
)

var witnessRounds = flag.Int("witness-rounds", 8, "how many fleets TestWitnessAgainstTruth tries")

// A fleet has sensors 1 to 5 and a window of six slots. Schema seen holds the readings that
// arrived, and each other schema a past in which the late sensors had taken more before those.
const (
	sensors, slots, pasts = 5, 6, 6
	queriesAFleet         = 60
	overWindow            = " WITH HISTORY FROM '2024-01-01 00:00Z' TO '2024-01-01 00:06Z'"
)

// TestWitnessAgainstTruth checks random queries against plain ones. A certain row must be in the
// answer of every past. Where no reading was lost, the rows must be those of the readings that arrived.
func TestWitnessAgainstTruth(t *testing.T) {
	conn := harness.Start(t, harness.Options{}).Connect(t)
	labels := map[string]int{}
	for seed := range uint64(*witnessRounds) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 5)), loses: seed%3 == 2}
		g.createFleet(t, conn)
		for range queriesAFleet {
			g.check(t, conn, labels)
		}
	}
	if t.Log(labels); labels["certain"] == 0 || labels["candidate"] == 0 {
		t.Error("the queries did not give both labels")
	}
}

type generator struct {
	*rand.Rand
	// loses is whether readings are lost after a sensor's first.
	loses bool
	// ranks is whether the query ranks or counts channels, among which one that never reported has no place.
	ranks bool
	names int
}

func (g *generator) createFleet(t *testing.T, conn *pgx.Conn) {
	rows := make([][]string, pasts+1)
	for dev := 1; dev <= sensors; dev++ {
		first := []int{0, 0, 2, 4, slots}[g.IntN(min(5, 2*dev))]
		for slot := range slots {
			v, lost := g.IntN(4)+g.IntN(2)*g.IntN(7), g.loses && slot > first && g.IntN(6) == 0
			for past := range rows {
				// Time is unwatched more than a period before the first reading. In the odd pasts, a sensor that never reported took some too.
				unwatched := g.IntN(3) > 0 && (first < slots && slot < first-1 || first == slots && past%2 == 1)
				if value := v; slot >= first && !lost || past > 0 && (lost || unwatched) {
					if lost || unwatched {
						value = g.IntN(10)
					}
					rows[past] = append(rows[past], fmt.Sprintf("(%d, '2024-01-01 00:0%dZ', %d)", dev, slot, value))
				}
			}
		}
	}
	for past, values := range rows {
		harness.Exec(t, conn, fmt.Sprintf(`DROP SCHEMA IF EXISTS %[1]s CASCADE; CREATE SCHEMA %[1]s; SET search_path = %[1]s;
			CREATE TABLE d (id int PRIMARY KEY); INSERT INTO d SELECT generate_series(1, %[2]d);
			CREATE STREAM s (dev int, ts timestamptz, v int CHECK (v BETWEEN 0 AND 9), PRIMARY KEY (dev, ts)) WITH (period = '1 min');
			INSERT INTO s VALUES %[3]s`, schemaOf(past), sensors, strings.Join(values, ", ")))
	}
}

func schemaOf(past int) string {
	if past == 0 {
		return "seen"
	}
	return fmt.Sprint("past", past)
}

func (g *generator) check(t *testing.T, conn *pgx.Conn, labels map[string]int) {
	g.ranks = false
	query := "SELECT id, 0 AS x FROM (" + g.ids(3) + ") q"
	if g.IntN(4) == 0 {
		query = "SELECT id, CASE WHEN " + g.condition("q.id", 1) + " THEN 1 ELSE 0 END AS x FROM (" + g.ids(1) + ") q"
	}
	rowsIn := func(past int, sql string) map[string]int {
		harness.Exec(t, conn, "SET search_path = "+schemaOf(past))
		rows, _ := conn.Query(t.Context(), sql, pgx.QueryExecModeSimpleProtocol)
		texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
		// Lost readings may leave a window function without its rows' order.
		if refusal, ok := errors.AsType[*pgconn.PgError](err); err != nil && (!ok || !g.loses || refusal.Code != "0A000") {
			t.Fatalf("%s\n%v", sql, err)
		}
		bag := map[string]int{}
		for _, text := range texts {
			bag[text]++
		}
		return bag
	}
	plain, certain, all := "SELECT concat(id, ' ', x) FROM ("+query+") p", map[string]int{}, map[string]int{}
	for text, n := range rowsIn(0, "SELECT concat(answer_class, ':', id, ' ', x) FROM ("+query+overWindow+") h") {
		class, row, _ := strings.Cut(text, ":")
		if labels[class], all[row] = labels[class]+n, all[row]+n; class == "certain" && !strings.HasSuffix(row, " ") {
			certain[row] = n
		}
	}
	if seen := rowsIn(0, plain); !g.loses && fmt.Sprint(all) != fmt.Sprint(seen) {
		t.Errorf("%s\ngives %v, and without history %v", query, all, seen)
	}
	for past := 1; past <= pasts; past++ {
		if g.ranks && past%2 == 1 {
			continue
		}
		truth := rowsIn(past, plain)
		for row, n := range certain {
			if truth[row] < n {
				const readings = "SELECT string_agg(dev || '@' || extract(minute FROM ts) || '=' || v, ' ' ORDER BY dev, ts) FROM "
				t.Errorf("%s\nis certain of %v, but the truth is %v\nseen: %s\ntrue: %s", query, certain, truth,
					harness.Text(t, conn, readings+"seen.s"), harness.Text(t, conn, readings+"s"))
				return
			}
		}
	}
}

// expand fills in one of the patterns. {a} and {b} are fresh names, and {id} is the outer row's sensor.
func (g *generator) expand(id string, depth int, patterns ...string) string {
	g.names++
	a, b := fmt.Sprint("a", g.names), fmt.Sprint("b", g.names)
	pattern, ranks := strings.CutPrefix(patterns[g.IntN(len(patterns))], "ranks: ")
	g.ranks = g.ranks || ranks
	parts := strings.Split(pattern, "{")
	for i, part := range parts[1:] {
		name, rest, _ := strings.Cut(part, "}")
		parts[i+1] = map[string]func() string{
			"a": func() string { return a }, "b": func() string { return b }, "id": func() string { return id },
			"ids":    func() string { return "(" + g.ids(depth-1) + ")" },
			"cond":   func() string { return g.condition(id, depth-1) },
			"cond a": func() string { return g.condition(a+".id", depth-1) },
			"n":      func() string { return fmt.Sprint(g.IntN(10)) },
			"few":    func() string { return fmt.Sprint(1 + g.IntN(3)) },
			"op":     func() string { return g.expand(id, 0, "<", ">", "<=", ">=", "<", ">", "=", "<>") },
			"not":    func() string { return g.expand(id, 0, "", "NOT") },
			"desc":   func() string { return g.expand(id, 0, "", "DESC") },
			"set": func() string {
				return g.expand(id, 0, "EXCEPT", "EXCEPT ALL", "INTERSECT", "INTERSECT ALL", "UNION", "UNION ALL")
			},
			"test": func() string {
				return g.expand(id, 0, "v {op} {n}", "v > 7", "v {op} {n} AND ts {op} '2024-01-01 00:0{few}Z'")
			},
			"total": func() string {
				return g.expand(id, 0, "max(v)", "min(v)", "sum(v)", "avg(v)", "count(*)", "count(*) FILTER (WHERE {test})", "max(v) - min(v)", "count(DISTINCT v)")
			},
			"over": func() string {
				return g.expand(id, 0, "lag(v)", "lead(v, 2)", "max(v)", "min(v)", "count(*)", "row_number()", "first_value(v)", "sum(v)") + " OVER (PARTITION BY dev ORDER BY ts " +
					g.expand(id, 0, "{desc}", "{desc} ROWS {few} PRECEDING", "{desc} RANGE BETWEEN '{few} min' PRECEDING AND '1 min' FOLLOWING") + ")"
			},
		}[name]() + rest
	}
	return strings.Join(parts, "")
}

// ids returns a query for one column of sensors, named id.
func (g *generator) ids(depth int) string {
	if depth <= 0 || g.IntN(8) == 0 {
		return g.expand("", 0,
			"SELECT id FROM d", "SELECT id FROM d",
			"SELECT dev AS id FROM s WHERE {test}",
			"SELECT dev AS id FROM s GROUP BY dev HAVING {total} {op} {n}",
			"SELECT dev AS id FROM s WHERE {test} GROUP BY dev HAVING {total} {op} {n}",
			"SELECT dev AS id FROM s GROUP BY dev, time_bucket('3 min', ts) HAVING {total} {op} {n}",
			"SELECT dev AS id FROM (SELECT dev, {over} AS w FROM s) {a} WHERE w {op} {n}",
			"SELECT dev AS id FROM (SELECT DISTINCT ON (dev) dev, v FROM s ORDER BY dev, ts {desc}) {a} WHERE v {op} {n}",
			"SELECT dev AS id FROM s JOIN (SELECT dev, {total} AS t FROM s GROUP BY dev) {a} USING (dev) WHERE v {op} t",
			"ranks: SELECT dev AS id FROM s GROUP BY dev ORDER BY {total} {desc}, dev LIMIT {few}",
			"ranks: SELECT dev AS id FROM s ORDER BY v {desc}, dev LIMIT {few} OFFSET {few} - 1")
	}
	return g.expand("", depth,
		"SELECT id FROM d {a} WHERE {cond a}", "SELECT id FROM {ids} {a} WHERE {cond a}", "SELECT id FROM {ids} {a} WHERE {cond a}",
		"{ids} {set} {ids}", "{ids} {set} {ids}",
		"SELECT {a}.id FROM {ids} {a} JOIN {ids} {b} ON {a}.id = {b}.id",
		"SELECT {a}.id FROM {ids} {a} LEFT JOIN {ids} {b} ON {a}.id = {b}.id WHERE {b}.id IS {not} NULL",
		"SELECT id FROM {ids} {a} LEFT JOIN s ON dev = id AND {test} GROUP BY id HAVING coalesce({total}, 0) {op} {n}",
		"SELECT id FROM {ids} {a} GROUP BY id HAVING count(*) {op} {few}",
		"SELECT id FROM {ids} {a}, LATERAL (SELECT {total} AS t FROM s WHERE dev = id) {b} WHERE t {op} {n}",
		"ranks: SELECT id FROM {ids} {a} ORDER BY id {desc} LIMIT {few}")
}

func (g *generator) condition(id string, depth int) string {
	if depth <= 0 || g.IntN(3) == 0 {
		return g.expand(id, 0,
			"{not} EXISTS (SELECT FROM s WHERE dev = {id} AND {test})",
			"(SELECT {total} FROM s WHERE dev = {id}) {op} {n}",
			"(SELECT v FROM s WHERE dev = {id} ORDER BY v {desc} LIMIT 1) {op} {n}",
			"{n} {op} ALL (SELECT v FROM s WHERE dev = {id})",
			"{id} {not} IN (SELECT dev FROM s WHERE {test})")
	}
	return g.expand(id, depth,
		"({cond} OR {cond})", "({cond} AND {cond})", "({cond}) IS NOT TRUE",
		"{id} {not} IN {ids}", "{not} EXISTS (SELECT FROM {ids} {a} WHERE {a}.id = {id})",
		"(SELECT count(*) FROM {ids} {a} WHERE {a}.id = {id}) {op} {few} - 1")
}

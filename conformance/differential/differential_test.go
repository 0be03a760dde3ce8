// Package differential asks Lacuna and a real PostgreSQL the same random questions, and expects the
// same values, column names, types and SQLSTATEs. For a longer search:
//
//	go test ./conformance/differential -timeout 1h -scale 50 -seed 7
package differential

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/testpg"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of the data and the questions")
	scale = flag.Float64("scale", 1, "how many times the usual number of questions to ask")
	shown = flag.Int("shown", 10, "how many disagreements to print, shortest first")
)

const (
	expressionCount = 6000
	queryCount      = 2500
	largeQueryCount = 100
	extremeRows     = 40
	// manyRows fills several of the executor's batches.
	manyRows = 5000
)

// pair is both servers, holding the same data.
type pair struct {
	*generator
	t            *testing.T
	ours, theirs *pgconn.PgConn
	zone         string
	faults       []string
}

func newPair(t *testing.T, risky bool) *pair {
	p := &pair{
		generator: &generator{grammar: readGrammar(t), Rand: rand.New(rand.NewPCG(*seed, 0)), risky: risky},
		t:         t,
		ours:      harness.Start(t, harness.Options{}).Connect(t).PgConn(),
		theirs:    testpg.New(t, testpg.Options{Settings: map[string]string{"jit": "off"}}).Connect(t).PgConn(),
	}
	t.Cleanup(p.reportFaults)
	return p
}

func (p *pair) execute(ours, theirs string) {
	for conn, sql := range map[*pgconn.PgConn]string{p.ours: ours, p.theirs: theirs} {
		if _, err := conn.Exec(p.t.Context(), sql).ReadAll(); err != nil {
			p.t.Fatalf("%.500s\n%v", sql, err)
		}
	}
}

// create makes a relation with an id, a time and a column of each type. PostgreSQL gets a table either way.
func (p *pair) create(kind, name string, types []string, rows int) {
	columns, key, options, channels := "id int, ts timestamptz", "id", "", rows
	for _, typ := range types {
		columns += ", " + columnName(typ) + " " + typ
	}
	if kind == "STREAM" {
		key, options, channels = "id, ts", " WITH (time = 'ts', period = '1s')", 3
	}
	definition := fmt.Sprintf(" %s (%s, PRIMARY KEY (%s))", name, columns, key)
	p.execute("CREATE "+kind+definition+options, "CREATE TABLE"+definition)
	// The times lie around a change of New York's clocks, as some of the grammar's values do.
	start := time.Date(2024, 3, 10, 7, 0, -rows/channels/2, 0, time.UTC)
	tuples := make([]string, rows)
	for row := range tuples {
		tuples[row] = fmt.Sprintf("%d, '%s'", row%channels, start.Add(time.Duration(row/channels)*time.Second).Format(time.RFC3339))
		for _, typ := range types {
			tuples[row] += ", " + p.constant(typ)
		}
	}
	// Lacuna seals the earlier readings into blocks, and keeps the last part in memory.
	for part := range slices.Chunk(tuples, rows/3+1) {
		p.execute("CHECKPOINT", "")
		insert := "INSERT INTO " + name + " VALUES (" + strings.Join(part, "), (") + ")"
		p.execute(insert, insert)
	}
	p.execute("", "ANALYZE "+name)
}

// questions counts out a test's questions, and moves to another time zone now and then.
func (p *pair) questions(usual int, question func()) int {
	count := int(float64(usual) * *scale)
	for i := range count {
		if i%200 == 0 {
			p.zone = "SET timezone = " + pick(p.generator, p.items["zone words"]...)
			p.execute(p.zone, p.zone)
		}
		p.aliases = 0
		question()
	}
	return count
}

func (p *pair) fault(query, difference string) {
	p.faults = append(p.faults, p.zone+"; "+query+"\n"+difference)
}

func (p *pair) reportFaults() {
	slices.SortFunc(p.faults, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	p.faults = slices.Compact(p.faults)
	if len(p.faults) > 0 {
		p.t.Errorf("%d disagreements with -seed %d:\n\n%s", len(p.faults), *seed, strings.Join(p.faults[:min(len(p.faults), *shown)], "\n\n"))
	}
}

func TestExpressions(t *testing.T) {
	p := newPair(t, true)
	p.create("TABLE", "extremes", p.all, extremeRows)
	row, answered := scope{terms: p.tableColumns("e", p.all)}, 0
	count := p.questions(expressionCount, func() {
		from := fmt.Sprintf(" FROM extremes e WHERE id = %d", p.IntN(extremeRows))
		if code, _ := p.checkExpression(p.expression(pick(p.generator, p.all...), row, 1+p.IntN(3)), from); code == "" {
			answered++
		}
	})
	if t.Logf("%d expressions, %d with a value", count, answered); answered < count/2 {
		t.Error("most expressions fail, so few values are compared")
	}
}

// checkExpression returns PostgreSQL's SQLSTATE and whether we agree. It blames the smallest part that disagrees.
func (p *pair) checkExpression(e term, from string) (code string, agrees bool) {
	query := "SELECT " + e.sql + from
	ours, theirs := ask(p.t, p.ours, query), ask(p.t, p.theirs, query)
	found := difference(ours, theirs, true)
	if found == "" {
		return theirs.code, true
	}
	var partErrors []string
	for pending := slices.Clone(e.parts); len(pending) > 0; pending = append(pending[1:], pending[0].parts...) {
		code, agrees := p.checkExpression(pending[0], from)
		if !agrees {
			return theirs.code, false
		}
		if code != "" {
			partErrors = append(partErrors, code)
		}
	}
	// SQL fixes no order of evaluation, so a part that fails may be reached on one side only.
	if slices.Contains(partErrors, ours.code) || slices.Contains(partErrors, theirs.code) {
		return theirs.code, true
	}
	for _, part := range e.parts {
		found += fmt.Sprintf("\n%20s: %v", "with", ask(p.t, p.theirs, "SELECT "+part.sql+from).rows)
	}
	p.fault(query, found)
	return theirs.code, false
}

func TestQueries(t *testing.T) {
	p := newPair(t, false)
	p.createSmallRelations()
	p.checkQueries(queryCount, func() scope { return scope{subqueries: pick(p.generator, 0, 1, 1, 2)} })
}

func TestQueriesOverManyRows(t *testing.T) {
	p := newPair(t, false)
	p.createSmallRelations()
	p.create("TABLE", "many_rows", p.comparable, manyRows)
	p.create("STREAM", "many_readings", p.comparable, manyRows)
	p.execute("", "SET statement_timeout = '200ms'")
	p.checkQueries(largeQueryCount, func() scope {
		p.firstSource = pick(p.generator, "many_rows", "many_readings", "many_readings")
		return scope{subqueries: pick(p.generator, 0, 0, 1)}
	})
}

func (p *pair) createSmallRelations() {
	p.create("TABLE", "few", p.comparable, 4)
	p.create("TABLE", "some_rows", p.comparable, 9)
	p.create("STREAM", "readings", p.comparable, 10)
}

// unanswered are PostgreSQL's errors that say nothing of the right answer: whether a value overflows
// can depend on the plan, it can't plan every FULL JOIN, and some queries take it too long.
var unanswered = []string{"22003", "0A000", "57014"}

func (p *pair) checkQueries(usual int, begin func() scope) {
	withRows := 0
	count := p.questions(usual, func() {
		query, ordered := p.query(p.someTypes(), begin())
		theirs := ask(p.t, p.theirs, query).inOneSpelling()
		if len(theirs.rows) > 0 {
			withRows++
		}
		if slices.Contains(unanswered, theirs.code) {
			return
		}
		if found := difference(ask(p.t, p.ours, query).inOneSpelling(), theirs, ordered); found != "" {
			p.fault(query, found)
		}
	})
	if p.t.Logf("%d queries, %d with rows", count, withRows); withRows < count/3 {
		p.t.Error("most queries return nothing, so few values are compared")
	}
}

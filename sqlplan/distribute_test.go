package sqlplan_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lacuna/sqlplan"
)

const historyEnd = "SET lacuna.history_end = '2026-01-01 00:04:50Z'"

// comparison is the same data on one server and on a cluster.
type comparison struct {
	*cluster
	one *transcript
}

func newComparison(t *testing.T, setup string) *comparison {
	s := &comparison{cluster: newCluster(t), one: newFixture(t, sqlplan.Options{}).client("")}
	for statement := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(setup), ";"), ";\n") {
		mustRun(t, s.one, statement)
		mustRun(t, s.node(0), statement)
	}
	s.everywhere(t, historyEnd)
	return s
}

func (s *comparison) node(i int) *transcript { return s.nodes[i].client("") }

func (s *comparison) everywhere(t *testing.T, sql string) {
	mustRun(t, s.one, sql)
	for i := range s.nodes {
		mustRun(t, s.node(i), sql)
	}
}

func mustRun(t *testing.T, client *transcript, sql string) string {
	t.Helper()
	out := client.query(sql)
	if strings.Contains(out, "ERROR") {
		t.Fatalf("%s\n%s", sql, out)
	}
	return out
}

func distributeFile(t *testing.T, name string) string {
	content, err := os.ReadFile("testdata/distribute/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// distributedQueries returns the queries of the test data, and then random ones.
func distributedQueries(t *testing.T, random int) []string {
	queries := strings.Split(strings.TrimSpace(distributeFile(t, "queries.sql")), "\n")[1:]
	r := rand.New(rand.NewPCG(9, 9))
	for range random {
		queries = append(queries, randomQuery(r))
	}
	return queries
}

func randomQuery(r *rand.Rand) string {
	one := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	some := func(most int, next func() string) (list []string) {
		for range r.IntN(most + 1) {
			list = append(list, next())
		}
		return list
	}
	condition := func() string {
		return one(
			fmt.Sprint("temp > ", 10+r.IntN(20)), fmt.Sprint("load <> ", r.IntN(9)), fmt.Sprint("sensor = ", r.IntN(31)), fmt.Sprint("sensor % 4 < ", r.IntN(4)),
			fmt.Sprintf("ts >= '2026-01-01 00:0%dZ'", r.IntN(5)), "(temp < 15 OR load = 4)", "load < length(current_database())", "extract(second FROM ts) = 20")
	}
	value := func() string { return one("temp", "load", "temp * load", "load - sensor", "abs(temp - 20)") }
	columns := some(2, func() string { return one("sensor", "sensor", "sensor / 8", "time_bucket('2 min', ts)") })
	var clauses []string
	if where := some(2, condition); where != nil {
		clauses = append(clauses, "WHERE "+strings.Join(where, " AND "))
	}
	if r.IntN(3) == 0 {
		columns = append(columns, one("ts", value()))
	} else {
		if columns != nil {
			clauses = append(clauses, "GROUP BY "+strings.Join(columns, ", "))
		}
		for range 1 + r.IntN(2) {
			columns = append(columns, one("count", "sum", "avg", "min", "max")+"("+one("", "", "", "DISTINCT ")+value()+")"+one("", "", " FILTER (WHERE "+condition()+")"))
		}
	}
	for i := range columns {
		columns[i] += fmt.Sprint(" AS c", i)
	}
	if window := one("", "", "HISTORY ALL", "HISTORY '90s'", "HISTORY 4 ROWS", "LATEST"); window != "" {
		clauses = append(clauses, "WITH "+window+one("", "", "", " ANSWERS CERTAIN"))
	}
	return "SELECT " + strings.Join(columns, ", ") + " FROM fleet " + strings.Join(clauses, " ")
}

// answerOf returns a query's lines, in a fixed order unless the query gives one.
func answerOf(client *transcript, sql string) []string {
	lines := strings.Split(client.query(sql), "\n")
	if failure := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "ERROR") }); failure >= 0 {
		return lines[failure:]
	}
	if !strings.HasSuffix(sql, "-- ordered") {
		slices.Sort(lines)
	}
	return lines
}

func (s *comparison) mustAgree(t *testing.T, sql string) {
	t.Helper()
	want := answerOf(s.one, sql)
	if strings.HasPrefix(want[0], "ERROR") && !strings.HasPrefix(want[0], "ERROR 22") {
		t.Errorf("%s\non one server: %s", sql, want[0])
	}
	for i := range s.nodes {
		if got := answerOf(s.node(i), sql); !slices.Equal(got, want) {
			at := 0
			for at < min(len(got), len(want))-1 && got[at] == want[at] {
				at++
			}
			t.Errorf("%s\nnode %d gives %d lines and one server %d; they first differ in\n%s\n%s", sql, i, len(got), len(want), got[at], want[at])
			return
		}
	}
}

func TestEveryNodeAnswersAsOneServer(t *testing.T) {
	s := newComparison(t, distributeFile(t, "setup.sql"))
	for _, sql := range distributedQueries(t, 300) {
		s.mustAgree(t, sql)
	}
	s.everywhere(t, "SET lacuna.fast_paths = off")
	for _, sql := range distributedQueries(t, 0) {
		s.mustAgree(t, sql)
	}
}

// largeSetup has 216,000 slots, of which about one in a hundred is lost.
const largeSetup = `CREATE STREAM fleet (sensor int, ts timestamptz, temp float8 CHECK (temp BETWEEN -40 AND 85), load int, PRIMARY KEY (sensor, ts)) WITH (period = '1s');
INSERT INTO fleet SELECT s, '2026-01-01 00:04:50Z'::timestamptz - i * interval '1s', (s * 13 + i::bigint * i * 7) % 331 / 4.0, (s + i::bigint * i) % 97
  FROM generate_series(1, 30) s, generate_series(0, 7199) i WHERE (i / 12 + s * 7) % 100 <> 50;
`

var receivedLine = regexp.MustCompile(`Received from Owners: calls=(\d+) rows=(\d+) bytes=(\d+)`)

func received(t *testing.T, client *transcript, sql string) (calls, rows, bytes int) {
	t.Helper()
	plan := mustRun(t, client, "EXPLAIN ANALYZE "+sql)
	match := receivedLine.FindStringSubmatch(plan)
	if match == nil {
		t.Fatalf("no traffic in\n%s", plan)
	}
	number := func(text string) int {
		n, _ := strconv.Atoi(text)
		return n
	}
	return number(match[1]), number(match[2]), number(match[3])
}

func TestWorkGoesToTheReadings(t *testing.T) {
	s := newComparison(t, largeSetup)
	asker := s.node(0)
	_, readings, readingBytes := received(t, asker, "SELECT sensor, ts, temp FROM fleet")
	if readings < 50_000 {
		t.Fatalf("the other nodes sent only %d readings", readings)
	}
	const rollup = "SELECT sensor, date_trunc('hour', ts), avg(temp), max(temp) FROM fleet GROUP BY 1, 2"
	for sql, most := range map[string]int{
		rollup:                         90,
		rollup + " WITH HISTORY '24h'": 90,
		"SELECT date_trunc('hour', ts), avg(temp), count(*) FROM fleet GROUP BY 1":                                            6,
		"SELECT bit_and(load), bit_or(DISTINCT load), var_pop(load) FROM fleet":                                               2,
		"SELECT avg(temp * load) FROM fleet WHERE load % 7 = 3 WITH HISTORY '24h'":                                            2,
		"SELECT DISTINCT ON (sensor) sensor, ts, temp FROM fleet ORDER BY sensor, ts DESC":                                    30,
		"SELECT sensor, ts, temp FROM fleet WITH LATEST":                                                                      30,
		"SELECT sensor, ts FROM fleet ORDER BY temp, sensor, ts LIMIT 3 OFFSET 2":                                             10,
		"SELECT sensor, ts FROM fleet WHERE temp = 20 AND load = 1":                                                           30,
		"SELECT * FROM (SELECT sensor, ts, rank() OVER (PARTITION BY sensor ORDER BY ts DESC) FROM fleet) r WHERE rank <= 2":  60,
		"SELECT sensor, longest_run(temp > 3) FROM fleet GROUP BY 1 WITH HISTORY '10 min'":                                    30,
		"SELECT * FROM (SELECT ts, rank() OVER (PARTITION BY sensor % 2 ORDER BY ts DESC) FROM fleet) r WHERE rank <= 2":      60,
		"SELECT sensor, max(temp) FROM fleet JOIN (VALUES (1), (2), (3)) v(id) ON sensor = id WHERE load = 5 GROUP BY sensor": 600,
	} {
		s.mustAgree(t, sql)
		before := s.network.Traffic()
		calls, rows, bytes := received(t, asker, sql)
		if calls > 2 || rows > most || bytes > readingBytes/10 {
			t.Errorf("%s\ntook %d calls, %d rows and %d bytes; the readings take %d bytes", sql, calls, rows, bytes, readingBytes)
		}
		if moved := s.network.Traffic() - before; moved > int64(readingBytes/10) {
			t.Errorf("%s\nmoved %d bytes in all; the readings take %d", sql, moved, readingBytes)
		}
	}
	if _, rows, _ := received(t, asker, "SELECT EXISTS (SELECT FROM fleet WHERE temp + load > 0)"); rows > readings/2 {
		t.Errorf("EXISTS took %d of %d rows", rows, readings)
	}
	if calls, _, _ := received(t, asker, "SELECT (SELECT temp FROM fleet WHERE sensor = id ORDER BY ts DESC LIMIT 1) FROM generate_series(1, 30) id"); calls == 0 || calls >= 30 {
		t.Errorf("a subquery on each of 30 channels, some of them here, took %d calls", calls)
	}

	const join = "SELECT count(*), sum(a.temp - b.temp) FROM fleet a JOIN fleet b ON a.sensor = b.sensor AND a.ts = b.ts + '1s'"
	if calls, _, _ := received(t, asker, join); calls > 6 {
		t.Errorf("a join that fits in memory took %d calls", calls)
	}
	s.everywhere(t, "SET lacuna.query_memory = '8MB'")
	s.mustAgree(t, join)
}

func TestAScanOfOtherNodesEndsWithItsStatement(t *testing.T) {
	s := newComparison(t, largeSetup)
	asker := s.node(0)
	before := s.network.Traffic()
	mustRun(t, asker, "SELECT * FROM fleet")
	whole := s.network.Traffic() - before
	before = s.network.Traffic()
	// The sleep is on this node, and holds back the rows until the timeout.
	if output := asker.query("SET statement_timeout = 100; SELECT pg_sleep(600), * FROM fleet"); !strings.Contains(output, "ERROR 57014") {
		t.Errorf("got %s", output)
	}
	if moved := s.network.Traffic() - before; moved > whole*2/3 {
		t.Errorf("a cancelled scan moved %d of %d bytes", moved, whole)
	}
}

func TestExplainShowsWhatRunsAtTheOwners(t *testing.T) {
	s := newComparison(t, distributeFile(t, "setup.sql"))
	eachScript(t, "testdata/physical/distribute.script", func(t *testing.T, path string, steps []*step) {
		checkScript(t, path, steps, func(step *step) string {
			plan := s.node(1).query(step.sql)
			analyzed := mustRun(t, s.node(1), strings.Replace(step.sql, "EXPLAIN", "EXPLAIN ANALYZE", 1))
			if strings.Contains(plan, "Exchange") && !strings.Contains(analyzed, "Received: calls=2 rows=") {
				t.Errorf("%s\ndoes not show what the two other nodes sent:\n%s", step.sql, analyzed)
			}
			return plan
		})
	})
}

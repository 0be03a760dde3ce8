package sqlplan_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"lacuna/sqlplan"
)

// What a statement allocates stands for its work, since whatever copies, lists or stores the whole catalog allocates.
func TestSmallStatementsCostNoMoreInALargeCatalog(t *testing.T) {
	const stream = "CREATE STREAM %s (site int, sensor int, time timestamptz, temp float8, PRIMARY KEY (site, sensor, time)) WITH (period = '10s');"
	statements := []string{
		fmt.Sprintf(stream, "more#"),
		"DROP STREAM more#",
		"CREATE TEMP TABLE t (a int PRIMARY KEY); DISCARD TEMP",
		"CREATE PRODUCER more# ON s0 WHERE site = -1 - # WITH (period = '5s'); INSERT INTO s0 VALUES (-1 - #, 1, now(), 1)",
		"ALTER PRODUCER more# SET (period = '6s'); SELECT max(temp) FROM s0 WHERE site = -1 - # AND sensor = 1 WITH HISTORY '1 min'",
		"DROP PRODUCER more#",
		"ALTER STREAM s0 EXPECT NOTHING WHERE site = # FROM '2020-01-01' UNTIL '2020-01-02'",
		"SELECT count(*) FROM lacuna.gaps WHERE stream = 's#'",
		"SELECT x.relname FROM pg_class c JOIN pg_index i ON i.indrelid = c.oid JOIN pg_class x ON x.oid = i.indexrelid WHERE c.relname ~ '^(s#)$'",
	}
	client := newFixture(t, sqlplan.Options{}).client("")
	run := func(sql string, from, to int) {
		var all []string
		for i := from; i < to; i++ {
			all = append(all, strings.ReplaceAll(sql, "#", fmt.Sprint(i)))
		}
		if got := client.query(strings.Join(all, ";")); strings.Contains(got, "ERROR") {
			t.Fatalf("%s: %s", sql, got)
		}
	}
	allocated := func() (bytes []uint64) {
		for _, sql := range statements {
			var each []uint64
			for round := range 5 {
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				run(sql, round, round+1)
				runtime.ReadMemStats(&after)
				each = append(each, after.TotalAlloc-before.TotalAlloc)
			}
			bytes = append(bytes, slices.Min(each))
		}
		return bytes
	}
	each := fmt.Sprintf(stream, "s#") + "CREATE PRODUCER p# ON s0 WHERE site = #"
	run(each, 0, 20)
	small := allocated()
	run(each, 20, 1500)
	for i, large := range allocated() {
		if large > 2*small[i] {
			t.Errorf("%s allocates %d bytes among 20 streams and producers, and %d among 1,500", statements[i], small[i], large)
		}
	}
}

// Conditions are found through an index that each change revises. A WHERE clause says what they should find.
func TestAChannelFollowsTheLastProducerWhoseConditionItMeets(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 18))
	client := newFixture(t, sqlplan.Options{}).client("")
	client.query(`CREATE STREAM s (site int, name text, time timestamptz, PRIMARY KEY (site, name, time));
		INSERT INTO s SELECT site, name, now() FROM generate_series(0, 3) site, unnest('{0,1,2,A1,a1}'::text[]) name`)
	terms := []string{"site = #", "# = site", "site = #::int8", "site = #.0", "site = #.5", "site IN (#, 3)", "site % 2 = #", "site % 3 = #", "6 / site = 2 + #", "site > #", "site = NULL",
		"name = '#'", "name IN ('#', 'a1', NULL)", "lower(name) = 'a#'", "upper(name) = 'A#'", "site::text = '#'", "name = site::text", "(site = # OR name = 'a1')", "site IS NOT DISTINCT FROM #"}
	type producer struct{ name, condition string }
	var producers, committed []producer
	client.query("BEGIN")
	for step := range 150 {
		var sql string
		name := fmt.Sprint("p", step)
		switch choice := random.IntN(10); {
		case choice == 0:
			sql, producers = "ROLLBACK; BEGIN", slices.Clone(committed)
		case choice == 1:
			sql, committed = "COMMIT; BEGIN", slices.Clone(producers)
		case choice < 5 && len(producers) > 0:
			i := random.IntN(len(producers))
			if sql, producers[i].name = "ALTER PRODUCER "+producers[i].name+" RENAME TO "+name, name; choice < 4 {
				sql, producers = sql+"; DROP PRODUCER "+name, slices.Delete(producers, i, i+1)
			}
		default:
			var chosen []string
			for range 1 + random.IntN(2) {
				chosen = append(chosen, strings.ReplaceAll(terms[random.IntN(len(terms))], "#", fmt.Sprint(random.IntN(3))))
			}
			condition := strings.Join(chosen, " AND ")
			// A key for which a condition raises an error does not meet it.
			producers = append(producers, producer{name, strings.ReplaceAll(condition, "6 / site", "6 / nullif(site, 0)")})
			sql = fmt.Sprintf("CREATE PRODUCER %s ON s WHERE %s WITH (starts = '2020-01-01')", name, condition)
			if strings.Contains(condition, "6 / site") && len(chosen) > 1 {
				sql = strings.ReplaceAll(sql, "6 / site", "6 / nullif(site, 0)") // it may name keys, which are tested at once
			}
		}
		if got := client.query(sql); strings.Contains(got, "ERROR") {
			t.Fatalf("%s: %s", sql, got)
		}
		follows := "NULL"
		for _, p := range producers {
			follows = fmt.Sprintf("CASE WHEN %s THEN '%s' ELSE %s END", p.condition, p.name, follows)
		}
		got := client.query(`SELECT (channel->>'site')::int AS site, channel->>'name' AS name, producer FROM lacuna.channels
			WHERE (channel->>'site', channel->>'name') IN (SELECT site::text, name FROM s) ORDER BY 1, 2`)
		if want := client.query("SELECT site, name, " + follows + " AS producer FROM s ORDER BY 1, 2"); got != want || strings.Contains(got, "ERROR") {
			t.Fatalf("step %d, %s: got\n%s\nwant\n%s", step, sql, got, want)
		}
	}
}

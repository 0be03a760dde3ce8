// Package pgregress runs PostgreSQL's own regression scripts, statement by statement, on PostgreSQL and on Lacuna.
package pgregress

import (
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/testpg"
)

var showRefused = flag.Bool("refused", false, "list the statements that only PostgreSQL answers")

// leastSame is the share of the statements that PostgreSQL answers for which Lacuna must give the same.
const leastSame = 0.93

// scripts run in this order, since some read the tables that earlier ones leave.
var scripts = strings.Fields(`boolean int4 int8 float8 numeric text strings date time timestamp timestamptz interval horology regex
	select select_distinct select_distinct_on select_having subselect union case join aggregates arrays groupingsets window json jsonb limit with`)

// absentTables need types that Lacuna lacks, or come from scripts that are not run.
var absentTables = strings.Fields("point_tbl stud_emp road ihighway shighway timetz_tbl float4_tbl")

func TestScripts(t *testing.T) {
	root := filepath.Dir(harness.Shared(t, "pgregress/sql"))
	harness.Shared(t, "pgregress/data")
	urls := []string{
		testpg.New(t, testpg.Options{Settings: map[string]string{"jit": "off", "autovacuum": "off"}}).URL(),
		harness.Start(t, harness.Options{}).URL(),
	}
	for _, url := range urls {
		load(connect(t, url), root)
	}
	known, missing, counts, ran := readKnown(t), map[string]bool{}, map[verdict]int{}, 0
	for _, table := range absentTables {
		missing[table] = true
	}
	for _, script := range scripts {
		t.Run(script, func(t *testing.T) {
			ran++
			p := pair{postgres: connect(t, urls[0]), lacuna: connect(t, urls[1]), missing: missing, adrift: map[string]bool{}}
			defer p.postgres.close()
			defer p.lacuna.close()
			for _, s := range readScript(t, root, script) {
				v, want, got := p.compare(s)
				counts[v]++
				place := fmt.Sprintf("%s:%d", script, s.line)
				reason, listed := known[place]
				switch differs := v == different || v == accepted; {
				case v == broken || differs && !listed:
					t.Errorf("%s: %s\n%.500s\n got: %s\nwant: %s", place, v, s.sql, got, want)
				case listed && !differs && !strings.Contains(reason, " tie"): // ties may fall the same way
					t.Errorf("%s: %s, so take it out of testdata/known.txt", place, v)
				case v == refused && *showRefused:
					t.Logf("%s: %s: %.120s", place, got, strings.Join(strings.Fields(s.sql), " "))
				}
			}
		})
	}
	answered := counts[same] + counts[different] + counts[refused]
	t.Logf("of %d statements that PostgreSQL answers, %.1f%% are the same: %v", answered, 100*float64(counts[same])/float64(answered), counts)
	if ran == len(scripts) && float64(counts[same]) < leastSame*float64(answered) {
		t.Errorf("fewer than %.0f%% are the same", 100*leastSame)
	}
}

var (
	filling = regexp.MustCompile(`^(?:create table|insert into|copy) (\w+)`)
	// flatTables stand in for those that inherit, or hold points.
	flatTables = map[string]string{
		"person":  "name text, age int4, location text",
		"emp":     "name text, age int4, location text, salary int4, manager name",
		"student": "name text, age int4, location text, gpa float8",
	}
	indexes = []string{
		"onek (unique1)", "onek (unique2)", "onek (hundred)", "onek (stringu1)", "tenk1 (unique1)", "tenk1 (unique2)",
		"tenk1 (hundred)", "tenk1 (thousand, tenthous)", "tenk2 (unique1)", "tenk2 (unique2)", "tenk2 (hundred)",
	}
)

// load makes the tables that the scripts share.
func load(c connection, root string) {
	defer c.close()
	c.must("CREATE SCHEMA regress")
	for _, s := range readScript(c.t, root, "test_setup") {
		table := submatch(filling, s.outline)
		if columns := flatTables[table]; columns != "" && strings.HasPrefix(s.outline, "create") {
			s.sql = fmt.Sprintf("CREATE TABLE %s (%s)", table, columns)
		}
		if table != "" && !slices.Contains(absentTables, table) {
			c.mustRun(s)
		}
	}
	for _, index := range indexes {
		c.must("CREATE INDEX ON " + index)
	}
	for table := range strings.FieldsSeq("onek onek2 tenk1 tenk2 int4_tbl int8_tbl") {
		c.must("VACUUM ANALYZE " + table)
	}
}

// readKnown maps each statement that may differ to the words of the manual that say so.
func readKnown(t *testing.T) map[string]string {
	manual, known, reason := readFile(t, harness.Root(), "docs/reference/differences.md"), map[string]string{}, ""
	for line := range strings.Lines(readFile(t, "testdata/known.txt")) {
		switch {
		case line[0] == '#' || line == "\n":
		case line[0] == '\t':
			for place := range strings.FieldsSeq(line) {
				known[place] = reason
			}
		default:
			if reason = strings.TrimSpace(line); !strings.Contains(manual, reason) {
				t.Errorf("docs/reference/differences.md does not say %q", reason)
			}
		}
	}
	return known
}

// Package catalog tests pg_catalog, information_schema and the lacuna schema.
package catalog

import (
	"os"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/testpg"
)

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata/*.txt") }

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAgainstPostgreSQL(t *testing.T) {
	server, oracle := harness.Start(t, harness.Options{}), testpg.New(t, testpg.Options{})
	ours, theirs := server.Connect(t), oracle.Connect(t)
	harness.Exec(t, ours, read(t, "testdata/schema.sql"))
	harness.Exec(t, theirs, read(t, "testdata/schema.sql"))

	t.Run("psql prints the same", func(t *testing.T) {
		var script strings.Builder
		for line := range strings.Lines(read(t, "testdata/same.sql")) {
			if line != "\n" && !strings.HasPrefix(line, "--") {
				script.WriteString("\\echo @@\n" + line)
			}
		}
		run := func(url string) []string {
			return strings.Split(harness.Psql(t, url, script.String(), "--echo-all", "--set=VERBOSITY=sqlstate"), "\\echo @@\n")
		}
		got, want := run(server.URL()+"&dbname=postgres"), run(oracle.URL())
		if len(got) != len(want) || len(want) < 2 {
			t.Fatalf("got %d answers, want %d", len(got), len(want))
		}
		for i := range want {
			if got[i] != want[i] {
				t.Errorf("got:\n%s\nwant:\n%s", got[i], want[i])
			}
		}
	})

	t.Run("system relations have the same columns, and can be read", func(t *testing.T) {
		for name := range strings.FieldsSeq(harness.Text(t, ours, `
			SELECT table_schema || '.' || table_name FROM information_schema.tables
			WHERE table_schema IN ('pg_catalog', 'information_schema', 'lacuna')`)) {
			harness.Exec(t, ours, "SELECT * FROM "+name)
			columns := "SELECT array_agg(attname ORDER BY attnum) FROM pg_attribute WHERE attnum > 0 AND attrelid = '" + name + "'::regclass"
			switch {
			case name == "pg_catalog.pg_stat_activity", name == "pg_catalog.pg_prepared_statements":
				// These leave out what the server does not track.
				harness.Expect(t, theirs, "SELECT ("+columns+") @> '"+harness.Text(t, ours, columns)+"'", "t")
			case !strings.HasPrefix(name, "lacuna."):
				harness.Expect(t, ours, columns, harness.Text(t, theirs, columns))
			}
		}
	})

	t.Run("types are described alike", func(t *testing.T) {
		query := `SELECT oid, typname, typlen, typbyval, typtype, typcategory, typispreferred, typarray, typinput::text,
			typalign, typstorage, format_type(oid, -1) FROM pg_type WHERE typname !~ 'record|^any|cstring|node_tree' AND oid IN (` +
			harness.Text(t, ours, "SELECT string_agg(oid::text, ', ') FROM pg_type") + ") ORDER BY oid"
		got, want := strings.Split(harness.Text(t, ours, query), "\n"), strings.Split(harness.Text(t, theirs, query), "\n")
		if len(got) != len(want) {
			t.Fatalf("got %d types, want %d", len(got), len(want))
		}
		for i := range want {
			if got[i] != want[i] {
				t.Errorf("got %s, want %s", got[i], want[i])
			}
		}
	})
}

func TestTemporaryTablesAreHiddenFromOthers(t *testing.T) {
	server := harness.Start(t, harness.Options{})
	owner, other := server.Connect(t), server.Connect(t)
	harness.Exec(t, owner, "CREATE TABLE scratch (a int); CREATE TEMP TABLE scratch (b int)")
	const query = "SELECT relpersistence, pg_table_is_visible(oid) FROM pg_class WHERE relname = 'scratch' ORDER BY 1"
	harness.Expect(t, owner, query, "p|f\nt|t")
	harness.Expect(t, other, query, "p|t")
}

package catalog

import (
	"regexp"
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestViewsComputeOnlyTheChannelsAskedFor(t *testing.T) {
	t.Parallel()
	conn := harness.Start(t, harness.Options{}).Connect(t)
	for _, stream := range []string{"a", "b"} {
		harness.Exec(t, conn, "CREATE STREAM "+stream+" (k int, ts timestamptz, PRIMARY KEY (k, ts)) WITH (period = '1h', grace = '0s');"+
			"INSERT INTO "+stream+" SELECT generate_series(1, 5), '2024-01-01'")
	}
	for _, view := range []string{"gaps", "channels"} {
		for condition, rows := range map[string]string{
			"stream <> 'a'": "10", "stream = 'a'": "5", `channel = '{"k": 2}'`: "2", `'b' = stream AND channel = '{"k": 2}'`: "1",
		} {
			plan := harness.Text(t, conn, "EXPLAIN ANALYZE SELECT * FROM lacuna."+view+" WHERE "+condition)
			if !regexp.MustCompile(`Catalog Scan .* rows=` + rows + ` `).MatchString(plan) {
				t.Errorf("want a scan of %s rows in:\n%s", rows, plan)
			}
		}
	}
}

// Each query is also asked with its equalities in a form that no look-up can use.
func TestLookUpsFindWhatAScanDoes(t *testing.T) {
	t.Parallel()
	conn := harness.Start(t, harness.Options{}).Connect(t)
	harness.Exec(t, conn, `CREATE SCHEMA o; CREATE TABLE a (id serial PRIMARY KEY, x int DEFAULT 1 CHECK (x > 0)); CREATE TABLE o.a (id int REFERENCES public.a, y text UNIQUE);
		CREATE INDEX b ON o.a (id); CREATE STREAM b (k int, ts timestamptz, PRIMARY KEY (k, ts)); CREATE STREAM o."b.c" (ts timestamptz PRIMARY KEY); CREATE STREAM "o.b.c" (ts timestamptz PRIMARY KEY);
		COMMENT ON COLUMN a.x IS 'one'; COMMENT ON INDEX o.b IS 'two'; COMMENT ON CONSTRAINT a_x_check ON a IS 'three'; COMMENT ON SCHEMA o IS 'four'`)
	equality := regexp.MustCompile(`\{(.*?) == (.*?)\}`)
	for _, query := range []string{
		"SELECT oid, relhastriggers FROM pg_class WHERE {relname == 'a'}",
		"SELECT oid FROM pg_class WHERE {relname == 'b'}",
		"SELECT oid FROM pg_class WHERE {relname == 'pg_class'} AND {oid == 1259}",
		"SELECT attname FROM pg_attribute WHERE {attrelid == 'o.b'::regclass}",
		"SELECT table_schema, column_name FROM information_schema.columns WHERE {table_name == 'a'}",
		"SELECT indexname FROM pg_indexes WHERE {tablename == 'a'}",
		"SELECT stream, time_column FROM lacuna.streams WHERE {stream == 'o.b.c'}",
		"SELECT c.oid, (SELECT count(*) FROM pg_attrdef WHERE {adrelid == nullif(c.oid, 1259)}) FROM pg_class c",
		"SELECT conname, (SELECT max(description) FROM pg_description WHERE {objoid == c.oid}) FROM pg_constraint c",
		"SELECT nspname, (SELECT max(description) FROM pg_description WHERE {objoid == n.oid}) FROM pg_namespace n",
		"SELECT c.oid, x.relname FROM pg_class c JOIN pg_index i ON {i.indrelid == c.oid} JOIN pg_class x ON {x.oid == i.indexrelid} WHERE {c.relname == 'a'}",
		"SELECT conname, p.relname FROM pg_constraint k LEFT JOIN pg_class p ON {p.oid == k.confrelid} WHERE {k.conrelid == 'o.a'::regclass}",
		"SELECT c.oid, attname, description FROM pg_class c LEFT JOIN (pg_attribute a LEFT JOIN pg_description d ON {d.objoid == a.attrelid} AND objsubid = attnum) ON {attrelid == c.oid} AND attnum > 1 WHERE {c.relname == 'a'}",
	} {
		query += " ORDER BY 1" + map[bool]string{true: ", 2"}[regexp.MustCompile(`^SELECT \S+,`).MatchString(query)]
		want := harness.Text(t, conn, equality.ReplaceAllString(query, "$1 BETWEEN $2 AND $2"))
		if harness.Expect(t, conn, equality.ReplaceAllString(query, "$1 = $2"), want); want == "" {
			t.Errorf("%s finds nothing", query)
		}
	}
}

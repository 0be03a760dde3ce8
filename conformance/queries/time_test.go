package queries

import (
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/testpg"
)

// timeTables has NULL keys, times and values, and no two rows of r at one time.
const timeTables = `
CREATE TABLE l (k int, t int, x int);
CREATE TABLE r (k int, t int, y text, z int);
INSERT INTO l SELECT nullif(i % 5, 3), nullif(i * 7 % 50, 14), i % 4 FROM generate_series(1, 60) g (i);
INSERT INTO r SELECT nullif(i % 4, 0), nullif(i * 11 % 47, 22), 'y' || nullif(i % 6, 1), i % 3 FROM generate_series(1, 30) g (i);`

// asOfJoins returns ASOF joins, each with the same query in PostgreSQL's words.
func asOfJoins() (pairs [][2]string) {
	for _, kind := range []string{"JOIN", "LEFT JOIN"} {
		for _, by := range [][2]string{{"l.t >= r.t", "DESC"}, {"l.t > r.t", "DESC"}, {"r.t >= l.t", ""}, {"l.t + 1 < r.t", ""}, {"r.t * 0.5 < l.t", "DESC"}} {
			near, order := by[0], by[1]
			for _, more := range []string{
				"", " AND l.k = r.k", " AND r.k IS NOT DISTINCT FROM l.k", " AND l.k = r.k AND l.x = r.z + 1", " AND l.k = r.k AND r.z > 0", " AND l.x = 1", " AND l.x <> r.z",
			} {
				for _, around := range []string{"SELECT * FROM l %s", "SELECT l.t, r.y FROM l %s WHERE l.k = 1 AND (r.z = 1 OR r.z IS NULL)", "SELECT count(*) FROM l %s"} {
					pairs = append(pairs, [2]string{
						fmt.Sprintf(around, "ASOF "+kind+" r ON "+near+more),
						fmt.Sprintf(around, kind+" LATERAL (SELECT * FROM r WHERE "+near+more+" ORDER BY r.t "+order+" LIMIT 1) r ON true"),
					})
				}
			}
		}
		pairs = append(pairs, [2]string{
			"SELECT * FROM l ASOF " + kind + " r USING (k, t)",
			"SELECT l.*, y, z FROM l " + kind + " LATERAL (SELECT * FROM r WHERE r.k = l.k AND r.t <= l.t ORDER BY r.t DESC LIMIT 1) r ON true",
		})
	}
	return pairs
}

func TestTimeQueriesAgreeWithPostgreSQL(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/time.sql")
	if err != nil {
		t.Fatal(err)
	}
	pairs := asOfJoins()
	for paragraph := range strings.SplitSeq(string(text), "\n\n") {
		if ours, theirs, ok := strings.Cut(paragraph, ";\n"); ok {
			pairs = append(pairs, [2]string{ours, theirs})
		}
	}
	oracle := testpg.New(t, testpg.Options{}).Connect(t)
	conn := harness.Start(t, harness.Options{}).Connect(t)
	harness.Exec(t, oracle, timeTables+"SET timezone = 'UTC'")
	harness.Exec(t, conn, timeTables+"SET timezone = 'UTC'")
	for _, pair := range pairs {
		want, err := answer(t, oracle, pair[1])
		if err != nil {
			t.Errorf("PostgreSQL refused\n%s\n%v", pair[1], err)
		} else if got, err := answer(t, conn, pair[0]); err != nil || got != want {
			t.Errorf("%s\n%s", pair[0], difference(got, want, err))
		}
	}
}

var duckdb = flag.String("duckdb", "", "DuckDB's shell, from which to record the answers to the ASOF joins anew")

// duckAnswers has a digest of each of DuckDB's answers, so that the test needs no DuckDB, which Debian lacks.
const duckAnswers = "testdata/asof-duckdb.digests"

func digest(answer string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(answer))) }

func TestAsOfJoinsAgreeWithDuckDB(t *testing.T) {
	t.Parallel()
	// With IS NOT DISTINCT FROM, DuckDB 1.5 loses NULL keys and matches NULL times. PostgreSQL judges those.
	pairs := slices.DeleteFunc(asOfJoins(), func(pair [2]string) bool { return strings.Contains(pair[0], "DISTINCT") })
	if *duckdb != "" {
		recordDuckDB(t, pairs)
	}
	recorded, err := os.ReadFile(duckAnswers)
	digests := strings.Fields(string(recorded))
	if err != nil || len(digests) != len(pairs) {
		t.Fatalf("%d answers are recorded for %d queries (%v): give -duckdb", len(digests), len(pairs), err)
	}
	conn := harness.Start(t, harness.Options{}).Connect(t)
	harness.Exec(t, conn, timeTables)
	for i, pair := range pairs {
		if got, err := answer(t, conn, pair[0]); err != nil || digest(got) != digests[i] {
			t.Errorf("%s\ndoes not give DuckDB's answer (%v), but\n%s", pair[0], err, got)
		}
	}
}

func recordDuckDB(t *testing.T, pairs [][2]string) {
	script := timeTables
	for _, pair := range pairs {
		script += pair[0] + "; SELECT 'end';\n"
	}
	duck := exec.CommandContext(t.Context(), *duckdb, "-list", "-noheader", "-nullvalue", "NULL", "-bail")
	duck.Stdin = strings.NewReader(script)
	output, err := duck.CombinedOutput()
	answers := strings.Split(string(output), "end\n")
	if err != nil || len(answers) != len(pairs)+1 {
		t.Fatalf("DuckDB: %v\n%s", err, answers[len(answers)-1])
	}
	var digests []string
	for _, rows := range answers[:len(pairs)] {
		digests = append(digests, digest(strings.Join(slices.Sorted(slices.Values(strings.Fields(rows))), "\n")))
	}
	var text string
	for line := range slices.Chunk(digests, 12) {
		text += strings.Join(line, " ") + "\n"
	}
	if err := os.WriteFile(duckAnswers, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

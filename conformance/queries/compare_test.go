// Package queries checks the optimiser and the executor: generated queries must
// give the rows that PostgreSQL gives.
package queries

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"lacuna/conformance/internal/harness"
)

var (
	seed  = flag.Uint64("seed", 1, "seed of the generated queries")
	scale = flag.Int("scale", 1, "run this many times as many generated queries")
)

// shownFailures is how many disagreements end a test.
const shownFailures = 3

// dice makes the random choices of a generator.
type dice struct{ *rand.Rand }

func newDice() dice { return dice{rand.New(rand.NewPCG(*seed, 0))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) of(choices ...string) string { return choices[d.IntN(len(choices))] }

// answer returns a query's rows, sorted, or its error.
func answer(t *testing.T, conn *pgx.Conn, sql string) (string, error) {
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if err != nil {
		return "", err
	}
	var lines []string
	for _, row := range results[0].Rows {
		values := make([]string, len(row))
		for i, value := range row {
			if values[i] = string(value); value == nil {
				values[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n"), nil
}

// agree runs generated queries on the oracle and on each connection.
func agree(t *testing.T, queries int, generate func() string, oracle *pgx.Conn, conns ...*pgx.Conn) {
	failures, empty := 0, 0
	queries *= *scale
	for range queries {
		sql := generate()
		want, err := answer(t, oracle, sql)
		if err != nil {
			t.Fatalf("PostgreSQL refused\n%s\n%v", sql, err)
		}
		if want == "" {
			empty++
		}
		for i, conn := range conns {
			got, err := answer(t, conn, sql)
			if err == nil && got == want {
				continue
			}
			t.Errorf("connection %d disagrees on\n%s;\n%s", i, sql, difference(got, want, err))
			t.Log("\n" + harness.Text(t, conn, "EXPLAIN "+sql))
			if failures++; failures == shownFailures {
				return
			}
		}
	}
	if empty > queries/2 {
		t.Errorf("%d of %d queries had no rows, and so tested little", empty, queries)
	}
}

func difference(got, want string, err error) string {
	if err != nil {
		return err.Error()
	}
	gotRows, wantRows := strings.Split(got, "\n"), strings.Split(want, "\n")
	first := 0
	for first < min(len(gotRows), len(wantRows)) && gotRows[first] == wantRows[first] {
		first++
	}
	excerpt := func(rows []string) []string { return rows[first:min(first+5, len(rows))] }
	return fmt.Sprintf("got %d rows, want %d; from row %d, got %q, want %q", len(gotRows), len(wantRows), first, excerpt(gotRows), excerpt(wantRows))
}

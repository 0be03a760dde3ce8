package harness

import (
	"maps"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// BagOf counts the lines of a text.
func BagOf(text string) map[string]int {
	bag := map[string]int{}
	for line := range strings.Lines(text) {
		bag[strings.TrimSuffix(line, "\n")]++
	}
	return bag
}

// Minus returns the counts by which two bags differ.
func Minus(a, b map[string]int) map[string]int {
	difference := maps.Clone(a)
	for row, count := range b {
		difference[row] -= count
	}
	maps.DeleteFunc(difference, func(_ string, count int) bool { return count == 0 })
	return difference
}

// Follower adds up what a cursor on a subscription gives.
type Follower struct {
	Conn  *pgx.Conn
	Query string
	rows  map[string]int
}

// Follow subscribes to a query.
func Follow(t *testing.T, server *Server, query string) *Follower {
	f := &Follower{Conn: server.Connect(t), Query: query, rows: map[string]int{}}
	Exec(t, f.Conn, "SET statement_timeout = '30s'; BEGIN; DECLARE changes CURSOR FOR SUBSCRIBE "+query)
	return f
}

// Expect fetches until the changes add up to want.
func (f *Follower) Expect(t *testing.T, want map[string]int) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("the subscription to %s is off by %v", f.Query, Minus(f.rows, want))
		}
	}()
	for !maps.Equal(f.rows, want) {
		for line := range strings.SplitSeq(Text(t, f.Conn, "FETCH ALL changes"), "\n") {
			diff, row, _ := strings.Cut(line, "|")
			f.rows[row] += map[string]int{"1": 1, "-1": -1}[diff]
			if f.rows[row] < 0 {
				t.Fatalf("%s was retracted but never sent", row)
			} else if f.rows[row] == 0 {
				delete(f.rows, row)
			}
		}
	}
}

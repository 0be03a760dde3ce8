package sqlplan_test

// In these scripts a statement that is blocked gives "(waits)", and a later \wait gives its result.
// After a statement or in place of \wait, \end is for a wait that will end by itself.

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/internal/sqlerr"
	"lacuna/internal/testpg"
	"lacuna/sqlplan"
)

var histories = flag.Int("histories", 25, "how many random interleavings to compare with PostgreSQL")

// interleaver runs steps on sessions, any of which may block.
type interleaver struct {
	// open returns a way to run a step in a session.
	open    func(session string) func(*step) string
	runners map[string]func(*step) string
	pids    map[string]string
	pending map[string]chan string
}

func newInterleaver(open func(session string) func(*step) string) *interleaver {
	return &interleaver{open, map[string]func(*step) string{"monitor": open("monitor")}, map[string]string{}, map[string]chan string{}}
}

const waits = "(waits)\n"

func (i *interleaver) run(s *step) string {
	if i.runners[s.session] == nil {
		i.runners[s.session] = i.open(s.session)
		i.pids[s.session] = strings.Fields(i.runners[s.session](&step{sql: "SELECT pg_backend_pid() AS pid"}))[1]
	}
	sql, toEnd := strings.CutSuffix(s.sql, `\end`)
	if run := i.runners[s.session]; sql != `\wait` && sql != "" {
		done := make(chan string, 1)
		i.pending[s.session] = done
		go func() { done <- run(&step{sql: sql, data: s.data}) }()
	}
	if toEnd {
		return <-i.pending[s.session]
	}
	for {
		select {
		case output := <-i.pending[s.session]:
			return output
		case <-time.After(2 * time.Millisecond):
		}
		blocked := i.runners["monitor"](&step{sql: "SELECT cardinality(pg_blocking_pids(" + i.pids[s.session] + ")) > 0 AS blocked"})
		if strings.Fields(blocked)[1] == "t" {
			return waits
		}
	}
}

func onLacuna(f *fixture) *interleaver {
	return newInterleaver(func(session string) func(*step) string {
		client := f.client(session)
		return func(s *step) string { client.data = s.data; return client.query(s.sql) }
	})
}

// onPostgreSQL never makes session b the victim of a deadlock, so b must be the first of two to wait.
func onPostgreSQL(t *testing.T, server *testpg.Server) *interleaver {
	return newInterleaver(func(session string) func(*step) string {
		config, err := pgconn.ParseConfig(server.URL())
		if err != nil {
			t.Fatal(err)
		}
		var out transcript
		config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { out.report(n.Severity, &sqlerr.Error{Message: n.Message}) }
		config.RuntimeParams["deadlock_timeout"] = map[bool]string{true: "1h", false: "1ms"}[session == "b"]
		conn, err := pgconn.ConnectConfig(t.Context(), config)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close(context.Background()) })
		return func(s *step) string {
			err := runOnPostgreSQL(t.Context(), conn, s, &out)
			if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
				err = sqlerr.New(sqlerr.Code(refusal.Code), "%s", strings.Replace(refusal.Message, "concurrent delete", "concurrent update", 1))
			}
			return out.take(err)
		}
	})
}

// headerOfError matches the columns that PostgreSQL announces before it tries to lock.
var headerOfError = regexp.MustCompile(`(?m)^([a-z|]+|\(empty\))\nERROR`)

func replay(t *testing.T, on *interleaver, steps []*step) {
	t.Helper()
	var before strings.Builder
	for _, s := range steps {
		if strings.Contains(s.output, "40P01") {
			s.sql += `\end` // PostgreSQL waits a moment before it looks for a cycle
		}
		got, want := headerOfError.ReplaceAllString(on.run(s), "ERROR"), extras.ReplaceAllString(s.output, "")
		if fmt.Fprintf(&before, "%s> %s\n%s", s.session, s.sql, want); got != want {
			t.Fatalf("%s\nFor that last step PostgreSQL gives:\n%s", before.String()[max(0, before.Len()-2500):], got)
		}
	}
}

func TestIsolation(t *testing.T) {
	postgres := onPostgreSQL(t, testpg.New(t, testpg.Options{}))
	eachScript(t, "testdata/isolation*.script", func(t *testing.T, path string, steps []*step) {
		checkScript(t, path, steps, onLacuna(newFixture(t, sqlplan.Options{})).run)
		if path == "testdata/isolation.script" {
			replay(t, postgres, readScript(t, path)[1:])
		}
	})
	t.Run("random", func(t *testing.T) {
		lacuna, waited := onLacuna(newFixture(t, sqlplan.Options{})), 0
		for seed := range *histories {
			steps, comparable := randomHistory(lacuna, seed)
			if comparable {
				replay(t, postgres, steps)
			}
			for _, s := range steps {
				waited += strings.Count(s.output, waits)
			}
		}
		if waited == 0 {
			t.Error("no statement waited")
		}
	})
}

// randomHistory has two sessions change a few rows, and records what each step gave. No two writes store the same value.
func randomHistory(on *interleaver, seed int) (steps []*step, comparable bool) {
	random, table := rand.New(rand.NewPCG(uint64(seed), 1)), fmt.Sprint("random", seed)
	waiting := map[string]bool{}
	comparable = true
	do := func(session, sql string) {
		s := &step{session: session, sql: strings.ReplaceAll(sql, "$t", table)}
		s.output = on.run(s)
		waiting[session], steps = s.output == waits, append(steps, s)
		comparable = comparable && (session != "b" || !strings.Contains(s.output, "40P01"))
	}
	do("a", "CREATE TABLE $t (id int PRIMARY KEY, n bigint); INSERT INTO $t VALUES (1, 0), (2, 0)")
	level := []string{"READ COMMITTED", "READ COMMITTED", "REPEATABLE READ"}[seed%3]
	begin := "BEGIN ISOLATION LEVEL " + level + "; SAVEPOINT s"
	statements := []string{"UPDATE $t SET n = n + $n WHERE id = $id RETURNING n", "UPDATE $t SET n = n + $n WHERE id = $id AND n % 2 = 0",
		"SELECT * FROM $t ORDER BY id", "SELECT n FROM $t WHERE id = $id FOR UPDATE", "SELECT n FROM $t WHERE id = $id FOR SHARE",
		"SELECT n FROM $t WHERE id = $id FOR NO KEY UPDATE NOWAIT",
		"ROLLBACK TO s", "COMMIT; " + begin, "COMMIT; " + begin, "ROLLBACK; " + begin}
	if level == "READ COMMITTED" {
		statements = append(statements, "INSERT INTO $t VALUES ($id + 1, $n) ON CONFLICT (id) DO UPDATE SET n = $t.n + $n RETURNING n", "INSERT INTO $t VALUES (4, $n)",
			"SELECT * FROM $t ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED")
	}
	do("a", begin)
	do("b", begin)
	for n := range 20 {
		session, other := "a", "b"
		if waiting["a"] || !waiting["b"] && random.IntN(2) == 0 {
			session, other = other, session
		}
		values := strings.NewReplacer("$id", fmt.Sprint(1+random.IntN(2)), "$n", fmt.Sprint(n+1))
		if do(session, values.Replace(statements[random.IntN(len(statements))])); waiting[other] {
			do(other, `\wait`)
		}
	}
	first, second := "a", "b"
	if waiting[first] {
		first, second = second, first
	}
	if do(first, "COMMIT"); waiting[second] {
		do(second, `\wait`)
	}
	do(second, "COMMIT")
	do("a", "SELECT * FROM $t ORDER BY id")
	return steps, comparable
}

// Session b is on another node than the rest.
func TestIsolationOnACluster(t *testing.T) {
	c := newCluster(t)
	here, there := onLacuna(c.nodes[0]), onLacuna(c.nodes[1])
	eachScript(t, "testdata/nodes.script", func(t *testing.T, path string, steps []*step) {
		checkScript(t, path, steps, func(s *step) string {
			if s.session == "b" {
				return there.run(s)
			}
			return here.run(s)
		})
	})
}

// Package cluster tests nodes on three real NATS servers, through their sockets.
package cluster

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
)

// steadyLease keeps partitions where they are on a busy machine. A node that stops cleanly doesn't wait for it.
const steadyLease = 30 * time.Second

// TestCluster's subtests have clusters of their own on the same NATS servers.
func TestCluster(t *testing.T) {
	nats := harness.StartNATS(t)
	for name, test := range map[string]func(*testing.T, harness.ClusterOptions){
		"the paper through each node": testPaper,
		"transactions":                testTransactions,
		"an unserved partition":       testUnserved,
		"rebuilding":                  testRebuilding,
		"joining and leaving":         testJoiningAndLeaving,
		"continuous queries":          testContinuous,
		"users":                       testUsers,
		"ingest":                      testIngest,
		"moving in and out":           testMovingInAndOut,
		"founding":                    testFounding,
		"refusals":                    testRefusals,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, harness.ClusterOptions{NATS: nats, Partitions: 6, Lease: steadyLease})
		})
	}
}

// TestHardTimes's subtests mostly wait, so they run at once whatever the number of cores.
func TestHardTimes(t *testing.T) {
	var running sync.WaitGroup
	for name, test := range map[string]func(*testing.T){"full store": testFullStore, "splits": testSplits, "killed coordinator": testKilledCoordinator} {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

const (
	fleet = `CREATE STREAM fleet (sensor int, ts timestamptz, v int CHECK (v BETWEEN 0 AND 99), PRIMARY KEY (sensor, ts)) WITH (period = '1s')`
	// fill leaves each of 30 sensors without one reading of 20.
	fill = `INSERT INTO fleet SELECT s, '2026-01-01'::timestamptz + i * interval '1s', (s * 7 + i) % 50
		FROM generate_series(1, 30) s, generate_series(0, 19) i WHERE i <> s % 18 + 1`
	window = " WITH HISTORY FROM '2026-01-01' TO '2026-01-01 00:00:20'"
	rollup = "SELECT sensor, count(*), avg(v), max(v) FROM fleet GROUP BY sensor" + window + " ORDER BY sensor"
)

// refusal fails the test unless a statement gives an error with a code, whose message has some words.
func refusal(t *testing.T, conn *pgx.Conn, sql, code, words string) {
	t.Helper()
	_, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if got, ok := errors.AsType[*pgconn.PgError](err); !ok || got.Code != code || !strings.Contains(got.Message, words) {
		t.Errorf("%s\ngave %v, not %s about %q", sql, err, code, words)
	}
}

func eventually(t *testing.T, conn *pgx.Conn, sql, want string) {
	t.Helper()
	harness.Eventually(t, sql+" to give "+want, func() bool { return harness.Text(t, conn, sql) == want })
}

func testPaper(t *testing.T, options harness.ClusterOptions) {
	c := harness.StartCluster(t, options)
	for i, node := range c.Nodes {
		harness.ScriptOnNode(t, node.URL(), "../history/testdata/paper.txt")
		harness.Exec(t, c.Nodes[(i+1)%len(c.Nodes)].Connect(t), "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
	}
}

func testTransactions(t *testing.T, options harness.ClusterOptions) {
	c := harness.StartCluster(t, options)
	a, b := c.Nodes[0].Connect(t), c.Nodes[1].Connect(t)
	harness.Exec(t, a, fleet+"; CREATE TABLE t (id serial PRIMARY KEY, name text UNIQUE)")
	harness.Exec(t, b, fill)

	harness.Expect(t, a, "SELECT sum(readings) FROM lacuna.nodes", "570")

	// A bad row stores nothing in any partition.
	refusal(t, a, "INSERT INTO fleet SELECT s, '2026-01-01', 77 FROM generate_series(30, 60) s", "23505", "duplicate key")
	harness.Expect(t, b, "SELECT count(*), (SELECT count(*) FROM lacuna.channels) FROM fleet", "570|30")

	harness.Exec(t, a, "BEGIN; UPDATE fleet SET v = 99 WHERE sensor = 1; SAVEPOINT one")
	harness.Exec(t, a, "UPDATE fleet SET v = 98; INSERT INTO t (name) VALUES ('x'); ROLLBACK TO one")
	const changed = "SELECT count(*) FROM fleet WHERE v > 90"
	harness.Expect(t, a, changed, "19")
	harness.Expect(t, b, changed, "0")
	harness.Exec(t, a, "COMMIT")
	harness.Expect(t, b, changed, "19")

	harness.Exec(t, a, "SET lacuna.span_partitions = on; BEGIN; UPDATE fleet SET v = 98; INSERT INTO t (name) VALUES ('x')")
	harness.Exec(t, b, "INSERT INTO t (name) VALUES ('x')")
	refusal(t, a, "COMMIT", "23505", "duplicate key")
	harness.Expect(t, b, changed, "19")

	// A cursor and a repeatable read see no later commit, even in a partition that they have yet to read.
	later := c.Nodes[2].Connect(t)
	harness.Exec(t, later, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	harness.Exec(t, a, "BEGIN; DECLARE counted CURSOR FOR SELECT count(*) FROM fleet")
	harness.Exec(t, b, "DELETE FROM fleet WHERE ts = '2026-01-01'")
	harness.Expect(t, a, "FETCH counted; COMMIT", "570")
	harness.Expect(t, later, "SELECT count(*) FROM fleet; COMMIT; SELECT count(*) FROM fleet", "570\n540")

	refusal(t, b, "ALTER STREAM fleet ADD CHECK (v < 90)", "23514", "violated by some row")
	harness.Exec(t, a, "CREATE TEMP TABLE mine AS SELECT 1 AS n")
	harness.Expect(t, b, "CREATE TEMP TABLE mine AS SELECT 2 AS n; TABLE mine", "2")
	harness.Expect(t, a, "TABLE mine", "1")
}

func testUnserved(t *testing.T, options harness.ClusterOptions) {
	c := harness.StartCluster(t, options)
	conn := c.Nodes[0].Connect(t)
	harness.Exec(t, conn, fleet+"; "+fill+"; CREATE TABLE sensors AS SELECT id FROM generate_series(1, 30) id")
	full := harness.Text(t, conn, rollup)
	c.Nodes[2].Kill()

	refusal(t, conn, "SELECT count(*) FROM fleet", "58000", `is not served: node "n3" does not answer`)
	refusal(t, conn, "INSERT INTO fleet SELECT id, '2026-01-01 00:00:20', 1 FROM sensors", "58000", "is not served")
	harness.Expect(t, conn, "SELECT count(*) FROM sensors", "30")
	// No reading is above 49, and the first slot is whole: only what is not served keeps a sensor from the all-clear.
	const allClear = `SELECT answer_class, channel_stats::text LIKE '%is not served: node%n3%' FROM (SELECT id FROM sensors
		WHERE NOT EXISTS (SELECT FROM fleet WHERE sensor = id AND v > 60) WITH HISTORY '1s' ENDING '2026-01-01') h GROUP BY 1, 2 ORDER BY 1`
	harness.Expect(t, conn, allClear, "candidate|t\ncertain|NULL")
	if said := harness.Psql(t, c.Nodes[1].URL(), rollup); !strings.Contains(said, "NOTICE:") || !strings.Contains(said, "not served") {
		t.Errorf("psql printed:\n%s", said)
	}

	c.Nodes[2].Restart()
	c.WaitBalanced()
	harness.Expect(t, conn, rollup, full)
	harness.Expect(t, conn, allClear, "certain|NULL")
	harness.Expect(t, conn, "SELECT count(*) FROM fleet", "570")
}

func testRebuilding(t *testing.T, options harness.ClusterOptions) {
	options.Lease = 3 * time.Second // which the first node to come back waits out
	c := harness.StartCluster(t, options)
	conn := c.Nodes[0].Connect(t)
	harness.Exec(t, conn, fleet+"; "+fill+"; CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t DEFAULT VALUES")
	// CHECKPOINT purges the logs, so what comes back is images and what follows them.
	for _, node := range c.Nodes {
		harness.Exec(t, node.Connect(t), "CHECKPOINT")
	}
	harness.Exec(t, conn, "DELETE FROM fleet WHERE v = 7; UPDATE fleet SET v = 60 WHERE v = 8; INSERT INTO t DEFAULT VALUES")
	const everything = rollup + "; SELECT * FROM lacuna.gaps WHERE last_ts < '2026-01-02' ORDER BY channel, first_ts; TABLE t"
	want := harness.Text(t, conn, everything)
	for _, node := range c.Nodes {
		node.Kill()
	}
	for _, node := range c.Nodes {
		node.RestartEmpty()
	}
	c.WaitBalanced()
	for _, node := range c.Nodes {
		harness.Expect(t, node.Connect(t), everything, want)
	}
	harness.Expect(t, c.Nodes[1].Connect(t), "INSERT INTO t DEFAULT VALUES RETURNING id", "3")
}

func testJoiningAndLeaving(t *testing.T, options harness.ClusterOptions) {
	options.Nodes, options.Lease = 1, 3*time.Second
	c := harness.StartCluster(t, options)
	conn := c.Nodes[0].Connect(t)
	harness.Exec(t, conn, fleet+"; "+fill)
	want := harness.Text(t, conn, rollup)
	c.AddNode()
	conn = c.AddNode().Connect(t)
	c.WaitBalanced()
	// The first node lets go of what it has handed over.
	eventually(t, conn, "SELECT count(*), sum(readings), max(lag), bool_and(partitions = serving AND readings > 0) FROM lacuna.nodes", "3|570|0|t")
	c.Nodes[0].Stop()
	c.WaitBalanced()
	harness.Expect(t, conn, "SELECT node, cardinality(serving) FROM lacuna.nodes", "n2|3\nn3|3")
	harness.Expect(t, conn, rollup, want)
}

func testContinuous(t *testing.T, options harness.ClusterOptions) {
	options.Lease = 3 * time.Second
	c := harness.StartCluster(t, options)
	conn := c.Nodes[0].Connect(t)
	harness.Exec(t, conn, fleet+"; "+fill+`; CREATE STREAM limits (site int, ts timestamptz, v int, PRIMARY KEY (site, ts));
		CREATE CONTINUOUS QUERY met AS SELECT site, count(*), sum(sensor) FROM fleet [RANGE 10 s] f, limits [ROWS 8] l WHERE f.v = l.v GROUP BY site`)
	const recomputed = `SELECT site, count(*), sum(sensor) FROM fleet f, (SELECT * FROM limits ORDER BY ts DESC LIMIT 8) l WHERE f.v = l.v
		AND f.ts > (SELECT max(ts) FROM (SELECT ts FROM fleet UNION ALL SELECT ts FROM limits) both_streams) - interval '10 s' GROUP BY site`
	const alarms = "SELECT sensor, answer_class FROM (SELECT sensor FROM fleet WHERE v > 47" + window + ") h"
	followers := map[string]*harness.Follower{
		recomputed: harness.Follow(t, c.Nodes[0], "met"),
		alarms:     harness.Follow(t, c.Nodes[1], alarms),
	}
	readers := []*pgx.Conn{conn, c.Nodes[1].Connect(t)}
	for round := range 6 {
		if round == 3 {
			c.Nodes[2].Kill()
			c.WaitBalanced()
		}
		harness.Exec(t, readers[round%2], fmt.Sprintf(`
			INSERT INTO limits SELECT i, '2026-01-01'::timestamptz + (%[1]d * 5 + i) * interval '1s', i * 9 + %[1]d FROM generate_series(0, 4) i;
			INSERT INTO fleet SELECT s, '2026-01-01'::timestamptz + (20 + %[1]d) * interval '1s', s FROM generate_series(1, 30 + %[1]d) s;
			INSERT INTO fleet VALUES (%[1]d + 1, '2026-01-01'::timestamptz + (%[1]d + 2) * interval '1s', 45 + %[1]d);
			DELETE FROM fleet WHERE sensor = 20 + %[1]d AND v %% 2 = 0`, round))
		for _, reader := range readers {
			harness.Expect(t, reader, "SELECT * FROM met ORDER BY 1", harness.Text(t, conn, recomputed+" ORDER BY 1"))
		}
		for query, follower := range followers {
			follower.Expect(t, harness.BagOf(harness.Text(t, conn, query)))
		}
	}
	if harness.Text(t, conn, recomputed) == "" {
		t.Error("the continuous query has no rows to compare")
	}
}

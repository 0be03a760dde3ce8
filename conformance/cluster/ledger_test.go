package cluster

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
)

var kills = flag.Int("kills", 1, "how many times to kill a node that is coordinating commits")

// Two nodes' clients only commit to the ledger and read it, and the first is killed again and again.
func testKilledCoordinator(t *testing.T) {
	c := harness.StartCluster(t, harness.ClusterOptions{Partitions: 6})
	auditor := c.Nodes[2].Connect(t)
	harness.Exec(t, auditor, splitSchema)
	h := &history{t: t, mayLoseNode: true}
	for round := range uint64(*kills) {
		var clients sync.WaitGroup
		var done atomic.Bool
		for client := range uint64(4) {
			conn, random := c.Nodes[client/3].Connect(t).PgConn(), rand.New(rand.NewPCG(*splitSeed, 4*round+client))
			clients.Go(func() {
				for !done.Load() && !conn.IsClosed() {
					h.changeLedger(conn, random)
				}
			})
		}
		clients.Go(func() {
			for ; !done.Load(); time.Sleep(5 * time.Millisecond) {
				h.audit(auditor.PgConn())
			}
		})
		h.awaitChanges(20)
		c.Nodes[0].Kill()
		// In even rounds the others take its partitions first.
		if round%2 == 0 {
			c.WaitBalanced()
		}
		c.Nodes[0].Restart()
		h.awaitChanges(5)
		c.WaitBalanced()
		done.Store(true)
		clients.Wait()
	}
	t.Logf("%d commits were acknowledged, and %d answers checked", h.changes.Load(), h.audits.Load())
}

// changeLedger inserts, updates or deletes a reading in every channel, and at first in new ones.
func (h *history) changeLedger(conn *pgconn.PgConn, random *rand.Rand) {
	change := []string{
		fmt.Sprintf("INSERT INTO ledger SELECT s, '2026-01-01'::timestamptz + %d * interval '1ms', 1 FROM generate_series(1, 12) s RETURNING 1 AS v",
			h.values.Add(1)*1e6+random.Int64N(1e6)),
		"UPDATE ledger SET v = v + 1 WHERE ts = (SELECT max(ts) FROM ledger) RETURNING 1 AS v",
		"DELETE FROM ledger WHERE ts = (SELECT min(ts) FROM ledger) RETURNING -v AS v",
	}[random.IntN(4)%3]
	sql := "WITH changed AS (" + change + ") UPDATE total SET v = v + (SELECT coalesce(sum(v), 0) FROM changed) RETURNING v"
	if rows, _ := h.run(conn, sql); len(rows) > 0 {
		h.changes.Add(1)
	}
}

// audit wants every answer, plain or certain, to have the ledger's commits whole. It reads one channel first, and so pins the owners one after another.
func (h *history) audit(conn *pgconn.PgConn) {
	const whole = `SELECT (SELECT count(*) FROM ledger WHERE sensor = 1) * 12 = count(*) AND coalesce(sum(v), 0) = (SELECT v FROM total) FROM ledger`
	const torn = `SELECT ts FROM ledger GROUP BY ts HAVING count(*) <> 12 OR min(v) <> max(v) WITH HISTORY FROM '2026-01-01' TO '2100-01-01'`
	if rows, _ := h.run(conn, whole); len(rows) > 0 {
		if h.audits.Add(1); string(rows[0][0]) != "t" {
			h.t.Error("a plain query saw part of a commit")
		}
	}
	rows, _ := h.run(conn, torn)
	for _, row := range rows {
		if string(row[1]) == "certain" {
			h.t.Errorf("a history query is certain of part of the commit at %s", row[0])
		}
	}
}

func (h *history) awaitChanges(n int64) {
	changes, audits := h.changes.Load(), h.audits.Load()
	harness.Eventually(h.t, "commits to the ledger", func() bool { return h.changes.Load() >= changes+n && h.audits.Load() >= audits+n })
}

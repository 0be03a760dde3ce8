package cluster

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/localnats"
)

var (
	splits    = flag.Int("splits", 1, "how many times to split the network; there are four ways")
	splitSeed = flag.Uint64("split-seed", 1, "chooses where the network splits, and what clients do")
	splitFor  = flag.Duration("split-for", 10*time.Second, "how long each split lasts; NATS elects after 4 to 9 s")
)

// Registers are rows of a table, which the catalog's log orders, and readings, which their partitions' logs do.
// Each commit to slots has a reading for every sensor, and so spans the partitions. So does each
// change to ledger, whose channels have no schedule: it keeps as many readings in each, and the sum of all at that of table total.
const (
	registers   = 4
	slotSensors = 12
	splitSchema = `
		CREATE TABLE rows AS SELECT k, 0 AS v, 0 AS was FROM generate_series(0, 3) k;
		CREATE STREAM readings (k int, ts timestamptz, v int, was int, PRIMARY KEY (k, ts));
		CREATE STREAM slots (sensor int, ts timestamptz, v int, PRIMARY KEY (sensor, ts));
		CREATE STREAM ledger (sensor int, ts timestamptz, v int, PRIMARY KEY (sensor, ts));
		CREATE TABLE total AS SELECT 0 AS v;
		CREATE PRODUCER everyone ON slots WHERE sensor IN (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11) WITH (period = '1s', starts = '2026-01-01 00:00:00+00')`
)

// access reads a register, or with a value swaps it. Its output is the value that it found, or "" if that is not known.
type access struct{ relation, key, value string }

var registerModel = porcupine.Model{
	Init: func() any { return "0" },
	Step: func(state, input, output any) (bool, any) {
		if value := input.(access).value; value != "" {
			return output == "" || output == state, value
		}
		return output == state, state
	},
}

// history is what clients asked and were told, by register.
type history struct {
	t     *testing.T
	began time.Time
	// mayLoseNode is whether connections may break.
	mayLoseNode bool
	mu          sync.Mutex
	of          map[access][]porcupine.Operation
	// values and slots number the writes, and whole counts the slots that were answered as certain.
	values, slots, whole atomic.Int64
	// changes counts the commits to ledger, and audits the answers about it.
	changes, audits atomic.Int64
}

func testSplits(t *testing.T) {
	life, end := context.WithCancel(context.Background())
	t.Cleanup(end)
	between, uplinks := localnats.NewLinks(life), localnats.NewLinks(life)
	nats := harness.StartNATSWith(t, localnats.Options{Links: between})
	// Each node has one server, so it stays on that server's side of a split.
	c := harness.StartCluster(t, harness.ClusterOptions{NATS: nats, Partitions: 3, Lease: 4 * time.Second, Reach: func(node int) string {
		address, err := uplinks[node].To(nats.Servers[node].Address)
		if err != nil {
			t.Fatal(err)
		}
		return address
	}})
	conn := c.Nodes[0].Connect(t)
	harness.Exec(t, conn, splitSchema)
	harness.Exec(t, conn, "INSERT INTO readings SELECT k, '2026-01-01', 0, 0 FROM rows")

	h := &history{t: t, began: time.Now(), of: map[access][]porcupine.Operation{}}
	working, stop := context.WithCancel(life)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for client := range 2 * len(c.Nodes) {
		conn, random := c.Nodes[client/2].Connect(t), rand.New(rand.NewPCG(*splitSeed, uint64(client)))
		if client%2 == 1 {
			harness.Exec(t, conn, "SET statement_timeout = '2s'")
		}
		clients.Go(func() {
			for ; working.Err() == nil; time.Sleep(50 * time.Millisecond) {
				h.act(conn.PgConn(), client, random)
			}
		})
	}
	random := rand.New(rand.NewPCG(*splitSeed, math.MaxUint64))
	for round := range *splits {
		h.awaitService()
		a := random.IntN(3)
		ab, ac := between.Between(a, (a+1)%3), between.Between(a, (a+2)%3)
		// A server is cut off with its node; one link fails as a node is cut off; and each of those alone.
		cut := [][]*localnats.Link{{ab, ac}, {ab, uplinks[(a+2)%3]}, {ab}, {uplinks[a]}}[round%4]
		for _, link := range cut {
			link.Cut()
		}
		time.Sleep(*splitFor)
		for _, link := range cut {
			link.Mend()
		}
	}
	c.WaitBalanced()
	h.awaitService()
	h.awaitChanges(1)
	stop()
	clients.Wait()
	h.check()
	h.audit(conn.PgConn())
}

func (h *history) awaitService() {
	before := h.whole.Load()
	harness.Eventually(h.t, "commits to all the partitions", func() bool { return h.whole.Load() > before+2 })
}

// run returns a statement's rows, or whether it may have been stored even though it failed.
func (h *history) run(conn *pgconn.PgConn, sql string) (rows [][][]byte, inDoubt bool) {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err == nil {
		return results[len(results)-1].Rows, false
	}
	refusal, told := errors.AsType[*pgconn.PgError](err)
	if !told && !h.mayLoseNode || told && !slices.Contains([]string{"08007", "40001", "57014", "58000"}, refusal.Code) {
		h.t.Errorf("%s: %v", sql, err)
	}
	return nil, !told || refusal.Code == "08007"
}

func (h *history) act(conn *pgconn.PgConn, client int, random *rand.Rand) {
	register := access{relation: []string{"rows", "readings"}[random.IntN(2)], key: fmt.Sprint(random.IntN(registers))}
	input, sql := register, fmt.Sprintf("SELECT v FROM %s WHERE k = %s", register.relation, register.key)
	switch random.IntN(9) {
	case 6, 7:
		h.changeLedger(conn, random)
		return
	case 8:
		h.audit(conn)
		return
	case 0:
		slot := h.slots.Add(1)
		h.run(conn, fmt.Sprintf("INSERT INTO slots SELECT s, '2026-01-01 00:00:00+00'::timestamptz + %d * interval '1s', 1 FROM generate_series(0, 11) s", slot))
		h.readSlot(conn, slot)
		return
	case 1:
		h.readSlot(conn, h.slots.Load())
		return
	case 2, 3:
		input.value = fmt.Sprint(h.values.Add(1))
		sql = fmt.Sprintf("UPDATE %s SET v = %s, was = v WHERE k = %s RETURNING was", register.relation, input.value, register.key)
	}
	op := porcupine.Operation{ClientId: client, Input: input, Call: int64(time.Since(h.began)), Output: "", Return: math.MaxInt64}
	rows, inDoubt := h.run(conn, sql)
	if len(rows) > 0 {
		op.Output, op.Return = string(rows[0][0]), int64(time.Since(h.began))
	} else if !inDoubt {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.of[register] = append(h.of[register], op)
}

// readSlot asks about a commit, which may be under way or have failed.
func (h *history) readSlot(conn *pgconn.PgConn, slot int64) {
	from := time.Date(2026, 1, 1, 0, 0, int(slot), 0, time.UTC)
	sql := fmt.Sprintf("SELECT sum(v) FROM slots WITH HISTORY FROM '%s' TO '%s'", from.Format(time.RFC3339), from.Add(time.Second).Format(time.RFC3339))
	if rows, _ := h.run(conn, sql); len(rows) > 0 && string(rows[0][1]) == "certain" {
		if h.whole.Add(1); string(rows[0][0]) != fmt.Sprint(slotSensors) {
			h.t.Errorf("%s is certain of %q", sql, rows[0][0])
		}
	}
}

func (h *history) check() {
	var checked, doubtful int
	for register, ops := range h.of {
		found := map[any]bool{}
		for _, op := range ops {
			if found[op.Output] = true; op.Output == "" {
				doubtful++
			}
		}
		// A write in doubt that nobody saw may as well not have happened, and would only slow the search.
		ops = slices.DeleteFunc(ops, func(op porcupine.Operation) bool { return op.Output == "" && !found[op.Input.(access).value] })
		if checked += len(ops); !porcupine.CheckOperations(registerModel, ops) {
			h.t.Errorf("the history of %v is not linearizable: %v", register, ops)
		}
	}
	h.t.Logf("%d operations checked; %d writes were in doubt; %d answers about a commit were certain; %d commits to the ledger, and %d audits",
		checked, doubtful, h.whole.Load(), h.changes.Load(), h.audits.Load())
}

// Package durability crashes, starves, damages and copies a real server's archive.
package durability

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
)

// The ledger is a load whose every committed state can be recognised. Each writer commits
// batches 1, 2, 3 and so on. A batch is one transaction, which
//
//   - adds a reading to each of the writer's lanes in kept, with a value that follows from its place;
//   - adds a reading to brief, where retention soon discards it;
//   - sets the writer's row of totals to the batch's number.
//
// So the archive is consistent if the three agree, and has lost nothing if each total is
// at least the last one acknowledged.
const ledgerSchema = `
	CREATE STREAM kept (writer int, lane int, ts timestamptz, batch int8, value int8, sent timestamptz,
		PRIMARY KEY (writer, lane, ts)) WITH (time = ts, period = '1s');
	CREATE STREAM brief (writer int, ts timestamptz, batch int8, PRIMARY KEY (writer, ts)) WITH (retention = '1s');
	CREATE TABLE totals (writer int PRIMARY KEY, batches int8 NOT NULL);`

const (
	writers = 4
	lanes   = 16
	// tooOld refuses a reading that a stall has left behind brief's retention.
	tooOld = "22008"
)

var firstSlot = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)

type ledger struct {
	server       *harness.Server
	acknowledged [writers]atomic.Int64
}

func newLedger(t *testing.T, options harness.Options) *ledger {
	l := &ledger{server: harness.Start(t, options)}
	harness.Exec(t, l.server.Connect(t), ledgerSchema+fmt.Sprintf("INSERT INTO totals SELECT generate_series(0, %d), 0", writers-1))
	return l
}

// load is work in progress on a ledger.
type load struct {
	running  sync.WaitGroup
	stopping atomic.Bool
	// failures has what ended each worker: the writers first.
	failures    []error
	checkpoints atomic.Int64
}

// start runs the writers, each until its first failure.
func (l *ledger) start(t *testing.T) *load {
	work := &load{failures: make([]error, writers, writers+1)}
	for writer := range writers {
		work.repeat(t, l.server, &work.failures[writer], func(conn *pgx.Conn) error { return l.post(t.Context(), conn, writer) })
	}
	return work
}

// startWithCheckpoints also seals and applies retention, over and over.
func (l *ledger) startWithCheckpoints(t *testing.T) *load {
	work := l.start(t)
	work.failures = append(work.failures, nil)
	work.repeat(t, l.server, &work.failures[writers], func(conn *pgx.Conn) error {
		time.Sleep(10 * time.Millisecond)
		_, err := conn.Exec(t.Context(), "CHECKPOINT")
		if err == nil {
			work.checkpoints.Add(1)
		}
		return err
	})
	return work
}

func (w *load) repeat(t *testing.T, server *harness.Server, failure *error, step func(*pgx.Conn) error) {
	conn := server.Connect(t)
	w.running.Go(func() {
		for *failure == nil && !w.stopping.Load() {
			*failure = step(conn)
		}
		_ = conn.Close(t.Context()) // the server may be dead
	})
}

// stop ends the work, and returns the SQLSTATEs with which the server ended any of it.
func (w *load) stop() []string {
	w.stopping.Store(true)
	return w.wait()
}

func (w *load) wait() (codes []string) {
	w.running.Wait()
	for _, failure := range w.failures {
		if code := sqlstate(failure); code != "" {
			codes = append(codes, code)
		}
	}
	return codes
}

func sqlstate(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// post commits a writer's next batch. Even writers use INSERT, and odd ones COPY.
func (l *ledger) post(ctx context.Context, conn *pgx.Conn, writer int) error {
	batch := l.acknowledged[writer].Load() + 1
	slot := firstSlot.Add(time.Duration(batch) * time.Second).Format(time.RFC3339)
	sent := time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")
	rows := make([]string, lanes)
	for lane := range rows {
		rows[lane] = fmt.Sprintf("%d,%d,'%s',%d,%d,'%s'", writer, lane, slot, batch, (batch*7919+int64(lane)*104729)%1000003, sent)
	}
	rest := fmt.Sprintf("INSERT INTO brief VALUES (%[1]d, '%[2]s', %[3]d); UPDATE totals SET batches = %[3]d WHERE writer = %[1]d", writer, sent, batch)
	var err error
	if writer%2 == 0 {
		_, err = conn.Exec(ctx, "INSERT INTO kept VALUES ("+strings.Join(rows, "), (")+"); "+rest)
	} else {
		err = pgx.BeginFunc(ctx, conn, func(txn pgx.Tx) error {
			_, err := conn.PgConn().CopyFrom(ctx, strings.NewReader(strings.Join(rows, "\n")), "COPY kept FROM STDIN (FORMAT csv, QUOTE '''')")
			if err == nil {
				_, err = txn.Exec(ctx, rest)
			}
			return err
		})
	}
	if err == nil {
		l.acknowledged[writer].Store(batch)
	} else if sqlstate(err) == tooOld {
		return nil
	}
	return err
}

func (l *ledger) totals() (totals [writers]int64) {
	for writer := range totals {
		totals[writer] = l.acknowledged[writer].Load()
	}
	return totals
}

// await waits until every writer has committed some more batches.
func (l *ledger) await(t *testing.T, batches int64) {
	t.Helper()
	for writer, before := range l.totals() {
		harness.Eventually(t, "the writers to commit", func() bool { return l.acknowledged[writer].Load() >= before+batches })
	}
}

// audit holds the idle server to what was acknowledged. Each writer may have up to inDoubt
// more batches stored, whose answers never came; it carries on after them.
func (l *ledger) audit(t *testing.T, inDoubt int64) {
	t.Helper()
	for writer, stored := range storedTotals(t, l.server) {
		if acknowledged := l.acknowledged[writer].Swap(stored); stored < acknowledged || stored > acknowledged+inDoubt {
			t.Fatalf("writer %d had %d batches acknowledged, and %d are stored", writer, acknowledged, stored)
		}
	}
}

// storedTotals fails the test unless the ledger is consistent.
func storedTotals(t *testing.T, server *harness.Server) (totals [writers]int64) {
	t.Helper()
	conn := server.Connect(t)
	defer func() { _ = conn.Close(t.Context()) }()
	var channels []string
	for writer := range totals {
		if err := conn.QueryRow(t.Context(), "SELECT batches FROM totals WHERE writer = $1", writer).Scan(&totals[writer]); err != nil {
			t.Fatal(err)
		}
		for lane := 0; lane < lanes && totals[writer] > 0; lane++ {
			channels = append(channels, fmt.Sprintf("%d|%d|%[3]d|1|%[3]d|0", writer, lane, totals[writer]))
		}
	}
	harness.Expect(t, conn, `
		SELECT writer, lane, count(*), min(batch), max(batch), count(*) FILTER (WHERE
			value IS DISTINCT FROM (batch * 7919 + lane * 104729) % 1000003 OR ts <> '2024-01-01 00:00Z'::timestamptz + batch * interval '1s')
		FROM kept GROUP BY writer, lane ORDER BY writer, lane`, strings.Join(channels, "\n"))
	// A reading may be absent from brief only if it is old, by a clock read after the snapshot was taken.
	harness.Expect(t, conn, `
		SELECT k.writer, k.batch, b.writer, b.batch
		FROM (SELECT * FROM kept WHERE lane = 0) k FULL JOIN brief b ON b.writer = k.writer AND b.batch = k.batch AND b.ts = k.sent
		WHERE k.batch IS NULL OR (b.batch IS NULL AND k.sent > clock_timestamp() - interval '1s')`, "")
	if t.Failed() {
		t.FailNow()
	}
	return totals
}

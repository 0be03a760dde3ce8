package cluster

import (
	"errors"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
)

// The default leaves room for a busy machine. Left alone, a wait for an owner lasts 15 s here, and one for NATS 20 s.
var cancelWithin = flag.Duration("cancel-within", 4*time.Second, "how soon a cancel must end a wait; an idle machine meets 1s")

const (
	everySensor = "INSERT INTO fleet SELECT s, '2026-01-02', 1 FROM generate_series(1, 30) s"
	cancelAfter = 200 * time.Millisecond
)

// wait is a statement that needs the cluster, after some that are run while all is well.
type wait struct {
	before, sql, code string
	// extended sends it with the extended protocol.
	extended bool
}

func TestCancelAndTimeoutEndAWait(t *testing.T) {
	c := harness.StartCluster(t, harness.ClusterOptions{Nodes: 2, Partitions: 2, Lease: steadyLease})
	conn := c.Nodes[0].Connect(t)
	harness.Exec(t, conn, fleet+"; "+fill+"; CREATE TABLE notes (id int)")
	const writing = "BEGIN; "

	interrupt(t, c.Nodes[0], c.Nodes[1].Freeze, []wait{
		{sql: "SELECT count(*) FROM fleet", code: "57014"},
		{sql: rollup, code: "57014"},
		{sql: "SELECT count(*) FROM fleet a JOIN fleet b USING (ts)", code: "57014", extended: true},
		{sql: everySensor, code: "57014"},
		{sql: "CHECKPOINT", code: "57014"},
		{sql: "BEGIN; DECLARE c CURSOR FOR SELECT v FROM fleet", code: "57014"},
		{before: writing + everySensor, sql: "COMMIT", code: "57014"},
	})
	c.Nodes[1].Thaw()

	signal := func(send func(i int) error) {
		for i := range c.NATS.Servers {
			if err := send(i); err != nil {
				t.Fatal(err)
			}
		}
	}
	interrupt(t, c.Nodes[0], func() { signal(func(i int) error { return c.NATS.Servers[i].Freeze() }) }, []wait{
		{sql: "SELECT count(*) FROM notes", code: "57014"},
		{sql: "SELECT count(*) FROM notes WHERE id = 1", code: "57014", extended: true},
		{before: writing + everySensor, sql: "COMMIT", code: "57014"},
		// This one is on its way to the log by then.
		{before: "BEGIN; INSERT INTO notes VALUES (1)", sql: "COMMIT", code: "08007"},
	})
	signal(func(i int) error { return c.NATS.Servers[i].Thaw() })

	// What was reported as cancelled is not stored later.
	c.WaitBalanced()
	harness.Expect(t, conn, "SELECT count(*) FROM fleet", "570")
}

// interrupt ends each wait once by a timeout and once by a cancel request, all at the same time.
func interrupt(t *testing.T, node *harness.Server, fault func(), waits []wait) {
	var runs []func() error
	for _, w := range waits {
		for _, byTimeout := range []bool{true, false} {
			conn := node.Connect(t)
			if w.before != "" {
				harness.Exec(t, conn, w.before)
			}
			if byTimeout {
				harness.Exec(t, conn, "SET statement_timeout = '"+cancelAfter.String()+"'")
			}
			runs = append(runs, func() error { return w.run(t, conn, byTimeout) })
		}
	}
	fault()
	ended := make(chan error)
	for _, run := range runs {
		go func() { ended <- run() }()
	}
	for range runs {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}
}

func (w wait) run(t *testing.T, conn *pgx.Conn, byTimeout bool) (err error) {
	ended, began := make(chan error, 1), time.Now()
	go func() {
		var err error
		if w.extended {
			err = conn.PgConn().ExecParams(t.Context(), w.sql, nil, nil, nil, nil).Read().Err
		} else {
			_, err = conn.PgConn().Exec(t.Context(), w.sql).ReadAll()
		}
		ended <- err
	}()
	// A request that overtakes its statement does nothing, so it is sent again.
	for err = nil; err == nil; {
		select {
		case err = <-ended:
			err = errors.Join(err, errors.New("it has ended"))
		case <-time.After(cancelAfter):
			if !byTimeout {
				err = conn.PgConn().CancelRequest(t.Context())
			}
		}
	}
	took := time.Since(began) - cancelAfter
	t.Logf("%.40s ended %v after its cancel (by timeout: %t)", w.sql, took.Round(time.Millisecond), byTimeout)
	if got, ok := errors.AsType[*pgconn.PgError](err); !ok || got.Code != w.code || took > *cancelWithin {
		return fmt.Errorf("%s (by timeout: %t) gave %w after %v, not %s", w.sql, byTimeout, err, took, w.code)
	}
	return nil
}

package durability

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

var rounds = flag.Int("rounds", 10, "how many times TestKill kills the server")

func TestKill(t *testing.T) {
	t.Parallel()
	l := newLedger(t, harness.Options{})
	random := rand.New(rand.NewPCG(8, 1))
	var round int
	var checkpoints, batches, discarded int64
	// A quick machine needs more than a few rounds before retention has anything to discard.
	for deadline := time.Now().Add(harness.Patience); round < *rounds || checkpoints == 0 || discarded == 0; round++ {
		if round >= *rounds && time.Now().After(deadline) {
			t.Fatalf("after %d rounds, %d checkpoints have discarded %d readings", round, checkpoints, discarded)
		}
		work := l.startWithCheckpoints(t)
		l.await(t, 1+random.Int64N(8))
		time.Sleep(time.Duration(random.Int64N(int64(40 * time.Millisecond))))
		l.server.Kill()
		if codes := work.stop(); len(codes) > 0 {
			t.Fatalf("round %d: work failed before the kill: %v", round, work.failures)
		}
		l.server.Restart()
		l.audit(t, 1)

		checkpoints += work.checkpoints.Load()
		conn := l.server.Connect(t)
		const counts = "SELECT sum(batches), sum(batches) - (SELECT count(*) FROM brief) FROM totals"
		if err := conn.QueryRow(t.Context(), counts).Scan(&batches, &discarded); err != nil {
			t.Fatal(err)
		}
	}
	l.server.Kill()
	lacuna(t, 0, "is sound", "check", l.server.DataDir)
	t.Logf("%d kills; %d batches of %d readings; %d checkpoints; %d readings discarded by retention", round, batches, lanes+1, checkpoints, discarded)
}

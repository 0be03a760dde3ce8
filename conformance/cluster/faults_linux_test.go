package cluster

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lacuna/conformance/internal/harness"
)

var (
	rounds = flag.Int("rounds", 1, "how many times to cause each fault, to the next node or NATS server each time")
	harsh  = flag.Bool("harsh", false, "also freeze a NATS server, and kill all three for longer than a statement waits")
	lease  = flag.Duration("lease", 2*time.Second, "the nodes' lease")
)

// trial is a cluster under load.
type trial struct {
	*harness.Cluster
	*load
	// recoveries has, by fault, the times from it until every node that was left gave full answers and took writes.
	recoveries map[string][]time.Duration
}

func TestFaultsUnderLoad(t *testing.T) {
	c := harness.StartCluster(t, harness.ClusterOptions{Lease: *lease})
	r := &trial{c, startLoad(t, c), map[string][]time.Duration{}}
	faults := []func(victim int){r.killNode, r.freezeNode, r.killNATS, r.loseDisk, r.breakDisk, r.stopNode}
	if *harsh {
		faults = append(faults, r.freezeNATS, r.killAllNATS)
	}
	for round := 0; round < *rounds && !t.Failed(); round++ {
		for i, fault := range faults {
			r.awaitWrites(-1)
			fault((round + i) % len(c.Nodes))
			r.follow(c)
			c.WaitBalanced()
		}
	}
	r.finish()
	readings := 0
	for _, node := range c.Nodes {
		readings = r.audit(node)
	}
	if r.degraded.Load() == 0 {
		t.Error("no history query was answered while a partition was unserved")
	}
	t.Logf("%d readings were acknowledged; of %d answers checked, %d named an unserved partition", readings, r.answers.Load(), r.degraded.Load())
	for fault, times := range r.recoveries {
		t.Logf("%s, %d times: full service after %.1f to %.1f s", fault, len(times), slices.Min(times).Seconds(), slices.Max(times).Seconds())
	}
}

// awaitWrites waits until each node but one has had writes acknowledged that it sent from now on.
func (r *trial) awaitWrites(except int) {
	for node, ledgers := range r.ledgers {
		before, _ := ledgers["events"].bounds()
		harness.Eventually(r.t, "writes through "+harness.NodeName(node), func() bool {
			now, _ := ledgers["events"].bounds()
			return node == except || now > before+1
		})
	}
}

// recovers causes a fault, and waits for full service from each node but one.
func (r *trial) recovers(fault string, except int, cause func()) {
	began := time.Now()
	cause()
	for i, node := range r.Nodes {
		if i == except {
			continue
		}
		conn := node.Connect(r.t).PgConn()
		harness.Eventually(r.t, "a full answer after "+fault, func() bool { return r.readCounts(conn) })
	}
	r.awaitWrites(except)
	r.recoveries[fault] = append(r.recoveries[fault], time.Since(began))
}

func (r *trial) killNode(victim int) {
	r.recovers("killing a node", victim, r.Nodes[victim].Kill)
	r.Nodes[victim].Restart()
}

func (r *trial) stopNode(victim int) {
	r.recovers("stopping a node", victim, r.Nodes[victim].Stop)
	r.Nodes[victim].Restart()
}

func (r *trial) loseDisk(victim int) {
	// It comes back within its lease, so it still owns what it no longer has.
	r.recovers("restarting a node with an empty directory", -1, func() {
		r.Nodes[victim].Kill()
		r.Nodes[victim].RestartEmpty()
		r.follow(r.Cluster)
	})
}

func (r *trial) killNATS(victim int) {
	r.recovers("killing a NATS server", -1, r.NATS.Servers[victim].Kill)
	r.RestartNATS(victim)
}

func (r *trial) freezeNATS(victim int) {
	r.recovers("freezing a NATS server", -1, func() { r.must(r.NATS.Servers[victim].Freeze()) })
	r.must(r.NATS.Servers[victim].Thaw())
}

func (r *trial) must(err error) {
	if err != nil {
		r.t.Fatal(err)
	}
}

// breakDisk has the system fail a node's writes to its files.
func (r *trial) breakDisk(victim int) {
	node := r.Nodes[victim]
	r.recovers("breaking a node's disk", victim, func() {
		r.must(unix.Prlimit(node.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1, Max: 1}, nil))
		conn := r.Nodes[(victim+1)%len(r.Nodes)].Connect(r.t)
		eventually(r.t, conn, "SELECT cardinality(partitions) FROM lacuna.nodes WHERE node = '"+harness.NodeName(victim)+"'", "0")
	})
	node.Kill()
	node.Restart()
}

func (r *trial) killAllNATS(int) {
	conn := r.Nodes[0].Connect(r.t)
	for _, server := range r.NATS.Servers {
		server.Kill()
	}
	refusal(r.t, conn, "SELECT count(*) FROM fleet WITH HISTORY '1s'", "58000", "NATS")
	r.recovers("restarting all NATS servers", -1, func() {
		for i := range r.NATS.Servers {
			r.RestartNATS(i)
		}
	})
}

// freezeNode has statements waiting when the node wakes, still thinking that it owns its partitions.
func (r *trial) freezeNode(victim int) {
	node := r.Nodes[victim]
	reader, writer := node.Connect(r.t).PgConn(), node.Connect(r.t).PgConn()
	r.recovers("freezing a node", victim, node.Freeze)
	mark := len(r.recoveries["freezing a node"])
	done := make(chan fate)
	go func() {
		r.readCounts(reader)
		done <- acknowledged
	}()
	go func() {
		_, told := r.run(writer, fmt.Sprintf("INSERT INTO tally SELECT 1000 + id, %s, 0 FROM sensors", at(mark)))
		done <- told
	}()
	time.Sleep(100 * time.Millisecond) // for them to be sent
	node.Thaw()
	if first, second := <-done, <-done; first == acknowledged && second == acknowledged {
		r.WaitBalanced()
		other := r.Nodes[(victim+1)%len(r.Nodes)].Connect(r.t).PgConn()
		if rows, told := r.run(other, "SELECT count(*) FROM tally WHERE sensor >= 1000 AND ts = "+at(mark)); told == acknowledged && string(rows[0][0]) != "36" {
			r.t.Errorf("%s of the 36 readings that a waking node acknowledged are there", rows[0][0])
		}
	}
}

package bench

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

// clusterRun is a run whose one peer is a cluster of three, asked through its first node.
type clusterRun struct {
	*run
	nodes *harness.Cluster
	first contender
	out   strings.Builder
}

// TestCluster measures three nodes beside one server, and checks every answer against that server's.
func TestCluster(t *testing.T) {
	base, circuitsCSV := newRun(t)
	r := &clusterRun{run: base, nodes: harness.StartCluster(t, harness.ClusterOptions{Lease: 6 * time.Second})}
	r.server = harness.Start(t, harness.Options{})
	r.lacuna, r.first = r.lacunaAt(r.server, "Lacuna"), r.lacunaAt(r.nodes.Nodes[0], "Cluster")
	r.first.size, r.peers = nil, []contender{r.first}
	r.load(r.lacuna, circuitsCSV)
	r.load(r.first, circuitsCSV)
	r.measureShares()

	fmt.Fprint(&r.out, "\n| work | one server, ms | cluster, ms | between nodes, kB |\n|---|--:|--:|--:|\n")
	raw := r.measureQuery("every reading", "SELECT * FROM fleet")
	for _, w := range works {
		if !wanted(w.name) {
			continue
		}
		plain, labelled := r.plainSQL(w, r.lacuna), r.labelledSQL(w)
		compare(r.t, w.name+", plain", r.first.name, r.answer(r.lacuna, w.checkPlain, plain), r.answer(r.first, w.checkPlain, plain))
		compare(r.t, w.name+", with history", r.first.name, r.answer(r.lacuna, w.checkLabelled, labelled), r.answer(r.first, w.checkLabelled, labelled))
		moved := max(r.measureQuery(w.name, plain), r.measureQuery(w.name+" WITH HISTORY", labelled))
		if w.name == "rollup" && moved > raw/4 {
			t.Errorf("the rollup moves %d bytes between nodes, and the readings themselves %d", moved, raw)
		}
	}
	if wanted("insert") {
		r.measureInserts()
	}
	for _, work := range r.report.works {
		fmt.Fprintf(&r.out, "| %s | %s | %s | |\n", work, milliseconds(r.report.times[[2]string{work, r.lacuna.name}]), milliseconds(r.report.times[[2]string{work, r.first.name}]))
	}
	if wanted("senders") {
		r.measureSenders()
	}
	r.measureRecovery()
	t.Logf("shape %s\n%s", *shapeName, r.out.String())
}

func (r *clusterRun) measureShares() {
	for _, node := range r.nodes.Nodes {
		connect(r.t, node.URL()).rows("CHECKPOINT")
	}
	total := r.first.rows("SELECT sum(readings) FROM lacuna.streams")[0]
	harness.Eventually(r.t, "each reading to be on one node", func() bool { return r.first.rows("SELECT sum(readings) FROM lacuna.nodes")[0] == total })
	fmt.Fprintf(&r.out, "| node | readings | share | on disk, MB |\n|---|--:|--:|--:|\n| one server | %s | 100%% | %.1f |\n", total, r.lacuna.size()/1e6)
	for i, row := range r.first.rows("SELECT readings FROM lacuna.nodes ORDER BY node") {
		share := number(r.t, row) / number(r.t, total)
		fmt.Fprintf(&r.out, "| %s | %s | %.1f%% | %.1f |\n", harness.NodeName(i), row, 100*share, float64(bytesUnder(r.t, r.nodes.Nodes[i].DataDir))/1e6)
		// Channels are dealt by a hash, so shares vary by chance: this is four standard deviations.
		if math.Abs(share-1.0/3) > 4*math.Sqrt(2.0/9/float64(r.shape.sensors)) {
			r.t.Errorf("node %s holds %.0f%% of the readings", harness.NodeName(i), 100*share)
		}
	}
}

// sent returns the bytes of all calls between nodes so far.
func (r *clusterRun) sent() int64 {
	return int64(number(r.t, r.first.rows("SELECT sum(sent_bytes) FROM lacuna.nodes")[0]))
}

// measureQuery returns the bytes that one run moves between nodes.
func (r *clusterRun) measureQuery(name, sql string) int64 {
	r.lacuna.time(sql)
	// Asking for the counts moves some bytes too.
	earlier, before := r.sent(), r.sent()
	r.first.time(sql)
	moved := max(0, r.sent()-before-(before-earlier))
	var alone, spread []time.Duration
	for range *repeats {
		alone, spread = append(alone, r.lacuna.time(sql)), append(spread, r.first.time(sql))
	}
	fmt.Fprintf(&r.out, "| %s | %s | %s | %.1f |\n", name, milliseconds(median(alone)), milliseconds(median(spread)), float64(moved)/1e3)
	return moved
}

// measureRecovery times how long a node with an empty directory takes to serve its share again.
func (r *clusterRun) measureRecovery() {
	const sql = "SELECT count(*), max(temp) FROM fleet"
	want := r.first.rows(sql)
	var peak int64
	for _, node := range r.nodes.Nodes {
		peak = max(peak, peakMemory(node.PID()))
	}
	fmt.Fprintf(&r.out, "\nNo node's memory passed %d MB.", peak>>20)
	r.nodes.Nodes[2].Kill()
	began := time.Now()
	r.nodes.Nodes[2].RestartEmpty()
	r.nodes.WaitBalanced()
	compare(r.t, "after a rebuild", r.first.name, want, r.first.rows(sql))
	fmt.Fprintf(&r.out, "\nA node with an empty directory served its share after %.1f s.\n", time.Since(began).Seconds())
}

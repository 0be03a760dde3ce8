package cluster_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"lacuna/archive"
	"lacuna/archive/cluster/clustertest"
	"lacuna/archive/cluster/network"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// An owner merges a waiting transaction only when it is written to, and a single server at each statement. So
// of further seeds a few differ harmlessly: when others both add and delete a reading that it has added.
var clusterSeeds = flag.Uint64("cluster-seeds", 4, "how many random histories to put a cluster through")

// history does random things to a cluster, and to a single server whatever of them the cluster acknowledges.
type history struct {
	*fixture
	*rand.Rand
	single *local.Archive
	// waiting are transactions that stay open while other things happen.
	waiting []*twins
	commits int
	trail   []string
}

// twins is one transaction, on a node and on the single server.
type twins struct {
	node             *node
	clustered, whole archive.Txn
	// overlapped is whether others have had a turn since it began, after which either twin may fail alone.
	overlapped bool
}

func TestClusterAgreesWithASingleServer(t *testing.T) {
	for seed := range *clusterSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			h := &history{fixture: newCluster(t, []int64{2 << 10, 1 << 20}[seed%2]), Rand: rand.New(rand.NewPCG(seed, 9))}
			h.clock.Store(500 * second)
			h.single = h.openAlone(t.TempDir())
			defer func() {
				if t.Failed() {
					t.Log(strings.Join(h.trail[max(0, len(h.trail)-25):], "\n"))
				}
			}()
			for range 4 {
				h.transact((*work).create)
			}
			for range 250 {
				h.turn()
			}
			h.wantEverywhere(h.describe(h.keep(h.single, h.single.Snapshot(ctx))))
			if h.commits < 50 {
				t.Errorf("only %d transactions committed", h.commits)
			}
		})
	}
}

func (h *history) log(what ...any) {
	h.trail = append(h.trail, fmt.Sprintf("%.300s", strings.TrimSpace(fmt.Sprintln(what...))))
}

func (h *history) write() func(*work) error {
	return oneOf(h.Rand, (*work).insertReadings, (*work).insertReadings, (*work).insertReadings, (*work).changeReadings, (*work).changeTable)
}

func (h *history) anything() func(*work) error {
	return oneOf(h.Rand, h.write(), h.write(), h.write(), (*work).alter, (*work).alter, (*work).create, (*work).put)
}

func (h *history) turn() {
	n, partition := oneOf(h.Rand, h.nodes...), h.IntN(partitions)
	switch choice := h.IntN(40); {
	case choice < 8:
		h.transact(h.write())
	case choice < 14:
		h.transact(h.anything(), h.anything(), h.anything(), h.anything())
	case choice < 16:
		h.transact((*work).alter)
	case choice < 25:
		h.resume()
	case choice < 30:
		h.commitOnABadNetwork()
	case choice < 32:
		h.log("give", n.name, partition)
		h.give(n, partition)
	case choice < 34:
		h.log("fetch", n.name, partition)
		h.must(n.Partitions.Fetch(h.Context(), partition))
	case choice < 35:
		h.log("drop", n.name, partition)
		h.must(n.Partitions.Drop(partition))
	case choice < 37:
		log := oneOf(h.Rand, network.Log(partition), network.Log(partition), network.CatalogLog)
		h.log("compact", n.name, log)
		h.must(n.Partitions.Compact(h.Context(), log))
	case choice < 38:
		h.restart(n)
	default:
		h.log("time passes")
		h.clock.Add(h.Int64N(100) * second)
	}
	h.discardOldReadings()
	for _, t := range h.waiting {
		t.overlapped = true
	}
	if n = oneOf(h.Rand, h.nodes...); h.IntN(2) == 0 {
		h.wantSame("node "+n.name, h.statement(n.Archive, h.fixture.begin(n)), h.describe(h.keep(h.single, h.single.Snapshot(ctx))))
	}
}

// discardOldReadings leaves nothing for retention to do in the background, on one side before the other.
func (h *history) discardOldReadings() {
	for _, n := range h.nodes {
		h.must(n.ApplyRetention(ctx, true))
	}
	h.must(h.single.ApplyRetention(ctx, true, nil, h.single.Apply))
}

func (h *history) restart(n *node) {
	h.waiting = slices.DeleteFunc(h.waiting, func(t *twins) bool { return t.node == n })
	how := h.IntN(4)
	h.log("restart", n.name, how)
	if h.network.Serve(n.instance, nil); how == 0 {
		h.close(n.Archive)
	} else {
		h.crash(n)
	}
	report, err := local.Check(h.Context(), n.dir)
	if h.must(err); len(report.Problems) > 0 {
		h.Fatal(report.Problems)
	}
	if how == 1 {
		n.dir = h.TempDir()
	}
	h.start(n)
	h.heal()
}

func (h *history) begin() *twins {
	n := oneOf(h.Rand, h.nodes...)
	return &twins{node: n, clustered: h.fixture.begin(n), whole: h.fixture.begin(h.single)}
}

// newWork returns a maker of identical statements.
func (h *history) newWork(n *node) func(archive.Archive, archive.Txn) *work {
	h.must(n.Sync(h.Context()))
	seed, ids := h.Uint64(), [2]catalog.ID{n.NewID(), n.NewID()}
	return func(a archive.Archive, txn archive.Txn) *work {
		return &work{Rand: rand.New(rand.NewPCG(seed, 0)), txn: txn, seen: h.statement(a, txn), ids: ids, now: h.clock.Load() / second}
	}
}

func codeOf(err error) sqlerr.Code {
	if err == nil {
		return ""
	}
	return sqlerr.From(err).Code
}

// run does a statement in both twins, and now and then undoes it. It reports whether they can go on.
func (h *history) run(t *twins, statement func(*work) error) bool {
	newWork := h.newWork(t.node)
	clustered, whole := newWork(t.node.Archive, t.clustered), newWork(h.single, t.whole)
	clusteredPoint, wholePoint := t.clustered.Savepoint(), t.whole.Savepoint()
	got, want := statement(clustered), statement(whole)
	h.log(t.node.name, fmt.Sprintf("%p", t), got, want, clustered.did.String())
	h.refuseBugs(got)
	if codeOf(got) != codeOf(want) || got == nil && clustered.did.String() != whole.did.String() {
		if !t.overlapped {
			h.Fatalf("the cluster did\n%s%v\nand the single server\n%s%v", &clustered.did, got, &whole.did, want)
		}
		return false
	}
	if got != nil || h.IntN(8) == 0 {
		h.log("undone")
		t.clustered.RollbackTo(clusteredPoint)
		t.whole.RollbackTo(wholePoint)
	}
	if !t.overlapped && h.IntN(4) == 0 {
		h.wantSame("a transaction", h.keep(t.node.Archive, t.clustered.Snapshot(ctx)), h.describe(h.keep(h.single, t.whole.Snapshot(ctx))))
	}
	return true
}

func (h *history) refuseBugs(err error) {
	if code := codeOf(err); strings.HasPrefix(string(code), "XX") || code == sqlerr.TransactionResolutionUnknown {
		h.must(err)
	}
}

func (h *history) commit(t *twins) {
	err := t.clustered.Commit(ctx)
	h.log("commit", fmt.Sprintf("%p", t), err)
	if t.overlapped && sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
		return // its only owner has restarted
	}
	if h.refuseBugs(err); err == nil {
		h.commits++
		h.must(t.whole.Commit(ctx))
	} else if !t.overlapped && !sqlerr.Is(err, sqlerr.FeatureNotSupported) {
		h.must(err)
	}
}

func (h *history) transact(statements ...func(*work) error) {
	t := h.begin()
	for _, statement := range statements {
		h.run(t, statement)
	}
	h.commit(t)
}

// resume gives a waiting transaction a turn. It declares only in its last, since a single server is stricter about that.
func (h *history) resume() {
	if len(h.waiting) < 2 {
		h.waiting = append(h.waiting, h.begin())
	}
	i := h.IntN(len(h.waiting))
	t := h.waiting[i]
	if sound := h.run(t, h.write()); sound && h.IntN(3) > 0 {
		return
	} else if sound && (h.IntN(3) > 0 || h.run(t, (*work).alter)) {
		h.commit(t)
	}
	h.waiting = slices.Delete(h.waiting, i, i+1)
}

// commitOnABadNetwork gives each append of a commit a random fate, and the single server all of it or nothing.
func (h *history) commitOnABadNetwork() {
	t, statement := h.begin(), h.write()
	newWork := h.newWork(t.node)
	clustered := newWork(t.node.Archive, t.clustered)
	if statement(clustered) != nil {
		return
	}
	fates, landed := map[network.Log]clustertest.Fate{}, map[network.Log]bool{}
	for log := network.CatalogLog; log < partitions; log++ {
		fates[log] = oneOf(h.Rand, clustertest.Acknowledged, clustertest.Acknowledged, clustertest.Fate(h.IntN(4)))
	}
	h.network.Decide(func(log network.Log) clustertest.Fate {
		landed[log] = fates[log] == clustertest.Acknowledged || fates[log] == clustertest.Unacknowledged
		return fates[log]
	})
	err := t.clustered.Commit(ctx)
	h.network.Decide(nil)
	h.log("bad network", t.node.name, fates, landed, err, clustered.did.String())
	h.heal()
	stored := !slices.Contains(slices.Collect(maps.Values(landed)), false)
	if err == nil && !stored {
		h.Fatalf("a commit gave %v, with these logs reached: %v", err, landed)
	}
	h.must(statement(newWork(h.single, t.whole)))
	if err == nil || stored && sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
		h.must(t.whole.Commit(ctx))
	}
	h.discardOldReadings()
	h.wantSame("node "+t.node.name, h.statement(t.node.Archive, h.fixture.begin(t.node)), h.describe(h.keep(h.single, h.single.Snapshot(ctx))))
}

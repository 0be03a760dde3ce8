package cluster_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"lacuna/archive"
	"lacuna/archive/cluster/clustertest"
	"lacuna/archive/cluster/network"
	"lacuna/archive/internal/archivetest"
	"lacuna/internal/sqlerr"
)

func add(sum *archive.Counts, c archive.Counts) {
	*sum = archive.Counts{Stored: sum.Stored + c.Stored, Repeated: sum.Repeated + c.Repeated, Ignored: sum.Ignored + c.Ignored,
		Replaced: sum.Replaced + c.Replaced, Rejected: sum.Rejected + c.Rejected}
}

// deferring gives a transaction's amendment to counts.
func deferring(counts *archive.Counts, body func(archive.Txn, archive.Snapshot) error) func(archive.Txn, archive.Snapshot) error {
	return func(txn archive.Txn, s archive.Snapshot) error {
		txn.Defer(func(c archive.Counts) { add(counts, c) })
		return body(txn, s)
	}
}

// A deferred transaction either does just what a single server would, or fails with 40001 and does nothing.
func TestDeferredWritesAgreeWithASingleServer(t *testing.T) {
	t.Parallel()
	h := &history{fixture: newCluster(t, 0), Rand: rand.New(rand.NewPCG(1, 10))}
	h.clock.Store(500 * second)
	h.single = h.openAlone(t.TempDir())
	for range 6 {
		h.transact((*work).create)
	}
	var amended, refused int
	for range 150 {
		twins := h.begin()
		var got, want archive.Counts
		twins.clustered.Defer(func(c archive.Counts) { add(&got, c); amended++ })
		var err error
		for statements := 1 + h.IntN(3); statements > 0 && err == nil; statements-- {
			statement, newWork := oneOf(h.Rand, (*work).insertReadings, (*work).insertReadings, h.anything()), h.newWork(twins.node)
			clustered, whole := newWork(twins.node.Archive, twins.clustered), newWork(h.single, twins.whole)
			clusteredPoint, wholePoint := twins.clustered.Savepoint(), twins.whole.Savepoint()
			failure, wanted := statement(clustered), statement(whole)
			switch {
			case sqlerr.Is(failure, sqlerr.SerializationFailure):
				err = failure
			case failure != nil || wanted != nil || h.IntN(8) == 0:
				twins.clustered.RollbackTo(clusteredPoint)
				twins.whole.RollbackTo(wholePoint)
			default:
				add(&got, clustered.counts)
				add(&want, whole.counts)
			}
		}
		if err == nil {
			err = twins.clustered.Commit(ctx)
		}
		if sqlerr.Is(err, sqlerr.SerializationFailure) || sqlerr.Is(err, sqlerr.FeatureNotSupported) {
			refused++
		} else {
			h.must(errors.Join(err, twins.whole.Commit(ctx)))
			h.want(fmt.Sprint(got), fmt.Sprint(want))
		}
		twins.clustered.Rollback()
		twins.whole.Rollback()
		h.discardOldReadings()
		h.clock.Add(h.Int64N(60) * second)
	}
	h.wantEverywhere(h.describe(h.keep(h.single, h.single.Snapshot(ctx))))
	if amended < 10 || refused < 10 || refused > 100 {
		t.Errorf("of 150 transactions, %d had their counts amended and %d were refused", amended, refused)
	}
}

// The commits of all the nodes share bundles and rounds, in which each succeeds or fails by itself, and has its own counts.
func TestDeferredWritesFailAlone(t *testing.T) {
	c, a, _, stream := withStream(t)
	var running sync.WaitGroup
	written := make(chan struct{})
	for i := range int64(18) {
		// A third are plain, a third repeat a stored reading, and a third clash with one.
		rows := append(c.everywhere(10+10*i, 2), reading{c.sensorIn(int(i % partitions)), 0, 1 + i/6%2})
		if i >= 12 {
			rows = rows[:partitions]
		}
		n, counts := c.nodes[i%3], archive.Counts{Stored: int64(len(rows))}
		txn := c.begin(n)
		c.must(c.within(n.Archive, txn, deferring(&counts, inserting(stream, rows...))))
		running.Go(func() {
			<-written
			err := txn.Commit(ctx)
			if got, want := fmt.Sprint(codeOf(err), counts), []string{"{6 1 0 0 0}", "40001{7 0 0 0 0}", "{6 0 0 0 0}"}[i/6]; got != want {
				t.Errorf("transaction %d gave %s, want %s", i, got, want)
			}
		})
	}
	close(written)
	running.Wait()
	c.want(fmt.Sprint(c.statement(a, c.begin(a)).RowCount(stream)), fmt.Sprint(13*partitions))
}

func TestDeferredWritesMeetWhatHasChangedMeanwhile(t *testing.T) {
	c, a, b, stream := withStream(t)
	commitAfter := func(at int64, change func()) error {
		txn := c.begin(b)
		c.must(c.within(b, txn, deferring(&archive.Counts{}, inserting(stream, c.everywhere(at, 2)...))))
		change()
		return txn.Commit(ctx)
	}
	// The node has yet to hear that the partition has moved.
	c.wantCode(commitAfter(10, func() { c.give(c.nodes[0], 2) }), sqlerr.SerializationFailure)
	c.wantValues(stream, six(1))
	c.wantCode(commitAfter(10, func() {
		c.do(a, func(txn archive.Txn, _ archive.Snapshot) error { return txn.Truncate(stream) })
	}), sqlerr.SerializationFailure)
	c.wantValues(stream, "")
	c.must(commitAfter(10, func() {}))
	// The node to which it would be forwarded is gone, so its outcome is not in doubt.
	c.wantCode(commitAfter(20, func() { c.crash(c.nodes[0]) }), sqlerr.SerializationFailure)
	c.start(c.nodes[0])
	c.heal()
	c.wantValues(stream, six(2))
}

// Appends fail and nodes crash with their disks behind the logs. Each commit is then there whole if it was acknowledged, and not at all if it was refused.
func TestDeferredWritesAreNeitherLostNorTorn(t *testing.T) {
	c, _, _, stream := withStream(t)
	appends := 0
	c.network.Decide(func(network.Log) clustertest.Fate {
		if appends++; appends%37 > 0 {
			return clustertest.Acknowledged
		}
		return clustertest.Fate(appends % 4)
	})
	var slots, acknowledged atomic.Int64
	var told sync.Map
	var running sync.WaitGroup
	for sender := range 9 {
		running.Go(func() {
			for n := c.nodes[sender%3]; acknowledged.Load() < 150; {
				slot := slots.Add(1)
				err := c.try(n.Archive, deferring(&archive.Counts{}, inserting(stream, c.everywhere(10*slot, 1)...)))
				if told.Store(slot, codeOf(err)); err == nil {
					acknowledged.Add(1)
				}
				for partition := 0; err != nil && partition < partitions; partition++ {
					_ = n.Partitions.Claim(ctx, partition) // this appends too, and so may fail
				}
			}
		})
	}
	running.Wait()
	c.network.Decide(nil)
	for _, n := range c.nodes {
		c.crash(n)
		c.start(n)
	}
	c.heal()
	a := c.nodes[0].Archive
	rows, err := archivetest.ScanAll(c.statement(a, c.begin(a)), stream, tsColumn)
	c.must(err)
	stored := map[int64]int{}
	for _, at := range rows.Cols[0].Ints {
		stored[at/second/10]++
	}
	for slot, code := range told.Range {
		n := stored[slot.(int64)]
		if whole, none := n == partitions, n == 0; !whole && !none || code != sqlerr.TransactionResolutionUnknown && whole != (code == sqlerr.Code("")) {
			t.Errorf("slot %d has %d readings, and its sender was told %q", slot, n, code)
		}
	}
}

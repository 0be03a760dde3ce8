package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"lacuna/archive"
	"lacuna/archive/cluster"
	"lacuna/archive/cluster/clustertest"
	"lacuna/archive/cluster/network"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/internal/archivetest"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// withStream returns a cluster, its first two nodes, and a stream that has the value 1 in each partition.
func withStream(t *testing.T) (c *fixture, a, b *cluster.Archive, stream *catalog.Relation) {
	t.Parallel()
	c = newCluster(t, 0)
	a, b = c.nodes[0].Archive, c.nodes[1].Archive
	stream = c.create(a, streamOf(a.NewID(), "s"))
	for partition := range partitions {
		c.do(a, inserting(stream, reading{c.sensorIn(partition), 0, 1}))
	}
	return c, a, b, stream
}

const sixOnes = "1; 1; 1; 1; 1; 1"

// within runs a statement of a transaction that stays open.
func (c *fixture) within(a archive.Archive, txn archive.Txn, body func(archive.Txn, archive.Snapshot) error) error {
	return body(txn, c.statement(a, txn))
}

func scanning(stream *catalog.Relation) func(archive.Txn, archive.Snapshot) error {
	return func(_ archive.Txn, s archive.Snapshot) error {
		_, err := archivetest.ScanAll(s, s.RelationByID(stream.ID))
		return err
	}
}

// limiting adds a constraint that no value is over 1.
func limiting(a archive.Archive, stream *catalog.Relation) func(archive.Txn, archive.Snapshot) error {
	return func(txn archive.Txn, s archive.Snapshot) error {
		txn.BeforeCommit(func(final archive.Snapshot) error {
			rows, err := archivetest.ScanAll(final, stream, valueColumn)
			for i := 0; err == nil && i < rows.Len; i++ {
				if rows.Cols[0].Ints[i] > 1 {
					return sqlerr.New(sqlerr.CheckViolation, "a value is over 1")
				}
			}
			return err
		})
		return altering(stream, func(r *catalog.Relation) { r.Checks = []catalog.Check{{ID: a.NewID()}} })(txn, s)
	}
}

func addingColumn(stream *catalog.Relation, t types.Type) func(archive.Txn, archive.Snapshot) error {
	return altering(stream, func(r *catalog.Relation) { r.Columns = append(r.Columns, catalog.Column{Name: "more", Type: t}) })
}

func (c *fixture) decide(log network.Log, fate clustertest.Fate) {
	c.network.Decide(func(appended network.Log) clustertest.Fate {
		if appended == log {
			return fate
		}
		return clustertest.Acknowledged
	})
}

func TestNewConstraintMeetsWritesOnOtherNodes(t *testing.T) {
	c, a, b, stream := withStream(t)
	bad := reading{c.sensorIn(2), 10, 2}

	altered := c.begin(a)
	c.must(c.within(a, altered, limiting(a, stream)))
	c.do(b, inserting(stream, bad))
	c.wantCode(altered.Commit(ctx), sqlerr.CheckViolation)
	c.do(b, func(txn archive.Txn, _ archive.Snapshot) error {
		return txn.UpdateReadings(ctx, stream, readings(stream, bad), nil)
	})

	plain, hiding := c.begin(b), c.begin(b)
	c.must(c.within(b, plain, inserting(stream, bad)))
	c.must(c.within(b, hiding, inserting(stream, bad)))
	c.do(a, limiting(a, stream))
	c.wantCode(plain.Commit(ctx), sqlerr.SerializationFailure)
	// An alteration of its own must not make a write look as if it had been checked against the constraint.
	c.must(c.within(b, hiding, altering(stream, func(r *catalog.Relation) { r.Comment = "harmless" })))
	c.wantCode(hiding.Commit(ctx), sqlerr.SerializationFailure)
	c.wantValues(stream, sixOnes)
}

func TestStatementNeverReadsWhatItsConstraintsRuleOut(t *testing.T) {
	c, a, b, stream := withStream(t)
	c.do(a, limiting(a, stream))
	writer := c.begin(b)
	planned := c.statement(b, writer)
	c.do(a, altering(stream, func(r *catalog.Relation) { r.Checks = nil }))
	c.do(a, inserting(stream, reading{c.sensorIn(0), 10, 2}))
	c.wantCode(scanning(stream)(nil, planned), sqlerr.SerializationFailure)
	c.must(inserting(stream, reading{c.sensorIn(0), 20, 1})(writer, planned))
	c.must(writer.Commit(ctx))
}

func TestTypeChangesOnlyInAStreamThatIsEmptyForAll(t *testing.T) {
	c, a, b, stream := withStream(t)
	retype := altering(stream, func(r *catalog.Relation) { r.Columns[valueColumn].Type = types.Text })
	empty := func(txn archive.Txn, s archive.Snapshot) error {
		rows, err := archivetest.ScanAll(s, stream)
		return errors.Join(err, txn.UpdateReadings(ctx, stream, rows, nil))
	}
	c.wantCode(c.try(a, func(txn archive.Txn, s archive.Snapshot) error { return errors.Join(empty(txn, s), retype(txn, s)) }), sqlerr.FeatureNotSupported)
	c.do(a, empty)
	txn := c.begin(a)
	c.must(c.within(a, txn, retype))
	c.do(b, inserting(stream, reading{c.sensorIn(1), 10, 2}))
	c.wantCode(txn.Commit(ctx), sqlerr.SerializationFailure)
	c.wantValues(stream, "2")
}

func TestUnacknowledgedPauseIsEnded(t *testing.T) {
	c, a, b, stream := withStream(t)
	fates := []clustertest.Fate{clustertest.Unacknowledged, clustertest.Acknowledged}
	c.network.Decide(func(network.Log) (fate clustertest.Fate) {
		fate, fates = fates[0], fates[1:]
		return fate
	})
	c.wantCode(c.try(a, limiting(a, stream)), sqlerr.SystemError)
	c.want(fmt.Sprint(c.statement(b, c.begin(b)).Entries("cluster/pause/")), "[]")
}

func TestCommitAfterAnotherNodesTruncateFails(t *testing.T) {
	c, a, b, stream := withStream(t)
	txn := c.begin(b)
	c.must(c.within(b, txn, inserting(stream, reading{c.sensorIn(1), 10, 2})))
	c.do(a, func(txn archive.Txn, _ archive.Snapshot) error { return txn.Truncate(stream) })
	c.wantCode(txn.Commit(ctx), sqlerr.SerializationFailure)
}

// A transaction that can no longer commit must not have its rows taken for those of another declaration.
func TestClashingDeclarationsAreNeverMixed(t *testing.T) {
	c, a, b, stream := withStream(t)
	sensor := c.sensorIn(2)

	wrote := c.begin(b)
	c.must(c.within(b, wrote, inserting(stream, reading{sensor, 10, 2})))
	declared := c.begin(b)
	c.must(c.within(b, declared, addingColumn(stream, types.Text)))
	c.do(a, inserting(stream, reading{sensor, 10, 3}))
	c.do(a, addingColumn(stream, types.Float8))
	for _, txn := range []archive.Txn{wrote, declared} {
		c.wantCode(c.within(b, txn, scanning(stream)), sqlerr.SerializationFailure)
		c.wantCode(c.within(b, txn, inserting(stream, reading{sensor, 20, 2})), sqlerr.SerializationFailure)
	}

	listed := c.begin(b)
	c.must(c.within(b, listed, inserting(stream, reading{1000, 10, 2})))
	c.do(a, func(txn archive.Txn, s archive.Snapshot) error {
		return errors.Join(txn.Truncate(stream), altering(stream, func(r *catalog.Relation) { r.Columns[valueColumn].Type = types.Text })(txn, s))
	})
	for partition := range partitions {
		c.wantCode(c.within(b, listed, inserting(stream, reading{c.sensorIn(partition), 20, 2})), sqlerr.SerializationFailure)
	}
}

func TestRetentionFollowsTheNewestDeclaration(t *testing.T) {
	c, a, b, stream := withStream(t)
	c.do(a, altering(stream, func(r *catalog.Relation) { r.Stream.Retention = time.Minute }))
	c.heal()
	c.do(a, altering(stream, func(r *catalog.Relation) { r.Stream.Retention = 0 }))
	c.clock.Store(3600 * second)
	c.must(b.ApplyRetention(ctx, true))
	c.wantValues(stream, sixOnes)
}

// RENEW says that nothing more was sent, so without its transaction's readings it would hide a gap.
func TestRenewalCommitsWithItsReadings(t *testing.T) {
	c, a, b, stream := withStream(t)
	producer := &catalog.Producer{ID: a.NewID()}
	c.clock.Store(100 * second)
	renew := func(txn archive.Txn, s archive.Snapshot) error {
		txn.Renew(producer.ID)
		return inserting(stream, reading{c.sensorIn(1), 10, 2})(txn, s)
	}
	c.decide(1, clustertest.Refused)
	c.wantCode(c.try(a, renew), sqlerr.DiskFull)
	c.want(fmt.Sprint(c.statement(b, c.begin(b)).Renewed(producer)), "0")
	c.decide(network.CatalogLog, clustertest.Refused)
	c.wantCode(c.try(a, renew), sqlerr.DiskFull)
	c.network.Decide(nil)
	c.heal()
	c.wantValues(stream, sixOnes)
	c.do(a, renew)
	c.want(fmt.Sprint(c.statement(b, c.begin(b)).Renewed(producer)), fmt.Sprint(100*second))
}

// busy is a network on which something happens just before the last partition is fetched.
type busy struct {
	*clustertest.Network
	meanwhile func()
}

func (n busy) End(ctx context.Context, log network.Log) (uint64, error) {
	if log == partitions-1 {
		n.meanwhile()
	}
	return n.Network.End(ctx, log)
}

func TestBackupOfABusyClusterEndsAndClaimsNoMoreThanItHas(t *testing.T) {
	c, a, _, stream := withStream(t)
	producer, rounds := &catalog.Producer{ID: a.NewID()}, int64(0)
	c.clock.Store(100 * second)
	file, dir := filepath.Join(t.TempDir(), "backup"), t.TempDir()
	c.must(replication.Backup(t.Context(), busy{&c.network, func() {
		if rounds++; rounds > 1 {
			t.Fatal("an unrelated declaration made it start again")
		}
		c.create(a, streamOf(a.NewID(), "other"))
		c.do(a, inserting(stream, reading{c.sensorIn(0), 10, 2}))
		c.do(a, func(txn archive.Txn, _ archive.Snapshot) error { txn.Renew(producer.ID); return nil })
	}}, file))
	c.must(local.Restore(t.Context(), file, dir))
	restored := c.readAlone(dir)
	c.want(fmt.Sprint(restored.RowCount(stream), restored.Renewed(producer)), "6 0")
}

func TestDeposedOwnerNeitherWritesNorAnswers(t *testing.T) {
	c, a, b, stream := withStream(t)
	sensor := c.sensorIn(0)
	late, before := c.begin(a), c.statement(a, c.begin(a))
	c.must(scanning(stream)(nil, before))
	c.must(c.within(a, late, inserting(stream, reading{sensor, 10, 2})))
	c.give(c.nodes[1], 0)
	c.do(b, inserting(stream, reading{sensor, 10, 3}))
	c.wantCode(late.Commit(ctx), sqlerr.SerializationFailure)
	c.wantValues(stream, sixOnes+"; 3")

	c.must(a.Partitions.Drop(0))
	rows, err := archivetest.ScanAll(before, stream, valueColumn)
	c.must(err)
	c.want(sortedRows(rows), sixOnes)
}

func TestUnservedPartitionIsAGapOrAnError(t *testing.T) {
	c, a, _, stream := withStream(t)
	c.network.Serve(c.nodes[1].instance, nil)
	s := c.statement(a, c.begin(a))
	channel, _ := s.Channel(stream, []types.Value{types.NewInt(c.sensorIn(1))})
	_, err := s.Gaps(stream, channel.ID, 0, 10*second)
	c.wantCode(err, sqlerr.SystemError)
	c.wantCode(c.try(a, inserting(stream, reading{c.sensorIn(0), 10, 2}, reading{c.sensorIn(1), 10, 2})), sqlerr.SystemError)

	c.network.Serve(c.nodes[1].instance, c.nodes[1].Handler(nil).Serve)
	gaps, err := s.Tolerant().Gaps(stream, channel.ID, 0, 10*second)
	c.must(err)
	c.want(archivetest.FormatGaps(gaps), "unserved 0+ at 0~10")
	c.wantValues(stream, sixOnes)
}

func TestHalfLoadedImageIsLoadedAgain(t *testing.T) {
	c, a, _, stream := withStream(t)
	for sensor := range int64(100) {
		c.do(a, inserting(stream, reading{sensor, 10, sensor}))
	}
	want := c.describe(c.statement(a, c.begin(a)))
	c.must(a.Partitions.Compact(t.Context(), 0))

	c.headBytes = 100
	config, dir := c.network.Config("d", partitions), t.TempDir()
	config.Network = halvedImages{&c.network}
	d := c.open(dir, config)
	if err := d.Partitions.Fetch(t.Context(), 0); !errors.Is(err, io.ErrClosedPipe) || d.Status().Readings == 0 {
		t.Fatalf("half an image gave %d readings, and error %v", d.Status().Readings, err)
	}
	c.crash(&node{Archive: d, instance: config.Instance})
	c.give(c.join("d", dir), 0)
	c.wantEverywhere(want)
}

func TestPinsAndWriteSetsAreReleased(t *testing.T) {
	c, a, b, stream := withStream(t)
	txn := a.Begin()
	for at := range int64(3) {
		s := c.statement(a, txn)
		c.must(inserting(stream, reading{c.sensorIn(1), 10 + 10*at, 2})(txn, s))
		c.must(scanning(stream)(txn, s))
		s.Release()
	}
	await := func(holds int) {
		for deadline := time.Now().Add(time.Minute); b.Local.Holds.Count()-b.Past.Len() != holds; time.Sleep(100 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("the owner has %d holds, want %d", b.Local.Holds.Count(), holds)
			}
		}
	}
	await(1)
	c.must(txn.Commit(ctx))
	await(0)
	if open := a.Handles.KeepAlives(); len(open[b.Instance].GetHandles()) > 0 {
		t.Errorf("handles are left: %v", open)
	}
}

func TestNodesNeverGiveOutTheSameNumber(t *testing.T) {
	c, a, _, _ := withStream(t)
	sequence := c.create(a, sequenceOf(a.NewID()))
	var given sync.Map
	var running sync.WaitGroup
	for _, n := range c.nodes {
		running.Go(func() {
			for range 100 {
				value, err := c.begin(n).NextValue(ctx, sequence)
				_, valueTaken := given.LoadOrStore(value, true)
				if _, idTaken := given.LoadOrStore(n.NewID(), true); err != nil || valueTaken || idTaken {
					t.Errorf("value %d: taken %t, id taken %t, error %v", value, valueTaken, idTaken, err)
				}
			}
		})
	}
	running.Wait()
	c.decide(network.CatalogLog, clustertest.Unacknowledged)
	var err error
	for err == nil {
		_, err = c.begin(a).NextValue(ctx, sequence)
	}
	c.wantCode(err, sqlerr.SystemError)
}

package cluster_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"

	"lacuna/archive"
	"lacuna/archive/cluster/clustertest"
	"lacuna/archive/cluster/network"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// halvedImages is a network whose partitions' images break off.
type halvedImages struct{ *clustertest.Network }

func (n halvedImages) OpenImage(ctx context.Context, log network.Log) (io.ReadCloser, uint64, error) {
	image, at, err := n.Network.OpenImage(ctx, log)
	if err != nil {
		return nil, 0, err
	}
	whole, err := io.ReadAll(image)
	return io.NopCloser(io.MultiReader(bytes.NewReader(whole[:len(whole)/2]), iotest.ErrReader(io.ErrClosedPipe))), at, err
}

func (n halvedImages) PutImage(ctx context.Context, log network.Log, at uint64, write func(io.Writer) error) error {
	if log >= partitions/2 {
		return io.ErrClosedPipe
	}
	return n.Network.PutImage(ctx, log, at, write)
}

// unreadable is a network whose logs can be read so many times.
type unreadable struct {
	*clustertest.Network
	reads int
}

func (n *unreadable) Read(ctx context.Context, log network.Log, after uint64) ([][]byte, error) {
	if n.reads--; n.reads < 0 {
		return nil, sqlerr.New(sqlerr.SystemError, "the log does not answer")
	}
	return n.Network.Read(ctx, log, after)
}

func (c *fixture) movingIn() replication.Config {
	config := c.network.Config("a", partitions)
	config.MoveIn = true
	return config
}

// wantMovedIn starts the founder and another node, and then does without the founder's directory.
func (c *fixture) wantMovedIn(dir string, want []string) {
	c.Helper()
	config := c.movingIn()
	founder := &node{c.open(dir, config), "a", config.Instance, dir}
	c.nodes = append(c.nodes, founder)
	c.heal()
	c.give(c.join("b", c.TempDir()), 0, 1, 2)
	c.wantEverywhere(want)
	c.crash(founder)
	founder.dir = c.TempDir()
	c.start(founder)
	c.heal()
	c.wantEverywhere(want)
}

// populate does random work, after trying to create some relations.
func (c *fixture) populate(a archive.Archive, seed uint64, relations int) {
	random := rand.New(rand.NewPCG(seed, 9))
	for i := range 60 {
		statement := oneOf(random, (*work).insertReadings, (*work).insertReadings, (*work).changeReadings, (*work).changeTable, (*work).put)
		if i < relations {
			statement = (*work).create
		}
		// Many clash, and change nothing.
		_ = c.try(a, func(txn archive.Txn, s archive.Snapshot) error {
			return statement(&work{Rand: random, txn: txn, seen: s, ids: [2]catalog.ID{a.NewID(), a.NewID()}, now: 500})
		})
	}
}

// populated returns the directory of a single server that has done random work, and what it holds.
func (c *fixture) populated() (dir string, holds []string) {
	dir = c.TempDir()
	c.clock.Store(500 * second)
	single := c.openAlone(dir)
	c.populate(single, 1, 10)
	sequence := c.create(single, sequenceOf(single.NewID()))
	c.do(single, func(txn archive.Txn, _ archive.Snapshot) error { return txn.SetValue(ctx, sequence, 42, true) })
	if holds = c.describe(c.keep(single, single.Snapshot(ctx))); len(holds) < 15 {
		c.Fatalf("the single server holds only %q", holds)
	}
	c.must(single.Abort())
	return dir, holds
}

func TestMoveInOutlastsFailures(t *testing.T) {
	t.Parallel()
	c := &fixture{TB: t, headBytes: 4 << 10}
	dir, want := c.populated()
	for _, fate := range []clustertest.Fate{clustertest.Lost, clustertest.Unacknowledged} {
		c.decide(network.CatalogLog, fate)
		_, err := c.tryOpen(dir, c.movingIn())
		c.wantCode(err, sqlerr.TransactionResolutionUnknown)
	}
	c.network.Decide(nil)
	config := c.movingIn()
	config.Network = halvedImages{&c.network}
	if _, err := c.tryOpen(dir, config); err == nil {
		t.Fatal("it moved in with half of its images")
	}
	early := c.join("c", t.TempDir())
	c.wantCode(early.Partitions.Fetch(t.Context(), 0), sqlerr.ObjectNotInPrerequisiteState)
	c.wantCode(replication.Backup(t.Context(), &c.network, filepath.Join(t.TempDir(), "backup")), sqlerr.ObjectNotInPrerequisiteState)
	c.wantMovedIn(dir, want)
}

func TestUnfinishedMoveStrandsNothing(t *testing.T) {
	t.Parallel()
	c := &fixture{TB: t}
	dir, want := c.populated()
	breakOff := func(fate clustertest.Fate) {
		abandoned := &fixture{TB: t}
		abandoned.decide(network.CatalogLog, fate)
		config := abandoned.movingIn()
		config.Network = halvedImages{&abandoned.network}
		if _, err := abandoned.tryOpen(dir, config); err == nil {
			t.Fatal("it moved in with half of its images")
		}
	}
	for _, fate := range []clustertest.Fate{clustertest.Refused, clustertest.Acknowledged} {
		breakOff(fate)
		single := c.openAlone(dir)
		c.wantSame("the single server", c.keep(single, single.Snapshot(ctx)), want)
		c.close(single)
	}
	breakOff(clustertest.Acknowledged)
	c.wantMovedIn(dir, want)
	c.crash(c.nodes[0])
	_, err := c.tryOpenAlone(dir)
	c.wantCode(err, sqlerr.ObjectNotInPrerequisiteState)
}

func TestFirstFormatMovesIn(t *testing.T) {
	t.Parallel()
	c, dir := &fixture{TB: t}, t.TempDir()
	zipped, err := os.ReadFile("../local/testdata/format1.db.gz")
	c.must(err)
	unzipper, err := gzip.NewReader(bytes.NewReader(zipped))
	c.must(err)
	database, err := io.ReadAll(unzipper)
	c.must(err)
	c.must(os.WriteFile(filepath.Join(dir, "archive.db"), database, 0o600))
	single := c.openAlone(dir)
	want := c.describe(c.keep(single, single.Snapshot(ctx)))
	c.must(single.Abort())
	c.wantMovedIn(dir, want)
}

func TestJoiningIsRefused(t *testing.T) {
	c, a, _, stream := withStream(t)
	refused := func(on *fixture, dir string, config replication.Config, code sqlerr.Code) {
		t.Helper()
		_, err := on.tryOpen(dir, config)
		c.wantCode(err, code)
	}
	dir, holds := c.populated()
	refused(c, dir, c.network.Config("d", partitions), sqlerr.ObjectNotInPrerequisiteState)
	refused(c, dir, c.movingIn(), sqlerr.ObjectNotInPrerequisiteState)
	c.wantSame("the archive that was refused", c.readAlone(dir), holds)
	refused(c, t.TempDir(), c.network.Config("a", partitions), sqlerr.ObjectInUse)

	gone, other := c.nodes[2], &fixture{TB: t}
	c.crash(gone)
	_, err := c.tryOpenAlone(gone.dir)
	c.wantCode(err, sqlerr.ObjectNotInPrerequisiteState)
	c.wantCode(local.Backup(t.Context(), gone.dir, filepath.Join(t.TempDir(), "backup")), sqlerr.ObjectNotInPrerequisiteState)
	c.wantCode(replication.Backup(t.Context(), &other.network, filepath.Join(t.TempDir(), "backup")), sqlerr.UndefinedObject)
	refused(other, gone.dir, other.network.Config("c", partitions), sqlerr.ObjectNotInPrerequisiteState)
	other.join("x", t.TempDir())
	refused(other, gone.dir, other.network.Config("c", partitions), sqlerr.ObjectNotInPrerequisiteState)
	c.start(gone)

	// A process that is silent loses its name, and then can't change the catalog.
	c.network.Serve(c.nodes[0].instance, nil)
	c.start(&node{name: "a", dir: t.TempDir()})
	c.wantCode(c.try(a, addingColumn(stream, stream.Columns[0].Type)), sqlerr.AdminShutdown)
}

func TestDirectoryThatNeverJoinedCanFound(t *testing.T) {
	c, _, _, _ := withStream(t)
	config, dir := c.network.Config("d", partitions), t.TempDir()
	config.Network = &unreadable{&c.network, 1}
	_, err := c.tryOpen(dir, config)
	c.wantCode(err, sqlerr.SystemError)
	if got := len((&fixture{TB: t}).join("d", dir).Roster().Owners); got != partitions {
		t.Fatalf("it founded a cluster of %d partitions", got)
	}
}

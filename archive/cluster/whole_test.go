package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lacuna/archive"
	"lacuna/archive/cluster/clustertest"
	"lacuna/archive/cluster/network"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/archivetest"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// incrementing adds 1 to every value.
func incrementing(stream *catalog.Relation) func(archive.Txn, archive.Snapshot) error {
	return func(txn archive.Txn, s archive.Snapshot) error {
		old, err := archivetest.ScanAll(s, stream)
		if err != nil {
			return err
		}
		updated := vector.NewBatch(stream.ColumnTypes())
		updated.AppendRange(old, 0, old.Len)
		for i := range updated.Len {
			updated.Cols[valueColumn].Ints[i]++
		}
		return txn.UpdateReadings(ctx, stream, old, updated)
	}
}

func six(value int) string {
	return strings.Join(slices.Repeat([]string{fmt.Sprint(value)}, partitions), "; ")
}

// everywhere has a reading for each partition.
func (c *fixture) everywhere(at, value int64) (rows []reading) {
	for partition := range partitions {
		rows = append(rows, reading{c.sensorIn(partition), at, value})
	}
	return rows
}

func TestRacingUpdatesFailWhole(t *testing.T) {
	c, _, _, stream := withStream(t)
	var running sync.WaitGroup
	for _, n := range slices.Repeat(c.nodes, 2) {
		running.Go(func() {
			for done := 0; done < 5 && !t.Failed(); {
				if err := c.try(n.Archive, incrementing(stream)); err == nil {
					done++
				} else if !sqlerr.Is(err, sqlerr.SerializationFailure) {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	c.wantValues(stream, six(31))
}

// Commits that wait together share a round, in which one's clash must cost the others nothing.
func TestRacingInsertsFailWhole(t *testing.T) {
	c, a, _, stream := withStream(t)
	var running sync.WaitGroup
	var stored atomic.Int64
	written := make(chan struct{})
	for i := range int64(12) {
		// They go in pairs, which clash in one partition.
		txn := c.begin(a)
		c.must(c.within(a, txn, inserting(stream, append(c.everywhere(10+10*i, 2), reading{c.sensorIn(int(i / 2)), 1000, i})...)))
		running.Go(func() {
			<-written
			if err := txn.Commit(ctx); err == nil {
				stored.Add(1)
			} else if !sqlerr.Is(err, sqlerr.UniqueViolation) {
				t.Error(err)
			}
		})
	}
	close(written)
	running.Wait()
	c.want(fmt.Sprint(stored.Load(), c.statement(a, c.begin(a)).RowCount(stream)), fmt.Sprint(6, partitions+6*(partitions+1)))
}

func TestSnapshotReadsEveryOwnerAtOneCut(t *testing.T) {
	c, a, b, stream := withStream(t)
	early := c.statement(a, c.begin(a))
	channel, _ := early.Channel(stream, []types.Value{types.NewInt(c.sensorIn(1))})
	_, err := early.Gaps(stream, channel.ID, 0, second)
	c.must(err)
	c.do(b, incrementing(stream))
	middle, forgotten := c.statement(a, c.begin(a)), c.statement(a, c.begin(a))
	c.do(b, incrementing(stream))
	c.do(b, inserting(stream, reading{c.sensorIn(2), 10, 9}, reading{1000, 10, 9}))
	for value, s := range []archive.Snapshot{early, middle} {
		rows, err := archivetest.ScanAll(s, stream, valueColumn)
		c.must(err)
		c.want(sortedRows(rows), six(value+1))
	}
	c.nodes[2].Past.Expire(true)
	c.wantCode(scanning(stream)(nil, forgotten), sqlerr.SerializationFailure)
}

// A round that finds the first owner busy gives back its other turns. It must not then wait for one that it still holds.
func TestRoundEndsIfItCannotGiveBackATurn(t *testing.T) {
	c, a, b, stream := withStream(t)
	released, last := make(chan struct{}), c.nodes[2]
	_, _, err := a.BeginTurn(ctx, "another", 1, true, func(context.Context) { <-released })
	c.must(err)
	var failed atomic.Bool
	c.network.Serve(last.instance, rpc.Handler(func(ctx context.Context, request *rpc.Request, reply rpc.Sink) error {
		if request.GetEndTurn() != 0 && !failed.Swap(true) {
			close(released)
			return sqlerr.New(sqlerr.SystemError, "the log does not answer")
		}
		return last.Handler(nil)(ctx, request, reply)
	}).Serve)
	c.wantCode(c.try(b, incrementing(stream)), sqlerr.SystemError)
	c.do(b, incrementing(stream))
	c.wantValues(stream, six(2))
}

// The coordinator, which is an owner too, is lost at each of a commit's appends in turn.
func TestCommitOfALostCoordinatorIsCompletedOrUndone(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		at   network.Log
		fate clustertest.Fate
		kept bool
	}{
		"before its own record": {0, clustertest.Lost, false},
		"after its own record":  {0, clustertest.Unacknowledged, false},
		"before the decision":   {network.CatalogLog, clustertest.Lost, false},
		"after the decision":    {network.CatalogLog, clustertest.Unacknowledged, true},
	} {
		for _, empties := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", emptying: ", empties), func(t *testing.T) {
				c, _, b, stream := withStream(t)
				lost, config := c.nodes[0], c.network.Config("a", partitions)
				config.Network = &failing{Network: &c.network, instance: config.Instance, at: test.at, fate: test.fate}
				c.crash(lost)
				lost.Archive, lost.instance = c.open(lost.dir, config), config.Instance
				c.heal()

				config.Network.(*failing).armed.Store(true)
				err := c.try(lost.Archive, func(txn archive.Txn, s archive.Snapshot) error {
					if txn.Put("user/mark", []byte("set")); !empties {
						return incrementing(stream)(txn, s)
					}
					return errors.Join(txn.Truncate(stream), inserting(stream, c.everywhere(0, 2)...)(txn, s))
				})
				if test.at == network.CatalogLog {
					c.wantCode(err, sqlerr.TransactionResolutionUnknown)
				} else {
					c.wantCode(err, sqlerr.SystemError)
				}
				c.crash(lost)
				c.nodes = c.nodes[1:]
				c.give(c.nodes[0], 0, 3)

				value, s := 1, c.statement(b, c.begin(b))
				if test.kept {
					value++
				}
				c.want(fmt.Sprint(len(s.Entries("user/")) > 0), fmt.Sprint(test.kept))
				c.wantValues(stream, six(value))
				c.do(b, incrementing(stream))
				c.wantValues(stream, six(value+1))
				c.wantEverywhere(c.describe(c.statement(b, c.begin(b))))
			})
		}
	}
}

// Each node adds 1 to every value, again and again, while appends fail and partitions change hands. No reader finds two that differ.
func TestIncrementsAreNeitherLostNorDoubledNorTorn(t *testing.T) {
	c, a, _, stream := withStream(t)
	var acknowledged, doubtful, read atomic.Int64
	appends := 0
	c.network.Decide(func(network.Log) clustertest.Fate {
		if appends++; appends%41 > 0 {
			return clustertest.Acknowledged
		}
		return clustertest.Fate(appends % 4)
	})
	reading := func(_ archive.Txn, s archive.Snapshot) error {
		rows, err := archivetest.ScanAll(s, stream, valueColumn)
		if err == nil && read.Add(1) > 0 && sortedRows(rows) != six(int(rows.Cols[0].Ints[0])) {
			t.Errorf("a snapshot has %s", sortedRows(rows))
		}
		return err
	}
	going := func() bool { return (acknowledged.Load() < 40 || read.Load() < 200) && !t.Failed() }
	var running sync.WaitGroup
	for _, n := range c.nodes {
		running.Go(func() {
			for ; going(); time.Sleep(time.Millisecond) {
				_ = c.try(n.Archive, reading) // the writers' reads show what errors there are
			}
		})
		running.Go(func() {
			for going() {
				switch err := c.try(n.Archive, incrementing(stream)); codeOf(err) {
				case "":
					acknowledged.Add(1)
				case sqlerr.TransactionResolutionUnknown:
					doubtful.Add(1)
				case sqlerr.SerializationFailure, sqlerr.SystemError, sqlerr.DiskFull:
				default:
					t.Error(err)
				}
			}
		})
	}
	// These append too, and so may fail.
	for turn := 0; going(); turn++ {
		if n := c.nodes[turn%3]; turn%10 == 0 {
			_ = n.ChangeRoster(ctx, func(r *replication.Roster) error { r.Give(turn/10%partitions, n.name); return nil })
			c.must(n.Partitions.Compact(t.Context(), network.Log(turn/30%partitions)))
		}
		for _, n := range c.nodes {
			for partition := range partitions {
				if n.Roster().Owners[partition].Node == n.name && !n.Partitions.StatusOf(partition).Serving {
					_ = n.Partitions.Claim(t.Context(), partition)
				}
				c.must(n.Partitions.Drop(partition))
			}
		}
		if turn%100 == 5 {
			backup := c.restored()
			c.must(c.try(backup, reading))
			c.close(backup)
		}
		time.Sleep(2 * time.Millisecond)
	}
	running.Wait()
	c.network.Decide(nil)
	c.heal()
	rows, err := archivetest.ScanAll(c.statement(a, c.begin(a)), stream, valueColumn)
	c.must(err)
	if added := rows.Cols[0].Ints[0] - 1; sortedRows(rows) != six(int(added+1)) || added < acknowledged.Load() || added > acknowledged.Load()+doubtful.Load() {
		t.Fatalf("the values are %s, after %d increments and %d in doubt", sortedRows(rows), acknowledged.Load(), doubtful.Load())
	}
	c.wantEverywhere(c.describe(c.keep(a, a.Snapshot(ctx))))
}

// failing is one node's network. Once it is armed, an append to some log meets a fate, and the node is cut off for good.
type failing struct {
	*clustertest.Network
	instance   string
	at         network.Log
	fate       clustertest.Fate
	armed, cut atomic.Bool
}

func (n *failing) Append(ctx context.Context, log network.Log, after uint64, record []byte) error {
	if !n.cut.Load() && (log != n.at || !n.armed.Load()) {
		return n.Network.Append(ctx, log, after, record)
	}
	if n.Serve(n.instance, nil); !n.cut.Swap(true) && n.fate == clustertest.Unacknowledged {
		if err := n.Network.Append(ctx, log, after, record); err != nil {
			return err
		}
	}
	return replication.InDoubt("the node is cut off")
}

func (n *failing) Call(ctx context.Context, instance string, request []byte, reply func([]byte) error) error {
	if n.cut.Load() {
		return network.ErrUnreachable
	}
	return n.Network.Call(ctx, instance, request, reply)
}

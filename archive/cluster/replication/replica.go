// Package replication keeps a node's local archive in step with the cluster's logs.
//
// The logs are the truth, and a node's archive is what it has applied of them: the whole catalog
// with the tables and every channel's key, and the readings of some partitions.
// docs/internals/cluster.md describes the design.
package replication

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"lacuna/archive/cluster/network"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/group"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/wait"
)

// Config makes an archive a node of a cluster.
type Config struct {
	Network network.Network
	// Node is its lasting name, and Instance names this process to the Network.
	Node, Instance string
	// PartitionCount is how many partitions there will be, if this node founds the cluster.
	PartitionCount int
	// MoveIn lets a single server's archive found the cluster.
	MoveIn bool
	// CreateLogs makes sure that the partitions' logs exist.
	CreateLogs func(ctx context.Context, partitions int) error
	// Unstated, if set, is why this node may only join a cluster that has been told how NATS is configured.
	Unstated error
	// StatedSize, if set, becomes the cluster's StoreSize.
	StatedSize int64
	// TakeRoom refuses a commit of at most so many bytes if the logs have no room for it.
	TakeRoom func(ctx context.Context, bytes int64, addsRows bool) error
	// onlyReads is set for a backup, which is no node.
	onlyReads bool
}

// Replica is a node's copy of the cluster's data. It is safe for concurrent use.
type Replica struct {
	Config
	Local      *local.Archive
	Log        *zerolog.Logger
	Partitions Partitions
	Sequences  Sequences
	Handles    rpc.Handles
	Past       Past
	// Self serves the calls that the node makes of itself.
	Self rpc.Handler
	// Lifetime ends at Stop.
	Lifetime context.Context

	stop       context.CancelFunc
	background sync.WaitGroup
	// tracked counts the calls of Track under way, and lateWork is whether one has begun or ended since Stop.
	tracked          atomic.Int32
	lateWork, joined atomic.Bool
	roster           atomic.Pointer[decodedRoster]
	// Each queue has a goroutine that waits for the network, so that callers are free to give up.
	syncs             group.Queue[struct{}]
	commits, readings group.Queue[*Commit]
	// writing is a lock, held by whatever appends readings to the logs. It comes before all others.
	writing chan struct{}
	turn    atomic.Pointer[Turn]
	// appended is the last record that this node added to the catalog's log.
	appended atomic.Pointer[appended]
}

type appended struct {
	number uint64
	record []byte
}

// Open opens a data directory and joins the cluster, which it founds if there is none.
func Open(dir string, options local.Options, config Config) (*Replica, error) {
	store, err := local.OpenFollower(dir, options, readPosition)
	if err != nil {
		return nil, err
	}
	r := &Replica{Config: config, Local: store, Log: &store.Options.Log}
	r.Partitions.Replica, r.Sequences = r, Sequences{replica: r, lock: make(chan struct{}, 1), blocks: map[catalog.ID]sequenceBlock{}}
	r.Lifetime, r.stop = context.WithCancel(context.Background())
	r.syncs, r.commits = group.NewQueue[struct{}](r.Lifetime.Done()), group.NewQueue[*Commit](r.Lifetime.Done())
	r.readings, r.writing = group.NewQueue[*Commit](r.Lifetime.Done()), make(chan struct{}, 1)
	r.background.Go(func() { r.syncs.Serve(r.syncBatch) })
	r.background.Go(func() { r.commits.Serve(committer{r}.commitCatalog) })
	r.background.Go(func() { r.readings.Serve(committer{r}.commitReadings) })
	if err := (joiner{r}).join(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Stop ends all waits for the network. It comes before Close, or before Local.Abort.
func (r *Replica) Stop() {
	r.stop()
	r.background.Wait()
	if turn := r.Turn(); turn != nil {
		<-turn.done
	}
}

// Close closes the data directory.
func (r *Replica) Close() error {
	r.Stop()
	busy, err := r.tracked.Load() > 0, r.Local.Close()
	if errors.Is(err, local.ErrLeaked) && (busy || r.lateWork.Load()) {
		return nil
	}
	return err
}

// Track runs work that Close does not wait for, such as another node's call, and turns a panic into an error.
// The holds that such work has at Close are not leaks.
func (r *Replica) Track(work func() error) error {
	r.tracked.Add(1)
	defer r.tracked.Add(-1)
	defer r.noteIfLate()
	r.noteIfLate()
	return group.Guard(r.Log, work)
}

func (r *Replica) noteIfLate() {
	if r.Lifetime.Err() != nil {
		r.lateWork.Store(true)
	}
}

// Latest returns what the node has applied. To read its rows, use Local.Holds.
func (r *Replica) Latest() *mvcc.State { return r.Local.Latest() }

// Sync makes Latest hold every record of the catalog's log that any node has acknowledged so far.
func (r *Replica) Sync(ctx context.Context) error { return r.syncs.Submit(ctx, struct{}{}) }

func (r *Replica) syncBatch(batch []*group.Request[struct{}]) {
	err := group.Guard(r.Log, r.followCatalog)
	for _, request := range batch {
		request.Err = err
	}
}

func (r *Replica) followCatalog() error {
	for {
		after := PositionOf(r.Latest()).Catalog
		records, err := r.Network.Read(r.Lifetime, network.CatalogLog, after)
		if errors.Is(err, network.ErrPurged) {
			var image []byte
			var at uint64
			if image, at, err = r.catalogImage(); err == nil && at <= after {
				return lostRecords(network.CatalogLog, after+1)
			}
			records, after = [][]byte{image}, at-1
		}
		if err != nil || len(records) == 0 {
			return err
		}
		if err := r.applyCatalog(after, records); err != nil {
			return err
		}
	}
}

// SyncTo makes sure that the catalog's log is applied through a record that is known to exist.
func (r *Replica) SyncTo(ctx context.Context, record uint64) error {
	for deadline := time.Now().Add(HandoverWait); PositionOf(r.Latest()).Catalog < record; {
		if err := r.Sync(ctx); err != nil {
			return err
		}
		if PositionOf(r.Latest()).Catalog < record && !sleepBefore(ctx, deadline) {
			return cmp.Or(context.Cause(ctx), lostRecords(network.CatalogLog, record))
		}
	}
	return nil
}

// Update replaces a value of the key-value area. If another node does so first, it tries again.
func (r *Replica) Update(ctx context.Context, key string, change func(*mvcc.State) ([]byte, error)) error {
	for {
		s := r.Latest()
		value, err := change(s)
		if err != nil || bytes.Equal(value, s.Entries.Get(key)) {
			return err
		}
		w := mvcc.WriteSet{Entries: map[string][]byte{key: value}, Expected: map[string][]byte{key: s.Entries.Get(key)}}
		if err := r.commits.Submit(ctx, &Commit{Writes: w}); !sqlerr.Is(err, sqlerr.SerializationFailure) {
			return err
		}
	}
}

// StoreSize returns how many bytes the logs may take, as a node was last told, or 0.
func (r *Replica) StoreSize() int64 {
	return (&block.Input{Data: r.Latest().Entries.Get(storeSizeKey)}).Int()
}

// Call sends a request to an instance, which may be this one.
func (r *Replica) Call(ctx context.Context, instance string, request *rpc.Request, reply rpc.Sink) error {
	request.Caller, request.Catalog = r.Instance, PositionOf(r.Latest()).Catalog
	if instance == r.Instance {
		return r.Self(ctx, request, reply)
	}
	// The end of a turn tells of a decision that the owner is sure to lack.
	if last := r.appended.Load(); request.GetEndTurn() != 0 && last != nil && last.number == request.Catalog {
		request.Record = last.record
	}
	return rpc.Call(ctx, r.Network, instance, request, reply)
}

// CatchUp applies as much of the catalog's log as the caller of a request has.
func (r *Replica) CatchUp(ctx context.Context, request *rpc.Request) error {
	if at := PositionOf(r.Latest()).Catalog; len(request.Record) > 0 && request.Catalog == at+1 {
		return r.applyCatalog(at, [][]byte{request.Record})
	}
	return r.SyncTo(ctx, request.Catalog)
}

// Replaced returns an error once another process has taken this node's place.
func (r *Replica) Replaced() error { return r.replaced(r.Latest()) }

func (r *Replica) replaced(s *mvcc.State) error {
	if r.joined.Load() && r.RosterOf(s).Nodes[r.Node].Instance != r.Instance {
		return sqlerr.New(sqlerr.AdminShutdown, "this process is no longer node %q of the cluster", r.Node).
			WithDetail("It has left, or it was silent for so long that another took its place.")
	}
	return nil
}

// Serves reports whether a state has all of a partition's readings, and may take more.
func (r *Replica) Serves(s *mvcc.State, partition int) bool {
	owner := r.RosterOf(s).Owners[partition]
	return owner.Node == r.Node && owner.Term == PositionOf(s).Partitions[partition].Term && r.replaced(s) == nil
}

// PartitionOf returns the partition that holds a channel.
func (r *Replica) PartitionOf(stream catalog.ID, key []types.Value) int {
	return (&Placer{r.Partitions.Count(), make([]byte, 0, 64)}).PartitionOf(stream, key)
}

const (
	// HandoverWait is how long a statement waits for a partition that is changing hands.
	HandoverWait = 3 * time.Second
	// PollInterval is the time between checks of something that is being waited for.
	PollInterval = 10 * time.Millisecond
)

// sleepBefore waits for PollInterval, and reports whether there is still time.
func sleepBefore(ctx context.Context, deadline time.Time) bool {
	return wait.Sleep(ctx, PollInterval) && time.Now().Before(deadline)
}

func lostRecords(log network.Log, record uint64) error {
	return sqlerr.New(sqlerr.SystemError, "the log of %s ends before record %d, which was acknowledged", log, record).
		WithHint("NATS has lost data, or these are not the cluster's NATS servers.")
}

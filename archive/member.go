package archive

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// In a cluster the logs are the truth, and a node's archive is what it has applied of them: the
// whole catalog with the tables and every channel's key, and the readings of some partitions.
// docs/internals/cluster.md describes the design.

// Membership makes an archive a node of a cluster.
type Membership struct {
	Network Network
	// Node is its lasting name, and Instance names this process to the Network.
	Node, Instance string
	// Partitions is how many there will be, if this node founds the cluster.
	Partitions int
	// MoveIn lets a single server's archive found the cluster.
	MoveIn bool
	// CreateLogs makes sure that the partitions' logs exist.
	CreateLogs func(ctx context.Context, partitions int) error
	// onlyReads is set for a backup, which is no node.
	onlyReads bool
}

// member is the part of an archive that only a node has.
type member struct {
	Membership
	archive *Archive
	// ctx ends when the archive closes.
	ctx  context.Context
	stop context.CancelFunc
	// slot is set, and joined with it, before the archive is handed out.
	slot   int
	joined atomic.Bool
	roster atomic.Pointer[decodedRoster]

	// following is held by whoever reads the catalog's log, and guards round.
	following chan struct{}
	rounds    atomic.Uint64
	round     struct {
		number uint64
		err    error
	}

	// tending has a lock for each partition, held while it is loaded, claimed or dropped.
	tending   []sync.Mutex
	lent      lent
	borrowed  borrowed
	turn      turn
	sequences sequenceBlocks
}

func newMember(a *Archive) *member {
	m := &member{Membership: *a.options.Membership, archive: a, following: make(chan struct{}, 1)}
	m.ctx, m.stop = context.WithCancel(context.Background())
	return m
}

func (m *member) latest() *state { return m.archive.latest.Load() }

// Clustered reports whether the archive is a node of a cluster.
func (a *Archive) Clustered() bool { return a.member != nil }

// Slot returns a number below MaxNodes that no other node has. A single server's is 0.
func (a *Archive) Slot() int {
	if a.member == nil {
		return 0
	}
	return a.member.slot
}

// Sync makes later snapshots hold every commit that any node has acknowledged so far.
func (a *Archive) Sync(ctx context.Context) error {
	if a.member == nil {
		return nil
	}
	return a.member.sync(ctx)
}

// sync lets callers share a reading of the log, if it began after they came.
func (m *member) sync(ctx context.Context) error {
	came := m.rounds.Load()
	select {
	case m.following <- struct{}{}:
		defer func() { <-m.following }()
	case <-ctx.Done():
		return sqlerr.From(context.Cause(ctx))
	}
	if m.round.number > came {
		return m.round.err
	}
	number := m.rounds.Add(1)
	err := m.followCatalog(ctx)
	if ctx.Err() != nil {
		return sqlerr.From(context.Cause(ctx))
	}
	m.round.number, m.round.err = number, err
	return err
}

// reach makes sure that the catalog's log is applied through a record that is known to exist.
func (m *member) reach(ctx context.Context, record uint64) error {
	for deadline := time.Now().Add(patience); m.latest().place.catalog < record; {
		if err := m.sync(ctx); err != nil {
			return err
		}
		if m.latest().place.catalog < record && !pauseUntil(ctx, deadline) {
			return lostRecords(CatalogLog, record)
		}
	}
	return nil
}

func (m *member) followCatalog(ctx context.Context) error {
	for {
		after := m.latest().place.catalog
		records, err := m.Network.Read(ctx, CatalogLog, after)
		if errors.Is(err, ErrPurged) {
			var image []byte
			var at uint64
			if image, at, err = m.catalogImage(ctx); err == nil && at <= after {
				return lostRecords(CatalogLog, after+1)
			}
			records, after = [][]byte{image}, at-1
		}
		if err != nil || len(records) == 0 {
			return err
		}
		if err := m.applyCatalog(after, records); err != nil {
			return err
		}
	}
}

// update replaces a value of the key-value area, unless another has done so first. Then it tries again.
func (m *member) update(key string, change func(*state) ([]byte, error)) error {
	for {
		s := m.latest()
		value, err := change(s)
		if err != nil || bytes.Equal(value, s.entries[key]) {
			return err
		}
		w := writes{entries: map[string][]byte{key: value}, expected: map[string][]byte{key: s.entries[key]}}
		if err := m.archive.submit(&request{writes: w}); !sqlerr.Is(err, sqlerr.SerializationFailure) {
			return err
		}
	}
}

// Replaced returns an error once another process has taken this node's place.
func (a *Archive) Replaced() error { return a.member.replaced(a.latest.Load()) }

func (m *member) replaced(s *state) error {
	if m.joined.Load() && m.rosterOf(s).Nodes[m.Node].Instance != m.Instance {
		return sqlerr.New(sqlerr.AdminShutdown, "this process is no longer node %q of the cluster", m.Node).
			WithDetail("It has left, or it was silent for so long that another took its place.")
	}
	return nil
}

// serves reports whether a state has all of a partition's readings, and may take more.
func (m *member) serves(s *state, partition int) bool {
	owner := m.rosterOf(s).Owners[partition]
	return owner.Node == m.Node && owner.Term == s.place.partitions[partition].term && m.replaced(s) == nil
}

func (m *member) partitionOf(stream catalog.ID, channel *channelState) int {
	return partitionOf(stream, channel.key, len(m.tending))
}

// numberAfter returns the first number after last that is this node's to give.
func (m *member) numberAfter(last int64) int64 { return (last/MaxNodes+1)*MaxNodes + int64(m.slot) }

const (
	// patience is how long a statement waits for a partition that is changing hands.
	patience = 3 * time.Second
	// glance is the time between looks at what is being waited for.
	glance = 10 * time.Millisecond
)

// pauseUntil waits a moment, and reports whether it is still worth looking again.
func pauseUntil(ctx context.Context, deadline time.Time) bool {
	select {
	case <-time.After(glance):
		return time.Now().Before(deadline)
	case <-ctx.Done():
		return false
	}
}

func lostRecords(log Log, record uint64) error {
	return sqlerr.New(sqlerr.SystemError, "the log of %s ends before record %d, which was acknowledged", log, record).
		WithHint("NATS has lost data, or these are not the cluster's NATS servers.")
}

// inParallel calls work for each item at once, and returns their errors in order.
func inParallel[T any](a *Archive, items []T, work func(i int, item T) error) []error {
	errs := make([]error, len(items))
	var others sync.WaitGroup
	for i, item := range items {
		run := func() { errs[i] = a.guard(func() error { return work(i, item) }) }
		if i == len(items)-1 {
			run()
		} else {
			others.Go(run)
		}
	}
	others.Wait()
	return errs
}

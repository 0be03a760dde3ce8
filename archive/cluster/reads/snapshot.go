// Package reads is a node's snapshots. The catalog and the tables are read on the node itself, and a
// stream's readings at the owners of its partitions. Both ends of each such read are here.
package reads

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/group"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// Node reads for this node's snapshots, and answers the reads of others.
type Node struct {
	*replication.Replica
	// View holds a committed state as it looks through the write set and the declarations of a request.
	View func(request *rpc.Request, committed *mvcc.State) (*local.Hold, error)
	// Pins has the states that other nodes are reading, each with the partitions that may be read from it.
	Pins rpc.Table[[]int]
	// open has the pinSet of each view that has not been released.
	open sync.Map
}

// Cuts lists those that this node's snapshots may yet read at.
func (n *Node) Cuts() (cuts []uint64) {
	for pins := range n.open.Range {
		cuts = append(cuts, pins.(*pinSet).cut)
	}
	slices.Sort(cuts)
	return slices.Compact(cuts)
}

// Snapshot implements archive.Snapshot. It embeds only those of the local reads that need no readings.
type Snapshot struct {
	archive.Catalog
	archive.Declarations
	channelReader
}

// reference is one reference to a view.
type reference struct {
	ctx   context.Context
	local *local.Snapshot
	pins  *pinSet
	// counted is whether it has yet to be released.
	counted atomic.Bool
}

// NewSnapshot takes over a local snapshot, which shows a write set whose readings are at some participants.
// If some are not there yet, refuse is called in place of any read of readings, and gives its error.
func (n *Node) NewSnapshot(ctx context.Context, view *local.Snapshot, writes mvcc.WriteSet, participants replication.Participants, refuse func() error) *Snapshot {
	state, _ := view.State() // it has just been taken
	participants.Retain()
	pins := &pinSet{node: n, version: uint64(mvcc.NewVersion()), participants: participants, writes: writes, refuse: refuse,
		planned: replication.PlannedUnder(writes, cmp.Or(state.Under, state)), cut: replication.PositionOf(state).Catalog}
	n.open.Store(pins, nil)
	return newReference(ctx, view, pins, false)
}

func newReference(ctx context.Context, view *local.Snapshot, pins *pinSet, tolerant bool) *Snapshot {
	ref := &reference{ctx: ctx, local: view, pins: pins}
	ref.counted.Store(true)
	pins.refs.Add(1)
	return &Snapshot{view, view, channelReader{ref, tolerant}}
}

func (s *Snapshot) Retain(ctx context.Context) archive.Snapshot {
	return newReference(ctx, s.local.Retain(ctx).(*local.Snapshot), s.pins, s.tolerant)
}

func (s *Snapshot) Release() {
	if s.counted.Swap(false) {
		s.local.Release()
		s.pins.release()
	}
}

// Commit differs for each view, since no number covers all the partitions.
func (s *Snapshot) Commit() uint64 { return s.pins.version }

// State is for mvcc.StateOf.
func (s *Snapshot) State() (*mvcc.State, error) { return s.local.State() }

func (s *Snapshot) LastValue(sequence *catalog.Relation) (value int64, called bool) {
	last := s.pins.node.Sequences.Last(sequence)
	return last.Value, last.Called
}

func (s *Snapshot) Pin() { s.allSources() }

func (s *Snapshot) Tolerant() archive.Snapshot {
	return &Snapshot{s.Catalog, s.Declarations, channelReader{s.reference, true}}
}

func (s *Snapshot) Unserved(stream *catalog.Relation, channel archive.ChannelID) *sqlerr.Error {
	c := s.local.Peek(stream)
	if c == nil {
		return nil
	}
	key, _ := c.Def.Registry.Key(channel)
	return s.sourceOf(stream.ID, key).failure
}

// isPartitioned reports whether a relation is a stream that the snapshot has.
func (s *reference) isPartitioned(relation *catalog.Relation) bool {
	c := s.local.Peek(relation)
	return c != nil && c.Def.Stream != nil
}

func (s *Snapshot) Lookup(table *catalog.Relation, index catalog.ID, key []types.Value) (archive.RowID, []types.Value, error) {
	return s.local.Lookup(table, index, key)
}

func (s *Snapshot) Count(relation *catalog.Relation) (int64, error) {
	if !s.isPartitioned(relation) {
		return s.local.Count(relation)
	}
	count, _, err := s.total(relation.ID, false)
	return count, err
}

func (s *Snapshot) RowCount(relation *catalog.Relation) int64 {
	count, _ := s.Count(relation)
	return count
}

func (s *Snapshot) Size(relation *catalog.Relation) int64 {
	if !s.isPartitioned(relation) {
		return s.local.Size(relation)
	}
	_, bytes, _ := s.total(relation.ID, true)
	return bytes
}

// total sums a stream's stats, as far as they can be had.
func (s *reference) total(stream catalog.ID, sized bool) (count, bytes int64, err error) {
	var sources []*source
	for _, from := range s.allSources() {
		if !slices.Contains(sources, from) {
			sources = append(sources, from)
		}
	}
	all := make([]*rpc.Stats, len(sources))
	errs := group.Parallel(s.pins.node.Log, sources, func(i int, from *source) (err error) {
		all[i], err = from.statsOf(s.ctx, stream, sized)
		return err
	})
	for _, stats := range all {
		count, bytes = count+stats.GetCount(), bytes+stats.GetBytes()
	}
	return count, bytes, cmp.Or(errs...)
}

func (s *Snapshot) NthNewest(stream *catalog.Relation, n int64) (int64, error) {
	var times []int64
	shares, err := s.divide(stream, s.Channels(stream))
	for i := 0; i < len(shares) && err == nil; i++ {
		if shares[i].failure == nil {
			err = shares[i].read(s.ctx, &rpc.Request{Body: &rpc.Request_Newest{Newest: n}}, func(reply *rpc.Reply) error {
				times = append(times, reply.Times...)
				return nil
			})
		}
	}
	return mvcc.NthOf(times, n), err
}

// Snapshot returns what is committed.
func (n *Node) Snapshot(ctx context.Context) *Snapshot {
	return n.NewSnapshot(ctx, n.Local.SnapshotOf(n.Local.Holds.Latest()), mvcc.WriteSet{}, nil, nil)
}

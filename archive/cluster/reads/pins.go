package reads

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lacuna/archive/cluster/network"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/group"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// pinSet finds a view's readings. The first read of a partition has its owner pin its state at the view's
// cut, which all later reads use; or finds it unserved, which it then stays. So a reading that arrives
// under a query is either in its rows or in its gaps, and a commit is seen whole or not at all.
type pinSet struct {
	node    *Node
	refs    atomic.Int32
	version uint64
	// cut is how far the view has the catalog's log, and planned is replication.PlannedUnder.
	cut, planned uint64
	// writes and participants are those of the view's transaction.
	writes       mvcc.WriteSet
	participants replication.Participants
	refuse       func() error

	mu sync.Mutex // guards the fields below
	// sources is by partition, and pinned lists each source that must be released once.
	sources, pinned []*source
	released        bool
	answers         answerCache
}

// source is where some partitions are read.
type source struct {
	pins *pinSet
	node string
	// failure is set if they can't be read. Else there is a hold on this node, or a handle at another.
	failure *sqlerr.Error
	here    *local.Hold
	handle  rpc.Handle
	// served is the partitions that it has, of so many wanted.
	served []int
	wanted int
	// emptied has the streams that the transaction has declared, without their declarations.
	emptied []*rpc.PendingStream
	// epoch and commit tell whether two pins are of the same state.
	epoch, commit uint64
	stats         sync.Map
}

func (p *pinSet) release() {
	if p.refs.Add(-1) > 0 {
		return
	}
	p.node.open.Delete(p)
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, from := range p.pinned {
		from.here.Release()
		from.handle.Release()
	}
	p.participants.Release()
	p.sources, p.pinned, p.participants, p.answers, p.released = nil, nil, nil, answerCache{}, true
}

func (s *reference) sourceOf(stream catalog.ID, key []types.Value) *source {
	return s.sourcesOf([]int{s.pins.node.PartitionOf(stream, key)})[0]
}

func (s *reference) allSources() []*source {
	all := make([]int, s.pins.node.Partitions.Count())
	for partition := range all {
		all[partition] = partition
	}
	return s.sourcesOf(all)
}

// sourcesOf returns the source of each partition, pinning those that have none.
func (s *reference) sourcesOf(partitions []int) []*source {
	p := s.pins
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sources == nil {
		p.sources = make([]*source, p.node.Partitions.Count())
	}
	var failed *source
	if slices.ContainsFunc(partitions, func(partition int) bool { return p.sources[partition] == nil }) {
		// A cancel is not remembered, since another reference may go on.
		if err := p.pin(s.ctx, partitions); err != nil {
			failed = &source{failure: sqlerr.From(err)}
		}
	}
	sources := make([]*source, len(partitions))
	for i, partition := range partitions {
		sources[i] = cmp.Or(p.sources[partition], failed)
	}
	return sources
}

// pin gives each partition a source, following it for as long as it is changing hands.
func (p *pinSet) pin(ctx context.Context, partitions []int) error {
	if p.released {
		return mvcc.ErrReleased()
	} else if p.refuse != nil {
		return p.refuse()
	}
	pending, err := replication.PendingStreams(p.writes)
	for deadline := time.Now().Add(replication.HandoverWait); err == nil; {
		roster, asked := p.node.Roster(), len(p.pinned)
		missing := p.pinOwners(ctx, roster, partitions, pending)
		if len(missing) == 0 {
			return nil
		}
		// An owner that gave only some of its partitions may have the rest in another state.
		gaveSome := func(from *source) bool { return len(from.served) > 0 && len(from.served) < from.wanted }
		if slices.ContainsFunc(p.pinned[asked:], gaveSome) && time.Now().Before(deadline) {
			continue
		}
		if p.node.Sync(ctx) == nil && p.node.Roster() != roster && time.Now().Before(deadline) {
			continue
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		for partition, why := range missing {
			p.sources[partition] = &source{node: roster.Owners[partition].Node, failure: why}
		}
		break
	}
	return err
}

// pinOwners has each node that is needed pin all that it owns, and returns why the rest is missing.
func (p *pinSet) pinOwners(ctx context.Context, roster *replication.Roster, needed []int, pending []*rpc.PendingStream) map[int]*sqlerr.Error {
	var owners []replication.Participant
	wanted := map[string][]int{}
	for partition, from := range p.sources {
		if from == nil {
			instance := p.participants.Route(roster, partition).Instance
			wanted[instance] = append(wanted[instance], partition)
		}
	}
	for _, partition := range needed {
		if p.sources[partition] != nil {
			continue
		}
		if to := p.participants.Route(roster, partition); !slices.ContainsFunc(owners, func(o replication.Participant) bool { return o.Instance == to.Instance }) {
			owners = append(owners, to)
		}
	}
	sources := make([]*source, len(owners))
	for i, owner := range owners {
		sources[i] = &source{pins: p, node: owner.Node, wanted: len(wanted[owner.Instance])}
	}
	p.pinned = append(p.pinned, sources...)
	errs := group.Parallel(p.node.Log, owners, func(i int, owner replication.Participant) error {
		if owner.Instance == "" {
			return nil
		}
		return sources[i].pin(ctx, owner.Instance, &rpc.Request{Body: &rpc.Request_Pin{Pin: p.cut}, Planned: p.planned, Handle: owner.ID,
			Partitions: rpc.Ints[uint32](wanted[owner.Instance]), Pending: pending})
	})
	missing := map[int]*sqlerr.Error{}
	for i, owner := range owners {
		for _, partition := range wanted[owner.Instance] {
			switch err := errs[i]; {
			case errors.Is(err, network.ErrUnreachable):
				missing[partition] = replication.SilentOwner(partition, owner.Node)
			case sqlerr.Is(err, sqlerr.SerializationFailure):
				missing[partition] = sqlerr.From(err)
			case err != nil:
				missing[partition] = replication.Unserved(partition, "node %q says: %v", owner.Node, err)
			case owner.Instance == "":
				missing[partition] = replication.Unowned(partition, roster)
			case slices.Contains(sources[i].served, partition):
				p.sources[partition] = sources[i]
			default:
				missing[partition] = replication.LoadingOwner(partition, owner.Node)
			}
		}
	}
	return missing
}

func (from *source) pin(ctx context.Context, instance string, request *rpc.Request) (err error) {
	n := from.pins.node
	for _, stream := range request.Pending {
		from.emptied = append(from.emptied, &rpc.PendingStream{Id: stream.Id, Emptied: stream.Emptied})
	}
	if instance == n.Instance {
		request.Caller = instance
		if from.here, from.served, err = n.newPin(ctx, request); err == nil {
			from.commit = from.here.State.Commit
		}
		return err
	}
	from.handle = n.Handles.New(instance)
	request.NewHandle = from.handle.ID
	return n.Call(ctx, instance, request, func(reply *rpc.Reply) error {
		from.served, from.epoch, from.commit = rpc.Ints[int](reply.Pinned.GetServed()), reply.Pinned.GetEpoch(), reply.Pinned.GetCommit()
		return nil
	})
}

func (from *source) isUnserved() bool { return from.failure != nil }

// sameNode reports whether one process holds both sources' pins.
func (from *source) sameNode(other *source) bool {
	return from.failure == nil && other.failure == nil && from.handle.Instance == other.handle.Instance && from.epoch == other.epoch
}

// address makes a request one about a stream of the source's pin.
func (from *source) address(request *rpc.Request, stream catalog.ID) *rpc.Request {
	request.Planned, request.Handle, request.Stream, request.Pending = from.pins.planned, from.handle.ID, uint32(stream), from.emptied
	return request
}

// call has the source, here or elsewhere, answer a request.
func (from *source) call(ctx context.Context, stream catalog.ID, request *rpc.Request, reply rpc.Sink) error {
	if from.address(request, stream); from.here != nil {
		return from.pins.node.readPin(ctx, from.here.State, from.served, request, nil, reply)
	}
	err := from.pins.node.Call(ctx, from.handle.Instance, request, reply)
	switch {
	case err != nil && ctx.Err() != nil:
		return sqlerr.From(context.Cause(ctx))
	case errors.Is(err, network.ErrUnreachable):
		return sqlerr.New(sqlerr.SystemError, "node %q stopped answering in the middle of the statement", from.node).WithHint("Try again.")
	}
	return err
}

func (from *source) statsOf(ctx context.Context, stream catalog.ID, sized bool) (stats *rpc.Stats, err error) {
	if from.failure != nil {
		return nil, new(*from.failure)
	}
	if known, ok := from.stats.Load(stream); ok && !sized {
		return known.(*rpc.Stats), nil
	}
	err = from.call(ctx, stream, &rpc.Request{Body: &rpc.Request_Stats{Stats: sized}}, func(reply *rpc.Reply) error {
		stats = reply.Stats
		from.stats.Store(stream, stats)
		return nil
	})
	return stats, err
}

package replication

import (
	"cmp"
	"slices"

	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// Participant is a node at which a transaction has a write set, or would make one.
type Participant struct {
	// Handle has only its Instance until something is written.
	rpc.Handle
	Node       string
	Partitions []int
}

// Participants is immutable. Whoever keeps one has a reference to each of its handles.
type Participants []Participant

// Retain adds those references.
func (all Participants) Retain() {
	for _, p := range all {
		p.Retain()
	}
}

// Release drops them.
func (all Participants) Release() {
	for _, p := range all {
		p.Release()
	}
}

// Wrote returns the participant that has the writes to a partition.
func (all Participants) Wrote(partition int) (Participant, bool) {
	if i := slices.IndexFunc(all, func(p Participant) bool { return slices.Contains(p.Partitions, partition) }); i >= 0 {
		return all[i], true
	}
	return Participant{}, false
}

// Route returns where the transaction reads and writes a partition. Its Instance is "" if no node owns it.
func (all Participants) Route(roster *Roster, partition int) Participant {
	if p, ok := all.Wrote(partition); ok {
		return p
	}
	node := roster.Owners[partition].Node
	instance := roster.Nodes[node].Instance
	if i := slices.IndexFunc(all, func(p Participant) bool { return p.Instance == instance }); i >= 0 {
		return all[i]
	}
	return Participant{Handle: rpc.Handle{Instance: instance}, Node: node}
}

// StreamFor returns the stream that a request names, unless it has changed too much since the caller saw it.
func StreamFor(s *mvcc.State, request *rpc.Request) (*mvcc.Content, error) {
	c := s.Content(catalog.ID(request.Stream))
	if c == nil || c.Def.Stream == nil {
		return nil, mvcc.ConcurrentUpdate().WithDetail("Another transaction dropped the stream.")
	}
	own := slices.ContainsFunc(request.Pending, func(p *rpc.PendingStream) bool { return p.Id == request.Stream && p.Emptied != 0 })
	versions := VersionsOf(s, c.Def.Relation.ID)
	if !own && (versions.Narrowed > request.Planned || request.GetWrite() == nil && versions.Loosened > request.Planned) {
		return nil, mvcc.ConcurrentChange(c.Def.Relation)
	}
	return c, nil
}

// PlannedUnder returns how far a write set's view of streams has the catalog's log. That is 0 if one
// is stuck at a declaration that another transaction has replaced, so that owners refuse it.
func PlannedUnder(w mvcc.WriteSet, seen *mvcc.State) uint64 {
	for id, c := range w.Relations.All() {
		if !c.KeysOnly || c.Base == nil {
			continue
		}
		if theirs := seen.Contents.Get(id); theirs != nil && theirs.Def != c.Base.Def && (c.Alters() || theirs.Def.Registry != c.Base.Def.Registry) {
			return 0
		}
	}
	return PositionOf(seen).Catalog
}

// PendingStreams lists what a write set declares of streams.
func PendingStreams(w mvcc.WriteSet) (pending []*rpc.PendingStream, err error) {
	for id, c := range w.Relations.All() {
		if !c.Alters() || cmp.Or(c.Mine, c.Base) != nil && cmp.Or(c.Mine, c.Base).Def.Stream == nil {
			continue
		}
		p := &rpc.PendingStream{Id: id}
		if c.Mine != nil {
			var earlier *catalog.Relation
			if c.Base == nil || c.Base.Def.Registry != c.Mine.Def.Registry {
				p.Emptied = uint64(c.Mine.Def.Registry.Version)
			} else {
				earlier = c.Base.Def.Relation // an owner that has another refuses the alteration
			}
			if p.Declared, err = mvcc.EncodeRelation(earlier, c.Mine.Def.Relation); err != nil {
				return nil, err
			}
		}
		pending = append(pending, p)
	}
	return pending, nil
}

// Unserved is the error of a partition that can't be read or written.
func Unserved(partition int, format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.SystemError, "partition %d is not served: "+format, append([]any{partition}, args...)...).
		WithHint("Try again in a few seconds; lacuna.nodes shows who serves what. A history query answers meanwhile, with candidates.")
}

// Unowned is Unserved for a partition that has no owner.
func Unowned(partition int, roster *Roster) *sqlerr.Error {
	if roster.Moving {
		return Unserved(partition, "a single server's readings are still being moved in")
	}
	return Unserved(partition, "no node has taken it")
}

// SilentOwner is Unserved for a partition whose owner is out of reach.
func SilentOwner(partition int, node string) *sqlerr.Error {
	return Unserved(partition, "node %q does not answer", node)
}

// LoadingOwner is Unserved for a partition whose owner does not have it yet.
func LoadingOwner(partition int, node string) *sqlerr.Error {
	return Unserved(partition, "node %q has not loaded it", node)
}

// Expired is the error of a handle whose value a node has dropped.
func Expired(node string) error {
	return sqlerr.New(sqlerr.SystemError, "node %q has given up this transaction, having heard nothing of it for too long", node)
}

package archive

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"lacuna/archive/internal/block"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// spread is the part of a node's snapshot that finds readings. The first read of a partition has
// its owner pin a state, which all later reads use; or finds it unserved, which it then stays.
// So a reading that arrives under a query is either in its rows or in its gaps.
type spread struct {
	member *member
	// planned is how far the snapshot has the catalog's log.
	planned uint64
	// writes are those of the snapshot's transaction.
	writes writes

	mu      sync.Mutex // guards the fields below
	homes   []*home
	pending []pendingStream
	answers answers
}

// home is where some partitions are read.
type home struct {
	node string
	// why is set if they are not served.
	why *sqlerr.Error
	// here is set if this node serves them, and else pin.
	here *pin
	pin  *handle
	// account and commit tell whether two pins are of the same state.
	account, commit uint64
	tallies         sync.Map
}

// pin is a state, as a transaction sees it, and the partitions that may be read from it.
type pin struct {
	state      *state
	partitions []int
}

func (a *Archive) spreadSnapshot(s *state, w writes) *snap {
	snapshot := a.snapshotOf(s)
	if a.member != nil {
		snapshot.commit = uint64(newVersion())
		snapshot.spread.Store(&spread{member: a.member, planned: w.plannedUnder(cmp.Or(s.under, s)), writes: w})
	}
	return snapshot
}

// Spread reports whether the snapshot's readings lie on several nodes.
func (s *snap) Spread() bool { return s.spread.Load() != nil }

// Pin fixes what the snapshot holds of every partition now, rather than when each is first read.
func (s *snap) Pin() {
	if p := s.spread.Load(); p != nil {
		p.allHomes()
	}
}

// Tolerant returns the same snapshot, but with no error for a channel that is not served:
// such a channel has no readings, and one gap of unknown size wherever it is asked for gaps.
func (s *snap) Tolerant() *snap {
	if !s.Spread() || s.tolerant {
		return s
	}
	return s.variant(s.data.Load(), true)
}

func (s *snap) variant(data *state, tolerant bool) *snap {
	v := &snap{archive: s.archive, commit: s.commit, catalog: s.catalog, leases: s.leases, entries: s.entries, tolerant: tolerant}
	v.data.Store(data)
	v.spread.Store(s.spread.Load())
	return v
}

// Unserved says why a channel can't be read, or returns nil.
func (s *snap) Unserved(stream *catalog.Relation, channel ChannelID) *sqlerr.Error {
	p, c := s.spread.Load(), s.peek(stream)
	if p == nil || c == nil {
		return nil
	}
	key, _ := c.def.registry.key(channel)
	return p.homeOf(stream.ID, Channel{channel, key}).why
}

func (p *spread) homeOf(stream catalog.ID, channel Channel) *home {
	return p.homesOf([]int{partitionOf(stream, channel.Key, len(p.member.tending))})[0]
}

func (p *spread) allHomes() []*home {
	all := make([]int, len(p.member.tending))
	for partition := range all {
		all[partition] = partition
	}
	return p.homesOf(all)
}

// homesOf returns the home of each partition, pinning those that have none.
func (p *spread) homesOf(partitions []int) []*home {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.homes == nil {
		p.homes = make([]*home, len(p.member.tending))
	}
	if slices.ContainsFunc(partitions, func(partition int) bool { return p.homes[partition] == nil }) {
		p.settle(partitions)
	}
	homes := make([]*home, len(partitions))
	for i, partition := range partitions {
		homes[i] = p.homes[partition]
	}
	return homes
}

// settle follows partitions for as long as they are changing hands.
func (p *spread) settle(partitions []int) {
	m := p.member
	for deadline := time.Now().Add(patience); ; {
		roster := m.archive.Roster()
		absent := p.pinOwners(roster, partitions)
		if len(absent) > 0 && m.sync(m.ctx) == nil && m.archive.Roster() != roster && time.Now().Before(deadline) {
			continue
		}
		for _, a := range absent {
			p.homes[a.partition] = &home{node: roster.Owners[a.partition].Node, why: a.why}
		}
		return
	}
}

// pinOwners has each node that is needed pin all that it owns, and returns what is missing.
func (p *spread) pinOwners(roster *Roster, needed []int) []absence {
	var owners []heldStep
	for _, partition := range needed {
		if p.homes[partition] != nil {
			continue
		}
		if step := p.writes.destination(roster, partition); !slices.ContainsFunc(owners, func(o heldStep) bool { return o.instance == step.instance }) {
			owners = append(owners, step)
		}
	}
	var failure error
	if p.pending == nil {
		p.pending, failure = p.writes.pendingStreams()
	}
	wanted, homes, served := make([][]int, len(owners)), make([]*home, len(owners)), make([][]int, len(owners))
	for partition := range p.homes {
		instance := p.writes.destination(roster, partition).instance
		if i := slices.IndexFunc(owners, func(o heldStep) bool { return o.instance == instance }); i >= 0 && p.homes[partition] == nil {
			wanted[i] = append(wanted[i], partition)
		}
	}
	errs := inParallel(p.member.archive, owners, func(i int, owner heldStep) (err error) {
		if owner.instance != "" && failure == nil {
			homes[i], served[i], err = p.pinAt(owner, wanted[i])
		}
		return cmp.Or(failure, err)
	})
	var absent []absence
	for i, owner := range owners {
		for _, partition := range wanted[i] {
			why := loadingOwner(partition, owner.node)
			switch err := errs[i]; {
			case errors.Is(err, ErrUnreachable):
				why = silentOwner(partition, owner.node)
			case sqlerr.Is(err, sqlerr.SerializationFailure):
				why = sqlerr.From(err)
			case err != nil:
				why = unserved(partition, "node %q says: %v", owner.node, err)
			case owner.instance == "":
				why = unowned(partition, roster)
			case slices.Contains(served[i], partition):
				p.homes[partition] = homes[i]
				continue
			}
			absent = append(absent, absence{partition, why})
		}
	}
	return absent
}

func (p *spread) pinAt(owner heldStep, partitions []int) (h *home, served []int, err error) {
	m := p.member
	h = &home{node: owner.node}
	request := &message{op: opPin, caller: m.Instance, planned: p.planned, uses: owner.id, partitions: partitions, pending: p.pending}
	if owner.instance == m.Instance {
		if h.here, err = m.newPin(m.ctx, request); err != nil {
			return nil, nil, err
		}
		h.commit = h.here.state.commit
		return h, h.here.partitions, nil
	}
	h.pin = m.borrowed.newHandle(owner.instance)
	request.makes = h.pin.id
	err = m.call(m.ctx, owner.instance, request, func(frame []byte) error {
		in := block.Input{Data: frame}
		served, h.account, h.commit = readList(&in), uint64(in.Int()), uint64(in.Int())
		return in.Err()
	})
	return h, served, err
}

func (m *member) newPin(ctx context.Context, request *message) (*pin, error) {
	committed, served := m.served(ctx, request.partitions)
	s, base, _, err := m.stepOf(request, committed)
	if err != nil {
		return nil, err
	}
	for partition, term := range s.terms {
		if committed.place.partitions[partition].term != term {
			return nil, changedHands(partition)
		}
	}
	view, _ := s.writes.over(base, base.catalog)
	return &pin{view, served}, nil
}

func (m *member) servePin(ctx context.Context, request *message, reply func([]byte) error) error {
	p, err := m.newPin(ctx, request)
	if err != nil {
		return err
	}
	account := m.lent.put(request, loan{pin: p})
	return reply(appendInts(appendList(nil, p.partitions), int64(account), int64(p.state.commit)))
}

// sameNode reports whether one process holds both homes' pins.
func (h *home) sameNode(other *home) bool {
	if h.pin != nil && other.pin != nil {
		return h.pin.instance == other.pin.instance && h.account == other.account
	}
	return h.here != nil && other.here != nil
}

// request begins a message about a stream of a home's pin.
func (p *spread) request(what op, h *home, stream catalog.ID) *message {
	request := &message{op: what, planned: p.planned, stream: stream}
	if h.pin != nil {
		request.uses = h.pin.id
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pending := range p.pending {
		request.pending = append(request.pending, pendingStream{id: pending.id, emptied: pending.emptied})
	}
	return request
}

// read has a home, here or elsewhere, answer a request.
func (p *spread) read(ctx context.Context, h *home, what op, stream catalog.ID, body []byte, reply func([]byte) error) error {
	request := p.request(what, h, stream)
	if request.body = body; h.here != nil {
		return p.member.readPin(ctx, h.here, request, reply)
	}
	err := p.member.call(ctx, h.pin.instance, request, reply)
	runtime.KeepAlive(h)
	if errors.Is(err, ErrUnreachable) {
		return sqlerr.New(sqlerr.SystemError, "node %q stopped answering in the middle of the statement", h.node).WithHint("Try again.")
	}
	return err
}

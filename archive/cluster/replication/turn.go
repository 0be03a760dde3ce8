package replication

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"lacuna/archive/cluster/network"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/group"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// Turn is an owner's part in one round of commits that span logs. While it lasts nothing else
// changes the node's readings, so what it has staged can be applied whenever it is decided.
type Turn struct {
	replica *Replica
	// Caller and Round name the coordinator's instance, and its round.
	Caller string
	Round  uint64
	end    context.CancelFunc
	done   chan struct{}

	mu   sync.Mutex // guards the fields below
	over bool
	// writes and records are what has been prepared, at the position before. Hold covers writes.
	writes  mvcc.WriteSet
	records map[int][]byte
	before  *Position
	hold    *local.Hold
	// declares is whether the decision changes the declarations that the records were written for.
	declares bool
	// places are those of the appends that succeeded.
	places Places
}

// BeginTurn reports whether the node was busy with other writes. If so it returns no turn, unless it is told to wait.
// The turn lasts until End, or until watch returns.
func (r *Replica) BeginTurn(ctx context.Context, caller string, round uint64, waits bool, watch func(context.Context)) (_ *Turn, busy bool, _ error) {
	select {
	case r.writing <- struct{}{}:
	default:
		if busy = true; !waits {
			return nil, busy, nil
		} else if err := r.lockReadings(ctx); err != nil {
			return nil, busy, err
		}
	}
	lasting, end := context.WithCancel(r.Lifetime)
	t := &Turn{replica: r, Caller: caller, Round: round, end: end, done: make(chan struct{})}
	r.turn.Store(t)
	go func() {
		defer close(t.done)
		defer r.unlockReadings()
		defer end()
		err := r.Track(func() error {
			watch(lasting)
			return t.finish()
		})
		if err != nil && r.Lifetime.Err() == nil {
			r.Log.Warn().Err(err).Msg("could not finish a commit, and will claim its partitions again")
		}
	}()
	return t, busy, nil
}

// Turn returns the latest, which may be over, or nil.
func (r *Replica) Turn() *Turn { return r.turn.Load() }

// End has what was staged applied if it has been kept, and else made void.
func (t *Turn) End(ctx context.Context) error {
	t.end()
	select {
	case <-t.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Prepare makes the staged records of writes, which are changes to a held state of this turn.
func (t *Turn) Prepare(base *mvcc.State, writes mvcc.WriteSet, declares bool) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.over {
		return Expired(t.replica.Node)
	}
	next, _ := writes.Over(base) // names are the caller's concern
	t.writes, t.before, t.declares = writes, PositionOf(base), declares
	t.hold = t.replica.Local.Holds.New(local.Roots{Writes: writes.Relations})
	t.records, err = encodePartitions(base, next, stagedHeader(base))
	return err
}

// Stage appends the records that have been prepared.
func (t *Turn) Stage() (_ Places, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.replica
	if t.records == nil || t.places != nil {
		return nil, Expired(r.Node)
	}
	t.places = Places{}
	for partition, failure := range r.appendAll(t.before, t.records) {
		if failure == nil {
			t.places[uint32(partition)] = t.before.Partitions[partition].applied + 1
			continue
		}
		if mayHaveMoved(failure) {
			r.stopServing(partition)
		}
		switch {
		case errors.Is(failure, network.ErrOvertaken):
			failure = ChangedOwner(partition)
		case sqlerr.Is(failure, sqlerr.TransactionResolutionUnknown):
			failure = Unserved(partition, "NATS did not acknowledge a write to its log, so the commit was given up")
		}
		err = cmp.Or(err, failure)
	}
	return t.places, err
}

func (t *Turn) finish() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.over = true
	defer func() {
		t.hold.Release()
		t.hold, t.records, t.writes = nil, nil, mvcc.WriteSet{}
	}()
	if len(t.places) == 0 {
		return nil
	}
	r, partitions := t.replica, slices.Sorted(maps.Keys(t.places))
	for _, partition := range partitions {
		r.Partitions.locks[partition].Lock()
		defer r.Partitions.locks[partition].Unlock()
	}
	err := group.Guard(r.Log, t.conclude)
	for i := 0; err != nil && i < len(partitions); i++ {
		r.stopServing(int(partitions[i]))
	}
	return err
}

// conclude applies the decision. Merging the write set spares decoding the records, but only if the declarations are as they were.
func (t *Turn) conclude() error {
	r := t.replica
	if err := r.settle(r.Lifetime, t.places); err != nil {
		return err
	}
	s := r.Latest()
	decisions, verdicts := decisionsOf(s), map[int][]byte{}
	var keptBy uint64
	for place, record := range t.places {
		partition := int(place)
		if decisions[partition].record != record || PositionOf(s).Partitions[partition] != t.before.Partitions[partition] {
			return ChangedOwner(partition)
		}
		keptBy, verdicts[partition] = decisions[partition].verdict(), verdictRecord(decisions[partition])
	}
	if keptBy > 0 {
		r.Past.add(r.Local.Holds.Latest(), keptBy, t.writes)
	}
	if keptBy > 0 && !t.declares && r.Local.Update(func(u *local.Update) error { return t.merge(u, keptBy) }) == nil {
		return nil
	}
	for _, err := range r.appendAll(t.advance(t.before, 1, 0), verdicts) {
		if err != nil {
			return err
		}
	}
	return r.revise(false, func(all *drafts) error {
		for partition := range verdicts {
			in := block.Input{Data: t.records[partition]}
			in.Int()
			if err := all.replay(keptAt(keptBy, in.Data)); err != nil {
				return err
			}
		}
		all.state.Position = t.advance(PositionOf(all.state), 2, keptBy)
		return nil
	})
}

func (t *Turn) merge(u *local.Update, keptBy uint64) error {
	for id, c := range t.writes.Relations.All() {
		if now := u.Before.Content(catalog.ID(id)); now == nil || now.Def != c.Base.Def {
			return mvcc.ConcurrentChange(c.Base.Def.Relation)
		}
	}
	if err := u.Merge(t.writes, nil); err != nil {
		return err
	}
	u.Next.Position = t.advance(PositionOf(u.Before), 1, keptBy)
	return t.replica.publishReplicated(u)
}

// advance moves the turn's partitions on by some records.
func (t *Turn) advance(p *Position, records, keptBy uint64) *Position {
	for partition := range t.places {
		h := p.Partitions[partition]
		h.applied, h.lastKept = h.applied+records, max(h.lastKept, keptBy)
		p = p.with(int(partition), h)
	}
	return p
}

// stopServing leaves a partition to be claimed again, which applies whatever its log has.
func (r *Replica) stopServing(partition int) {
	_ = r.Local.Update(func(u *local.Update) error { // it never fails
		h := PositionOf(u.Before).Partitions[partition]
		h.Term = 0
		u.Reposition(PositionOf(u.Before).with(partition, h))
		return nil
	})
}

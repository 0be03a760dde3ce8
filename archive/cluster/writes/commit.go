package writes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"lacuna/archive"
	"lacuna/archive/cluster/network"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/group"
	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// cancelGrace is how long a commit is waited for after a cancel, so that a healthy one is not left in doubt.
const cancelGrace = 500 * time.Millisecond

// commit is a transaction on its way to the logs. It runs on a goroutine of its own: once it has
// begun to write it goes on to the end, so that a cancel never leaves it stored in part.
type commit struct {
	*Txn
	// mu is held while a check runs, since checks belong to the caller, and guards writing.
	mu      sync.Mutex
	writing bool
	// awaited ends when the caller gives up.
	awaited context.Context
}

func (t *Txn) Commit(ctx context.Context) error {
	if w := t.Writes(); w.Empty() && len(t.participants) == 0 {
		defer t.Rollback()
		return t.Txn.Commit(ctx)
	}
	awaited, giveUp := context.WithCancelCause(t.node.Lifetime)
	defer giveUp(nil)
	c, done := &commit{Txn: new(*t), awaited: awaited}, make(chan error, 1)
	*t = *Begin(t.node)
	t.Rollback()
	go func() {
		done <- c.node.Track(func() error {
			defer c.Rollback()
			return c.run()
		})
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(cancelGrace):
	}
	giveUp(context.Cause(ctx))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writing {
		return replication.InDoubt("the commit was canceled while it waited for the cluster, so the write may or may not be stored")
	}
	return sqlerr.From(context.Cause(ctx))
}

// ifAwaited runs an action unless the caller has given up.
func (c *commit) ifAwaited(action func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := context.Cause(c.awaited); err != nil {
		return err
	}
	return action()
}

// run commits the catalog's part first, so that a channel is known to all before any of its
// readings is; but a RENEW last, since it vouches for them. If there are several parts, each
// owner first prepares: it says whether it would agree.
func (c *commit) run() error {
	own, owners := c.Writes(), c.participants
	if checks := own; len(own.Checks) > 0 {
		own.Checks = []func(archive.Snapshot) error{func(s archive.Snapshot) error { return c.ifAwaited(func() error { return checks.Check(s) }) }}
	}
	if err := c.takeRoom(own); err != nil {
		return err
	}
	var renewals mvcc.WriteSet
	if len(owners) > 0 {
		// An owner that had not heard of a TRUNCATE would acknowledge readings that are void.
		if err := c.node.Sync(c.awaited); err != nil {
			return err
		}
		if renews(own) {
			renewals.Leases, own.Leases = own.Leases, renewals.Leases
		}
	}
	pending, err := replication.PendingStreams(own)
	if err == nil && len(owners) > 0 && (len(owners) > 1 || !own.Empty()) {
		err = c.prepare(replication.PlannedUnder(own, c.Seen()), pending)
	}
	if err != nil {
		return err
	}
	var number uint64
	if err = c.ifAwaited(func() error { c.writing = true; return nil }); err == nil && !own.Empty() {
		number, err = c.commitCatalog(own)
	}
	if err != nil {
		c.unlock(owners)
		return err
	}
	outcomes := c.send(owners, &rpc.Request{Body: &rpc.Request_Commit{Commit: c.updates}, Planned: number, Pending: pending})
	if !renewals.Empty() && cmp.Or(outcomes...) == nil {
		outcomes = append(outcomes, c.node.Commit(&replication.Commit{Writes: renewals}))
	}
	if changesCatalog(own) {
		outcomes = append(outcomes, nil)
	}
	return replication.OutcomeOf(outcomes)
}

// takeRoom is asked here and not by each owner, so that a commit is refused whole.
func (c *commit) takeRoom(own mvcc.WriteSet) error {
	bytes, adds := c.sent, c.adds && len(c.participants) > 0
	for _, change := range own.Relations.All() {
		if !change.KeysOnly && change.Mine != nil {
			bytes, adds = bytes+change.Volume, adds || change.Adds
		}
	}
	return c.node.TakeRoom(c.awaited, bytes, adds)
}

// prepare asks each owner whether it would agree. An update on several takes their locks, in a fixed order.
func (c *commit) prepare(planned uint64, pending []*rpc.PendingStream) error {
	locks := c.updates && len(c.participants) > 1
	request := &rpc.Request{Body: &rpc.Request_Prepare{Prepare: locks}, Planned: planned, Pending: pending}
	if !locks {
		return cmp.Or(c.send(c.participants, request)...)
	}
	owners := slices.SortedFunc(slices.Values(c.participants), func(a, b replication.Participant) int { return cmp.Compare(a.Instance, b.Instance) })
	for i := range owners {
		if err := c.send(owners[i:i+1], request)[0]; err != nil {
			c.unlock(owners[:i])
			return err
		}
	}
	return nil
}

// unlock gives up update locks. One that it can't reach expires.
func (c *commit) unlock(owners replication.Participants) {
	if c.updates {
		c.send(owners, &rpc.Request{Body: &rpc.Request_Unlock{}})
	}
}

func (c *commit) send(owners replication.Participants, common *rpc.Request) []error {
	_, commits := common.Body.(*rpc.Request_Commit)
	return group.Parallel(c.node.Log, owners, func(_ int, owner replication.Participant) error {
		request := &rpc.Request{Body: common.Body, Planned: common.Planned, Pending: common.Pending, Handle: owner.ID}
		err := c.node.Call(c.node.Lifetime, owner.Instance, request, rpc.Discard)
		_, told := errors.AsType[*sqlerr.Error](err)
		switch unreachable := errors.Is(err, network.ErrUnreachable); {
		case commits && err != nil && (unreachable || !told || c.node.Lifetime.Err() != nil):
			return replication.InDoubt("node %q stopped answering while it was committing, so the write may or may not be stored", owner.Node)
		case unreachable:
			return replication.SilentOwner(owner.Partitions[0], owner.Node)
		}
		return err
	})
}

// commitCatalog commits what goes in the catalog's log, and returns the record's number. A stream that is given
// a new constraint has its writes paused everywhere, from before its readings are checked until the constraint holds.
func (c *commit) commitCatalog(own mvcc.WriteSet) (number uint64, err error) {
	n := c.node
	var paused []*catalog.Relation
	mark := mvcc.EncodeInts(time.Now().UnixMicro(), n.Local.Env.Numbering.Offset, int64(mvcc.NewVersion()))
	defer func() {
		// A pause may be in the log unacknowledged. If any of this fails, those who wait will end it.
		if err == nil || len(paused) == 0 || n.Sync(n.Lifetime) != nil {
			return
		}
		for _, stream := range paused {
			_ = resume(n.Lifetime, n.Replica, stream.ID, func(entry []byte) bool { return slices.Equal(entry, mark) })
		}
	}()
	for id, change := range own.Relations.All() {
		mustBeEmpty := slices.Contains(c.mustBeEmpty, catalog.ID(id))
		if !change.KeysOnly || change.Base == nil || !mustBeEmpty && (change.Base.Def.Registry != change.Mine.Def.Registry || change.Base.Def.PassesTo(change.Mine.Def)) {
			continue
		}
		if !mustBeEmpty && slices.Contains(c.rewritten, catalog.ID(id)) {
			return 0, rewritesAndNarrows(change.Mine.Def.Relation)
		}
		key := replication.PauseKey(catalog.ID(id))
		paused = append(paused, change.Base.Def.Relation)
		if err := n.Update(n.Lifetime, key, func(*mvcc.State) ([]byte, error) { return mark, nil }); err != nil {
			return 0, sqlerr.New(sqlerr.SystemError, "could not pause the writes to %q: %s", change.Mine.Def.Relation.Name, sqlerr.From(err).Message)
		}
		own.Entries, own.Expected = mvcc.With(own.Entries, key, nil), mvcc.With(own.Expected, key, mark)
	}
	if len(paused) > 0 {
		if err := c.checkPaused(paused, own); err != nil {
			return 0, err
		}
	}
	record := &replication.Commit{Writes: own}
	err = n.Commit(record)
	return record.Number, err
}

func rewritesAndNarrows(stream *catalog.Relation) error {
	return sqlerr.Unsupported("in a cluster, changing the readings of %q together with its types, constraints or generated columns", stream.Name).
		WithHint("Commit the one before the other.")
}

// checkPaused runs the commit's checks on all the readings. An owner that gives a pin has seen the pause.
func (c *commit) checkPaused(paused []*catalog.Relation, own mvcc.WriteSet) error {
	committed := c.node.Snapshot(c.awaited)
	defer committed.Release()
	for _, stream := range paused {
		count, err := committed.Count(stream)
		switch {
		case err != nil:
			return err
		case count == 0 || !slices.Contains(c.mustBeEmpty, stream.ID):
		case slices.Contains(c.rewritten, stream.ID):
			return rewritesAndNarrows(stream)
		default:
			return mvcc.ConcurrentChange(stream)
		}
	}
	// The transaction itself stays as it is, since its hold covers the write set that is being committed.
	later := Txn{Txn: c.node.Local.Resume(c.Seen(), c.Writes()), node: c.node, remote: c.remote}
	defer later.Txn.Rollback()
	final := later.Snapshot(c.awaited)
	defer final.Release()
	return own.Check(final)
}

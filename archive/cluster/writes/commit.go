package writes

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"lacuna/archive"
	"lacuna/archive/cluster/network"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// cancelGrace is how long a commit is waited for after a cancel, so that a healthy one is not left in doubt.
const cancelGrace = 500 * time.Millisecond

// commit is a transaction on its way to the logs. It runs on a goroutine of its own, so that a cancel need not wait for them.
type commit struct {
	*Txn
	// own is what goes in the catalog's log. Pending is what that declares of streams, and planned is replication.PlannedUnder.
	own     mvcc.WriteSet
	pending []*rpc.PendingStream
	planned uint64
	// bundle is set if its readings are unchecked, and tallies is then what the owners made of them.
	bundle  *rpc.Bundle
	tallies []*rpc.Tally
	// mu is held while a check runs, since checks belong to the caller, and guards writing.
	mu      sync.Mutex
	writing bool
	// awaited ends when the caller gives up.
	awaited context.Context
}

func (t *Txn) Commit(ctx context.Context) error {
	if err := t.settleDeferred(ctx); err != nil {
		t.Rollback()
		return err
	}
	if w := t.Writes(); w.Empty() && len(t.participants)+len(t.deferred) == 0 {
		t.amendCounts(nil)
		defer t.Rollback()
		return t.Txn.Commit(ctx)
	}
	awaited, giveUp := context.WithCancelCause(t.node.Lifetime)
	defer giveUp(nil)
	c, done := &commit{Txn: new(*t), own: t.Writes(), awaited: awaited}, make(chan error, 1)
	counts := t.amendment
	*t = *Begin(t.node)
	t.Rollback()
	go func() {
		done <- c.node.Track(func() error {
			defer c.Rollback()
			return c.run()
		})
	}()
	ended := func(err error) error {
		if err == nil {
			counts.amendCounts(c.tallies)
		}
		return err
	}
	select {
	case err := <-done:
		return ended(err)
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return ended(err)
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

// beginWriting comes just before the append that makes the commit hold. Until then, a cancel is sure to leave nothing.
func (c *commit) beginWriting() error {
	return c.ifAwaited(func() error { c.writing = true; return nil })
}

func (c *commit) run() error {
	if checks := c.own; len(checks.Checks) > 0 {
		c.own.Checks = []func(archive.Snapshot) error{func(s archive.Snapshot) error { return c.ifAwaited(func() error { return checks.Check(s) }) }}
	}
	if err := c.takeRoom(c.own); len(c.deferred) > 0 && sqlerr.Is(err, sqlerr.DiskFull) {
		return errUnchecked() // they may be repeats, which need no room
	} else if err != nil {
		return err
	}
	if len(c.deferred) > 0 {
		return c.commitDeferred()
	}
	if len(c.partitions) == 1 && c.own.Empty() {
		return c.commitAt(c.participants[0])
	}
	return c.withPauses(func() error {
		if len(c.participants) > 0 {
			return c.commitInRound()
		}
		if err := c.beginWriting(); err != nil {
			return err
		}
		return c.node.Commit(&replication.Commit{Writes: c.own})
	})
}

// takeRoom is asked here and not by each owner, so that a commit is refused whole.
func (c *commit) takeRoom(own mvcc.WriteSet) error {
	bytes, adds := c.sent, c.adds && len(c.participants)+len(c.deferred) > 0
	for _, change := range own.Relations.All() {
		if !change.KeysOnly && change.Mine != nil {
			bytes, adds = bytes+change.Volume, adds || change.Adds
		}
	}
	return c.node.TakeRoom(c.awaited, bytes, adds)
}

// commitAt is for a commit that needs only one partition's log.
func (c *commit) commitAt(owner replication.Participant) error {
	// An owner that had not heard of a TRUNCATE would acknowledge readings that are void.
	if err := c.node.Sync(c.awaited); err != nil {
		return err
	}
	if err := c.beginWriting(); err != nil {
		return err
	}
	return c.node.entrust(owner, &rpc.Request{Body: &rpc.Request_Commit{}, Handle: owner.ID}, rpc.Discard)
}

// entrust has an owner make a commit, whose outcome only its answer can tell.
func (n *Coordinator) entrust(owner replication.Participant, request *rpc.Request, reply rpc.Sink) error {
	err := n.Call(n.Lifetime, owner.Instance, request, reply)
	switch _, told := errors.AsType[*sqlerr.Error](err); {
	case errors.Is(err, network.ErrUnsent) && request.GetForward() != nil:
		return errUnchecked()
	case err != nil && (errors.Is(err, network.ErrUnreachable) || !told || n.Lifetime.Err() != nil):
		return replication.InDoubt("node %q stopped answering while it was committing, so the write may or may not be stored", owner.Node)
	}
	return err
}

func (c *commit) commitInRound() (err error) {
	c.planned = replication.PlannedUnder(c.own, c.Seen())
	if c.pending, err = replication.PendingStreams(c.own); err != nil {
		return err
	}
	for {
		if err := c.node.waiting.Submit(context.Background(), c); !errors.Is(err, replication.ErrPaused) {
			return err
		}
		others := slices.DeleteFunc(slices.Clone(c.streams), func(stream catalog.ID) bool { return c.own.Expected[replication.PauseKey(stream)] != nil })
		if err := awaitResumption(c.awaited, c.node.Replica, others); err != nil {
			return err
		}
	}
}

// withPauses runs the commit. A stream that is given a new constraint has its writes
// paused everywhere, from before its readings are checked until the constraint holds.
func (c *commit) withPauses(commit func() error) (err error) {
	n, own := c.node, &c.own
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
			return rewritesAndNarrows(change.Mine.Def.Relation)
		}
		key := replication.PauseKey(catalog.ID(id))
		paused = append(paused, change.Base.Def.Relation)
		if err := n.Update(n.Lifetime, key, func(*mvcc.State) ([]byte, error) { return mark, nil }); err != nil {
			return sqlerr.New(sqlerr.SystemError, "could not pause the writes to %q: %s", change.Mine.Def.Relation.Name, sqlerr.From(err).Message)
		}
		own.Entries, own.Expected = mvcc.With(own.Entries, key, nil), mvcc.With(own.Expected, key, mark)
	}
	if len(paused) > 0 {
		if err := c.checkPaused(paused, *own); err != nil {
			return err
		}
	}
	return commit()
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

package replication

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"lacuna/archive/cluster/network"
	"lacuna/archive/internal/group"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// A node commits as a single server does, but between merging a batch and publishing it the
// batch's effect is appended to the cluster's logs, each of which must end where this node
// thinks it does. So nothing is visible before it is replicated, and of two nodes that both
// think that they may write, one fails. That suits a commit that needs one log; decision.go has the others.

// Commit is a write set on its way to the logs.
type Commit struct {
	Writes mvcc.WriteSet
	// Terms is set for readings, which must all be in one partition. It has the term in which that was written.
	Terms map[int]uint64
}

// Commit waits until a write set, which the caller holds, is replicated or refused.
func (r *Replica) Commit(c *Commit) error {
	if c.Terms != nil {
		return r.readings.Submit(context.Background(), c)
	}
	return r.commits.Submit(context.Background(), c)
}

// committer is a goroutine that commits.
type committer struct{ *Replica }

type batch = []*group.Request[*Commit]

func (r committer) commitCatalog(all batch) {
	err := r.appendCatalog(func(u *local.Update) error {
		for _, c := range all {
			// No node has all the readings, so the checks have been run on them already.
			c.Err = u.Merge(c.Value.Writes, (*mvcc.State).WithoutReadings)
		}
		return nil
	})
	for _, c := range all {
		c.Err = cmp.Or(c.Err, err)
	}
}

// appendCatalog has no owner to rely on: when another node gets in first, it makes the change again.
func (r *Replica) appendCatalog(change func(*local.Update) error) error {
	for attempt := 1; ; attempt++ {
		at := PositionOf(r.Latest()).Catalog
		err := r.Local.Update(func(u *local.Update) error { return r.tryCatalog(u, change) })
		if !errors.Is(err, network.ErrOvertaken) {
			return err
		}
		time.Sleep(rand.N(time.Duration(min(attempt, 8)) * time.Millisecond))
		if err := r.SyncTo(r.Lifetime, at+1); err != nil {
			return err
		}
	}
}

func (r *Replica) tryCatalog(u *local.Update, change func(*local.Update) error) error {
	if err := cmp.Or(r.Local.ReadOnly(), r.replaced(u.Before)); err != nil {
		return err
	}
	if err := change(u); err != nil || u.Next == u.Before {
		return err
	}
	position := *PositionOf(u.Before)
	position.Catalog++
	u.Next.Position = &position
	recordVersions(u.Before, u.Next, position.Catalog)
	record, err := encodeCatalog(u.Before, u.Next, r.Local.IDs.Last())
	if err == nil {
		err = r.Network.Append(r.Lifetime, network.CatalogLog, position.Catalog-1, record)
	}
	if err == nil {
		r.appended.Store(&appended{position.Catalog, record})
		r.publish(u)
	}
	return err
}

// publishReplicated lets the disk lag behind, unless the node's place in the cluster is at stake.
func (r *Replica) publishReplicated(u *local.Update) error {
	if !r.joined.Load() || r.RosterOf(u.Before) != r.RosterOf(u.Next) {
		return u.Publish()
	}
	return u.PublishReplicated()
}

// follow is Local.Revise for a change that the logs have.
func (r *Replica) follow(change func(next *mvcc.State, grown map[catalog.ID]mvcc.Growth) error) error {
	return r.Local.Update(func(u *local.Update) error {
		u.Next = new(*u.Before)
		u.Next.Commit++
		if err := change(u.Next, u.Grown); err != nil {
			return err
		}
		return r.publishReplicated(u)
	})
}

// publish stores what is replicated, and reports whether it could. If not, the commit holds all the same.
func (r *Replica) publish(u *local.Update) bool {
	err := r.publishReplicated(u)
	if err != nil {
		r.Log.Error().Err(err).Msg("a commit is in the cluster's log, but this node could not store it")
	}
	return err == nil
}

func (r *Replica) lockReadings(ctx context.Context) error {
	select {
	case r.writing <- struct{}{}:
		return nil
	case <-ctx.Done():
		return sqlerr.From(context.Cause(ctx))
	}
}

func (r *Replica) unlockReadings() { <-r.writing }

// changeReadings replicates a change, and returns what became of each partition's record.
func (r *Replica) changeReadings(ctx context.Context, change func(*local.Update) error) (outcomes map[int]error, err error) {
	if err := r.lockReadings(ctx); err != nil {
		return nil, err
	}
	defer r.unlockReadings()
	err = r.Local.Update(func(u *local.Update) (err error) {
		if err = change(u); err == nil {
			outcomes, err = r.replicate(u)
		}
		return err
	})
	return outcomes, err
}

func (r committer) commitReadings(all batch) {
	outcomes, err := r.changeReadings(r.Lifetime, func(u *local.Update) error {
		for _, c := range all {
			if c.Err = cmp.Or(r.CheckTerms(u.Next, c.Value.Terms), CheckPauses(u.Next, c.Value.Writes)); c.Err == nil {
				c.Err = u.Merge(c.Value.Writes, nil)
			}
		}
		return nil
	})
	for _, c := range all {
		for partition := range c.Value.Terms {
			c.Err = cmp.Or(c.Err, err, outcomes[partition])
		}
	}
}

// ErrPaused refuses readings while a new constraint is being checked against their stream.
var ErrPaused = sqlerr.New(sqlerr.LockNotAvailable, "the stream is being altered")

// PauseKey is the entry that is set while a stream's writes are paused.
func PauseKey(stream catalog.ID) string { return pausePrefix + mvcc.IDKey(stream) }

// CheckPauses refuses readings for a paused stream.
func CheckPauses(s *mvcc.State, w mvcc.WriteSet) error {
	for id := range w.Relations.All() {
		if s.Entries.Get(PauseKey(catalog.ID(id))) != nil {
			return ErrPaused
		}
	}
	return nil
}

// CheckTerms refuses readings for a partition that has changed hands since they were checked.
func (r *Replica) CheckTerms(s *mvcc.State, terms map[int]uint64) error {
	for partition, term := range terms {
		if !r.Serves(s, partition) || PositionOf(s).Partitions[partition].Term != term {
			return ChangedOwner(partition)
		}
	}
	return nil
}

// ChangedOwner is the error of a write to a partition that has changed hands.
func ChangedOwner(partition int) error {
	return mvcc.ConcurrentUpdate().WithDetail("Partition %d has passed to another node.", partition)
}

// replicate publishes an update of readings, and returns what became of each partition's record.
//
// If any record fails, nothing is published. The partitions whose logs may have moved on are
// then not served until they have been claimed again, which applies whatever did arrive.
func (r *Replica) replicate(u *local.Update) (map[int]error, error) {
	if err := r.Local.ReadOnly(); err != nil || u.Next == u.Before {
		return nil, err
	}
	records, err := encodePartitions(u.Before, u.Next, fenceRecord(u.Before))
	if err != nil {
		return nil, err
	}
	before := PositionOf(u.Before)
	next, doubtful, failed, outcomes := before, before, false, r.appendAll(before, records)
	for partition, err := range outcomes {
		h := before.Partitions[partition]
		if err == nil || mayHaveMoved(err) {
			doubtful = doubtful.with(partition, Progress{Whole: true, applied: h.applied})
		}
		h.applied++
		next, failed = next.with(partition, h), failed || err != nil
		if errors.Is(err, network.ErrOvertaken) {
			outcomes[partition] = ChangedOwner(partition)
		}
	}
	if u.Next.Position = next; failed || !r.publish(u) {
		u.Reposition(doubtful)
	}
	return outcomes, nil
}

// appendAll offers each partition's log its record, as the one after a position.
func (r *Replica) appendAll(after *Position, records map[int][]byte) map[int]error {
	partitions, outcomes := slices.Sorted(maps.Keys(records)), map[int]error{}
	for i, err := range group.Parallel(r.Log, partitions, func(_, partition int) error {
		return r.Network.Append(r.Lifetime, network.Log(partition), after.Partitions[partition].applied, records[partition])
	}) {
		outcomes[partitions[i]] = err
	}
	return outcomes
}

// mayHaveMoved reports whether a log may be longer than it was, though an append failed.
func mayHaveMoved(err error) bool {
	return errors.Is(err, network.ErrOvertaken) || sqlerr.Is(err, sqlerr.TransactionResolutionUnknown)
}

// ApplyRetention discards the old readings of the partitions that this node serves, unless that was done lately and force is false.
func (r *Replica) ApplyRetention(ctx context.Context, force bool) error {
	if !force && !r.Local.IsRetentionDue() {
		return nil
	}
	// Another node may have made a retention longer, and what is discarded can't come back.
	if force || r.Latest().Catalog.Tagged(catalog.Expiring) != nil {
		if err := r.Sync(ctx); err != nil {
			return err
		}
	}
	served := func(stream catalog.ID, key []types.Value) bool {
		return r.Serves(r.Latest(), r.PartitionOf(stream, key))
	}
	return r.Local.ApplyRetention(ctx, force, served, func(expire func(*local.Update) error) error {
		outcomes, err := r.changeReadings(ctx, expire)
		return cmp.Or(err, cmp.Or(slices.Collect(maps.Values(outcomes))...))
	})
}

// InDoubt is the error of a write that may or may not be stored.
func InDoubt(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.TransactionResolutionUnknown, format, args...).
		WithHint("Sending the same readings again is safe. Check before repeating an UPDATE.")
}

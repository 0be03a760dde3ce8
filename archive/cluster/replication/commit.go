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
// think that they may write, one fails.

// Commit is a write set on its way to the logs.
type Commit struct {
	Writes mvcc.WriteSet
	// Terms is set for readings, and has the term in which each of their partitions was written.
	Terms map[int]uint64
	// Number is set for anything else, once it is in the catalog's log, to that of its record.
	Number uint64
}

// Commit waits until a write set, which the caller holds, is replicated or refused.
func (r *Replica) Commit(c *Commit) error { return r.commits.Submit(context.Background(), c) }

// committer is the goroutine that commits.
type committer struct{ *Replica }

type batch = []*group.Request[*Commit]

func (r committer) commitBatch(all batch) {
	var readings, others batch
	for _, c := range all {
		if c.Value.Terms != nil {
			readings = append(readings, c)
		} else {
			others = append(others, c)
		}
	}
	if len(readings) > 0 {
		r.commitReadings(readings)
	}
	if len(others) > 0 {
		r.commitCatalog(others)
	}
}

// commitCatalog has no owner to rely on: when another node gets in first, it merges again.
func (r committer) commitCatalog(all batch) {
	for attempt := 1; ; attempt++ {
		at := PositionOf(r.Latest()).Catalog
		err := r.Local.Update(func(u *local.Update) error { return r.tryCatalog(u, all) })
		overtaken := errors.Is(err, network.ErrOvertaken)
		if overtaken {
			time.Sleep(rand.N(time.Duration(min(attempt, 8)) * time.Millisecond))
			err = r.SyncTo(r.Lifetime, at+1)
		}
		for _, c := range all {
			if overtaken || c.Err == nil {
				c.Err = err
			}
		}
		if !overtaken || err != nil {
			return
		}
	}
}

func (r committer) tryCatalog(u *local.Update, all batch) error {
	if err := cmp.Or(r.Local.ReadOnly(), r.replaced(u.Before)); err != nil {
		return err
	}
	for _, c := range all {
		// No node has all the readings, so the checks have been run on them already.
		c.Err = u.Merge(c.Value.Writes, (*mvcc.State).WithoutReadings)
	}
	if u.Next == u.Before {
		return nil
	}
	position := *PositionOf(u.Before)
	position.Catalog++
	u.Next.Position = &position
	recordVersions(u.Before, u.Next, position.Catalog)
	record, err := encodeCatalog(u.Before, u.Next, r.Local.IDs.Last())
	if err == nil {
		err = r.Network.Append(r.Lifetime, network.CatalogLog, position.Catalog-1, record)
	}
	if err != nil {
		return err
	}
	for _, c := range all {
		c.Value.Number = position.Catalog
	}
	r.publish(u)
	return nil
}

// publish stores what is replicated, and reports whether it could. If not, the commit holds all the same.
func (r committer) publish(u *local.Update) bool {
	err := u.Publish()
	if err != nil {
		r.Log.Error().Err(err).Msg("a commit is in the cluster's log, but this node could not store it")
	}
	return err == nil
}

func (r committer) commitReadings(all batch) {
	var outcomes map[int]error
	err := r.Local.Update(func(u *local.Update) (err error) {
		for _, c := range all {
			if c.Err = r.Admit(c.Value, u.Next); c.Err == nil {
				c.Err = u.Merge(c.Value.Writes, nil)
			}
		}
		outcomes, err = r.replicate(u)
		return err
	})
	for _, c := range all {
		var own []error
		for _, partition := range slices.Sorted(maps.Keys(c.Value.Terms)) {
			if outcome, written := outcomes[partition]; written {
				own = append(own, outcome)
			}
		}
		c.Err = cmp.Or(c.Err, err, OutcomeOf(own))
	}
}

// ErrPaused refuses readings while a new constraint is being checked against their stream.
var ErrPaused = sqlerr.New(sqlerr.LockNotAvailable, "the stream is being altered")

// PauseKey is the entry that is set while a stream's writes are paused.
func PauseKey(stream catalog.ID) string { return pausePrefix + mvcc.IDKey(stream) }

// Admit refuses readings for a paused stream, or for a partition that has changed hands since they were checked.
func (r *Replica) Admit(c *Commit, s *mvcc.State) error {
	for partition, term := range c.Terms {
		if !r.serves(s, partition) || PositionOf(s).Partitions[partition].Term != term {
			return ChangedOwner(partition)
		}
	}
	for id := range c.Writes.Relations.All() {
		if s.Entries[PauseKey(catalog.ID(id))] != nil {
			return ErrPaused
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
func (r committer) replicate(u *local.Update) (map[int]error, error) {
	records, err := encodePartitions(u.Before, u.Next)
	if err = cmp.Or(err, r.Local.ReadOnly()); err != nil || u.Next == u.Before {
		return nil, err
	}
	before, partitions := PositionOf(u.Before), slices.Sorted(maps.Keys(records))
	errs := group.Parallel(r.Log, partitions, func(_, partition int) error {
		return r.Network.Append(r.Lifetime, network.Log(partition), before.Partitions[partition].applied, records[partition])
	})
	next, doubtful, outcomes := before, before, map[int]error{}
	for i, partition := range partitions {
		h, err := before.Partitions[partition], errs[i]
		next = next.with(partition, Progress{Whole: true, applied: h.applied + 1, Term: h.Term})
		if err == nil || errors.Is(err, network.ErrOvertaken) || sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
			doubtful = doubtful.with(partition, Progress{Whole: true, applied: h.applied})
		}
		if outcomes[partition] = err; errors.Is(err, network.ErrOvertaken) {
			outcomes[partition] = ChangedOwner(partition)
		}
	}
	if u.Next.Position = next; cmp.Or(errs...) != nil || !r.publish(u) {
		u.Reposition(doubtful)
	}
	return outcomes, nil
}

// ApplyRetention discards the old readings of the partitions that this node serves, unless that was done lately and force is false.
func (r *Replica) ApplyRetention(ctx context.Context, force bool) error {
	// Another node may have made a retention longer, and what is discarded can't come back.
	if force || slices.ContainsFunc(r.Latest().Catalog.Relations, local.HasRetention) {
		if err := r.Sync(ctx); err != nil {
			return err
		}
	}
	served := func(stream catalog.ID, key []types.Value) bool {
		return r.serves(r.Latest(), r.PartitionOf(stream, key))
	}
	return r.Local.ApplyRetention(ctx, force, served, func(u *local.Update) error {
		outcomes, err := committer{r}.replicate(u)
		return cmp.Or(err, cmp.Or(slices.Collect(maps.Values(outcomes))...))
	})
}

// OutcomeOf makes one outcome of those of a commit's parts. A commit that holds in part must
// not look like one that failed, which may be tried again blindly.
func OutcomeOf(parts []error) error {
	failure := cmp.Or(parts...)
	if i := slices.IndexFunc(parts, func(err error) bool { return sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) }); i >= 0 {
		return parts[i]
	}
	if failure == nil || !slices.Contains(parts, nil) {
		return failure
	}
	cause := sqlerr.From(failure)
	return InDoubt("the write was committed in some partitions, and not in others").WithDetail("%s. %s", cause.Message, cause.Detail)
}

// InDoubt is the error of a write that may or may not be stored.
func InDoubt(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.TransactionResolutionUnknown, format, args...).
		WithHint("Sending the same readings again is safe. Check before repeating an UPDATE.")
}

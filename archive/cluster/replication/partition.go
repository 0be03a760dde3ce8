package replication

import (
	"context"
	"errors"
	"sync"

	"lacuna/archive/cluster/network"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// Status is what a node has applied of the logs.
type Status struct {
	// Catalog is the number of the last record of the catalog's log that it has applied.
	Catalog    uint64
	Partitions []PartitionStatus
	// Readings counts those that it stores, and Bytes is the size of its files.
	Readings, Bytes int64
}

// PartitionStatus is what a node has of a partition.
type PartitionStatus struct {
	// Applied is how far it has the log, if Held.
	Applied       uint64
	Held, Serving bool
}

// Status returns what this node has applied.
func (r *Replica) Status() Status {
	s := r.Latest()
	status := Status{Catalog: PositionOf(s).Catalog, Bytes: r.Local.FileBytes()}
	for partition := range PositionOf(s).Partitions {
		status.Partitions = append(status.Partitions, r.Partitions.StatusOf(partition))
	}
	for _, c := range s.Contents.All() {
		if c.Def.Stream != nil {
			status.Readings += c.Count
		}
	}
	return status
}

// Partitions loads, claims and drops a replica's partitions.
type Partitions struct {
	*Replica
	// locks has one for each partition, held while it is loaded, claimed or dropped.
	locks []sync.Mutex
}

// Count returns how many the cluster has.
func (r *Partitions) Count() int { return len(r.locks) }

// StatusOf returns what this node has of a partition.
func (r *Partitions) StatusOf(partition int) PartitionStatus {
	s := r.Latest()
	h := PositionOf(s).Partitions[partition]
	return PartitionStatus{h.applied, h.Whole || h.Partial, r.Serves(s, partition)}
}

// Fetch brings this node's copy of a partition up to where its log now ends, but for a record that is yet to be decided.
func (r *Partitions) Fetch(ctx context.Context, partition int) error {
	r.locks[partition].Lock()
	defer r.locks[partition].Unlock()
	_, err := r.fetch(ctx, partition, r.Sync)
	return err
}

// fetch applies the records that the node's catalog accounts for once sync has been called, and reports
// whether it stopped at one that is undecided. Besides sync, only loading an image moves the catalog on.
func (r *Partitions) fetch(ctx context.Context, partition int, sync func(context.Context) error) (undecided bool, err error) {
	if r.RosterOf(r.Latest()).Moving {
		return false, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "a single server's readings are still being moved into the cluster")
	}
	end, err := r.Network.End(ctx, network.Log(partition))
	if err == nil {
		err = sync(ctx)
	}
	for lastLoaded := (Progress{}); err == nil && !r.Serves(r.Latest(), partition); {
		h := PositionOf(r.Latest()).Partitions[partition]
		if h.Whole && h.applied >= end {
			break
		}
		var changes []change
		if err = network.ErrPurged; h.Whole {
			changes, undecided, err = r.readChanges(ctx, partition, h.applied)
		}
		switch {
		case errors.Is(err, network.ErrPurged) && h.Whole && h == lastLoaded:
			err = lostRecords(network.Log(partition), h.applied+1)
		case errors.Is(err, network.ErrPurged):
			err = r.loadImage(ctx, partition)
			lastLoaded = PositionOf(r.Latest()).Partitions[partition]
		case err == nil && len(changes) == 0:
			return undecided, nil
		case err == nil:
			err = r.replay(partition, h.applied, changes)
		}
	}
	return false, err
}

// readChanges reads at least two records if there are, since it may take the second to tell what became of the first.
func (r *Partitions) readChanges(ctx context.Context, partition int, after uint64) (changes []change, undecided bool, err error) {
	s := r.Latest()
	records, err := r.Network.Read(ctx, network.Log(partition), after)
	if changes, undecided = changesIn(s, partition, after, records); len(records) == 1 && len(changes) == 0 && !undecided {
		var more [][]byte
		more, err = r.Network.Read(ctx, network.Log(partition), after+1)
		changes, undecided = changesIn(s, partition, after, append(records, more...))
	}
	return changes, undecided, err
}

func (r *Partitions) replay(partition int, after uint64, changes []change) error {
	return r.reviseReadings(partition, Progress{Whole: true, applied: after + uint64(len(changes))}, false, func(all *drafts) error {
		for i, c := range changes {
			if err := all.replay(c); err != nil {
				return badRecord(network.Log(partition), after+uint64(i)+1, err)
			}
		}
		return nil
	})
}

// Claim starts serving a partition, if the roster gives it to this node.
//
// The roster is read after the log's end is. So a later owner has either not fenced the log
// yet, and will do so after this node, or is seen in the roster.
func (r *Partitions) Claim(ctx context.Context, partition int) error {
	r.locks[partition].Lock()
	defer r.locks[partition].Unlock()
	for overtaken := uint64(0); ; {
		undecided, err := r.fetch(ctx, partition, r.Sync)
		if err == nil {
			err = r.Sync(ctx)
		}
		if err != nil {
			return err
		}
		s := r.Latest()
		owner, h, last := r.RosterOf(s).Owners[partition], PositionOf(s).Partitions[partition], decisionsOf(s)[partition]
		if owner.Node != r.Node || r.Serves(s, partition) || r.replaced(s) != nil {
			return r.replaced(s)
		}
		if undecided {
			if err := r.settle(ctx, Places{uint32(partition): h.applied + 1}); err != nil {
				return err
			}
			continue
		}
		if overtaken > h.applied {
			return lostRecords(network.Log(partition), h.applied)
		}
		fence := fenceRecord(s)
		if last.record > 0 && last.record == h.applied {
			fence = verdictRecord(last)
		}
		if err := r.Network.Append(ctx, network.Log(partition), h.applied, fence); errors.Is(err, network.ErrOvertaken) {
			overtaken = h.applied + 1
			continue
		} else if err != nil {
			return err
		}
		serving := Progress{Whole: true, applied: h.applied + 1, Term: owner.Term, lastKept: last.lastKept}
		return r.reviseReadings(partition, serving, false, func(*drafts) error { return nil })
	}
}

// Drop discards this node's copy of a partition, unless it owns it.
func (r *Partitions) Drop(partition int) error {
	r.locks[partition].Lock()
	defer r.locks[partition].Unlock()
	if roster := r.Roster(); roster.Moving || roster.Owners[partition].Node == r.Node {
		return nil
	}
	return r.drop(partition)
}

// drop leaves each of a partition's channels with its key alone.
func (r *Partitions) drop(partition int) error {
	return r.reviseReadings(partition, Progress{}, true, func(all *drafts) error {
		for id, c := range all.state.Contents.All() {
			for channel, p := range c.Parts.All() {
				if c.Def.Stream != nil && !p.IsEmpty() && r.PartitionOf(catalog.ID(id), p.Channel.Key) == partition {
					all.of(catalog.ID(id), PositionOf(all.state).Catalog).Set(channel, series.Series{}, &mvcc.ChannelState{Key: p.Channel.Key})
				}
			}
		}
		return nil
	})
}

// Served returns the number of partitions, and of those that this node serves.
func (r *Partitions) Served() (all, served int) {
	for partition := range r.locks {
		if r.Serves(r.Latest(), partition) {
			served++
		}
	}
	return r.Count(), served
}

package rollup

import (
	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/exec"
)

// seen is a channel as a snapshot had it.
type seen struct {
	serial, last int64
	// unsettled is the first time that a roll-up has yet to store, or to store again.
	unsettled int64
}

// Hold says which readings of a stream its roll-ups can do without, of those before a cutoff.
//
// A bucket keeps all its readings for as long as one can still be written to it, and until it is stored.
func Hold(b *exec.Builder, stream *catalog.Relation, rollups []*plan.Rollup, cutoff int64) (archive.Hold, error) {
	channels, readers := map[string]*seen{}, []*Reader(nil)
	for _, channel := range b.Snapshot.Channels(stream) {
		outline, err := b.Snapshot.Outline(stream, channel.ID)
		if err != nil {
			return nil, err
		}
		if !outline.Unserved {
			channels[keyOf(channel.Key)] = &seen{serial: outline.Revisions.Serial, last: outline.Last, unsettled: allTime.until}
		}
	}
	before := cutoff
	for _, rollup := range rollups {
		r, err := NewReader(b, rollup)
		if err != nil {
			return nil, err
		}
		if err := r.noteUnsettled(b, channels); err != nil {
			return nil, err
		}
		// A roll-up on another needs readings only for the buckets that the other does not keep long enough.
		needed := min(r.grid.floor(cutoff), r.over)
		if r.OverTime {
			// A write can change the bucket before its own, whose first values come from the one before that.
			needed = r.grid.floor(r.grid.floor(needed-1) - 1)
		}
		if r.Source == nil || r.grid.floor(needed-1) < r.expiry(r.Source) {
			before = min(before, needed)
		}
		readers = append(readers, r)
	}
	touched := before
	for _, r := range readers {
		if touched = max(touched, r.grid.ceil(before)); r.Err() != nil {
			return nil, r.Err()
		}
	}
	return func(key []types.Value, now archive.Outline) int64 {
		then := channels[keyOf(key)]
		if then == nil || then.unsettled < before || now.Last != then.last && then.last < touched {
			return allTime.from
		}
		for _, revision := range now.Revisions.Since(then.serial) {
			if revision.From < touched {
				return allTime.from
			}
		}
		return before
	}, nil
}

func (r *Reader) noteUnsettled(b *exec.Builder, channels map[string]*seen) error {
	members, err := Channels(b, r.Rollup)
	if err != nil {
		return err
	}
	groups, err := r.Assess(members)
	for _, g := range groups {
		unsettled := allTime.from
		if !g.Unserved {
			unsettled = min(r.pending(g).start(), g.outdated)
		}
		for _, member := range g.Members {
			if channel := channels[keyOf(member.Key)]; channel != nil {
				channel.unsettled = min(channel.unsettled, unsettled)
			}
		}
	}
	return err
}

// Status describes a roll-up's store.
type Status struct {
	// Stored and Pending count buckets, the second roughly.
	Stored, Pending int64
}

// StatusOf assesses every group of a roll-up.
func StatusOf(b *exec.Builder, rollup *plan.Rollup) (status Status, _ error) {
	r, err := NewReader(b, rollup)
	if err != nil {
		return status, err
	}
	channels, err := Channels(b, rollup)
	if err != nil {
		return status, err
	}
	groups, err := r.Assess(channels)
	count := func(times spans) (buckets int64) {
		for _, s := range times {
			buckets += r.grid.count(span{s.from, s.until - r.grid.width/2})
		}
		return buckets
	}
	r.grid.count(span{r.over, r.over})
	for _, g := range groups {
		status.Stored, status.Pending = status.Stored+count(g.stored), status.Pending+count(r.pending(g))
	}
	return status, err
}

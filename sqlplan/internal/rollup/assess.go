package rollup

import (
	"math"
	"slices"

	"lacuna/archive"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Group is the channels that share the roll-up's key, and what holds of their stored buckets in one snapshot.
type Group struct {
	Key     []types.Value
	Members []archive.Channel
	// Unserved is whether a member is out of reach, in a snapshot that tolerates that.
	Unserved bool

	// channel is the store's, if saved is not empty. Saved is its progress as it was read.
	channel archive.Channel
	saved   string
	// progress lists what still holds, with the marks that were saved.
	progress
	// outlines and eras are the members', as they are now.
	outlines []archive.Outline
	eras     [][]era
	// slots is the buckets from the first slot to the last reading. Those before frozen cannot be computed again.
	slots  span
	frozen int64
	// expired is where the store's own retention leaves off.
	expired int64
	// void are stored buckets that today's declarations contradict, and unbounded those in which they contradict what is missing.
	void, unbounded spans
	// outdated is the first time of which the saved progress says what no longer holds.
	outdated int64
}

func keyOf(values []types.Value) string { return string(types.AppendKeys(nil, values)) }

// GroupKey returns the key of the group that a channel of the root stream is in.
func (l Layout) GroupKey(channel []types.Value) []types.Value {
	return lists.Map(l.RootKey, func(column int) types.Value { return channel[slices.Index(l.Root.Stream.Key, column)] })
}

func (l Layout) groupsOf(channels []archive.Channel) (groups []*Group, byKey map[string]*Group) {
	byKey = map[string]*Group{}
	for _, channel := range channels {
		key := l.GroupKey(channel.Key)
		g := byKey[keyOf(key)]
		if g == nil {
			g = &Group{Key: key}
			byKey[keyOf(key)], groups = g, append(groups, g)
		}
		g.Members = append(g.Members, channel)
	}
	return groups, byKey
}

// Assess returns the groups of some channels, which must hold each group whole.
func (r *Reader) Assess(channels []archive.Channel) ([]*Group, error) {
	groups, byKey := r.groupsOf(channels)
	spec := archive.ScanSpec{Columns: append(lists.Positions[int](r.Time()), r.progress()), From: progressTime, To: progressTime}
	for _, g := range groups {
		if channel, ok := r.snapshot.Channel(r.store, g.Key); ok {
			g.channel, spec.Channels = channel, append(spec.Channels, channel)
		}
	}
	var row []types.Value
	err := archive.ScanEach(r.snapshot, r.store, spec, func(batch *vector.Batch) error {
		for i := range batch.Len {
			row = batch.Row(i, row)
			byKey[keyOf(row[:r.Time()])].saved = row[r.Time()].Str()
		}
		return nil
	})
	for i := 0; i < len(groups) && err == nil; i++ {
		if err = r.assess(groups[i]); err == nil {
			err = r.Err()
		}
	}
	return groups, err
}

func (r *Reader) assess(g *Group) (err error) {
	if g.progress, err = decodeProgress(g.saved); err != nil {
		return err
	}
	first, last, discarded := allTime.until, allTime.from, allTime.from
	for _, member := range g.Members {
		outline, err := r.snapshot.Outline(r.Root, member.ID)
		if err != nil || outline.Unserved {
			g.Unserved = true
			return err
		}
		eras, err := r.erasOf(member.ID, outline.Eras)
		if err != nil {
			return err
		}
		g.outlines, g.eras = append(g.outlines, outline), append(g.eras, startingAt(eras, outline.First))
		lacking, err := r.lacksUntil(member.ID, outline)
		if err != nil {
			return err
		}
		first, last, discarded = min(first, outline.First), max(last, outline.Last), max(discarded, lacking)
	}
	g.slots, discarded = span{r.grid.floor(first), r.grid.ceil(last + 1)}, r.grid.ceil(discarded+1)
	if g.frozen, g.expired = discarded, r.expiry(r.Rollup); r.Source != nil {
		g.frozen = min(g.frozen, r.expiry(r.Source))
	}
	if g.outdated = allTime.until; g.saved == "" {
		return nil
	}
	own, err := r.snapshot.Outline(r.store, g.channel.ID)
	if err != nil {
		return err
	}
	g.expired = max(g.expired, r.grid.ceil(own.Discarded+1))
	kept := span{g.expired, allTime.until}
	g.stored, g.spoiled, g.loosened = g.stored.within(kept), g.spoiled.within(kept), g.loosened.within(kept)
	return r.dropStale(g)
}

// lacksUntil returns the last time whose bucket needs a reading that was discarded. Over time, a value holds until the next reading.
func (r *Reader) lacksUntil(channel archive.ChannelID, outline archive.Outline) (int64, error) {
	if !r.OverTime || outline.Discarded == -archive.Horizon {
		return outline.Discarded, nil
	}
	next, found, err := r.snapshot.KnownAfter(r.Root, channel, -1, outline.Discarded+1)
	if !found {
		return outline.Discarded, err
	}
	return next.Time, err
}

// expiry returns the first cut from which a roll-up's retention keeps its buckets.
func (r *Reader) expiry(rollup *plan.Rollup) int64 {
	retention := rollup.Relation.Continuous.Retention
	if retention == 0 {
		return allTime.from
	}
	// The store's times are not read in a zone, whatever the root's are.
	return r.grid.ceil(r.Env.StatementStart.UnixMicro() - retention.Microseconds())
}

// remark returns a group's progress with marks for its members as they are now.
func (r *Reader) remark(g *Group) (progress, error) {
	p := g.progress
	p.marks = make(map[string]mark, len(g.Members))
	for i, member := range g.Members {
		was, now := g.markOf(member), g.outlines[i]
		last, err := r.reach(member.ID, g.eras[i], span{now.Last, now.Last + 1})
		if err != nil {
			return p, err
		}
		m := mark{serial: now.Revisions.Serial, first: now.First, last: now.Last, reopens: last.from, eras: overlay(was.eras, g.eras[i], g.stored)}
		if m.known, err = r.lastKnown(member.ID, was, m); err != nil {
			return p, err
		}
		p.marks[keyOf(member.Key)] = m
	}
	for key, was := range g.vanished() {
		if eras := overlay(was.eras, []era{absent}, g.stored); len(eras) > 1 {
			p.marks[key] = emptyMark(eras)
		}
	}
	return p, nil
}

// pending returns the buckets that are over, and neither stored nor skipped.
func (r *Reader) pending(g *Group) spans {
	return spans{g.slots}.within(span{g.expired, r.over}).without(g.stored...).without(g.skipped...)
}

// decided returns the cut before which no bucket of a group can change by the clock alone.
// A silence that outlasts a heartbeat becomes a gap from its start, in buckets that were over long before.
func (r *Reader) decided(g *Group) int64 {
	cut := r.over
	for i, outline := range g.outlines {
		for _, e := range g.eras[i] {
			if patience := e.Patience(); patience > 0 {
				cut = min(cut, r.grid.floor(max(outline.Last+1, r.arrived()-patience)))
			}
		}
	}
	return cut
}

// arrived returns the time before which no reading is still within grace.
func (r *Reader) arrived() int64 {
	grace := schedule.Grace(r.Root.Stream, r.Root.Stream.Period+r.Root.Stream.Heartbeat)
	if stream := r.Root.Stream; stream.Period == 0 || stream.Producers.Len() > 0 {
		grace = schedule.Grace(stream, math.MaxInt64)
	}
	return r.Root.ToStored(r.Env.StatementStart.Add(-grace).UnixMicro())
}

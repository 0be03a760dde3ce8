package rollup

import (
	"math"
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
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

// distrust is how far from a reading that breaks a declaration it bounds no gap.
const distrust = types.MicrosPerDay

func keyOf(values []types.Value) string {
	var key []byte
	for _, v := range values {
		key = v.AppendKey(key)
	}
	return string(key)
}

// GroupKey returns the key of the group that a channel of the root stream is in.
func (l Layout) GroupKey(channel []types.Value) []types.Value {
	key := make([]types.Value, len(l.RootKey))
	for i, column := range l.RootKey {
		key[i] = channel[slices.Index(l.Root.Stream.Key, column)]
	}
	return key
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
	spec := archive.ScanSpec{From: progressTime, To: progressTime}
	for column := range r.Time() {
		spec.Columns = append(spec.Columns, column)
	}
	spec.Columns = append(spec.Columns, r.progress())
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
		g.outlines, g.eras = append(g.outlines, outline), append(g.eras, eras)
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
	g.stored, g.spoiled = g.stored.within(span{g.expired, allTime.until}), g.spoiled.within(span{g.expired, allTime.until})
	return r.dropStale(g, discarded)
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

// changes are the times at which a group's readings differ from its marks, and those that the differences reach.
type changes struct{ at, near spans }

// dropStale takes from a group's progress the buckets that have changed. Those that cannot be computed again stay, in doubt.
func (r *Reader) dropStale(g *Group, discarded int64) error {
	var c changes
	known := 0
	for i, member := range g.Members {
		was, ok := g.marks[keyOf(member.Key)]
		if !ok {
			c.at = c.at.with(span{g.outlines[i].First, allTime.until})
			continue
		}
		known++
		if err := r.noteChanges(&c, g, i, was, discarded); err != nil {
			return err
		}
	}
	if known < len(g.marks) {
		// A channel that only a producer had named is gone with it.
		for key, was := range g.marks {
			if !slices.ContainsFunc(g.Members, func(member archive.Channel) bool { return keyOf(member.Key) == key }) {
				c.at = c.at.with(span{was.first, allTime.until})
			}
		}
	}
	at := r.bucketsOf(c.at)
	stale, spoiled := r.bucketsOf(c.near).with(at...), at.within(span{allTime.from, g.frozen}).meet(g.stored).without(g.spoiled...)
	g.skipped = g.skipped.without(stale...)
	stale = stale.within(span{g.frozen, allTime.until}).meet(g.stored)
	g.stored, g.spoiled, g.outdated = g.stored.without(stale...), g.spoiled.with(spoiled...), min(stale.start(), spoiled.start())
	g.void, g.unbounded = r.bucketsOf(g.void).with(g.spoiled...).meet(g.stored), r.bucketsOf(g.unbounded).meet(g.stored)
	return nil
}

func (r *Reader) bucketsOf(times spans) (buckets spans) {
	for _, s := range times {
		buckets = append(buckets, r.grid.around(s))
	}
	return buckets.with()
}

// noteChanges adds those of one member. The times before discarded are the buckets that have lost readings to retention.
func (r *Reader) noteChanges(c *changes, g *Group, member int, was mark, discarded int64) error {
	channel, now, eras := g.Members[member].ID, g.outlines[member], g.eras[member]
	// redo are the times whose neighbours must be looked up, and recheck those at which a declaration may have been broken.
	var redo, recheck spans
	for _, revision := range now.Revisions.Since(was.serial) {
		if recheck = recheck.with(span{revision.From, revision.To + 1}); revision.To >= was.last {
			// The end may have moved back, and what was added after that is no revision.
			c.near = c.near.with(span{was.reopens, allTime.until})
		}
	}
	if now.First != was.first {
		recheck = recheck.with(span{min(now.First, was.first), min(max(now.First, was.first)+1, allTime.until)})
	}
	c.at = c.at.with(recheck...)
	for _, revision := range now.Revisions.Since(was.serial) {
		if r.OverTime && now.Discarded != -archive.Horizon {
			// Over time, the values of the buckets before a revision come from it too.
			near, err := r.reach(channel, eras, span{revision.From, revision.From + 1})
			if c.at = c.at.with(span{max(near.from, now.Discarded), revision.From}); err != nil {
				return err
			}
		}
	}
	if now.Last > was.last {
		c.near = c.near.with(span{was.reopens, allTime.until})
		if was.last+1 < g.frozen {
			next, _, err := r.snapshot.KnownAfter(r.Root, channel, -1, was.last+1)
			if c.at = c.at.with(span{max(next.Time, was.last+1), allTime.until}); err != nil {
				return err
			}
		}
		if broken, err := r.breaks(channel, eras, span{was.last, now.Last + 1}); err != nil {
			return err
		} else if broken {
			recheck = recheck.with(span{was.last, now.Last + 1})
		}
	}
	eachPair(was.eras, eras, func(during span, old, current era) {
		if !old.suits(current) {
			redo = redo.with(during.meet(span{discarded, allTime.until}))
		}
		if all, missing := old.contradicts(current); all {
			g.void = g.void.with(during.meet(span{max(now.First, g.slots.from), discarded}))
		} else if missing {
			g.unbounded = g.unbounded.with(during.meet(span{allTime.from, discarded}))
		}
	})
	for _, s := range recheck {
		if near, err := r.reach(channel, eras, s); err != nil {
			return err
		} else if redo = redo.with(s); r.isChecked(eras) {
			redo = redo.with(span{near.from - distrust, near.until + distrust}.meet(allTime))
		}
	}
	for _, s := range redo {
		near, err := r.reach(channel, eras, s)
		if c.near = c.near.with(near); err != nil {
			return err
		}
	}
	return nil
}

// isChecked reports whether a channel's own readings can break something that bounds its gaps.
func (r *Reader) isChecked(eras []era) bool {
	return slices.ContainsFunc(eras, func(e era) bool {
		for i, l := range e.limits {
			if checked := r.Plans.Limits[i]; l.rises > 0 || !math.IsInf(l.rate, 1) || l.low != checked.Low || l.high != checked.High {
				return true
			}
		}
		return false
	})
}

// breaks reports whether the readings in a span may break such a declaration.
func (r *Reader) breaks(channel archive.ChannelID, eras []era, during span) (bool, error) {
	for i := 0; i < len(r.Measures) && r.isChecked(eras); i++ {
		moved, err := r.snapshot.Motion(r.Root, channel, r.Measures[i], during.from, during.until-1)
		if err != nil || slices.ContainsFunc(eras, func(e era) bool {
			l := e.limits[i]
			return l.rises > 0 && moved.Falls || moved.Steepest > l.rate || !moved.Min.IsNull() &&
				(!r.Root.Columns[r.Measures[i]].Type.IsNumber() || moved.Min.AsFloat() < l.low || moved.Max.AsFloat() > l.high)
		}) {
			return true, err
		}
	}
	return false, nil
}

// reach widens a span to all that a change in it can alter. A gap is judged by the
// readings on either side and by those next to them, and bounded by the known values there.
func (r *Reader) reach(channel archive.ChannelID, eras []era, s span) (span, error) {
	const neighbours = 2
	if r.Root.Stream.Sequence >= 0 {
		resends := schedule.RepeatWindow(r.Root.Stream)
		s = span{s.from - resends, s.until + resends}.meet(allTime)
	}
	// Over time, a reading may be passed over for lack of any one measure.
	needs, wide := [][]int{{-1}}, s
	if r.OverTime {
		needs = append(needs, r.Measures)
	} else if r.isChecked(eras) {
		needs = slices.AppendSeq(needs, slices.Chunk(r.Measures, 1))
	}
	for _, columns := range needs {
		from, to := s.from, s.until-1
		for range neighbours {
			var err error
			if from, err = r.nearest(r.snapshot.KnownBefore, channel, columns, from-1, allTime.from); err != nil {
				return s, err
			}
			if to, err = r.nearest(r.snapshot.KnownAfter, channel, columns, to+1, allTime.until-1); err != nil {
				return s, err
			}
		}
		wide = span{min(wide.from, from), max(wide.until, to+1)}
	}
	return wide, nil
}

// finder is a snapshot's KnownBefore or KnownAfter.
type finder func(stream *catalog.Relation, channel archive.ChannelID, column int, at int64) (archive.Known, bool, error)

// nearest returns the time of the nearest reading in which all of some columns are known. If it finds none in a few steps, it returns none.
func (r *Reader) nearest(find finder, channel archive.ChannelID, columns []int, at, none int64) (int64, error) {
	const mostSteps = 64
	for step, agreed := 0, 0; agreed < len(columns); step++ {
		known, found, err := find(r.Root, channel, columns[step%len(columns)], at)
		if !found || step == mostSteps*len(columns) {
			return none, err
		}
		if agreed++; known.Time != at {
			at, agreed = known.Time, 1
		}
	}
	return at, nil
}

// remark returns a group's progress with marks for its members as they are now.
func (r *Reader) remark(g *Group) (progress, error) {
	p := g.progress
	p.marks = make(map[string]mark, len(g.Members))
	for i, member := range g.Members {
		now := g.outlines[i]
		last, err := r.reach(member.ID, g.eras[i], span{now.Last, now.Last + 1})
		if err != nil {
			return p, err
		}
		m := mark{serial: now.Revisions.Serial, first: now.First, last: now.Last, reopens: last.from, eras: g.eras[i]}
		if was, ok := g.marks[keyOf(member.Key)]; ok {
			m.eras = overlay(was.eras, m.eras, g.stored)
		}
		p.marks[keyOf(member.Key)] = m
	}
	return p, nil
}

// pending returns the buckets that are over, and neither stored nor skipped.
func (r *Reader) pending(g *Group) spans {
	return spans{g.slots}.within(span{g.expired, r.over}).without(g.stored...).without(g.skipped...)
}

// lastOver returns the cut before which no reading is still within grace.
func (r *Reader) lastOver() int64 {
	grace := schedule.Grace(r.Root.Stream, r.Root.Stream.Period+r.Root.Stream.Heartbeat)
	if stream := r.Root.Stream; stream.Period == 0 || len(stream.Producers) > 0 {
		grace = schedule.Grace(stream, math.MaxInt64)
	}
	return r.grid.floor(r.Root.ToStored(r.Env.StatementStart.Add(-grace).UnixMicro()))
}

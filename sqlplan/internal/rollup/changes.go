package rollup

import (
	"maps"
	"math"
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
)

// distrust is how far from a reading that breaks a declaration it bounds no gap.
const distrust = types.MicrosPerDay

// changes are the times at which a group's readings differ from its marks, and those that the differences reach.
// Loosened are the times in which they undo what bounded the missing values.
type changes struct{ at, near, loosened spans }

// dropStale takes from a group's progress the buckets that have changed. Those that cannot be computed again stay, in doubt.
func (r *Reader) dropStale(g *Group) error {
	var c changes
	for i, member := range g.Members {
		if err := r.noteChanges(&c, g, i, g.markOf(member)); err != nil {
			return err
		}
	}
	for _, was := range g.vanished() {
		c.near = c.near.with(g.compareEras(was.eras, []era{absent})...)
	}
	at, frozen := r.bucketsOf(c.at), g.stored.within(span{allTime.from, g.frozen})
	stale, spoiled, loosened := r.bucketsOf(c.near).with(at...), at.meet(frozen).without(g.spoiled...), r.bucketsOf(c.loosened).meet(frozen).without(g.loosened...)
	g.skipped = g.skipped.without(stale...)
	stale = stale.within(span{g.frozen, allTime.until}).meet(g.stored)
	g.stored, g.spoiled, g.loosened = g.stored.without(stale...), g.spoiled.with(spoiled...), g.loosened.with(loosened...)
	g.outdated = min(stale.start(), spoiled.start(), loosened.start())
	g.void, g.unbounded = r.bucketsOf(g.void).with(g.spoiled...).meet(g.stored), r.bucketsOf(g.unbounded).with(g.loosened...).meet(g.stored)
	return nil
}

// markOf returns a member's mark. One that has joined since was absent from every bucket.
func (g *Group) markOf(member archive.Channel) mark {
	if was, ok := g.marks[keyOf(member.Key)]; ok {
		return was
	}
	return emptyMark([]era{absent})
}

// vanished returns the marks of channels that only a producer had named, and that are gone with it.
func (g *Group) vanished() map[string]mark {
	gone := maps.Clone(g.marks)
	for _, member := range g.Members {
		delete(gone, keyOf(member.Key))
	}
	return gone
}

// compareEras puts in doubt the frozen times that a channel's eras now contradict, and returns the later ones to redo.
func (g *Group) compareEras(was, now []era) (redo spans) {
	eachPair(was, now, func(during span, old, current era) {
		if !old.suits(current) {
			redo = redo.with(during.meet(span{g.frozen, allTime.until}))
		}
		if all, missing := old.contradicts(current, during); all {
			g.void = g.void.with(during.meet(span{allTime.from, g.frozen}))
		} else if missing {
			g.unbounded = g.unbounded.with(during.meet(span{allTime.from, g.frozen}))
		}
	})
	return redo
}

func (r *Reader) bucketsOf(times spans) spans { return spans(lists.Map(times, r.grid.around)).with() }

// noteChanges adds those of one member.
func (r *Reader) noteChanges(c *changes, g *Group, member int, was mark) error {
	channel, now, eras := g.Members[member].ID, g.outlines[member], slices.Concat(g.eras[member], was.eras)
	// redo are the times whose neighbours must be looked up, and recheck those at which a declaration may have been broken.
	redo := g.compareEras(was.eras, g.eras[member])
	var recheck, near spans
	for _, revision := range now.Revisions.Since(was.serial) {
		if recheck = recheck.with(span{revision.From, revision.To + 1}); revision.To >= was.last {
			// The end may have moved back, and what was added after that is no revision.
			near = near.with(span{was.reopens, allTime.until})
		}
	}
	c.at = c.at.with(recheck...)
	for _, revised := range recheck {
		wide, err := r.reach(channel, eras, revised)
		if err != nil {
			return err
		}
		if r.OverTime && now.Discarded != -archive.Horizon {
			// Over time, the values of the buckets before a revision come from it too.
			c.at = c.at.with(span{max(wide.from, now.Discarded), revised.from})
		}
		if err := r.checkRevised(c, g, member, eras, revised, wide.from); err != nil {
			return err
		}
	}
	if now.Last > was.last {
		near = near.with(span{was.reopens, allTime.until})
		if was.last+1 < g.frozen {
			next, _, err := r.snapshot.KnownAfter(r.Root, channel, -1, was.last+1)
			if c.at = c.at.with(span{max(next.Time, was.last+1, now.First), allTime.until}); err != nil {
				return err
			}
		}
		if err := r.checkAppended(c, g, member, was, eras); err != nil {
			return err
		}
		if broken, err := r.breaks(channel, eras, span{was.last, now.Last + 1}); err != nil {
			return err
		} else if broken {
			recheck = recheck.with(span{was.last, now.Last + 1})
		}
	}
	for _, s := range recheck {
		if wide, err := r.reach(channel, eras, s); err != nil {
			return err
		} else if redo = redo.with(s); r.isChecked(eras) {
			redo = redo.with(span{wide.from - distrust, wide.until + distrust}.meet(allTime))
		}
	}
	for _, s := range redo {
		wide, err := r.reach(channel, eras, s)
		if near = near.with(wide); err != nil {
			return err
		}
	}
	// No change to a channel reaches the buckets that it was not in, and is not in now.
	c.near = c.near.with(near.within(span{min(firstOf(was.eras), now.First), allTime.until})...)
	return nil
}

// isChecked reports whether a channel's own readings can break something that bounds its gaps.
func (r *Reader) isChecked(eras []era) bool {
	for measure := range r.Measures {
		if r.checks(eras, measure) {
			return true
		}
	}
	return false
}

// checks is isChecked for one of Measures.
func (r *Reader) checks(eras []era, measure int) bool {
	return slices.ContainsFunc(eras, func(e era) bool {
		if e.isAbsent() {
			return false
		}
		l, checked := e.limits[measure], r.Plans.Limits[measure]
		return l.rises > 0 || !math.IsInf(l.rate, 1) || l.low != checked.Low || l.high != checked.High
	})
}

// isBroken reports whether a measure that has such a declaration may have broken it.
func (r *Reader) isBroken(eras []era, measure int, moved archive.Motion) bool {
	const rounding = 1 + 0x1p-48
	return slices.ContainsFunc(eras, func(e era) bool {
		if e.isAbsent() {
			return false
		}
		l := e.limits[measure]
		return l.rises > 0 && moved.Falls || !math.IsInf(l.rate, 1) && (moved.Steepest > l.rate*rounding || math.IsNaN(moved.Steepest)) || !moved.Min.IsNull() &&
			(!r.Root.Columns[r.Measures[measure]].Type.IsNumber() || moved.Min.AsFloat() < l.low || moved.Max.AsFloat() > l.high)
	})
}

// breaks reports whether the readings in a span may break such a declaration.
func (r *Reader) breaks(channel archive.ChannelID, eras []era, during span) (bool, error) {
	for i, column := range r.Measures {
		if !r.checks(eras, i) {
			continue
		}
		if moved, err := r.snapshot.Motion(r.Root, channel, column, during.from, during.until-1); err != nil || r.isBroken(eras, i, moved) {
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
	return r.reachStrays(channel, s, wide)
}

// reachStrays widens a span further if a NULL is near a change, since the values around that tell whether its row is stray.
func (r *Reader) reachStrays(channel archive.ChannelID, changed, wide span) (span, error) {
	status, err := r.snapshot.Status(r.Root, channel, changed.from)
	around := schedule.StrayReach * status.Period.Microseconds()
	wider := span{min(wide.from, changed.from-around), max(wide.until, changed.until+around)}.meet(allTime)
	if err != nil || r.grid.floor(wider.from) == r.grid.floor(wide.from) && r.grid.ceil(wider.until) == r.grid.ceil(wide.until) {
		return wide, err
	}
	near, err := r.snapshot.Summarize(r.Root, channel, wider.from, wider.until-1, r.Measures)
	if near.LacksValue() {
		return wider, err
	}
	return wide, err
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

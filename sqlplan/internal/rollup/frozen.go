package rollup

// A frozen bucket has lost readings to retention, and cannot be computed again. What it says of a gap still
// rests on the readings after it, so a change to those can contradict it.

import (
	"math"
	"slices"

	"lacuna/archive"
	"lacuna/internal/schedule"
)

// checkAppended notes the frozen buckets that the readings after a mark contradict.
func (r *Reader) checkAppended(c *changes, g *Group, member int, was mark, eras []era) error {
	channel, now := g.Members[member].ID, g.outlines[member]
	// A roll-up on another has nothing frozen of its own, but must follow the one below.
	near := max(g.frozen, now.Discarded) + distrust
	for i, column := range r.Measures {
		last := was.lastKnown(i)
		if last.at >= near || !r.checks(eras, i) {
			continue
		}
		next, found, err := r.snapshot.KnownAfter(r.Root, channel, column, last.at+1)
		if err != nil {
			return err
		} else if !found {
			continue
		}
		moved, err := r.snapshot.Motion(r.Root, channel, column, last.at+1, max(near, next.Time))
		if err != nil {
			return err
		}
		if last.at <= now.Discarded {
			// The archive no longer has this step. One from a value that is no number may have been anything.
			change := r.numberOf(i, next) - last.value
			moved.Falls = moved.Falls || change < 0 || math.IsNaN(change)
			moved.Steepest = max(moved.Steepest, math.Abs(change)/float64(next.Time-last.at))
		}
		if r.isBroken(eras, i, moved) {
			reached := span{last.at - distrust, allTime.until}
			c.loosened, c.near = c.loosened.with(reached), c.near.with(reached)
		}
	}
	return r.checkGaps(c, g, channel, max(was.last, now.First-1)+1)
}

// checkRevised notes the frozen buckets that a revision contradicts. Near is where its reach begins.
func (r *Reader) checkRevised(c *changes, g *Group, member int, eras []era, revised span, near int64) error {
	channel, now := g.Members[member].ID, g.outlines[member]
	for i, column := range r.Measures {
		if min(near, revised.from-distrust) >= g.frozen || !r.checks(eras, i) {
			continue
		}
		// What was lost since the value before it was bounded by a value that may have changed.
		before, found, err := r.snapshot.KnownBefore(r.Root, channel, column, revised.from-1)
		if err == nil && !found {
			before.Time, err = r.blankSince(g, now, revised.from)
		}
		if err != nil {
			return err
		}
		from := before.Time + 1
		moved, err := r.snapshot.Motion(r.Root, channel, column, revised.from, max(revised.from, min(revised.until-1, g.frozen+distrust)))
		if err != nil {
			return err
		}
		if r.isBroken(eras, i, moved) {
			from -= distrust
		}
		c.loosened = c.loosened.with(span{from, g.frozen})
	}
	return r.checkGaps(c, g, channel, max(near, now.Discarded+1))
}

// blankSince returns the earliest that a measure can last have been known, if the archive has no value of it before t.
func (r *Reader) blankSince(g *Group, member archive.Outline, t int64) (int64, error) {
	if member.Discarded == -archive.Horizon {
		return t, nil
	}
	stored, err := r.snapshot.Readings(r.store, g.channel.ID, allTime.from, min(member.Discarded, progressTime-1), []int{r.Time(), r.tally(Plain), r.tally(Low)})
	if err != nil {
		return 0, err
	}
	starts, received, whole, since := stored.Cols[0], stored.Cols[1], stored.Cols[2], member.Discarded
	for i := stored.Len - 1; i >= 0 && (received.Ints[i] == 0 || whole.Value(i).Int() < received.Ints[i]); i-- {
		since = starts.Ints[i] - 1
	}
	return since, nil
}

// checkGaps notes the frozen buckets that do not allow for a channel's gaps from some time on.
func (r *Reader) checkGaps(c *changes, g *Group, channel archive.ChannelID, from int64) error {
	if from >= g.frozen {
		return nil
	}
	due, err := r.snapshot.Due(r.Root, channel, schedule.Between(from, g.frozen-1))
	if err != nil {
		return err
	}
	for _, gap := range due.Gaps {
		if !slices.Contains([]schedule.Reason{schedule.ByPeriod, schedule.BySequence, schedule.ByHeartbeat, schedule.Restart, schedule.Outage}, gap.Reason) {
			continue
		}
		buckets := r.grid.around(span{max(gap.First, from), min(gap.Last+1, g.frozen)})
		stored, err := r.snapshot.Readings(r.store, g.channel.ID, buckets.from, buckets.until-1, []int{r.Time(), r.tally(Plain), r.tally(High)})
		if err != nil {
			return err
		}
		// The clock showed the same slots while they were a silence, unless the counter has found more.
		byClock := gap.Spaced() && (gap.Max == 1 || 10*(gap.TimeAt(1)-gap.TimeAt(0)) >= 9*gap.Period.Microseconds())
		var allowed spans
		for i, start := range stored.Cols[0].Ints {
			most := stored.Cols[2].Value(i)
			if most.IsNull() || byClock && most.Int() > stored.Cols[1].Ints[i] {
				allowed = append(allowed, span{start, r.grid.next(start)})
			}
		}
		if !byClock || gap.TimeAt(0) < g.frozen && !allowed.has(gap.TimeAt(0)) {
			c.at = c.at.with(spans{buckets}.meet(g.stored).without(allowed.with()...)...)
		}
	}
	return nil
}

// numberOf returns a known value of one of Measures, or NaN if it is no number.
func (r *Reader) numberOf(measure int, value archive.Known) float64 {
	if !r.Root.Columns[r.Measures[measure]].Type.IsNumber() {
		return math.NaN()
	}
	return value.Value.AsFloat()
}

// lastKnown returns each measure's last known value, if any has a declaration to check.
func (r *Reader) lastKnown(channel archive.ChannelID, was mark, now mark) (list []known, _ error) {
	for i := 0; i < len(r.Measures) && r.isChecked(now.eras); i++ {
		value, found, err := r.snapshot.KnownBefore(r.Root, channel, r.Measures[i], now.last)
		if err != nil {
			return nil, err
		}
		if list = append(list, known{at: allTime.until}); found {
			list[i] = known{value.Time, r.numberOf(i, value)}
		} else if len(was.known) > 0 {
			list[i] = was.known[i]
		}
	}
	return list, nil
}

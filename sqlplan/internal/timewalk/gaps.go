package timewalk

import (
	"lacuna/archive"
	"lacuna/internal/plan"
	"lacuna/nullsem"
	"lacuna/nullsem/timefold"
	"lacuna/sqlplan/internal/streamview"
)

// Where max_change gives each slot its own bounds, a gap of up to maxSlotBySlot may be told a slot at a time.
// The parts of a longer one grow with their distance from its ends. Slots of too vague a time are not told apart.
const (
	maxSlotBySlot = 1024
	partGrowth    = 16
	maxSlack      = 16
)

// nextEvent returns the time before which the readings that follow one have nothing among them.
func (w *walk) nextEvent(reading int64) int64 {
	next := timefold.Never
	if len(w.gaps) > 0 {
		next = w.gaps[0].First
	}
	if len(w.idle) > 0 {
		next = min(next, w.idle[0].From)
	}
	if reading < w.idleUntil {
		next = min(next, w.idleUntil)
	}
	return next
}

// hole tells the gaps and the idle times between the last reading and the next.
//
// Folds need the slots in order. A gap that has readings among its slots may have any of them between each
// two, and gaps whose slots may come in either order are taken as one.
func (w *walk) hole(next int64) error {
	var held archive.Gap
	var later []archive.Gap
	for len(w.gaps) > 0 && (w.gaps[0].First < next || w.gaps[0].Last <= next) {
		gap := w.gaps[0]
		w.gaps = w.gaps[1:]
		onReading := gap.First == gap.Last && (gap.First == w.reached || gap.First == next)
		if gap.First < w.reached && gap.Last <= w.reached {
			continue
		} else if gap.First < w.reached || gap.Last > next || onReading {
			if gap = gap.Loose(0, gap.Max); gap.Last > next || gap.First == next {
				later = append(later, gap)
				later[len(later)-1].First = next
			}
			gap.First, gap.Last = max(gap.First, w.reached), min(gap.Last, next)
		}
		if held.Max > 0 && gap.First <= held.Last && !follows(&held, &gap) {
			held = merged(held, gap)
			continue
		}
		if err := w.gap(held); err != nil {
			return err
		}
		held = gap
	}
	if len(later) > 0 {
		w.gaps = append(later, w.gaps...)
	}
	err := w.gap(held)
	w.tellIdle(next)
	return err
}

// follows reports whether two gaps are parts of one series of slots.
func follows(first, second *archive.Gap) bool {
	return first.Spaced() && second.Spaced() && first.Reason == second.Reason && first.TimeAt(first.Max-1) <= second.TimeAt(0)
}

func merged(a, b archive.Gap) archive.Gap {
	size := nullsem.Count{Min: a.Min, Max: a.Max}.Plus(nullsem.Count{Min: b.Min, Max: b.Max})
	both := a.Loose(size.Min, size.Max)
	if both.Last = max(a.Last, b.Last); streamview.WasRemoved(b.Reason) {
		both.Reason = b.Reason
	}
	return both
}

func (w *walk) tellIdle(upTo int64) {
	for ; len(w.idle) > 0 && w.idle[0].From <= upTo; w.idle = w.idle[1:] {
		w.idleUntil = w.idle[0].Until
		for _, fold := range w.folds {
			if fold != nil {
				fold.Idle(w.idle[0].From, w.idleUntil)
			}
		}
	}
}

func (w *walk) gap(gap archive.Gap) error {
	if gap.Max == 0 {
		return nil
	}
	tapers, err := w.Doubts.Enter(gap)
	if err != nil {
		return err
	}
	if !gap.Spaced() {
		return w.part(&gap, 0, gap.Max, false)
	}
	tapers = tapers && gap.Slack()/maxSlack <= gap.Period.Microseconds()
	if err := w.part(&gap, 0, gap.Min, tapers); err != nil {
		return err
	}
	return w.part(&gap, gap.Min, gap.Max, tapers)
}

// part tells slots [from, to) of a gap. If that is Spaced, they all must exist or none need.
func (w *walk) part(gap *archive.Gap, from, to int64, tapers bool) error {
	if from == to {
		return nil
	}
	part := *gap
	if gap.Spaced() {
		part = gap.Slice(from, to)
	}
	values, err := w.tracksOf(w.Doubts.Lost(part))
	if err != nil {
		return err
	}
	period := gap.Period.Microseconds()
	if tapers && to-from > 1 && !nullsem.AllExact(values) && part.Last+period >= w.start && part.First-period <= w.end &&
		(gap.Max <= maxSlotBySlot || to-from > min(from, gap.Max-to)/partGrowth) {
		middle := from + (to-from)/2
		if err := w.part(gap, from, middle, true); err != nil {
			return err
		}
		return w.part(gap, middle, to, true)
	}
	w.tellIdle(part.First)
	slots := slotsOf(&part)
	if part.First < part.Last && (part.First < w.idleUntil || len(w.idle) > 0 && w.idle[0].From <= part.Last) {
		slots.Timed = false
	}
	for i, fold := range w.folds {
		if fold != nil {
			w.unknown(i, slots, values[i])
		}
	}
	if part.Spaced() {
		part.First = part.TimeAt(0)
	}
	w.missing = min(w.missing, part.First)
	return nil
}

func slotsOf(gap *archive.Gap) timefold.Slots {
	slots := timefold.Slots{First: gap.First, Last: gap.Last, FirstBy: timefold.Never, LastFrom: gap.First, Likely: timefold.Never, Most: gap.Max}
	switch {
	case gap.Spaced():
		if slots.LastFrom = gap.EarliestAt(gap.Max - 1); gap.Min > 0 {
			slots.FirstBy, slots.Timed = gap.LatestAt(0), gap.Timed
		}
		if gap.Min > 0 || gap.Likely() > 0 {
			slots.Likely = gap.TimeAt(0)
		}
	case gap.Min > 0:
		slots.FirstBy, slots.Likely = gap.Last, gap.First+(gap.Last-gap.First)/(min(gap.Min, archive.Horizon)+1)
	}
	return slots
}

// unknown tells a track's fold of some slots.
func (w *walk) unknown(track int, slots timefold.Slots, value nullsem.Value) {
	slots.Value, slots.Shown = nullsem.Narrow(value, nullsem.True), value.Shown()
	if _, follows := w.folds[track].(timefold.Follower); follows {
		if slots.FirstBy == timefold.Never && slots.First == w.reached && w.stream.Keyed && w.stream.Sequence < 0 {
			// No two readings share a time, so the one that arrived is the value at its own.
			if slots.First, slots.LastFrom = w.reached+1, w.reached+1; slots.First > slots.Last {
				return
			}
		}
		slots.Rising = risesWith(w.tracks[track].expr, func(column plan.Column) bool {
			at := plan.Position(w.Scan.Output, column.ID)
			return at < 0 || w.Doubts.Rises(at)
		})
	}
	if slots.First == slots.Last {
		w.missing = min(w.missing, slots.First)
	}
	w.folds[track].Unknown(&slots)
}

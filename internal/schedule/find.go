package schedule

import (
	"cmp"
	"slices"
)

// Point is a reading's time, and its sequence number if it has one.
type Point struct{ Time, Number int64 }

// Compare orders points by time and then number, as a channel's readings are ordered.
func (p Point) Compare(other Point) int {
	return cmp.Or(cmp.Compare(p.Time, other.Time), cmp.Compare(p.Number, other.Number))
}

// Stretch is consecutive readings that are known to have no gap among them.
type Stretch struct {
	First, Last Point
	// Deleted marks the place of one deleted reading. It stands between its
	// neighbours as the reading did, and is a missing slot itself.
	Deleted bool
}

// History is a part of a channel's readings. It must reach past both ends of the range
// asked about, or to the channel's ends. With a sequence, it must reach far enough to
// hold a stretch that Separates on each side.
type History struct {
	Stretches []Stretch
	// AtStart and AtEnd are whether it holds the channel's first and last readings.
	AtStart, AtEnd bool
	Discarded      *Discarded
	// Renewed is when the channel's own producer last said that nothing was missing, or math.MinInt64.
	Renewed int64
}

// Window is the times that gaps are asked for.
type Window struct {
	// From and To are inclusive. They may be just a part of a query's window, which runs to End.
	From, To, End int64
	// Ago is how long before the present End was. A silence that lasted to End has lasted that much longer.
	Ago int64
	// Queried is whether a history query asks, which must not find a silent channel clear between two slots.
	Queried bool
	// Present is whether End is the present, and Open whether it is so because no end was stated.
	Present, Open bool
	// Ahead asks for an Outlook, of an Open window on a channel that this machine holds.
	Ahead bool
	// Idle asks for the idle times too.
	Idle bool
}

// Between returns the window [from, to].
func Between(from, to int64) Window { return Window{From: from, To: to, End: to} }

// Due is what a channel lacks in a window.
type Due struct {
	// Gaps are in order. A Spaced one has just the slots that may lie in the window.
	Gaps []Gap
	// End is the window's, or else the last instant before a slot that is not yet overdue may lie.
	End     int64
	Outlook Outlook
	// Idle is in order, if the window asked for it.
	Idle []Idle
}

// finder collects the gaps of one history.
type finder struct {
	*Schedule
	Window
	sequenced bool
	found     []Gap
	// clock and parts are buffers.
	clock []Gap
	parts []interval
}

// Finder keeps its memory from one search to the next.
type Finder struct{ finder }

// Find returns what a channel lacks in a window. The gaps are valid until the next call.
// It may overwrite the stretches.
func (r *Finder) Find(s *Schedule, history History, window Window) Due {
	f := &r.finder
	window.From, window.To, window.End = clamp(window.From), clamp(window.To), clamp(window.End)
	f.Schedule, f.Window, f.sequenced, f.found = s, window, s.stream.Sequence >= 0, f.found[:0]
	stretches := history.Stretches
	if history.AtStart && s.first != never {
		f.beforeFirst()
	}
	if discarded := history.Discarded; history.AtStart && discarded != nil {
		f.discarded(discarded)
		stretches = slices.Insert(stretches, 0, Stretch{First: discarded.Last, Last: discarded.Last})
	}
	due := Due{End: window.End}
	if window.Idle {
		due.Idle = f.idle(stretches, history.AtEnd)
	}
	if f.marksLosses {
		f.outages(stretches, history.AtStart && history.Discarded != nil)
	} else {
		f.deleted(stretches)
	}
	if f.sequenced {
		f.bySequence(stretches)
	} else {
		f.byClock(stretches)
	}
	if history.AtEnd {
		due.End = f.silence(history.Renewed)
	}
	f.unscheduled()
	f.wrongClock()
	byTime := func(a, b Gap) int { return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(a.Last, b.Last)) }
	for i := 1; i < len(f.found); i++ {
		if f.found[i].First <= f.found[i-1].First {
			slices.SortStableFunc(f.found, byTime)
			break
		}
	}
	if due.Gaps = f.found; window.Ahead {
		due.Outlook = f.outlook()
	}
	f.Schedule = nil
	return due
}

// byClock judges each pair of neighbours, since a fixed grid invents gaps under drift.
func (f *finder) byClock(stretches []Stretch) {
	for i := 1; i < len(stretches); i++ {
		if before, after := stretches[i-1].Last.Time, stretches[i].First.Time; after > f.From && before < f.To && after-before > f.SafeStep(before, after) {
			f.keepAll(f.slotsBetween(before, after, ByPeriod))
		}
	}
}

func (f *finder) beforeFirst() {
	if due := f.firstDue(); due != nil && due.from < f.first && f.From < f.first {
		f.keepAll(f.slotsBetween(never, f.first, ByPeriod))
		if f.sequenced && !f.trustsSilence() {
			f.unjudged(never, interval{due.from, f.first}, Silence)
		}
	}
}

func (f *finder) trustsSilence() bool { return f.stream.TrustSilence || f.stream.Complete }

// silence adds the slots after the last reading, and returns where the window ends.
func (f *finder) silence(renewed int64) (end int64) {
	from := f.last
	if due := f.firstDue(); from == never && due == nil {
		return f.End
	} else if from == never {
		from = due.from
	}
	if f.Open && f.last != never {
		if earliest, due := f.nextSlot(); due > f.End-f.grace(f.last) {
			return min(f.End, max(earliest-1, f.last))
		}
	}
	if !f.isOnTime(f.To) {
		f.keepAll(f.slotsBetween(f.last, never, Silence))
	}
	if f.sequenced && !f.trustsSilence() && max(f.last, renewed) < f.To {
		f.unjudged(f.last, interval{max(from, renewed), Horizon}, Silence)
	}
	return f.End
}

// nextSlot returns how early the reading after the last may be, and when it was first due.
// Both are Horizon if that is well after the window.
func (f *finder) nextSlot() (earliest, due int64) {
	asked := f.Window
	defer func() { f.Window = asked }()
	f.End = clamp(f.End + f.grace(f.last))
	f.From, f.To = f.last, f.End
	switch gaps := f.slotsBetween(f.last, never, Silence); {
	case len(gaps) > 0 && gaps[0].Spaced() && f.endsOnExtra(f.At(f.last)):
		due = gaps[0].First
	case len(gaps) > 0 && gaps[0].Spaced():
		due = gaps[0].TimeAt(0)
		return max(gaps[0].First, due-f.earliness(f.last)), due
	case len(gaps) > 0:
		due = gaps[0].First - 1 + f.At(gaps[0].First).heartbeat
	case f.sequenced && f.At(f.last).Kind == None:
		due = f.last + 1
	default:
		due = Horizon
	}
	return due, due
}

// unscheduled adds the times at which nothing could show a loss.
func (f *finder) unscheduled() {
	if f.sequenced || !f.learns {
		return
	}
	from := f.first
	if due := f.firstDue(); due != nil && (from == never || due.from < from) {
		from = due.from
	}
	if from != never {
		f.unjudged(f.last, interval{from, Horizon}, Unscheduled)
	}
}

// unjudged adds a gap of unknown size for each part of a span in which readings are expected
// with no schedule. Last is the reading that the channel has been silent since.
func (f *finder) unjudged(last int64, span interval, reason Reason) {
	span = span.meet(interval{f.From, f.To + 1})
	for i := phaseIndex(f.phases, span.from); i < len(f.phases) && f.phases[i].from < span.until; i++ {
		phase := &f.phases[i]
		within := span.meet(phase.interval)
		if phase.ended {
			within.from = max(within.from, phase.firstReading)
		}
		if phase.Kind != None || phase.excuses(Horizon) {
			continue
		}
		within.until = min(within.until, f.retirement(last, phase))
		f.parts = f.quiet.expected(f.parts[:0], within)
		for _, part := range f.parts {
			f.keep(Gap{Max: Unbounded, First: part.from, Last: part.until - 1, Reason: reason})
		}
	}
}

// wrongClock adds the times at which the channel's own can't be trusted: all of a window
// that ends at the present, if its readings run ahead of that, and an hour that its clocks show twice.
func (f *finder) wrongClock() {
	if f.first == never {
		return
	}
	if f.Present && f.last > f.End+f.grace(f.last) {
		f.keep(Gap{Max: Unbounded, First: max(f.From, min(f.first, 2*f.End-f.last)), Last: f.End, Reason: WrongClock})
	}
	if f.quiet.local == nil || f.stream.Complete {
		return
	}
	for _, twice := range clockChanges(f.quiet.local, max(f.From, f.first), min(f.To, f.last), false) {
		if f.At(twice.from).period <= twice.until-twice.from && f.Expected(twice.from) {
			f.keep(Gap{Max: Unbounded, First: twice.from, Last: twice.until - 1, Reason: WrongClock})
		}
	}
}

// deleted adds the slots of the deleted readings. In a quiet time one need not have existed.
func (f *finder) deleted(stretches []Stretch) {
	var run Gap
	for i := range stretches {
		stretch := &stretches[i]
		if !stretch.Deleted {
			continue
		}
		at := stretch.First
		gap := f.At(at.Time).single(at.Time, Deleted)
		if f.parts = f.quiet.expected(f.parts[:0], interval{at.Time, at.Time + 1}); len(f.parts) == 0 {
			gap.Min = 0
		}
		if f.sequenced {
			gap = f.numbered(gap, at.Number)
		}
		if i == 0 || !stretches[i-1].Deleted || !run.extend(gap) {
			f.keep(run)
			run = gap
		}
	}
	f.keep(run)
}

// extend adds the next deleted slot to a run of them, if it keeps their spacing.
func (g *Gap) extend(next Gap) bool {
	step := next.First - g.Last
	if step <= 0 || g.Max > 1 && step != g.step || (g.Min == 0) != (next.Min == 0) || g.Period != next.Period ||
		g.Numbered && g.NumberAt(g.Max) != next.number || !g.Numbered && micros(step) != g.Period {
		return false
	}
	g.step, g.Last, g.Min, g.Max, g.likely = step, next.Last, g.Min+next.Min, g.Max+1, g.likely+1
	return true
}

func (f *finder) keepAll(gaps []Gap) {
	for i := range gaps {
		f.keep(gaps[i])
	}
}

// mostLoose is the most slots of unknown time that are counted for a window which holds only a part of them.
const mostLoose = 1000

// keep records what may lie in the window of a gap.
func (f *finder) keep(gap Gap) {
	switch {
	case gap.Max == 0 || gap.Last < f.From || gap.First > f.To:
	case f.From <= gap.First && gap.Last <= f.To:
		f.found = append(f.found, gap)
	case gap.Spaced():
		f.keepPart(gap)
	case gap.Min == 0 || gap.Max > mostLoose && f.Queried:
		gap = gap.Loose(0, gap.Max)
		if gap.First, gap.Last = max(gap.First, f.From), min(gap.Last, f.To); gap.Max > mostLoose && f.Queried {
			gap.Max = Unbounded
		}
		fallthrough
	default:
		f.found = append(f.found, gap)
	}
}

func (f *finder) keepPart(gap Gap) {
	from, to, before := max(f.From, gap.First), min(f.To, gap.Last), len(f.found)
	if !gap.Timed && !gap.Numbered {
		// Far into a gap, which slot is which has been lost, and doesn't matter.
		gap.slack = min(gap.slack, gap.step+f.At(from).pace.strayOver(to-from))
	}
	gap.cut(from, to, gap.slack, func(part Gap) { f.found = append(f.found, part) })
	if len(f.found) == before && f.Queried && from < to {
		gap.First, gap.Last, gap.likely = from, to, 0
		f.found = append(f.found, gap.Loose(0, 1))
	}
}

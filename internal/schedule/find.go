package schedule

import (
	"cmp"
	"math"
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

// Discarded is what is remembered of the readings that retention removed.
type Discarded struct {
	// First is the time of the earliest, and Last the reading at the boundary.
	First int64
	Last  Point
	// Slots counts them and the missing slots among them; if Open, there may be more.
	Slots int64
	Open  bool
}

// Rules are the declarations that gaps are found by.
type Rules struct {
	Timeline  *Timeline
	Sequenced bool
	Modulus   int64
	// Window is the repeat window.
	Window       int64
	TrustSilence bool
	// Renewed is the last RENEW of the channel's producer, or math.MinInt64.
	Renewed int64
}

// History is a part of a channel's readings. It must reach past both ends of the range
// asked about, or to the channel's ends. With a sequence, it must reach far enough to
// hold a stretch that Separates on each side.
type History struct {
	Stretches []Stretch
	// AtStart and AtEnd are whether it holds the channel's first and last readings.
	AtStart, AtEnd bool
	Discarded      *Discarded
}

// finder collects the gaps of one history.
type finder struct {
	*Rules
	from, to int64
	found    []Gap
	// adjacent is whether no reading lies between the last gap found and the next.
	adjacent bool
}

// Find returns the gaps in [from, to], in order, in the memory of buffer if they fit.
// It may overwrite the stretches.
func Find(buffer []Gap, rules *Rules, history History, from, to int64) []Gap {
	f := finder{Rules: rules, found: buffer[:0], from: clamp(from), to: clamp(to)}
	stretches := history.Stretches
	if discarded := history.Discarded; history.AtStart && discarded != nil {
		f.beforeFirst(discarded.First)
		f.discarded(discarded)
		stretches = slices.Insert(stretches, 0, Stretch{First: discarded.Last, Last: discarded.Last})
	} else if history.AtStart && len(stretches) > 0 {
		f.beforeFirst(stretches[0].First.Time)
	}
	last := never
	if len(stretches) > 0 {
		last = stretches[len(stretches)-1].Last.Time
	}
	if f.Sequenced {
		f.bySequence(stretches)
	} else {
		f.byPeriod(stretches)
	}
	if history.AtEnd {
		f.silence(last)
	}
	return f.found
}

// never stands for the time of a reading where there is none.
const never int64 = math.MinInt64

func (f *finder) beforeFirst(first int64) {
	f.periodSlots(never, first, ByPeriod, f.add)
	if f.Sequenced && !f.TrustSilence {
		f.unknownSilence(f.firstDue(), first, first)
	}
}

func (f *finder) silence(last int64) {
	f.periodSlots(last, never, Silence, f.add)
	if f.Sequenced && !f.TrustSilence {
		if last == never {
			last = f.firstDue()
		}
		if last = max(last, f.Renewed); last < f.to {
			f.unknownSilence(last, Horizon, f.to)
		}
	}
}

// firstDue returns when the channel's first reading was due, or Horizon.
func (f *finder) firstDue() int64 {
	for _, phase := range f.Timeline.phases {
		if phase.due {
			return phase.from
		}
	}
	return Horizon
}

// unknownSilence adds a gap of unknown size, ending by limit, for each part of
// [from, until) in which readings are expected with no period.
func (f *finder) unknownSilence(from, until, limit int64) {
	start := len(f.found)
	for _, phase := range f.Timeline.phases {
		if phase.Period > 0 {
			continue
		}
		for _, part := range f.Timeline.expectedParts(interval{max(from, phase.from), min(until, phase.until)}) {
			if part.until != until {
				part.until--
			}
			if part.from <= limit {
				f.keep(Gap{Max: Unbounded, First: part.from, Last: min(part.until, limit), Reason: Silence})
			}
		}
	}
	if len(f.found) > start {
		f.sort()
	}
}

func (f *finder) discarded(d *Discarded) {
	if f.Timeline.periodic(d.First, d.Last.Time) {
		f.add(f.single(d.First, Retention))
		if d.Last.Time > d.First {
			f.periodSlots(d.First, d.Last.Time, Retention, f.add)
			f.add(f.single(d.Last.Time, Retention))
		}
		return
	}
	gap := Gap{Min: d.Slots, Max: d.Slots, First: d.First, Last: d.Last.Time, Reason: Retention}
	if d.Open {
		gap.Max = Unbounded
	}
	f.keep(gap)
}

// single returns the gap of one slot.
func (f *finder) single(t int64, reason Reason) Gap {
	gap := Regular(t, 1, 1, reason)
	gap.Period = micros(f.Timeline.At(t).Period)
	return gap
}

// add keeps what the quiet times leave of a gap.
func (f *finder) add(gap Gap) {
	if quiet := f.Timeline.quietFrom(gap.First); len(quiet) == 0 || quiet[0].from > gap.Last {
		f.keep(gap)
		return
	}
	if !gap.Timed {
		// The neighbours' own instants are no reason to keep it.
		inside := interval{gap.First + 1, gap.Last}
		if inside.from >= inside.until {
			inside = interval{gap.First, gap.Last + 1}
		}
		if len(f.Timeline.expectedParts(inside)) > 0 {
			f.keep(gap)
		}
		return
	}
	for _, part := range f.Timeline.expectedParts(interval{gap.First, gap.Last + 1}) {
		if piece, ok := gap.Clip(part.from, part.until-1); ok {
			f.keep(piece)
		}
	}
}

// keep records what lies in the range of a gap, as part of the last one if it can.
func (f *finder) keep(gap Gap) {
	gap, ok := gap.Clip(f.from, f.to)
	if !ok {
		return
	}
	if !f.adjacent || len(f.found) == 0 || !f.found[len(f.found)-1].join(gap) {
		f.found = append(f.found, gap)
	}
	f.adjacent = !f.Sequenced || gap.Reason == Retention
}

func (f *finder) sort() {
	slices.SortStableFunc(f.found, func(a, b Gap) int {
		return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(a.Last, b.Last))
	})
}

// join extends g with the gap that follows it, if their slots are evenly spaced.
func (g *Gap) join(next Gap) bool {
	step := next.First - g.Last
	if !g.spacedBy(step) || !next.spacedBy(step) || g.Period != next.Period ||
		g.Numbered != next.Numbered || (g.Reason == Retention) != (next.Reason == Retention) {
		return false
	}
	if g.Numbered && g.NumberAt(g.Min) != next.number {
		return false
	}
	if !g.Numbered && micros(step) != g.Period {
		return false
	}
	if next.Reason == Deleted {
		g.Reason = Deleted
	}
	g.origin, g.skipped, g.span, g.steps = g.First, 0, step, 1
	*g = g.Slice(0, g.Min+next.Min)
	return true
}

func (g Gap) spacedBy(step int64) bool {
	return g.Timed && step > 0 && (g.Min == 1 || (g.span%g.steps == 0 && g.span/g.steps == step))
}

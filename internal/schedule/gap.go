// Package schedule says what was due on a channel between two times, and how sure the
// count and the times are. It is pure: the result depends on the channel's readings,
// deletions and declarations alone.
//
// A Timeline is what is declared. A Learner goes through the channel's readings and
// makes of both a Schedule, whose Gaps are the slots that have no reading.
package schedule

import (
	"math"
	"sort"
	"time"
)

// Unbounded is the Max of a gap of unknown size.
const Unbounded int64 = math.MaxInt64

// Reason says how a gap was found.
type Reason string

// The reasons for a gap.
const (
	ByPeriod    Reason = "period"      // a reading was due, and a later one came
	BySequence  Reason = "sequence"    // the counter jumped
	ByHeartbeat Reason = "heartbeat"   // a silence was longer than the heartbeat
	Restart     Reason = "restart"     // the counter began again
	Silence     Reason = "silence"     // nothing has come since
	Outage      Reason = "outage"      // its source may have lost reports of changes
	Unscheduled Reason = "unscheduled" // nothing could show a loss
	WrongClock  Reason = "clock"       // the channel's times can't be trusted here
	Deleted     Reason = "deleted"     // its readings were deleted
	Retention   Reason = "retention"   // its readings were discarded
	Unserved    Reason = "unserved"    // no node can say what the channel has
	Unwatched   Reason = "unwatched"   // the channel had not yet reported
)

// Gap is a run of slots with no reading. It takes constant space.
//
// If it is Spaced it has Max slots in order, each with a nominal time, of which the
// first Min exist in every world. Otherwise it has from Min to Max, at any times.
type Gap struct {
	Min, Max int64
	// Every slot lies in [First, Last].
	First, Last int64
	// Timed is whether each slot lies exactly at its nominal time.
	Timed bool
	// Numbered is whether each slot's sequence number is known.
	Numbered bool
	Reason   Reason
	// Period is the channel's, declared or learned, or 0.
	Period time.Duration

	// Slot i is within slack of origin + i * step, on the calendar's scale if there is one.
	origin, step, slack int64
	calendar            *calendar
	// likely is how many slots the schedule gives, at its nominal rate.
	likely int64
	// number is that of slot 0.
	number, modulus int64
}

// regular returns a gap of count slots, a step apart and within slack of that.
func regular(cal *calendar, origin, step, count, slack int64) Gap {
	g := Gap{Min: count, Max: count, Timed: slack == 0, origin: origin, step: step, slack: slack, calendar: cal, likely: count, First: -Horizon, Last: Horizon}
	g.First, g.Last = g.EarliestAt(0), g.LatestAt(count-1)
	return g
}

// Spaced reports whether the slots have nominal times.
func (g Gap) Spaced() bool { return g.step > 0 }

// Slack is how far a slot of a Spaced gap may lie from its nominal time.
func (g Gap) Slack() int64 { return g.slack }

// Likely returns the size that the schedule gives the gap, or its least if there is no most.
func (g Gap) Likely() int64 {
	if g.Max == Unbounded {
		return g.Min
	}
	return g.likely
}

func (g *Gap) nominal(i int64) int64 { return g.calendar.timeOf(g.origin + i*g.step) }

func (g *Gap) within(t int64) int64 { return min(max(t, g.First), g.Last) }

// TimeAt returns the nominal time of slot i of a Spaced gap.
func (g *Gap) TimeAt(i int64) int64 { return g.within(g.nominal(i)) }

// EarliestAt returns the earliest that slot i of a Spaced gap can be.
func (g *Gap) EarliestAt(i int64) int64 { return g.within(g.nominal(i) - g.slack) }

// LatestAt returns the latest that slot i of a Spaced gap can be. With half a period
// of slack, that is just before the next one's earliest.
func (g *Gap) LatestAt(i int64) int64 { return g.within(g.nominal(i) + max(g.slack-1, 0)) }

// NumberAt returns the sequence number of slot i of a Numbered gap.
func (g Gap) NumberAt(i int64) int64 {
	if g.modulus == 0 {
		return g.number + i
	}
	return int64((uint64(g.number) + uint64(i)) % uint64(g.modulus))
}

// Slice returns slots [i, j) of a gap that is Spaced or of known size.
func (g Gap) Slice(i, j int64) Gap {
	if g.Spaced() {
		g.First, g.Last = g.EarliestAt(i), g.LatestAt(max(j-1, i))
		g.origin += i * g.step
	}
	g.Min, g.Max, g.likely = min(max(g.Min-i, 0), j-i), j-i, min(max(g.likely-i, 0), j-i)
	g.number = g.NumberAt(i)
	return g
}

// LastOf returns the last n slots of a Spaced gap that surely has so many. Where its
// size is uncertain, so is which slots those are.
func (g Gap) LastOf(n int64) Gap {
	last := g.Slice(g.Min-n, g.Min)
	if extra := g.Max - g.Min; extra > 0 {
		shift := extra * g.step / 2
		last.Timed, last.origin, last.slack, last.Last = false, last.origin+shift, last.slack+shift+2, g.Last
	}
	return last
}

// Loose returns a gap of least to most slots, anywhere in g's time.
func (g Gap) Loose(least, most int64) Gap {
	return Gap{Min: least, Max: most, likely: min(max(g.likely, least), most), First: g.First, Last: g.Last, Reason: g.Reason, Period: g.Period}
}

// Nominal returns a Spaced gap as the schedule gives it, with no doubt about its
// size or times, and any other gap as it is. It may then have no slots.
func (g Gap) Nominal() Gap {
	if !g.Spaced() {
		return g
	}
	from, to := g.SlotsBefore(g.First), min(g.SlotsBefore(g.Last+1), g.likely)
	g.Timed, g.slack, g.Min = true, 0, g.Max
	return g.Slice(from, max(from, to))
}

// SlotsBefore returns how many slots of a Spaced gap are nominally earlier than t.
func (g Gap) SlotsBefore(t int64) int64 {
	if t = clamp(t); g.calendar != nil {
		return int64(sort.Search(int(g.Max), func(i int) bool { return g.nominal(int64(i)) >= t }))
	}
	return min(max(t-g.origin+g.step-1, 0)/g.step, g.Max)
}

// Clip returns the slots of a Timed gap in [from, to]. Any other gap is returned
// whole. The second result is whether anything of it lies in the range.
func (g Gap) Clip(from, to int64) (Gap, bool) {
	switch {
	case g.Last < from || g.First > to || from > to:
		return g, false
	case !g.Timed || (from <= g.First && g.Last <= to):
		return g, true
	}
	i, j := g.SlotsBefore(from), g.SlotsBefore(min(to, g.Last)+1)
	return g.Slice(i, j), i < j
}

// cut passes on the slots of a Spaced gap that may lie in [from, to], given that each
// is within reach of its nominal time. Those that may lie outside it need not exist.
func (g *Gap) cut(from, to, reach int64, use func(Gap)) {
	if from <= g.First && g.Last <= to {
		use(*g)
		return
	}
	if g.Last < from || g.First > to || from > to {
		return
	}
	late := max(reach-1, 0)
	first, firstSure, endSure, end := int64(0), int64(0), g.Max, g.Max
	if from > g.First {
		first, firstSure = g.SlotsBefore(from-late), g.SlotsBefore(from+reach)
	}
	if to < g.Last {
		endSure, end = g.SlotsBefore(to-late+1), g.SlotsBefore(to+reach+1)
	}
	part := func(i, j, sure int64) {
		if i < j {
			piece := g.Slice(i, j)
			piece.Min = min(piece.Min, max(sure-i, 0))
			piece.First, piece.Last = min(max(piece.First, from), to), max(min(piece.Last, to), from)
			use(piece)
		}
	}
	if firstSure >= min(endSure, g.Min) {
		part(first, end, 0)
		return
	}
	part(first, firstSure, 0)
	part(firstSure, end, endSure)
}

func micros(n int64) time.Duration { return time.Duration(n) * time.Microsecond }

// Package schedule finds the slots that have no reading. It is pure: the result
// depends on a channel's readings, deletions and declarations alone.
package schedule

import (
	"math"
	"math/bits"
	"time"
)

// Unbounded is the Max of a gap of unknown size.
const Unbounded int64 = math.MaxInt64

// Reason says how a gap was found.
type Reason string

// The reasons for a gap.
const (
	ByPeriod   Reason = "period"    // a reading was due, and a later one came
	BySequence Reason = "sequence"  // the counter jumped
	Restart    Reason = "restart"   // the counter began again
	Silence    Reason = "silence"   // nothing has come since
	Deleted    Reason = "deleted"   // at least one of its readings was deleted
	Retention  Reason = "retention" // its readings were discarded
	Unserved   Reason = "unserved"  // no node can say what the channel has
	Unwatched  Reason = "unwatched" // the channel had not yet reported
)

// Gap is a run of slots with no reading. It takes constant space.
type Gap struct {
	// Min and Max bound the number of slots. They are equal unless Max is Unbounded.
	Min, Max int64
	// Timed is whether each slot's time is known. If so, First and Last are the
	// times of the first and last slots; if not, every slot lies in [First, Last].
	Timed       bool
	First, Last int64
	// Numbered is whether each slot's sequence number is known.
	Numbered bool
	Reason   Reason
	// Period is the declared period, or 0.
	Period time.Duration

	// Slot i is at origin + (skipped + i) * span / steps, rounded down.
	origin, skipped, span, steps int64
	// number is that of slot 0.
	number, modulus int64
}

// Regular returns a gap of count slots, a period apart.
func Regular(first, period, count int64, reason Reason) Gap {
	return Gap{
		Min: count, Max: count, Timed: true, First: first, Last: first + (count-1)*period, Reason: reason, Period: micros(period),
		origin: first, span: period, steps: 1,
	}
}

// Terms returns what a gap has besides its exported fields, for WithTerms on another node.
func (g Gap) Terms() [6]int64 {
	return [...]int64{g.origin, g.skipped, g.span, g.steps, g.number, g.modulus}
}

// WithTerms completes a gap of which only the exported fields are set.
func (g Gap) WithTerms(terms [6]int64) Gap {
	g.origin, g.skipped, g.span, g.steps, g.number, g.modulus = terms[0], terms[1], terms[2], terms[3], terms[4], terms[5]
	return g
}

// TimeAt returns the time of slot i of a Timed gap.
func (g Gap) TimeAt(i int64) int64 {
	if g.steps == 1 {
		return g.origin + (g.skipped+i)*g.span
	}
	return g.origin + mulDiv(g.skipped+i, g.span, g.steps)
}

// NumberAt returns the sequence number of slot i of a Numbered gap.
func (g Gap) NumberAt(i int64) int64 {
	if g.modulus == 0 {
		return g.number + i
	}
	return int64((uint64(g.number) + uint64(i)) % uint64(g.modulus))
}

// Slice returns slots [i, j) of a gap of known size.
func (g Gap) Slice(i, j int64) Gap {
	g.Min, g.Max = j-i, j-i
	g.number = g.NumberAt(i)
	if g.Timed {
		g.skipped += i
		g.First, g.Last = g.TimeAt(0), g.TimeAt(max(j-i-1, 0))
	}
	return g
}

// SlotsBefore returns how many slots of a Timed gap are earlier than t.
func (g Gap) SlotsBefore(t int64) int64 {
	switch {
	case t <= g.First:
		return 0
	case t > g.Last:
		return g.Min
	}
	high, low := bits.Mul64(uint64(t-g.origin), uint64(g.steps))
	index, remainder := bits.Div64(high, low, uint64(g.span))
	if remainder != 0 {
		index++
	}
	return int64(index) - g.skipped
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

// mulDiv returns a * b / c for 0 <= a <= c and b >= 0, without overflow.
func mulDiv(a, b, c int64) int64 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	quotient, _ := bits.Div64(high, low, uint64(c))
	return int64(quotient)
}

func micros(n int64) time.Duration { return time.Duration(n) * time.Microsecond }

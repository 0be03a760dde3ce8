package schedule

import (
	"math"
	"slices"
)

// Readings are taken in order of time and number, never of arrival, and resends have
// been merged already. Each longest stretch of consecutive numbers is placed in the
// current epoch, whose stretches are kept by unwrapped number:
//
//   - reordering: it fits a hole a little below the highest number, and came within
//     the repeat window of the first reading that overtook it;
//   - a jump or a wrap: it goes on top;
//   - otherwise a restart: it opens a new epoch.
//
// The gaps are then what lies between neighbours in an epoch, and between epochs.

const (
	// maxReorder is the longest step back that is small.
	maxReorder = 64
	// maxReorderBelow is how far below an epoch's lowest number a late reading may
	// lie. No hole vouches for it there, and a restart is the safer guess.
	maxReorderBelow = 2
	// maxJump keeps unwrapped numbers from overflowing. A longer jump is a restart.
	maxJump = 1 << 62
)

// placed is a stretch with its unwrapped numbers.
type placed struct {
	Stretch
	low, high int64
}

// Separates reports whether no reordering can cross a stretch, so that the gaps on
// one side of it don't depend on the readings on the other.
func (r *Rules) Separates(s Stretch) bool {
	return s.Last.Time-s.First.Time > r.Window || s.Last.Number-s.First.Number > maxReorder
}

func (f *finder) bySequence(stretches []Stretch) {
	f.adjacent = false
	for _, stretch := range stretches {
		if stretch.Deleted {
			f.add(f.numbered(f.single(stretch.First.Time, Deleted), stretch.First.Number))
		}
	}
	var epoch []placed
	var previousEnd *Point
	for _, stretch := range f.longest(stretches) {
		if len(epoch) > 0 {
			if extended, ok := f.place(epoch, stretch); ok {
				epoch = extended
				continue
			}
			f.closeEpoch(previousEnd, epoch)
			previousEnd = new(epoch[len(epoch)-1].Last)
		}
		epoch = append(epoch[:0], placed{stretch, 0, stretch.Last.Number - stretch.First.Number})
	}
	if len(epoch) > 0 {
		f.closeEpoch(previousEnd, epoch)
	}
	f.sort()
	joined := f.found[:0]
	for _, gap := range f.found {
		if len(joined) == 0 || !gap.Numbered || !joined[len(joined)-1].join(gap) {
			joined = append(joined, gap)
		}
	}
	f.found = joined
}

// longest joins stretches that continue each other, so that how the readings
// happen to be stored makes no difference.
func (f *finder) longest(stretches []Stretch) []Stretch {
	joined := stretches[:0]
	for _, stretch := range stretches {
		if n := len(joined); n > 0 && joined[n-1].Last.Number < stretch.First.Number {
			if step, ok := f.stepForward(joined[n-1].Last, stretch.First); ok && step == 1 {
				joined[n-1].Last = stretch.Last
				continue
			}
		}
		joined = append(joined, stretch)
	}
	return joined
}

// place adds a stretch to an epoch, unless it is a restart.
func (f *finder) place(epoch []placed, stretch Stretch) ([]placed, bool) {
	top := epoch[len(epoch)-1]
	length := stretch.Last.Number - stretch.First.Number
	back, small := top.Last.Number-stretch.First.Number, int64(maxReorder)
	if f.Modulus > 0 {
		back, small = f.wrap(back), min(small, f.Modulus/4)
	}
	if 0 < back && back <= small {
		late := placed{stretch, top.high - back, top.high - back + length}
		at, overtaken := len(epoch), int64(math.MaxInt64)
		for at > 0 && epoch[at-1].high >= late.low {
			at--
			overtaken = min(overtaken, epoch[at].First.Time)
		}
		room := epoch[at].low - late.high
		if room > 0 && (at > 0 || room <= maxReorderBelow) && stretch.Last.Time-overtaken <= f.Window {
			return slices.Insert(epoch, at, late), true
		}
	}
	step, ok := f.stepForward(top.Last, stretch.First)
	if !ok || step > maxJump-top.high {
		return nil, false
	}
	return append(epoch, placed{stretch, top.high + step, top.high + step + length}), true
}

// stepForward returns how far the counter advanced between two readings, wraps
// included, or false if it restarted.
func (f *finder) stepForward(before, after Point) (int64, bool) {
	step, rose := after.Number-before.Number, after.Number > before.Number
	if f.Modulus == 0 {
		return step, rose && step > 0
	}
	step = f.wrap(step)
	modulus := float64(f.Modulus)
	if !f.Timeline.periodic(before.Time, after.Time) {
		return step, step > 0 && (rose || 16*float64(step) < modulus)
	}
	elapsed := f.Timeline.periodsBetween(before.Time, after.Time)
	wraps := max(0, math.Ceil((elapsed-float64(step))/modulus-0.5))
	step += int64(wraps) * f.Modulus
	return step, step > 0 && (rose || math.Abs(float64(step)-elapsed) <= max(2, elapsed/10))
}

func (f *finder) wrap(number int64) int64 {
	if number %= f.Modulus; number < 0 {
		number += f.Modulus
	}
	return number
}

func (f *finder) closeEpoch(previousEnd *Point, epoch []placed) {
	if previousEnd != nil {
		f.restart(previousEnd.Time, epoch[0].First.Time)
	}
	for i := 1; i < len(epoch); i++ {
		if missing := epoch[i].low - epoch[i-1].high - 1; missing > 0 {
			before, after := epoch[i-1].Last, epoch[i].First
			gap := f.between(min(before.Time, after.Time), max(before.Time, after.Time), missing, BySequence)
			f.add(f.numbered(gap, before.Number+1))
		}
	}
}

func (f *finder) restart(before, after int64) {
	if !f.Timeline.periodic(before, after) {
		f.add(Gap{Max: Unbounded, First: before, Last: after, Reason: Restart})
		return
	}
	if f.Timeline.phaseIndex(before) != f.Timeline.phaseIndex(after) {
		f.periodSlots(before, after, Restart, f.add)
		return
	}
	f.periodSlots(before, after, Restart, func(gap Gap) { f.add(f.between(before, after, gap.Min, Restart)) })
}

// between returns a gap of known size between two readings. With a period, its slots
// are spaced evenly.
func (f *finder) between(before, after, missing int64, reason Reason) Gap {
	gap := Gap{First: before, Last: after, Reason: reason}
	if f.Timeline.periodic(before, after) {
		gap.Timed, gap.Period = true, micros(f.Timeline.At(before).Period)
		gap.origin, gap.skipped, gap.span, gap.steps = before, 1, after-before, missing+1
	}
	return gap.Slice(0, missing)
}

func (f *finder) numbered(gap Gap, first int64) Gap {
	gap.Numbered, gap.number, gap.modulus = true, first, f.Modulus
	if f.Modulus > 0 {
		gap.number = f.wrap(first)
	}
	return gap
}

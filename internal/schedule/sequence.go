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
// The counter's gaps are then what lies between neighbours in an epoch, and between
// epochs. The clock is evidence too, and neither cancels the other.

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

// jump is what the counter says of the time between two readings.
type jump struct {
	before, after Point
	// missing is how many numbers lie between them, or -1 for a restart.
	missing int64
	judged  bool
}

// Separates reports whether no reordering can cross a stretch, so that the gaps on
// one side of it don't depend on the readings on the other.
func (t *Timeline) Separates(s Stretch) bool {
	return s.Last.Time-s.First.Time > RepeatWindow(t.stream) || s.Last.Number-s.First.Number > maxReorder
}

func (f *finder) bySequence(stretches []Stretch) {
	jumps := f.jumps(f.longest(slices.Clone(stretches)))
	slices.SortFunc(jumps, func(a, b jump) int { return a.before.Compare(b.before) })
	next := 0
	for i := 1; i < len(stretches); i++ {
		step := jump{before: stretches[i-1].Last, after: stretches[i].First}
		for next < len(jumps) && jumps[next].before.Compare(step.before) < 0 {
			next++
		}
		if next < len(jumps) && jumps[next].before == step.before && jumps[next].after == step.after {
			step, jumps[next].judged = jumps[next], true
		}
		if step.after.Time >= f.From && step.before.Time <= f.To {
			f.judge(step)
		}
	}
	// What is left lies among readings that came out of order, where the clock says nothing.
	for _, j := range jumps {
		if !j.judged {
			f.keep(f.counted(j, 0))
		}
	}
}

// judge adds the gaps between two neighbours in time, whose size runs from the counter's count to the clock's.
func (f *finder) judge(j jump) {
	if j.missing < 0 {
		clock := f.slotsBetween(j.before.Time, j.after.Time, Restart)
		// A rhythm is too little to say that the numbers below this one were never used.
		if f.keepAll(clock); len(clock) == 0 && j.after.Number > 1 && f.At(j.before.Time).Kind == Learned {
			f.keep(f.counted(j, 0))
		}
		f.unjudged(j.before.Time, interval{j.before.Time, j.after.Time + 1}, Restart)
		return
	}
	clock := f.slotsBetween(j.before.Time, j.after.Time, ByPeriod)
	var least, most int64
	for i := range clock {
		least, most = least+clock[i].Min, most+min(clock[i].Max, Unbounded-most)
	}
	// Only the clock shows a whole wrap, and a learned one proves nothing.
	if modulus := f.stream.Modulus; modulus > 0 && j.missing >= modulus && (least == 0 || j.missing < least || j.missing > most) {
		j.missing, most = j.missing%modulus, max(most, j.missing)
	}
	switch {
	case j.missing == 0:
		for i := range clock {
			clock[i].Min = 0
		}
		f.keepAll(clock)
	case len(clock) == 1 && clock[0].Spaced() && !clock[0].Timed && f.bearsOut(j):
		f.keep(f.numbered(f.spread(j, clock[0]), j.before.Number+1))
	case j.missing == most && clock[0].Spaced():
		number := j.before.Number + 1
		for _, gap := range clock {
			gap.Min, gap.likely, gap.Reason = gap.Max, gap.Max, BySequence
			f.keep(f.numbered(gap, number))
			number += gap.Max
		}
	case j.after.Number <= j.before.Number && j.missing > most && f.At(j.before.Time).period > 0:
		// The expected time does not bear out a wrap, so the counter may have begun again.
		gap := f.counted(j, most)
		f.keep(gap.Loose(least, gap.Max))
	default:
		f.keep(f.counted(j, most))
	}
}

// bearsOut reports whether a counter's jump is a number of steps that the clock allows, with no quiet time among them.
func (f *finder) bearsOut(j jump) bool {
	phase := f.At(j.before.Time)
	fewest, _, most := phase.pace.stepsIn(phase.calendar.placeOf(j.after.Time) - phase.calendar.placeOf(j.before.Time))
	expected, all, _ := f.periodsBetween(j.before.Time, j.after.Time)
	return expected == all && j.after.Time <= phase.until && fewest <= j.missing+1 && j.missing+1 <= most
}

// spread returns the slots of a jump, evenly spaced between its readings. Clock is the gap that the clock gave.
func (f *finder) spread(j jump, clock Gap) Gap {
	phase := f.At(j.before.Time)
	start := phase.calendar.placeOf(j.before.Time)
	step := max((phase.calendar.placeOf(j.after.Time)-start)/(j.missing+1), 1)
	gap := phase.slots(start+step, step, j.missing, clock.slack, BySequence)
	gap.First, gap.Last = max(gap.First, j.before.Time+1), min(gap.Last, j.after.Time-1)
	return gap
}

// counted returns the slots of a jump, at unknown times. The clock may allow more of them.
func (f *finder) counted(j jump, most int64) Gap {
	first, last := min(j.before.Time, j.after.Time), max(j.before.Time, j.after.Time)
	gap := Gap{Min: j.missing, Max: max(j.missing, most), First: first, Last: last, Reason: BySequence, Period: f.At(first).length}
	if gap.likely = gap.Max; j.missing < 0 {
		gap.Min, gap.Max, gap.Reason = 0, Unbounded, Restart
	}
	if gap.Min != gap.Max {
		return gap
	}
	return f.numbered(gap, j.before.Number+1)
}

func (f *finder) numbered(gap Gap, first int64) Gap {
	gap.Numbered, gap.number, gap.modulus = true, first, f.stream.Modulus
	if gap.modulus > 0 {
		gap.number = f.wrap(first)
	}
	return gap
}

// jumps places the stretches in epochs, and returns where numbers are missing.
func (f *finder) jumps(stretches []Stretch) (jumps []jump) {
	var epoch []placed
	var previousEnd *Point
	closeEpoch := func() {
		if previousEnd != nil {
			jumps = append(jumps, jump{before: *previousEnd, after: epoch[0].First, missing: -1})
		}
		for i := 1; i < len(epoch); i++ {
			if missing := epoch[i].low - epoch[i-1].high - 1; missing > 0 {
				jumps = append(jumps, jump{before: epoch[i-1].Last, after: epoch[i].First, missing: missing})
			}
		}
		previousEnd = new(epoch[len(epoch)-1].Last)
	}
	for _, stretch := range stretches {
		if len(epoch) > 0 {
			if extended, ok := f.place(epoch, stretch); ok {
				epoch = extended
				continue
			}
			closeEpoch()
		}
		epoch = append(epoch[:0], placed{stretch, 0, stretch.Last.Number - stretch.First.Number})
	}
	if len(epoch) > 0 {
		closeEpoch()
	}
	return jumps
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
	if modulus := f.stream.Modulus; modulus > 0 {
		back, small = f.wrap(back), min(small, modulus/4)
	}
	if 0 < back && back <= small {
		late := placed{stretch, top.high - back, top.high - back + length}
		at, overtaken := len(epoch), int64(math.MaxInt64)
		for at > 0 && epoch[at-1].high >= late.low {
			at--
			overtaken = min(overtaken, epoch[at].First.Time)
		}
		room := epoch[at].low - late.high
		if room > 0 && (at > 0 || room <= maxReorderBelow) && stretch.Last.Time-overtaken <= RepeatWindow(f.stream) {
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
	if f.stream.Modulus == 0 {
		return step, rose && step > 0
	}
	step = f.wrap(step)
	modulus := float64(f.stream.Modulus)
	expected, all, periodic := f.periodsBetween(before.Time, after.Time)
	if !periodic {
		return step, step > 0 && (rose || 16*float64(step) < modulus)
	}
	agrees := func(elapsed float64) bool { return math.Abs(float64(step)-elapsed) <= max(2, elapsed/10) }
	// The device may have gone on counting through a quiet time, or through a part of it.
	partly := expected < float64(step) && float64(step) <= all && !agrees(expected)
	if step > 0 && all > expected && (agrees(all) || partly) {
		return step, true
	}
	step += int64(max(0, math.Ceil((expected-float64(step))/modulus-0.5))) * f.stream.Modulus
	return step, step > 0 && (rose || agrees(expected))
}

// periodsBetween returns how many periods pass in [from, to), in expected time and in
// all, and whether there is a period for all of it.
func (f *finder) periodsBetween(from, to int64) (expected, all float64, periodic bool) {
	for i := phaseIndex(f.phases, from); i < len(f.phases) && f.phases[i].from < max(to, from+1); i++ {
		phase := &f.phases[i]
		if phase.period == 0 {
			return 0, 0, false
		}
		span := phase.meet(interval{from, to})
		all += float64(span.until-span.from) / float64(phase.pace.step)
		if phase.ended {
			span.from = min(max(span.from, phase.firstReading), span.until)
		}
		f.parts = f.quiet.expected(f.parts[:0], span)
		for _, part := range f.parts {
			expected += float64(part.until-part.from) / float64(phase.pace.step)
		}
	}
	return expected, all, true
}

func (f *finder) wrap(number int64) int64 {
	if number %= f.stream.Modulus; number < 0 {
		number += f.stream.Modulus
	}
	return number
}

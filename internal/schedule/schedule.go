package schedule

import (
	"slices"
	"time"

	"lacuna/internal/types"
)

// Schedule is when one channel's readings are due: as declared, or else as learned. It is immutable.
type Schedule struct {
	*Timeline
	// phases tile all of time. They are the timeline's, split where a learned rate changes.
	phases []Phase
	outline
}

// outline is what a schedule knows of the readings themselves.
type outline struct {
	// first and last are the channel's readings, deleted and discarded ones included, or never.
	first, last int64
	// lastStep is the time between its last two readings, or 0.
	lastStep int64
	// notBefore is the earliest that the reading after the last can be, as far as WithRecent can tell.
	notBefore int64
	// learned is the period of its present rhythm, or 0.
	learned int64
	// young is whether it has too few readings for one. Shortest is then its shortest step, or 0.
	young    bool
	shortest int64
	steady   steady
}

// share returns a schedule of the timeline. Channels that keep the same period mostly have the same phases, and
// those that report together the same schedule, so it takes what it can from one that was made lately.
func (t *Timeline) share(o outline, phases []Phase) *Schedule {
	slot := &t.recent[uint64(o.last+o.steady.since)*0x9e3779b97f4a7c15>>(64-recentBits)]
	s := slot.Load()
	switch {
	case s == nil || !slices.Equal(s.phases, phases):
		s = &Schedule{t, append([]Phase(nil), phases...), o}
	case s.outline != o:
		s = &Schedule{t, s.phases, o}
	default:
		return s
	}
	slot.Store(s)
	return s
}

// At returns the phase of an instant.
func (s *Schedule) At(t int64) *Phase { return &s.phases[phaseIndex(s.phases, t)] }

// Rhythm returns the period that the channel has learned and keeps at present, or 0.
func (s *Schedule) Rhythm() int64 { return s.learned }

// IsYoung reports whether the channel lacks a rhythm only for want of readings.
func (s *Schedule) IsYoung() bool { return s.young }

// Borrow gives a young channel another's period, unless its own readings come sooner.
// That is weak evidence, so it serves as a heartbeat: a longer silence may hide any number of readings.
func (s *Schedule) Borrow(period int64) *Schedule {
	if period == 0 || s.shortest > 0 && s.shortest < period/4*3 {
		return s
	}
	borrowed := *s
	borrowed.phases = slices.Clone(s.phases)
	for i := range borrowed.phases {
		if phase := &borrowed.phases[i]; phase.Kind == None {
			phase.Kind, phase.heartbeat, phase.pace.safe, phase.length = Learned, period, period+period/4, micros(period)
		}
	}
	return &borrowed
}

// Recent is how many of a channel's last readings WithRecent needs.
const Recent = 64

// Jitters reports whether the channel's last reading follows a period, but not exactly.
func (s *Schedule) Jitters() bool {
	phase := s.At(s.last)
	return phase.period > 0 && phase.calendar == nil && !phase.pace.exact
}

// WithRecent is given the last readings of a channel that Jitters. If each came soon after a round
// multiple of its period, a timer sets the device off, and the next reading can't come before the next multiple.
func (s *Schedule) WithRecent(times []int64) *Schedule {
	phase := s.At(s.last)
	period := phase.period
	if phase.Kind == Learned {
		period = phase.length.Round(time.Second).Microseconds()
	}
	if len(times) >= Recent && period > 0 && times[len(times)-1] == s.last &&
		!slices.ContainsFunc(times, func(t int64) bool { return types.FloorMod(t, period) > period/4 }) {
		s = new(*s)
		s.notBefore = s.last - types.FloorMod(s.last, period) + period
	}
	return s
}

// Retired reports whether a channel is no longer expected at an instant, because its producers have ended or it has long been silent.
func (s *Schedule) Retired(t int64) bool {
	phase := s.At(t)
	return phase.excuses(t) || min(t, Horizon-1) >= s.retirement(s.last, phase)
}

// excuses reports whether the channel's producers have ended, and it has not reported from then through t.
func (p *Phase) excuses(t int64) bool {
	return p.ended && (p.firstReading == never || p.firstReading > t)
}

// retirement returns when a channel is no longer expected in a phase, if it is silent after a reading.
func (s *Schedule) retirement(reading int64, phase *Phase) int64 {
	if due := s.firstDue(); reading == never && due != nil {
		reading = due.from
	}
	if phase.retireAfter == 0 || reading == never {
		return Horizon
	}
	if phase.due {
		reading = max(reading, phase.from)
	}
	return min(reading+min(phase.retireAfter, Horizon)+1, Horizon)
}

// Unwatched returns the parts of [from, to] that lie more than a period before the channel's
// first reading, and that no declaration accounts for. With no start, the range begins at that reading.
func (s *Schedule) Unwatched(from, to int64) (gaps []Gap) {
	if s.stream.Complete || s.first != never && from == never {
		return nil
	}
	span := interval{max(from, EarliestTime), clamp(to) + 1}
	if s.first != never {
		phase := s.At(s.first)
		period := phase.period
		if period == 0 {
			period = max(phase.length.Microseconds(), 0)
		}
		if phase.Kind == Declared {
			period += phase.heartbeat
		}
		span.until = min(span.until, phase.calendar.timeOf(phase.calendar.placeOf(s.first)-period))
	}
	if due := s.firstDue(); due != nil && !due.implied && (s.first == never || due.from <= s.first+s.At(s.first).period/2) {
		return nil
	} else if due != nil {
		span.until = min(span.until, due.from)
	}
	for _, part := range s.quiet.expected(nil, span) {
		gaps = append(gaps, Gap{Max: Unbounded, First: part.from, Last: part.until - 1, Reason: Unwatched})
	}
	return gaps
}

// SafeStep returns the longest step that can hide no gap between readings in
// [first, last], given that their numbers, if they have any, are consecutive.
// It is negative if every step needs a look.
func (s *Schedule) SafeStep(first, last int64) int64 {
	switch phase := s.At(first); {
	case last > phase.until || phase.calendar != nil:
		return -1
	case phase.Kind != None:
		return phase.pace.safe
	}
	return Unbounded
}

func (s *Schedule) grace(t int64) int64 {
	phase := s.At(t)
	return Grace(s.stream, max(phase.length, micros(phase.heartbeat))).Microseconds()
}

// earliness is how long before it is due a reading off the grid is waited for. It is more than the jitter,
// so that the oldest reading does not leave a healthy channel's window before the next has come.
func (s *Schedule) earliness(t int64) int64 { return min(s.At(t).period/2, s.grace(t)) }

// EndBetween returns where an open window ends if the present lies between two readings:
// where it would have if the second had not yet come.
func (s *Schedule) EndBetween(before, after, present int64) int64 {
	phase := s.At(before)
	due := before + phase.pace.step
	if phase.period == 0 || phase.pace.exact || after-before > s.SafeStep(before, after) || due <= present-s.grace(before) {
		return present
	}
	return min(present, max(due-s.earliness(before)-1, before))
}

package schedule

import (
	"fmt"
	"hash/fnv"
	"slices"
)

// Era sums up how a channel's gaps are found, from one instant until the next era. It is for those
// who keep results, and must tell later whether the same readings would still give them.
type Era struct {
	From int64
	// Period is negative for a heartbeat, and 0 for none. Declared is 1 unless it was learned.
	Period, Declared int64
	// Calendar and Excuses are hashes, or 0 for none. Excuses has all that keeps a silence from being a gap.
	Calendar, Excuses int64
	// Pace has a bit for each habit of the channel that changes which steps hide a reading.
	Pace, Jitter int64
}

// Fields lists the era's numbers, for storing it.
func (e *Era) Fields() []*int64 {
	return []*int64{&e.From, &e.Period, &e.Declared, &e.Calendar, &e.Excuses, &e.Pace, &e.Jitter}
}

// Patience returns how long a silence may last before it is a gap from its start, or 0 if the clock never makes it one.
func (e Era) Patience() int64 {
	if e.Declared != 1 || e.Period >= 0 {
		return 0
	}
	return -e.Period - e.Period/heartbeatSlip
}

// nearly allows for a learned period, which moves a little with each reading.
func nearly(a, b int64) bool { return max(a-b, b-a) <= max(a, -a)/100 }

// Suits reports whether results that were found in this era are those of another.
func (e Era) Suits(now Era) bool {
	return (e.Period == now.Period || e.Declared == 0 && nearly(e.Period, now.Period)) && now.Jitter <= e.Jitter+e.Jitter/4 &&
		e.Declared == now.Declared && e.Calendar == now.Calendar && e.Excuses == now.Excuses && e.Pace == now.Pace
}

// Contradicts reports what today's declarations deny of results that were found in this era. They may
// expect more readings, so that even a time with no gap is in doubt, or else just fewer.
func (e Era) Contradicts(now Era) (more, fewer bool) {
	same := e.Period == now.Period && e.Calendar == now.Calendar || e.Declared == 0 && nearly(e.Period, now.Period)
	return now.Declared == 1 && !same || e.Excuses != now.Excuses && e.Excuses != 0, e.Excuses != now.Excuses
}

func hashOf(parts ...any) int64 {
	h := fnv.New64a()
	_, _ = fmt.Fprint(h, parts...) // a hash takes every write
	return int64(h.Sum64() | 1)
}

// Extent returns the first and the last time that the channel has a slot at, apart from the
// silence after its last reading. First is after last if it has none.
func (s *Schedule) Extent() (first, last int64) {
	if first, last = s.first, s.last; first == never {
		first, last = Horizon, -Horizon
	}
	if due := s.firstDue(); due != nil && due.from < first {
		// Off the grid, the first slot may come a little early.
		first = due.from - due.period/2
	}
	return first, last
}

// Eras tile all of time, in order.
func (s *Schedule) Eras() []Era {
	edges := make([]int64, 0, len(s.phases))
	for i := range s.phases {
		edges = append(edges, s.phases[i].from)
	}
	for _, span := range s.quiet.fixed {
		edges = append(edges, clamp(span.from), clamp(span.until))
	}
	for _, e := range s.quiet.rest {
		if e.Every == 0 {
			edges = append(edges, clamp(e.From), clamp(e.Until))
		}
	}
	slices.Sort(edges)
	var eras []Era
	for _, from := range slices.Compact(edges) {
		if from < Horizon {
			eras = append(eras, s.eraAt(from))
		}
	}
	return eras
}

func (s *Schedule) eraAt(t int64) Era {
	phase := s.At(t)
	era := Era{From: t, Period: phase.period - phase.heartbeat, Jitter: phase.pace.jitter, Excuses: s.excusesAt(t, phase)}
	if phase.Kind == Declared {
		era.Declared = 1
	}
	if phase.calendar != nil {
		era.Calendar = hashOf(phase.calendar.zone.String(), phase.calendar.monthly)
	}
	usual := phase.period + phase.period/2 + phase.heartbeat
	for bit, habit := range [...]bool{phase.pace.exact, phase.pace.safe != usual, phase.pace.extras > 0, phase.pace.wander > 0} {
		if habit {
			era.Pace |= 1 << bit
		}
	}
	return era
}

func (s *Schedule) excusesAt(t int64, phase *Phase) int64 {
	quiet := slices.ContainsFunc(s.quiet.fixed, func(span interval) bool { return span.from <= t && t < span.until })
	var recurring []int64
	for _, e := range s.quiet.rest {
		switch {
		case e.Every > 0:
			recurring = append(recurring, hashOf(e.From, e.Until, e.Every, e.Readings, s.quiet.zone.String()))
		case e.From <= t && t < e.Until:
			quiet, recurring = !e.Readings, nil
		}
	}
	var trusts bool
	if phase.Kind != Declared {
		trusts = s.stream.Complete || s.stream.TrustSilence
	}
	var clock string
	if s.quiet.local != nil {
		clock = s.quiet.local.String()
	}
	if !quiet && recurring == nil && !trusts && clock == "" && !phase.ended && phase.retireAfter == 0 {
		return 0
	}
	return hashOf(quiet, recurring, trusts, clock, phase.ended, phase.retireAfter)
}

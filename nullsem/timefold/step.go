package timefold

import (
	"slices"

	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

// stretch is a time, within one span, throughout which the same slots may be in force.
type stretch struct {
	from, until int64
	// value holds the value in force in every world. It is NULL where none is.
	value nullsem.Bounds
	shown types.Value
	// lost counts the unknown slots that may be in force, and fresh those of them that no earlier stretch counted.
	lost, fresh int64
}

// holder measures a value that holds from each slot until the next. It is told all the time of each span, in order.
type holder interface {
	// readings takes values from an offset on, each of which holds until the next of the times. The last time has no value.
	readings(span int, times []int64, values *vector.Vector, offset int)
	stretch(span int, s *stretch)
}

// stepper turns slots into what is in force at each instant. Where that is in doubt it gives the hull
// of the choices, and so loses only how one instant's choice limits another's.
type stepper struct {
	holder holder
	spans  []Span
	// All the time before now has been passed on. It lies in or before spans[span].
	now  int64
	span int
	// active holds, oldest first, what may be in force. One that has surely come ends all those before it.
	active    []candidate
	fresh     int64
	idleUntil int64
	// shown is the estimate now, and guesses the changes to it that are still to come.
	shown   types.Value
	guesses []guess
	current stretch
}

type candidate struct {
	value               nullsem.Bounds
	firstBy, last, lost int64
}

type guess struct {
	at    int64
	shown types.Value
}

func (s *stepper) begin(h holder, spans []Span) {
	*s = stepper{holder: h, spans: spans, now: -Never, idleUntil: -Never, active: s.active[:0], guesses: s.guesses[:0]}
	s.replace(types.Null, -Never)
}

func (s *stepper) replace(v types.Value, at int64) {
	s.active = append(s.active[:0], candidate{value: nullsem.Only(v), firstBy: at, last: at})
	s.shown, s.guesses, s.fresh = v, s.guesses[:0], 0
}

// Known implements Fold.
func (s *stepper) Known(times []int64, values *vector.Vector) {
	for i := 0; i < len(times); i++ {
		if s.advance(times[i]); s.span < len(s.spans) && s.now >= max(s.spans[s.span].From, s.idleUntil) {
			if n := upTo(times[i:], s.spans[s.span].Until); n > 1 {
				s.holder.readings(s.span, times[i:i+n], values, i)
				i += n - 1
				s.now = times[i]
			}
		}
		s.replace(values.Value(i), times[i])
	}
}

// Unknown implements Fold.
func (s *stepper) Unknown(slots *Slots) {
	s.advance(slots.First)
	if known := &s.active[0]; known.lost == 0 && known.last == slots.First {
		// A reading that may hold for no time gets no stretch of its own, so it counts among the slots in doubt.
		known.lost, s.fresh = 1, plus(s.fresh, 1)
	}
	if newest := &s.active[len(s.active)-1]; slots.FirstBy == Never {
		// Whatever ends the one before it ends this too.
		newest.value, newest.last, newest.lost = newest.value.Hull(slots.Value), max(newest.last, slots.Last), plus(newest.lost, slots.Most)
	} else {
		s.active = append(s.active, candidate{value: slots.Value, firstBy: slots.FirstBy, last: slots.Last, lost: slots.Most})
	}
	if s.fresh = plus(s.fresh, slots.Most); slots.Likely != Never {
		s.guesses = append(s.guesses, guess{at: slots.Likely, shown: slots.Shown})
	}
}

// Idle implements Fold.
func (s *stepper) Idle(from, until int64) {
	s.advance(from)
	s.idleUntil = max(s.idleUntil, until)
}

// End implements Fold.
func (s *stepper) End() { s.advance(Never) }

func (s *stepper) advance(to int64) {
	for s.now < to {
		if s.now < s.idleUntil {
			if s.pass(min(to, s.idleUntil), stretch{value: vacant}); s.now == s.idleUntil {
				s.resume()
			}
			continue
		}
		next := s.settle(to)
		held := stretch{value: s.active[0].value, shown: s.shown, lost: s.active[0].lost, fresh: s.fresh}
		for i := range s.active[1:] {
			held.value, held.lost = held.value.Hull(s.active[i+1].value), plus(held.lost, s.active[i+1].lost)
		}
		s.fresh = 0
		s.pass(next, held)
	}
}

// settle drops what has surely ended by now, and returns when that or the estimate next changes, or else limit.
func (s *stepper) settle(limit int64) int64 {
	for i := len(s.active) - 1; i > 0; i-- {
		if s.active[i].firstBy <= s.now {
			s.active = slices.Delete(s.active, 0, i)
			break
		}
		limit = min(limit, s.active[i].firstBy)
	}
	for len(s.guesses) > 0 && s.guesses[0].at <= s.now {
		s.shown = s.guesses[0].shown
		s.guesses = slices.Delete(s.guesses, 0, 1)
	}
	if len(s.guesses) > 0 {
		return min(limit, s.guesses[0].at)
	}
	return limit
}

// resume ends an idle time. No slot from before its end holds on.
func (s *stepper) resume() {
	later := nothing
	rest := candidate{firstBy: s.now, last: s.now}
	for _, c := range s.active {
		if c.last >= s.now {
			later, rest.last, rest.lost = later.Hull(c.value), max(rest.last, c.last), plus(rest.lost, c.lost)
		}
	}
	rest.value = later.Hull(vacant)
	s.active, s.shown, s.guesses = append(s.active[:0], rest), types.Null, s.guesses[:0]
}

// pass gives the holder the time up to until.
func (s *stepper) pass(until int64, held stretch) {
	for s.current = held; s.span < len(s.spans); s.span++ {
		span := s.spans[s.span]
		if s.current.from, s.current.until = max(s.now, span.From), min(until, span.Until); s.current.from < s.current.until {
			s.holder.stretch(s.span, &s.current)
			s.current.fresh = 0
		}
		if until < span.Until {
			break
		}
	}
	s.now = until
}

func plus(a, b int64) int64 { return nullsem.Count{Max: a}.Plus(nullsem.Count{Max: b}).Max }

package schedule

import (
	"cmp"
	"slices"

	"lacuna/internal/catalog"
)

// Idle is a time [From, Until) in which nothing is expected of a channel, so that no value holds through it.
type Idle struct{ From, Until int64 }

// MayIdle reports whether anything is declared that could give a channel of the stream an idle time.
func MayIdle(stream *catalog.Stream) bool {
	return stream.Expectations.Len() > 0 || stream.RetireAfter > 0 || stream.Producers.MayStop()
}

// idle returns the window's idle times, in order and apart: the quiet times, those after the
// channel's producers have ended, and what retire_after excuses of its silences.
func (f *finder) idle(stretches []Stretch, atEnd bool) (idle []Idle) {
	span := interval{f.From, f.To + 1}
	if due := f.firstDue(); due != nil && (f.first == never || due.from < f.first) {
		span.from = max(span.from, due.from)
	} else if f.first != never {
		span.from = max(span.from, f.first)
	} else {
		return nil
	}
	// The hour that local clocks skip is no time at all, and a value holds on after it.
	declared := f.quiet
	declared.local = nil
	times := without(nil, span, declared.expected(nil, span))
	// A producer's end and a retirement are the last instants at which a reading is expected.
	for i := phaseIndex(f.phases, span.from); i < len(f.phases) && f.phases[i].from <= span.until; i++ {
		if phase := &f.phases[i]; phase.ended && phase.firstReading == never {
			times = append(times, interval{phase.from - 1, phase.until})
		} else if phase.ended {
			times = append(times, interval{phase.from - 1, min(phase.until, phase.firstReading)})
		}
	}
	retired := func(before, after int64) {
		for i := phaseIndex(f.phases, before); i < len(f.phases) && f.phases[i].from < after; i++ {
			if phase := &f.phases[i]; phase.retireAfter > 0 {
				times = append(times, interval{f.retirement(before, phase) - 1, after}.meet(phase.interval))
			}
		}
	}
	for i := 1; i < len(stretches); i++ {
		if before, after := stretches[i-1].Last.Time, stretches[i].First.Time; after-before > f.SafeStep(before, after) {
			retired(before, after)
		}
	}
	if atEnd {
		retired(f.last, Horizon)
	}
	slices.SortFunc(times, func(a, b interval) int { return cmp.Compare(a.from, b.from) })
	for _, time := range paint(nil, times, true) {
		if time = time.meet(span); !time.isEmpty() {
			idle = append(idle, Idle{From: time.from, Until: time.until})
		}
	}
	return idle
}

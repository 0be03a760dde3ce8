package schedule

import (
	"slices"
	"time"

	"lacuna/internal/types"
)

// Learner makes a channel's Schedule from the times of its readings, deleted ones
// included, which it is given in order.
type Learner struct {
	timeline *Timeline
	// first and last are never until there is a reading.
	first, last, readings int64
	// step is the time between the last two, or 0.
	step int64
	// kept has an entry for each of the timeline's phases.
	kept    []kept
	rhythms rhythms
	steady  steady
}

// kept is how the readings in a declared phase have kept to it.
type kept struct {
	tally
	// first and last are never until there is a reading in it.
	first, last int64
	// prompt and tardy count the steps that are just within its heartbeat, and just over.
	prompt, tardy int64
}

// A device's clock may make a heartbeat longer by one part in heartbeatSlip.
const heartbeatSlip = 100

// NewLearner begins with what is remembered of discarded readings, which may be nil.
func NewLearner(timeline *Timeline, discarded *Discarded) *Learner {
	return new(Learner).Reset(timeline, discarded)
}

// Reset is NewLearner in the memory of another.
func (l *Learner) Reset(timeline *Timeline, discarded *Discarded) *Learner {
	*l = Learner{timeline: timeline, first: never, last: never, steady: unsteady, kept: l.kept[:0]}
	for range timeline.phases {
		l.kept = append(l.kept, kept{first: never, last: never})
	}
	if l.rhythms.current.from = -Horizon; discarded != nil {
		l.recall(discarded)
	}
	return l
}

// Clone returns a learner that goes on from the same place.
func (l *Learner) Clone() *Learner {
	clone := *l
	clone.kept = slices.Clone(l.kept)
	return &clone
}

// Add takes the next reading.
func (l *Learner) Add(t int64) {
	if l.readings++; t <= l.last {
		return
	}
	if l.steady.add(l.last, t, t-l.last); l.last == never {
		l.first = t
	} else if l.step = t - l.last; l.timeline.learns {
		l.rhythms.add(l.last, t)
	}
	at := phaseIndex(l.timeline.phases, t)
	phase, k := &l.timeline.phases[at], &l.kept[at]
	if k.first == never {
		k.first = t
	} else if phase.period > 0 {
		k.add(phase, phase.calendar.placeOf(k.last), phase.calendar.placeOf(t))
	} else if over, slip := t-k.last-phase.heartbeat, phase.heartbeat/heartbeatSlip; 0 < over && over <= slip {
		k.tardy++
	} else if -slip <= over && over <= 0 {
		k.prompt++
	}
	l.last, k.last = t, t
}

func (k *kept) add(phase *Phase, before, after int64) {
	step := after - before
	if k.grid = gcd(k.grid, max(step, 1)); isLong(step, phase.period) {
		origin := phase.calendar.placeOf(k.first)
		k.long++
		k.note(before-origin, phase.period)
		k.note(after-origin, phase.period)
	} else if k.count(step, phase.period); step >= phase.period/2 {
		k.regular.add(oneStep(step))
	}
}

// AddRun takes the next readings at once, given the steps within their stretches. If the
// result might differ from adding them one by one, it takes none and reports false.
func (l *Learner) AddRun(stretches []Stretch, steps Steps) bool {
	first, last := stretches[0].First.Time, stretches[len(stretches)-1].Last.Time
	at := phaseIndex(l.timeline.phases, first)
	phase, k := &l.timeline.phases[at], &l.kept[at]
	if last >= phase.until || phase.calendar != nil || phase.period > 0 && !k.isUsual(steps, phase.period) ||
		phase.heartbeat > 0 && steps.Longest >= phase.heartbeat-phase.heartbeat/heartbeatSlip {
		return false
	}
	learns := l.timeline.learns
	if learns {
		if !l.rhythms.isSteady(steps) {
			return false
		}
		before := l.last
		for _, stretch := range stretches {
			if stretch.First.Time-before < l.rhythms.current.fast {
				return false
			}
			before = stretch.Last.Time
		}
	}
	for _, stretch := range stretches {
		if l.Add(stretch.First.Time); stretch.Last.Time > l.last {
			l.steady.add(l.last, stretch.Last.Time, steps.Longest)
			if l.step = steps.Longest; learns {
				l.rhythms.beat(stretch.Last.Time)
			}
		}
		l.last, k.last = stretch.Last.Time, stretch.Last.Time
	}
	l.readings += steps.Count
	if k.regular.add(steps); learns {
		l.rhythms.current.regular.add(steps)
		l.rhythms.current.grid = gcd(l.rhythms.current.grid, gridOf(steps))
	}
	k.grid = gcd(k.grid, gridOf(steps))
	return true
}

// Schedule returns what the declarations and the readings so far give.
func (l *Learner) Schedule() *Schedule {
	s := outline{first: l.first, last: l.last, lastStep: l.step, steady: l.steady, notBefore: never}
	phases, rhythms := make([]Phase, 0, 4), make([]rhythm, 0, 2)
	if l.timeline.learns {
		rhythms = l.rhythms.appendAll(rhythms)
		if last := &rhythms[len(rhythms)-1]; last.holds() {
			s.learned = last.period
		} else if last.period == 0 && len(rhythms) == 1 && 0 < l.readings && l.readings <= youngSteps {
			s.young, s.shortest = true, l.rhythms.unheard.Shortest
		}
	}
	for i, phase := range l.timeline.phases {
		k := &l.kept[i]
		if phase.ended {
			phase.firstReading = k.first
		}
		if phase.period > 0 {
			phase.pace = k.declaredPace(&phase)
		} else if k.tardy > 1 && 4*k.tardy >= k.prompt {
			// Only a device that is often a little late is excused for it.
			phase.pace.safe = phase.heartbeat + phase.heartbeat/heartbeatSlip
		} else {
			phase.pace.safe = phase.heartbeat
		}
		if phase.Kind == Declared || len(rhythms) == 0 {
			phases = append(phases, phase)
		} else {
			phases = l.timeline.appendLearned(phases, phase, rhythms)
		}
	}
	// A device that jitters at one rate can't be trusted to keep a grid at another.
	if slices.ContainsFunc(phases, func(p Phase) bool { return p.pace.jitter > 0 }) {
		for i := range phases {
			phases[i].pace.exact = false
		}
	}
	return l.timeline.share(s, phases)
}

func (k kept) declaredPace(phase *Phase) pace {
	first := k.first
	switch {
	case k.first != k.last:
		k.note(phase.calendar.placeOf(k.last)-phase.calendar.placeOf(first), phase.period)
	case first == never:
		// With no reading to contradict it, a start that was declared is on the grid.
		if phase.implied {
			k.grid = 1
		}
	case phase.due && (phase.calendar.placeOf(first)-phase.calendar.placeOf(phase.from))%phase.period == 0:
	case first%gcd(phase.period, time.Minute.Microseconds()) != 0:
		// Any one reading lies on some grid. Only a round time is evidence that the device keeps it.
		k.grid = 1
	}
	return k.pace(phase.period, true)
}

// appendLearned splits a phase for which nothing is declared by the rhythms in it.
func (t *Timeline) appendLearned(phases []Phase, whole Phase, rhythms []rhythm) []Phase {
	for i := range rhythms {
		r, phase, until := &rhythms[i], whole, Horizon
		if i+1 < len(rhythms) {
			until = rhythms[i+1].from
		}
		if phase.interval = whole.meet(interval{r.from, until}); phase.isEmpty() {
			continue
		}
		phase.due = phase.due && phase.from == whole.from
		if r.holds() {
			phase.Kind, phase.period, phase.pace = Learned, r.period, r.pace(r.period, false)
			phase.length = micros(phase.pace.step)
			// A daily device may keep the zone's clock, which the readings so far need not show.
			if r.period%types.MicrosPerDay == 0 && t.quiet.zone != time.UTC {
				phase.pace.exact = false
			}
		}
		phases = append(phases, phase)
	}
	return phases
}

package schedule

// Discarded is what is remembered of the readings that retention removed.
type Discarded struct {
	// First is the time of the earliest, and Last the reading at the boundary.
	First int64
	Last  Point
	// Slots counts them and the missing slots among them; if Open, there may be more.
	Slots int64
	Open  bool
	Memory
}

// Memory is how a channel kept to its schedule, up to the readings that are left.
type Memory struct {
	// Period is 0 if it had none. Fast is 0 unless the period was learned.
	Period, Fast int64
	Regular      Steps
	OffGrid      bool
}

// rememberedSteps keeps a memory from outweighing the readings that are left, which it has seen too.
const rememberedSteps = 64

// Memory returns what to remember of the readings up to a time. The learner must have had them all, and the later ones.
func (l *Learner) Memory(through int64) Memory {
	at := phaseIndex(l.timeline.phases, through)
	period, fast, t := l.timeline.phases[at].period, int64(0), l.kept[at].tally
	if period == 0 && l.timeline.learns {
		rhythms := l.rhythms.appendAll(nil)
		i := len(rhythms) - 1
		for rhythms[i].from > through {
			i--
		}
		for rhythms[i].burst {
			i++
		}
		if r := &rhythms[i]; r.holds() {
			period, fast, t = r.period, r.fast, r.tally
		}
	}
	if period == 0 {
		return Memory{}
	}
	if t.regular.Count > rememberedSteps {
		t.regular.Sum = int64(float64(t.regular.Sum) / float64(t.regular.Count) * rememberedSteps)
		t.regular.Count = rememberedSteps
	}
	return Memory{Period: period, Fast: fast, Regular: t.regular, OffGrid: t.grid%period != 0}
}

func (l *Learner) recall(d *Discarded) {
	l.first, l.last, l.readings = d.First, d.Last.Time, d.Slots
	t := tally{regular: d.Regular, grid: d.Period}
	if d.OffGrid {
		t.grid = 1
	}
	for i := range l.kept {
		phase, k := &l.timeline.phases[i], &l.kept[i]
		if phase.until <= d.First || phase.from > d.Last.Time {
			continue
		}
		k.first = max(d.First, phase.from)
		if k.last = k.first; d.Last.Time < phase.until {
			if k.last = d.Last.Time; phase.period == d.Period {
				k.tally = t
			} else {
				k.grid = max(phase.calendar.placeOf(k.last)-phase.calendar.placeOf(k.first), 0)
			}
		}
	}
	if d.Fast > 0 {
		l.rhythms.current = rhythm{from: -Horizon, start: d.First, beat: d.Last.Time, period: d.Period, fast: d.Fast, tally: t}
	}
}

// discarded adds the slots of the discarded readings. No quiet time excuses those.
func (f *finder) discarded(d *Discarded) {
	phase := f.At(d.First)
	if d.First == d.Last.Time && d.Slots == 1 && !d.Open {
		f.keep(phase.single(d.First, Retention))
		return
	}
	if first := phase.calendar.placeOf(d.First); phase.period > 0 && phase.pace.exact && !d.Open && phase.sameBeat(f.At(d.Last.Time)) &&
		phase.calendar.placeOf(d.Last.Time)-first == (d.Slots-1)*phase.period {
		f.keep(phase.slots(first, phase.period, d.Slots, 0, Retention))
		return
	}
	gap := Gap{Min: d.Slots, Max: d.Slots, likely: d.Slots, First: d.First, Last: d.Last.Time, Reason: Retention, Period: phase.length}
	// The count holds the lost readings only if whatever shows them now did so then.
	if counted := f.sequenced || f.stream.Complete || d.Period == f.At(d.Last.Time).period && d.Period > 0; d.Open || !counted {
		gap.Max = Unbounded
	}
	f.keep(gap)
}

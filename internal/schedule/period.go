package schedule

import "lacuna/internal/types"

// single returns the gap of one slot.
func (p *Phase) single(t int64, reason Reason) Gap {
	gap := regular(nil, t, 1, 1, 0)
	gap.Reason, gap.Period = reason, p.length
	return gap
}

// slots returns a gap of the phase, whose origin is on its calendar's scale.
func (p *Phase) slots(origin, step, count, slack int64, reason Reason) Gap {
	gap := regular(p.calendar, origin, step, count, slack)
	gap.Reason, gap.Period = reason, p.length
	return gap
}

// silent is the time between two neighbouring readings, either of which may be never.
type silent struct {
	before, after int64
	reason        Reason
	// anchor is the last reading or slot whose time is known, or never.
	anchor int64
}

// slotsBetween returns the gaps that the clock shows between two neighbouring readings,
// either of which may be never. They are valid until the next call, and may reach outside the window.
func (f *finder) slotsBetween(before, after int64, reason Reason) []Gap {
	f.clock = f.clock[:0]
	if before != never && after != never && after-before <= f.SafeStep(before, after) {
		return nil
	}
	span := interval{before + 1, after}
	if before == never {
		span.from = f.firstDue().from
	}
	if after == never {
		span.until = Horizon
	}
	s := silent{before: before, after: after, reason: reason, anchor: before}
	for i := phaseIndex(f.phases, span.from); i < len(f.phases) && f.phases[i].from < span.until; i++ {
		phase := &f.phases[i]
		if phase.Kind == None || phase.excuses(before) ||
			after == never && phase.Kind == Learned && f.sequenced && f.trustsSilence() {
			continue
		}
		within, found := span.meet(phase.interval), len(f.clock)
		within.until = min(within.until, f.retirement(before, phase))
		if f.quiet.recurs() && (after == never || !f.sequenced) {
			// A recurring time costs work for each day, so stay near the window.
			margin := 8*types.MicrosPerDay + 2*(phase.period+phase.heartbeat)
			within = within.meet(interval{f.From - margin, max(f.To, f.End) + margin})
		}
		if f.parts = f.quiet.expected(f.parts[:0], within); phase.heartbeat > 0 {
			f.byHeartbeat(&s, phase)
		} else {
			f.byPeriod(&s, i)
		}
		for j := found; j < len(f.clock) && phase.Kind == Learned; j++ {
			// A rhythm is no promise: the device may have had nothing to say.
			f.clock[j].Min = 0
		}
	}
	return f.clock
}

func (f *finder) byHeartbeat(s *silent, phase *Phase) {
	for _, part := range f.parts {
		reason, longest, beyond := s.reason, phase.pace.safe, int64(0)
		later := part.meet(interval{f.End + 1, f.To + 1})
		switch {
		case s.after == never && phase.Kind == Learned:
			part.until, longest = min(part.until, f.End+1), phase.heartbeat/2
		case s.after == never:
			if part.from <= f.End {
				beyond = max(0, min(part.until-f.End-1, f.Ago-f.grace(f.End)))
			}
			part.until = min(part.until, f.End+1)
		case phase.Kind == Declared:
			reason = ByHeartbeat
		}
		// The first reading is due at a start that was declared.
		if opens := s.before == never && part.from == phase.from && !phase.implied; opens && !part.isEmpty() || part.until+beyond-part.from >= longest {
			f.clock = append(f.clock, Gap{Max: Unbounded, First: part.from, Last: part.until - 1, Reason: reason, Period: phase.length})
		}
		// Whoever looks past the window's end must allow for the readings that are due there.
		if s.after == never && !later.isEmpty() {
			f.clock = append(f.clock, Gap{Max: Unbounded, First: later.from, Last: later.until - 1, Reason: reason, Period: phase.length})
		}
	}
}

// byPeriod adds the slots in the expected parts of a phase.
//
// Slots go on at the period from the last reading or slot. One is missing if it is more
// than half a period before the next reading, which is round(elapsed / period) - 1 with
// halves rounding down. Where a new period starts with a reading due, that instant
// ends the old period's slots as a reading would, and is the new period's first slot.
func (f *finder) byPeriod(s *silent, at int) {
	phase := &f.phases[at]
	scale, period := phase.calendar, phase.period
	origin, exact := never, phase.pace.exact
	switch {
	case phase.due && (s.anchor == never || s.anchor < phase.from && startsAfresh(&f.phases[at-1], phase, s.anchor)):
		if phase.Kind == Declared && !phase.implied {
			origin = scale.placeOf(phase.from)
		}
	case s.anchor != never:
		origin = scale.placeOf(s.anchor) + period
		exact = exact && f.At(s.anchor).pace.exact
	}
	if origin == never && exact && s.after < phase.until && s.after != never {
		origin = scale.placeOf(s.after) - (scale.placeOf(s.after)-scale.placeOf(phase.from))/period*period
	}
	last := scale.placeOf(phase.until - 1)
	if s.after != never {
		last = min(last, scale.placeOf(s.after)-period/2-1)
		exact = exact && (s.after >= phase.until || (scale.placeOf(s.after)-origin)%period == 0)
	}
	if at+1 < len(f.phases) {
		if next := &f.phases[at+1]; next.due && next.period > 0 && !next.sameBeat(phase) {
			last = min(last, scale.placeOf(phase.until)-period/2-1)
		}
	}
	if origin == never || !exact {
		f.offGrid(s, phase, origin)
		return
	}
	if origin > last {
		return
	}
	gap := phase.slots(origin, period, (last-origin)/period+1, 0, s.reason)
	s.anchor = gap.Last
	for _, part := range f.parts {
		gap.cut(part.from, part.until-1, 0, f.addClock)
	}
}

func (f *finder) addClock(gap Gap) { f.clock = append(f.clock, gap) }

// startsAfresh reports whether a phase's first reading is still due after the reading or
// slot at anchor. It is not if the period goes on unchanged, or if that one was it, early.
func startsAfresh(previous, phase *Phase, anchor int64) bool {
	shorter := phase.period
	if previous.period > 0 {
		shorter = min(shorter, previous.period)
	}
	return !previous.sameBeat(phase) && 2*(phase.from-anchor) >= shorter
}

// offGrid is byPeriod for a channel whose times can only be estimated. Origin is the first
// slot's place, or never if that is unknown. A device may take up any beat after a quiet
// time, so each expected part goes by the readings that it touches.
func (f *finder) offGrid(s *silent, phase *Phase, origin int64) {
	p, scale := &phase.pace, phase.calendar
	// A slot that is this near to the start of a quiet time is taken to lie in it. One near its end is not.
	opening, closing := 3*p.jitter, min(3*p.jitter, p.step/4)
	if opening+p.jitter > p.step/10 {
		// The reading before may have been so late that the slot was due well before the start.
		opening = -p.jitter
	}
	for _, part := range f.parts {
		follows, precedes := s.before != never && part.from == s.before+1, part.until == s.after
		from, until := scale.placeOf(part.from), scale.placeOf(part.until)
		// No slot is nearer to a reading than half a period.
		if s.before != never {
			from = max(from, scale.placeOf(s.before)+p.step/2)
		}
		if s.after != never {
			until = min(until, scale.placeOf(s.after)-p.step/2)
		}
		switch {
		case follows && precedes:
			f.betweenReadings(s, phase)
		case from >= until:
		case follows && s.after == never && f.endsOnExtra(phase):
			f.onward(s, phase, scale.placeOf(s.before)+p.step, p.step, part, until)
		case follows:
			// A reading just one period before the edge was on time, however late others have been.
			start := scale.placeOf(s.before)
			if off := until - start - phase.period; start+p.step+opening < until && max(off, -off) > phase.period/1000 {
				f.onward(s, phase, start+p.step, 0, part, until)
			}
		case origin == from && phase.due:
			f.onward(s, phase, origin, 0, interval{max(part.from-p.step/2, s.before+1), part.until}, until)
		case precedes:
			f.backward(s, phase, from-closing, part)
		default:
			part.from = max(part.from-closing, s.before+1)
			f.onward(s, phase, from+p.step/2, p.step/2, part, until)
		}
	}
	s.anchor = never
}

// endsOnExtra reports whether the last reading came between two beats, so that the next may be due at once.
func (f *finder) endsOnExtra(phase *Phase) bool {
	return 0 < f.lastStep && f.lastStep < phase.pace.step-phase.pace.step/4
}

func (f *finder) betweenReadings(s *silent, phase *Phase) {
	p, start := phase.pace, phase.calendar.placeOf(s.before)
	elapsed := phase.calendar.placeOf(s.after) - start
	if !isLong(elapsed, phase.period) {
		if elapsed > p.safe {
			gap := phase.slots(start+p.step, p.step, 1, p.step, s.reason)
			gap.Min, gap.First, gap.Last = 0, s.before+1, s.after-1
			f.addClock(gap)
		}
		return
	}
	fewest, likely, most := p.stepsIn(elapsed)
	likely, most = max(likely, 2), max(most, 2)
	off := max(elapsed-likely*p.step, likely*p.step-elapsed)
	slack := max(phase.period/2, off+p.jitter) + max(most-likely, likely-fewest, p.extras)*p.step
	gap := phase.slots(start+p.step, p.step, most-1, max(slack, 1), s.reason)
	gap.Min, gap.likely, gap.First, gap.Last = fewest-1, likely-1, max(gap.First, s.before+1), min(gap.Last, s.after-1)
	f.addClock(gap)
}

// onward adds the slots of an expected part from the place first, give or take unsure, up to the place until.
func (f *finder) onward(s *silent, phase *Phase, first, unsure int64, part interval, until int64) {
	p, scale := &phase.pace, phase.calendar
	// The slots stray further the longer the silence, so look no further than the window.
	seen := min(until, max(scale.placeOf(f.To), first)+p.step)
	stray := unsure + p.strayOver(seen-first+p.step)
	if s.after == never && part.from == s.before+1 && f.To < max(scale.timeOf(first-p.reach-stray), f.notBefore) {
		return
	}
	if s.after != never && f.sequenced {
		stray = unsure + p.strayOver(until-first+p.step)
	}
	gap := phase.slots(first, p.step, (until+stray+p.reach-first)/p.step+1, max(phase.period/2+stray, 1), s.reason)
	gap.First, gap.likely = max(gap.First, part.from), gap.SlotsBefore(scale.timeOf(until))
	gap.cut(part.from, min(scale.timeOf(until), part.until)-1, p.reach+stray, func(gap Gap) {
		// A reading that was due before a quiet time may be taken in it.
		latest := min(gap.nominal(gap.Max-1)+gap.slack, part.until+min(3*p.jitter, p.step/4))
		if s.after != never {
			latest = min(latest, s.after)
		}
		gap.Last = max(gap.Last, latest-1)
		f.addClock(gap)
	})
}

// backward adds the slots of an expected part that ends at a reading, back to the place from.
func (f *finder) backward(s *silent, phase *Phase, from int64, part interval) {
	p, end := &phase.pace, phase.calendar.placeOf(s.after)
	if end-p.step < from {
		return
	}
	stray := p.strayOver(end - from)
	count := (end - from + stray + 2*p.reach) / p.step
	gap := phase.slots(end-count*p.step, p.step, count, max(phase.period/2+stray, 1), s.reason)
	gap.Last = min(gap.Last, s.after-1)
	earliest := max(phase.calendar.timeOf(from), s.before+1)
	gap.cut(part.from, s.after-1, p.reach+stray, func(gap Gap) {
		// A reading that was due after a quiet time may be taken in it.
		gap.First = min(gap.First, max(gap.nominal(0)-gap.slack, earliest))
		f.addClock(gap)
	})
}

package schedule

// byPeriod judges each pair of neighbours, since a fixed grid invents gaps under drift.
func (f *finder) byPeriod(stretches []Stretch) {
	for i, stretch := range stretches {
		if i > 0 {
			before, after := stretches[i-1].Last.Time, stretch.First.Time
			if after > f.from && before < f.to && after-before > f.SafeStep(before, after) {
				f.periodSlots(before, after, ByPeriod, f.add)
			}
		}
		if !stretch.Deleted {
			f.adjacent = false
		} else if gap := f.single(stretch.First.Time, Deleted); gap.Period > 0 {
			f.add(gap)
		}
	}
}

// periodSlots emits the slots between the readings at before and after, either of
// which may be never, phase by phase.
//
// Slots go on at the period from the last reading or slot. One is missing if it is more
// than half a period before the next reading, which is round(elapsed / period) - 1 with
// halves rounding down. Where a new period starts with a reading due, that instant
// ends the old period's slots as a reading would, and is the new period's first slot.
func (f *finder) periodSlots(before, after int64, reason Reason, emit func(Gap)) {
	phases := f.Timeline.phases
	anchor := before
	for i := f.Timeline.phaseIndex(before); i < len(phases) && (after == never || phases[i].from <= after); i++ {
		phase, period := phases[i], phases[i].Period
		if period == 0 {
			continue
		}
		var first int64
		switch {
		case phase.due && (anchor == never || (anchor < phase.from && startsAfresh(phases[i-1], phase, anchor))):
			first = phase.from
		case anchor == never:
			continue
		default:
			first = anchor + max(1, (phase.from-anchor+period-1)/period)*period
		}
		last := phase.until - 1
		if after != never {
			last = min(last, after-period/2-1)
		}
		if i+1 < len(phases) && phases[i+1].due && phases[i+1].Period != period && phases[i+1].Period > 0 {
			last = min(last, phase.until-period/2-1)
		}
		if first <= last {
			gap := Regular(first, period, (last-first)/period+1, reason)
			anchor = gap.Last
			emit(gap)
		}
	}
}

// startsAfresh reports whether a phase's first reading is still due after the reading or
// slot at anchor. It is not if the period goes on unchanged, or if that one was it, early.
func startsAfresh(previous, phase Phase, anchor int64) bool {
	shorter := phase.Period
	if previous.Period > 0 {
		shorter = min(shorter, previous.Period)
	}
	return previous.Period != phase.Period && 2*(phase.from-anchor) >= shorter
}

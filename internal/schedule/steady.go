package schedule

// Most windows of most channels hold no gap between readings. A learner notes how far back the
// steps have been alike, so that a schedule can prove as much with no look at the readings.

// steady is a channel's last steps: none after the reading at since is longer than longest.
// Which steps it takes to be alike decides only how often the proof succeeds.
type steady struct{ since, longest int64 }

// unsteady proves nothing.
var unsteady = steady{since: Horizon}

// add takes the steps from one reading to a later one, given the longest of them.
func (s *steady) add(before, after, longest int64) {
	switch {
	case *s == unsteady || s.longest > 0 && longest > s.longest+s.longest/4:
		*s = steady{since: after}
	case longest < s.longest-s.longest/3:
		*s = steady{before, longest}
	default:
		s.longest = max(s.longest, longest)
	}
}

// NoteDeleted is given the time of the last of the learner's readings that were deleted.
func (l *Learner) NoteDeleted(last int64) {
	if last >= l.steady.since {
		l.steady = unsteady
	}
}

// Unbroken returns a history with no stretches, and reports whether it gives the window's gaps as the channel's own would.
func (s *Schedule) Unbroken(w Window) (History, bool) {
	since := s.steady.since
	return History{AtStart: w.From < since, AtEnd: s.last < w.To},
		s.steady != unsteady && (since <= w.From || since == s.first) && !w.Idle &&
			s.stream.Sequence < 0 && !s.marksLosses && s.steady.longest <= s.SafeStep(since, s.last)
}

// isOnTime reports whether the slot after the last reading surely lies after an instant.
func (s *Schedule) isOnTime(t int64) bool {
	phase := &s.phases[len(s.phases)-1]
	return phase.pace.exact && phase.calendar == nil && phase.from <= s.last && t < s.last+phase.period
}

package schedule

// outages adds the gaps of a stream whose source reports only changes, and marks where it may
// have lost some. Nothing is known from such a mark until the channel's next reading. A deleted
// reading is a mark too, as is the last that was discarded, which is then the first stretch.
func (f *finder) outages(stretches []Stretch, discarded bool) {
	for i := 0; i < len(stretches); i++ {
		if !stretches[i].Deleted && (i > 0 || !discarded) {
			continue
		}
		span := interval{stretches[i].First.Time, Horizon}
		if !stretches[i].Deleted {
			span.from++
		}
		for ; i < len(stretches); i++ {
			// No quiet time excuses the mark itself, which may stand for a reading that was taken.
			if at := stretches[i].First.Time; stretches[i].Deleted && !f.Expected(at) {
				f.keep(Gap{Max: 1, First: at, Last: at, Reason: Outage})
			}
			if i+1 == len(stretches) || !stretches[i+1].Deleted {
				break
			}
		}
		last := stretches[i].First.Time
		if span.until = f.retirement(last, f.At(last)); i+1 < len(stretches) {
			span.until = min(span.until, stretches[i+1].First.Time)
		}
		f.parts = f.quiet.expected(f.parts[:0], span.meet(interval{f.From, f.To + 1}))
		for _, part := range f.parts {
			f.keep(Gap{Max: Unbounded, First: part.from, Last: part.until - 1, Reason: Outage})
		}
	}
}

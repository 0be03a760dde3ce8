package schedule

import (
	"time"

	"lacuna/internal/types"
)

// Outlook says what it would take to change a channel's gaps, so that whoever follows
// many channels need not ask again at every reading and every tick of the clock.
type Outlook struct {
	// Last is the time of the channel's last reading, or math.MinInt64.
	Last int64
	// Next is when the clock alone may next add to its gaps, or change whether it is expected.
	// Where their times are not exact they grow all the time, and it is merely soon.
	Next int64
	// Lead is how far past that reading an open window moves before it waits for the next.
	Lead int64
	// A reading before Until that comes from Shortest to Longest after the last, with the next
	// number, changes no gap. Longest is 0 if any may. Next is then at least Patience after
	// that reading, or else Until.
	Until, Shortest, Longest, Patience int64
}

// lookahead is how far an outlook reaches.
const lookahead = types.MicrosPerDay

// outlook is for an Open window, whose gaps have been found.
func (f *finder) outlook() Outlook {
	asked := f.Window
	defer func() { f.Window = asked }()
	now, phase := asked.End, f.At(asked.End)
	o := Outlook{Last: f.last, Until: f.nextEdge(now, phase)}
	o.Next = min(o.Until, f.nextGap(&o, now, phase))
	if retired := f.retirement(f.last, phase); retired > now {
		o.Next = min(o.Next, retired)
	}
	if f.last != never && f.last >= phase.from && !phase.ended && phase.calendar == nil && !f.marksLosses {
		f.usualStep(&o, phase)
	}
	return o
}

// nextEdge returns the next instant at which another declaration holds.
func (f *finder) nextEdge(now int64, phase *Phase) int64 {
	span := interval{now, min(now+lookahead, phase.until)}
	switch f.parts = f.quiet.expected(f.parts[:0], span); {
	case len(f.parts) == 0:
		return span.until
	case f.parts[0].from > now:
		return f.parts[0].from
	}
	return f.parts[0].until
}

// nextGap moves the window, and sets the outlook's Lead.
func (f *finder) nextGap(o *Outlook, now int64, phase *Phase) int64 {
	period := max(phase.length.Microseconds(), phase.heartbeat)
	// The longer a silence has lasted, the less each further moment of it tells.
	soon := func(since int64) int64 {
		if period == 0 {
			return now + min(max((now-since)/8, types.MicrosPerSecond), time.Minute.Microseconds())
		}
		return now + min(max((now-since)/8, period/16, 1), period)
	}
	next := Horizon
	if f.last == never && f.firstDue() == nil {
		return next
	}
	f.End = max(now, f.last) + lookahead
	if f.last != never {
		earliest, due := f.nextSlot()
		overdue := min(due, f.End) + f.grace(f.last)
		o.Lead = max(min(earliest, f.End)-1-f.last, 0)
		if f.last-now > types.MicrosPerSecond {
			// Readings ahead of the clock enter the window, with the gaps between them.
			next = min(soon(now-8*period), f.last)
		}
		if unscheduled := phase.Kind == None && f.learns && !f.sequenced; overdue > now && !unscheduled {
			return min(next, overdue)
		}
	}
	if phase.Kind == None && (f.learns || f.sequenced) {
		return min(next, soon(max(f.last, phase.from, -Horizon)))
	}
	f.From, f.To = now, f.End
	for _, gap := range f.slotsBetween(f.last, never, Silence) {
		switch begins := gap.First + phase.pace.safe; {
		case gap.Last <= now:
		case phase.heartbeat > 0 && phase.Kind == Declared && begins > now && f.last != never:
			next = min(next, begins)
		case gap.First > now:
			next = min(next, gap.First)
		case gap.Timed:
			next = min(next, gap.TimeAt(gap.SlotsBefore(now+1)))
		default:
			next = min(next, soon(gap.First))
		}
	}
	return next
}

func (f *finder) usualStep(o *Outlook, phase *Phase) {
	switch period := phase.period; {
	case phase.Kind == None && !f.learns && (!f.sequenced || f.trustsSilence()):
		o.Shortest, o.Longest, o.Patience = 1, Horizon, Horizon
	case phase.Kind == Declared && phase.heartbeat > 0:
		o.Shortest, o.Longest, o.Patience = 1, phase.heartbeat, phase.heartbeat
	case period == 0 || phase.heartbeat > 0 || !phase.pace.settled:
	case len(f.found) == 0:
		// Even if a learned period follows the shortest of these steps, the longest is no gap.
		o.Shortest, o.Longest = period-period/10, period+period/10
		o.Patience = o.Shortest + f.grace(f.last)/4*3
	case phase.pace.exact:
		// Any other step would take the gaps off the grid.
		o.Shortest, o.Longest, o.Patience = period, period, period+f.grace(f.last)
	}
	if phase.retireAfter > 0 {
		o.Longest, o.Patience = min(o.Longest, phase.retireAfter), min(o.Patience, phase.retireAfter)
	}
}

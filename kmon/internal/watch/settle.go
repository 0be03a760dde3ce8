package watch

import (
	"math"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/sqlplan"
)

// driftInterval is how often the hot channels of a query that drifts with the clock are run.
const driftInterval = time.Second

// screen narrows a run to the suspects and the channels that are held, if it can, since settle would have to find them anyway.
func (w *Watch) screen(m sqlplan.Moment) (_ sqlplan.Moment, screened bool) {
	if !w.tracked || !w.query.Screened() {
		return m, false
	}
	rest, some := m, []archive.Channel{}
	if m.Only != nil {
		held, others := lists.Split(m.Only, func(channel archive.Channel) bool { return w.holds(channel.ID) })
		if rest.Only, some = others, append(some, held...); len(others) == 0 {
			return m, false
		}
	}
	// The screen may meet an error that the query does not.
	suspects, complete, err := w.query.Suspects(rest)
	if screened = err == nil && (complete || m.Only != nil); screened {
		m.Only = distinct(append(some, suspects...))
	}
	return m, screened
}

func (w *Watch) holds(id archive.ChannelID) bool {
	return w.options.Holds != nil && w.options.Holds(id)
}

// settle decides which of an update's channels stay hot, and when the clock next moves each of those.
// It finds the suspects among them, unless they have been screened.
func (w *Watch) settle(u *Update, suspects []archive.Channel, screened bool) error {
	channels, hot := u.Only, map[archive.ChannelID]bool{}
	if channels == nil {
		channels = u.Snapshot.Channels(w.query.Stream)
	}
	for _, owner := range u.Owners {
		hot[owner] = true
	}
	var rest []archive.Channel
	for _, channel := range channels {
		if !hot[channel.ID] && w.query.Screened() && !w.holds(channel.ID) {
			rest = append(rest, channel)
		} else {
			hot[channel.ID] = true
		}
	}
	if !screened {
		suspects = nil
	}
	if m := u.Moment; !screened && w.tracked && len(rest) > 0 {
		var err error
		m.Only = rest
		if suspects, _, err = w.query.Suspects(m); err != nil {
			suspects = rest
		}
	}
	for _, channel := range suspects {
		hot[channel.ID] = true
	}
	var warm, cold []archive.Channel
	for _, channel := range channels {
		next := catalog.Forever
		if w.tracked {
			var err error
			if next, err = w.nextChange(u.Snapshot, channel.ID, u.At.UnixMicro(), hot[channel.ID]); err != nil {
				return err
			}
			w.timers.set(channel.ID, next)
		}
		if hot[channel.ID] || next != catalog.Forever {
			warm = append(warm, channel)
		} else {
			cold = append(cold, channel)
		}
	}
	w.inbox.heat(warm, kept)
	w.inbox.cool(cold, w.round, u.Only == nil)
	return nil
}

// nextChange returns when a reading next enters a channel's window, or if it is hot, when anything next leaves.
func (w *Watch) nextChange(snapshot archive.Snapshot, id archive.ChannelID, now int64, hot bool) (int64, error) {
	stream, next := w.query.Stream, catalog.Forever
	ahead, found, err := snapshot.KnownAfter(stream, id, -1, now+1)
	if found {
		next = ahead.Time
	}
	if hot && w.query.Drifts {
		next = min(next, now+driftInterval.Microseconds())
	}
	if err != nil || !hot || w.reach.length == 0 {
		return next, err
	}
	window := present(now, now)
	due, err := snapshot.Due(stream, id, window)
	if err == nil && due.End < now {
		// It stands still until a reading comes, or is overdue.
		window.Ahead = true
		due, err = snapshot.Due(stream, id, window)
		return max(min(next, due.Outlook.Next), now+1), err
	} else if err != nil {
		return next, err
	}
	from, leaves := now-w.reach.length+1, int64(math.MaxInt64)
	first, found, err := snapshot.KnownAfter(stream, id, -1, from)
	if err != nil {
		return next, err
	} else if found {
		leaves = first.Time
	}
	// Only what lies before that reading can leave sooner.
	window.From, window.To = from, min(now, leaves)
	if due, err = snapshot.Due(stream, id, window); err != nil {
		return next, err
	}
	unwatched, err := snapshot.Unwatched(stream, id, from, window.To)
	for _, gap := range unwatched {
		leaves = min(leaves, gap.Last)
	}
	for _, gap := range due.Gaps {
		switch period := gap.Period.Microseconds(); {
		case gap.Timed || gap.First > from:
			leaves = min(leaves, gap.First)
		case gap.Last >= now:
			// It fills the window, and the hub follows its other end.
		case period > 0:
			leaves = min(leaves, gap.Last, from+period/8)
		default:
			leaves = min(leaves, gap.Last)
		}
	}
	if leaves != math.MaxInt64 {
		next = min(next, leaves+w.reach.length)
	}
	return max(next, now+1), err
}

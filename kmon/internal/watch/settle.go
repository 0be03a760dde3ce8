package watch

import (
	"math"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
)

// driftInterval is how often the hot channels of a query that drifts with the clock are run.
const driftInterval = time.Second

// settle decides which of the channels that were run stay hot, and when the clock next moves each of those.
func (w *Watch) settle(u *Update) error {
	channels, hot := u.Only, map[archive.ChannelID]bool{}
	if channels == nil {
		channels = u.Snapshot.Channels(w.query.Stream)
	}
	for _, owner := range u.Owners {
		hot[owner] = true
	}
	var rest []archive.Channel
	for _, channel := range channels {
		if !hot[channel.ID] && w.query.Screened() && (w.options.Holds == nil || !w.options.Holds(channel.ID)) {
			rest = append(rest, channel)
		} else {
			hot[channel.ID] = true
		}
	}
	if m := u.Moment; w.tracked && len(rest) > 0 {
		m.Only = rest
		// The screen may meet an error that the query does not.
		if w.query.Suspects(m, func(channel archive.Channel) { hot[channel.ID] = true }) != nil {
			for _, channel := range rest {
				hot[channel.ID] = true
			}
		}
	}
	var warm, cold []archive.Channel
	for _, channel := range channels {
		next, err := catalog.Forever, error(nil)
		if w.tracked {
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
	from, leaves := now-w.reach.length+1, int64(math.MaxInt64)
	first, found, err := snapshot.KnownAfter(stream, id, -1, from)
	if err != nil {
		return next, err
	} else if found {
		leaves = first.Time
	}
	// Only what lies before that reading can leave sooner.
	to := min(now, leaves)
	due, err := snapshot.Due(stream, id, schedule.Window{From: from, To: to, End: now, Queried: true, Present: true, Open: true})
	if err != nil {
		return next, err
	}
	unwatched, err := snapshot.Unwatched(stream, id, from, to)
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

package watch

import (
	"maps"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

// A reading may be out of the window by the time that the query runs: the window is short, the server
// was busy or down, or a later reading has taken its place. A thorough watch then replays it, by
// running the query as of a past moment at which the window held the reading.

const (
	// wholeReplaysAtOnce keeps a query that is far behind from neglecting the present.
	wholeReplaysAtOnce = 8
	// longestFailure is how much of the time for which a query failed is made up for.
	longestFailure = 15 * time.Minute
)

// backlog is the readings that a thorough watch has yet to judge.
type backlog struct {
	// behind is the time from which it may have missed some, or catalog.Forever.
	behind    int64
	sightings []sighting
	// replays has the channels to run as of each moment.
	replays map[int64][]archive.Channel
}

// endOfStretch returns the last instant of the one that holds t, among stretches of some length.
func endOfStretch(t, length int64) int64 { return t - types.FloorMod(t, length) + length - 1 }

// grace is the greatest lateness of the watch's streams.
func (w *Watch) grace() (longest int64) {
	for _, f := range w.own {
		longest = max(longest, lateness(f.stream))
	}
	return longest
}

func (w *Watch) fallBehind(at time.Time) { w.behind = min(w.behind, at.UnixMicro()-w.grace()) }

// fail gives up the sightings, which would pile up for as long as the query fails.
func (w *Watch) fail(e *event) {
	for _, s := range slices.Concat(w.sightings, e.sightings) {
		w.behind = min(w.behind, s.at)
	}
	w.fallBehind(e.at)
	w.behind = max(w.behind, e.at.Add(-longestFailure).UnixMicro())
	w.sightings, w.replays = nil, nil
}

// Judged returns a time up to which all commits have been handled, and an earlier one for Options.Since.
// It also reports whether a stream has been written to since the last call.
func (w *Watch) Judged() (commits, readings time.Time, written bool) {
	commits = time.Now()
	if a, waiting := w.hub.first(); waiting > 0 {
		commits = a.at
	}
	w.inbox.mu.Lock()
	defer w.inbox.mu.Unlock()
	if len(w.inbox.events) > 0 || !w.inbox.lost.IsZero() || !w.Incremental() || w.failed {
		commits = w.at
	}
	oldest := min(w.behind, commits.UnixMicro()-w.grace())
	for at := range w.replays {
		oldest = min(oldest, at-max(w.reach.length, w.grace()))
	}
	written, w.inbox.written = w.inbox.written, false
	return commits, time.UnixMicro(oldest), written
}

// replay gives use an update for each past moment that the run at m would otherwise pass over.
func (w *Watch) replay(m sqlplan.Moment, use func(*Update) error) error {
	if m.Only == nil {
		if err := w.catchUp(m); w.mayPass(err) {
			// The present must not wait for a partition that is not served.
			w.behind = max(w.behind, m.At.Add(-longestFailure).UnixMicro())
		} else if err != nil {
			return err
		}
	}
	if err := w.schedule(m); err != nil || len(w.replays) == 0 {
		return err
	}
	for done, at := range slices.Sorted(maps.Keys(w.replays)) {
		past := sqlplan.Moment{Snapshot: m.Snapshot, At: time.UnixMicro(at), Past: true}
		if w.partial {
			past.Only = distinct(w.replays[at])
		} else if done == wholeReplaysAtOnce {
			break
		}
		u, err := w.run(past)
		if w.mayPass(err) || w.ctx.Err() != nil {
			break
		}
		// An error that the past gave is over, and would come again at each try.
		if delete(w.replays, at); err != nil {
			continue
		}
		if err := use(u); err != nil {
			return err
		}
	}
	return nil //nolint:nilerr // a replay that was interrupted stays queued
}

// schedule chooses a moment for each sighting that is out of the window.
func (w *Watch) schedule(m sqlplan.Moment) error {
	now := m.At.UnixMicro()
	var ahead []sighting
	for _, s := range w.sightings {
		at := s.at
		switch {
		case at > now:
			ahead = append(ahead, s)
			continue
		case w.reach.length > 0 && at > now-w.reach.length, w.reach == reach{}:
			continue
		case w.reach.length > 0:
			at = endOfStretch(at, w.reach.length)
		default:
			first, err := firstOfLast(m.Snapshot.Tolerant(), s.stream, s.channel.ID, s.stream.ToStored(now), w.reach.slots)
			if err != nil {
				return err
			} else if at >= s.stream.FromStored(first) {
				continue
			}
			if w.partial {
				break
			}
			// Many readings can share one whole run, since each is among the last for a while.
			status, err := m.Snapshot.Tolerant().Status(s.stream, s.channel.ID, s.stream.ToStored(now))
			if at = min(endOfStretch(at, max(status.Period.Microseconds()/2, 1)), now); err != nil {
				return err
			}
		}
		if w.replays == nil {
			w.replays = map[int64][]archive.Channel{}
		}
		if w.partial || w.replays[at] == nil {
			w.replays[at] = append(w.replays[at], s.channel)
		}
	}
	w.sightings = ahead
	return nil
}

// catchUp sights the stored readings that the hub has not shown the watch.
func (w *Watch) catchUp(m sqlplan.Moment) error {
	for _, f := range w.own {
		from, to := w.behind, m.At.UnixMicro()-w.reach.length
		if !f.thorough || from > to {
			continue
		}
		spec := archive.ScanSpec{Channels: m.Snapshot.Channels(f.stream), From: f.stream.ToStored(from), To: f.stream.ToStored(to)}
		for column := range f.stream.Columns {
			spec.Columns = append(spec.Columns, column)
		}
		if err := archive.ScanEach(m.Snapshot, f.stream, spec, func(readings *vector.Batch) error {
			w.sightAll(m.Snapshot, f, readings)
			return nil
		}); err != nil {
			return err
		}
	}
	w.behind = catalog.Forever
	return nil
}

func (w *Watch) sightAll(snapshot archive.Snapshot, f *follower, readings *vector.Batch) {
	w.hub.mu.Lock()
	passed, all := f.screen(readings)
	passed = slices.Clone(passed)
	w.hub.mu.Unlock()
	key := make([]types.Value, len(f.stream.Stream.Key))
	for row := range readings.Len {
		if _, passes := slices.BinarySearch(passed, int32(row)); !passes && !all {
			continue
		}
		for part, column := range f.stream.Stream.Key {
			key[part] = readings.Cols[column].Value(row)
		}
		if channel, ok := snapshot.Channel(f.stream, key); ok {
			w.sightings = f.sight(w.sightings, channel, readings.Cols[f.stream.Stream.Time].Ints[row])
		}
	}
}

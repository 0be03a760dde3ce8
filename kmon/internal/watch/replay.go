package watch

import (
	"maps"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

// By the time that the query runs, its window may not be the one that ended at a reading: the reading came late or in a
// batch, the window is short, or the server was busy or down. A thorough watch then replays it, by running the query as of then.

const (
	// wholeReplaysAtOnce keeps a query that is far behind from neglecting the present.
	wholeReplaysAtOnce = 8
	// replaysAWindow bounds the replays that hold one reading. Windows that are nearer to each other than that count as one.
	replaysAWindow = 64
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
		w.behind = min(w.behind, s.first)
	}
	w.fallBehind(e.at)
	w.behind = max(w.behind, e.at.Add(-Latest).UnixMicro())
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
			w.behind = max(w.behind, m.At.Add(-Latest).UnixMicro())
		} else if err != nil {
			return err
		}
	}
	if err := w.schedule(m); err != nil || len(w.replays) == 0 {
		return err
	}
	for done, at := range slices.Sorted(maps.Keys(w.replays)) {
		if !w.partial && done == wholeReplaysAtOnce {
			break
		}
		u, err := w.runPast(m.Snapshot, at, w.replays[at])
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

func (w *Watch) runPast(snapshot archive.Snapshot, at int64, channels []archive.Channel) (*Update, error) {
	past := sqlplan.Moment{Snapshot: snapshot, At: time.UnixMicro(at), Past: true}
	if w.partial {
		past.Only = distinct(channels)
	}
	return w.run(past)
}

// Holding returns the rows as of a moment when the window held a channel's reading, or nil if the update's own window does.
// The reading's time is an instant. Only that channel's rows need be there.
func (u *Update) Holding(channel archive.ChannelID, at int64) (_ *Update, err error) {
	w, now := u.watch, u.At.UnixMicro()
	switch length := w.reach.length; {
	case length == 0 || at > now-length || at < now-max(Latest.Microseconds(), w.grace()):
		return nil, nil
	case w.partial:
		return w.runPast(u.Snapshot, at, appendChannel([]archive.Channel{}, u.Snapshot.Channels(w.query.Stream), channel))
	}
	if at = endOfStretch(at, w.reach.length); u.past == nil {
		u.past = map[int64]*Update{}
	}
	if u.past[at] == nil {
		u.past[at], err = w.runPast(u.Snapshot, at, nil)
	}
	return u.past[at], err
}

// wholeStep is the least time between two replays of a query that runs whole.
func (r reach) wholeStep() int64 {
	return min(max(r.length/replaysAWindow, pulse.Microseconds()), r.length)
}

// schedule chooses the moments as of which the sightings are judged.
func (w *Watch) schedule(m sqlplan.Moment) (err error) {
	now, oldest := m.At.UnixMicro(), catalog.Forever
	for _, s := range w.sightings {
		oldest = min(oldest, s.first)
	}
	var ahead []sighting
	for _, s := range w.sightings {
		if s.last > now {
			ahead = append(ahead, sighting{s.stream, s.channel, max(s.first, now+1), s.last})
		}
		var moments []int64
		switch s.last = min(s.last, now); {
		case s.first > now:
		case w.reach.slots > 0:
			moments, err = w.momentsBySlots(m.Snapshot.Tolerant(), s, now)
		case w.partial:
			moments, err = w.momentsByLength(m.Snapshot.Tolerant(), s, now)
		case w.reach.length > 0:
			// The further behind it is, the more readings share a run.
			step := min(max((now-oldest)/wholeReplaysAtOnce, w.reach.wholeStep()), w.reach.length)
			for _, at := range []int64{s.first, s.last} {
				if now-at >= step {
					moments = append(moments, endOfStretch(at, step))
				}
			}
		}
		if err != nil {
			return err
		}
		for _, at := range moments {
			if w.replays == nil {
				w.replays = map[int64][]archive.Channel{}
			}
			if w.partial || w.replays[at] == nil {
				w.replays[at] = append(w.replays[at], s.channel)
			}
		}
	}
	w.sightings = ahead
	return nil
}

// present returns the part of a window that ends at the present, for want of a stated end.
func present(from, now int64) schedule.Window {
	return schedule.Window{From: from, To: now, End: now, Queried: true, Present: true, Open: true}
}

// momentsByLength returns the times of the readings whose windows hold a sighted one, but for those that are like the present window.
func (w *Watch) momentsByLength(snapshot archive.Snapshot, s sighting, now int64) (moments []int64, _ error) {
	stream, length, step := s.stream, w.reach.length, w.reach.length/replaysAWindow
	if now-s.first < step || length == 0 {
		return nil, nil
	}
	now, reaches := stream.ToStored(now), stream.ToStored(s.last)+length-1
	due, err := snapshot.Due(stream, s.channel.ID, present(now, now))
	if err != nil {
		return nil, err
	}
	readings, err := snapshot.Readings(stream, s.channel.ID, stream.ToStored(s.first), min(reaches, now), []int{stream.Stream.Time})
	if err != nil || readings == nil || readings.Len == 0 {
		return nil, err
	}
	times, judged := readings.Cols[0].Ints[:readings.Len], due.End
	if newest := times[len(times)-1]; reaches >= due.End && due.End-newest >= step {
		oldest, _, err := snapshot.KnownAfter(stream, s.channel.ID, -1, newest-length+1)
		if err != nil {
			return nil, err
		} else if oldest.Time > due.End-length {
			judged = newest
		}
	}
	for _, at := range slices.Backward(times) {
		if judged-at >= max(step, 1) {
			moments, judged = append(moments, stream.FromStored(at)), at
		}
	}
	return moments, nil
}

// momentsBySlots is momentsByLength for a window that counts slots.
func (w *Watch) momentsBySlots(snapshot archive.Snapshot, s sighting, now int64) (moments []int64, _ error) {
	stream, stored := s.stream, s.stream.ToStored(now)
	readings, err := snapshot.Readings(stream, s.channel.ID, stream.ToStored(s.first), stored, []int{stream.Stream.Time})
	if err != nil || readings == nil || readings.Len == 0 {
		return nil, err
	}
	times := readings.Cols[0].Ints[:readings.Len]
	sighted, _ := slices.BinarySearch(times, stream.ToStored(s.last)+1)
	due, err := snapshot.Due(stream, s.channel.ID, present(stored, stored))
	if len(due.Gaps) == 0 {
		times = times[:len(times)-1]
	}
	if err != nil || len(times) == 0 {
		return nil, err
	}
	stretch := int64(1)
	if !w.partial {
		// Many readings can share one whole run, since each is among the last for a while.
		status, err := snapshot.Status(stream, s.channel.ID, stored)
		if stretch = max(status.Period.Microseconds()/2, 1); err != nil {
			return nil, err
		}
	}
	holding := sighted + int(min(w.reach.slots-1, int64(len(times))))
	for i := min(holding, len(times)) - 1; i >= 0; i -= int(max(w.reach.slots/replaysAWindow, 1)) {
		moments = append(moments, min(endOfStretch(stream.FromStored(times[i]), stretch), now))
	}
	return moments, nil
}

// catchUp sights the stored readings that the hub has not shown the watch.
func (w *Watch) catchUp(m sqlplan.Moment) error {
	for _, f := range w.own {
		from, to := w.behind, m.At.UnixMicro()-w.reach.length/replaysAWindow
		if !f.thorough || from > to {
			continue
		}
		spec := archive.ScanSpec{Columns: lists.Positions[int](len(f.stream.Columns)), Channels: m.Snapshot.Channels(f.stream), From: f.stream.ToStored(from), To: f.stream.ToStored(to)}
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

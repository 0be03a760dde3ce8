package watch

import (
	"cmp"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

// follower is a watch's interest in one stream's readings. The hub's mutex guards its use.
type follower struct {
	watch  *Watch
	query  *sqlplan.Standing
	stream *catalog.Relation
	reach
	// partial is whether the query runs on some of this stream's channels, and tracked whether on no others.
	partial, tracked bool
	// thorough is whether readings must be judged even if the next run's window is not theirs.
	thorough bool
}

// sighting is a stretch of readings that may give a row, and have yet to be judged. Its times are instants.
type sighting struct {
	stream      *catalog.Relation
	channel     archive.Channel
	first, last int64
}

// Latest is how long after its time a reading is still judged in a window of its own, unless its grace is longer.
const Latest = 15 * time.Minute

// lateness is how long a stream's readings are usually waited for.
func lateness(stream *catalog.Relation) int64 {
	return schedule.Grace(stream.Stream, max(stream.Stream.Period, stream.Stream.Heartbeat)).Microseconds()
}

// screen returns the rows of a batch that may give their channel a row, unless all may.
func (f *follower) screen(readings *vector.Batch) (passed []int32, all bool) {
	if !f.partial || !f.query.Screened() {
		return nil, true
	}
	// The query itself may not meet the error, and reports it if it does.
	passed, err := f.query.Screen(readings)
	return passed, err != nil
}

// take adds to the watch's news the channels of a commit that concern it. Stirred is nil if none is.
func (f *follower) take(changes []archive.ChannelChange, stirred []bool, added *vector.Batch, now int64, round uint64, doubt func(archive.ChannelID)) {
	passed, all := f.screen(added)
	times := added.Cols[f.stream.Stream.Time].Ints
	fresh := f.stream.ToStored(min(now-lateness(f.stream), max(now-Latest.Microseconds(), f.watch.options.Created.UnixMicro())))
	news, box := &f.watch.news, &f.watch.inbox
	box.mu.Lock()
	defer box.mu.Unlock()
	if box.written = true; !all && len(passed) == 0 && stirred == nil && !box.allHot && box.heated == 0 {
		return
	}
	for i := range changes {
		change, heats := &changes[i], stirred != nil && stirred[i]
		if !all && !heats && (len(passed) == 0 || int(passed[0]) >= change.To) && !box.isHot(change.Channel.ID) {
			continue
		}
		sight := func(row int) {
			if f.thorough && times[row] >= fresh {
				news.sightings = f.sight(news.sightings, change.Channel, times[row])
			}
		}
		if all || len(passed) > 0 && int(passed[0]) < change.To {
			if heats = true; f.tracked && f.query.Screened() {
				doubt(change.Channel.ID)
			}
		}
		for row := change.From; all && row < change.To; row++ {
			sight(row)
		}
		for ; !all && len(passed) > 0 && int(passed[0]) < change.To; passed = passed[1:] {
			sight(int(passed[0]))
		}
		if f.partial && heats {
			box.setHot(change.Channel.ID, round)
		}
		if f.partial && box.isHot(change.Channel.ID) {
			news.channels = append(news.channels, change.Channel)
		}
	}
}

// sight adds a reading. A query that runs whole over a length of time needs only each short stretch that has some.
func (f *follower) sight(sightings []sighting, channel archive.Channel, stored int64) []sighting {
	at := f.stream.FromStored(stored)
	i := len(sightings) - 1
	found := i >= 0 && sightings[i].stream == f.stream && sightings[i].channel.ID == channel.ID
	if i++; !f.partial && f.length > 0 {
		step := f.wholeStep()
		i, found = slices.BinarySearchFunc(sightings, at, func(s sighting, at int64) int {
			return cmp.Compare(endOfStretch(s.first, step), endOfStretch(at, step))
		})
	} else if found {
		i--
	}
	if !found {
		return slices.Insert(sightings, i, sighting{f.stream, channel, at, at})
	}
	sightings[i].first, sightings[i].last = min(sightings[i].first, at), max(sightings[i].last, at)
	return sightings
}

// predates reports whether a commit's state is one that the watch's plan came after. The hub's mutex guards it.
func (w *Watch) predates(state archive.Snapshot) bool {
	return w.hub.lossless.Load() && state.Commit() <= w.since
}

// dealt ends a commit's round, under the hub's mutex.
func (w *Watch) dealt(a arrival, round uint64) {
	whole := !w.predates(a.After) && slices.ContainsFunc(w.reads, func(relation *catalog.Relation) bool {
		return !slices.ContainsFunc(w.followers, func(f *follower) bool { return f.partial && f.stream == relation }) && a.Touches(relation)
	})
	w.post(a.After, a.at, round, whole)
}

// post queues the news of a round, if there is any, under the hub's mutex.
func (w *Watch) post(snapshot archive.Snapshot, at time.Time, round uint64, whole bool) {
	if !whole && len(w.news.channels) == 0 && len(w.news.sightings) == 0 {
		return
	}
	e := w.news
	w.news, e.at, e.round, e.whole = event{}, at, round, whole
	// In a cluster the state may be older than the last that was read.
	if w.hub.lossless.Load() {
		e.snapshot = snapshot.Retain(w.ctx)
	}
	w.inbox.push(e)
}

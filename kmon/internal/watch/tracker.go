package watch

import (
	"hash/maphash"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

const (
	// examinedAtOnce keeps the first look at a large stream from holding up its commits.
	examinedAtOnce = 2048
	// auditAfter is how many usual readings a channel may have before it is examined anyway,
	// which finds a learned period that has crept.
	auditAfter = 250
)

// tracker follows one stream for all its watches, and finds the channels that are stirred.
type tracker struct {
	stream    *catalog.Relation
	followers []*follower
	// tracks is whether any of them needs that, and reach covers their windows.
	tracks bool
	reach  reach
	// bounded lists the measures whose missing values a declaration bounds.
	bounded []int
	// lead is how far ahead of the clock a reading is surely not taken for a wrong one.
	lead int64

	channels []channelState
	due      timers
	// restart is whether every channel is to be examined.
	restart bool
	// lends is whether one has been seen to learn a period, which the others may then borrow.
	lends   bool
	seed    maphash.Seed
	stirred []bool
}

// channelState is what a channel was found to be when it was last examined, moved on by each usual reading since.
type channelState struct {
	schedule.Outlook
	// number is the last reading's, if numbered is set.
	number int64
	// print is a hash of its gaps and of whether it is expected. It is 0 if all is well.
	print                           uint64
	usual                           uint8
	examined, numbered, unscheduled bool
	// doubted is whether the windows may hold a missing value.
	doubted bool
}

// reach is a window's length or its number of slots, or covers several windows.
type reach struct{ length, slots int64 }

func newTracker(stream *catalog.Relation) *tracker {
	t := &tracker{stream: stream, seed: maphash.MakeSeed(), lead: min(time.Second, schedule.Grace(stream.Stream, 0)).Microseconds()}
	for column := range stream.Columns {
		if stream.Stream.Bounds(column) {
			t.bounded = append(t.bounded, column)
		}
	}
	return t
}

func (t *tracker) add(f *follower) {
	t.followers = append(t.followers, f)
	if t.measure(); f.tracked {
		t.restart = true
		for id := range t.channels {
			t.channels[id].examined = false
		}
	}
}

// remove reports whether it was the last.
func (t *tracker) remove(f *follower) bool {
	t.followers = slices.DeleteFunc(t.followers, func(other *follower) bool { return other == f })
	t.measure()
	return len(t.followers) == 0
}

func (t *tracker) measure() {
	t.tracks, t.reach = false, reach{}
	for _, f := range t.followers {
		if !f.tracked {
			continue
		}
		t.tracks, t.reach = true, reach{max(t.reach.length, f.length), max(t.reach.slots, f.slots)}
		if f.reach == (reach{}) {
			t.reach.length = 2 * archive.Horizon
		}
	}
}

func (t *tracker) nextDue() int64 {
	switch {
	case !t.tracks:
		return catalog.Forever
	case t.restart:
		return catalog.Always
	}
	return t.due.next()
}

func (t *tracker) takeCommit(a arrival, round uint64) error {
	if a.After.RelationByID(t.stream.ID) != t.stream || !a.Touches(t.stream) {
		return nil
	}
	now := a.at.UnixMicro()
	return a.After.ChannelsChanged(a.Before, t.stream, func(changes []archive.ChannelChange, added *vector.Batch) (err error) {
		t.stirred = slices.Grow(t.stirred[:0], len(changes))[:len(changes)]
		for i, change := range changes {
			if t.stirred[i] = change.Revised; t.tracks {
				if t.stirred[i], err = t.advance(a.After, change, added, now); err != nil {
					return err
				}
			}
		}
		stirred := t.stirred
		if !slices.Contains(stirred, true) {
			stirred = nil
		}
		for _, f := range t.followers {
			f.take(changes, stirred, added, now, round, t.doubt)
		}
		return nil
	})
}

// doubt is told of a reading that passed a screen, as one that lacks a value does.
func (t *tracker) doubt(id archive.ChannelID) {
	if t.tracks {
		t.channels[id].doubted = true
	}
}

// advance takes what a commit did to a channel, and reports whether that stirred it.
func (t *tracker) advance(snapshot archive.Snapshot, change archive.ChannelChange, added *vector.Batch, now int64) (stirred bool, err error) {
	t.channels = grown(t.channels, change.Channel.ID)
	c, times := &t.channels[change.Channel.ID], added.Cols[t.stream.Stream.Time].Ints[change.From:change.To]
	stirred, ended := change.Revised, now
	if c.examined && c.Last < now {
		ended = min(now, c.Last+c.Lead)
	}
	if !stirred && t.bounded != nil && (c.doubted || !c.examined) {
		if stirred, err = t.breaks(snapshot, change.Channel.ID, times[0], times[len(times)-1]); err != nil {
			return true, err
		}
	}
	usual := c.examined && !change.Revised && c.usual < auditAfter
	for i, at := range times {
		// A late reading narrows the bounds of its neighbours, even where it fills no gap.
		stirred = stirred || c.examined && at <= c.Last
		usual = usual && c.Longest > 0 && at-c.Last >= c.Shortest && at-c.Last <= c.Longest && at < c.Until && at <= now+t.lead
		if c.Last = at; t.stream.Stream.Sequence >= 0 {
			number := added.Cols[t.stream.Stream.Sequence].Ints[change.From+i]
			usual = usual && c.numbered && number == c.number+1 && number > c.number
			c.number, c.numbered = number, true
		}
	}
	// A reading that is usual but comes very late may leave the channel overdue.
	if next := min(c.Last+c.Patience, c.Until); usual && next > now {
		c.usual++
		t.due.set(change.Channel.ID, next)
		return stirred, nil
	}
	c.numbered = c.numbered && !change.Revised
	changed, err := t.examine(snapshot, change.Channel.ID, now)
	// A reading off the beat can move the window back, over readings that had left it.
	return stirred || changed || c.Last+c.Lead < ended && c.Last != catalog.Always, err
}

// breaks reports whether the readings in a range break a declaration, which then no longer bounds the missing values near them.
func (t *tracker) breaks(snapshot archive.Snapshot, id archive.ChannelID, from, to int64) (bool, error) {
	for _, column := range t.bounded {
		motion, err := snapshot.Motion(t.stream, id, column, from, to)
		if err != nil {
			return true, err
		}
		terms, err := snapshot.Terms(t.stream, id, column)
		if err != nil {
			return true, err
		}
		for _, term := range terms {
			ends, err := archive.DeclaredRange(t.stream.Columns[column].Type, term.Low, term.High)
			below := func(a, b types.Value) bool { return !a.IsNull() && !b.IsNull() && types.Compare(a, b) < 0 }
			if err != nil || motion.Outruns(term.Measure) || motion.Falls && term.Nondecreasing || below(motion.Min, ends[0]) || below(ends[1], motion.Max) {
				return true, err
			}
		}
	}
	return false, nil
}

// examine asks the archive about a channel, and reports whether the answer has changed.
func (t *tracker) examine(snapshot archive.Snapshot, id archive.ChannelID, now int64) (changed bool, err error) {
	from := now - t.reach.length
	if t.reach.slots > 0 {
		first, err := firstOfLast(snapshot, t.stream, id, now, t.reach.slots)
		if from = min(from, max(first, -archive.Horizon)-1); err != nil {
			return true, err
		}
	}
	window := present(from, now)
	window.Ahead = true
	due, err := snapshot.Due(t.stream, id, window)
	if err == nil && due.End-t.reach.length < from && t.reach.length > 0 {
		from = due.End - t.reach.length
		window.From = from
		due, err = snapshot.Due(t.stream, id, window)
	}
	if err != nil {
		return true, err
	}
	status, err := snapshot.Status(t.stream, id, now)
	if err != nil {
		return true, err
	}
	var print uint64
	if !status.Expected {
		print = maphash.Comparable(t.seed, [2]bool{status.Paused, status.Retired})
	}
	for _, gap := range due.Gaps {
		print = print*31 + maphash.Comparable(t.seed, gap)
	}
	t.channels = grown(t.channels, id)
	c := &t.channels[id]
	if c.unscheduled && status.Schedule == schedule.Learned && !t.lends {
		t.lends, t.restart = true, true
	}
	changed, c.unscheduled = print != c.print, status.Schedule == schedule.None
	c.Outlook, c.print, c.usual, c.examined, c.doubted = due.Outlook, print, 0, true, len(due.Gaps) > 0
	if !c.doubted && t.bounded != nil {
		summary, err := snapshot.Summarize(t.stream, id, from, catalog.Forever, t.bounded)
		if err != nil {
			return true, err
		}
		c.doubted = slices.ContainsFunc(summary.Columns, func(s archive.Summary) bool { return s.Nulls > 0 })
	}
	t.due.set(id, max(c.Next, now+1))
	return changed, nil
}

// firstOfLast returns the time of the first of a channel's last n readings, or catalog.Always if it has fewer.
func firstOfLast(snapshot archive.Snapshot, stream *catalog.Relation, id archive.ChannelID, now, n int64) (int64, error) {
	last, err := snapshot.LastReadings(stream, id, now, n, []int{stream.Stream.Time})
	if err != nil || last == nil || int64(last.Len) < n {
		return catalog.Always, err
	}
	return last.Cols[0].Ints[0], nil
}

// takeClock examines the channels on which a slot may have fallen due.
func (t *tracker) takeClock(snapshot archive.Snapshot, at time.Time, round uint64) error {
	if !t.tracks || snapshot.RelationByID(t.stream.ID) != t.stream {
		return nil
	}
	if t.restart {
		t.restart = false
		for _, channel := range snapshot.Channels(t.stream) {
			t.due.set(channel.ID, catalog.Always)
		}
	}
	var stirred []archive.Channel
	for _, channel := range t.due.take(snapshot, t.stream, at.UnixMicro(), examinedAtOnce) {
		changed, err := t.examine(snapshot, channel.ID, at.UnixMicro())
		if err != nil {
			return err
		}
		if changed {
			stirred = append(stirred, channel)
		}
	}
	for _, f := range t.followers {
		if f.tracked && len(stirred) > 0 {
			f.watch.inbox.heat(stirred, round)
			f.watch.news.channels = append(f.watch.news.channels, stirred...)
		}
	}
	return nil
}

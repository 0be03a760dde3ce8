// Package streamview is what a history query knows of a stream beyond its readings: the window,
// each channel's statistics in it, and the limits that declarations put on the values that are missing.
package streamview

import (
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/schedule"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/history"
)

// Views holds the views of one execution of a history query. It belongs to one goroutine.
type Views struct {
	// Select returns the part of [from, to] in which a window's Within may hold.
	Select func(clause *plan.HistoryWindow, from, to int64) (first, last int64, _ error)

	label    *history.Label
	query    *exec.Query
	snapshot archive.Snapshot
	// given is the window, if another node or worker has worked it out.
	given *Window
	views map[viewKey]*View
	// matched is the scans whose readings are matched up by time, and held how far their windows' common start is moved back.
	matched []*plan.Scan
	held    map[*plan.HistoryWindow]int64
	// absent counts the channels that Absent has made.
	absent archive.ChannelID
	// guarded is whether a scan may meet channels that a view hides.
	guarded bool
}

type viewKey struct {
	stream catalog.ID
	clause *plan.HistoryWindow
}

// New returns the views of a label, which read b's snapshot. Given may be nil.
func New(label *history.Label, b *exec.Builder, given *Window) *Views {
	return &Views{label: label, query: b.Query, snapshot: b.Snapshot, given: given, views: map[viewKey]*View{},
		matched: matchedByTime(label.Input), guarded: plan.Guards(label.Input) != 0}
}

// View is a stream over one window.
type View struct {
	Window
	history.StreamFacts
	Relation *catalog.Relation
	Stream   *catalog.Stream

	views    *Views
	ordinal  int64
	channels map[archive.ChannelID]*Channel
	absent   map[string]*Channel
	// explained is the reason of the last gap that had a notice.
	explained archive.GapReason
}

// Of returns the view that a scan reads. B works out the expressions of its history clause.
func (s *Views) Of(b *exec.Builder, scan *plan.Scan) (_ *View, err error) {
	relation, key := scan.Relation, viewKey{stream: scan.Relation.ID, clause: scan.Window}
	if v := s.views[key]; v != nil {
		return v, nil
	}
	v := &View{
		StreamFacts: s.label.Streams[relation.ID], Relation: relation, Stream: relation.Stream,
		views: s, ordinal: int64(len(s.views)), channels: map[archive.ChannelID]*Channel{}, absent: map[string]*Channel{},
	}
	if s.given != nil {
		v.Window = *s.given
	} else if v.Window, err = windowOf(b, scan.Window, relation); err != nil {
		return nil, err
	} else if scan.Window.Within != nil {
		first, last, err := s.Select(scan.Window, v.From, v.To)
		if v.Window = v.within(first, last, v.Stream); err != nil {
			return nil, err
		}
	}
	if v.Slack > 0 && slices.ContainsFunc(s.matched, func(other *plan.Scan) bool { return other.Relation.ID == relation.ID && other.Window == scan.Window }) {
		if v.From, err = s.commonStart(b, scan.Window, v.From); err != nil {
			return nil, err
		}
		v.Slack = 0
	}
	if column := relation.Columns[v.Stream.Time]; v.Stream.Zone == "" && column.Type.Is(types.Timestamp) && b.Env.Style.Location() != time.UTC {
		b.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, `column "%s" of stream "%s" has no time zone, so the history window takes it as UTC`, column.Name, relation.Name).WithHint(zoneHint))
	}
	s.views[key] = v
	return v, nil
}

const zoneHint = "If it holds local times, name their zone with ALTER STREAM ... SET (zone = 'Europe/Berlin')."

// Due returns what a channel lacks in a part of the window. It may run on any goroutine.
func (v *View) Due(channel archive.ChannelID, from, to int64) (schedule.Due, error) {
	return v.views.snapshot.Due(v.Relation, channel, v.asking(from, to))
}

// StartOf returns where a channel's window starts. It may run on any goroutine.
func (v *View) StartOf(channel archive.ChannelID) (int64, error) {
	if v.Slack == 0 {
		return v.From, nil
	}
	due, err := v.Due(channel, v.To, v.To)
	return v.StartFor(due.End), err
}

// GapsIn returns where a channel's window starts, and its gaps in the part of that which lies in [from, to].
// It may run on any goroutine.
func (v *View) GapsIn(channel archive.ChannelID, from, to int64) (start int64, _ []archive.Gap, err error) {
	// This nearly always settles it, and a cluster can ask it of many channels at once.
	from = max(from, v.Earliest())
	due, err := v.Due(channel, from, to)
	if start = v.StartFor(due.End); err == nil && to < v.To {
		start, err = v.StartOf(channel)
	}
	if err == nil && start > from && len(due.Gaps) > 0 {
		due, err = v.Due(channel, start, to)
	}
	return start, due.Gaps, err
}

// Unwatched returns the unwatched time in a channel's window. It may run on any goroutine.
func (v *View) Unwatched(channel archive.ChannelID) ([]archive.Gap, error) {
	gaps, err := v.views.snapshot.Unwatched(v.Relation, channel, v.Earliest(), v.To)
	if err != nil || len(gaps) == 0 || v.Slack == 0 {
		return gaps, err
	}
	start, err := v.StartOf(channel)
	if err != nil {
		return nil, err
	}
	return v.views.snapshot.Unwatched(v.Relation, channel, start, v.To)
}

// DueOrIdle is Due with the idle times, for a range that may reach outside the window.
func (v *View) DueOrIdle(channel archive.ChannelID, from, to int64) (schedule.Due, error) {
	window := v.asking(from, to)
	window.Idle = schedule.MayIdle(v.Stream)
	return v.views.snapshot.Due(v.Relation, channel, window)
}

// Explain gives a notice for a gap that a declaration would remove.
func (v *View) Explain(gap archive.Gap) {
	switch {
	case v.views.guarded || gap.Reason == v.explained:
	case gap.Reason == archive.GapUnscheduled:
		v.explained = gap.Reason
		v.views.query.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, `a channel of stream "%s" has no schedule, so any number of its readings may be missing`, v.Relation.Name).
			WithHint("A period is learned from about 8 regular intervals. Or declare period, heartbeat or sequence, or for an event log ALTER STREAM ... SET (complete = true)."))
	case gap.Reason == archive.GapWrongClock && gap.Last == v.To && v.Present:
		v.explained = gap.Reason
		v.views.query.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, `a channel of stream "%s" has readings ahead of the server's clock, so its present is in doubt`, v.Relation.Name).
			WithHint("Check the device's clock. " + zoneHint))
	}
}

// Channel returns the same Channel each time that it is given one of the archive's.
func (v *View) Channel(channel archive.Channel) *Channel {
	c := v.channels[channel.ID]
	if c == nil {
		c = &Channel{Channel: channel, View: v, From: v.From}
		v.channels[channel.ID] = c
	}
	return c
}

// Summed returns a group of a roll-up, whose readings have been counted.
func (v *View) Summed(key []types.Value, member *Channel, received int64, expected nullsem.Count) *Channel {
	return &Channel{
		Channel: archive.Channel{ID: member.ID, Key: key}, View: v, From: v.From, Member: member,
		counted: true, Summary: archive.ChannelSummary{Received: received}, Expected: expected,
	}
}

// ForgetChannels frees the channels so far. One that is asked for again is counted again.
func (v *View) ForgetChannels() { clear(v.channels) }

// FirstAbsent is the least ID of a channel that a query names and the stream does not have.
const FirstAbsent archive.ChannelID = 1 << 31

// Absent returns the same such channel each time that it is given a key.
func (v *View) Absent(key []types.Value) *Channel {
	name := string(nullsem.AppendKey(nil, nullsem.ExactValues(key)))
	if v.absent[name] == nil {
		v.absent[name] = &Channel{
			Channel: archive.Channel{ID: FirstAbsent + v.views.absent, Key: key}, View: v, From: v.From, Unwatched: true,
			counted: true, Summary: archive.ChannelSummary{Columns: make([]archive.Summary, len(v.Measures))}, Expected: nullsem.Count{Max: nullsem.Unbounded},
		}
		v.views.absent++
	}
	return v.absent[name]
}

package threeval

import (
	"cmp"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/schedule"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/history"
)

// streamView is a stream over one window.
type streamView struct {
	window
	history.StreamFacts
	shared   *state
	ordinal  int64
	relation *catalog.Relation
	stream   *catalog.Stream
	channels map[archive.ChannelID]*watchedChannel
	// keyNames and measureNames are for channel_stats, and set when first needed.
	keyNames, measureNames []jsonKey
	text                   []byte
}

func (b *builder) view(scan *plan.Scan) (*streamView, error) {
	key := viewKey{stream: scan.Relation.ID, window: scan.Window}
	if view := b.state.views[key]; view != nil {
		return view, nil
	}
	w, err := b.windowOf(scan.Window, scan.Relation)
	if err != nil {
		return nil, err
	}
	if stream := scan.Relation.Stream; stream.Zone == "" && scan.Relation.Columns[stream.Time].Type.Is(types.Timestamp) && b.Env.Style.Location() != time.UTC {
		b.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, `column "%s" of stream "%s" has no time zone, so the history window takes it as UTC`,
			scan.Relation.Columns[stream.Time].Name, scan.Relation.Name).WithHint(zoneHint))
	}
	b.state.views[key] = &streamView{
		window: w, StreamFacts: b.state.Streams[scan.Relation.ID], shared: b.state, ordinal: int64(len(b.state.views)),
		relation: scan.Relation, stream: scan.Relation.Stream, channels: map[archive.ChannelID]*watchedChannel{},
	}
	return b.state.views[key], nil
}

func (v *streamView) nullIsUnknown(column int) bool {
	return v.stream.IsMeasure(column) && !v.stream.Measures[column].Optional
}

const zoneHint = "If it holds local times, name their zone with ALTER STREAM ... SET (zone = 'Europe/Berlin')."

// due returns what a channel lacks in a part of the window. It may run on any goroutine.
func (v *streamView) due(channel archive.ChannelID, from, to int64) (schedule.Due, error) {
	return v.shared.snapshot.Due(v.relation, channel, schedule.Window{From: from, To: to, End: v.to, Queried: true, Present: v.present, Open: v.open})
}

// explain gives a notice for a gap that a declaration would remove.
func (v *streamView) explain(gap archive.Gap) {
	switch {
	case gap.Reason == archive.GapUnscheduled:
		v.shared.query.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, `a channel of stream "%s" has no schedule, so any number of its readings may be missing`, v.relation.Name).
			WithHint("A period is learned from about 8 regular intervals. Or declare period, heartbeat or sequence, or for an event log ALTER STREAM ... SET (complete = true)."))
	case gap.Reason == archive.GapWrongClock && gap.Last == v.to && v.present:
		v.shared.query.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, `a channel of stream "%s" has readings ahead of the server's clock, so its present is in doubt`, v.relation.Name).
			WithHint("Check the device's clock. " + zoneHint))
	}
}

func (v *streamView) watch(channel archive.Channel) *watchedChannel {
	watched := v.channels[channel.ID]
	if watched == nil {
		watched = &watchedChannel{Channel: channel, view: v, from: v.from}
		v.channels[channel.ID] = watched
	}
	return watched
}

// blame is nil if nothing reads channel_stats, but always marks the rows of an unserved channel.
func (v *streamView) blame(channel *watchedChannel, firstMissing int64) nullsem.Blame {
	if !v.shared.WantsStats && channel.unserved == nil {
		return nil
	}
	return nullsem.Blame{{Channel: channel, FirstMissing: firstMissing}}
}

// watchedChannel is a channel that rows may blame. Its statistics are counted when first needed.
type watchedChannel struct {
	archive.Channel
	view *streamView
	// from is where its window starts, which for WITH HISTORY n ROWS is its own.
	from int64
	// unserved is why its readings can't be read, or nil.
	unserved *sqlerr.Error

	counted  bool
	err      error
	summary  archive.ChannelSummary
	expected nullsem.Count
	// between is how many slots at least are missing between its first and last reading.
	between int64
	// described is what description returns, once known.
	described string
}

// Ordinal implements nullsem.Channel.
func (c *watchedChannel) Ordinal() int64 { return c.view.ordinal<<32 | int64(c.ID) }

// Compare implements nullsem.Channel. It goes by key, since nodes number their channels differently.
func (c *watchedChannel) Compare(other nullsem.Channel) int {
	o, _ := other.(*watchedChannel)
	if c.view != o.view {
		return cmp.Compare(c.view.ordinal, o.view.ordinal)
	}
	return slices.CompareFunc(c.Key, o.Key, types.Compare)
}

// Coverage implements nullsem.Channel. With a gap of unknown size it is 0, the least
// that it can be. An unserved channel comes before even those.
func (c *watchedChannel) Coverage() float64 {
	if c.unserved != nil {
		return -1
	}
	c.count()
	if c.expected.Max == nullsem.Unbounded || c.expected.Max == 0 {
		return 0
	}
	return float64(c.summary.Received) / float64(c.expected.Max)
}

func (c *watchedChannel) count() {
	if c.counted {
		return
	}
	v, snapshot := c.view, c.view.shared.snapshot
	due, gapsErr := v.due(c.ID, c.from, v.to)
	summary, err := snapshot.Summarize(v.relation, c.ID, c.from, v.to, v.Measures)
	c.record(due.Gaps, summary)
	c.err = cmp.Or(gapsErr, err)
}

// record takes all the gaps and readings in the channel's window.
func (c *watchedChannel) record(gaps []archive.Gap, summary archive.ChannelSummary) {
	c.counted, c.summary, c.expected, c.between = true, summary, nullsem.Exactly(summary.Received), 0
	for i := range gaps {
		gap := &gaps[i]
		size := nullsem.Count{Min: gap.Min, Max: gap.Max}
		if gap.Max != archive.Unbounded {
			size = nullsem.Exactly(gap.Likely())
		}
		if gap.First < c.from || gap.Last > c.view.to {
			size.Min = 0
		}
		c.expected = c.expected.Plus(size)
		if summary.First <= gap.First && gap.Last <= summary.Last {
			c.between += size.Min
		}
	}
	if c.view.byRows && summary.Received < c.view.last {
		c.expected = c.expected.AtMost(nullsem.Exactly(c.view.last))
	}
}

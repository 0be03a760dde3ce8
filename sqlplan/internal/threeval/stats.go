package threeval

import (
	"cmp"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// StreamFacts is what a history query needs to know of a stream.
type StreamFacts struct {
	// Ranges holds, by column, the bounds that CHECK constraints give.
	Ranges map[int]nullsem.Bounds
	// Measures lists the measures that the query uses.
	Measures []int
}

// streamView is a stream over one window.
type streamView struct {
	window
	StreamFacts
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
	w, err := b.windowOf(scan.Window)
	if err != nil {
		return nil, err
	}
	if !b.Snapshot.DetectsGaps(scan.Relation) {
		b.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, `stream "%s" has no period and no sequence, so it is taken as complete`, scan.Relation.Name).
			WithHint("Declare a period with ALTER STREAM ... SET (period = '10s'), and its missing readings will show."))
	}
	if column := scan.Relation.Columns[scan.Relation.Stream.Time]; column.Type.Is(types.Timestamp) && b.Env.Style.Location() != time.UTC {
		b.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, `column "%s" of stream "%s" has no time zone, so the history window takes it as UTC`, column.Name, scan.Relation.Name).
			WithHint("Give the window's times in UTC, as in '2024-01-01 00:00Z', or SET TIME ZONE 'UTC'."))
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
	gaps, gapsErr := snapshot.Gaps(v.relation, c.ID, c.from, v.to)
	summary, err := snapshot.Summarize(v.relation, c.ID, c.from, v.to, v.Measures)
	c.record(gaps, summary)
	c.err = cmp.Or(gapsErr, err)
}

// record takes all the gaps and readings in the channel's window.
func (c *watchedChannel) record(gaps []archive.Gap, summary archive.ChannelSummary) {
	c.counted, c.summary, c.expected, c.between = true, summary, nullsem.Exactly(summary.Received), 0
	for _, gap := range gaps {
		size := nullsem.Count{Min: gap.Min, Max: gap.Max}
		if gap.First < c.from || gap.Last > c.view.to {
			size.Min = 0
		}
		c.expected = c.expected.Plus(size)
		if summary.First <= gap.First && gap.Last <= summary.Last {
			c.between += size.Min
		}
	}
	if c.view.byRows {
		c.expected = c.expected.AtMost(nullsem.Exactly(c.view.last))
	}
}

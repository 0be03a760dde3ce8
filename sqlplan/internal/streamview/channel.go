package streamview

import (
	"cmp"
	"slices"

	"lacuna/archive"
	"lacuna/internal/schedule"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// Channel is a channel in a view, which rows may blame. Its statistics are counted when first needed.
type Channel struct {
	archive.Channel
	View *View
	// From is where its window starts, which is its own if that counts rows or is held back.
	From int64
	// Unserved is why its readings can't be read, or nil.
	Unserved *sqlerr.Error
	// Unwatched is whether it is blamed for time in which nothing watched it.
	Unwatched bool
	// Printed is where package labeljson keeps what it has printed of the channel.
	Printed Printed

	// The statistics, which Status makes sure of. Between is how many slots at least are missing between its first and last reading.
	Summary  archive.ChannelSummary
	Expected nullsem.Count
	Between  int64

	// Member is set for the group of a roll-up: it is one of its channels, whose schedule stands for all.
	Member *Channel

	counted bool
	err     error
	// twin is the channel with Unwatched set, once needed.
	twin *Channel
}

// Printed is a channel's element of channel_stats. Whole has a bit for each float that is a whole number.
type Printed struct {
	Forms [2]string
	Whole uint64
}

// Ordinal implements nullsem.Channel.
func (c *Channel) Ordinal() int64 { return c.View.ordinal<<32 | int64(c.ID) }

// Compare implements nullsem.Channel. It goes by key, since nodes number their channels differently.
func (c *Channel) Compare(other nullsem.Channel) int {
	o, _ := other.(*Channel)
	if c.View != o.View {
		return cmp.Compare(c.View.ordinal, o.View.ordinal)
	}
	return slices.CompareFunc(c.Key, o.Key, types.Compare)
}

// Coverage implements nullsem.Channel. With a gap of unknown size it is 0, the least
// that it can be. An unserved channel comes before even those.
func (c *Channel) Coverage() float64 {
	if c.Unserved != nil {
		return -1
	}
	c.count()
	if c.Expected.Max == nullsem.Unbounded || c.Expected.Max == 0 {
		return 0
	}
	return float64(c.Summary.Received) / float64(c.Expected.Max)
}

func (c *Channel) count() {
	if c.counted {
		return
	}
	v, snapshot := c.View, c.View.views.snapshot
	start, gaps, gapsErr := v.GapsIn(c.ID, c.From-v.Slack, v.To)
	if v.Slack > 0 {
		c.From = start
	}
	summary, err := snapshot.Summarize(v.Relation, c.ID, c.From, v.To, v.Measures)
	c.Record(gaps, summary)
	c.err = cmp.Or(gapsErr, err)
}

// Record takes all the gaps and readings in the channel's window.
func (c *Channel) Record(gaps []archive.Gap, summary archive.ChannelSummary) {
	c.counted, c.Summary, c.Expected, c.Between = true, summary, nullsem.Exactly(summary.Received), 0
	for i := range gaps {
		gap := &gaps[i]
		size := nullsem.Count{Min: gap.Min, Max: gap.Max}
		if gap.Max != archive.Unbounded {
			size = nullsem.Exactly(gap.Likely())
		}
		if gap.First < c.From || gap.Last > c.View.To {
			size.Min = 0
		}
		c.Expected = c.Expected.Plus(size)
		if summary.First <= gap.First && gap.Last <= summary.Last {
			c.Between += size.Min
		}
	}
	if c.View.ByRows && summary.Received < c.View.Last {
		c.Expected = c.Expected.AtMost(nullsem.Exactly(c.View.Last))
	}
}

// Status counts the channel's statistics, and returns its schedule at the window's end.
func (c *Channel) Status() (archive.ChannelStatus, error) {
	switch c.count(); {
	case c.err != nil:
		return archive.ChannelStatus{}, c.err
	case c.Member != nil:
		return c.View.views.snapshot.Status(c.Member.View.Relation, c.ID, c.View.To)
	case c.ID < FirstAbsent:
		return c.View.views.snapshot.Status(c.View.Relation, c.ID, c.View.To)
	case c.View.Stream.Period == 0 && c.View.Stream.Heartbeat == 0:
		return archive.ChannelStatus{Schedule: schedule.None}, nil
	}
	return archive.ChannelStatus{Schedule: schedule.Declared, Period: c.View.Stream.Period}, nil
}

// Blame returns the blame of a row that depends on one of the channel's gaps.
// It is nil if nothing reads channel_stats, unless the channel is unserved.
func (c *Channel) Blame(firstMissing int64) nullsem.Blame {
	if !c.View.views.label.WantsStats && c.Unserved == nil {
		return nil
	}
	return nullsem.Blame{{Channel: c, FirstMissing: firstMissing}}
}

// BlameUnwatched returns the blame of a row's marks of unwatched time. Few of those are ever
// printed, so it orders channels without counting their statistics.
func (c *Channel) BlameUnwatched(first int64) nullsem.Blame {
	if !c.View.views.label.WantsStats {
		return nil
	}
	return nullsem.Blame{{Channel: uncounted{c}, FirstMissing: first}}
}

type uncounted struct{ *Channel }

func (uncounted) Coverage() float64 { return 0 }

func (c uncounted) Compare(other nullsem.Channel) int {
	o, _ := other.(uncounted)
	return c.Channel.Compare(o.Channel)
}

// Unwatched turns the blame of a row's marks into blame that can be printed.
func Unwatched(marks nullsem.Blame) nullsem.Blame {
	blame := slices.Clone(marks)
	for i, cause := range blame {
		c, _ := cause.Channel.(uncounted)
		if blame[i].Channel = c.Channel; c.Unwatched || c.Unserved != nil {
			continue
		}
		if c.twin == nil {
			// A copy, since other rows may blame the channel for its gaps alone.
			c.count()
			c.twin = new(*c.Channel)
			c.twin.Unwatched, c.twin.Expected.Max, c.twin.Printed = true, nullsem.Unbounded, Printed{}
		}
		blame[i].Channel = c.twin
	}
	return blame
}

// BlamesAbsent reports whether a row depends on a channel that the query names and the stream does not have.
func BlamesAbsent(row nullsem.Row) bool {
	return blames(row, func(c *Channel) bool { return c.ID >= FirstAbsent })
}

// BlamesUnserved reports whether a row depends on a channel that cannot be read.
func BlamesUnserved(row nullsem.Row) bool {
	return blames(row, func(c *Channel) bool { return c.Unserved != nil })
}

func blames(row nullsem.Row, is func(*Channel) bool) bool {
	return slices.ContainsFunc(row.Blame, func(cause nullsem.Cause) bool {
		c, ok := cause.Channel.(*Channel)
		return ok && is(c)
	})
}

package mvcc

import (
	"math"
	"slices"
	"sync"

	"lacuna/archive"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
)

func (s *ChannelReader) Gaps(stream *catalog.Relation, channel archive.ChannelID, from, to int64) ([]archive.Gap, error) {
	due, err := s.Due(stream, channel, schedule.Between(from, to))
	return due.Gaps, err
}

func (s *ChannelReader) Due(stream *catalog.Relation, channel archive.ChannelID, window schedule.Window) (schedule.Due, error) {
	c, err := s.Stream(stream)
	if err != nil {
		return schedule.Due{}, err
	}
	due, err := s.due(c, channel, window)
	if err == nil && window.Open && !c.Peek(uint32(channel)).EndsBefore(window.End+1) {
		due.End, err = s.endAmongReadings(c, channel, window.End)
	}
	return due, err
}

// endAmongReadings returns where an open window ends on a channel that has later readings.
func (s *ChannelReader) endAmongReadings(c *Content, channel archive.ChannelID, end int64) (int64, error) {
	found, err := s.env.scheduleOf(c, channel)
	if err != nil {
		return end, err
	}
	before, follows, err := s.KnownBefore(c.Def.Relation, channel, -1, end)
	if err != nil || !follows {
		return end, err
	}
	after, precedes, err := s.KnownAfter(c.Def.Relation, channel, -1, end+1)
	if err != nil || !precedes {
		return end, err
	}
	return found.EndBetween(before.Time, after.Time, end), nil
}

// gapSearch gathers the stretches of one channel around a range of time.
type gapSearch struct {
	*schedule.Schedule
	finder    schedule.Finder
	sequenced bool
	worker    *series.Worker
	rows      *series.Series
	deletions schedule.Deletions
	stretches []schedule.Stretch
}

var gapSearches = sync.Pool{New: func() any { return new(gapSearch) }}

func (s *ChannelReader) due(c *Content, channel archive.ChannelID, window schedule.Window) (schedule.Due, error) {
	found, err := s.env.scheduleOf(c, channel)
	if err != nil || window.From > window.To {
		return schedule.Due{End: window.End}, err
	}
	g := gapSearches.Get().(*gapSearch)
	defer gapSearches.Put(g)
	history, unbroken := found.Unbroken(window)
	if !unbroken {
		if history, err = g.history(c, channel, found, window); err != nil {
			return schedule.Due{}, err
		}
	}
	history.Renewed = s.lastRenewal(c.Def, found.Timeline)
	due := g.finder.Find(found, history, window)
	due.Gaps = append([]archive.Gap(nil), due.Gaps...)
	return due, nil
}

// history returns what the gaps in a window depend on, which is valid until the next call.
func (g *gapSearch) history(c *Content, channel archive.ChannelID, found *schedule.Schedule, window schedule.Window) (history schedule.History, err error) {
	g.Schedule, g.sequenced, g.worker = found, c.Def.Stream.Sequence >= 0, series.NewWorker(&c.Def.Layout)
	defer func() {
		g.worker.Release()
		g.Schedule, g.worker, g.rows, g.deletions = nil, nil, nil, nil
	}()
	p := c.Parts.Get(uint32(channel))
	if p != nil {
		g.deletions, history.Discarded = p.Channel.Deletions, p.Channel.Discarded
	}
	if g.rows, err = p.peek().Unpaged(window.From, window.To); err != nil {
		return history, err
	}
	start, end, err := g.reach(window.From, window.To)
	if err == nil {
		err = g.gather(start, end)
	}
	history.Stretches, history.AtStart, history.AtEnd = g.stretches, start < 0, end > g.rows.Spans()
	return history, err
}

// reach returns the range of spans that the gaps in [from, to] depend on. It goes one
// past either end if they depend on what lies beyond the channel's readings.
func (g *gapSearch) reach(from, to int64) (start, end int, err error) {
	spans := g.rows.Spans()
	start, end = g.rows.Overlapping(from, to)
	if !g.sequenced {
		if start == spans || g.first(start) > from {
			start--
		}
		if end == 0 || g.last(end-1) < to {
			end++
		}
		return start, end, nil
	}
	var separated bool
	for start--; start >= 0; start-- {
		if separated, err = g.separates(start); separated || err != nil {
			break
		}
	}
	for end++; end <= spans && err == nil; end++ {
		if separated, err = g.separates(end - 1); separated {
			break
		}
	}
	return start, end, err
}

func (g *gapSearch) first(span int) int64 {
	first, _, _ := g.rows.Bounds(span)
	return first
}

func (g *gapSearch) last(span int) int64 {
	_, last, _ := g.rows.Bounds(span)
	return last
}

func (g *gapSearch) separates(span int) (bool, error) {
	err := g.gather(span, span+1)
	return slices.ContainsFunc(g.stretches, g.Separates), err
}

// gather sets g.stretches to those of a range of spans, with the deleted readings in
// their places.
func (g *gapSearch) gather(start, end int) error {
	from, to := catalog.Always, catalog.Forever
	if start >= 0 {
		from = g.first(start)
	}
	if end <= g.rows.Spans() {
		to = g.last(end - 1)
	}
	deleted := g.deletions.Within(from, to)
	g.stretches = g.stretches[:0]
	runs := g.rows.Runs()
	for span, end := max(start, 0), min(end, g.rows.Spans()); span < end; span++ {
		if len(deleted) > 0 {
			deleted = g.addDeleted(deleted, schedule.Point{Time: g.first(span), Number: math.MinInt64})
		}
		if span < len(runs) && (len(deleted) == 0 || deleted[0].Time > runs[span].Last) {
			run := runs[span]
			var enough bool
			g.stretches, enough = block.AppendStretches(g.stretches, run.Breaks(), run.First, g.sequenced, g.SafeStep(run.First, run.Last))
			if enough {
				continue
			}
		}
		var err error
		if deleted, err = g.addReadings(span, deleted); err != nil {
			return err
		}
	}
	g.addDeleted(deleted, schedule.Point{Time: math.MaxInt64})
	return nil
}

// addDeleted adds the deleted readings before a point, and returns the rest.
func (g *gapSearch) addDeleted(deleted []schedule.Point, before schedule.Point) []schedule.Point {
	for ; len(deleted) > 0 && deleted[0].Compare(before) < 0; deleted = deleted[1:] {
		g.stretches = append(g.stretches, schedule.Stretch{First: deleted[0], Last: deleted[0], Deleted: true})
	}
	return deleted
}

// addReadings is the slow way, which decodes a span.
func (g *gapSearch) addReadings(span int, deleted []schedule.Point) ([]schedule.Point, error) {
	times, err := g.worker.Column(g.rows, span, timeColumn)
	if err != nil {
		return nil, err
	}
	var numbers []int64
	if g.sequenced {
		column, err := g.worker.Column(g.rows, span, numberColumn)
		if err != nil {
			return nil, err
		}
		numbers = column.Ints
	}
	safe := g.SafeStep(g.first(span), g.last(span))
	for i, t := range times.Ints {
		point := schedule.Point{Time: t}
		if numbers != nil {
			point.Number = numbers[i]
		}
		deleted = g.addDeleted(deleted, point)
		if i > 0 {
			previous := &g.stretches[len(g.stretches)-1]
			follows := numbers == nil || (point.Number == previous.Last.Number+1 && point.Number > previous.Last.Number)
			if follows && !previous.Deleted && t-previous.Last.Time <= safe {
				previous.Last = point
				continue
			}
		}
		g.stretches = append(g.stretches, schedule.Stretch{First: point, Last: point})
	}
	return deleted, nil
}

package mvcc

import (
	"lacuna/archive"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
)

func (s *ChannelReader) Outline(stream *catalog.Relation, channel archive.ChannelID) (archive.Outline, error) {
	c, err := s.Stream(stream)
	if err != nil {
		return archive.Outline{}, err
	}
	found, err := s.env.scheduleOf(c, channel)
	if err != nil {
		return archive.Outline{}, err
	}
	outline := archive.Outline{Discarded: -archive.Horizon, Eras: found.Eras()}
	outline.First, outline.Last = found.Extent()
	if state := c.Parts.Get(uint32(channel)).State(); state != nil {
		if outline.Revisions = state.Revisions; state.Discarded != nil {
			outline.Discarded = state.Discarded.Last.Time
		}
	}
	return outline, nil
}

// last returns the time of a channel's last reading, even a deleted one.
func (p *Part) last() int64 {
	last := catalog.Always
	if rows := p.Series(); rows.Spans() > 0 {
		_, last, _ = rows.Bounds(rows.Spans() - 1)
	}
	if state := p.State(); state != nil {
		last = max(last, state.Deletions.Last())
	}
	return last
}

func (c *ChannelState) revised(from, to int64) *ChannelState {
	next := *c
	next.Revisions = c.Revisions.With(from, to)
	return &next
}

// change is Apply for a write to a channel, which unlike the replay of one must note a revision. The rows are in order.
func (d *Draft) change(w *series.Worker, id uint32, removed, added series.Rows, channel *ChannelState) error {
	from, to := catalog.Forever, catalog.Always
	if removed.Len() > 0 {
		from, to = removed.Keys()[0], removed.Keys()[removed.Len()-1]
	}
	if last := d.Parts.Get(id).last(); added.Len() > 0 && added.Keys()[0] <= last {
		late, _ := added.Split(last)
		from, to = min(from, late.Keys()[0]), max(to, late.Keys()[late.Len()-1])
	}
	if from <= to {
		channel = channel.revised(from, to)
	}
	return d.Apply(w, id, removed, added, channel)
}

// withDeletions returns a state with other places of deleted readings.
func (c *ChannelState) withDeletions(deletions schedule.Deletions) *ChannelState {
	next := *c
	if from, to, differ := c.Deletions.Difference(deletions); differ {
		next.Revisions = c.Revisions.With(from, to)
	}
	next.Deletions = deletions
	return &next
}

// revisionsOver returns their revisions, and those that my changes to base are when they come after theirs.
func revisionsOver(w *series.Worker, base, mine, theirs *Part) (archive.Revisions, error) {
	revisions := theirs.Channel.Revisions
	var serial int64
	if base != nil {
		serial = base.Channel.Revisions.Serial
	}
	for _, revision := range mine.Channel.Revisions.Since(serial) {
		revisions = revisions.With(revision.From, revision.To)
	}
	from, to := base.last()+1, theirs.last()
	start, end := mine.Rows.Overlapping(from, to)
	if start >= end {
		return revisions, nil
	}
	times, err := w.Column(&mine.Rows, start, timeColumn)
	if err != nil {
		return revisions, err
	}
	if first := times.Ints[series.Below(times.Ints, from)]; first <= to {
		revisions = revisions.With(first, min(to, mine.last()))
	}
	return revisions, nil
}

func appendRevisions(dst []byte, r archive.Revisions) []byte {
	if r.Serial == 0 {
		return dst
	}
	dst = block.AppendCount(AppendInts(dst, r.Serial), len(r.List))
	var previous int64
	for _, revision := range r.List {
		dst, previous = AppendInts(dst, r.Serial-revision.Serial, revision.From-previous, revision.To-revision.From), revision.From
	}
	return dst
}

func readRevisions(in *block.Input) (r archive.Revisions) {
	if len(in.Data) == 0 {
		return r
	}
	r.Serial = in.Int()
	var from int64
	for range in.Count(len(in.Data)) {
		serial := r.Serial - in.Int()
		from += in.Int()
		r.List = append(r.List, archive.Revision{Serial: serial, From: from, To: from + in.Int()})
	}
	return r
}

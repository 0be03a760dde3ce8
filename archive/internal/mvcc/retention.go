package mvcc

import (
	"math"
	"slices"

	"lacuna/archive"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
)

// Cutoff returns the time before which a stream's retention has passed.
func Cutoff(stream *catalog.Relation, now int64) int64 {
	return stream.ToStored(now - stream.Stream.Retention.Microseconds())
}

// Expiry is a pass of retention over a stream. It goes a few channels at a time, so that writes can come between.
type Expiry struct {
	Now int64
	// Only, unless it is nil, chooses the channels, and Hold may keep more of each.
	Only func(stream catalog.ID, key []types.Value) bool
	Hold archive.Hold
	// Done is whether it has passed the last channel.
	Done bool

	next uint32
	// cutoff was worked out under catalog.
	cutoff  int64
	catalog *Catalog
}

// expiryWork bounds a step of an Expiry. Its unit is about a microsecond.
const expiryWork = 30_000

// Expire returns a draft of a stream in which the next few channels lack the readings that its retention has passed.
func (s *Reader) Expire(c *Content, e *Expiry) (*Draft, error) {
	d := c.Draft()
	if e.Done = true; e.catalog != s.catalog {
		needed, err := s.neededFrom(c.Def.Relation, e.Now)
		if err != nil || needed == catalog.Always {
			return d, err
		}
		e.cutoff, e.catalog = min(Cutoff(c.Def.Relation, e.Now), needed), s.catalog
	}
	w := series.NewWorker(&c.Def.Layout)
	defer w.Release()
	var work int64
	for entry := range trie.DiffWithin(trie.Map[Part]{}, c.Parts, e.next, math.MaxUint32) {
		channel, p := entry.Key, entry.New
		if work++; work > expiryWork {
			e.next, e.Done = channel, false
			break
		}
		if e.Only != nil && (p.IsEmpty() || !e.Only(c.Def.Relation.ID, p.Channel.Key)) {
			continue
		}
		through := e.cutoff - 1
		if e.Hold != nil {
			outline, err := s.Outline(c.Def.Relation, archive.ChannelID(channel))
			if err != nil {
				return nil, err
			}
			through, work = min(e.cutoff, e.Hold(p.Channel.Key, outline))-1, work+4
		}
		discarded, err := s.discard(c, archive.ChannelID(channel), w, through)
		if err != nil {
			return nil, err
		}
		if discarded == nil {
			continue
		}
		rows, err := w.DropThrough(p.Rows, through)
		if err != nil {
			return nil, err
		}
		gone := p.Rows.Count() - rows.Count()
		volume := BytesPerChannel + gone*int64(8*len(c.Def.Layout.Types))
		// The schedule is learned again from the notes, and the readings that go are logged.
		discarded.Slots, d.Volume, work = discarded.Slots+gone, d.Volume+volume, work+30+p.Rows.Count()/512+volume/128
		state := *p.Channel
		state.Discarded, state.Revisions = discarded, state.Revisions.After(through)
		state.Deletions, _ = state.Deletions.Without(catalog.Always, through, func(schedule.Point) bool { return true })
		d.Set(channel, rows, &state)
	}
	return d, nil
}

// discard returns what a channel will remember once its readings through a time are gone,
// but for their count; or nil if it has none so old.
func (s *ChannelReader) discard(c *Content, channel archive.ChannelID, w *series.Worker, through int64) (*schedule.Discarded, error) {
	p := c.Parts.Get(uint32(channel))
	var ends []schedule.Point
	if deleted := p.Channel.Deletions.Within(catalog.Always, through); len(deleted) > 0 {
		ends = append(ends, deleted[0], deleted[len(deleted)-1])
	}
	if _, spans := p.Rows.Overlapping(catalog.Always, through); spans > 0 {
		first, _, _ := p.Rows.Bounds(0)
		rows, err := p.Rows.Section(spans-1, spans)
		if err != nil {
			return nil, err
		}
		_, spans = rows.Overlapping(catalog.Always, through)
		from, _, _ := rows.Bounds(spans - 1)
		old, err := w.Find(rows, from, through)
		if err != nil {
			return nil, err
		}
		ends = append(ends, schedule.Point{Time: first, Number: math.MinInt64}, c.Def.pointOf(old.Batch, old.To-1))
	}
	if len(ends) == 0 {
		return nil, nil
	}
	discarded := schedule.Discarded{First: slices.MinFunc(ends, schedule.Point.Compare).Time}
	from := discarded.First
	if earlier := p.Channel.Discarded; earlier != nil {
		discarded, from = *earlier, earlier.Last.Time
	}
	discarded.Last = slices.MaxFunc(ends, schedule.Point.Compare)
	due, err := s.due(c, channel, schedule.Between(from, discarded.Last.Time))
	if err != nil {
		return nil, err
	}
	for _, gap := range due.Gaps {
		if gap.Reason != archive.GapRetention && gap.Last <= discarded.Last.Time {
			discarded.Slots += gap.Min
			discarded.Open = discarded.Open || gap.Max != gap.Min
		}
	}
	timeline, err := s.env.timeline(c.Def, channel)
	if err != nil {
		return nil, err
	}
	learned, err := new(lessonReader).learn(c.Def, timeline, channel, p)
	if err != nil {
		return nil, err
	}
	discarded.Memory = learned.Memory(discarded.Last.Time)
	return &discarded, nil
}

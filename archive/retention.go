package archive

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
)

// retentionInterval is how often a stream's old readings are discarded. Each time
// rewrites the first run of every channel, so it is a share of the retention.
func retentionInterval(retention time.Duration) time.Duration { return min(retention/50, time.Hour) }

func hasRetention(relation *catalog.Relation) bool {
	return relation.Kind == catalog.KindStream && relation.Stream.Retention > 0
}

func (a *Archive) applyRetention(evenIfRecent bool) error {
	now := a.now()
	// Another node may have made a retention longer, and what is discarded can't come back.
	if m := a.member; m != nil && (evenIfRecent || slices.ContainsFunc(m.latest().catalog.relations, hasRetention)) {
		if err := m.sync(m.ctx); err != nil {
			return err
		}
	}
	var errs []error
	for _, relation := range a.latest.Load().catalog.relations {
		if hasRetention(relation) {
			errs = append(errs, a.retain(relation.ID, now, evenIfRecent))
		}
	}
	return errors.Join(errs...)
}

func (a *Archive) retain(id catalog.ID, now int64, evenIfRecent bool) error {
	a.commitMu.Lock()
	defer a.commitMu.Unlock()
	latest := a.latest.Load()
	c := latest.content(id)
	if c == nil || c.def.stream == nil || c.def.stream.Retention == 0 {
		return nil
	}
	retention, h := c.def.stream.Retention, a.head(id)
	if !evenIfRecent && now-h.retained < retentionInterval(retention).Microseconds() {
		return nil
	}
	h.retained = now
	d, snapshot := c.draft(), a.snapshotOf(latest)
	needed, err := snapshot.neededFrom(c.def.relation, now)
	if err != nil || needed == catalog.Always {
		return err
	}
	through := min(c.def.relation.ToStored(now-retention.Microseconds()), needed) - 1
	w := series.NewWorker(&c.def.layout)
	defer w.Release()
	for channel, p := range c.parts.All() {
		if m := a.member; m != nil && (p.vacant() || !m.joined.Load() || !m.serves(latest, m.partitionOf(id, p.channel))) {
			continue
		}
		discarded, err := snapshot.discard(c, ChannelID(channel), w, through)
		if err != nil {
			return err
		}
		if discarded == nil {
			continue
		}
		rows, err := w.DropThrough(p.rows, through)
		if err != nil {
			return err
		}
		discarded.Slots += p.rows.Count() - rows.Count()
		state := *p.channel
		state.discarded = discarded
		state.deletions, _ = state.deletions.Without(catalog.Always, through, func(schedule.Point) bool { return true })
		d.set(channel, rows, &state)
	}
	if d.parts == c.parts {
		return nil
	}
	next := *latest
	next.commit++
	next.contents = next.contents.Set(nil, uint32(id), d.finish())
	grown := map[catalog.ID]growth{id: {mustSeal: true}}
	if a.member == nil {
		return a.publish(&next, grown)
	}
	outcomes, err := a.member.replicate(&next, grown)
	return cmp.Or(err, cmp.Or(slices.Collect(maps.Values(outcomes))...))
}

// discard returns what a channel will remember once its readings through a time are gone,
// but for their count; or nil if it has none so old.
func (s *snap) discard(c *content, channel ChannelID, w *series.Worker, through int64) (*schedule.Discarded, error) {
	p := c.parts.Get(uint32(channel))
	var ends []schedule.Point
	if deleted := p.channel.deletions.Within(catalog.Always, through); len(deleted) > 0 {
		ends = append(ends, deleted[0], deleted[len(deleted)-1])
	}
	if _, spans := p.rows.Overlapping(catalog.Always, through); spans > 0 {
		first, _, _ := p.rows.Bounds(0)
		from, _, _ := p.rows.Bounds(spans - 1)
		old, err := w.Find(p.rows, from, through)
		if err != nil {
			return nil, err
		}
		ends = append(ends, schedule.Point{Time: first, Number: math.MinInt64}, c.def.pointOf(old.Batch, old.To-1))
	}
	if len(ends) == 0 {
		return nil, nil
	}
	discarded := schedule.Discarded{First: slices.MinFunc(ends, schedule.Point.Compare).Time}
	from := discarded.First
	if earlier := p.channel.discarded; earlier != nil {
		discarded, from = *earlier, earlier.Last.Time
	}
	discarded.Last = slices.MaxFunc(ends, schedule.Point.Compare)
	due, err := s.due(c, channel, schedule.Between(from, discarded.Last.Time))
	if err != nil {
		return nil, err
	}
	for _, gap := range due.Gaps {
		if gap.Reason != GapRetention && gap.Last <= discarded.Last.Time {
			discarded.Slots += gap.Min
			discarded.Open = discarded.Open || gap.Max != gap.Min
		}
	}
	timeline, err := s.archive.timeline(c.def, channel)
	if err != nil {
		return nil, err
	}
	learned, err := c.def.learn(timeline, channel, p)
	discarded.Memory = learned.Memory(discarded.Last.Time)
	return &discarded, err
}

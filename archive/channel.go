package archive

import (
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// channelRead is a read of one channel. Release its worker.
type channelRead struct {
	projection
	*series.Worker
	rows series.Series
	key  []types.Value
}

func (s *Snapshot) readChannel(stream *catalog.Relation, channel ChannelID, columns []int, from, to int64) (channelRead, error) {
	c, err := s.stream(stream)
	if err != nil {
		return channelRead{}, err
	}
	var r channelRead
	if r.projection, err = c.def.project(columns, from, to); err != nil {
		return r, err
	}
	if p := c.parts.Get(uint32(channel)); p != nil {
		r.rows, r.key = p.rows, p.channel.key
	}
	r.Worker = series.NewWorker(&c.def.layout)
	return r, nil
}

// Readings returns a channel's readings in [from, to], in order, in a batch that the caller owns.
func (s *Snapshot) Readings(stream *catalog.Relation, channel ChannelID, from, to int64, columns []int) (*vector.Batch, error) {
	if s.Spread() {
		a, err := s.ask(stream, channel, question{kind: askReadings, from: from, to: to, columns: columns})
		return a.rows, err
	}
	r, err := s.readChannel(stream, channel, columns, from, to)
	if err != nil {
		return nil, err
	}
	defer r.Release()
	batch := vector.NewBatch(r.types)
	start, end := r.rows.Overlapping(from, to)
	for span := start; span < end && err == nil; span++ {
		err = r.appendSpan(r.Worker, batch, r.key, r.rows, span)
	}
	return batch, err
}

// LastReadings returns a channel's last n readings at or before to, oldest first.
func (s *Snapshot) LastReadings(stream *catalog.Relation, channel ChannelID, to int64, n int64, columns []int) (*vector.Batch, error) {
	if s.Spread() {
		a, err := s.ask(stream, channel, question{kind: askLastReadings, to: to, n: n, columns: columns})
		return a.rows, err
	}
	r, err := s.readChannel(stream, channel, columns, catalog.Always, to)
	if err != nil {
		return nil, err
	}
	defer r.Release()
	_, end := r.rows.Overlapping(catalog.Always, to)
	start, found := end, int64(0)
	for ; start > 0 && found < n; start-- {
		_, count, err := r.Within(r.rows, start-1, catalog.Always, to)
		if err != nil {
			return nil, err
		}
		found += int64(count)
	}
	batch := vector.NewBatch(r.types)
	for span, skipped := start, int(max(0, found-n)); span < end; span, skipped = span+1, 0 {
		_, count, err := r.Within(r.rows, span, catalog.Always, to)
		if err == nil {
			err = r.appendRows(r.Worker, batch, r.key, r.rows, span, skipped, count)
		}
		if err != nil {
			return nil, err
		}
	}
	return batch, nil
}

// KnownBefore returns the nearest reading at or before t whose column is not NULL.
// Column -1 stands for any reading.
func (s *Snapshot) KnownBefore(stream *catalog.Relation, channel ChannelID, column int, t int64) (Known, bool, error) {
	return s.known(stream, channel, column, catalog.Always, t, -1)
}

// KnownAfter is KnownBefore for at or after t.
func (s *Snapshot) KnownAfter(stream *catalog.Relation, channel ChannelID, column int, t int64) (Known, bool, error) {
	return s.known(stream, channel, column, t, catalog.Forever, 1)
}

// known searches [from, to] forward if step is 1, and backward if it is -1.
func (s *Snapshot) known(stream *catalog.Relation, channel ChannelID, column int, from, to int64, step int) (Known, bool, error) {
	if s.Spread() {
		a, err := s.ask(stream, channel, question{kind: askKnown, from: from, to: to, n: int64(step), columns: []int{column}})
		return a.known, a.found, err
	}
	r, err := s.readChannel(stream, channel, nil, from, to)
	if err != nil {
		return Known{}, false, err
	}
	defer r.Release()
	if column >= len(r.def.stored) {
		return Known{}, false, concurrentChange(stream)
	}
	place := timeColumn
	if column >= 0 {
		place = r.def.stored[column]
	}
	start, end := r.rows.Overlapping(from, to)
	for span := outermost(start, end, step); start <= span && span < end; span += step {
		if known, ok, err := r.knownIn(span, max(place, timeColumn), step); ok || err != nil {
			if place < 0 {
				known.Value = r.key[^place]
			}
			return known, ok, err
		}
	}
	return Known{}, false, nil
}

func outermost(start, end, step int) int {
	if step < 0 {
		return end - 1
	}
	return start
}

func (r *channelRead) knownIn(span, place, step int) (Known, bool, error) {
	if first, last, _ := r.rows.Bounds(span); place != timeColumn {
		if summary, _ := r.rows.Summary(r.Layout, span, place); summary.Count == 0 {
			return Known{}, false, nil
		}
	} else if step > 0 && r.from <= first {
		return Known{first, types.NewInt(first)}, true, nil
	} else if step < 0 && last <= r.to {
		return Known{last, types.NewInt(last)}, true, nil
	}
	times, err := r.Column(r.rows, span, timeColumn)
	if err != nil {
		return Known{}, false, err
	}
	values, err := r.Column(r.rows, span, place)
	if err != nil {
		return Known{}, false, err
	}
	start, end := series.Below(times.Ints, r.from), series.UpTo(times.Ints, r.to)
	for i := outermost(start, end, step); start <= i && i < end; i += step {
		if !values.IsNull(i) {
			return Known{times.Ints[i], values.Value(i)}, true, nil
		}
	}
	return Known{}, false, nil
}

// Summarize describes a channel's readings in [from, to]. It decodes the runs at the
// ends alone, but for columns whose runs have no summary.
func (s *Snapshot) Summarize(stream *catalog.Relation, channel ChannelID, from, to int64, columns []int) (ChannelSummary, error) {
	if s.Spread() {
		a, err := s.ask(stream, channel, question{kind: askSummary, from: from, to: to, columns: columns})
		return a.summary, err
	}
	r, err := s.readChannel(stream, channel, columns, from, to)
	if err != nil {
		return ChannelSummary{}, err
	}
	defer r.Release()
	total := ChannelSummary{Columns: make([]Summary, len(columns))}
	start, end := r.rows.Overlapping(from, to)
	for span := start; span < end && err == nil; span++ {
		err = r.summarizeSpan(&total, span)
	}
	return total, err
}

func (r *channelRead) summarizeSpan(total *ChannelSummary, span int) error {
	from, to, err := r.Within(r.rows, span, r.from, r.to)
	if err != nil || from == to {
		return err
	}
	first, last, count := r.rows.Bounds(span)
	whole := to-from == count
	if !whole {
		times, err := r.Column(r.rows, span, timeColumn)
		if err != nil {
			return err
		}
		first, last = times.Ints[from], times.Ints[to-1]
	}
	if total.Received == 0 {
		total.First = first
	}
	total.Received, total.Last = total.Received+int64(to-from), last
	for i, place := range r.stored {
		var summary Summary
		complete := false
		if place < 0 {
			summary, complete = repeatedSummary(r.key[^place], int64(to-from)), true
		} else if whole && place != timeColumn && !r.Layout.Dropped[place] {
			summary, complete = r.rows.Summary(r.Layout, span, place)
		}
		if !complete {
			values, err := r.Column(r.rows, span, place)
			if err != nil {
				return err
			}
			summary = block.Summarize(values, from, to)
		}
		total.Columns[i].Merge(summary)
	}
	return nil
}

package mvcc

import (
	"lacuna/archive"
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
	// state is nil if the channel has never had a reading.
	state *ChannelState
}

func (s *ChannelReader) readChannel(stream *catalog.Relation, channel archive.ChannelID, columns []int, from, to int64) (channelRead, error) {
	c, err := s.Stream(stream)
	if err != nil {
		return channelRead{}, err
	}
	var r channelRead
	if r.projection, err = c.Def.project(columns, from, to); err != nil {
		return r, err
	}
	if p := c.Parts.Get(uint32(channel)); p != nil {
		r.rows, r.key, r.state = p.Rows, p.Channel.Key, p.Channel
	}
	r.Worker = series.NewWorker(&c.Def.Layout)
	return r, nil
}

func (s *ChannelReader) Readings(stream *catalog.Relation, channel archive.ChannelID, from, to int64, columns []int) (*vector.Batch, error) {
	r, err := s.readChannel(stream, channel, columns, from, to)
	if err != nil {
		return nil, err
	}
	defer r.Release()
	batch := vector.NewBatch(r.types)
	r.rows, err = r.rows.Unpaged(from, to)
	start, end := r.rows.Overlapping(from, to)
	for span := start; span < end && err == nil; span++ {
		err = r.appendSpan(r.Worker, batch, r.key, r.rows, span)
	}
	return batch, err
}

func (s *ChannelReader) LastReadings(stream *catalog.Relation, channel archive.ChannelID, to int64, n int64, columns []int) (*vector.Batch, error) {
	r, err := s.readChannel(stream, channel, columns, catalog.Always, to)
	if err != nil {
		return nil, err
	}
	defer r.Release()
	if r.rows, err = r.rows.Unpaged(to, to); err != nil {
		return nil, err
	}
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

// Summarize describes a channel's readings in [from, to], and counts a measure that is not
// known as NULL. It decodes the runs at the ends, and once those whose summaries don't tell.
func (s *ChannelReader) Summarize(stream *catalog.Relation, channel archive.ChannelID, from, to int64, columns []int) (archive.ChannelSummary, error) {
	r, err := s.readChannel(stream, channel, columns, from, to)
	if err != nil {
		return archive.ChannelSummary{}, err
	}
	defer r.Release()
	total := archive.ChannelSummary{Columns: make([]archive.Summary, len(columns))}
	r.rows, err = r.rows.Unpaged(from, to)
	start, end := r.rows.Overlapping(from, to)
	for span := start; span < end && err == nil; span++ {
		err = r.countSpan(&total, span)
	}
	for i := 0; i < len(columns) && err == nil && total.Received > 0; i++ {
		switch place := r.stored[i]; {
		case place < 0:
			total.Columns[i] = repeatedSummary(r.key[^place], total.Received)
		case place == timeColumn:
			total.Columns[i] = archive.Summary{Count: total.Received, Min: types.NewInt(total.First), Max: types.NewInt(total.Last), Overflowed: true}
		default:
			var m measureRead
			if m, err = s.readMeasure(&r, columns[i]); err == nil {
				err = m.summarize(&total.Columns[i], start, end)
			}
		}
	}
	return total, err
}

func (r *channelRead) countSpan(total *archive.ChannelSummary, span int) error {
	from, to, err := r.Within(r.rows, span, r.from, r.to)
	if err != nil || from == to {
		return err
	}
	first, last, count := r.rows.Bounds(span)
	if to-from < count {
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
	return nil
}

package mvcc

import (
	"slices"

	"lacuna/archive"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// channelRead is a read of one channel. Release its worker.
type channelRead struct {
	*series.Worker
	def      *Definition
	from, to int64
	rows     *series.Series
	key      []types.Value
	// state is nil if the channel has never had a reading.
	state *ChannelState
}

func (s *ChannelReader) readChannel(stream *catalog.Relation, channel archive.ChannelID, columns []int, from, to int64) (channelRead, error) {
	c, err := s.streamWith(stream, columns)
	if err != nil {
		return channelRead{}, err
	}
	r := channelRead{def: c.Def, from: from, to: to, rows: &noRows}
	if p := c.Parts.Get(uint32(channel)); p != nil {
		r.rows, r.key, r.state = &p.Rows, p.Channel.Key, p.Channel
	}
	r.Worker = series.NewWorker(&c.Def.Layout)
	return r, nil
}

// streamWith returns the content of a stream that must have some columns.
func (s *ChannelReader) streamWith(stream *catalog.Relation, columns []int) (*Content, error) {
	c, err := s.Stream(stream)
	for i := 0; err == nil && i < len(columns); i++ {
		if columns[i] < 0 || columns[i] >= len(c.Def.stored) {
			err = ConcurrentChange(c.Def.Relation)
		}
	}
	return c, err
}

// newBatch returns an empty batch of some of a stream's columns.
func (s *ChannelReader) newBatch(stream *catalog.Relation, columns []int) (*vector.Batch, error) {
	c, err := s.streamWith(stream, columns)
	if err != nil {
		return nil, err
	}
	return vector.NewBatch(lists.Map(columns, func(column int) types.Type { return c.Def.Relation.Columns[column].Type })), nil
}

func (s *ChannelReader) Readings(stream *catalog.Relation, channel archive.ChannelID, from, to int64, columns []int) (*vector.Batch, error) {
	r, err := s.readChannel(stream, channel, nil, from, to)
	if err != nil {
		return nil, err
	}
	defer r.Release()
	p, err := r.def.project(columns, from, to)
	if err != nil {
		return nil, err
	}
	batch := vector.NewBatch(p.types)
	r.rows, err = r.rows.Unpaged(from, to)
	start, end := r.rows.Overlapping(from, to)
	for span := start; span < end && err == nil; span++ {
		err = p.appendSpan(r.Worker, batch, r.key, r.rows, span)
	}
	return batch, err
}

func (s *ChannelReader) LastReadings(stream *catalog.Relation, channel archive.ChannelID, to int64, n int64, columns []int) (*vector.Batch, error) {
	batch, err := s.newBatch(stream, columns)
	if err != nil {
		return nil, err
	}
	return batch, s.AppendLast(batch, stream, channel, to, n, columns)
}

func (s *ChannelReader) AppendLast(dst *vector.Batch, stream *catalog.Relation, channel archive.ChannelID, to int64, n int64, columns []int) error {
	r, err := s.readChannel(stream, channel, columns, catalog.Always, to)
	if err != nil {
		return err
	}
	defer r.Release()
	if r.rows, err = r.rows.Unpaged(to, to); err != nil {
		return err
	}
	p := projection{stored: make([]int, 0, 16)}
	for _, column := range columns {
		p.stored = append(p.stored, r.def.stored[column])
	}
	_, end := r.rows.Overlapping(catalog.Always, to)
	start, found := end, int64(0)
	for ; start > 0 && found < n; start-- {
		_, count, err := r.Within(r.rows, start-1, catalog.Always, to)
		if err != nil {
			return err
		}
		found += int64(count)
	}
	for span, skipped := start, int(max(0, found-n)); span < end; span, skipped = span+1, 0 {
		_, count, err := r.Within(r.rows, span, catalog.Always, to)
		if err == nil {
			err = p.appendRows(r.Worker, dst, r.key, r.rows, span, skipped, count)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *ChannelReader) LacksValue(stream *catalog.Relation, channel archive.ChannelID, from, to int64, measures []int) (bool, error) {
	c, err := s.streamWith(stream, measures)
	if err != nil {
		return false, err
	}
	rows, err := c.Peek(uint32(channel)).Unpaged(from, to)
	if err != nil {
		return false, err
	}
	start, end := rows.Overlapping(from, to)
	if !slices.ContainsFunc(measures, func(column int) bool { return !c.Def.allKnown(rows, start, end, column) }) {
		return false, nil
	}
	summary, err := s.Summarize(stream, channel, from, to, measures)
	return summary.LacksValue(), err
}

// allKnown reports whether the summaries of spans [start, end) show a measure to be known in every reading.
func (d *Definition) allKnown(rows *series.Series, start, end, column int) bool {
	place := d.stored[column]
	if d.Stream.Measures[column].UnknownWhen != "" || d.Layout.Dropped[place] {
		return false
	}
	for span := start; span < end; span++ {
		if !rows.AllKnown(&d.Layout, span, place) {
			return false
		}
	}
	return true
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
		switch place := r.def.stored[columns[i]]; {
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
	if runs := r.rows.Runs(); total.Received > 0 && span < len(runs) && runs[span].Last <= r.to {
		total.Received, total.Last = total.Received+int64(runs[span].Count), runs[span].Last
		return nil
	}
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

package mvcc

import (
	"math"

	"lacuna/archive"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// measureRead reads the known values of one measure of a channel.
type measureRead struct {
	channelRead
	place int
	// when is its unknown_when, and condition that compiled.
	when      string
	condition archive.Condition
}

func (s *ChannelReader) readMeasure(r *channelRead, column int) (m measureRead, err error) {
	m = measureRead{channelRead: *r, place: r.def.stored[column], when: r.def.Stream.Measures[column].UnknownWhen}
	if m.when != "" {
		m.condition, err = s.env.compile(r.def.Relation, m.when)
	}
	return m, err
}

// values returns a span's times, and its values with NULL for each that is not known.
func (m *measureRead) values(span int) ([]int64, *vector.Vector, error) {
	times, err := m.Column(m.rows, span, timeColumn)
	if err != nil {
		return nil, nil, err
	}
	values, err := m.Column(m.rows, span, m.place)
	if err != nil {
		return nil, nil, err
	}
	mask := func() {
		nulls := make([]bool, len(times.Ints))
		copy(nulls, values.Nulls)
		values = new(*values)
		values.Nulls = nulls
	}
	masked := m.when != ""
	if masked {
		mask()
		err = m.mark(span, values.Nulls)
	}
	setNaN := func(i int) {
		if !masked {
			mask()
		}
		masked, values.Nulls[i] = true, true
	}
	for i, f := range values.Floats {
		if math.IsNaN(f) {
			setNaN(i)
		}
	}
	for i := range values.Objects {
		if archive.IsNaN(values.Value(i)) {
			setNaN(i)
		}
	}
	return times.Ints, values, err
}

func (m *measureRead) mark(span int, marks []bool) (err error) {
	batch := &vector.Batch{Cols: make([]*vector.Vector, len(m.condition.Columns)), Len: len(marks)}
	for i, column := range m.condition.Columns {
		if place := m.def.stored[column]; place < 0 {
			batch.Cols[i] = vector.New(m.def.Relation.Columns[column].Type)
			block.AppendRepeated(batch.Cols[i], m.key[^place], batch.Len)
		} else if batch.Cols[i], err = m.Column(m.rows, span, place); err != nil {
			return err
		}
	}
	return m.condition.Mark(batch, marks)
}

// digest describes the known values in rows [from, to) of a span. A run remembers that of all its rows.
func (m *measureRead) digest(span, from, to int) (series.Digest, error) {
	compute := func() (series.Digest, error) {
		times, values, err := m.values(span)
		if err != nil {
			return series.Digest{}, err
		}
		return series.NewDigest(times, values, from, to), nil
	}
	if runs := m.rows.Runs(); span < len(runs) && to-from == runs[span].Count && !m.Layout.Dropped[m.place] {
		return runs[span].Digest(series.DigestKey{Column: m.place, Condition: m.when, Uses: m.condition.Columns}, compute)
	}
	return compute()
}

// summarize adds the known values that spans [start, end) have in the read's range of time, and counts the others as NULL.
func (m *measureRead) summarize(total *archive.Summary, start, end int) error {
	for span := start; span < end; span++ {
		// Only the first may begin before the range.
		if span > start && m.when == "" && !m.Layout.Dropped[m.place] {
			if span = m.rows.MergeRuns(total, m.Layout, span, m.place, m.to); span >= end {
				break
			}
		}
		from, to, err := m.Within(m.rows, span, m.from, m.to)
		if err == nil && from < to {
			err = m.summarizeRows(total, span, from, to)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *measureRead) summarizeRows(total *archive.Summary, span, from, to int) error {
	if m.when == "" && !m.Layout.Dropped[m.place] {
		var summary archive.Summary
		complete := true
		if _, _, count := m.rows.Bounds(span); to-from == count {
			complete = m.rows.Summarize(&summary, m.Layout, span, m.place)
		} else if values, err := m.Column(m.rows, span, m.place); err != nil {
			return err
		} else {
			summary = block.Summarize(values, from, to)
		}
		// One NaN makes the sum NaN.
		if complete && !math.IsNaN(summary.Sum) {
			total.Merge(summary)
			return nil
		}
	}
	digest, err := m.digest(span, from, to)
	total.Merge(digest.Summary)
	return err
}

func (s *ChannelReader) KnownBefore(stream *catalog.Relation, channel archive.ChannelID, column int, t int64) (archive.Known, bool, error) {
	return s.NearestKnown(stream, channel, column, catalog.Always, t, -1)
}

func (s *ChannelReader) KnownAfter(stream *catalog.Relation, channel archive.ChannelID, column int, t int64) (archive.Known, bool, error) {
	return s.NearestKnown(stream, channel, column, t, catalog.Forever, 1)
}

// NearestKnown searches [from, to] forward if step is 1, and backward if it is -1.
func (s *ChannelReader) NearestKnown(stream *catalog.Relation, channel archive.ChannelID, column int, from, to int64, step int) (archive.Known, bool, error) {
	r, err := s.readChannel(stream, channel, nil, from, to)
	if err != nil {
		return archive.Known{}, false, err
	}
	defer r.Release()
	if column >= len(r.def.stored) {
		return archive.Known{}, false, ConcurrentChange(stream)
	}
	m := measureRead{channelRead: r, place: timeColumn}
	if column >= 0 {
		if m, err = s.readMeasure(&r, column); err != nil {
			return archive.Known{}, false, err
		}
	}
	place := m.place
	m.place = max(place, timeColumn)
	known, found, err := m.nearest(from, to, step)
	if found && place < 0 {
		known.Value = r.key[^place]
	}
	return known, found, err
}

func (m *measureRead) nearest(from, to int64, step int) (archive.Known, bool, error) {
	start, end := m.rows.Overlapping(from, to)
	for span := outermost(start, end, step); start <= span && span < end; span += step {
		if known, ok, err := m.nearestIn(span, from, to, step); ok || err != nil {
			return known, ok, err
		}
	}
	return archive.Known{}, false, nil
}

func outermost(start, end, step int) int {
	if step < 0 {
		return end - 1
	}
	return start
}

func (m *measureRead) nearestIn(span int, from, to int64, step int) (archive.Known, bool, error) {
	switch first, last, count := m.rows.Bounds(span); {
	case m.place == timeColumn && step > 0 && from <= first:
		return archive.Known{Time: first, Value: types.NewInt(first)}, true, nil
	case m.place == timeColumn && step < 0 && last <= to:
		return archive.Known{Time: last, Value: types.NewInt(last)}, true, nil
	case m.rows.HasPages(span, span+1):
		section, err := m.rows.Section(span, span+1)
		if err != nil {
			return archive.Known{}, false, err
		}
		page := *m
		page.rows = &section
		return page.nearest(from, to, step)
	case m.place != timeColumn && from <= first && last <= to:
		var summary archive.Summary
		if err := m.summarizeRows(&summary, span, 0, count); err != nil || summary.Count == 0 {
			return archive.Known{}, false, err
		}
	}
	times, values, err := m.values(span)
	if err != nil {
		return archive.Known{}, false, err
	}
	start, end := series.Below(times, from), series.UpTo(times, to)
	for i := outermost(start, end, step); start <= i && i < end; i += step {
		if !values.IsNull(i) {
			return archive.Known{Time: times[i], Value: values.Value(i)}, true, nil
		}
	}
	return archive.Known{}, false, nil
}

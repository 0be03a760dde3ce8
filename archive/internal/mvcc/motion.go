package mvcc

import (
	"lacuna/archive"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
)

// Motion describes a measure in [from, to]. It decodes a run only the first time that it meets all of it.
func (s *ChannelReader) Motion(stream *catalog.Relation, channel archive.ChannelID, column int, from, to int64) (archive.Motion, error) {
	from, to = max(from, -archive.Horizon), min(to, archive.Horizon)
	r, err := s.readChannel(stream, channel, []int{column}, from, to)
	if err != nil {
		return archive.Motion{}, err
	}
	defer r.Release()
	if r.rows, err = r.rows.Unpaged(from, to); err != nil {
		return archive.Motion{}, err
	}
	m, err := s.readMeasure(&r, column)
	if err != nil {
		return archive.Motion{}, err
	}
	within, err := m.digestOf(from, to)
	if err != nil {
		return archive.Motion{}, err
	}
	before, first, err := m.beside(catalog.Always, from-1, -1)
	if err != nil {
		return archive.Motion{}, err
	}
	after, last, err := m.beside(to+1, catalog.Forever, 1)
	t := r.def.Relation.Columns[column].Type
	before.Append(within, t)
	before.Append(after, t)
	return archive.Motion{Steps: before.Steps, Min: within.Min, Max: within.Max, Removed: r.removedAny(first, last)}, err
}

func (m *measureRead) digestOf(from, to int64) (total series.Digest, _ error) {
	start, end := m.rows.Overlapping(from, to)
	for span := start; span < end; span++ {
		first, last, err := m.Within(m.rows, span, from, to)
		if err != nil {
			return total, err
		}
		digest, err := m.digest(span, first, last)
		if err != nil {
			return total, err
		}
		total.Append(digest, m.Layout.Types[m.place])
	}
	return total, nil
}

// beside returns the digest of the nearest known value and its time, or else the far end of the search.
func (m *measureRead) beside(from, to int64, step int) (series.Digest, int64, error) {
	switch known, found, err := m.nearest(from, to, step); {
	case found:
		v := known.Value
		return series.Digest{Summary: archive.Summary{Count: 1, Min: v, Max: v}, First: v, Last: v, FirstAt: known.Time, LastAt: known.Time}, known.Time, nil
	case step < 0:
		return series.Digest{}, from, err
	default:
		return series.Digest{}, to, err
	}
}

// removedAny reports whether a reading in [from, to] was deleted, rejected or discarded.
func (r *channelRead) removedAny(from, to int64) bool {
	state := r.state
	return state != nil && (state.Discarded != nil && state.Discarded.Last.Time >= from || len(state.Deletions.Within(from, to)) > 0)
}

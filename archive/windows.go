package archive

import (
	"slices"

	"lacuna/internal/catalog"
)

// NthNewest returns the time of a stream's nth newest reading, counted from 1, or
// catalog.Always if it has fewer.
func (s *Snapshot) NthNewest(stream *catalog.Relation, n int64) (int64, error) {
	if s.RowCount(stream) < n {
		return catalog.Always, nil
	}
	var times []int64
	keepNewest := func() {
		slices.Sort(times)
		times = times[:copy(times, times[int64(len(times))-n:])]
	}
	for _, channel := range s.Channels(stream) {
		last, err := s.LastReadings(stream, channel.ID, catalog.Forever, n, []int{stream.Stream.Time})
		if err != nil {
			return 0, err
		}
		if times = append(times, last.Cols[0].Ints...); int64(len(times)) > 2*n {
			keepNewest()
		}
	}
	keepNewest()
	return times[0], nil
}

// neededFrom returns the time from which continuous queries need a stream's readings:
// those in their windows, and those behind the rows that they have published.
func (s *Snapshot) neededFrom(stream *catalog.Relation, now int64) (int64, error) {
	from := catalog.Forever
	for _, query := range s.catalog.relations {
		if query.Continuous == nil {
			continue
		}
		for _, source := range query.Continuous.Sources {
			if source.Stream != stream.ID {
				continue
			}
			start, err := s.windowStart(query.Continuous, source)
			if err != nil {
				return 0, err
			}
			from = min(from, start)
			if kept := query.Continuous.Retention; kept > 0 {
				from = min(from, now-kept.Microseconds())
			}
		}
	}
	return from, nil
}

// windowStart returns catalog.Forever for a source that has no window.
func (s *Snapshot) windowStart(query *catalog.Continuous, source catalog.Source) (int64, error) {
	if source.Rows > 0 {
		return s.NthNewest(s.RelationByID(source.Stream), source.Rows)
	}
	newest := catalog.Always
	for _, other := range query.Sources {
		if stream := s.RelationByID(other.Stream); stream != nil && source.Range > 0 {
			last, err := s.NthNewest(stream, 1)
			if err != nil {
				return 0, err
			}
			newest = max(newest, last)
		}
	}
	if newest == catalog.Always {
		return catalog.Forever, nil
	}
	return newest - source.Range.Microseconds() + 1, nil
}

// Touches reports whether the commit may have changed a relation's rows or definition.
func (c Commit) Touches(relation *catalog.Relation) bool {
	return c.Before.peek(relation) != c.After.peek(relation)
}

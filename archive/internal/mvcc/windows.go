package mvcc

import (
	"slices"

	"lacuna/internal/catalog"
)

func (s *Reader) NthNewest(stream *catalog.Relation, n int64) (int64, error) {
	if s.RowCount(stream) < n {
		return catalog.Always, nil
	}
	times, err := s.NewestTimes(stream, n)
	return NthOf(times, n), err
}

// NthOf returns the nth newest of some times, or catalog.Always if there are fewer.
func NthOf(times []int64, n int64) int64 {
	if int64(len(times)) < n {
		return catalog.Always
	}
	return keepNewest(times, n)[0]
}

func keepNewest(times []int64, n int64) []int64 {
	slices.Sort(times)
	return times[:copy(times, times[max(0, int64(len(times))-n):])]
}

// NewestTimes returns the times of a stream's n newest readings.
func (s *Reader) NewestTimes(stream *catalog.Relation, n int64) (times []int64, err error) {
	for _, channel := range s.Channels(stream) {
		last, err := s.LastReadings(stream, channel.ID, catalog.Forever, n, []int{stream.Stream.Time})
		if err != nil {
			return nil, err
		}
		if times = append(times, last.Cols[0].Ints...); int64(len(times)) > 2*n {
			times = keepNewest(times, n)
		}
	}
	return keepNewest(times, n), nil
}

// neededFrom returns the time from which continuous queries need a stream's readings:
// those in their windows, and those behind the rows that they have published.
func (s *Reader) neededFrom(stream *catalog.Relation, now int64) (int64, error) {
	from := catalog.Forever
	for _, query := range s.catalog.Tagged(catalog.RefersTo(stream.ID)) {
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
				from = min(from, stream.ToStored(now-kept.Microseconds()))
			}
		}
	}
	return from, nil
}

// windowStart returns catalog.Forever for a source that has no window.
func (s *Reader) windowStart(query *catalog.Continuous, source catalog.Source) (int64, error) {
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

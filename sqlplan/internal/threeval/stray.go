package threeval

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/schedule"
)

// isSlot reports whether a value of a measure was due in a reading that has none. It was not in a
// stray row between two slots, such as one in which a logger notes an event.
func (s *streamScan) isSlot(channel archive.ChannelID, column int, at int64) (bool, error) {
	status, err := s.Snapshot.Status(s.Relation, channel, at)
	if err != nil || status.Period == 0 {
		return true, err
	}
	times, err := s.knownAround(channel, column, at)
	return err != nil || !schedule.IsStray(at, times, status.Period.Microseconds()), err
}

// knownTimes is the times of some consecutive known values of a channel. A horizon stands for each that there is not.
type knownTimes struct {
	channel archive.ChannelID
	times   []int64
}

// knownAround returns the times of the schedule.Witnesses known values up to an instant, and of as many after it.
// Readings come in order, so most are left from the last call.
func (s *streamScan) knownAround(channel archive.ChannelID, column int, at int64) ([]int64, error) {
	const n = schedule.Witnesses
	times := s.known[column].times
	if after, _ := slices.BinarySearch(times, at+1); s.known[column].channel == channel && n <= after && after < len(times) {
		times = times[after-n:]
	} else {
		times = slices.Repeat([]int64{-archive.Horizon}, n)
		for i, upTo := n-1, at; i >= 0; i-- {
			known, found, err := s.Snapshot.KnownBefore(s.Relation, channel, column, upTo)
			if err != nil {
				return nil, err
			} else if !found {
				break
			}
			times[i], upTo = known.Time, known.Time-1
		}
	}
	for len(times) < 2*n {
		known, found, err := s.Snapshot.KnownAfter(s.Relation, channel, column, max(at, times[len(times)-1])+1)
		if err != nil {
			return nil, err
		} else if !found {
			known.Time = archive.Horizon
		}
		times = append(times, known.Time)
	}
	if s.known == nil {
		s.known = map[int]knownTimes{}
	}
	s.known[column] = knownTimes{channel, times}
	return times, nil
}

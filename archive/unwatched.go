package archive

import (
	"math"

	"lacuna/internal/catalog"
)

// NoChannel stands for a channel that has never reported and that no producer names.
const NoChannel ChannelID = math.MaxUint32

// Unwatched returns the parts of [from, to] in which a channel may have taken readings
// before anything was expected of it, as gaps of unknown size.
func (s *Snapshot) Unwatched(stream *catalog.Relation, channel ChannelID, from, to int64) ([]Gap, error) {
	if stream.Stream.Complete {
		return nil, nil
	}
	if channel != NoChannel {
		first, found, err := s.KnownAfter(stream, channel, -1, catalog.Always)
		if err != nil {
			return nil, err
		}
		if found && from == catalog.Always {
			return nil, nil
		}
		if found {
			to = min(to, first.Time-stream.Stream.Period.Microseconds())
		}
	}
	if from > to {
		return nil, nil
	}
	return []Gap{{Max: Unbounded, First: max(from, earliestTimestamp), Last: to, Reason: GapUnwatched}}, nil
}

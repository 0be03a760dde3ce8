package mvcc

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
)

func (s *ChannelReader) Status(stream *catalog.Relation, channel archive.ChannelID, t int64) (archive.ChannelStatus, error) {
	return s.StatusWith(stream, channel, t, func(c *Content) (archive.ChannelStatus, error) {
		found, err := s.env.scheduleOf(c, channel)
		if err != nil {
			return archive.ChannelStatus{}, err
		}
		return archive.ChannelStatus{Expected: !found.Retired(t), Schedule: found.At(t).Kind, Period: found.At(t).Period()}, nil
	})
}

// StatusWith is Status, which asks learned only where the declarations leave the schedule to the readings.
func (s *Declarations) StatusWith(stream *catalog.Relation, channel archive.ChannelID, t int64,
	learned func(*Content) (archive.ChannelStatus, error)) (status archive.ChannelStatus, _ error) {
	c, err := s.Stream(stream)
	if err != nil {
		return status, err
	}
	timeline, err := s.env.timeline(c.Def, channel)
	if err != nil {
		return status, err
	}
	phase := timeline.At(t)
	if phase.IsSettled() {
		status = archive.ChannelStatus{Expected: true, Schedule: phase.Kind, Period: phase.Period()}
	} else if status, err = learned(c); err != nil {
		return status, err
	}
	status.Retired = !status.Expected && timeline.Expected(t) || timeline.Ends(t)
	status.Paused = (status.Paused || status.Expected) && timeline.Pauses(t)
	status.Expected, status.Producer = status.Expected && timeline.Expected(t), phase.Producer
	status.Live = status.Expected && (status.Producer == nil || !lapsed(s.leases, status.Producer, stream.FromStored(t)))
	return status, nil
}

func (s *ChannelReader) Unwatched(stream *catalog.Relation, channel archive.ChannelID, from, to int64) ([]archive.Gap, error) {
	c, err := s.Stream(stream)
	if err != nil {
		return nil, err
	}
	found, err := s.env.scheduleOf(c, channel)
	if err != nil {
		return nil, err
	}
	return found.Unwatched(from, to), nil
}

func (s *Declarations) UnwatchedKey(stream *catalog.Relation, key []types.Value, from, to int64) ([]archive.Gap, error) {
	c, err := s.Stream(stream)
	if err != nil {
		return nil, err
	}
	var pinned []uint32
	if all := c.Def.declarations(); !slices.ContainsFunc(key, types.Value.IsNull) {
		if id, known := c.Def.Registry.Find(key); known {
			pinned = all.naming(id)
		}
	}
	matches, err := s.env.matchingKey(c.Def, key, pinned)
	if err != nil {
		return nil, err
	}
	return schedule.NewLearner(c.Def.newTimeline(matches, pinned), nil).Schedule().Unwatched(from, to), nil
}

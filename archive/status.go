package archive

import (
	"math"
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
)

// NoChannel stands for a channel that has never reported and that no producer names.
const NoChannel ChannelID = math.MaxUint32

// Status says whether a channel is expected at t, with its schedule, producer and liveness.
func (s *snap) Status(stream *catalog.Relation, channel ChannelID, t int64) (status ChannelStatus, _ error) {
	c, err := s.stream(stream)
	if err != nil {
		return status, err
	}
	timeline, err := s.archive.timeline(c.def, channel)
	if err != nil {
		return status, err
	}
	phase := timeline.At(t)
	switch {
	case phase.IsSettled():
		status = ChannelStatus{Expected: true, Schedule: phase.Kind, Period: phase.Period()}
	case s.Spread():
		a, err := s.ask(stream, channel, question{kind: askStatus, to: t})
		if status = a.status; err != nil {
			return status, err
		}
	default:
		found, err := s.archive.scheduleOf(c, channel)
		if err != nil {
			return status, err
		}
		status = ChannelStatus{Expected: !found.Retired(t), Schedule: found.At(t).Kind, Period: found.At(t).Period()}
	}
	status.Paused = (status.Paused || status.Expected) && timeline.Pauses(t)
	status.Expected, status.Producer = status.Expected && timeline.Expected(t), phase.Producer
	status.Live = status.Expected && (status.Producer == nil || !s.lapsed(status.Producer, stream.FromStored(t)))
	return status, nil
}

// Unwatched returns the parts of [from, to] in which a channel may have taken readings
// before anything was expected of it, as gaps of unknown size.
func (s *snap) Unwatched(stream *catalog.Relation, channel ChannelID, from, to int64) ([]Gap, error) {
	if s.Spread() {
		a, err := s.ask(stream, channel, question{kind: askUnwatched, from: from, to: to})
		return a.due.Gaps, err
	}
	c, err := s.stream(stream)
	if err != nil {
		return nil, err
	}
	found, err := s.archive.scheduleOf(c, channel)
	if err != nil {
		return nil, err
	}
	return found.Unwatched(from, to), nil
}

// UnwatchedKey is Unwatched for a channel that the stream does not have. A part of the key that is
// NULL may be anything, so a declaration that depends on it excuses nothing.
func (s *snap) UnwatchedKey(stream *catalog.Relation, key []types.Value, from, to int64) ([]Gap, error) {
	c, err := s.stream(stream)
	if err != nil {
		return nil, err
	}
	var pinned []int
	if all := c.def.declarations(); !slices.ContainsFunc(key, types.Value.IsNull) {
		if id, known := c.def.registry.find(key); known {
			pinned = all.pinned[id]
		}
	}
	matches, err := s.archive.matchingKey(c.def, key, pinned)
	if err != nil {
		return nil, err
	}
	return schedule.NewLearner(c.def.newTimeline(matches, pinned), nil).Schedule().Unwatched(from, to), nil
}

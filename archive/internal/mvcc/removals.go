package mvcc

import (
	"math"

	"lacuna/archive"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/sqlerr"
)

// Removals is a channel's stored state, less what means nothing in another archive.
func (s *ChannelReader) Removals(stream *catalog.Relation, channel archive.ChannelID) ([]byte, error) {
	c, err := s.Stream(stream)
	if err != nil {
		return nil, err
	}
	state := c.Parts.Get(uint32(channel)).State()
	if state == nil || len(state.Deletions) == 0 && state.Discarded == nil {
		return nil, nil
	}
	return (&ChannelState{Key: state.Key, Deletions: state.Deletions, Discarded: state.Discarded}).Encode(), nil
}

func (w *streamWrite) restoreRemovals(id archive.ChannelID, encoded []byte) error {
	in := block.Input{Data: encoded}
	given := ReadChannelState(&in, w.def.Relation)
	if in.Err() != nil || len(in.Data) > 0 || !given.isSound() {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the record of a channel's removed readings is damaged")
	}
	state := *w.channel(id)
	if w.draft.Peek(uint32(id)).Count() > 0 || len(state.Deletions) > 0 || state.Discarded != nil {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "that channel of stream %q has had readings already", w.def.Relation.Name)
	}
	state.Deletions, state.Discarded = given.Deletions, given.Discarded
	w.draft.Set(uint32(id), series.Series{}, &state)
	return nil
}

// isSound reports whether a state that a client sent has its places in order and within the horizon.
func (c *ChannelState) isSound() bool {
	last := schedule.Point{Time: -archive.Horizon, Number: math.MaxInt64}
	if d := c.Discarded; d != nil {
		if d.First <= last.Time || d.Last.Time < d.First || d.Slots < 0 || d.Fast < 0 || d.Regular.Count < 0 {
			return false
		}
		last = d.Last
	}
	for _, run := range c.Deletions {
		if run.Count < 1 || run.First.Compare(last) < 0 || run.First.Time >= archive.Horizon || run.Step.Time < 0 || run.Step.Time > 2*archive.Horizon/run.Count {
			return false
		}
		last = schedule.Point{Time: run.First.Time + (run.Count-1)*run.Step.Time, Number: run.First.Number + (run.Count-1)*run.Step.Number}
	}
	return last.Time < archive.Horizon
}

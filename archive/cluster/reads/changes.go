package reads

import (
	"cmp"
	"context"
	"slices"

	"lacuna/archive"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Differs reports whether a later snapshot may hold anything else.
func (s *Snapshot) Differs(later *Snapshot) bool {
	return s.pins.planned != later.pins.planned || s.anySource(later, func(a, b *source) bool { return a.commit != b.commit })
}

// anySource reports whether some partition has changed hands, or else whether changed holds of its two sources.
func (s *Snapshot) anySource(later *Snapshot, changed func(a, b *source) bool) bool {
	before := s.allSources()
	for partition, from := range later.allSources() {
		if old := before[partition]; (old.failure == nil || from.failure == nil) && (!old.sameNode(from) || changed(old, from)) {
			return true
		}
	}
	return false
}

func (s *Snapshot) ChangedSince(earlier archive.Snapshot, stream *catalog.Relation) bool {
	before := earlier.(*Snapshot)
	if !before.isPartitioned(stream) || !s.isPartitioned(stream) {
		return s.local.ChangedSince(earlier, stream)
	}
	old, current := before.local.Peek(stream), s.local.Peek(stream)
	return before.anySource(s, func(a, b *source) bool {
		if a.commit == b.commit {
			return false
		}
		was, err := a.statsOf(s.ctx, stream.ID, false)
		is, laterErr := b.statsOf(s.ctx, stream.ID, false)
		return err != nil || laterErr != nil || was.GetVersion() != is.GetVersion()
	}) || old.Def != current.Def || old.Channels != current.Channels
}

// ChangesSince has each owner compare its two pins. It fails if a partition has changed hands.
func (s *Snapshot) ChangesSince(earlier archive.Snapshot, stream *catalog.Relation, emit func(deleted, inserted *vector.Batch) error) error {
	before := earlier.(*Snapshot)
	if stream.Stream == nil {
		return s.local.ChangesSince(earlier, stream, emit)
	}
	old, current := before.local.Peek(stream), s.local.Peek(stream)
	if old == nil || current == nil || old.Def.Registry != current.Def.Registry {
		return lostTrack(stream)
	}
	type pair struct{ before, after *source }
	was, is, channels := before.allSources(), s.allSources(), map[pair]*[2][]archive.Channel{}
	var pairs []pair
	for side, snapshot := range []*Snapshot{before, s} {
		for _, channel := range snapshot.Channels(stream) {
			partition := s.pins.node.PartitionOf(stream.ID, channel.Key)
			p := pair{was[partition], is[partition]}
			if !p.before.sameNode(p.after) {
				return lostTrack(stream)
			} else if channels[p] == nil {
				channels[p], pairs = new([2][]archive.Channel), append(pairs, p)
			}
			channels[p][side] = append(channels[p][side], channel)
		}
	}
	for _, p := range pairs {
		if err := (share{p.after, stream.ID, channels[p][1]}).changesSince(s.ctx, p.before, channels[p][0], current.Def.Relation.ColumnTypes(), emit); err != nil {
			return err
		}
	}
	return nil
}

func (s share) changesSince(ctx context.Context, earlier *source, had []archive.Channel, columns []types.Type, emit func(deleted, inserted *vector.Batch) error) error {
	if earlier.here != nil {
		c, err := s.content()
		if err != nil {
			return err
		}
		return changesBetween(earlier.here.State, c, c.Translate(had), c.Translate(s.channels), emit)
	}
	request := &rpc.Request{Body: &rpc.Request_Changes{Changes: &rpc.Changes{Earlier: earlier.handle.ID, Keys: encodeKeys(had)}}}
	return s.read(ctx, request, func(reply *rpc.Reply) error {
		deleted, err := archive.ReadBatch(reply.Deleted, columns)
		inserted, insertedErr := archive.ReadBatch(reply.Data, columns)
		if err = cmp.Or(err, insertedErr); err != nil {
			return err
		}
		return emit(deleted, inserted)
	})
}

func changesBetween(earlier *mvcc.State, current *mvcc.Content, had, has []archive.Channel, emit func(deleted, inserted *vector.Batch) error) error {
	old := earlier.Content(current.Def.Relation.ID)
	if old == nil || old.Def.Registry != current.Def.Registry {
		return lostTrack(current.Def.Relation)
	}
	return mvcc.EmitChanges(current.Def, old.Only(had), current.Only(has), emit)
}

func lostTrack(stream *catalog.Relation) error {
	return sqlerr.New(sqlerr.SystemError, "the changes to %q can't be followed, since it was emptied or a partition has changed hands", stream.Name)
}

// ChannelsChanged goes by the readings alone, so it passes over a channel that has only had one rejected.
func (s *Snapshot) ChannelsChanged(earlier archive.Snapshot, stream *catalog.Relation, emit func([]archive.ChannelChange, *vector.Batch) error) error {
	key := make([]types.Value, len(stream.Stream.Key))
	channelOf := func(readings *vector.Batch, row int) archive.Channel {
		for part, column := range stream.Stream.Key {
			key[part] = readings.Cols[column].Value(row)
		}
		channel, _ := s.Channel(stream, key)
		return channel
	}
	return s.ChangesSince(earlier, stream, func(deleted, inserted *vector.Batch) error {
		var changes []archive.ChannelChange
		for row := range deleted.Len {
			changes = append(changes, archive.ChannelChange{Segment: archive.Segment{Channel: channelOf(deleted, row)}, Revised: true})
		}
		changes = slices.CompactFunc(changes, func(a, b archive.ChannelChange) bool { return a.Channel.ID == b.Channel.ID })
		for row := range inserted.Len {
			if channel := channelOf(inserted, row); row == 0 || channel.ID != changes[len(changes)-1].Channel.ID {
				changes = append(changes, archive.ChannelChange{Segment: archive.Segment{Channel: channel, From: row}})
			}
			changes[len(changes)-1].To = row + 1
		}
		return emit(changes, inserted)
	})
}

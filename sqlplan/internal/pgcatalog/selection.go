package pgcatalog

import (
	"iter"
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// selection holds the one stream name and the one channel key that a query wants, where it has said.
type selection struct{ stream, channel *types.Value }

// WhereEqual returns the relation, perhaps without rows whose column differs from value, which is not NULL.
func (r *system) WhereEqual(column int, value types.Value) plan.Virtual {
	if r.relation.Schema != lacunaSchema {
		return r
	}
	narrowed := *r
	switch r.relation.Columns[column].Name {
	case "stream":
		narrowed.only.stream = &value
	case "channel":
		narrowed.only.channel = &value
	}
	return &narrowed
}

func (s *scope) streams() []*catalog.Relation {
	return slices.DeleteFunc(slices.Clone(s.relations(catalog.KindStream)), func(stream *catalog.Relation) bool {
		return s.only.stream != nil && types.Compare(streamName(stream), *s.only.stream) != 0
	})
}

// channels yields each selected stream's selected channels, until the output fails.
func (s *scope) channels(out *output) iter.Seq2[*catalog.Relation, archive.Channel] {
	return func(yield func(*catalog.Relation, archive.Channel) bool) {
		for _, stream := range s.streams() {
			for _, channel := range s.channelsOf(stream) {
				if out.fail(s.env.Context.Err()) || !yield(stream, channel) {
					return
				}
			}
		}
	}
}

// channelsOf returns the selected channels in the order of their keys.
func (s *scope) channelsOf(stream *catalog.Relation) []archive.Channel {
	unwanted := func(channel archive.Channel) bool {
		key, err := s.channelKey(stream, channel)
		return err == nil && types.Compare(key, *s.only.channel) != 0
	}
	if s.only.channel != nil {
		if key, readable := s.readKey(stream, s.only.channel.JSON()); readable {
			if channel, found := s.snapshot.Channel(stream, key); found && !unwanted(channel) {
				return []archive.Channel{channel}
			}
		}
	}
	channels := slices.Clone(s.snapshot.Channels(stream))
	if s.only.channel != nil {
		channels = slices.DeleteFunc(channels, unwanted)
	}
	slices.SortFunc(channels, func(a, b archive.Channel) int { return slices.CompareFunc(a.Key, b.Key, types.Compare) })
	return channels
}

// readKey undoes channelKey, for the types whose JSON is also their text form.
func (s *scope) readKey(stream *catalog.Relation, object *types.JSONValue) ([]types.Value, bool) {
	key := make([]types.Value, len(stream.Stream.Key))
	for i, index := range stream.Stream.Key {
		member := object.Member(stream.Columns[index].Name)
		if member == nil {
			return nil, false
		}
		var err error
		if key[i], err = types.Parse(stream.Columns[index].Type, either(member.Kind == types.JSONString, member.Text, member.String()), s.env.Style); err != nil {
			return nil, false
		}
	}
	return key, true
}

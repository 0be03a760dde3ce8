package pgcatalog

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// selection holds what a query has said of the rows that it wants.
type selection struct {
	// stream and channel are the one stream name and the one channel key.
	stream, channel *types.Value
	// owner is the id or the name of a relation, or of an index or constraint of it.
	owner *types.Value
}

// ownerColumns are those by which the rows that describe one relation are found.
var ownerColumns = map[string][]string{
	"pg_class": {"oid", "relname"}, "pg_attribute": {"attrelid"}, "pg_attrdef": {"adrelid"}, "pg_index": {"indrelid", "indexrelid"},
	"pg_constraint": {"oid", "conrelid"}, "pg_description": {"objoid"}, "pg_tables": {"tablename"}, "pg_indexes": {"tablename"},
	"tables": {"table_name"}, "columns": {"table_name"},
}

// HasIndex reports whether WhereEqual leaves a cost only for the relations that match.
func (r *system) HasIndex(column int) bool {
	return r.relation.Schema != lacunaSchema && slices.Contains(ownerColumns[r.relation.Name], r.relation.Columns[column].Name)
}

// WhereEqual returns the relation, perhaps without rows whose column differs from value.
func (r *system) WhereEqual(column int, value types.Value) plan.Virtual {
	narrowed := *r
	switch name := r.relation.Columns[column].Name; {
	case value.IsNull():
		narrowed.rows = nil
	case r.HasIndex(column):
		narrowed.only.owner = &value
	case r.relation.Schema != lacunaSchema:
	case name == "stream":
		narrowed.only.stream = &value
	case name == "channel":
		narrowed.only.channel = &value
	}
	return &narrowed
}

// selected lists the stored relations by id, but perhaps only those of the selection. The caller may change the list.
func (s *scope) selected() (relations []*catalog.Relation) {
	add := func(relation *catalog.Relation) {
		// A look-up by name finds even what the user may not see.
		if relation != nil && !relation.IsHidden() && s.snapshot.RelationByID(relation.ID) != nil {
			relations = append(relations, relation)
		}
	}
	switch owner := s.only.owner; {
	case s.only.stream != nil:
		for _, schema := range s.whole.Schemas() {
			add(s.snapshot.Relation(schema.Name, strings.TrimPrefix(s.only.stream.Str(), either(schema.Name == "public", "", schema.Name+"."))))
		}
	case owner == nil:
		return slices.Clone(s.snapshot.Relations())
	case owner.Rep() == types.RepString:
		relations = s.snapshot.Tagged(catalog.HasIndex(owner.Str()))
		for _, schema := range s.whole.Schemas() {
			add(s.snapshot.Relation(schema.Name, owner.Str()))
		}
	default:
		add(cmp.Or(s.snapshot.RelationByID(catalog.ID(owner.Int())), s.owner(catalog.ID(owner.Int()))))
	}
	slices.SortFunc(relations, func(a, b *catalog.Relation) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Compact(relations)
}

// selectedOfSystem is selected for the system's relations, which have no indexes.
func (s *scope) selectedOfSystem() []*catalog.Relation {
	owner := s.only.owner
	if owner == nil {
		return systemRelations
	}
	return lists.Filter(systemRelations, func(r *catalog.Relation) bool {
		return owner.Rep() == types.RepString && r.Name == owner.Str() || owner.Rep() == types.RepInt && int64(r.ID) == owner.Int()
	})
}

func (s *scope) streams() []*catalog.Relation {
	return slices.DeleteFunc(s.stored(), func(stream *catalog.Relation) bool {
		return stream.Kind != catalog.KindStream || s.only.stream != nil && types.Compare(streamName(stream), *s.only.stream) != 0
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

package archive

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"lacuna/archive/internal/block"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// The kinds of entry in the store, and the keys of kindMeta. All are part of the format.
const (
	kindMeta     = "meta"
	kindRelation = "relation"
	kindCounter  = "counter"
	kindLease    = "lease"
	kindUser     = "user"

	progressKey  = "progress"
	schemasKey   = "schemas"
	placementKey = "placement"
)

func idKey(id catalog.ID) string { return strconv.FormatUint(uint64(id), 10) }

func encodeInts(values ...int64) []byte { return appendInts(nil, values...) }

func appendInts(dst []byte, values ...int64) []byte {
	for _, value := range values {
		dst = binary.AppendVarint(dst, value)
	}
	return dst
}

func encodeSchemas(schemas []Schema) []byte {
	encoded := []byte{}
	for _, schema := range schemas {
		encoded = block.AppendBytes(block.AppendBytes(appendInts(encoded, int64(schema.ID)), []byte(schema.Name)), []byte(schema.Comment))
	}
	return encoded
}

func readSchemas(in *block.Input) (schemas []Schema) {
	for len(in.Data) > 0 {
		schemas = append(schemas, Schema{catalog.ID(in.Int()), string(in.Bytes()), string(in.Bytes())})
	}
	return schemas
}

// storedRelation is a relation as JSON, by the names of its fields, which makes those
// names part of the format: a field may be added, but not renamed or removed. A stored
// archive among the tests holds that. Values have no JSON form, so pinned keys lie
// beside it, a list for each producer and then each expectation.
type storedRelation struct {
	Relation *catalog.Relation `json:"relation"`
	Pinned   [][][]byte        `json:"pinned"`
}

// channelSets returns the sets of a stream, or none of another relation.
func channelSets(stream *catalog.Stream) (sets []*catalog.ChannelSet) {
	if stream == nil {
		return nil
	}
	for i := range stream.Producers {
		sets = append(sets, &stream.Producers[i].View)
	}
	for i := range stream.Expectations {
		sets = append(sets, &stream.Expectations[i].Channels)
	}
	return sets
}

func encodeRelation(relation *catalog.Relation) ([]byte, error) {
	stored := storedRelation{Relation: new(*relation)}
	if relation.Stream != nil {
		stream := *relation.Stream
		stream.Producers, stream.Expectations = slices.Clone(stream.Producers), slices.Clone(stream.Expectations)
		stored.Relation.Stream = &stream
	}
	for _, set := range channelSets(stored.Relation.Stream) {
		var keys [][]byte
		if set.Pinned != nil {
			keys = make([][]byte, len(set.Pinned))
		}
		for i, key := range set.Pinned {
			keys[i] = appendValues(nil, key)
		}
		stored.Pinned, set.Pinned = append(stored.Pinned, keys), nil
	}
	encoded, err := json.Marshal(stored)
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the definition of %q can't be stored: %w", relation.Name, err)
	}
	return encoded, nil
}

func decodeRelation(data []byte) (*catalog.Relation, error) {
	var stored storedRelation
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&stored); err != nil {
		return nil, err
	}
	relation := stored.Relation
	if relation == nil || validate(relation) != nil || len(channelSets(relation.Stream)) != len(stored.Pinned) {
		return nil, block.ErrMalformed
	}
	for i, set := range channelSets(relation.Stream) {
		if stored.Pinned[i] != nil {
			set.Pinned = make([][]types.Value, len(stored.Pinned[i]))
		}
		for j, key := range stored.Pinned[i] {
			in := block.Input{Data: key}
			if set.Pinned[j] = readKey(&in, relation); in.Err() != nil {
				return nil, in.Err()
			}
		}
	}
	return relation, nil
}

func appendValues(dst []byte, values []types.Value) []byte {
	for _, value := range values {
		dst = types.AppendStored(dst, value)
	}
	return dst
}

func readKey(in *block.Input, stream *catalog.Relation) []types.Value {
	key := make([]types.Value, len(stream.Stream.Key))
	for i, column := range stream.Stream.Key {
		key[i] = readValue(in, stream.Columns[column].Type)
	}
	return key
}

// How a channel's state ends.
const (
	nothingDiscarded = iota
	discardedExactly
	discardedAtLeast
	// These two are followed by the memory of the channel's schedule.
	rememberedExactly
	rememberedAtLeast
)

// encode returns nil for nil.
func (c *channelState) encode() []byte {
	if c == nil {
		return nil
	}
	encoded := block.AppendCount(appendInts(appendValues(nil, c.key), int64(c.bound), c.longestResend), len(c.deletions))
	var previous schedule.Point
	for _, run := range c.deletions {
		encoded = appendInts(encoded, run.First.Time-previous.Time, run.First.Number-previous.Number, run.Step.Time, run.Step.Number)
		encoded, previous = block.AppendCount(encoded, int(run.Count)), run.First
	}
	d := c.discarded
	if d == nil {
		return append(encoded, nothingDiscarded)
	}
	form := byte(rememberedExactly)
	if d.Open {
		form = rememberedAtLeast
	}
	encoded = appendInts(append(encoded, form), d.First, d.Last.Time, d.Last.Number, d.Slots)
	return appendFlag(appendInts(encoded, d.Period, d.Fast, d.Regular.Count, d.Regular.Sum, d.Regular.Shortest, d.Regular.Longest), d.OffGrid)
}

// restoreChannel gives a channel a stored state.
func (d *draft) restoreChannel(id uint32, encoded []byte) error {
	if d.def.stream == nil {
		return block.ErrMalformed
	}
	in := block.Input{Data: encoded}
	c := readChannelState(&in, d.def.relation)
	if err := in.Err(); err != nil {
		return err
	}
	d.def.registry.restore(ChannelID(id), c.key)
	d.set(id, d.rows(id), c)
	return nil
}

func readChannelState(in *block.Input, stream *catalog.Relation) *channelState {
	c := &channelState{key: readKey(in, stream), bound: catalog.ID(in.Int()), longestResend: in.Int()}
	var first schedule.Point
	for range in.Count(len(in.Data)) {
		first = schedule.Point{Time: first.Time + in.Int(), Number: first.Number + in.Int()}
		c.deletions = append(c.deletions, schedule.DeletionRun{First: first, Step: schedule.Point{Time: in.Int(), Number: in.Int()}, Count: int64(in.Count(math.MaxUint16))})
	}
	form := in.Count(rememberedAtLeast)
	if form == nothingDiscarded {
		return c
	}
	d := &schedule.Discarded{First: in.Int(), Last: schedule.Point{Time: in.Int(), Number: in.Int()}, Slots: in.Int()}
	if c.discarded, d.Open = d, form == discardedAtLeast || form == rememberedAtLeast; form >= rememberedExactly {
		d.Period, d.Fast = in.Int(), in.Int()
		d.Regular, d.OffGrid = schedule.Steps{Count: in.Int(), Sum: in.Int(), Shortest: in.Int(), Longest: in.Int()}, readFlag(in)
		if d.Period < 0 || d.Fast > d.Period {
			in.Fail()
		}
	}
	return c
}

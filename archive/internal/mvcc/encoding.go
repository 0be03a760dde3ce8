package mvcc

import (
	"encoding/binary"
	"math"
	"strconv"

	"lacuna/archive"
	"lacuna/archive/internal/block"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
)

func IDKey(id catalog.ID) string { return strconv.FormatUint(uint64(id), 10) }

func EncodeInts(values ...int64) []byte { return AppendInts(nil, values...) }

func AppendInts(dst []byte, values ...int64) []byte {
	for _, value := range values {
		dst = binary.AppendVarint(dst, value)
	}
	return dst
}

func EncodeSchemas(schemas []archive.Schema) []byte {
	encoded := []byte{}
	for _, schema := range schemas {
		encoded = block.AppendBytes(block.AppendBytes(AppendInts(encoded, int64(schema.ID)), []byte(schema.Name)), []byte(schema.Comment))
	}
	return encoded
}

func ReadSchemas(in *block.Input) (schemas []archive.Schema) {
	for len(in.Data) > 0 {
		schemas = append(schemas, archive.Schema{ID: catalog.ID(in.Int()), Name: string(in.Bytes()), Comment: string(in.Bytes())})
	}
	return schemas
}

func AppendValues(dst []byte, values []types.Value) []byte {
	for _, value := range values {
		dst = types.AppendStored(dst, value)
	}
	return dst
}

func ReadKey(in *block.Input, stream *catalog.Relation) []types.Value {
	key := make([]types.Value, len(stream.Stream.Key))
	for i, column := range stream.Stream.Key {
		key[i] = ReadValue(in, stream.Columns[column].Type)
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

// Encode returns nil for nil.
func (c *ChannelState) Encode() []byte {
	if c == nil {
		return nil
	}
	encoded := block.AppendCount(AppendInts(AppendValues(nil, c.Key), int64(c.bound), c.longestResend), len(c.Deletions))
	var previous schedule.Point
	for _, run := range c.Deletions {
		encoded = AppendInts(encoded, run.First.Time-previous.Time, run.First.Number-previous.Number, run.Step.Time, run.Step.Number)
		encoded, previous = block.AppendCount(encoded, int(run.Count)), run.First
	}
	d := c.Discarded
	if d == nil {
		return appendRevisions(append(encoded, nothingDiscarded), c.Revisions)
	}
	form := byte(rememberedExactly)
	if d.Open {
		form = rememberedAtLeast
	}
	encoded = AppendInts(append(encoded, form), d.First, d.Last.Time, d.Last.Number, d.Slots)
	encoded = AppendInts(encoded, d.Period, d.Fast, d.Regular.Count, d.Regular.Sum, d.Regular.Shortest, d.Regular.Longest)
	return appendRevisions(AppendFlag(encoded, d.OffGrid), c.Revisions)
}

// RestoreChannel gives a channel a stored state.
func (d *Draft) RestoreChannel(id uint32, encoded []byte) error {
	if d.Def.Stream == nil {
		return block.ErrMalformed
	}
	in := block.Input{Data: encoded}
	c := ReadChannelState(&in, d.Def.Relation)
	if err := in.Err(); err != nil {
		return err
	}
	d.Set(id, d.Rows(id), d.Def.Registry.restore(archive.ChannelID(id), c))
	return nil
}

func ReadChannelState(in *block.Input, stream *catalog.Relation) *ChannelState {
	c := &ChannelState{Key: ReadKey(in, stream), bound: catalog.ID(in.Int()), longestResend: in.Int()}
	var first schedule.Point
	for range in.Count(len(in.Data)) {
		first = schedule.Point{Time: first.Time + in.Int(), Number: first.Number + in.Int()}
		c.Deletions = append(c.Deletions, schedule.DeletionRun{First: first, Step: schedule.Point{Time: in.Int(), Number: in.Int()}, Count: int64(in.Count(math.MaxUint16))})
	}
	form := in.Count(rememberedAtLeast)
	if form == nothingDiscarded {
		c.Revisions = readRevisions(in)
		return c
	}
	d := &schedule.Discarded{First: in.Int(), Last: schedule.Point{Time: in.Int(), Number: in.Int()}, Slots: in.Int()}
	if c.Discarded, d.Open = d, form == discardedAtLeast || form == rememberedAtLeast; form >= rememberedExactly {
		d.Period, d.Fast = in.Int(), in.Int()
		d.Regular, d.OffGrid = schedule.Steps{Count: in.Int(), Sum: in.Int(), Shortest: in.Int(), Longest: in.Int()}, ReadFlag(in)
		if d.Period < 0 || d.Fast > d.Period {
			in.Fail()
		}
	}
	c.Revisions = readRevisions(in)
	return c
}

func AppendFlag(dst []byte, flag bool) []byte {
	if flag {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func ReadFlag(in *block.Input) bool { return in.Count(1) == 1 }

func ReadValue(in *block.Input, t types.Type) (value types.Value) {
	var err error
	if value, in.Data, err = types.ReadStored(t, in.Data); err != nil {
		in.Fail()
	}
	return value
}

package archive

import (
	"cmp"
	"context"
	"math"
	"sync"

	"lacuna/archive/internal/block"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Owners finds the machines that hold a stream's channels, so that work can be run there.
type Owners interface {
	// Shares divides channels by owner, in a fixed order. The shares last as long as the snapshot.
	Shares(snapshot Snapshot, stream *catalog.Relation, channels []Channel) ([]Share, error)
}

// Share is those of some channels that are in one place.
type Share struct {
	Node     string
	Channels []Channel
	Unserved bool
	// Here is set if they are on this machine, or not served. In it the stream has just these channels.
	Here Snapshot
	// Run has their owner's Worker do some work, and gives reply the frames that it sends.
	Run func(ctx context.Context, work []byte, reply func(frame []byte) error) error
}

// Worker serves Share.Run, on a snapshot in which the stream has just the share's channels.
type Worker func(ctx context.Context, snapshot Snapshot, stream *catalog.Relation, work []byte, reply func(frame []byte) error) error

var encoders = sync.Pool{New: func() any { return new(block.Encoder) }}

// AppendBatch appends rows, compressed, for another node to read with ReadBatch.
func AppendBatch(dst []byte, batch *vector.Batch) []byte {
	encoder := encoders.Get().(*block.Encoder)
	defer encoders.Put(encoder)
	return encoder.AppendRows(block.AppendCount(dst, batch.Len), batch, 0, batch.Len)
}

// ReadBatch decodes what AppendBatch made. Columns that it lacks are NULL.
func ReadBatch(data []byte, columns []types.Type) (*vector.Batch, error) {
	batch := vector.NewBatch(columns)
	return batch, ReadBatchInto(batch, data)
}

var decoders = sync.Pool{New: func() any { return new(block.Decoder) }}

// ReadBatchInto is ReadBatch for an empty batch of the columns.
func ReadBatchInto(batch *vector.Batch, data []byte) (err error) {
	in, decoder := block.Input{Data: data}, decoders.Get().(*block.Decoder)
	defer decoders.Put(decoder)
	batch.Len = in.Count(math.MaxInt32)
	for i := 0; i < len(batch.Cols) && err == nil; i++ {
		err = decoder.AppendColumn(batch.Cols[i], in.Data, i, batch.Len)
	}
	return cmp.Or(err, in.Err())
}

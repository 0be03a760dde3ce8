package bus

import (
	"context"
	"errors"
	"io"

	"lacuna/archive/cluster/network"
	"lacuna/internal/sqlerr"
)

// A Read returns at most readRecords, and stops at the record that takes it past readBytes.
const (
	readRecords = 64
	readBytes   = 16 << 20
)

// Read implements network.Network. That there is nothing new takes one round trip to learn.
func (b *Bus) Read(ctx context.Context, log network.Log, after uint64) ([][]byte, error) {
	s := b.logStream(log)
	state, err := b.info(ctx, s, "")
	switch {
	case err != nil:
		return nil, err
	case state.LastSeq < after:
		return nil, endsEarly(s, state.LastSeq, after)
	case state.LastSeq == after:
		return nil, nil
	case state.FirstSeq > after+1:
		return nil, network.ErrPurged
	}
	records, err := b.readRecords(ctx, s, after+1, min(state.LastSeq-after, readRecords))
	if errors.Is(err, errRemoved) {
		if state, err := b.info(ctx, s, ""); err == nil && state.FirstSeq > after+1 {
			return nil, network.ErrPurged
		}
	}
	return records, err
}

func (b *Bus) readRecords(ctx context.Context, s stream, first, count uint64) ([][]byte, error) {
	sequences := make([]uint64, count)
	for i := range sequences {
		sequences[i] = first + uint64(i)
	}
	messages, err := b.fetch(ctx, s, sequences)
	if err != nil {
		return nil, err
	}
	var records [][]byte
	for i, size := 0, 0; i < len(messages) && size < readBytes; i++ {
		record := messages[i].Data
		if messages[i].header(idHeader) == "" {
			return nil, sqlerr.New(sqlerr.DataCorrupted, "message %d of NATS stream %s was not written by Lacuna", sequences[i], s.name)
		}
		if messages[i].header(largeHeader) != "" {
			if record, err = b.readLarge(ctx, record); err != nil {
				return nil, err
			}
		}
		records, size = append(records, record), size+len(record)
	}
	return records, nil
}

func (b *Bus) readLarge(ctx context.Context, encoded []byte) ([]byte, error) {
	m, err := decodeManifest(encoded)
	if err != nil {
		return nil, err
	}
	r := b.newObjectReader(ctx, m)
	defer r.cancel()
	record := make([]byte, m.size)
	_, err = io.ReadFull(r, record)
	return record, err
}

// Extent is how much of a log NATS holds.
type Extent struct {
	// First and Last number the records that can be read. Last is 0 for a log never written to.
	First, Last uint64
	// Bytes is about the size of the records that the image does not stand in for.
	Bytes               uint64
	ImageAt, ImageBytes uint64
	HasImage            bool
}

// Extent measures a log and its newest image.
func (b *Bus) Extent(ctx context.Context, log network.Log) (Extent, error) {
	held, image, err := b.newestImage(ctx, log)
	if err != nil {
		return Extent{}, err
	}
	s := b.logStream(log)
	state, err := b.info(ctx, s, "")
	if err != nil {
		return Extent{}, err
	}
	e := Extent{First: state.FirstSeq, Last: state.LastSeq}
	if newest, ok := held.newestImage(); ok {
		e.HasImage, e.ImageAt, e.ImageBytes = true, newest.number, image.size
	}
	if e.Last < e.ImageAt {
		return Extent{}, endsEarly(s, e.Last, e.ImageAt)
	}
	if e.Last > e.ImageAt {
		e.Bytes = state.Bytes
	}
	for o, chunks := range held {
		if o.kind == recordChunks && e.ImageAt < o.number && o.number <= e.Last {
			e.Bytes += chunks*uint64(b.chunk) - uint64(b.chunk)/2
		}
	}
	return e, nil
}

// End implements network.Network.
func (b *Bus) End(ctx context.Context, log network.Log) (uint64, error) {
	state, err := b.info(ctx, b.logStream(log), "")
	if err != nil {
		return 0, err
	}
	return state.LastSeq, nil
}

package replication

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"lacuna/archive/cluster/network"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
)

// A partition's image is frames, each after its length: first a fence record, and then each
// channel's state with its runs as they are stored, in as many frames as it takes.
const imageFrameBytes = 1 << 20

// Compact replaces a log's records, as far as this node has applied them, with an image.
func (r *Partitions) Compact(ctx context.Context, log network.Log) error {
	hold := r.Local.Holds.Latest()
	defer hold.Release()
	s := hold.State
	if log != network.CatalogLog {
		h := PositionOf(s).Partitions[log]
		if !h.Whole {
			return nil
		}
		return r.Network.PutImage(ctx, log, h.applied, func(out io.Writer) error { return r.writeImage(out, s, int(log)) })
	}
	image, err := encodeCatalog(nil, s, r.Local.IDs.Last())
	if err != nil {
		return err
	}
	return r.Network.PutImage(ctx, log, PositionOf(s).Catalog, func(out io.Writer) error {
		_, err := out.Write(image)
		return err
	})
}

func (r *Partitions) writeImage(destination io.Writer, s *mvcc.State, partition int) error {
	out := bufio.NewWriterSize(destination, imageFrameBytes)
	send := func(frame []byte) error {
		_, err := out.Write(block.AppendBytes(nil, frame))
		return err
	}
	if err := send(fenceRecord(s)); err != nil {
		return err
	}
	for id, c := range s.Contents.All() {
		for _, p := range c.Parts.All() {
			if c.Def.Stream == nil || p.IsEmpty() || r.PartitionOf(catalog.ID(id), p.Channel.Key) != partition {
				continue
			}
			if err := writeChannel(c.Def, p, send); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

func writeChannel(def *mvcc.Definition, p *mvcc.Part, send func(frame []byte) error) error {
	w := series.NewWorker(&def.Layout)
	defer w.Release()
	header := block.AppendBytes(block.AppendCount(nil, int(def.Relation.ID)), p.Channel.Encode())
	folded := w.Fold(p.Rows)
	for runs, first := folded.Runs(), true; first || len(runs) > 0; first = false {
		var entries []block.Entry
		var data []byte
		for ; len(runs) > 0 && len(data) < imageFrameBytes; runs = runs[1:] {
			var err error
			if entries, data, err = runs[0].AppendTo(entries, data, 0); err != nil {
				return err
			}
		}
		if err := send(append(block.AppendBytes(slices.Clip(header), block.AppendDirectory(nil, entries)), data...)); err != nil {
			return err
		}
	}
	return nil
}

// loadImage replaces what the node has of a partition with the newest image, or with
// nothing if the log has never been compacted.
func (r *Partitions) loadImage(ctx context.Context, partition int) (err error) {
	if err := r.drop(partition); err != nil {
		return err
	}
	source, at, err := r.Network.OpenImage(ctx, network.Log(partition))
	if errors.Is(err, network.ErrNoImage) {
		return r.reviseReadings(partition, Progress{Whole: true}, false, func(*drafts) error { return nil })
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	in := bufio.NewReader(source)
	header, err := readFrame(in)
	if err != nil {
		return err
	}
	if err := r.SyncTo(ctx, catalogOf(header)); err != nil {
		return err
	}
	for after := (Progress{Partial: true}); !after.Whole; {
		frames, err := readImageFrames(in, r.Local.Options.HeadBytes)
		if errors.Is(err, io.EOF) {
			after = Progress{Whole: true, applied: at}
		} else if err != nil {
			return err
		}
		if err := r.reviseReadings(partition, after, true, func(all *drafts) error { return all.install(frames, catalogOf(header)) }); err != nil {
			return badRecord(network.Log(partition), at, err)
		}
	}
	return nil
}

// readImageFrames reads about so many bytes. It returns io.EOF with the last frames.
func readImageFrames(in *bufio.Reader, bytes int64) (frames [][]byte, err error) {
	for bytes > 0 {
		frame, err := readFrame(in)
		if err != nil {
			return frames, err
		}
		frames, bytes = append(frames, frame), bytes-int64(len(frame))
	}
	return frames, nil
}

func readFrame(in *bufio.Reader) ([]byte, error) {
	length, err := binary.ReadUvarint(in)
	if err != nil {
		return nil, err
	}
	if length > math.MaxInt32 {
		return nil, block.ErrMalformed
	}
	frame := make([]byte, length)
	if _, err = io.ReadFull(in, frame); errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return frame, err
}

func (all *drafts) install(frames [][]byte, since uint64) error {
	for _, frame := range frames {
		in := block.Input{Data: frame}
		d, encoded := all.of(catalog.ID(in.Uint()), since), block.Input{Data: in.Bytes()}
		if d == nil {
			continue
		}
		channel := mvcc.ReadChannelState(&encoded, d.Def.Relation)
		entries, err := block.ReadDirectory(in.Bytes())
		if err != nil || encoded.Err() != nil {
			return block.ErrMalformed
		}
		id := uint32(d.Def.Registry.Register(channel.Key, math.MaxInt))
		runs := slices.Clip(d.Peek(id).Runs())
		for _, entry := range entries {
			entry.Notes = slices.Clone(entry.Notes) // which outlive the frame
			runs = append(runs, series.InMemory(entry, in.Take(entry.Length)))
		}
		rows, ordered := series.Of(runs)
		if !ordered || in.Err() != nil {
			return block.ErrMalformed
		}
		d.Set(id, rows, channel)
	}
	return nil
}

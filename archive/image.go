package archive

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
)

// A partition's image is frames, each after its length: first a claim record, and then each
// channel's state with its runs as they are stored, in as many frames as it takes.
const imageFrameBytes = 1 << 20

// Condense replaces a log's records, as far as this node has applied them, with an image.
func (a *Archive) Condense(ctx context.Context, log Log) error {
	m, s := a.member, a.latest.Load()
	if log != CatalogLog {
		h := s.place.partitions[log]
		if !h.whole {
			return nil
		}
		return m.Network.PutImage(ctx, log, h.applied, func(out io.Writer) error { return m.writeImage(out, s, int(log)) })
	}
	image, err := m.encodeCatalog(nil, s)
	if err != nil {
		return err
	}
	return m.Network.PutImage(ctx, log, s.place.catalog, func(out io.Writer) error {
		_, err := out.Write(image)
		return err
	})
}

func (m *member) writeImage(destination io.Writer, s *state, partition int) error {
	out := bufio.NewWriterSize(destination, imageFrameBytes)
	send := func(frame []byte) error {
		_, err := out.Write(block.AppendBytes(nil, frame))
		return err
	}
	if err := send(claimRecord(s)); err != nil {
		return err
	}
	for id, c := range s.contents.All() {
		for _, p := range c.parts.All() {
			if c.def.stream == nil || p.vacant() || m.partitionOf(catalog.ID(id), p.channel) != partition {
				continue
			}
			if err := writeChannel(c.def, p, send); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

func writeChannel(def *definition, p *part, send func(frame []byte) error) error {
	w := series.NewWorker(&def.layout)
	defer w.Release()
	header := block.AppendBytes(block.AppendCount(nil, int(def.relation.ID)), p.channel.encode())
	for runs, first := w.Fold(p.rows).Runs(), true; first || len(runs) > 0; first = false {
		var entries []block.Entry
		var data []byte
		for ; len(runs) > 0 && len(data) < imageFrameBytes; runs = runs[1:] {
			more, err := runs[0].Place().Data()
			if err != nil {
				return err
			}
			entries, data = append(entries, runs[0].Entry(0)), append(data, more...)
		}
		if err := send(append(block.AppendBytes(slices.Clip(header), block.AppendDirectory(nil, entries)), data...)); err != nil {
			return err
		}
	}
	return nil
}

// loadImage replaces what the node has of a partition with the newest image, or with
// nothing if the log has never been condensed.
func (m *member) loadImage(ctx context.Context, partition int) (err error) {
	if err := m.drop(partition); err != nil {
		return err
	}
	source, at, err := m.Network.OpenImage(ctx, Log(partition))
	if errors.Is(err, ErrNoImage) {
		return m.reviseReadings(partition, holding{whole: true}, false, func(*drafts) error { return nil })
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	in := bufio.NewReader(source)
	header, err := readFrame(in)
	if err != nil {
		return err
	}
	if err := m.reach(ctx, catalogOf(header)); err != nil {
		return err
	}
	for after := (holding{partial: true}); !after.whole; {
		frames, err := readImageFrames(in, m.archive.options.HeadBytes)
		if errors.Is(err, io.EOF) {
			after = holding{whole: true, applied: at}
		} else if err != nil {
			return err
		}
		if err := m.reviseReadings(partition, after, true, func(all *drafts) error { return all.install(frames, catalogOf(header)) }); err != nil {
			return badRecord(Log(partition), at, err)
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
		channel := readChannelState(&encoded, d.def.relation)
		entries, err := block.ReadDirectory(in.Bytes())
		if err != nil || encoded.Err() != nil {
			return block.ErrMalformed
		}
		id := uint32(d.def.registry.register(channel.key, math.MaxInt))
		runs := slices.Clip(d.rows(id).Runs())
		for _, entry := range entries {
			entry.Notes = slices.Clone(entry.Notes) // which outlive the frame
			runs = append(runs, series.InMemory(entry, in.Take(entry.Length)))
		}
		rows, ordered := series.Of(runs)
		if !ordered || in.Err() != nil {
			return block.ErrMalformed
		}
		d.set(id, rows, channel)
	}
	return nil
}

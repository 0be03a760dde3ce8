package bus

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"lacuna/internal/sqlerr"
)

// window is how many of an object's chunks travel at once.
const window = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// manifest lists where an object's chunks were acknowledged. So they may be stored in any
// order, and one that is sent twice does no harm.
type manifest struct {
	size      uint64
	checksum  uint32
	sequences []uint64
}

func (m manifest) encode() []byte {
	data := binary.BigEndian.AppendUint64(nil, m.size)
	data = binary.BigEndian.AppendUint32(data, m.checksum)
	var previous uint64
	for _, sequence := range m.sequences {
		data, previous = binary.AppendVarint(data, int64(sequence-previous)), sequence
	}
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func decodeManifest(data []byte) (manifest, error) {
	end := len(data) - 4
	if end < 12 || binary.BigEndian.Uint32(data[end:]) != crc32.Checksum(data[:end], castagnoli) {
		return manifest{}, damagedObject()
	}
	m := manifest{size: binary.BigEndian.Uint64(data), checksum: binary.BigEndian.Uint32(data[8:])}
	var sequence uint64
	for data = data[12:end]; len(data) > 0; {
		step, n := binary.Varint(data)
		if n <= 0 {
			return manifest{}, damagedObject()
		}
		sequence += uint64(step)
		m.sequences, data = append(m.sequences, sequence), data[n:]
	}
	return m, nil
}

func damagedObject() error {
	return sqlerr.New(sqlerr.DataCorrupted, "an image or a large record in NATS is damaged")
}

// objectWriter cuts what it is given into chunks, and stores them.
type objectWriter struct {
	bus      *Bus
	ctx      context.Context
	subject  string
	manifest manifest
	pending  []byte
	err      error
	// isImage is set if it must find room as it goes. A record's was taken for its whole commit.
	isImage bool
}

func (b *Bus) newObjectWriter(ctx context.Context, o object) *objectWriter {
	return &objectWriter{bus: b, ctx: ctx, subject: b.objectSubject(o), isImage: o.kind == imageChunks}
}

func (w *objectWriter) Write(p []byte) (written int, err error) {
	for full := window * w.bus.chunk; written < len(p) && w.err == nil; {
		n := min(len(p)-written, full-len(w.pending))
		w.pending, written = append(w.pending, p[written:written+n]...), written+n
		if len(w.pending) == full {
			w.flush()
		}
	}
	return written, w.err
}

func (w *objectWriter) flush() {
	if w.isImage {
		if w.err = w.bus.TakeRoom(w.ctx, int64(len(w.pending)), false); w.err != nil {
			return
		}
	}
	chunks := slices.Collect(slices.Chunk(w.pending, w.bus.chunk))
	sequences := make([]uint64, len(chunks))
	var group errgroup.Group
	for i, chunk := range chunks {
		group.Go(func() (err error) {
			sequences[i], err = w.bus.store(w.ctx, w.subject, chunk)
			return err
		})
	}
	w.err = group.Wait()
	m := &w.manifest
	m.size += uint64(len(w.pending))
	m.checksum = crc32.Update(m.checksum, castagnoli, w.pending)
	m.sequences = append(m.sequences, sequences...)
	w.pending = w.pending[:0]
}

// finish returns the encoded manifest, once every chunk is durable.
func (w *objectWriter) finish() ([]byte, error) {
	if w.err == nil {
		w.flush()
	}
	return w.manifest.encode(), w.err
}

// store puts a message in the object stream, at least once.
func (b *Bus) store(ctx context.Context, subject string, data []byte) (sequence uint64, err error) {
	err = b.retry(ctx, func(a attempt) error {
		a.timeout *= 2 // a window of chunks is slow to write, and each resend adds to the load
		said, err := a.exchange(&nats.Msg{Subject: subject, Data: data})
		if err == nil {
			sequence = said.Sequence
		}
		return err
	})
	return sequence, explain(ctx, err, "write to", b.objectStream())
}

// objectReader gives out the last chunks only if the whole object is as its manifest says.
type objectReader struct {
	bus       *Bus
	ctx       context.Context
	cancel    context.CancelFunc
	want, got manifest
	ready     []*stored
	err       error
}

func (b *Bus) newObjectReader(ctx context.Context, m manifest) *objectReader {
	ctx, cancel := context.WithCancel(ctx)
	return &objectReader{bus: b, ctx: ctx, cancel: cancel, want: m}
}

func (r *objectReader) Read(p []byte) (int, error) {
	if len(r.ready) == 0 && r.err == nil {
		r.ready, r.err = r.fetchWindow()
	}
	if len(r.ready) == 0 {
		return 0, r.err
	}
	chunk := r.ready[0]
	n := copy(p, chunk.Data)
	if chunk.Data = chunk.Data[n:]; len(chunk.Data) == 0 {
		r.ready = r.ready[1:]
	}
	return n, nil
}

// fetchWindow returns io.EOF along with the last chunks.
func (r *objectReader) fetchWindow() ([]*stored, error) {
	n := min(window, len(r.want.sequences))
	chunks, err := r.bus.fetch(r.ctx, r.bus.objectStream(), r.want.sequences[:n])
	if err != nil {
		return nil, err
	}
	for _, chunk := range chunks {
		r.got.size += uint64(len(chunk.Data))
		r.got.checksum = crc32.Update(r.got.checksum, castagnoli, chunk.Data)
	}
	if r.want.sequences = r.want.sequences[n:]; len(r.want.sequences) > 0 {
		return chunks, nil
	}
	if r.got.size != r.want.size || r.got.checksum != r.want.checksum {
		return nil, damagedObject()
	}
	return chunks, io.EOF
}

func (r *objectReader) Close() error {
	r.cancel()
	return nil
}

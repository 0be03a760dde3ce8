package spill

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// A tape is a chain of blocks, so it needs no index in memory. All numbers are little-endian.
//
//	| next block's offset: 8 | size of the columns: 8 | rows: 4 | checksum: 4 | columns |
//
// The first field may be written later. So the checksum has the block's own offset instead, and all the rest.
const headerBytes = 24

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("its contents are damaged")
)

func checksum(offset int64, header, columns []byte) uint32 {
	return crc32.Update(crc32.Update(uint32(offset), castagnoli, header[8:20]), castagnoli, columns)
}

// Tape is rows that are written once and then read, in order, any number of times.
type Tape struct {
	file       *File
	columns    []types.Type
	blockBytes int64
	// pending holds the rows of the next block, which take pendingBytes of memory.
	pending      *vector.Batch
	pendingBytes int64
	// first and last are the offsets of blocks, and end is where the last ends.
	first, last, end int64
	rows             int64
	widest           int64
}

// NewTape returns an empty tape, whose blocks each take about blockBytes of memory.
func (f *File) NewTape(columns []types.Type, blockBytes int64) *Tape {
	return &Tape{file: f, columns: columns, blockBytes: blockBytes, pending: vector.NewBatch(columns)}
}

// Rows returns how many rows a finished tape has.
func (t *Tape) Rows() int64 { return t.rows }

// BlockBytes returns the memory that the largest block takes.
func (t *Tape) BlockBytes() int64 { return t.widest }

// Add appends a batch's rows.
func (t *Tape) Add(batch *vector.Batch) error {
	t.pending.AppendRange(batch, 0, batch.Len)
	return t.added(batch.Len)
}

// AddRows appends the listed rows of a batch.
func (t *Tape) AddRows(batch *vector.Batch, rows []int32) error {
	t.pending.AppendRows(batch, rows)
	return t.added(len(rows))
}

func (t *Tape) added(rows int) error {
	t.pendingBytes += t.pending.Bytes(t.pending.Len-rows, t.pending.Len)
	if t.pendingBytes < t.blockBytes && t.pending.Len < vector.BatchRows {
		return nil
	}
	return t.flush()
}

// Finish ends the writing.
func (t *Tape) Finish() error {
	err := t.flush()
	t.pending = nil
	return err
}

func (t *Tape) flush() error {
	rows := t.pending.Len
	blocks := min(rows, max(1, int((t.pendingBytes+t.blockBytes/2)/t.blockBytes), rows/vector.BatchRows))
	for i := range blocks {
		if err := t.write(t.pending.Slice(i*rows/blocks, (i+1)*rows/blocks)); err != nil {
			return err
		}
	}
	for _, v := range t.pending.Cols {
		clear(v.Strings)
		clear(v.Objects)
	}
	t.pending.Reset()
	t.pendingBytes = 0
	return nil
}

func (t *Tape) write(block *vector.Batch) error {
	f := t.file
	data := lists.Sized(f.buffer, headerBytes)
	for _, v := range block.Cols {
		data = appendColumn(data, v)
	}
	f.buffer = data
	end := f.size + int64(len(data))
	binary.LittleEndian.PutUint64(data, uint64(end))
	binary.LittleEndian.PutUint64(data[8:], uint64(len(data)-headerBytes))
	binary.LittleEndian.PutUint32(data[16:], uint32(block.Len))
	binary.LittleEndian.PutUint32(data[20:], checksum(f.size, data, data[headerBytes:]))
	at, err := f.append(data)
	switch {
	case err != nil:
		return err
	case t.rows == 0:
		t.first = at
	case at != t.end:
		// Another tape's blocks came between.
		if _, err := f.file.WriteAt(binary.LittleEndian.AppendUint64(data[:0], uint64(at)), t.last); err != nil {
			return f.failure("write", err)
		}
	}
	t.last, t.end, t.rows, t.widest = at, end, t.rows+int64(block.Len), max(t.widest, block.Bytes(0, block.Len))
	return nil
}

// Reader reads a finished tape. It belongs to one goroutine.
type Reader struct {
	file       *File
	next, left int64
	batch      *vector.Batch
	buffer     []byte
}

// NewReader returns a reader at the start of the tape.
func (t *Tape) NewReader() *Reader {
	return &Reader{file: t.file, next: t.first, left: t.rows, batch: vector.NewBatch(t.columns)}
}

// Next returns some rows, which are valid until the next call, or nil at the end.
func (r *Reader) Next() (*vector.Batch, error) {
	if r.left == 0 {
		return nil, nil
	}
	if err := r.read(); err != nil {
		return nil, r.file.failure("read", err)
	}
	return r.batch, nil
}

func (r *Reader) read() error {
	var header [headerBytes]byte
	if err := r.file.ctx.Err(); err != nil {
		return err
	}
	if _, err := r.file.file.ReadAt(header[:], r.next); err != nil {
		return err
	}
	size, rows := binary.LittleEndian.Uint64(header[8:]), int64(binary.LittleEndian.Uint32(header[16:]))
	if size > uint64(r.file.size) || rows == 0 || rows > r.left {
		return errDamaged
	}
	r.buffer = lists.Sized(r.buffer, int(size)+wordBytes) // readWords may look past the end
	data := r.buffer[:size]
	if _, err := r.file.file.ReadAt(data, r.next+headerBytes); err != nil {
		return err
	}
	if checksum(r.next, header[:], data) != binary.LittleEndian.Uint32(header[20:]) {
		return errDamaged
	}
	r.next, r.left, r.batch.Len = int64(binary.LittleEndian.Uint64(header[:])), r.left-rows, int(rows)
	for _, v := range r.batch.Cols {
		var err error
		if data, err = readColumn(data, v, int(rows)); err != nil {
			return err
		}
	}
	return nil
}

// Each gives all of a finished tape's rows to use, a block at a time.
func (t *Tape) Each(use func(*vector.Batch) error) error {
	for r := t.NewReader(); ; {
		batch, err := r.Next()
		if batch == nil {
			return err
		}
		if err := use(batch); err != nil {
			return err
		}
	}
}

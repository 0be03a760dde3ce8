// Package block is the stored form of readings: compressed columns, runs with their
// summaries, and the checksummed blocks that hold runs. docs/internals/storage.md draws it.
// Decoding never trusts its input.
package block

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// The errors of decoding.
var (
	ErrMalformed = errors.New("its contents are malformed")
	ErrChecksum  = errors.New("its checksum does not match")
)

// Input reads encoded fields. After the first fault it gives zeros, and Err says so.
type Input struct {
	Data   []byte
	failed bool
}

// Err reports whether anything read so far was malformed.
func (in *Input) Err() error {
	if in.failed {
		return ErrMalformed
	}
	return nil
}

// Fail marks the input as malformed.
func (in *Input) Fail() { in.Data, in.failed = nil, true }

// Uint reads a variable-length number.
func (in *Input) Uint() uint64 {
	if len(in.Data) > 0 && in.Data[0] < 0x80 {
		n := in.Data[0]
		in.Data = in.Data[1:]
		return uint64(n)
	}
	n, size := binary.Uvarint(in.Data)
	if size <= 0 {
		in.Fail()
		return 0
	}
	in.Data = in.Data[size:]
	return n
}

// Int reads a signed variable-length number.
func (in *Input) Int() int64 {
	n := in.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Count reads a number that must not exceed limit.
func (in *Input) Count(limit int) int {
	n := in.Uint()
	if limit < 0 || n > uint64(limit) {
		in.Fail()
		return 0
	}
	return int(n)
}

// Word reads eight bytes.
func (in *Input) Word() uint64 {
	if word := in.Take(8); word != nil {
		return binary.LittleEndian.Uint64(word)
	}
	return 0
}

// Take reads n bytes.
func (in *Input) Take(n int) []byte {
	if n > len(in.Data) {
		in.Fail()
		return nil
	}
	taken := in.Data[:n:n]
	in.Data = in.Data[n:]
	return taken
}

// Bytes reads what AppendBytes wrote.
func (in *Input) Bytes() []byte {
	if data := in.Data; len(data) > 0 && data[0] < 0x80 && int(data[0]) < len(data) {
		end := 1 + int(data[0])
		in.Data = data[end:]
		return data[1:end:end]
	}
	return in.Take(in.Count(len(in.Data)))
}

// AppendBytes appends data with its length.
func AppendBytes(dst, data []byte) []byte { return append(AppendCount(dst, len(data)), data...) }

// AppendCount appends what Input.Count reads.
func AppendCount(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// AppendChecksum ends data with its CRC-32C. The checksum is seeded with the id under
// which the data is stored, so that good data in the wrong place fails too.
func AppendChecksum(data []byte, id int64) []byte {
	return binary.LittleEndian.AppendUint32(data, crc32.Update(uint32(id), castagnoli, data))
}

// Verify checks what AppendChecksum made, and returns the data.
func Verify(stored []byte, id int64) ([]byte, error) {
	end := len(stored) - crc32.Size
	if end < 0 || binary.LittleEndian.Uint32(stored[end:]) != crc32.Update(uint32(id), castagnoli, stored[:end]) {
		return nil, ErrChecksum
	}
	return stored[:end], nil
}

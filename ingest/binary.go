package ingest

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// BinarySignature opens COPY's binary format, whose numbers are big-endian:
//
//	header   signature | int32 flags | int32 n | n bytes of extension
//	row      int16 fields | for each: int32 length (-1 for NULL) | bytes
//	trailer  int16 -1
const BinarySignature = "PGCOPY\n\xff\r\n\x00"

const (
	binaryHeaderBytes = len(BinarySignature) + 8
	// criticalFlags are those that a reader must understand; the lowest is for row OIDs.
	criticalFlags = 0xffff0000
)

// binaryLayout reads COPY's binary format, in which a row counts as a line.
type binaryLayout struct{}

// wholeRecords hands over all of data if it finds a fault, for parse to report.
func (binaryLayout) wholeRecords(data []byte, first, atEnd bool) int {
	if atEnd {
		return len(data)
	}
	whole := 0
	if first {
		if len(data) < binaryHeaderBytes {
			return 0
		}
		var err error
		if whole, err = headerLength(data); err != nil {
			return len(data)
		}
		if whole > len(data) {
			return 0
		}
	}
	for {
		length, err := rowLength(data[whole:])
		if err != nil {
			return len(data)
		}
		if length == 0 {
			return whole
		}
		whole += length
	}
}

// headerLength returns the length that the header claims, which may be more than data has.
func headerLength(data []byte) (int, error) {
	if !bytes.HasPrefix(data, []byte(BinarySignature)) {
		return 0, badFormat("COPY file signature not recognized")
	}
	if len(data) < binaryHeaderBytes || int32At(data, binaryHeaderBytes-4) < 0 {
		return 0, badFormat("invalid COPY file header (missing length)")
	}
	if binary.BigEndian.Uint32(data[len(BinarySignature):])&criticalFlags != 0 {
		return 0, badFormat("unrecognized critical flags in COPY file header")
	}
	return binaryHeaderBytes + int32At(data, binaryHeaderBytes-4), nil
}

// rowLength returns the length of the first row or trailer, or 0 if it is not all there.
func rowLength(data []byte) (int, error) {
	if len(data) < 2 {
		return 0, nil
	}
	length := 2
	for range fieldCount(data) {
		if length+4 > len(data) {
			return 0, nil
		}
		size := int32At(data, length)
		if size < -1 {
			return 0, badFormat("invalid field size")
		}
		length += 4 + max(size, 0)
	}
	if length > len(data) {
		return 0, nil
	}
	return length, nil
}

func (binaryLayout) parse(c *chunk) error {
	data := c.data
	if c.first {
		length, err := headerLength(data)
		if err != nil {
			return err
		}
		if length > len(data) {
			return badFormat("invalid COPY file header (wrong length)")
		}
		data = data[length:]
	}
	c.makeRoom(len(data) / (2 + 4*len(c.columns)))
	for ; len(data) > 0; c.line++ {
		if c.ended {
			return errDataAfterEnd()
		}
		if len(data) >= 2 {
			c.ended = fieldCount(data) == -1
			if !c.ended && fieldCount(data) != len(c.columns) {
				return sqlerr.New(sqlerr.BadCopyFileFormat, "row field count is %d, expected %d", fieldCount(data), len(c.columns))
			}
		}
		length, err := rowLength(data)
		if err != nil {
			return err
		}
		if length == 0 {
			return badFormat("unexpected EOF in COPY data")
		}
		if !c.ended {
			readBinaryRow(c, data[2:length])
		}
		data = data[length:]
	}
	return nil
}

func readBinaryRow(c *chunk, fields []byte) {
	for i := range c.columns {
		size := int32At(fields, 0)
		data := fields[4 : 4+max(size, 0)]
		fields = fields[4+len(data):]
		if size < 0 {
			c.set(i, types.Null)
		} else if err := c.setBinary(i, data); err != nil {
			c.reject(c.columns[i].name, `\x`+hex.EncodeToString(data), err)
			return
		}
	}
	c.accept()
}

// setBinary reads a column of the current row from its binary form.
func (c *chunk) setBinary(index int, data []byte) error {
	t := c.columns[index].Type
	var value types.Value
	var err error
	if t.Is(types.Text) || t.Is(types.Varchar) {
		value = types.NewString(c.arena.keepBytes(data))
		err = types.CheckEncoding(value.Str())
	} else {
		value, err = types.ParseBinary(t, data)
	}
	if err == nil && t.Mod != 0 {
		value, err = types.ApplyModifier(t, value, false)
	}
	c.set(index, value)
	return err
}

func fieldCount(row []byte) int { return int(int16(binary.BigEndian.Uint16(row))) }

func int32At(data []byte, offset int) int { return int(int32(binary.BigEndian.Uint32(data[offset:]))) }

func badFormat(message string) error { return sqlerr.New(sqlerr.BadCopyFileFormat, "%s", message) }

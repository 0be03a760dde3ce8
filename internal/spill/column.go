package spill

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// A column is a byte that says whether it has NULLs, then a bit a row if so, and then its values:
//
//	integers  a base, a width from 0 to 8, and each one's distance from the base in that many bytes
//	floats    8 bytes each
//	strings   0 for the same as the last, or else one more than its length and its bytes
//	objects   those that are not NULL, as the archive stores them
const wordBytes = 8

func appendColumn(data []byte, v *vector.Vector) []byte {
	data = appendNulls(data, v.Nulls)
	switch v.Type.Rep() {
	case types.RepInt:
		return appendWords(data, v.Ints)
	case types.RepFloat:
		for _, x := range v.Floats {
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(x))
		}
	case types.RepString:
		last := ""
		for i, s := range v.Strings {
			if v.IsNull(i) || s == last {
				data = append(data, 0)
			} else {
				data, last = append(binary.AppendUvarint(data, uint64(len(s))+1), s...), s
			}
		}
	default:
		for i, object := range v.Objects {
			if !v.IsNull(i) {
				data = types.AppendStored(data, types.NewObject(object))
			}
		}
	}
	return data
}

func appendNulls(data []byte, nulls []bool) []byte {
	if !slices.Contains(nulls, true) {
		return append(data, 0)
	}
	data = append(data, 1)
	for eight := range slices.Chunk(nulls, 8) {
		var set byte
		for i, null := range eight {
			if null {
				set |= 1 << i
			}
		}
		data = append(data, set)
	}
	return data
}

func appendWords(data []byte, values []int64) []byte {
	base := slices.Min(values)
	width := (bits.Len64(uint64(slices.Max(values)-base)) + 7) / 8
	data = append(binary.LittleEndian.AppendUint64(data, uint64(base)), byte(width))
	at := len(data)
	data = slices.Grow(data, width*len(values)+wordBytes)
	for _, x := range values {
		binary.LittleEndian.PutUint64(data[at:at+wordBytes], uint64(x-base))
		at += width
	}
	return data[:at]
}

// readColumn trusts its data, which has passed a checksum. It returns what follows the column.
func readColumn(data []byte, v *vector.Vector, rows int) (_ []byte, err error) {
	v.Resize(rows)
	hasNulls := data[0] == 1
	if data = data[1:]; hasNulls {
		v.EnsureNulls()
		for i := range v.Nulls {
			v.Nulls[i] = data[i/8]>>(i%8)&1 == 1
		}
		data = data[(rows+7)/8:]
	}
	switch v.Type.Rep() {
	case types.RepInt:
		return readWords(data, v.Ints), nil
	case types.RepFloat:
		for i := range v.Floats {
			v.Floats[i] = math.Float64frombits(binary.LittleEndian.Uint64(data[i*wordBytes:]))
		}
		return data[rows*wordBytes:], nil
	case types.RepString:
		// Each string has its own memory, since one that is kept would keep the whole block.
		last := ""
		for i := range v.Strings {
			length, size := binary.Uvarint(data)
			if data = data[size:]; length > 0 {
				last, data = string(data[:length-1]), data[length-1:]
			}
			v.Strings[i] = last
		}
		return data, nil
	}
	for i := 0; i < rows && err == nil; i++ {
		var value types.Value
		if !v.IsNull(i) {
			value, data, err = types.ReadStored(v.Type, data)
		}
		v.Objects[i] = value.Object()
	}
	return data, err
}

// readWords needs a word of capacity past the end of data.
func readWords(data []byte, values []int64) []byte {
	base, width := int64(binary.LittleEndian.Uint64(data)), int(data[wordBytes])
	at, mask := wordBytes+1, uint64(1)<<(8*width)-1
	for i := range values {
		values[i] = base + int64(binary.LittleEndian.Uint64(data[at:at+wordBytes])&mask)
		at += width
	}
	return data[at:]
}

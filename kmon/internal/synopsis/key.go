// Package synopsis holds what a join remembers of an input: a Store of the tuples that
// are in memory, and a Trail of the keys of those that were evicted.
package synopsis

import (
	"hash/maphash"
	"math/bits"
	"slices"

	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Keys is the join keys of some tuples, none NULL, with their hashes.
type Keys struct {
	Columns []*vector.Vector
	Hashes  []uint64
}

var seed = maphash.MakeSeed()

// Of makes k the keys of rows [from, to) of a batch, sharing its memory.
func (k *Keys) Of(batch *vector.Batch, columns []int, from, to int) {
	k.Columns = k.Columns[:0]
	for _, column := range columns {
		k.Columns = append(k.Columns, batch.Cols[column].Slice(from, to))
	}
	k.Hash(to - from)
}

// Hash fills in Hashes for the n rows of Columns.
func (k *Keys) Hash(n int) {
	k.Hashes = slices.Grow(k.Hashes[:0], n)[:n]
	clear(k.Hashes)
	var buffer []byte
	for _, column := range k.Columns {
		for i, v := range column.Ints {
			k.Hashes[i] = mix(k.Hashes[i], uint64(v))
		}
		for i, v := range column.Floats {
			k.Hashes[i] = mix(k.Hashes[i], types.FloatKey(v))
		}
		for i, v := range column.Strings {
			k.Hashes[i] = mix(k.Hashes[i], maphash.String(seed, v))
		}
		for i, v := range column.Objects {
			buffer = v.AppendKey(buffer[:0])
			k.Hashes[i] = mix(k.Hashes[i], maphash.Bytes(seed, buffer))
		}
	}
}

// ranks returns the keys' last integer or time, or nil. If that rises, as counters and clocks
// do, new keys are seen at a glance to be none of the old.
func (k *Keys) ranks() (ranks []int64) {
	for _, column := range k.Columns {
		if len(column.Ints) > 0 {
			ranks = column.Ints
		}
	}
	return ranks
}

func mix(hash, value uint64) uint64 {
	high, low := bits.Mul64(hash^value^0x2d358dccaa6c78a5, 0x9e3779b97f4a7c15)
	high, low = bits.Mul64(high^low, 0xd6e8feb86659fd93)
	return high ^ low
}

// AppendRow appends a row's stored form, which tells apart even values that compare equal, such as 1.0 and 1.00.
func AppendRow(dst []byte, batch *vector.Batch, row int) []byte {
	for _, column := range batch.Cols {
		dst = types.AppendStored(dst, column.Value(row))
	}
	return dst
}

// Bytes estimates the memory that a batch holds.
func Bytes(batch *vector.Batch) int64 {
	const stringHeader, objectSize = 16, 64
	total := 0
	for _, column := range batch.Cols {
		total += 8*(cap(column.Ints)+cap(column.Floats)) + stringHeader*cap(column.Strings) + objectSize*len(column.Objects) + cap(column.Nulls)
		for _, s := range column.Strings {
			total += len(s)
		}
	}
	return int64(total)
}

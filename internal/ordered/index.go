package ordered

import (
	"encoding/binary"
	"iter"
	"slices"
)

// Index files numbers under tags, and is immutable. The zero Index is empty.
type Index[T ~string] struct{ pairs Map[string, uint32] }

// prefixOf begins with the length, so that no tag's keys lie among another's.
func prefixOf[T ~string](tag T) []byte {
	return append(binary.AppendUvarint(make([]byte, 0, 64), uint64(len(tag))), tag...)
}

func keyOf[T ~string](tag T, number uint32) string {
	return string(binary.BigEndian.AppendUint32(prefixOf(tag), number))
}

// Refile returns the index with a number taken from under some tags, and put under others.
func (x Index[T]) Refile(number uint32, from, to []T) Index[T] {
	if slices.Equal(from, to) {
		return x
	}
	for _, tag := range from {
		x.pairs = x.pairs.Delete(keyOf(tag, number))
	}
	for _, tag := range to {
		x.pairs = x.pairs.Set(keyOf(tag, number), number)
	}
	return x
}

// Under yields a tag's numbers in order.
func (x Index[T]) Under(tag T) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for _, number := range Prefixed(x.pairs, string(prefixOf(tag))) {
			if !yield(number) {
				return
			}
		}
	}
}

// First returns the least of a tag's numbers, if it has any.
func (x Index[T]) First(tag T) (uint32, bool) {
	for number := range x.Under(tag) {
		return number, true
	}
	return 0, false
}

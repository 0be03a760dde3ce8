// Package intern lets equal slices share their memory. Thousands of streams that are declared alike
// then describe themselves in the same few lines of the processor's cache.
package intern

import (
	"hash/maphash"
	"slices"
	"sync/atomic"
)

var (
	seed = maphash.MakeSeed()
	// recent has, by hash, the last slice of any type.
	recent [1024]atomic.Pointer[any]
)

// Slice returns a slice that equals s, and is often one that it has returned before. It must never be changed.
func Slice[T comparable](s []T) []T {
	if len(s) == 0 {
		return s
	}
	var hash uint64
	for _, item := range s {
		hash = 31*hash + maphash.Comparable(seed, item)
	}
	slot := &recent[hash%uint64(len(recent))]
	if last := slot.Load(); last != nil {
		if earlier, _ := (*last).([]T); slices.Equal(earlier, s) {
			return earlier
		}
	}
	s = slices.Clip(slices.Clone(s))
	slot.Store(new(any(s)))
	return s
}

// Package trie is a persistent map from small integers to pointers. A change
// copies one path, so every earlier version stays valid and versions compare cheaply.
package trie

import (
	"iter"
	"math"
)

const (
	levelBits = 5
	fanOut    = 1 << levelBits
)

// Map is an immutable map. The zero Map is empty.
type Map[T any] struct {
	root *node[T]
	// height is the number of levels above the leaves.
	height int
}

// Edit lets a series of changes reuse the nodes that it has already copied. Only the
// last Map of the series is valid, and it must not be shared until the series ends.
type Edit struct{ _ byte }

type node[T any] struct {
	edit     *Edit
	children []*node[T]
	values   []*T
}

// Get returns the value of a key, or nil.
func (m Map[T]) Get(key uint32) *T {
	if !m.covers(key) {
		return nil
	}
	n := m.root
	for level := m.height; level > 0; level-- {
		n = n.child(digit(key, level))
	}
	return n.value(digit(key, 0))
}

// Set returns m with a key's value replaced; nil removes it. The edit may be nil.
func (m Map[T]) Set(edit *Edit, key uint32, value *T) Map[T] {
	for !m.covers(key) {
		m = m.taller()
	}
	m.root = m.root.set(edit, m.height, key, value)
	return m
}

// All yields the entries by key.
func (m Map[T]) All() iter.Seq2[uint32, *T] {
	return func(yield func(uint32, *T) bool) {
		for change := range Diff(Map[T]{}, m) {
			if !yield(change.Key, change.New) {
				return
			}
		}
	}
}

// Len counts the entries.
func (m Map[T]) Len() (n int) {
	for range m.All() {
		n++
	}
	return n
}

// Empty reports whether nothing was ever set.
func (m Map[T]) Empty() bool { return m.root == nil }

// Change is a key whose value differs between two maps.
type Change[T any] struct {
	Key      uint32
	Old, New *T
}

// Diff yields the changes from a to b by key, without visiting what they share.
func Diff[T any](a, b Map[T]) iter.Seq[Change[T]] { return DiffWithin(a, b, 0, math.MaxUint32) }

// DiffWithin is Diff for the keys from first to last.
func DiffWithin[T any](a, b Map[T], first, last uint32) iter.Seq[Change[T]] {
	return func(yield func(Change[T]) bool) { diffMaps(a, b, first, last, yield) }
}

func diffMaps[T any](a, b Map[T], first, last uint32, yield func(Change[T]) bool) {
	for a.height < b.height {
		a = a.taller()
	}
	for b.height < a.height {
		b = b.taller()
	}
	diff(a.root, b.root, a.height, 0, first, last, yield)
}

func diff[T any](a, b *node[T], level int, prefix, first, last uint32, yield func(Change[T]) bool) bool {
	if a == b {
		return true
	}
	least, most := first>>(levelBits*level), last>>(levelBits*level)
	for i := range max(a.width(), b.width()) {
		key := prefix<<levelBits | uint32(i)
		if key < least || key > most {
			continue
		}
		if level > 0 {
			if before, after := a.child(i), b.child(i); before != after && !diff(before, after, level-1, key, first, last, yield) {
				return false
			}
		} else if before, after := a.value(i), b.value(i); before != after && !yield(Change[T]{key, before, after}) {
			return false
		}
	}
	return true
}

func (m Map[T]) covers(key uint32) bool { return uint64(key)>>(levelBits*(m.height+1)) == 0 }

func (m Map[T]) taller() Map[T] {
	if m.root != nil {
		m.root = &node[T]{children: []*node[T]{m.root}}
	}
	m.height++
	return m
}

func digit(key uint32, level int) int { return int(key>>(levelBits*level)) & (fanOut - 1) }

func (n *node[T]) width() int {
	if n == nil {
		return 0
	}
	return len(n.children) + len(n.values)
}

func (n *node[T]) child(i int) *node[T] {
	if n == nil || i >= len(n.children) {
		return nil
	}
	return n.children[i]
}

func (n *node[T]) value(i int) *T {
	if n == nil || i >= len(n.values) {
		return nil
	}
	return n.values[i]
}

func (n *node[T]) set(edit *Edit, level int, key uint32, value *T) *node[T] {
	owned := n != nil && edit != nil && n.edit == edit
	if !owned {
		copied := &node[T]{edit: edit}
		if n != nil {
			copied.children, copied.values = n.children, n.values
		}
		n = copied
	}
	i := digit(key, level)
	if level == 0 {
		n.values = writable(n.values, i, owned)
		n.values[i] = value
		return n
	}
	n.children = writable(n.children, i, owned)
	n.children[i] = n.children[i].set(edit, level-1, key, value)
	return n
}

// writable returns slots that may be changed and that reach index i.
func writable[T any](slots []*T, i int, owned bool) []*T {
	if owned {
		return append(slots, make([]*T, max(0, i+1-len(slots)))...)
	}
	copied := make([]*T, max(i+1, len(slots)))
	copy(copied, slots)
	return copied
}

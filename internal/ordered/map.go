// Package ordered has collections that are never changed in place. A change copies one path
// of a tree, so every earlier version stays valid, and two versions compare at the cost of what differs.
package ordered

import (
	"cmp"
	"hash/maphash"
	"iter"
	"strings"
)

// Map is an immutable map in order of key. The zero Map is empty.
//
// It is a treap whose priorities are the keys' hashes, so its shape depends only on which keys it has.
type Map[K cmp.Ordered, V any] struct {
	root *node[K, V]
	size int
}

type node[K cmp.Ordered, V any] struct {
	*entry[K, V]
	left, right *node[K, V]
}

type entry[K cmp.Ordered, V any] struct {
	key      K
	priority uint64
	value    V
}

var seed = maphash.MakeSeed()

func (e *entry[K, V]) above(other *entry[K, V]) bool {
	return e.priority > other.priority || e.priority == other.priority && e.key < other.key
}

func (m Map[K, V]) Len() int { return m.size }

// Get returns a key's value, or the zero value.
func (m Map[K, V]) Get(key K) (value V) {
	if n := m.find(key); n != nil {
		return n.value
	}
	return value
}

func (m Map[K, V]) find(key K) *node[K, V] {
	n := m.root
	for n != nil && n.key != key {
		if key < n.key {
			n = n.left
		} else {
			n = n.right
		}
	}
	return n
}

// Set returns m with a key's value replaced.
func (m Map[K, V]) Set(key K, value V) Map[K, V] {
	if m.find(key) == nil {
		m.size++
	}
	m.root = m.root.with(&entry[K, V]{key, maphash.Comparable(seed, key), value})
	return m
}

// Delete returns m without a key.
func (m Map[K, V]) Delete(key K) Map[K, V] {
	if m.find(key) == nil {
		return m
	}
	return Map[K, V]{m.root.without(key), m.size - 1}
}

// Last returns the greatest key, if there is one.
func (m Map[K, V]) Last() (key K, found bool) {
	for n := m.root; n != nil; n = n.right {
		key = n.key
	}
	return key, m.root != nil
}

// All yields the pairs in order.
func (m Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { m.root.each(nil, yield) }
}

// Prefixed yields, in order, the pairs whose keys begin with a prefix.
func Prefixed[V any](m Map[string, V], prefix string) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		m.root.each(&prefix, func(key string, value V) bool { return strings.HasPrefix(key, prefix) && yield(key, value) })
	}
}

func (n *node[K, V]) each(from *K, yield func(K, V) bool) bool {
	for ; n != nil; n = n.right {
		if (from == nil || n.key >= *from) && (!n.left.each(from, yield) || !yield(n.key, n.value)) {
			return false
		}
	}
	return true
}

func (n *node[K, V]) with(e *entry[K, V]) *node[K, V] {
	switch {
	case n == nil || e.above(n.entry):
		left, right := n.split(e.key)
		return &node[K, V]{e, left, right}
	case e.key < n.key:
		return &node[K, V]{n.entry, n.left.with(e), n.right}
	case e.key > n.key:
		return &node[K, V]{n.entry, n.left, n.right.with(e)}
	}
	return &node[K, V]{e, n.left, n.right}
}

func (n *node[K, V]) without(key K) *node[K, V] {
	switch {
	case key < n.key:
		return &node[K, V]{n.entry, n.left.without(key), n.right}
	case key > n.key:
		return &node[K, V]{n.entry, n.left, n.right.without(key)}
	}
	return join(n.left, n.right)
}

// split parts a tree at a key that it lacks.
func (n *node[K, V]) split(key K) (left, right *node[K, V]) {
	if n == nil {
		return nil, nil
	}
	if key < n.key {
		left, right = n.left.split(key)
		return left, &node[K, V]{n.entry, right, n.right}
	}
	left, right = n.right.split(key)
	return &node[K, V]{n.entry, n.left, left}, right
}

func join[K cmp.Ordered, V any](left, right *node[K, V]) *node[K, V] {
	switch {
	case left == nil || right == nil:
		return cmp.Or(left, right)
	case left.above(right.entry):
		return &node[K, V]{left.entry, left.left, join(left.right, right)}
	}
	return &node[K, V]{right.entry, join(left, right.left), right.right}
}

// Change is a key that has been set or deleted. Old or New is the zero value where the key is absent.
type Change[K, V any] struct {
	Key      K
	Old, New V
}

// Diff yields the changes from a to b by key, without visiting what they share.
// A key that was set again counts as changed, even to an equal value.
func Diff[K cmp.Ordered, V any](a, b Map[K, V]) iter.Seq[Change[K, V]] {
	return func(yield func(Change[K, V]) bool) { diff(a.root, b.root, yield) }
}

// diff relies on this: of two roots that differ, the higher one's key is not in the other tree.
func diff[K cmp.Ordered, V any](a, b *node[K, V], yield func(Change[K, V]) bool) bool {
	switch {
	case a == b:
		return true
	case b == nil || a != nil && a.above(b.entry):
		left, right := b.split(a.key)
		return diff(a.left, left, yield) && yield(Change[K, V]{Key: a.key, Old: a.value}) && diff(a.right, right, yield)
	case a == nil || a.key != b.key:
		left, right := a.split(b.key)
		return diff(left, b.left, yield) && yield(Change[K, V]{Key: b.key, New: b.value}) && diff(right, b.right, yield)
	}
	return diff(a.left, b.left, yield) && (a.entry == b.entry || yield(Change[K, V]{a.key, a.value, b.value})) && diff(a.right, b.right, yield)
}

// Package heap is a priority queue that, unlike container/heap, does not box its items.
package heap

// Heap keeps its least item first.
type Heap[T any] struct {
	Items   []T
	Compare func(a, b T) int
}

// Push adds an item.
func (h *Heap[T]) Push(item T) {
	h.Items = append(h.Items, item)
	for i := len(h.Items) - 1; i > 0 && h.raise(i); {
		i = (i - 1) / 2
	}
}

// Pop removes the least item.
func (h *Heap[T]) Pop() T {
	least, last := h.Items[0], len(h.Items)-1
	h.Items[0] = h.Items[last]
	clear(h.Items[last:])
	h.Items = h.Items[:last]
	for child := 1; child < last; child = 2*child + 1 {
		if child+1 < last && h.Compare(h.Items[child+1], h.Items[child]) < 0 {
			child++
		}
		if !h.raise(child) {
			break
		}
	}
	return least
}

// raise swaps an item with its parent if it is less, and reports whether it was.
func (h *Heap[T]) raise(i int) bool {
	parent := (i - 1) / 2
	if h.Compare(h.Items[i], h.Items[parent]) >= 0 {
		return false
	}
	h.Items[i], h.Items[parent] = h.Items[parent], h.Items[i]
	return true
}

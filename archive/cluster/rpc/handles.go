package rpc

import (
	"maps"
	"math"
	"slices"
	sync "sync"

	"lacuna/archive/internal/mvcc"
	"lacuna/archive/local"
)

// A node holds two kinds of immutable value for others: pins, which are states to read, and write
// sets. The caller has a counted handle on each. Every second it sends each node the list of the
// handles that it has not released, and the node drops the rest. So a lost message leaks nothing.

// maxMissed is how many of those lists a caller may miss before all its values are dropped.
const maxMissed = 60

// Handles is the handles that this node has not released.
type Handles struct {
	mu   sync.Mutex
	last uint64
	// refs counts the references to each, by the instance that holds its value.
	refs map[string]map[uint64]int
}

// Handle names a value that an instance holds. The zero Handle names none, and needs no release.
type Handle struct {
	Instance string
	ID       uint64
	all      *Handles
}

// New returns a handle with one reference, for a value that a request is about to make.
func (all *Handles) New(instance string) Handle {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.last++; all.refs[instance] == nil {
		all.refs = mvcc.With(all.refs, instance, map[uint64]int{})
	}
	all.refs[instance][all.last] = 1
	return Handle{instance, all.last, all}
}

// Retain adds a reference.
func (h Handle) Retain() { h.add(1) }

// Release drops a reference.
func (h Handle) Release() { h.add(-1) }

func (h Handle) add(n int) {
	if h.all == nil {
		return
	}
	h.all.mu.Lock()
	defer h.all.mu.Unlock()
	if refs := h.all.refs[h.Instance]; refs[h.ID] > 0 && refs[h.ID]+n > 0 {
		refs[h.ID] += n
	} else {
		delete(refs, h.ID)
	}
}

// KeepAlives returns the list to send to each instance. An empty one is returned only once.
func (all *Handles) KeepAlives() map[string]*KeepAlive {
	all.mu.Lock()
	defer all.mu.Unlock()
	lists := map[string]*KeepAlive{}
	for instance, refs := range all.refs {
		if lists[instance] = (&KeepAlive{Last: all.last, Handles: slices.Sorted(maps.Keys(refs))}); len(refs) == 0 {
			delete(all.refs, instance)
		}
	}
	return lists
}

// Table is the values that this node holds for callers, itself included. Each has a hold on its blocks.
type Table[T any] struct {
	mu      sync.Mutex
	callers map[string]*caller[T]
}

type caller[T any] struct {
	// epoch changes if the caller is forgotten and comes back.
	epoch uint64
	// missed counts rounds rather than time, since this node may have been frozen too.
	missed int
	values map[uint64]held[T]
}

type held[T any] struct {
	value T
	hold  *local.Hold
}

// heardFrom needs mu.
func (t *Table[T]) heardFrom(name string) *caller[T] {
	if t.callers[name] == nil {
		t.callers = mvcc.With(t.callers, name, &caller[T]{epoch: uint64(mvcc.NewVersion()), values: map[uint64]held[T]{}})
	}
	t.callers[name].missed = 0
	return t.callers[name]
}

// Put stores the value that a request makes, takes over its hold, and returns the caller's epoch.
func (t *Table[T]) Put(request *Request, value T, hold *local.Hold) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.heardFrom(request.Caller)
	c.values[request.NewHandle] = held[T]{value, hold}
	return c.epoch
}

// Get returns a value and a reference to its hold, which is nil if there is none. With remove, no later call finds it.
func (t *Table[T]) Get(name string, id uint64, remove bool) (T, *local.Hold) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.heardFrom(name)
	found, ok := c.values[id]
	if remove {
		delete(c.values, id)
	} else if ok {
		found.hold.Retain()
	}
	return found.value, found.hold
}

// Keep drops the values that a caller has released.
func (t *Table[T]) Keep(name string, list *KeepAlive) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.heardFrom(name).keep(list)
}

func (c *caller[T]) keep(list *KeepAlive) {
	for id, v := range c.values {
		if _, used := slices.BinarySearch(list.Handles, id); !used && id <= list.Last {
			v.hold.Release()
			delete(c.values, id)
		}
	}
}

// Expire ends a round, and drops the values of the callers that have been silent for too long, or with all set of every one.
func (t *Table[T]) Expire(all bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, c := range t.callers {
		if c.missed++; all || c.missed > maxMissed {
			c.keep(&KeepAlive{Last: math.MaxUint64})
			delete(t.callers, name)
		}
	}
}

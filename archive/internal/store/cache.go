package store

import (
	"slices"
	"sync"
	"sync/atomic"

	"lacuna/internal/memory"
)

// cache bounds the memory of what was read from blocks, evicting by the CLOCK rule. A hit takes no lock.
type cache struct {
	limit int64
	// mu guards the rest, and every change to a cached value.
	mu    sync.Mutex
	bytes int64
	queue []cacheItem
	// counted, if not nil, is told of bytes.
	counted *memory.Holder
}

type cacheItem struct {
	evictable
	block, bytes int64
}

type evictable interface {
	// wasUsed reports whether it was read since the last call.
	wasUsed() bool
	evict()
}

// CountCache keeps the size of the cache in a holder from now on.
func (s *Store) CountCache(holder *memory.Holder) {
	s.cache.mu.Lock()
	defer s.cache.unlock()
	s.cache.counted = holder
}

func (c *cache) unlock() {
	if c.counted != nil {
		c.counted.Set(c.bytes)
	}
	c.mu.Unlock()
}

// Cached is a place in the cache for something that is read from a block.
type Cached[T any] struct {
	value   atomic.Pointer[T]
	used    atomic.Bool
	loading sync.Mutex
}

func (c *Cached[T]) wasUsed() bool { return c.used.Swap(false) }
func (c *Cached[T]) evict()        { c.value.Store(nil) }

func (c *Cached[T]) peek() *T {
	value := c.value.Load()
	if value != nil && !c.used.Load() {
		c.used.Store(true)
	}
	return value
}

// Get returns the value. If the cache lacks it, load reads it from a block and says how large it is.
func (c *Cached[T]) Get(from *Block, load func() (T, int, error)) (T, error) {
	if value := c.peek(); value != nil {
		return *value, nil
	}
	c.loading.Lock()
	defer c.loading.Unlock()
	if value := c.peek(); value != nil {
		return *value, nil
	}
	value, bytes, err := load()
	if err == nil {
		c.put(from, value, bytes)
	}
	return value, err
}

func (c *Cached[T]) put(from *Block, value T, bytes int) {
	all := &from.store.cache
	all.mu.Lock()
	defer all.unlock()
	all.bytes += int64(bytes)
	for spared := len(all.queue); all.bytes > all.limit && len(all.queue) > 0; spared-- {
		oldest := all.queue[0]
		all.queue[0], all.queue = cacheItem{}, all.queue[1:]
		if oldest.wasUsed() && spared > 0 {
			all.queue = append(all.queue, oldest)
		} else {
			all.evict(oldest)
		}
	}
	c.value.Store(&value)
	all.queue = append(all.queue, cacheItem{c, from.ID, int64(bytes)})
}

// drop evicts all that came from some blocks, which are in order.
func (c *cache) drop(blocks []int64) {
	c.mu.Lock()
	defer c.unlock()
	c.queue = slices.DeleteFunc(c.queue, func(item cacheItem) bool {
		_, dropped := slices.BinarySearch(blocks, item.block)
		if dropped {
			c.evict(item)
		}
		return dropped
	})
}

func (c *cache) evict(item cacheItem) {
	item.evict()
	c.bytes -= item.bytes
}

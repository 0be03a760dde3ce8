package store

import (
	"slices"
	"sync"
	"sync/atomic"

	"lacuna/internal/memory"
)

// cache bounds the bytes of blocks in memory, evicting by the CLOCK rule. A hit takes no lock.
type cache struct {
	limit int64
	// mu guards the rest, and every change to a slot's data.
	mu    sync.Mutex
	bytes int64
	queue []*slot
	// counted, if not nil, is told of bytes.
	counted *memory.Holder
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

// slot is one block's place in the cache.
type slot struct {
	data    atomic.Pointer[[]byte]
	used    atomic.Bool
	loading sync.Mutex
}

func (s *slot) get() ([]byte, bool) {
	data := s.data.Load()
	if data == nil {
		return nil, false
	}
	if !s.used.Load() {
		s.used.Store(true)
	}
	return *data, true
}

func (c *cache) put(s *slot, data []byte) {
	c.mu.Lock()
	defer c.unlock()
	for spared := len(c.queue); c.bytes+int64(len(data)) > c.limit && len(c.queue) > 0; spared-- {
		oldest := c.queue[0]
		c.queue = c.queue[1:]
		if oldest.used.Swap(false) && spared > 0 {
			c.queue = append(c.queue, oldest)
		} else {
			c.empty(oldest)
		}
	}
	s.data.Store(&data)
	c.bytes += int64(len(data))
	c.queue = append(c.queue, s)
}

func (c *cache) drop(slots []*slot) {
	c.mu.Lock()
	defer c.unlock()
	for _, s := range slots {
		c.empty(s)
	}
	c.queue = slices.DeleteFunc(c.queue, func(s *slot) bool { return s.data.Load() == nil })
}

func (c *cache) empty(s *slot) {
	if data := s.data.Swap(nil); data != nil {
		c.bytes -= int64(len(*data))
	}
}

package exec

import (
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
)

// Memory is one holder's share of the query's budget. It belongs to one goroutine.
type Memory struct {
	query *Query
	held  int64
}

// NewMemory returns an empty share of the budget.
func (q *Query) NewMemory() *Memory { return &Memory{query: q} }

// Grow takes more bytes, and fails with 53200 if the query is then over its budget.
func (m *Memory) Grow(bytes int64) error {
	q := m.query
	m.held += bytes
	total := q.memory.Add(bytes)
	for peak := q.peakMemory.Load(); total > peak && !q.peakMemory.CompareAndSwap(peak, total); {
		peak = q.peakMemory.Load()
	}
	if q.MemoryLimit > 0 && total > q.MemoryLimit {
		return sqlerr.New(sqlerr.OutOfMemory, "out of memory").
			WithDetail("The query needs more than its budget of %d kB.", q.MemoryLimit>>10).
			WithHint("Sort, group or join fewer rows, or raise the memory limit for queries.")
	}
	return nil
}

// Resize makes the share the given size.
func (m *Memory) Resize(bytes int64) error { return m.Grow(bytes - m.held) }

// Release gives everything back.
func (m *Memory) Release() {
	m.query.memory.Add(-m.held)
	m.held = 0
}

// Sizes that values are taken to have. An object does not tell its own.
const (
	wordBytes   = 8
	stringBytes = 16
	objectBytes = 80
)

// BatchBytes estimates the memory that a copy of a batch takes.
func BatchBytes(batch *vector.Batch) int64 { return columnBytes(batch.Cols, 0, batch.Len) }

func columnBytes(columns []*vector.Vector, from, to int) int64 {
	bytes := 0
	for _, v := range columns {
		switch {
		case len(v.Strings) > 0:
			for _, s := range v.Strings[from:to] {
				bytes += stringBytes + len(s)
			}
		case len(v.Objects) > 0:
			bytes += objectBytes * (to - from)
		default:
			bytes += wordBytes * (to - from)
		}
	}
	return int64(bytes)
}

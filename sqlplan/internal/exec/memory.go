package exec

import (
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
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
			WithHint("Sort, group or join fewer rows, or raise lacuna.query_memory.")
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

// Sizes in memory, less what each points to.
const (
	wordBytes     = 8
	stringBytes   = 16
	valueBytes    = 48
	jsonNodeBytes = 112
)

func objectBytes(object types.Object) int {
	var values []types.Value
	switch o := object.(type) {
	case *types.JSONValue:
		return jsonBytes(o)
	case *types.PrintedJSON:
		return valueBytes + o.Len()
	case *types.Array:
		values = o.Values
	case *types.Tuple:
		values = o.Values
	}
	bytes := valueBytes
	for _, value := range values {
		if bytes += valueBytes + len(value.Str()); value.Rep() == types.RepObject {
			bytes += objectBytes(value.Object())
		}
	}
	return bytes
}

func jsonBytes(value *types.JSONValue) int {
	bytes := jsonNodeBytes + len(value.Text)
	for _, item := range value.Items {
		bytes += jsonBytes(item)
	}
	for _, member := range value.Members {
		bytes += stringBytes + len(member.Key) + jsonBytes(member.Value)
	}
	return bytes
}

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
			for row := from; row < to; row++ {
				if bytes += stringBytes; !v.IsNull(row) {
					bytes += objectBytes(v.Objects[row])
				}
			}
		default:
			bytes += wordBytes * (to - from)
		}
	}
	return int64(bytes)
}

package exec

import (
	"lacuna/internal/memory"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Memory is what one operator holds of its query's account.
type Memory = memory.Holder

// NewMemory returns a holder with nothing in it.
func (q *Query) NewMemory() *Memory { return q.Env.Memory.NewHolder() }

// Sizes in memory, less what each points to.
const (
	wordBytes  = 8
	valueBytes = types.ValueBytes
)

// BatchBytes estimates the memory that a copy of a batch takes.
func BatchBytes(batch *vector.Batch) int64 { return batch.Bytes(0, batch.Len) }

package engine

import "lacuna/internal/sqlerr"

// bytesPerUnweighedRow spaces the counts of memory, which take time in proportion to it.
const bytesPerUnweighedRow = 128

// OutOfMemory is the error for state that has outgrown a limit, in bytes.
func OutOfMemory(limit int64) error {
	return sqlerr.New(sqlerr.OutOfMemory, "out of memory").
		WithDetail("The query's state needs more than its budget of %d kB.", limit>>10).
		WithHint("Shorten its windows, or raise lacuna.query_memory and create it or subscribe to it again.")
}

// weigh is told of rows that may have made the state grow, and fails if that is now too large.
func (e *Engine) weigh(rows int) error {
	if e.unweighed -= int64(rows); e.unweighed > 0 {
		return nil
	}
	bytes := e.bytes()
	if bytes > e.options.MemoryLimit {
		return OutOfMemory(e.options.MemoryLimit)
	}
	e.unweighed = bytes / bytesPerUnweighedRow
	return nil
}

func (e *Engine) bytes() int64 {
	total := e.answer.Bytes()
	for _, in := range e.inputs {
		if in.store != nil {
			total += in.store.Bytes()
		}
		if in.last != nil {
			total += in.last.bytes()
		}
	}
	for i := range e.trails {
		total += e.trails[i].Bytes()
	}
	for _, x := range e.edges {
		if x.order != nil {
			total += x.order.Bytes()
		}
	}
	return total
}

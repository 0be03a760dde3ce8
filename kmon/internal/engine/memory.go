package engine

import (
	"errors"

	"lacuna/internal/memory"
	"lacuna/internal/sqlerr"
)

// bytesPerUnweighedRow spaces the counts of memory, which take time in proportion to it.
const bytesPerUnweighedRow = 128

// Hold resizes a holder of a query's state, with an error that says what to do about a query of this kind.
func Hold(account *memory.Account, holder *memory.Holder, bytes int64) error {
	err := holder.Resize(bytes)
	if !errors.Is(err, memory.ErrOverLimit) {
		return err
	}
	return sqlerr.From(err).WithDetail("The query's state needs more than its budget of %d kB.", account.Limit()>>10).
		WithHint("Shorten its windows, or raise lacuna.query_memory and create it or subscribe to it again.")
}

// weigh is told of rows that may have made the state grow, and fails if that is now too large.
func (e *Engine) weigh(rows int) error {
	if e.unweighed -= int64(rows); e.unweighed > 0 {
		return nil
	}
	bytes := e.bytes()
	e.unweighed = bytes / bytesPerUnweighedRow
	return Hold(e.options.Scope.Env.Memory, e.state, bytes)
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

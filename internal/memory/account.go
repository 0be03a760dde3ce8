package memory

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"lacuna/internal/sqlerr"
)

// leastShare keeps what spills from writing files of a few rows, however great the pressure.
const leastShare = 4 << 20

// ErrOverLimit is in the error of an account that would pass its own limit, rather than the server's.
var ErrOverLimit = errors.New("out of memory")

// Account is the memory of one statement, cursor, request or the like. It is safe for concurrent use.
// A nil account counts nothing and refuses nothing.
type Account struct {
	budget *Budget
	ctx    context.Context
	limit  int64
	// number orders accounts by age.
	number int64
	// clears counts the calls of Clear.
	clears atomic.Int64

	// The budget's mutex guards these.
	class      Class
	held, peak int64
	closed     bool
}

// Open returns an empty account that may hold up to limit bytes, or for 0 all that its class may.
// The end of ctx ends any wait for memory.
func (b *Budget) Open(ctx context.Context, class Class, limit int64) *Account {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.opened++
	return &Account{budget: b, ctx: ctx, limit: cmp.Or(limit, math.MaxInt64/4), number: b.opened, class: class}
}

// Aside opens an account with the same limit, for a part of the work that ends sooner. It never waits, since it could be waiting for a.
func (a *Account) Aside() *Account {
	if a == nil {
		return nil
	}
	return a.budget.Open(a.ctx, Fragments, a.limit)
}

// Close gives back all that the account's holders have. What they do afterwards is not counted.
func (a *Account) Close() {
	if a == nil {
		return
	}
	defer a.lock()()
	a.add(-a.held)
	a.closed = true
}

// Clear gives back all that the account's holders have, as when work starts again and they may have been
// dropped. One that is still in use counts again when it next changes. No holder may be changing meanwhile.
func (a *Account) Clear() {
	if a == nil {
		return
	}
	defer a.lock()()
	a.add(-a.held)
	a.clears.Add(1)
}

// lock takes the budget's mutex. The function that it returns serves the queue and unlocks.
func (a *Account) lock() func() {
	a.budget.mu.Lock()
	return a.budget.unlock
}

func (b *Budget) unlock() {
	b.serve()
	b.mu.Unlock()
}

// MoveTo puts the account in another class. It fails with 53200, and changes nothing, if that class has no room.
func (a *Account) MoveTo(class Class) error {
	defer a.lock()()
	b, held := a.budget, a.held
	if class != a.class && class != Statements && b.used[class]+held > b.Limit(class) {
		return b.exhausted(class)
	}
	a.add(-held)
	a.class = class
	a.add(held)
	return nil
}

// Limit returns the limit that the account was opened with.
func (a *Account) Limit() int64 {
	if a == nil {
		return math.MaxInt64 / 4
	}
	return a.limit
}

// Peak returns the most bytes that the account has held at once.
func (a *Account) Peak() int64 {
	if a == nil {
		return 0
	}
	defer a.lock()()
	return a.peak
}

// Share returns how much the account should hold now if it has the choice, as one that can spill does.
// It is under the limit, to leave room for what cannot spill, and it shrinks as others need memory.
func (a *Account) Share() int64 {
	if a == nil {
		return a.Limit()
	}
	defer a.lock()()
	return a.share()
}

func (a *Account) share() int64 {
	b := a.budget
	// Those that came earlier may never give anything back, so each takes a small part of what is left.
	fair := (b.Limit(a.class) - b.used[a.class] + a.held) / 16
	if a.class == Statements {
		rivals := b.holders
		if a.inPool(0) == 0 {
			rivals++
		}
		fair = b.poolSize() / 2 * 3 / 4 / int64(rivals)
	}
	return min(a.limit/4*3, max(fair, leastShare))
}

// add changes what the account holds, with no check.
func (a *Account) add(bytes int64) {
	if a.closed {
		return
	}
	b, before, after := a.budget, a.inPool(0), a.inPool(bytes)
	b.pooled += after - before
	b.holders += cmp.Compare(after, 0) - cmp.Compare(before, 0)
	b.used[a.class] += bytes
	a.held += bytes
	a.peak = max(a.peak, a.held)
}

// competes reports whether growing would draw on the pool.
func (a *Account) competes(bytes int64) bool { return !a.closed && a.inPool(bytes) > 0 }

// refusal returns the error for growth that no wait would make room for.
func (a *Account) refusal(bytes int64) error {
	switch b := a.budget; {
	case a.held+bytes > a.limit:
		err := sqlerr.New(sqlerr.OutOfMemory, "%w", ErrOverLimit).WithDetail("The query needs more than its budget of %d kB.", a.limit>>10)
		return err.WithHint("Sort, group or join fewer rows, or raise lacuna.query_memory.")
	case a.class == Statements && a.inPool(bytes) > b.poolSize(), a.class != Statements && b.used[a.class]+bytes > b.Limit(a.class):
		return b.exhausted(a.class)
	}
	return nil
}

func (b *Budget) exhausted(class Class) error {
	limit := b.Limit(class)
	if class == Statements {
		limit = b.poolSize()
	}
	return sqlerr.New(sqlerr.OutOfMemory, "out of memory").
		WithDetail("The server has %d MB for %s, and that is not enough.", limit>>20, classes[class].holders).
		WithHint("Do less at once, or start the server with a greater --memory.")
}

// free reports whether the account can grow at once, without passing anyone in the queue.
func (a *Account) free(bytes int64) bool {
	b := a.budget
	if a.class != Statements {
		return a.held+bytes <= a.limit && b.used[a.class]+bytes <= b.Limit(a.class)
	}
	return a.held+bytes <= a.limit && (!a.competes(bytes) || (len(b.queue) == 0 || a == b.leader) && b.fits(a, bytes))
}

// take gets bytes, after a wait if need be, and spare ones too if they are free. It returns how many it got.
func (a *Account) take(bytes, spare int64) (int64, error) {
	b := a.budget
	b.mu.Lock()
	if a.free(bytes + spare) {
		a.add(bytes + spare)
		b.unlock()
		return bytes + spare, nil
	}
	if err := a.refusal(bytes); err != nil {
		b.unlock()
		return 0, err
	}
	w := b.enqueue(a, bytes)
	b.unlock()
	select {
	case err := <-w.answer:
		return bytes, err
	case <-a.ctx.Done():
	}
	defer a.lock()()
	at := slices.Index(b.queue, w)
	if at < 0 {
		return bytes, <-w.answer
	}
	b.queue = slices.Delete(b.queue, at, at+1)
	return 0, sqlerr.From(context.Cause(a.ctx))
}

// offer gets bytes if they are free and within the share. It also returns the share.
func (a *Account) offer(bytes int64) (taken bool, share int64) {
	defer a.lock()()
	if a.held+bytes > a.limit/8*7 {
		return false, 0 // the rest is for what cannot spill
	}
	share = a.share()
	if taken = a.held+bytes <= share && a.free(bytes); taken {
		a.add(bytes)
	}
	return taken, share
}

func (a *Account) change(bytes int64) {
	defer a.lock()()
	a.add(bytes)
}

package memory

import (
	"slices"
)

// pool is the memory that running statements compete for.
//
// If statements just waited whenever the pool was full, each could hold a part and wait for the others
// for ever. So all statements but one share only half of it. The oldest that does not fit there becomes
// the leader, and alone may use the rest. A leader that needs no more than half the pool thus never
// waits, and when it ends the next in the queue leads. One that needs more waits while any other is
// still running, and is refused once all that hold memory are waiting for it.
type pool struct {
	// pooled is what statements hold beyond their allowances, and holders is how many of them do.
	pooled  int64
	holders int
	leader  *Account
	// queue has the oldest statement first.
	queue []*waiter
}

type waiter struct {
	account *Account
	bytes   int64
	// answer gets nil once the bytes are the account's.
	answer chan error
}

// poolSize is what the other classes leave.
func (b *Budget) poolSize() int64 {
	others := b.used[Cursors] + b.used[Requests] + b.used[Fragments] + b.used[Continuous] + b.used[Cache] + max(b.used[Writes]+b.used[Heads], b.part(reservePercent))
	return max(b.part(countedPercent)-others, b.part(leastPercent))
}

// inPool returns how much of the pool an account would take if it held more bytes.
func (a *Account) inPool(more int64) int64 {
	if a == nil || a.class != Statements {
		return 0
	}
	return max(0, a.held+more-a.budget.allowance)
}

// fits reports whether there is room for a statement to grow, whoever else is waiting.
func (b *Budget) fits(a *Account, bytes int64) bool {
	after, size := b.pooled+a.inPool(bytes)-a.inPool(0), b.poolSize()
	return after <= size && (a == b.leader || after-b.leader.inPool(0) <= size/2)
}

func (b *Budget) enqueue(a *Account, bytes int64) *waiter {
	w := &waiter{a, bytes, make(chan error, 1)}
	at := len(b.queue)
	for at > 0 && b.queue[at-1].account.number > a.number {
		at--
	}
	b.queue = slices.Insert(b.queue, at, w)
	return w
}

// serve answers those in the queue whose turn it is. Every change to an account is followed by it.
func (b *Budget) serve() {
	for {
		if b.leader.inPool(0) == 0 || b.pooled <= b.poolSize()/2 {
			b.leader = nil
		}
		if len(b.queue) == 0 {
			return
		}
		at := max(0, slices.IndexFunc(b.queue, func(w *waiter) bool { return w.account == b.leader || !w.account.competes(w.bytes) }))
		w := b.queue[at]
		a := w.account
		if b.leader == nil && a.competes(w.bytes) && !b.fits(a, w.bytes) {
			b.leader = a
		}
		err := a.refusal(w.bytes)
		switch {
		case err != nil:
		case !a.competes(w.bytes) || b.fits(a, w.bytes):
			a.add(w.bytes)
		case a == b.leader && !b.anyRunning():
			err = b.exhausted(Statements)
		default:
			return
		}
		b.queue = slices.Delete(b.queue, at, at+1)
		w.answer <- err
	}
}

// anyRunning reports whether some statement holds a part of the pool and is not waiting.
func (b *Budget) anyRunning() bool {
	running := b.holders
	for i, w := range b.queue {
		if w.account.inPool(0) > 0 && (i == 0 || b.queue[i-1].account != w.account) {
			running--
		}
	}
	return running > 0
}

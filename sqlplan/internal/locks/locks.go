// Package locks makes the second writer of a row wait for the first.
//
// No write is safe because of it: the archive fails a commit that would lose an update, whoever
// holds what. Locks are there so that it seldom has to, and so that FOR UPDATE excludes others.
//
// Invariants:
//   - No two owners hold overlapping locks in modes that conflict.
//   - Owners never wait in a cycle. One can close only when an owner begins to wait, and that owner is refused.
package locks

import (
	"errors"
	"math"
	"slices"
	"sync"

	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// Mode is a lock's strength, as PostgreSQL has them for rows.
type Mode uint8

// The modes, from the weakest.
const (
	KeyShare Mode = iota + 1
	Share
	NoKeyUpdate
	Update
)

// conflicts is false for 0, which stands for no lock.
func (m Mode) conflicts(other Mode) bool { return m+other > Update }

// Item is a table's row by its id, a reading by its time and a hash, or a key by a hash.
type Item struct {
	At   int64
	Hash uint64
}

// MostItems bounds an owner's memory. Past it, each call of Lock takes one range.
const MostItems = 100_000

// ErrBusy is the result of asking without a Waiter for a lock that is taken.
var ErrBusy = errors.New("the lock is taken")

// Waiter waits until granted is closed, or gives up with an error.
type Waiter func(granted <-chan struct{}) error

// lock is on one item, or if ranged on all those from item.At through last.
type lock struct {
	object catalog.ID
	mode   Mode
	ranged bool
	item   Item
	last   int64
}

func (l lock) covers(at int64) bool { return l.item.At <= at && at <= l.last }

// holding is what an owner has of one relation or index.
type holding struct {
	owner  *Owner
	items  map[Item]Mode
	ranges []lock
}

func (h *holding) blocks(l lock) bool {
	if !l.ranged && h.items[l.item].conflicts(l.mode) {
		return true
	} else if l.ranged {
		for item, mode := range h.items {
			if l.covers(item.At) && mode.conflicts(l.mode) {
				return true
			}
		}
	}
	return slices.ContainsFunc(h.ranges, func(held lock) bool {
		return held.mode.conflicts(l.mode) && (held.covers(l.item.At) || l.covers(held.item.At))
	})
}

// Table has the locks of one process. The zero value is ready for use.
type Table struct {
	mu       sync.Mutex // guards all here, and all in its owners
	holdings map[catalog.ID][]*holding
	// queue has the owners that wait, the first to come first.
	queue []*Owner
}

// Owner is a session. Any goroutine may call Blockers and IsTaken, and one at a time the rest.
type Owner struct {
	table *Table
	id    int32
	// grants lists what it has taken, in order, each with the mode that it had of the item before.
	grants []lock
	// granted is nil unless it is waiting, for wanted.
	granted chan struct{}
	wanted  lock
}

// NewOwner returns an owner that holds nothing.
func (t *Table) NewOwner(id int32) *Owner { return &Owner{table: t, id: id} }

// IsFull reports whether Lock now takes ranges.
func (o *Owner) IsFull() bool { return o.Mark() >= MostItems }

// Lock takes items of a relation or an index, in order.
func (o *Owner) Lock(object catalog.ID, items []Item, mode Mode, wait Waiter) error {
	o.table.mu.Lock()
	defer o.table.mu.Unlock()
	for i, item := range items {
		l := lock{object: object, mode: mode, item: item, last: item.At}
		if l.ranged = len(o.grants) >= MostItems; l.ranged {
			items = items[i:]
			for _, item := range items {
				l.item.At, l.last = min(l.item.At, item.At), max(l.last, item.At)
			}
		}
		if err := o.acquire(l, wait); err != nil || l.ranged {
			return err
		}
	}
	return nil
}

// LockAll takes every item of a relation.
func (o *Owner) LockAll(relation catalog.ID, wait Waiter) error {
	o.table.mu.Lock()
	defer o.table.mu.Unlock()
	return o.acquire(lock{object: relation, mode: Update, ranged: true, item: Item{At: math.MinInt64}, last: math.MaxInt64}, wait)
}

// IsTaken reports whether Lock would have to wait for an item.
func (o *Owner) IsTaken(object catalog.ID, item Item, mode Mode) bool {
	o.table.mu.Lock()
	defer o.table.mu.Unlock()
	return o.blockersOf(lock{object: object, mode: mode, item: item, last: item.At}) != nil
}

// Blockers returns the ids of the owners that it is waiting for.
func (o *Owner) Blockers() (ids []int32) {
	o.table.mu.Lock()
	defer o.table.mu.Unlock()
	if o.granted != nil {
		for _, other := range o.blockersOf(o.wanted) {
			ids = append(ids, other.id)
		}
	}
	return ids
}

func (o *Owner) blockersOf(l lock) (blockers []*Owner) {
	for _, h := range o.table.holdings[l.object] {
		if h.owner != o && h.blocks(l) {
			blockers = append(blockers, h.owner)
		}
	}
	return blockers
}

// acquire lets go of mu while it waits.
func (o *Owner) acquire(l lock, wait Waiter) error {
	switch blockers := o.blockersOf(l); {
	case blockers == nil:
		o.take(l)
		return nil
	case wait == nil:
		return ErrBusy
	case o.isAwaitedBy(blockers, map[*Owner]bool{}):
		return sqlerr.New(sqlerr.DeadlockDetected, "deadlock detected").
			WithDetail("Process %d would wait for a transaction that is waiting for it.", o.id).WithHint("The transaction might succeed if retried.")
	}
	t, granted := o.table, make(chan struct{})
	o.wanted, o.granted, t.queue = l, granted, append(t.queue, o)
	t.mu.Unlock()
	defer func() {
		t.mu.Lock()
		o.granted, t.queue = nil, slices.DeleteFunc(t.queue, func(other *Owner) bool { return other == o })
	}()
	return wait(granted)
}

// isAwaitedBy reports whether one of some owners waits for o, itself or through others.
func (o *Owner) isAwaitedBy(owners []*Owner, seen map[*Owner]bool) bool {
	return slices.ContainsFunc(owners, func(other *Owner) bool {
		if other == o || other.granted == nil || seen[other] {
			return other == o
		}
		seen[other] = true
		return o.isAwaitedBy(other.blockersOf(other.wanted), seen)
	})
}

func (o *Owner) holdingOf(object catalog.ID) *holding {
	t := o.table
	for _, h := range t.holdings[object] {
		if h.owner == o {
			return h
		}
	}
	if t.holdings == nil {
		t.holdings = map[catalog.ID][]*holding{}
	}
	h := &holding{owner: o, items: map[Item]Mode{}}
	t.holdings[object] = append(t.holdings[object], h)
	return h
}

func (o *Owner) take(l lock) {
	h := o.holdingOf(l.object)
	if l.ranged {
		h.ranges, o.grants = append(h.ranges, l), append(o.grants, l)
	} else if before := h.items[l.item]; before < l.mode {
		h.items[l.item], l.mode = l.mode, before
		o.grants = append(o.grants, l)
	}
}

// Mark returns a place for ReleaseTo. At 0 the owner held nothing.
func (o *Owner) Mark() int {
	o.table.mu.Lock()
	defer o.table.mu.Unlock()
	return len(o.grants)
}

// ReleaseTo gives up what was taken after a mark, and hands it to those who wait.
func (o *Owner) ReleaseTo(mark int) {
	t := o.table
	t.mu.Lock()
	defer t.mu.Unlock()
	if mark >= len(o.grants) {
		return
	}
	for _, l := range slices.Backward(o.grants[mark:]) {
		h := o.holdingOf(l.object)
		if l.ranged {
			h.ranges = h.ranges[:len(h.ranges)-1]
		} else if h.items[l.item] = l.mode; l.mode == 0 {
			delete(h.items, l.item)
		}
		if len(h.items)+len(h.ranges) > 0 {
			continue
		}
		if t.holdings[l.object] = slices.DeleteFunc(t.holdings[l.object], func(other *holding) bool { return other == h }); len(t.holdings[l.object]) == 0 {
			delete(t.holdings, l.object)
		}
	}
	if o.grants = o.grants[:mark]; mark == 0 {
		o.grants = nil
	}
	for _, waiter := range t.queue {
		if waiter.granted != nil && waiter.blockersOf(waiter.wanted) == nil {
			waiter.take(waiter.wanted)
			close(waiter.granted)
			waiter.granted = nil
		}
	}
}

package archive

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"lacuna/archive/internal/block"
	"lacuna/internal/sqlerr"
)

// A node holds two kinds of immutable value for others: pins, which are states to read, and
// steps, which are write sets. The caller has a handle on each. Every second it lists the handles
// that its garbage collector has not found unused, so no lost message and no forgotten release
// can leak one.
const (
	keepInterval = time.Second
	// forgetAfter is how long a caller may be silent.
	forgetAfter = time.Minute
)

// handle names a value that an instance holds.
type handle struct {
	instance string
	id       uint64
}

// borrowed is the handles that this node has.
type borrowed struct {
	mu   sync.Mutex
	last uint64
	ids  map[string]map[uint64]bool
}

func (b *borrowed) newHandle(instance string) *handle {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.last++; b.ids[instance] == nil {
		b.ids = with(b.ids, instance, map[uint64]bool{})
	}
	h := &handle{instance, b.last}
	b.ids[instance][h.id] = true
	runtime.AddCleanup(h, b.forget, *h)
	return h
}

func (b *borrowed) forget(h handle) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.ids[h.instance], h.id)
}

// lists returns, for each instance, the last id given out and then those in use.
func (b *borrowed) lists() map[string][]int {
	b.mu.Lock()
	defer b.mu.Unlock()
	lists := map[string][]int{}
	for instance, ids := range b.ids {
		lists[instance] = []int{int(b.last)}
		for id := range ids {
			lists[instance] = append(lists[instance], int(id))
		}
		if len(ids) == 0 {
			delete(b.ids, instance)
		}
	}
	return lists
}

func (m *member) keepHandles() {
	for {
		select {
		case <-m.ctx.Done():
			return
		case <-time.After(keepInterval):
		}
		lists := m.borrowed.lists()
		ctx, cancel := context.WithTimeout(m.ctx, patience)
		// Whoever doesn't hear this is told again, or else forgets us.
		inParallel(m.archive, slices.Collect(maps.Keys(lists)), func(_ int, instance string) error {
			return m.call(ctx, instance, &message{op: opKeep, body: appendList(nil, lists[instance])}, ignoreReply)
		})
		cancel()
		m.lent.forgetSilent()
	}
}

// lent is what this node holds for others, and for itself.
type lent struct {
	mu       sync.Mutex
	accounts map[string]*account
}

type account struct {
	// version tells it from the caller's earlier accounts, which were forgotten.
	version version
	// silent counts the rounds since the caller was heard, since this node may have been frozen too.
	silent int
	loans  map[uint64]loan
}

// loan is a pin or a step.
type loan struct {
	pin  *pin
	step *step
}

// accountOf needs mu.
func (l *lent) accountOf(caller string) *account {
	if l.accounts[caller] == nil {
		l.accounts = with(l.accounts, caller, &account{version: newVersion(), loans: map[uint64]loan{}})
	}
	l.accounts[caller].silent = 0
	return l.accounts[caller]
}

// put holds the value that a request makes, and returns the version of the caller's account.
func (l *lent) put(request *message, value loan) version {
	l.mu.Lock()
	defer l.mu.Unlock()
	account := l.accountOf(request.caller)
	account.loans[request.makes] = value
	return account.version
}

func (l *lent) get(caller string, id uint64, remove bool) loan {
	l.mu.Lock()
	defer l.mu.Unlock()
	account := l.accountOf(caller)
	if remove {
		defer delete(account.loans, id)
	}
	return account.loans[id]
}

func (l *lent) keep(request *message) error {
	in := block.Input{Data: request.body}
	ids := readList(&in)
	if len(ids) == 0 {
		return block.ErrMalformed
	}
	last, kept := uint64(ids[0]), ids[1:]
	slices.Sort(kept)
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.accountOf(request.caller).loans, func(id uint64, _ loan) bool {
		_, used := slices.BinarySearch(kept, int(id))
		return !used && id <= last
	})
	return nil
}

func (l *lent) forgetSilent() {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.accounts, func(_ string, a *account) bool {
		a.silent++
		return a.silent > int(forgetAfter/keepInterval)
	})
}

func (m *member) forgotten() error {
	return sqlerr.New(sqlerr.SystemError, "node %q has given up this transaction, having heard nothing of it for too long", m.Node)
}

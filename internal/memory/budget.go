// Package memory divides a server's memory among all that it does.
//
// There is one Budget. Each statement, cursor, request and the like opens an Account in it, and
// each of its parts that keeps data counts the bytes in a Holder. The counts are estimates of live
// data, so they are kept well under the budget: the rest is room for the garbage collector.
//
// Statements get what the other classes leave, and only statements wait. Any other class has a limit
// of its own and never looks at the rest, which is why no query can make a write fail.
package memory

import (
	"cmp"
	"math"
	"sync"
)

// Class is a kind of work, with its own part of the budget.
type Class uint8

// The classes.
const (
	// Statements are running, and so will give their memory back by themselves.
	Statements Class = iota
	// Cursors hold memory for as long as a client likes: cursors, suspended portals and subscriptions.
	Cursors
	// Requests are the texts of queries, as HTTP bodies and as syntax.
	Requests
	// Fragments are parts of queries that run by themselves, as for another node. If they waited, two nodes could wait for each other.
	Fragments
	// Continuous is the state of continuous queries.
	Continuous
	// Writes are request bodies and uncommitted rows.
	Writes
	// Heads are readings that are not yet sealed into blocks.
	Heads
	// Cache is the archive's cache of blocks.
	Cache
	// Classes is how many there are.
	Classes
)

// classes gives each class its name and the most that it may hold, in hundredths of the budget.
var classes = [Classes]struct {
	name, holders string
	percent       int64
}{
	Statements: {"statements", "statements", countedPercent - reservePercent},
	Cursors:    {"cursors", "cursors and subscriptions", 25},
	Requests:   {"requests", "the texts of queries", 15},
	Fragments:  {"fragments", "parts of queries", 25},
	Continuous: {"continuous", "continuous queries", 25},
	Writes:     {"writes", "writes in progress", 40},
	Heads:      {"heads", "unsealed readings", 15},
	Cache:      {"cache", "cached blocks", 10},
}

const (
	// countedPercent is what all classes together should stay under.
	countedPercent = 65
	// reservePercent is kept from statements even while nothing is being written.
	reservePercent = 15
	// leastPercent is left to statements however much the other classes hold.
	leastPercent = 10
)

func (c Class) String() string { return classes[c].name }

// Budget is a server's memory. It is safe for concurrent use.
type Budget struct {
	size int64
	// allowance is what a statement may hold outside the pool, so that a small one never waits.
	allowance int64

	mu     sync.Mutex // guards the fields below, and those of every account
	used   [Classes]int64
	opened int64
	pool
}

// New returns a budget of the given bytes, or one with no limit for 0.
func New(size int64) *Budget {
	return &Budget{size: cmp.Or(size, math.MaxInt64/1024), allowance: max(size/4096, 256<<10)}
}

// Size returns the whole budget, in bytes.
func (b *Budget) Size() int64 { return b.size }

// Limit returns the most that a class may hold, in bytes.
func (b *Budget) Limit(class Class) int64 { return b.part(classes[class].percent) }

func (b *Budget) part(percent int64) int64 { return b.size * percent / 100 }

// Usage is the state of a budget at one moment.
type Usage struct {
	Bytes [Classes]int64
	// Waiting is how many statements are queued for memory.
	Waiting int
}

// Usage returns what is held now.
func (b *Budget) Usage() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	usage := Usage{Bytes: b.used}
	for i, w := range b.queue {
		if i == 0 || b.queue[i-1].account != w.account {
			usage.Waiting++
		}
	}
	return usage
}

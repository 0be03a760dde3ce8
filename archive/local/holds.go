package local

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
)

// A block that has left the manifest may still be read through an earlier state or an open write set.
// So each reader takes a counted Hold on what it reads, and a sweep deletes only the blocks that
// no hold reaches. Counting per block would cost each commit a walk over every run.
//
// A hold on anything but the latest state must be taken while another hold still covers it.

// Holds lists the holds that have not been released.
type Holds struct {
	latest *atomic.Pointer[mvcc.State]
	// mu guards the list, and the roots of each hold.
	mu     sync.Mutex
	newest *Hold
}

// Hold keeps the blocks of some states and write sets on disk.
type Hold struct {
	Roots
	refs         atomic.Int32
	list         *Holds
	older, newer *Hold
}

// Roots is what a hold covers. Any part may be missing.
type Roots struct {
	// State is what is read. Earlier is a state that it is compared with.
	State, Earlier *mvcc.State
	Writes         trie.Map[mvcc.Change]
	// spilled is the rows of a write that is under way.
	spilled []*mvcc.Content
}

// Latest holds what is committed.
func (l *Holds) Latest() *Hold {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.add(Roots{State: l.latest.Load()})
}

// New holds what another hold covers now.
func (l *Holds) New(roots Roots) *Hold {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.add(roots)
}

func (l *Holds) add(roots Roots) *Hold {
	h := &Hold{Roots: roots, list: l, older: l.newest}
	if h.refs.Store(1); h.older != nil {
		h.older.newer = h
	}
	l.newest = h
	return h
}

// Count returns the number of holds.
func (l *Holds) Count() int { return len(l.roots()) }

// roots lists what is held, newest first.
func (l *Holds) roots() (all []Roots) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for h := l.newest; h != nil; h = h.older {
		all = append(all, h.Roots)
	}
	return all
}

// Retain adds a reference.
func (h *Hold) Retain() { h.refs.Add(1) }

// Release drops a reference. It does nothing to nil.
func (h *Hold) Release() {
	if h == nil || h.refs.Add(-1) != 0 {
		return
	}
	h.list.mu.Lock()
	defer h.list.mu.Unlock()
	if h.older != nil {
		h.older.newer = h.newer
	}
	if h.newer != nil {
		h.newer.older = h.older
	} else {
		h.list.newest = h.older
	}
	h.older, h.newer = nil, nil
}

// move changes what a transaction's hold covers, with no moment at which a sweep could miss both the old and the new.
func (h *Hold) move(change func(*Roots)) {
	h.list.mu.Lock()
	defer h.list.mu.Unlock()
	change(&h.Roots)
}

// sweep deletes the blocks that are outside the manifest and under no hold, and returns how many there were.
func (s *Storage) sweep() (int, error) {
	s.commitMu.Lock()
	allLive := s.store.Blocks() == len(s.manifest.blocks)
	s.commitMu.Unlock()
	if allLive {
		return 0, nil
	}
	// The blocks are listed first, and between seals, so that a later one is not mistaken for unused.
	s.sealMu.Lock()
	unused := s.store.BlockIDs()
	m := marker{unused, map[uint32]*mvcc.Content{}}
	s.commitMu.Lock()
	maps.DeleteFunc(unused, func(id int64, _ bool) bool { return s.manifest.blocks[id] != nil })
	for id, h := range s.heads {
		m.visited[uint32(id)] = h.sealed
	}
	held := append([]Roots{{State: s.Latest(), Earlier: s.lag.stored}}, s.Holds.roots()...)
	s.commitMu.Unlock()
	s.sealMu.Unlock()
	for i := 0; i < len(held) && len(unused) > 0; i++ {
		m.markRoots(held[i])
	}
	return len(unused), s.store.Sweep(slices.Collect(maps.Keys(unused)))
}

// marker takes out of unused the blocks that it is shown. It looks only at what a content does
// not share with the last one of that relation, which at first is the one in the manifest.
type marker struct {
	unused  map[int64]bool
	visited map[uint32]*mvcc.Content
}

func (m marker) markRoots(r Roots) {
	for _, state := range []*mvcc.State{r.State, r.Earlier} {
		for ; state != nil; state = state.Under {
			for _, c := range state.Contents.All() {
				m.mark(c)
			}
		}
	}
	for _, c := range r.Writes.All() {
		m.mark(c.Base)
		m.mark(c.Mine)
	}
	for _, c := range r.spilled {
		m.mark(c)
	}
}

func (m marker) mark(c *mvcc.Content) {
	if c == nil {
		return
	}
	id := uint32(c.Def.Relation.ID)
	for diff := range trie.Diff(m.visited[id].AllParts(), c.Parts) {
		series.DiffRuns(diff.Old.Series(), diff.New.Series(), func(run *series.Run, added bool) {
			if b := run.Place().Block; added && b != nil {
				delete(m.unused, b.ID)
			}
		})
	}
	m.visited[id] = c
}

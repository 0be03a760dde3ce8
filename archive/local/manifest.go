package local

import (
	"slices"
	"sync"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/store"
	"lacuna/internal/lists"
)

// manifest lists the blocks that have a part of the archive. It changes only under commitMu.
type manifest struct {
	mu     sync.RWMutex
	blocks map[int64]*liveBlock
}

func (m *manifest) get(id int64) *liveBlock {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.blocks[id]
}

func (m *manifest) set(l *liveBlock) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.blocks[l.block.ID] = l; l.spans == 0 {
		delete(m.blocks, l.block.ID)
	}
}

// liveBlock is what a block has that has not been replaced. Once in the manifest it never changes.
type liveBlock struct {
	block *store.Block
	// runs has a bit for each slot, set for the live runs outside pages.
	runs  []byte
	pages []placedRun
	// spans counts both, and used is their bytes.
	spans, used int
}

// placedRun is a run or a page, with its series and its place.
type placedRun struct {
	*series.Run
	part uint32
	at   series.Place
}

func (l *liveBlock) clone() *liveBlock {
	return &liveBlock{l.block, slices.Clone(l.runs), slices.Clone(l.pages), l.spans, l.used}
}

func (l *liveBlock) add(run placedRun) {
	if l.spans, l.used = l.spans+1, l.used+run.Length(); run.IsPage() {
		l.pages = append(l.pages, run)
		return
	}
	if l.runs == nil {
		l.runs = make([]byte, (l.block.Runs+7)/8)
	}
	l.runs[run.at.Slot/8] |= 1 << (run.at.Slot % 8)
}

func (l *liveBlock) remove(run placedRun) {
	if l.spans, l.used = l.spans-1, l.used-run.Length(); run.IsPage() {
		l.pages = slices.DeleteFunc(l.pages, func(p placedRun) bool { return p.Run == run.Run })
	} else if l.runs != nil {
		l.runs[run.at.Slot/8] &^= 1 << (run.at.Slot % 8)
	}
}

func (l *liveBlock) stored() (live store.Live) {
	if l.spans > len(l.pages) {
		live.Runs = l.runs
	}
	live.Pages = lists.Map(l.pages, func(p placedRun) block.Page { return p.Page(p.part, p.at) })
	return live
}

// list finds the block's live runs and pages in the content that they belong to. It reports false if it can't.
func (l *liveBlock) list(c *mvcc.Content) ([]placedRun, bool) {
	all, live := slices.Clone(l.pages), l.stored()
	if live.Runs == nil {
		return all, true
	}
	entries, err := l.block.Entries()
	for slot, entry := range entries {
		if !live.Has(slot) {
			continue
		}
		rows := c.Rows(entry.Series)
		span := rows.Search(entry.First)
		if span >= len(rows.Runs()) {
			return nil, false
		}
		run := placedRun{rows.Runs()[span], entry.Series, rows.Runs()[span].Place()}
		if run.at.Block != l.block || int(run.at.Slot) != slot {
			return nil, false
		}
		all = append(all, run)
	}
	return all, err == nil
}

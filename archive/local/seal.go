package local

import (
	"maps"
	"slices"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/store"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
)

// Sealing writes the runs that a relation, or a slice of it, has only in memory to blocks, makes the
// manifest list just the runs of its content, and empties its log, all in one SQLite transaction.
// A run's bytes move but never change, so every snapshot reads the same rows throughout.

// blockBytes trades the cost of fetching a block for one run against that of many blocks.
const blockBytes = 64 << 10

// liveBlock is a block in the manifest, and its runs by slot: nil for those replaced.
type liveBlock struct {
	block *store.Block
	runs  []ownedRun
}

type ownedRun struct {
	*series.Run
	part uint32
}

// spill moves a transaction's rows to blocks that are in no manifest until it commits.
func (t *Txn) spill(c mvcc.Change) (*mvcc.Content, error) {
	if err := t.archive.CheckSpace(c.Memory); err != nil && c.Adds {
		return nil, err
	}
	mine := mvcc.Folded(c.Base, c.Mine)
	t.hold.move(func(r *Roots) { r.spilled = append(r.spilled, mine) })
	return mine, t.archive.store.Write(func(tx *store.Tx) {
		w := blockWriter{tx: tx, def: mine.Def}
		for diff := range trie.Diff(c.Base.AllParts(), mine.Parts) {
			series.DiffRuns(diff.Old.Series(), diff.New.Series(), func(run *series.Run, added bool) {
				if added && run.Place().Block == nil {
					w.add(ownedRun{run, diff.Key}, diff.New.Rows)
				}
			})
		}
		w.finish()
	})
}

// seal makes the blocks hold next, which has no tails, or nothing if it is nil.
func (s *Storage) seal(tx *store.Tx, id catalog.ID, next *mvcc.Content) {
	w := blockWriter{tx: tx}
	if next != nil {
		w.def = next.Def
	}
	// The manifest itself changes only if the transaction commits.
	touched := map[int64]*liveBlock{}
	for diff := range trie.Diff(s.head(id).sealed.AllParts(), next.AllParts()) {
		if state := diff.New.State(); state != diff.Old.State() {
			tx.PutChannel(uint32(id), diff.Key, state.Encode())
		}
		series.DiffRuns(diff.Old.Series(), diff.New.Series(), func(run *series.Run, added bool) {
			switch place := run.Place(); {
			case place.Block == nil:
				w.add(ownedRun{run, diff.Key}, diff.New.Rows)
			case added:
				s.touch(touched, place.Block).runs[place.Slot] = ownedRun{run, diff.Key}
			default:
				s.touch(touched, place.Block).runs[place.Slot] = ownedRun{}
			}
		})
	}
	for _, blockID := range slices.Sorted(maps.Keys(touched)) {
		touched[blockID].compactIfSparse(&w, next)
	}
	for _, live := range append(w.finish(), slices.Collect(maps.Values(touched))...) {
		bitmap := live.bitmap()
		tx.SetLive(live.block, bitmap)
		tx.OnCommit(func() {
			if s.manifest[live.block.ID] = live; bitmap == nil {
				delete(s.manifest, live.block.ID)
			}
		})
	}
}

// touch returns the copy of a block's manifest entry that is being changed.
func (s *Storage) touch(touched map[int64]*liveBlock, b *store.Block) *liveBlock {
	if touched[b.ID] == nil {
		touched[b.ID] = &liveBlock{block: b, runs: make([]ownedRun, b.Runs)}
		if live := s.manifest[b.ID]; live != nil {
			copy(touched[b.ID].runs, live.runs)
		}
	}
	return touched[b.ID]
}

// compactIfSparse moves the runs out of a block that is less than half in use.
func (l *liveBlock) compactIfSparse(w *blockWriter, c *mvcc.Content) {
	used := 0
	for _, run := range l.runs {
		if run.Run != nil {
			used += int(run.Place().Length)
		}
	}
	if used == 0 || 2*used >= l.block.Size {
		return
	}
	if _, err := l.block.Data(); err != nil {
		return // a damaged block stays, for its readers to report
	}
	for _, run := range l.runs {
		if run.Run != nil {
			w.add(run, c.Rows(run.part))
		}
	}
	clear(l.runs)
}

// bitmap has a bit for each live run, or is nil if none is.
func (l *liveBlock) bitmap() (bits []byte) {
	for slot, run := range l.runs {
		if run.Run != nil {
			if bits == nil {
				bits = make([]byte, (len(l.runs)+7)/8)
			}
			bits[slot/8] |= 1 << (slot % 8)
		}
	}
	return bits
}

// blockWriter packs runs into blocks. The last run of a series is likely to be replaced
// by a longer one, so those go in blocks of their own, which then die whole.
type blockWriter struct {
	tx              *store.Tx
	def             *mvcc.Definition
	closed, growing blockBuilder
	written         []*liveBlock
}

type blockBuilder struct {
	runs    []ownedRun
	entries []block.Entry
	data    []byte
	notes   int
}

func (w *blockWriter) add(run ownedRun, of series.Series) {
	data, err := run.Data()
	w.tx.Fail(err)
	b := &w.closed
	if runs := of.Runs(); runs[len(runs)-1] == run.Run {
		b = &w.growing
	}
	b.runs, b.data, b.notes = append(b.runs, run), append(b.data, data...), b.notes+len(run.Notes)
	b.entries = append(b.entries, run.Entry(run.part))
	if len(b.data)+b.notes >= blockBytes {
		w.flush(b)
	}
}

func (w *blockWriter) flush(b *blockBuilder) {
	if len(b.runs) == 0 {
		return
	}
	live := &liveBlock{w.tx.PutBlock(uint32(w.def.Relation.ID), w.def.Relation.Name, b.entries, b.data), b.runs}
	places := placesOf(live.block, b.entries)
	w.tx.OnCommit(func() {
		for slot, run := range live.runs {
			run.Move(&places[slot])
		}
	})
	w.written = append(w.written, live)
	*b = blockBuilder{entries: b.entries[:0], data: b.data[:0]}
}

func (w *blockWriter) finish() []*liveBlock {
	w.flush(&w.closed)
	w.flush(&w.growing)
	return w.written
}

func placesOf(b *store.Block, entries []block.Entry) []series.Place {
	places := make([]series.Place, len(entries))
	offset := 0
	for slot, entry := range entries {
		places[slot] = series.Place{Block: b, Slot: int32(slot), Offset: int32(offset), Length: int32(entry.Length)}
		offset += entry.Length
	}
	return places
}

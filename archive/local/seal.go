package local

import (
	"cmp"
	"maps"
	"slices"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/group"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/store"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
)

// Sealing writes the runs that a relation, or a slice of it, has only in memory to blocks. Then, in one SQLite
// transaction, it makes the manifest list just the runs of its content, and empties its log.
// A run's bytes move but never change, so every snapshot reads the same rows throughout.

const (
	// blockBytes trades the cost of fetching a block for one run against that of many blocks.
	blockBytes = 64 << 10
	// Blocks of pages are larger, since a start pays for each and few queries read them.
	pageBlockBytes = 256 << 10
)

// spill moves a transaction's rows to blocks that are in no manifest until it commits.
func (t *Txn) spill(c mvcc.Change) (*mvcc.Content, error) {
	if err := t.archive.CheckSpace(c.Memory); err != nil && c.Adds {
		return nil, err
	}
	// The slices are compressed side by side, since the transaction waits for them.
	mine, all := c.Mine, c.Mine.Slices()
	folded := make([]*mvcc.Content, len(all))
	if err := cmp.Or(group.Parallel(&t.archive.Options.Log, all, func(i int, slice mvcc.Slice) error {
		folded[i] = c.Mine.Folded(c.Base, slice)
		return nil
	})...); err != nil {
		return nil, err
	}
	for i, slice := range all {
		mine = mine.WithSlice(slice, folded[i])
	}
	t.hold.move(func(r *Roots) { r.spilled = append(r.spilled, mine) })
	w := blockWriter{relation: mine.Def.Relation}
	for diff := range trie.Diff(c.Base.AllParts(), mine.Parts) {
		series.DiffRuns(diff.Old.Series(), diff.New.Series(), func(run *series.Run, added bool) {
			if added && run.Place().Block == nil {
				w.add(placedRun{Run: run, part: diff.Key}, diff.New.Rows)
			}
		})
	}
	return mine, t.archive.writeBlocks(w.blocks, func(b *newBlock) {
		for i, run := range b.runs {
			// A seal may have stored it meanwhile, and then the manifest says where it is.
			if run.Place().Block == nil {
				run.Move(&b.places[i])
			}
		}
	})
}

// prepareSeals does beforehand most of the work of the seals that a large commit makes, since others wait for those.
// It spills what the transaction still has in memory, and seals what others have written to those relations.
func (t *Txn) prepareSeals() error {
	for id, c := range t.Writes().Relations.All() {
		if c.Mine == nil || c.KeysOnly || max(c.Memory, c.Volume) <= t.archive.headLimit(c.Mine)/2 {
			continue
		}
		if err := t.archive.sealRelation(catalog.ID(id)); err != nil {
			return err
		}
		mine, err := t.spill(*c)
		if err != nil {
			return err
		}
		spilled := *c
		spilled.Mine, spilled.Memory, spilled.MustSeal = mine, 0, true
		if err := t.Record(catalog.ID(id), spilled, nil); err != nil {
			return err
		}
	}
	return nil
}

// writeBlocks stores blocks a few at a time, so that commits can come between. Stored runs before any other write.
func (s *Storage) writeBlocks(blocks []*newBlock, stored func(*newBlock)) error {
	for len(blocks) > 0 {
		err := s.store.Write(func(tx *store.Tx) {
			for bytes := 0; len(blocks) > 0 && bytes < writeBytes; blocks = blocks[1:] {
				b := blocks[0]
				b.write(tx)
				tx.OnCommit(func() { stored(b) })
				bytes += b.bytes
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// seal is the work of making the blocks hold another content of a relation. Nothing changes until it commits.
type seal struct {
	blockWriter
	id catalog.ID
	// content has no tails, and is nil if the relation is dropped.
	content *mvcc.Content
	// touched has the next entries of the manifest for blocks that exist.
	touched map[int64]*liveBlock
	// adopted are the runs that stay in such a block, and are new to the manifest.
	adopted []placedRun
	// channels has the groups of states that differ, by their first channel.
	channels map[uint32][]byte
}

// planSeal needs no lock, but its result is void if another seal of the relation commits first.
func (m *manifest) planSeal(id catalog.ID, sealed, next *mvcc.Content) *seal {
	p := &seal{id: id, content: next, touched: map[int64]*liveBlock{}, channels: map[uint32][]byte{}}
	if next != nil {
		p.relation = next.Def.Relation
	}
	for diff := range trie.Diff(sealed.AllParts(), next.AllParts()) {
		if diff.New.State() != diff.Old.State() {
			p.encodeChannels(diff.Key - diff.Key%store.GroupChannels)
		}
		series.DiffRuns(diff.Old.Series(), diff.New.Series(), func(span *series.Run, added bool) {
			switch run := (placedRun{span, diff.Key, span.Place()}); {
			case run.at.Block == nil:
				p.add(run, diff.New.Series())
			case added:
				p.touch(m, run.at.Block).add(run)
				p.adopted = append(p.adopted, run)
			default:
				p.touch(m, run.at.Block).remove(run)
			}
		})
	}
	for _, blockID := range slices.Sorted(maps.Keys(p.touched)) {
		p.compactIfSparse(p.touched[blockID])
	}
	return p
}

func (p *seal) encodeChannels(first uint32) {
	if _, done := p.channels[first]; !done {
		var states [store.GroupChannels][]byte
		for i := range states {
			states[i] = p.content.AllParts().Get(first + uint32(i)).State().Encode()
		}
		p.channels[first] = store.EncodeChannels(&states)
	}
}

// touch returns the copy of a block's manifest entry that is being changed.
func (p *seal) touch(m *manifest, b *store.Block) *liveBlock {
	if p.touched[b.ID] == nil {
		p.touched[b.ID] = &liveBlock{block: b}
		if live := m.get(b.ID); live != nil {
			p.touched[b.ID] = live.clone()
		}
	}
	return p.touched[b.ID]
}

// compactIfSparse moves the runs out of a block that is less than half in use.
func (p *seal) compactIfSparse(l *liveBlock) {
	if l.spans <= 0 || 2*l.used >= l.block.Size {
		return
	}
	// A damaged block stays, for its readers to report.
	if _, err := l.block.Data(); err != nil {
		return
	}
	if runs, ok := l.list(p.content); ok {
		for _, run := range runs {
			p.add(run, p.content.Rows(run.part))
		}
		*l = liveBlock{block: l.block}
	}
}

// commit writes what is not yet written of the seal.
func (p *seal) commit(tx *store.Tx, m *manifest) {
	for _, first := range slices.Sorted(maps.Keys(p.channels)) {
		tx.PutChannels(uint32(p.id), first, p.channels[first])
	}
	changed := slices.Collect(maps.Values(p.touched))
	for _, b := range p.blocks {
		if b.live == nil {
			b.write(tx)
		}
		changed = append(changed, b.live)
	}
	for _, live := range changed {
		tx.SetLive(live.block, live.stored())
	}
	tx.OnCommit(func() {
		// One that was cut from a page must no longer follow that.
		for _, run := range p.adopted {
			run.Move(new(run.at))
		}
		for _, b := range p.blocks {
			for i, run := range b.runs {
				run.Move(&b.places[i])
			}
		}
		for _, live := range changed {
			m.set(live)
		}
	})
}

// blockWriter shares runs out among new blocks. The last run of a series is likely to be replaced
// by a longer one, so those go in blocks of their own, which then die whole. So do pages.
type blockWriter struct {
	relation               *catalog.Relation
	closed, growing, paged *newBlock
	blocks                 []*newBlock
}

type newBlock struct {
	relation *catalog.Relation
	runs     []placedRun
	bytes    int
	// live and places are set once it is written.
	live   *liveBlock
	places []series.Place
}

func (w *blockWriter) add(run placedRun, of series.Series) {
	open, limit := &w.closed, blockBytes
	if runs := of.Runs(); run.IsPage() {
		open, limit = &w.paged, pageBlockBytes
	} else if len(runs) > 0 && runs[len(runs)-1] == run.Run {
		open = &w.growing
	}
	if *open == nil || (*open).bytes >= limit {
		*open = &newBlock{relation: w.relation}
		w.blocks = append(w.blocks, *open)
	}
	(*open).runs, (*open).bytes = append((*open).runs, run), (*open).bytes+run.Size()
}

func (b *newBlock) write(tx *store.Tx) {
	entries, data := make([]block.Entry, 0, len(b.runs)), make([]byte, 0, b.bytes)
	b.places = make([]series.Place, len(b.runs))
	for i, run := range b.runs {
		var err error
		b.places[i] = series.Place{Slot: int32(len(entries)), Offset: int32(len(data)), Length: int32(run.Length())}
		if entries, data, err = run.AppendTo(entries, data, run.part); err != nil {
			tx.Fail(err)
			b.live = &liveBlock{block: &store.Block{}}
			return
		}
	}
	b.live = &liveBlock{block: tx.PutBlock(uint32(b.relation.ID), b.relation.Name, entries, data, !b.runs[0].IsPage())}
	for i, run := range b.runs {
		b.places[i].Block = b.live.block
		b.live.add(placedRun{run.Run, run.part, b.places[i]})
	}
}

package local

import (
	"cmp"
	"slices"

	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/store"
	"lacuna/internal/catalog"
)

// Most seals are made in the background. The sealer takes a relation's latest content, encodes it and writes its
// blocks while commits go on, and holds commitMu only to change the manifest. What was committed meanwhile
// becomes the first record of the emptied log. A commit that must seal for itself makes that work void.

const (
	// maxHeads bounds all heads together, as a multiple of Options.HeadBytes.
	maxHeads = 4
	// stepWork is how much is sealed at once. A channel costs as much as channelWork bytes.
	stepWork, channelWork = 16 << 20, 2 << 10
	// packBytes bounds the pages that one step makes.
	packBytes = 8 << 20
	// writeBytes bounds the blocks of one SQLite transaction, which a commit may have to wait for.
	writeBytes = 2 << 20
)

// unsealed is a slice that has something to seal.
type unsealed struct {
	id    catalog.ID
	slice mvcc.Slice
	bytes int64
}

// backgroundSeal is a seal of some slices of a relation.
type backgroundSeal struct {
	*seal
	slices []mvcc.Slice
	// head is the relation's, and was so when the seal began.
	head *head
	was  head
	// bytes were in those slices of the head.
	bytes int64
	// from is the content that is sealed, and to the same rows as the blocks will have them.
	from, to *mvcc.Content
}

// keepUp seals what is due, and makes pages while nothing is.
func (s *Storage) keepUp(closing <-chan struct{}) error {
	if err := s.store.Failure(); err != nil {
		return err
	}
	if err := s.sealDue(false); err != nil {
		return err
	}
	return s.pack(closing)
}

// dueSlices returns all that have records, or else the largest, until each head and all heads together are within their limits.
// With those go the ones that keep too many void records in the log.
func (s *Storage) dueSlices(all bool) (due []unsealed) {
	pinning := map[store.LogKey]bool{}
	for _, key := range s.store.Pinning(s.Options.HeadBytes) {
		pinning[key] = true
	}
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	var total int64
	over := map[catalog.ID]int64{}
	for id, h := range s.heads {
		if total += h.bytes; h.bytes > s.Options.HeadBytes {
			over[id] = h.bytes - s.headLimit(s.Latest().Content(id))
		}
	}
	s.headMemory.Set(total)
	limit := maxHeads * s.Options.HeadBytes
	if total > limit {
		limit /= 2
	} else if !all && len(over)+len(pinning) == 0 {
		return nil
	}
	var candidates []unsealed
	for id, h := range s.heads {
		for slice, bytes := range h.slices {
			candidates = append(candidates, unsealed{id, slice, bytes})
		}
	}
	slices.SortFunc(candidates, func(a, b unsealed) int {
		return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.id, b.id), cmp.Compare(a.slice, b.slice))
	})
	for _, u := range candidates {
		if all || total > limit || over[u.id] > 0 || pinning[store.NewLogKey(uint32(u.id), uint32(u.slice))] {
			due, total, over[u.id] = append(due, u), total-u.bytes, over[u.id]-u.bytes
		}
	}
	return due
}

// sealDue seals what dueSlices returns. It also stores the sequences that have changed with no commit.
func (s *Storage) sealDue(all bool) (err error) {
	if all {
		err = s.storeLag()
	}
	for due, first := s.dueSlices(all), true; err == nil && (first || len(due) > 0); first = false {
		due, _, err = s.sealSome(due)
	}
	return err
}

// sealRelation seals all that a relation has in the log now.
func (s *Storage) sealRelation(id catalog.ID) (err error) {
	var left []unsealed
	s.commitMu.Lock()
	if h := s.heads[id]; h != nil {
		for slice, bytes := range h.slices {
			left = append(left, unsealed{id, slice, bytes})
		}
	}
	s.commitMu.Unlock()
	for len(left) > 0 && err == nil {
		left, _, err = s.sealSome(left)
	}
	return err
}

// pack makes the pages that other seals had no time for.
func (s *Storage) pack(closing <-chan struct{}) (err error) {
	s.packMu.Lock()
	defer s.packMu.Unlock()
	for again := true; again && err == nil; {
		again = false
		for left := s.unpackedSlices(); len(left) > 0 && err == nil; {
			select {
			case <-closing:
				return nil
			default:
			}
			var more bool
			if left, more, err = s.sealSome(left); err == nil {
				again, err = again || more, s.sealDue(false)
			}
		}
		if again && err == nil {
			_, err = s.sweep() // so that the next pages take the room of these runs
		}
	}
	return err
}

func (s *Storage) unpackedSlices() (found []unsealed) {
	if !s.hasRoomToPack() {
		return nil
	}
	s.commitMu.Lock()
	contents := map[catalog.ID]*mvcc.Content{}
	for id, h := range s.heads {
		if h.unpacked {
			contents[id], h.unpacked = s.Latest().Content(id), false
		}
	}
	s.commitMu.Unlock()
	for id, c := range contents {
		for _, slice := range c.Unpacked(s.Env.Now()) {
			found = append(found, unsealed{id: id, slice: slice})
		}
	}
	return found
}

func (s *Storage) hasRoomToPack() bool { return s.CheckSpace(packBytes) == nil }

// sealSome seals the first few slices, and returns the rest. More is whether it has left pages to be made.
func (s *Storage) sealSome(chosen []unsealed) (rest []unsealed, more bool, err error) {
	s.sealMu.Lock()
	defer s.sealMu.Unlock()
	seals, rest := s.beginSeals(chosen)
	var blocks []*newBlock
	var budget int64
	if len(seals) > 0 && s.hasRoomToPack() {
		budget = packBytes
	}
	for id, b := range seals {
		sealed := b.was.sealed
		for _, slice := range b.slices {
			b.to, budget = b.to.Folded(sealed, slice).Packed(slice, s.Env.Now(), budget)
			sealed = sealed.WithSlice(slice, b.to)
		}
		b.seal = s.manifest.planSeal(id, b.was.sealed, sealed)
		blocks, b.was.unpacked = append(blocks, b.blocks...), budget <= 0
	}
	// The last few go with the manifest, which spares a small seal a sync.
	for bytes := 0; len(blocks) > 0 && bytes < writeBytes/4; blocks = blocks[:len(blocks)-1] {
		bytes += blocks[len(blocks)-1].bytes
	}
	if err = s.writeBlocks(blocks, func(*newBlock) {}); err == nil {
		err = s.finishSeals(seals)
	}
	return rest, len(seals) > 0 && budget <= 0, err
}

func (s *Storage) beginSeals(chosen []unsealed) (_ map[catalog.ID]*backgroundSeal, rest []unsealed) {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	seals := map[catalog.ID]*backgroundSeal{}
	for work := int64(0); len(chosen) > 0 && work < stepWork; chosen = chosen[1:] {
		u := chosen[0]
		h, c := s.heads[u.id], s.Latest().Content(u.id)
		// It may have been dropped or emptied meanwhile, or have grown to be sliced.
		if h == nil || c == nil || c.IsSliced() == (u.slice == mvcc.Whole) && h.slices[u.slice] == 0 {
			continue
		}
		if seals[u.id] == nil {
			seals[u.id] = &backgroundSeal{head: h, was: *h, from: c, to: c}
		}
		b := seals[u.id]
		work += u.bytes + channelWork*min(c.Channels, mvcc.SliceChannels)
		if _, unsliced := h.slices[mvcc.Whole]; unsliced || !c.IsSliced() {
			b.slices, b.bytes = []mvcc.Slice{mvcc.Whole}, h.bytes
		} else {
			b.slices, b.bytes = append(b.slices, u.slice), b.bytes+h.slices[u.slice]
		}
	}
	return seals, chosen
}

// finishSeals deletes from seals those that are void.
func (s *Storage) finishSeals(seals map[catalog.ID]*backgroundSeal) error {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	grown := map[catalog.ID]mvcc.Growth{}
	for id, b := range seals {
		if grown[id] = (mvcc.Growth{}); s.heads[id] != b.head || b.head.seals != b.was.seals {
			delete(grown, id)
			delete(seals, id)
		}
	}
	if len(grown) == 0 && !s.Counters.anyChanged() {
		return nil
	}
	return s.publish(s.Latest(), grown, seals)
}

// change returns the end of the seal, for a relation whose content is next by now.
func (b *backgroundSeal) change(next *mvcc.Content) (c headChange, err error) {
	c = headChange{id: b.id, seal: b.seal, sealing: b.slices, bytes: -b.bytes, unpacked: b.was.unpacked}
	for _, slice := range b.head.cleared(c) {
		c.bytes += b.head.slices[slice]
	}
	c.content = next.Carried(b.from, b.to)
	stored := c.content
	for _, slice := range b.slices {
		stored = stored.WithSlice(slice, b.to)
	}
	c.records, err = mvcc.EncodeChanges(stored, c.content)
	return c, err
}

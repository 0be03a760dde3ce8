package local

import (
	"cmp"
	"maps"
	"slices"

	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/wait"
)

// head is what a relation has in the log and not yet in blocks.
type head struct {
	// sealed is its content as the blocks have it.
	sealed *mvcc.Content
	// seals counts the changes to that. Unpacked is whether it may have old runs that should be in pages.
	seals    int
	unpacked bool
	// slices has an entry for each slice that has records. It estimates the memory that they
	// take, and the work of replaying them. Bytes is the sum.
	slices map[mvcc.Slice]int64
	bytes  int64
	// retained is when retention was last applied.
	retained int64
}

func (s *Storage) head(id catalog.ID) *head {
	if s.heads[id] == nil {
		s.heads[id] = &head{slices: map[mvcc.Slice]int64{}, unpacked: true}
	}
	return s.heads[id]
}

func (h *head) grow(slice mvcc.Slice, bytes int64) {
	h.slices[slice] += bytes
	h.bytes += bytes
}

// headLimit grows with the channels, since sealing costs as much for a channel with one
// new reading as for one with many.
func (s *Storage) headLimit(c *mvcc.Content) int64 {
	return min(max(s.Options.HeadBytes, c.Channels*mvcc.BytesPerChannel), (maxHeads-1)*s.Options.HeadBytes)
}

// due returns the slices that a commit must seal itself. A head past its limit is for the
// sealer, and these keep it from growing half as large again if that falls behind.
func (h *head) due(next *mvcc.Content, g mvcc.Growth, limit int64) (due []mvcc.Slice) {
	over := h.bytes + g.Bytes - limit
	switch _, unsliced := h.slices[mvcc.Whole]; {
	case g.MustSeal, over > 0 && g.Bytes > limit/2, next.IsSliced() && unsliced:
		// A slice cannot be sealed while records of the whole may touch it.
		return []mvcc.Slice{mvcc.Whole}
	case over <= limit/2:
		return nil
	case !next.IsSliced():
		return []mvcc.Slice{mvcc.Whole}
	}
	largest := slices.SortedFunc(maps.Keys(h.slices), func(a, b mvcc.Slice) int { return cmp.Or(cmp.Compare(h.slices[b], h.slices[a]), cmp.Compare(a, b)) })
	for i := 0; i < len(largest) && over > limit/2; i++ {
		due, over = append(due, largest[i]), over-h.slices[largest[i]]
	}
	return due
}

// headChange is what one write to the store does to a relation.
type headChange struct {
	id catalog.ID
	// content is what is published, and is nil if the relation is dropped.
	content *mvcc.Content
	// sealing lists the slices that go to blocks, if any, and seal is how. Unpacked is whether it leaves pages to be made.
	sealing  []mvcc.Slice
	seal     *seal
	unpacked bool
	// records are what the blocks then lack, and share bytes among them.
	records []mvcc.Record
	bytes   int64
}

// planChange works out how to store a relation's next content. It ends the background's seal, unless that is nil, or else makes one if it is due.
func (s *Storage) planChange(id catalog.ID, before, next *mvcc.Content, g mvcc.Growth, background *backgroundSeal) (c headChange, err error) {
	h := s.head(id)
	if next == nil {
		return headChange{id: id, sealing: []mvcc.Slice{mvcc.Whole}, seal: s.manifest.planSeal(id, h.sealed, nil)}, nil
	}
	c = headChange{id: id, content: next, sealing: h.due(next, g, s.headLimit(next))}
	if background != nil && !slices.Contains(c.sealing, mvcc.Whole) {
		c, err = background.change(next)
	} else if sealed := h.sealed; len(c.sealing) > 0 {
		for _, slice := range c.sealing {
			c.content = c.content.Folded(sealed, slice)
			sealed = sealed.WithSlice(slice, c.content)
		}
		c.seal, c.unpacked = s.manifest.planSeal(id, h.sealed, sealed), true
	}
	if err != nil || slices.Contains(c.sealing, mvcc.Whole) {
		return c, err
	}
	var records []mvcc.Record
	if a := g.Append; a != nil && a.Before == before && a.After == next {
		records = a.Records[:]
	} else {
		records, err = mvcc.EncodeChanges(before, next)
	}
	records = slices.DeleteFunc(records, func(r mvcc.Record) bool { return slices.Contains(c.sealing, r.Slice) })
	c.records, c.bytes = append(records, c.records...), c.bytes+g.Bytes
	return c, err
}

// cleared returns the slices whose records the change makes needless.
func (h *head) cleared(c headChange) []mvcc.Slice {
	if slices.Contains(c.sealing, mvcc.Whole) {
		return slices.Sorted(maps.Keys(h.slices))
	}
	return c.sealing
}

// noteChange brings a head up to date with a change that is durable.
func (s *Storage) noteChange(c headChange) {
	h := s.head(c.id)
	if c.content == nil {
		delete(s.heads, c.id)
		return
	}
	for _, slice := range h.cleared(c) {
		h.bytes -= h.slices[slice]
		delete(h.slices, slice)
	}
	if c.seal != nil {
		h.sealed, h.seals, h.unpacked = c.seal.content, h.seals+1, h.unpacked || c.unpacked
	}
	var logged int64
	for _, r := range c.records {
		logged += int64(len(r.Data))
	}
	for _, r := range c.records {
		h.grow(r.Slice, int64(len(r.Data))*max(c.bytes, logged)/logged)
	}
	if h.bytes > s.headLimit(c.content) {
		wait.Signal(s.wakeSealer)
	}
}

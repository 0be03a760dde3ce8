package local

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
)

const (
	// sparePages of free space stay in the file between calls of Maintain, for new blocks.
	sparePages = 2048
	// maxHeads bounds all heads together, as a multiple of Options.HeadBytes.
	maxHeads = 4
	// stepWork is how much is sealed at once in the background. A channel costs as much as channelWork bytes.
	stepWork, channelWork = 16 << 20, 2 << 10
)

// Compact leaves on disk only blocks, and only those in use.
func (s *Storage) Compact() error {
	if err := s.sealAll(); err != nil {
		return err
	}
	if _, err := s.sweep(); err != nil {
		return err
	}
	return s.store.Shrink(0)
}

// tidy does in the background what is due of Maintain.
func (s *Storage) tidy(retention bool) error {
	if err := s.store.Failure(); err != nil {
		return err
	}
	if err := s.store.SyncReceipt(); err != nil {
		return err
	}
	var retentionErr error
	if retention {
		retentionErr = s.ApplyRetention(context.Background(), false, nil, s.Apply)
	}
	sealErr := s.sealLargest()
	swept, err := s.sweep()
	if swept > 0 && err == nil {
		err = s.store.Shrink(sparePages)
	}
	return errors.Join(retentionErr, sealErr, err)
}

func (s *Storage) sealAll() error { return s.sealDownTo(0, 0) }

// sealLargest keeps many relations, each under its own limit, from filling memory together.
func (s *Storage) sealLargest() error {
	limit := maxHeads * s.Options.HeadBytes
	return s.sealDownTo(limit, limit/2)
}

// unsealed is a slice that has records.
type unsealed struct {
	id    catalog.ID
	slice mvcc.Slice
	// work stands for the time that sealing it takes.
	bytes, work int64
}

// sealDownTo seals the largest slices until all heads together are down to a size, if they are past a limit.
// It takes a few at a time, so that writes can come between. It also stores the sequences that have changed with no commit.
func (s *Storage) sealDownTo(limit, size int64) error {
	chosen := s.largestSlices(limit, size)
	for {
		var count int
		for work := int64(0); count < len(chosen) && work < stepWork; count++ {
			work += chosen[count].work
		}
		if err := s.sealSlices(chosen[:count]); err != nil || count == len(chosen) {
			return err
		}
		chosen = chosen[count:]
	}
}

func (s *Storage) largestSlices(limit, size int64) []unsealed {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	var total int64
	for _, h := range s.heads {
		total += h.bytes
	}
	if s.headMemory.Set(total); total <= limit {
		return nil
	}
	var all []unsealed
	for id, h := range s.heads {
		for slice, bytes := range h.slices {
			all = append(all, unsealed{id, slice, bytes, bytes + channelWork*min(s.Latest().Content(id).Channels, mvcc.SliceChannels)})
		}
	}
	slices.SortFunc(all, func(a, b unsealed) int {
		return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.id, b.id), cmp.Compare(a.slice, b.slice))
	})
	count := 0
	for ; total > size; count++ {
		total -= all[count].bytes
	}
	return all[:count]
}

func (s *Storage) sealSlices(chosen []unsealed) error {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	grown, sealing := map[catalog.ID]mvcc.Growth{}, map[catalog.ID][]mvcc.Slice{}
	for _, u := range chosen {
		// A write may have sealed or dropped it meanwhile.
		if h := s.heads[u.id]; h != nil && h.slices[u.slice] > 0 {
			grown[u.id], sealing[u.id] = mvcc.Growth{}, append(sealing[u.id], u.slice)
		}
	}
	if len(grown) == 0 && !s.Counters.anyChanged() {
		return nil
	}
	return s.publish(s.Latest(), grown, sealing)
}

package local

import (
	"context"
	"errors"

	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
)

const (
	// sparePages of free space stay in the file between calls of Maintain, for new blocks.
	sparePages = 2048
	// maxHeads bounds all heads together, as a multiple of Options.HeadBytes.
	maxHeads = 4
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

func (s *Storage) sealAll() error {
	return s.sealWhere(func(*head, int64) bool { return true })
}

// sealLargest keeps many relations, each under its own limit, from filling memory together.
func (s *Storage) sealLargest() error {
	return s.sealWhere(func(h *head, total int64) bool {
		return total > maxHeads*s.Options.HeadBytes && h.bytes >= total/int64(len(s.heads))
	})
}

// sealWhere seals the heads that choose selects, given the size of all. It also stores
// the sequences that have changed with no commit.
func (s *Storage) sealWhere(choose func(h *head, total int64) bool) error {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	var total int64
	for _, h := range s.heads {
		total += h.bytes
	}
	s.headMemory.Set(total)
	chosen := map[catalog.ID]mvcc.Growth{}
	for id, h := range s.heads {
		if h.bytes > 0 && choose(h, total) {
			chosen[id] = mvcc.Growth{MustSeal: true}
		}
	}
	if len(chosen) == 0 && !s.Counters.anyChanged() {
		return nil
	}
	return s.publish(s.Latest(), chosen)
}

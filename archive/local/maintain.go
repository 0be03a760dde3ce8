package local

import (
	"context"
	"errors"
)

// sparePages of free space stay in the file between calls of Maintain, for new blocks.
const sparePages = 2048

// Compact leaves on disk only blocks, and only those in use, with old runs in pages.
func (s *Storage) Compact() error {
	// Sealing comes first too, since it may find that there are pages to be made.
	if err := s.sealDue(true); err != nil {
		return err
	}
	if err := s.pack(nil); err != nil {
		return err
	}
	return s.sealAll()
}

// sealAll is Compact, but leaves the making of many pages for later.
func (s *Storage) sealAll() error {
	if err := s.sealDue(true); err != nil {
		return err
	}
	if _, err := s.sweep(); err != nil {
		return err
	}
	return s.store.Shrink(0)
}

// tidy does in the background what is due of Maintain, besides sealing.
func (s *Storage) tidy(retention bool) error {
	if err := s.store.Failure(); err != nil {
		return err
	}
	if err := s.store.SyncReceipt(); err != nil {
		return err
	}
	lagErr := s.storeLag()
	var retentionErr error
	if retention {
		retentionErr = s.ApplyRetention(context.Background(), false, nil, s.Apply)
	}
	swept, err := s.sweep()
	if swept > 0 && err == nil {
		err = s.store.Shrink(sparePages)
	}
	return errors.Join(lagErr, retentionErr, err)
}

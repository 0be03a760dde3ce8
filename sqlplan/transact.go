package sqlplan

import (
	"context"

	"lacuna/archive"
	"lacuna/internal/ast"
)

// Transact runs work as one transaction block, which is durable if it returns nil, and
// otherwise is rolled back. In a cluster it catches up with the other nodes once, and not for each load.
func (s *Session) Transact(ctx context.Context, work func() error) (err error) {
	defer s.noteIdle()
	defer s.rollback()
	s.begin().explicit = true
	if err := s.catchUpOnce(ctx); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	defer s.settle(&err)
	// Work that hid an error must not pass for committed.
	if err := s.checkUsable(&ast.Copy{}); err != nil {
		return err
	}
	return s.commit(ctx)
}

// Defer is archive.Txn's, for use inside Transact.
func (s *Session) Defer(amend func(Counts)) {
	s.txn.store.Defer(func(c archive.Counts) {
		amend(Counts{Stored: c.Stored, Repeated: c.Repeated, Ignored: c.Ignored, Replaced: c.Replaced})
	})
}

// Attempt runs work inside Transact. If it fails, its writes are undone and the transaction can go on.
func (s *Session) Attempt(work func() error) error {
	point, failed := s.mark(""), s.txn.failed
	t := s.txn
	t.savepoints = append(t.savepoints, point)
	defer func() {
		t.store.ReleaseSavepoint(point.store)
		t.savepoints = t.savepoints[:len(t.savepoints)-1]
	}()
	err := work()
	if err != nil {
		s.returnTo(point)
		s.txn.failed = failed
	}
	return err
}

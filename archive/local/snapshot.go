package local

import (
	"context"

	"lacuna/archive"
	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// Snapshot implements archive.Snapshot. It never waits for another machine, so it has no use for a context.
type Snapshot struct {
	mvcc.Reader
	storage *Storage
	// hold is nil in a view.
	hold *Hold
}

// SnapshotOf returns a snapshot of a hold's state, which takes over one reference to the hold.
func (s *Storage) SnapshotOf(hold *Hold) *Snapshot {
	snapshot := s.View(hold.State)
	snapshot.hold = hold
	return snapshot
}

// View returns a snapshot that needs no release, of a state that the caller holds for as long as it is read.
func (s *Storage) View(state *mvcc.State) *Snapshot {
	snapshot := &Snapshot{storage: s}
	snapshot.Open(&s.Env, state)
	return snapshot
}

func (s *Snapshot) Retain(context.Context) archive.Snapshot {
	state, err := s.State()
	switch {
	case err != nil:
		return s // released, and so of no more use than before
	case s.hold == nil:
		return s.storage.SnapshotOf(s.storage.Holds.New(Roots{State: state}))
	}
	s.hold.Retain()
	clone := s.storage.View(state)
	clone.hold = s.hold
	return clone
}

func (s *Snapshot) Release() {
	if s.Close() {
		s.hold.Release()
	}
}

func (s *Snapshot) LastValue(sequence *catalog.Relation) (value int64, called bool) {
	current := s.storage.Counters.Get(sequence)
	return current.Value, current.Called
}

// All readings are at hand, so archive.Availability has nothing to do.

func (s *Snapshot) Pin()                                                        {}
func (s *Snapshot) Tolerant() archive.Snapshot                                  { return s }
func (s *Snapshot) Unserved(*catalog.Relation, archive.ChannelID) *sqlerr.Error { return nil }

package local

import (
	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
)

// What a follower has applied is durable in the outside log, so its database may lag behind its latest
// state. Many changes are then stored as one group. A crash leaves an earlier position, to go on from.

// lag is what has been published and not stored. The zero lag is nothing.
type lag struct {
	stored *mvcc.State
	grown  map[catalog.ID]mvcc.Growth
	bytes  int64
}

// PublishReplicated makes Next the latest, and stores it within a second or so. It is for what an outside log has.
func (u *Update) PublishReplicated() error {
	s := u.storage
	bytes, urgent := s.lag.bytes, u.Next.Catalog != u.Before.Catalog || s.ReadOnly() != nil
	for _, g := range u.Grown {
		bytes, urgent = bytes+g.Bytes, urgent || g.MustSeal
	}
	if urgent || u.Next == u.Before || bytes > s.Options.HeadBytes/4 {
		return u.Publish()
	}
	if s.lag.stored == nil {
		s.lag = lag{stored: u.Before, grown: map[catalog.ID]mvcc.Growth{}}
	}
	for id, g := range u.Grown {
		s.lag.grown[id] = s.lag.grown[id].Plus(g)
	}
	s.lag.bytes = bytes
	s.latest.Store(u.Next)
	return nil
}

// withLag returns the state that the database has, and adds to grown what has been published since. It needs commitMu.
func (s *Storage) withLag(grown map[catalog.ID]mvcc.Growth) *mvcc.State {
	if s.lag.stored == nil {
		return s.Latest()
	}
	for id, g := range s.lag.grown {
		grown[id] = grown[id].Plus(g)
	}
	return s.lag.stored
}

// storeLag brings the database up to the latest state.
func (s *Storage) storeLag() error {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	if s.lag.stored == nil {
		return nil
	}
	return s.publish(s.Latest(), map[catalog.ID]mvcc.Growth{}, nil)
}

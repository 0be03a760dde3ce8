package local

import (
	"fmt"
	"maps"
	"slices"

	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/store"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/ordered"
)

// publish makes a state durable and then the latest. The caller holds commitMu, and
// lists in grown every relation that differs or is to be sealed. It may have seals of those to end.
func (s *Storage) publish(next *mvcc.State, grown map[catalog.ID]mvcc.Growth, sealing map[catalog.ID]*backgroundSeal) error {
	before := s.withLag(grown)
	published, edit := *next, &trie.Edit{}
	changes := slices.Grow(s.changes, len(grown))
	defer func() { clear(changes); s.changes = changes[:0] }()
	var cleared []store.LogKey
	var logs, seals bool
	// Relations are mostly written in the order of their ids, and so their changes lie in memory.
	for _, id := range slices.Sorted(maps.Keys(grown)) {
		c, err := s.planChange(id, before.Content(id), next.Content(id), grown[id], sealing[id])
		if err != nil {
			return err
		}
		if changes, logs = append(changes, c), logs || len(c.records) > 0; len(c.sealing) > 0 {
			published.Contents, seals = published.Contents.Set(edit, uint32(id), c.content), true
		}
		for _, slice := range s.head(id).cleared(c) {
			cleared = append(cleared, store.NewLogKey(uint32(id), uint32(slice)))
		}
	}
	counters := s.Counters.takeChanged()
	err := s.store.Write(func(tx *store.Tx) {
		tx.ClearLog(cleared...)
		for _, c := range changes {
			if len(c.sealing) > 0 {
				c.seal.commit(tx, &s.manifest)
			}
			for _, r := range c.records {
				tx.AppendLog(next.Commit, store.NewLogKey(uint32(c.id), uint32(r.Slice)), r.Data)
			}
		}
		s.putEntries(tx, before, next, counters)
		// A log record carries the commit's number, which spares most commits a page.
		if !logs || seals || next.Catalog != before.Catalog || len(counters) > 0 {
			tx.PutEntry(kindMeta, progressKey, mvcc.EncodeInts(int64(next.Commit), s.IDs.Last()))
		}
	})
	if err != nil {
		s.Counters.markChanged(counters)
		return err
	}
	for _, c := range changes {
		s.noteChange(c)
	}
	s.lag = lag{}
	s.latest.Store(&published)
	return nil
}

// putEntries stores what differs between two states, besides rows.
func (s *Storage) putEntries(tx *store.Tx, before, next *mvcc.State, counters map[catalog.ID]Counter) {
	for id, c := range counters {
		tx.PutEntry(kindCounter, mvcc.IDKey(id), c.Encode())
	}
	for diff := range trie.Diff(before.Leases, next.Leases) {
		tx.PutEntry(kindLease, mvcc.IDKey(catalog.ID(diff.Key)), mvcc.EncodeInts(diff.New.Renewed, diff.New.Written))
	}
	for diff := range ordered.Diff(before.Entries, next.Entries) {
		tx.PutEntry(kindUser, diff.Key, diff.New)
	}
	if before.Position != next.Position {
		var position []byte
		if next.Position != nil {
			position = next.Position.Encode()
		}
		tx.PutEntry(kindMeta, positionKey, position)
	}
	if before.Catalog == next.Catalog {
		return
	}
	if !slices.Equal(before.Catalog.Schemas, next.Catalog.Schemas) {
		tx.PutEntry(kindMeta, schemasKey, mvcc.EncodeSchemas(next.Catalog.Schemas))
	}
	for diff := range trie.Diff(before.Contents, next.Contents) {
		id := catalog.ID(diff.Key)
		if diff.New == nil {
			s.putRelation(tx, id, diff.Old.Def.Relation, nil)
			tx.PutEntry(kindCounter, mvcc.IDKey(id), nil)
			tx.OnCommit(func() { s.Counters.forget(id) })
		} else if diff.Old == nil {
			s.putRelation(tx, id, nil, diff.New.Def.Relation)
		} else if diff.Old.Def.Relation != diff.New.Def.Relation {
			s.putRelation(tx, id, diff.Old.Def.Relation, diff.New.Def.Relation)
		}
	}
}

// putRelation stores a relation, and those of its producers and expectations that have changed. It takes nil for one that is absent.
func (s *Storage) putRelation(tx *store.Tx, id catalog.ID, old, current *catalog.Relation) {
	if s.inline[id] {
		old = nil
		tx.OnCommit(func() { delete(s.inline, id) })
	}
	encoded, err := mvcc.EncodeApart(old, current, func(set uint32, encoded []byte) {
		tx.PutEntry(kindDeclaration, fmt.Sprintf("%d/%d", id, set), encoded)
	})
	tx.Fail(err)
	tx.PutEntry(kindRelation, mvcc.IDKey(id), encoded)
}

// The kinds of entry in the store, and the keys of kindMeta. All are part of the format.
const (
	kindMeta        = "meta"
	kindRelation    = "relation"
	kindDeclaration = "declaration"
	kindCounter     = "counter"
	kindLease       = "lease"
	kindUser        = "user"

	progressKey = "progress"
	schemasKey  = "schemas"
	positionKey = "placement"
)

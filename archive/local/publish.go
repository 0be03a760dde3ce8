package local

import (
	"slices"

	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/store"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
)

// head is what a relation has in the log and not yet in blocks.
type head struct {
	// sealed is its content as the blocks have it.
	sealed *mvcc.Content
	// bytes estimates the memory that the rest takes, and the work of replaying it.
	bytes int64
	// retained is when retention was last applied.
	retained int64
}

// publish makes a state durable and then the latest. The caller holds commitMu, and
// lists in grown every relation that differs or is to be sealed.
func (s *Storage) publish(next *mvcc.State, grown map[catalog.ID]mvcc.Growth) error {
	before := s.Latest()
	published := *next
	records := map[catalog.ID][]byte{}
	for id, g := range grown {
		c := next.Content(id)
		if g.MustSeal || c == nil || s.head(id).bytes+g.Bytes > s.headLimit(c) {
			published.Contents = published.Contents.Set(nil, uint32(id), mvcc.Folded(s.head(id).sealed, c))
			continue
		}
		record, err := mvcc.EncodeChanges(before.Content(id), c)
		if err != nil {
			return err
		}
		records[id] = record
	}
	counters := s.Counters.takeChanged()
	err := s.store.Write(func(tx *store.Tx) {
		logged := false
		for id, g := range grown {
			if record, unsealed := records[id]; !unsealed {
				s.seal(tx, id, published.Content(id))
			} else if record != nil {
				tx.AppendLog(next.Commit, uint32(id), record)
				tx.OnCommit(func() { s.head(id).bytes += max(g.Bytes, int64(len(record))) })
				logged = true
			}
		}
		s.putEntries(tx, before, next, counters)
		// A log record carries the commit's number, which spares most commits a page.
		if !logged || len(records) < len(grown) || next.Catalog != before.Catalog || len(counters) > 0 {
			tx.PutEntry(kindMeta, progressKey, mvcc.EncodeInts(int64(next.Commit), s.IDs.Last()))
		}
	})
	if err != nil {
		s.Counters.markChanged(counters)
		return err
	}
	s.latest.Store(&published)
	return nil
}

// headLimit grows with the channels, since sealing costs as much for a channel with one
// new reading as for one with many.
func (s *Storage) headLimit(c *mvcc.Content) int64 {
	return min(max(s.Options.HeadBytes, c.Channels*mvcc.BytesPerChannel), (maxHeads-1)*s.Options.HeadBytes)
}

func (s *Storage) head(id catalog.ID) *head {
	if s.heads[id] == nil {
		s.heads[id] = &head{}
	}
	return s.heads[id]
}

// putEntries stores what differs between two states, besides rows.
func (s *Storage) putEntries(tx *store.Tx, before, next *mvcc.State, counters map[catalog.ID]Counter) {
	for id, c := range counters {
		tx.PutEntry(kindCounter, mvcc.IDKey(id), c.Encode())
	}
	for diff := range trie.Diff(before.Leases, next.Leases) {
		tx.PutEntry(kindLease, mvcc.IDKey(catalog.ID(diff.Key)), mvcc.EncodeInts(diff.New.Renewed, diff.New.Written))
	}
	for key, value := range mvcc.ChangedEntries(before.Entries, next.Entries) {
		tx.PutEntry(kindUser, key, value)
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
			tx.PutEntry(kindRelation, mvcc.IDKey(id), nil)
			tx.PutEntry(kindCounter, mvcc.IDKey(id), nil)
			tx.OnCommit(func() { s.Counters.forget(id) })
		} else if diff.Old == nil || diff.Old.Def.Relation != diff.New.Def.Relation {
			encoded, err := mvcc.EncodeRelation(diff.New.Def.Relation)
			tx.Fail(err)
			tx.PutEntry(kindRelation, mvcc.IDKey(id), encoded)
		}
	}
}

// The kinds of entry in the store, and the keys of kindMeta. All are part of the format.
const (
	kindMeta     = "meta"
	kindRelation = "relation"
	kindCounter  = "counter"
	kindLease    = "lease"
	kindUser     = "user"

	progressKey = "progress"
	schemasKey  = "schemas"
	positionKey = "placement"
)

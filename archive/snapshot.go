package archive

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"

	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// Snapshot is an unchanging view of the archive. It is safe for concurrent use.
type Snapshot = *snap

type snap struct {
	archive *Archive
	commit  uint64
	catalog *catalogState
	leases  trie.Map[lease]
	entries map[string][]byte
	// data is nil once released.
	data atomic.Pointer[state]
	// spread is nil on a single server, and once released.
	spread   atomic.Pointer[spread]
	tolerant bool
}

func (a *Archive) snapshotOf(s *state) *snap {
	snapshot := &snap{archive: a, commit: s.commit, catalog: s.catalog, leases: s.leases, entries: s.entries}
	snapshot.data.Store(s)
	return snapshot
}

// Release ends the use of the snapshot's data, so that holding the snapshot keeps no
// replaced block on disk. Its catalog stays readable, and so do scans already planned.
func (s *snap) Release() {
	s.data.Store(nil)
	s.spread.Store(nil)
}

// Commit returns the number of the last commit that the snapshot holds. On a node, no two are the same.
func (s *snap) Commit() uint64 { return s.commit }

// CatalogVersion is the same for two snapshots only if their catalogs are.
func (s *snap) CatalogVersion() uint64 { return uint64(s.catalog.version) }

// Relation returns the named relation, or nil.
func (s *snap) Relation(schema, name string) *catalog.Relation {
	return s.catalog.names[qualifiedName{schema, name}]
}

// RelationByID returns a relation, or nil.
func (s *snap) RelationByID(id catalog.ID) *catalog.Relation {
	i, found := slices.BinarySearchFunc(s.catalog.relations, id, func(r *catalog.Relation, id catalog.ID) int { return cmp.Compare(r.ID, id) })
	if !found {
		return nil
	}
	return s.catalog.relations[i]
}

// Relations lists the relations by id. Don't change the slice.
func (s *snap) Relations() []*catalog.Relation { return slices.Clip(s.catalog.relations) }

// Schemas lists the schemas by id.
func (s *snap) Schemas() []Schema { return slices.Clone(s.catalog.schemas) }

// Schema returns the named schema.
func (s *snap) Schema(name string) (Schema, bool) {
	if schema := s.catalog.schema(name); schema != nil {
		return *schema, true
	}
	return Schema{}, false
}

// Get returns a value from the key-value area, or nil. Don't change it.
func (s *snap) Get(key string) []byte { return s.entries[key] }

// Entries lists the pairs whose keys have a prefix, by key.
func (s *snap) Entries(prefix string) []Entry {
	var entries []Entry
	for key, value := range s.entries {
		if strings.HasPrefix(key, prefix) {
			entries = append(entries, Entry{key, value})
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries
}

func (s *snap) state() (*state, error) {
	if data := s.data.Load(); data != nil {
		return data, nil
	}
	return nil, sqlerr.New(sqlerr.InternalError, "a snapshot was read after its release")
}

// peek returns a relation's content, or nil.
func (s *snap) peek(relation *catalog.Relation) *content {
	if data := s.data.Load(); data != nil {
		return data.content(relation.ID)
	}
	return nil
}

func (s *snap) content(relation *catalog.Relation) (*content, error) {
	data, err := s.state()
	if err != nil {
		return nil, err
	}
	if c := data.content(relation.ID); c != nil {
		return c, nil
	}
	return nil, undefinedRelation(relation)
}

func (s *snap) stream(relation *catalog.Relation) (*content, error) {
	c, err := s.content(relation)
	if err == nil && c.def.stream == nil {
		return nil, notStream(relation)
	}
	return c, err
}

func notStream(relation *catalog.Relation) error {
	return sqlerr.New(sqlerr.WrongObjectType, "%q is not a stream", relation.Name)
}

// Count returns the number of rows or readings. With an error, it is of those that are served.
func (s *snap) Count(relation *catalog.Relation) (int64, error) {
	c, p := s.peek(relation), s.spread.Load()
	switch {
	case c == nil:
		return 0, nil
	case p == nil || c.def.stream == nil:
		return c.count, nil
	}
	total, err := p.total(relation.ID, false)
	return total.count, err
}

// RowCount is Count for estimates.
func (s *snap) RowCount(relation *catalog.Relation) int64 {
	count, _ := s.Count(relation)
	return count
}

// Channels lists the channels seen or declared, by id. Don't change the slice.
func (s *snap) Channels(stream *catalog.Relation) []Channel {
	c := s.peek(stream)
	if c == nil || c.def.stream == nil {
		return nil
	}
	c.listing.once.Do(func() {
		var channels []Channel
		for id, p := range c.parts.All() {
			channels = append(channels, Channel{ChannelID(id), p.channel.key})
		}
		for id := range c.def.declarations().pinned {
			if c.def.declares(id) && c.parts.Get(uint32(id)) == nil {
				key, _ := c.def.registry.key(id)
				channels = append(channels, Channel{id, key})
			}
		}
		slices.SortFunc(channels, func(a, b Channel) int { return cmp.Compare(a.ID, b.ID) })
		c.listing.channels = slices.Clip(channels)
	})
	return c.listing.channels
}

// Channel finds a channel, seen or declared, by its key.
func (s *snap) Channel(stream *catalog.Relation, key []types.Value) (Channel, bool) {
	c := s.peek(stream)
	if c == nil || c.def.stream == nil {
		return Channel{}, false
	}
	c.def.declarations() // which registers the pinned keys
	id, ok := c.def.registry.find(key)
	if !ok || c.listing.hides(id) || (c.parts.Get(uint32(id)) == nil && !c.def.declares(id)) {
		return Channel{}, false
	}
	key, _ = c.def.registry.key(id)
	return Channel{id, key}, true
}

// Size estimates a relation's bytes on disk, with its indexes.
func (s *snap) Size(relation *catalog.Relation) (bytes int64) {
	if p := s.spread.Load(); p != nil && relation.Stream != nil {
		served, _ := p.total(relation.ID, true)
		return served.bytes
	}
	for _, p := range s.peek(relation).allParts().All() {
		bytes += p.size(relation)
	}
	return bytes
}

func (p *part) size(relation *catalog.Relation) (bytes int64) {
	for _, run := range p.rows.Runs() {
		bytes += int64(run.Place().Length) + int64(len(run.Notes))
	}
	if p.rows.HasTail() {
		_, _, count := p.rows.Bounds(p.rows.Spans() - 1)
		bytes += int64(8 * count * len(relation.Columns))
	}
	return bytes
}

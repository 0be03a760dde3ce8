package mvcc

import (
	"cmp"
	"slices"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/ordered"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// Reader implements the reads of an archive.Snapshot, over one state. Each of the types
// that it embeds adds one of the API's interfaces to the type before.
type Reader struct{ ChannelReader }

// ChannelReader adds archive.ChannelReader.
type ChannelReader struct{ Declarations }

// Declarations adds archive.Declarations.
type Declarations struct{ CatalogReader }

// CatalogReader has archive.Catalog, but for the values of sequences.
type CatalogReader struct {
	env     *Env
	commit  uint64
	catalog *Catalog
	leases  trie.Map[Lease]
	entries Entries
	// data is nil once closed.
	data atomic.Pointer[State]
}

// Open makes a zero reader one of a state.
func (s *CatalogReader) Open(env *Env, state *State) {
	s.env, s.commit, s.catalog, s.leases, s.entries = env, state.Commit, state.Catalog, state.Leases, state.Entries
	s.data.Store(state)
}

// Close leaves only the catalog readable, and reports whether more was.
func (s *CatalogReader) Close() bool { return s.data.Swap(nil) != nil }

// StateOf returns the state under a snapshot.
func StateOf(snapshot archive.Snapshot) (*State, error) {
	return snapshot.(interface{ State() (*State, error) }).State()
}

func (s *CatalogReader) Commit() uint64 { return s.commit }

func (s *CatalogReader) CatalogVersion() uint64 { return s.catalog.Version() }

func (s *CatalogReader) Relation(schema, name string) *catalog.Relation {
	return s.catalog.named(schema, name, 0)
}

func (s *CatalogReader) RelationByID(id catalog.ID) *catalog.Relation {
	return s.catalog.byID.Get(uint32(id))
}

func (s *CatalogReader) Relations() []*catalog.Relation {
	s.catalog.listOnce.Do(s.catalog.list)
	return slices.Clip(s.catalog.visible)
}

func (s *CatalogReader) Tagged(tag catalog.Tag) []*catalog.Relation {
	return slices.DeleteFunc(s.catalog.Tagged(tag), (*catalog.Relation).IsHidden)
}

func (s *CatalogReader) Schemas() []archive.Schema { return slices.Clone(s.catalog.Schemas) }

func (s *CatalogReader) Schema(name string) (archive.Schema, bool) {
	if schema := s.catalog.Schema(name); schema != nil {
		return *schema, true
	}
	return archive.Schema{}, false
}

func (s *CatalogReader) Get(key string) []byte { return s.entries.Get(key) }

func (s *CatalogReader) Entries(prefix string) []archive.Entry {
	var entries []archive.Entry
	for key, value := range ordered.Prefixed(s.entries, prefix) {
		entries = append(entries, archive.Entry{Key: key, Value: value})
	}
	return entries
}

// State returns an error once the reader is closed.
func (s *CatalogReader) State() (*State, error) {
	if data := s.data.Load(); data != nil {
		return data, nil
	}
	return nil, ErrReleased()
}

// ErrReleased is the error of reading a snapshot after its release.
func ErrReleased() error {
	return sqlerr.New(sqlerr.InternalError, "a snapshot was read after its release")
}

// Peek returns a relation's content, or nil.
func (s *CatalogReader) Peek(relation *catalog.Relation) *Content {
	if data := s.data.Load(); data != nil {
		return data.Content(relation.ID)
	}
	return nil
}

func (s *CatalogReader) content(relation *catalog.Relation) (*Content, error) {
	data, err := s.State()
	if err != nil {
		return nil, err
	}
	if c := data.Content(relation.ID); c != nil {
		return c, nil
	}
	return nil, UndefinedRelation(relation)
}

// Stream returns the content of a relation that must be a stream.
func (s *CatalogReader) Stream(relation *catalog.Relation) (*Content, error) {
	c, err := s.content(relation)
	if err == nil && c.Def.Stream == nil {
		return nil, notStream(relation)
	}
	return c, err
}

func notStream(relation *catalog.Relation) error {
	return sqlerr.New(sqlerr.WrongObjectType, "%q is not a stream", relation.Name)
}

func (s *Reader) Count(relation *catalog.Relation) (int64, error) {
	return s.RowCount(relation), nil
}

func (s *Reader) RowCount(relation *catalog.Relation) int64 {
	if c := s.Peek(relation); c != nil {
		return c.Count
	}
	return 0
}

func (s *Declarations) Channels(stream *catalog.Relation) []archive.Channel {
	c := s.Peek(stream)
	if c == nil || c.Def.Stream == nil {
		return nil
	}
	c.Listing.once.Do(func() {
		var channels []archive.Channel
		for id, p := range c.Parts.All() {
			channels = append(channels, archive.Channel{ID: archive.ChannelID(id), Key: p.Channel.Key})
		}
		for id := range c.Def.declarations().pinned.All() {
			if id := archive.ChannelID(id); c.Def.declares(id) && c.Parts.Get(uint32(id)) == nil {
				key, _ := c.Def.Registry.Key(id)
				channels = append(channels, archive.Channel{ID: id, Key: key})
			}
		}
		slices.SortFunc(channels, func(a, b archive.Channel) int { return cmp.Compare(a.ID, b.ID) })
		c.Listing.channels = slices.Clip(channels)
	})
	return c.Listing.channels
}

func (s *Declarations) Channel(stream *catalog.Relation, key []types.Value) (archive.Channel, bool) {
	c := s.Peek(stream)
	if c == nil || c.Def.Stream == nil {
		return archive.Channel{}, false
	}
	c.Def.declarations() // which registers the pinned keys
	id, ok := c.Def.Registry.Find(key)
	if !ok || c.Listing.hides(id) || (c.Parts.Get(uint32(id)) == nil && !c.Def.declares(id)) {
		return archive.Channel{}, false
	}
	key, _ = c.Def.Registry.Key(id)
	return archive.Channel{ID: id, Key: key}, true
}

func (s *Reader) Size(relation *catalog.Relation) (bytes int64) {
	for _, p := range s.Peek(relation).AllParts().All() {
		bytes += p.Size(relation)
	}
	return bytes
}

func (p *Part) Size(relation *catalog.Relation) (bytes int64) {
	for _, run := range p.Rows.Runs() {
		bytes += int64(run.Size())
	}
	if p.Rows.HasTail() {
		_, _, count := p.Rows.Bounds(p.Rows.Spans() - 1)
		bytes += int64(8 * count * len(relation.Columns))
	}
	return bytes
}

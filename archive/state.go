package archive

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// state is the whole archive at one moment. Everything that it reaches is immutable,
// and shared with the states before and after it.
type state struct {
	commit   uint64
	catalog  *catalogState
	contents trie.Map[content]
	leases   trie.Map[lease]
	entries  map[string][]byte
	// place is nil on a single server.
	place *placement
	// under is the committed state beneath a transaction's view, or nil.
	under *state
}

// content is one relation and its data.
type content struct {
	def *definition
	// parts holds a stream's channels by id, or a table's rows and then its
	// unique indexes by id.
	parts           trie.Map[part]
	count, channels int64
	version         version
	// written sums the volume of all changes, so it tells how far two versions are apart.
	written int64
	// listing is shared by the contents that have the same channels.
	listing *listing
	// whole is set if this has just some of its channels.
	whole *content
}

// tableRows is the part that holds a table's rows.
const tableRows = 0

type part struct {
	rows    series.Series
	channel *channelState
	version version
	// schedule is that of a channel, once a reader has needed it.
	schedule atomic.Pointer[schedule.Schedule]
}

// channelState is what a channel has besides its readings.
type channelState struct {
	key []types.Value
	// bound is the producer that last wrote to it by name, or 0.
	bound catalog.ID
	// longestResend bounds the time from any reading to its last resend.
	longestResend int64
	deletions     schedule.Deletions
	discarded     *schedule.Discarded
}

type listing struct {
	once     sync.Once
	channels []Channel
	// closed is whether the stream has no others, whatever it declares.
	closed bool
}

// lease holds when a producer last said RENEW, and last wrote by name; 0 for never.
type lease struct{ renewed, written int64 }

// version stamps what a write made. Sealing rearranges data and keeps its version, so
// equal versions mean equal rows.
type version uint64

var lastVersion atomic.Uint64

func newVersion() version { return version(lastVersion.Add(1)) }

func newContent(def *definition) *content {
	return &content{def: def, version: newVersion(), listing: &listing{}}
}

func (s *state) content(id catalog.ID) *content { return s.contents.Get(uint32(id)) }

// rows returns the series of a part, which is empty if there is none.
func (c *content) rows(id uint32) series.Series { return c.parts.Get(id).series() }

func (p *part) series() series.Series {
	if p == nil {
		return series.Series{}
	}
	return p.rows
}

func (p *part) state() *channelState {
	if p == nil {
		return nil
	}
	return p.channel
}

func (p *part) sameVersion(other *part) bool {
	return p == other || (p != nil && other != nil && p.version == other.version)
}

func (c *content) allParts() trie.Map[part] {
	if c == nil {
		return trie.Map[part]{}
	}
	return c.parts
}

// draft is a content being changed by one goroutine.
type draft struct {
	content
	edit *trie.Edit
	// memory and volume estimate what the changes hold in memory, and their size uncompressed.
	memory, volume int64
	// relieve, if set, may spill the draft in the middle of a long change.
	relieve func(*draft) error
	spilled bool
}

func (c *content) draft() *draft {
	d := &draft{content: *c, edit: &trie.Edit{}}
	d.version = newVersion()
	return d
}

// finish ends the draft.
func (d *draft) finish() *content { return new(d.content) }

func (d *draft) set(id uint32, rows series.Series, channel *channelState) {
	d.put(id, &part{rows: rows, channel: channel, version: d.version})
}

func (d *draft) put(id uint32, p *part) {
	old := d.parts.Get(id)
	if d.def.stream != nil || id == tableRows {
		d.count += p.series().Count() - old.series().Count()
	}
	if old == nil && d.def.stream != nil {
		d.listing, d.channels = &listing{}, d.channels+1
	}
	d.parts = d.parts.Set(d.edit, id, p)
}

// noteLastRow keeps a table from giving out the id of a row that it has.
func (c *content) noteLastRow() {
	if rows := c.rows(tableRows); c.def.stream == nil && rows.Spans() > 0 {
		_, last, _ := rows.Bounds(rows.Spans() - 1)
		for known := &c.def.registry.lastRow; ; {
			if old := known.Load(); old >= last || known.CompareAndSwap(old, last) {
				return
			}
		}
	}
}

// apply removes rows from a part and adds others.
func (d *draft) apply(w *series.Worker, id uint32, removed, added series.Rows, channel *channelState) error {
	w.Grown = 0
	rows, err := w.Apply(d.rows(id), removed, added)
	if err != nil {
		return err
	}
	volume := series.Size(removed) + series.Size(added)
	d.memory, d.volume, d.written = d.memory+w.Grown, d.volume+volume, d.written+volume
	d.set(id, rows, channel)
	return nil
}

// catalogState is the schemas and relations, by id.
type catalogState struct {
	version   version
	schemas   []Schema
	relations []*catalog.Relation
	names     map[qualifiedName]*catalog.Relation
}

type qualifiedName struct{ schema, name string }

// newCatalog indexes the relations. It returns a catalog even if they clash.
func newCatalog(schemas []Schema, contents trie.Map[content]) (*catalogState, error) {
	slices.SortFunc(schemas, func(a, b Schema) int { return cmp.Compare(a.ID, b.ID) })
	c := &catalogState{version: newVersion(), schemas: schemas, names: map[qualifiedName]*catalog.Relation{}}
	var clash error
	for _, content := range contents.All() {
		relation := content.def.relation
		clash = cmp.Or(clash, c.admits(relation))
		c.names[qualifiedName{relation.Schema, relation.Name}] = relation
		c.relations = append(c.relations, relation)
	}
	return c, clash
}

func (c *catalogState) admits(relation *catalog.Relation) error {
	if c.schema(relation.Schema) == nil {
		return undefinedSchema(relation.Schema)
	}
	if other := c.names[qualifiedName{relation.Schema, relation.Name}]; other != nil && other.ID != relation.ID {
		return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", relation.Name)
	}
	return nil
}

func (c *catalogState) schema(name string) *Schema {
	for i := range c.schemas {
		if c.schemas[i].Name == name {
			return &c.schemas[i]
		}
	}
	return nil
}

func undefinedSchema(name string) error {
	return sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", name)
}

func undefinedRelation(relation *catalog.Relation) error {
	return sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", relation.Name)
}

func concurrentUpdate() *sqlerr.Error {
	return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to concurrent update").
		WithHint("The transaction might succeed if retried.")
}

func concurrentChange(relation *catalog.Relation) error {
	return concurrentUpdate().WithDetail("Another transaction changed %q.", relation.Name)
}

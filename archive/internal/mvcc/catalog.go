package mvcc

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sync"

	"lacuna/archive"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/ordered"
	"lacuna/internal/sqlerr"
)

// Catalog is the schemas and relations. A change costs nothing for the relations that it leaves alone.
type Catalog struct {
	version version
	// Schemas are in order of id.
	Schemas []archive.Schema
	byID    trie.Map[catalog.Relation]
	// byName has, for each hash, the relations that are not hidden.
	byName trie.Map[[]*catalog.Relation]
	byTag  ordered.Index[catalog.Tag]

	listOnce     sync.Once
	all, visible []*catalog.Relation
}

var nameSeed = maphash.MakeSeed()

func nameHash(schema, name string) uint32 {
	return uint32(maphash.Comparable(nameSeed, [2]string{schema, name})) % (1 << 15)
}

// NewCatalog indexes the relations. It returns a catalog even if they clash.
func NewCatalog(schemas []archive.Schema, contents trie.Map[Content]) (*Catalog, error) {
	empty := &Catalog{version: NewVersion()}
	return empty.Revised(byID(slices.Clone(schemas)), trie.Map[Content]{}, contents)
}

func byID(schemas []archive.Schema) []archive.Schema {
	slices.SortFunc(schemas, func(a, b archive.Schema) int { return cmp.Compare(a.ID, b.ID) })
	return schemas
}

// Revised returns the catalog of some schemas and contents, given that c is that of others. It is c if nothing declared differs.
func (c *Catalog) Revised(schemas []archive.Schema, before, after trie.Map[Content]) (_ *Catalog, clash error) {
	var (
		next  = c
		edit  *trie.Edit
		added []*catalog.Relation
	)
	change := func() {
		if next == c {
			next, edit = &Catalog{version: NewVersion(), Schemas: schemas, byID: c.byID, byName: c.byName, byTag: c.byTag}, &trie.Edit{}
		}
	}
	for diff := range trie.Diff(before, after) {
		if diff.Old != nil && diff.New != nil && diff.Old.Def == diff.New.Def {
			continue
		}
		change()
		var old, current *catalog.Relation
		if diff.Old != nil {
			old = diff.Old.Def.Relation
			next.remove(edit, old)
		}
		if diff.New != nil {
			current = diff.New.Def.Relation
			next.add(edit, current)
			added = append(added, current)
		}
		next.retag(diff.Key, old, current)
	}
	if !slices.Equal(c.Schemas, schemas) {
		change()
		for _, schema := range c.Schemas {
			if _, used := next.byTag.First(catalog.InSchema(schema.Name)); used && next.Schema(schema.Name) == nil {
				clash = UndefinedSchema(schema.Name)
			}
		}
	}
	// Names may have changed hands, so they are checked only at the end.
	for _, relation := range added {
		clash = cmp.Or(clash, next.Admits(relation))
	}
	return next, clash
}

// retag takes nil for a relation that is absent.
func (c *Catalog) retag(id uint32, old, current *catalog.Relation) {
	var gone, come []catalog.Tag
	for diff := range streamOf(current).Producers.Since(streamOf(old).Producers.List) {
		if diff.Old != nil {
			gone = append(gone, catalog.HasProducer(diff.Old.Name))
		}
		if diff.New != nil {
			come = append(come, catalog.HasProducer(diff.New.Name))
		}
	}
	c.byTag = c.byTag.Refile(id, old.Tags(), current.Tags()).Refile(id, gone, come)
}

// Tagged returns the relations that have a tag by id, the hidden ones too.
func (c *Catalog) Tagged(tag catalog.Tag) (relations []*catalog.Relation) {
	for id := range c.byTag.Under(tag) {
		relations = append(relations, c.byID.Get(id))
	}
	return relations
}

func (c *Catalog) add(edit *trie.Edit, relation *catalog.Relation) {
	if c.byID = c.byID.Set(edit, uint32(relation.ID), relation); !relation.IsHidden() {
		hash := nameHash(relation.Schema, relation.Name)
		c.byName = c.byName.Set(edit, hash, new(append(slices.Clip(c.hashed(hash)), relation)))
	}
}

func (c *Catalog) remove(edit *trie.Edit, relation *catalog.Relation) {
	hash := nameHash(relation.Schema, relation.Name)
	others := lists.Filter(c.hashed(hash), func(other *catalog.Relation) bool { return other.ID != relation.ID })
	c.byID, c.byName = c.byID.Set(edit, uint32(relation.ID), nil), c.byName.Set(edit, hash, &others)
}

func (c *Catalog) hashed(hash uint32) []*catalog.Relation {
	if relations := c.byName.Get(hash); relations != nil {
		return *relations
	}
	return nil
}

// named returns the newest relation of a name, other than one. Only a transaction that is bound to fail sees several.
func (c *Catalog) named(schema, name string, except catalog.ID) (found *catalog.Relation) {
	for _, r := range c.hashed(nameHash(schema, name)) {
		if r.Name == name && r.Schema == schema && r.ID != except && (found == nil || r.ID > found.ID) {
			found = r
		}
	}
	return found
}

func (c *Catalog) list() {
	for _, relation := range c.byID.All() {
		if c.all = append(c.all, relation); !relation.IsHidden() {
			c.visible = append(c.visible, relation)
		}
	}
}

// Version is the same for two catalogs only if they are.
func (c *Catalog) Version() uint64 { return uint64(c.version) }

// Relations returns all of them by id, the hidden ones too.
func (c *Catalog) Relations() []*catalog.Relation {
	c.listOnce.Do(c.list)
	return c.all
}

func (c *Catalog) Admits(relation *catalog.Relation) error {
	if c.Schema(relation.Schema) == nil && !relation.IsHidden() {
		return UndefinedSchema(relation.Schema)
	}
	if c.named(relation.Schema, relation.Name, relation.ID) != nil {
		return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", relation.Name)
	}
	return nil
}

func (c *Catalog) Schema(name string) *archive.Schema {
	for i := range c.Schemas {
		if c.Schemas[i].Name == name {
			return &c.Schemas[i]
		}
	}
	return nil
}

func UndefinedSchema(name string) error {
	return sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", name)
}

func DuplicateSchema(name string) error {
	return sqlerr.New(sqlerr.DuplicateSchema, "schema %q already exists", name)
}

func UndefinedRelation(relation *catalog.Relation) error {
	return sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", relation.Name)
}

func ConcurrentUpdate() *sqlerr.Error {
	return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to concurrent update").
		WithHint("The transaction might succeed if retried.")
}

func ConcurrentChange(relation *catalog.Relation) error {
	return ConcurrentUpdate().WithDetail("Another transaction changed %q.", relation.Name)
}

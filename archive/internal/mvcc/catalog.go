package mvcc

import (
	"cmp"
	"slices"

	"lacuna/archive"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// Catalog is the schemas and relations, by id.
type Catalog struct {
	version   version
	Schemas   []archive.Schema
	Relations []*catalog.Relation
	// listed leaves out those that are hidden.
	listed []*catalog.Relation
	names  map[qualifiedName]*catalog.Relation
}

type qualifiedName struct{ schema, name string }

// NewCatalog indexes the relations. It returns a catalog even if they clash.
func NewCatalog(schemas []archive.Schema, contents trie.Map[Content]) (*Catalog, error) {
	slices.SortFunc(schemas, func(a, b archive.Schema) int { return cmp.Compare(a.ID, b.ID) })
	c := &Catalog{version: NewVersion(), Schemas: schemas, names: map[qualifiedName]*catalog.Relation{}}
	var clash error
	for _, content := range contents.All() {
		relation := content.Def.Relation
		if c.Relations = append(c.Relations, relation); !relation.IsHidden() {
			clash = cmp.Or(clash, c.Admits(relation))
			c.names[qualifiedName{relation.Schema, relation.Name}], c.listed = relation, append(c.listed, relation)
		}
	}
	return c, clash
}

func (c *Catalog) Admits(relation *catalog.Relation) error {
	if c.Schema(relation.Schema) == nil && !relation.IsHidden() {
		return UndefinedSchema(relation.Schema)
	}
	if other := c.names[qualifiedName{relation.Schema, relation.Name}]; other != nil && other.ID != relation.ID {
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

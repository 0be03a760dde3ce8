package archive

import (
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// CreateSchema adds a schema (42P06).
func (t *openTxn) CreateSchema(name string) error {
	if t.current().catalog.schema(name) != nil {
		return duplicateSchema(name)
	}
	t.setSchema(name, &Schema{ID: t.archive.NewID(), Name: name})
	return nil
}

func duplicateSchema(name string) error {
	return sqlerr.New(sqlerr.DuplicateSchema, "schema %q already exists", name)
}

// CommentSchema sets a schema's comment (3F000).
func (t *openTxn) CommentSchema(name, comment string) error {
	schema := t.current().catalog.schema(name)
	if schema == nil {
		return undefinedSchema(name)
	}
	t.setSchema(name, &Schema{ID: schema.ID, Name: name, Comment: comment})
	return nil
}

// DropSchema removes an empty schema (3F000, 2BP01).
func (t *openTxn) DropSchema(name string) error {
	current := t.current().catalog
	if current.schema(name) == nil {
		return undefinedSchema(name)
	}
	if slices.ContainsFunc(current.relations, func(r *catalog.Relation) bool { return r.Schema == name }) {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop schema %s because other objects depend on it", name).
			WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
	}
	t.setSchema(name, nil)
	return nil
}

func (t *openTxn) setSchema(name string, schema *Schema) {
	c, known := t.writes.schemas[name]
	if committed := t.seen.catalog.schema(name); !known && committed != nil {
		c.base = committed.ID
	}
	c.mine = schema
	t.writes.schemas, t.view, t.viewCatalog = with(t.writes.schemas, name, c), nil, nil
}

// CreateRelation adds a relation (42P07, 3F000), whose ids come from NewID. The
// archive keeps the pointer: never change a relation that it has been given.
func (t *openTxn) CreateRelation(relation *catalog.Relation) error {
	if err := t.admit(relation); err != nil {
		return err
	}
	if t.current().content(relation.ID) != nil || t.writes.relations.Get(uint32(relation.ID)) != nil {
		return sqlerr.New(sqlerr.InternalError, "the id of relation %q is in use", relation.Name)
	}
	return t.record(relation.ID, change{mine: newContent(newDefinition(relation, newRegistry()))}, nil)
}

func (t *openTxn) admit(relation *catalog.Relation) error {
	if t.ended {
		return errEnded()
	}
	if err := validate(relation); err != nil {
		return err
	}
	// Found now, it fails one statement; found at commit, it would fail its whole group.
	if _, err := encodeRelation(relation); err != nil {
		return err
	}
	return t.current().catalog.admits(relation)
}

// AlterRelation replaces the relation that has the same ID: any name, option, producer,
// expectation, check or index may differ. An appended column is NULL in stored rows.
// A new unique index is built (23505), and stored readings must suit a new repeat window
// or modulus (55000). A column's type, or a stream's key, time or sequence, may change
// only while the relation is empty: to convert, take a snapshot, Truncate, alter, and
// insert from the snapshot.
func (t *openTxn) AlterRelation(relation *catalog.Relation) error {
	if err := t.admit(relation); err != nil {
		return err
	}
	c, err := t.open(relation)
	if err != nil {
		return err
	}
	old := c.mine.def
	def := newDefinition(relation, old.registry)
	if !old.storesAs(def) {
		count := c.mine.count
		if t.routes(c) {
			if count, err = t.archive.spreadSnapshot(t.current(), t.writes).Count(old.relation); err != nil {
				return err
			}
			c.mustBeEmpty = c.mustBeEmpty || c.base != nil && c.base.def.registry == old.registry
		}
		if count > 0 {
			return sqlerr.Unsupported("changing the key, time, sequence or a column's type of %q while it holds data", relation.Name)
		}
		return t.empty(c, relation)
	}
	if !old.countsAs(def) {
		check := func(s *snap) error { return s.checkCounting(old, def) }
		if err := check(t.archive.spreadSnapshot(t.current(), t.writes)); err != nil {
			return err
		}
		// On a single server, a write that comes between fails the commit.
		if t.routes(c) {
			t.BeforeCommit(check)
		}
	}
	d := t.draft(c, true)
	d.def, d.listing, d.version = def, &listing{}, c.mine.version
	if !slices.EqualFunc(old.unique, def.unique, sameIndex) {
		d.version, c.mustSeal = newVersion(), true
		if err := d.rebuildIndexes(old.unique); err != nil {
			return err
		}
	}
	return t.record(relation.ID, c, d)
}

// DropRelation removes a relation and its data.
func (t *openTxn) DropRelation(relation *catalog.Relation) error {
	c, err := t.open(relation)
	if err != nil {
		return err
	}
	return t.record(relation.ID, change{base: c.base, mustSeal: true}, nil)
}

// Truncate empties a table, or makes a stream forget its readings and channels.
func (t *openTxn) Truncate(relation *catalog.Relation) error {
	c, err := t.open(relation)
	if err != nil {
		return err
	}
	return t.empty(c, c.mine.def.relation)
}

func (t *openTxn) empty(c change, relation *catalog.Relation) error {
	return t.record(relation.ID, change{base: c.base, mine: newContent(newDefinition(relation, newRegistry())), mustSeal: true, mustBeEmpty: c.mustBeEmpty}, nil)
}

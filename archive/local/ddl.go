package local

import (
	"context"
	"slices"

	"lacuna/archive"
	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

func (t *Txn) CreateSchema(name string) error {
	if t.current().Catalog.Schema(name) != nil {
		return mvcc.DuplicateSchema(name)
	}
	t.setSchema(name, &archive.Schema{ID: t.archive.NewID(), Name: name})
	return nil
}

func (t *Txn) CommentSchema(name, comment string) error {
	schema := t.current().Catalog.Schema(name)
	if schema == nil {
		return mvcc.UndefinedSchema(name)
	}
	t.setSchema(name, &archive.Schema{ID: schema.ID, Name: name, Comment: comment})
	return nil
}

func (t *Txn) DropSchema(name string) error {
	current := t.current().Catalog
	if current.Schema(name) == nil {
		return mvcc.UndefinedSchema(name)
	}
	if current.Tagged(catalog.InSchema(name)) != nil {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop schema %s because other objects depend on it", name).
			WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
	}
	t.setSchema(name, nil)
	return nil
}

func (t *Txn) setSchema(name string, schema *archive.Schema) {
	c, known := t.writes.Schemas[name]
	if committed := t.seen.Catalog.Schema(name); !known && committed != nil {
		c.Base = committed.ID
	}
	c.Mine = schema
	t.writes.Schemas, t.view = mvcc.With(t.writes.Schemas, name, c), nil
}

func (t *Txn) CreateRelation(relation *catalog.Relation) error {
	if err := t.admit(relation); err != nil {
		return err
	}
	if t.current().Content(relation.ID) != nil || t.writes.Relations.Get(uint32(relation.ID)) != nil {
		return sqlerr.New(sqlerr.InternalError, "the id of relation %q is in use", relation.Name)
	}
	return t.Record(relation.ID, mvcc.Change{Mine: mvcc.NewContent(mvcc.NewDefinition(relation, mvcc.NewRegistry()))}, nil)
}

func (t *Txn) admit(relation *catalog.Relation) error {
	if t.ended {
		return ErrEnded()
	}
	if err := mvcc.Validate(relation); err != nil {
		return err
	}
	// Found now, it fails one statement; found at commit, it would fail its whole group.
	var earlier *catalog.Relation
	if c := t.current().Content(relation.ID); c != nil {
		earlier = c.Def.Relation
	}
	if _, err := mvcc.EncodeRelation(earlier, relation); err != nil {
		return err
	}
	return t.current().Catalog.Admits(relation)
}

func (t *Txn) AlterRelation(_ context.Context, relation *catalog.Relation) error {
	return t.Alter(relation, func(old, next *mvcc.Definition) error {
		// A write that comes between this check and the commit fails the commit.
		return mvcc.CheckAlteration(t.archive.View(t.current()), old, next)
	})
}

// Alter is AlterRelation, with the caller's own check that the stored rows suit the new definition.
func (t *Txn) Alter(relation *catalog.Relation, check func(old, next *mvcc.Definition) error) error {
	if err := t.admit(relation); err != nil {
		return err
	}
	c, err := t.Open(relation)
	if err != nil {
		return err
	}
	old := c.Mine.Def
	def := old.Altered(relation)
	if err := check(old, def); err != nil {
		return err
	}
	if !old.StoresAs(def) {
		return t.empty(c, relation)
	}
	d := t.draft(c, true)
	d.Def, d.Listing, d.Version = def, &mvcc.Listing{}, c.Mine.Version
	if !slices.EqualFunc(old.Unique, def.Unique, mvcc.SameIndex) {
		d.Version, c.MustSeal = mvcc.NewVersion(), true
		if err := d.RebuildIndexes(old.Unique); err != nil {
			return err
		}
	}
	return t.Record(relation.ID, c, d)
}

func (t *Txn) DropRelation(relation *catalog.Relation) error {
	c, err := t.Open(relation)
	if err != nil {
		return err
	}
	return t.Record(relation.ID, mvcc.Change{Base: c.Base, MustSeal: true}, nil)
}

func (t *Txn) Truncate(relation *catalog.Relation) error {
	c, err := t.Open(relation)
	if err != nil {
		return err
	}
	return t.empty(c, c.Mine.Def.Relation)
}

func (t *Txn) empty(c mvcc.Change, relation *catalog.Relation) error {
	return t.Record(relation.ID, mvcc.Change{Base: c.Base, Mine: mvcc.NewContent(mvcc.NewDefinition(relation, mvcc.NewRegistry())), MustSeal: true}, nil)
}

// RequireEmpty has nothing to add, since the merge at commit finds such readings.
func (t *Txn) RequireEmpty(*catalog.Relation) error { return nil }

func (t *Txn) Put(key string, value []byte) {
	t.writes.Entries, t.view = mvcc.With(t.writes.Entries, key, slices.Clone(value)), nil
}

func (t *Txn) Renew(producer catalog.ID) { t.renew(producer, mvcc.Lease{Renewed: t.archive.Env.Now()}) }

func (t *Txn) renew(producer catalog.ID, renewal mvcc.Lease) {
	t.writes.Leases, t.view = mvcc.WithRenewal(t.writes.Leases, uint32(producer), renewal), nil
}

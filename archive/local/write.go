package local

import (
	"context"
	"slices"

	"lacuna/archive"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/vector"
)

func (t *Txn) Insert(_ context.Context, relation *catalog.Relation, batch *vector.Batch, options archive.WriteOptions) (archive.Result, error) {
	c, err := t.Open(relation)
	if err == nil {
		err = c.Mine.Def.Accepts(batch)
	}
	if err != nil {
		return archive.Result{}, err
	}
	v, d := &t.verdicts, &t.inserting
	*v = *mvcc.NewVerdicts(batch.Len, options)
	if batch.Len > 0 {
		*d = *c.Mine.Draft()
		d.IsLogged = c.Mine == c.Base && t.archive.Latest().Position == nil
		t.bound(d, c.Base, true)
		// A retry that changed nothing has nothing to commit.
		if err = d.Insert(&t.archive.Env, batch, options, v, t.leases); err == nil && d.Parts != c.Mine.Parts {
			c.Conflicts, c.Adds, c.Exact = c.Conflicts|1<<options.Conflict, true, c.Exact || options.Resolves
			err = t.Record(relation.ID, c, d)
		}
		if err != nil {
			return archive.Result{}, err
		}
	}
	if options.Producer != 0 {
		t.NoteWrite(options.Producer)
	}
	return v.Result(options.Reject), nil
}

func (t *Txn) UpdateRows(seen archive.Snapshot, table *catalog.Relation, ids []archive.RowID, rows *vector.Batch) error {
	c, err := t.Open(table)
	if err != nil || len(ids) == 0 {
		return err
	}
	d := t.draft(c, rows != nil)
	if err := d.UpdateRows(&c, seen, ids, rows); err != nil {
		return err
	}
	c.Exact = true
	return t.Record(table.ID, c, d)
}

func (t *Txn) RequireUnchanged(seen archive.Snapshot, table *catalog.Relation, ids []archive.RowID) error {
	latest := t.archive.Holds.Latest()
	defer latest.Release()
	return mvcc.CheckUnchanged(seen, table, latest.State.Content(table.ID), slices.Compact(slices.Sorted(slices.Values(ids))))
}

func (t *Txn) UpdateReadings(_ context.Context, stream *catalog.Relation, old, updated *vector.Batch) error {
	c, err := t.Open(stream)
	adds := updated != nil && updated.Len > 0
	if err != nil || old.Len == 0 && !adds {
		return err
	}
	d := c.Mine.Draft()
	if err := d.UpdateReadings(&t.archive.Env, old, updated); err != nil {
		return err
	}
	c.Exact, c.Adds = true, c.Adds || adds
	return t.Record(stream.ID, c, d)
}

// leases returns those that are committed now, with the transaction's own renewals.
func (t *Txn) leases() trie.Map[mvcc.Lease] {
	leases := t.archive.Latest().Leases
	for id, renewal := range t.writes.Leases.All() {
		leases = mvcc.WithRenewal(leases, id, *renewal)
	}
	return leases
}

// NoteWrite renews the lease of a producer in whose name readings were written.
func (t *Txn) NoteWrite(producer catalog.ID) {
	t.renew(producer, mvcc.Lease{Written: t.archive.Env.Now()})
}

// Open returns the transaction's version of a relation, to be changed and recorded.
func (t *Txn) Open(relation *catalog.Relation) (mvcc.Change, error) {
	if t.ended {
		return mvcc.Change{}, ErrEnded()
	}
	if err := t.archive.store.Failure(); err != nil {
		return mvcc.Change{}, err
	}
	if c := t.writes.Relations.Get(uint32(relation.ID)); c != nil {
		if c.Mine == nil {
			return mvcc.Change{}, mvcc.UndefinedRelation(relation)
		}
		return *c, nil
	}
	if t.seen == nil || t.seen.Content(relation.ID) == nil {
		t.Refresh()
	}
	base := t.seen.Content(relation.ID)
	if base == nil {
		return mvcc.Change{}, mvcc.UndefinedRelation(relation)
	}
	return mvcc.Change{Base: base, Mine: base}, nil
}

func (t *Txn) draft(c mvcc.Change, adds bool) *mvcc.Draft {
	d := c.Mine.Draft()
	t.bound(d, c.Base, adds)
	return d
}

// bound lets a change to a table spill, since it may be too large for memory even by itself.
func (t *Txn) bound(d *mvcc.Draft, base *mvcc.Content, adds bool) {
	if d.Def.Stream != nil {
		return
	}
	d.Relieve = func(d *mvcc.Draft) error {
		if d.Memory <= t.archive.Options.HeadBytes {
			return nil
		}
		spilled, err := t.spill(mvcc.Change{Base: base, Mine: &d.Content, Memory: d.Memory, Adds: adds})
		if err == nil {
			d.Content, d.Memory, d.Spilled = *spilled, 0, true
		}
		return err
	}
}

// Record makes a draft, unless it is nil, the transaction's version of its relation.
// Once that holds too much memory, its rows go to blocks that only it knows of.
func (t *Txn) Record(id catalog.ID, c mvcc.Change, d *mvcc.Draft) error {
	if d != nil {
		if d.Spilled {
			c.Memory, c.MustSeal = 0, true
		}
		before := c.Mine
		c.Mine, c.Memory, c.Volume = d.Finish(), c.Memory+d.Memory, c.Volume+d.Volume
		if c.Append = d.Append; c.Append != nil {
			c.Append.Before, c.Append.After = before, c.Mine
		}
	}
	c.KeysOnly = c.Mine != nil && t.KeysOnly && c.Mine.Def.Stream != nil
	if c.Mine != nil && !c.KeysOnly && (c.Memory > t.archive.headLimit(c.Mine) || t.isPressed(c.Memory)) {
		spilled, err := t.spill(c)
		if err != nil {
			return err
		}
		c.Mine, c.Memory, c.MustSeal = spilled, 0, true
	}
	old, grown := t.writes.Relations.Get(uint32(id)), c.Memory
	if old != nil {
		grown -= old.Memory
	}
	t.setMemory(t.uncommitted.bytes + grown)
	if t.edit == nil {
		t.edit = &trie.Edit{}
	}
	// Unless it was spilled, it reaches no block that the hold does not cover already.
	if t.writes.Relations, t.view = t.writes.Relations.Set(t.edit, uint32(id), &c), nil; c.MustSeal {
		t.setWrites(t.writes)
	}
	return nil
}

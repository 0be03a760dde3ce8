package write

import (
	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/locks"
)

// target is a relation that a statement writes to.
type target struct {
	*Runner
	*validator
	// parents follow its foreign keys, and children those that refer to it.
	parents, children []*link
	// current is whether the transaction has caught up since the statement began, or last waited.
	current bool
}

func (r *Runner) newTarget(relation *catalog.Relation) (*target, error) {
	t := &target{Runner: r, validator: new(validator)}
	return t, t.aim(relation)
}

// aim makes a relation the target.
func (t *target) aim(relation *catalog.Relation) error {
	*t = target{Runner: t.Runner, validator: t.validator}
	for _, key := range relation.ForeignKeys {
		t.parents = append(t.parents, newLink(Reference{relation, key}, false))
	}
	return t.open(t.Runner, relation)
}

// newChangeTarget is newTarget for a statement that may change or remove stored rows.
func (r *Runner) newChangeTarget(relation *catalog.Relation) (*target, error) {
	t, err := r.newTarget(relation)
	if err == nil && relation.Stream == nil {
		for _, reference := range ReferencesTo(r.Query.Snapshot, relation.ID) {
			t.children = append(t.children, newLink(reference, true))
		}
	}
	return t, err
}

// inserting notes valid rows that are about to be inserted.
func (t *target) inserting(rows *vector.Batch, lines []int64) {
	for _, parent := range t.parents {
		parent.noteChildren(nil, rows, lines)
	}
}

// update replaces rows that were read from seen, and returns the rows as stored.
func (t *target) update(seen archive.Snapshot, old, updated *vector.Batch, ids []archive.RowID) (*vector.Batch, error) {
	updated, err := t.require(updated)
	if err != nil {
		return nil, err
	}
	if t.changesKeys(old, updated) {
		err = t.lockMoved(seen, old, updated, ids)
	} else {
		err = t.lockUnchanged(seen, old, ids, locks.NoKeyUpdate)
	}
	switch {
	case err != nil:
		return nil, err
	case t.relation.Stream != nil:
		return updated, t.Txn.UpdateReadings(t.Query.Env.Context, t.relation, old, updated)
	}
	for _, parent := range t.parents {
		parent.noteChildren(old, updated, nil)
	}
	for _, child := range t.children {
		child.noteParents(old, updated)
	}
	return updated, t.Txn.UpdateRows(seen, t.relation, ids, updated)
}

// delete removes rows that were read from seen.
func (t *target) delete(seen archive.Snapshot, old *vector.Batch, ids []archive.RowID) error {
	if err := t.lockUnchanged(seen, old, ids, locks.Update); err != nil {
		return err
	}
	if err := t.lockKeys(old); err != nil {
		return err
	}
	if t.relation.Stream != nil {
		return t.Txn.UpdateReadings(t.Query.Env.Context, t.relation, old, nil)
	}
	for _, child := range t.children {
		child.noteParents(old, nil)
	}
	return t.Txn.UpdateRows(seen, t.relation, ids, nil)
}

// finish enforces the foreign keys, once all of the statement's rows are written.
func (t *target) finish() error {
	for _, child := range t.children {
		if err := t.cascade(child); err != nil {
			return err
		}
		if err := t.enforce(child); err != nil {
			return err
		}
	}
	for _, parent := range t.parents {
		if err := t.enforce(parent); err != nil {
			return err
		}
	}
	return nil
}

package mvcc

import (
	"cmp"
	"errors"
	"math/bits"
	"slices"

	"lacuna/archive"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
)

// Rebasing is a three-way merge. A channel or table that only one side has changed is
// taken from that side as it is. Where both have, the rows that the transaction removed
// must still be there as it saw them, or an update would be lost; and the rows that it
// added go through the checks of identity and uniqueness again. Where the two sides are
// interchangeable, the smaller is applied to the larger, so that a trickle of other
// commits does not make a bulk load or a long transaction do its work over.

// checkedRows is how many rows of a merged table are checked for duplicates at once.
const checkedRows = 512 << 10

// Rebase returns the writes as changes to latest. Those that clash stay as they were,
// and the error is the first of theirs.
func (w WriteSet) Rebase(e *Env, latest *State) (_ WriteSet, clash error) {
	edit := &trie.Edit{}
	for id := range w.Relations.All() {
		clash = cmp.Or(clash, w.rebase(e, edit, id, latest))
	}
	return w, clash
}

func (w *WriteSet) rebase(e *Env, edit *trie.Edit, id uint32, latest *State) error {
	c, theirs := w.Relations.Get(id), latest.Contents.Get(id)
	if c == nil || theirs == c.Base {
		return nil
	}
	rebased := *c
	err := rebased.rebase(e, theirs)
	if err == nil {
		w.Relations = w.Relations.Set(edit, id, &rebased)
	}
	return err
}

// Over returns latest with the writes in it, even if they clash with its catalog.
func (w WriteSet) Over(latest *State) (*State, error) {
	contents, edit := latest.Contents, &trie.Edit{}
	for id, c := range w.Relations.All() {
		contents = contents.Set(edit, id, c.Mine)
	}
	return w.stateOf(latest, contents, latest)
}

// View is what a transaction sees: its writes over a committed state. The zero View has seen nothing.
type View struct {
	State *State
	// shown are the writes that the state has.
	shown trie.Map[Change]
}

// Advance is Rebase and Over, at the cost of only what has changed since the last call.
// So a transaction may write to any number of relations, a statement each.
func (v *View) Advance(e *Env, w WriteSet, latest *State) WriteSet {
	earlier, under := latest, latest
	if v.State != nil {
		earlier, under = v.State, v.State.Under
	}
	contents, edit := earlier.Contents, &trie.Edit{}
	update := func(id uint32) {
		_ = w.rebase(e, edit, id, latest) // the commit reports a clash
		if c := w.Relations.Get(id); c != nil {
			contents = contents.Set(edit, id, c.Mine)
		} else {
			contents = contents.Set(edit, id, latest.Contents.Get(id))
		}
	}
	for diff := range trie.Diff(v.shown, w.Relations) {
		update(diff.Key)
	}
	for diff := range trie.Diff(under.Contents, latest.Contents) {
		update(diff.Key)
	}
	v.State, _ = w.stateOf(latest, contents, earlier)
	v.State.Under, v.shown = latest, w.Relations
	return w
}

// stateOf returns latest with the given contents and the rest of the writes. Its catalog is made from that of a similar state.
func (w WriteSet) stateOf(latest *State, contents trie.Map[Content], similar *State) (*State, error) {
	next := *latest
	next.Contents = contents
	for id, renewal := range w.Leases.All() {
		next.Leases = WithRenewal(next.Leases, id, *renewal)
	}
	for key, value := range w.Entries {
		next.Entries = WithEntry(next.Entries, key, value)
	}
	schemas, schemaClash := w.schemasOver(latest.Catalog)
	var err error
	next.Catalog, err = similar.Catalog.Revised(schemas, similar.Contents, contents)
	return &next, cmp.Or(schemaClash, err)
}

func (w WriteSet) schemasOver(latest *Catalog) (schemas []archive.Schema, clash error) {
	if len(w.Schemas) == 0 {
		return latest.Schemas, nil
	}
	for _, schema := range latest.Schemas {
		if _, changed := w.Schemas[schema.Name]; !changed {
			schemas = append(schemas, schema)
		}
	}
	for name, c := range w.Schemas {
		if theirs := latest.Schema(name); theirs != nil && theirs.ID != c.Base {
			clash = DuplicateSchema(name)
		} else if theirs == nil && c.Base != 0 {
			clash = UndefinedSchema(name)
		}
		if c.Mine != nil {
			schemas = append(schemas, *c.Mine)
		}
	}
	return byID(schemas), clash
}

func (c *Change) rebase(e *Env, theirs *Content) error {
	base, mine := c.Base, c.Mine
	c.Base = theirs
	switch {
	case mine == nil:
		return nil
	case base == nil || theirs == nil:
		return ConcurrentChange(mine.Def.Relation)
	case c.KeysOnly:
		return c.rebaseKeys(base, mine, theirs)
	case theirs.Def == base.Def && theirs.Version == base.Version:
		// Only sealed meanwhile. The merge below would also do, and keep that work.
		if !base.Def.PassesTo(mine.Def) {
			return nil
		}
	case mine.Def.Registry != base.Def.Registry:
		// A bare truncation can follow anything. One that rewrote the rows would lose theirs.
		if mine.Count > 0 || mine.Def.Relation != theirs.Def.Relation {
			return ConcurrentChange(mine.Def.Relation)
		}
		return nil
	case mine.Def != base.Def && theirs.Def != base.Def, !base.Def.PassesTo(mine.Def), !base.Def.PassesTo(theirs.Def):
		return ConcurrentChange(mine.Def.Relation)
	}
	d := theirs.Draft()
	if mine.Def != base.Def {
		d.Def, d.Listing = mine.Def, &Listing{}
	}
	if err := c.merge(e, d, base, mine, theirs.written-base.written < c.Volume); errors.Is(err, series.ErrAbsent) {
		return ConcurrentUpdate()
	} else if err != nil {
		return err
	}
	d.written = theirs.written + c.Volume
	c.Mine, c.Memory = d.Finish(), c.Memory+d.Memory
	return nil
}

// merge brings into d, which begins as theirs, the changes from base to mine.
func (c *Change) merge(e *Env, d *Draft, base, mine *Content, mineIsLarger bool) error {
	if d.Def.Stream == nil {
		return c.mergeTable(d, base, mine, mineIsLarger)
	}
	var w *streamWrite
	for diff := range trie.Diff(base.Parts, mine.Parts) {
		switch {
		case diff.Old.SameVersion(diff.New):
		case diff.Old.SameVersion(d.Parts.Get(diff.Key)):
			d.carry(diff.Key, diff.Old, d.Parts.Get(diff.Key), diff.New)
		case diff.Old.IsEmpty() && d.Parts.Get(diff.Key).IsEmpty():
			d.put(diff.Key, diff.New)
		default:
			if w == nil {
				w = e.newStreamWrite(d, &Verdicts{Conflict: c.conflict()})
				defer w.release()
			}
			if mineIsLarger && w.adoptWithTheirs(diff) {
				continue
			}
			if err := c.mergeChannel(w, diff); err != nil {
				return err
			}
		}
	}
	return nil
}

// conflict returns what the transaction's insertions do on a conflict, if they agree.
func (c *Change) conflict() archive.Conflict {
	if c.Exact || bits.OnesCount8(c.Conflicts) != 1 {
		return archive.ConflictError
	}
	return archive.Conflict(bits.TrailingZeros8(c.Conflicts))
}

// clash turns a duplicate that a rebase found into the error to report. Where the
// transaction had asked for something else than an error, trying again will give it that.
func (c *Change) clash(err *sqlerr.Error) error {
	if c.Conflicts&^(1<<archive.ConflictError) != 0 {
		return ConcurrentUpdate().WithDetail("%s", err.Detail)
	}
	return err
}

// eachDifference gives the rows that turn a into b, in batches that visit may keep.
func eachDifference(layout *series.Layout, a, b series.Series, visit func(removed, added *vector.Batch) error) error {
	w := series.NewWorker(layout)
	defer w.Release()
	removed, added := vector.NewBatch(layout.Types), vector.NewBatch(layout.Types)
	err := w.Diff(a, b, removed, added, func() error {
		gone, come := *removed, *added
		*removed, *added = *vector.NewBatch(layout.Types), *vector.NewBatch(layout.Types)
		return visit(&gone, &come)
	})
	if err != nil || removed.Len+added.Len == 0 {
		return err
	}
	return visit(removed, added)
}

func (c *Change) mergeTable(d *Draft, base, mine *Content, mineIsLarger bool) error {
	if base.Parts.Get(TableRows).SameVersion(mine.Parts.Get(TableRows)) {
		return nil
	}
	smaller := mine.Rows(TableRows)
	if unchanged := base.Parts.Get(TableRows).SameVersion(d.Parts.Get(TableRows)); unchanged || mineIsLarger {
		smaller = d.Rows(TableRows)
		if d.Parts, d.Count = mine.Parts, mine.Count; unchanged {
			return nil
		}
	}
	// Keys may have changed hands across batches, so they are checked only at the end.
	var changed []archive.RowID
	err := eachDifference(&d.Def.Layout, base.Rows(TableRows), smaller, func(removed, added *vector.Batch) error {
		suspects, err := d.changeRows(series.All(removed), series.All(added))
		if len(suspects) > 0 {
			changed = append(changed, added.Cols[0].Ints...)
		}
		return err
	})
	if err != nil {
		return err
	}
	for ids := range slices.Chunk(changed, checkedRows) {
		rows, err := d.fetchRows(ids)
		if err != nil {
			return err
		}
		if duplicate, err := d.findDuplicate(series.All(rows), d.Def.Unique); err != nil {
			return err
		} else if duplicate != nil {
			return c.clash(duplicate.violation(d.Def))
		}
	}
	return nil
}

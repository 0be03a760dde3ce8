package archive

import (
	"cmp"
	"errors"
	"maps"
	"math/bits"
	"slices"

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

// rebase returns the writes as changes to latest. Those that clash stay as they were,
// and the error is the first of theirs.
func (w writes) rebase(a *Archive, latest *state) (writes, error) {
	var clash error
	for id, c := range w.relations.All() {
		theirs := latest.contents.Get(id)
		if theirs == c.base {
			continue
		}
		rebased := *c
		if err := rebased.rebase(a, theirs); err != nil {
			clash = cmp.Or(clash, err)
		} else {
			w.relations = w.relations.Set(nil, id, &rebased)
		}
	}
	return w, clash
}

// over returns latest with the writes in it, even if they clash with its catalog.
// The new catalog is made afresh unless it is known.
func (w writes) over(latest *state, known *catalogState) (*state, error) {
	next := *latest
	altered := len(w.schemas) > 0
	for id, c := range w.relations.All() {
		next.contents = next.contents.Set(nil, id, c.mine)
		altered = altered || c.alters() || c.base != latest.contents.Get(id)
	}
	for id, renewal := range w.leases.All() {
		next.leases = withRenewal(next.leases, id, *renewal)
	}
	if len(w.entries) > 0 {
		next.entries = maps.Clone(w.entries)
		for key, value := range latest.entries {
			if _, written := w.entries[key]; !written {
				next.entries[key] = value
			}
		}
		maps.DeleteFunc(next.entries, func(_ string, value []byte) bool { return value == nil })
	}
	if !altered || known != nil {
		next.catalog = cmp.Or(known, latest.catalog)
		return &next, nil
	}
	schemas, schemaClash := w.schemasOver(latest.catalog)
	var err error
	next.catalog, err = newCatalog(schemas, next.contents)
	return &next, cmp.Or(schemaClash, err)
}

func (w writes) schemasOver(latest *catalogState) (schemas []Schema, clash error) {
	for _, schema := range latest.schemas {
		if _, changed := w.schemas[schema.Name]; !changed {
			schemas = append(schemas, schema)
		}
	}
	for name, c := range w.schemas {
		if theirs := latest.schema(name); theirs != nil && theirs.ID != c.base {
			clash = duplicateSchema(name)
		} else if theirs == nil && c.base != 0 {
			clash = undefinedSchema(name)
		}
		if c.mine != nil {
			schemas = append(schemas, *c.mine)
		}
	}
	return schemas, clash
}

func (c *change) rebase(a *Archive, theirs *content) error {
	base, mine := c.base, c.mine
	c.base = theirs
	switch {
	case mine == nil:
		return nil
	case base == nil || theirs == nil:
		return concurrentChange(mine.def.relation)
	case c.routed:
		return c.rebaseRouted(base, mine, theirs)
	case theirs.def == base.def && theirs.version == base.version:
		// Only sealed meanwhile. The merge below would also do, and keep that work.
		if !base.def.passesTo(mine.def) {
			return nil
		}
	case mine.def.registry != base.def.registry:
		// A bare truncation can follow anything. One that rewrote the rows would lose theirs.
		if mine.count > 0 || mine.def.relation != theirs.def.relation {
			return concurrentChange(mine.def.relation)
		}
		return nil
	case mine.def != base.def && theirs.def != base.def, !base.def.passesTo(mine.def), !base.def.passesTo(theirs.def):
		return concurrentChange(mine.def.relation)
	}
	d := theirs.draft()
	if mine.def != base.def {
		d.def, d.listing = mine.def, &listing{}
	}
	if err := c.merge(a, d, base, mine, theirs.written-base.written < c.volume); errors.Is(err, series.ErrAbsent) {
		return concurrentUpdate()
	} else if err != nil {
		return err
	}
	d.written = theirs.written + c.volume
	c.mine, c.memory = d.finish(), c.memory+d.memory
	return nil
}

// merge brings into d, which begins as theirs, the changes from base to mine.
func (c *change) merge(a *Archive, d *draft, base, mine *content, mineIsLarger bool) error {
	if d.def.stream == nil {
		return c.mergeTable(d, base, mine, mineIsLarger)
	}
	var w *streamWrite
	for diff := range trie.Diff(base.parts, mine.parts) {
		switch {
		case diff.Old.sameVersion(diff.New):
		case diff.Old.sameVersion(d.parts.Get(diff.Key)), diff.Old.vacant() && d.parts.Get(diff.Key).vacant():
			d.put(diff.Key, diff.New)
		default:
			if w == nil {
				w = a.newStreamWrite(d, &verdicts{conflict: c.conflict()})
				defer w.worker.Release()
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
func (c *change) conflict() Conflict {
	if c.exact || bits.OnesCount8(c.conflicts) != 1 {
		return ConflictError
	}
	return Conflict(bits.TrailingZeros8(c.conflicts))
}

// clash turns a duplicate that a rebase found into the error to report. Where the
// transaction had asked for something else than an error, trying again will give it that.
func (c *change) clash(err *sqlerr.Error) error {
	if c.conflicts&^(1<<ConflictError) != 0 {
		return concurrentUpdate().WithDetail("%s", err.Detail)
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

func (c *change) mergeTable(d *draft, base, mine *content, mineIsLarger bool) error {
	if base.parts.Get(tableRows).sameVersion(mine.parts.Get(tableRows)) {
		return nil
	}
	smaller := mine.rows(tableRows)
	if unchanged := base.parts.Get(tableRows).sameVersion(d.parts.Get(tableRows)); unchanged || mineIsLarger {
		smaller = d.rows(tableRows)
		if d.parts, d.count = mine.parts, mine.count; unchanged {
			return nil
		}
	}
	// Keys may have changed hands across batches, so they are checked only at the end.
	var changed []RowID
	err := eachDifference(&d.def.layout, base.rows(tableRows), smaller, func(removed, added *vector.Batch) error {
		suspects, err := d.changeRows(series.All(removed), series.All(added))
		if len(suspects) > 0 {
			changed = append(changed, added.Cols[0].Ints...)
		}
		return err
	})
	if err != nil {
		return err
	}
	for ids := range slices.Chunk(changed, writerRows) {
		rows, err := d.fetchRows(ids)
		if err != nil {
			return err
		}
		if duplicate, err := d.findDuplicate(series.All(rows), d.def.unique); err != nil {
			return err
		} else if duplicate != nil {
			return c.clash(duplicate.violation(d.def))
		}
	}
	return nil
}

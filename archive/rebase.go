package archive

import (
	"cmp"
	"errors"
	"maps"
	"math/bits"
	"slices"

	"lacuna/archive/internal/gaps"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Rebasing is a three-way merge. A channel or table that only one side has changed is
// taken from that side as it is. Where both have, the rows that the transaction removed
// must still be there as it saw them, or an update would be lost; and the rows that it
// added go through the checks of identity and uniqueness again.

// rebase returns the writes as changes to latest. Those that clash stay as they were,
// and the error is the first of theirs.
func (w writes) rebase(latest *state) (writes, error) {
	var clash error
	for id, c := range w.relations.All() {
		theirs := latest.contents.Get(id)
		if theirs == c.base {
			continue
		}
		rebased := *c
		if err := rebased.rebase(theirs); err != nil {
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

func (c *change) rebase(theirs *content) error {
	base, mine := c.base, c.mine
	c.base = theirs
	switch {
	case mine == nil:
		return nil
	case base == nil || theirs == nil:
		return concurrentChange(mine.def.relation)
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
	if err := c.merge(d, base, mine); errors.Is(err, series.ErrAbsent) {
		return concurrentUpdate()
	} else if err != nil {
		return err
	}
	c.mine, c.memory = d.finish(), c.memory+d.memory
	return nil
}

func (c *change) merge(d *draft, base, mine *content) error {
	if d.def.stream == nil {
		return c.mergeTable(d, base, mine)
	}
	var w *streamWrite
	for diff := range trie.Diff(base.parts, mine.parts) {
		switch {
		case diff.Old.sameVersion(diff.New):
		case diff.Old.sameVersion(d.parts.Get(diff.Key)):
			d.put(diff.Key, diff.New)
		default:
			if w == nil {
				w = newStreamWrite(d, &verdicts{conflict: c.conflict()})
				defer w.worker.Release()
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

func (c *change) mergeTable(d *draft, base, mine *content) error {
	if base.parts.Get(tableRows).sameVersion(mine.parts.Get(tableRows)) {
		return nil
	}
	if base.parts.Get(tableRows).sameVersion(d.parts.Get(tableRows)) {
		d.parts, d.count = mine.parts, mine.count
		return nil
	}
	// Keys may have changed hands across batches, so they are checked only at the end.
	var changed []RowID
	err := eachDifference(&d.def.layout, base.rows(tableRows), mine.rows(tableRows), func(removed, added *vector.Batch) error {
		changed = append(changed, added.Cols[0].Ints...)
		return d.changeRows(series.All(removed), series.All(added))
	})
	if err != nil || len(d.def.unique) == 0 {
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

func (c *change) mergeChannel(w *streamWrite, diff trie.Change[part]) error {
	d, id := w.draft, ChannelID(diff.Key)
	before, after := cmp.Or(diff.Old.state(), &channelState{}), diff.New.channel
	if before != after {
		merged := *w.channel(id)
		if after.bound != before.bound {
			if merged.bound != before.bound && merged.bound != after.bound {
				return concurrentChange(d.def.relation)
			}
			merged.bound = after.bound
		}
		if !slices.Equal(before.deletions, after.deletions) {
			old := before.deletions.Within(catalog.Always, catalog.Forever)
			fresh, err := w.vacant(id, subtractPoints(after.deletions.Within(merged.keptFrom(), catalog.Forever), old), diff.Old.series())
			if err != nil {
				return err
			}
			merged.deletions = merged.deletions.With(fresh)
		}
		d.set(diff.Key, d.rows(diff.Key), &merged)
	}
	return eachDifference(&d.def.layout, diff.Old.series(), diff.New.rows, func(removed, added *vector.Batch) error {
		// Only a transaction that read what it replaced minds whether that has changed.
		if c.exact || bits.OnesCount8(c.conflicts) > 1 {
			if err := d.apply(w.worker, diff.Key, series.All(removed), series.Rows{}, w.channel(id)); err != nil {
				return err
			}
		} else if c.conflict() == ConflictMerge {
			keepChangedMeasures(d.def, removed, added)
		}
		// What retention has overtaken meanwhile is discarded with the rest.
		_, kept := series.All(added).Split(w.channel(id).keptFrom() - 1)
		if err := w.insertInto(id, kept); err != nil {
			return err
		}
		if w.first != nil {
			return c.clash(w.first.Err)
		}
		return nil
	})
}

// vacant returns the places of deleted readings, less those that the transaction had
// both filled and emptied, and another has filled meanwhile.
func (w *streamWrite) vacant(id ChannelID, places []gaps.Point, base series.Series) ([]gaps.Point, error) {
	other := series.NewWorker(&w.def.layout)
	defer other.Release()
	var failure error
	holds := func(worker *series.Worker, rows series.Series, place gaps.Point) bool {
		found, err := worker.Find(rows, place.Time, place.Time)
		for failure = cmp.Or(failure, err); found.Len() > 0 && w.def.pointOf(found.Batch, found.From) != place; {
			found.From++
		}
		return found.Len() > 0
	}
	places = slices.DeleteFunc(places, func(place gaps.Point) bool {
		return !holds(other, base, place) && holds(w.worker, w.draft.rows(uint32(id)), place)
	})
	return places, failure
}

// keepChangedMeasures blanks the values that a merge had only copied from the stored
// reading, so that merging again does not put them back over newer ones.
func keepChangedMeasures(def *definition, removed, added *vector.Batch) {
	times := removed.Cols[timeColumn].Ints
	for row, t := range added.Cols[timeColumn].Ints {
		for old := series.Below(times, t); old < len(times) && times[old] == t; old++ {
			if def.layout.Numbered && removed.Cols[numberColumn].Ints[old] != added.Cols[numberColumn].Ints[row] {
				continue
			}
			for place := def.firstMeasure; place < len(added.Cols); place++ {
				if types.Compare(removed.Cols[place].Value(old), added.Cols[place].Value(row)) == 0 {
					added.Cols[place].Set(row, types.Null)
				}
			}
		}
	}
}

// subtractPoints returns points without those in others. Both are in order.
func subtractPoints(points, others []gaps.Point) []gaps.Point {
	return slices.DeleteFunc(points, func(p gaps.Point) bool {
		_, found := slices.BinarySearchFunc(others, p, gaps.Point.Compare)
		return found
	})
}

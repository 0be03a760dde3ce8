package mvcc

import (
	"cmp"
	"math/bits"
	"slices"

	"lacuna/archive"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// adoptWithTheirs takes the transaction's channel and adds the others' new readings to
// it. If they did anything else, or one conflicts, it leaves the channel as it was.
func (w *streamWrite) adoptWithTheirs(diff trie.Change[Part]) bool {
	theirs := w.draft.Parts.Get(diff.Key)
	base := cmp.Or(diff.Old.State(), &ChannelState{})
	if theirs == nil || !base.equal(theirs.Channel) || !base.equal(diff.New.Channel) {
		return false
	}
	revisions, err := revisionsOver(w.worker, diff.Old, diff.New, theirs)
	if err != nil {
		return false
	}
	w.draft.put(diff.Key, diff.New)
	strict := streamWrite{Verdicts: &Verdicts{}, env: w.env, draft: w.draft, def: w.def, worker: w.worker}
	err = eachDifference(&w.def.Layout, diff.Old.Series(), theirs.Rows, func(removed, added *vector.Batch) error {
		if removed.Len > 0 {
			return series.ErrAbsent
		}
		return strict.insertInto(archive.ChannelID(diff.Key), series.All(added))
	})
	if err != nil || strict.First != nil {
		w.draft.put(diff.Key, theirs)
		return false
	}
	if state := *w.channel(archive.ChannelID(diff.Key)); state.Revisions.Serial+revisions.Serial > 0 {
		state.Revisions = revisions
		w.draft.Set(diff.Key, w.draft.Rows(diff.Key), &state)
	}
	return true
}

// equal compares two states of one channel, but for their revisions.
func (c *ChannelState) equal(other *ChannelState) bool {
	return c.bound == other.bound && c.longestResend == other.longestResend && c.Discarded == other.Discarded && slices.Equal(c.Deletions, other.Deletions)
}

func (c *Change) mergeChannel(w *streamWrite, diff trie.Change[Part]) error {
	d, id := w.draft, archive.ChannelID(diff.Key)
	before, after := cmp.Or(diff.Old.State(), &ChannelState{}), diff.New.Channel
	if before != after {
		merged := *w.channel(id)
		if after.bound != before.bound {
			if merged.bound != before.bound && merged.bound != after.bound {
				return ConcurrentChange(d.Def.Relation)
			}
			merged.bound = after.bound
		}
		if !slices.Equal(before.Deletions, after.Deletions) {
			old, kept := before.Deletions.Within(merged.keptFrom(), catalog.Forever), after.Deletions.Within(merged.keptFrom(), catalog.Forever)
			filled := subtractPoints(slices.Clone(old), kept)
			fresh, err := w.vacant(id, subtractPoints(kept, old), diff.Old.Series())
			if err != nil {
				return err
			}
			left, _ := merged.Deletions.Without(catalog.Always, catalog.Forever, func(p schedule.Point) bool { return hasPoint(filled, p) })
			merged = *merged.withDeletions(left.With(fresh))
		}
		d.Set(diff.Key, d.Rows(diff.Key), &merged)
	}
	return eachDifference(&d.Def.Layout, diff.Old.Series(), diff.New.Rows, func(removed, added *vector.Batch) error {
		// Only a transaction that read what it replaced minds whether that has changed.
		if c.Exact || bits.OnesCount8(c.Conflicts) > 1 {
			if err := d.change(w.worker, diff.Key, series.All(removed), series.Rows{}, w.channel(id)); err != nil {
				return err
			}
			w.rewritten = d.Def.pointsOf(series.All(removed))
		} else if c.conflict() == archive.ConflictMerge {
			keepChangedMeasures(d.Def, removed, added)
		}
		// What retention has overtaken meanwhile is discarded with the rest.
		_, kept := series.All(added).Split(w.channel(id).keptFrom() - 1)
		if err := w.insertInto(id, kept); err != nil {
			return err
		}
		if w.First != nil {
			return c.clash(w.First.Err)
		}
		return nil
	})
}

// vacant returns the places of deleted readings, less those that the transaction had
// both filled and emptied, and another has filled meanwhile.
func (w *streamWrite) vacant(id archive.ChannelID, places []schedule.Point, base series.Series) ([]schedule.Point, error) {
	other := series.NewWorker(&w.def.Layout)
	defer other.Release()
	var failure error
	holds := func(worker *series.Worker, rows series.Series, place schedule.Point) bool {
		found, err := worker.Find(rows, place.Time, place.Time)
		for failure = cmp.Or(failure, err); found.Len() > 0 && w.def.pointOf(found.Batch, found.From) != place; {
			found.From++
		}
		return found.Len() > 0
	}
	places = slices.DeleteFunc(places, func(place schedule.Point) bool {
		return !holds(other, base, place) && holds(w.worker, w.draft.Rows(uint32(id)), place)
	})
	return places, failure
}

// keepChangedMeasures blanks the values that a merge had only copied from the stored
// reading, so that merging again does not put them back over newer ones.
func keepChangedMeasures(def *Definition, removed, added *vector.Batch) {
	times := removed.Cols[timeColumn].Ints
	for row, t := range added.Cols[timeColumn].Ints {
		for old := series.Below(times, t); old < len(times) && times[old] == t; old++ {
			if def.Layout.Numbered && removed.Cols[numberColumn].Ints[old] != added.Cols[numberColumn].Ints[row] {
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
func subtractPoints(points, others []schedule.Point) []schedule.Point {
	return slices.DeleteFunc(points, func(p schedule.Point) bool { return hasPoint(others, p) })
}

func hasPoint(ordered []schedule.Point, p schedule.Point) bool {
	_, found := slices.BinarySearchFunc(ordered, p, schedule.Point.Compare)
	return found
}

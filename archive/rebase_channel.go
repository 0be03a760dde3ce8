package archive

import (
	"cmp"
	"math/bits"
	"slices"

	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// adoptWithTheirs takes the transaction's channel and adds the others' new readings to
// it. If they did anything else, or one conflicts, it leaves the channel as it was.
func (w *streamWrite) adoptWithTheirs(diff trie.Change[part]) bool {
	theirs := w.draft.parts.Get(diff.Key)
	base := cmp.Or(diff.Old.state(), &channelState{})
	if theirs == nil || !base.equal(theirs.channel) || !base.equal(diff.New.channel) {
		return false
	}
	w.draft.put(diff.Key, diff.New)
	strict := streamWrite{verdicts: &verdicts{}, archive: w.archive, draft: w.draft, def: w.def, worker: w.worker}
	err := eachDifference(&w.def.layout, diff.Old.series(), theirs.rows, func(removed, added *vector.Batch) error {
		if removed.Len > 0 {
			return series.ErrAbsent
		}
		return strict.insertInto(ChannelID(diff.Key), series.All(added))
	})
	if err != nil || strict.first != nil {
		w.draft.put(diff.Key, theirs)
		return false
	}
	return true
}

// equal compares two states of one channel.
func (c *channelState) equal(other *channelState) bool {
	return c.bound == other.bound && c.longestResend == other.longestResend && c.discarded == other.discarded && slices.Equal(c.deletions, other.deletions)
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
			old, kept := before.deletions.Within(merged.keptFrom(), catalog.Forever), after.deletions.Within(merged.keptFrom(), catalog.Forever)
			filled := subtractPoints(slices.Clone(old), kept)
			fresh, err := w.vacant(id, subtractPoints(kept, old), diff.Old.series())
			if err != nil {
				return err
			}
			merged.deletions, _ = merged.deletions.Without(catalog.Always, catalog.Forever, func(p schedule.Point) bool { return hasPoint(filled, p) })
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
			w.rewritten = d.def.pointsOf(series.All(removed))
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
func (w *streamWrite) vacant(id ChannelID, places []schedule.Point, base series.Series) ([]schedule.Point, error) {
	other := series.NewWorker(&w.def.layout)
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
func subtractPoints(points, others []schedule.Point) []schedule.Point {
	return slices.DeleteFunc(points, func(p schedule.Point) bool { return hasPoint(others, p) })
}

func hasPoint(ordered []schedule.Point, p schedule.Point) bool {
	_, found := slices.BinarySearchFunc(ordered, p, schedule.Point.Compare)
	return found
}

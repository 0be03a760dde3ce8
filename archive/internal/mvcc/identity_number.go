package mvcc

import (
	"cmp"
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// A number that comes again within the repeat window is one of three things. With the same
// values it is a resend. With other values it is a conflict, unless it comes more than half
// a declared period after the first: a new reading was then due, and the counter has
// restarted. The test looks only at the rows of that number, in order of time, so it does
// not matter which of their neighbours have arrived, or in what order.

// sighting is the times at which a row's number came.
type sighting struct {
	number, first, last int64
	row                 int
	stored              bool
}

func sightingOf(batch *vector.Batch, row int, stored bool) sighting {
	t := batch.Cols[timeColumn].Ints[row]
	return sighting{batch.Cols[numberColumn].Ints[row], t, t + batch.Cols[resendColumn].Ints[row], row, stored}
}

// sameSlot reports whether no new reading is declared to be due between two times.
func (a *arrival) sameSlot(s, t int64) bool {
	period := a.timeline.At(max(s, t)).Period().Microseconds()
	return period == 0 || max(s, t)-min(s, t) <= period/2
}

// occupies reports whether a reading is the one of a place, whatever values that one had.
func (a *arrival) occupies(s sighting, place schedule.Point) bool {
	window := a.def.repeatWindow()
	return s.number == place.Number && s.first-window <= place.Time && place.Time <= s.last+window && a.sameSlot(s.first, place.Time)
}

func (a *arrival) meetByNumber() error {
	return a.eachMeeting(func(near *vector.Batch, met []sighting) {
		var stored [][]types.Value
		var group []int
		for _, s := range met {
			if s.stored {
				stored = append(stored, BoxRow(near, s.row))
			} else {
				group = append(group, s.row)
			}
		}
		slices.SortFunc(group, func(i, j int) int { return cmp.Compare(a.origin(i), a.origin(j)) })
		a.settle(stored, group)
	})
}

// eachMeeting visits each set of two or more rows, new or stored in near, that have one identity.
func (a *arrival) eachMeeting(visit func(near *vector.Batch, met []sighting)) error {
	window := a.def.repeatWindow()
	near, err := a.storedNear(window)
	if err != nil {
		return err
	}
	numbers := a.rows.Batch.Cols[numberColumn].Ints[a.rows.From:a.rows.To]
	if ascending(numbers) && (near.Len == 0 || slices.Max(near.Cols[numberColumn].Ints) < numbers[0]) {
		return nil
	}
	sightings := make([]sighting, 0, near.Len+len(numbers))
	for row := range near.Len {
		sightings = append(sightings, sightingOf(near, row, true))
	}
	for row := a.rows.From; row < a.rows.To; row++ {
		sightings = append(sightings, sightingOf(a.rows.Batch, row, false))
	}
	// At one time, the stored reading stays first.
	slices.SortStableFunc(sightings, func(a, b sighting) int {
		return cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.first, b.first))
	})
	for len(sightings) > 0 {
		n, last := 1, sightings[0].last
		for ; n < len(sightings) && sightings[n].number == sightings[0].number && sightings[n].first-last <= window; n++ {
			last = max(last, sightings[n].last)
		}
		chain := sightings[:n]
		if sightings = sightings[n:]; n > 1 && chain[0].first == chain[n-1].first {
			visit(near, chain)
		} else if n > 1 {
			for _, reading := range a.splitAtRestarts(near, chain, window) {
				if len(reading.met) > 1 {
					visit(near, reading.met)
				}
			}
		}
	}
	return nil
}

// storedNear returns the stored readings that the rows could be resends of, or the reverse.
func (a *arrival) storedNear(window int64) (*vector.Batch, error) {
	near, done := a.def.newRows(), catalog.Always
	for row := a.rows.From; row < a.rows.To && !a.stored.EndsBefore(done); row++ {
		s := sightingOf(a.rows.Batch, row, false)
		for from, to := max(done, s.first-window-a.state.longestResend), s.last+window; from <= to; from = done {
			found, err := a.worker.Find(a.stored, from, to)
			if err != nil {
				return nil, err
			}
			if done = to + 1; found.Len() > 0 {
				a.def.Layout.Append(near, found)
				done = found.Keys()[found.Len()-1] + 1
			}
		}
	}
	return near, nil
}

// copies is the rows of a chain that are one reading.
type copies struct {
	met  []sighting
	last int64
	// measures are those of the first row.
	measures []types.Value
	// known is the latest of them that is or was stored, or nil, and knownKey its measures.
	known    *sighting
	knownKey string
}

// splitAtRestarts divides a chain of one number, which is in order of time, into readings.
func (a *arrival) splitAtRestarts(near *vector.Batch, chain []sighting, window int64) (readings []*copies) {
	byMeasures := map[string]*copies{}
	var newest *copies
	for i, s := range chain {
		batch := a.rows.Batch
		if s.stored {
			batch = near
		}
		measures := BoxRow(batch, s.row)[a.def.firstMeasure:]
		key := string(AppendKey(nil, measures))
		known := s.stored || hasPoint(a.rewritten, schedule.Point{Time: s.first, Number: s.number})
		takes := func(c *copies) bool {
			if c == nil || s.first-c.last > window {
				return false
			}
			// Readings that were stored apart stay apart, whatever has been updated or declared since.
			return !known || c.known == nil || s.first-c.known.last > window && (c.knownKey == key || a.sameSlot(c.known.first, s.first))
		}
		c := byMeasures[key]
		switch {
		case newest != nil && (s.first == newest.met[0].first || newest.known != nil && s.first == newest.known.first):
			c = newest
		case takes(c):
		case takes(newest) && (a.sameSlot(newest.met[0].first, s.first) || a.Conflict == archive.ConflictMerge && completes(newest.measures, measures)):
			c = newest
		default:
			c = &copies{last: s.last, measures: measures}
			readings, newest = append(readings, c), c
		}
		if known {
			c.known, c.knownKey = &chain[i], key
		}
		// The values of a row that loses a conflict will not be stored, and so have no resends.
		if known || len(c.met) == 0 || a.Conflict > archive.ConflictIgnore {
			byMeasures[key] = c
		}
		c.met, c.last = append(c.met, s), max(c.last, s.last)
	}
	return readings
}

// completes reports whether two rows agree wherever both have a value.
func completes(a, b []types.Value) bool {
	return slices.EqualFunc(a, b, func(a, b types.Value) bool { return a.IsNull() || b.IsNull() || types.Compare(a, b) == 0 })
}

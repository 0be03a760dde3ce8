package devices

import (
	"slices"
	"time"

	"lacuna/conformance/internal/dice"
)

// showing is how many readings in a row show a rate, with some to spare.
const showing = 12

// keepKnowable keeps out of a history what docs/promise.md says that no server can know. The
// first of those, a spike between two readings, is in no history: the truth is of readings.
func (v *device) keepKnowable() {
	if v.name == deviceNames[0] && !slices.ContainsFunc(v.readings, v.seen) {
		v.deliver(0, 1) // a sender that sends nothing makes no stream
	}
	switch v.family {
	case periodic, calendar:
		if !v.scheduled {
			v.showRate()
		}
		v.keepToGrid()
	case onChange:
		v.showChanges()
	}
}

// seen reports whether the server has seen a reading of one of the device's slots.
func (v *device) seen(r reading) bool { return r.stored() && !r.extra && !v.off(r.due()) }

// deliver has readings arrive after all, from an index on. It reports whether any had not.
func (v *device) deliver(from, count int) (changed bool) {
	for i := from; i < len(v.readings) && count > 0; i++ {
		r := &v.readings[i]
		if v.live && r.at.After(v.end) {
			break
		}
		if r.extra || v.off(r.due()) {
			continue
		}
		if count--; !r.stored() {
			r.fate, r.paused, changed = arrives, false, true
		}
	}
	return changed
}

// showRate keeps out a device that speeds up unseen, and loss so regular that the true rate never shows.
func (v *device) showRate() {
	if !slices.ContainsFunc(v.readings, v.seen) {
		return
	}
	switch {
	case v.change != 0 && v.newPeriod < v.period:
		v.deliver(v.change-1, showing+1)
	case v.change != 0:
		v.deliver(0, showing)
		// A clock that drifts evenly keeps a grid, which the new rate leaves.
		v.deliver(v.change, dice.Only(v.is("drift"), 2))
	}
	first := slices.IndexFunc(v.readings, v.seen)
	// Only the clock can show that a counter paused, or went all the way round.
	if v.counted {
		v.deliver(first, showing)
		first = v.deliverBefore(first, showing)
	}
	// A channel that is too young to show its rate can only be taken to have that of the others.
	least := 0
	if v.is("own period", "faster", "slower") {
		least = 2
	}
	for count := 2; count <= len(v.readings); count++ {
		all, regular := v.intervals()
		if regular >= least && (all < 4 || 3*regular >= all) {
			return
		}
		v.deliver(first, count)
		first = v.deliverBefore(first, count)
	}
}

// deliverBefore completes a run of readings backwards, where the history ends too soon for it, and returns its start.
func (v *device) deliverBefore(first, count int) int {
	for ; first > 0; first-- {
		if all, _ := v.intervals(); all >= count-1 {
			break
		}
		v.deliver(first-1, 1)
	}
	return first
}

// intervals counts those between the readings that were seen, and those of them that are one period.
func (v *device) intervals() (all, regular int) {
	var previous *reading
	for i := range v.readings {
		if r := &v.readings[i]; v.seen(*r) {
			if previous != nil {
				if all++; r.at.Sub(previous.at) < previous.period*3/2 {
					regular++
				}
			}
			previous = r
		}
	}
	return all, regular
}

// keepToGrid keeps out a lost reading off a grid that all the others keep.
func (v *device) keepToGrid() {
	grids := []func(i int) time.Time{func(i int) time.Time { return v.readings[i].nominal }}
	if v.family == calendar && !v.monthly && !v.zoned {
		grids = append(grids, func(i int) time.Time { return v.readings[0].nominal.Add(time.Duration(i) * day) })
	}
	// A new rate that is declared has a grid of its own.
	parts := [][]int{{0, len(v.readings)}}
	if v.scheduled && v.change != 0 {
		parts = [][]int{{0, v.change}, {v.change, len(v.readings)}}
	}
	for _, grid := range grids {
		for _, part := range parts {
			var offsets []time.Duration
			for i := part[0]; i < part[1]; i++ {
				if v.seen(v.readings[i]) {
					offsets = append(offsets, v.readings[i].at.Sub(grid(i)))
				}
			}
			if offsets = slices.Compact(offsets); len(offsets) > 1 {
				continue
			}
			offset := append(offsets, v.readings[part[0]].at.Sub(grid(part[0])))[0]
			for i := part[0]; i < part[1]; i++ {
				if r := &v.readings[i]; !r.extra {
					r.at, r.jitter = grid(i).Add(offset), 0
				}
			}
		}
	}
	// Moving a reading may have put it in the future, or among a burst.
	for i := range v.readings {
		if r := &v.readings[i]; v.live && r.at.After(v.end) {
			r.fate = lost
		}
	}
	slices.SortStableFunc(v.readings, func(a, b reading) int { return a.at.Compare(b.at) })
}

// showChanges keeps out a lost report of a change inside a heartbeat, unless a sequence shows it.
func (v *device) showChanges() {
	first := slices.IndexFunc(v.readings, v.seen)
	if first < 0 {
		return
	}
	if !v.scheduled {
		// A few reports cannot show that there is no rhythm.
		v.deliver(first, showing)
		v.deliverBefore(first, showing)
		return
	}
	last := first
	for i := first + 1; i < len(v.readings); i++ {
		if !v.seen(v.readings[i]) {
			continue
		}
		if !v.counted && v.readings[i].at.Sub(v.readings[last].at) <= v.period {
			v.deliver(last, i-last)
		}
		last = i
	}
	// After the last reading no later number can show one.
	lastAt := v.readings[last].at
	v.readings = slices.DeleteFunc(v.readings, func(r reading) bool { return r.at.After(lastAt) && r.at.Sub(lastAt) <= v.period })
}

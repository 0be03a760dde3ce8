package timefold

import (
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

// LinearArea is Area under the straight lines between slots. A value stays level where the next slot has
// none, where there is no next slot, and up to an idle time.
//
// The least area is that under the lines between the low bounds, as long as the times are exact.
// Around slots of unknown time or number, the value is only taken to stay within the hull of them all.
type LinearArea struct {
	areas
	spans []Span
	// last is the latest slot of exact time.
	last node
	// murky is whether other slots may have come since. Murk holds their values, and likely is when the first is estimated to.
	murky  bool
	murk   nullsem.Bounds
	likely int64
	// idleFrom is the start of the first idle time since last, or Never.
	idleFrom, idleUntil int64
}

type node struct {
	time  int64
	value nullsem.Bounds
	shown types.Value
}

// NewLinearArea returns a LinearArea whose unit of time is some microseconds.
func NewLinearArea(unit int64) *LinearArea { return &LinearArea{areas: areas{unit: float64(unit)}} }

// Neighbours implements Follower.
func (*LinearArea) Neighbours() int { return 1 }

// Begin implements Fold.
func (a *LinearArea) Begin(spans []Span) {
	a.parts, a.spans, a.idleUntil = cleared(a.parts, len(spans)), spans, -Never
	a.restart(node{time: -Never, value: vacant})
}

func (a *LinearArea) restart(at node) {
	if a.last, a.murky, a.murk, a.likely, a.idleFrom = at, false, nothing, Never, Never; at.time < a.idleUntil {
		a.idleFrom = at.time
	}
}

// Known implements Fold.
func (a *LinearArea) Known(times []int64, values *vector.Vector) {
	at := func(i int) node { return node{times[i], nullsem.Only(values.Value(i)), values.Value(i)} }
	for i := 0; i < len(times); i++ {
		a.reach(at(i))
		span, end := overlapping(a.spans, times[i], times[i]+1)
		if span == end || a.idleFrom != Never {
			continue
		}
		known, last := &a.parts[span].known, upTo(times, a.spans[span].Until)-1
		for ; i < last; i++ {
			if from, to := values.Floats[i], values.Floats[i+1]; times[i] < times[i+1] && !values.IsNull(i) {
				if values.IsNull(i + 1) {
					to = from
				}
				known.Add(from/2+to/2, float64(times[i+1]-times[i]))
			}
		}
		a.restart(at(i))
	}
}

// Unknown implements Fold.
func (a *LinearArea) Unknown(slots *Slots) {
	if !slots.Timed {
		if !a.murky && a.last.value.NoValue {
			// Nothing holds before the first of them.
			a.restart(node{time: max(slots.First, a.last.time), value: vacant})
		}
		a.murky, a.murk, a.likely = true, a.murk.Hull(slots.Value), min(a.likely, slots.Likely)
		return
	}
	a.reach(node{slots.First, slots.Value, slots.Shown})
	a.reach(node{slots.Last, slots.Value, slots.Shown})
}

// Idle implements Fold.
func (a *LinearArea) Idle(from, until int64) {
	a.idleFrom, a.idleUntil = min(a.idleFrom, from), max(a.idleUntil, until)
}

// End implements Fold.
func (a *LinearArea) End() { a.reach(node{time: Never, value: vacant}) }

// reach adds the area up to the next slot of exact time.
func (a *LinearArea) reach(next node) {
	from, to, until := a.last, next, min(next.time, a.idleFrom)
	switch level := until < next.time || next.value.NoValue; {
	case level:
		to.value, to.shown = from.value, from.shown
	case next.value.OrNull:
		to.value = to.value.Hull(from.value)
	}
	if a.likely != Never {
		to.shown = types.Null
	}
	if a.murky {
		hull := from.value.Hull(a.murk).Hull(next.value.NotNull())
		hull.OrNull = hull.OrNull || until < next.time
		from.value, to.value, until = hull, hull, next.time
	}
	start, end := overlapping(a.spans, from.time, until)
	for span := start; span < end && !from.value.NoValue; span++ {
		if first, last := max(from.time, a.spans[span].From), min(until, a.spans[span].Until); first < last {
			a.parts[span].addLine(from, to, first, last)
		}
	}
	a.restart(next)
}

// addLine adds the part of a line that lies between two times.
func (p *areaPart) addLine(from, to node, first, last int64) {
	share := (float64(first-from.time) + float64(last-first)/2) / (float64(to.time) - float64(from.time))
	middle := func(a, b types.Value) types.Value {
		if a.IsNull() || b.IsNull() {
			return types.Null
		}
		if a.Float() == b.Float() {
			return a
		}
		return types.NewFloat(a.Float()*(1-share) + b.Float()*share)
	}
	mean := nullsem.Bounds{Low: middle(from.value.Low, to.value.Low), High: middle(from.value.High, to.value.High), OrNull: from.value.OrNull}
	p.addBounds(mean, middle(from.shown, to.shown), last-first)
}

package timefold

import (
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

// Change is how far a gauge moved: the last value at or before a span's end, less that at its start, or
// less the first value if there is none so early. It passes over NULL. Its one part is that change.
type Change struct {
	// Of is the type of the part.
	Of types.Type

	spans []Span
	edges []int64
	// at holds the gauge at the edges that have been reached, and now after the slots so far. It is NULL before the first value.
	at  []gauge
	now gauge
	// first is the first value.
	first gauge
	// moves is whether a value may come in each span.
	moves  []bool
	extent extent
}

type gauge struct {
	value nullsem.Bounds
	shown types.Value
}

// Begin implements Fold.
func (c *Change) Begin(spans []Span) {
	c.spans, c.edges, c.at, c.moves = spans, edgesOf(c.edges, spans), c.at[:0], cleared(c.moves, len(spans))
	c.now, c.first, c.extent = gauge{value: vacant}, gauge{value: nothing}, newExtent()
}

// Known implements Fold.
func (c *Change) Known(times []int64, values *vector.Vector) {
	take := func(i int) {
		v := number(values.Value(i))
		c.take(new(At(times[i], nullsem.Only(v), v)), true)
	}
	for i := 0; i < len(times); i++ {
		if values.IsNull(i) {
			continue
		}
		// Only the first and the last value up to the next edge matter.
		take(i)
		end := len(times)
		if len(c.at) < len(c.edges) {
			end = max(i+1, upTo(times, c.edges[len(c.at)]))
		}
		last := end - 1
		for values.IsNull(last) {
			last--
		}
		if last > i {
			take(last)
		}
		i = end - 1
	}
}

// Unknown implements Fold.
func (c *Change) Unknown(slots *Slots) {
	if !slots.Value.NoValue {
		c.take(slots, false)
	}
}

func (c *Change) take(s *Slots, known bool) {
	value := numbers(s.Value)
	for len(c.at) < len(c.edges) && c.edges[len(c.at)] < s.First {
		c.at = append(c.at, c.now)
	}
	// An edge by which they need not have come keeps the value before them too.
	for s.hasValue() && len(c.at) < len(c.edges) && c.edges[len(c.at)] < s.FirstBy {
		c.at = append(c.at, c.now)
	}
	for i := len(c.at) - 1; i >= 0 && c.edges[i] >= s.First; i-- {
		c.at[i].value = c.at[i].value.Hull(value)
	}
	if c.now.value.OrNull {
		c.first.value = c.first.value.Hull(value)
	}
	if c.now.value = c.now.value.Hull(value); s.hasValue() {
		c.now.value = value
	}
	if shown := number(s.Shown); !shown.IsNull() {
		if c.now.shown = shown; c.first.shown.IsNull() {
			c.first.shown = shown
		}
	}
	start, end := overlapping(c.spans, s.First-1, s.Last)
	for span := start; span < end; span++ {
		c.moves[span] = true
	}
	c.extent.add(s, known)
}

// Idle implements Fold. A change across an idle time counts when it is seen.
func (*Change) Idle(_, _ int64) {}

// End implements Fold.
func (c *Change) End() {
	for len(c.at) < len(c.edges) {
		c.at = append(c.at, c.now)
	}
}

// Parts implements Fold.
func (c *Change) Parts(dst []nullsem.Value, span int) []nullsem.Value {
	from, to := c.at[span], c.at[span+1]
	if to.value.NoValue {
		return append(dst, nullsem.Value{})
	}
	if from.value.OrNull {
		from.value = from.value.Hull(c.first.value)
	}
	if from.shown.IsNull() {
		from.shown = c.first.shown
	}
	bounds, estimate := difference(from.value, to.value), sub(to.shown, from.shown)
	if !c.moves[span] {
		bounds, estimate = nullsem.Only(zeroOf(c.Of)), zeroOf(c.Of)
	}
	bounds.OrNull = to.value.OrNull
	return append(dst, numberWithin(bounds, estimate, c.Of))
}

// Vague implements Fold.
func (*Change) Vague(dst []nullsem.Value, _ nullsem.Bounds, _, _ int64) []nullsem.Value {
	return append(dst, within(nullsem.Anything(), types.Null))
}

// Covered implements Bridge.
func (c *Change) Covered(span int) nullsem.Count {
	covered := c.extent.covered(c.spans[span])
	return nullsem.Count{Min: covered.least, Max: covered.most}
}

// Neighbours implements Follower.
func (*Change) Neighbours() int { return 1 }

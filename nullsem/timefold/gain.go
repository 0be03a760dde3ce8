package timefold

import (
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

// Gain is what a counter gained. It passes over NULL. Its parts are the gain, and the microseconds that it covers.
//
// From one slot to the next a counter gains its rise. If it falls it was reset, and gained at least its
// new value, with no upper limit. How a step's gain is spread over its time is unknown.
//
// So where no step may fall, a span's gain is the difference of the register at its edges, whatever was lost
// between them. The low bound needs only the known readings: no slots between two can make the counter gain less.
//
// A known reading below the one before it may be false, if the next known one is back at that level or there
// is none yet. The low bound leaves such a glitch out, and so does the estimate once it is borne out.
type Gain struct {
	// Of is the type of the gain.
	Of types.Type

	spans    []Span
	parts    []gainPart
	register register
	extent   extent
	// kept is the last known reading that counts. Fallen is a lower one after it, which may be a glitch.
	kept, fallen point
	// hidden is whether there may be unknown slots since kept.
	hidden bool
	// marked is the last range of spans in which a fall was marked, and need not be again.
	marked [2]int
}

// point is a known reading. Its value is NULL if there is none.
type point struct {
	time  int64
	value types.Value
}

type gainPart struct {
	// first and last are the ends of the steps that lie wholly in the span. Resets is what those gained beyond the difference.
	first, last, resets types.Value
	// least and likely are for the steps that cross an edge.
	least, likely types.Value
	mayFall       bool
}

// Begin implements Fold.
func (g *Gain) Begin(spans []Span) {
	*g = Gain{Of: g.Of, spans: spans, parts: cleared(g.parts, len(spans)), register: g.register, extent: newExtent()}
	g.register.begin(spans)
	for i, zero := 0, zeroOf(g.Of); i < len(spans); i++ {
		g.parts[i] = gainPart{resets: zero, least: zero, likely: zero}
	}
}

// Known implements Fold.
func (g *Gain) Known(times []int64, values *vector.Vector) {
	for i, end := 0, 0; i < len(times); i++ {
		if values.IsNull(i) {
			continue
		}
		for end = max(end, i); len(values.Nulls) > 0 && end < len(times) && !values.Nulls[end]; {
			end++
		}
		if len(values.Nulls) == 0 {
			end = len(times)
		}
		if g.reading(point{times[i], number(values.Value(i))}); g.fallen.value.IsNull() && end-i > 2 {
			i += g.inside(times[i:end], values, i)
		}
	}
}

// inside takes at once the readings after the first that lie well inside its span, and returns how many those are.
func (g *Gain) inside(times []int64, values *vector.Vector, offset int) int {
	span, end := overlapping(g.spans, times[0], times[0]+1)
	if span == end || times[0] == g.spans[span].From {
		return 0
	}
	// Whether a reading is a glitch depends on the next.
	n := min(upTo(times, g.spans[span].Until-1), len(times)-1)
	var taken int
	var resets types.Value
	var fell bool
	switch values.Type.Rep() {
	case types.RepFloat:
		var sum float64
		taken, sum, fell = resetsIn(values.Floats[offset : offset+n+1])
		resets = types.NewFloat(sum)
	case types.RepInt:
		var sum int64
		taken, sum, fell = resetsIn(values.Ints[offset : offset+n+1])
		resets = number(types.NewInt(sum))
	default:
		for taken < n-1 && !less(values.Value(offset+taken+1), values.Value(offset+taken)) {
			taken++
		}
		resets = zeroOf(g.Of)
	}
	if taken == 0 {
		return 0
	}
	last, part := point{times[taken], number(values.Value(offset + taken))}, &g.parts[span]
	part.step(g.kept.value, last.value, resets)
	part.mayFall, g.kept = part.mayFall || fell, last
	slot := At(last.time, nullsem.Only(last.value), last.value)
	g.register.add(&slot, slot.Value, true)
	g.extent.add(&slot, true)
	return taken
}

// mostAtOnce keeps a sum of resets from overflowing. It also keeps NaN and the infinities out.
const mostAtOnce = 1 << 40

// resetsIn goes through the values after the first, but not the last, and ends on none that is a glitch.
// It returns how many it took, what their resets add to the difference of the ends, and whether any fell.
func resetsIn[T int64 | float64](values []T) (taken int, resets T, fell bool) {
	for i := 1; i < len(values)-1; i++ {
		switch before, v, next := values[i-1], values[i], values[i+1]; {
		case v >= before:
		case !(-mostAtOnce < v && before < mostAtOnce && next < mostAtOnce) || next >= before && i == len(values)-2: //nolint:staticcheck // this form also catches NaN
			return i - 1, resets, fell
		case next >= before:
			fell = true
		default:
			resets, fell = resets+before-min(v, 0), true
		}
	}
	return max(0, len(values)-2), resets, fell
}

func (p *gainPart) step(from, to, resets types.Value) {
	if p.first.IsNull() {
		p.first = from
	}
	p.last, p.resets = to, add(p.resets, resets)
}

func (g *Gain) reading(p point) {
	g.slots(new(At(p.time, nullsem.Only(p.value), p.value)), true)
	switch {
	case g.fallen.value.IsNull():
	case less(p.value, g.kept.value):
		g.link(g.fallen, true)
	default:
		g.glitch(p)
	}
	if g.fallen.value = types.Null; !g.kept.value.IsNull() && less(p.value, g.kept.value) {
		g.fallen = p
		return
	}
	g.link(p, true)
	g.hidden = false
}

// glitch lets the register have been anywhere from kept to the next reading, at the edges between them.
func (g *Gain) glitch(next point) {
	g.register.widen(g.kept.time, next.time, nullsem.Only(g.kept.value).Hull(nullsem.Only(next.value)))
	if g.hidden {
		g.markFall(g.kept.time, next.time)
	}
}

// Unknown implements Fold.
func (g *Gain) Unknown(slots *Slots) {
	if !slots.Value.NoValue {
		g.slots(slots, false)
		g.hidden = true
	}
}

func (g *Gain) slots(s *Slots, known bool) {
	value, r := numbers(s.Value), &g.register
	among := s.Most > 1 && !s.Rising && mayFall(value, value)
	if mayFall(r.now, value) && (!r.rising || !s.Rising) || among && !s.hasValue() {
		since := g.extent.last.least
		if since == -Never {
			since = min(g.extent.first.least, s.First)
		}
		if s.hasValue() {
			g.markFall(since, s.FirstBy)
		} else {
			g.markFall(since, s.Last)
		}
	}
	if among {
		g.markFall(s.First, s.Last)
	}
	r.add(s, value, known)
	g.extent.add(s, known)
}

func (g *Gain) markFall(from, to int64) {
	start, end := overlapping(g.spans, from, to)
	if g.marked[0] <= start && start <= g.marked[1] {
		start, g.marked[1] = g.marked[1], max(g.marked[1], end)
	} else {
		g.marked = [2]int{start, end}
	}
	for span := start; span < end; span++ {
		g.parts[span].mayFall = true
	}
}

// link shares out the gain from kept to the next reading, either of which may be missing. Unless it is sure, it has no low bound.
func (g *Gain) link(next point, sure bool) {
	from, zero := g.kept, zeroOf(g.Of)
	gain := zero
	switch g.kept = next; {
	case from.value.IsNull():
		from.time = -Never
	case next.value.IsNull():
	case less(next.value, from.value):
		gain = atLeast(next.value, zero)
	default:
		gain = sub(next.value, from.value)
	}
	gainedBy := func(t int64) types.Value {
		switch {
		case t <= from.time || from.value.IsNull() || next.value.IsNull():
			return zero
		case t >= next.time:
			return gain
		}
		return shareOf(gain, t-from.time, next.time-from.time)
	}
	start, end := overlapping(g.spans, from.time, next.time)
	for i := start; i < end; i++ {
		span, part := g.spans[i], &g.parts[i]
		before, after := nullsem.Only(from.value), nullsem.Only(next.value)
		if from.time < span.From {
			before = g.register.at[i]
		}
		if next.time > span.Until {
			after = g.register.at[i+1]
		}
		switch whole := span.From <= from.time && next.time <= span.Until; {
		case whole && sure:
			part.step(from.value, next.value, sub(gain, sub(next.value, from.value)))
			continue
		case whole:
			part.likely = add(part.likely, gain)
			continue
		case sure && !before.NoValue && !after.NoValue:
			part.least = add(part.least, atLeast(difference(before, after).Low, zero))
		}
		part.likely = add(part.likely, sub(gainedBy(span.Until), gainedBy(span.From)))
	}
}

// Idle implements Fold. A counter may go on counting while no readings are expected.
func (*Gain) Idle(_, _ int64) {}

// End implements Fold.
func (g *Gain) End() {
	g.register.end()
	sure := g.fallen.value.IsNull()
	if !sure {
		if g.hidden {
			g.markFall(g.kept.time, g.extent.last.most)
		}
		g.link(g.fallen, false)
	}
	g.link(point{time: Never}, sure)
}

// Parts implements Fold.
func (g *Gain) Parts(dst []nullsem.Value, span int) []nullsem.Value {
	part, until := &g.parts[span], g.spans[span].Until
	covered := g.extent.covered(g.spans[span])
	if g.extent.first.least > until {
		return append(dst, nullsem.Value{}, covered.value())
	}
	bounds, estimate := nullsem.Bounds{Low: part.least}, part.likely
	if !part.first.IsNull() {
		inside := add(sub(part.last, part.first), part.resets)
		bounds.Low, estimate = add(bounds.Low, inside), add(estimate, inside)
	}
	switch whole := difference(g.register.at[span], g.register.at[span+1]); {
	case part.mayFall:
	case covered.most == 0 && part.first.IsNull():
		bounds = nullsem.Only(zeroOf(g.Of))
	default:
		bounds.Low, bounds.High = atLeast(whole.Low, zeroOf(g.Of)), whole.High
	}
	bounds.OrNull = g.extent.first.most > until
	return append(dst, numberWithin(bounds, estimate, g.Of), covered.value())
}

// Vague implements Fold.
func (g *Gain) Vague(dst []nullsem.Value, _ nullsem.Bounds, length, _ int64) []nullsem.Value {
	zero := zeroOf(g.Of)
	return append(dst, within(nullsem.Bounds{Low: zero, OrNull: true}, types.Null), micros{most: length}.value())
}

// Covered implements Bridge.
func (g *Gain) Covered(span int) nullsem.Count {
	covered := g.extent.covered(g.spans[span])
	return nullsem.Count{Min: covered.least, Max: covered.most}
}

// Neighbours implements Follower. The second tells whether the first is a glitch.
func (*Gain) Neighbours() int { return 2 }

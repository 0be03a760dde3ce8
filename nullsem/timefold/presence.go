package timefold

import "lacuna/internal/vector"

// Presence finds the spans that have a row: those in which a slot that meets a condition lies, or holds for some time.
type Presence struct {
	stepper
	noParts
	// Slots that lie outside [first, last] count only by holding.
	first, last int64
	must, may   []bool
}

// Begin implements Fold.
func (p *Presence) Begin(spans []Span) {
	p.begin(p, spans)
	p.must, p.may = cleared(p.must, len(spans)), cleared(p.may, len(spans))
	p.first, p.last = Never, 0
}

// Count has the slots in [first, last] count in this walk, even if they hold for no time.
func (p *Presence) Count(first, last int64) { p.first, p.last = first, last }

// spanOf returns the span that a slot between first and last lies in.
func (p *Presence) spanOf(time int64) int {
	start, _ := overlapping(p.spans, time, time+1)
	return min(start, len(p.spans)-1)
}

// Known implements Fold.
func (p *Presence) Known(times []int64, values *vector.Vector) {
	p.stepper.Known(times, values)
	for i, end := upTo(times, p.first-1), upTo(times, p.last); i < end; i++ {
		if values.Ints[i] != 0 && !values.IsNull(i) {
			span := p.spanOf(times[i])
			p.must[span], p.may[span] = true, true
			i = max(i, upTo(times, p.spans[span].Until-1)-1)
		}
	}
}

// Unknown implements Fold.
func (p *Presence) Unknown(slots *Slots) {
	p.stepper.Unknown(slots)
	if !mayBeTrue(slots.Value) || max(slots.First, p.first) > min(slots.Last, p.last) {
		return
	}
	for span, last := p.spanOf(max(slots.First, p.first)), p.spanOf(min(slots.Last, p.last)); span <= last; span++ {
		p.may[span] = true
	}
	for _, at := range [][2]int64{{slots.First, slots.FirstBy}, {slots.LastFrom, slots.Last}} {
		if slots.FirstBy != Never && mustBeTrue(slots.Value) && p.first <= at[0] && at[1] <= p.last && p.spanOf(at[0]) == p.spanOf(at[1]) {
			p.must[p.spanOf(at[0])] = true
		}
	}
}

func (p *Presence) readings(span int, times []int64, values *vector.Vector, offset int) {
	for i := 0; i < len(times)-1 && !p.must[span]; i++ {
		if values.Value(offset+i).Bool() && times[i] < times[i+1] {
			p.must[span], p.may[span] = true, true
		}
	}
}

func (p *Presence) stretch(span int, s *stretch) {
	p.must[span], p.may[span] = p.must[span] || mustBeTrue(s.value), p.may[span] || mayBeTrue(s.value)
}

// IsSettled reports whether no later slot can change which spans have a row.
func (p *Presence) IsSettled() bool { return p.must[len(p.must)-1] && p.span >= len(p.spans)-1 }

// Has reports whether every world has a row for a span, and whether some may.
func (p *Presence) Has(span int) (must, may bool) { return p.must[span], p.may[span] }

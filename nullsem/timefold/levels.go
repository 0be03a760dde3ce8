package timefold

import (
	"slices"

	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

// Level is a time in which a value is the same and known, or else unknown throughout.
type Level struct {
	From, Until int64
	Value       nullsem.Bounds
	// slots is how many slots can be in force in it, if it is unknown.
	slots int64
}

// IsKnown reports whether the value is the same in every world.
func (l *Level) IsKnown() bool {
	_, exact := l.Value.Exact()
	return exact
}

// Levels lists the times at which a value changes. It has no parts.
type Levels struct {
	// Truth takes a condition that is NULL for false.
	Truth bool
	// List covers the spans of all walks since it was last emptied.
	List []Level

	stepper
	noParts
}

// Begin implements Fold.
func (l *Levels) Begin(spans []Span) { l.begin(l, spans) }

func (l *Levels) readings(span int, times []int64, values *vector.Vector, offset int) {
	for i, start := 0, 0; i < len(times)-1; i++ {
		v := values.Value(offset + i)
		if next := values.Value(offset + i + 1); i+2 < len(times) && !v.IsNull() && !next.IsNull() && types.Compare(v, next) == 0 {
			continue
		}
		if times[start] < times[i+1] {
			l.stretch(span, &stretch{from: times[start], until: times[i+1], value: nullsem.Only(v)})
		}
		start = i + 1
	}
}

func (l *Levels) stretch(span int, s *stretch) {
	if l.spans[span].Off {
		s = &stretch{from: s.from, until: s.until, value: vacant}
	}
	next := Level{From: s.from, Until: s.until, Value: s.value, slots: s.lost}
	if l.Truth {
		next.Value = nullsem.Range(types.NewBool(mustBeTrue(s.value)), types.NewBool(mayBeTrue(s.value)))
	}
	if span := l.spans[span]; s.from == span.From && !span.Joined {
		// A known reading may still be in force, which no earlier level accounts for.
		next.slots, s.fresh = plus(next.slots, 1), plus(next.slots, 1)
	}
	if len(l.List) > 0 {
		switch last := &l.List[len(l.List)-1]; {
		case last.IsKnown() != next.IsKnown():
		case !next.IsKnown() || last.Value.Covers(next.Value):
			last.Until, last.Value, last.slots = s.until, last.Value.Hull(next.Value), plus(last.slots, s.fresh)
			return
		}
	}
	l.List = append(l.List, next)
}

// Doubt makes a condition unknown up to a time.
func (l *Levels) Doubt(until int64) {
	if len(l.List) == 0 || until <= l.List[0].From {
		return
	}
	first := Level{From: l.List[0].From, Until: until, Value: nullsem.OfType(types.Bool), slots: nullsem.Unbounded}
	for len(l.List) > 0 && (l.List[0].Until <= first.Until || !l.List[0].IsKnown() && l.List[0].From <= until) {
		first.Until, l.List = max(first.Until, l.List[0].Until), l.List[1:]
	}
	if len(l.List) > 0 {
		l.List[0].From = first.Until
	}
	l.List = slices.Insert(l.List, 0, first)
}

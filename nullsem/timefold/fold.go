// Package timefold works out aggregates over time for one value of one channel, with bounds.
//
// A Fold is told the channel's slots in order, from some before its spans to some after them. It
// keeps a few numbers for each span and nothing for each slot, and a run of lost slots costs it
// what one does. Its results are a span's parts, which ordinary aggregates then add up.
//
// Every fold may rely on these:
//   - Calls come in order of time: a run by its first reading, Slots by First, and idle time by its start.
//   - In every world the slots keep the order in which they were told.
//   - No run of readings has the start or the end of an idle time inside it.
package timefold

import (
	"math"
	"sort"

	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

// Never is later than every time.
const Never int64 = math.MaxInt64

// Span is the time [From, Until), in microseconds. A fold's spans follow each other with no time between them.
type Span struct {
	From, Until int64
	// Joined is whether it goes on from the span before it in the same group, so that a run is not cut between them.
	Joined bool
	// Off is whether its time does not count.
	Off bool
}

// Slots is some consecutive slots whose values, times or number may be unknown.
type Slots struct {
	// All of them lie in [First, Last].
	First, Last int64
	// The first comes by FirstBy, which is Never if there may be none. The last comes no sooner than LastFrom.
	FirstBy, LastFrom int64
	// Likely is when an estimate takes the first to come, or Never.
	Likely int64
	// Most is how many there can be.
	Most int64
	// Timed is whether they all exist, the first at First and the last at Last.
	Timed bool
	// Rising is whether no value falls below the one before it, up to the next known one.
	Rising bool
	// Value holds each one's value, and Shown is its estimate or NULL.
	Value nullsem.Bounds
	Shown types.Value
}

// At returns the one slot at a time.
func At(time int64, value nullsem.Bounds, shown types.Value) Slots {
	return Slots{First: time, Last: time, FirstBy: time, LastFrom: time, Likely: time, Most: 1, Timed: true, Value: value, Shown: shown}
}

// hasValue reports whether every world has one of the slots, with a value.
func (s *Slots) hasValue() bool { return s.FirstBy != Never && !s.Value.OrNull }

// Fold is one aggregate over time, for one goroutine.
type Fold interface {
	// Begin starts a walk. It forgets the last one, unless the first span is Joined.
	Begin(spans []Span)
	// Known takes readings with no other slot among them.
	Known(times []int64, values *vector.Vector)
	Unknown(slots *Slots)
	// Idle takes a time in which nothing is expected, and so nothing holds.
	Idle(from, until int64)
	End()
	// Parts appends a span's results.
	Parts(dst []nullsem.Value, span int) []nullsem.Value
	// Vague appends what holds the results of any slots with some values, over any part of a span. The
	// span's length and the whole window's may be nullsem.Unbounded.
	Vague(dst []nullsem.Value, value nullsem.Bounds, length, window int64) []nullsem.Value
}

// noParts completes a Fold whose findings are read from the fold itself.
type noParts struct{}

func (noParts) Parts(dst []nullsem.Value, _ int) []nullsem.Value                        { return dst }
func (noParts) Vague(dst []nullsem.Value, _ nullsem.Bounds, _, _ int64) []nullsem.Value { return dst }

// Follower is a Fold that looks from one slot to the next, and not only at the one in force.
type Follower interface {
	// Neighbours is how many readings with a value it needs on each side of its spans.
	Neighbours() int
}

// Bridge is a Fold whose result in a span comes from the values on either side, even where none holds.
type Bridge interface {
	// Covered returns how many microseconds of a span lie between the first value and the last.
	Covered(span int) nullsem.Count
}

var (
	nothing = nullsem.Bounds{NoValue: true}
	vacant  = nullsem.Only(types.Null)
)

// overlapping returns the range of the spans that share some time with (from, to). An instant belongs to the span that it ends.
func overlapping(spans []Span, from, to int64) (start, end int) {
	start = sort.Search(len(spans), func(i int) bool { return spans[i].Until > from || spans[i].Until >= to })
	return start, start + sort.Search(len(spans)-start, func(i int) bool { return spans[start+i].From >= to })
}

// upTo returns how many of the times are at most t.
func upTo(times []int64, t int64) int {
	if len(times) == 0 || times[len(times)-1] <= t {
		return len(times)
	}
	return sort.Search(len(times), func(i int) bool { return times[i] > t })
}

// cleared returns n zero elements, in the memory of buffer if they fit.
func cleared[T any](buffer []T, n int) []T { return append(buffer[:0], make([]T, n)...) }

func mayBeTrue(b nullsem.Bounds) bool  { return !b.NoValue && (b.High.IsNull() || b.High.Bool()) }
func mustBeTrue(b nullsem.Bounds) bool { return !b.NoValue && !b.OrNull && b.Low.Bool() }

// within returns a value that prints as an estimate, unless its bounds leave it no choice.
func within(bounds nullsem.Bounds, estimate types.Value) nullsem.Value {
	return nullsem.Unknown(bounds).WithEstimate(estimate)
}

// micros is a length of time with its estimate.
type micros struct{ least, likely, most int64 }

func (m micros) value() nullsem.Value {
	return within(nullsem.Count{Min: m.least, Max: m.most}.Bounds(), types.NewInt(min(max(m.likely, m.least), m.most)))
}

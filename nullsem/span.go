package nullsem

import (
	"cmp"
	"slices"

	"lacuna/internal/types"
)

// Span is the time [From, Until) on one channel, in microseconds.
type Span struct{ Channel, From, Until int64 }

// Spans is time during which a condition held. Spans may overlap.
type Spans []Span

// Add returns the list with one more span, joined to the last if it follows on.
func (s Spans) Add(span Span) Spans {
	if span.Until <= span.From {
		return s
	}
	if n := len(s); n > 0 && s[n-1].Channel == span.Channel && s[n-1].From <= span.From && span.From <= s[n-1].Until {
		s[n-1].Until = max(s[n-1].Until, span.Until)
		return s
	}
	return append(s, span)
}

// Measure returns the total time covered, and the longest unbroken stretch on one channel.
func (s Spans) Measure() (total, longest int64) {
	var joined Spans
	for _, span := range slices.SortedFunc(slices.Values(s), func(a, b Span) int {
		return cmp.Or(cmp.Compare(a.Channel, b.Channel), cmp.Compare(a.From, b.From))
	}) {
		joined = joined.Add(span)
	}
	for _, span := range joined {
		total, longest = addCounts(total, span.Until-span.From), max(longest, span.Until-span.From)
	}
	return total, longest
}

// SpanAccumulator bounds a measure of the time for which a condition held. Its arguments are
// the channel, start and end of each slot in which it may have.
type SpanAccumulator struct {
	// Known returns the spans of the sure rows, and Pick chooses between the results of Spans.Measure.
	Known func(own types.Value) Spans
	Pick  func(total, longest int64) int64

	must, may Spans
	// endless is whether it may also have held for a time that no span bounds.
	endless bool
}

// Reset implements Accumulator.
func (a *SpanAccumulator) Reset(own types.Value, _ []types.Value) {
	sure := a.Known(own)
	a.must, a.may, a.endless = append(a.must[:0], sure...), append(a.may[:0], sure...), false
}

// Add implements Accumulator.
func (a *SpanAccumulator) Add(row Row, args []Value) {
	channel, from, until := args[0], args[1].Bounds(), args[2].Bounds()
	if channel.MustBeNull() {
		return
	}
	if !channel.IsExact() || from.Low.IsNull() || until.High.IsNull() {
		// The row stands for several channels, or for all the past of one that cannot be read.
		a.endless = true
		return
	}
	a.may = a.may.Add(Span{Channel: channel.shown.Int(), From: from.Low.Int(), Until: until.High.Int()})
	if args[1].IsSeries() && args[2].IsSeries() {
		from, until = args[1].End(false).Bounds(), args[2].End(true).Bounds()
	}
	if row.Count().Min > 0 {
		a.must = a.must.Add(Span{Channel: channel.shown.Int(), From: from.High.Int(), Until: until.Low.Int()})
	}
}

// Result implements Accumulator.
func (a *SpanAccumulator) Result() Value {
	least, most := types.NewObject(types.Duration{Micros: a.Pick(a.must.Measure())}), types.Null
	if !a.endless {
		most = types.NewObject(types.Duration{Micros: a.Pick(a.may.Measure())})
	}
	return Unknown(Range(least, most)).WithEstimate(least)
}

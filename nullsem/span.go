package nullsem

import (
	"cmp"
	"slices"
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

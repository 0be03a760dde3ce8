package schedule

import (
	"math"
	"slices"
	"sort"
)

// Horizon bounds the magnitude of every time that gaps are found from, which keeps
// their sums and differences from overflowing. It is about 73,000 years.
const Horizon int64 = 1 << 61

// Registration is a producer that matches a channel.
type Registration struct {
	// It is in force over [Starts, Ends].
	Starts, Ends int64
	// Due is whether a reading is due at Starts.
	Due bool
	// Implied is whether Starts was not declared. Its period then also covers
	// earlier times for which nothing else gives one.
	Implied bool
	Period  int64
}

// Expectation is an EXPECT NOTHING or EXPECT READINGS that matches a channel.
type Expectation struct {
	From, Until int64
	Readings    bool
}

// Timeline is what is declared about one channel, instant by instant.
type Timeline struct {
	// phases tile all of time.
	phases []Phase
	// quiet lists the times when nothing is expected, in order and apart.
	quiet []interval
}

// Phase is a time during which a channel follows one producer, or none.
type Phase struct {
	interval
	// Period is 0 if there is none.
	Period int64
	// Producer indexes the registrations, or is -1.
	Producer int
	due      bool
}

// interval is [from, until).
type interval struct{ from, until int64 }

func clamp(t int64) int64 { return min(max(t, -Horizon), Horizon) }

// NewTimeline combines a stream's period with declarations, each in the order made.
func NewTimeline(period int64, producers []Registration, expectations []Expectation) *Timeline {
	t := &Timeline{}
	for _, expectation := range expectations {
		t.setQuiet(interval{clamp(expectation.From), clamp(expectation.Until)}, !expectation.Readings)
	}
	edges := []int64{-Horizon, Horizon}
	for _, producer := range producers {
		edges = append(edges, clamp(producer.Starts), clamp(clamp(producer.Ends)+1))
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	begun := false
	for i, from := range edges[:len(edges)-1] {
		phase := Phase{interval: interval{from, edges[i+1]}, Producer: -1}
		for j, producer := range producers {
			if producer.Starts <= from && from <= producer.Ends {
				phase.Producer, phase.Period, phase.due = j, producer.Period, producer.Due && producer.Starts == from
			}
		}
		if begun && phase.Producer < 0 {
			t.setQuiet(phase.interval, true)
		} else if phase.Period == 0 {
			phase.Period = period
		}
		begun = begun || phase.Producer >= 0
		if last := len(t.phases) - 1; last >= 0 && t.phases[last].Producer == phase.Producer {
			t.phases[last].until = phase.until
		} else {
			t.phases = append(t.phases, phase)
		}
	}
	if first := &t.phases[0]; first.Producer < 0 && first.Period == 0 && len(t.phases) > 1 && producers[t.phases[1].Producer].Implied {
		first.Period = t.phases[1].Period
	}
	return t
}

func (t *Timeline) setQuiet(span interval, quiet bool) {
	if span.from >= span.until {
		return
	}
	var before, after []interval
	for _, other := range t.quiet {
		if quiet && other.from <= span.until && span.from <= other.until {
			span = interval{min(span.from, other.from), max(span.until, other.until)}
			continue
		}
		if other.from < span.from {
			before = append(before, interval{other.from, min(other.until, span.from)})
		}
		if other.until > span.until {
			after = append(after, interval{max(other.from, span.until), other.until})
		}
	}
	if quiet {
		before = append(before, span)
	}
	t.quiet = append(before, after...)
}

// At returns the phase of an instant.
func (t *Timeline) At(instant int64) Phase { return t.phases[t.phaseIndex(instant)] }

func (t *Timeline) phaseIndex(instant int64) int {
	last := len(t.phases) - 1
	if instant >= t.phases[last].from {
		return last
	}
	return sort.Search(last, func(i int) bool { return instant < t.phases[i].until })
}

// Expected reports whether readings are expected at an instant.
func (t *Timeline) Expected(instant int64) bool {
	instant = min(clamp(instant), Horizon-1)
	quiet := t.quietFrom(instant)
	return len(quiet) == 0 || quiet[0].from > instant
}

// quietFrom returns the quiet times that end after an instant.
func (t *Timeline) quietFrom(instant int64) []interval {
	if len(t.quiet) == 0 {
		return nil
	}
	return t.quiet[sort.Search(len(t.quiet), func(i int) bool { return instant < t.quiet[i].until }):]
}

// expectedParts returns what the quiet times leave of a span.
func (t *Timeline) expectedParts(span interval) []interval {
	var parts []interval
	for _, quiet := range t.quietFrom(span.from) {
		if quiet.from >= span.until {
			break
		}
		if span.from < quiet.from {
			parts = append(parts, interval{span.from, quiet.from})
		}
		span.from = quiet.until
	}
	if span.from < span.until {
		parts = append(parts, span)
	}
	return parts
}

// periodic reports whether there is a period wherever readings are expected in [from, to].
func (t *Timeline) periodic(from, to int64) bool {
	found := false
	for _, phase := range t.phases[t.phaseIndex(from):] {
		if phase.from > to {
			break
		}
		if phase.Period > 0 {
			found = true
		} else if len(t.expectedParts(interval{max(from, phase.from), min(to+1, phase.until)})) > 0 {
			return false
		}
	}
	return found
}

// periodsBetween returns how many periods of expected time pass in [from, to).
func (t *Timeline) periodsBetween(from, to int64) float64 {
	if len(t.phases) == 1 && len(t.quiet) == 0 {
		return float64(to-from) / float64(t.phases[0].Period)
	}
	var periods float64
	for _, phase := range t.phases[t.phaseIndex(from):] {
		if phase.from >= to {
			break
		}
		if phase.Period > 0 {
			for _, part := range t.expectedParts(interval{max(from, phase.from), min(to, phase.until)}) {
				periods += float64(part.until-part.from) / float64(phase.Period)
			}
		}
	}
	return periods
}

// SafeStep returns the longest step that can hide no gap between readings in
// [first, last], given that their numbers, if they have any, are consecutive.
// It is negative if every step needs a look.
func (r *Rules) SafeStep(first, last int64) int64 {
	phase := r.Timeline.At(first)
	switch {
	case r.Sequenced && r.Modulus == 0:
		return math.MaxInt64
	case last >= phase.until:
		return -1
	case phase.Period == 0:
		return math.MaxInt64
	}
	return phase.Period + phase.Period/2
}

package schedule

import (
	"slices"
	"sort"
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/types"
)

// maxCycles is for how many days or weeks of one silence a recurring expectation is
// worked out. Before those, readings are expected all the time.
const maxCycles = 20_000

// interval is [from, until).
type interval struct{ from, until int64 }

func (i interval) meet(other interval) interval {
	return interval{max(i.from, other.from), min(i.until, other.until)}
}

func (i interval) isEmpty() bool { return i.from >= i.until }

// quiet is the times when nothing is expected of a channel.
type quiet struct {
	// fixed is what the expectations before the first recurring one leave, in order and apart.
	fixed []interval
	// rest is that one and all that follow, in stored times.
	rest []catalog.Expectation
	zone *time.Location
	// local is the zone whose clocks the stored times show, or nil if they are instants.
	local *time.Location
}

func newQuiet(stream *catalog.Relation, expectations []catalog.Expectation) quiet {
	q := quiet{zone: catalog.Location(stream.Stream.Zone)}
	if zone := stream.StoredZone(); zone != time.UTC {
		q.zone, q.local = time.UTC, zone
	}
	for _, e := range expectations {
		if e.Every == 0 {
			e.From, e.Until = stream.ToStored(clamp(e.From)), stream.ToStored(clamp(e.Until))
		}
		if e.Every > 0 || len(q.rest) > 0 {
			q.rest = append(q.rest, e)
		} else {
			q.fixed = paint(q.fixed, []interval{{e.From, e.Until}}, !e.Readings)
		}
	}
	return q
}

func (q *quiet) recurs() bool { return len(q.rest) > 0 || q.local != nil }

// expected appends what the quiet times leave of a span.
func (q *quiet) expected(parts []interval, span interval) []interval {
	if span.isEmpty() {
		return parts
	}
	times := q.fixed
	if len(times) > 0 {
		times = times[sort.Search(len(times), func(i int) bool { return span.from < times[i].until }):]
		times = times[:sort.Search(len(times), func(i int) bool { return span.until <= times[i].from })]
	}
	for _, e := range q.rest {
		times = paint(times, q.occurrences(e, span), !e.Readings)
	}
	if q.local != nil {
		times = paint(times, clockChanges(q.local, span.from, span.until, true), true)
	}
	return without(parts, span, times)
}

// occurrences returns the times at which an expectation holds, in and around a span.
func (q *quiet) occurrences(e catalog.Expectation, span interval) (times []interval) {
	cycle := e.Every.Microseconds()
	if cycle == 0 {
		return []interval{{e.From, e.Until}}
	}
	const firstMonday = 4 * types.MicrosPerDay
	if e.Until <= e.From {
		e.Until += cycle
	}
	last := types.FloorDiv(span.until-firstMonday, cycle) + 1
	first := max(types.FloorDiv(span.from-firstMonday, cycle)-2, last-maxCycles)
	if e.Readings && first == last-maxCycles {
		times = append(times, interval{span.from, firstMonday + first*cycle - types.MicrosPerDay})
	}
	for n := first; n <= last; n++ {
		start := firstMonday + n*cycle
		times = append(times, interval{types.FromLocal(start+e.From, q.zone), types.FromLocal(start+e.Until, q.zone)})
	}
	return times
}

// paint returns times with others added to them, or else taken away. Both are in order.
func paint(times, others []interval, add bool) (painted []interval) {
	others = slices.DeleteFunc(others, interval.isEmpty)
	if !add {
		for _, span := range times {
			painted = without(painted, span, others[sort.Search(len(others), func(i int) bool { return span.from < others[i].until }):])
		}
		return painted
	}
	for len(times) > 0 || len(others) > 0 {
		var next interval
		if len(others) == 0 || len(times) > 0 && times[0].from < others[0].from {
			next, times = times[0], times[1:]
		} else {
			next, others = others[0], others[1:]
		}
		if last := len(painted) - 1; last >= 0 && next.from <= painted[last].until {
			painted[last].until = max(painted[last].until, next.until)
		} else {
			painted = append(painted, next)
		}
	}
	return painted
}

// without appends what some times, which are in order, leave of a span.
func without(parts []interval, span interval, times []interval) []interval {
	for _, taken := range times {
		if taken.from >= span.until {
			break
		}
		if span.from < taken.from {
			parts = append(parts, interval{span.from, taken.from})
		}
		span.from = max(span.from, taken.until)
	}
	if span.isEmpty() {
		return parts
	}
	return append(parts, span)
}

package monitor

import (
	"math"
	"slices"
	"sort"
)

const (
	// maxStride is the most arrivals that make one run, and so the precision of a scrambling distance.
	maxStride = 128
	maxRuns   = 256
)

// Order monitors OA on one column. It remembers the greatest value of each run of
// arrivals; older runs are merged, which can only overstate a distance.
type Order struct {
	Constraint
	runs []run
	// passed is what every value to come should be at least.
	passed int64
}

// run is arrivals (start, end]. SoFar is the greatest value up to its end.
type run struct{ start, end, greatest, soFar, newest int64 }

// NewOrder returns a monitor that has seen nothing.
func NewOrder() *Order { return &Order{Constraint: Constraint{Kind: OA}, passed: math.MinInt64} }

// Arrive takes the values and times of the arrivals up to now. From is the oldest time in the window.
func (o *Order) Arrive(values, times []int64, now, from int64) {
	for first := 0; first < len(values); first += maxStride {
		last := min(first+maxStride, len(values))
		start, part := now-int64(len(values)-first), values[first:last]
		r := run{start: start, end: start + int64(len(part)), greatest: slices.Max(part), newest: slices.Max(times[first:last])}
		o.runs = append(o.runs, r)
		o.accumulate(len(o.runs) - 1)
		least := slices.Min(part)
		i := sort.Search(len(o.runs), func(i int) bool { return o.runs[i].soFar > least })
		if i == len(o.runs) || i == len(o.runs)-1 && slices.IsSorted(part) {
			o.Observe(0)
		} else {
			o.Observe(r.end - o.runs[i].start)
		}
		if len(o.runs) >= maxRuns {
			o.thin(now, from)
		}
	}
}

func (o *Order) accumulate(first int) {
	for i := first; i < len(o.runs); i++ {
		if o.runs[i].soFar = o.runs[i].greatest; i > 0 {
			o.runs[i].soFar = max(o.runs[i].soFar, o.runs[i-1].soFar)
		}
	}
}

// thin forgets the runs that have left the window, so that a counter that restarts is in
// order again a window later. It merges runs for as long as they stay short beside their age.
func (o *Order) thin(now, from int64) {
	const precision = 8
	kept := o.runs[:0]
	for _, r := range o.runs {
		switch last := len(kept) - 1; {
		case last < 0 && r.newest < from:
		case last >= 0 && precision*(r.end-kept[last].start) <= now-r.end:
			kept[last] = run{start: kept[last].start, end: r.end, greatest: max(kept[last].greatest, r.greatest), newest: max(kept[last].newest, r.newest)}
		default:
			kept = append(kept, r)
		}
	}
	o.runs = kept
	o.accumulate(0)
}

// Tick ends the epoch if it is due, and works out what the stream has passed.
func (o *Order) Tick(now int64) {
	o.Constraint.Tick(now)
	o.passed = math.MinInt64
	if i := sort.Search(len(o.runs), func(i int) bool { return o.runs[i].end > now-o.K }); i > 0 && o.Holding() {
		o.passed = o.runs[i-1].soFar
	}
}

// Holding reports whether the column is in order, within k.
func (o *Order) Holding() bool {
	return len(o.runs) > 0 && o.Holds(o.runs[len(o.runs)-1].end-o.runs[0].start)
}

// Passed reports whether, as of the last Tick, a value is not expected again.
func (o *Order) Passed(value int64) bool { return value < o.passed }

// Bytes estimates the monitor's memory.
func (o *Order) Bytes() int64 { return 40 * int64(cap(o.runs)) }

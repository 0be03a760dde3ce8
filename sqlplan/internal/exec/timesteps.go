package exec

import (
	"math"
	"slices"
	"sort"

	"lacuna/archive"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/physical"
)

// maxTimeSteps bounds the memory of a timeSteps, and the cost of adding to it.
const maxTimeSteps = 1024

// timeSteps remembers where a function of time alone, such as a bucket, is constant.
// The channels of a scan go through the same times, so each would work out the same buckets.
type timeSteps struct {
	compute Ranger
	// steps are in order and apart, and at is the last one used.
	steps []timeStep
	at    int
	// latest is when the last run began. Nothing is worth remembering until time has gone back once.
	latest  int64
	repeats bool
	probe   Run
	result  Range
}

type timeStep struct {
	first, last int64
	value       types.Value
}

// remembering returns a quicker Ranger for a call, if that depends on the scan's time alone.
func (a *RunAnalyzer) remembering(e *plan.Call, compute Ranger) Ranger {
	stream := a.scan.Relation.Stream
	if stream == nil || len(plan.FreeColumns(e)) > 1 || !physical.Uses(a.scan, e, func(source int) bool { return source == stream.Time }) {
		return compute
	}
	return (&timeSteps{compute: compute, latest: math.MinInt64, probe: Run{Run: &archive.Run{}}}).over
}

func (t *timeSteps) over(run *Run) *Range {
	if t.repeats, t.latest = t.repeats || run.First < t.latest, run.First; !t.repeats {
		return t.compute(run)
	}
	if t.at++; t.at >= len(t.steps) || run.First < t.steps[t.at].first || run.First > t.steps[t.at].last {
		t.at = sort.Search(len(t.steps), func(i int) bool { return t.steps[i].last >= run.First })
	}
	if t.at < len(t.steps) {
		if step := &t.steps[t.at]; step.first <= run.First && run.Last <= step.last {
			return t.result.exactly(step.value)
		}
	}
	r := t.compute(run)
	if !isOneInteger(r) {
		return r
	}
	// Adding computes other ranges.
	t.result = *r
	t.add(timeStep{run.First, run.Last, r.Low})
	return &t.result
}

func isOneInteger(r *Range) bool { return r != nil && r.Low.Rep() == types.RepInt && r.Single() }

// add puts a step at its place, and joins it with the neighbours that have its value all the way.
func (t *timeSteps) add(step timeStep) {
	from, to := t.at, t.at
	joins := func(i int) bool {
		if i < 0 || i == len(t.steps) || t.steps[i].value.Int() != step.value.Int() {
			return false
		}
		t.probe.First, t.probe.Last = min(step.first, t.steps[i].first), max(step.last, t.steps[i].last)
		if !isOneInteger(t.compute(&t.probe)) {
			return false
		}
		step.first, step.last = t.probe.First, t.probe.Last
		return true
	}
	if joins(from - 1) {
		from--
	}
	for joins(to) {
		to++
	}
	if (to == len(t.steps) || step.last < t.steps[to].first) && len(t.steps)-(to-from) < maxTimeSteps {
		t.steps, t.at = slices.Replace(t.steps, from, to, step), from
	}
}

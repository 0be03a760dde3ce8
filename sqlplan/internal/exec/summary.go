package exec

import (
	"math"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// byValue is for DISTINCT, which can take once an argument that is the same in every row.
const byValue = builtin.ByHigh + 1

func summaryUseOf(call *plan.AggregateCall) builtin.SummaryUse {
	switch use := call.Func.Summary; {
	case len(call.OrderBy) > 0 || len(call.Args) > 1:
		return builtin.NoSummary
	case call.Distinct && use != builtin.ByLow && use != builtin.ByHigh:
		return byValue
	default:
		return use
	}
}

// runTaker feeds an Aggregator from the summaries of runs that lie in one group.
// It belongs to that aggregator's worker.
type runTaker struct {
	aggregator *Aggregator
	keys       []Ranger
	key        *vector.Batch
	calls      []summaryCall
}

type summaryCall struct {
	use    builtin.SummaryUse
	filter Verdict // may be nil
	arg    Ranger  // nil for count(*)
	// column is the relation's column that the argument is, or -1.
	column int
	input  *vector.Batch
	// count and value are what the current run adds.
	count int64
	value types.Value
}

// newRunTaker returns nil if some aggregate always needs the rows. lower rewrites
// an expression over the aggregator's input to be over the scan.
func (b *Builder) newRunTaker(a *Aggregator, keys []plan.Column, scan *plan.Scan, lower func(plan.Expr) plan.Expr) *runTaker {
	judge := b.NewRunJudge(scan)
	t := &runTaker{aggregator: a, key: NewBatch(keys)}
	for _, s := range a.calls {
		c := summaryCall{use: summaryUseOf(s.call), column: -1, input: vector.NewBatch(typesOfExprs(s.call.Args))}
		if len(s.call.Args) == 1 {
			arg := lower(s.call.Args[0])
			if column, ok := sourceOf(scan, arg); ok && scan.Relation.Stream.IsMeasure(column) {
				c.column = column
			}
			c.arg = judge.Range(arg)
		}
		if c.use == builtin.NoSummary || c.use == builtin.ByTotal && c.column < 0 {
			return nil
		}
		if s.call.Filter != nil {
			c.filter = judge.Condition(lower(s.call.Filter))
		}
		t.calls = append(t.calls, c)
	}
	for _, key := range keys {
		t.keys = append(t.keys, judge.Range(lower(key.Ref())))
	}
	return t
}

func (t *runTaker) take(run *Run) (bool, error) {
	t.key.Reset()
	for i, key := range t.keys {
		r, ok := key(run)
		if !ok || !r.Single() {
			return false, nil
		}
		t.key.Cols[i].Append(r.Low)
	}
	for i := range t.calls {
		if !t.calls[i].read(run) {
			return false, nil
		}
	}
	t.key.Len = 1
	group, err := t.aggregator.GroupKeys(t.key)
	for i := 0; err == nil && i < len(t.calls); i++ {
		switch c, s := &t.calls[i], t.aggregator.calls[i]; {
		case c.count == 0:
		case c.use == builtin.ByCount || c.use == builtin.ByTotal:
			err = s.accumulator.AddTotal(int(group[0]), c.count, c.value)
		default:
			c.input.Reset()
			c.input.Cols[0].Append(c.value)
			err = s.feed(c.input.Cols, group)
		}
	}
	return true, err
}

// read sets what a run adds, and reports whether its summary tells that.
func (c *summaryCall) read(run *Run) bool {
	c.count, c.value = int64(run.Count), types.Null
	if c.filter != nil {
		if truths := c.filter(run); truths != MayBeTrue {
			c.count = 0
			return truths&MayBeTrue == 0
		}
	}
	if c.arg == nil {
		return true
	}
	if c.column >= 0 && (c.use == builtin.ByCount || c.use == builtin.ByTotal) {
		summary, ok := run.summary(c.column)
		switch c.count = summary.Count; {
		case c.use == builtin.ByCount:
			return ok
		case summary.Min.Rep() == types.RepFloat:
			c.value = types.NewFloat(summary.Sum)
			return ok && !math.IsInf(summary.Sum, 0) && !math.IsNaN(summary.Sum)
		}
		c.value = types.NewInt(summary.IntSum)
		return ok && !summary.Overflowed
	}
	r, ok := c.arg(run)
	if c.value = r.Low; c.use == builtin.ByHigh {
		c.value = r.High
	}
	if c.use != byValue && r.Low.IsNull() {
		c.count = 0
	}
	return ok && (c.use == builtin.ByLow || c.use == builtin.ByHigh || r.Single() || c.use == builtin.ByCount && !r.HasNull)
}

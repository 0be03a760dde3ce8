package exec

import (
	"math"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// summaryUse is how an aggregate takes a run without its rows.
type summaryUse uint8

const (
	noSummary summaryUse = iota
	// byCount and byTotal need the number of values, and their sum too.
	byCount
	byTotal
	// byLow and byHigh need the least or the greatest value.
	byLow
	byHigh
	// byValue needs an argument that is the same in every row, and takes it once.
	byValue
)

func summaryUseOf(call *plan.AggregateCall, accumulator builtin.Accumulator) summaryUse {
	f := call.Func
	if len(call.OrderBy) > 0 || len(call.Args) > 1 || !slices.Contains(builtin.Named("", f.Name), f.Function) {
		return noSummary
	}
	_, totals := accumulator.(builtin.Totaler)
	switch {
	case f.Name == "min" || f.Name == "bool_and" || f.Name == "every":
		return byLow
	case f.Name == "max" || f.Name == "bool_or":
		return byHigh
	case call.Distinct:
		return byValue
	case totals && f.Name == "count":
		return byCount
	case totals && !f.ArgTypes[0].Is(types.Float4): // whose sums round at every step
		return byTotal
	}
	return noSummary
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
	use    summaryUse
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
		c := summaryCall{use: summaryUseOf(s.call, s.accumulator), column: -1, input: vector.NewBatch(typesOfExprs(s.call.Args))}
		if len(s.call.Args) == 1 {
			arg := lower(s.call.Args[0])
			if column, ok := sourceOf(scan, arg); ok && scan.Relation.Stream.IsMeasure(column) {
				c.column = column
			}
			c.arg = judge.Range(arg)
		}
		if c.use == noSummary || c.use == byTotal && c.column < 0 {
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
		case c.use == byCount || c.use == byTotal:
			err = s.accumulator.(builtin.Totaler).AddTotal(int(group[0]), c.count, c.value)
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
	if c.column >= 0 && (c.use == byCount || c.use == byTotal) {
		summary, ok := run.summary(c.column)
		switch c.count = summary.Count; {
		case c.use == byCount:
			return ok
		case summary.Min.Rep() == types.RepFloat:
			c.value = types.NewFloat(summary.Sum)
			return ok && !math.IsInf(summary.Sum, 0) && !math.IsNaN(summary.Sum)
		}
		c.value = types.NewInt(summary.IntSum)
		return ok && !summary.Overflowed
	}
	r, ok := c.arg(run)
	if c.value = r.Low; c.use == byHigh {
		c.value = r.High
	}
	if c.use != byValue && r.Low.IsNull() {
		c.count = 0
	}
	return ok && (c.use == byLow || c.use == byHigh || r.Single() || c.use == byCount && !r.HasNull)
}

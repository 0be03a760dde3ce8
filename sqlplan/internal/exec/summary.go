package exec

import (
	"math"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/physical"
)

// summarizer feeds an Aggregator from the summaries of runs that lie in one group.
// It belongs to that aggregator's worker.
type summarizer struct {
	aggregator *Aggregator
	keys       []Ranger
	key        *vector.Batch
	calls      []summaryCall
}

type summaryCall struct {
	physical.SummaryCall
	filter RunPredicate // may be nil
	arg    Ranger       // nil for count(*)
	input  *vector.Batch
	// count and value are what the current run adds.
	count int64
	value types.Value
}

func (b *Builder) newSummarizer(a *Aggregator, n *physical.Summaries) *summarizer {
	analyzer := b.NewRunAnalyzer(n.Scan.Scan)
	t := &summarizer{aggregator: a, key: vector.NewBatch(TypesOfExprs(n.Keys))}
	for _, call := range n.Calls {
		c := summaryCall{SummaryCall: call}
		if call.Arg != nil {
			c.arg, c.input = analyzer.Range(call.Arg), vector.NewBatch([]types.Type{call.Arg.Type()})
		}
		if call.Filter != nil {
			c.filter = analyzer.Condition(call.Filter)
		}
		t.calls = append(t.calls, c)
	}
	for _, key := range n.Keys {
		t.keys = append(t.keys, analyzer.Range(key))
	}
	return t
}

func (t *summarizer) take(run *Run) (bool, error) {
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
	group := t.aggregator.GroupKeys(t.key)
	var err error
	for i := 0; err == nil && i < len(t.calls); i++ {
		switch c, s := &t.calls[i], t.aggregator.calls[i]; {
		case c.count == 0:
		case c.Use == builtin.ByCount || c.Use == builtin.ByTotal:
			err = s.accumulator.AddTotal(int(group[0]), c.count, c.value)
		default:
			c.input.Reset()
			c.input.Cols[0].Append(c.value)
			err = s.feed(c.input.Cols, group)
		}
	}
	if err != nil {
		return true, err
	}
	return true, t.aggregator.makeRoom()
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
	if c.Measure >= 0 && (c.Use == builtin.ByCount || c.Use == builtin.ByTotal) {
		summary, ok := run.summary(c.Measure)
		switch c.count = summary.Count; {
		case c.Use == builtin.ByCount:
			return ok
		case summary.Min.Rep() == types.RepFloat:
			c.value = types.NewFloat(summary.Sum)
			return ok && !math.IsInf(summary.Sum, 0) && !math.IsNaN(summary.Sum)
		}
		c.value = types.NewInt(summary.IntSum)
		return ok && !summary.Overflowed
	}
	r, ok := c.arg(run)
	if c.value = r.Low; c.Use == builtin.ByHigh {
		c.value = r.High
	}
	if c.Use != physical.ByValue && r.Low.IsNull() {
		c.count = 0
	}
	return ok && (c.Use == builtin.ByLow || c.Use == builtin.ByHigh || r.Single() || c.Use == builtin.ByCount && !r.HasNull)
}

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
	// key is the current run's, and taken has those of the runs that wait to be flushed.
	key   []types.Value
	taken *vector.Batch
	calls []summaryCall
}

type summaryCall struct {
	physical.SummaryCall
	filter RunPredicate // may be nil
	arg    Ranger       // nil for count(*)
	// count and value are what the current run adds.
	count int64
	value types.Value
	// rows has the places in taken of the runs that add something, which is in totals or else in input.
	rows   []int32
	totals []runTotal
	input  *vector.Batch
}

type runTotal struct {
	count int64
	value types.Value
}

func (b *Builder) newSummarizer(a *Aggregator, n *physical.Summaries) *summarizer {
	analyzer := b.NewRunAnalyzer(n.Scan.Scan)
	t := &summarizer{aggregator: a, key: make([]types.Value, len(n.Keys)), taken: vector.NewBatch(TypesOfExprs(n.Keys))}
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
	for i, key := range t.keys {
		r := key(run)
		if r == nil || !r.Single() {
			return false, nil
		}
		t.key[i] = r.Low
	}
	for i := range t.calls {
		if !t.calls[i].read(run) {
			return false, nil
		}
	}
	for i := range t.calls {
		c := &t.calls[i]
		if c.count == 0 {
			continue
		}
		if c.rows = append(c.rows, int32(t.taken.Len)); c.Use == builtin.ByCount || c.Use == builtin.ByTotal {
			c.totals = append(c.totals, runTotal{c.count, c.value})
		} else {
			c.input.Cols[0].Append(c.value)
		}
	}
	if t.taken.AppendRow(t.key); t.taken.Len < vector.BatchRows {
		return true, nil
	}
	return true, t.flush()
}

// flush adds the runs that were taken to the aggregator.
func (t *summarizer) flush() (err error) {
	if t == nil || t.taken.Len == 0 {
		return nil
	}
	defer t.reset()
	groups := t.aggregator.GroupKeys(t.taken)
	for i := 0; err == nil && i < len(t.calls); i++ {
		c, s := &t.calls[i], t.aggregator.calls[i]
		for at, row := range c.rows {
			c.rows[at] = groups[row]
		}
		for at := 0; err == nil && at < len(c.totals); at++ {
			err = s.accumulator.AddTotal(int(c.rows[at]), c.totals[at].count, c.totals[at].value)
		}
		if len(c.rows) > len(c.totals) {
			err = s.feed(c.input.Cols, c.rows)
		}
	}
	if err != nil {
		return err
	}
	return t.aggregator.makeRoom()
}

func (t *summarizer) reset() {
	t.taken.Reset()
	for i := range t.calls {
		c := &t.calls[i]
		if c.rows, c.totals = c.rows[:0], c.totals[:0]; c.input != nil {
			c.input.Reset()
		}
	}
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
	r := c.arg(run)
	if r == nil {
		return false
	}
	if c.value = r.Low; c.Use == builtin.ByHigh {
		c.value = r.High
	}
	if c.Use != physical.ByValue && r.Low.IsNull() {
		c.count = 0
	}
	return c.Use == builtin.ByLow || c.Use == builtin.ByHigh || r.Single() || c.Use == builtin.ByCount && !r.HasNull
}

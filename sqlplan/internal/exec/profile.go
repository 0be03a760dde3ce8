package exec

import (
	"fmt"
	"sync/atomic"
	"time"

	"lacuna/internal/plan"
	"lacuna/internal/vector"
)

// nodeProfile is what EXPLAIN ANALYZE measures of a node, over all its runs and workers.
type nodeProfile struct {
	runs, rows, skipped, summarized atomic.Int64
	// nanoseconds leaves out the time that the first sink took.
	nanoseconds atomic.Int64
	received    traffic
}

// traffic counts what other nodes have sent in reply to shipped plans.
type traffic struct{ calls, rows, bytes atomic.Int64 }

func (t *traffic) add(calls, rows, bytes int) {
	t.calls.Add(int64(calls))
	t.rows.Add(int64(rows))
	t.bytes.Add(int64(bytes))
}

func (t *traffic) String() string {
	return fmt.Sprintf("calls=%d rows=%d bytes=%d", t.calls.Load(), t.rows.Load(), t.bytes.Load())
}

// runCounts tallies the runs of readings that were not decoded.
type runCounts struct{ skipped, summarized int64 }

// profileOf returns nil unless the query is being analysed.
func (q *Query) profileOf(node plan.Node) *nodeProfile {
	if !q.analyzing {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.profile[node] == nil {
		q.profile[node] = &nodeProfile{}
	}
	return q.profile[node]
}

func (q *Query) countRuns(node plan.Node, counts runCounts) {
	if profile := q.profileOf(node); profile != nil {
		profile.skipped.Add(counts.skipped)
		profile.summarized.Add(counts.summarized)
	}
}

// Profiled returns op, measured for EXPLAIN ANALYZE as the operator of node. Build does this itself.
func (q *Query) Profiled(node plan.Node, op Operator) Operator {
	profile := q.profileOf(node)
	if profile == nil {
		return op
	}
	return OperatorFunc(func(sinks []Sink) error {
		var downstream time.Duration
		counted := make([]Sink, len(sinks))
		for i, sink := range sinks {
			counted[i] = func(batch *vector.Batch) error {
				profile.rows.Add(int64(batch.Len))
				if i == 0 {
					defer func(start time.Time) { downstream += time.Since(start) }(time.Now())
				}
				return sink(batch)
			}
		}
		start := time.Now()
		err := op.Run(counted)
		profile.runs.Add(1)
		profile.nanoseconds.Add(int64(time.Since(start) - downstream))
		return err
	})
}

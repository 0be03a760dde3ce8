package exec

import (
	"sync/atomic"
	"time"

	"lacuna/internal/plan"
	"lacuna/internal/vector"
)

// Profile is what EXPLAIN ANALYZE measures of a node, over all its runs and workers.
type Profile struct {
	Loops, Rows atomic.Int64
	// Skipped and Summarized count the runs of readings that a scan did not decode.
	Skipped, Summarized atomic.Int64
	// Nanoseconds leaves out the time that the first sink took.
	Nanoseconds atomic.Int64
	// Spilled is the bytes that were written to temporary files.
	Spilled  atomic.Int64
	Received Traffic
}

// Traffic counts what other nodes have sent to an exchange.
type Traffic struct{ calls, rows, bytes atomic.Int64 }

// Add adds to the counts.
func (t *Traffic) Add(calls, rows, bytes int64) {
	t.calls.Add(calls)
	t.rows.Add(rows)
	t.bytes.Add(bytes)
}

// Load returns the counts.
func (t *Traffic) Load() (calls, rows, bytes int64) {
	return t.calls.Load(), t.rows.Load(), t.bytes.Load()
}

// runCounts tallies the runs of readings that were not decoded.
type runCounts struct{ skipped, summarized int64 }

// ProfileOf returns nil unless the query is being analysed.
func (q *Query) ProfileOf(node plan.Node) *Profile {
	if q.Profiles == nil {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.Profiles[node] == nil {
		q.Profiles[node] = &Profile{}
	}
	return q.Profiles[node]
}

// charging returns a builder whose temporary files count towards a node's profile.
func (b *Builder) charging(node plan.Node) *Builder {
	if b.Profiles == nil || b.inLabel {
		return b
	}
	charging := *b
	charging.spills = b.ProfileOf(node)
	return &charging
}

func (q *Query) countRuns(node plan.Node, counts runCounts) {
	if profile := q.ProfileOf(node); profile != nil {
		profile.Skipped.Add(counts.skipped)
		profile.Summarized.Add(counts.summarized)
	}
}

// profiled returns op, measured for EXPLAIN ANALYZE as the operator of node. Build does this itself.
func (q *Query) profiled(node plan.Node, op Operator) Operator {
	profile := q.ProfileOf(node)
	if profile == nil {
		return op
	}
	return OperatorFunc(func(sinks []Sink) error {
		var downstream time.Duration
		counted := make([]Sink, len(sinks))
		for i, sink := range sinks {
			counted[i] = func(batch *vector.Batch) error {
				profile.Rows.Add(int64(batch.Len))
				if i == 0 {
					defer func(start time.Time) { downstream += time.Since(start) }(time.Now())
				}
				return sink(batch)
			}
		}
		start := time.Now()
		err := op.Run(counted)
		profile.Loops.Add(1)
		profile.Nanoseconds.Add(int64(time.Since(start) - downstream))
		return err
	})
}

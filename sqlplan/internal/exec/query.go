// Package exec runs plans.
//
// It is push-based: a plan node becomes an Operator, and running the operator
// hands batches to sinks. An operator is built once per execution and may be run
// many times, one run at a time. Results are deterministic: work is dealt to
// workers in a fixed way, and their partial results are merged in a fixed order.
package exec

import (
	"context"
	"sync"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/internal/bug"
	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// Query is one execution of a statement. Set its fields, then call Run or Builder.
type Query struct {
	// Env.Context cancels the query.
	Env      *builtin.Env
	Params   []types.Value
	Snapshot archive.Snapshot
	// Owners is where parts of the plan can run, or nil if all readings are here.
	Owners archive.Owners
	// MemoryLimit is the most that operators may hold, in bytes; 0 for no limit.
	MemoryLimit int64
	// FastPaths allows parallel workers, skipping runs and answering from summaries.
	FastPaths bool
	// Workers is how many goroutines may work at once; 0 for one a processor.
	Workers int
	// OnNotice, if set, receives NOTICEs, one at a time.
	OnNotice func(*sqlerr.Error)

	memory, peakMemory atomic.Int64
	// analyzing is set by EXPLAIN ANALYZE, which fills profile.
	analyzing bool
	received  traffic
	// inShare is set where the query is one share of another node's, and so goes no further.
	inShare bool
	// replaced maps a plan.Node to its replacement in a cluster.
	replaced sync.Map

	mu      sync.Mutex // guards the fields below
	root    *eval.Scope
	noticed map[string]bool
	shared  map[sharedKey]*sharedRows
	profile map[plan.Node]*nodeProfile
}

// Run runs a plan and gives its rows to sink, in order and one batch at a time.
// The sink is called on the caller's goroutine, and an error from it ends the run.
func (q *Query) Run(node plan.Node, sink Sink) (err error) {
	defer recoverTo(&err)
	op, err := q.Builder().Build(node)
	if err != nil {
		return err
	}
	return op.Run([]Sink{sink})
}

// Builder returns the builder for plans that have no outer columns.
func (q *Query) Builder() *Builder {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.root == nil {
		q.root = &eval.Scope{Env: q.Env, Params: q.Params}
		q.root.Subquery = func(e *plan.Subquery, input []plan.Column, scope *eval.Scope) (eval.Node, error) {
			return (&Builder{Query: q, Snapshot: q.Snapshot, Scope: scope}).subquery(e, input)
		}
	}
	return &Builder{Query: q, Snapshot: q.Snapshot, Scope: q.root}
}

// Err returns why the query was cancelled, or nil. Long loops call it once a batch.
func (q *Query) Err() error {
	if ctx := q.Env.Context; ctx != nil && ctx.Err() != nil {
		return sqlerr.From(context.Cause(ctx))
	}
	return nil
}

// Notice sends a NOTICE, unless the query has already sent one with the same message.
func (q *Query) Notice(notice *sqlerr.Error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.OnNotice == nil || q.noticed[notice.Message] {
		return
	}
	if q.noticed == nil {
		q.noticed = map[string]bool{}
	}
	q.noticed[notice.Message] = true
	q.OnNotice(notice)
}

// Parallel calls work(0) to work(n-1) at once, the first on the caller's
// goroutine, and returns the earliest error. A panic becomes an error. Once a
// worker has failed, stopped reports true to the others.
func Parallel(n int, work func(worker int, stopped func() bool) error) error {
	var (
		first atomic.Pointer[error]
		group sync.WaitGroup
	)
	stopped := func() bool { return first.Load() != nil }
	run := func(worker int) {
		var err error
		defer func() {
			if err != nil {
				first.CompareAndSwap(nil, &err)
			}
		}()
		defer recoverTo(&err)
		err = work(worker, stopped)
	}
	for worker := 1; worker < n; worker++ {
		group.Go(func() { run(worker) })
	}
	run(0)
	group.Wait()
	if err := first.Load(); err != nil {
		return *err
	}
	return nil
}

// recoverTo makes a bug cost one statement and not the server.
func recoverTo(err *error) {
	if cause := recover(); cause != nil {
		*err = bug.Error(cause)
	}
}

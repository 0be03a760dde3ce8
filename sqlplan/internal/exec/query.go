// Package exec runs physical plans. It builds what a plan says, and leaves the choices to package physical.
//
// It is push-based: a plan node becomes an Operator, and running the operator
// hands batches to sinks. An operator is built once per execution and may be run
// many times, one run at a time. Results are deterministic: work is dealt to
// workers in a fixed way, and their partial results are merged in a fixed order.
package exec

import (
	"sync"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/internal/bug"
	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/physical"
)

// Query is one execution of a statement. Set its fields, then call Run or Builder.
type Query struct {
	// Env.Context cancels the query, and Env.Memory counts what it holds.
	Env      *builtin.Env
	Params   []types.Value
	Snapshot archive.Snapshot
	// Owners is where parts of the plan can run, or nil if all readings are here.
	Owners archive.Owners
	// Options are those that the plan was made with. Without FastPaths there is also only one worker, which skips no run.
	physical.Options
	// Workers is how many goroutines may work at once; 0 for one a processor.
	Workers int
	// OnNotice, if set, receives NOTICEs, one at a time.
	OnNotice func(*sqlerr.Error)
	// BuildOther builds the nodes whose operators are in packages above this one: labels and exchanges.
	BuildOther func(*Builder, plan.Node) (Operator, error)
	// IsFragment is whether the query is part of another node's, and sees only some of a stream's channels.
	IsFragment bool
	// Only, if not nil, is the channels to read, by id, of a plan that keeps those of its one stream apart.
	Only []archive.Channel
	// Past is whether the statement's time is one that has passed, so that later readings show no wrong clock.
	Past bool
	// Profiles, if not nil, is filled with what EXPLAIN ANALYZE shows of each node. Read it after the run.
	Profiles map[plan.Node]*Profile

	mu      sync.Mutex // guards the fields below
	root    *eval.Scope
	noticed map[string]bool
	shared  map[sharedKey]*sharedRows
	// subqueries holds what planned has returned, since all workers must share one subquery's result.
	subqueries map[*plan.Subquery]*plan.Subquery
}

// Run runs a plan and gives its rows to sink, in order and one batch at a time.
// The sink is called on the caller's goroutine, and an error from it ends the run.
func (q *Query) Run(node plan.Node, sink Sink) (err error) {
	defer bug.RecoverTo(&err)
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
func (q *Query) Err() error { return q.Env.Err() }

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
		defer bug.RecoverTo(&err)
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

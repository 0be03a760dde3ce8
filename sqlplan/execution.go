package sqlplan

import (
	"context"
	"sync"
	"time"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/memory"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/ddl"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/pgcatalog"
	"lacuna/sqlplan/internal/settings"
	"lacuna/sqlplan/internal/write"
)

// execution is one run of one statement. A suspended portal or a cursor keeps its
// execution, and so its snapshot and settings, from one call to the next.
type execution struct {
	session *Session
	txn     *transaction
	values  *settings.Values
	env     builtin.Env
	style   types.Style
	cancel  context.CancelCauseFunc

	params     []types.Value
	paramTypes []types.Type
	// describing is whether the statement is only being prepared, and its parameters' types inferred.
	describing bool
	// quiet drops notices, for work that the client did not ask for.
	quiet bool
	// returned holds the rows of the writes in the statement's WITH.
	returned map[*bind.Write]*vector.Batch
	// settled is whether its write may be committed, so that it is too late to cancel it.
	settled bool
	sender  sender
	// needs are the privileges that its rows rely on.
	needs []bind.Need
	locks write.Locks
	// changing is held by a function that is making a change, since workers may call it.
	changing sync.Mutex
	// hasTurn is whether it holds Engine.retrying.
	hasTurn bool

	// resolver has no snapshot until one is needed; held lists those to release.
	resolver names.Resolver
	held     []archive.Snapshot
}

// newExecution starts a statement in the open transaction, or in a new implicit one.
func (s *Session) newExecution() *execution {
	x := &execution{session: s, txn: s.begin(), values: s.settings.Current()}
	if x.locks.Owner, x.locks.Wait = s.locks, x.awaitLock; x.txn.explicit {
		x.locks.Deferred = &x.txn.parents
	}
	x.style = styleOf(x.values, x.txn.started)
	x.style.Names = pgcatalog.Names(x)
	x.env = builtin.Env{Disk: s.engine.options.Disk, Style: &x.style, TransactionStart: x.txn.started, StatementStart: time.Now(), Session: x}
	x.env.Context, x.cancel = context.WithCancelCause(context.Background())
	x.env.Memory, x.style.Allow = s.engine.Memory().Open(x.env.Context, memory.Statements, x.values.QueryMemory), x.env.Allow
	x.resolver = names.Resolver{Path: x.values.SearchPath, User: s.options.User, Temp: s.tempSchema}
	if len(s.engine.extensions) > 0 {
		x.resolver.Computed = s.engine.computedRelation
	}
	return x
}

func (x *execution) close() {
	x.cancel(nil)
	x.release()
	x.env.Memory.Close()
}

// release lets go of the data that the statement has read. Its catalog stays readable.
func (x *execution) release() {
	for _, snapshot := range x.held {
		snapshot.Release()
	}
	x.held = nil
}

func (x *execution) newQuery() *exec.Query {
	return &exec.Query{Env: &x.env, Params: x.params, Snapshot: x.Snapshot(), Owners: x.session.engine.options.Owners,
		Options: x.planOptions(), BuildOther: buildOther, Workers: x.values.Workers, OnNotice: x.Notice}
}

// Names returns the resolver, over the statement's snapshot.
func (x *execution) Names() *names.Resolver {
	switch t := x.txn; {
	case x.resolver.Snapshot != nil:
	case x.values.OneSnapshot && (!t.wrote || t.pinned == nil):
		if t.pinned == nil {
			t.pinned = t.store.Snapshot(x.env.Context)
			t.pinned.Pin()
			t.store.Freeze()
		}
		x.resolver.Snapshot, t.queried = t.pinned.Retain(x.env.Context), true
		x.held = append(x.held, x.resolver.Snapshot)
	default:
		x.Refresh()
		t.queried = true
	}
	return &x.resolver
}

// Snapshot returns what the statement reads.
func (x *execution) Snapshot() archive.Snapshot { return x.Names().Snapshot }

// Refresh gives the statement a new snapshot. The old one stays readable.
func (x *execution) Refresh() {
	x.resolver.Snapshot = x.txn.store.Snapshot(x.env.Context)
	x.held = append(x.held, x.resolver.Snapshot)
}

// BindOptions returns what the statement's text is bound against.
func (x *execution) BindOptions() bind.Options {
	return bind.Options{Context: x.env.Context, Catalog: x.Names(), Style: &x.style, ParamTypes: x.paramTypes, NoParams: !x.describing && len(x.paramTypes) == 0,
		Permit: x.authorize}
}

// Writes returns the way in for the statement's rows.
func (x *execution) Writes() *write.Runner {
	return &write.Runner{Txn: x.txn.store, Query: x.newQuery(), Bind: x.BindOptions(), Rules: &x.session.rules, Locks: &x.locks, Producer: x.values.Producer}
}

// Notice sends a NOTICE.
func (x *execution) Notice(notice *sqlerr.Error) {
	if !x.quiet {
		x.session.notify("NOTICE", notice)
	}
}

// These complete ddl.Host.

func (x *execution) Known() ddl.Known {
	if x.txn.known == nil {
		x.txn.known = ddl.Known{}
	}
	return x.txn.known
}

func (x *execution) Context() context.Context     { return x.env.Context }
func (x *execution) Txn() archive.Txn             { return x.txn.store }
func (x *execution) NewID() catalog.ID            { return x.session.engine.archive.NewID() }
func (x *execution) Now() int64                   { return x.txn.started.UnixMicro() }
func (x *execution) OnRollback(undo func() error) { x.txn.undo = append(x.txn.undo, undo) }

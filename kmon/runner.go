package kmon

import (
	"context"
	"reflect"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/bug"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/memory"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/wait"
	"lacuna/kmon/internal/engine"
	"lacuna/kmon/internal/graph"
	"lacuna/sqlplan"
)

// runner keeps one continuous query up to date, on a goroutine of its own so that writers
// never wait for it. When it is behind, it takes all the waiting commits as one.
type runner struct {
	manager  *Manager
	id       catalog.ID
	ctx      context.Context
	stop     context.CancelFunc
	wakes    chan struct{}
	requests chan request

	// The rest belongs to the goroutine. Engine is nil before the first load, and after a failure.
	engine  *engine.Engine
	account *memory.Account
	// reads lists the definitions that engine was built for.
	reads   []*catalog.Relation
	dormant bool
}

// request asks for visit to be called with an engine that has every commit so far.
type request struct {
	visit func(*engine.Engine)
	done  chan error
}

func (m *Manager) newRunner(ctx context.Context, id catalog.ID) *runner {
	r := &runner{manager: m, id: id, wakes: make(chan struct{}, 1), requests: make(chan request)}
	r.ctx, r.stop = context.WithCancel(ctx)
	// In a cluster, only the nodes on which it is read run it.
	r.dormant = m.clustered
	r.wake()
	return r
}

func (r *runner) wake() { wait.Signal(r.wakes) }

func (r *runner) run() {
	defer r.unload()
	serveLatest := func(visit func(*engine.Engine)) error {
		snapshot := r.manager.engine.Archive().Snapshot(r.ctx)
		defer snapshot.Release()
		return r.serve(snapshot, visit)
	}
	for {
		select {
		case <-r.ctx.Done():
			return
		case asked := <-r.requests:
			asked.done <- serveLatest(asked.visit)
		case <-r.wakes:
			// After a failure only a reader makes it try again: each try reads whole windows.
			if r.dormant {
				continue
			}
			if err := serveLatest(func(*engine.Engine) {}); err != nil && !sqlerr.Is(err, sqlerr.UndefinedTable) && r.ctx.Err() == nil {
				r.manager.log.Warn().Uint32("oid", uint32(r.id)).Err(err).Msg("a continuous query failed, and will be tried again when it is read")
			}
		}
	}
}

// serve brings the engine up to a snapshot, and shows it to visit.
func (r *runner) serve(snapshot archive.Snapshot, visit func(*engine.Engine)) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = bug.Error(cause)
			bug.Log(r.manager.log, err)
		}
		if r.dormant = err != nil; r.dormant {
			r.unload()
		}
	}()
	redefined := slices.ContainsFunc(r.reads, func(old *catalog.Relation) bool { return !readAlike(old, snapshot.RelationByID(old.ID)) })
	// An error on the way may be in rows that are joined only between two inputs' changes.
	if r.engine == nil || redefined || r.engine.Advance(snapshot) != nil {
		if err := r.load(snapshot); err != nil {
			return err
		}
	}
	visit(r.engine)
	return nil
}

// readAlike reports whether an engine built for one definition of a relation serves another, which may be nil.
func readAlike(old, current *catalog.Relation) bool {
	return old == current || current != nil && old.Name == current.Name && old.Query == current.Query &&
		slices.Equal(old.Columns, current.Columns) && reflect.DeepEqual(old.Indexes, current.Indexes) &&
		(old.Stream == nil || old.Stream.Zone == current.Stream.Zone)
}

func (r *runner) unload() {
	r.engine.Close()
	r.account.Close()
	r.engine = nil
}

func (r *runner) load(snapshot archive.Snapshot) error {
	r.unload()
	relation := snapshot.RelationByID(r.id)
	if relation == nil {
		return errDropped()
	}
	declared, style, windows := relation.Continuous, types.DefaultStyle(), sqlplan.Windows{}
	var err error
	if style.Zone, err = types.LoadZone(declared.Zone); err != nil {
		return err
	}
	bound, err := r.manager.engine.BindContinuous(snapshot, relation, style, windows)
	if err != nil {
		return err
	}
	query, err := graph.Compile(bound.Plan, windows, declared.Zone)
	if err != nil {
		return err
	}
	if query.Grouping != nil && declared.Retention > 0 {
		r.manager.log.Warn().Str("query", relation.Name).Msg("a continuous query keeps its streams' readings for its retention; create it again to make it a roll-up, which does not")
	}
	r.account = r.manager.engine.Memory().Open(r.ctx, memory.Continuous, declared.MemoryLimit)
	now := time.Now()
	scope := &eval.Scope{Env: &builtin.Env{Context: r.ctx, Memory: r.account, Style: style, TransactionStart: now, StatementStart: now}}
	if r.engine, err = engine.New(query, engine.Options{Scope: scope, Constraints: declared.Constraints}); err != nil {
		return err
	}
	r.reads = append(bound.Reads, relation)
	return r.engine.Load(snapshot)
}

func errDropped() error {
	return sqlerr.New(sqlerr.UndefinedTable, "the continuous query has been dropped")
}

// inspect calls visit with a query's engine, once that has every acknowledged write. If it
// returns an error, visit may yet be called.
func (m *Manager) inspect(call *sqlplan.Call, query *catalog.Relation, visit func(*engine.Engine)) error {
	ctx := call.Env().Context
	r, committed := m.currentRunners()[query.ID], m.engine.Archive().Stored()
	committed.Release() // only its catalog is needed
	if r == nil || !readAlike(query, committed.RelationByID(query.ID)) {
		// Only this statement sees it so, as when its transaction has just created it.
		r = m.newRunner(ctx, query.ID)
		defer r.stop()
		defer r.unload()
		return r.serve(call.Snapshot(), visit)
	}
	asked := request{visit, make(chan error, 1)}
	for requests := r.requests; ; requests = nil {
		select {
		case requests <- asked:
		case err := <-asked.done:
			return err
		case <-r.ctx.Done():
			return errDropped()
		case <-ctx.Done():
			return sqlerr.From(context.Cause(ctx))
		}
	}
}

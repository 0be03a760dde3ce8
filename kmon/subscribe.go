package kmon

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/memory"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/answer"
	"lacuna/kmon/internal/engine"
	"lacuna/kmon/internal/graph"
	"lacuna/kmon/internal/monitor"
	"lacuna/sqlplan"
)

// pulse is how often an idle subscription looks at the clock and at its client.
const pulse = 250 * time.Millisecond

// subscription sends a query's answer and then its changes, on the goroutine of the session
// that reads it. It has its own engine, so a slow reader holds up nothing else.
type subscription struct {
	call    *sqlplan.Call
	bound   *sqlplan.BoundQuery
	types   []types.Type
	backlog backlog
	// at is the last state that it has taken.
	at   archive.Snapshot
	sink func(*vector.Batch) error
	// outgoing gathers one change to the answer, so that a FETCH gets it together.
	outgoing *vector.Batch
	// lossy is whether its feed is a cluster's, and paused whether it is waiting for that to serve what it reads.
	lossy, paused bool
	// gathered and sent count the bags of rows that it keeps.
	gathered, sent *memory.Holder
}

func subscriptionColumns(bound *sqlplan.BoundQuery) []sqlplan.Column {
	return append([]sqlplan.Column{{Name: "diff", Type: types.Int4}}, sqlplan.ColumnsOf(bound)...)
}

func (m *Manager) subscribe(call *sqlplan.Call, statement *ast.Subscribe) (sqlplan.Result, error) {
	windows := sqlplan.Windows{}
	bound, err := call.Bind(statement.Query, windows)
	if err != nil {
		return sqlplan.Result{}, err
	}
	query, err := graph.Compile(bound.Plan, windows, zoneOf(call))
	if err == nil && sqlplan.MustBePlanned(bound) {
		query, err = nil, sqlerr.Unsupported("a window together with a condition that could fail on a row that a view hides")
	}
	if err != nil && len(windows) > 0 {
		return sqlplan.Result{}, sqlerr.From(err).At(statement.Query.Offset())
	}
	setting, _ := call.Env().Session.Setting("lacuna.subscription_backlog")
	limit, err := strconv.ParseInt(setting, 10, 64)
	if err != nil {
		return sqlplan.Result{}, err
	}
	s := &subscription{call: call, bound: bound, types: sqlplan.ColumnTypes(sqlplan.ColumnsOf(bound)), backlog: backlog{ready: make(chan struct{}, 1)}}
	s.gathered, s.sent = call.Env().Memory.NewHolder(), call.Env().Memory.NewHolder()
	s.outgoing = vector.NewBatch(append([]types.Type{types.Int4}, s.types...))
	stored := slices.DeleteFunc(slices.Clone(bound.Reads), func(r *catalog.Relation) bool { return call.Snapshot().RelationByID(r.ID) == nil })
	call.Release()

	if query == nil {
		return m.rerun(s, stored)
	}
	ctx := call.Env().Context
	feed, start := m.engine.Archive().Follow(ctx, feedBacklog)
	if err := checkDefinitions(start, stored); err != nil {
		feed.Close()
		start.Release()
		return sqlplan.Result{}, err
	}
	s.backlog.start, s.lossy = start, !feed.Lossless()
	m.running.Go(func() {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(m.ctx, stop)()
		s.backlog.fill(ctx, feed, stored, limit)
		<-ctx.Done()
		s.backlog.close()
	})
	return sqlplan.Result{Tag: "SUBSCRIBE", Columns: subscriptionColumns(bound), Endless: true, Rows: func(sink func(*vector.Batch) error) error {
		if s.at = s.backlog.takeStart(); s.at == nil {
			return cmp.Or(call.Interrupted(), m.ctx.Err())
		}
		defer s.moveTo(nil)
		if s.sink = sink; s.lossy {
			return s.maintainLossy(query, stored)
		}
		return s.maintain(query, stored)
	}}, nil
}

// checkDefinitions fails once a plan made for some relations no longer fits a snapshot.
func checkDefinitions(snapshot archive.Snapshot, relations []*catalog.Relation) error {
	sameType := func(a, b catalog.Column) bool { return a.Type == b.Type && a.Dropped == b.Dropped }
	for _, old := range relations {
		now := snapshot.RelationByID(old.ID)
		if now == old || now != nil && len(now.Columns) >= len(old.Columns) && now.Query == old.Query &&
			slices.EqualFunc(old.Columns, now.Columns[:len(old.Columns)], sameType) {
			continue
		}
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the subscription can't go on, since %q was dropped, redefined or never committed", old.Name)
	}
	return nil
}

// maintain follows a query that the engine can keep up to date, commit by commit.
func (s *subscription) maintain(query *graph.Query, stored []*catalog.Relation) error {
	// The first answer only grows, and may be too large to hold.
	changes := s.send
	e, err := s.newEngine(query, func(rows *vector.Batch, sign int64) error { return changes(rows, sign) })
	if err != nil {
		return err
	}
	defer e.Close()
	if err := e.Load(s.at); err != nil {
		return err
	}
	for {
		next, err := s.await(math.MaxInt, stored)
		if err != nil {
			return err
		}
		if next == nil {
			continue
		}
		net := answer.NewBag(s.types)
		changes = func(rows *vector.Batch, sign int64) error { return s.gather(net, rows, sign) }
		if err := e.Advance(next); err != nil {
			return err
		}
		if err := s.sendAll(net); err != nil {
			return err
		}
	}
}

func (s *subscription) newEngine(query *graph.Query, changes answer.Changes) (*engine.Engine, error) {
	return engine.New(query, engine.Options{
		Scope: &eval.Scope{Env: s.call.Env(), Params: s.call.Params()}, Constraints: monitor.Kinds(), Changes: changes,
	})
}

func (s *subscription) moveTo(next archive.Snapshot) {
	s.at.Release()
	s.at = next
}

// await sends what is gathered, and moves to the state after the next commit. It returns that, or nil if a pulse passes first.
func (s *subscription) await(patience int, stored []*catalog.Relation) (next archive.Snapshot, err error) {
	if err := s.flush(); err != nil {
		return nil, err
	}
	s.gathered.Release()
	for timeout := time.After(pulse); ; {
		// The user's rights are checked after the commit is taken, since that may have ended them.
		if next, err = s.backlog.take(patience); next != nil {
			s.moveTo(next)
		}
		if err = cmp.Or(s.call.Interrupted(), err); err != nil {
			return nil, err
		} else if next != nil {
			return next, checkDefinitions(next, stored)
		}
		select {
		case <-s.backlog.ready:
		case <-s.call.Env().Context.Done():
		case <-timeout:
			return nil, nil
		}
	}
}

// gather adds a change to a bag. The subscription keeps two at most: this, and the answer that it has sent.
func (s *subscription) gather(bag *answer.Bag, rows *vector.Batch, sign int64) error {
	bag.Add(rows, sign)
	return s.hold(s.gathered, bag)
}

func (s *subscription) hold(holder *memory.Holder, bag *answer.Bag) error {
	return engine.Hold(s.call.Env().Memory, holder, bag.Bytes())
}

// sendAll sends the retractions first, so that a client that keys rows never has two for a key.
func (s *subscription) sendAll(net *answer.Bag) error {
	for _, sign := range []int64{-1, 1} {
		if err := net.Send(sign, func(rows *vector.Batch) error { return s.send(rows, sign) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *subscription) send(rows *vector.Batch, sign int64) error {
	for range rows.Len {
		s.outgoing.Cols[0].Append(types.NewInt(sign))
	}
	for c, column := range rows.Cols {
		s.outgoing.Cols[c+1].AppendRange(column, 0, rows.Len)
	}
	if s.outgoing.Len += rows.Len; s.outgoing.Len < vector.BatchRows {
		return nil
	}
	return s.flush()
}

func (s *subscription) flush() error {
	if s.outgoing.Len == 0 {
		return nil
	}
	defer s.outgoing.Reset()
	return s.sink(s.outgoing)
}

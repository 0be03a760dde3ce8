package writes

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/wait"
)

// Commit commits a write set that is all in one partition.
func (o *Owner) Commit(ctx context.Context, request *rpc.Request) error {
	latest := o.Local.Holds.Latest()
	defer latest.Release()
	return o.withWriteSet(request, latest.State, func(s *writeSet, _ *mvcc.State) (err error) {
		for err = s.clash; err == nil; {
			if err = o.Replica.Commit(&replication.Commit{Writes: s.changes, Terms: s.terms}); !errors.Is(err, replication.ErrPaused) {
				return err
			}
			var streams []catalog.ID
			for id := range s.changes.Relations.All() {
				streams = append(streams, catalog.ID(id))
			}
			err = awaitResumption(ctx, o.Replica, streams)
		}
		return err
	})
}

// watchInterval is how often an owner asks whether the round that has its turn is still running.
const watchInterval = 250 * time.Millisecond

// BeginTurn gives a round the node's turn, for as long as its coordinator says that it is running, and prepares the round's writes.
func (o *Owner) BeginTurn(ctx context.Context, request *rpc.Request, reply rpc.Sink) error {
	caller, round := request.Caller, request.GetBeginTurn().GetRound()
	turn, busy, err := o.Replica.BeginTurn(ctx, caller, round, request.GetBeginTurn().GetWaits(), func(ctx context.Context) {
		for wait.Sleep(ctx, watchInterval) {
			if o.Call(ctx, caller, &rpc.Request{Body: &rpc.Request_Running{Running: round}}, rpc.Discard) != nil {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	answer := &rpc.Reply{Prepared: &rpc.Prepared{Busy: busy}}
	if turn != nil {
		if err := o.prepare(ctx, turn, request, answer); err != nil {
			return cmp.Or(turn.End(ctx), err)
		}
	}
	return reply(answer)
}

func (o *Owner) turnOf(caller string, round uint64) *replication.Turn {
	if turn := o.Turn(); turn != nil && turn.Caller == caller && turn.Round == round {
		return turn
	}
	return nil
}

// EndTurn returns once the round's decision has been applied.
func (o *Owner) EndTurn(ctx context.Context, caller string, round uint64) error {
	if turn := o.turnOf(caller, round); turn != nil {
		return turn.End(ctx)
	}
	return nil
}

// prepare merges a round's parts in order, and gives the turn their effect unless one is refused.
func (o *Owner) prepare(ctx context.Context, turn *replication.Turn, request *rpc.Request, answer *rpc.Reply) error {
	latest := o.Local.Holds.Latest()
	defer latest.Release()
	var first *mvcc.State
	var all mvcc.WriteSet
	next, checkSpace := latest.State, sync.OnceValue(func() error { return o.Local.CheckSpace(0) })
	for i, part := range request.GetBeginTurn().GetParts() {
		if part.WriteSet == 0 && len(part.Rows) == 0 {
			continue
		}
		var inserting *local.Txn
		one := &rpc.Request{Caller: request.Caller, Handle: part.WriteSet, Planned: request.Planned, Pending: request.Pending}
		err := o.withWriteSet(one, next, func(s *writeSet, base *mvcc.State) error {
			if len(part.Rows) > 0 {
				inserting = o.Local.Resume(base, s.changes)
				s.clash = o.insertRows(ctx, inserting, part.Rows, func(tally *rpc.Tally) {
					tally.Commit, answer.Tallies = uint32(i), append(answer.Tallies, tally)
				})
				s.changes.Relations = inserting.Writes().Relations
			}
			err := cmp.Or(s.clash, o.CheckTerms(base, s.terms), o.Local.ReadOnly())
			first = cmp.Or(first, base)
			for id, c := range s.changes.Relations.All() {
				sum := *cmp.Or(all.Relations.Get(id), &mvcc.Change{Base: c.Base, Exact: true})
				sum.Mine, sum.Memory, sum.Volume, sum.MustSeal = c.Mine, sum.Memory+c.Memory, sum.Volume+c.Volume, sum.MustSeal || c.MustSeal
				all.Relations = all.Relations.Set(nil, id, &sum)
				if err == nil && c.Adds {
					err = checkSpace()
				}
			}
			next, _ = s.changes.Over(base) // names are the caller's concern
			return err
		})
		if inserting != nil {
			defer inserting.Rollback() // it holds what it has spilled
		}
		if err != nil {
			answer.Prepared.Refused, answer.Prepared.Refusal = uint32(i), rpc.EncodeError(sqlerr.From(err))
			return nil
		}
	}
	return turn.Prepare(cmp.Or(first, next), all, len(request.Pending) > 0)
}

// Stage appends what a round's turn has prepared.
func (o *Owner) Stage(caller string, round uint64) (replication.Places, error) {
	if turn := o.turnOf(caller, round); turn != nil {
		return turn.Stage()
	}
	return nil, replication.Expired(o.Node)
}

// A stream's writes are paused while a new constraint is held against its readings. The
// entry has the time, and a pause that has lasted longestPause is ended by those who wait.
const longestPause = 30 * time.Second

func awaitResumption(ctx context.Context, r *replication.Replica, streams []catalog.ID) error {
	overdue := func(entry []byte) bool {
		return time.Since(time.UnixMicro((&block.Input{Data: entry}).Int())).Abs() > longestPause
	}
	for _, stream := range streams {
		for r.Latest().Entries.Get(replication.PauseKey(stream)) != nil {
			time.Sleep(replication.PollInterval)
			if err := r.Sync(ctx); err != nil {
				return err
			}
			if err := resume(ctx, r, stream, overdue); err != nil {
				return err
			}
		}
	}
	return nil
}

// resume ends a stream's pause, if its entry meets a condition.
func resume(ctx context.Context, r *replication.Replica, stream catalog.ID, condition func(entry []byte) bool) error {
	key := replication.PauseKey(stream)
	return r.Update(ctx, key, func(s *mvcc.State) ([]byte, error) {
		if condition(s.Entries.Get(key)) {
			return nil, nil
		}
		return s.Entries.Get(key), nil
	})
}

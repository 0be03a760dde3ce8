package writes

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
)

// Prepare says whether a write set would commit. With lock, it first takes the update lock, and keeps it if so.
func (o *Owner) Prepare(ctx context.Context, request *rpc.Request, lock bool) (err error) {
	if lock {
		if err = o.lock.acquire(ctx, holderOf(request)); err != nil {
			return err
		}
	}
	err = o.withLatest(request, func(s *writeSet, _ *mvcc.State) error {
		err := cmp.Or(s.clash, o.Admit(&replication.Commit{Terms: s.terms}, o.Latest()), o.Local.ReadOnly())
		for _, c := range s.changes.Relations.All() {
			if err == nil && c.Adds {
				err = o.Local.CheckSpace(0)
			}
		}
		return err
	})
	if err != nil {
		o.Unlock(request)
	}
	return err
}

// Unlock gives up the update lock, if the request's write set has it.
func (o *Owner) Unlock(request *rpc.Request) { o.lock.release(holderOf(request)) }

// Commit commits a write set. One that has updates waits until no other has the update lock.
func (o *Owner) Commit(ctx context.Context, request *rpc.Request, updates bool) error {
	commit := func() error {
		return o.withLatest(request, func(s *writeSet, committed *mvcc.State) error {
			if s.clash != nil {
				return s.clash
			}
			err := s.adoptEmptied(committed, request.Planned)
			for err == nil {
				if err := o.Replica.Commit(&replication.Commit{Writes: s.changes, Terms: s.terms}); !errors.Is(err, replication.ErrPaused) {
					return err
				}
				err = o.awaitResumption(ctx, s.changes.Relations)
			}
			return err
		})
	}
	if updates {
		return o.lock.commit(ctx, holderOf(request), commit)
	}
	return commit()
}

func (o *Owner) withLatest(request *rpc.Request, use func(s *writeSet, committed *mvcc.State) error) error {
	latest := o.Local.Holds.Latest()
	defer latest.Release()
	return o.withWriteSet(request, latest.State, func(s *writeSet, _ *mvcc.State) error { return use(s, latest.State) })
}

// adoptEmptied moves the writes to streams that the transaction emptied into the streams as it has now committed them.
func (s *writeSet) adoptEmptied(committed *mvcc.State, at uint64) error {
	for id, declared := range s.declared {
		c, target := s.changes.Relations.Get(uint32(id)), committed.Content(id)
		if c == nil || declared.Emptied == 0 {
			continue
		}
		if target == nil || replication.VersionsOf(committed, id).Created > at {
			return mvcc.ConcurrentChange(declared.def.Relation)
		}
		moved := *c
		moved.Base = mvcc.NewContent(mvcc.NewDefinition(declared.def.Relation, target.Def.Registry))
		d := moved.Base.Draft()
		for _, p := range c.Mine.Parts.All() {
			// A block names its runs' channels by id, and the ids change here.
			rows, err := p.Rows.Detached()
			if err != nil {
				return err
			}
			d.Set(uint32(d.Def.Registry.Register(p.Channel.Key, math.MaxInt)), rows, p.Channel)
		}
		moved.Mine = d.Finish()
		s.changes.Relations = s.changes.Relations.Set(nil, uint32(id), &moved)
	}
	return nil
}

// A stream's writes are paused while a new constraint is held against its readings. The
// entry has the time, and a pause that has lasted longestPause is ended by those who wait.
const longestPause = 30 * time.Second

func (o *Owner) awaitResumption(ctx context.Context, relations trie.Map[mvcc.Change]) error {
	overdue := func(entry []byte) bool {
		return time.Since(time.UnixMicro((&block.Input{Data: entry}).Int())).Abs() > longestPause
	}
	for id := range relations.All() {
		for o.Latest().Entries[replication.PauseKey(catalog.ID(id))] != nil {
			time.Sleep(replication.PollInterval)
			if err := o.Sync(ctx); err != nil {
				return err
			}
			if err := resume(ctx, o.Replica, catalog.ID(id), overdue); err != nil {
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
		if condition(s.Entries[key]) {
			return nil, nil
		}
		return s.Entries[key], nil
	})
}

// Package writes is a node's transactions. The node that has the session coordinates: it keeps
// the changes to the catalog and the tables, with the keys of new channels. Readings go to the
// owners of their partitions, which check them and hold them in write sets until the commit.
package writes

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"lacuna/archive"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/vector"
)

// Txn implements archive.Txn.
type Txn struct {
	*local.Txn
	node *Coordinator
	remote
	savepoints []remote
	// misread is set by Defer. It becomes true if a snapshot is asked for readings that may be among the deferred.
	misread *atomic.Bool
}

// remote is what a transaction has besides its local write set. It is immutable, so a savepoint is a copy of it.
type remote struct {
	participants replication.Participants
	// partitions and streams are those written. Rewritten has the streams whose stored readings
	// it may have changed, and mustBeEmpty those that must have none when it commits.
	partitions                      []int
	streams, rewritten, mustBeEmpty []catalog.ID
	// adds is whether it has sent readings to be stored.
	adds bool
	// sent is the size of the rows that changed something, which the logs will hold compressed.
	sent int64
	// deferred has the readings that no owner has seen. While there are any, there are no participants.
	deferred []*deferredWrite
	amendment
}

// Begin starts a transaction.
func Begin(node *Coordinator) *Txn {
	t := &Txn{Txn: node.Local.NewTxn(), node: node}
	t.KeysOnly = true
	return t
}

func (t *Txn) Snapshot(ctx context.Context) archive.Snapshot {
	t.Refresh()
	return t.current(ctx)
}

func (t *Txn) current(ctx context.Context) archive.Snapshot {
	view := t.Current() // which rebases the writes
	var refuse func() error
	if misread := t.misread; len(t.deferred) > 0 {
		refuse = func() error {
			misread.Store(true)
			return errUnchecked()
		}
	}
	return t.node.NewSnapshot(ctx, view, t.Writes(), t.participants, refuse)
}

func (t *Txn) setRemote(next remote) {
	next.participants.Retain()
	t.participants.Release()
	t.remote = next
}

func (t *Txn) Savepoint() archive.Savepoint {
	t.participants.Retain()
	t.savepoints = append(t.savepoints, t.remote)
	return t.Txn.Savepoint()
}

func (t *Txn) RollbackTo(point archive.Savepoint) {
	t.Txn.RollbackTo(point)
	t.setRemote(t.savepoints[point])
	t.ReleaseSavepoint(point + 1)
}

func (t *Txn) ReleaseSavepoint(point archive.Savepoint) {
	t.Txn.ReleaseSavepoint(point)
	for ; len(t.savepoints) > int(point); t.savepoints = t.savepoints[:len(t.savepoints)-1] {
		t.savepoints[len(t.savepoints)-1].participants.Release()
	}
}

func (t *Txn) Rollback() {
	t.ReleaseSavepoint(0)
	t.setRemote(remote{})
	t.Txn.Rollback()
}

func (t *Txn) NextValue(ctx context.Context, sequence *catalog.Relation) (int64, error) {
	return t.node.Sequences.Next(ctx, sequence)
}

func (t *Txn) SetValue(ctx context.Context, sequence *catalog.Relation, value int64, called bool) error {
	if err := local.CheckValue(sequence, value); err != nil {
		return err
	}
	return t.node.Sequences.Set(ctx, sequence, local.Counter{Value: value, Called: called})
}

// AlterRelation checks the readings now, and again at the commit, since the local merge sees none of them.
func (t *Txn) AlterRelation(ctx context.Context, relation *catalog.Relation) error {
	return t.Alter(relation, func(old, next *mvcc.Definition) error {
		check := func(s archive.Snapshot) error { return mvcc.CheckAlteration(s, old, next) }
		if old.StoresAs(next) && old.CountsAs(next) {
			return nil
		}
		snapshot := t.current(ctx)
		defer snapshot.Release()
		if err := check(snapshot); err != nil {
			return err
		} else if !old.StoresAs(next) {
			return t.RequireEmpty(relation)
		}
		t.BeforeCommit(check)
		return nil
	})
}

func (t *Txn) RequireEmpty(stream *catalog.Relation) error {
	c, err := t.Open(stream)
	if err != nil || c.Mine.Def.Stream == nil || c.Base == nil || c.Base.Def.Registry != c.Mine.Def.Registry {
		return err
	}
	t.mustBeEmpty = append(slices.Clip(t.mustBeEmpty), stream.ID)
	return t.Record(stream.ID, c, nil)
}

func (t *Txn) Insert(ctx context.Context, relation *catalog.Relation, batch *vector.Batch, options archive.WriteOptions) (archive.Result, error) {
	c, err := t.Open(relation)
	if err != nil || c.Mine.Def.Stream == nil {
		return t.Txn.Insert(ctx, relation, batch, options)
	}
	v := mvcc.NewVerdicts(batch.Len, options)
	if err = c.Mine.Def.Accepts(batch); err == nil && batch.Len > 0 {
		if w := (&write{Txn: t, change: c, inserted: batch, options: options}); !w.tryToDefer() {
			err = w.runAfterDeferred(ctx, v)
		}
	}
	if err != nil {
		return archive.Result{}, err
	}
	if options.Producer != 0 && !t.renewedLately(c.Mine.Def.Stream, options.Producer) {
		t.NoteWrite(options.Producer)
	}
	return v.Result(options.Reject), nil
}

func (t *Txn) UpdateReadings(ctx context.Context, stream *catalog.Relation, old, updated *vector.Batch) error {
	c, err := t.Open(stream)
	if err != nil || c.Mine.Def.Stream == nil || old.Len == 0 && (updated == nil || updated.Len == 0) {
		return t.Txn.UpdateReadings(ctx, stream, old, updated)
	}
	return (&write{Txn: t, change: c, deleted: old, inserted: updated}).runAfterDeferred(ctx, &mvcc.Verdicts{})
}

// renewedLately reports whether a producer's lease was renewed by a write so lately that one more
// is not worth a record in the catalog's log.
func (t *Txn) renewedLately(stream *catalog.Stream, producer catalog.ID) bool {
	last, slack := t.node.Latest().Leases.Get(uint32(producer)), time.Second
	if p := stream.Producers.ByID(producer); p != nil && p.Lease > 0 {
		slack = min(slack, p.Lease/16)
	}
	return last != nil && t.node.Local.Env.Now()-last.Written < slack.Microseconds()
}

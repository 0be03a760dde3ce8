package local

import (
	"context"
	"slices"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/trie"
	"lacuna/internal/sqlerr"
)

// Txn implements archive.Txn.
//
// Its write set is simply its own version of each relation that it has written, beside
// the committed version that this began from. A write applies to what the last Snapshot
// showed. The next Snapshot, and Commit, carry the difference over to what is committed
// by then.
type Txn struct {
	// KeysOnly is set by a caller that keeps the streams' readings elsewhere, and
	// records here only their declarations and the keys of their channels.
	KeysOnly bool

	archive *Archive
	writes  mvcc.WriteSet
	// edit lets writes change in place, until anything else has a copy of it.
	edit *trie.Edit
	// seen is the committed state under the last snapshot, and view that snapshot's
	// state for as long as there has been no write since.
	seen, view *mvcc.State
	lastView   mvcc.View
	// hold covers seen and the writes. It is nil until there is either.
	hold        *Hold
	savepoints  []savepoint
	uncommitted uncommitted
	// inserting and verdicts are those of the last insertion, whose memory the next one takes.
	inserting mvcc.Draft
	verdicts  mvcc.Verdicts
	// counted is whether it has changed a sequence.
	counted       atomic.Bool
	frozen, ended bool
}

type savepoint struct {
	writes mvcc.WriteSet
	hold   *Hold
	bytes  int64
}

// NewTxn is Begin.
func (a *Archive) NewTxn() *Txn { return &Txn{archive: a} }

// Resume returns a transaction that has seen a state and made some writes, both of which the caller holds.
func (a *Archive) Resume(seen *mvcc.State, writes mvcc.WriteSet) *Txn {
	return &Txn{archive: a, seen: seen, writes: writes, hold: a.Holds.New(Roots{State: seen, Writes: writes.Relations})}
}

// Writes returns the write set so far.
func (t *Txn) Writes() mvcc.WriteSet {
	if t.edit != nil {
		t.edit = nil
	}
	return t.writes
}

// Seen returns the committed state under the last snapshot, or nil.
func (t *Txn) Seen() *mvcc.State { return t.seen }

// Refresh makes the transaction see what is committed now.
func (t *Txn) Refresh() {
	switch {
	case t.ended:
		t.seen = t.archive.Latest() // for its catalog alone, since nothing would release a hold
	case t.hold == nil:
		t.hold = t.archive.Holds.Latest()
		t.seen, t.view = t.hold.State, nil
	case !t.frozen && t.seen != t.archive.Latest():
		t.hold.move(func(r *Roots) { *r = Roots{State: t.archive.Latest(), Writes: t.Writes().Relations} })
		t.seen, t.view = t.hold.State, nil
	}
}

func (t *Txn) Snapshot(context.Context) archive.Snapshot {
	t.Refresh()
	return t.Current()
}

// Defer has no effect, since here a check costs as much later as now.
func (t *Txn) Defer(func(archive.Counts)) {}

func (t *Txn) Freeze() { t.frozen = true }

// Current is Snapshot with no Refresh.
func (t *Txn) Current() *Snapshot {
	if t.ended {
		return t.archive.SnapshotOf(t.archive.Holds.Latest())
	}
	return t.archive.SnapshotOf(t.archive.Holds.New(Roots{State: t.current()}))
}

// current returns the state that the last snapshot had, with the writes since.
func (t *Txn) current() *mvcc.State {
	if t.seen == nil {
		t.Refresh()
	}
	if t.writes.Empty() {
		return t.seen
	}
	if t.view == nil {
		t.writes = t.lastView.Advance(&t.archive.Env, t.Writes(), t.seen)
		t.view = t.lastView.State
	}
	return t.view
}

func (t *Txn) Savepoint() archive.Savepoint {
	point := savepoint{writes: t.Writes(), bytes: t.uncommitted.bytes}
	if !t.writes.Relations.Empty() {
		point.hold = t.archive.Holds.New(Roots{Writes: t.writes.Relations})
	}
	t.savepoints = append(t.savepoints, point)
	return archive.Savepoint(len(t.savepoints) - 1)
}

func (t *Txn) RollbackTo(point archive.Savepoint) {
	t.setWrites(t.savepoints[point].writes)
	t.setMemory(t.savepoints[point].bytes)
	t.ReleaseSavepoint(point + 1)
}

func (t *Txn) ReleaseSavepoint(point archive.Savepoint) {
	for len(t.savepoints) > int(point) {
		last := len(t.savepoints) - 1
		t.savepoints[last].hold.Release()
		t.savepoints = slices.Delete(t.savepoints, last, last+1)
	}
}

func (t *Txn) setWrites(writes mvcc.WriteSet) {
	if t.writes, t.view, t.edit = writes, nil, nil; t.hold != nil {
		t.hold.move(func(r *Roots) { r.Writes, r.spilled = writes.Relations, nil })
	}
}

func (t *Txn) BeforeCommit(check func(archive.Snapshot) error) {
	t.writes.Checks = append(t.writes.Checks, check) // a savepoint sees only those before it
}

// Commit pays no heed to a cancel: it waits only for the disk, and the outcome would be in doubt.
func (t *Txn) Commit(context.Context) error {
	if t.ended {
		return ErrEnded()
	}
	defer t.Rollback()
	if t.writes.Empty() && !t.counted.Load() {
		return nil
	}
	if err := t.prepareSeals(); err != nil {
		return err
	}
	return t.archive.commits.Submit(context.Background(), t.writes)
}

func (t *Txn) Rollback() {
	t.ReleaseSavepoint(0)
	t.uncommitted.account.Close()
	t.hold.Release()
	t.lastView, t.inserting = mvcc.View{}, mvcc.Draft{}
	t.writes, t.seen, t.view, t.hold, t.ended = mvcc.WriteSet{}, nil, nil, nil, true
}

// ErrEnded is the error of using a transaction after its end.
func ErrEnded() error {
	return sqlerr.New(sqlerr.InternalError, "a transaction was used after its end")
}

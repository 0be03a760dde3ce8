package write

// A statement locks a row after it has read it. If the row has changed by then, it fails with 40001,
// and at READ COMMITTED the session runs it again. It keeps its locks, so that it soon gets through.

import (
	"errors"
	"hash/maphash"
	"slices"
	"sync"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/locks"
)

// Locks is a statement's way to its session's locks. It implements bind.Locker.
type Locks struct {
	Owner *locks.Owner
	Wait  locks.Waiter
	// Deferred, if set, collects what deferred foreign keys leave to be locked at commit.
	Deferred *[]Parents

	mu sync.Mutex // guards claims
	// claims has the rows that locking clauses have chosen, and that are not locked yet.
	claims []claim
}

// Parents are rows that new children refer to.
type Parents struct {
	table catalog.ID
	ids   []archive.RowID
}

// Share keeps parents from being deleted, and makes their children wait for one who has them FOR UPDATE.
func (l *Locks) Share(p Parents) error {
	return l.Owner.Lock(p.table, rowItems(p.ids), locks.KeyShare, l.Wait)
}

func (r *Runner) lockParents(l *link) error {
	snapshot := r.Txn.Snapshot(r.Query.Env.Context)
	defer snapshot.Release()
	parent, parents := snapshot.RelationByID(l.Key.Parent), Parents{table: l.Key.Parent}
	if !l.inForce(snapshot) || parent == nil || UniqueIndexOn(parent, l.Key.ParentColumns) == nil {
		return nil
	}
	err := l.findParents(snapshot, parent, func(_ string, id archive.RowID, found bool) {
		if found {
			parents.ids = append(parents.ids, id)
		}
	})
	if slices.Sort(parents.ids); err != nil {
		return err
	} else if later := r.Locks.Deferred; l.Key.Deferred && later != nil {
		*later = append(*later, parents)
		return nil
	}
	return r.Locks.Share(parents)
}

type claim struct {
	*bind.RowLock
	ids []archive.RowID
}

var (
	lockModes = map[string]locks.Mode{"KEY SHARE": locks.KeyShare, "SHARE": locks.Share, "NO KEY UPDATE": locks.NoKeyUpdate, "UPDATE": locks.Update}
	lockSeed  = maphash.MakeSeed()
)

func (l *Locks) Claim(lock *bind.RowLock, row int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.claims, func(c claim) bool { return c.RowLock == lock })
	if i < 0 {
		i, l.claims = len(l.claims), append(l.claims, claim{RowLock: lock})
	}
	l.claims[i].ids = append(l.claims[i].ids, row)
}

func (l *Locks) IsTaken(lock *bind.RowLock, row int64) bool {
	return l.Owner.IsTaken(lock.Table.ID, locks.Item{At: row}, lockModes[lock.Strength])
}

// Forget drops the claims of an attempt that has failed.
func (l *Locks) Forget() { l.takeClaims() }

func (l *Locks) takeClaims() []claim {
	l.mu.Lock()
	defer l.mu.Unlock()
	claims := l.claims
	l.claims = nil
	return claims
}

func rowItems(ids []archive.RowID) []locks.Item {
	return lists.Map(ids, func(id archive.RowID) locks.Item { return locks.Item{At: id} })
}

func errConcurrent() error {
	return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to concurrent update").WithHint("The transaction might succeed if retried.")
}

// LockClaimed locks the rows that the statement's locking clauses have chosen so far.
func (r *Runner) LockClaimed() error {
	claims := r.Locks.takeClaims()
	for _, c := range claims {
		wait := r.Locks.Wait
		if c.Wait != "" {
			wait = nil
		}
		if c.Wait == "SKIP LOCKED" && r.Locks.Owner.Mark()+len(c.ids) > locks.MostItems {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "SKIP LOCKED can take a transaction to at most %d locks", locks.MostItems)
		}
		switch err := r.Locks.Owner.Lock(c.Table.ID, rowItems(c.ids), lockModes[c.Strength], wait); {
		case errors.Is(err, locks.ErrBusy) && c.Wait == "NOWAIT":
			return sqlerr.New(sqlerr.LockNotAvailable, "could not obtain lock on row in relation %q", c.Table.Name)
		case errors.Is(err, locks.ErrBusy):
			return errConcurrent() // the row was free when it was chosen
		case err != nil:
			return err
		}
	}
	for _, c := range claims {
		if err := r.Txn.RequireUnchanged(r.Query.Snapshot, c.Table, c.ids); err != nil {
			return err
		}
	}
	return nil
}

// LockAll waits until no other transaction has a row of a relation locked, and keeps it so.
func (r *Runner) LockAll(relation *catalog.Relation) error {
	return r.Locks.Owner.LockAll(relation.ID, r.Locks.Wait)
}

// wait is the Waiter of a target's locks.
func (t *target) wait(granted <-chan struct{}) error {
	t.current = false
	return t.Locks.Wait(granted)
}

// lockRows locks stored rows or readings.
func (t *target) lockRows(old *vector.Batch, ids []archive.RowID, mode locks.Mode) error {
	if err := t.LockClaimed(); err != nil {
		return err
	}
	items := rowItems(ids)
	if stream := t.relation.Stream; stream != nil {
		identity := stream.Key
		if stream.Sequence >= 0 {
			identity = append(slices.Clip(identity), stream.Sequence)
		}
		items = make([]locks.Item, old.Len)
		var h hasher
		for row, exact := 0, !t.Locks.Owner.IsFull(); row < old.Len; row++ {
			if items[row].At = old.Cols[stream.Time].Ints[row]; exact {
				items[row].Hash, _ = h.hash(old, row, identity)
			}
		}
	}
	return t.Locks.Owner.Lock(t.relation.ID, items, mode, t.wait)
}

// lockUnchanged locks rows that were read from seen, and makes sure that their write fails now if they have changed.
func (t *target) lockUnchanged(seen archive.Snapshot, old *vector.Batch, ids []archive.RowID, mode locks.Mode) error {
	if err := t.lockRows(old, ids, mode); err != nil {
		return err
	}
	if t.relation.Stream != nil {
		return t.catchUp()
	}
	return t.Txn.RequireUnchanged(seen, t.relation, ids)
}

// catchUp makes the next write apply to what is committed now. It does so for the first batch and after
// a wait, since each time may cost as much as all the writes so far. The commit finds any other clash.
func (t *target) catchUp() error {
	if t.current {
		return nil
	}
	t.current = true
	snapshot := t.Txn.Snapshot(t.Query.Env.Context)
	defer snapshot.Release()
	if snapshot.RelationByID(t.relation.ID) != t.Query.Snapshot.RelationByID(t.relation.ID) {
		return errConcurrent() // the rows were tested by other rules
	}
	return nil
}

type hasher struct {
	key     []types.Value
	encoded []byte
}

// hash reports false for a key with a NULL.
func (h *hasher) hash(rows *vector.Batch, row int, columns []int) (uint64, bool) {
	h.key = keyAt(rows, row, columns, h.key)
	h.encoded = appendKey(h.encoded[:0], h.key)
	return maphash.Bytes(lockSeed, h.encoded), h.key != nil
}

// eachKey visits the unique keys of a table's rows, for as long as they can be locked one by one.
func (t *target) eachKey(rows *vector.Batch, visit func(index catalog.Index, key []types.Value, item []locks.Item) error) error {
	var h hasher
	for _, index := range t.relation.Indexes {
		for row := 0; index.Unique && t.relation.Stream == nil && row < rows.Len && !t.Locks.Owner.IsFull(); row++ {
			if hash, whole := h.hash(rows, row, index.Columns); whole {
				if err := visit(index, h.key, []locks.Item{{Hash: hash}}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// lockKeys locks keys that are about to enter or leave a table.
func (t *target) lockKeys(rows *vector.Batch) error {
	return t.eachKey(rows, func(index catalog.Index, _ []types.Value, item []locks.Item) error {
		return t.Locks.Owner.Lock(index.ID, item, locks.Update, t.wait)
	})
}

// lockAbsentKeys is lockKeys for ON CONFLICT, which must not hold a key that it only finds.
func (t *target) lockAbsentKeys(rows *vector.Batch) error {
	ctx, owner := t.Query.Env.Context, t.Locks.Owner
	snapshot := t.Query.Snapshot.Retain(ctx)
	defer func() { snapshot.Release() }()
	return t.eachKey(rows, func(index catalog.Index, key []types.Value, item []locks.Item) error {
		if _, found, err := snapshot.Lookup(t.relation, index.ID, key); err != nil || found != nil {
			return err
		}
		if err := owner.Lock(index.ID, item, locks.Update, nil); !errors.Is(err, locks.ErrBusy) {
			return err
		}
		mark := owner.Mark()
		if err := owner.Lock(index.ID, item, locks.Update, t.wait); err != nil {
			return err
		}
		snapshot.Release()
		if snapshot = t.Txn.Snapshot(ctx); snapshot.RelationByID(t.relation.ID) != t.relation {
			return errConcurrent()
		}
		_, found, err := snapshot.Lookup(t.relation, index.ID, key)
		if found != nil {
			owner.ReleaseTo(mark)
		}
		return err
	})
}

// lockNew takes what an INSERT needs before it writes some rows. Readings need nothing unless it may update them.
func (m *modification) lockNew(rows *vector.Batch) (err error) {
	switch {
	case m.relation.Stream != nil && m.OnConflict != nil && m.OnConflict.Update != nil:
		err = m.lockRows(rows, nil, locks.Update)
	case m.relation.Stream != nil || len(m.relation.Indexes) == 0:
		return nil
	case m.OnConflict != nil:
		err = m.lockAbsentKeys(rows)
	default:
		err = m.lockKeys(rows)
	}
	if err != nil {
		return err
	}
	return m.catchUp()
}

// lockMoved is lockUnchanged for rows whose keys change.
func (t *target) lockMoved(seen archive.Snapshot, old, updated *vector.Batch, ids []archive.RowID) error {
	if err := t.lockUnchanged(seen, old, ids, locks.Update); err != nil {
		return err
	}
	for _, rows := range []*vector.Batch{old, updated} {
		if err := t.lockKeys(rows); err != nil {
			return err
		}
	}
	return t.catchUp()
}

// changesKeys reports whether an update changes a unique key of one of a table's rows.
func (t *target) changesKeys(old, updated *vector.Batch) bool {
	for _, index := range t.relation.Indexes {
		for row := 0; index.Unique && t.relation.Stream == nil && row < old.Len; row++ {
			if !sameKey(old, updated, row, index.Columns) {
				return true
			}
		}
	}
	return false
}

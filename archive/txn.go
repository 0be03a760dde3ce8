package archive

import (
	"maps"
	"slices"
	"sync/atomic"

	"lacuna/archive/internal/store"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// Txn is a READ COMMITTED transaction. It belongs to one goroutine. A write that
// fails changes nothing.
//
// Its write set is simply its own version of each relation that it has written, beside
// the committed version that this began from. A write applies to what the last Snapshot
// showed. The next Snapshot, and Commit, carry the difference over to what is committed
// by then.
type Txn = *openTxn

type openTxn struct {
	archive *Archive
	writes  writes
	// seen is the committed state under the last snapshot, and view that snapshot's
	// state for as long as there has been no write since.
	seen, view *state
	// viewCatalog is the last catalog made from viewCatalogBase and the writes.
	viewCatalog, viewCatalogBase *catalogState
	// counted is whether it has changed a sequence.
	counted atomic.Bool
	ended   bool
	// local is set at the owner of a step, where readings are written as on a single server.
	local bool
	// committedAt is the number of its record in the catalog's log, once it has one.
	committedAt uint64
}

// writes is a write set. It is immutable, so a savepoint is a copy of it.
type writes struct {
	relations trie.Map[change]
	schemas   map[string]schemaChange
	entries   map[string][]byte
	leases    trie.Map[lease]
	checks    []func(*snap) error
	// expected has the values that some entries must still have.
	expected map[string][]byte

	// In a cluster: the steps by instance, the partitions written, and the streams whose
	// stored readings it may have changed.
	steps     map[string]heldStep
	touched   []int
	rewritten []catalog.ID
	// contends is whether it has updated or deleted readings, and so fails if another changes them.
	contends bool
}

func (w *writes) empty() bool {
	return w.relations.Empty() && w.leases.Empty() && len(w.schemas)+len(w.entries)+len(w.steps) == 0
}

// change is a transaction's version of a relation.
type change struct {
	// base is nil for a relation that it created, and mine for one that it dropped.
	base, mine *content
	// conflicts has a bit for each Conflict that it has inserted with.
	conflicts uint8
	// exact is whether it has updated or deleted rows that it had read, or would have if they were there.
	exact bool
	// adds is whether it needs more disk.
	adds bool
	// mustSeal is whether the log can't express it, or it lies in blocks already.
	mustSeal bool
	// routed is whether it is to a stream of a cluster, and so has no readings. MustBeEmpty is RequireEmpty's.
	routed, mustBeEmpty bool
	// memory and volume sum those of its drafts; memory since it was last spilled.
	memory, volume int64
}

// schemaChange has the id of the committed schema of some name, or 0, and what replaces it.
type schemaChange struct {
	base catalog.ID
	mine *Schema
}

// Savepoint is a point that a transaction can return to, any number of times.
type Savepoint struct{ writes writes }

// Begin starts a transaction. It costs next to nothing until it writes.
func (a *Archive) Begin() *openTxn { return &openTxn{archive: a} }

// Snapshot returns what is committed now, with the transaction's own writes so far.
// A relation in which those clash with a later commit stays as it was; Commit will fail.
func (t *openTxn) Snapshot() *snap {
	if latest := t.archive.latest.Load(); latest != t.seen {
		t.seen, t.view = latest, nil
	}
	return t.archive.spreadSnapshot(t.current(), t.writes)
}

// current returns the state that the last snapshot had, with the writes since.
func (t *openTxn) current() *state {
	if t.seen == nil {
		t.seen = t.archive.latest.Load()
	}
	if t.writes.empty() {
		return t.seen
	}
	if t.view == nil {
		t.writes, _ = t.writes.rebase(t.archive, t.seen)
		if t.viewCatalogBase != t.seen.catalog {
			t.viewCatalog = nil
		}
		t.view, _ = t.writes.over(t.seen, t.viewCatalog)
		t.view.under = t.seen
		t.viewCatalog, t.viewCatalogBase = t.view.catalog, t.seen.catalog
	}
	return t.view
}

// Savepoint marks the transaction's writes so far. It is cheap, and needs no release.
func (t *openTxn) Savepoint() Savepoint { return Savepoint{t.writes} }

// RollbackTo undoes the writes made since a savepoint.
func (t *openTxn) RollbackTo(savepoint Savepoint) {
	t.writes, t.view, t.viewCatalog = savepoint.writes, nil, nil
}

// Commit makes the writes durable and visible, or none of them, and ends the transaction.
// It fails with 23505 or 40001 if they clash with what was committed meanwhile.
func (t *openTxn) Commit() error {
	if t.ended {
		return errEnded()
	}
	defer t.Rollback()
	if t.writes.empty() && !t.counted.Load() {
		return nil
	}
	if t.archive.member != nil {
		return t.commitRouted()
	}
	return t.archive.submit(&request{writes: t.writes})
}

// submit waits for the committer to decide a request.
func (a *Archive) submit(r *request) error {
	r.done = make(chan struct{})
	select {
	case a.requests <- r:
		<-r.done
		return r.err
	case <-a.closing:
		return store.ErrClosed()
	}
}

// Rollback ends the transaction. It does nothing after Commit.
func (t *openTxn) Rollback() {
	t.RollbackTo(Savepoint{})
	t.seen, t.ended = nil, true
}

func errEnded() error {
	return sqlerr.New(sqlerr.InternalError, "a transaction was used after its end")
}

// BeforeCommit adds a check of the state that the commit would publish, made while no
// other commit can come between. It must be quick, and must not write.
func (t *openTxn) BeforeCommit(check func(*snap) error) {
	t.writes.checks = append(slices.Clip(t.writes.checks), check)
}

// Put stores a value in the key-value area, or removes the key if value is nil.
// The area is for small things, and is held in memory. The last commit wins.
func (t *openTxn) Put(key string, value []byte) {
	t.writes.entries, t.view = with(t.writes.entries, key, slices.Clone(value)), nil
}

func with[V any](m map[string]V, key string, value V) map[string]V {
	copied := make(map[string]V, len(m)+1)
	maps.Copy(copied, m)
	copied[key] = value
	return copied
}

// Renew is ALTER PRODUCER ... RENEW.
func (t *openTxn) Renew(producer catalog.ID) { t.renew(producer, lease{renewed: t.archive.now()}) }

func (t *openTxn) renew(producer catalog.ID, renewal lease) {
	t.writes.leases, t.view = withRenewal(t.writes.leases, uint32(producer), renewal), nil
}

func withRenewal(leases trie.Map[lease], producer uint32, renewal lease) trie.Map[lease] {
	if old := leases.Get(producer); old != nil {
		renewal = lease{max(old.renewed, renewal.renewed), max(old.written, renewal.written)}
	}
	return leases.Set(nil, producer, &renewal)
}

// open returns the transaction's version of a relation, to be changed and recorded.
func (t *openTxn) open(relation *catalog.Relation) (change, error) {
	if t.ended {
		return change{}, errEnded()
	}
	if err := t.archive.store.Failure(); err != nil {
		return change{}, err
	}
	if c := t.writes.relations.Get(uint32(relation.ID)); c != nil {
		if c.mine == nil {
			return change{}, undefinedRelation(relation)
		}
		return *c, nil
	}
	if t.seen == nil || t.seen.content(relation.ID) == nil {
		t.seen, t.view = t.archive.latest.Load(), nil
	}
	base := t.seen.content(relation.ID)
	if base == nil {
		return change{}, undefinedRelation(relation)
	}
	return change{base: base, mine: base}, nil
}

// draft begins a change that may be too large for memory even by itself.
func (t *openTxn) draft(c change, adds bool) *draft {
	d := c.mine.draft()
	d.relieve = func(d *draft) error {
		if d.memory <= t.archive.options.HeadBytes {
			return nil
		}
		spilled, err := t.archive.spill(change{base: c.base, mine: &d.content, memory: d.memory, adds: adds})
		if err == nil {
			d.content, d.memory, d.spilled = *spilled, 0, true
		}
		return err
	}
	return d
}

// record makes a draft, unless it is nil, the transaction's version of its relation.
// Once that holds too much memory, its rows go to blocks that only it knows of.
func (t *openTxn) record(id catalog.ID, c change, d *draft) error {
	if d != nil {
		if d.spilled {
			c.memory, c.mustSeal = 0, true
		}
		c.mine, c.memory, c.volume = d.finish(), c.memory+d.memory, c.volume+d.volume
	}
	c.routed = c.mine != nil && t.routes(c)
	if c.mine != nil && !c.routed && c.memory > t.archive.headLimit(c.mine) {
		spilled, err := t.archive.spill(c)
		if err != nil {
			return err
		}
		c.mine, c.memory, c.mustSeal = spilled, 0, true
	}
	if old := t.writes.relations.Get(uint32(id)); c.alters() || (old != nil && old.alters()) {
		if old == nil || old.mine == nil || c.mine == nil || old.mine.def != c.mine.def {
			t.viewCatalog = nil
		}
	}
	t.writes.relations, t.view = t.writes.relations.Set(nil, uint32(id), &c), nil
	return nil
}

// alters reports whether the change is one to the catalog.
func (c *change) alters() bool { return c.base == nil || c.mine == nil || c.base.def != c.mine.def }

package archive

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"

	"lacuna/archive/internal/store"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// One goroutine commits. It takes every transaction that is waiting, and merges each in
// turn into the latest state, failing only one that clashes. Then it writes the group's
// whole effect in one SQLite transaction, so with one fsync, and only after that
// publishes the state and answers. Hence:
//
//   - nothing is visible or acknowledged before it is durable;
//   - a commit is on disk whole or not at all;
//   - for each relation, its blocks plus its log records equal its published content.

// bytesPerChannel is about the memory that a channel with a new reading takes.
const bytesPerChannel = 640

// maxGroup bounds how long the first transaction of a group waits for the others.
const maxGroup = 1024

// request is a transaction waiting to commit.
type request struct {
	writes writes
	// terms is set for a step's readings, and number once others are in the catalog's log.
	terms  map[int]uint64
	number uint64
	// after is the state that it made.
	after *state
	err   error
	done  chan struct{}
}

// head is what a relation has in the log and not yet in blocks.
type head struct {
	// sealed is its content as the blocks have it.
	sealed *content
	// bytes estimates the memory that the rest takes, and the work of replaying it.
	bytes int64
	// retained is when retention was last applied.
	retained int64
}

// growth is what a group does to a relation's head.
type growth struct {
	bytes    int64
	mustSeal bool
}

func (g growth) plus(more growth) growth {
	return growth{g.bytes + more.bytes, g.mustSeal || more.mustSeal}
}

func (a *Archive) serveCommits() {
	for lastSize := 0; ; {
		var group []*request
		select {
		case first := <-a.requests:
			group = a.takeWaiting(append(group, first))
		case <-a.closing:
			return
		}
		// The writers that were just answered are about to come back. Without letting
		// them run, every other fsync would serve only the quickest of them.
		if 2*len(group) < lastSize {
			runtime.Gosched()
			group = a.takeWaiting(group)
		}
		lastSize = len(group)
		if a.member != nil {
			a.member.commitGroup(group)
		} else {
			a.commitGroup(group)
		}
		for _, r := range group {
			r.writes, r.after = writes{}, nil // or a stale pointer to r would keep replaced blocks
			close(r.done)
		}
	}
}

func (a *Archive) takeWaiting(group []*request) []*request {
	for len(group) < maxGroup {
		select {
		case r := <-a.requests:
			group = append(group, r)
		default:
			return group
		}
	}
	return group
}

func (a *Archive) commitGroup(group []*request) {
	a.commitMu.Lock()
	defer a.commitMu.Unlock()
	before := a.latest.Load()
	next, grown := a.mergeGroup(before, group)
	if next == before {
		return
	}
	err := a.guard(func() error { return a.publish(next, grown) })
	for _, r := range group {
		if r.err == nil && err != nil {
			r.err = sqlerr.From(err)
		} else if r.err == nil {
			a.announce(before, r.after)
			before = r.after
		}
	}
}

// mergeGroup returns the state with each request that doesn't clash, and fails the others.
func (a *Archive) mergeGroup(before *state, group []*request) (*state, map[catalog.ID]growth) {
	next, grown := before, map[catalog.ID]growth{}
	space := a.checkSpace(0)
	for _, r := range group {
		if r.err = a.guard(func() error { return a.mergeRequest(r, next, space) }); r.err != nil {
			continue
		}
		next = r.after
		for id, c := range r.writes.relations.All() {
			grown[catalog.ID(id)] = grown[catalog.ID(id)].plus(growth{max(c.memory, c.volume), c.mustSeal})
		}
	}
	return next, grown
}

// revise commits a change that needs no merging. Change lists in grown the relations that it touches.
func (a *Archive) revise(change func(next *state, grown map[catalog.ID]growth) error) error {
	a.commitMu.Lock()
	defer a.commitMu.Unlock()
	return a.guard(func() error {
		next, grown := *a.latest.Load(), map[catalog.ID]growth{}
		next.commit++
		if err := change(&next, grown); err != nil {
			return err
		}
		return a.publish(&next, grown)
	})
}

// guard turns a panic into an error, so that a bug costs a commit and not the server.
func (a *Archive) guard(action func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			a.options.Log.Error().Str("panic", fmt.Sprint(cause)).Bytes("stack", debug.Stack()).Msg("the archive panicked")
			err = sqlerr.New(sqlerr.InternalError, "internal error in the archive: %v", cause)
		}
	}()
	return action()
}

func (a *Archive) mergeRequest(r *request, latest *state, space error) (err error) {
	for _, c := range r.writes.relations.All() {
		if c.adds && space != nil {
			return sqlerr.From(space)
		}
	}
	for key, value := range r.writes.expected {
		if !slices.Equal(latest.entries[key], value) {
			return concurrentUpdate()
		}
	}
	if a.member != nil && r.terms != nil {
		if err := a.member.admits(r, latest); err != nil {
			return err
		}
	}
	if r.writes, err = r.writes.rebase(a, latest); err != nil {
		return err
	}
	if r.after, err = r.writes.over(latest, nil); err != nil {
		return err
	}
	r.after.commit++
	checked := r.after
	if a.member != nil && len(r.writes.checks) > 0 {
		checked = checked.withoutReadings()
	}
	for _, check := range r.writes.checks {
		if err := check(a.snapshotOf(checked)); err != nil {
			return err
		}
	}
	return nil
}

// checkSpace refuses to go into the reserve, which deletions and retention need to work in.
func (a *Archive) checkSpace(wanted int64) error {
	if free, known := freeSpace(a.dir); known && free-wanted < a.options.ReserveBytes {
		return sqlerr.New(sqlerr.DiskFull, "the disk that holds %q is full", a.dir).
			WithDetail("%d MB are free, and %d MB are kept in reserve.", free>>20, a.options.ReserveBytes>>20).
			WithHint("Free some space. DELETE, TRUNCATE, DROP and a shorter retention still work.")
	}
	return nil
}

// publish makes a state durable and then the latest. The caller holds commitMu, and
// lists in grown every relation that differs or is to be sealed.
func (a *Archive) publish(next *state, grown map[catalog.ID]growth) error {
	before := a.latest.Load()
	published := *next
	records := map[catalog.ID][]byte{}
	for id, g := range grown {
		c := next.content(id)
		if g.mustSeal || c == nil || a.head(id).bytes+g.bytes > a.headLimit(c) {
			published.contents = published.contents.Set(nil, uint32(id), folded(a.head(id).sealed, c))
			continue
		}
		record, err := encodeChanges(before.content(id), c)
		if err != nil {
			return err
		}
		records[id] = record
	}
	counters := a.counters.takeChanged()
	err := a.store.Write(func(tx *store.Tx) {
		logged := false
		for id, g := range grown {
			if record, unsealed := records[id]; !unsealed {
				a.seal(tx, id, published.content(id))
			} else if record != nil {
				tx.AppendLog(next.commit, uint32(id), record)
				tx.OnCommit(func() { a.head(id).bytes += max(g.bytes, int64(len(record))) })
				logged = true
			}
		}
		a.putEntries(tx, before, next, counters)
		// A log record carries the commit's number, which spares most commits a page.
		if !logged || len(records) < len(grown) || next.catalog != before.catalog || len(counters) > 0 {
			tx.PutEntry(kindMeta, progressKey, encodeInts(int64(next.commit), int64(a.lastID.Load())))
		}
	})
	if err != nil {
		a.counters.markChanged(counters)
		return err
	}
	a.latest.Store(&published)
	return nil
}

// headLimit grows with the channels, since sealing costs as much for a channel with one
// new reading as for one with many.
func (a *Archive) headLimit(c *content) int64 {
	return min(max(a.options.HeadBytes, c.channels*bytesPerChannel), (maxHeads-1)*a.options.HeadBytes)
}

func (a *Archive) head(id catalog.ID) *head {
	if a.heads[id] == nil {
		a.heads[id] = &head{}
	}
	return a.heads[id]
}

// putEntries stores what differs between two states, besides rows.
func (a *Archive) putEntries(tx *store.Tx, before, next *state, counters map[catalog.ID]counter) {
	for id, c := range counters {
		tx.PutEntry(kindCounter, idKey(id), c.encode())
	}
	for diff := range trie.Diff(before.leases, next.leases) {
		tx.PutEntry(kindLease, idKey(catalog.ID(diff.Key)), encodeInts(diff.New.renewed, diff.New.written))
	}
	for key, value := range changedEntries(before.entries, next.entries) {
		tx.PutEntry(kindUser, key, value)
	}
	if before.place != next.place {
		tx.PutEntry(kindMeta, placementKey, next.place.encode())
	}
	if before.catalog == next.catalog {
		return
	}
	if !slices.Equal(before.catalog.schemas, next.catalog.schemas) {
		tx.PutEntry(kindMeta, schemasKey, encodeSchemas(next.catalog.schemas))
	}
	for diff := range trie.Diff(before.contents, next.contents) {
		id := catalog.ID(diff.Key)
		if diff.New == nil {
			tx.PutEntry(kindRelation, idKey(id), nil)
			tx.PutEntry(kindCounter, idKey(id), nil)
			tx.OnCommit(func() { a.counters.forget(id) })
		} else if diff.Old == nil || diff.Old.def.relation != diff.New.def.relation {
			encoded, err := encodeRelation(diff.New.def.relation)
			tx.Fail(err)
			tx.PutEntry(kindRelation, idKey(id), encoded)
		}
	}
}

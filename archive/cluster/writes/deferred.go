package writes

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/series"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/vector"
)

// A small write costs far more in messages than in work. So a transaction that can be run again
// keeps its readings until it commits, and the owners see them first in the round, with many others.

// maxDeferredBytes keeps short the turn in which a transaction's readings are checked.
const maxDeferredBytes = 4 << 20

// deferredWrite is an insertion that no owner has seen. It is immutable.
type deferredWrite struct {
	def *mvcc.Definition
	// planned is replication.PlannedUnder.
	planned    uint64
	options    archive.WriteOptions
	rows       *vector.Batch
	partitions []int
}

func errUnchecked() error {
	return mvcc.ConcurrentUpdate().WithDetail("Its readings must be checked before it commits.")
}

// amendment is how the outcomes of deferred writes differ from what Insert reported.
type amendment struct {
	amend func(archive.Counts)
	// known has those of the writes that were sent before the commit after all.
	known archive.Counts
}

func (a amendment) amendCounts(tallies []*rpc.Tally) {
	c := a.known
	for _, tally := range tallies {
		switch archive.Outcome(tally.Outcome) {
		case archive.Repeated:
			c.Repeated += tally.Rows
		case archive.Ignored:
			c.Ignored += tally.Rows
		case archive.Replaced:
			c.Replaced += tally.Rows
		}
	}
	if c.Stored = -(c.Repeated + c.Ignored + c.Replaced); c.Stored != 0 {
		a.amend(c)
	}
}

func (t *Txn) Defer(amend func(archive.Counts)) { t.amend, t.misread = amend, new(atomic.Bool) }

// tryToDefer reports whether it could put off an insertion. If not, it has changed nothing.
func (w *write) tryToDefer() bool {
	def, o := w.change.Mine.Def, w.options
	if w.amend == nil || len(w.partitions) > 0 || w.change.Alters() || o.Resolves || o.MarkOnly || o.Removals != nil {
		return false
	}
	next := w.remote
	next.sent += series.Size(series.All(w.inserted))
	if next.sent > maxDeferredBytes || slices.ContainsFunc(def.KeyColumns(w.inserted), func(key *vector.Vector) bool { return slices.Contains(key.Nulls, true) }) {
		return false
	}
	if w.listChannels(make([]archive.ChannelID, w.inserted.Len)) != nil {
		return false
	}
	d := &deferredWrite{def: def, planned: replication.PlannedUnder(w.Writes(), w.Seen()), options: archive.WriteOptions{Conflict: o.Conflict, Producer: o.Producer},
		rows: emptyBatch(def.Relation), partitions: w.partitionsOf(w.inserted)}
	pickRows(d.rows, def.Relation, w.inserted, lists.Positions[int32](w.inserted.Len))
	// Savepoints are a stack, so none of them sees what this overwrites.
	next.deferred, next.adds = append(next.deferred, d), true
	w.remote = next
	return true
}

// runAfterDeferred keeps the transaction's writes in order.
func (w *write) runAfterDeferred(ctx context.Context, v *mvcc.Verdicts) (err error) {
	if len(w.deferred) > 0 {
		if err = w.sendDeferred(ctx); err == nil {
			w.change, err = w.Open(w.change.Mine.Def.Relation)
		}
	}
	if err != nil {
		return err
	}
	return w.run(ctx, v)
}

// sendDeferred has the owners check the deferred writes now. After a failure, the transaction cannot commit.
func (t *Txn) sendDeferred(ctx context.Context) error {
	all := t.deferred
	t.deferred, t.sent = nil, 0
	for _, d := range all {
		v := mvcc.NewVerdicts(d.rows.Len, d.options)
		c, err := t.Open(d.def.Relation)
		if err == nil && c.Mine.Def == d.def {
			err = (&write{Txn: t, change: c, inserted: d.rows, options: d.options}).run(ctx, v)
		} else {
			err = errUnchecked()
		}
		if err != nil {
			if t.misread.Store(true); v.First != nil {
				return errUnchecked()
			}
			return err
		}
		t.known.Repeated, t.known.Ignored, t.known.Replaced = t.known.Repeated+v.Counts.Repeated, t.known.Ignored+v.Counts.Ignored, t.known.Replaced+v.Counts.Replaced
	}
	return nil
}

// settleDeferred comes before a commit, and sends the deferred writes that can't go in a bundle.
func (t *Txn) settleDeferred(ctx context.Context) error {
	if t.misread != nil && t.misread.Load() {
		return errUnchecked()
	} else if len(t.deferred) == 0 {
		return nil
	}
	// One partition's log takes a commit with no round.
	first := t.deferred[0].partitions[0]
	bundled := slices.ContainsFunc(t.deferred, func(d *deferredWrite) bool {
		return slices.ContainsFunc(d.partitions, func(partition int) bool { return partition != first })
	})
	w := t.Writes()
	bundled = bundled && w.Leases.Empty() && len(w.Schemas)+len(w.Entries)+len(w.Checks) == 0
	for _, c := range w.Relations.All() {
		bundled = bundled && c.KeysOnly && !c.Alters()
	}
	if bundled {
		return nil
	}
	return t.sendDeferred(ctx)
}

func (c *commit) commitDeferred() error {
	err := c.node.forwarded.Submit(context.Background(), c)
	for _, d := range c.deferred {
		batches.Put(d.rows)
	}
	return err
}

// insertRows does in an owner's transaction what the deferred writes of a bundle ask of it.
func (o *Owner) insertRows(ctx context.Context, t *local.Txn, all []*rpc.Rows, note func(*rpc.Tally)) (refusal error) {
	for _, rows := range all {
		result, err := o.insert(ctx, t, rows)
		if err == nil && result.Stored == int64(len(result.Outcomes)) {
			continue
		}
		for i, transaction := range rows.Transactions {
			var counts [archive.Rejected + 1]int64
			if length := rows.Lengths[i]; err != nil {
				counts[archive.Rejected] = int64(length)
			} else {
				for _, outcome := range result.Outcomes[:length] {
					counts[outcome]++
				}
				result.Outcomes = result.Outcomes[length:]
			}
			for outcome, count := range counts {
				if count > 0 && archive.Outcome(outcome) != archive.Stored {
					note(&rpc.Tally{Transaction: transaction, Outcome: uint32(outcome), Rows: count})
				}
			}
		}
		if err != nil || result.Rejected > 0 {
			refusal = cmp.Or(refusal, err, errUnchecked())
		}
	}
	return refusal
}

func (o *Owner) insert(ctx context.Context, t *local.Txn, rows *rpc.Rows) (archive.Result, error) {
	for _, partition := range rows.Partitions {
		if !o.Serves(t.Seen(), int(partition)) {
			return archive.Result{}, replication.ChangedOwner(int(partition))
		}
	}
	c, err := replication.StreamFor(t.Seen(), &rpc.Request{Body: &rpc.Request_Write{Write: &rpc.Write{}}, Stream: rows.Stream, Planned: rows.Planned})
	if err != nil {
		return archive.Result{}, err
	}
	batch := emptyBatch(c.Def.Relation)
	defer batches.Put(batch)
	if err := archive.ReadBatchInto(batch, rows.Data); err != nil {
		return archive.Result{}, err
	}
	return t.Insert(ctx, c.Def.Relation, batch, archive.WriteOptions{Conflict: archive.Conflict(rows.Conflict), Producer: catalog.ID(rows.Producer), Reject: func(*archive.RowError) {}})
}

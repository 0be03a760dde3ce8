package writes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"lacuna/archive"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
)

// Owner serves the writes to this node's partitions.
type Owner struct {
	*replication.Replica
	WriteSets rpc.Table[writeSet]
}

// writeSet is a transaction's writes so far to the partitions of one node. Each write makes
// a new one from an old one, so savepoints and failed writes need no undoing.
type writeSet struct {
	changes mvcc.WriteSet
	// terms has the term in which each partition was written.
	terms map[int]uint64
	// declared has the streams that the transaction has declared anew.
	declared map[catalog.ID]declaredStream
	// clash is why it could not commit over the state that it was last brought up to.
	clash error
}

type declaredStream struct {
	*rpc.PendingStream
	def *mvcc.Definition
}

// withWriteSet calls use with a request's write set, brought up to a state, and that state as the transaction has declared it.
func (o *Owner) withWriteSet(request *rpc.Request, committed *mvcc.State, use func(s *writeSet, base *mvcc.State) error) error {
	_, commits := request.Body.(*rpc.Request_Commit)
	var s writeSet
	if request.Handle != 0 {
		var hold *local.Hold
		if s, hold = o.WriteSets.Get(request.Caller, request.Handle, commits); hold == nil {
			return replication.Expired(o.Node)
		}
		defer hold.Release()
	}
	base := committed
	if len(request.Pending) > 0 {
		base, s.declared = new(*committed), maps.Collect(maps.All(s.declared))
		for _, pending := range request.Pending {
			if err := cmp.Or(s.checkUnaltered(pending, committed, request.Planned), s.declare(pending, base)); err != nil {
				return err
			}
		}
		base.Catalog, _ = committed.Catalog.Revised(committed.Catalog.Schemas, committed.Contents, base.Contents) // names are the caller's concern
	}
	s.changes, s.clash = s.changes.Rebase(&o.Local.Env, base)
	// What clashes stays as it was, but the caller plans by the declaration that is committed.
	for id, c := range s.changes.Relations.All() {
		if theirs := base.Contents.Get(id); theirs == nil || theirs.Def != c.Mine.Def {
			return mvcc.ConcurrentChange(c.Mine.Def.Relation)
		}
	}
	return use(&s, base)
}

// View is reads.Node's.
func (o *Owner) View(request *rpc.Request, committed *mvcc.State) (hold *local.Hold, err error) {
	err = o.withWriteSet(request, committed, func(s *writeSet, base *mvcc.State) error {
		for partition, term := range s.terms {
			if replication.PositionOf(committed).Partitions[partition].Term != term {
				return replication.ChangedOwner(partition)
			}
		}
		view, _ := s.changes.Over(base)
		hold = o.Local.Holds.New(local.Roots{State: view})
		return nil
	})
	return hold, err
}

// checkUnaltered refuses an alteration that would hide another transaction's: one that the caller
// has not seen, or one that the write set's earlier writes were not checked against.
func (s *writeSet) checkUnaltered(pending *rpc.PendingStream, committed *mvcc.State, planned uint64) error {
	theirs, c := committed.Content(catalog.ID(pending.Id)), s.changes.Relations.Get(pending.Id)
	if theirs == nil || pending.Emptied != 0 || len(pending.Declared) == 0 {
		return nil
	}
	if _, declared := s.declared[catalog.ID(pending.Id)]; replication.VersionsOf(committed, catalog.ID(pending.Id)).Altered > planned || !declared && c != nil && !c.Mine.Def.PassesTo(theirs.Def) {
		return mvcc.ConcurrentChange(theirs.Def.Relation)
	}
	return nil
}

// declare puts a pending declaration in base, and under the writes.
func (s *writeSet) declare(pending *rpc.PendingStream, base *mvcc.State) error {
	id, old, committed := pending.Id, s.declared[catalog.ID(pending.Id)], base.Content(catalog.ID(pending.Id))
	if len(pending.Declared) == 0 || pending.Emptied != old.GetEmptied() {
		s.changes.Relations, old.def = s.changes.Relations.Set(nil, id, nil), nil
		delete(s.declared, catalog.ID(pending.Id))
	}
	if len(pending.Declared) == 0 {
		return nil
	}
	def := old.def
	if def == nil || !bytes.Equal(pending.Declared, old.GetDeclared()) {
		var earlier *catalog.Relation
		if pending.Emptied == 0 {
			if committed == nil {
				return mvcc.ConcurrentUpdate().WithDetail("Another transaction dropped the stream.")
			}
			earlier = committed.Def.Relation
		}
		relation, err := mvcc.DecodeRelation(earlier, pending.Declared)
		if err != nil {
			return err
		}
		c := s.changes.Relations.Get(id)
		switch {
		case earlier != nil && (c == nil || c.Mine.Def.Registry == committed.Def.Registry):
			def = committed.Def.Altered(relation)
		case c != nil:
			def = mvcc.NewDefinition(relation, c.Mine.Def.Registry)
		default:
			def = mvcc.NewDefinition(relation, mvcc.NewRegistry())
		}
		if c != nil {
			redeclared := *c
			redeclared.Base, redeclared.Mine = c.Base.Redefined(def), c.Mine.Redefined(def)
			s.changes.Relations = s.changes.Relations.Set(nil, id, &redeclared)
		}
		s.declared[catalog.ID(pending.Id)] = declaredStream{pending, def}
	}
	if pending.Emptied != 0 {
		committed = &mvcc.Content{Def: def}
	}
	if committed == nil || committed.Def.Registry != def.Registry {
		return mvcc.ConcurrentChange(def.Relation)
	}
	base.Contents = base.Contents.Set(nil, id, committed.Redefined(def))
	return nil
}

// Write checks readings, and makes a write set that has them.
func (o *Owner) Write(ctx context.Context, request *rpc.Request) (result *rpc.WriteResult, err error) {
	committed, served, err := o.Partitions.At(ctx, replication.NoCut, rpc.Ints[int](request.Partitions))
	if err != nil {
		return nil, err
	}
	defer committed.Release()
	if len(served) < len(request.Partitions) {
		return &rpc.WriteResult{Unserved: slices.DeleteFunc(slices.Clone(request.Partitions), func(p uint32) bool { return slices.Contains(served, int(p)) })}, nil
	}
	err = o.withWriteSet(request, committed.State, func(s *writeSet, base *mvcc.State) error {
		c, err := replication.StreamFor(base, request)
		if err != nil {
			return err
		}
		t := o.Local.Resume(base, s.changes)
		defer t.Rollback()
		if result, err = apply(ctx, t, c.Def.Relation, request.GetWrite()); err != nil || t.Writes().Relations == s.changes.Relations {
			return err
		}
		terms := map[int]uint64{}
		for _, partition := range served {
			terms[partition] = replication.PositionOf(committed.State).Partitions[partition].Term
		}
		maps.Copy(terms, s.terms)
		result.Changed, s.changes, s.terms = true, mvcc.WriteSet{Relations: t.Writes().Relations}, terms
		o.WriteSets.Put(request, *s, o.Local.Holds.New(local.Roots{Writes: s.changes.Relations}))
		return nil
	})
	return result, err
}

// apply does a write as a single server would. An error about a row is part of the result.
func apply(ctx context.Context, t *local.Txn, stream *catalog.Relation, w *rpc.Write) (*rpc.WriteResult, error) {
	deleted, err := archive.ReadBatch(w.Deleted, stream.ColumnTypes())
	inserted, insertedErr := archive.ReadBatch(w.Inserted, stream.ColumnTypes())
	if err = cmp.Or(err, insertedErr); err != nil {
		return nil, err
	}
	result := &rpc.WriteResult{Refusals: map[int64]*rpc.Error{}}
	refuse := func(e *archive.RowError) { result.Refusals[e.Row] = rpc.EncodeError(e.Err) }
	if w.Update {
		err = t.UpdateReadings(ctx, stream, deleted, inserted)
	} else {
		options := archive.WriteOptions{Conflict: archive.Conflict(w.Conflict), Producer: catalog.ID(w.Producer), Resolves: w.Resolves, MarkOnly: w.MarkOnly, Removals: w.Removals}
		if w.Tolerant {
			options.Reject = refuse
		}
		var done archive.Result
		if done, err = t.Insert(ctx, stream, inserted, options); done.Repeated+done.Ignored+done.Replaced > 0 {
			result.Outcomes = rpc.Ints[byte](done.Outcomes)
		}
	}
	if refusal, ok := errors.AsType[*archive.RowError](err); ok {
		refuse(refusal)
		return result, nil
	}
	return result, err
}

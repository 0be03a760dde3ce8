package writes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"lacuna/archive"
	"lacuna/archive/cluster/network"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/group"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// write deletes readings, and inserts others. Deleted is nil unless it is an update, and then inserted may be.
type write struct {
	*Txn
	change            mvcc.Change
	deleted, inserted *vector.Batch
	options           archive.WriteOptions
}

// delivery is the part of a write that goes to one node.
type delivery struct {
	to                replication.Participant
	partitions        []int
	deleted, inserted []int32
	// made is the write set that it would make, and result the owner's answer.
	made   rpc.Handle
	result *rpc.WriteResult
	bytes  int
}

// misrouted says that a partition was not where the roster had it.
type misrouted struct {
	partition int
	why       *sqlerr.Error
}

func (m *misrouted) Error() string { return m.why.Message }

// run has the owners do the write, and gives v their verdicts. It changes nothing if v gets a first error.
func (w *write) run(ctx context.Context, v *mvcc.Verdicts) error {
	deleted, inserted := w.partitionsOf(w.deleted), w.partitionsOf(w.inserted)
	for deadline := time.Now().Add(replication.HandoverWait); ; {
		roster := w.node.Roster()
		err := w.try(ctx, w.divide(roster, deleted, inserted), v)
		// Only a partition that is changing hands is worth another try.
		moved, ok := errors.AsType[*misrouted](err)
		if !ok {
			return err
		}
		if err := w.node.Sync(ctx); err != nil {
			return err
		}
		if _, written := w.participants.Wrote(moved.partition); written || w.node.Roster() == roster || time.Now().After(deadline) {
			return moved.why
		}
	}
}

func (w *write) try(ctx context.Context, deliveries []*delivery, v *mvcc.Verdicts) error {
	errs := group.Parallel(w.node.Log, deliveries, func(_ int, d *delivery) error { return w.deliver(ctx, d) })
	for _, d := range deliveries {
		defer d.made.Release()
	}
	if err := cmp.Or(errs...); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	for _, d := range deliveries {
		for row, outcome := range d.result.Outcomes {
			if outcome := archive.Outcome(outcome); outcome != archive.Stored && outcome != archive.Rejected {
				v.Set(int(d.inserted[row]), outcome)
			}
		}
		for row, refusal := range d.result.Refusals {
			v.Refuse(int(d.inserted[row]), refusal.Decode)
		}
	}
	if v.First != nil {
		return v.First
	}
	return w.record(deliveries)
}

func (w *write) partitionsOf(batch *vector.Batch) []int {
	if batch == nil {
		return nil
	}
	def := w.change.Mine.Def
	partitions, key := make([]int, batch.Len), make([]types.Value, len(def.Stream.Key))
	placer := replication.Placer{Partitions: w.node.Partitions.Count()}
	for row := range partitions {
		for i, column := range def.Stream.Key {
			key[i] = batch.Cols[column].Value(row)
		}
		partitions[row] = placer.PartitionOf(def.Relation.ID, key)
	}
	return partitions
}

// divide groups rows, given by their partitions, by node.
func (w *write) divide(roster *replication.Roster, deleted, inserted []int) (deliveries []*delivery) {
	byPartition := make([]*delivery, len(roster.Owners))
	deliveryOf := func(partition int) *delivery {
		if byPartition[partition] == nil {
			to := w.participants.Route(roster, partition)
			i := slices.IndexFunc(deliveries, func(d *delivery) bool { return d.to.Instance == to.Instance })
			if i < 0 {
				i, deliveries = len(deliveries), append(deliveries, &delivery{to: to})
			}
			byPartition[partition], deliveries[i].partitions = deliveries[i], append(deliveries[i].partitions, partition)
		}
		return byPartition[partition]
	}
	for row, partition := range deleted {
		d := deliveryOf(partition)
		d.deleted = append(d.deleted, int32(row))
	}
	for row, partition := range inserted {
		d := deliveryOf(partition)
		d.inserted = append(d.inserted, int32(row))
	}
	return deliveries
}

func (w *write) deliver(ctx context.Context, d *delivery) error {
	if d.to.Instance == "" {
		return &misrouted{d.partitions[0], replication.Unowned(d.partitions[0], w.node.Roster())}
	}
	pending, err := replication.PendingStreams(w.Writes())
	if err != nil {
		return err
	}
	stream, o := w.change.Mine.Def.Relation, w.options
	d.made = w.node.Handles.New(d.to.Instance)
	body := &rpc.Write{Deleted: encodeRows(stream, w.deleted, d.deleted), Inserted: encodeRows(stream, w.inserted, d.inserted), Update: w.deleted != nil,
		Conflict: uint32(o.Conflict), Producer: uint32(o.Producer), Resolves: o.Resolves, MarkOnly: o.MarkOnly, Removals: o.Removals, Tolerant: o.Reject != nil}
	d.bytes = len(body.Deleted) + len(body.Inserted)
	request := &rpc.Request{Body: &rpc.Request_Write{Write: body}, Planned: replication.PlannedUnder(w.Writes(), w.Seen()), Pending: pending,
		Handle: d.to.ID, NewHandle: d.made.ID, Stream: uint32(stream.ID), Partitions: rpc.Ints[uint32](d.partitions)}
	err = w.node.Call(ctx, d.to.Instance, request, func(reply *rpc.Reply) error {
		d.result = reply.Written
		return nil
	})
	if errors.Is(err, network.ErrUnreachable) {
		return &misrouted{d.partitions[0], replication.SilentOwner(d.partitions[0], d.to.Node)}
	} else if unserved := d.result.GetUnserved(); err == nil && len(unserved) > 0 {
		return &misrouted{int(unserved[0]), replication.LoadingOwner(int(unserved[0]), d.to.Node)}
	}
	return err
}

// encodeRows encodes the listed rows of a batch of a stream's columns.
func encodeRows(stream *catalog.Relation, batch *vector.Batch, rows []int32) []byte {
	picked := emptyBatch(stream)
	defer batches.Put(picked)
	pickRows(picked, stream, batch, rows)
	return archive.AppendBatch(nil, picked)
}

var batches = sync.Pool{New: func() any { return new(vector.Batch) }}

// emptyBatch returns one of a stream's columns, which may be put back in batches.
func emptyBatch(stream *catalog.Relation) *vector.Batch {
	batch := batches.Get().(*vector.Batch)
	series.Reset(batch, stream.ColumnTypes())
	return batch
}

// pickRows appends the listed rows of a batch of a stream's columns.
func pickRows(picked *vector.Batch, stream *catalog.Relation, batch *vector.Batch, rows []int32) {
	picked.Len += len(rows)
	for i, column := range picked.Cols {
		if len(rows) == 0 || i >= len(batch.Cols) || stream.Columns[i].Dropped {
			block.AppendNulls(column, len(rows))
		} else {
			column.AppendRows(batch.Cols[i], rows)
		}
	}
}

// record makes the deliveries part of the transaction.
func (w *write) record(deliveries []*delivery) error {
	next := w.remote
	var ids []archive.ChannelID
	if w.inserted != nil {
		ids = make([]archive.ChannelID, w.inserted.Len)
	}
	for _, sent := range deliveries {
		if next.partitions = union(next.partitions, sent.partitions); sent.result.Changed {
			next.sent += int64(sent.bytes)
			others := slices.DeleteFunc(slices.Clone(next.participants), func(p replication.Participant) bool { return p.Instance == sent.to.Instance })
			next.participants = append(others, replication.Participant{Handle: sent.made, Node: sent.to.Node, Partitions: union(sent.to.Partitions, sent.partitions)})
		}
		for row := range sent.result.Refusals {
			ids[sent.inserted[row]] = mvcc.SkipRow
		}
	}
	if err := w.listChannels(ids); err != nil {
		return err
	}
	stream := []catalog.ID{w.change.Mine.Def.Relation.ID}
	next.streams = union(next.streams, stream)
	if w.deleted != nil || w.options.Conflict > archive.ConflictIgnore {
		next.rewritten = union(next.rewritten, stream)
	}
	next.adds = next.adds || len(ids) > 0
	w.setRemote(next)
	return nil
}

// listChannels finds the channel of each inserted row whose id is not SkipRow, and gives the transaction those that are new.
func (w *write) listChannels(ids []archive.ChannelID) (err error) {
	d := w.change.Mine.Draft()
	if limit := w.node.Local.Env.MaxChannels; len(ids) > 0 {
		d.Def.Registry.Resolve(d.Def.KeyColumns(w.inserted), ids, limit, func(int) { err = mvcc.TooManyChannels(d.Def.Relation, limit) })
	}
	for _, id := range ids {
		if id != mvcc.SkipRow {
			d.AddChannel(id)
		}
	}
	if err == nil && d.Parts != w.change.Mine.Parts {
		err = w.Record(d.Def.Relation.ID, w.change, d)
	}
	return err
}

func union[T cmp.Ordered](a, b []T) []T {
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}

package archive

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"lacuna/archive/internal/block"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// On a node, a transaction's own version of a stream has only the declaration and the channels'
// keys. Its readings go to their partitions' owners, which check them and hold them as steps.

// heldStep is a handle on a step.
type heldStep struct {
	*handle
	node       string
	partitions []int
}

// routedWrite deletes readings, and inserts others. Either batch may be nil.
type routedWrite struct {
	deleted, inserted *vector.Batch
	options           WriteOptions
	// updates is whether it is UpdateReadings, marks whether it is MarkRejected, and
	// tolerant whether a bad row is rejected alone.
	updates, marks, tolerant bool
}

// writeResult is an owner's answer to a write.
type writeResult struct {
	// unserved lists the partitions for lack of which it did nothing.
	unserved []int
	changed  bool
	// outcomes is by inserted row, and refusals has the errors of those that were rejected.
	outcomes []Outcome
	refusals []*RowError
}

func (w routedWrite) encode() []byte {
	dst := appendInts(nil, int64(w.options.Conflict), int64(w.options.Producer))
	dst = appendFlag(appendFlag(appendFlag(appendFlag(dst, w.options.Resolves), w.updates), w.marks), w.tolerant)
	for _, batch := range []*vector.Batch{w.deleted, w.inserted} {
		dst = block.AppendBytes(dst, AppendBatch(nil, batch))
	}
	return dst
}

func decodeWrite(data []byte, stream *catalog.Relation) (w routedWrite, err error) {
	in := block.Input{Data: data}
	w.options = WriteOptions{Conflict: Conflict(in.Int()), Producer: catalog.ID(in.Int()), Resolves: readFlag(&in)}
	w.updates, w.marks, w.tolerant = readFlag(&in), readFlag(&in), readFlag(&in)
	if w.deleted, err = ReadBatch(in.Bytes(), columnTypes(stream)); err == nil {
		w.inserted, err = ReadBatch(in.Bytes(), columnTypes(stream))
	}
	return w, err
}

// run does the write at the owner.
func (w routedWrite) run(t *openTxn, stream *catalog.Relation) (result writeResult, err error) {
	if w.updates {
		err = t.UpdateReadings(stream, w.deleted, w.inserted)
	} else {
		if w.tolerant {
			w.options.Reject = func(e *RowError) { result.refusals = append(result.refusals, e) }
		}
		result.outcomes = make([]Outcome, w.inserted.Len)
		_, err = t.insert(stream, w.inserted, w.options, &verdicts{outcomes: result.outcomes, marks: w.marks})
	}
	if refusal, ok := errors.AsType[*RowError](err); ok {
		return writeResult{refusals: []*RowError{refusal}}, nil
	}
	return result, err
}

func (r writeResult) encode() []byte {
	dst := block.AppendCount(appendFlag(appendList(nil, r.unserved), r.changed), len(r.refusals))
	for _, refusal := range r.refusals {
		dst = block.AppendBytes(appendInts(dst, refusal.Row), encodeError(refusal.Err))
	}
	for row, outcome := range r.outcomes {
		if outcome != Stored && outcome != Rejected {
			dst = append(block.AppendCount(dst, row), byte(outcome))
		}
	}
	return dst
}

func decodeWriteResult(data []byte, rows int) (writeResult, error) {
	in := block.Input{Data: data}
	r := writeResult{unserved: readList(&in), changed: readFlag(&in), outcomes: make([]Outcome, rows)}
	for range in.Count(rows) {
		r.refusals = append(r.refusals, &RowError{in.Int(), decodeError(in.Bytes())})
	}
	for len(in.Data) > 0 && rows > 0 {
		r.outcomes[in.Count(rows-1)] = Outcome(in.Count(int(Rejected)))
	}
	return r, in.Err()
}

// delivery is the part of a write that goes to one node.
type delivery struct {
	step              heldStep
	partitions        []int
	deleted, inserted []int32
	result            writeResult
}

// routes reports whether the transaction's readings go to other nodes, or to this one as if it were.
func (t *openTxn) routes(c change) bool {
	return c.mine.def.stream != nil && t.archive.member != nil && !t.local
}

// route has the owners do a write, and gives v their verdicts. It changes nothing if v gets a first error.
func (t *openTxn) route(c change, w routedWrite, v *verdicts) error {
	m, def := t.archive.member, c.mine.def
	deleted, inserted := m.partitionsOf(def, w.deleted), m.partitionsOf(def, w.inserted)
	var deliveries []*delivery
	for deadline := time.Now().Add(patience); ; {
		roster := m.archive.Roster()
		deliveries = t.divide(roster, deleted, inserted)
		errs := inParallel(m.archive, deliveries, func(_ int, d *delivery) error { return t.deliver(def, w, d) })
		i := slices.IndexFunc(errs, func(err error) bool { return err != nil })
		if i < 0 {
			break
		}
		// Only a partition that is changing hands is worth another try.
		absent, ok := errors.AsType[*absence](errs[i])
		if !ok {
			return errs[i]
		}
		if err := m.sync(m.ctx); err != nil {
			return err
		}
		if _, written := t.writes.stepFor(absent.partition); written || m.archive.Roster() == roster || time.Now().After(deadline) {
			return absent.why
		}
	}
	for _, d := range deliveries {
		for row, outcome := range d.result.outcomes {
			if outcome != Stored {
				v.set(int(d.inserted[row]), outcome)
			}
		}
		for _, refusal := range d.result.refusals {
			d.result.outcomes[refusal.Row] = Rejected
			v.refuse(int(d.inserted[refusal.Row]), func() *sqlerr.Error { return refusal.Err })
		}
	}
	if v.first != nil {
		return v.first
	}
	return t.keepSteps(c, w, deliveries)
}

// absence says that a partition was not where the roster had it.
type absence struct {
	partition int
	why       *sqlerr.Error
}

func (a *absence) Error() string { return a.why.Message }

func (m *member) partitionsOf(def *definition, batch *vector.Batch) []int {
	if batch == nil {
		return nil
	}
	partitions, key := make([]int, batch.Len), make([]types.Value, len(def.stream.Key))
	for row := range partitions {
		for i, column := range def.stream.Key {
			key[i] = batch.Cols[column].Value(row)
		}
		partitions[row] = partitionOf(def.relation.ID, key, len(m.tending))
	}
	return partitions
}

// stepFor returns the step that has a transaction's writes to a partition.
func (w *writes) stepFor(partition int) (heldStep, bool) {
	for _, step := range w.steps {
		if slices.Contains(step.partitions, partition) {
			return step, true
		}
	}
	return heldStep{}, false
}

// destination returns where a partition is, as a step whose handle is 0 if nothing has been written there.
func (w *writes) destination(roster *Roster, partition int) heldStep {
	if step, written := w.stepFor(partition); written {
		return step
	}
	node := roster.Owners[partition].Node
	if step, written := w.steps[roster.Nodes[node].Instance]; written {
		return step
	}
	return heldStep{handle: &handle{instance: roster.Nodes[node].Instance}, node: node}
}

// divide groups rows, given by their partitions, by node.
func (t *openTxn) divide(roster *Roster, deleted, inserted []int) (deliveries []*delivery) {
	byPartition := make([]*delivery, len(roster.Owners))
	to := func(partition int) *delivery {
		if byPartition[partition] == nil {
			step := t.writes.destination(roster, partition)
			i := slices.IndexFunc(deliveries, func(d *delivery) bool { return d.step.instance == step.instance })
			if i < 0 {
				i, deliveries = len(deliveries), append(deliveries, &delivery{step: step})
			}
			byPartition[partition], deliveries[i].partitions = deliveries[i], append(deliveries[i].partitions, partition)
		}
		return byPartition[partition]
	}
	for row, partition := range deleted {
		d := to(partition)
		d.deleted = append(d.deleted, int32(row))
	}
	for row, partition := range inserted {
		d := to(partition)
		d.inserted = append(d.inserted, int32(row))
	}
	return deliveries
}

func (t *openTxn) deliver(def *definition, w routedWrite, d *delivery) error {
	m := t.archive.member
	if d.step.instance == "" {
		return &absence{d.partitions[0], unowned(d.partitions[0], m.archive.Roster())}
	}
	w.deleted, w.inserted = def.pick(w.deleted, d.deleted), def.pick(w.inserted, d.inserted)
	pending, err := t.writes.pendingStreams()
	if err != nil {
		return err
	}
	made := m.borrowed.newHandle(d.step.instance)
	request := &message{op: opWrite, planned: t.writes.plannedUnder(t.seen), uses: d.step.id, makes: made.id,
		stream: def.relation.ID, partitions: d.partitions, pending: pending, body: w.encode()}
	err = m.call(m.ctx, d.step.instance, request, func(frame []byte) (err error) {
		d.result, err = decodeWriteResult(frame, len(d.inserted))
		return err
	})
	switch {
	case errors.Is(err, ErrUnreachable):
		return &absence{d.partitions[0], silentOwner(d.partitions[0], d.step.node)}
	case err == nil && len(d.result.unserved) > 0:
		return &absence{d.result.unserved[0], loadingOwner(d.result.unserved[0], d.step.node)}
	}
	d.step = heldStep{made, d.step.node, union(d.step.partitions, d.partitions)}
	return err
}

func union(a, b []int) []int {
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}

// pick returns the listed rows of a batch of the relation's columns.
func (d *definition) pick(batch *vector.Batch, rows []int32) *vector.Batch {
	picked := vector.NewBatch(columnTypes(d.relation))
	picked.Len = len(rows)
	for i, column := range picked.Cols {
		if len(rows) == 0 || i >= len(batch.Cols) || d.relation.Columns[i].Dropped {
			block.AppendNulls(column, len(rows))
		} else {
			column.AppendRows(batch.Cols[i], rows)
		}
	}
	return picked
}

// keepSteps makes the deliveries part of the transaction, and lists the channels that are new.
func (t *openTxn) keepSteps(c change, w routedWrite, deliveries []*delivery) error {
	d, steps, touched := c.mine.draft(), maps.Collect(maps.All(t.writes.steps)), t.writes.touched
	var ids []ChannelID
	if w.inserted != nil {
		ids = make([]ChannelID, w.inserted.Len)
	}
	for _, delivered := range deliveries {
		if touched = union(touched, delivered.partitions); delivered.result.changed {
			steps[delivered.step.instance] = delivered.step
		}
		for row, outcome := range delivered.result.outcomes {
			if outcome == Rejected {
				ids[delivered.inserted[row]] = noChannel
			}
		}
	}
	var tooMany error
	if limit := t.archive.options.MaxChannels; len(ids) > 0 {
		d.def.registry.resolve(d.def.keyColumns(w.inserted), ids, limit, func(int) { tooMany = tooManyChannels(d.def.relation, limit) })
	}
	for _, id := range ids {
		if id != noChannel {
			d.list(id)
		}
	}
	if tooMany != nil {
		return tooMany
	}
	if d.parts != c.mine.parts {
		if err := t.record(d.def.relation.ID, c, d); err != nil {
			return err
		}
	}
	if w.updates || w.options.Conflict > ConflictIgnore {
		t.writes.rewritten = append(slices.Clip(t.writes.rewritten), d.def.relation.ID)
	}
	t.writes.contends = t.writes.contends || w.updates
	t.writes.steps, t.writes.touched, t.view = steps, touched, nil
	return nil
}

// plannedUnder returns how far the writes' view of streams has the catalog's log. That is nowhere
// if one is stuck at a declaration that another transaction has replaced, so that owners refuse it.
func (w *writes) plannedUnder(seen *state) uint64 {
	for id, c := range w.relations.All() {
		if !c.routed || c.base == nil {
			continue
		}
		if theirs := seen.contents.Get(id); theirs != nil && theirs.def != c.base.def && (c.alters() || theirs.def.registry != c.base.def.registry) {
			return 0
		}
	}
	return seen.place.catalog
}

// pendingStreams lists what the writes declare of streams.
func (w *writes) pendingStreams() (pending []pendingStream, err error) {
	for id, c := range w.relations.All() {
		if !c.alters() || cmp.Or(c.mine, c.base) != nil && cmp.Or(c.mine, c.base).def.stream == nil {
			continue
		}
		p := pendingStream{id: catalog.ID(id)}
		if c.mine != nil {
			if p.declared, err = encodeRelation(c.mine.def.relation); err != nil {
				return nil, err
			}
			if c.base == nil || c.base.def.registry != c.mine.def.registry {
				p.emptied = uint64(c.mine.def.registry.version)
			}
		}
		pending = append(pending, p)
	}
	return pending, nil
}

func unowned(partition int, roster *Roster) *sqlerr.Error {
	if roster.Moving {
		return unserved(partition, "a single server's readings are still being moved in")
	}
	return unserved(partition, "no node has taken it")
}

func silentOwner(partition int, node string) *sqlerr.Error {
	return unserved(partition, "node %q does not answer", node)
}

func loadingOwner(partition int, node string) *sqlerr.Error {
	return unserved(partition, "node %q has not loaded it", node)
}

package write

import (
	"cmp"
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/locks"
	"lacuna/sqlplan/internal/physical"
)

// modification is an INSERT, UPDATE or DELETE under way.
type modification struct {
	*target
	*plan.Modify
	producer  catalog.ID
	returning []*eval.Program
	sink      exec.Sink
	counts    Counts
}

// Modify runs an INSERT, UPDATE or DELETE whose Source is ready to run, and gives
// the rows of RETURNING to sink. Updated and deleted rows count as Replaced.
func (r *Runner) Modify(statement *plan.Modify, sink exec.Sink) (Counts, error) {
	_, literal := statement.Source.(*plan.Values)
	if statement.Action == plan.Insert && !literal && r.parts == nil && statement.Returning == nil && ignoresAll(statement.OnConflict) == (statement.OnConflict != nil) {
		return r.insertInBulk(statement)
	}
	open := r.newChangeTarget
	if statement.Action == plan.Insert && (statement.OnConflict == nil || statement.OnConflict.Update == nil) {
		open = r.newTarget
	}
	t, err := open(statement.Relation)
	if err != nil {
		return Counts{}, err
	}
	m := &modification{target: t, Modify: statement, sink: sink}
	if m.returning, err = r.compileAll(statement.Returning, statement.Source.Columns()); err != nil {
		return Counts{}, err
	}
	if statement.Action != plan.Delete {
		if m.producer, err = r.nameProducer(t.validator); err != nil {
			return Counts{}, err
		}
	}
	if statement.Action == plan.Insert {
		err = m.insert()
	} else {
		err = m.change()
	}
	if err != nil {
		return Counts{}, err
	}
	if r.parts != nil {
		r.parts.targets = append(r.parts.targets, t)
		return m.counts, nil
	}
	return m.counts, m.finish()
}

// parts is what the writes of one statement share.
type parts struct {
	targets []*target
	// changed holds, for each relation, the rows that have been updated or deleted.
	changed map[catalog.ID]map[string]struct{}
}

// Together calls run, whose calls of Modify are then the parts of one statement:
// only the first to reach a row changes it, and foreign keys are enforced after the last.
func (r *Runner) Together(run func() error) error {
	r.parts = &parts{changed: map[catalog.ID]map[string]struct{}{}}
	defer func() { r.parts = nil }()
	err := run()
	for i := 0; i < len(r.parts.targets) && err == nil; i++ {
		err = r.parts.targets[i].finish()
	}
	return err
}

// changedRows returns the set in which a part of the statement notes the rows that it changes.
func (p *parts) changedRows(relation catalog.ID) map[string]struct{} {
	if p == nil {
		return map[string]struct{}{}
	}
	if p.changed[relation] == nil {
		p.changed[relation] = map[string]struct{}{}
	}
	return p.changed[relation]
}

func ignoresAll(conflict *plan.OnConflict) bool {
	return conflict != nil && conflict.Update == nil && conflict.Arbiters == nil
}

func (r *Runner) compileAll(exprs []plan.Expr, input []plan.Column) ([]*eval.Program, error) {
	return lists.TryMap(exprs, func(e plan.Expr) (*eval.Program, error) { return r.compile(e, input) })
}

func evalAll(programs []*eval.Program, input *vector.Batch) (*vector.Batch, error) {
	columns, err := lists.TryMap(programs, func(p *eval.Program) (*vector.Vector, error) { return p.Eval(input) })
	return &vector.Batch{Cols: columns, Len: input.Len}, err
}

func (r *Runner) insertInBulk(statement *plan.Modify) (Counts, error) {
	var options LoadOptions
	if statement.OnConflict != nil {
		options.Conflict = archive.ConflictIgnore
	}
	loader, err := r.NewLoader(statement.Relation, options)
	if err != nil {
		return Counts{}, err
	}
	err = r.Query.Run(statement.Source, func(batch *vector.Batch) error {
		return loader.Write(columnsOf(batch, 0, len(statement.New)), nil)
	})
	if err != nil {
		return Counts{}, err
	}
	return loader.Close()
}

// report evaluates RETURNING over rows of Source, whose first columns became written.
func (m *modification) report(source, written *vector.Batch) error {
	if m.Returning == nil || source.Len == 0 {
		return nil
	}
	output, err := evalAll(m.returning, &vector.Batch{Cols: slices.Concat(written.Cols, source.Cols[len(written.Cols):]), Len: source.Len})
	if err != nil {
		return err
	}
	return m.sink(output)
}

func (m *modification) insert() (err error) {
	options := archive.WriteOptions{Producer: m.producer}
	var resolver *conflictResolver
	if m.OnConflict != nil {
		options.Conflict, options.Resolves = archive.ConflictIgnore, m.OnConflict.Update != nil
		if resolver, err = m.newConflictResolver(); err != nil {
			return err
		}
	}
	return m.Query.Run(m.Source, func(source *vector.Batch) error {
		rows, err := m.require(columnsOf(source, 0, len(m.New)))
		if err != nil {
			return err
		}
		if err := m.lockNew(rows); err != nil {
			return err
		}
		m.inserting(rows, nil)
		result, err := m.Txn.Insert(m.Query.Env.Context, m.relation, rows, options)
		if err != nil {
			return err
		}
		m.counts.add(result.Counts)
		if resolver != nil {
			if rows, err = resolver.resolve(rows, result.Outcomes); err != nil {
				return err
			}
		}
		if m.Returning == nil {
			return nil
		}
		var written []int32
		for row, outcome := range result.Outcomes {
			if outcome == archive.Stored || outcome == archive.Replaced {
				written = append(written, int32(row))
			}
		}
		return m.report(pickRows(source, written), pickRows(rows, written))
	})
}

// change runs an UPDATE or a DELETE. Source reads a snapshot, and so never meets the rows written here.
func (m *modification) change() error {
	newEnd, oldEnd := len(m.New), len(m.New)+len(m.Old)
	var once *firstSight
	if m.parts != nil || plan.HasNode(m.Source, func(n plan.Node) bool { _, isJoin := n.(*physical.Join); return isJoin }) {
		once = &firstSight{seen: m.parts.changedRows(m.relation.ID), memory: m.Query.NewMemory(), from: newEnd, to: oldEnd}
		if m.RowID.ID != 0 {
			once.from, once.to = oldEnd, oldEnd+1
		}
	}
	// Once a row is found changed the statement must run again, and it only locks the rest.
	var stale error
	apply := func(source *vector.Batch) (err error) {
		if once != nil {
			if source, err = once.filter(source); err != nil || source.Len == 0 {
				return err
			}
		}
		var ids []archive.RowID
		if m.RowID.ID != 0 {
			ids = source.Cols[oldEnd].Ints
		}
		old, written := columnsOf(source, newEnd, oldEnd), columnsOf(source, 0, newEnd)
		switch {
		case stale != nil:
			return m.lockRows(old, ids, locks.NoKeyUpdate)
		case m.Action == plan.Delete:
			err = m.delete(m.Query.Snapshot, old, ids)
		default:
			written, err = m.update(m.Query.Snapshot, old, written, ids)
		}
		if sqlerr.Is(err, sqlerr.SerializationFailure) {
			stale = err
			return nil
		} else if err != nil {
			return err
		}
		m.counts.Replaced += int64(source.Len)
		return m.report(source, written)
	}
	if !m.movesIdentities() {
		err := m.Query.Run(m.Source, apply)
		return cmp.Or(err, stale)
	}
	// A row may move to where another is until a later batch. A reading could
	// then pass for a repeat of that one and be lost, so all of them move at once.
	all, memory := exec.NewBatch(m.Source.Columns()), m.Query.NewMemory()
	err := m.Query.Run(m.Source, func(source *vector.Batch) error {
		all.AppendRange(source, 0, source.Len)
		return memory.Grow(exec.BatchBytes(source))
	})
	if err != nil || all.Len == 0 {
		return err
	}
	err = apply(all)
	return cmp.Or(err, stale)
}

// movesIdentities reports whether an UPDATE sets a column that tells one row or reading from another.
func (m *modification) movesIdentities() bool {
	return slices.ContainsFunc(m.Assigned, func(column int) bool {
		if stream := m.relation.Stream; stream != nil {
			return !stream.IsMeasure(column) || !stream.Keyed && stream.Sequence < 0
		}
		return slices.ContainsFunc(m.relation.Indexes, func(index catalog.Index) bool {
			return index.Unique && slices.Contains(index.Columns, column)
		})
	})
}

// firstSight passes each row the first time that its columns [from, to) appear,
// since a join may give one target row several times.
type firstSight struct {
	from, to int
	seen     map[string]struct{}
	memory   *exec.Memory
}

const mapEntryBytes = 40

func (f *firstSight) filter(batch *vector.Batch) (*vector.Batch, error) {
	var fresh []int32
	var row []types.Value
	var encoded []byte
	identity := columnsOf(batch, f.from, f.to)
	for i := range batch.Len {
		row = identity.Row(i, row)
		encoded = appendKey(encoded[:0], row)
		if _, seen := f.seen[string(encoded)]; !seen {
			f.seen[string(encoded)] = struct{}{}
			fresh = append(fresh, int32(i))
		}
	}
	return pickRows(batch, fresh), f.memory.Grow(int64(len(fresh) * (len(encoded) + mapEntryBytes)))
}

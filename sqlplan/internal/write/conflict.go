package write

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// conflictResolver applies ON CONFLICT. A batch is first inserted with every
// conflict ignored; the rows left out are then taken up here.
type conflictResolver struct {
	*modification
	arbiters []catalog.Index
	updates  []*eval.Program
	where    *eval.Program
	// touched holds the keys of the rows that the statement has written.
	touched map[string]bool
}

func (m *modification) newConflictResolver() (c *conflictResolver, err error) {
	clause := m.OnConflict
	if ignoresAll(clause) {
		return nil, nil
	}
	c = &conflictResolver{modification: m, arbiters: clause.Arbiters, touched: map[string]bool{}}
	if stream := m.relation.Stream; stream != nil {
		identity := append(slices.Clone(stream.Key), stream.Time)
		if stream.Sequence >= 0 {
			identity = append(identity, stream.Sequence)
		}
		c.arbiters = []catalog.Index{{Columns: identity}}
	} else if c.arbiters == nil {
		c.arbiters = slices.DeleteFunc(slices.Clone(m.relation.Indexes), func(index catalog.Index) bool { return !index.Unique })
	}
	both := slices.Concat(clause.Existing, clause.Excluded)
	if clause.Where != nil {
		if c.where, err = m.compile(clause.Where, both); err != nil {
			return nil, err
		}
	}
	c.updates, err = m.compileAll(clause.Update, both)
	return c, err
}

// touch notes that a row is written, and reports whether it was before.
func (c *conflictResolver) touch(rows *vector.Batch, row int) (again bool) {
	for i, index := range c.arbiters {
		if key := keyAt(rows, row, index.Columns, nil); key != nil {
			encoded := string(appendKey([]byte{byte(i)}, key))
			again = again || c.touched[encoded]
			c.touched[encoded] = true
		}
	}
	return again
}

// resolve returns the rows as they were written in the end, and corrects their outcomes.
func (c *conflictResolver) resolve(rows *vector.Batch, outcomes []archive.Outcome) (*vector.Batch, error) {
	var clashing []int32
	for row, outcome := range outcomes {
		if outcome == archive.Ignored || outcome == archive.Repeated && c.relation.Stream == nil {
			clashing = append(clashing, int32(row))
		} else if outcome == archive.Stored && c.OnConflict.Update != nil {
			c.touch(rows, row)
		}
	}
	if clashing == nil {
		return rows, nil
	}
	snapshot := c.Txn.Snapshot(c.Query.Env.Context)
	defer snapshot.Release()
	existing := vector.NewBatch(c.relation.ColumnTypes())
	var ids []archive.RowID
	var met []int32
	for _, row := range clashing {
		id, stored, err := c.find(snapshot, rows, int(row))
		if err == nil && stored == nil {
			// The clash is on a key that ON CONFLICT does not cover, or the other row has just gone.
			_, err = c.Txn.Insert(c.Query.Env.Context, c.relation, rows.Slice(int(row), int(row)+1), archive.WriteOptions{Producer: c.producer})
			c.recount(outcomes, row, archive.Stored)
		}
		if err != nil {
			return nil, err
		}
		if stored != nil {
			existing.AppendRow(stored)
			ids, met = append(ids, id), append(met, row)
		}
	}
	if c.OnConflict.Update == nil || met == nil {
		return rows, nil
	}
	return c.updateExisting(snapshot, rows, outcomes, existing, ids, met)
}

func (c *conflictResolver) recount(outcomes []archive.Outcome, row int32, outcome archive.Outcome) {
	tallies := map[archive.Outcome]*int64{archive.Stored: &c.counts.Stored, archive.Repeated: &c.counts.Repeated,
		archive.Ignored: &c.counts.Ignored, archive.Replaced: &c.counts.Replaced}
	*tallies[outcomes[row]]--
	*tallies[outcome]++
	outcomes[row] = outcome
}

func (c *conflictResolver) find(snapshot archive.Snapshot, rows *vector.Batch, row int) (archive.RowID, []types.Value, error) {
	if c.relation.Stream != nil {
		stored, err := snapshot.FindReading(c.relation, rows.Row(row, nil))
		return 0, stored, err
	}
	for _, index := range c.arbiters {
		if key := keyAt(rows, row, index.Columns, nil); key != nil {
			if id, stored, err := snapshot.Lookup(c.relation, index.ID, key); err != nil || stored != nil {
				return id, stored, err
			}
		}
	}
	return 0, nil, nil
}

// updateExisting does DO UPDATE. Row i of existing, with ids[i], is the one that row met[i] clashed with.
func (c *conflictResolver) updateExisting(seen archive.Snapshot, rows *vector.Batch, outcomes []archive.Outcome,
	existing *vector.Batch, ids []archive.RowID, met []int32) (*vector.Batch, error) {
	both := &vector.Batch{Cols: slices.Concat(existing.Cols, pickRows(rows, met).Cols), Len: existing.Len}
	if c.where != nil {
		chosen, err := c.where.Select(both)
		if err != nil || len(chosen) == 0 {
			return rows, err
		}
		for i, row := range chosen {
			ids[i], met[i] = ids[row], met[row]
		}
		both, ids, met = pickRows(both, chosen), ids[:len(chosen)], met[:len(chosen)]
	}
	existing = columnsOf(both, 0, len(existing.Cols))
	for row := range existing.Len {
		if c.touch(existing, row) {
			return nil, sqlerr.New(sqlerr.CardinalityViolation, "ON CONFLICT DO UPDATE command cannot affect row a second time").
				WithHint("Ensure that no rows proposed for insertion within the same command have duplicate constrained values.")
		}
	}
	// The validator's buffers, which rows may share, are about to be used again.
	written := vector.NewBatch(c.relation.ColumnTypes())
	written.AppendRange(rows, 0, rows.Len)
	updated, err := evalAll(c.updates, both)
	if err == nil {
		updated, err = c.update(seen, existing, updated, ids)
	}
	if err != nil {
		return nil, err
	}
	for i, row := range met {
		c.recount(outcomes, row, archive.Replaced)
		for column, values := range written.Cols {
			values.Set(int(row), updated.Cols[column].Value(i))
		}
	}
	return written, nil
}

package threeval

import (
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
)

// sortedBy sorts the sure rows. A gap's slots may have joined them, out of order.
func (r relation) sortedBy(keys []plan.SortKey) relation {
	if len(keys) > 0 {
		r.sure = &plan.Sort{Input: r.sure, Keys: keys}
	}
	return r
}

func rankKeys(keys []plan.SortKey, columns []plan.Column) []nullsem.SortKey {
	ranked := make([]nullsem.SortKey, len(keys))
	for i, key := range keys {
		ranked[i] = nullsem.SortKey{Column: plan.Position(columns, key.Column.ID), Descending: key.Descending, NullsFirst: key.NullsFirst}
	}
	return ranked
}

// limit keeps every row that makes the cut in some world. Only the first sure rows can.
func (b *builder) limit(n *plan.Limit) (relation, error) {
	if project, ok := n.Input.(*plan.Project); ok && len(n.Ties) == 0 {
		// The projection may drop the sort keys.
		below := &plan.Limit{Input: project.Input, Count: n.Count, Offset: n.Offset}
		return b.build(&plan.Project{Input: below, Output: project.Output, Exprs: project.Exprs})
	}
	switch {
	case b.isDoubtful(n.Count) || b.isDoubtful(n.Offset):
		return relation{}, refuse("a LIMIT or OFFSET that depends on readings")
	case len(n.Ties) > 0:
		return relation{}, refuse("FETCH ... WITH TIES")
	}
	input, err := b.build(n.Input)
	if err != nil {
		return relation{}, err
	}
	reach := b.state.ids.NewColumn("reach", types.Int8)
	inner := *b
	inner.Builder = b.Nest([]plan.Column{reach})
	input.sure = &plan.Limit{Input: input.sure, Count: reach.Ref()}
	rows, err := inner.source(input)
	keys := rankKeys(plan.OrderOf(n.Input), n.Columns())
	return b.serial(n.Columns(), func(out *writer) error {
		count, from, err := b.LimitValues(n.Count, n.Offset)
		if err != nil {
			return err
		}
		to := nullsem.Exactly(from).Plus(nullsem.Exactly(count)).Max
		inner.Scope.Set(0, types.NewInt(to))
		memory := b.NewMemory()
		defer memory.Release()
		held, err := rows.collect(memory)
		if err != nil {
			return err
		} else if len(held.doubtful) == 0 {
			return out.rows(held.sure.Slice(int(min(from, int64(held.sure.Len))), held.sure.Len))
		}
		all, err := held.all(memory)
		if err != nil {
			return err
		}
		return b.emitCut(all, keys, from, to, out)
	}).sortedBy(plan.OrderOf(n.Input)), err
}

// emitCut emits the rows that may take the places [from, to).
func (b *builder) emitCut(rows []nullsem.Row, keys []nullsem.SortKey, from, to int64, out *writer) error {
	var ranked []nullsem.Row
	var blame nullsem.Blame
	for _, row := range rows {
		blame = blame.Union(row.Blame)
		// A Series is in order, so only the slots at its ends can be told apart by the cut.
		ends := min(row.Slots/2, max(from, to%nullsem.Unbounded), maxHashedSlots)
		for slot := range ends {
			ranked = append(ranked, row.Part(slot, slot+1).Detach(), row.Part(row.Slots-1-slot, row.Slots-slot).Detach())
		}
		if row.Slots > 2*ends {
			ranked = append(ranked, row.Part(ends, row.Slots-ends).Detach())
		}
		if err := b.Err(); err != nil {
			return err
		}
	}
	for _, row := range nullsem.Limit(ranked, keys, from, to) {
		if !row.Count().IsExact() {
			row.Blame = row.Blame.Union(blame)
		}
		if err := out.row(row); err != nil {
			return err
		}
	}
	return nil
}

// distinctOn is LIMIT 1 for each value of its keys, which must be known.
func (b *builder) distinctOn(n *plan.DistinctOn) (relation, error) {
	input, err := b.build(n.Input)
	if err != nil {
		return relation{}, err
	}
	input.sure = &plan.DistinctOn{Input: input.sure, Keys: n.Keys}
	rows, err := b.source(input)
	if err != nil {
		return relation{}, err
	}
	keyOf, err := b.compile(plan.Refs(n.Keys), n.Columns())
	keyOf.seriesOK = make([]bool, len(n.Keys))
	keys, order := placesOf(n.Keys, n.Columns()), rankKeys(plan.OrderOf(n.Input), n.Columns())
	return b.serial(n.Columns(), func(out *writer) error {
		memory := b.NewMemory()
		defer memory.Release()
		held, err := b.spool(rows, memory)
		defer held.sure.Reset()
		var parts [][]nullsem.Row
		places := map[string]int{}
		for i := 0; err == nil && i < len(held.doubtful); i++ {
			err = keyOf.each(held.doubtful[i], func(part nullsem.Row, key []nullsem.Value) error {
				if !nullsem.AllExact(key) {
					return refuse("DISTINCT ON a value that is missing")
				}
				hash := string(nullsem.AppendKey(nil, key))
				if _, seen := places[hash]; !seen {
					places[hash], parts = len(parts), append(parts, nil)
				}
				return keepIn(&parts[places[hash]], memory)(part)
			})
		}
		if err != nil {
			return err
		}
		var hash []byte
		err = held.sure.Run([]exec.Sink{func(batch *vector.Batch) (err error) {
			defer out.settle()
			for i := 0; err == nil && i < batch.Len; i++ {
				hash = hash[:0]
				for _, at := range keys {
					hash = batch.Cols[at].Value(i).AppendKey(hash)
				}
				if at, contested := places[string(hash)]; contested {
					err, parts[at] = b.emitCut(slices.Insert(parts[at], 0, rowAt(batch, i)), order, 0, 1, out), nil
				} else {
					err = out.rowOf(batch, i)
				}
			}
			return err
		}})
		for i := 0; err == nil && i < len(parts); i++ {
			err = b.emitCut(parts[i], order, 0, 1, out)
		}
		return err
	}).sortedBy(plan.OrderOf(n.Input)), err
}

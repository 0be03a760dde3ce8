package archive

import (
	"cmp"
	"slices"

	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// changeRows changes a table's rows, given by id, and its indexes. It checks no key, but
// returns the indexes in which the added rows may have duplicates.
func (d *draft) changeRows(removed, added series.Rows) (suspects []catalog.Index, err error) {
	if removed.Len()+added.Len() == 0 {
		return nil, nil
	}
	w := series.NewWorker(&d.def.layout)
	defer w.Release()
	if err := d.apply(w, tableRows, removed, added, nil); err != nil {
		return nil, err
	}
	for _, index := range d.def.unique {
		if unique, err := d.changeIndex(index, removed, added); err != nil {
			return nil, err
		} else if !unique {
			suspects = append(suspects, index)
		}
	}
	return suspects, nil
}

// changeUnique is changeRows, unless that would break a unique index.
func (d *draft) changeUnique(removed, added series.Rows) (*duplicate, error) {
	attempt := *d
	attempt.edit = &trie.Edit{}
	suspects, err := attempt.changeRows(removed, added)
	if err != nil {
		return nil, err
	}
	duplicate, err := attempt.findDuplicate(added, suspects)
	if duplicate == nil && err == nil {
		*d = attempt
	}
	return duplicate, err
}

func (d *draft) insertRows(batch *vector.Batch, v *verdicts, member *member) error {
	rows := d.def.gather(d.def.view(batch), allRows(batch.Len))
	firstID, step := d.def.registry.takeRows(batch.Len, member)
	for i := range rows.Cols[0].Ints {
		rows.Cols[0].Ints[i] = firstID + int64(i)*step
	}
	duplicate, err := d.changeUnique(series.Rows{}, series.All(rows))
	if duplicate == nil {
		return err
	}
	origin := int((duplicate.id - firstID) / step)
	if v.conflict != ConflictError || v.tolerant {
		s := sifter{verdicts: v, def: d.def, keys: d.readKeys(), removed: d.def.newRows(), added: d.def.newRows(), taken: map[takenKey]int{}}
		defer s.keys.release()
		for row := 0; row < rows.Len; row++ {
			if err := s.sift(rows, row); err != nil {
				return err
			}
		}
		if duplicate, err = d.changeUnique(d.def.inOrder(s.removed), d.def.inOrder(s.added)); duplicate == nil {
			return err
		}
		// A replacement took another row's key, and can't be left out alone any more.
		origin, v.tolerant = s.origins[slices.Index(s.added.Cols[0].Ints, duplicate.id)], false
	}
	v.refuse(origin, func() *sqlerr.Error { return duplicate.violation(d.def) })
	return nil
}

// sifter decides the rows of an insertion one by one, since some have met others.
type sifter struct {
	*verdicts
	def            *definition
	keys           keyReader
	removed, added *vector.Batch
	// origins gives each added row's place in the insertion.
	origins []int
	// taken gives the added row that has each key.
	taken map[takenKey]int
}

type takenKey struct {
	index catalog.ID
	key   string
}

func (s *sifter) sift(rows *vector.Batch, row int) error {
	values := boxRow(rows, row)
	var claims []takenKey
	for i, index := range s.def.unique {
		key := s.def.keyOf(index, rows, row, nil)
		if slices.ContainsFunc(key, types.Value.IsNull) {
			continue
		}
		claim := takenKey{index.ID, string(appendKey(nil, key))}
		at, met := s.taken[claim]
		var stored series.Rows
		if !met {
			var err error
			if stored, err = s.keys.find(index, key, 0); err != nil {
				return err
			}
		}
		switch {
		case !met && stored.Len() == 0:
			claims = append(claims, claim)
			continue
		case s.conflict == ConflictIgnore:
			s.set(row, Ignored)
		case s.conflict == ConflictError || i > 0:
			s.refuse(row, func() *sqlerr.Error {
				return (&duplicate{index: index, row: s.def.wholeRow(rows, row, nil)}).violation(s.def)
			})
		default:
			if !met {
				s.def.layout.Append(s.removed, stored)
				at = s.add(boxRow(stored.Batch, stored.From), row, []takenKey{claim})
			}
			s.replace(at, values, row)
		}
		return nil
	}
	s.add(values, row, claims)
	return nil
}

func (s *sifter) add(values []types.Value, origin int, claims []takenKey) int {
	for _, claim := range claims {
		s.taken[claim] = s.added.Len
	}
	s.added.AppendRow(values)
	s.origins = append(s.origins, origin)
	return s.added.Len - 1
}

func (s *sifter) replace(at int, values []types.Value, origin int) {
	current := boxRow(s.added, at)
	overwrite(current[1:], values[1:], s.conflict)
	for place, value := range current {
		s.added.Cols[place].Set(at, value)
	}
	s.origins[at] = origin
	s.set(origin, Replaced)
}

// fetchRows returns those of the rows that exist. The ids are in order.
func (c *content) fetchRows(ids []RowID) (*vector.Batch, error) {
	r := c.readKeys()
	defer r.release()
	rows := c.def.newRows()
	for _, id := range ids {
		found, err := r.row(id)
		if err != nil {
			return nil, err
		}
		c.def.layout.Append(rows, found)
	}
	return rows, nil
}

// UpdateRows gives new values to a table's rows, which were read from seen. It fails
// with 40001, now or at commit, if another transaction has changed one since. Of two
// updates to one row, the first holds.
func (t *openTxn) UpdateRows(seen *snap, table *catalog.Relation, ids []RowID, rows *vector.Batch) error {
	c, err := t.open(table)
	if err != nil || len(ids) == 0 {
		return err
	}
	d := t.draft(c, rows != nil)
	if d.def.relation.Kind != catalog.KindTable {
		return sqlerr.New(sqlerr.WrongObjectType, "%q is not a table", table.Name)
	}
	order := allRows(len(ids))
	slices.SortStableFunc(order, func(i, j int32) int { return cmp.Compare(ids[i], ids[j]) })
	order = slices.CompactFunc(order, func(i, j int32) bool { return ids[i] == ids[j] })
	sorted := make([]RowID, len(order))
	for i, row := range order {
		sorted[i] = ids[row]
	}
	if err := c.checkUnchanged(seen, sorted); err != nil {
		return err
	}
	removed, err := d.fetchRows(sorted)
	if err != nil {
		return err
	}
	var added series.Rows
	if rows != nil {
		if err := d.def.accepts(rows); err != nil {
			return err
		}
		// The transaction itself has deleted any that are gone.
		order = slices.DeleteFunc(order, func(row int32) bool {
			_, exists := slices.BinarySearch(removed.Cols[0].Ints, ids[row])
			return !exists
		})
		added, c.adds = series.All(d.def.gather(d.def.view(rows), order)), true
		copy(added.Keys(), removed.Cols[0].Ints)
	}
	duplicate, err := d.changeUnique(series.All(removed), added)
	if duplicate != nil {
		return &RowError{int64(slices.Index(ids, duplicate.id)), duplicate.violation(d.def)}
	}
	if err != nil {
		return err
	}
	c.exact = true
	return t.record(table.ID, c, d)
}

// DeleteRows removes a table's rows, under the same rule as UpdateRows.
func (t *openTxn) DeleteRows(seen *snap, table *catalog.Relation, ids []RowID) error {
	return t.UpdateRows(seen, table, ids, nil)
}

// checkUnchanged fails if the committed rows under the transaction's version of a table
// are not those under the snapshot that it read them from.
func (c *change) checkUnchanged(seen *snap, ids []RowID) error {
	view, err := seen.state()
	if err != nil || c.base == nil {
		return err
	}
	then := cmp.Or(view.under, view).content(c.base.def.relation.ID)
	if then == nil || then.def.registry != c.base.def.registry {
		return concurrentChange(c.base.def.relation)
	}
	if then.parts.Get(tableRows).sameVersion(c.base.parts.Get(tableRows)) {
		return nil
	}
	widened := *then
	widened.def = c.base.def
	before, err := widened.fetchRows(ids)
	if err != nil {
		return err
	}
	now, err := c.base.fetchRows(ids)
	if err != nil {
		return err
	}
	for row := range max(before.Len, now.Len) {
		if before.Len != now.Len || !c.base.def.layout.Identical(before, row, now, row) {
			return concurrentUpdate()
		}
	}
	return nil
}

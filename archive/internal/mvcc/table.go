package mvcc

import (
	"cmp"
	"slices"

	"lacuna/archive"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// changeRows changes a table's rows, given by id, and its indexes. It checks no key, but
// returns the indexes in which the added rows may have duplicates.
func (d *Draft) changeRows(removed, added series.Rows) (suspects []catalog.Index, err error) {
	if removed.Len()+added.Len() == 0 {
		return nil, nil
	}
	w := series.NewWorker(&d.Def.Layout)
	defer w.Release()
	if err := d.Apply(w, TableRows, removed, added, nil); err != nil {
		return nil, err
	}
	for _, index := range d.Def.Unique {
		if unique, err := d.changeIndex(index, removed, added); err != nil {
			return nil, err
		} else if !unique {
			suspects = append(suspects, index)
		}
	}
	return suspects, nil
}

// changeUnique is changeRows, unless that would break a unique index.
func (d *Draft) changeUnique(removed, added series.Rows) (*duplicate, error) {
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

func (d *Draft) insertRows(batch *vector.Batch, v *Verdicts, numbering Numbering) error {
	rows := d.Def.gather(d.Def.view(batch), lists.Positions[int32](batch.Len))
	firstID, step := numbering.Take(&d.Def.Registry.lastRow, batch.Len), numbering.Stride
	for i := range rows.Cols[0].Ints {
		rows.Cols[0].Ints[i] = firstID + int64(i)*step
	}
	duplicate, err := d.changeUnique(series.Rows{}, series.All(rows))
	if duplicate == nil {
		return err
	}
	origin := int((duplicate.id - firstID) / step)
	if v.Conflict != archive.ConflictError || v.Tolerant {
		s := sifter{Verdicts: v, def: d.Def, keys: d.readKeys(), removed: d.Def.newRows(), added: d.Def.newRows(), taken: map[takenKey]int{}}
		defer s.keys.release()
		for row := 0; row < rows.Len; row++ {
			if err := s.sift(rows, row); err != nil {
				return err
			}
		}
		if duplicate, err = d.changeUnique(d.Def.inOrder(s.removed), d.Def.inOrder(s.added)); duplicate == nil {
			return err
		}
		// A replacement took another row's key, and can't be left out alone any more.
		origin, v.Tolerant = s.origins[slices.Index(s.added.Cols[0].Ints, duplicate.id)], false
	}
	v.Refuse(origin, func() *sqlerr.Error { return duplicate.violation(d.Def) })
	return nil
}

// sifter decides the rows of an insertion one by one, since some have met others.
type sifter struct {
	*Verdicts
	def            *Definition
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
	values := BoxRow(rows, row)
	var claims []takenKey
	for i, index := range s.def.Unique {
		key := s.def.keyOf(index, rows, row, nil)
		if slices.ContainsFunc(key, types.Value.IsNull) {
			continue
		}
		claim := takenKey{index.ID, string(AppendKey(nil, key))}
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
		case s.Conflict == archive.ConflictIgnore:
			s.Set(row, archive.Ignored)
		case s.Conflict == archive.ConflictError || i > 0:
			s.Refuse(row, func() *sqlerr.Error {
				return (&duplicate{index: index, row: s.def.wholeRow(rows, row, nil)}).violation(s.def)
			})
		default:
			if !met {
				s.def.Layout.Append(s.removed, stored)
				at = s.add(BoxRow(stored.Batch, stored.From), row, []takenKey{claim})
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
	current := BoxRow(s.added, at)
	overwrite(current[1:], values[1:], s.Conflict)
	for place, value := range current {
		s.added.Cols[place].Set(at, value)
	}
	s.origins[at] = origin
	s.Set(origin, archive.Replaced)
}

// fetchRows returns those of the rows that exist. The ids are in order.
func (c *Content) fetchRows(ids []archive.RowID) (*vector.Batch, error) {
	r := c.readKeys()
	defer r.release()
	rows := c.Def.newRows()
	for _, id := range ids {
		found, err := r.row(id)
		if err != nil {
			return nil, err
		}
		c.Def.Layout.Append(rows, found)
	}
	return rows, nil
}

// UpdateRows is archive.RowWriter's, for a draft of a transaction's change.
func (d *Draft) UpdateRows(c *Change, seen archive.Snapshot, ids []archive.RowID, rows *vector.Batch) error {
	if d.Def.Relation.Kind != catalog.KindTable {
		return sqlerr.New(sqlerr.WrongObjectType, "%q is not a table", d.Def.Relation.Name)
	}
	order := lists.Positions[int32](len(ids))
	slices.SortStableFunc(order, func(i, j int32) int { return cmp.Compare(ids[i], ids[j]) })
	order = slices.CompactFunc(order, func(i, j int32) bool { return ids[i] == ids[j] })
	sorted := lists.Pick(nil, ids, order)
	if err := CheckUnchanged(seen, d.Def.Relation, c.Base, sorted); err != nil {
		return err
	}
	removed, err := d.fetchRows(sorted)
	if err != nil {
		return err
	}
	var added series.Rows
	if rows != nil {
		if err := d.Def.Accepts(rows); err != nil {
			return err
		}
		// The transaction itself has deleted any that are gone.
		order = slices.DeleteFunc(order, func(row int32) bool {
			_, exists := slices.BinarySearch(removed.Cols[0].Ints, ids[row])
			return !exists
		})
		added, c.Adds = series.All(d.Def.gather(d.Def.view(rows), order)), true
		copy(added.Keys(), removed.Cols[0].Ints)
	}
	duplicate, err := d.changeUnique(series.All(removed), added)
	if duplicate != nil {
		return &archive.RowError{Row: int64(slices.Index(ids, duplicate.id)), Err: duplicate.violation(d.Def)}
	}
	return err
}

// CheckUnchanged fails if some rows of a committed version of a table, which may be nil,
// are not those under the snapshot that they were read from. The ids are in order.
func CheckUnchanged(seen archive.Snapshot, table *catalog.Relation, committed *Content, ids []archive.RowID) error {
	view, err := StateOf(seen)
	if err != nil {
		return err
	}
	then := cmp.Or(view.Under, view).Content(table.ID)
	switch {
	case then == committed:
		return nil
	case then == nil || committed == nil || then.Def.Registry != committed.Def.Registry:
		return ConcurrentChange(table)
	case then.Parts.Get(TableRows).SameVersion(committed.Parts.Get(TableRows)):
		return nil
	}
	widened := *then
	widened.Def = committed.Def
	before, err := widened.fetchRows(ids)
	if err != nil {
		return err
	}
	now, err := committed.fetchRows(ids)
	if err != nil {
		return err
	}
	for row := range max(before.Len, now.Len) {
		if before.Len != now.Len || !committed.Def.Layout.Identical(before, row, now, row) {
			return ConcurrentUpdate()
		}
	}
	return nil
}

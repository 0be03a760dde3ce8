package mvcc

import (
	"cmp"
	"math"
	"slices"

	"lacuna/archive"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// A unique index is a series of (hash of the key, row id), with no entry for a key that
// has a NULL. Rows with equal hashes are told apart by reading them.
var indexLayout = series.Layout{Types: []types.Type{types.Int8, types.Int8}, Dropped: []bool{false, false}, MaxRows: tableRunRows}

// IndexStep is about the most entries that are added to an index in one step.
const IndexStep = 8192

type indexEntry struct{ hash, id int64 }

func (e indexEntry) compare(other indexEntry) int {
	if e.hash != other.hash {
		return cmp.Compare(e.hash, other.hash)
	}
	return cmp.Compare(e.id, other.id)
}

// hashKey is part of the format. It is FNV-1a, but a last value that is an integer is
// added to it, so that keys which count up or follow a clock stay together and in order.
func hashKey(key []types.Value) (hash int64, ok bool) {
	if slices.ContainsFunc(key, types.Value.IsNull) {
		return 0, false
	}
	if last := key[len(key)-1]; last.Rep() == types.RepInt {
		hash, key = last.Int(), key[:len(key)-1]
	}
	if len(key) == 0 {
		return hash, true
	}
	var buffer [128]byte
	sum := uint64(14695981039346656037)
	for _, b := range AppendKey(buffer[:0], key) {
		sum = (sum ^ uint64(b)) * 1099511628211
	}
	return hash + int64(sum), true
}

// keyOf returns the key of a stored row, in the memory of buffer.
func (d *Definition) keyOf(index catalog.Index, rows *vector.Batch, row int, buffer []types.Value) []types.Value {
	buffer = buffer[:0]
	for _, column := range index.Columns {
		buffer = append(buffer, d.Relation.Columns[column].Collation.Key(rows.Cols[d.stored[column]].Value(row)))
	}
	return buffer
}

func (d *Definition) entriesOf(index catalog.Index, rows series.Rows) []indexEntry {
	entries := make([]indexEntry, 0, rows.Len())
	var key []types.Value
	for i, id := range rows.Keys() {
		key = d.keyOf(index, rows.Batch, rows.From+i, key)
		if hash, ok := hashKey(key); ok {
			entries = append(entries, indexEntry{hash, id})
		}
	}
	slices.SortFunc(entries, indexEntry.compare)
	return entries
}

// entryRows returns the entries that are not among others, which are also in order.
func entryRows(entries, others []indexEntry) series.Rows {
	batch := vector.NewBatch(indexLayout.Types)
	hashes, ids := make([]int64, 0, len(entries)), make([]int64, 0, len(entries))
	for _, entry := range entries {
		for len(others) > 0 && others[0].compare(entry) < 0 {
			others = others[1:]
		}
		if len(others) == 0 || others[0] != entry {
			hashes, ids = append(hashes, entry.hash), append(ids, entry.id)
		}
	}
	batch.Cols[0].Ints, batch.Cols[1].Ints, batch.Len = hashes, ids, len(ids)
	return series.All(batch)
}

// changeIndex also reports whether the added rows are plainly unique: all their hashes
// differ, and lie beyond the index's.
func (d *Draft) changeIndex(index catalog.Index, removed, added series.Rows) (unique bool, err error) {
	id := uint32(index.ID)
	before, after := d.Def.entriesOf(index, removed), d.Def.entriesOf(index, added)
	gone, come := entryRows(before, after), entryRows(after, before)
	unique = len(after) == 0 || (come.Len() == len(after) && ascending(come.Keys()) && d.Peek(id).EndsBefore(after[0].hash))
	w := series.NewWorker(&indexLayout)
	defer w.Release()
	// Scattered keys rewrite the whole index, so it is changed and spilled a range at a time.
	for gone.Len()+come.Len() > 0 && err == nil {
		through := int64(math.MaxInt64)
		if come.Len() > IndexStep {
			through = come.Keys()[IndexStep]
		}
		var goneNow, comeNow series.Rows
		goneNow, gone = gone.Split(through)
		comeNow, come = come.Split(through)
		if err = d.Apply(w, id, goneNow, comeNow, nil); err == nil && d.Relieve != nil {
			err = d.Relieve(d)
		}
	}
	return unique, err
}

// RebuildIndexes makes the parts of the old unique indexes those of the new ones.
func (d *Draft) RebuildIndexes(old []catalog.Index) error {
	for _, index := range old {
		if !slices.ContainsFunc(d.Def.Unique, func(other catalog.Index) bool { return SameIndex(index, other) }) {
			d.put(uint32(index.ID), nil)
		}
	}
	for _, index := range d.Def.Unique {
		if slices.ContainsFunc(old, func(other catalog.Index) bool { return SameIndex(index, other) }) {
			continue
		}
		err := eachDifference(&d.Def.Layout, series.Series{}, d.Rows(TableRows), func(_, rows *vector.Batch) error {
			if unique, err := d.changeIndex(index, series.Rows{}, series.All(rows)); unique || err != nil {
				return err
			}
			duplicate, err := d.findDuplicate(series.All(rows), []catalog.Index{index})
			if duplicate == nil {
				return err
			}
			violation := sqlerr.New(sqlerr.UniqueViolation, "could not create unique index %q", index.Name).
				WithDetail("Key %s is duplicated.", d.Def.describeKey(index.Columns, duplicate.row))
			violation.Table, violation.Constraint = d.Def.Relation.Name, index.Name
			return violation
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// keyReader looks up a table's rows. Release it.
type keyReader struct {
	table         *Content
	entries, rows *series.Worker
}

func (c *Content) readKeys() keyReader {
	return keyReader{c, series.NewWorker(&indexLayout), series.NewWorker(&c.Def.Layout)}
}

func (r keyReader) release() {
	r.entries.Release()
	r.rows.Release()
}

// candidates returns the ids of the rows with a hash, valid until the next call.
func (r keyReader) candidates(index catalog.Index, hash int64) ([]archive.RowID, error) {
	found, err := r.entries.Find(r.table.Rows(uint32(index.ID)), hash, hash)
	if found.Len() == 0 {
		return nil, err
	}
	return found.Batch.Cols[1].Ints[found.From:found.To], nil
}

// row returns one row, or none, valid until the next call.
func (r keyReader) row(id archive.RowID) (series.Rows, error) {
	return r.rows.Find(r.table.Rows(TableRows), id, id)
}

// find returns a row other than except that has a key, valid until the next call.
func (r keyReader) find(index catalog.Index, key []types.Value, except archive.RowID) (series.Rows, error) {
	hash, ok := hashKey(key)
	if !ok {
		return series.Rows{}, nil
	}
	ids, err := r.candidates(index, hash)
	if err != nil {
		return series.Rows{}, err
	}
	for _, id := range ids {
		if id == except {
			continue
		}
		found, err := r.row(id)
		if err != nil {
			return series.Rows{}, err
		}
		if found.Len() > 0 && slices.CompareFunc(key, r.table.Def.keyOf(index, found.Batch, found.From, nil), types.Compare) == 0 {
			return found, nil
		}
	}
	return series.Rows{}, nil
}

// duplicate is a row whose key another row has.
type duplicate struct {
	index catalog.Index
	id    archive.RowID
	row   []types.Value
}

// findDuplicate returns the first of some rows, which the table holds, that breaks one of
// the indexes. Of two among them with the same key, that is the later.
func (c *Content) findDuplicate(rows series.Rows, indexes []catalog.Index) (*duplicate, error) {
	r := c.readKeys()
	defer r.release()
	var first *duplicate
	ids := rows.Keys()
	for _, index := range indexes {
		for _, entry := range c.Def.entriesOf(index, rows) {
			if first != nil && entry.id >= first.id {
				continue
			}
			if same, err := r.candidates(index, entry.hash); err != nil {
				return nil, err
			} else if len(same) < 2 {
				continue
			}
			row := rows.From + series.Below(ids, entry.id)
			other, err := r.find(index, c.Def.keyOf(index, rows.Batch, row, nil), entry.id)
			if err != nil {
				return nil, err
			}
			if other.Len() == 0 {
				continue
			}
			if at, among := slices.BinarySearch(ids, other.Keys()[0]); among {
				row = max(row, rows.From+at)
			}
			if id := ids[row-rows.From]; first == nil || id < first.id {
				first = &duplicate{index, id, c.Def.wholeRow(rows.Batch, row, nil)}
			}
		}
	}
	return first, nil
}

func (d *duplicate) violation(def *Definition) *sqlerr.Error {
	return uniqueViolation(def.Relation, d.index.Name).WithDetail("Key %s already exists.", def.describeKey(d.index.Columns, d.row))
}

func uniqueViolation(relation *catalog.Relation, constraint string) *sqlerr.Error {
	err := sqlerr.New(sqlerr.UniqueViolation, "duplicate key value violates unique constraint %q", constraint)
	err.Table, err.Constraint = relation.Name, constraint
	return err
}

func (s *Reader) Lookup(table *catalog.Relation, index catalog.ID, key []types.Value) (archive.RowID, []types.Value, error) {
	c, err := s.content(table)
	if err != nil {
		return 0, nil, err
	}
	i := slices.IndexFunc(c.Def.Unique, func(other catalog.Index) bool { return other.ID == index })
	if i < 0 || len(key) != len(c.Def.Unique[i].Columns) {
		return 0, nil, sqlerr.New(sqlerr.InternalError, "%q has no unique index %d of %d columns", table.Name, index, len(key))
	}
	key = slices.Clone(key)
	for part, column := range c.Def.Unique[i].Columns {
		key[part] = c.Def.Relation.Columns[column].Collation.Key(key[part])
	}
	r := c.readKeys()
	defer r.release()
	found, err := r.find(c.Def.Unique[i], key, 0)
	if found.Len() == 0 {
		return 0, nil, err
	}
	return found.Keys()[0], c.Def.wholeRow(found.Batch, found.From, nil), nil
}

package write

// Foreign keys would hold without locks. A statement notes each key that it has put in a
// child or taken from a parent. For each such key, either the parent has it or no
// child does: that is tested when the statement ends, and again on the state that
// the commit would publish, so two transactions cannot each break half of it.

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Reference is a foreign key with the table that has it.
type Reference struct {
	Child *catalog.Relation
	Key   catalog.ForeignKey
}

// ReferencesTo lists the foreign keys that refer to a table.
func ReferencesTo(snapshot archive.Snapshot, parent catalog.ID) (references []Reference) {
	for _, child := range snapshot.Tagged(catalog.RefersTo(parent)) {
		for _, key := range child.ForeignKeys {
			if key.Parent == parent {
				references = append(references, Reference{child, key})
			}
		}
	}
	return references
}

// UniqueIndexOn returns a unique index on just the given columns, in any order, or nil.
func UniqueIndexOn(table *catalog.Relation, columns []int) *catalog.Index {
	for i, index := range table.Indexes {
		if index.Unique && slices.Equal(slices.Sorted(slices.Values(index.Columns)), slices.Sorted(slices.Values(columns))) {
			return &table.Indexes[i]
		}
	}
	return nil
}

// link holds the keys of one foreign key that a statement has put in doubt.
type link struct {
	Reference
	// fromParent is whether the keys left the parent, rather than entered the child.
	fromParent bool
	doubts     map[string]doubt
}

type doubt struct {
	key []types.Value
	// successor is what the parent's key became; nil if its row was deleted.
	successor []types.Value
	// line is where the key first came in bulk input, or 0.
	line int64
}

func newLink(reference Reference, fromParent bool) *link {
	return &link{Reference: reference, fromParent: fromParent, doubts: map[string]doubt{}}
}

func sameKey(a, b *vector.Batch, row int, columns []int) bool {
	return !slices.ContainsFunc(columns, func(c int) bool { return types.Compare(a.Cols[c].Value(row), b.Cols[c].Value(row)) != 0 })
}

// noteChildren notes the keys of child rows that are new, or that differ from old if that is not nil.
func (l *link) noteChildren(old, rows *vector.Batch, lines []int64) {
	var key []types.Value
	var encoded []byte
	for row := range rows.Len {
		if key = keyAt(rows, row, l.Key.Columns, key); key == nil || old != nil && sameKey(old, rows, row, l.Key.Columns) {
			continue
		}
		encoded = appendKey(encoded[:0], key)
		if _, known := l.doubts[string(encoded)]; !known {
			d := doubt{key: slices.Clone(key)}
			if lines != nil {
				d.line = lines[row]
			}
			l.doubts[string(encoded)] = d
		}
	}
}

// noteParents notes the keys of parent rows that changed, or were deleted if updated is nil.
func (l *link) noteParents(old, updated *vector.Batch) {
	for row := range old.Len {
		d := doubt{key: keyAt(old, row, l.Key.ParentColumns, nil)}
		if d.key == nil || updated != nil && sameKey(old, updated, row, l.Key.ParentColumns) {
			continue
		}
		for i := 0; updated != nil && i < len(d.key); i++ {
			d.successor = append(d.successor, updated.Cols[l.Key.ParentColumns[i]].Value(row))
		}
		l.doubts[string(appendKey(nil, d.key))] = d
	}
}

// eachHolder calls visit with those of a child's rows whose keys are among doubts.
func (l *link) eachHolder(snapshot archive.Snapshot, doubts map[string]doubt, visit func(rows *vector.Batch, ids []archive.RowID, held []doubt) error) error {
	var key []types.Value
	var encoded []byte
	return scanRows(snapshot, snapshot.RelationByID(l.Child.ID), func(rows *vector.Batch, ids []archive.RowID) error {
		var chosen []int32
		var chosenIDs []archive.RowID
		var held []doubt
		for row := range rows.Len {
			if key = keyAt(rows, row, l.Key.Columns, key); key == nil {
				continue
			}
			encoded = appendKey(encoded[:0], key)
			if d, found := doubts[string(encoded)]; found {
				chosen, chosenIDs, held = append(chosen, int32(row)), append(chosenIDs, ids[row]), append(held, d)
			}
		}
		if chosen == nil {
			return nil
		}
		return visit(pickRows(rows, chosen), chosenIDs, held)
	})
}

func (r *Runner) enforce(l *link) error {
	if len(l.doubts) == 0 {
		return nil
	}
	if !l.fromParent {
		if err := r.lockParents(l); err != nil {
			return err
		}
	}
	snapshot, style := r.Txn.Snapshot(r.Query.Env.Context), r.Query.Env.Style
	defer snapshot.Release()
	r.Txn.BeforeCommit(func(final archive.Snapshot) error { return l.test(final, style) })
	if l.Key.Deferred && (!l.fromParent || l.Key.OnDelete != 'r' && l.Key.OnUpdate != 'r') {
		return nil
	}
	return l.test(snapshot, style)
}

// inForce reports whether the foreign key still exists, over columns of the same types.
func (l *link) inForce(snapshot archive.Snapshot) bool {
	child := snapshot.RelationByID(l.Child.ID)
	return child != nil &&
		slices.ContainsFunc(child.ForeignKeys, func(k catalog.ForeignKey) bool { return k.ID == l.Key.ID }) &&
		!slices.ContainsFunc(l.Key.Columns, func(c int) bool { return child.Columns[c].Type != l.Child.Columns[c].Type })
}

// holdsKey tests by bytes, as a parent finds its children, whatever the collation of its index.
func holdsKey(row []types.Value, columns []int, key []types.Value) bool {
	return slices.EqualFunc(columns, key, func(column int, v types.Value) bool { return types.Compare(row[column], v) == 0 })
}

func (l *link) test(snapshot archive.Snapshot, style *types.Style) error {
	if !l.inForce(snapshot) {
		return nil
	}
	parent := snapshot.RelationByID(l.Key.Parent)
	if parent == nil || UniqueIndexOn(parent, l.Key.ParentColumns) == nil {
		return sqlerr.New(sqlerr.SerializationFailure, "the key that constraint %q refers to was dropped meanwhile", l.Key.Name)
	}
	absent := map[string]doubt{}
	err := l.findParents(snapshot, parent, func(encoded string, _ archive.RowID, found bool) {
		if !found {
			absent[encoded] = l.doubts[encoded]
		}
	})
	if err != nil || len(absent) == 0 {
		return err
	}
	return l.eachHolder(snapshot, absent, func(_ *vector.Batch, _ []archive.RowID, held []doubt) error {
		return &archive.RowError{Row: held[0].line, Err: l.violation(parent, held[0].key, style)}
	})
}

// findParents looks up each key that is in doubt.
func (l *link) findParents(snapshot archive.Snapshot, parent *catalog.Relation, visit func(encoded string, id archive.RowID, found bool)) error {
	index := UniqueIndexOn(parent, l.Key.ParentColumns)
	ordered := make([]types.Value, len(index.Columns))
	for encoded, d := range l.doubts {
		for i, column := range index.Columns {
			ordered[i] = d.key[slices.Index(l.Key.ParentColumns, column)]
		}
		id, row, err := snapshot.Lookup(parent, index.ID, ordered)
		if err != nil {
			return err
		}
		visit(encoded, id, row != nil && holdsKey(row, index.Columns, ordered))
	}
	return nil
}

func (l *link) violation(parent *catalog.Relation, key []types.Value, style *types.Style) *sqlerr.Error {
	err := sqlerr.New(sqlerr.ForeignKeyViolation, "insert or update on table %q violates foreign key constraint %q", l.Child.Name, l.Key.Name).
		WithDetail("Key %s is not present in table %q.", showKey(l.Child, l.Key.Columns, key, style), parent.Name)
	if l.fromParent {
		err = sqlerr.New(sqlerr.ForeignKeyViolation, "update or delete on table %q violates foreign key constraint %q on table %q", parent.Name, l.Key.Name, l.Child.Name).
			WithDetail("Key %s is still referenced from table %q.", showKey(parent, l.Key.ParentColumns, key, style), l.Child.Name)
	}
	err.Table, err.Constraint = l.Child.Name, l.Key.Name
	return err
}

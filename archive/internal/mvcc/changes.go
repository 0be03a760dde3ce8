package mvcc

import (
	"lacuna/archive"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

func (s *Reader) ChangedSince(before archive.Snapshot, relation *catalog.Relation) bool {
	earlier, err := StateOf(before)
	return err != nil || earlier.Content(relation.ID) != s.Peek(relation)
}

func (s *Reader) ChangesSince(before archive.Snapshot, relation *catalog.Relation, emit func(deleted, inserted *vector.Batch) error) error {
	earlier, err := StateOf(before)
	if err != nil {
		return err
	}
	later, err := s.State()
	if err != nil {
		return err
	}
	old, current := earlier.Content(relation.ID), later.Content(relation.ID)
	if old != nil && (current == nil || old.Def.Registry != current.Def.Registry) {
		if err := EmitChanges(old.Def, old, nil, emit); err != nil {
			return err
		}
		old = nil
	}
	if current == nil {
		return nil
	}
	return EmitChanges(current.Def, old, current, emit)
}

// EmitChanges gives the rows that turn one content into another. Either may be nil.
func EmitChanges(def *Definition, before, after *Content, emit func(deleted, inserted *vector.Batch) error) error {
	columns := def.Relation.ColumnTypes()
	deleted, inserted := vector.NewBatch(columns), vector.NewBatch(columns)
	for diff := range trie.Diff(before.AllParts(), after.AllParts()) {
		if diff.Old.SameVersion(diff.New) || (def.Stream == nil && diff.Key != TableRows) {
			continue
		}
		key, _ := def.Registry.Key(archive.ChannelID(diff.Key))
		err := eachDifference(def.visibleLayout(), diff.Old.Series(), diff.New.Series(), func(removed, added *vector.Batch) error {
			def.appendWhole(deleted, removed, key)
			def.appendWhole(inserted, added, key)
			if deleted.Len+inserted.Len < partRows {
				return nil
			}
			gone, come := deleted, inserted
			deleted, inserted = vector.NewBatch(columns), vector.NewBatch(columns)
			return emit(gone, come)
		})
		if err != nil {
			return err
		}
	}
	if deleted.Len+inserted.Len == 0 {
		return nil
	}
	return emit(deleted, inserted)
}

// appendWhole adds stored rows to dst, which has the relation's columns.
func (d *Definition) appendWhole(dst, rows *vector.Batch, key []types.Value) {
	if rows.Len == 0 {
		return
	}
	for column, place := range d.stored {
		if place < 0 {
			block.AppendRepeated(dst.Cols[column], key[^place], rows.Len)
		} else {
			series.AppendRange(dst.Cols[column], rows.Cols[place], 0, rows.Len)
		}
	}
	dst.Len += rows.Len
}

package mvcc

import (
	"cmp"
	"slices"
	"sync"

	"lacuna/archive"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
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

// changeBuffers spares each commit of a busy stream the growing of buffers.
type changeBuffers struct {
	removed, added, whole vector.Batch
	changes               []archive.ChannelChange
}

var changeBufferPool = sync.Pool{New: func() any { return new(changeBuffers) }}

// changesAtOnce keeps what ChannelsChanged gives at a time in the processor's cache.
const changesAtOnce = 1024

func (s *Reader) ChannelsChanged(before archive.Snapshot, stream *catalog.Relation, emit func([]archive.ChannelChange, *vector.Batch) error) error {
	earlier, err := StateOf(before)
	if err != nil {
		return err
	}
	old, current := earlier.Content(stream.ID), s.Peek(stream)
	if old == nil || current == nil || old.Def.Registry != current.Def.Registry {
		return sqlerr.New(sqlerr.SystemError, "the changes to %q can't be followed, since it was emptied", stream.Name)
	}
	def, b := current.Def, changeBufferPool.Get().(*changeBuffers)
	defer changeBufferPool.Put(b)
	w := series.NewWorker(def.visibleLayout())
	defer w.Release()
	removed, added := series.Reset(&b.removed, w.Layout.Types), series.Reset(&b.added, w.Layout.Types)
	b.changes = b.changes[:0]
	flush := func() error {
		defer func() { added.Reset(); b.changes = b.changes[:0] }()
		return emit(b.changes, def.withKeys(&b.whole, added, b.changes))
	}
	var change archive.ChannelChange
	note := func() error {
		change.To, change.Revised = added.Len, change.Revised || removed.Len > 0 || change.From == added.Len
		if b.changes = append(b.changes, change); removed.Len > 0 {
			removed.Reset()
		}
		if len(b.changes) < changesAtOnce && added.Len < partRows {
			change.From = added.Len
			return nil
		}
		change.From = 0
		return flush()
	}
	for diff := range trie.Diff(old.Parts, current.Parts) {
		if diff.New == nil || diff.Old.SameVersion(diff.New) {
			continue
		}
		was, is := cmp.Or(diff.Old.State(), diff.New.Channel), diff.New.Channel
		change.Channel = archive.Channel{ID: archive.ChannelID(diff.Key), Key: is.Key}
		change.Revised = was != is && !slices.Equal(was.Deletions, is.Deletions)
		if err := w.Diff(diff.Old.Series(), diff.New.Rows, removed, added, note); err != nil {
			return err
		}
		if err := note(); err != nil {
			return err
		}
	}
	if len(b.changes) == 0 {
		return nil
	}
	return flush()
}

// withKeys fills dst with the relation's columns, for the stored rows of some channels.
func (d *Definition) withKeys(dst, rows *vector.Batch, changes []archive.ChannelChange) *vector.Batch {
	series.Reset(dst, d.Relation.ColumnTypes()).Len = rows.Len
	for column, place := range d.stored {
		if place >= 0 {
			series.AppendRange(dst.Cols[column], rows.Cols[place], 0, rows.Len)
			continue
		}
		for i := range changes {
			block.AppendRepeated(dst.Cols[column], changes[i].Channel.Key[^place], changes[i].To-changes[i].From)
		}
	}
	return dst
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

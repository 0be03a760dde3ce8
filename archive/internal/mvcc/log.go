package mvcc

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/vector"
)

// ReplayTable applies changes to rows, and then builds the unique indexes that are new.
func (d *Draft) ReplayTable(had []catalog.Index, sections *block.Input) error {
	def := d.Def
	d.Def = NewDefinition(def.Relation, def.Registry)
	d.Def.Unique = slices.DeleteFunc(d.Def.Unique, func(index catalog.Index) bool {
		return !slices.ContainsFunc(had, func(other catalog.Index) bool { return SameIndex(index, other) })
	})
	for len(sections.Data) > 0 {
		if err := d.Replay(sections.Bytes()); err != nil {
			return err
		}
	}
	d.Def = def
	d.NoteLastRow()
	if err := sections.Err(); err != nil {
		return err
	}
	return d.RebuildIndexes(had)
}

// A log record holds what a group of commits did to one relation, not what it asked for:
// the rows removed and the rows added. So replay depends on no declaration and no clock,
// and can't fail on a conflict. Indexes are not logged, but kept up during replay.

// RecordWriter makes records of the changes to one relation's parts.
type RecordWriter struct {
	Worker *series.Worker
	// emit, if set, takes a record whenever it has grown large.
	emit func(record []byte)

	removed, added         vector.Batch
	encoder                block.Encoder
	encoded, record, parts []byte
}

var recordWriters = sync.Pool{New: func() any { return new(RecordWriter) }}

// sectionRows is about the most rows in a record that is emitted.
const sectionRows = 1 << 16

func NewRecordWriter(def *Definition, emit func(record []byte)) *RecordWriter {
	w := recordWriters.Get().(*RecordWriter)
	w.Worker, w.emit, w.parts = series.NewWorker(&def.Layout), emit, w.parts[:0]
	series.Reset(&w.removed, def.Layout.Types)
	series.Reset(&w.added, def.Layout.Types)
	return w
}

func (w *RecordWriter) Release() {
	w.Worker.Release()
	w.emit = nil
	recordWriters.Put(w)
}

func (w *RecordWriter) Add(id uint32, state []byte, before, after series.Series) error {
	removed, added := w.removed.Len, w.added.Len
	end := func() error {
		w.notePart(id, state, w.removed.Len-removed, w.added.Len-added)
		if w.emit != nil && w.removed.Len+w.added.Len >= sectionRows {
			w.Cut()
		}
		removed, added = w.removed.Len, w.added.Len
		return nil
	}
	var whenLarge func() error
	if w.emit != nil {
		whenLarge = end
	}
	if err := w.Worker.Diff(before, after, &w.removed, &w.added, whenLarge); err != nil {
		return err
	}
	return end()
}

func (w *RecordWriter) notePart(id uint32, state []byte, removed, added int) {
	w.parts = block.AppendCount(block.AppendCount(block.AppendBytes(block.AppendCount(w.parts, int(id)), state), removed), added)
}

// Cut emits what has been added, if anything.
func (w *RecordWriter) Cut() {
	if len(w.parts) > 0 {
		w.emit(w.take())
	}
}

// take returns the record of what has been added, and begins the next.
func (w *RecordWriter) take() []byte {
	defer series.Reset(&w.removed, w.Worker.Layout.Types)
	defer series.Reset(&w.added, w.Worker.Layout.Types)
	return w.encode(&w.removed, &w.added)
}

func (w *RecordWriter) encode(removed, added *vector.Batch) []byte {
	record := w.record[:0]
	for _, rows := range [...]*vector.Batch{removed, added} {
		if record = block.AppendCount(record, rows.Len); rows.Len == 0 {
			record = append(record, 1, 0) // a run of no columns
			continue
		}
		w.encoded = w.encoder.AppendRows(w.encoded[:0], rows, 0, rows.Len)
		record = block.AppendBytes(record, w.encoded)
	}
	w.record, w.parts = append(record, w.parts...), w.parts[:0]
	return slices.Clone(w.record)
}

// Record is a log record, and the slice that it changes.
type Record struct {
	Slice Slice
	Data  []byte
}

// EncodeChanges returns, for each slice that differs, the record that turns before into after.
func EncodeChanges(before, after *Content) (records []Record, err error) {
	var slice Slice
	w := NewRecordWriter(after.Def, nil)
	defer w.Release()
	cut := func() {
		if len(w.parts) > 0 {
			records = append(records, Record{slice, w.take()})
		}
	}
	for diff := range trie.Diff(before.AllParts(), after.Parts) {
		if diff.Old.SameVersion(diff.New) || (after.Def.Stream == nil && diff.Key != TableRows) {
			continue
		}
		if next := after.sliceOf(diff.Key); next != slice {
			cut()
			slice = next
		}
		var state []byte
		if diff.New.Channel != diff.Old.State() {
			state = diff.New.Channel.Encode()
		}
		if err := w.Add(diff.Key, state, diff.Old.Series(), diff.New.Rows); err != nil {
			return nil, err
		}
	}
	cut()
	return records, nil
}

// Append is a change that only adds a few readings to the ends of channels. Its record is made from the rows as they
// are written, since the commit would have to fetch each channel again to find them.
type Append struct {
	Before, After *Content
	Records       [1]Record
}

const maxAppendRows = 256

func (w *streamWrite) newAppend(sorted *vector.Batch, groups []channelGroup) *Append {
	r := &w.records
	for _, group := range groups {
		r.notePart(uint32(group.channel), nil, 0, group.to-group.from)
	}
	return &Append{Records: [1]Record{{Whole, r.encode(&r.removed, sorted)}}}
}

// Replay applies a record.
func (d *Draft) Replay(record []byte) error {
	return d.EachPart(record, func(w *series.Worker, id uint32, state []byte, removed, added series.Rows) (err error) {
		if d.Def.Stream == nil {
			_, err = d.changeRows(removed, added)
			return err
		}
		if len(state) > 0 {
			err = d.RestoreChannel(id, state)
		}
		if p := d.Parts.Get(id); p != nil && err == nil {
			return d.Apply(w, id, removed, added, p.Channel)
		}
		return cmp.Or(err, block.ErrMalformed)
	})
}

// EachPart decodes a record, and gives visit the change to each part.
func (d *Draft) EachPart(record []byte, visit func(w *series.Worker, id uint32, state []byte, removed, added series.Rows) error) error {
	in := block.Input{Data: record}
	removed, err := d.Def.decodeRows(&in)
	if err != nil {
		return err
	}
	added, err := d.Def.decodeRows(&in)
	if err != nil {
		return err
	}
	w := series.NewWorker(&d.Def.Layout)
	defer w.Release()
	gone, come := series.Rows{Batch: removed}, series.Rows{Batch: added}
	for len(in.Data) > 0 && err == nil {
		id, state := uint32(in.Uint()), in.Bytes()
		gone.From, gone.To = gone.To, gone.To+in.Count(removed.Len-gone.To)
		come.From, come.To = come.To, come.To+in.Count(added.Len-come.To)
		err = visit(w, id, state, gone, come)
	}
	return cmp.Or(err, in.Err())
}

func (d *Definition) decodeRows(in *block.Input) (*vector.Batch, error) {
	rows := d.newRows()
	rows.Len = in.Count(math.MaxInt32)
	data := in.Bytes()
	var decoder block.Decoder
	for place, column := range rows.Cols {
		if d.Layout.Dropped[place] {
			block.AppendNulls(column, rows.Len)
		} else if err := decoder.AppendColumn(column, data, place, rows.Len); err != nil {
			return nil, err
		}
	}
	return rows, in.Err()
}

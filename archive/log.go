package archive

import (
	"cmp"
	"math"
	"sync"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/vector"
)

// A log record holds what a group of commits did to one relation, not what it asked for:
// the rows removed and the rows added. So replay depends on no declaration and no clock,
// and can't fail on a conflict. Indexes are not logged, but kept up during replay.

type logBuffers struct {
	removed, added vector.Batch
	encoder        block.Encoder
	encoded        []byte
}

var logBufferPool = sync.Pool{New: func() any { return new(logBuffers) }}

// recordWriter makes records of the changes to one relation's parts.
type recordWriter struct {
	*logBuffers
	worker *series.Worker
	parts  []byte
	emit   func(record []byte)
	// bounded is whether it cuts a record whenever it has grown large.
	bounded bool
}

// sectionRows is about the most rows in a bounded record.
const sectionRows = 1 << 16

func newRecordWriter(def *definition, emit func(record []byte)) *recordWriter {
	w := &recordWriter{logBuffers: logBufferPool.Get().(*logBuffers), worker: series.NewWorker(&def.layout), emit: emit, bounded: true}
	series.Reset(&w.removed, def.layout.Types)
	series.Reset(&w.added, def.layout.Types)
	return w
}

func (w *recordWriter) release() {
	w.worker.Release()
	logBufferPool.Put(w.logBuffers)
}

func (w *recordWriter) add(id uint32, state []byte, before, after series.Series) error {
	removed, added := w.removed.Len, w.added.Len
	end := func() error {
		w.parts = block.AppendBytes(block.AppendCount(w.parts, int(id)), state)
		w.parts = block.AppendCount(block.AppendCount(w.parts, w.removed.Len-removed), w.added.Len-added)
		if w.bounded && w.removed.Len+w.added.Len >= sectionRows {
			w.cut()
		}
		removed, added = w.removed.Len, w.added.Len
		return nil
	}
	var whenLarge func() error
	if w.bounded {
		whenLarge = end
	}
	if err := w.worker.Diff(before, after, &w.removed, &w.added, whenLarge); err != nil {
		return err
	}
	return end()
}

// cut emits what has been added, if anything.
func (w *recordWriter) cut() {
	if w.parts == nil {
		return
	}
	var record []byte
	for _, rows := range []*vector.Batch{&w.removed, &w.added} {
		w.encoded = w.encoder.AppendRows(w.encoded[:0], rows, 0, rows.Len)
		record = block.AppendBytes(block.AppendCount(record, rows.Len), w.encoded)
		series.Reset(rows, w.worker.Layout.Types)
	}
	w.emit(append(record, w.parts...))
	w.parts = nil
}

// encodeChanges returns the record that turns before into after, or nil if they hold the same.
func encodeChanges(before, after *content) (record []byte, err error) {
	w := newRecordWriter(after.def, func(whole []byte) { record = whole })
	defer w.release()
	w.bounded = false
	for diff := range trie.Diff(before.allParts(), after.parts) {
		if diff.Old.sameVersion(diff.New) || (after.def.stream == nil && diff.Key != tableRows) {
			continue
		}
		var state []byte
		if diff.New.channel != diff.Old.state() {
			state = diff.New.channel.encode()
		}
		if err := w.add(diff.Key, state, diff.Old.series(), diff.New.rows); err != nil {
			return nil, err
		}
	}
	w.cut()
	return record, nil
}

// replay applies a record.
func (d *draft) replay(record []byte) error {
	return d.eachPart(record, func(w *series.Worker, id uint32, state []byte, removed, added series.Rows) (err error) {
		if d.def.stream == nil {
			_, err = d.changeRows(removed, added)
			return err
		}
		if len(state) > 0 {
			err = d.restoreChannel(id, state)
		}
		if p := d.parts.Get(id); p != nil && err == nil {
			return d.apply(w, id, removed, added, p.channel)
		}
		return cmp.Or(err, block.ErrMalformed)
	})
}

// eachPart decodes a record, and gives visit the change to each part.
func (d *draft) eachPart(record []byte, visit func(w *series.Worker, id uint32, state []byte, removed, added series.Rows) error) error {
	in := block.Input{Data: record}
	removed, err := d.def.decodeRows(&in)
	if err != nil {
		return err
	}
	added, err := d.def.decodeRows(&in)
	if err != nil {
		return err
	}
	w := series.NewWorker(&d.def.layout)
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

func (d *definition) decodeRows(in *block.Input) (*vector.Batch, error) {
	rows := d.newRows()
	rows.Len = in.Count(math.MaxInt32)
	data := in.Bytes()
	var decoder block.Decoder
	for place, column := range rows.Cols {
		if d.layout.Dropped[place] {
			block.AppendNulls(column, rows.Len)
		} else if err := decoder.AppendColumn(column, data, place, rows.Len); err != nil {
			return nil, err
		}
	}
	return rows, in.Err()
}

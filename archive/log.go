package archive

import (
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

// encodeChanges returns the record that turns before into after, or nil if they hold the same.
func encodeChanges(before, after *content) ([]byte, error) {
	def := after.def
	w := series.NewWorker(&def.layout)
	defer w.Release()
	buffers := logBufferPool.Get().(*logBuffers)
	defer logBufferPool.Put(buffers)
	removed, added := series.Reset(&buffers.removed, def.layout.Types), series.Reset(&buffers.added, def.layout.Types)
	var parts []byte
	for diff := range trie.Diff(before.allParts(), after.parts) {
		if diff.Old.sameVersion(diff.New) || (def.stream == nil && diff.Key != tableRows) {
			continue
		}
		removedBefore, addedBefore := removed.Len, added.Len
		if err := w.Diff(diff.Old.series(), diff.New.rows, removed, added, nil); err != nil {
			return nil, err
		}
		var state []byte
		if diff.New.channel != diff.Old.state() {
			state = diff.New.channel.encode()
		}
		parts = block.AppendBytes(block.AppendCount(parts, int(diff.Key)), state)
		parts = block.AppendCount(block.AppendCount(parts, removed.Len-removedBefore), added.Len-addedBefore)
	}
	if parts == nil {
		return nil, nil
	}
	var record []byte
	for _, rows := range []*vector.Batch{removed, added} {
		buffers.encoded = buffers.encoder.AppendRows(buffers.encoded[:0], rows, 0, rows.Len)
		record = block.AppendBytes(block.AppendCount(record, rows.Len), buffers.encoded)
	}
	return append(record, parts...), nil
}

// replay applies a record.
func (d *draft) replay(record []byte) error {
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
		if d.def.stream == nil {
			_, err = d.changeRows(gone, come)
			continue
		}
		if len(state) > 0 {
			err = d.restoreChannel(id, state)
		}
		if p := d.parts.Get(id); p == nil {
			in.Fail()
		} else if err == nil {
			err = d.apply(w, id, gone, come, p.channel)
		}
	}
	if err != nil {
		return err
	}
	return in.Err()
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

package answer

import (
	"cmp"
	"encoding/binary"
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/heap"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/synopsis"
)

// log remembers each joined row until it expires, so that it can be retracted without the
// tuples that made it. A row that is deleted sooner is logged again with the opposite sign,
// and the two expire together.
//
// Rows gather in a batch, which is then sorted by expiry and packed into a run. An entry is
//
//	uvarint(expiry - previous expiry << 2 | hasNull << 1 | negative), then each column
//
// where an integer is the varint of its difference from the one before, unless the row has a NULL.
type log struct {
	columns []types.Type
	open    *vector.Batch
	entries []entry
	// soonest is the earliest expiry among entries.
	soonest int64
	runs    heap.Heap[*run]
	// expired holds the rows that are being retracted, by sign.
	expired signed
}

type entry struct {
	expires  int64
	row      int32
	negative bool
}

const (
	negativeFlag = 1 << iota
	nullFlag
	flagBits = iota
)

// signed is a batch of rows that were added, and one of rows that were removed.
type signed [2]*vector.Batch

// run is packed entries. Data starts at the columns of the next one, whose header has been read.
type run struct {
	data     []byte
	expires  int64
	flags    uint64
	previous []int64
	ended    bool
	size     int
}

func newSigned(columns []types.Type) signed {
	return signed{vector.NewBatch(columns), vector.NewBatch(columns)}
}

func newLog(columns []types.Type) *log {
	return &log{
		columns: columns, open: vector.NewBatch(columns), soonest: catalog.Forever, expired: newSigned(columns),
		runs: heap.Heap[*run]{Compare: func(a, b *run) int { return cmp.Compare(a.expires, b.expires) }},
	}
}

func (l *log) add(batch *vector.Batch, expires []int64, sign int64) {
	for i, at := range expires {
		l.entries, l.soonest = append(l.entries, entry{at, int32(l.open.Len + i), sign < 0}), min(l.soonest, at)
	}
	if l.open.AppendRange(batch, 0, batch.Len); l.open.Len >= vector.BatchRows {
		l.seal()
	}
}

func (l *log) seal() {
	l.runs.Push(l.pack())
	l.open.Reset()
	l.entries, l.soonest = l.entries[:0], catalog.Forever
}

// pack needs at least one entry.
func (l *log) pack() *run {
	slices.SortFunc(l.entries, func(a, b entry) int { return cmp.Compare(a.expires, b.expires) })
	previous, at := make([]int64, len(l.columns)), l.soonest
	data := make([]byte, 0, 4*len(l.entries)*(len(l.columns)+1))
	for _, e := range l.entries {
		header := uint64(e.expires-at) << flagBits
		if at = e.expires; e.negative {
			header |= negativeFlag
		}
		if slices.ContainsFunc(l.open.Cols, func(v *vector.Vector) bool { return v.IsNull(int(e.row)) }) {
			data = synopsis.AppendRow(binary.AppendUvarint(data, header|nullFlag), l.open, int(e.row))
			continue
		}
		data = binary.AppendUvarint(data, header)
		for c, column := range l.open.Cols {
			if len(column.Ints) > 0 {
				data, previous[c] = binary.AppendVarint(data, column.Ints[e.row]-previous[c]), column.Ints[e.row]
			} else {
				data = types.AppendStored(data, column.Value(int(e.row)))
			}
		}
	}
	clear(previous)
	r := &run{data: slices.Clone(data), expires: l.soonest, previous: previous, size: len(data)}
	r.readHeader()
	return r
}

func (r *run) readHeader() {
	header, n := binary.Uvarint(r.data)
	r.data, r.ended = r.data[n:], n == 0
	r.expires, r.flags = r.expires+int64(header>>flagBits), header%(1<<flagBits)
}

// unpack moves the entries that expire by a time into batches.
func (r *run) unpack(by int64, into signed) (err error) {
	for ; !r.ended && r.expires <= by && err == nil; r.readHeader() {
		if batch := into[r.flags&negativeFlag]; r.flags&nullFlag != 0 {
			r.data, err = readRow(batch, r.data)
		} else {
			err = r.readDifferences(batch)
		}
	}
	return err
}

func (r *run) readDifferences(batch *vector.Batch) error {
	for c, column := range batch.Cols {
		if column.Type.Rep() == types.RepInt {
			difference, n := binary.Varint(r.data)
			r.data, r.previous[c] = r.data[n:], r.previous[c]+difference
			column.Append(types.NewInt(r.previous[c]))
			continue
		}
		value, rest, err := types.ReadStored(column.Type, r.data)
		if err != nil {
			return err
		}
		r.data = rest
		column.Append(value)
	}
	batch.Len++
	return nil
}

// expire gives undo the rows that have expired by now, with the opposite of their signs.
func (l *log) expire(now int64, undo Changes) error {
	if l.soonest <= now {
		l.seal()
	}
	for len(l.runs.Items) > 0 && l.runs.Items[0].expires <= now {
		r := l.runs.Pop()
		if err := r.unpack(now, l.expired); err != nil {
			return err
		}
		if !r.ended {
			l.runs.Push(r)
		}
		for negative, batch := range l.expired {
			if err := flushAt(1, batch, func(b *vector.Batch) error { return undo(b, 2*int64(negative)-1) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// freeze returns the rows that are in the log now, less those that were deleted.
func (l *log) freeze() Rows {
	var runs []run
	for _, r := range l.runs.Items {
		runs = append(runs, *r)
		runs[len(runs)-1].previous = slices.Clone(r.previous)
	}
	if l.open.Len > 0 {
		runs = append(runs, *l.pack())
	}
	each := func(visit func(signed) error) error {
		for _, r := range runs {
			rows := newSigned(l.columns)
			r.previous = slices.Clone(r.previous)
			if err := cmp.Or(r.unpack(catalog.Forever, rows), visit(rows)); err != nil {
				return err
			}
		}
		return nil
	}
	return func(emit func(*vector.Batch) error) error {
		deleted := NewBag(l.columns)
		if err := each(func(rows signed) error { deleted.Add(rows[negativeFlag], 1); return nil }); err != nil {
			return err
		}
		return each(func(rows signed) error { return flushAt(1, without(rows[0], deleted), emit) })
	}
}

func without(batch *vector.Batch, deleted *Bag) *vector.Batch {
	if len(deleted.rows) == 0 {
		return batch
	}
	kept := vector.NewBatch(deleted.columns)
	for row := range batch.Len {
		if !deleted.cancel(batch, row) {
			kept.AppendRange(batch, row, row+1)
		}
	}
	return kept
}

func (l *log) bytes() int64 {
	const runBytes, entryBytes = 96, 16
	total := entryBytes * cap(l.entries)
	for _, r := range l.runs.Items {
		total += runBytes + r.size
	}
	return int64(total) + synopsis.Bytes(l.open)
}

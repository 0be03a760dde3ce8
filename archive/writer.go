package archive

import (
	"context"
	"errors"
	"math/bits"
	"slices"
	"sync"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/vector"
)

// A Writer holds rows back until it has this many, or this many bytes. Rows that come in
// order of time are spread over the channels, and each channel's share should be worth
// compressing.
const (
	writerRows  = 512 << 10
	writerBytes = 24 << 20
)

// Writer inserts in bulk, in bounded memory: use it for COPY and for INSERT ... SELECT.
// It holds rows back, so a *RowError may be about an earlier batch. After an error,
// roll back to a savepoint from before the writer was made.
type Writer struct {
	ctx      context.Context
	txn      RowWriter
	relation *catalog.Relation
	options  WriteOptions
	held     *heldRows
	bytes    int64
	written  int64
	counts   Counts
	// inserting has the tags of the rows that are being inserted, and reject is told of those that are refused.
	inserting            []int64
	reject, rejectTagged func(*RowError)
}

type heldRows struct {
	vector.Batch
	tags []int64
}

// heldRowsPool spares a steady stream of modest loads the growing of buffers.
var heldRowsPool = sync.Pool{New: func() any { return new(heldRows) }}

// NewWriter starts a bulk insertion.
func NewWriter(ctx context.Context, txn RowWriter, relation *catalog.Relation, options WriteOptions) *Writer {
	w := &Writer{ctx: ctx, txn: txn}
	w.rejectTagged = func(e *RowError) { w.reject(w.tagged(e)) }
	w.Reopen(relation, options)
	return w
}

// Reopen starts another insertion in the same transaction, once the last is closed.
func (w *Writer) Reopen(relation *catalog.Relation, options WriteOptions) {
	w.relation, w.options, w.reject, w.held, w.bytes, w.written, w.counts = relation, options, options.Reject, nil, 0, 0, Counts{}
	if options.Reject != nil {
		w.options.Reject = w.rejectTagged
	}
}

func (w *Writer) tagged(e *RowError) *RowError { return &RowError{w.inserting[e.Row], e.Err} }

// WriteLast is Write for a batch that no other follows, which so need not be copied if it is the only one.
func (w *Writer) WriteLast(batch *vector.Batch, tags []int64) error {
	if w.held != nil || tags == nil {
		return w.Write(batch, tags)
	}
	return w.insert(batch, tags)
}

// Write adds a batch. Tags, one a row, are what a RowError reports, such as line
// numbers. With none, rows are numbered from 0 across batches.
func (w *Writer) Write(batch *vector.Batch, tags []int64) error {
	if batch.Len == 0 {
		return nil
	}
	if w.held == nil {
		w.held = heldRowsPool.Get().(*heldRows)
		series.Reset(&w.held.Batch, w.relation.ColumnTypes())
	}
	// Append alone would grow them by quarters, and so copy a large load five times.
	room := 1<<bits.Len(uint(w.held.Len)) + batch.Len
	w.held.tags = slices.Grow(w.held.tags, room-w.held.Len)
	for i, column := range w.held.Cols {
		if column.Reserve(room); i >= len(batch.Cols) || w.relation.Columns[i].Dropped {
			block.AppendNulls(column, batch.Len)
		} else {
			series.AppendRange(column, batch.Cols[i], 0, batch.Len)
		}
	}
	w.held.Len += batch.Len
	if tags != nil {
		w.held.tags = append(w.held.tags, tags[:batch.Len]...)
	}
	for row := w.written; len(w.held.tags) < w.held.Len; row++ {
		w.held.tags = append(w.held.tags, row)
	}
	w.written += int64(batch.Len)
	w.bytes += series.Size(series.Rows{Batch: &w.held.Batch, From: w.held.Len - batch.Len, To: w.held.Len})
	if w.held.Len >= writerRows || w.bytes >= writerBytes {
		return w.flush()
	}
	return nil
}

// Close writes the rows held back.
func (w *Writer) Close() (Counts, error) {
	if w.held == nil {
		return w.counts, nil
	}
	err := w.flush()
	heldRowsPool.Put(w.held)
	w.held = nil
	return w.counts, err
}

func (w *Writer) flush() error {
	err := w.insert(&w.held.Batch, w.held.tags)
	w.held.Reset()
	w.held.tags, w.bytes = w.held.tags[:0], 0
	return err
}

func (w *Writer) insert(batch *vector.Batch, tags []int64) error {
	w.inserting = tags
	counts, err := w.txn.Insert(w.ctx, w.relation, batch, w.options)
	if refusal, ok := errors.AsType[*RowError](err); ok {
		err = w.tagged(refusal)
	}
	w.counts.Stored += counts.Stored
	w.counts.Repeated += counts.Repeated
	w.counts.Ignored += counts.Ignored
	w.counts.Replaced += counts.Replaced
	w.counts.Rejected += counts.Rejected
	return err
}

package archive

import (
	"cmp"
	"slices"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
)

// A Writer holds rows back until it has this many, or this many bytes. Rows that come in
// order of time are spread over the channels, and each channel's share should be worth
// compressing.
const (
	writerRows  = 512 << 10
	writerBytes = 24 << 20
)

// verdicts records what becomes of the rows of one write.
type verdicts struct {
	conflict Conflict
	// tolerant is whether a bad row is rejected alone.
	tolerant bool
	// tags and outcomes are by row. Either may be nil.
	tags     []int64
	outcomes []Outcome
	// counts lacks Stored, which is what the others leave.
	counts  Counts
	rejects []*RowError
	// first is the error of the earliest bad row, if the write is not tolerant.
	first *RowError
}

func (v *verdicts) set(row int, outcome Outcome) {
	if v.outcomes != nil {
		v.outcomes[row] = outcome
	}
	switch outcome {
	case Repeated:
		v.counts.Repeated++
	case Ignored:
		v.counts.Ignored++
	case Replaced:
		v.counts.Replaced++
	case Rejected:
		v.counts.Rejected++
	}
}

// refuse records a bad row. Only the errors that will be reported are built.
func (v *verdicts) refuse(row int, why func() *sqlerr.Error) {
	v.set(row, Rejected)
	tag := int64(row)
	if v.tags != nil {
		tag = v.tags[row]
	}
	if v.tolerant {
		v.rejects = append(v.rejects, &RowError{tag, why()})
	} else if v.first == nil || tag < v.first.Row {
		v.first = &RowError{tag, why()}
	}
}

// Insert adds rows to a table or readings to a stream. An error about one row is a *RowError.
func (t *Txn) Insert(relation *catalog.Relation, batch *vector.Batch, options WriteOptions) (Result, error) {
	outcomes := make([]Outcome, batch.Len)
	counts, err := t.insert(relation, batch, options, &verdicts{outcomes: outcomes})
	if err != nil {
		return Result{}, err
	}
	return Result{counts, outcomes}, nil
}

func (t *Txn) insert(relation *catalog.Relation, batch *vector.Batch, options WriteOptions, v *verdicts) (Counts, error) {
	c, err := t.open(relation)
	if err == nil {
		err = c.mine.def.accepts(batch)
	}
	if err != nil {
		return Counts{}, err
	}
	v.conflict, v.tolerant = options.Conflict, options.Reject != nil
	if batch.Len > 0 {
		d := c.mine.draft()
		if d.def.stream != nil {
			err = t.insertReadings(d, batch, options.Producer, v)
		} else {
			err = d.insertRows(batch, v)
		}
		if err == nil && v.first != nil {
			err = v.first
		}
		if err != nil {
			return Counts{}, err
		}
		// A retry that changed nothing has nothing to commit.
		if d.parts != c.mine.parts {
			c.conflicts, c.adds = c.conflicts|1<<options.Conflict, true
			if err := t.record(relation.ID, c, d); err != nil {
				return Counts{}, err
			}
		}
	}
	if options.Producer != 0 {
		t.renew(options.Producer, lease{written: t.archive.now()})
	}
	slices.SortStableFunc(v.rejects, func(a, b *RowError) int { return cmp.Compare(a.Row, b.Row) })
	for _, reject := range v.rejects {
		options.Reject(reject)
	}
	v.counts.Stored = int64(batch.Len) - v.counts.Repeated - v.counts.Ignored - v.counts.Replaced - v.counts.Rejected
	return v.counts, nil
}

// Writer inserts in bulk, in bounded memory: use it for COPY and for INSERT ... SELECT.
// It holds rows back, so a *RowError may be about an earlier batch. After an error,
// roll back to a savepoint from before the writer was made.
type Writer struct {
	txn      *Txn
	relation *catalog.Relation
	options  WriteOptions
	held     *vector.Batch
	tags     []int64
	bytes    int64
	written  int64
	counts   Counts
}

// NewWriter starts a bulk insertion.
func (t *Txn) NewWriter(relation *catalog.Relation, options WriteOptions) *Writer {
	return &Writer{txn: t, relation: relation, options: options}
}

// Write adds a batch. Tags, one a row, are what a RowError reports, such as line
// numbers. With none, rows are numbered from 0 across batches.
func (w *Writer) Write(batch *vector.Batch, tags []int64) error {
	if batch.Len == 0 {
		return nil
	}
	if w.held == nil {
		w.held = &vector.Batch{}
		for _, column := range w.relation.Columns {
			w.held.Cols = append(w.held.Cols, vector.New(column.Type))
		}
	}
	for i, column := range w.held.Cols {
		if i >= len(batch.Cols) || w.relation.Columns[i].Dropped {
			block.AppendNulls(column, batch.Len)
		} else {
			series.AppendRange(column, batch.Cols[i], 0, batch.Len)
		}
	}
	w.held.Len += batch.Len
	if tags != nil {
		w.tags = append(w.tags, tags[:batch.Len]...)
	}
	for row := w.written; len(w.tags) < w.held.Len; row++ {
		w.tags = append(w.tags, row)
	}
	w.written += int64(batch.Len)
	w.bytes += series.Size(series.Rows{Batch: w.held, From: w.held.Len - batch.Len, To: w.held.Len})
	if w.held.Len >= writerRows || w.bytes >= min(writerBytes, w.txn.archive.options.HeadBytes) {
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
	w.held, w.tags = nil, nil
	return w.counts, err
}

func (w *Writer) flush() error {
	counts, err := w.txn.insert(w.relation, w.held, w.options, &verdicts{tags: w.tags})
	w.held.Reset()
	w.tags, w.bytes = w.tags[:0], 0
	w.counts.Stored += counts.Stored
	w.counts.Repeated += counts.Repeated
	w.counts.Ignored += counts.Ignored
	w.counts.Replaced += counts.Replaced
	w.counts.Rejected += counts.Rejected
	return err
}

// gather returns the listed rows of a view as a new batch. The columns that the view
// lacks are NULL, or 0 if they come before the measures.
func (d *definition) gather(view *vector.Batch, rows []int32) *vector.Batch {
	batch := d.newRows()
	batch.Len = len(rows)
	for place, column := range batch.Cols {
		switch {
		case view.Cols[place] != nil:
			column.AppendRows(view.Cols[place], rows)
			if !slices.Contains(column.Nulls, true) {
				column.Nulls = nil
			}
		case place < d.firstMeasure:
			column.Ints = make([]int64, len(rows))
		default:
			block.AppendNulls(column, len(rows))
		}
	}
	return batch
}

func allRows(n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

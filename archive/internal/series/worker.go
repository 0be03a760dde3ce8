package series

import (
	"slices"
	"sort"
	"sync"

	"lacuna/archive/internal/block"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Worker holds the buffers with which one goroutine reads and changes series of one layout.
type Worker struct {
	Layout *Layout
	// Grown estimates the memory that its changes have added.
	Grown int64
	// Scanned is for its holder, to gather rows in.
	Scanned vector.Batch

	encoder     block.Encoder
	decoder     block.Decoder
	data, notes []byte
	old, merged vector.Batch
	carried     vector.Batch
	found       vector.Batch
	columns     []*decodedColumn
}

// decodedColumn is the values of a column in the span, a run or a tail, that was last read.
type decodedColumn struct {
	values vector.Vector
	run    *Run
	tail   *int64
}

var workers = sync.Pool{New: func() any { return new(Worker) }}

// NewWorker returns a worker, which Release hands back.
func NewWorker(layout *Layout) *Worker {
	w := workers.Get().(*Worker)
	w.Layout, w.Grown = layout, 0
	return w
}

// Release ends the use of the worker and of the rows that it has returned.
func (w *Worker) Release() {
	w.Layout = nil
	for _, decoded := range w.columns {
		decoded.run, decoded.tail = nil, nil
	}
	workers.Put(w)
}

// Reset empties a batch and gives it the types, keeping its memory.
func Reset(batch *vector.Batch, columns []types.Type) *vector.Batch {
	batch.Cols, batch.Len = slices.Grow(batch.Cols[:0], len(columns))[:len(columns)], 0
	for i, t := range columns {
		if batch.Cols[i] == nil {
			batch.Cols[i] = vector.New(t)
		}
		ResetVector(batch.Cols[i], t)
	}
	return batch
}

// ResetVector empties a vector and gives it a type, keeping its memory.
func ResetVector(v *vector.Vector, t types.Type) *vector.Vector {
	v.Type, v.Ints, v.Floats, v.Strings, v.Objects, v.Nulls = t, v.Ints[:0], v.Floats[:0], v.Strings[:0], v.Objects[:0], v.Nulls[:0]
	return v
}

// AppendColumn adds one column of a span to dst.
func (w *Worker) AppendColumn(dst *vector.Vector, s *Series, span, column int) error {
	if w.Layout.Dropped[column] {
		_, _, count := s.Bounds(span)
		block.AppendNulls(dst, count)
		return nil
	}
	if span == len(s.runs) {
		s.tail.appendColumn(dst, column, 0, s.tail.rows())
		return nil
	}
	return w.appendRun(dst, s.runs[span], column)
}

// AppendSpan adds the rows of a span to dst.
func (w *Worker) AppendSpan(dst *vector.Batch, s Series, span int) error {
	for column, values := range dst.Cols {
		if err := w.AppendColumn(values, &s, span, column); err != nil {
			return err
		}
	}
	dst.Len = dst.Cols[0].Len()
	return nil
}

func (s *Series) identify(span int) (*Run, *int64) {
	if span < len(s.runs) {
		return s.runs[span], nil
	}
	return nil, s.tail.end()
}

// Within returns the range of a span's rows whose keys lie in [from, to].
func (w *Worker) Within(s *Series, span int, from, to int64) (int, int, error) {
	first, last, count := s.Bounds(span)
	if from <= first && last <= to {
		return 0, count, nil
	}
	if step := s.evenStep(span); step > 0 {
		upTo := func(key int64) int { return int((min(max(key, first-1), last) - first + step) / step) }
		return upTo(max(from, first) - 1), upTo(to), nil
	}
	keys, err := w.Column(s, span, 0)
	if err != nil {
		return 0, 0, err
	}
	return Below(keys.Ints, from), UpTo(keys.Ints, to), nil
}

// evenStep returns the time from each of a run's readings to the next, if its notes show that to be always the same, or else 0.
func (s *Series) evenStep(span int) int64 {
	if span == len(s.runs) {
		return 0
	}
	run := s.runs[span]
	return block.EvenStep(run.Breaks(), run.Last-run.First, run.Count)
}

// Column returns a column of a span. It is valid until the next call for that column.
func (w *Worker) Column(s *Series, span, column int) (*vector.Vector, error) {
	for len(w.columns) <= column {
		w.columns = append(w.columns, &decodedColumn{})
	}
	decoded := w.columns[column]
	if run, tail := s.identify(span); run != decoded.run || tail != decoded.tail {
		decoded.run, decoded.tail = nil, nil
		if err := w.AppendColumn(ResetVector(&decoded.values, w.Layout.Types[column]), s, span, column); err != nil {
			return nil, err
		}
		decoded.run, decoded.tail = run, tail
	}
	return &decoded.values, nil
}

// AppendPart adds rows [from, to) of a column of a span to dst.
func (w *Worker) AppendPart(dst *vector.Vector, s *Series, span, column, from, to int) error {
	if span == len(s.runs) && !w.Layout.Dropped[column] {
		s.tail.appendColumn(dst, column, from, to)
		return nil
	}
	if _, _, count := s.Bounds(span); to-from == count {
		return w.AppendColumn(dst, s, span, column)
	}
	if column == 0 && len(dst.Nulls) == 0 {
		if step := s.evenStep(span); step > 0 {
			for row := from; row < to; row++ {
				dst.Ints = append(dst.Ints, s.runs[span].First+int64(row)*step)
			}
			return nil
		}
	}
	values, err := w.Column(s, span, column)
	if err == nil {
		AppendRange(dst, values, from, to)
	}
	return err
}

// Find returns the rows with keys in [from, to] of the first span that reaches from.
// They are valid until the worker next reads. Calls in order of key decode each span
// once, and only its keys if none matches.
func (w *Worker) Find(s Series, from, to int64) (Rows, error) {
	span := s.Search(from)
	if span == s.Spans() {
		return Rows{}, nil
	}
	if from == to && s.isPage(span) {
		runs, err := s.runs[span].open()
		if err != nil {
			return Rows{}, err
		}
		at := sort.Search(len(runs), func(i int) bool { return runs[i].Last >= from })
		s, span = Series{runs: []*Run{&runs[at]}}, 0
	}
	first, _, count := s.Bounds(span)
	if first > to {
		return Rows{}, nil
	}
	start, end, err := w.Within(&s, span, from, to)
	if err != nil || start == end {
		return Rows{}, err
	}
	w.found.Cols, w.found.Len = w.found.Cols[:0], count
	for column := range w.Layout.Types {
		values, err := w.Column(&s, span, column)
		if err != nil {
			return Rows{}, err
		}
		w.found.Cols = append(w.found.Cols, values)
	}
	return Rows{&w.found, start, end}, nil
}

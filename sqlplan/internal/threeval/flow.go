package threeval

import (
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
)

// operator returns the relation that run produces.
func operator(columns []plan.Column, run func(sinks []exec.Sink, emit rowSink) error) relation {
	var doubtful rowSink
	return relation{
		sure: &exec.Feed{Output: columns, Run: func(sinks []exec.Sink) error { return run(sinks, doubtful) }},
		open: func(emit rowSink) error {
			doubtful = emit
			return nil
		},
	}
}

// serial returns the relation that run writes, on one goroutine.
func (b *builder) serial(columns []plan.Column, run func(out *writer) error) relation {
	batch := exec.NewBatch(columns)
	return operator(columns, func(sinks []exec.Sink, emit rowSink) error {
		batch.Reset()
		out := &writer{query: b.Query, batch: batch, sink: sinks[0], emit: emit}
		if err := run(out); err != nil {
			return err
		}
		return out.flush()
	})
}

// writer sends each row down the flow that it belongs in.
type writer struct {
	query  *exec.Query
	batch  *vector.Batch
	sink   exec.Sink
	emit   rowSink
	buffer []types.Value
	// waiting lists rows of from that are yet to be copied to batch.
	from    *vector.Batch
	waiting []int32
	// mark, if set, is applied to each row that is given to row.
	mark func(nullsem.Row) nullsem.Row
}

func (w *writer) row(row nullsem.Row) error {
	if w.mark != nil {
		row = w.mark(row)
	}
	if !row.IsSure() || len(row.Blame) > 0 {
		return w.emit(row)
	}
	w.buffer = nullsem.ShownValues(row.Values, w.buffer)
	return w.values(w.buffer)
}

// rowOf writes a row of a batch, less any columns too many. Call settle before the batch changes.
func (w *writer) rowOf(batch *vector.Batch, row int) error {
	if w.from, w.waiting = batch, append(w.waiting, int32(row)); w.batch.Len+len(w.waiting) < vector.BatchRows {
		return nil
	}
	return w.flush()
}

func (w *writer) settle() {
	if len(w.waiting) > 0 {
		w.batch.AppendRows(w.from, w.waiting)
		w.waiting = w.waiting[:0]
	}
}

func (w *writer) values(row []types.Value) error {
	w.settle()
	w.batch.AppendRow(row)
	if w.batch.Len < vector.BatchRows {
		return nil
	}
	return w.flush()
}

// rows passes on sure rows, after those written before.
func (w *writer) rows(batch *vector.Batch) error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.query.Emit(batch, w.sink)
}

func (w *writer) flush() error {
	w.settle()
	if err := w.query.Err(); err != nil || w.batch.Len == 0 {
		return err
	}
	defer w.batch.Reset()
	return w.sink(w.batch)
}

// source is a relation that is ready to run.
type source struct {
	relation
	op exec.Operator
}

func (b *builder) source(rel relation) (source, error) {
	op, err := b.buildSure(rel.sure)
	return source{relation: rel, op: op}, err
}

func (b *builder) sourceOf(node plan.Node) (source, error) {
	rel, err := b.build(node)
	if err != nil {
		return source{}, err
	}
	return b.source(rel)
}

func (s source) run(emit rowSink, sinks ...exec.Sink) error {
	if err := s.open(emit); err != nil {
		return err
	}
	return s.op.Run(sinks)
}

// eachRow gives every row to use, sure or not.
func (s source) eachRow(use rowSink) error {
	return s.run(use, func(batch *vector.Batch) error {
		for i := range batch.Len {
			if err := use(rowAt(batch, i)); err != nil {
				return err
			}
		}
		return nil
	})
}

// stored is a relation's rows in memory.
type stored struct {
	sure     *vector.Batch
	doubtful []nullsem.Row
}

func (s source) collect(memory *exec.Memory) (rows stored, err error) {
	if err = s.open(keepIn(&rows.doubtful, memory)); err == nil {
		rows.sure, err = exec.Collect(s.op, s.sure.Columns(), memory)
	}
	return rows, err
}

// spooled is a relation's rows with the sure ones in a spool, which must be Reset.
type spooled struct {
	sure     *exec.Spool
	doubtful []nullsem.Row
}

func (b *builder) spool(s source, memory *exec.Memory) (rows spooled, err error) {
	rows.sure = b.NewSpool(plan.TypesOf(s.sure.Columns()))
	if err = s.run(keepIn(&rows.doubtful, memory), rows.sure.Add); err == nil {
		err = rows.sure.Finish()
	}
	return rows, err
}

// all returns the sure rows and then the doubtful ones.
func (s stored) all(memory *exec.Memory) ([]nullsem.Row, error) {
	if err := memory.Grow(int64(s.sure.Len) * rowBytes(len(s.sure.Cols))); err != nil {
		return nil, err
	}
	rows := make([]nullsem.Row, 0, s.sure.Len+len(s.doubtful))
	for i := range s.sure.Len {
		rows = append(rows, rowAt(s.sure, i))
	}
	return append(rows, s.doubtful...), nil
}

func keepIn(rows *[]nullsem.Row, memory *exec.Memory) rowSink {
	return func(row nullsem.Row) error {
		*rows = append(doubling(*rows), row)
		return memory.Grow(rowBytes(len(row.Values)))
	}
}

// rowBytes estimates the memory of a doubtful row with one unknown.
func rowBytes(width int) int64 { return 400 + 64*int64(width) }

func rowAt(batch *vector.Batch, i int) nullsem.Row { return nullsem.SureRow(valuesAt(batch, i)) }

func valuesAt(batch *vector.Batch, i int) []nullsem.Value {
	values := make([]nullsem.Value, len(batch.Cols))
	for c, col := range batch.Cols {
		values[c] = nullsem.Exact(col.Value(i))
	}
	return values
}

// eachSlot gives use the row's slots one at a time.
func (b *builder) eachSlot(row nullsem.Row, use rowSink) error {
	for slot := range row.Slots {
		if err := b.state.tick(); err != nil {
			return err
		}
		if err := use(row.Part(slot, slot+1)); err != nil {
			return err
		}
	}
	return nil
}

package exec

import (
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Sink takes batches, from one goroutine at a time. A batch is never empty; it
// is read-only, and valid until the sink returns.
type Sink func(*vector.Batch) error

// Operator produces the rows of a plan node, with that node's columns.
type Operator interface {
	// Run gives every row to one of the sinks, and returns a sink's error
	// unchanged. With one sink the rows come in order, on the caller's
	// goroutine. With more, each may be fed by its own goroutine, and an
	// operator that has no use for that feeds the first alone.
	Run(sinks []Sink) error
}

// OperatorFunc is an Operator that is just its Run.
type OperatorFunc func(sinks []Sink) error

// Run implements Operator.
func (f OperatorFunc) Run(sinks []Sink) error { return f(sinks) }

// Stage turns a batch into any number of batches. It belongs to one worker.
type Stage func(in *vector.Batch, out Sink) error

// Pipe returns an operator that passes input's batches through a stage, and
// keeps its parallelism. Stages are kept from run to run. The first is made at
// once, and each other worker's when it first has rows.
func Pipe(input Operator, newStage func() (Stage, error)) (Operator, error) {
	first, err := newStage()
	if err != nil {
		return nil, err
	}
	stages := []Stage{first}
	return OperatorFunc(func(sinks []Sink) error {
		for len(stages) < len(sinks) {
			stages = append(stages, nil)
		}
		inputs := make([]Sink, len(sinks))
		for worker, sink := range sinks {
			inputs[worker] = func(batch *vector.Batch) (err error) {
				if stages[worker] == nil {
					if stages[worker], err = newStage(); err != nil {
						return err
					}
				}
				return stages[worker](batch, sink)
			}
		}
		return input.Run(inputs)
	}), nil
}

// Collect runs op and returns a copy of its rows, in order, charged to memory.
func Collect(op Operator, columns []plan.Column, memory *Memory) (*vector.Batch, error) {
	rows := NewBatch(columns)
	return rows, op.Run([]Sink{func(batch *vector.Batch) error {
		if err := memory.Grow(BatchBytes(batch)); err != nil {
			return err
		}
		rows.AppendRange(batch, 0, batch.Len)
		return nil
	}})
}

// Emit gives rows to a sink, a batch at a time.
func (q *Query) Emit(rows *vector.Batch, sink Sink) error {
	for from := 0; from < rows.Len; from += vector.BatchRows {
		if err := q.Err(); err != nil {
			return err
		}
		part := rows
		if rows.Len > vector.BatchRows {
			part = rows.Slice(from, min(from+vector.BatchRows, rows.Len))
		}
		if err := sink(part); err != nil {
			return err
		}
	}
	return nil
}

// NewBatch returns an empty batch of the given columns.
func NewBatch(columns []plan.Column) *vector.Batch { return vector.NewBatch(plan.TypesOf(columns)) }

// Gatherer copies chosen rows of batches into memory that it reuses.
type Gatherer struct{ out *vector.Batch }

// Rows returns the listed rows of batch, valid until the next call.
func (g *Gatherer) Rows(batch *vector.Batch, rows []int32) *vector.Batch {
	if g.out == nil {
		g.out = &vector.Batch{Cols: make([]*vector.Vector, len(batch.Cols))}
		for i, v := range batch.Cols {
			g.out.Cols[i] = vector.New(v.Type)
		}
	}
	g.out.Reset()
	g.out.AppendRows(batch, rows)
	return g.out
}

// Pass gives sink the listed rows of batch, which ascend, if there are any. It
// copies nothing if they are the whole batch.
func (g *Gatherer) Pass(batch *vector.Batch, rows []int32, sink Sink) error {
	switch len(rows) {
	case 0:
		return nil
	case batch.Len:
		return sink(batch)
	}
	return sink(g.Rows(batch, rows))
}

// rowWriter turns single rows into batches.
type rowWriter struct {
	query *Query
	batch *vector.Batch
	sink  Sink
}

func (w *rowWriter) write(row []types.Value) error {
	w.batch.AppendRow(row)
	if w.batch.Len < vector.BatchRows {
		return nil
	}
	return w.flush()
}

func (w *rowWriter) flush() error {
	if err := w.query.Err(); err != nil || w.batch.Len == 0 {
		return err
	}
	defer w.batch.Reset()
	return w.sink(w.batch)
}

package engine

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/answer"
	"lacuna/kmon/internal/graph"
	"lacuna/kmon/internal/synopsis"
)

// input is the running state of a graph.Input.
type input struct {
	*graph.Input
	engine *Engine
	id     int
	// from is the oldest time in its RANGE window, and last its ROWS window or nil.
	from int64
	last *lastRows
	// at is the snapshot that its store and trails stand for.
	at archive.Snapshot
	// store is nil for a query's only input, which nothing probes.
	store   *synopsis.Store
	sweepAt int
	joiner  *joiner
	// held lists the edges on which it is the holder, and marks how many of them are monitored.
	held  []*edge
	marks int
	// arrivals counts the tuples admitted, and no those that were found never to contribute.
	arrivals, no int64

	projection *answer.Projection
	inWindow   *vector.Batch
	rows       []int32
}

func (e *Engine) newInput(id int) (in *input, err error) {
	in = &input{Input: e.query.Inputs[id], engine: e, id: id}
	in.inWindow, in.joiner = vector.NewBatch(plan.TypesOf(in.Columns)), e.newJoiner(in)
	in.projection, err = answer.NewProjection(in.Filter, in.Stored, in.Columns, e.options.Scope)
	return in, err
}

func (in *input) reset() {
	if in.at, in.sweepAt = in.engine.at, minSweep; in.Rows > 0 {
		in.last = newLastRows(in.Rows, plan.TypesOf(in.Columns))
	}
	if len(in.Indexes) == 0 {
		return
	}
	indexes := lists.Map(in.Indexes, func(index graph.Index) []int { return index.Columns })
	in.store = synopsis.NewStore(graph.TypesOf(in.Stored), indexes, in.marks)
}

func (in *input) scan(snapshot archive.Snapshot, span synopsis.Span) (archive.Scan, error) {
	return snapshot.Scan(in.Relation, archive.ScanSpec{Columns: in.Source, Channels: snapshot.Channels(in.Relation), From: span.From, To: span.To})
}

func (in *input) read(snapshot archive.Snapshot, span synopsis.Span, emit func(*vector.Batch) error) error {
	scan, err := in.scan(snapshot, span)
	if err != nil {
		return err
	}
	reader := scan.NewCursor()
	for part := 0; part < scan.Parts() && err == nil; part++ {
		if err = in.engine.options.Scope.Env.Context.Err(); err == nil {
			err = reader.Read(part, nil, emit)
		}
	}
	return err
}

// admit returns the stored columns of the rows that are in the window and may join, valid until the next call.
func (in *input) admit(batch *vector.Batch) (*vector.Batch, error) {
	if in.Range > 0 && batch.Len > 0 && slices.Min(batch.Cols[0].Ints) < in.from {
		in.rows = in.rows[:0]
		for row, time := range batch.Cols[0].Ints {
			if time >= in.from {
				in.rows = append(in.rows, int32(row))
			}
		}
		in.inWindow.Reset()
		in.inWindow.AppendRows(batch, in.rows)
		batch = in.inWindow
	}
	tuples, _, err := in.projection.Apply(batch)
	return tuples, err
}

// insert takes rows that the archive gained.
func (in *input) insert(batch *vector.Batch) error {
	if !in.engine.loading {
		in.engine.Tuples += int64(batch.Len)
		in.engine.debt = max(0, in.engine.debt-rereadsPerTuple*int64(batch.Len))
	}
	if err := in.engine.weigh(batch.Len); err != nil {
		return err
	}
	if in.last == nil {
		return in.add(batch)
	}
	entered, left := in.last.slide(batch)
	if err := in.add(entered); err != nil {
		return err
	}
	return in.remove(left)
}

func (in *input) add(batch *vector.Batch) error {
	tuples, err := in.admit(batch)
	if err != nil {
		return err
	}
	if in.no += int64(batch.Len - tuples.Len); tuples.Len == 0 {
		return nil
	}
	if in.store == nil {
		return in.joiner.join(tuples, 0, 1)
	}
	first := in.store.Rows.Len
	in.store.Append(tuples)
	if err := in.joiner.join(in.store.Rows, first, 1); err != nil {
		return err
	}
	return in.monitor(first)
}

func (in *input) remove(batch *vector.Batch) error {
	tuples, err := in.admit(batch)
	if err != nil || tuples.Len == 0 {
		return err
	}
	if in.store != nil {
		in.store.Delete(tuples)
	}
	return in.joiner.join(tuples, 0, -1)
}

package exec

import (
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/physical"
)

// lateralWorker runs a join's right input once for each left row.
type lateralWorker struct {
	kind plan.JoinKind
	// inner has, as outer columns, those at the positions used of the left row.
	inner   *Builder
	used    []int
	right   Operator
	stop    error
	copier  *pairCopier
	padding *vector.Batch
	// out gathers the pairs of many left rows, which often have few each.
	out                 rowWriter
	leftRows, rightRows []int32
}

func (b *Builder) lateralJoin(n *physical.Join) (Operator, error) {
	if n.Kind == plan.FullJoin {
		return nil, sqlerr.Unsupported("FULL JOIN with a LATERAL reference")
	}
	left, err := b.Build(n.Left)
	if err != nil {
		return nil, err
	}
	leftColumns, rightColumns := n.Left.Columns(), n.Right.Columns()
	used := eval.Among(plan.OuterColumns(&plan.Filter{Input: n.Right, Cond: &plan.And{Terms: n.On}}), leftColumns)
	return Pipe(left, func() (_ Stage, err error) {
		w := &lateralWorker{kind: n.Kind, inner: b.Nest(lists.Pick(nil, leftColumns, used)), used: used, stop: NewStop()}
		w.out = rowWriter{query: b.Query, batch: NewBatch(n.Emit)}
		w.padding = NewBatch(rightColumns)
		w.padding.AppendRow(make([]types.Value, len(rightColumns)))
		if w.right, err = w.inner.Build(n.Right); err != nil {
			return nil, err
		}
		if len(n.On) > 0 {
			if w.right, err = w.inner.filter(w.right, rightColumns, plan.AllOf(n.On)); err != nil {
				return nil, err
			}
		}
		w.copier, err = newPairCopier(n.Emit, leftColumns, rightColumns)
		return w.join, err
	})
}

func (w *lateralWorker) join(left *vector.Batch, sink Sink) error {
	w.out.sink = sink
	w.out.batch.Reset()
	for row := range left.Len {
		if err := w.inner.Err(); err != nil {
			return err
		}
		for column, position := range w.used {
			w.inner.Scope.Set(column, left.Cols[position].Value(row))
		}
		matched := false
		err := RunUntil(w.right, w.stop, func(right *vector.Batch) error {
			if matched = true; w.kind == plan.SemiJoin || w.kind == plan.AntiJoin {
				return w.stop
			}
			return w.pair(left, row, right)
		})
		if err == nil && w.kind != plan.InnerJoin && matched == (w.kind == plan.SemiJoin) {
			err = w.pair(left, row, w.padding)
		}
		if err != nil {
			return err
		}
	}
	return w.out.flush()
}

// pair joins one left row to every row of right.
func (w *lateralWorker) pair(left *vector.Batch, row int, right *vector.Batch) error {
	w.leftRows = lists.Sized(w.leftRows, right.Len)
	lists.Fill(w.leftRows, int32(row))
	for len(w.rightRows) < right.Len {
		w.rightRows = append(w.rightRows, int32(len(w.rightRows)))
	}
	w.out.batch.AppendRange(w.copier.copy(left, w.leftRows, right, w.rightRows[:right.Len]), 0, right.Len)
	if w.out.batch.Len < vector.BatchRows {
		return nil
	}
	return w.out.flush()
}

package exec

import (
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// pairCopier copies the columns of pairs of rows.
type pairCopier struct {
	// sources gives each column's position in the left batch or, counting on from its width, the right.
	sources []int
	copies  *vector.Batch
	out     vector.Batch
}

func newPairCopier(columns, left, right []plan.Column) (*pairCopier, error) {
	sources, err := positionsOf(columns, append(left[:len(left):len(left)], right...))
	return &pairCopier{sources: sources, copies: NewBatch(columns)}, err
}

func (c *pairCopier) copy(left *vector.Batch, leftRows []int32, right *vector.Batch, rightRows []int32) *vector.Batch {
	// When each left row has just one match, its columns need no copy.
	whole := len(leftRows) == left.Len
	for i := 0; whole && i < len(leftRows); i++ {
		whole = leftRows[i] == int32(i)
	}
	c.copies.Reset()
	c.out.Cols, c.out.Len = append(c.out.Cols[:0], c.copies.Cols...), len(leftRows)
	for i, source := range c.sources {
		switch {
		case source >= len(left.Cols):
			c.out.Cols[i].AppendRows(right.Cols[source-len(left.Cols)], rightRows)
		case whole:
			c.out.Cols[i] = left.Cols[source]
		default:
			c.out.Cols[i].AppendRows(left.Cols[source], leftRows)
		}
	}
	return &c.out
}

// joinWorker probes the table with one worker's left batches.
type joinWorker struct {
	*hashJoin
	leftKeys       *Programs
	residual       *eval.Program
	tested, joined *pairCopier
	prober         *Prober
	sink           Sink

	batch *vector.Batch
	// matched marks rows of batch, and rightMatched rows of the table.
	matched, rightMatched []bool
	// next is the first row of batch that an outer join has yet to give.
	next                int32
	leftRows, rightRows []int32
	// passes is set if the table has only some of the right rows that a left row may match.
	passes *joinPasses
}

func (j *hashJoin) newWorker() (w *joinWorker, err error) {
	w = &joinWorker{hashJoin: j}
	if w.leftKeys, err = j.b.CompileAll(j.keys.Left, j.leftColumns); err != nil {
		return nil, err
	}
	if len(j.keys.Residual) > 0 {
		columns := append(plan.UsedColumns(j.leftColumns, j.keys.Residual), plan.UsedColumns(j.stored, j.keys.Residual)...)
		if w.residual, err = j.b.Compile(plan.AllOf(j.keys.Residual), columns); err != nil {
			return nil, err
		}
		if w.tested, err = newPairCopier(columns, j.leftColumns, j.stored); err != nil {
			return nil, err
		}
	}
	w.joined, err = newPairCopier(j.node.Emit, j.leftColumns, j.stored)
	return w, err
}

func (w *joinWorker) start(sink Sink) {
	if w.sink = sink; w.prober == nil || w.prober.table != w.table {
		w.prober = w.table.NewProber()
	}
	if w.marksRight() {
		w.rightMatched = lists.Sized(w.rightMatched, int(w.padding))
		clear(w.rightMatched)
	}
}

func (w *joinWorker) probe(batch *vector.Batch) error {
	keys, err := w.leftKeys.Eval(batch)
	if err != nil {
		return err
	}
	if w.batch, w.next = batch, 0; w.passes != nil {
		w.passes.start(batch.Len)
	}
	w.leftRows, w.rightRows = w.leftRows[:0], w.rightRows[:0]
	if (w.swapped == plan.SemiJoin || w.swapped == plan.AntiJoin) && w.residual == nil {
		w.markGroups(keys)
		return nil
	}
	switch w.kind {
	case plan.InnerJoin:
		return w.prober.Probe(keys, nil, w.pairs)
	case plan.LeftJoin, plan.FullJoin:
		if err := w.prober.Probe(keys, nil, w.pairs); err != nil {
			return err
		}
		w.padUpTo(int32(batch.Len))
		return w.flush()
	}
	w.matched = lists.Sized(w.matched, batch.Len)
	if w.testsExistence() {
		for row, group := range w.prober.Groups(keys) {
			w.matched[row] = group >= 0
		}
	} else {
		clear(w.matched)
		if err := w.prober.Probe(keys, w.matched, w.pairs); err != nil {
			return err
		}
	}
	for row, matched := range w.matched {
		if matched && w.passes != nil {
			w.passes.mark(int32(row))
		}
		if semi := w.kind == plan.SemiJoin; w.passes == nil && matched == semi || w.passes != nil && w.passes.settles(int32(row), semi) {
			w.leftRows = append(w.leftRows, int32(row))
		}
	}
	return w.flush()
}

// markGroups marks the table's rows that have one of the keys.
func (w *joinWorker) markGroups(keys *vector.Batch) {
	last := int32(-1)
	for _, group := range w.prober.Groups(keys) {
		if group < 0 || group == last {
			continue
		}
		last = group
		if members := w.table.MembersOf(group); !w.rightMatched[members[0]] {
			for _, row := range members {
				w.rightMatched[row] = true
			}
		}
	}
}

// pairs takes pairs whose keys match.
func (w *joinWorker) pairs(left, right []int32) error {
	if err := w.b.Err(); err != nil {
		return err
	}
	if w.residual != nil {
		passed, err := w.residual.Select(w.tested.copy(w.batch, left, w.table.rows, right))
		if err != nil || len(passed) == 0 {
			return err
		}
		for i, pair := range passed {
			left[i], right[i] = left[pair], right[pair]
		}
		left, right = left[:len(passed)], right[:len(passed)]
	}
	if w.marksRight() {
		for _, row := range right {
			w.rightMatched[row] = true
		}
	}
	if w.swapped == plan.SemiJoin || w.swapped == plan.AntiJoin {
		return nil
	}
	switch w.kind {
	case plan.InnerJoin:
		return w.sink(w.joined.copy(w.batch, left, w.table.rows, right))
	case plan.SemiJoin, plan.AntiJoin:
		for _, row := range left {
			w.matched[row] = true
		}
		return nil
	}
	for i, row := range left {
		if w.padUpTo(row); w.passes != nil {
			w.passes.mark(row)
		}
		w.leftRows, w.rightRows, w.next = append(w.leftRows, row), append(w.rightRows, right[i]), row+1
	}
	return w.flush()
}

// padUpTo pairs the rows before end that have had no match with NULLs.
func (w *joinWorker) padUpTo(end int32) {
	for ; w.next < end; w.next++ {
		if w.passes == nil || w.passes.settles(w.next, false) {
			w.leftRows, w.rightRows = append(w.leftRows, w.next), append(w.rightRows, w.padding)
		}
	}
}

func (w *joinWorker) flush() error {
	if len(w.leftRows) == 0 {
		return nil
	}
	out := w.joined.copy(w.batch, w.leftRows, w.table.rows, w.rightRows)
	w.leftRows, w.rightRows = w.leftRows[:0], w.rightRows[:0]
	return w.sink(out)
}

// emitRight gives the table's rows that some worker matched, or that none did, with NULLs on the left.
func (w *joinWorker) emitRight(workers []*joinWorker, matched bool) error {
	w.batch = NewBatch(w.leftColumns)
	w.batch.AppendRow(make([]types.Value, len(w.leftColumns)))
	w.leftRows, w.rightRows = w.leftRows[:0], w.rightRows[:0]
	for row := range w.padding {
		if row%vector.BatchRows == 0 && w.b.Err() != nil {
			return w.b.Err()
		}
		if slices.ContainsFunc(workers, func(other *joinWorker) bool { return other.rightMatched[row] }) != matched {
			continue
		}
		w.leftRows, w.rightRows = append(w.leftRows, 0), append(w.rightRows, row)
		if len(w.leftRows) == vector.BatchRows {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return w.flush()
}

package exec

import (
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// hashJoin hashes the right input and streams the left past it, keeping the
// left's order. With no equality it is a nested loop.
type hashJoin struct {
	b           *Builder
	node        *plan.Join
	left, right Operator
	keys        JoinKeys
	rightKeys   *Programs
	// leftColumns are the left input's; stored are the right columns that the table keeps.
	leftColumns, stored []plan.Column
	storedAt            []int
	output              []plan.Column
	workers             []*joinWorker

	// The table outlives a run if the join may run again, until owner's version changes.
	owner   *eval.Scope
	version uint64
	table   *JoinTable
	memory  *Memory
	// padding is the table's last row, all NULL, for left rows with no match.
	padding int32
}

// join builds a join that gives only the output columns.
func (b *Builder) join(n *plan.Join, output []plan.Column) (_ Operator, err error) {
	if n.Lateral {
		return b.lateralJoin(n, output)
	}
	rightColumns := n.Right.Columns()
	j := &hashJoin{b: b, node: n, leftColumns: n.Left.Columns(), output: output, memory: b.NewMemory()}
	j.keys = SplitJoin(n.On, j.leftColumns, rightColumns)
	needed := plan.FreeColumns(&plan.And{Terms: j.keys.Residual})
	for _, c := range output {
		needed[c.ID] = c
	}
	j.storedAt = eval.Among(needed, rightColumns)
	j.stored = pick(nil, rightColumns, j.storedAt)
	if b.Scope != b.root {
		j.owner = b.ownerOf(n.Right, j.keys.Right...)
	}
	if j.left, err = j.narrowLeft().Build(n.Left); err != nil {
		return nil, err
	}
	if j.right, err = b.Build(n.Right); err != nil {
		return nil, err
	}
	if j.rightKeys, err = b.CompileAll(j.keys.Right, rightColumns); err != nil {
		return nil, err
	}
	first, err := j.newWorker()
	j.workers = []*joinWorker{first}
	return j, err
}

// testsExistence reports whether it is enough to know that a key is in the table.
func (j *hashJoin) testsExistence() bool {
	return (j.node.Kind == plan.SemiJoin || j.node.Kind == plan.AntiJoin) && len(j.keys.Residual) == 0
}

func (j *hashJoin) buildTable() error {
	j.memory.Release()
	j.table = nil
	table, stop := j.keys.NewJoinTable(TypesOf(j.stored)), NewStop()
	var stored vector.Batch
	err := RunUntil(j.right, stop, func(batch *vector.Batch) error {
		keys, err := j.rightKeys.Eval(batch)
		switch {
		case err != nil:
			return err
		case !j.testsExistence():
			stored.Cols, stored.Len = pick(stored.Cols, batch.Cols, j.storedAt), batch.Len
			table.Add(keys, &stored)
		default:
			if table.groups.Insert(keys); len(keys.Cols) == 0 {
				return stop
			}
		}
		return j.memory.Resize(table.Bytes())
	})
	if err != nil {
		return err
	}
	table.Finish()
	if j.padding = int32(table.rows.Len); j.node.Kind == plan.LeftJoin || j.node.Kind == plan.FullJoin {
		table.rows.AppendRow(make([]types.Value, len(j.stored)))
	}
	j.table, j.version = table, j.owner.Version()
	return nil
}

// Run implements Operator.
func (j *hashJoin) Run(sinks []Sink) error {
	if j.owner == nil {
		defer func() {
			j.table, j.workers = nil, nil
			j.memory.Release()
		}()
	}
	if j.table == nil || j.version != j.owner.Version() {
		if err := j.buildTable(); err != nil {
			return err
		}
	}
	if j.table.groups.Len() == 0 && (j.node.Kind == plan.InnerJoin || j.node.Kind == plan.SemiJoin) {
		return nil
	}
	for len(j.workers) < len(sinks) {
		w, err := j.newWorker()
		if err != nil {
			return err
		}
		j.workers = append(j.workers, w)
	}
	probes := make([]Sink, len(sinks))
	for i, sink := range sinks {
		j.workers[i].start(sink)
		probes[i] = j.workers[i].probe
	}
	if err := j.left.Run(probes); err != nil || j.node.Kind != plan.FullJoin {
		return err
	}
	return j.workers[0].emitUnmatchedRight(j.workers[:len(sinks)])
}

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
}

func (j *hashJoin) newWorker() (w *joinWorker, err error) {
	w = &joinWorker{hashJoin: j}
	if w.leftKeys, err = j.b.CompileAll(j.keys.Left, j.leftColumns); err != nil {
		return nil, err
	}
	if len(j.keys.Residual) > 0 {
		columns := append(usedColumns(j.leftColumns, j.keys.Residual), usedColumns(j.stored, j.keys.Residual)...)
		if w.residual, err = j.b.Compile(allOf(j.keys.Residual), columns); err != nil {
			return nil, err
		}
		if w.tested, err = newPairCopier(columns, j.leftColumns, j.stored); err != nil {
			return nil, err
		}
	}
	w.joined, err = newPairCopier(j.output, j.leftColumns, j.stored)
	return w, err
}

func (w *joinWorker) start(sink Sink) {
	if w.sink = sink; w.prober == nil || w.prober.table != w.table {
		w.prober = w.table.NewProber()
	}
	if w.node.Kind == plan.FullJoin {
		w.rightMatched = make([]bool, w.padding)
	}
}

func (w *joinWorker) probe(batch *vector.Batch) error {
	keys, err := w.leftKeys.Eval(batch)
	if err != nil {
		return err
	}
	w.batch, w.next = batch, 0
	w.leftRows, w.rightRows = w.leftRows[:0], w.rightRows[:0]
	switch w.node.Kind {
	case plan.InnerJoin:
		return w.prober.Probe(keys, nil, w.pairs)
	case plan.LeftJoin, plan.FullJoin:
		if err := w.prober.Probe(keys, nil, w.pairs); err != nil {
			return err
		}
		w.padUpTo(int32(batch.Len))
		return w.flush()
	}
	w.matched = sized(w.matched, batch.Len)
	if w.testsExistence() {
		for row, group := range w.prober.groups(keys) {
			w.matched[row] = group >= 0
		}
	} else {
		clear(w.matched)
		if err := w.prober.Probe(keys, w.matched, w.pairs); err != nil {
			return err
		}
	}
	for row, matched := range w.matched {
		if matched == (w.node.Kind == plan.SemiJoin) {
			w.leftRows = append(w.leftRows, int32(row))
		}
	}
	return w.flush()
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
	switch w.node.Kind {
	case plan.InnerJoin:
		return w.sink(w.joined.copy(w.batch, left, w.table.rows, right))
	case plan.SemiJoin, plan.AntiJoin:
		for _, row := range left {
			w.matched[row] = true
		}
		return nil
	}
	for i, row := range left {
		w.padUpTo(row)
		w.leftRows, w.rightRows, w.next = append(w.leftRows, row), append(w.rightRows, right[i]), row+1
		if w.rightMatched != nil {
			w.rightMatched[right[i]] = true
		}
	}
	return w.flush()
}

// padUpTo pairs the rows before end that have had no match with NULLs.
func (w *joinWorker) padUpTo(end int32) {
	for ; w.next < end; w.next++ {
		w.leftRows, w.rightRows = append(w.leftRows, w.next), append(w.rightRows, w.padding)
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

func (w *joinWorker) emitUnmatchedRight(workers []*joinWorker) error {
	w.batch = NewBatch(w.leftColumns)
	w.batch.AppendRow(make([]types.Value, len(w.leftColumns)))
	w.leftRows, w.rightRows = w.leftRows[:0], w.rightRows[:0]
	for row := range w.padding {
		if slices.ContainsFunc(workers, func(other *joinWorker) bool { return other.rightMatched[row] }) {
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

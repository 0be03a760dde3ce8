package exec

import (
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/physical"
)

// hashJoin puts the build side in a table and streams the probe side past it, keeping the
// probe side's order unless it spills. With no equality it is a nested loop. Here the probe side is called left.
type hashJoin struct {
	b    *Builder
	node *physical.Join
	// If the plan hashes its left input, kind is an inner join and swapped is the plan's kind.
	// The table's rows are then given at the end, by whether they matched.
	kind, swapped plan.JoinKind
	left, right   Operator
	keys          physical.JoinKeys
	rightKeys     *Programs
	// leftColumns are the left input's; stored are the right columns that the table keeps.
	leftColumns, stored []plan.Column
	storedAt            []int
	workers             []*joinWorker

	// The table outlives a run if the join may run again, until owner's version changes.
	owner   *eval.Scope
	version uint64
	built   bool
	table   *JoinTable
	memory  *Memory
	// padding is the table's last row, all NULL, for left rows with no match.
	padding int32
}

func (b *Builder) hashJoin(n *physical.Join) (_ Operator, err error) {
	probe, build, keys := n.Sides()
	j := &hashJoin{b: b, node: n, kind: n.Kind, keys: keys, leftColumns: probe.Columns(), memory: b.NewMemory()}
	if n.HashLeft {
		j.kind, j.swapped = plan.InnerJoin, n.Kind
	}
	rightColumns := build.Columns()
	needed := plan.FreeColumns(&plan.And{Terms: j.keys.Residual})
	for _, c := range n.Emit {
		needed[c.ID] = c
	}
	j.storedAt = eval.Among(needed, rightColumns)
	j.stored = lists.Pick(nil, rightColumns, j.storedAt)
	if b.repeats() && !b.isFiltered(build) {
		j.owner = b.ownerOf(build, j.keys.Right...)
	}
	if j.left, err = j.probeBuilder().Build(probe); err != nil {
		return nil, err
	}
	if j.right, err = b.Build(build); err != nil {
		return nil, err
	}
	if j.rightKeys, err = b.CompileAll(j.keys.Right, rightColumns); err != nil {
		return nil, err
	}
	first, err := j.newWorker()
	j.workers = []*joinWorker{first}
	return j, err
}

// marksRight reports whether the table's rows are given at the end, by whether they matched.
func (j *hashJoin) marksRight() bool {
	return j.kind == plan.FullJoin || j.swapped != plan.InnerJoin
}

// testsExistence reports whether it is enough to know that a key is in the table.
func (j *hashJoin) testsExistence() bool {
	return (j.kind == plan.SemiJoin || j.kind == plan.AntiJoin) && len(j.keys.Residual) == 0
}

// buildRows gives add the keys of the table's rows, and their stored columns.
type buildRows func(add func(keys, stored *vector.Batch) error) error

func (j *hashJoin) readRight(add func(keys, stored *vector.Batch) error) error {
	var stored vector.Batch
	stop := NewStop()
	return RunUntil(j.right, stop, func(batch *vector.Batch) error {
		keys, err := j.rightKeys.Eval(batch)
		if err != nil {
			return err
		}
		if !j.testsExistence() {
			stored.Cols, stored.Len = lists.Pick(stored.Cols, batch.Cols, j.storedAt), batch.Len
		}
		if err := add(keys, &stored); err != nil || !j.testsExistence() || len(keys.Cols) > 0 {
			return err
		}
		return stop
	})
}

// buildTable fills the table, or else returns partitions of the given level that have the rows.
func (j *hashJoin) buildTable(rows buildRows, level int) (parts *Partitions, err error) {
	j.emptyTable()
	err = rows(func(keys, stored *vector.Batch) error {
		if parts != nil {
			return spillBuildRows(parts, keys, stored)
		}
		if fits, err := j.addToTable(keys, stored); fits || err != nil {
			return err
		}
		if j.owner != nil && j.b.gate != nil && j.b.gate.choose(unsliced) {
			return errUnsliced
		}
		parts, err = j.spillTable(level)
		return err
	})
	if err != nil {
		parts.Close()
		return nil, err
	}
	if parts == nil {
		j.finishTable()
	}
	return parts, nil
}

func (j *hashJoin) emptyTable() {
	if j.table == nil || j.table.Bytes() > keptBufferBytes {
		j.table = NewJoinTable(j.keys, plan.TypesOf(j.stored))
	}
	j.table.reset()
	j.memory.Release()
}

func (j *hashJoin) addToTable(keys, stored *vector.Batch) (fits bool, err error) {
	if j.testsExistence() {
		j.table.groups.Insert(keys)
	} else {
		j.table.Add(keys, stored)
	}
	return j.b.Fits(j.memory, withSlack(j.table.Bytes()))
}

func (j *hashJoin) finishTable() {
	j.table.Finish()
	if j.padding = int32(j.table.rows.Len); j.kind == plan.LeftJoin || j.kind == plan.FullJoin {
		j.table.rows.AppendRow(make([]types.Value, len(j.stored)))
	}
}

func (j *hashJoin) dropTable() {
	j.table = nil
	for _, w := range j.workers {
		w.prober = nil
	}
	j.memory.Release()
}

func (j *hashJoin) release() {
	if j.built && j.owner != nil {
		return
	}
	if j.built = false; !j.b.repeats() || j.memory.Held() > keptBufferBytes {
		j.dropTable()
	}
	j.memory.Release()
}

// Run implements Operator.
func (j *hashJoin) Run(sinks []Sink) error {
	defer j.release()
	if !j.built || j.version != j.owner.Version() {
		j.built = false
		parts, err := j.buildTable(j.readRight, 0)
		switch {
		case err != nil:
			return err
		case parts != nil:
			defer parts.Close()
			return j.joinSpilled(parts, j.left, sinks[0])
		}
		j.built, j.version = true, j.owner.Version()
	}
	return j.probeWith(j.left, sinks)
}

// probeWith joins some left rows with the table.
func (j *hashJoin) probeWith(left Operator, sinks []Sink) error {
	if j.table.groups.Len() == 0 && (j.kind == plan.InnerJoin || j.kind == plan.SemiJoin) {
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
	if err := left.Run(probes); err != nil || !j.marksRight() {
		return err
	}
	return j.workers[0].emitRight(j.workers[:len(sinks)], j.swapped == plan.SemiJoin)
}

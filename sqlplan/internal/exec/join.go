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
// probe side's order. With no equality it is a nested loop. Here the probe side is called left.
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

func (j *hashJoin) buildTable() error {
	j.memory.Release()
	if j.table == nil {
		j.table = NewJoinTable(j.keys, plan.TypesOf(j.stored))
	}
	j.table.reset()
	j.built = false
	table, stop := j.table, NewStop()
	var stored vector.Batch
	err := RunUntil(j.right, stop, func(batch *vector.Batch) error {
		keys, err := j.rightKeys.Eval(batch)
		switch {
		case err != nil:
			return err
		case !j.testsExistence():
			stored.Cols, stored.Len = lists.Pick(stored.Cols, batch.Cols, j.storedAt), batch.Len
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
	if j.padding = int32(table.rows.Len); j.kind == plan.LeftJoin || j.kind == plan.FullJoin {
		table.rows.AppendRow(make([]types.Value, len(j.stored)))
	}
	j.built, j.version = true, j.owner.Version()
	return nil
}

func (j *hashJoin) release() {
	if j.built = false; !j.b.repeats() {
		j.table, j.workers = nil, nil
	}
	j.memory.Release()
}

// Run implements Operator.
func (j *hashJoin) Run(sinks []Sink) error {
	if j.owner == nil {
		defer j.release()
	}
	if !j.built || j.version != j.owner.Version() {
		if err := j.buildTable(); err != nil {
			return err
		}
	}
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
	if err := j.left.Run(probes); err != nil || !j.marksRight() {
		return err
	}
	return j.workers[0].emitRight(j.workers[:len(sinks)], j.swapped == plan.SemiJoin)
}

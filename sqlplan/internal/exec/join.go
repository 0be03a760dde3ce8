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
	b    *Builder
	node *plan.Join
	// turned is the kind of the join that was asked for, if node is its sides turned
	// round as an inner join; the table's rows are then given by whether they matched.
	turned      plan.JoinKind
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
	built   bool
	table   *JoinTable
	memory  *Memory
	// padding is the table's last row, all NULL, for left rows with no match.
	padding int32
}

// join builds a join that gives only the output columns.
func (b *Builder) join(n *plan.Join, output []plan.Column) (Operator, error) {
	if n.Lateral {
		return b.lateralJoin(n, output)
	}
	n = distinctChannels(n)
	return b.sliced(output, heldSliceRows, func(b *Builder) (Operator, error) { return b.hashJoin(n, output) }, joinSides(n)...)
}

// joinSides returns the streams, the hashed one first, if the join is on a key column of each.
func joinSides(n *plan.Join) []*slicedSide {
	if !contains(n.Right, isStreamScan) {
		return nil
	}
	keys := SplitJoin(n.On, n.Left.Columns(), n.Right.Columns())
	for i := range keys.Left {
		sides, hashed := []*slicedSide{sideOf(n.Right, keys.Right[i]), sideOf(n.Left, keys.Left[i])}, n.Right
		if hashesLeft(n) {
			sides[0], sides[1], hashed = sides[1], sides[0], n.Left
		}
		if _, small := hashed.(*plan.Aggregate); !small && !slices.Contains(sides, nil) {
			return sides
		}
	}
	return nil
}

func isStreamScan(node plan.Node) bool {
	scan, ok := node.(*plan.Scan)
	return ok && scan.Relation.Stream != nil
}

func (b *Builder) hashJoin(n *plan.Join, output []plan.Column) (_ Operator, err error) {
	j := &hashJoin{b: b, output: output, memory: b.NewMemory()}
	if hashesLeft(n) {
		n, j.turned = &plan.Join{Left: n.Right, Right: n.Left, On: n.On}, n.Kind
	}
	rightColumns := n.Right.Columns()
	j.node, j.leftColumns = n, n.Left.Columns()
	j.keys = SplitJoin(n.On, j.leftColumns, rightColumns)
	needed := plan.FreeColumns(&plan.And{Terms: j.keys.Residual})
	for _, c := range output {
		needed[c.ID] = c
	}
	j.storedAt = eval.Among(needed, rightColumns)
	j.stored = pick(nil, rightColumns, j.storedAt)
	if b.repeats() && !b.hintsReach(n.Right) {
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

// hashesLeft declines for a semi or anti join with no equality, which does better
// by stopping at each left row's first match.
func hashesLeft(n *plan.Join) bool {
	return n.HashLeft && (n.Kind == plan.LeftJoin || len(SplitJoin(n.On, n.Left.Columns(), n.Right.Columns()).Left) > 0)
}

// distinctChannels makes a semi or anti join that asks only for a stream's keys
// read each once, which the summaries of runs can mostly answer.
func distinctChannels(n *plan.Join) *plan.Join {
	scan, lower := StreamBelow(n.Right)
	if scan == nil || n.Kind != plan.SemiJoin && n.Kind != plan.AntiJoin {
		return n
	}
	keys := usedColumns(n.Right.Columns(), n.On)
	if len(keys) == 0 || !isOnKey(scan, lower(&plan.And{Terms: plan.Refs(keys)})) {
		return n
	}
	join := *n
	join.Right = &plan.Aggregate{Input: n.Right, Keys: keys}
	return &join
}

// marksRight reports whether the table's rows are given at the end, by whether they matched.
func (j *hashJoin) marksRight() bool {
	return j.node.Kind == plan.FullJoin || j.turned != plan.InnerJoin
}

// testsExistence reports whether it is enough to know that a key is in the table.
func (j *hashJoin) testsExistence() bool {
	return (j.node.Kind == plan.SemiJoin || j.node.Kind == plan.AntiJoin) && len(j.keys.Residual) == 0
}

func (j *hashJoin) buildTable() error {
	j.memory.Release()
	if j.table == nil {
		j.table = j.keys.NewJoinTable(TypesOf(j.stored))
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
	if err := j.left.Run(probes); err != nil || !j.marksRight() {
		return err
	}
	return j.workers[0].emitRight(j.workers[:len(sinks)], j.turned == plan.SemiJoin)
}

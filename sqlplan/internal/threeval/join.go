package threeval

import (
	"cmp"
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/physical"
)

// maxHashedSlots is the length up to which a gap joined on its time is looked up slot by slot.
const maxHashedSlots = 4096

// maxCutCandidates is how many right rows a longer gap is tried against without being halved.
const maxCutCandidates = 4

// join pairs sure rows with sure rows in batches. Every other pair is judged alone.
//
//	inner  a pair is present if both rows are and the condition is true
//	semi   a left row is present if some pair is
//	anti   a left row is present if no pair is, so it is certain only if none may be
//	left   the inner pairs, and the anti rows padded with NULLs
type join struct {
	*builder
	node        *plan.Join
	left, right source
	keys        physical.JoinKeys
	// on is every condition, over the left columns and then the right.
	on                  *program
	leftKeys, rightKeys *program
	// rowByRow is whether even two sure rows may meet a condition that is in doubt.
	rowByRow bool
	probes   []*sureProbe
	// above is what the join's own rows are wanted for.
	above wants

	// sureRight computes the keys of sure right rows.
	sureRight *exec.Programs

	// The right side, for one run. Besides the table, its sure rows take keyBytes.
	tableMemory              *exec.Memory
	keyBytes                 int64
	table                    *exec.JoinTable
	prober                   *exec.Prober
	sureKeys, oneKey         *vector.Batch
	sureIndex, doubtfulIndex *nullsem.KeyIndex
	doubtful                 []nullsem.Row
	doubtfulKeys             [][]nullsem.Value
	hasStrangers, spilled    bool
}

func (b *builder) join(n *plan.Join) (relation, error) {
	switch {
	case n.Kind == plan.FullJoin && eval.HasVolatile(n):
		return relation{}, refuse("a FULL JOIN over a volatile function")
	case n.Kind == plan.FullJoin:
		return b.build(fullJoinAsUnion(n))
	case n.Lateral:
		return b.lateralJoin(n)
	}
	j := &join{builder: b, node: n, rowByRow: b.anyDoubtful(n.On), above: b.wants, tableMemory: b.NewMemory()}
	left, right := n.Left.Columns(), n.Right.Columns()
	hashable := slices.DeleteFunc(slices.Clone(n.On), func(e plan.Expr) bool { return b.isDoubtful(e) })
	j.keys = physical.SplitJoin(hashable, left, right)
	var err error
	if j.left, err = j.leftSource(); err != nil {
		return relation{}, err
	}
	wanted := b.wants.rightOf(n.Kind)
	if n.OfScalar && !b.state.tested.Judges(n.Right) {
		wanted = wants{}
	}
	matched, err := b.buildWanting(wanted, n.Right)
	if err != nil {
		return relation{}, err
	}
	if j.ignoresRepeats() && matched.upfront {
		// Grouping takes whole runs from their summaries, and leaves a row a channel to hash.
		matched.sure = &plan.Aggregate{Input: matched.sure, Keys: right}
	}
	if j.right, err = b.source(matched); err != nil {
		return relation{}, err
	}
	if j.on, err = b.compileSharing([]plan.Expr{plan.AllOf(n.On)}, slices.Concat(left, right)); err != nil {
		return relation{}, err
	}
	if j.leftKeys, err = b.compileSharing(j.keys.Left, left); err != nil {
		return relation{}, err
	}
	if j.sureRight, err = b.CompileAll(plainExprs(j.keys.Right), right); err != nil {
		return relation{}, err
	}
	j.rightKeys, err = b.compileSharing(j.keys.Right, right)
	return operator(n.Columns(), j.run), err
}

// ignoresRepeats reports whether only the distinct keys of the right side matter.
func (j *join) ignoresRepeats() bool {
	right := j.node.Right.Columns()
	return (j.node.Kind == plan.SemiJoin || j.node.Kind == plan.AntiJoin) && !j.rowByRow && len(j.keys.Residual) == 0 && len(right) > 0 &&
		!slices.ContainsFunc(right, func(c plan.Column) bool { return c.Type.Rep() != types.RepInt && c.Type.Rep() != types.RepString })
}

func fullJoinAsUnion(n *plan.Join) plan.Node {
	var padded []plan.Expr
	for _, column := range n.Left.Columns() {
		padded = append(padded, constant(types.Null, column.Type))
	}
	return &plan.SetOp{Kind: plan.UnionAll, Output: n.Columns(), Inputs: []plan.Node{
		&plan.Join{Kind: plan.LeftJoin, Left: n.Left, Right: n.Right, On: n.On},
		&plan.Project{
			Input:  &plan.Join{Kind: plan.AntiJoin, Left: n.Right, Right: n.Left, On: n.On},
			Output: n.Columns(), Exprs: append(padded, plan.Refs(n.Right.Columns())...),
		},
	}}
}

func (j *join) run(sinks []exec.Sink, emit rowSink) error {
	memory := j.NewMemory()
	defer memory.Release()
	defer j.emptyTable()
	spilled, err := j.loadRight(memory)
	if j.spilled = spilled != nil; j.spilled {
		defer spilled.Reset()
	}
	switch {
	case err != nil:
		return err
	case spilled != nil:
		return j.runSpilled(spilled, sinks[0], emit, memory)
	}
	return j.probe(j.left, sinks, emit)
}

// probe joins some left rows with the table and the doubtful right rows.
func (j *join) probe(left source, sinks []exec.Sink, emit rowSink) error {
	if j.rowByRow {
		out := &writer{query: j.Query, batch: exec.NewBatch(j.node.Columns()), sink: sinks[0], emit: emit}
		if err := left.eachRow(func(row nullsem.Row) error { return j.probeRow(row, out.row) }); err != nil {
			return err
		}
		return out.flush()
	}
	if len(j.doubtful) > 0 {
		sinks = sinks[:1]
	}
	probes := make([]exec.Sink, len(sinks))
	for worker, sink := range sinks {
		if worker == len(j.probes) {
			probe, err := j.newSureProbe()
			if err != nil {
				return err
			}
			j.probes = append(j.probes, probe)
		}
		probes[worker] = j.probes[worker].start(sink, emit)
	}
	return left.run(func(row nullsem.Row) error { return j.probeRow(row, emit) }, probes...)
}

// loadRight puts the sure rows in the table, or returns them if they do not fit there.
func (j *join) loadRight(memory *exec.Memory) (spilled *exec.Spool, err error) {
	j.emptyTable()
	j.doubtful, j.doubtfulKeys = nil, nil
	keep := keepIn(&j.doubtful, memory)
	j.hasStrangers = false
	err = j.right.run(func(row nullsem.Row) error {
		j.hasStrangers = j.hasStrangers || row.IsStranger()
		return j.withKeys(j.rightKeys, row, func(part nullsem.Row, key []nullsem.Value) error {
			j.doubtfulKeys = append(j.doubtfulKeys, key)
			return keep(part)
		})
	}, func(batch *vector.Batch) error {
		if spilled != nil {
			return spilled.Add(batch)
		}
		size, err := j.addSure(batch)
		if err != nil || len(j.keys.Right) == 0 {
			return cmp.Or(err, exec.MustFit(j.tableMemory, size))
		}
		if fits, err := j.Fits(j.tableMemory, size); fits || err != nil {
			return err
		}
		defer j.emptyTable()
		spilled = j.NewSpool(plan.TypesOf(j.node.Right.Columns()))
		return spilled.Spill(j.table.Rows())
	})
	switch j.doubtfulIndex = nullsem.IndexKeys(j.doubtfulKeys); {
	case err != nil:
		return spilled, err
	case spilled != nil:
		return spilled, spilled.Finish()
	}
	return nil, j.finishTable()
}

// withKeys gives use the parts of a row with their keys. Only a long gap's key may be a Series.
func (j *join) withKeys(keys *program, row nullsem.Row, use func(nullsem.Row, []nullsem.Value) error) error {
	return keys.eachComputed(row, func(part nullsem.Row, result computed) error {
		key := result.values
		if result.wider != nil {
			// Its key would find too few rows, so it leaves, and a phantom comes with the wider one.
			if err := j.withKeys(keys, part.AsPhantom(result.unwatched), use); err != nil {
				return err
			}
			part = part.AsFrail(result.unwatched)
		}
		if part.Slots > maxHashedSlots || !slices.ContainsFunc(key, nullsem.Value.Varies) {
			return use(part, key)
		}
		return j.eachSlot(part, func(slot nullsem.Row) error { return keys.each(slot, use) })
	})
}

// probeRow joins one left row with every right row that may match.
func (j *join) probeRow(row nullsem.Row, emit rowSink) error {
	return j.withKeys(j.leftKeys, row, func(part nullsem.Row, key []nullsem.Value) error { return j.probeKey(part, key, emit) })
}

func (j *join) probeKey(row nullsem.Row, key []nullsem.Value, emit rowSink) error {
	if err := j.state.tick(); err != nil {
		return err
	}
	return j.probeAmong(row, key, j.sureMatches(key), j.doubtfulIndex.Find(key), emit)
}

// sureMatches returns the sure right rows that may have a key. Only a key with an unknown needs an index besides the table.
func (j *join) sureMatches(key []nullsem.Value) []int32 {
	if len(key) == 0 || !nullsem.AllExact(key) {
		if j.sureIndex == nil {
			j.sureIndex = nullsem.IndexExact(j.table.Rows().Len, len(key), func(entry int32, key int) types.Value { return j.sureKeys.Cols[key].Value(int(entry)) })
		}
		return j.sureIndex.Find(key)
	}
	if j.prober == nil {
		j.prober, j.oneKey = j.table.NewProber(), vector.NewBatch(exec.TypesOfExprs(j.keys.Left))
	}
	j.oneKey.Reset()
	for k, column := range j.oneKey.Cols {
		column.Append(key[k].Shown())
	}
	j.oneKey.Len = 1
	if group := j.prober.Groups(j.oneKey)[0]; group >= 0 {
		return j.table.MembersOf(group)
	}
	return nil
}

// skipsKnown reports whether a left row is a stranger, and need not meet the right rows of known channels.
func (j *join) skipsKnown(row nullsem.Row) bool {
	return row.IsStranger() && (j.node.Kind == plan.InnerJoin || j.node.Kind == plan.SemiJoin)
}

// probeAmong joins a left row with those of the listed right rows that its key may reach. A long gap
// is halved until few are left, since each cut that one of them makes would be tried against all.
func (j *join) probeAmong(row nullsem.Row, key []nullsem.Value, sure, doubtful []int32, emit rowSink) error {
	for k, v := range key {
		if !v.IsExact() {
			bounds := v.Bounds()
			sure = selected(sure, func(i int32) bool { return bounds.Covers(nullsem.Only(j.sureKeys.Cols[k].Value(int(i)))) })
		}
	}
	if j.skipsKnown(row) {
		sure = selected(sure, func(i int32) bool { return !row.Unwatched.Stranger.Knows(key, valuesAt(j.sureKeys, int(i)), false) })
	}
	right := candidates{j.table.Rows(), sure, j.doubtful, j.overlapping(key, doubtful)}
	if right.len() <= maxCutCandidates || !slices.ContainsFunc(key, nullsem.Value.Varies) {
		return j.pairing().match(row, right, false, emit)
	}
	for _, half := range []nullsem.Row{row.Part(0, row.Slots/2), row.Part(row.Slots/2, row.Slots)} {
		err := j.leftKeys.each(half, func(part nullsem.Row, key []nullsem.Value) error {
			return j.probeAmong(part, key, right.sureRows, right.doubtfulRows, emit)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// overlapping returns those of the listed doubtful right rows whose keys' bounds meet a key's.
// It leaves out the strangers if the key is that of a channel.
func (j *join) overlapping(key []nullsem.Value, doubtful []int32) []int32 {
	if j.hasStrangers {
		final := len(j.keys.Residual) == 0 && !j.rowByRow && (!j.above.strangers || !j.pairing().wantsPairs())
		doubtful = selected(doubtful, func(i int32) bool {
			return !j.doubtful[i].IsStranger() || !j.doubtful[i].Unwatched.Stranger.Knows(j.doubtfulKeys[i], key, final)
		})
	}
	for k := 0; k < len(key) && len(doubtful) > 0; k++ {
		doubtful = selected(doubtful, func(i int32) bool { return key[k].MayEqual(j.doubtfulKeys[i][k]) })
	}
	return doubtful
}

// selected returns the entries that pass a test. It copies the list only if some don't.
func selected(entries []int32, passes func(int32) bool) []int32 {
	first := slices.IndexFunc(entries, func(entry int32) bool { return !passes(entry) })
	if first < 0 {
		return entries
	}
	kept := slices.Clone(entries[:first])
	for _, entry := range entries[first+1:] {
		if passes(entry) {
			kept = append(kept, entry)
		}
	}
	return kept
}

func (j *join) pairing() pairing {
	return pairing{builder: j.builder, kind: j.node.Kind, on: j.on, rightWidth: len(j.right.sure.Columns()), phantoms: j.above.phantoms}
}

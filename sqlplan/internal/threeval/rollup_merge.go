package threeval

import (
	"cmp"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/functions"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/physical"
	"lacuna/sqlplan/internal/rollup"
)

// bucketMerger is the fast path of an aggregate straight over a roll-up, as a physical.BucketMerge allows.
//
// A bucket is regular if every world has it, with values that are finite and either NULL in all or in none.
// Each call rises with its argument, so over regular buckets its bounds are the call of their bounds, which
// the plain accumulators compute. A group that has other buckets too is left to the general aggregate,
// which is given all its regular ones as one row.
type bucketMerger struct {
	*rollupScan
	keys   *exec.Programs
	calls  []mergedCall
	table  *exec.GroupTable
	groups []mergedGroup
	// allMixed is whether any group may have other rows.
	allMixed bool
	memory   *exec.Memory

	gatherer     exec.Gatherer
	regular, ids []int32
	merged       []nullsem.Estimate
}

type mergedCall struct {
	plan.AggregateCall
	outward func(bound types.Value, high bool, terms int64) types.Value
	// at is where its argument's estimate is among the columns that are read.
	at int
	// of has an accumulator for the estimates, the lows and the highs.
	of [3]builtin.Accumulator
	// flags has, by group, those of any of its values.
	flags []int64
}

type mergedGroup struct {
	buckets int64
	mixed   bool
	blame   nullsem.Blame
	// blamed is the group of the roll-up that was added to blame last, for a bucket at since.
	blamed *rollupGroup
	since  int64
}

func (b *builder) mergeBuckets(n *plan.Aggregate, merge physical.BucketMerge) (relation, error) {
	undo := b.want(b.wants.below(n.Input, b.state.tested.Judges(n)))
	s, buckets, err := b.newRollupScan(merge.Scan)
	if undo(); err != nil {
		return relation{}, err
	}
	m := &bucketMerger{rollupScan: s, table: exec.NewGroupTable(plan.TypesOf(n.Keys)), memory: b.NewMemory(), merged: make([]nullsem.Estimate, len(n.Columns()))}
	if m.keys, err = b.CompileAll(merge.Keys, merge.Scan.Output); err != nil {
		return relation{}, err
	}
	s.merger = m
	columns, exprs, general := slices.Clone(n.Keys), slices.Clone(merge.Keys), &plan.Aggregate{Keys: n.Keys}
	for i, call := range n.Calls {
		m.calls = append(m.calls, mergedCall{AggregateCall: call, outward: functions.Of(call.Func).Merges(call), at: s.places[merge.Args[i]]})
		part := b.state.ids.NewColumn("part", call.Output.Type)
		columns, exprs = append(columns, part), append(exprs, plan.CastNumber(merge.Scan.Output[merge.Args[i]].Ref(), part.Type))
		whole := functions.Aggregate(call.Func.Name, part.Ref())
		whole.Output = call.Output
		general.Calls = append(general.Calls, whole)
	}
	if buckets, err = b.project(buckets, columns, exprs); err != nil {
		return relation{}, err
	}
	others, err := b.source(buckets)
	if err != nil {
		return relation{}, err
	}
	general.Input = &built{b.serial(columns, func(out *writer) error {
		if err := others.run(out.emit, out.rows); err != nil {
			return err
		}
		return m.emit(true, nil, out)
	})}
	mixed, err := b.sourceOf(general)
	var printer *labelling
	if n == b.state.Printed {
		printer = b.state.printer
	}
	return b.serial(n.Columns(), func(out *writer) error {
		m.reset(len(n.Keys) == 0)
		if err := mixed.run(out.emit, out.rows); err != nil {
			return err
		}
		return m.emit(false, printer, out)
	}), err
}

func (m *bucketMerger) reset(allMixed bool) {
	m.table.Reset()
	m.memory.Release()
	m.groups, m.allMixed = m.groups[:0], allMixed
	for i := range m.calls {
		call := &m.calls[i]
		for part := range call.of {
			call.of[part] = call.Func.NewAccumulator(&builtin.Call{Resolved: call.Func, Env: m.builder.Env})
		}
		call.flags = call.flags[:0]
	}
}

// take merges a batch's regular buckets, and writes the others. Own has the scan's columns.
func (m *bucketMerger) take(batch, own *vector.Batch, out *writer) error {
	states := batch.Cols[m.State()].Ints
	m.regular = m.regular[:0]
	for i, state := range states {
		if state&rollup.Possible != 0 {
			m.regular = append(m.regular, int32(i))
		}
	}
	keys, err := m.keys.EvalRows(own, m.regular)
	if err != nil {
		return err
	}
	ids := m.table.Insert(keys)
	if err := m.grow(); err != nil {
		return err
	}
	rows := m.regular
	m.regular, m.ids = m.regular[:0], m.ids[:0]
	for at, i := range rows {
		g := &m.groups[ids[at]]
		if (m.marked || !isSure(states[i])) && !m.note(batch, int(i), ids[at]) {
			if g.mixed = true; err == nil {
				err = out.row(m.bucketAt(batch, int(i)))
			}
			continue
		}
		g.buckets++
		m.regular, m.ids = append(m.regular, i), append(m.ids, ids[at])
	}
	if len(m.regular) < batch.Len {
		batch = m.gatherer.Rows(batch, m.regular)
	}
	for i := range m.calls {
		for part, accumulator := range m.calls[i].of {
			err = cmp.Or(err, accumulator.Add(m.ids, batch.Cols[m.calls[i].at+part:][:1]))
		}
	}
	return err
}

func (m *bucketMerger) grow() error {
	count := m.table.Len()
	for i := range m.calls {
		call := &m.calls[i]
		for _, accumulator := range call.of {
			accumulator.Grow(count)
		}
		call.flags = append(call.flags, make([]int64, count-len(call.flags))...)
	}
	m.groups = append(m.groups, make([]mergedGroup, count-len(m.groups))...)
	return m.memory.Resize(m.table.Bytes() + int64(count)*int64(96+96*len(m.calls)))
}

// note reports whether a bucket that is not simply exact is regular, and if so adds its doubt to a group.
func (m *bucketMerger) note(batch *vector.Batch, i int, id int32) bool {
	var all int64
	for c := range m.calls {
		all |= batch.Cols[m.calls[c].at+rollup.Flags-rollup.Estimate].Ints[i]
	}
	start := batch.Cols[m.Time()].Ints[i]
	if all&functions.Irregular != 0 || batch.Cols[m.State()].Ints[i]&rollup.Perhaps != 0 ||
		m.marked && slices.ContainsFunc(m.groupAt(batch, i).unwatched, func(b unwatchedBuckets) bool { return b.holds(start) }) {
		return false
	}
	if all == 0 {
		return true
	}
	for c := range m.calls {
		m.calls[c].flags[id] |= batch.Cols[m.calls[c].at+rollup.Flags-rollup.Estimate].Ints[i]
	}
	if g := &m.groups[id]; m.state.WantsStats {
		if from := m.groupAt(batch, i); from != g.blamed || start < g.since {
			g.blame, g.blamed, g.since = g.blame.Union(from.channel.Blame(start)), from, start
		}
	}
	return true
}

// emit writes a row for the regular buckets of each group that is mixed, or of each that is not.
func (m *bucketMerger) emit(mixed bool, printer *labelling, out *writer) error {
	keys := m.table.Keys().Cols
	for id := range m.groups {
		g := &m.groups[id]
		if g.buckets == 0 || mixed != (g.mixed || m.allMixed) {
			continue
		}
		for k, column := range keys {
			m.merged[k] = nullsem.Estimate{Shown: column.Value(id), Exact: true}
		}
		for c := range m.calls {
			if err := m.calls[c].result(id, g.buckets, &m.merged[len(keys)+c]); err != nil {
				return err
			}
		}
		if err := cmp.Or(m.state.tick(), m.write(g.blame, printer, out)); err != nil {
			return err
		}
	}
	return nil
}

func (m *bucketMerger) write(blame nullsem.Blame, printer *labelling, out *writer) error {
	if printer != nil {
		if taken, err := printer.printGroup(m.merged, blame); taken || err != nil {
			return err
		}
	}
	row := nullsem.SureRow(make([]nullsem.Value, len(m.merged)))
	for i := range m.merged {
		row.Values[i] = m.merged[i].Value()
	}
	if !nullsem.AllExact(row.Values) {
		row.Blame = blame
	}
	return out.row(row)
}

func (c *mergedCall) result(id int, buckets int64, result *nullsem.Estimate) error {
	var parts [3]types.Value
	for part, accumulator := range c.of {
		var err error
		if parts[part], err = accumulator.Result(id); err != nil {
			return err
		}
		if c.flags[id] == 0 {
			*result = nullsem.Estimate{Shown: parts[0], Exact: true}
			return nil
		}
	}
	// A value with no bound on one side leaves the result with none, unless more values only move it the other way.
	low, high := parts[1], parts[2]
	if low.IsNull() || c.flags[id]&functions.NoLow != 0 && c.Func.WithRows != builtin.Rises {
		low = types.Null
	} else {
		low = c.outward(low, false, buckets)
	}
	if high.IsNull() || c.flags[id]&functions.NoHigh != 0 && c.Func.WithRows != builtin.Falls {
		high = types.Null
	} else {
		high = c.outward(high, true, buckets)
	}
	result.Set(parts[0], low, high)
	return nil
}

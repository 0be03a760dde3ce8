package exec

import (
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/spill"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// keyTable numbers keys until they no longer fit. After that, the rows with other keys must be spilled.
type keyTable struct {
	b      *Builder
	groups *GroupTable
	memory *Memory
	full   bool
	absent []int32
}

func (b *Builder) newKeyTable(keys []types.Type) *keyTable {
	return &keyTable{b: b, groups: NewGroupTable(keys), memory: b.NewMemory()}
}

// insert returns the group of each row of keys. A row of batch that it has no room for goes to rest, and has -1.
func (t *keyTable) insert(keys, batch *vector.Batch, rest *Partitions) ([]int32, error) {
	if t.full {
		return t.find(keys, batch, rest)
	}
	groups := t.groups.Insert(keys)
	fits, err := t.b.Fits(t.memory, withSlack(t.groups.Bytes()+wordBytes*int64(t.groups.Len())))
	t.full = !fits
	return groups, err
}

// find is insert that adds nothing. If the table is not full, it has every key, and nothing goes to rest.
func (t *keyTable) find(keys, batch *vector.Batch, rest *Partitions) ([]int32, error) {
	groups := t.groups.Find(keys)
	t.absent = t.absent[:0]
	for row := 0; t.full && row < len(groups); row++ {
		if groups[row] < 0 {
			t.absent = append(t.absent, int32(row))
		}
	}
	return groups, rest.addRows(keys, batch, t.absent)
}

func (t *keyTable) release() {
	t.groups = nil
	t.memory.Release()
}

// firstSeen passes on the first row of each group, as a table numbers them.
type firstSeen struct {
	next     int32
	fresh    []int32
	gatherer Gatherer
}

func (f *firstSeen) pass(batch *vector.Batch, groups []int32, out Sink) error {
	f.fresh = f.fresh[:0]
	for row, group := range groups {
		if group == f.next {
			f.fresh = append(f.fresh, int32(row))
			f.next++
		}
	}
	return f.gatherer.Pass(batch, f.fresh, out)
}

// distinctOn keeps the order of its input. It numbers the rows, so that those that spill can be put back in it.
func (b *Builder) distinctOn(n *plan.DistinctOn) (Operator, error) {
	positions, err := positionsOf(n.Keys, n.Columns())
	if err != nil {
		return nil, err
	}
	width := len(n.Columns())
	d := &distinctOn{b: b, columns: append(plan.TypesOf(n.Columns()), types.Int8), positions: positions}
	input, err := b.Build(n.Input)
	return OperatorFunc(func(sinks []Sink) error {
		late := b.newExternalSort(d.columns, []orderKey{{position: width}})
		defer late.reset()
		out := func(batch *vector.Batch) error {
			return sinks[0](&vector.Batch{Cols: batch.Cols[:width], Len: batch.Len})
		}
		if err := d.firsts(numbered(input), 0, out, late.add); err != nil || late.isEmpty() {
			return err
		}
		return late.each(out)
	}), err
}

// numbered appends a column that counts the rows.
func numbered(input Operator) Operator {
	return OperatorFunc(func(sinks []Sink) error {
		var out vector.Batch
		numbers, next := vector.New(types.Int8), int64(0)
		return input.Run([]Sink{func(batch *vector.Batch) error {
			numbers.Resize(batch.Len)
			for i := range numbers.Ints {
				numbers.Ints[i], next = next, next+1
			}
			out.Cols, out.Len = append(append(out.Cols[:0], batch.Cols...), numbers), batch.Len
			return sinks[0](&out)
		}})
	})
}

type distinctOn struct {
	b         *Builder
	columns   []types.Type
	positions []int
}

// firsts gives out the first row for each key, in order, and then late those that were spilled, in none.
func (d *distinctOn) firsts(input Operator, level int, out, late Sink) error {
	table, rest := d.b.newKeyTable(lists.Pick(nil, d.columns, d.positions)), d.b.NewPartitions(d.columns, level)
	defer rest.Close()
	var keys vector.Batch
	var seen firstSeen
	err := input.Run([]Sink{func(batch *vector.Batch) error {
		keys.Cols, keys.Len = lists.Pick(keys.Cols, batch.Cols, d.positions), batch.Len
		groups, err := table.insert(&keys, batch, rest)
		if err != nil {
			return err
		}
		return seen.pass(batch, groups, out)
	}})
	if table.release(); err != nil || !rest.isUsed() {
		return err
	}
	return EachPartition([]*Partitions{rest}, func(tapes []*spill.Tape) error { return d.firsts(Replay(tapes[0]), level+1, late, late) })
}

func (b *Builder) setOp(n *plan.SetOp) (Operator, error) {
	inputs, err := lists.TryMap(n.Inputs, b.Build)
	if err != nil {
		return nil, err
	}
	return OperatorFunc(func(sinks []Sink) error {
		if n.Kind != plan.UnionAll {
			return b.compareBags(n, inputs[0], inputs[1], 0, sinks[0])
		}
		for _, input := range inputs {
			if err := input.Run(sinks); err != nil {
				return err
			}
		}
		return nil
	}), nil
}

// compareBags counts the right rows, and then streams the left ones against the counts.
func (b *Builder) compareBags(n *plan.SetOp, left, right Operator, level int, out Sink) error {
	columns := plan.TypesOf(n.Output)
	lefts, rights := b.NewPartitions(columns, level), b.NewPartitions(columns, level)
	defer lefts.Close()
	defer rights.Close()
	if err := b.compareWhatFits(n, left, right, lefts, rights, out); err != nil || !lefts.isUsed() {
		return err
	}
	return EachPartition([]*Partitions{lefts, rights}, func(tapes []*spill.Tape) error {
		if tapes[0].Rows() == 0 {
			return nil
		}
		return b.compareBags(n, Replay(tapes[0]), Replay(tapes[1]), level+1, out)
	})
}

func (b *Builder) compareWhatFits(n *plan.SetOp, left, right Operator, lefts, rights *Partitions, out Sink) error {
	var (
		table    = b.newKeyTable(plan.TypesOf(n.Output))
		counts   []int
		kept     []int32
		gatherer Gatherer
	)
	defer table.release()
	insert := func(batch *vector.Batch, rest *Partitions) ([]int32, error) {
		groups, err := table.insert(batch, batch, rest)
		counts = append(counts, make([]int, table.groups.Len()-len(counts))...)
		return groups, err
	}
	err := right.Run([]Sink{func(batch *vector.Batch) error {
		groups, err := insert(batch, rights)
		for _, group := range groups {
			if group >= 0 {
				counts[group]++
			}
		}
		return err
	}})
	if err != nil {
		return err
	}
	return left.Run([]Sink{func(batch *vector.Batch) (err error) {
		var groups []int32
		if n.Kind == plan.Except {
			groups, err = insert(batch, lefts)
		} else {
			groups, err = table.find(batch, batch, lefts)
		}
		if err != nil {
			return err
		}
		kept = kept[:0]
		for row, group := range groups {
			if group < 0 && table.full {
				continue
			}
			matched := group >= 0 && counts[group] > 0
			if matched == (n.Kind == plan.Intersect || n.Kind == plan.IntersectAll) {
				kept = append(kept, int32(row))
			}
			switch {
			case n.Kind == plan.Except:
				counts[group] = 1
			case matched && n.Kind == plan.Intersect:
				counts[group] = 0
			case matched:
				counts[group]--
			}
		}
		return gatherer.Pass(batch, kept, out)
	}})
}

// recursive streams each round as it is made, so an endless recursion stops under a LIMIT.
func (b *Builder) recursive(n *plan.Recursive) (Operator, error) {
	start, err := b.Build(n.Start)
	if err != nil {
		return nil, err
	}
	// The step has a scope of its own, whose version changes with each round.
	inner, last := b.Nest(make([]plan.Column, 1)), NewBatch(n.Output)
	inner.rounds = map[*plan.Share]*vector.Batch{n.Share: last}
	for share, round := range b.rounds {
		inner.rounds[share] = round
	}
	step, err := inner.Build(n.Step)
	return OperatorFunc(func(sinks []Sink) error {
		next, memory, seenMemory := NewBatch(n.Output), b.NewMemory(), b.NewMemory()
		defer seenMemory.Release()
		defer memory.Release()
		keep := func(batch *vector.Batch) error {
			if err := memory.Grow(BatchBytes(batch)); err != nil {
				return err
			}
			next.AppendRange(batch, 0, batch.Len)
			return sinks[0](batch)
		}
		round := []Sink{keep}
		if n.Distinct {
			table, seen := NewGroupTable(plan.TypesOf(n.Output)), new(firstSeen)
			round[0] = func(batch *vector.Batch) error {
				groups := table.Insert(batch)
				if err := seenMemory.Resize(table.Bytes()); err != nil {
					return err
				}
				return seen.pass(batch, groups, keep)
			}
		}
		for op := start; ; op = step {
			if err := op.Run(round); err != nil || next.Len == 0 {
				return err
			}
			*last, *next = *next, *last
			next.Reset()
			inner.Scope.Set(0, types.Null)
			if err := memory.Resize(BatchBytes(last)); err != nil {
				return err
			}
		}
	}), err
}

func (b *Builder) workTable(n *plan.WorkTable) (Operator, error) {
	round := b.rounds[n.Share]
	if round == nil {
		return nil, sqlerr.New(sqlerr.InvalidRecursion, "recursive reference to query %q must not appear within a subquery", n.Share.Name)
	}
	return OperatorFunc(func(sinks []Sink) error { return b.Emit(round, sinks[0]) }), nil
}

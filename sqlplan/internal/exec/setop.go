package exec

import (
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// firstSeen passes on the first row for each value of some columns.
type firstSeen struct {
	groups    *GroupTable
	positions []int
	keys      vector.Batch
	fresh     []int32
	gatherer  Gatherer
	memory    *Memory
}

func (b *Builder) newFirstSeen(keys, columns []plan.Column) (*firstSeen, error) {
	positions, err := positionsOf(keys, columns)
	return &firstSeen{groups: NewGroupTable(plan.TypesOf(keys)), positions: positions, memory: b.NewMemory()}, err
}

func (f *firstSeen) pass(batch *vector.Batch, out Sink) error {
	f.keys.Cols, f.keys.Len = lists.Pick(f.keys.Cols, batch.Cols, f.positions), batch.Len
	next := int32(f.groups.Len())
	f.fresh = f.fresh[:0]
	for row, group := range f.groups.Insert(&f.keys) {
		if group == next {
			f.fresh = append(f.fresh, int32(row))
			next++
		}
	}
	if err := f.memory.Resize(f.groups.Bytes()); err != nil {
		return err
	}
	return f.gatherer.Pass(batch, f.fresh, out)
}

func (b *Builder) distinctOn(n *plan.DistinctOn) (Operator, error) {
	input, err := b.Build(n.Input)
	return OperatorFunc(func(sinks []Sink) error {
		seen, err := b.newFirstSeen(n.Keys, n.Columns())
		if err != nil {
			return err
		}
		defer seen.memory.Release()
		return input.Run([]Sink{func(batch *vector.Batch) error { return seen.pass(batch, sinks[0]) }})
	}), err
}

func (b *Builder) setOp(n *plan.SetOp) (Operator, error) {
	inputs, err := lists.TryMap(n.Inputs, b.Build)
	if err != nil {
		return nil, err
	}
	return OperatorFunc(func(sinks []Sink) error {
		if n.Kind != plan.UnionAll {
			return b.compareBags(n, inputs[0], inputs[1], sinks[0])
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
func (b *Builder) compareBags(n *plan.SetOp, left, right Operator, out Sink) error {
	var (
		table    = NewGroupTable(plan.TypesOf(n.Output))
		memory   = b.NewMemory()
		counts   []int
		kept     []int32
		gatherer Gatherer
	)
	defer memory.Release()
	insert := func(batch *vector.Batch) ([]int32, error) {
		groups := table.Insert(batch)
		counts = append(counts, make([]int, table.Len()-len(counts))...)
		return groups, memory.Resize(table.Bytes() + wordBytes*int64(len(counts)))
	}
	err := right.Run([]Sink{func(batch *vector.Batch) error {
		groups, err := insert(batch)
		for _, group := range groups {
			counts[group]++
		}
		return err
	}})
	if err != nil {
		return err
	}
	return left.Run([]Sink{func(batch *vector.Batch) (err error) {
		var groups []int32
		if n.Kind != plan.Except {
			groups = table.Find(batch)
		} else if groups, err = insert(batch); err != nil {
			return err
		}
		kept = kept[:0]
		for row, group := range groups {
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
		seen, err := b.newFirstSeen(n.Output, n.Output)
		if err != nil {
			return err
		}
		next, memory := NewBatch(n.Output), b.NewMemory()
		defer seen.memory.Release()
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
			round[0] = func(batch *vector.Batch) error { return seen.pass(batch, keep) }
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

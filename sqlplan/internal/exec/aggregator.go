package exec

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
)

// Aggregator groups rows and computes aggregates. It belongs to one worker.
// Add batches, Merge the other workers', Emit the results, and Reset.
type Aggregator struct {
	b         *Builder
	groups    *GroupTable
	positions []int
	keys      vector.Batch
	// Each of the calls is either in direct, and takes rows as they come, or in held.
	calls, direct, held []*aggregateState
	spilled             *spilledGroups
	memory              *Memory
	// groupBytes is what the calls' states take for each group, and kept the arguments that they hold on to.
	groupBytes, kept int64
}

// aggregateState is one aggregate for all groups.
type aggregateState struct {
	call *plan.AggregateCall
	// accumulator has the groups from first on. With held rows, it is made only when they are fed.
	accumulator builtin.Accumulator
	first       int
	held        *heldRows
	filter      *eval.Program
	// inputs computes the arguments, and then the sort keys.
	inputs   *Programs
	filtered []int32
}

// newAggregator returns an aggregator for batches of the input columns. With no
// keys it has one group from the start.
func (b *Builder) newAggregator(input, keys []plan.Column, calls []plan.AggregateCall, spilled *spilledGroups) (*Aggregator, error) {
	positions, err := positionsOf(keys, input)
	if err != nil {
		return nil, err
	}
	a := &Aggregator{b: b, groups: NewGroupTable(plan.TypesOf(keys)), positions: positions, keys: *NewBatch(keys), spilled: spilled, memory: b.NewMemory()}
	for i := range calls {
		s := &aggregateState{call: &calls[i]}
		if s.call.Func.NewAccumulator == nil {
			return nil, sqlerr.New(sqlerr.FeatureNotSupported, "function %s is allowed only in a history query", s.call.Func.Name)
		}
		if s.inputs, err = b.CompileAll(s.call.Inputs(), input); err != nil {
			return nil, err
		}
		if s.call.Filter != nil {
			if s.filter, err = b.Compile(s.call.Filter, input); err != nil {
				return nil, err
			}
		}
		if a.calls = append(a.calls, s); s.call.Distinct || len(s.call.OrderBy) > 0 {
			s.held, a.held = b.newHeldRows(s.call, len(keys) > 0), append(a.held, s)
		} else {
			a.direct = append(a.direct, s)
		}
	}
	a.Reset()
	return a, nil
}

// Reset forgets every row in memory.
func (a *Aggregator) Reset() {
	large := a.groups.Bytes()+a.groupBytes*int64(a.groups.Len()) > keptBufferBytes
	if large {
		a.groups = NewGroupTable(typesIn(a.groups.Keys()))
	}
	a.groups.Reset()
	a.memory.Release()
	if len(a.positions) == 0 {
		a.groups.Insert(&vector.Batch{Len: 1})
	}
	a.kept, a.groupBytes = 0, heldGroupBytes*int64(len(a.held))
	for _, s := range a.direct {
		if large || s.accumulator == nil || s.call.Func.KeepsRows() {
			a.start(s, 0, 0)
		}
		s.accumulator.Reset()
		s.accumulator.Grow(a.groups.Len())
		a.groupBytes += s.accumulator.StateBytes()
	}
	for _, s := range a.held {
		s.accumulator = nil
		s.held.reset()
	}
}

// heldGroupBytes is about what a call with held rows takes for each group, besides those rows.
const heldGroupBytes = 32

// start gives a call an empty accumulator for the groups [from, to).
func (a *Aggregator) start(s *aggregateState, from, to int) {
	s.accumulator, s.first = s.call.Func.NewAccumulator(&builtin.Call{Resolved: s.call.Func, Env: a.b.Env}), from
	s.accumulator.Grow(to - from)
}

// Add feeds a batch.
func (a *Aggregator) Add(batch *vector.Batch) error {
	a.keys.Cols, a.keys.Len = lists.Pick(a.keys.Cols, batch.Cols, a.positions), batch.Len
	all := a.GroupKeys(&a.keys)
	for _, s := range a.calls {
		inputs, groups, err := s.evaluate(batch, all)
		if err != nil {
			return err
		}
		if inputs.Len == 0 {
			continue
		}
		if s.held == nil {
			a.kept += keptBytes(s.call.Func, inputs)
		}
		if err := s.feed(inputs.Cols, groups); err != nil {
			return err
		}
	}
	return a.makeRoom()
}

// GroupKeys returns the group of each row of keys, adding those that are new. Feed them, and then call makeRoom.
func (a *Aggregator) GroupKeys(keys *vector.Batch) []int32 {
	before := a.groups.Len()
	groups := a.groups.Insert(keys)
	if a.groups.Len() > before {
		for _, s := range a.direct {
			s.accumulator.Grow(a.groups.Len())
		}
	}
	return groups
}

// evaluate returns the inputs and the groups of the rows that pass FILTER.
func (s *aggregateState) evaluate(batch *vector.Batch, groups []int32) (*vector.Batch, []int32, error) {
	if s.filter == nil {
		inputs, err := s.inputs.Eval(batch)
		return inputs, groups, err
	}
	rows, err := s.filter.Select(batch)
	if err != nil {
		return nil, nil, err
	}
	s.filtered = lists.Sized(s.filtered, len(rows))
	for i, row := range rows {
		s.filtered[i] = groups[row]
	}
	inputs, err := s.inputs.EvalRows(batch, rows)
	return inputs, s.filtered, err
}

func (s *aggregateState) feed(inputs []*vector.Vector, groups []int32) error {
	if s.held != nil {
		return s.held.add(inputs, groups)
	}
	return s.accumulator.Add(groups, inputs)
}

// Merge adds the rows of another worker's aggregator, and resets it.
func (a *Aggregator) Merge(other *Aggregator) error {
	if a.spilled.used.Load() {
		return other.spill()
	}
	mapping := make([]int32, 0, other.groups.Len())
	err := a.b.Emit(other.groups.Keys(), func(keys *vector.Batch) error {
		mapping = append(mapping, a.GroupKeys(keys)...)
		return nil
	})
	for i := 0; err == nil && i < len(a.calls); i++ {
		ours, theirs := a.calls[i], other.calls[i]
		if ours.held == nil {
			err = ours.accumulator.Merge(theirs.accumulator, mapping)
			continue
		}
		err = theirs.held.drain(func(inputs []*vector.Vector, groups []int32) error {
			for row, group := range groups {
				groups[row] = mapping[group]
			}
			return ours.held.add(inputs, groups)
		})
	}
	if err != nil {
		return err
	}
	a.kept += other.kept
	other.Reset()
	return a.makeRoom()
}

// Emit gives sink each group's keys and results. Unless they were spilled, they are in order of first appearance.
func (a *Aggregator) Emit(sink Sink) error {
	if a.spilled.used.Load() {
		return a.emitSpilled(sink)
	}
	sorted, err := a.finishHeld()
	if err != nil {
		return err
	}
	keys, memory := a.groups.Keys(), a.b.NewMemory()
	defer memory.Release()
	results := lists.Map(a.calls, func(s *aggregateState) *vector.Vector { return vector.New(s.call.Output.Type) })
	var to int
	for from := 0; from < keys.Len; from = to {
		to = batchEnd(sorted, from, min(from+vector.BatchRows, keys.Len))
		memory.Release()
		for _, s := range sorted {
			a.start(s, from, to)
			if err := s.held.feed(s.accumulator, from, to, memory); err != nil {
				return err
			}
		}
		for i, s := range a.calls {
			if err := s.accumulator.Results(results[i], from-s.first, to-s.first); err != nil {
				return err
			}
		}
		if err := a.b.Err(); err != nil {
			return err
		}
		if err := sink(&vector.Batch{Cols: slices.Concat(keys.Slice(from, to).Cols, results), Len: to - from}); err != nil {
			return err
		}
	}
	return nil
}

// finishHeld feeds the calls whose held rows need no sort, and returns the others.
func (a *Aggregator) finishHeld() (sorted []*aggregateState, err error) {
	for _, s := range a.held {
		if s.held.needsSort() {
			sorted, err = append(sorted, s), s.held.finish(a.groups.Len())
		} else {
			a.start(s, 0, a.groups.Len())
			err = s.held.drain(func(inputs []*vector.Vector, groups []int32) error { return s.accumulator.Add(groups, inputs) })
		}
		if err != nil {
			return nil, err
		}
	}
	return sorted, nil
}

// batchEnd shortens the groups [from, to) to those whose sorted rows are few enough to be fed at once.
func batchEnd(sorted []*aggregateState, from, to int) int {
	var bytes int64
	for group := from; group < to && len(sorted) > 0; group++ {
		for _, s := range sorted {
			bytes += s.held.groupBytes(group)
		}
		if bytes > workingBytes {
			return max(group, from+1)
		}
	}
	return to
}

// keptBytes is how much an aggregate's state grows with a batch of its arguments.
func keptBytes(f builtin.Resolved, args *vector.Batch) int64 {
	switch f.Keeps {
	case builtin.KeepsNothing:
		return 0
	case builtin.KeepsValues:
		return BatchBytes(args) + int64((valueBytes-wordBytes)*args.Len)
	}
	return BatchBytes(args)
}

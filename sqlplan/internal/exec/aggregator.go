package exec

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// What an accumulator is taken to hold for a group, besides the arguments that it keeps.
const (
	stateBytes      = 32
	orderedSetBytes = 224
)

// Aggregator groups rows and computes aggregates. It belongs to one worker.
// Add batches, Merge the other workers', call Finish, read the results, and Release.
type Aggregator struct {
	query     *Query
	groups    *GroupTable
	positions []int
	keys      vector.Batch
	calls     []*aggregateState
	memory    *Memory
	// kept is the memory of arguments that accumulators hold on to.
	kept int64
}

// aggregateState is one aggregate for all groups.
type aggregateState struct {
	call        *plan.AggregateCall
	accumulator builtin.Accumulator
	filter      *eval.Program
	// inputs computes the arguments, and then the sort keys.
	inputs   *Programs
	filtered []int32
	// With DISTINCT or ORDER BY, rows wait for Finish in one of these, as their
	// inputs and then their group.
	distinct *GroupTable
	waiting  *vector.Batch
	row      vector.Batch
	group    vector.Vector
}

// NewAggregator returns an aggregator for batches of the input columns. With no
// keys it has one group from the start.
func (b *Builder) NewAggregator(input, keys []plan.Column, calls []plan.AggregateCall) (*Aggregator, error) {
	positions, err := positionsOf(keys, input)
	if err != nil {
		return nil, err
	}
	a := &Aggregator{query: b.Query, positions: positions, keys: *NewBatch(keys), memory: b.NewMemory()}
	for i := range calls {
		s := &aggregateState{call: &calls[i], group: vector.Vector{Type: types.Int4}}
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
		a.calls = append(a.calls, s)
	}
	a.groups = NewGroupTable(plan.TypesOf(keys))
	a.Reset()
	return a, nil
}

// Reset forgets every row.
func (a *Aggregator) Reset() {
	a.Release()
	a.groups.Reset()
	if len(a.positions) == 0 {
		a.groups.Insert(&vector.Batch{Len: 1})
	}
	for _, s := range a.calls {
		s.accumulator = s.call.Func.NewAccumulator(&builtin.Call{Resolved: s.call.Func, Env: a.query.Env})
		s.accumulator.Grow(a.groups.Len())
		switch {
		case s.call.Distinct:
			s.distinct = NewGroupTable(append(TypesOfExprs(s.call.Inputs()), types.Int4))
		case len(s.call.OrderBy) > 0:
			s.waiting = vector.NewBatch(append(TypesOfExprs(s.call.Inputs()), types.Int4))
		}
	}
}

// Release gives the aggregator's memory back to the budget.
func (a *Aggregator) Release() {
	a.memory.Release()
	a.kept = 0
}

// Groups returns the table of keys. Add keys only through Group or GroupKeys.
func (a *Aggregator) Groups() *GroupTable { return a.groups }

// Add feeds a batch, and returns each row's group, valid until the next call.
func (a *Aggregator) Add(batch *vector.Batch) ([]int32, error) {
	groups, err := a.Group(batch)
	if err != nil {
		return nil, err
	}
	return groups, a.Feed(batch, groups)
}

// Group returns each row's group, adding those that are new, and feeds nothing.
func (a *Aggregator) Group(batch *vector.Batch) ([]int32, error) {
	a.keys.Cols, a.keys.Len = lists.Pick(a.keys.Cols, batch.Cols, a.positions), batch.Len
	return a.GroupKeys(&a.keys)
}

// GroupKeys is Group for a batch of the key columns alone.
func (a *Aggregator) GroupKeys(keys *vector.Batch) ([]int32, error) {
	before := a.groups.Len()
	groups := a.groups.Insert(keys)
	if a.groups.Len() == before {
		return groups, nil
	}
	for _, s := range a.calls {
		s.accumulator.Grow(a.groups.Len())
	}
	return groups, a.account()
}

func (a *Aggregator) account() error {
	bytes := a.kept + a.groups.Bytes()
	for _, s := range a.calls {
		if s.call.Func.Kind == builtin.KindOrderedSet {
			bytes += orderedSetBytes * int64(a.groups.Len())
		} else {
			bytes += stateBytes * int64(a.groups.Len())
		}
		if s.distinct != nil {
			bytes += s.distinct.Bytes()
		}
	}
	return a.memory.Resize(bytes)
}

// Feed gives row i of a batch to group groups[i] of every aggregate.
func (a *Aggregator) Feed(batch *vector.Batch, groups []int32) error {
	for _, s := range a.calls {
		inputs, groups, err := s.evaluate(batch, groups)
		if err != nil {
			return err
		}
		if inputs.Len == 0 {
			continue
		}
		if s.waiting != nil {
			a.kept += BatchBytes(inputs)
		} else if s.distinct == nil {
			a.kept += keptBytes(s.call.Func, inputs)
		}
		if err := s.feed(inputs.Cols, groups); err != nil {
			return err
		}
	}
	return a.account()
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
	if s.distinct == nil && s.waiting == nil {
		return s.accumulator.Add(groups, inputs)
	}
	s.hold(inputs, groups)
	return nil
}

func (s *aggregateState) hold(inputs []*vector.Vector, groups []int32) {
	s.group.Resize(len(groups))
	for i, group := range groups {
		s.group.Ints[i] = int64(group)
	}
	s.row.Cols, s.row.Len = append(append(s.row.Cols[:0], inputs...), &s.group), len(groups)
	if s.distinct != nil {
		s.distinct.Insert(&s.row)
	} else {
		s.waiting.AppendRange(&s.row, 0, s.row.Len)
	}
}

// held returns the rows that wait for Finish and their groups, or nil.
func (s *aggregateState) held() (rows *vector.Batch, groups []int64) {
	if rows = s.waiting; s.distinct != nil {
		rows = s.distinct.Keys()
	}
	if rows == nil {
		return nil, nil
	}
	return rows, rows.Cols[len(rows.Cols)-1].Ints
}

// Merge adds the rows of another worker's aggregator, and releases it. It returns
// the number here of each of other's groups, valid until the next call.
func (a *Aggregator) Merge(other *Aggregator) ([]int32, error) {
	a.kept += other.kept
	other.Release()
	mapping, err := a.GroupKeys(other.groups.Keys())
	if err != nil {
		return nil, err
	}
	for i, s := range a.calls {
		rows, theirs := other.calls[i].held()
		if rows == nil {
			if err := s.accumulator.Merge(other.calls[i].accumulator, mapping); err != nil {
				return nil, err
			}
			continue
		}
		groups := make([]int32, rows.Len)
		for row, group := range theirs {
			groups[row] = mapping[group]
		}
		s.hold(rows.Cols[:len(rows.Cols)-1], groups)
	}
	return mapping, a.account()
}

// Finish feeds the aggregates that had to see all their rows first. Call it once.
func (a *Aggregator) Finish() error {
	for _, s := range a.calls {
		rows, _ := s.held()
		if rows == nil || rows.Len == 0 {
			continue
		}
		args := len(s.call.Args)
		var order []orderKey
		for i, key := range s.call.OrderBy {
			order = append(order, orderKey{position: args + i, descending: key.Descending, nullsFirst: key.NullsFirst})
		}
		if len(order) == 0 && s.call.Func.KeepsRows() {
			// As in PostgreSQL, where DISTINCT is done by sorting.
			for i := range args {
				order = append(order, orderKey{position: i})
			}
		}
		var groups []int32
		err := a.query.emitSorted(rows, order, rows.Len, func(batch *vector.Batch) error {
			groups = groups[:0]
			for _, group := range batch.Cols[len(batch.Cols)-1].Ints {
				groups = append(groups, int32(group))
			}
			a.kept += keptBytes(s.call.Func, &vector.Batch{Cols: batch.Cols[:args], Len: batch.Len})
			if err := a.account(); err != nil {
				return err
			}
			return s.accumulator.Add(groups, batch.Cols[:args])
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Accumulator returns the state of an aggregate, until the next Reset.
func (a *Aggregator) Accumulator(call int) builtin.Accumulator { return a.calls[call].accumulator }

// Result returns an aggregate's value for a group, after Finish.
func (a *Aggregator) Result(call, group int) (types.Value, error) {
	return a.calls[call].accumulator.Result(group)
}

// Emit gives sink each group's keys and results, in order of group, after Finish.
func (a *Aggregator) Emit(sink Sink) error {
	results := make([]*vector.Vector, len(a.calls))
	for i, s := range a.calls {
		results[i] = vector.New(s.call.Output.Type)
	}
	from := 0
	return a.query.Emit(a.groups.Keys(), func(keys *vector.Batch) error {
		for i, v := range results {
			v.Resize(keys.Len)
			for row := range keys.Len {
				value, err := a.Result(i, from+row)
				if err != nil {
					return err
				}
				v.Set(row, value)
			}
		}
		from += keys.Len
		return sink(&vector.Batch{Cols: slices.Concat(keys.Cols, results), Len: keys.Len})
	})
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

package exec

import (
	"slices"
	"sync"
	"sync/atomic"

	"lacuna/internal/spill"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// spillingGroups is how many groups a table holds once it has begun to spill. It is then only there to
// bring together rows that come close to each other, and does that best from the processor's cache.
const spillingGroups = 1 << 14

// spilledGroups is where the aggregators of all workers put their groups when these no longer fit.
// A group may be spilled many times. Its parts meet again in one partition, and are merged there.
type spilledGroups struct {
	level int
	used  atomic.Bool

	mu sync.Mutex // guards the fields below
	// parts has first the groups' keys and saved states, and then each held call's keys and inputs.
	parts []*Partitions
	// kept is the memory of the arguments in those states, and saved is the states' size.
	kept, saved int64
}

func (s *spilledGroups) close() {
	for _, p := range s.parts {
		p.Close()
	}
	s.parts, s.kept, s.saved = nil, 0, 0
	s.used.Store(false)
}

// makeRoom counts the groups' memory, or spills them. Their numbers are void after it.
func (a *Aggregator) makeRoom() error {
	size := withSlack(a.kept + a.groups.Bytes() + a.groupBytes*int64(a.groups.Len()))
	if !a.spilled.used.Load() || a.groups.Len() < spillingGroups {
		if fits, err := a.b.Fits(a.memory, size); fits || err != nil {
			return err
		}
	}
	if a.groups.Len() == 1 && !a.spilled.used.Load() || a.spilled.level == maxLevel {
		return MustFit(a.memory, size)
	}
	return a.spill()
}

// spill moves every group to the partitions.
func (a *Aggregator) spill() error {
	s := a.spilled
	s.mu.Lock()
	defer s.mu.Unlock()
	defer a.Reset()
	keys := a.groups.Keys()
	if !s.used.Swap(true) {
		s.parts = append(s.parts, a.b.NewPartitions(append(typesIn(keys), slices.Repeat([]types.Type{types.Bytea}, len(a.direct))...), s.level))
		for _, call := range a.held {
			s.parts = append(s.parts, a.b.NewPartitions(append(typesIn(keys), TypesOfExprs(call.call.Inputs())...), s.level))
		}
	}
	if err := a.spillStates(s); err != nil {
		return err
	}
	var gatherer Gatherer
	for i, call := range a.held {
		err := call.held.drain(func(inputs []*vector.Vector, groups []int32) error {
			keys := gatherer.Rows(keys, groups)
			return s.parts[1+i].add(keys, &vector.Batch{Cols: slices.Concat(keys.Cols, inputs), Len: keys.Len})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *Aggregator) spillStates(s *spilledGroups) error {
	var (
		states = vector.NewBatch(slices.Repeat([]types.Type{types.Bytea}, len(a.direct)))
		saved  []byte
		ends   []int
		first  int
	)
	s.kept += a.kept
	return a.b.Emit(a.groups.Keys(), func(keys *vector.Batch) error {
		for i, call := range a.direct {
			saved, ends = saved[:0], append(ends[:0], 0)
			for row := range keys.Len {
				saved = call.accumulator.Save(saved, first+row)
				ends = append(ends, len(saved))
			}
			all, column := string(saved), states.Cols[i]
			column.Resize(keys.Len)
			for row := range keys.Len {
				column.Strings[row] = all[ends[row]:ends[row+1]]
			}
			s.saved += int64(len(all))
		}
		first += keys.Len
		return s.parts[0].add(keys, &vector.Batch{Cols: slices.Concat(keys.Cols, states.Cols), Len: keys.Len})
	})
}

// emitSpilled gives sink the groups of one partition after another.
func (a *Aggregator) emitSpilled(sink Sink) error {
	if err := a.spill(); err != nil {
		return err
	}
	spilled := a.spilled
	defer func() { a.spilled = spilled }()
	return EachPartition(spilled.parts, func(tapes []*spill.Tape) error {
		a.spilled = &spilledGroups{level: spilled.level + 1}
		defer a.spilled.close()
		defer a.Reset()
		if err := a.load(tapes, float64(spilled.kept)/float64(max(1, spilled.saved))); err != nil {
			return err
		}
		return a.Emit(sink)
	})
}

// load adds one partition's groups. A byte of their saved states stands for so many of kept arguments.
func (a *Aggregator) load(tapes []*spill.Tape, keptRatio float64) error {
	width := len(a.positions)
	groupsOf := func(batch *vector.Batch) []int32 {
		return a.GroupKeys(&vector.Batch{Cols: batch.Cols[:width], Len: batch.Len})
	}
	var saved []byte
	err := tapes[0].Each(func(batch *vector.Batch) error {
		groups, bytes := groupsOf(batch), 0
		for i, call := range a.direct {
			for row, state := range batch.Cols[width+i].Strings {
				saved, bytes = append(saved[:0], state...), bytes+len(state)
				if err := call.accumulator.Load(int(groups[row]), saved); err != nil {
					return err
				}
			}
		}
		a.kept += int64(keptRatio * float64(bytes))
		return a.makeRoom()
	})
	for i := 0; err == nil && i < len(a.held); i++ {
		err = tapes[1+i].Each(func(batch *vector.Batch) error {
			if err := a.held[i].held.add(batch.Cols[width:], groupsOf(batch)); err != nil {
				return err
			}
			return a.makeRoom()
		})
	}
	return err
}

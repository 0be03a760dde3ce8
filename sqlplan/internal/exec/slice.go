package exec

import (
	"errors"
	"slices"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/physical"
)

// remoteRowBytes is the memory that a reading is allowed in a slice that comes from other nodes.
const remoteRowBytes = 512

// slicer runs a physical.Sliced. It deals the key's values into slices in order.
type slicer struct {
	b         *Builder
	node      *physical.Sliced
	sides     []*slicedSide
	sliceRows int64
	// whole is the operator for when one slice would hold everything.
	whole   Operator
	workers []*sliceWorker
	gate    sliceGate
	// piecewise is whether a slice is run a few channels at a time, so that their groups stay in the processor's cache.
	piecewise bool
}

// sliceGate lets a join give up on slices while none has given a row. A table that all slices share
// would have to be read again for each of them, once it is spilled.
type sliceGate struct{ state atomic.Int32 }

// The states of a sliceGate.
const (
	undecided = iota
	slicing
	unsliced
)

var errUnsliced = errors.New("slices would not pay")

// choose reports whether the gate has the given state, which it takes if it has none.
func (g *sliceGate) choose(state int32) bool {
	return g.state.Load() == state || g.state.CompareAndSwap(undecided, state) || g.state.Load() == state
}

// slicedSide is one of the streams.
type slicedSide struct {
	physical.SliceKey
	scan *StreamScan
	// channels lists each slice's.
	channels [][]archive.Channel
}

type sliceWorker struct {
	slice int
	// piece, if not nil, is the part of the slice that is being run.
	piece []archive.Channel
	op    Operator
}

func (b *Builder) sliced(n *physical.Sliced) (_ Operator, err error) {
	s, remote := &slicer{b: b, node: n, sliceRows: n.Rows}, n.Count != nil
	if remote {
		// Each slice costs a call to every owner, so there are only as many as memory demands.
		s.sliceRows = max(n.Rows, b.Env.Memory.Share()/remoteRowBytes/int64(b.Parallelism()))
	}
	if s.whole, err = b.Build(n.Input); err != nil || b.repeats() || !remote && b.Snapshot.RowCount(n.Keys[0].Scan.Relation) < 2*n.Rows {
		return s.whole, err
	}
	for _, key := range n.Keys {
		side := &slicedSide{SliceKey: key}
		if side.scan, err = b.NewStreamScan(key.Scan); err != nil {
			return nil, err
		}
		s.sides = append(s.sides, side)
	}
	return s, nil
}

// Run implements Operator.
func (s *slicer) Run(sinks []Sink) error {
	count, err := s.deal()
	if err != nil {
		return err
	}
	if count < 2 {
		return s.whole.Run(sinks)
	}
	for len(s.workers) < s.b.Parallelism() {
		if err := s.addWorker(); err != nil {
			return err
		}
	}
	s.gate.state.Store(undecided)
	err = runParts(count, len(s.workers), false, s.node.Columns(), sinks, func(worker, slice int, sink Sink) error {
		w, gated := s.workers[worker], []Sink{func(batch *vector.Batch) error {
			if !s.gate.choose(slicing) {
				return errUnsliced
			}
			return sink(batch)
		}}
		if w.slice, w.piece = slice, nil; !s.piecewise {
			return w.op.Run(gated)
		}
		for w.piece = range slices.Chunk(s.sides[0].channels[slice], maxSliceChannels) {
			if err := w.op.Run(gated); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, errUnsliced) && s.gate.choose(unsliced) {
		return s.whole.Run(sinks)
	}
	return err
}

// deal gives every channel a slice, and returns how many there are.
func (s *slicer) deal() (int, error) {
	first := s.sides[0]
	extent, err := first.scan.Extent()
	if err != nil || extent.Empty() || len(extent.Channels) == 1 {
		return 0, err
	}
	rows, err := s.readings(extent)
	if err != nil || rows < 2*s.sliceRows {
		return 0, err
	}
	values := NewGroupTable([]types.Type{first.Column.Type()})
	sorted, err := s.b.readSorted(first.keys(extent.Channels), []orderKey{{}})
	if err != nil {
		return 0, err
	}
	err = sorted.each(func(keys *vector.Batch) error {
		values.Insert(keys)
		return nil
	})
	count := min(int(rows/s.sliceRows), values.Len())
	grouping, grouped := s.node.Input.(*physical.Aggregate)
	s.piecewise = grouped && s.node.Count == nil && isProjectedScan(grouping.Input) && values.Len() == len(extent.Channels)
	for _, side := range s.sides {
		if side != first && err == nil {
			extent, err = side.scan.Extent()
		}
		side.channels = make([][]archive.Channel, count)
		for i, value := range values.Find(side.keys(extent.Channels)) {
			slice := int(max(value, 0)) * count / values.Len() // a value that the first side lacks may go anywhere
			side.channels[slice] = append(side.channels[slice], extent.Channels[i])
		}
	}
	return count, err
}

// isProjectedScan reports whether a plan reads nothing else, which it might read again for each piece.
func isProjectedScan(node plan.Node) bool {
	if n, ok := node.(*plan.Project); ok {
		return isProjectedScan(n.Input)
	}
	_, ok := node.(*physical.Scan)
	return ok
}

// readings returns about how many lie in the first side's extent.
func (s *slicer) readings(extent Extent) (rows int64, err error) {
	if s.node.Count == nil {
		scan, err := s.b.Snapshot.Scan(s.sides[0].Scan.Relation, extent.spec(nil))
		if err != nil {
			return 0, err
		}
		return scan.Rows(), nil
	}
	op, err := s.b.Narrowing(physical.FirstScan(s.node.Count), func(Extent) Extent { return extent }).Build(s.node.Count)
	if err != nil {
		return 0, err
	}
	err = op.Run([]Sink{func(batch *vector.Batch) error {
		rows = batch.Cols[0].Ints[0]
		return nil
	}})
	return rows, err
}

func (s *slicedSide) keys(channels []archive.Channel) *vector.Batch {
	return ChannelKeys(channels, []plan.Column{{Type: s.Column.Type()}}, []int{s.At})
}

func (s *slicer) addWorker() (err error) {
	// In a scope of its own, a join further down keeps its table from slice to slice.
	w, b := &sliceWorker{}, s.b.Nest(nil)
	b.filters, b.assumptions, b.serial, b.gate = s.b.filters, s.b.assumptions, true, &s.gate
	for _, side := range s.sides {
		b = b.withFilters(side.Scan, func(f *scanFilters) {
			f.channels = func() []archive.Channel {
				if w.piece != nil {
					return w.piece
				}
				return side.channels[w.slice]
			}
		})
	}
	if w.op, err = b.Build(s.node.Input); err == nil {
		s.workers = append(s.workers, w)
	}
	return err
}

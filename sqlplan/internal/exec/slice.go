package exec

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/functions"
)

// How many readings go in a slice. A join or a window holds them all, and should
// stay in the processor's cache; an aggregate holds only their groups.
const (
	heldSliceRows    = 1 << 14
	groupedSliceRows = 1 << 18
)

// spreadRowBytes is the memory that a reading is allowed in a slice that comes from other nodes.
const spreadRowBytes = 512

// slicer runs an operator over streams a few channels at a time.
//
// It serves an operator that relates only rows with the same value of a key
// column: a join on it, a window partitioned by it, an aggregate grouped by it.
// The column's values are dealt, in order, into slices, and the operator runs on
// each slice alone. Memory is then that of one slice for each worker, however
// long the streams are, and workers have nothing to merge.
type slicer struct {
	b       *Builder
	columns []plan.Column
	build   func(*Builder) (Operator, error)
	// The size of the first side decides the slices.
	sides     []*slicedSide
	sliceRows int64
	// whole is the operator for when one slice would hold everything.
	whole   Operator
	workers []*sliceWorker
}

// slicedSide is a stream's scan, and the key column by which it is sliced.
type slicedSide struct {
	node *plan.Scan
	of   types.Type
	at   int // in a channel's key
	scan *StreamScan
	// channels lists each slice's.
	channels [][]archive.Channel
}

type sliceWorker struct {
	slice int
	op    Operator
}

// sideOf returns the side from which a column of node comes, or nil.
func sideOf(node plan.Node, column plan.Expr) *slicedSide {
	scan, column := originOf(node, column)
	if scan == nil || keyPosition(scan, column) < 0 {
		return nil
	}
	return &slicedSide{node: scan, of: column.Type(), at: keyPosition(scan, column)}
}

// sliced returns the operator that build makes, run by slices where that pays. A side may be nil.
func (b *Builder) sliced(columns []plan.Column, sliceRows int64, build func(*Builder) (Operator, error), sides ...*slicedSide) (_ Operator, err error) {
	if !b.FastPaths || b.repeats() || len(sides) == 0 || slices.Contains(sides, nil) {
		return build(b)
	}
	if b.spread() {
		// Each slice costs a call to every owner, so there are only as many as memory demands.
		if sliceRows = max(sliceRows, b.MemoryLimit/spreadRowBytes/int64(b.Parallelism())); b.MemoryLimit == 0 {
			return build(b)
		}
	} else if b.Snapshot.RowCount(sides[0].node.Relation) < 2*sliceRows {
		return build(b)
	}
	if b.hints[sides[0].node].newest != nil {
		return build(b)
	}
	s := &slicer{b: b, columns: columns, build: build, sides: sides, sliceRows: sliceRows}
	for _, side := range sides {
		if side.scan, err = b.NewStreamScan(side.node); err != nil {
			return nil, err
		}
	}
	s.whole, err = build(b)
	return s, err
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
		if err := s.hire(); err != nil {
			return err
		}
	}
	return runParts(count, len(s.workers), s.columns, sinks, func(worker, slice int, sink Sink) error {
		s.workers[worker].slice = slice
		return s.workers[worker].op.Run([]Sink{sink})
	})
}

// deal gives every channel a slice, and returns how many there are.
func (s *slicer) deal() (int, error) {
	first := s.sides[0]
	extent, err := first.scan.Extent()
	if err != nil || extent.Empty() || len(extent.Channels) == 1 {
		return 0, err
	}
	rows, err := s.readings(first.node, extent)
	if err != nil || rows < 2*s.sliceRows {
		return 0, err
	}
	values := NewGroupTable([]types.Type{first.of})
	err = s.b.emitSorted(first.keys(extent.Channels), []orderKey{{}}, len(extent.Channels), func(keys *vector.Batch) error {
		values.Insert(keys)
		return nil
	})
	count := min(int(rows/s.sliceRows), values.Len())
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

// readings returns about how many lie in a scan's extent.
func (s *slicer) readings(node *plan.Scan, extent Extent) (rows int64, err error) {
	if !s.b.spread() {
		scan, err := s.b.Snapshot.Scan(node.Relation, archive.ScanSpec{Channels: extent.Channels, From: extent.From, To: extent.To})
		if err != nil {
			return 0, err
		}
		return scan.Rows(), nil
	}
	// The owners count them from their summaries.
	all := &plan.Scan{Relation: node.Relation}
	count := plan.AggregateCall{Output: plan.Column{ID: -1, Name: "count", Type: types.Int8}, Func: functions.Aggregate("count").Func}
	within := s.b.Hint(all, func(h *ScanHints) { h.Narrow = append(h.Narrow, func(Extent) Extent { return extent }) })
	op, err := within.Build(&plan.Aggregate{Input: all, Calls: []plan.AggregateCall{count}})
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
	return channelKeys(channels, []plan.Column{{Type: s.of}}, []int{s.at})
}

func (s *slicer) hire() (err error) {
	// In a scope of its own, a join further down keeps its table from slice to slice.
	w, b := &sliceWorker{}, s.b.Nest(nil)
	b.hints, b.serial = s.b.hints, true
	for _, side := range s.sides {
		b = b.Hint(side.node, func(h *ScanHints) {
			h.channels = func() []archive.Channel { return side.channels[w.slice] }
		})
	}
	if w.op, err = s.build(b); err == nil {
		s.workers = append(s.workers, w)
	}
	return err
}

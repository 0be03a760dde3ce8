package exec

import (
	"lacuna/archive"
	"lacuna/internal/plan"
	"lacuna/internal/vector"
)

const (
	// sliceRows is how many readings a slice should hash: few enough to stay in the processor's cache.
	sliceRows = 1 << 14
	maxSlices = 2048
)

// slicedJoin joins two streams on a key column a few channels at a time.
//
// Rows that match have the same value of that column, so dealing its values into
// slices, and joining each slice on its own, gives every pair once. Memory is then
// that of one slice for each worker, however long the streams are.
type slicedJoin struct {
	b           *Builder
	node        *plan.Join
	output      []plan.Column
	left, right slicedSide
	rightScan   *StreamScan
	// whole is the ordinary join, for when there is little to hash.
	whole   Operator
	workers []*sliceWorker
}

type slicedSide struct {
	scan *plan.Scan
	// column is at a place in a channel's key.
	column plan.Column
	at     int
	// sliceOf gives each channel's slice, by its id.
	sliceOf []int32
}

type sliceWorker struct {
	slice int32
	join  Operator
}

func slicedSideOf(node plan.Node, key plan.Expr) (side slicedSide, ok bool) {
	scan, column := originOf(node, key)
	if scan == nil {
		return side, false
	}
	side = slicedSide{scan: scan, column: plan.Column{Type: column.Type()}, at: keyPosition(scan, column)}
	return side, side.at >= 0
}

// sliced returns an operator that joins by slices when that pays, or whole if it never can.
func (b *Builder) sliced(n *plan.Join, output []plan.Column, whole *hashJoin) (_ Operator, err error) {
	keys, probed, hashed := whole.keys, whole.node.Left, whole.node.Right
	// A table that is small already, or is kept from run to run, gains nothing.
	if _, grouped := hashed.(*plan.Aggregate); !b.FastPaths || grouped || b.Scope != b.root {
		return whole, nil
	}
	for i := range keys.Left {
		left, leftOK := slicedSideOf(probed, keys.Left[i])
		right, rightOK := slicedSideOf(hashed, keys.Right[i])
		if leftOK && rightOK {
			j := &slicedJoin{b: b, node: n, output: output, left: left, right: right, whole: whole}
			j.rightScan, err = b.NewStreamScan(right.scan)
			return j, err
		}
	}
	return whole, nil
}

// Run implements Operator.
func (j *slicedJoin) Run(sinks []Sink) error {
	slices, err := j.deal()
	if err != nil {
		return err
	}
	if slices < 2 {
		return j.whole.Run(sinks)
	}
	for len(j.workers) < len(sinks) {
		if err := j.hire(); err != nil {
			return err
		}
	}
	return Parallel(len(sinks), func(worker int, stopped func() bool) error {
		w := j.workers[worker]
		for w.slice = int32(worker); int(w.slice) < slices && !stopped(); w.slice += int32(len(sinks)) {
			if err := w.join.Run(sinks[worker : worker+1]); err != nil {
				return err
			}
		}
		return nil
	})
}

// deal gives every channel a slice, and returns how many there are.
func (j *slicedJoin) deal() (int, error) {
	snapshot, stream := j.b.Snapshot, j.right.scan.Relation
	extent, err := j.rightScan.Extent()
	if err != nil || extent.Empty() || snapshot.RowCount(stream) < 2*sliceRows {
		return 0, err
	}
	scan, err := snapshot.Scan(stream, archive.ScanSpec{Channels: extent.Channels, From: extent.From, To: extent.To})
	if err != nil {
		return 0, err
	}
	values := NewGroupTable(TypesOf([]plan.Column{j.right.column}))
	values.Insert(j.right.keys(extent.Channels))
	slices := min(int(scan.Rows()/sliceRows), values.Len(), maxSlices)
	for _, side := range []*slicedSide{&j.left, &j.right} {
		channels := snapshot.Channels(side.scan.Relation)
		side.sliceOf = nil
		for i, value := range values.Find(side.keys(channels)) {
			for int(channels[i].ID) >= len(side.sliceOf) {
				side.sliceOf = append(side.sliceOf, 0)
			}
			side.sliceOf[channels[i].ID] = int32(int(max(value, 0)) * slices / values.Len())
		}
	}
	return slices, nil
}

func (s *slicedSide) keys(channels []archive.Channel) *vector.Batch {
	return channelKeys(channels, []plan.Column{s.column}, []int{s.at})
}

func (j *slicedJoin) hire() error {
	// In a scope of its own, a join further down keeps its table from slice to slice.
	w, b := &sliceWorker{}, j.b.Nest(nil)
	b.hints, b.serial = j.b.hints, true
	for _, side := range []*slicedSide{&j.left, &j.right} {
		var kept []archive.Channel
		b = b.Hint(side.scan, func(h *ScanHints) {
			h.Narrow = append(h.Narrow, func(extent Extent) Extent {
				kept = kept[:0]
				for _, channel := range extent.Channels {
					if side.sliceOf[channel.ID] == w.slice {
						kept = append(kept, channel)
					}
				}
				extent.Channels = kept
				return extent
			})
		})
	}
	join, err := b.hashJoin(j.node, j.output)
	w.join, j.workers = join, append(j.workers, w)
	return err
}

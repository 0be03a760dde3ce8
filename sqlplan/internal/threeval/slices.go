package threeval

import (
	"slices"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/internal/plan"
	"lacuna/sqlplan/internal/exec"
)

// keepsChannelsApart reports whether the label's rows over all channels are its rows
// over each part of them. Label compares rows, to drop a candidate that repeats a
// certain row and to promote equal ones, so rows that print alike must be of one channel.
func (l *Label) keepsChannelsApart() bool {
	local := exec.LocalityOf(l.Input)
	return local != nil && local.NamesChannel(l.Input.Columns()[:l.Visible])
}

// sliced returns an operator that runs the whole label on a few channels at a time,
// on all workers, or else runs whole. Only an aggregate's doubtful rows cost enough.
func (b *builder) sliced(plain *exec.Builder, whole exec.Operator) exec.Operator {
	label, scan := b.state.Label, b.state.lastScan
	if !b.FastPaths || !b.state.aggregates || b.state.mayStray || label.Count != nil ||
		scan == nil || scan.isOrdered() || !label.keepsChannelsApart() || isVolatile(label.Input) {
		return whole
	}
	return exec.OperatorFunc(func(sinks []exec.Sink) error {
		extent, err := scan.extent.Extent()
		if err != nil {
			return err
		}
		extent = extent.Within(scan.from, scan.to)
		parts, err := plain.SliceChannels(scan.whole, extent)
		if err != nil {
			return err
		}
		if parts == nil {
			return whole.Run(sinks)
		}
		each := *label
		each.window, each.inSlice = &scan.streamView.window, true
		census := &gapCensus{scan: scan, extent: extent, slices: parts, counts: make([]atomic.Int64, len(parts))}
		return plain.RunSlices(parts, label.Columns(), sinks, func(plain *exec.Builder) (exec.SliceRunner, error) {
			worker, rows, err := each.build(plain)
			return func(slice int, sink exec.Sink) error {
				own := worker.state.lastScan
				own.census, own.slice = census, slice
				clear(own.channels)
				return rows.Run([]exec.Sink{sink})
			}, err
		})
	})
}

// gapCensus tells a slice how many gaps come before it, so that a scan tells apart
// the same gaps in slices as it does whole. Any goroutine may use it.
type gapCensus struct {
	scan   *streamScan
	extent exec.Extent
	slices [][]archive.Channel
	// counts holds one more than each slice's number of gaps, or 0 until that is known.
	counts []atomic.Int64
}

// before stops counting past maxDistinctGaps. It counts for itself the gaps of a slice
// that another worker is still on, rather than wait.
func (c *gapCensus) before(slice int) (total int, _ error) {
	for at := 0; at < slice && total <= maxDistinctGaps; at++ {
		if c.counts[at].Load() == 0 {
			count := 0
			for _, channel := range c.slices[at] {
				due, err := c.scan.due(channel.ID, c.extent.From, c.extent.To)
				if count += len(due.Gaps); err != nil {
					return 0, err
				}
			}
			c.note(at, count)
		}
		total += int(c.counts[at].Load()) - 1
	}
	return total, nil
}

func (c *gapCensus) note(slice, gaps int) { c.counts[slice].Store(int64(gaps) + 1) }

// hasExactKeys reports whether an aggregate groups only by channels' keys and times, which have a group in every world.
func hasExactKeys(n *plan.Aggregate) bool {
	return !slices.ContainsFunc(n.Keys, func(key plan.Column) bool { return !isPlaced(n.Input, key.Ref()) })
}

// isPlaced reports whether an expression over node follows from a slot's channel and its time.
func isPlaced(node plan.Node, e plan.Expr) bool {
	for id := range plan.FreeColumns(e) {
		at, placed := plan.Position(node.Columns(), id), false
		if at < 0 {
			continue
		}
		switch n := node.(type) {
		case *plan.Scan:
			stream := n.Relation.Stream
			placed = stream != nil && (slices.Contains(stream.Key, n.Source[at]) || n.Source[at] == stream.Time)
		case *plan.Project:
			placed = isPlaced(n.Input, n.Exprs[at])
		case *plan.Filter:
			placed = isPlaced(n.Input, node.Columns()[at].Ref())
		case *plan.Aggregate:
			placed = at < len(n.Keys) && isPlaced(n.Input, n.Keys[at].Ref())
		}
		if !placed {
			return false
		}
	}
	return true
}

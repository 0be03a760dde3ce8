package exec

import (
	"maps"
	"slices"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/vector"
)

// ScanHints is what operators above a stream's scan tell it, so that it reads less.
type ScanHints struct {
	// Narrow removes from the extent what can have no effect above.
	Narrow []func(Extent) Extent
	// TakeRun is offered, by the goroutine that feeds sink number worker, each run
	// whose every row the scan would give. If it takes a run, the run is not decoded.
	TakeRun func(worker int, run *Run) (taken bool, err error)
	// Redundant lists conditions of the scan that all its rows meet, in a run that starts while *AreRedundant.
	Redundant    []plan.Expr
	AreRedundant *bool
	// newSkipper, if set, makes a worker's test of whether a run can have no effect above.
	newSkipper func(*RunJudge) func(*Run) bool
	// channels, if set, gives the channels, from among those that the conditions leave.
	channels func() []archive.Channel
	// newest, if set, is how many of each channel's last readings are enough.
	newest *int
}

// Hint returns a builder under which a scan has changed hints. With FastPaths off it has none.
func (b *Builder) Hint(scan *plan.Scan, change func(*ScanHints)) *Builder {
	if !b.FastPaths {
		return b
	}
	hinted, hints := *b, b.hints[scan]
	hints.Narrow = slices.Clone(hints.Narrow)
	change(&hints)
	hinted.hints = map[*plan.Scan]ScanHints{}
	maps.Copy(hinted.hints, b.hints)
	hinted.hints[scan] = hints
	return &hinted
}

// hintsReach reports whether a hint may make node's rows differ from run to run.
func (b *Builder) hintsReach(node plan.Node) bool {
	return len(b.hints) > 0 && contains(node, func(n plan.Node) bool {
		scan, ok := n.(*plan.Scan)
		return ok && (len(b.hints[scan].Narrow) > 0 || b.hints[scan].channels != nil)
	})
}

// StreamBelow returns the stream's scan that node is, or that it is a projection
// of, and a function that rewrites expressions over node to be over the scan.
func StreamBelow(node plan.Node) (*plan.Scan, func(plan.Expr) plan.Expr) {
	switch n := node.(type) {
	case *plan.Scan:
		if n.Relation.Stream != nil {
			return n, func(e plan.Expr) plan.Expr { return e }
		}
	case *plan.Project:
		// The optimiser leaves projections stacked only where inlining them would repeat work.
		if below, ok := n.Input.(*plan.Project); ok && !isStreamScan(below.Input) {
			break
		}
		scan, lower := StreamBelow(n.Input)
		if scan == nil || slices.ContainsFunc(n.Exprs, eval.IsVolatile) || len(subqueriesOf(n.Exprs...)) > 0 {
			break
		}
		var inline func(plan.Expr) plan.Expr
		inline = func(e plan.Expr) plan.Expr {
			if ref, ok := e.(*plan.Ref); ok {
				if i := plan.Position(n.Output, ref.Column.ID); i >= 0 {
					return n.Exprs[i]
				}
			}
			return plan.MapArgs(e, inline)
		}
		return scan, func(e plan.Expr) plan.Expr { return lower(inline(e)) }
	}
	return nil, nil
}

// newestFirst prepares for a sort of which only the first *n rows for each value
// of groups are wanted. If that sort puts each channel's readings newest first,
// those rows are among each channel's last *n.
func (b *Builder) newestFirst(sort *plan.Sort, groups []plan.Column, n *int) *Builder {
	scan, lower := StreamBelow(sort.Input)
	// Only such a stream has no two readings of a channel at one time.
	if scan == nil || !scan.Relation.Stream.Keyed || scan.Relation.Stream.Sequence >= 0 {
		return b
	}
	varies := func(c plan.Column) bool { return !isOnKey(scan, lower(c.Ref())) }
	first := slices.IndexFunc(sort.Keys, func(key plan.SortKey) bool { return varies(key.Column) })
	if first < 0 || !sort.Keys[first].Descending || slices.ContainsFunc(groups, varies) {
		return b
	}
	if column, ok := sourceOf(scan, lower(sort.Keys[first].Column.Ref())); !ok || column != scan.Relation.Stream.Time {
		return b
	}
	return b.Hint(scan, func(h *ScanHints) { h.newest = n })
}

// topRanked prepares for a filter that keeps only a window's first ranks.
func (b *Builder) topRanked(filter *plan.Filter) *Builder {
	window, ok := filter.Input.(*plan.Window)
	notRank := func(call plan.WindowCall) bool { return call.Func.Reach != builtin.ReachPrefix }
	if !ok || slices.ContainsFunc(window.Calls, notRank) {
		return b
	}
	for _, cond := range plan.Conjuncts(filter.Cond) {
		c, ok := cond.(*plan.Compare)
		if !ok || c.Op != plan.Eq && c.Op != plan.Le && c.Op != plan.Lt {
			continue
		}
		ref, isRef := c.Left.(*plan.Ref)
		last, isConst := c.Right.(*plan.Const)
		if isRef && isConst && last.Value.Int() > 0 && slices.ContainsFunc(window.Calls, func(call plan.WindowCall) bool { return call.Output.ID == ref.Column.ID }) {
			return b.newestFirst(&plan.Sort{Input: window.Input, Keys: window.Order}, window.Partition, new(int(last.Value.Int())))
		}
	}
	return b
}

// originOf returns the stream's scan that a column of node comes from unchanged,
// if dropping a row there drops only rows of node that have its value.
func originOf(node plan.Node, e plan.Expr) (*plan.Scan, plan.Expr) {
	ref, ok := e.(*plan.Ref)
	if !ok || plan.Position(node.Columns(), ref.Column.ID) < 0 {
		return nil, nil
	}
	switch n := node.(type) {
	case *plan.Scan:
		if n.Relation.Stream != nil {
			return n, e
		}
	case *plan.Filter:
		return originOf(n.Input, e)
	case *plan.Project:
		return originOf(n.Input, n.Exprs[plan.Position(n.Output, ref.Column.ID)])
	case *plan.Aggregate:
		return originOf(n.Input, e)
	case *plan.Window:
		if plan.Position(n.Partition, ref.Column.ID) >= 0 {
			return originOf(n.Input, e)
		}
	case *plan.Join:
		if n.Kind != plan.FullJoin {
			return originOf(n.Left, e)
		}
	}
	return nil, nil
}

// narrowLeft returns a builder for the left input in which a stream is scanned
// only for the channels and the times that are in the join's table.
func (j *hashJoin) narrowLeft() *Builder {
	b := j.b
	if j.node.Kind != plan.InnerJoin && j.node.Kind != plan.SemiJoin {
		return b
	}
	for i, key := range j.keys.Left {
		scan, column := originOf(j.node.Left, key)
		if scan == nil {
			continue
		}
		var narrow func(Extent) Extent
		if at := keyPosition(scan, column); at >= 0 {
			narrow = func(e Extent) Extent { return j.channelsIn(e, i, at) }
		} else if source, _ := sourceOf(scan, column); source == scan.Relation.Stream.Time {
			narrow = func(e Extent) Extent { return j.timesIn(e, i) }
		} else {
			continue
		}
		b = b.Hint(scan, func(h *ScanHints) { h.Narrow = append(h.Narrow, narrow) })
	}
	return b
}

// channelsIn keeps the channels whose key, at a place, is among the values of join key i.
func (j *hashJoin) channelsIn(extent Extent, i, at int) Extent {
	table, keys := j.table.groups, j.table.Keys()
	columns := []plan.Column{{Type: keys.Cols[i].Type}}
	if len(keys.Cols) > 1 {
		table = NewGroupTable(TypesOf(columns))
		table.Insert(&vector.Batch{Cols: keys.Cols[i : i+1], Len: keys.Len})
	}
	var kept []archive.Channel
	for row, group := range table.NewFinder().Find(channelKeys(extent.Channels, columns, []int{at})) {
		if group >= 0 {
			kept = append(kept, extent.Channels[row])
		}
	}
	extent.Channels = kept
	return extent
}

// timesIn keeps the times between the least and the greatest value of join key i.
func (j *hashJoin) timesIn(extent Extent, i int) Extent {
	from, to := catalog.Forever, catalog.Always
	times := j.table.Keys().Cols[i]
	for row, t := range times.Ints {
		if !times.IsNull(row) {
			from, to = min(from, t), max(to, t)
		}
	}
	return extent.Within(from, to)
}

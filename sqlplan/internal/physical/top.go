package physical

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
)

func topN(node plan.Node) plan.Node {
	if n, ok := node.(*plan.Limit); ok && n.Count != nil && len(n.Ties) == 0 {
		n.Input = boundSort(n.Input)
	}
	return node
}

func boundSort(node plan.Node) plan.Node {
	switch n := node.(type) {
	case *plan.Project:
		n.Input = boundSort(n.Input)
	case *plan.Sort:
		return &TopN{Sort: *n}
	}
	return node
}

func newestReadings(node plan.Node) plan.Node {
	switch n := node.(type) {
	case *TopN:
		n.Newest = newestFirst(n.Input, n.Keys, nil)
	case *plan.DistinctOn:
		if sort, ok := n.Input.(*plan.Sort); ok {
			if scan := newestFirst(sort.Input, sort.Keys, n.Keys); scan != nil {
				scan.Newest = 1
			}
		}
	case *plan.Filter:
		if window, ok := n.Input.(*plan.Window); ok {
			if scan := newestFirst(window.Input, window.Order, window.Partition); scan != nil {
				scan.Newest = lastRank(window, n.Cond)
			}
		}
	}
	return node
}

// newestFirst returns the scan below input, if an order puts each of its channels' readings newest first
// and no channel spans two groups. The first n rows of each group are then among each channel's last n.
func newestFirst(input plan.Node, order []plan.SortKey, groups []plan.Column) *Scan {
	scan, inline := streamBelow(input)
	// Any other stream may have two readings of a channel at one time.
	if scan == nil || !scan.Relation.Stream.Keyed || scan.Relation.Stream.Sequence >= 0 {
		return nil
	}
	varies := func(c plan.Column) bool { return !isPerChannel(scan.Scan, inline(c.Ref())) }
	first := slices.IndexFunc(order, func(key plan.SortKey) bool { return varies(key.Column) })
	if first < 0 || !order[first].Descending || slices.ContainsFunc(groups, varies) || !isTime(scan.Scan, inline(order[first].Column.Ref())) {
		return nil
	}
	return scan
}

// lastRank returns the greatest rank that a filter may keep, if the window computes only ranks, or else 0.
func lastRank(window *plan.Window, filter plan.Expr) int {
	if slices.ContainsFunc(window.Calls, func(call plan.WindowCall) bool { return call.Func.Reach != builtin.ReachPrefix }) {
		return 0
	}
	for _, cond := range plan.Conjuncts(filter) {
		c, ok := cond.(*plan.Compare)
		if !ok || c.Op != plan.Eq && c.Op != plan.Le && c.Op != plan.Lt {
			continue
		}
		ref, isRef := c.Left.(*plan.Ref)
		last, isConst := c.Right.(*plan.Const)
		if isRef && isConst && last.Value.Int() > 0 && slices.ContainsFunc(window.Calls, func(call plan.WindowCall) bool { return call.Output.ID == ref.Column.ID }) {
			return int(last.Value.Int())
		}
	}
	return 0
}

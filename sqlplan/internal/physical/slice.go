package physical

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// How many readings go in a slice. A join or a window holds them all, and should
// stay in the processor's cache; an aggregate holds only their groups.
const (
	heldSliceRows    = 1 << 14
	GroupedSliceRows = 1 << 18
)

func (o Options) slice(node plan.Node) plan.Node {
	var keys []SliceKey
	rows := int64(heldSliceRows)
	switch n := node.(type) {
	case *Join:
		keys = joinSliceKeys(n)
	case *plan.Window:
		if len(n.Partition) > 0 {
			keys = sliceKey(n.Input, n.Partition[0].Ref())
		}
	case *Aggregate:
		keys, rows = aggregateSliceKey(n), GroupedSliceRows
	}
	// A correlated plan runs many times, and a scan of the newest readings gives few: neither repays cutting slices.
	if keys == nil || keys[0].Scan.Newest > 0 || len(plan.OuterColumns(node)) > 0 {
		return node
	}
	sliced := &Sliced{Input: node, Keys: keys, Rows: rows}
	if o.Distribute != nil {
		count, _ := builtin.ResolveFunction("", "count", nil)
		call := plan.AggregateCall{Output: plan.Column{ID: -1, Name: "count", Type: types.Int8}, Func: count}
		sliced.Count = o.Plan(&plan.Aggregate{Input: &plan.Scan{Relation: keys[0].Scan.Relation}, Calls: []plan.AggregateCall{call}})
	}
	return sliced
}

// sliceKey returns a list of one key if a column of node comes from a stream's key, or else nil.
func sliceKey(node plan.Node, column plan.Expr) []SliceKey {
	if scan, column := origin(node, column); scan != nil {
		if at := KeyPosition(scan.Scan, column); at >= 0 {
			return []SliceKey{{Scan: scan, Column: column, At: at}}
		}
	}
	return nil
}

// joinSliceKeys returns the build side's key and then the probe side's, if the join is on a key column of each.
func joinSliceKeys(n *Join) []SliceKey {
	probe, build, keys := n.Sides()
	if isGrouped(build) {
		return nil // its table is small
	}
	for i := range keys.Left {
		if both := append(sliceKey(build, keys.Right[i]), sliceKey(probe, keys.Left[i])...); len(both) == 2 {
			return both
		}
	}
	return nil
}

// isGrouped reports whether a node is an aggregate, in any of the forms that the rules give one.
func isGrouped(node plan.Node) bool {
	switch n := node.(type) {
	case *Exchange:
		return isGrouped(n.Input)
	case *Sliced:
		return isGrouped(n.Input)
	}
	_, ok := node.(*Aggregate)
	return ok
}

// aggregateSliceKey returns nil unless a channel has many groups, or the groups hold their rows.
func aggregateSliceKey(n *Aggregate) (first []SliceKey) {
	large := slices.ContainsFunc(n.Calls, func(call plan.AggregateCall) bool {
		return call.Distinct || len(call.OrderBy) > 0 || call.Func.KeepsRows()
	})
	for _, column := range n.Keys {
		key := sliceKey(n.Input, column.Ref())
		if large = large || key == nil; first == nil {
			first = key
		}
	}
	if !large || n.Phase == Final {
		return nil
	}
	return first
}

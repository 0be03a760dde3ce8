package physical

import (
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/sqlplan/functions"
)

// RollupScan reads the buckets of a roll-up.
type RollupScan struct {
	*plan.Scan
	// Chosen is a scan of the root stream that is never run. Its conditions choose the channels
	// whose buckets are read, and the times at which those start.
	Chosen *Scan
	// Residual are the other conditions, which the node does not apply.
	Residual []plan.Expr
}

// NewRollupScan chooses the access path of a roll-up's scan.
func NewRollupScan(n *plan.Scan) *RollupScan {
	access, root := NewScan(n), RootScan(n)
	root.Filter = slices.Concat(root.Filter, access.Channels, access.Times)
	return &RollupScan{Scan: n, Chosen: NewScan(root), Residual: access.Residual}
}

// RootScan returns a scan of the channels that a roll-up sums up. It has the key and time columns of the roll-up's scan.
func RootScan(n *plan.Scan) *plan.Scan {
	rollup, stream := n.Rollup, n.Relation.Stream
	root := &plan.Scan{Relation: rollup.Root, Window: n.Window}
	root.Output, root.Source, root.Filter = slices.Clone(rollup.Channels.Output), slices.Clone(rollup.Channels.Source), slices.Clone(rollup.Channels.Filter)
	for i, source := range n.Source {
		if part := slices.Index(stream.Key, source); part >= 0 {
			root.Output, root.Source = append(root.Output, n.Output[i]), append(root.Source, rollup.RootKey[part])
		} else if source == stream.Time {
			root.Output, root.Source = append(root.Output, n.Output[i]), append(root.Source, rollup.Root.Stream.Time)
		}
	}
	return root
}

func (n *RollupScan) filtered() plan.Node {
	if len(n.Residual) == 0 {
		return n
	}
	return &plan.Filter{Input: n, Cond: plan.AllOf(n.Residual)}
}

// OuterColumns tells plan.OuterColumns that the scan's own columns are not outer ones.
func (n *RollupScan) OuterColumns() plan.ColumnSet { return plan.OuterColumns(n.Scan) }

// Exprs implements plan.Extension.
func (n *RollupScan) Exprs() []plan.Expr { return n.Filter }

// MapInputs implements plan.Extension.
func (n *RollupScan) MapInputs(plan.Rewriter) plan.Node { return n }

// BucketMerge is an aggregate straight over a roll-up, whose groups follow from the buckets' keys and
// times, and whose calls are of the roll-up's values and can be computed in parts.
type BucketMerge struct {
	Scan *plan.Scan
	// Keys are over the scan's columns. Args has the place among those of each call's argument.
	Keys []plan.Expr
	Args []int
}

func bucketMerge(n *plan.Aggregate) (merge BucketMerge, ok bool) {
	below, inline := belowProjections(n.Input, maxInlined)
	scan, ok := below.(*plan.Scan)
	if !ok || scan.Rollup == nil || len(NewScan(scan).Residual) > 0 {
		return merge, false
	}
	merge.Scan = scan
	for _, key := range n.Keys {
		merge.Keys = append(merge.Keys, inline(key.Ref()))
	}
	placing, isValue := &plan.And{Terms: slices.Concat(scan.Filter, merge.Keys)}, scan.Relation.Stream.IsMeasure
	for _, call := range n.Calls {
		if merges := functions.Of(call.Func).Merges; merges == nil || merges(call) == nil || call.Filter != nil || call.Distinct {
			return merge, false
		}
		ref, ok := inline(call.Args[0]).(*plan.Ref)
		if !ok || !Uses(scan, ref, isValue) {
			return merge, false
		}
		merge.Args = append(merge.Args, plan.Position(scan.Output, ref.Column.ID))
	}
	return merge, !plan.CallsHistory(placing) && !plan.HasSubquery(placing) && !eval.IsVolatile(placing) && !Uses(scan, placing, isValue)
}

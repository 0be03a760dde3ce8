package physical

import (
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/plan"
)

// inliner rewrites an expression over some projections to be over their input.
type inliner func(plan.Expr) plan.Expr

// maxInlined is how many stacked projections the rules look through. The
// optimiser leaves them stacked only where inlining them would repeat work.
const maxInlined = 2

// belowProjections returns the first node under exchanges and at most depth projections that are safe to inline.
func belowProjections(node plan.Node, depth int) (plan.Node, inliner) {
	if exchange, ok := node.(*Exchange); ok {
		return belowProjections(exchange.Input, maxInlined)
	}
	n, ok := node.(*plan.Project)
	if !ok || depth == 0 || slices.ContainsFunc(n.Exprs, eval.IsVolatile) || slices.ContainsFunc(n.Exprs, plan.HasSubquery) {
		return node, func(e plan.Expr) plan.Expr { return e }
	}
	below, inlineBelow := belowProjections(n.Input, depth-1)
	var inline inliner
	inline = func(e plan.Expr) plan.Expr {
		if ref, ok := e.(*plan.Ref); ok {
			if i := plan.Position(n.Output, ref.Column.ID); i >= 0 {
				return n.Exprs[i]
			}
		}
		return plan.MapArgs(e, inline)
	}
	return below, func(e plan.Expr) plan.Expr { return inlineBelow(inline(e)) }
}

// BelowProjections returns the node under a few projections, and what rewrites an expression over them to be over it.
func BelowProjections(node plan.Node) (plan.Node, func(plan.Expr) plan.Expr) {
	return belowProjections(node, maxInlined)
}

// streamBelow returns the scan of a stream that node is, or is a projection of, or else nil.
func streamBelow(node plan.Node) (*Scan, inliner) {
	below, inline := belowProjections(node, maxInlined)
	if scan, ok := below.(*Scan); ok && scan.Relation.Stream != nil {
		return scan, inline
	}
	return nil, nil
}

// logicalStreamBelow is streamBelow where access paths have not been chosen.
func logicalStreamBelow(node plan.Node) (*plan.Scan, inliner) {
	below, inline := belowProjections(node, maxInlined)
	if scan, ok := below.(*plan.Scan); ok && scan.Relation.Stream != nil && scan.Rollup == nil {
		return scan, inline
	}
	return nil, nil
}

// origin returns the stream's scan that a column of node comes from unchanged, and the column there.
// It returns nil unless dropping a row at the scan drops only rows of node that have the same value.
func origin(node plan.Node, e plan.Expr) (*Scan, plan.Expr) {
	ref, ok := e.(*plan.Ref)
	if !ok || plan.Position(node.Columns(), ref.Column.ID) < 0 {
		return nil, nil
	}
	switch n := node.(type) {
	case *Scan:
		if n.Relation.Stream != nil {
			return n, e
		}
	case *plan.Filter:
		return origin(n.Input, e)
	case *plan.Project:
		return origin(n.Input, n.Exprs[plan.Position(n.Output, ref.Column.ID)])
	case *Aggregate:
		return origin(n.Input, e)
	case *Exchange:
		return origin(n.Input, e)
	case *Sliced:
		return origin(n.Input, e)
	case *plan.Window:
		if plan.Position(n.Partition, ref.Column.ID) >= 0 {
			return origin(n.Input, e)
		}
	case *Join:
		if n.Kind != plan.FullJoin {
			return origin(n.Left, e)
		}
	}
	return nil, nil
}

// FirstScan returns the first Scan in a plan, or nil.
func FirstScan(node plan.Node) (scan *Scan) {
	plan.Contains(node, func(n plan.Node) (found bool) {
		scan, found = n.(*Scan)
		return found
	})
	return scan
}

func hasExchange(node plan.Node) bool {
	return plan.Contains(node, func(n plan.Node) bool { _, found := n.(*Exchange); return found })
}

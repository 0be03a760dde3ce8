package exec

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/plan"
	"lacuna/sqlplan/internal/fragment"
)

// gather is a plain plan over one stream's scan, which runs at the owners. This
// node chooses the channels and the times, so the conditions on those need not travel.
type gather struct {
	// scan is the one that hints name, and shown is the plan with all that is applied to its rows.
	scan     *plan.Scan
	shown    plan.Node
	shipment *Shipment
	// filtered is whether some of the scan's conditions are left to a node above.
	filtered bool
}

// gather returns a node that runs a plan at the owners, less some conditions of its scan, or nil.
func (q *Query) gather(node plan.Node, scan *plan.Scan, without []plan.Expr) plan.Node {
	onKey, onTime, conds := splitStreamConditions(scan)
	conds = conds[:len(conds)-len(without)]
	shipment := q.Ship(withConditions(node, conds))
	if shipment == nil {
		return nil
	}
	return &gather{scan: scan, shown: withConditions(node, slices.Concat(onKey, onTime, conds)), shipment: shipment, filtered: len(without) > 0}
}

// withConditions returns a chain of nodes with other conditions in its scan.
func withConditions(node plan.Node, conds []plan.Expr) plan.Node {
	if n, ok := node.(*plan.Scan); ok {
		scan := *n
		scan.Filter = conds
		return &scan
	}
	return plan.Map(node, func(input plan.Node) plan.Node { return withConditions(input, conds) }, func(e plan.Expr) plan.Expr { return e })
}

func (g *gather) Columns() []plan.Column { return g.shown.Columns() }

// OuterColumns lets plan.OuterColumns see through the node.
func (g *gather) OuterColumns() plan.ColumnSet { return plan.OuterColumns(g.shown) }

func (g *gather) Describe() Description { return DescribeGather(g.shown) }

// DescribeGather is how EXPLAIN shows that a plan runs at the owners.
func DescribeGather(node plan.Node) Description {
	return Description{Title: "Gather from Owners", Inputs: []plan.Node{node}, atOwners: true}
}

func (g *gather) Build(b *Builder) (Operator, error) {
	chooser, err := b.NewStreamScan(g.scan)
	if err != nil {
		return nil, err
	}
	scatter, err := b.NewScatter(g, g.shipment, nil)
	return OperatorFunc(func(sinks []Sink) error {
		extent, err := chooser.Extent()
		if err != nil {
			return err
		}
		var shares []archive.Share
		if !extent.Empty() {
			if shares, err = b.Owners.Shares(b.Snapshot, g.scan.Relation, extent.Channels); err != nil {
				return err
			}
		}
		// Only a history query is given unserved shares, and they have no sure rows.
		if shares = slices.DeleteFunc(shares, func(share archive.Share) bool { return share.Unserved }); len(shares) == 0 {
			return scatter.runOnNothing(sinks)
		}
		request := fragment.Request{From: extent.From, To: extent.To}
		if newest := chooser.hints.newest; newest != nil && !g.filtered {
			request.Newest = *newest
		}
		return scatter.Run(shares, request, sinks)
	}), err
}

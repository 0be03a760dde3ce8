package physical

import (
	"slices"

	"lacuna/internal/plan"
)

// Partitioning describes a logical plan that never brings two channels of its one stream together.
// However the channels are partitioned, its rows are the union of its rows over each partition.
type Partitioning struct {
	Scan *plan.Scan
	// fixed says which places in a channel's key the scan's conditions give one value.
	fixed []bool
	// places gives the place in the key of each column that holds one.
	places map[plan.ColumnID]int
	// merged says which places some grouping leaves out. PartitioningOf allows none.
	merged []bool
}

// PartitioningOf returns nil for a plan that brings channels together, or that reads anything else.
func PartitioningOf(node plan.Node) *Partitioning {
	if p := mergingOf(node); p != nil && !slices.Contains(p.merged, true) {
		return p
	}
	return nil
}

// mergingOf is PartitioningOf for a plan that may bring together channels that differ only at the places in merged.
func mergingOf(node plan.Node) *Partitioning {
	var input plan.Node
	var groups []plan.Column
	byGroup := true
	switch n := node.(type) {
	case *plan.Scan:
		return scanPartitioning(n)
	case *plan.Filter:
		input, byGroup = n.Input, false
	case *plan.Project:
		input, byGroup = n.Input, false
	case *plan.OverTime:
		input, byGroup = n.Input, false
	case *plan.Aggregate:
		input, groups = n.Input, n.Keys
	case *plan.Window:
		input, groups = n.Input, n.Partition
	case *plan.Sort:
		input = n.Input
	case *plan.Limit:
		input = n.Input
	case *plan.DistinctOn:
		input = n.Input
	default:
		return nil
	}
	p, nested := mergingOf(input), false
	plan.Visit(node, func(plan.Node) {}, func(e plan.Expr) { nested = nested || plan.HasSubquery(e) })
	if p == nil || nested {
		return nil
	}
	if byGroup {
		p.groupBy(groups)
	}
	if n, ok := node.(*plan.Project); ok {
		p.places = p.projected(n)
	}
	return p
}

func scanPartitioning(n *plan.Scan) *Partitioning {
	if n.Relation.Stream == nil || n.Rollup != nil || slices.ContainsFunc(n.Filter, plan.HasSubquery) {
		return nil
	}
	key := n.Relation.Stream.Key
	p := &Partitioning{Scan: n, fixed: make([]bool, len(key)), merged: make([]bool, len(key)), places: map[plan.ColumnID]int{}}
	for i, column := range n.Output {
		if at := slices.Index(key, n.Source[i]); at >= 0 {
			p.places[column.ID] = at
		}
	}
	for _, cond := range plan.Conjuncts(n.Filter...) {
		// A condition that calls a history function is not used to choose channels.
		if bound, ok := BoundOf(n, cond); ok && bound.Op == plan.Eq && slices.Contains(key, bound.Column) && !plan.CallsHistory(cond) {
			p.fixed[slices.Index(key, bound.Column)] = true
		}
	}
	return p
}

func (p *Partitioning) projected(n *plan.Project) map[plan.ColumnID]int {
	places := map[plan.ColumnID]int{}
	for i, e := range n.Exprs {
		if call, ok := e.(*plan.Call); ok && call.Func.Relabel {
			e = call.Args[0]
		}
		if ref, ok := e.(*plan.Ref); ok {
			if at, ok := p.places[ref.Column.ID]; ok {
				places[n.Output[i].ID] = at
			}
		}
	}
	return places
}

// DeterminesChannel reports whether rows that are equal in the given columns are of one channel.
func (p *Partitioning) DeterminesChannel(columns []plan.Column) bool {
	return !slices.Contains(p.determined(columns), false)
}

// determined says at which places the keys of rows are equal, if the given columns are.
func (p *Partitioning) determined(columns []plan.Column) []bool {
	known := slices.Clone(p.fixed)
	for _, column := range columns {
		if at, ok := p.places[column.ID]; ok {
			known[at] = true
		}
	}
	return known
}

func (p *Partitioning) groupBy(columns []plan.Column) {
	for at, known := range p.determined(columns) {
		p.merged[at] = p.merged[at] || !known
	}
}

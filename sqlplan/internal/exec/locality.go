package exec

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
)

// Locality describes a plan that works on each channel of one stream apart. Its
// rows over all channels are its rows over each share of them, put together.
type Locality struct {
	Scan *plan.Scan
	// pinned says which places in a channel's key the scan's conditions fix.
	pinned []bool
	// places gives the place in the key of each column that holds one.
	places map[plan.ColumnID]int
}

// LocalityOf returns nil for a plan that brings channels together, or that reads anything else.
func LocalityOf(node plan.Node) *Locality {
	var l *Locality
	inputs, subqueries := 0, 0
	plan.Visit(node, func(input plan.Node) {
		if inputs++; inputs == 1 {
			l = LocalityOf(input)
		}
	}, func(e plan.Expr) { subqueries += len(subqueriesOf(e)) })
	if scan, ok := node.(*plan.Scan); ok && scan.Relation.Stream != nil {
		l = scanLocality(scan)
	}
	if l == nil || subqueries > 0 {
		return nil
	}
	apart := false
	switch n := node.(type) {
	case *plan.Scan, *plan.Filter:
		apart = true
	case *plan.Project:
		l.places, apart = l.projected(n), true
	case *plan.Aggregate:
		apart = l.NamesChannel(n.Keys)
	case *plan.Window:
		apart = l.NamesChannel(n.Partition)
	case *plan.Sort, *plan.Limit, *plan.DistinctOn:
		apart = l.NamesChannel(nil)
	}
	if !apart {
		return nil
	}
	return l
}

func scanLocality(n *plan.Scan) *Locality {
	key := n.Relation.Stream.Key
	l := &Locality{Scan: n, pinned: make([]bool, len(key)), places: map[plan.ColumnID]int{}}
	for i, column := range n.Output {
		if at := slices.Index(key, n.Source[i]); at >= 0 {
			l.places[column.ID] = at
		}
	}
	for _, cond := range plan.Conjuncts(n.Filter...) {
		// A history function keeps a condition from choosing channels.
		if found, ok := boundOf(n, cond); ok && found.op == plan.Eq && slices.Contains(key, found.column) && !CallsHistory(cond) {
			l.pinned[slices.Index(key, found.column)] = true
		}
	}
	return l
}

func (l *Locality) projected(n *plan.Project) map[plan.ColumnID]int {
	places := map[plan.ColumnID]int{}
	for i, e := range n.Exprs {
		if call, ok := e.(*plan.Call); ok && call.Func.Relabel {
			e = call.Args[0]
		}
		if ref, ok := e.(*plan.Ref); ok {
			if at, ok := l.places[ref.Column.ID]; ok {
				places[n.Output[i].ID] = at
			}
		}
	}
	return places
}

// NamesChannel reports whether rows that are equal in the given columns are of one channel.
func (l *Locality) NamesChannel(columns []plan.Column) bool {
	known := slices.Clone(l.pinned)
	for _, column := range columns {
		if at, ok := l.places[column.ID]; ok {
			known[at] = true
		}
	}
	return !slices.Contains(known, false)
}

// CallsHistory reports whether e calls is_missing, locf or their kin.
func CallsHistory(e plan.Expr) bool {
	found := false
	plan.Walk(e, func(e plan.Expr) bool {
		call, ok := e.(*plan.Call)
		found = found || ok && call.Func.Kind == builtin.KindHistory
		return !found
	})
	return found
}

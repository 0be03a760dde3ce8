package standing

import (
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/plan"
)

// role is what a column does for a row. A greater one counts for more.
type role uint8

const (
	describes role = iota
	// names is a table's column outside its primary key, which identifies a row only where no key is selected.
	names
	identifies
)

// Identity returns the positions of a history query's key and grouping columns, and of what is computed from those alone.
func Identity(h *plan.History) (positions []int) {
	roles := map[plan.ColumnID]role{}
	assignRoles(h.Input, roles)
	visible, best := h.Input.Columns()[:h.Visible], names
	for _, column := range visible {
		best = max(best, roles[column.ID])
	}
	for i, column := range visible {
		if roles[column.ID] == best {
			positions = append(positions, i)
		}
	}
	return positions
}

func assignRoles(node plan.Node, roles map[plan.ColumnID]role) {
	plan.Visit(node, func(input plan.Node) { assignRoles(input, roles) }, func(plan.Expr) {})
	switch n := node.(type) {
	case *plan.Scan:
		for i, column := range n.Output {
			roles[column.ID] = roleIn(n.Relation, n.Source[i])
		}
	case *plan.Project:
		for i, e := range n.Exprs {
			least, free := identifies, plan.FreeColumns(e)
			for id := range free {
				least = min(least, roles[id])
			}
			if len(free) > 0 && !plan.QueriesStream(e) && !calls(e, moves) {
				roles[n.Output[i].ID] = least
			}
		}
	case *plan.Aggregate:
		for _, key := range n.Keys {
			roles[key.ID] = identifies
		}
	case *plan.DistinctOn:
		for _, key := range n.Keys {
			roles[key.ID] = identifies
		}
	case *plan.SetOp:
		for _, input := range n.Inputs {
			for i, column := range input.Columns() {
				roles[n.Output[i].ID] = max(roles[n.Output[i].ID], roles[column.ID])
			}
		}
	case *plan.Values, *plan.VirtualScan, *plan.Recursive:
		for _, column := range n.Columns() {
			roles[column.ID] = names
		}
	case *plan.ProjectSet:
		for _, column := range n.Columns()[len(n.Input.Columns()):] {
			roles[column.ID] = names
		}
	}
}

func roleIn(relation *catalog.Relation, column int) role {
	switch stream := relation.Stream; {
	case stream != nil && slices.Contains(stream.Key, column):
		return identifies
	case stream != nil:
		return describes
	case slices.ContainsFunc(relation.Indexes, func(index catalog.Index) bool { return index.Primary && slices.Contains(index.Columns, column) }):
		return identifies
	}
	return names
}

// Source is one scan of a stream, with what ties its channels to the rows of the answer.
type Source struct {
	Stream *catalog.Relation
	// Key has a column for each part of the stream's key, and Conds are the query's conditions on those alone.
	Key   []plan.Column
	Conds []plan.Expr
	// Shown has, for each part, the position of an identifying column that equals it, or -1.
	Shown []int

	ties *ties
}

// Sources lists a history query's scans of streams.
func Sources(h *plan.History, identity []int) (sources []Source) {
	e := equalities{}
	plan.EachNode(h.Input, func(node plan.Node) {
		e.add(node)
		if scan, ok := node.(*plan.Scan); ok && scan.Relation.Stream != nil {
			source := sourceOf(scan)
			source.ties = tiesOf(h.Input, scan)
			sources = append(sources, source)
		}
	})
	columns := h.Input.Columns()
	for i := range sources {
		source, own := &sources[i], map[plan.ColumnID]plan.Expr{}
		for _, part := range source.Key {
			shown := slices.IndexFunc(identity, func(at int) bool { return e.find(columns[at].ID) == e.find(part.ID) })
			if shown >= 0 {
				shown = identity[shown]
			}
			source.Shown, own[part.ID] = append(source.Shown, shown), part.Ref()
		}
		for _, cond := range source.ties.conds {
			if over := (&flow{ofSlot: own}).overScan(cond); over != nil {
				source.Conds = append(source.Conds, over)
			}
		}
	}
	return sources
}

// sourceOf takes a roll-up for the stream under it. A part of the key that it does not group by is a column that equals no other.
func sourceOf(scan *plan.Scan) Source {
	source, key := Source{Stream: scan.Relation}, scan.Relation.Stream.Key
	parts := key
	if scan.Rollup != nil {
		source.Stream, parts = scan.Rollup.Root, scan.Rollup.RootKey
	}
	for _, column := range source.Stream.Stream.Key {
		part := plan.Column{Type: source.Stream.Columns[column].Type}
		if at := slices.Index(parts, column); at >= 0 {
			part = scan.Output[slices.Index(scan.Source, key[at])]
		}
		source.Key = append(source.Key, part)
	}
	return source
}

// equalities holds the sets of columns that a plan equates, each as a tree.
type equalities map[plan.ColumnID]plan.ColumnID

func (e equalities) find(id plan.ColumnID) plan.ColumnID {
	for e[id] != 0 {
		id = e[id]
	}
	return id
}

func (e equalities) join(a, b plan.Expr) {
	left, isColumn := columnOf(a)
	if right, ok := columnOf(b); isColumn && ok && e.find(left.ID) != e.find(right.ID) {
		e[e.find(left.ID)] = e.find(right.ID)
	}
}

// about returns the terms that use a node's columns. The others only decide whether it has a match, and need not hold in the answer.
func about(node plan.Node, conds ...plan.Expr) []plan.Expr {
	return slices.DeleteFunc(plan.Conjuncts(conds...), func(term plan.Expr) bool { return !plan.FreeColumns(term).Overlaps(plan.SetOf(node.Columns())) })
}

// add takes a node's equalities.
func (e equalities) add(node plan.Node) {
	var terms []plan.Expr
	switch n := node.(type) {
	case *plan.Filter:
		terms = about(n.Input, n.Cond)
	case *plan.Join:
		if terms = plan.Conjuncts(n.On...); n.Kind != plan.InnerJoin {
			terms = about(n.Right, n.On...)
		}
	case *plan.Project:
		for i, column := range n.Output {
			e.join(column.Ref(), n.Exprs[i])
		}
	case *plan.SetOp:
		for _, input := range n.Inputs {
			for i, column := range input.Columns() {
				e.join(column.Ref(), n.Output[i].Ref())
			}
		}
	}
	plan.Visit(node, func(plan.Node) {}, func(expr plan.Expr) {
		for _, subquery := range plan.Subqueries(expr) {
			if subquery.Test != nil {
				terms = append(terms, subquery.Test)
			}
		}
	})
	for _, term := range terms {
		for _, sides := range equated(term) {
			e.join(sides[0], sides[1])
		}
	}
}

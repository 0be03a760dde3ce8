package standing

import (
	"slices"

	"lacuna/internal/plan"
)

// ties is what a query says of one scan's channels, whatever their readings are. Each row
// to which a channel matters meets all of it, so to leave a part out only adds channels.
type ties struct {
	scan   *plan.Scan
	conds  []plan.Expr
	values []value
	tables []table
	// padded has the columns that an outer join may make NULL for want of the channel. What is said of them above it does not count.
	padded plan.ColumnSet
	// keys has the key columns of the other scans of streams.
	keys plan.ColumnSet
}

type value struct {
	column plan.Column
	expr   plan.Expr
}

// table is a part of the plan that reads no stream. On is set if it is the right side of a left join.
type table struct {
	node plan.Node
	on   plan.Expr
}

func tiesOf(root plan.Node, scan *plan.Scan) *ties {
	t := &ties{scan: scan, padded: plan.ColumnSet{}, keys: plan.ColumnSet{}}
	reads := map[plan.Node]int{}
	plan.EachNode(root, func(node plan.Node) { reads[node]++ })
	// Each reader of a shared part has conditions of its own, so only those inside that part count.
	plan.Contains(root, func(node plan.Node) bool {
		root = node
		return reads[node] == reads[scan] && t.isIn(node)
	})
	t.gather(root)
	return t
}

func (t *ties) isIn(node plan.Node) bool {
	return plan.Contains(node, func(n plan.Node) bool { return n == plan.Node(t.scan) })
}

// varies reports whether a node's own rows depend on more than tables.
func varies(node plan.Node) bool {
	switch node.(type) {
	case *plan.VirtualScan, *plan.History:
		return true
	}
	return plan.IsStreamScan(node)
}

func isMoving(e plan.Expr) bool { return calls(e, moves) || plan.CallsHistory(e) }

func isTable(node plan.Node) bool {
	return !plan.Contains(node, varies) && len(plan.OuterColumns(node)) == 0 && !plan.NodeHolds(node, isMoving)
}

func (t *ties) counts(e plan.Expr) bool {
	return !plan.FreeColumns(e).Overlaps(t.padded) && !plan.HoldsDeep(e, isMoving) &&
		!slices.ContainsFunc(plan.Subqueries(e), func(s *plan.Subquery) bool { return plan.Contains(s.Input, varies) })
}

func (t *ties) require(conds ...plan.Expr) {
	t.conds = append(t.conds, slices.DeleteFunc(plan.Conjuncts(conds...), func(e plan.Expr) bool { return !t.counts(e) })...)
}

func (t *ties) define(columns []plan.Column, exprs []plan.Expr) {
	for i, e := range exprs {
		if t.counts(e) {
			t.values = append(t.values, value{columns[i], e})
		}
	}
}

// gather takes a node that has the scan, or one of whose rows must go with the scan's.
func (t *ties) gather(node plan.Node) {
	if isTable(node) {
		t.tables = append(t.tables, table{node: node})
		return
	}
	switch n := node.(type) {
	case *plan.Scan:
		if n != t.scan && n.Relation.Stream != nil {
			t.keys = plan.Union(t.keys, plan.SetOf(sourceOf(n).Key))
		}
	case *plan.Filter:
		t.gather(n.Input)
		t.require(n.Cond)
	case *plan.Project:
		t.gather(n.Input)
		t.define(n.Output, n.Exprs)
	case *plan.Join:
		t.join(n)
	case *plan.SetOp:
		if at := slices.IndexFunc(n.Inputs, t.isIn); at >= 0 {
			t.gather(n.Inputs[at])
			t.define(n.Output, plan.Refs(n.Inputs[at].Columns()))
		}
	default:
		// Some nodes, such as an aggregate with no keys, give a row though their input has none.
		groups, isAggregate := n.(*plan.Aggregate)
		plan.Visit(n, func(input plan.Node) {
			if t.isIn(input) || isAggregate && len(groups.Keys) > 0 {
				t.gather(input)
			}
		}, func(plan.Expr) {})
	}
	plan.Visit(node, func(plan.Node) {}, func(e plan.Expr) {
		for _, subquery := range plan.Subqueries(e) {
			if t.isIn(subquery.Input) {
				t.gather(subquery.Input)
				t.require(orTrue(subquery.Test))
			}
		}
	})
}

func (t *ties) join(n *plan.Join) {
	switch {
	case n.Kind == plan.FullJoin:
		for _, side := range []plan.Node{n.Left, n.Right} {
			if t.isIn(side) {
				t.gather(side)
			}
		}
		t.padded = plan.Union(t.padded, plan.SetOf(n.Columns()))
	case n.Kind == plan.InnerJoin || n.Kind == plan.SemiJoin || t.isIn(n.Right):
		t.gather(n.Left)
		t.gather(n.Right)
		if t.require(n.On...); n.Kind == plan.LeftJoin {
			t.padded = plan.Union(t.padded, plan.SetOf(n.Right.Columns()))
		}
	default:
		t.gather(n.Left)
		if on := plan.AllOf(n.On); n.Kind == plan.LeftJoin && isTable(n.Right) && t.counts(on) {
			t.tables = append(t.tables, table{n.Right, on})
		}
	}
}

// Tie returns a plain plan that gives each row of channels the values that the query's columns may have where that
// channel matters, for as many columns as keys and tables settle. Channels must have the columns of Key.
// The plan is nil if it would tell no more than Conds and Shown do.
func (s Source) Tie(channels plan.Node, identity []plan.Column) plan.Node {
	t := *s.ties
	t.conds, t.values, t.tables = slices.Clone(t.conds), slices.Clone(t.values), slices.Clone(t.tables)
	node := channels
	for next := node; next != nil; next = t.extend(node) {
		node = next
	}
	shown := slices.DeleteFunc(slices.Clone(s.Shown), func(at int) bool { return at < 0 })
	tied := slices.DeleteFunc(slices.Clone(identity), func(c plan.Column) bool { return plan.Position(node.Columns(), c.ID) < 0 })
	readsTable := plan.Contains(node, func(n plan.Node) bool { return n != channels && isTable(n) })
	if len(shown) == len(s.Key) || len(tied) <= len(shown) && !readsTable {
		return nil
	}
	return node
}

// extend applies one more of the ties to a plan, or returns nil. It joins a table only by a condition, and so makes no cross product.
func (t *ties) extend(node plan.Node) plan.Node {
	columns := node.Columns()
	has := plan.SetOf(columns)
	within := func(e plan.Expr, set plan.ColumnSet) bool {
		return len(plan.Union(set, plan.FreeColumns(e))) == len(set)
	}
	with := func(v value) plan.Node {
		return &plan.Project{Input: node, Output: append(slices.Clone(columns), v.column), Exprs: append(plan.Refs(columns), v.expr)}
	}
	for i, cond := range t.conds {
		if within(cond, has) {
			t.conds = slices.Delete(t.conds, i, i+1)
			return &plan.Filter{Input: node, Cond: cond}
		}
	}
	for _, v := range t.values {
		if !has.Has(v.column.ID) && within(v.expr, has) {
			return with(v)
		}
	}
	for _, cond := range t.conds {
		for _, sides := range equated(cond) {
			if key, ok := sides[0].(*plan.Ref); ok && t.keys.Has(key.Column.ID) && !has.Has(key.Column.ID) && within(sides[1], has) {
				return with(value{key.Column, sides[1]})
			}
		}
	}
	for _, table := range t.tables {
		own := plan.SetOf(table.node.Columns())
		links := func(cond plan.Expr) bool {
			free := plan.FreeColumns(cond)
			return free.Overlaps(own) && free.Overlaps(has) && within(cond, plan.Union(own, has))
		}
		switch {
		case own.Overlaps(has):
		case table.on != nil && links(table.on):
			return &plan.Join{Kind: plan.LeftJoin, Left: node, Right: table.node, On: plan.Conjuncts(table.on)}
		case table.on == nil && slices.ContainsFunc(t.conds, links):
			// The conditions follow as filters, which the optimiser moves into the join.
			return &plan.Join{Left: node, Right: table.node}
		}
	}
	return nil
}

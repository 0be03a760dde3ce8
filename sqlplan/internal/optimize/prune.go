package optimize

import (
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
)

func pruneColumns(node plan.Node) plan.Node { return pruneTo(node, node.Columns()) }

// pruneTo returns a node with just the given columns, in order.
func pruneTo(node plan.Node, columns []plan.Column) plan.Node {
	return project(prune(node, plan.SetOf(columns)), columns, plan.Refs(columns))
}

// narrow is prune for the input of a node that copies rows, which should carry nothing idle.
func narrow(node plan.Node, needed plan.ColumnSet) plan.Node {
	pruned := prune(node, needed)
	columns := among(pruned.Columns(), needed)
	return project(pruned, columns, plan.Refs(columns))
}

// prune returns a node with those of its columns that are needed, and perhaps more, in any order.
func prune(node plan.Node, needed plan.ColumnSet) plan.Node {
	switch n := node.(type) {
	case *plan.Scan:
		scan := *n
		kept := eval.Among(plan.Union(needed, freeColumns(n.Filter...)), n.Output)
		scan.Output, scan.Source = lists.Pick(nil, n.Output, kept), lists.Pick(nil, n.Source, kept)
		return &scan
	case *plan.VirtualScan:
		scan, kept := *n, eval.Among(needed, n.Output)
		scan.Output, scan.Source = lists.Pick(nil, n.Output, kept), lists.Pick(nil, n.Source, kept)
		return &scan
	case *plan.History:
		return exactly(n, among(n.Columns(), needed))
	case *plan.Filter:
		if _, ok := n.Input.(*plan.History); ok {
			return exactly(n, among(n.Columns(), needed))
		}
		return &plan.Filter{Input: prune(n.Input, plan.Union(needed, freeColumns(n.Cond))), Cond: n.Cond}
	case *plan.Project:
		return pruneProject(n, needed)
	case *plan.Join:
		join := *n
		needed = plan.Union(needed, freeColumns(n.On...))
		if join.Right = narrow(n.Right, needed); n.Lateral {
			needed = plan.Union(needed, plan.OuterColumns(join.Right))
		}
		join.Left = narrow(n.Left, needed)
		return &join
	case *plan.Aggregate:
		aggregate := *n
		aggregate.Calls, _ = lists.Split(n.Calls, func(call plan.AggregateCall) bool { return needed.Has(call.Output.ID) })
		used := plan.Union(plan.SetOf(n.Keys), usedBy(&aggregate))
		for _, call := range aggregate.Calls {
			addSortKeys(used, call.OrderBy)
		}
		aggregate.Input = prune(n.Input, used)
		return &aggregate
	case *plan.OverTime:
		scan, _ := n.Input.(*plan.Scan)
		used := plan.Union(usedBy(n), plan.SetOf(append(scan.KeyColumns(), scan.ColumnOf(scan.Relation.Stream.Time))))
		return plan.Edit(n, func(c *plan.OverTime) { c.Input = prune(scan, used) })
	case *plan.Window:
		window := *n
		if window.Calls, _ = lists.Split(n.Calls, func(call plan.WindowCall) bool { return needed.Has(call.Output.ID) }); len(window.Calls) == 0 {
			return prune(n.Input, needed)
		}
		window.Input = narrow(n.Input, addSortKeys(plan.Union(plan.Union(needed, plan.SetOf(n.Partition)), usedBy(&window)), n.Order))
		return &window
	case *plan.Sort:
		return &plan.Sort{Input: narrow(n.Input, addSortKeys(plan.Union(needed, nil), n.Keys)), Keys: n.Keys}
	case *plan.Limit:
		limit := *n
		limit.Input = prune(n.Input, addSortKeys(plan.Union(needed, nil), n.Ties))
		return &limit
	case *plan.DistinctOn:
		return &plan.DistinctOn{Input: prune(n.Input, plan.Union(needed, plan.SetOf(n.Keys))), Keys: n.Keys}
	case *plan.ProjectSet:
		return mapInputs(n, func(input plan.Node) plan.Node { return narrow(input, plan.Union(needed, usedBy(n))) })
	case *plan.SetOp:
		if n.Kind == plan.UnionAll {
			kept := eval.Among(needed, n.Output)
			pruned := mapInputs(n, func(input plan.Node) plan.Node { return pruneTo(input, lists.Pick(nil, input.Columns(), kept)) }).(*plan.SetOp)
			pruned.Output = lists.Pick(nil, n.Output, kept)
			return pruned
		}
	}
	return mapInputs(node, pruneColumns)
}

// usedBy returns the columns that a node's own expressions use.
func usedBy(n plan.Node) plan.ColumnSet {
	var exprs []plan.Expr
	plan.Visit(n, func(plan.Node) {}, func(e plan.Expr) { exprs = append(exprs, e) })
	return freeColumns(exprs...)
}

func addSortKeys(set plan.ColumnSet, keys []plan.SortKey) plan.ColumnSet {
	for _, key := range keys {
		set[key.Column.ID] = key.Column
	}
	return set
}

func pruneProject(n *plan.Project, needed plan.ColumnSet) plan.Node {
	var kept []int
	for i, c := range n.Output {
		if needed.Has(c.ID) || isVolatile(n.Exprs[i]) {
			kept = append(kept, i)
		}
	}
	output, exprs := lists.Pick(nil, n.Output, kept), lists.Pick(nil, n.Exprs, kept)
	return project(prune(n.Input, freeColumns(exprs...)), output, exprs)
}

// project returns a projection of input. It is merged with one below if that
// computes nothing twice, and is left out if it would change nothing.
func project(input plan.Node, output []plan.Column, exprs []plan.Expr) plan.Node {
	if slices.Equal(input.Columns(), output) && slices.EqualFunc(exprs, output, isRefTo) {
		return input
	}
	below, ok := input.(*plan.Project)
	if !ok || !canMerge(below, exprs) {
		return &plan.Project{Input: input, Output: output, Exprs: exprs}
	}
	return project(below.Input, output, lists.Map(exprs, define(below.Output, below.Exprs).inline))
}

func canMerge(below *plan.Project, exprs []plan.Expr) bool {
	sources := define(below.Output, below.Exprs)
	if slices.ContainsFunc(below.Exprs, isVolatile) || slices.ContainsFunc(exprs, func(e plan.Expr) bool { return !sources.canInline(e) }) {
		return false
	}
	used := map[plan.ColumnID]bool{}
	return !plan.Holds(&plan.And{Terms: exprs}, func(e plan.Expr) bool {
		ref, ok := e.(*plan.Ref)
		if !ok {
			return false
		}
		switch sources[ref.Column.ID].(type) {
		case nil, *plan.Ref, *plan.Const, *plan.Param:
			return false
		}
		again := used[ref.Column.ID]
		used[ref.Column.ID] = true
		return again
	})
}

package optimize

import (
	"slices"

	"lacuna/internal/plan"
)

func pruneColumns(node plan.Node) plan.Node { return pruneTo(node, node.Columns()) }

// pruneTo returns a node with just the given columns, in order.
func pruneTo(node plan.Node, columns []plan.Column) plan.Node {
	return project(prune(node, plan.SetOf(columns)), columns, refs(columns))
}

// narrow is prune for the input of a node that copies rows, which should carry nothing idle.
func narrow(node plan.Node, needed plan.ColumnSet) plan.Node {
	pruned := prune(node, needed)
	columns := among(pruned.Columns(), needed)
	return project(pruned, columns, refs(columns))
}

// prune returns a node with those of its columns that are needed, and perhaps more, in any order.
func prune(node plan.Node, needed plan.ColumnSet) plan.Node {
	switch n := node.(type) {
	case *plan.Scan:
		scan := *n
		kept := positions(n.Output, union(needed, freeColumns(n.Filter...)))
		scan.Output, scan.Source = pick(n.Output, kept), pick(n.Source, kept)
		return &scan
	case *plan.VirtualScan:
		scan, kept := *n, positions(n.Output, needed)
		scan.Output, scan.Source = pick(n.Output, kept), pick(n.Source, kept)
		return &scan
	case *plan.History:
		return exactly(n, among(n.Columns(), needed))
	case *plan.Filter:
		if _, ok := n.Input.(*plan.History); ok {
			return exactly(n, among(n.Columns(), needed))
		}
		return &plan.Filter{Input: prune(n.Input, union(needed, freeColumns(n.Cond))), Cond: n.Cond}
	case *plan.Project:
		return pruneProject(n, needed)
	case *plan.Join:
		join := *n
		needed = union(needed, freeColumns(n.On...))
		if join.Right = narrow(n.Right, needed); n.Lateral {
			needed = union(needed, plan.OuterColumns(join.Right))
		}
		join.Left = narrow(n.Left, needed)
		return &join
	case *plan.Aggregate:
		aggregate := *n
		aggregate.Calls, _ = split(n.Calls, func(call plan.AggregateCall) bool { return needed.Has(call.Output.ID) })
		used := union(plan.SetOf(n.Keys), usedBy(&aggregate))
		for _, call := range aggregate.Calls {
			addSortKeys(used, call.OrderBy)
		}
		aggregate.Input = prune(n.Input, used)
		return &aggregate
	case *plan.Window:
		window := *n
		if window.Calls, _ = split(n.Calls, func(call plan.WindowCall) bool { return needed.Has(call.Output.ID) }); len(window.Calls) == 0 {
			return prune(n.Input, needed)
		}
		window.Input = narrow(n.Input, addSortKeys(union(union(needed, plan.SetOf(n.Partition)), usedBy(&window)), n.Order))
		return &window
	case *plan.Sort:
		return &plan.Sort{Input: narrow(n.Input, addSortKeys(union(needed, nil), n.Keys)), Keys: n.Keys}
	case *plan.Limit:
		limit := *n
		limit.Input = prune(n.Input, addSortKeys(union(needed, nil), n.Ties))
		return &limit
	case *plan.DistinctOn:
		return &plan.DistinctOn{Input: prune(n.Input, union(needed, plan.SetOf(n.Keys))), Keys: n.Keys}
	case *plan.ProjectSet:
		return mapInputs(n, func(input plan.Node) plan.Node { return narrow(input, union(needed, usedBy(n))) })
	case *plan.SetOp:
		if n.Kind == plan.UnionAll {
			kept := positions(n.Output, needed)
			pruned := mapInputs(n, func(input plan.Node) plan.Node { return pruneTo(input, pick(input.Columns(), kept)) }).(*plan.SetOp)
			pruned.Output = pick(n.Output, kept)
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

func positions(columns []plan.Column, set plan.ColumnSet) []int {
	var found []int
	for i, c := range columns {
		if set.Has(c.ID) {
			found = append(found, i)
		}
	}
	return found
}

func pick[T any](items []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, position := range positions {
		picked[i] = items[position]
	}
	return picked
}

func pruneProject(n *plan.Project, needed plan.ColumnSet) plan.Node {
	var kept []int
	for i, c := range n.Output {
		if needed.Has(c.ID) || isVolatile(n.Exprs[i]) {
			kept = append(kept, i)
		}
	}
	output, exprs := pick(n.Output, kept), pick(n.Exprs, kept)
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
	sources, merged := define(below.Output, below.Exprs), make([]plan.Expr, len(exprs))
	for i, e := range exprs {
		merged[i] = sources.inline(e)
	}
	return project(below.Input, output, merged)
}

func canMerge(below *plan.Project, exprs []plan.Expr) bool {
	sources := define(below.Output, below.Exprs)
	if slices.ContainsFunc(below.Exprs, isVolatile) || slices.ContainsFunc(exprs, func(e plan.Expr) bool { return !sources.canInline(e) }) {
		return false
	}
	used := map[plan.ColumnID]bool{}
	return !holds(&plan.And{Terms: exprs}, func(e plan.Expr) bool {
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

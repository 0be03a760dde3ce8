package bind

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
)

// PostgreSQL's limits on grouping sets.
const (
	maxGroupingSets = 4096
	maxCubeItems    = 12
)

// grouping is a bound GROUP BY.
type grouping struct {
	keys []plan.Expr
	// sets holds indexes of keys, sorted. A plain GROUP BY is one set, and so is none.
	sets [][]int
	// targets has, for each key, the item of the select list that it is, or -1. Two
	// equal items are two keys, of which a grouping set may hold one without the other.
	targets []int
}

type groupBinder struct {
	*binder
	grouping
	list *selectList
	// inSets is whether any item is a ROLLUP, CUBE or GROUPING SETS.
	inSets bool
}

func (b *binder) groupBy(syntax *ast.Select, list *selectList) grouping {
	list.scope.in(clause{name: "GROUP BY", sets: true})
	g := &groupBinder{binder: b, list: list}
	g.inSets = slices.ContainsFunc(syntax.GroupBy, func(item ast.Expr) bool { _, ok := item.(*ast.GroupingSet); return ok })
	sets := [][]int{nil}
	for _, item := range syntax.GroupBy {
		sets = g.product(item, sets, g.setsOf(item))
	}
	var result [][]int
	for _, set := range sets {
		slices.Sort(set)
		set = slices.Compact(set)
		if !syntax.GroupDistinct || !slices.ContainsFunc(result, func(seen []int) bool { return slices.Equal(seen, set) }) {
			result = append(result, set)
		}
	}
	g.sets = result
	return g.grouping
}

func (g *groupBinder) product(at ast.Node, left, right [][]int) (sets [][]int) {
	if len(left)*len(right) > maxGroupingSets {
		g.failf(at, sqlerr.StatementTooComplex, "too many grouping sets present (maximum %d)", maxGroupingSets)
		return left
	}
	if g.failed() {
		return left
	}
	for _, l := range left {
		for _, r := range right {
			sets = append(sets, slices.Concat(l, r))
		}
	}
	return sets
}

// setsOf returns the grouping sets that one item stands for.
func (g *groupBinder) setsOf(item ast.Expr) (sets [][]int) {
	syntax, ok := item.(*ast.GroupingSet)
	if !ok {
		return [][]int{g.keysOf(item)}
	}
	switch syntax.Kind {
	case ast.SetsGrouping:
		for _, inner := range syntax.Items {
			sets = append(sets, g.setsOf(inner)...)
		}
		return sets
	case ast.RollupGrouping:
		parts := lists.Map(syntax.Items, g.keysOf)
		for n := len(parts); n >= 0 && !g.failed(); n-- {
			sets = append(sets, slices.Concat(parts[:n]...))
		}
		return sets
	}
	sets = [][]int{nil}
	if len(syntax.Items) > maxCubeItems {
		g.failf(syntax, sqlerr.TooManyColumns, "CUBE is limited to %d elements", maxCubeItems)
	}
	for _, inner := range syntax.Items {
		sets = g.product(syntax, sets, [][]int{g.keysOf(inner), nil})
	}
	return sets
}

func (g *groupBinder) keysOf(item ast.Expr) []int {
	if row, ok := item.(*ast.Row); ok && !row.Explicit {
		return slices.Concat(lists.Map(row.Fields, g.keysOf)...)
	}
	key, named := g.key(item)
	if named < 0 || !g.inSets {
		named = slices.IndexFunc(g.list.targets, func(t target) bool { return g.equal(t.expr, key) })
	}
	for index, known := range g.keys {
		if g.equal(known, key) && g.targets[index] == named {
			return []int{index}
		}
	}
	g.keys, g.targets = append(g.keys, key), append(g.targets, named)
	return []int{len(g.keys) - 1}
}

// key binds one expression, and returns the target that it names, or -1.
// Unlike in ORDER BY, an input column's name wins over an output's.
func (g *groupBinder) key(syntax ast.Expr) (plan.Expr, int) {
	sc, index := g.list.scope, -1
	if input, _ := g.columnInScope(syntax, sc, bareName(syntax)); input == nil {
		index = g.namedTarget(syntax, g.list)
	}
	if index < 0 {
		return g.comparable(start{syntax}, g.expr(syntax, sc), "equality"), -1
	}
	t := &g.list.targets[index]
	if ref := g.findRef(sc.level, fromAggregate, t.expr); ref != nil {
		g.failf(g.placeOf(ref, syntax), sqlerr.GroupingError, "aggregate functions are not allowed in GROUP BY")
	}
	if ref := g.findRef(sc.level, fromWindow, t.expr); ref != nil {
		g.failf(g.placeOf(ref, syntax), sqlerr.WindowingError, "window functions are not allowed in GROUP BY")
	}
	t.expr = g.comparable(start{syntax}, t.expr, "equality")
	return t.expr, index
}

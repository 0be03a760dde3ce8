package bind

import (
	"slices"

	"lacuna/internal/ast"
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
}

type groupBinder struct {
	*binder
	list *selectList
	keys []plan.Expr
}

func (b *binder) groupBy(syntax *ast.Select, list *selectList) grouping {
	list.scope.in(clause{name: "GROUP BY", sets: true})
	g := &groupBinder{binder: b, list: list}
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
	return grouping{keys: g.keys, sets: result}
}

func (g *groupBinder) product(at ast.Node, left, right [][]int) (sets [][]int) {
	if len(left)*len(right) > maxGroupingSets {
		g.failf(at, sqlerr.StatementTooComplex, "too many grouping sets present (maximum %d)", maxGroupingSets)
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
		parts := mapped(syntax.Items, g.keysOf)
		for n := len(parts); n >= 0; n-- {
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
		return slices.Concat(mapped(row.Fields, g.keysOf)...)
	}
	key := g.key(item)
	index := slices.IndexFunc(g.keys, func(known plan.Expr) bool { return g.equal(known, key) })
	if index < 0 {
		index, g.keys = len(g.keys), append(g.keys, key)
	}
	return []int{index}
}

// key binds one expression. Unlike in ORDER BY, an input column's name wins over an output's.
func (g *groupBinder) key(syntax ast.Expr) plan.Expr {
	sc, index := g.list.scope, -1
	if input, _ := g.columnInScope(syntax, sc, bareName(syntax)); input == nil {
		index = g.namedTarget(syntax, g.list)
	}
	if index < 0 {
		return g.comparable(start{syntax}, g.expr(syntax, sc), "equality")
	}
	t := &g.list.targets[index]
	if ref := g.findRef(sc.level, fromAggregate, t.expr); ref != nil {
		g.failf(g.placeOf(ref, syntax), sqlerr.GroupingError, "aggregate functions are not allowed in GROUP BY")
	}
	if ref := g.findRef(sc.level, fromWindow, t.expr); ref != nil {
		g.failf(g.placeOf(ref, syntax), sqlerr.WindowingError, "window functions are not allowed in GROUP BY")
	}
	t.expr = g.comparable(start{syntax}, t.expr, "equality")
	return t.expr
}

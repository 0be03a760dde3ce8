package optimize

import (
	"cmp"
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/plan"
)

// region is a tree of inner joins, whose inputs may be joined in any order.
type region struct {
	inputs  []plan.Node
	conds   []plan.Expr
	columns plan.ColumnSet
	inputOf map[plan.ColumnID]int
}

func isPlainInner(n *plan.Join) bool {
	return n.Kind == plan.InnerJoin && !n.Lateral && !slices.ContainsFunc(n.On, isVolatile)
}

func regionOf(n *plan.Join) *region {
	r := &region{columns: plan.ColumnSet{}, inputOf: map[plan.ColumnID]int{}}
	r.add(n)
	return r
}

func (r *region) add(node plan.Node) {
	if n, ok := node.(*plan.Join); ok && isPlainInner(n) {
		r.add(n.Left)
		r.add(n.Right)
		r.conds = append(r.conds, conjuncts(n.On...)...)
		return
	}
	for _, c := range node.Columns() {
		r.columns[c.ID], r.inputOf[c.ID] = c, len(r.inputs)
	}
	r.inputs = append(r.inputs, node)
}

// inputsOf returns, in order, the inputs whose columns e uses.
func (r *region) inputsOf(e plan.Expr) []int {
	var inputs []int
	for id := range plan.FreeColumns(e) {
		if input, ok := r.inputOf[id]; ok {
			inputs = append(inputs, input)
		}
	}
	slices.Sort(inputs)
	return slices.Compact(inputs)
}

// Sides are exchanged only for a clear gain, so that small joins give their rows
// in the order in which they were written.
const (
	smallSide = 256
	// outerSwapRatio is how much larger the right side of a left, semi or anti
	// join must be for the left to be hashed instead.
	outerSwapRatio = 4
)

func (o *optimizer) orderJoins(node plan.Node) plan.Node {
	n, ok := node.(*plan.Join)
	if ok && isPlainInner(n) {
		return exactly(o.orderRegion(regionOf(n)), n.Columns())
	}
	node = mapInputs(node, o.orderJoins)
	if ok && !n.Lateral && n.Kind != plan.InnerJoin && n.Kind != plan.FullJoin {
		n = node.(*plan.Join)
		n.HashLeft = o.rows(n.Right) > max(smallSide, outerSwapRatio*o.rows(n.Left))
	}
	return node
}

// joinEdge is a condition that has yet to be placed.
type joinEdge struct {
	cond plan.Expr
	// trees lists, in order, the trees that hold the inputs that it uses.
	trees       []int
	selectivity float64
}

// orderRegion is greedy: it starts with a tree for each input, and keeps joining
// the two that a condition connects and whose join is smallest.
func (o *optimizer) orderRegion(r *region) plan.Node {
	trees := lists.Map(r.inputs, o.orderJoins)
	edges := make([]joinEdge, len(r.conds))
	for i, cond := range r.conds {
		edges[i] = joinEdge{cond: cond, trees: r.inputsOf(cond), selectivity: defaultSelectivity}
		if ends := edges[i].trees; len(ends) == 2 {
			edges[i].selectivity = o.joinSelectivity(cond, trees[ends[0]], trees[ends[1]])
		}
	}
	for range len(trees) - 1 {
		if o.stopped() {
			return r.inputs[0]
		}
		a, b, rows := o.bestPair(trees, edges)
		join := &plan.Join{Left: trees[a], Right: trees[b]}
		if o.rows(join.Right) > max(smallSide, o.rows(join.Left)) {
			join.Left, join.Right = join.Right, join.Left
		}
		open := edges[:0]
		for _, edge := range edges {
			if i := slices.Index(edge.trees, b); i >= 0 {
				edge.trees[i] = a
				slices.Sort(edge.trees)
				edge.trees = slices.Compact(edge.trees)
			}
			if len(edge.trees) == 0 || len(edge.trees) == 1 && edge.trees[0] == a {
				join.On = append(join.On, edge.cond)
			} else {
				open = append(open, edge)
			}
		}
		edges, trees[a], trees[b], o.estimates[join] = open, join, nil, max(rows, 1)
	}
	return trees[0]
}

// bestPair returns the two trees to join next, the earlier first, and the size of their join.
func (o *optimizer) bestPair(trees []plan.Node, edges []joinEdge) (a, b int, rows float64) {
	a = -1
	for _, edge := range edges {
		if len(edge.trees) != 2 {
			continue
		}
		// Conditions between two inputs are seldom independent, so only the strongest counts.
		x, y := edge.trees[0], edge.trees[1]
		if joined := o.rows(trees[x]) * o.rows(trees[y]) * edge.selectivity; a < 0 || joined < rows {
			a, b, rows = x, y, joined
		}
	}
	if a >= 0 {
		return a, b, rows
	}
	var left []int
	for i, tree := range trees {
		if tree != nil {
			left = append(left, i)
		}
	}
	if i := slices.IndexFunc(edges, func(edge joinEdge) bool { return len(edge.trees) > 2 }); i >= 0 {
		left = slices.Clone(edges[i].trees)
	}
	slices.SortStableFunc(left, func(x, y int) int { return cmp.Compare(o.rows(trees[x]), o.rows(trees[y])) })
	a, b = min(left[0], left[1]), max(left[0], left[1])
	return a, b, o.rows(trees[a]) * o.rows(trees[b])
}

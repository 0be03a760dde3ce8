package optimize

import (
	"math"
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/plan"
)

// Guesses, for want of statistics on values.
const (
	unknownRows         = 200
	equalitySelectivity = 0.02
	defaultSelectivity  = 1.0 / 3
)

// Rows estimates how many rows a plan gives, as the optimiser does to order joins.
func Rows(node plan.Node, statistics Statistics) float64 {
	return (&optimizer{statistics: statistics, estimates: map[plan.Node]float64{}}).rows(node)
}

// rows estimates how many rows a node gives. It is at least 1.
func (o *optimizer) rows(node plan.Node) float64 {
	rows, ok := o.estimates[node]
	if !ok {
		rows = min(max(o.estimate(node), 1), math.MaxFloat32)
		o.estimates[node] = rows
	}
	return rows
}

func (o *optimizer) estimate(node plan.Node) float64 {
	switch n := node.(type) {
	case *plan.Scan:
		return o.size(n.Relation) * o.selectivity(&plan.And{Terms: n.Filter}, n)
	case *plan.Values:
		return float64(len(n.Rows))
	case *plan.Filter:
		return o.rows(n.Input) * o.selectivity(n.Cond, n.Input)
	case *plan.ProjectSet:
		return o.rows(n.Input) * unknownRows
	case *plan.Join:
		return o.joinRows(n)
	case *plan.Aggregate:
		return o.groups(n.Input, n.Keys)
	case *plan.DistinctOn:
		return o.groups(n.Input, n.Keys)
	case *plan.Limit:
		if count, ok := n.Count.(*plan.Const); ok && !count.Value.IsNull() {
			return min(o.rows(n.Input), float64(count.Value.Int()))
		}
	}
	total := 0.0
	plan.Visit(node, func(input plan.Node) { total += o.rows(input) }, func(plan.Expr) {})
	if total == 0 {
		return unknownRows
	}
	return total
}

func (o *optimizer) size(relation *catalog.Relation) float64 {
	if o.statistics == nil {
		return unknownRows
	}
	return max(float64(o.statistics.RowCount(relation)), 1)
}

func (o *optimizer) groups(input plan.Node, keys []plan.Column) float64 {
	rows := o.rows(input)
	if len(keys) == 0 {
		return 1
	}
	return math.Pow(rows, 1-1/float64(len(keys)+1))
}

func (o *optimizer) joinRows(n *plan.Join) float64 {
	left := o.rows(n.Left)
	if n.Kind == plan.SemiJoin || n.Kind == plan.AntiJoin {
		return left / 2
	}
	selectivity := 1.0
	for _, cond := range n.On {
		selectivity = min(selectivity, o.joinSelectivity(cond, n.Left, n.Right))
	}
	rows := left * o.rows(n.Right) * selectivity
	if n.Kind != plan.InnerJoin {
		return max(rows, left)
	}
	return rows
}

// joinSelectivity takes an equality to be a reference to a key: the declared one
// if there is one, and else that of the smaller relation.
func (o *optimizer) joinSelectivity(cond plan.Expr, left, right plan.Node) float64 {
	c, ok := cond.(*plan.Compare)
	if !ok || c.Op != plan.Eq && c.Op != plan.Same {
		return defaultSelectivity
	}
	x, y := c.Left, c.Right
	if !uses(x, plan.SetOf(left.Columns())) {
		x, y = y, x
	}
	leftRows, leftUnique := o.domain(left, x)
	rightRows, rightUnique := o.domain(right, y)
	switch {
	case leftUnique && rightUnique:
		return 1 / max(leftRows, rightRows)
	case leftUnique:
		return 1 / leftRows
	case rightUnique:
		return 1 / rightRows
	}
	return 1 / min(leftRows, rightRows)
}

// domain returns the size, before any filter, of the relation that e comes from, and whether e is a key of it.
func (o *optimizer) domain(node plan.Node, e plan.Expr) (rows float64, unique bool) {
	if relation, unique := sourceOf(node, e); relation != nil {
		return o.size(relation), unique
	}
	return o.rows(node), false
}

// sourceOf returns the relation of which e is a column, or nil, and whether e is a key of it.
func sourceOf(node plan.Node, e plan.Expr) (relation *catalog.Relation, unique bool) {
	if ref, ok := e.(*plan.Ref); ok {
		if scan, column := origin(node, ref.Column.ID); scan != nil {
			return scan.Relation, slices.ContainsFunc(scan.Relation.Indexes, func(index catalog.Index) bool {
				return index.Unique && slices.Equal(index.Columns, []int{column})
			})
		}
	}
	return nil, false
}

// origin returns the scan, and the column of its relation, whose values a column
// of node has, never replaced by an outer join's NULL; or nil.
func origin(node plan.Node, id plan.ColumnID) (*plan.Scan, int) {
	switch n := node.(type) {
	case *plan.Scan:
		if i := plan.Position(n.Output, id); i >= 0 && n.Source[i] != plan.RowID {
			return n, n.Source[i]
		}
	case *plan.Filter:
		return origin(n.Input, id)
	case *plan.Project:
		if i := plan.Position(n.Output, id); i >= 0 {
			if ref, ok := n.Exprs[i].(*plan.Ref); ok {
				return origin(n.Input, ref.Column.ID)
			}
		}
	case *plan.Join:
		if n.Kind == plan.FullJoin {
			break
		}
		if scan, column := origin(n.Left, id); scan != nil || n.Kind != plan.InnerJoin {
			return scan, column
		}
		return origin(n.Right, id)
	}
	return nil, 0
}

// selectivity estimates the share of node's rows for which cond is true.
func (o *optimizer) selectivity(cond plan.Expr, node plan.Node) float64 {
	equality := func(e plan.Expr) float64 {
		if relation, unique := sourceOf(node, e); unique {
			return 1 / o.size(relation)
		}
		return equalitySelectivity
	}
	switch e := cond.(type) {
	case *plan.And:
		share := 1.0
		for _, term := range e.Terms {
			share *= o.selectivity(term, node)
		}
		return share
	case *plan.Or:
		rest := 1.0
		for _, term := range e.Terms {
			rest *= 1 - o.selectivity(term, node)
		}
		return 1 - rest
	case *plan.Not:
		return 1 - o.selectivity(e.Arg, node)
	case *plan.In:
		return min(equality(e.Arg)*float64(len(e.List)), 0.5)
	case *plan.IsNull:
		return equalitySelectivity
	case *plan.Compare:
		switch e.Op {
		case plan.Eq, plan.Same:
			return min(equality(e.Left), equality(e.Right))
		case plan.Ne:
			return 1 - equalitySelectivity
		}
	}
	return defaultSelectivity
}

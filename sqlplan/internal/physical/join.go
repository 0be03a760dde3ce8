package physical

import (
	"lacuna/internal/eval"
	"lacuna/internal/plan"
)

// distinctChannels groups the right side of a semi or anti join that asks only
// for a stream's keys. The summaries of runs can mostly answer that aggregate.
func distinctChannels(node plan.Node) plan.Node {
	n, ok := node.(*plan.Join)
	if !ok || n.Lateral || n.Kind != plan.SemiJoin && n.Kind != plan.AntiJoin {
		return node
	}
	scan, inline := logicalStreamBelow(n.Right)
	if keys := plan.UsedColumns(n.Right.Columns(), n.On); scan != nil && len(keys) > 0 && isPerChannel(scan, inline(&plan.And{Terms: plan.Refs(keys)})) {
		n.Right = &plan.Aggregate{Input: n.Right, Keys: keys}
	}
	return n
}

func joinStrategy(node plan.Node) plan.Node {
	if n, ok := node.(*plan.Join); ok {
		return NewJoin(n)
	}
	return node
}

// NewJoin chooses a join's strategy.
func NewJoin(n *plan.Join) *Join {
	join := &Join{Join: *n, Emit: n.Columns(), Keys: JoinKeys{Residual: n.On}}
	if !n.Lateral {
		join.Keys = SplitJoin(n.On, n.Left.Columns(), n.Right.Columns())
	}
	// A semi or anti join with no equality does better by stopping at each left row's first match.
	join.HashLeft = n.HashLeft && !n.Lateral && (n.Kind == plan.LeftJoin || len(join.Keys.Left) > 0)
	return join
}

// Sides returns the probe side, the build side, and keys that have the probe side on the left.
func (n *Join) Sides() (probe, build plan.Node, keys JoinKeys) {
	if keys = n.Keys; !n.HashLeft {
		return n.Left, n.Right, keys
	}
	keys.Left, keys.Right = keys.Right, keys.Left
	return n.Right, n.Left, keys
}

// JoinKeys is a join's conditions, split into equalities to hash and the rest.
type JoinKeys struct {
	// Left[i] = Right[i] must hold; if NullSafe[i], NULL equals NULL.
	Left, Right []plan.Expr
	NullSafe    []bool
	Residual    []plan.Expr
}

// SplitJoin finds the equalities of on that have each side from one input.
func SplitJoin(on []plan.Expr, left, right []plan.Column) JoinKeys {
	var keys JoinKeys
	only := func(e plan.Expr, side, other []plan.Column) bool {
		free := plan.FreeColumns(e)
		return len(eval.Among(free, side)) > 0 && len(eval.Among(free, other)) == 0
	}
	add := func(l, r plan.Expr, op plan.CompareOp) bool {
		if !only(l, left, right) || !only(r, right, left) {
			return false
		}
		keys.Left, keys.Right = append(keys.Left, l), append(keys.Right, r)
		keys.NullSafe = append(keys.NullSafe, op == plan.Same)
		return true
	}
	for _, term := range plan.Conjuncts(on...) {
		c, ok := term.(*plan.Compare)
		hashable := ok && (c.Op == plan.Eq || c.Op == plan.Same) && !eval.IsVolatile(c)
		if !hashable || !add(c.Left, c.Right, c.Op) && !add(c.Right, c.Left, c.Op) {
			keys.Residual = append(keys.Residual, term)
		}
	}
	return keys
}

func runtimeFilters(node plan.Node) plan.Node {
	switch n := node.(type) {
	case *Join:
		n.Filters = joinFilters(n)
	case *TopN:
		if scan, inline := streamBelow(n.Input); scan != nil && len(n.Keys) > 0 && !hasExchange(n.Input) {
			n.Prunes, n.Cutoff = scan, inline(n.Keys[0].Column.Ref())
		}
	}
	return node
}

func joinFilters(n *Join) (filters []RuntimeFilter) {
	if !n.HashLeft && n.Kind != plan.InnerJoin && n.Kind != plan.SemiJoin {
		return nil // the probe side's rows are given even with no match
	}
	probe, _, keys := n.Sides()
	for i, key := range keys.Left {
		if scan, column := origin(probe, key); scan != nil {
			if at := KeyPosition(scan.Scan, column); at >= 0 || isTime(scan.Scan, column) {
				filters = append(filters, RuntimeFilter{Scan: scan, Key: i, At: at})
			}
		}
	}
	return filters
}

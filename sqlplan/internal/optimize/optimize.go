// Package optimize rewrites a plan into one that gives the same rows faster.
//
// It also runs on the inside of history queries, so a rule may rely only on what
// holds in every world. Calls of history functions look past a value at the
// reading behind it: an expression that holds one is only ever moved whole, or
// has a projection inlined into it. A History node is a leaf.
package optimize

import (
	"context"

	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/memory"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// Statistics tells the sizes of relations. An archive.Snapshot is one.
type Statistics interface {
	RowCount(relation *catalog.Relation) int64
}

type optimizer struct {
	statistics Statistics
	estimates  map[plan.Node]float64
	// guarded is whether any scan has a plan.Guard.
	guarded bool
	// folded counts the constants that were computed in env.
	env    *builtin.Env
	folded *memory.Holder
}

// Optimize returns an equivalent plan with the same columns, in the same order.
// Once ctx has ended it leaves out what it can, and the plan is not fit to run.
func Optimize(ctx context.Context, node plan.Node, statistics Statistics) plan.Node {
	env := builtin.FoldingEnv(ctx, types.DefaultStyle())
	o := &optimizer{statistics: statistics, estimates: map[plan.Node]float64{}, env: env, folded: env.Memory.NewHolder()}
	o.guarded = plan.Guards(node) != 0
	return o.optimize(node)
}

// optimize applies the rules in order. Each keeps the columns of the node that
// it is given, and all but the last leave the plans of subqueries alone.
func (o *optimizer) optimize(node plan.Node) plan.Node {
	rules := [...]func(plan.Node) plan.Node{
		// Fold constants, and bring conditions to a form with as many conjuncts as possible.
		o.simplifyAll,
		// Turn EXISTS, IN and scalar aggregates into joins.
		o.decorrelate,
		// Move conditions down to the scans; on the way, make outer joins inner
		// and carry constants across equalities.
		o.pushConditions,
		// Order inner joins, and choose the side of each join to hash.
		o.orderJoins,
		// Drop unused columns, and merge projections.
		pruneColumns,
		// Where duplicates don't matter, join a stream's channels and not its readings.
		dropDuplicates,
		// Do all of this to the subqueries that remain.
		o.optimizeSubqueries,
	}
	for _, rule := range rules {
		if !o.stopped() {
			node = rule(node)
		}
	}
	return node
}

func (o *optimizer) stopped() bool { return o.env.Err() != nil }

func (o *optimizer) optimizeSubqueries(node plan.Node) plan.Node {
	var rewrite func(plan.Expr) plan.Expr
	rewrite = func(e plan.Expr) plan.Expr {
		subquery, ok := e.(*plan.Subquery)
		if !ok {
			return plan.MapArgs(e, rewrite)
		}
		input, read := subquery.Input, []plan.Column(nil)
		switch subquery.Kind {
		case plan.Exists:
			input = o.existenceOf(input)
		case plan.Any:
			read = among(input.Columns(), plan.FreeColumns(subquery.Test))
		default:
			read = input.Columns()[:1]
		}
		return plan.MapArgs(&plan.Subquery{Kind: subquery.Kind, Input: o.optimize(exactly(input, read)), Test: subquery.Test, Of: subquery.Of}, rewrite)
	}
	return mapNode(node, o.optimizeSubqueries, func(e plan.Expr) plan.Expr {
		if !plan.HasSubquery(e) {
			return e
		}
		return rewrite(e)
	})
}

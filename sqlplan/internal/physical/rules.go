// Package physical decides how a logical plan runs: how each scan finds its rows,
// how each join matches them, what is answered from summaries, what runs a few
// channels at a time, and what runs on other nodes. No rule changes the answer.
//
// A physical plan is a tree of plan.Node. An operator that can run in more than
// one way is replaced by a node of this package, which records the choice. The
// others, such as plan.Project, stay as they are.
//
// Plans are cached, so no rule looks at the data or at a parameter's value. A choice
// that depends on those is made at run time, inside the node that a rule put there.
package physical

import "lacuna/internal/plan"

// Options is all that a physical plan depends on, besides the logical one.
type Options struct {
	// FastPaths is lacuna.fast_paths. Without it, tests have a plain plan to compare with.
	FastPaths bool
	// Distribute is the rule that adds exchanges. It is nil where all readings are on this node.
	Distribute func(plan.Node) plan.Node
}

// Plan returns the physical plan for a logical one, which it does not change.
func (o Options) Plan(node plan.Node) plan.Node {
	// Apply all of these rules to each subquery.
	node = o.planSubqueries(node)
	// Let a semi or anti join on a stream's key read each channel once.
	node = rewrite(node, distinctChannels)
	if o.Distribute != nil {
		// Move to the owners of the readings what can run there.
		node = o.Distribute(node)
	}
	// Choose how each scan finds its rows, and each join its matches.
	node = rewrite(node, accessPath)
	node = rewrite(node, joinStrategy)
	// Choose whether an aggregate runs on all workers.
	node = rewrite(node, parallelAggregate)
	// Let a sort under a LIMIT hold only the first rows.
	node = rewrite(node, topN)
	// Have scans and joins leave out the columns that only their own conditions use.
	node = rewrite(node, narrowOutput)
	// Choose the fast paths of each history query.
	node = rewrite(node, o.label)
	if !o.FastPaths {
		return node
	}
	// Answer aggregates from the summaries of runs.
	node = rewrite(node, useSummaries)
	// Read only each channel's newest readings, where those are enough.
	node = rewrite(node, newestReadings)
	// Let a join's keys, or a top-n's cutoff, narrow the scan below while it runs.
	node = rewrite(node, runtimeFilters)
	// Run large joins, windows and aggregates a few channels at a time.
	return rewrite(node, o.slice)
}

// rewrite applies a rule to every node, inputs first. The rule is given a copy, which it
// may change. A Scan is never copied, so that other nodes can point at it.
func rewrite(node plan.Node, rule func(plan.Node) plan.Node) plan.Node {
	return rule(plan.MapInputs(node, func(input plan.Node) plan.Node { return rewrite(input, rule) }))
}

func (o Options) planSubqueries(node plan.Node) plan.Node {
	return plan.Map(node, o.planSubqueries, func(e plan.Expr) plan.Expr {
		if !plan.HasSubquery(e) {
			return e
		}
		return plan.MapSubqueries(e, func(input plan.Node) plan.Node { return &Subplan{Input: o.Plan(input)} })
	})
}

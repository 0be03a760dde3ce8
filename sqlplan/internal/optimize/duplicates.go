package optimize

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
)

// dropDuplicates finds aggregates that would not notice a repeated row. Below one,
// a stream that gives a join only its key need give each channel just once, which
// spares the join the product of two channels' readings.
func dropDuplicates(node plan.Node) plan.Node {
	if n, ok := node.(*plan.Aggregate); ok && !slices.ContainsFunc(n.Calls, mindsDuplicates) {
		return mapInputs(n, withoutDuplicates)
	}
	return mapInputs(node, dropDuplicates)
}

func mindsDuplicates(call plan.AggregateCall) bool {
	if call.Func.Kind != builtin.KindAggregate || slices.ContainsFunc(call.Args, isVolatile) || call.Filter != nil && isVolatile(call.Filter) {
		return true
	}
	return !call.Distinct && !call.Func.Idempotent
}

func withoutDuplicates(node plan.Node) plan.Node {
	repeatable := true
	plan.Visit(node, func(plan.Node) {}, func(e plan.Expr) { repeatable = repeatable && !isVolatile(e) })
	switch node.(type) {
	case *plan.Project, *plan.Filter:
		if repeatable {
			return mapInputs(node, withoutDuplicates)
		}
	case *plan.Join:
		if repeatable {
			return mapInputs(node, func(input plan.Node) plan.Node {
				if isChannelKeys(input) {
					return &plan.Aggregate{Input: input, Keys: input.Columns()}
				}
				return withoutDuplicates(input)
			})
		}
	}
	return dropDuplicates(node)
}

// isChannelKeys reports whether node is a stream's scan that gives key columns alone, and at least one.
func isChannelKeys(node plan.Node) bool {
	below := node
	if n, ok := node.(*plan.Project); ok {
		below = n.Input
	}
	scan, ok := below.(*plan.Scan)
	if !ok || scan.Relation.Stream == nil || len(node.Columns()) == 0 {
		return false
	}
	return !slices.ContainsFunc(node.Columns(), func(c plan.Column) bool {
		from, column := origin(node, c.ID)
		return from == nil || !slices.Contains(scan.Relation.Stream.Key, column)
	})
}

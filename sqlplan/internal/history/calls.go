package history

import (
	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/functions"
)

// lowerCalls rewrites the aggregates of history queries into what threeval runs.
func (r *rewriter) lowerCalls(node plan.Node) plan.Node {
	node = plan.Map(node, r.lowerCalls, func(e plan.Expr) plan.Expr { return plan.MapSubqueries(e, r.lowerCalls) })
	switch n := node.(type) {
	case *plan.Aggregate:
		for i := range n.Calls {
			switch call := &n.Calls[i]; {
			case call.Func.Kind != builtin.KindHistoryAggregate:
			case call.Distinct:
				r.fail(sqlerr.Unsupported("DISTINCT in %s", call.Func.Name))
			default:
				call.Func, call.Args = functions.Of(call.Func).Rewrite(call.Args)
			}
		}
	case *plan.Window:
		for i := range n.Calls {
			if call := &n.Calls[i]; functions.Of(call.Func).Rewrite != nil {
				call.Func, call.Args = functions.Of(call.Func).Rewrite(call.Args)
			}
		}
	}
	return node
}

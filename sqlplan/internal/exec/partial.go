package exec

import (
	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// splitAggregate returns a plan in which the owners aggregate their own rows and
// this node merges the results, or nil if some call can't be taken in parts.
func (q *Query) splitAggregate(n *plan.Aggregate) plan.Node {
	l := LocalityOf(n.Input)
	if l == nil {
		return nil
	}
	partial, merge := &plan.Aggregate{Input: n.Input, Keys: n.Keys}, &plan.Aggregate{Keys: n.Keys}
	for i, call := range n.Calls {
		f := call.Func
		if len(call.OrderBy) > 0 || f.KeepsRows() || call.Distinct && !f.Idempotent {
			return nil
		}
		// No statement hands out negative ids, and these columns end at the merge.
		state := plan.Column{ID: plan.ColumnID(-2 - i), Name: f.Name + "_state", Type: types.Bytea}
		partial.Calls = append(partial.Calls, plan.AggregateCall{Output: state, Func: builtin.Partial(f), Args: call.Args, Filter: call.Filter})
		merge.Calls = append(merge.Calls, plan.AggregateCall{Output: call.Output, Func: builtin.Final(f), Args: []plan.Expr{state.Ref()}})
	}
	if merge.Input = q.gather(partial, l.Scan, nil); merge.Input == nil {
		return nil
	}
	return merge
}

package exec

import (
	"slices"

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
	s := &aggregateSplit{partial: &plan.Aggregate{Input: n.Input, Keys: n.Keys}, merge: &plan.Aggregate{Keys: n.Keys}}
	results := plan.Refs(n.Keys)
	for _, call := range n.Calls {
		result := s.split(call)
		if result == nil {
			return nil
		}
		results = append(results, result)
	}
	if s.merge.Input = q.gather(s.partial, l.Scan, nil); s.merge.Input == nil {
		return nil
	}
	return &plan.Project{Input: s.merge, Output: n.Columns(), Exprs: results}
}

// aggregateSplit is an aggregate's two halves, with a call in merge for each in partial.
type aggregateSplit struct{ partial, merge *plan.Aggregate }

// split adds the parts of a call, and returns its value over the merged ones.
func (s *aggregateSplit) split(call plan.AggregateCall) plan.Expr {
	f := call.Func
	if len(call.OrderBy) > 0 || !slices.Contains(builtin.Named("", f.Name), f.Function) {
		return nil
	}
	switch {
	case slices.Contains([]string{"min", "max", "bool_and", "bool_or", "every"}, f.Name):
		return s.add(call, f, call.Args, f)
	case call.Distinct:
		return nil
	case f.Name == "count":
		return converted(s.count(call), types.Int8)
	case f.Name == "sum":
		return converted(s.sum(call), f.ResultType)
	case f.Name == "avg":
		return average(s.sum(call), s.count(call))
	}
	return nil
}

func (s *aggregateSplit) add(call plan.AggregateCall, f builtin.Resolved, args []plan.Expr, merge builtin.Resolved) plan.Expr {
	// No statement hands out negative ids, and these columns end at the projection above.
	id := plan.ColumnID(-2 - 2*len(s.partial.Calls))
	part := plan.Column{ID: id, Name: "partial_" + f.Name, Type: f.ResultType}
	merged := plan.Column{ID: id - 1, Name: "merged_" + f.Name, Type: merge.ResultType}
	s.partial.Calls = append(s.partial.Calls, plan.AggregateCall{Output: part, Func: f, Args: args, Filter: call.Filter})
	s.merge.Calls = append(s.merge.Calls, plan.AggregateCall{Output: merged, Func: merge, Args: []plan.Expr{part.Ref()}})
	return merged.Ref()
}

// count is a numeric. It is never NULL, since with no keys every share gives a row, and there is at least one.
func (s *aggregateSplit) count(call plan.AggregateCall) plan.Expr {
	return s.add(call, aggregateOf("count", typesOfExprs(call.Args)...), call.Args, aggregateOf("sum", types.Int8))
}

// sum adds up in the type that one accumulator would: integers without limit, so
// that only the total can overflow, and the floats of an average in float8.
func (s *aggregateSplit) sum(call plan.AggregateCall) plan.Expr {
	arg := call.Args[0]
	switch arg.Type().Rep() {
	case types.RepInt:
		arg = converted(arg, types.Int8)
	case types.RepFloat:
		arg = converted(arg, call.Func.ResultType)
	}
	sum := aggregateOf("sum", arg.Type())
	return s.add(call, sum, []plan.Expr{arg}, aggregateOf("sum", sum.ResultType))
}

func average(sum, count plan.Expr) plan.Expr {
	if !sum.Type().Is(types.Numeric) {
		count = converted(count, types.Float8)
	}
	if sum.Type().Is(types.Float8) {
		// Unlike the operator, avg raises no error on underflow, and starts from a positive zero.
		return askerCall("avg", types.Float8, []plan.Expr{sum, count}, func(args []types.Value) types.Value {
			switch {
			case args[0].IsNull():
				return types.Null
			case args[0].Float() == 0:
				return types.NewFloat(0)
			}
			return types.NewFloat(args[0].Float() / args[1].Float())
		})
	}
	// Numerics and intervals are what is left, and both have this operator. With no rows, the sum is NULL.
	divide, _ := builtin.ResolveOperator("/", []types.Type{sum.Type(), count.Type()})
	return &plan.Call{Func: divide, Args: []plan.Expr{sum, count}}
}

// aggregateOf is for count, which takes any type, and for the sums of the types that avg and sum take.
func aggregateOf(name string, args ...types.Type) builtin.Resolved {
	f, _ := builtin.ResolveFunction("", name, args)
	return f
}

// converted is for the casts among numbers, which all exist.
func converted(e plan.Expr, t types.Type) plan.Expr {
	if e.Type().Is(t) {
		return e
	}
	cast, _ := builtin.FindCast(e.Type(), t.Base(), builtin.Explicit)
	return &plan.Call{Func: cast, Args: []plan.Expr{e}}
}

package standing

import (
	"math"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/sqlplan/functions"
)

// ofMember returns a condition over the scan that some slot of a group must meet for the group to meet cond, or nil.
func (s splitter) ofMember(f *flow, cond plan.Expr) plan.Expr {
	if need := f.overScan(cond); need != nil {
		return need
	}
	switch e := cond.(type) {
	case *plan.Or:
		either := &plan.Or{}
		for _, term := range e.Terms {
			need := s.ofMember(f, term)
			if either.Terms = append(either.Terms, need); need == nil {
				return nil
			}
		}
		return either
	case *plan.And:
		for _, term := range e.Terms {
			if need := s.ofMember(f, term); need != nil {
				return need
			}
		}
	case *plan.Compare:
		if need := s.ofComparison(f, e.Left, e.Op, e.Right); need != nil {
			return need
		}
		if need := s.ofComparison(f, e.Right, eval.Mirror(e.Op), e.Left); need != nil {
			return need
		}
	}
	return f.ofExtreme(cond)
}

// ofExtreme takes any condition on one least or greatest value, since that is the value of some slot.
func (f *flow) ofExtreme(cond plan.Expr) plan.Expr {
	extremes := map[plan.ColumnID]plan.Expr{}
	for id := range plan.FreeColumns(cond) {
		call, isCall := f.ofGroup[id]
		switch {
		case isCall && call.Filter == nil && (call.Func.Summary == builtin.ByLow || call.Func.Summary == builtin.ByHigh) && len(extremes) == 0:
			extremes[id] = call.Args[0]
		case f.ofSlot[id] == nil:
			return nil
		}
	}
	if plan.CallsHistory(cond) || len(plan.Subqueries(cond)) > 0 || calls(cond, moves) {
		return nil
	}
	return plan.Substitute(plan.Substitute(cond, f.ofSlot), extremes)
}

// roundingError is far more than the share by which a mean of floats can lie outside its values.
const roundingError = 1e-6

// ofComparison takes "aggregate op constant".
func (s splitter) ofComparison(f *flow, left plan.Expr, op plan.CompareOp, right plan.Expr) plan.Expr {
	column, _ := columnOf(left)
	call, isCall := f.ofGroup[column.ID]
	limit := s.constant(right)
	above, below := op == plan.Gt || op == plan.Ge, op == plan.Lt || op == plan.Le
	if !isCall || limit.IsNull() || !above && !below {
		return nil
	}
	exceedsZero := func(sign int) bool { return op == plan.Gt && sign >= 0 || op == plan.Ge && sign > 0 }
	var need plan.Expr
	switch name := call.Func.Name; {
	case name == "count" && call.Filter != nil && exceedsZero(types.Compare(limit, types.NewInt(0))):
		return call.Filter
	case isDuration(call) && right.Type().Is(types.Interval) && exceedsZero(limit.Duration().Sign()):
		need = call.Args[0]
	case name == "coverage" && (op == plan.Lt && limit.AsFloat() <= 1 || op == plan.Le && limit.AsFloat() < 1):
		need = functions.Call("is_missing", call.Args...)
	case name == "avg" && call.Args[0].Type().IsNumber() && limit.IsFinite():
		margin := (1 + math.Abs(limit.AsFloat())) * roundingError
		if above {
			margin = -margin
		}
		need = &plan.Compare{Op: op, Left: plan.CastNumber(call.Args[0], types.Float8), Right: &plan.Const{Value: types.NewFloat(limit.AsFloat() + margin), Of: types.Float8}}
	default:
		return nil
	}
	return plan.AllOf([]plan.Expr{orTrue(call.Filter), need})
}

// isOverTime reports whether an aggregate counts the time for which slots hold.
func isOverTime(call plan.AggregateCall) bool {
	return call.Func.Kind == builtin.KindTimeAggregate
}

// isDuration reports whether an aggregate over time measures when a condition held.
func isDuration(call plan.AggregateCall) bool {
	return isOverTime(call) && call.Args[0].Type().Is(types.Bool)
}

// needsOverTime returns the needs that are left once a slot counts for as long as it holds, and not just at its own time.
func (f *flow) needsOverTime() []plan.Expr {
	time := f.scan.ColumnOf(f.scan.Relation.Stream.Time)
	return slices.DeleteFunc(f.needs, func(need plan.Expr) bool { return f.follows || plan.FreeColumns(need).Has(time.ID) })
}

// Suspects returns a history query for the keys of the channels that have a slot which may meet the needs.
func (s *Split) Suspects(ids *plan.IDs) plan.Node {
	key := s.Scan.KeyColumns()
	channels := &plan.Aggregate{Input: &plan.Filter{Input: s.Scan, Cond: plan.AllOf(s.Needs)}, Keys: key}
	if s.holds {
		// This brings in the slot that holds at the window's start.
		held := functions.Aggregate("duration_where", plan.AllOf(nil))
		held.Output = ids.NewColumn("held", types.Interval)
		channels.Calls = append(channels.Calls, held)
	}
	return &plan.Project{Output: key, Exprs: plan.Refs(key), Input: &plan.History{
		Input: channels, Visible: len(key), Window: s.Window,
		Class: ids.NewColumn("class", types.Text), Bounds: ids.NewColumn("bounds", types.JSONB), Stats: ids.NewColumn("stats", types.JSONB),
	}}
}

package physical

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
)

func parallelAggregate(node plan.Node) plan.Node {
	if n, ok := node.(*plan.Aggregate); ok {
		return NewAggregate(n, Whole)
	}
	return node
}

// NewAggregate returns the physical form of an aggregate.
func NewAggregate(n *plan.Aggregate, phase Phase) *Aggregate {
	return &Aggregate{Aggregate: *n, Phase: phase, Serial: slices.ContainsFunc(n.Calls, func(call plan.AggregateCall) bool {
		return (call.Func.KeepsRows() || len(call.OrderBy) > 0) && !call.Distinct
	})}
}

// Summaries is an aggregate over the scan below it, less the projections between them.
// A run of readings that lies in one group is then taken from its summary.
type Summaries struct {
	Scan  *Scan
	Keys  []plan.Expr
	Calls []SummaryCall
}

// SummaryCall is how one call takes a run.
type SummaryCall struct {
	Use         builtin.SummaryUse
	Arg, Filter plan.Expr // may be nil
	// Measure is the index in the relation of the measure that Arg refers to, or -1.
	Measure int
}

// ByValue is the SummaryUse of a DISTINCT call, which takes once an argument that is the same in every row.
const ByValue = builtin.ByHigh + 1

func useSummaries(node plan.Node) plan.Node {
	if n, ok := node.(*Aggregate); ok {
		n.Summaries = summariesFor(n)
	}
	return node
}

// summariesFor returns nil if some call always needs the rows.
func summariesFor(n *Aggregate) *Summaries {
	scan, inline := streamBelow(n.Input)
	if scan == nil || hasExchange(n.Input) {
		return nil
	}
	s := &Summaries{Scan: scan}
	for _, call := range n.Calls {
		c := SummaryCall{Use: call.Func.Summary, Measure: -1}
		if call.Distinct && c.Use != builtin.ByLow && c.Use != builtin.ByHigh {
			c.Use = ByValue
		}
		if len(call.Args) == 1 {
			c.Arg = inline(call.Args[0])
			if column, ok := SourceOf(scan.Scan, c.Arg); ok && scan.Relation.Stream.IsMeasure(column) {
				c.Measure = column
			}
		}
		if len(call.OrderBy) > 0 || len(call.Args) > 1 || c.Use == builtin.NoSummary || c.Use == builtin.ByTotal && c.Measure < 0 {
			return nil
		}
		if call.Filter != nil {
			c.Filter = inline(call.Filter)
		}
		s.Calls = append(s.Calls, c)
	}
	for _, key := range n.Keys {
		s.Keys = append(s.Keys, inline(key.Ref()))
	}
	return s
}

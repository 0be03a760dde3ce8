// Package threeval has the operators that run the inside of a history query.
//
// Every relation is two flows. Sure rows, which are exact and present in every
// world, are an ordinary plan that the executor runs at full speed. Doubtful rows
// come one nullsem.Row at a time, a whole gap in each where the plan allows.
//
// Invariants, which each operator keeps:
//   - In every world, the sure rows and the present members of the doubtful rows
//     are that world's relation, one for one.
//   - Doubtful rows are handled by one goroutine at a time. An operator that may
//     emit them while it runs feeds only its first sink.
//   - Readings in unwatched time make further worlds, which only a doubtful row's
//     marks describe: see witness.go.
package threeval

import (
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/sqlplan/functions"
	"lacuna/sqlplan/internal/exec"
)

// rowSink takes doubtful rows, and may keep them.
type rowSink func(nullsem.Row) error

// relation is a three-valued relation. To run it, call open and then run sure.
type relation struct {
	sure plan.Node
	// open says where doubtful rows go. They are emitted now, or while sure runs.
	open func(emit rowSink) error
	// upfront is whether open emits them all.
	upfront bool
}

// builder makes the relations of one scope, for one choice of which outer columns are inexact.
type builder struct {
	*exec.Builder
	state *state
	// outer holds the current value of every outer column bound inside the history query.
	outer   map[plan.ColumnID]*nullsem.Value
	inexact plan.ColumnSet
	// wants is about the node that is being built.
	wants wants
}

func (b *builder) build(node plan.Node) (relation, error) {
	if !plan.Contains(node, hasGaps) && !b.inexact.Overlaps(plan.OuterColumns(node)) {
		return relation{sure: plainPlan(node), open: func(rowSink) error { return nil }, upfront: true}, nil
	}
	switch n := node.(type) {
	case *built:
		return n.relation, nil
	case *plan.Sealed:
		return b.listed(n)
	case *plan.Scan:
		if n.Rollup != nil {
			return b.rollupScan(n)
		}
		return b.scanWithUnwatched(n)
	case *plan.OverTime:
		return b.overTime(n)
	case *plan.Values:
		return b.build(valuesAsUnion(n))
	case *plan.Filter:
		return b.over(n.Input, func(input relation) (relation, error) { return b.filter(input, n.Cond) })
	case *plan.Project:
		return b.over(n.Input, func(input relation) (relation, error) { return b.project(input, n.Output, n.Exprs) })
	case *plan.ProjectSet:
		return b.over(n.Input, func(input relation) (relation, error) { return b.projectSet(input, n) })
	case *plan.Join:
		return b.join(n)
	case *plan.Aggregate:
		return b.aggregate(n)
	case *plan.Window:
		return b.witnessedWindow(n)
	case *plan.Sort:
		return b.over(n.Input, func(input relation) (relation, error) { return input.sortedBy(n.Keys), nil })
	case *plan.Limit:
		defer b.want(wants{phantoms: b.wants.phantoms || plan.IsSorted(n.Input), strangers: b.wants.strangers})()
		return b.limit(n)
	case *plan.DistinctOn:
		return b.witnessedDistinctOn(n)
	case *plan.SetOp:
		return b.setOp(n)
	case *plan.Materialize:
		// Each reference runs its own copy, which is the same only if it draws nothing.
		if (b.state.shares[n.Share] || len(b.outer) > 0) && eval.HasVolatile(n.Input) {
			return relation{}, refuse("reading twice a query that has both readings and a volatile function")
		}
		b.state.shares[n.Share] = true
		return b.build(n.Input)
	}
	return relation{}, refuse("a recursive query over readings")
}

func (b *builder) over(input plan.Node, build func(relation) (relation, error)) (relation, error) {
	rel, err := b.build(input)
	if err != nil {
		return relation{}, err
	}
	return build(rel)
}

// built is a plan node for a relation that has been built already.
type built struct{ relation }

func (n *built) Columns() []plan.Column { return n.sure.Columns() }

func hasGaps(node plan.Node) bool {
	_, isBuilt := node.(*built)
	sealed, isSealed := node.(*plan.Sealed)
	return isBuilt || isSealed && sealed.Listed || plan.IsStreamScan(node)
}

// buildSure returns the operator of a plan for sure rows.
func (b *builder) buildSure(node plan.Node) (exec.Operator, error) { return b.Build(b.Plan(node)) }

// isDoubtful reports whether e can be inexact even on a sure row.
func (b *builder) isDoubtful(e plan.Expr) bool {
	return e != nil && (plan.QueriesStream(e) || plan.Holds(e, guesses) || len(b.inexact) > 0 && b.inexact.Overlaps(plan.FreeColumns(e)))
}

func guesses(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	return ok && functions.Of(call.Func).Guesses
}

func (b *builder) anyDoubtful(exprs []plan.Expr) bool {
	return slices.ContainsFunc(exprs, b.isDoubtful)
}

// refuse is the error for what cannot be labelled soundly.
func refuse(construct string) *sqlerr.Error {
	return sqlerr.Unsupported("%s in a history query", construct).
		WithHint("Use estimate(x) to turn an unknown value into a plain one, or do this step in a query around the history query.")
}

func valuesAsUnion(n *plan.Values) plan.Node {
	union := &plan.SetOp{Kind: plan.UnionAll, Output: n.Output}
	for _, row := range n.Rows {
		union.Inputs = append(union.Inputs, &plan.Project{Input: plan.OneRow(), Output: n.Output, Exprs: row})
	}
	return union
}

func constant(v types.Value, t types.Type) *plan.Const { return &plan.Const{Value: v, Of: t} }

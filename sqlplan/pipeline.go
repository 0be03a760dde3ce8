package sqlplan

// A statement goes: parse -> bind -> optimize -> history -> physical -> exec. The result
// of all but the last stage is kept for reuse.

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/distribute"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/history"
	"lacuna/sqlplan/internal/optimize"
	"lacuna/sqlplan/internal/physical"
	"lacuna/sqlplan/internal/threeval"
)

// compile plans a SELECT, INSERT, UPDATE or DELETE.
func (x *execution) compile(statement ast.Statement) (bound *bind.Statement, err error) {
	options := x.BindOptions()
	options.Writes, options.MySQL = true, statement.Source().MySQL
	switch s := statement.(type) {
	case *ast.SelectStatement:
		bound, err = bind.Query(s.Query, options)
	case *ast.Insert:
		bound, err = bind.Insert(s, options)
	case *ast.Update:
		bound, err = bind.Update(s, options)
	case *ast.Delete:
		bound, err = bind.Delete(s, options)
	default:
		return nil, sqlerr.Unsupported("%s in this place", commandOf(statement)).At(statement.Offset())
	}
	for i := 0; err == nil && i < len(bound.Writes); i++ {
		err = x.planSource(bound.Writes[i].Modify, bound.Facts)
	}
	switch {
	case err != nil:
		return nil, err
	case bound.Modify == nil:
		bound.Plan, err = x.executable(bound.Plan, bound.Facts)
	default:
		err = x.planSource(bound.Modify, bound.Facts)
	}
	return bound, err
}

func (x *execution) planSource(modify *plan.Modify, facts bind.Facts) (err error) {
	if !isLiteral(modify.Source) {
		modify.Source, err = x.executable(modify.Source, facts)
	}
	return err
}

// isLiteral reports whether a plan is rows of constants and parameters, which no optimiser improves.
func isLiteral(node plan.Node) bool {
	values, ok := node.(*plan.Values)
	return ok && !slices.ContainsFunc(values.Rows, func(row []plan.Expr) bool {
		return slices.ContainsFunc(row, func(e plan.Expr) bool {
			_, constant := e.(*plan.Const)
			_, param := e.(*plan.Param)
			return !constant && !param
		})
	})
}

// executable returns the physical plan for a plan that was just bound.
func (x *execution) executable(node plan.Node, facts bind.Facts) (_ plan.Node, err error) {
	node = optimize.Optimize(node, facts.IDs, x.Snapshot())
	if facts.HasHistory {
		inputs := history.Inputs{IDs: facts.IDs, Statistics: x.Snapshot(), MayBeUnserved: x.session.engine.options.Owners != nil}
		if node, err = history.Rewrite(node, inputs); err != nil {
			return nil, err
		}
	}
	return x.planOptions().Plan(node), nil
}

func (x *execution) planOptions() physical.Options {
	options := physical.Options{FastPaths: x.values.FastPaths}
	if x.session.engine.options.Owners != nil {
		options.Distribute = distribute.Rule(&x.env)
	}
	return options
}

// buildOther is exec.Query.BuildOther.
func buildOther(b *exec.Builder, node plan.Node) (exec.Operator, error) {
	switch n := node.(type) {
	case *physical.Label:
		return threeval.Build(b, n, nil)
	case *plan.Cut:
		return threeval.BuildCut(b, n)
	case *physical.Exchange:
		return distribute.Build(b, n)
	}
	return nil, sqlerr.New(sqlerr.InternalError, "cannot run a plan node of type %T", node)
}

// RunPlan takes a plan that was just bound through the rest of the pipeline.
func (x *execution) RunPlan(node plan.Node, facts bind.Facts, sink func(*vector.Batch) error) error {
	node, err := x.executable(node, facts)
	if err != nil {
		return err
	}
	return x.newQuery().Run(node, sink)
}

package sqlplan

// A statement goes: parse -> bind -> optimize -> history -> physical -> exec. The result
// of all but the last stage is kept for reuse.

import (
	"cmp"
	"context"
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/distribute"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/history"
	"lacuna/sqlplan/internal/optimize"
	"lacuna/sqlplan/internal/overtime"
	"lacuna/sqlplan/internal/physical"
	"lacuna/sqlplan/internal/rollup"
	"lacuna/sqlplan/internal/threeval"
)

// compile plans a SELECT, INSERT, UPDATE or DELETE.
func (x *execution) compile(statement ast.Statement) (bound *bind.Statement, err error) {
	options := x.BindOptions()
	options.Writes, options.MySQL = true, statement.Source().MySQL
	switch s := statement.(type) {
	case *ast.SelectStatement:
		bound, err = bind.Query(s.Query, options)
	case *ast.Insert, *ast.Update, *ast.Delete:
		bound, err = bind.Modify(s, options)
	default:
		return nil, sqlerr.Unsupported("%s in this place", commandOf(statement)).At(statement.Offset())
	}
	for i := 0; err == nil && i < len(bound.Writes); i++ {
		err = x.planModify(bound.Writes[i].Modify, bound.Facts)
	}
	switch {
	case err != nil:
		return nil, err
	case bound.Modify == nil:
		bound.Plan, err = x.executable(bound.Plan, bound.Facts)
	default:
		err = x.planModify(bound.Modify, bound.Facts)
	}
	return bound, err
}

// planModify plans the rows of a write, and the subqueries of its other clauses.
func (x *execution) planModify(modify *plan.Modify, facts bind.Facts) (err error) {
	if !isLiteral(modify.Source) {
		facts.ChangesRows = modify.Action != plan.Insert
		modify.Source, err = x.executable(modify.Source, facts)
	}
	planned := func(e plan.Expr) plan.Expr {
		if e == nil || !plan.HasSubquery(e) {
			return e
		}
		return plan.MapSubqueries(e, func(input plan.Node) plan.Node {
			if err == nil {
				input, err = x.executable(input, facts)
			}
			return &physical.Subplan{Input: input}
		})
	}
	for i, e := range modify.Returning {
		modify.Returning[i] = planned(e)
	}
	if conflict := modify.OnConflict; conflict != nil {
		conflict.Where = planned(conflict.Where)
		for i, e := range conflict.Update {
			conflict.Update[i] = planned(e)
		}
	}
	return err
}

// isLiteral reports whether a plan is rows of constants and parameters, which no optimiser improves.
func isLiteral(node plan.Node) bool {
	values, ok := node.(*plan.Values)
	return ok && !slices.ContainsFunc(values.Rows, func(row []plan.Expr) bool {
		return slices.ContainsFunc(row, func(e plan.Expr) bool { return !plan.Is[*plan.Const](e) && !plan.Is[*plan.Param](e) })
	})
}

// executable returns the physical plan for a plan that was just bound.
func (x *execution) executable(node plan.Node, facts bind.Facts) (plan.Node, error) {
	p := planner{x.env.Context, x.Snapshot(), x.planOptions()}
	if err := p.planRollups(facts); err != nil {
		return nil, err
	}
	return p.plan(node, facts)
}

func (x *execution) planOptions() physical.Options {
	return x.session.engine.planOptions(&x.env, x.values.FastPaths)
}

func (e *Engine) planOptions(env *builtin.Env, fastPaths bool) physical.Options {
	options := physical.Options{FastPaths: fastPaths}
	if e.options.Owners != nil {
		options.Distribute = distribute.Rule(env)
	}
	return options
}

// planner runs the stages between binding and execution.
type planner struct {
	ctx        context.Context
	statistics optimize.Statistics
	options    physical.Options
}

func (p planner) plan(node plan.Node, facts bind.Facts) (_ plan.Node, err error) {
	ids := facts.IDs
	if node, err = overtime.Lower(node, ids); err != nil {
		return nil, err
	}
	if node = optimize.Optimize(p.ctx, node, p.statistics); facts.HasHistory && p.ctx.Err() == nil {
		node, err = history.Rewrite(node, history.Inputs{Context: p.ctx, IDs: ids, Statistics: p.statistics, ChangesRows: facts.ChangesRows})
	}
	if err = cmp.Or(context.Cause(p.ctx), err); err != nil {
		return nil, sqlerr.From(err)
	}
	return p.options.Plan(node), nil
}

// planRollups gives each roll-up that a statement reads the plans that compute its buckets.
func (p planner) planRollups(facts bind.Facts) error {
	for _, r := range facts.Rollups {
		if r.Plans.Plain != nil {
			continue
		}
		plans, err := history.RollupPlans(r, facts.IDs)
		if err != nil {
			return err
		}
		if plans.Plain, err = p.plan(plans.Plain, bind.Facts{IDs: facts.IDs}); err != nil {
			return err
		}
		if plans.Bounded, err = p.plan(plans.Bounded, bind.Facts{IDs: facts.IDs, HasHistory: true}); err != nil {
			return err
		}
		r.Plans = plans
	}
	return nil
}

// buildOther is exec.Query.BuildOther.
func buildOther(b *exec.Builder, node plan.Node) (exec.Operator, error) {
	switch n := node.(type) {
	case *physical.Label:
		return threeval.Build(b, n, nil)
	case *plan.Sealed:
		// Outside a history query, a channel that is not served fails the scan.
		return plan.Edit(b, func(plain *exec.Builder) { plain.Snapshot = b.Query.Snapshot }).Build(b.Plan(n.Rows))
	case *plan.OverTime:
		return threeval.BuildOverTime(b, n)
	case *plan.Cut:
		return threeval.BuildCut(b, n)
	case *physical.Exchange:
		return distribute.Build(b, n)
	case *physical.RollupScan:
		return rollup.Build(b, n)
	}
	return nil, sqlerr.New(sqlerr.InternalError, "cannot run a plan node of type %T", node)
}

// RunPlan takes a plan that was just bound through the rest of the pipeline.
func (x *execution) RunPlan(node plan.Node, facts bind.Facts, sink func(*vector.Batch) error) error {
	node, err := x.executable(node, facts)
	if err = cmp.Or(err, x.checkRepeatable(facts, nil)); err != nil {
		return err
	}
	return x.newQuery().Run(node, sink)
}

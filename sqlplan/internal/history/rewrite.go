// Package history rewrites each plan.History into operators that label rows.
//
// The steps, in order:
//  1. pushInto     copies conditions of a plain query around it inside
//  2. dissolve     gives each scan its window, and opens nested history queries
//     and overtime.Lower then rewrites the aggregates over time
//  3. keepAll      for ANSWERS WITH IMPOSSIBLE, turns conditions into a column
//  4. the optimiser, whose rules hold in every world and so keep every label true
//  5. lowerCalls   rewrites coverage
//  6. label        puts Label on top, then the sort and the cut
package history

import (
	"context"
	"slices"
	"strconv"

	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/optimize"
	"lacuna/sqlplan/internal/overtime"
)

// Inputs is what the rewrite needs beyond the plan.
type Inputs struct {
	// IDs is copied, not changed.
	IDs        *plan.IDs
	Statistics optimize.Statistics
	Context    context.Context
	// MayBeUnserved is whether some channels may be out of reach.
	MayBeUnserved bool
}

// Rewrite returns the plan with every History replaced.
func Rewrite(node plan.Node, inputs Inputs) (plan.Node, error) {
	ids := *inputs.IDs
	inputs.IDs = &ids
	r := &rewriter{Inputs: inputs}
	rewritten := r.node(node, nil)
	return rewritten, r.err
}

// rewriter keeps the first error, so that its steps can be plain tree maps.
type rewriter struct {
	Inputs
	err error
}

func (r *rewriter) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// node rewrites a plan of which only the used columns are read; nil means all.
func (r *rewriter) node(node plan.Node, used plan.ColumnSet) plan.Node {
	switch n := node.(type) {
	case *plan.History:
		return r.history(n, used, nil)
	case *plan.Filter:
		if inner, ok := n.Input.(*plan.History); ok {
			if used != nil {
				used = plan.Union(used, plan.FreeColumns(n.Cond))
			}
			return r.filtered(inner, n.Cond, used)
		}
	case *plan.Project:
		used = plan.FreeColumns(&plan.And{Terms: n.Exprs})
		return plan.Map(n, func(input plan.Node) plan.Node { return r.node(input, used) }, r.expr)
	}
	return plan.Map(node, func(input plan.Node) plan.Node { return r.node(input, nil) }, r.expr)
}

func (r *rewriter) expr(e plan.Expr) plan.Expr {
	return plan.MapSubqueries(e, func(input plan.Node) plan.Node { return r.node(input, nil) })
}

// filtered rewrites a history query under a plain condition.
func (r *rewriter) filtered(h *plan.History, cond plan.Expr, used plan.ColumnSet) plan.Node {
	h, pushed := pushInto(h, cond)
	if !r.MayBeUnserved || len(pushed) == 0 {
		return &plan.Filter{Input: r.history(h, used, nil), Cond: r.expr(cond)}
	}
	// An unserved channel's row prints NULL for its time, which would fail the very terms that asked for it.
	labelled := r.history(h, used, plan.AllOf(pushed))
	rest := slices.DeleteFunc(plan.Conjuncts(cond), func(term plan.Expr) bool { return slices.Contains(pushed, term) })
	if len(rest) == 0 {
		return labelled
	}
	return &plan.Filter{Input: labelled, Cond: r.expr(plan.AllOf(rest))}
}

func (r *rewriter) history(h *plan.History, used plan.ColumnSet, recheck plan.Expr) plan.Node {
	labels := []plan.Column{h.Class, h.Bounds, h.Stats}
	byLabel := slices.ContainsFunc(h.Order, func(key plan.SortKey) bool { return plan.Position(labels, key.Column.ID) >= 0 })
	wants := func(label plan.Column) bool { return used == nil || used.Has(label.ID) || byLabel }
	label := &Label{
		Visible: h.Visible, Answers: h.Answers, Outermost: h.Outermost, BoundNames: boundNames(h.Input.Columns()[:h.Visible]),
		Class: h.Class, Bounds: h.Bounds, Stats: h.Stats, WantsBounds: wants(h.Bounds), WantsStats: wants(h.Stats), Count: h.Count, Recheck: recheck,
	}
	if h.Answers == plan.AnswersByPresence && !byLabel {
		label.Count = nil
	}
	input := r.dissolve(h.Input, &h.Window)
	label.Notices = nullTestNotices(input)
	input, err := overtime.Lower(input, r.IDs)
	r.fail(err)
	if h.Answers == plan.AnswersWithImpossible && (h.Count != nil || h.Offset != nil) {
		r.fail(sqlerr.Unsupported("LIMIT or OFFSET with ANSWERS WITH IMPOSSIBLE").
			WithHint("To see a few of the rows, make the history query a subquery and put the LIMIT outside it."))
	}
	// An order by labels is no world's order, so LIMIT then just cuts the labelled rows.
	cutsWorlds := !byLabel
	if cutsWorlds {
		input = ordered(input, h)
	} else {
		label.Offset = h.Offset
	}
	if h.Answers == plan.AnswersWithImpossible {
		input = r.keepAll(input)
	}
	if r.err != nil {
		return h
	}
	label.Input = r.lowerCalls(optimize.Optimize(r.Context, input, r.IDs, r.Statistics))
	if r.Context.Err() != nil {
		return h
	}
	r.survey(label)
	order := r.unknownsLast(label, h)
	label.IDs = r.IDs.Apart()

	var result plan.Node = label
	if len(h.Order) > 0 {
		result = &plan.Sort{Input: result, Keys: order}
	}
	if label.Offset != nil {
		result = &plan.Limit{Input: result, Offset: label.Offset}
	}
	if label.Count != nil {
		result = &plan.Cut{Input: result, Count: h.Count, Class: h.Class, KeepsCertain: cutsWorlds}
	}
	return project(result, h.Columns())
}

// ordered applies a history query's ORDER BY and LIMIT as each world would.
func ordered(input plan.Node, h *plan.History) plan.Node {
	if h.Count == nil && h.Offset == nil {
		return input
	}
	if len(h.Order) > 0 {
		input = &plan.Sort{Input: input, Keys: h.Order}
	}
	return &plan.Limit{Input: input, Count: h.Count, Offset: h.Offset}
}

// dissolve gives every scan of a stream its window. A history query inside
// another keeps its own window and its unknowns, and gets no labels.
func (r *rewriter) dissolve(node plan.Node, window *plan.HistoryWindow) plan.Node {
	var inner []*plan.History
	var walk func(plan.Node, *plan.HistoryWindow) plan.Node
	walk = func(node plan.Node, window *plan.HistoryWindow) plan.Node {
		switch n := node.(type) {
		case *plan.Scan:
			if n.Relation.Stream != nil {
				scan := *n
				scan.Window = window
				return &scan
			}
		case *plan.VirtualScan:
			if query, ok := n.Rows.(*bind.Continuous); ok && query.Published != nil {
				return walk(query.Published, window)
			} else if ok {
				r.fail(bind.NotPublished(n.Relation))
			}
		case *plan.History:
			inner = append(inner, n)
			return project(ordered(walk(n.Input, &n.Window), n), n.Input.Columns()[:n.Visible], labelsAsNull(n)...)
		}
		below := func(input plan.Node) plan.Node { return walk(input, window) }
		return plan.Map(node, below, func(e plan.Expr) plan.Expr { return plan.MapSubqueries(e, below) })
	}
	dissolved := walk(node, window)
	if len(inner) > 0 {
		r.checkNested(dissolved, inner)
	}
	return dissolved
}

// checkNested refuses the use of an inner history query's labels, which no world has.
func (r *rewriter) checkNested(node plan.Node, inner []*plan.History) {
	for _, h := range inner {
		labels := []plan.Column{h.Class, h.Bounds, h.Stats}
		sortsByLabel := slices.ContainsFunc(h.Order, func(key plan.SortKey) bool { return plan.Position(labels, key.Column.ID) >= 0 })
		if h.Answers != plan.AnswersPossible {
			r.fail(sqlerr.Unsupported("an ANSWERS clause inside another history query"))
		} else if sortsByLabel && (h.Count != nil || h.Offset != nil) || isRead(node, plan.SetOf(labels)) {
			r.fail(sqlerr.Unsupported("reading answer_class, value_bounds or channel_stats inside another history query").
				WithHint("Name the inner query's other columns instead of *; the outer query labels its own rows."))
		}
	}
}

// boundNames returns the keys of value_bounds: a name that repeats gets _2, _3 and so on.
func boundNames(columns []plan.Column) []string {
	names, given, own := make([]string, len(columns)), map[string]bool{}, map[string]bool{}
	for _, column := range columns {
		own[column.Name] = true
	}
	for i, column := range columns {
		names[i] = column.Name
		for n := 2; given[names[i]] || names[i] != column.Name && own[names[i]]; n++ {
			names[i] = column.Name + "_" + strconv.Itoa(n)
		}
		given[names[i]] = true
	}
	return names
}

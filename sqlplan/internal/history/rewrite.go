// Package history rewrites each plan.History into operators that label rows.
//
// The steps, in order:
//  1. labelOuter   makes a history query of as much of the plan around one as needs its unknowns
//  2. dissolve     gives each scan its window, and opens nested history queries
//     and overtime.Lower then rewrites the aggregates over time
//  3. keepAll      for ANSWERS WITH IMPOSSIBLE, turns conditions into a column
//  4. the optimiser, whose rules hold in every world and so keep every label true
//  5. lowerCalls   rewrites coverage
//  6. label        puts Label on top, then the sort and the cut
package history

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/functions"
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
	// ChangesRows is whether the plan chooses the rows of an UPDATE or a DELETE.
	ChangesRows bool
}

// Rewrite returns the plan with every History replaced.
func Rewrite(node plan.Node, inputs Inputs) (plan.Node, error) {
	ids := *inputs.IDs
	inputs.IDs = &ids
	r := &rewriter{Inputs: inputs, sealed: map[*plan.Share]bool{}}
	if !isHistory(node) {
		node = r.labelOuter(node)
	}
	rewritten := r.node(node, nil)
	return rewritten, r.err
}

// rewriter keeps the first error, so that its steps can be plain tree maps.
type rewriter struct {
	Inputs
	// calls is which functions of history queries the plan calls outside those that it was given.
	calls calls
	// sealed holds the shared queries whose rows must be plain.
	sealed map[*plan.Share]bool
	err    error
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
		return r.history(n, used)
	case *plan.Filter:
		if used != nil {
			return &plan.Filter{Input: r.node(n.Input, plan.Union(used, plan.FreeColumns(n.Cond))), Cond: r.expr(n.Cond)}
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

// history returns the label of a history query, sorted and cut.
func (r *rewriter) history(h *plan.History, used plan.ColumnSet) plan.Node {
	label := r.label(h, used)
	if r.err != nil || r.Context.Err() != nil {
		return h
	}
	byLabel := sortsByLabel(h)
	if byLabel || h.Answers != plan.AnswersByPresence {
		label.Count = h.Count
	}
	var result plan.Node = label
	if len(h.Order) > 0 {
		result = &plan.Sort{Input: result, Keys: r.unknownsLast(label, h)}
	}
	if byLabel && h.Offset != nil {
		label.Offset, result = h.Offset, &plan.Limit{Input: result, Offset: h.Offset}
	}
	if label.Count != nil {
		result = &plan.Cut{Input: result, Count: h.Count, Class: h.Class, KeepsCertain: !byLabel}
	}
	return project(result, h.Columns())
}

// listed returns the rows that a history query lists, with their labels and their unknowns, for another to read.
func (r *rewriter) listed(h *plan.History, reader plan.Node) plan.Node {
	label := r.label(h, plan.SetOf(slices.DeleteFunc(labelsOf(h), func(c plan.Column) bool { return !isRead(reader, plan.SetOf([]plan.Column{c})) })))
	label.Fills, label.Inspects, label.Weighed = label.Fills || r.calls.fills, label.Inspects || r.calls.inspects, r.calls.inspects
	var rows plan.Node = &plan.Sealed{Rows: label, Listed: true}
	if sortsByLabel(h) {
		rows = ordered(rows, h)
	}
	return project(rows, h.Columns())
}

func (r *rewriter) label(h *plan.History, used plan.ColumnSet) *Label {
	byLabel := sortsByLabel(h)
	wants := func(label plan.Column) bool { return used == nil || used.Has(label.ID) || byLabel }
	label := &Label{
		Input: h.Input, Visible: h.Visible, Answers: h.Answers, Outermost: h.Outermost, BoundNames: boundNamesOf(h),
		Class: h.Class, Bounds: h.Bounds, Stats: h.Stats, WantsBounds: wants(h.Bounds), WantsStats: wants(h.Stats),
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
	if !byLabel {
		input = ordered(input, h)
	}
	if h.Answers == plan.AnswersWithImpossible {
		input = r.keepAll(input)
	}
	if r.err != nil {
		return label
	}
	if label.Input = r.lowerCalls(optimize.Optimize(r.Context, input, r.Statistics)); r.Context.Err() == nil {
		r.survey(label)
	}
	label.IDs = r.IDs.Apart()
	return label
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
// another keeps its own window and its unknowns, and gets no labels unless it is listed.
func (r *rewriter) dissolve(root plan.Node, window *plan.HistoryWindow) plan.Node {
	var inner []*plan.History
	var walk func(plan.Node, *plan.HistoryWindow) plan.Node
	walk = func(node plan.Node, window *plan.HistoryWindow) plan.Node {
		around := window.Kind == plan.Around
		if around && r.staysPlain(node) {
			return &plan.Sealed{Rows: r.node(node, nil)}
		}
		switch n := node.(type) {
		case *plan.Scan:
			if n.Relation.Stream != nil {
				return plan.Edit(n, func(c *plan.Scan) { c.Window = cmp.Or(n.Window, window) })
			}
		case *plan.VirtualScan:
			if query, ok := n.Rows.(*bind.Continuous); ok && !around {
				if query.Published != nil {
					return walk(query.Published, window)
				}
				r.fail(bind.NotPublished(n.Relation))
			}
		case *plan.History:
			if n.Listed {
				return r.listed(n, root)
			} else if !around {
				inner = append(inner, n)
			}
			return project(ordered(walk(n.Input, &n.Window), n), n.Input.Columns()[:n.Visible], asNull(labelsOf(n))...)
		}
		below := func(input plan.Node) plan.Node { return walk(input, window) }
		return plan.Map(node, below, func(e plan.Expr) plan.Expr { return withEstimates(plan.MapSubqueries(e, below)) })
	}
	dissolved := walk(root, window)
	if len(inner) > 0 {
		r.checkNested(dissolved, inner)
	}
	return dissolved
}

// staysPlain reports whether a part of a query around history queries reads only the readings received, or must see only printed rows.
func (r *rewriter) staysPlain(node plan.Node) bool {
	switch n := node.(type) {
	case *plan.Recursive:
		return true
	case *plan.Materialize:
		if r.sealed[n.Share] {
			return true
		}
	}
	return !plan.Contains(node, isHistory) && plan.ReadsStream(node)
}

// withEstimates gives estimate(x) the meaning that it has in a history query.
func withEstimates(e plan.Expr) plan.Expr {
	if e = plan.MapArgs(e, withEstimates); isPrinted(e) {
		call, _ := e.(*plan.Call)
		return functions.Call("estimate", call.Args...)
	}
	return e
}

// checkNested refuses the use of an inner history query's labels, which no world has.
func (r *rewriter) checkNested(node plan.Node, inner []*plan.History) {
	for _, h := range inner {
		if h.Answers != plan.AnswersPossible {
			r.fail(sqlerr.Unsupported("an ANSWERS clause inside another history query"))
		} else if sortsByLabel(h) && (h.Count != nil || h.Offset != nil) || isRead(node, plan.SetOf(labelsOf(h))) {
			r.fail(sqlerr.Unsupported("reading answer_class, value_bounds or channel_stats inside another history query").
				WithHint("Name the inner query's other columns instead of *; the outer query labels its own rows."))
		}
	}
}

// boundNamesOf returns the keys of value_bounds: a name that repeats gets _2, _3 and so on.
func boundNamesOf(h *plan.History) []string {
	if h.BoundNames != nil {
		return h.BoundNames
	}
	columns := h.Input.Columns()[:h.Visible]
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

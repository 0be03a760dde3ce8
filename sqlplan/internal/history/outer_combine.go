package history

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/sqlplan/functions"
)

// This file has the steps of an outer query that bring rows together.

func (o *outer) join(n *plan.Join) part {
	left, right := o.node(n.Left), o.node(n.Right)
	on, reaches := o.conditions(n.On...), plan.OuterColumns(n.Right)
	reads := plan.Union(plan.FreeColumns(&plan.And{Terms: n.On}), reaches)
	padsLeft, padsRight := n.Kind == plan.FullJoin, n.Kind == plan.FullJoin || n.Kind == plan.LeftJoin
	negates, dropsRight := padsRight || n.Kind == plan.AntiJoin, n.Kind == plan.SemiJoin || n.Kind == plan.AntiJoin
	side := func(p part, padded, dropped bool) part {
		// A write must not act on a row for being perhaps unmatched.
		p = p.listedIf(reads.Overlaps(p.late) || padded && p.computes || dropped && p.hasLate() || o.ChangesRows && negates).cut()
		if padded || dropped && negates {
			p.open, p.guarded = o.guardOwn(p.open), p.guarded || p.findings && !o.labelled
		}
		if padded && len(p.views) > 0 {
			matched := computed{o.IDs.NewColumn("matched", types.Bool), plan.AllOf(nil)}
			p.open, p.views = extend(p.open, matched), slices.Clone(p.views)
			for i := range p.views {
				if p.views[i].matched.ID == 0 {
					p.views[i].matched = matched.column
				}
			}
		}
		return p
	}
	left, right = side(left, padsLeft, false), side(right, padsRight, dropsRight)
	if dropsRight {
		right.classes = nil
	}
	joined := func(left, right plan.Node, on plan.Expr) plan.Node {
		return plan.Edit(n, func(c *plan.Join) {
			if c.Left, c.Right = left, right; len(n.On) > 0 {
				c.On = plan.Conjuncts(on)
			}
		})
	}
	p := part{
		open: joined(left.open, right.open, on.open), views: slices.Concat(left.views, right.views),
		late: plan.Union(left.late, right.late), steps: slices.Concat(left.steps, right.steps), needs: slices.Concat(left.needs, right.needs),
		filters: left.filters || right.filters, computes: left.computes || right.computes, classes: plan.Union(left.classes, right.classes),
		uncertain: left.uncertain || right.uncertain, findings: left.findings || right.findings, guarded: left.guarded || right.guarded,
	}
	if n.Lateral {
		on.doubt |= o.doubts.inSet(reaches)
	}
	// A label must own to the doubt of the other side, unless that has its own.
	misleads := func(p, other part) bool { return p.isLabelled() && other.uncertain && len(other.views) == 0 }
	return o.finish(o.meeting(p, on), joined(left.done, right.done, on.done),
		on.needsWorlds || p.guarded || on.doubt&unknown != 0 || negates && right.uncertain || padsLeft && left.uncertain || misleads(left, right) || misleads(right, left))
}

func (o *outer) aggregate(n *plan.Aggregate) part {
	o.noteUse(summed, plan.Refs(n.Keys)...)
	for _, call := range n.Calls {
		if collects(call) {
			o.noteUse(printed, call.Args...)
		} else {
			o.noteUse(summed, call.Args...)
		}
	}
	in := o.node(n.Input)
	// Candidates that are counted in no estimate would clear an alarm. So they count as they are listed,
	// unless the statement asks for bounds, or tests the result in each world.
	countsListed := (in.findings && len(n.Calls) > 0 || slices.ContainsFunc(n.Calls, collects)) && !o.calls.inspects && !o.tested.Judges(n)
	in = in.listedIf(countsListed || in.hasLate()).cut()
	p, needsWorlds := part{classes: in.classes, uncertain: in.uncertain, findings: in.findings, guarded: in.guarded}, in.uncertain || o.doubts.among(n.Keys...)&unknown != 0
	p.uncertain = p.uncertain || needsWorlds && len(in.classes) == 0
	plain, open := &plan.Aggregate{Input: in.done, Keys: n.Keys}, &plan.Aggregate{Input: in.open, Keys: n.Keys}
	for _, call := range n.Calls {
		d := o.doubts.among(plan.SortColumns(call.OrderBy)...)
		done, opened := call, call
		done.Args, opened.Args = nil, nil
		for _, arg := range call.Args {
			x := o.expr(o.asPrinted(arg, in))
			if countsListed && collects(call) && x.doubt&unknown != 0 {
				x.open, x.needsWorlds = functions.Call("estimate", x.open), plan.CallsHistory(arg)
			}
			done.Args, opened.Args = append(done.Args, x.done), append(opened.Args, o.guardWithin(x.open, summed))
			d, needsWorlds = d|x.doubt, needsWorlds || x.needsWorlds
		}
		if call.Filter != nil {
			x := o.conditions(call.Filter)
			done.Filter, opened.Filter, d, needsWorlds = x.done, x.open, d|x.doubt, needsWorlds || x.needsWorlds
		}
		if call.Func.Kind == builtin.KindHistoryAggregate {
			o.checkSeen(call.Func, call.Args)
			needsWorlds = true
		} else if functions.Of(call.Func).Bound == nil && len(call.OrderBy) == 0 {
			open.Input = in.sorted()
		}
		if o.doubts[call.Output.ID] = d & unseen; in.uncertain || (d|o.doubts.among(n.Keys...))&unknown != 0 {
			o.doubts[call.Output.ID] |= ofMeasure
		}
		plain.Calls, open.Calls = append(plain.Calls, done), append(open.Calls, opened)
	}
	p.open = open
	return o.finish(p, plain, needsWorlds)
}

// collects reports whether a call makes a list of its rows, NULLs and all, as array_agg does.
func collects(call plan.AggregateCall) bool {
	return call.Func.Kind == builtin.KindAggregate && call.Func.TakesNull && functions.Of(call.Func).Bound == nil
}

func (o *outer) sort(n *plan.Sort) part {
	keys := plan.SortColumns(n.Keys)
	p := o.node(n.Input)
	p = p.listedIf(p.readsLate(plan.Refs(keys)...) || p.isLimited())
	p.order = n.Keys
	return o.finish(p, &plan.Sort{Input: p.done, Keys: n.Keys}, p.uncertain && o.doubts.among(keys...)&ofMeasure != 0)
}

func (o *outer) limit(n *plan.Limit) part {
	p := o.node(n.Input)
	plain := plan.Map(n, func(plan.Node) plan.Node { return p.done }, func(e plan.Expr) plan.Expr { return o.expr(e).done }).(*plan.Limit)
	if len(n.Ties) > 0 {
		plain.Input = o.known(p, plan.SortColumns(n.Ties), "FETCH ... WITH TIES")
		return part{done: plain, classes: p.classes, order: p.order}.listed()
	}
	p = p.listedIf(p.filters || p.isLimited())
	p.count, p.offset = plain.Count, plain.Offset
	// With no order it takes any few of the labelled rows, and with an offset in keys and times it pages through them.
	ranks := len(p.order) > 0 && (n.Offset == nil || o.doubts.among(plan.SortColumns(p.order)...)&ofMeasure != 0)
	return o.finish(p, plain, p.uncertain && ranks)
}

func (o *outer) setOp(n *plan.SetOp) part {
	p, open := part{classes: plan.ColumnSet{}}, plan.Edit(n, func(c *plan.SetOp) { c.Inputs = nil })
	plain := plan.MapInputs(n, func(input plan.Node) plan.Node {
		for i, column := range input.Columns() {
			o.noteUse(o.uses[n.Output[i].ID], column.Ref())
		}
		arm := o.node(input)
		arm = arm.listedIf(arm.hasLate() || o.ChangesRows)
		if len(open.Inputs) > 0 && (n.Kind == plan.Except || n.Kind == plan.ExceptAll) {
			arm.open = o.guardOwn(arm.open)
		}
		open.Inputs, p.uncertain, p.findings = append(open.Inputs, arm.whole()), p.uncertain || arm.uncertain, p.findings || arm.findings
		p.guarded = p.guarded || arm.guarded
		for i, column := range input.Columns() {
			if arm.classes.Has(column.ID) {
				p.classes[n.Output[i].ID] = n.Output[i]
			}
		}
		return arm.done
	})
	o.doubts.noteSetOp(n)
	compares := n.Kind != plan.UnionAll && (p.uncertain || o.doubts.among(n.Output...)&unknown != 0)
	p.open, p.uncertain, p.findings = open, p.uncertain || compares, p.findings || compares
	return o.finish(p, plain, compares)
}

// other is for a window, DISTINCT ON, a set-returning function, and a leaf that has expressions.
func (o *outer) other(node plan.Node) part {
	var p part
	uses := map[plan.Expr]use{}
	if window, ok := node.(*plan.Window); ok {
		for _, call := range window.Calls {
			u := o.uses[call.Output.ID]
			if call.Func.Kind == builtin.KindAggregate {
				u = summed
			}
			for _, e := range call.Args {
				uses[e] = u
			}
			uses[call.Filter] = summed
			o.noteUse(u, call.Args...)
		}
	}
	plan.Visit(node, func(input plan.Node) { p = o.node(input) }, func(plan.Expr) {})
	_, expands := node.(*plan.ProjectSet)
	reads := plan.Refs(keysOf(node))
	plan.Visit(node, func(plan.Node) {}, func(e plan.Expr) { reads = append(reads, e) })
	p = p.listedIf(p.readsLate(reads...) || p.filters && !expands).cut()

	_, isScan := node.(*plan.Scan)
	forms, d, needsWorlds := map[plan.Expr]expression{}, doubt(0), false
	for _, e := range reads {
		if forms[e] = o.expr(e); isScan {
			forms[e] = o.conditions(e)
		}
		d, needsWorlds = d|forms[e].doubt, needsWorlds || forms[e].needsWorlds
	}
	input := p.open
	switch node.(type) {
	case *plan.DistinctOn:
		input, needsWorlds = p.sorted(), p.uncertain
	case *plan.Window:
		// Rows that are listed are ranked as they print.
		if p.order, needsWorlds = nil, p.uncertain || plan.CallsHistory(&plan.And{Terms: reads}); p.uncertain {
			d |= ofMeasure
		}
	}
	if isScan {
		p.uncertain = needsWorlds
	} else {
		o.mark(madeBy(node), d)
	}
	p.open = plan.Map(node, func(plan.Node) plan.Node { return input }, func(e plan.Expr) plan.Expr { return o.guardWithin(forms[e].open, uses[e]) })
	return o.finish(p, plan.Map(node, func(plan.Node) plan.Node { return p.done }, func(e plan.Expr) plan.Expr { return forms[e].done }), needsWorlds)
}

// materialize lets each reference to a shared query have rows of its own, unless they would then differ.
func (o *outer) materialize(n *plan.Materialize) part {
	references := 0
	plan.EachNode(o.root, func(node plan.Node) {
		if other, ok := node.(*plan.Materialize); ok && other.Share == n.Share {
			references++
		}
	})
	if references > 1 && eval.HasVolatile(n.Input) {
		o.sealed[n.Share] = true
		o.sharing++
		defer func() { o.sharing-- }()
		return o.plainOver(n, "a volatile WITH query that is read twice")
	}
	p := o.node(n.Input)
	if references == 1 {
		p.done = &plan.Materialize{Share: n.Share, Input: p.done}
	}
	return p
}

// plainOver is for a step that can take only printed rows.
func (o *outer) plainOver(node plan.Node, step string) part {
	done := plan.MapInputs(node, func(input plan.Node) plan.Node { return o.known(o.node(input), input.Columns(), step) })
	o.mark(node.Columns(), 0)
	return part{done: done, open: done}
}

// known returns p's printed rows, and refuses one with an unknown in any of some columns.
func (o *outer) known(p part, columns []plan.Column, step string) plan.Node {
	var checks []plan.Expr
	for _, column := range columns {
		if o.doubts[column.ID]&unknown != 0 && !p.late.Has(column.ID) {
			checks = append(checks, functions.InternalCall("must_know", column.Ref(), &plan.Const{Value: types.NewString(step), Of: types.Text}))
		}
	}
	return o.where(p, checks).done
}

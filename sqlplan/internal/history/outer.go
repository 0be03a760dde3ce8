package history

import (
	"maps"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/functions"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/witness"
)

// Unknowns pass through views: a query around a history query holds in each world too.
//
// The plan is gone through from the bottom. A step whose rows are the same whether it takes each
// world's rows or the printed ones, such as a join on keys, stays plain. Any other moves the label
// above itself: it becomes part of a new history query, in which the views are nested.
//
// No world has labels, so what reads one is put off until after that label. Where it cannot be,
// as in GROUP BY answer_class, the rows are labelled there. They go on as they are listed, with
// their unknown values, and a later step that needs those makes a second history query around the first.

// outer is the state of that pass.
type outer struct {
	*rewriter
	root   plan.Node
	doubts doubts
	// labels is the label columns of the views so far, and their copies.
	labels plan.ColumnSet
	// labelled is whether the statement shows its doubt: it reads a label, or calls a function that tells of it.
	labelled bool
	// tested is the columns that a condition depends on.
	tested witness.Tested
	// uses has the columns that are printed or summed up, of the nodes that the pass has entered.
	uses map[plan.ColumnID]use
	// sharing counts the sealed shared queries that the pass is inside, whose copies must all be alike.
	sharing int
}

func (r *rewriter) labelOuter(root plan.Node) plan.Node {
	r.calls = callsIn(root)
	if r.calls.fills && plan.Guards(root)&plan.NoHistory != 0 {
		r.fail(sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for locf or interpolate around a view that hides a part of a channel").
			WithHint("Its owner can call the function in the view."))
	}
	o := &outer{rewriter: r, root: root, doubts: doubts{}, labels: plan.ColumnSet{}, uses: map[plan.ColumnID]use{}, tested: witness.Survey(withoutTopLimit(root))}
	o.labelled = r.calls.inspects || plan.Contains(root, func(node plan.Node) bool {
		h, ok := node.(*plan.History)
		return ok && isRead(root, plan.SetOf(labelsOf(h)))
	})
	if !r.calls.stores {
		o.noteUse(printed, plan.Refs(root.Columns())...)
	}
	return o.node(root).done
}

func withoutTopLimit(node plan.Node) plan.Node {
	switch n := node.(type) {
	case *plan.Project:
		return plan.MapInputs(n, withoutTopLimit)
	case *plan.Limit:
		return n.Input
	}
	return node
}

// calls says which functions of history queries a plan calls outside those. First names one.
type calls struct {
	first           string
	inspects, fills bool
	// stores is whether it writes to a stream, which takes no estimate.
	stores bool
}

func callsIn(root plan.Node) (c calls) {
	note := func(f builtin.Resolved) {
		if f.Kind == builtin.KindHistory || f.Kind == builtin.KindHistoryAggregate {
			d := functions.Of(f)
			c = calls{first: f.Name, inspects: c.inspects || d.Inspects && d.Outside == nil || d.Rewrite != nil, fills: c.fills || d.Fills, stores: c.stores || d.Tests}
		}
	}
	var walk func(plan.Node)
	walk = func(node plan.Node) {
		switch n := node.(type) {
		case *plan.History:
			return
		case *plan.Aggregate:
			for _, call := range n.Calls {
				note(call.Func)
			}
		}
		plan.Visit(node, walk, func(e plan.Expr) {
			plan.Walk(e, func(e plan.Expr) bool {
				switch e := e.(type) {
				case *plan.Call:
					note(e.Func)
				case *plan.Subquery:
					walk(e.Input)
				}
				return true
			})
		})
	}
	walk(root)
	return c
}

// reads reports whether the statement reads a label.
func (o *outer) reads(label plan.Column) bool {
	return o.sharing > 0 && o.labelled || isRead(o.root, plan.SetOf([]plan.Column{label}))
}

func (o *outer) node(node plan.Node) part {
	if !plan.Contains(node, isHistory) {
		called := callsIn(node).first
		if plan.ReadsStream(node) {
			if called != "" {
				o.fail(bind.NeedsHistory(called))
			}
			o.mark(node.Columns(), unseen|o.doubts.inSet(plan.OuterColumns(node)))
			return part{done: node, open: node}
		} else if called == "" && o.doubts.inSet(plan.OuterColumns(node))&unknown == 0 {
			return part{done: node, open: node}
		}
	}
	switch n := node.(type) {
	case *plan.History:
		o.doubts.noteAll(n)
		return o.view(n)
	case *plan.Filter:
		return o.filter(n)
	case *plan.Project:
		return o.project(n)
	case *plan.Join:
		return o.join(n)
	case *plan.Aggregate:
		return o.aggregate(n)
	case *plan.Sort:
		return o.sort(n)
	case *plan.Limit:
		return o.limit(n)
	case *plan.SetOp:
		return o.setOp(n)
	case *plan.Materialize:
		return o.materialize(n)
	case *plan.Recursive:
		return o.plainOver(n, "a recursive query")
	}
	return o.other(node)
}

func (o *outer) mark(columns []plan.Column, d doubt) {
	for _, column := range columns {
		o.doubts[column.ID] = d
	}
}

// view begins the open form. Its doubts must have been noted.
func (o *outer) view(h *plan.History) part {
	p := part{done: plan.Edit(h, func(c *plan.History) { c.Listed = true }), order: h.Order}
	maps.Copy(o.labels, plan.SetOf(labelsOf(h)))
	if o.reads(h.Class) {
		p.classes = plan.SetOf([]plan.Column{h.Class})
	}
	if h.Answers != plan.AnswersPossible || sortsByLabel(h) {
		return p.listed()
	}
	p.open = o.newLabels(&plan.History{Input: h.Input, Visible: len(h.Input.Columns()), Window: h.Window})
	p.count, p.offset, p.uncertain, p.findings = h.Count, h.Offset, true, plan.Contains(h, o.doubts.givesFindings)
	read, unread := lists.Split(labelsOf(h), o.reads)
	if len(read) > 0 {
		p.views, p.late = []view{{History: h}}, plan.SetOf(read)
	}
	p.open = extend(p.open, asNull(unread)...)
	return p
}

// expression is one of the outer query's, in both forms.
type expression struct {
	done, open plan.Expr
	doubt      doubt
	// needsWorlds is whether its value could differ from that on printed rows.
	needsWorlds bool
}

func (o *outer) expr(e plan.Expr) (x expression) {
	x.done, x.open = e, e
	if plan.HasSubquery(e) {
		parts := map[plan.Node]part{}
		x.done = plan.MapSubqueries(e, func(input plan.Node) plan.Node {
			p := o.node(input)
			parts[input] = p.listedIf(o.ChangesRows || p.hasLate())
			if parts[input].uncertain {
				x.doubt = ofMeasure
			}
			return p.done
		})
		x.open = plan.MapSubqueries(e, func(input plan.Node) plan.Node { return parts[input].whole() })
	}
	x.doubt |= o.doubts.of(e)
	x.needsWorlds = x.doubt&unknown != 0 || plan.Holds(e, func(e plan.Expr) bool {
		call, ok := e.(*plan.Call)
		if !ok || call.Func.Kind != builtin.KindHistory && !isPrinted(e) {
			return false
		}
		if _, isColumn := call.Args[0].(*plan.Ref); isPrinted(e) {
			return !isColumn && o.doubts.of(call.Args...)&unknown != 0
		}
		o.checkSeen(call.Func, call.Args)
		return true
	})
	return x
}

// checkSeen refuses to tell the doubt of readings whose gaps nothing looks at.
func (o *outer) checkSeen(f builtin.Resolved, args []plan.Expr) {
	if o.doubts.of(args...)&unseen != 0 && !functions.Of(f).Internal {
		o.fail(bind.NeedsHistory(f.Name))
	}
}

// conditions is expr for the terms of a condition, which it guards.
func (o *outer) conditions(conds ...plan.Expr) (x expression) {
	var done, open []plan.Expr
	for _, term := range plan.Conjuncts(conds...) {
		t := o.expr(term)
		if _, affirms := term.(*plan.Subquery); !affirms && plan.HasSubquery(term) {
			t.open = plan.MapSubqueries(t.open, o.guardOwn)
		}
		done, open, x.doubt, x.needsWorlds = append(done, t.done), append(open, o.guardIsNull(t.open)), x.doubt|t.doubt, x.needsWorlds || t.needsWorlds
	}
	x.done, x.open = plan.AllOf(done), plan.AllOf(o.guardEach(open))
	return x
}

// meeting notes that p's rows have met a condition.
func (o *outer) meeting(p part, cond expression) part {
	onMeasure := cond.doubt&ofMeasure != 0
	p.uncertain, p.findings, p.guarded = p.uncertain || cond.doubt&unknown != 0, p.findings || onMeasure && o.labelled, p.guarded || onMeasure && !o.labelled
	return p
}

func (o *outer) filter(n *plan.Filter) part {
	var p part
	terms := plan.Conjuncts(n.Cond)
	if h, ok := n.Input.(*plan.History); ok {
		p, terms = o.filteredView(h, terms)
	} else {
		p = o.node(n.Input)
	}
	isLate := func(term plan.Expr) bool { return p.readsLate(term) || eval.IsVolatile(term) }
	late, now := lists.Split(terms, isLate)
	p = o.where(p, now)
	if len(late) == 0 {
		return p
	}
	cond := o.conditions(late...)
	if cond.needsWorlds {
		return o.where(p.listedIf(p.readsLate(late...)), late)
	}
	p = p.later(func(input plan.Node) plan.Node { return &plan.Filter{Input: input, Cond: cond.done} }, late...)
	p.done, p.filters, p.computes = &plan.Filter{Input: p.done, Cond: cond.done}, true, true
	return p
}

func (o *outer) where(p part, terms []plan.Expr) part {
	if len(terms) == 0 {
		return p
	}
	cond := o.conditions(terms...)
	p = o.meeting(p.cut(), cond)
	p.open = &plan.Filter{Input: p.open, Cond: cond.open}
	return o.finish(p, &plan.Filter{Input: p.done, Cond: cond.done}, cond.needsWorlds || p.guarded)
}

// filteredView moves into a history query the terms that can be its own, and returns the others.
// It then keeps its order and its fast paths.
func (o *outer) filteredView(h *plan.History, terms []plan.Expr) (part, []plan.Expr) {
	o.doubts.noteAll(h)
	labels := plan.SetOf(labelsOf(h))
	rest, own := lists.Split(terms, func(term plan.Expr) bool {
		return h.Count != nil || h.Offset != nil || h.Answers == plan.AnswersWithImpossible ||
			h.Answers == plan.AnswersCertain && o.doubts.of(term)&ofMeasure != 0 ||
			plan.HasSubquery(term) || eval.IsVolatile(term) || plan.Holds(term, isPrinted) || plan.FreeColumns(term).Overlaps(labels)
	})
	if len(own) == 0 {
		return o.view(h), rest
	}
	cond, findings := o.conditions(own...), plan.Contains(h, o.doubts.givesFindings)
	p := o.view(plan.Edit(h, func(c *plan.History) {
		c.Input = &plan.Filter{Input: within(h.Input, lists.Filter(own, isSimple), &h.Window), Cond: cond.open}
	}))
	if p.uncertain {
		p.findings = findings
		p = o.meeting(p, cond)
	}
	return p, rest
}

func (o *outer) project(n *plan.Project) part {
	for i, e := range n.Exprs {
		o.noteUse(o.uses[n.Output[i].ID], e)
	}
	p := o.node(n.Input)
	p = p.listedIf(slices.ContainsFunc(n.Exprs, func(e plan.Expr) bool { return plan.CallsHistory(e) && p.readsLate(e) }))
	plain, needsWorlds := &plan.Project{Input: p.done, Output: n.Output}, false
	late, classes := plan.Union(p.late, nil), plan.Union(p.classes, nil)
	var now, afterwards []computed
	for i, column := range n.Output {
		e := o.asPrinted(n.Exprs[i], p)
		x := o.expr(e)
		plain.Exprs, o.doubts[column.ID] = append(plain.Exprs, x.done), x.doubt
		ref, renames := e.(*plan.Ref)
		if renames && classes.Has(ref.Column.ID) {
			classes[column.ID] = column
		}
		if renames && o.labels.Has(ref.Column.ID) {
			o.labels[column.ID] = column
		}
		switch {
		case renames && ref.Column.ID == column.ID:
		case p.readsLate(e) || eval.IsVolatile(e) && !plan.CallsHistory(e):
			// A gap is one row until it is printed, and each of its slots must draw its own value.
			afterwards, late[column.ID], p.computes = append(afterwards, computed{column, x.done}), column, p.computes || !renames
		default:
			x.open = o.guardWithin(x.open, o.uses[column.ID])
			p.guarded = p.guarded || plan.Holds(x.open, isGuard)
			now, needsWorlds = append(now, computed{column, x.open}), needsWorlds || x.needsWorlds && !renames && !o.printsSubquery(e)
		}
	}
	if p.open, p.late, p.classes = extend(p.open, now...), late, classes; len(afterwards) > 0 {
		p = p.later(func(input plan.Node) plan.Node { return extend(input, afterwards...) }, lists.Map(afterwards, func(c computed) plan.Expr { return c.value })...)
	}
	return o.finish(p, plain, needsWorlds)
}

// asPrinted has an expression that reads a label see the values as they print, as in coalesce(temp, a bound from value_bounds).
func (o *outer) asPrinted(e plan.Expr, p part) plan.Expr {
	if !plan.FreeColumns(e).Overlaps(o.labels) || plan.CallsHistory(e) {
		return e
	}
	doubtful := lists.Filter(plan.UsedColumns(p.done.Columns(), []plan.Expr{e}), func(c plan.Column) bool { return o.doubts[c.ID]&unknown != 0 })
	return substituted([]plan.Expr{e}, doubtful, lists.Map(doubtful, func(c plan.Column) plan.Expr {
		return &plan.Call{Func: builtin.Resolved{Function: functions.Printed, ArgTypes: []types.Type{c.Type}, ResultType: c.Type}, Args: []plan.Expr{c.Ref()}}
	}))[0]
}

// printsSubquery reports whether e is just what a subquery prints.
func (o *outer) printsSubquery(e plan.Expr) bool {
	subquery, ok := e.(*plan.Subquery)
	return ok && (subquery.Kind == plan.Scalar || subquery.Kind == plan.Array) && o.doubts.inSet(plan.OuterColumns(subquery.Input))&unknown == 0
}

package history

import (
	"maps"
	"slices"
	"strconv"

	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/functions"
)

// part is a node of the query around history queries, in two forms.
type part struct {
	// done gives its rows as they print. It has the node's columns.
	done plan.Node

	// The other form is a history query that is still being put together. Open gives each world's rows,
	// with all of the node's columns that are not late, and perhaps more. Order, count and offset come after it.
	open          plan.Node
	order         []plan.SortKey
	count, offset plan.Expr
	// views are the history queries whose labels are read further up, and so are yet to be worked out.
	views []view
	// late is the columns that exist only after that: the labels, and what steps compute. Those read needs.
	late  plan.ColumnSet
	steps []plan.Rewriter
	needs []plan.Column
	// filters is whether a step drops rows, and computes whether one does more than rename.
	filters, computes bool

	// classes is the columns that hold an answer_class.
	classes plan.ColumnSet
	// uncertain is whether some worlds may lack a row, and findings whether such a row may be a finding: see givesFindings.
	uncertain, findings bool
	// guarded is whether done fails on a row in doubt, which a later step might yet have dropped.
	guarded bool
}

// view is a history query whose labels describe its own columns, in the row that those end up in.
type view struct {
	*plan.History
	// matched, if its id is not 0, is NULL where an outer join has no row of the view.
	matched plan.Column
}

func (p part) isLimited() bool  { return p.count != nil || p.offset != nil }
func (p part) hasLate() bool    { return len(p.late) > 0 || p.filters }
func (p part) isLabelled() bool { return len(p.classes) > 0 || len(p.views) > 0 }

func (p part) readsLate(exprs ...plan.Expr) bool {
	return len(p.late) > 0 && plan.FreeColumns(&plan.And{Terms: exprs}).Overlaps(p.late)
}

// listed takes the rows as they are listed, with their labels. Their values may still be unknown.
func (p part) listed() part {
	listed := part{done: p.done, open: p.done, classes: p.classes}
	if keys := plan.SortColumns(p.order); len(plan.UsedColumns(p.done.Columns(), plan.Refs(keys))) == len(keys) {
		listed.order = p.order
	}
	return listed
}

func (p part) listedIf(needed bool) part {
	if needed {
		return p.listed()
	}
	return p
}

// cut has its LIMIT in open.
func (p part) cut() part {
	if p.isLimited() {
		p.open, p.count, p.offset = &plan.Limit{Input: p.sorted(), Count: p.count, Offset: p.offset}, nil, nil
	}
	return p
}

func (p part) sorted() plan.Node {
	if len(p.order) == 0 {
		return p.open
	}
	return &plan.Sort{Input: p.open, Keys: p.order}
}

// whole returns each world's rows with just the node's columns, for a step that labels cannot be put off past.
func (p part) whole() plan.Node {
	p = p.listedIf(p.hasLate()).cut()
	return project(p.sorted(), p.done.Columns())
}

// later adds a step that reads some expressions.
func (p part) later(step plan.Rewriter, reads ...plan.Expr) part {
	p.steps, p.needs = append(slices.Clip(p.steps), step), slices.Concat(p.needs, plan.UsedColumns(p.open.Columns(), reads))
	return p
}

// finish gives p its done form: the plain node, unless the last step needed worlds.
func (o *outer) finish(p part, plain plan.Node, needsWorlds bool) part {
	if p.done = plain; needsWorlds {
		p.done = o.close(p, plain.Columns())
	}
	return p
}

// close makes a history query of p's open form.
func (o *outer) close(p part, columns []plan.Column) plan.Node {
	h := o.newLabels(&plan.History{Window: plan.HistoryWindow{Kind: plan.Around}, Order: p.order, Count: p.count, Offset: p.offset, Listed: true})
	o.checkStats(p)
	shown, fromLabels := o.describe(h, p.views)
	var renamed []computed
	for _, column := range slices.Concat(columns, p.needs) {
		if p.late.Has(column.ID) || plan.Position(shown, column.ID) >= 0 || slices.ContainsFunc(fromLabels, func(c computed) bool { return c.column.ID == column.ID }) {
			continue
		}
		if p.uncertain && p.classes.Has(column.ID) {
			// The row was labelled further down, and may have become a candidate since.
			was := computed{o.IDs.NewColumn(column.Name, column.Type), column.Ref()}
			renamed, fromLabels = append(renamed, was), append(fromLabels, computed{column, unlessCertain(was.column.Ref(), h.Class.Ref(), plan.AllOf(nil))})
			column = was.column
		}
		shown, h.BoundNames = append(shown, column), append(h.BoundNames, "")
	}
	hidden := slices.DeleteFunc(plan.SortColumns(p.order), func(c plan.Column) bool { return plan.Position(shown, c.ID) >= 0 })
	h.Input, h.Visible = project(extend(p.open, renamed...), slices.Concat(shown, hidden)), len(shown)

	var node plan.Node = project(h, shown, fromLabels...)
	if renamed != nil && len(p.views) == 0 {
		h.Answers, h.Count, h.Offset = plan.AnswersByPresence, nil, nil
		if p.isLimited() {
			node = &plan.Limit{Input: node, Count: p.count, Offset: p.offset}
		}
	}
	for _, step := range p.steps {
		node = step(node)
	}
	return project(node, columns)
}

// checkStats refuses a channel_stats that would take in the channels of a guarded view which leaves out its own.
func (o *outer) checkStats(p part) {
	told, read := plan.ColumnSet{}, false
	for _, v := range p.views {
		if o.reads(v.Stats) {
			read = true
			plan.EachNode(v.Input, func(node plan.Node) { maps.Copy(told, plan.SetOf(node.Columns())) })
		}
	}
	if read && plan.Contains(p.open, func(node plan.Node) bool {
		scan, ok := node.(*plan.Scan)
		return ok && scan.Guard&plan.NoHistory != 0 && !told.Overlaps(plan.SetOf(scan.Output))
	}) {
		o.fail(sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for a channel_stats that would describe the channels which a view hides").
			WithHint("Leave channel_stats out."))
	}
}

// describe gives h the views' keys in value_bounds. It returns their columns, and their labels over h's.
func (o *outer) describe(h *plan.History, views []view) (shown []plan.Column, labels []computed) {
	h.BoundNames = []string{}
	for i, v := range views {
		prefix, class, bounds := "", plan.Expr(h.Class.Ref()), plan.Expr(h.Bounds.Ref())
		if len(views) > 1 {
			prefix = strconv.Itoa(i) + "."
			bounds = functions.BoundsUnder(bounds, prefix)
		}
		shown = append(shown, v.Columns()[:v.Visible]...)
		for _, name := range boundNamesOf(v.History) {
			h.BoundNames = append(h.BoundNames, prefix+name)
		}
		if v.matched.ID != 0 {
			class = unlessCertain(class, &plan.Const{Of: types.Text}, &plan.IsNull{Arg: v.matched.Ref()})
			if plan.Position(shown, v.matched.ID) < 0 {
				shown, h.BoundNames = append(shown, v.matched), append(h.BoundNames, "")
			}
		}
		for _, label := range []computed{{v.Class, class}, {v.Bounds, bounds}, {v.Stats, h.Stats.Ref()}} {
			if o.reads(label.column) {
				labels = append(labels, label)
			}
		}
	}
	return shown, labels
}

// unlessCertain is class, but for another value where it is certain and a condition holds.
func unlessCertain(class, other, cond plan.Expr) plan.Expr {
	isCertain := &plan.Compare{Op: plan.Eq, Left: class, Right: &plan.Const{Value: types.NewString("certain"), Of: types.Text}}
	return &plan.Case{Whens: []plan.When{{Cond: plan.AllOf([]plan.Expr{isCertain, cond}), Then: other}}, Else: class}
}

// newLabels gives h label columns of its own.
func (o *outer) newLabels(h *plan.History) *plan.History {
	h.Class, h.Bounds, h.Stats = o.IDs.NewColumn("answer_class", types.Text), o.IDs.NewColumn("value_bounds", types.JSONB), o.IDs.NewColumn("channel_stats", types.JSONB)
	return h
}

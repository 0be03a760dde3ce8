package bind

import (
	"maps"
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/functions"
)

// A reading is taken for a fact, so an estimate must not become one by being copied. Each history
// query under a write to a stream gets a flag for each of its columns, which is true where the
// value is not exact. The flags follow the values up the plan, and decide what is stored.
// A second set of flags is true in the rows that some worlds lack, whose measures are no facts either.

// estimates adds the flags to a plan.
type estimates struct {
	*binder
	// flags has, by column, the flag that says whether it holds an estimate.
	flags map[plan.ColumnID]plan.Column
	// lost holds the columns that may, and have no flag.
	lost plan.ColumnSet
	// ofAbsence is whether these are the second set.
	ofAbsence bool
}

// keepEstimatesOut has a write to a stream store unknowns in place of estimates.
func (b *binder) keepEstimatesOut(m *plan.Modify) {
	for _, ofAbsence := range []bool{false, true} {
		e := &estimates{binder: b, flags: map[plan.ColumnID]plan.Column{}, lost: plan.ColumnSet{}, ofAbsence: ofAbsence}
		e.write(m)
	}
}

func (e *estimates) write(m *plan.Modify) {
	switch source := m.Source.(type) {
	case *plan.Project:
		source.Input = e.node(source.Input)
		e.guard(source.Exprs[:len(m.New)], m.Relation)
	case *plan.Values:
		for _, row := range source.Rows {
			e.guard(row, m.Relation)
		}
	}
	if m.OnConflict != nil {
		e.guard(m.OnConflict.Update, m.Relation)
	}
}

// guard changes the values of a stream's row.
func (e *estimates) guard(row []plan.Expr, stream *catalog.Relation) {
	for i, value := range row {
		column, isMeasure := stream.Columns[i], stream.Stream.IsMeasure(i)
		switch flag, lost := e.flagOf(value); {
		case e.ofAbsence && !isMeasure:
		case lost:
			e.fail(nil, sqlerr.Unsupported("storing in column %q what this query computes from a history query's estimates", column.Name).
				WithHint("Compute it inside the history query, or use estimate(x) to store estimates as readings."))
		case flag != nil:
			unknown := functions.UnknownIn(column.Name, value.Type(), isMeasure, isMeasure && !column.NotNull && !stream.Stream.Measures[i].Optional)
			row[i] = &plan.Case{Whens: []plan.When{{Cond: flag, Then: unknown}}, Else: value}
		}
	}
}

// flagOf returns the condition under which some expressions use an estimate, or nil if they never do.
func (e *estimates) flagOf(exprs ...plan.Expr) (flag plan.Expr, lost bool) {
	var terms []plan.Expr
	exprs = lists.Map(exprs, unasked)
	for _, id := range slices.Sorted(maps.Keys(plan.FreeColumns(&plan.And{Terms: exprs}))) {
		if flag, ok := e.flags[id]; ok {
			terms = append(terms, flag.Ref())
		}
		lost = lost || e.lost.Has(id)
	}
	for _, subquery := range plan.Subqueries(&plan.And{Terms: exprs}) {
		e.node(subquery.Input)
		lost = lost || subquery.Kind != plan.Exists && e.mayEstimate(subquery.Input.Columns())
	}
	if terms == nil {
		return nil, lost
	}
	return &plan.Or{Terms: terms}, lost
}

// unasked returns an expression without the parts that estimate(x) makes plain.
func unasked(e plan.Expr) plan.Expr {
	if call, ok := e.(*plan.Call); ok && call.Func.Function == functions.Printed {
		return null(e.Type())
	}
	return plan.MapArgs(e, unasked)
}

func (e *estimates) mayEstimate(columns []plan.Column) bool {
	return slices.ContainsFunc(columns, func(c plan.Column) bool { return e.flags[c.ID].ID != 0 || e.lost.Has(c.ID) })
}

// newFlag returns the flag of a column that is computed from some expressions, and its value, which is nil if it needs none.
func (e *estimates) newFlag(column plan.Column, from ...plan.Expr) (plan.Column, plan.Expr) {
	value, lost := e.flagOf(from...)
	if lost {
		e.lost[column.ID] = column
	}
	return e.newColumn("estimated", types.Bool), value
}

func (e *estimates) node(node plan.Node) plan.Node {
	switch n := node.(type) {
	case *plan.History:
		return e.history(n)
	case *plan.Project:
		wider := &plan.Project{Input: e.node(n.Input), Output: slices.Clone(n.Output), Exprs: slices.Clone(n.Exprs)}
		added := map[plan.ColumnID]plan.Column{}
		for i, column := range n.Output {
			if flag, value := e.newFlag(column, n.Exprs[i]); value != nil {
				wider.Output, wider.Exprs, added[column.ID] = append(wider.Output, flag), append(wider.Exprs, value), flag
			}
		}
		maps.Copy(e.flags, added)
		return wider
	case *plan.Aggregate:
		wider := &plan.Aggregate{Input: e.node(n.Input), Keys: n.Keys, Calls: slices.Clone(n.Calls)}
		follow := func(column plan.Column, from ...plan.Expr) {
			if flag, value := e.newFlag(column, from...); value != nil {
				call := functions.Aggregate("bool_or", value)
				call.Output, e.flags[column.ID] = flag, flag
				wider.Calls = append(wider.Calls, call)
			}
		}
		for _, call := range n.Calls {
			follow(call.Output, (&plan.Aggregate{Calls: []plan.AggregateCall{call}}).Reads()...)
		}
		for _, key := range n.Keys {
			follow(key, key.Ref())
		}
		return e.counted(wider, n)
	case *plan.SetOp:
		if n.Kind == plan.UnionAll {
			return e.union(n)
		}
	case *plan.Filter, *plan.Sort, *plan.Limit, *plan.DistinctOn, *plan.Join:
		return plan.MapInputs(node, e.node)
	case *plan.Window:
		wider := plan.MapInputs(node, e.node)
		for _, call := range n.Calls {
			from := slices.Concat(call.Args, plan.Refs(n.Partition), plan.Refs(plan.SortColumns(n.Order)))
			if call.Filter != nil {
				from = append(from, call.Filter)
			}
			e.loseIfFrom(from, call.Output)
		}
		return wider
	case *plan.ProjectSet:
		wider := plan.MapInputs(node, e.node)
		for _, call := range n.Calls {
			e.loseIfFrom(call.Call.Args, call.Output...)
		}
		return wider
	case *plan.VirtualScan:
		if write, ok := n.Rows.(*Write); ok {
			e.returned(write.Modify, n)
			return n
		}
	case *plan.Materialize:
		// Every reference would need the same flags. Without them, each has its own copy of the rows.
		if input := e.node(n.Input); e.mayEstimate(n.Columns()) && !eval.HasVolatile(n.Input) {
			return input
		}
	}
	return e.opaque(node)
}

// returned is for the rows of a write in WITH. What it stored is no estimate any more, but it may return other columns too.
func (e *estimates) returned(m *plan.Modify, rows *plan.VirtualScan) {
	e.node(m.Source)
	for _, stored := range m.New {
		delete(e.flags, stored.ID)
		delete(e.lost, stored.ID)
	}
	for i, column := range rows.Output {
		e.loseIfFrom([]plan.Expr{m.Returning[rows.Source[i]]}, column)
	}
}

// counted flags too the results that are estimates because a history query's rows may be absent. Wider is n with its flags.
func (e *estimates) counted(wider, n *plan.Aggregate) plan.Node {
	if e.ofAbsence || !readsHistory(n) {
		return wider
	}
	flagged := keep(wider, wider.Columns())
	for _, column := range n.Columns() {
		value := &plan.Or{Terms: []plan.Expr{functions.InternalCall("is_estimate", column.Ref())}}
		if flag, ok := e.flags[column.ID]; ok {
			value.Terms = append(value.Terms, functions.InternalCall("is_estimate", flag.Ref()), flag.Ref())
		}
		e.flags[column.ID] = e.newColumn("estimated", types.Bool)
		flagged.Output, flagged.Exprs = append(flagged.Output, e.flags[column.ID]), append(flagged.Exprs, value)
	}
	return flagged
}

// loseIfFrom is for columns that no flag can follow, and that are computed from some expressions.
func (e *estimates) loseIfFrom(from []plan.Expr, columns ...plan.Column) {
	if flag, lost := e.flagOf(from...); flag != nil || lost {
		maps.Copy(e.lost, plan.SetOf(columns))
	}
}

// opaque is for a node that flags do not pass through.
func (e *estimates) opaque(node plan.Node) plan.Node {
	touched := false
	plan.Visit(node, func(input plan.Node) {
		e.node(input)
		touched = touched || e.mayEstimate(input.Columns())
	}, func(expr plan.Expr) {
		flag, lost := e.flagOf(expr)
		touched = touched || flag != nil || lost
	})
	for _, column := range node.Columns() {
		if delete(e.flags, column.ID); touched {
			e.lost[column.ID] = column
		}
	}
	return node
}

func (e *estimates) history(n *plan.History) plan.Node {
	columns := n.Input.Columns()
	flagged := &plan.Project{Input: n.Input, Output: slices.Clone(columns[:n.Visible]), Exprs: plan.Refs(columns[:n.Visible])}
	for _, column := range columns[:n.Visible] {
		if !asksForEstimate(n.Input, column) {
			e.flags[column.ID] = e.newColumn("estimated", types.Bool)
			flag := functions.Call("is_missing", column.Ref())
			if e.ofAbsence {
				flag = functions.InternalCall("may_be_absent", column.Ref())
			}
			flagged.Output, flagged.Exprs = append(flagged.Output, e.flags[column.ID]), append(flagged.Exprs, flag)
		}
	}
	return plan.Edit(n, func(h *plan.History) {
		h.Input, h.Visible = flagged, len(flagged.Output)
		flagged.Output, flagged.Exprs = append(flagged.Output, columns[n.Visible:]...), append(flagged.Exprs, plan.Refs(columns[n.Visible:])...)
	})
}

// asksForEstimate reports whether a column is a call such as estimate(x), which is always exact.
func asksForEstimate(node plan.Node, column plan.Column) bool {
	project, ok := node.(*plan.Project)
	if !ok {
		return false
	}
	value := project.Exprs[plan.Position(project.Output, column.ID)]
	if ref, ok := value.(*plan.Ref); ok && plan.Position(project.Input.Columns(), ref.Column.ID) >= 0 {
		return asksForEstimate(project.Input, ref.Column)
	}
	call, ok := value.(*plan.Call)
	return ok && functions.Of(call.Func).Inspects
}

func (e *estimates) union(n *plan.SetOp) plan.Node {
	wider := &plan.SetOp{Kind: n.Kind, Output: slices.Clone(n.Output)}
	var arms []*plan.Project
	for _, input := range n.Inputs {
		arms = append(arms, &plan.Project{Input: e.node(input), Output: slices.Clone(input.Columns()), Exprs: plan.Refs(input.Columns())})
		wider.Inputs = append(wider.Inputs, arms[len(arms)-1])
	}
	for i, column := range n.Output {
		if !slices.ContainsFunc(arms, func(arm *plan.Project) bool { return e.mayEstimate(arm.Output[i : i+1]) }) {
			continue
		}
		for _, arm := range arms {
			flag, value := e.newFlag(column, arm.Exprs[i])
			if value == nil {
				value = plan.Bool(false)
			}
			arm.Output, arm.Exprs = append(arm.Output, flag), append(arm.Exprs, value)
		}
		e.flags[column.ID] = e.newColumn("estimated", types.Bool)
		wider.Output = append(wider.Output, e.flags[column.ID])
	}
	return wider
}

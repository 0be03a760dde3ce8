package overtime

import (
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/functions"
	"lacuna/sqlplan/internal/optimize"
)

// move carries a plan.OverTime down from a grouping to a stream's scan.
type move struct {
	scan *plan.Scan
	// node's expressions are over the part of the plan that it has reached.
	node plan.OverTime
	// added are its columns after the channel's key, which each node on the way passes up.
	added []plan.Column
}

func (m *move) name() string { return m.node.Calls[0].Func.Name }

// findScan finds the one stream whose readings reach the grouping as they are.
func (m *move) findScan(input plan.Node) error {
	scans := reachable(input)
	if len(scans) != 1 {
		return sqlerr.Unsupported("%s of anything but the readings of one stream", m.name()).
			WithHint("Use it directly over the stream, which may be joined to tables, before any other grouping, window function or LIMIT.")
	}
	m.scan = scans[0]
	return nil
}

func reachable(node plan.Node) (scans []*plan.Scan) {
	switch n := node.(type) {
	case *plan.Scan:
		if n.Relation.Stream != nil && n.Rollup == nil {
			return []*plan.Scan{n}
		}
	case *plan.Filter, *plan.Project, *plan.Sort, *plan.Materialize, *plan.Join:
		plan.Visit(node, func(input plan.Node) { scans = append(scans, reachable(input)...) }, func(plan.Expr) {})
	}
	return scans
}

// varying returns those of a node's columns, and of the columns below it, that depend on the stream's time or measures.
func (m *move) varying(node plan.Node) plan.ColumnSet {
	if len(reachable(node)) == 0 {
		return nil
	}
	set := plan.ColumnSet{}
	if scan, ok := node.(*plan.Scan); ok {
		set = plan.SetOf(scan.Output)
		for _, key := range scan.KeyColumns() {
			delete(set, key.ID)
		}
	}
	plan.Visit(node, func(input plan.Node) {
		if below := m.varying(input); below != nil {
			set = below
		}
	}, func(plan.Expr) {})
	if project, ok := node.(*plan.Project); ok {
		for i, e := range project.Exprs {
			if uses(e, set) {
				set[project.Output[i].ID] = project.Output[i]
			}
		}
	}
	return set
}

func (m *move) varyingRefs(node plan.Node) (refs []plan.Expr) {
	for _, column := range m.varying(node) {
		refs = append(refs, column.Ref())
	}
	return refs
}

func uses(e plan.Expr, columns plan.ColumnSet) bool { return plan.FreeColumns(e).Overlaps(columns) }

// take moves into the node the conditions that vary, and returns the others. Those from below come first, as they may guard the rest.
func (m *move) take(conds []plan.Expr, varying plan.ColumnSet) (rest []plan.Expr) {
	var taken []plan.Expr
	for _, cond := range plan.Conjuncts(conds...) {
		if uses(cond, varying) {
			taken = append(taken, cond)
		} else {
			rest = append(rest, cond)
		}
	}
	m.node.Conds = append(taken, m.node.Conds...)
	return rest
}

// down returns a plan with spans in place of readings. It has the added columns, and none that vary.
func (m *move) down(node plan.Node) (plan.Node, error) {
	switch n := node.(type) {
	case *plan.Filter:
		rest := m.take([]plan.Expr{n.Cond}, m.varying(n))
		input, err := m.down(n.Input)
		return plan.Filtered(input, rest), err
	case *plan.Project:
		return m.project(n)
	case *plan.Join:
		return m.join(n)
	case *plan.Sort:
		return m.down(n.Input)
	case *plan.Materialize:
		if eval.HasVolatile(n.Input) {
			return nil, sqlerr.Unsupported("%s over a CTE that calls a volatile function", m.name())
		}
		return m.down(n.Input)
	}
	m.node.Input, m.node.Output = m.scan, slices.Concat(m.scan.KeyColumns(), m.added)
	return &m.node, nil
}

// mostTerms bounds an expression that is moved through projections, each of which may double it.
const mostTerms = 100_000

func (m *move) project(n *plan.Project) (plan.Node, error) {
	terms := 0
	var inline func(plan.Expr) plan.Expr
	var inlineIn plan.Rewriter
	inline = func(e plan.Expr) plan.Expr {
		if terms++; terms > mostTerms {
			return e
		}
		if ref, ok := e.(*plan.Ref); ok {
			if at := plan.Position(n.Output, ref.Column.ID); at >= 0 {
				return n.Exprs[at]
			}
		}
		inlined := plan.MapArgs(e, inline)
		if subquery, ok := inlined.(*plan.Subquery); ok {
			subquery.Input = inlineIn(subquery.Input)
		}
		return inlined
	}
	inlineIn = func(node plan.Node) plan.Node { return plan.Map(node, inlineIn, inline) }
	if m.mapExprs(inline); terms > mostTerms {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the expressions under %s have more than %d terms", m.name(), mostTerms)
	}
	input, err := m.down(n.Input)
	kept, varying := &plan.Project{Input: input, Output: slices.Clone(m.added), Exprs: plan.Refs(m.added)}, m.varying(n)
	for i, column := range n.Output {
		if !varying.Has(column.ID) {
			kept.Output, kept.Exprs = append(kept.Output, column), append(kept.Exprs, n.Exprs[i])
		}
	}
	return kept, err
}

func (m *move) mapExprs(f func(plan.Expr) plan.Expr) {
	m.node = *plan.Map(&m.node, func(none plan.Node) plan.Node { return none }, f).(*plan.OverTime)
}

// join follows the stream once for each row of the other side, if the node needs that row.
func (m *move) join(n *plan.Join) (_ plan.Node, err error) {
	join, onRight := *n, len(reachable(n.Right)) > 0
	stream, other := &join.Left, &join.Right
	if onRight {
		stream, other = other, stream
	}
	varying, own := m.varying(*stream), plan.SetOf((*stream).Columns())
	padded := join.Kind == plan.LeftJoin && onRight
	if padded && slices.ContainsFunc(m.node.Conds, func(cond plan.Expr) bool { return optimize.RejectsNulls(cond, own) }) {
		join.Kind, padded = plan.InnerJoin, false
	}
	// A row with no match has NULL for all that the node gives.
	sound := !padded || len(m.node.Conds) == 0 && !slices.ContainsFunc(m.node.Keys, func(key plan.Expr) bool {
		return !optimize.RejectsNulls(&plan.Not{Arg: &plan.IsNull{Arg: key}}, own)
	})
	before := len(m.node.Conds)
	join.On = m.take(join.On, varying)
	lateral := false
	m.mapExprs(func(e plan.Expr) plan.Expr {
		lateral = lateral || uses(e, plan.SetOf((*other).Columns()))
		return e
	})
	if !onRight {
		outer := plan.OuterColumns(join.Right)
		sound = !outer.Overlaps(varying) && (!lateral || !outer.Overlaps(own)) && (join.Kind == plan.InnerJoin || !lateral && len(m.node.Conds) == before)
	}
	if !sound || join.Kind == plan.FullJoin {
		return nil, sqlerr.Unsupported("%s over this outer or lateral join", m.name()).
			WithHint("Use an inner join, or group the stream in a subquery and join to that.")
	}
	if slices.ContainsFunc(m.node.Conds, func(cond plan.Expr) bool { return uses(cond, plan.SetOf((*other).Columns())) }) {
		for _, call := range m.node.Calls {
			if functions.Of(call.Func).OverTime.Whole {
				return nil, sqlerr.Unsupported("%s over a join that picks rows by the time or a measure", call.Func.Name).
					WithHint("Join by key columns, and put the comparison in its argument.")
			}
		}
	}
	if *stream, err = m.down(*stream); err != nil || !lateral {
		return &join, err
	}
	return &plan.Join{Kind: join.Kind, Left: *other, Right: plan.Filtered(*stream, join.On), Lateral: true}, nil
}

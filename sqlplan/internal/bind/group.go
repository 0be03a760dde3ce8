package bind

import (
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
)

// grouper puts one selection's expressions in terms of its groups.
//
// Until now they refer to the input's columns. Above the Aggregate, each part
// that equals a key must become that key's column, and any input column left over
// is an error, unless its table's primary key is grouped by: then it joins the keys.
type grouper struct {
	*binder
	level  *level
	groups grouping
	input  *extension
	// columns holds the column of each key, and then the dependent columns.
	columns []plan.Column
	calls   []plan.AggregateCall
}

// group aggregates a selection and applies HAVING. Each grouping set needs an
// input with its own column ids, which rebind gives.
func (b *binder) group(s *selection, rebind func() *selection) plan.Node {
	g := b.regroup(s)
	var node plan.Node
	if len(s.groups.sets) > 1 {
		node = g.unionOfSets(s.volatile, rebind)
	} else {
		node = g.aggregate()
		if len(g.level.groupings) > 0 {
			project := keep(node, node.Columns())
			for _, call := range g.level.groupings {
				project.Output, project.Exprs = append(project.Output, call.output), append(project.Exprs, g.groupingValue(call, s.groups.sets[0]))
			}
			node = project
		}
	}
	if s.having != nil {
		node = &plan.Filter{Input: node, Cond: s.having}
	}
	if g.level.gapfill != nil && b.err == nil {
		return g.fillGaps(node, s.input)
	}
	return node
}

func (b *binder) regroup(s *selection) *grouper {
	g := &grouper{binder: b, level: s.list.scope.level, groups: s.groups}
	if len(g.level.aggregates) > 0 && recursiveIn(s.input, s.list.scope) != nil {
		b.failf(g.level.aggregates[0].at, sqlerr.InvalidRecursion, "aggregate functions are not allowed in a recursive query's recursive term")
	}
	g.input = b.extend(applySets(s.input, b.takeSetsUnder(g.level, s.groups.keys)))
	for _, key := range s.groups.keys {
		c := g.input.column(key)
		if plan.Position(g.columns, c.ID) >= 0 {
			c = g.input.add(key)
		}
		g.columns = append(g.columns, c)
	}
	for i := range s.list.targets {
		s.list.targets[i].expr = g.rewriteTarget(i, s.list.targets[i].expr)
	}
	for _, w := range g.level.windows {
		w.rewrite(g.rewrite)
	}
	for _, set := range g.level.sets {
		set.Call = &plan.Call{Func: set.Call.Func, Args: lists.Map(set.Call.Args, g.rewrite)}
	}
	s.having = g.rewrite(s.having)
	for _, a := range g.level.aggregates {
		for _, direct := range a.call.Args[:a.direct] {
			g.rewrite(direct)
		}
		a.call.OrderBy = g.input.sortKeys(a.order)
		g.calls = append(g.calls, a.call)
	}
	return g
}

func (g *grouper) keyIndex(e plan.Expr) int {
	return slices.IndexFunc(g.groups.keys, func(key plan.Expr) bool { return g.equal(key, e) })
}

// rewriteTarget also takes a constant for a key, which a grouping set may make NULL.
func (g *grouper) rewriteTarget(index int, e plan.Expr) plan.Expr {
	key := slices.Index(g.groups.targets, index)
	if key < 0 {
		key = g.keyIndex(e)
	}
	if key >= 0 && len(g.groups.sets) > 1 && e.Type() == g.columns[key].Type {
		return g.columns[key].Ref()
	}
	return g.rewrite(e)
}

func (g *grouper) rewrite(e plan.Expr) plan.Expr {
	switch e.(type) {
	case nil, *plan.Const, *plan.Param:
		return e
	}
	if key := g.keyIndex(e); key >= 0 {
		return g.columns[key].Ref()
	}
	switch e := e.(type) {
	case *plan.Ref:
		g.require(e, `column "%s" must appear in the GROUP BY clause or be used in an aggregate function`)
	case *plan.Subquery:
		eachRef(&plan.Subquery{Input: e.Input}, func(ref *plan.Ref) { g.require(ref, `subquery uses ungrouped column "%s" from outer query`) })
	}
	rewritten := plan.MapArgs(e, g.rewrite)
	g.records.copy(e, rewritten)
	return rewritten
}

// require checks that a column, if it is the input's, has one value in a group.
func (g *grouper) require(ref *plan.Ref, complaint string) {
	from := g.origins[ref.Column.ID]
	if from.level != g.level || from.kind != fromInput || plan.Position(g.columns, ref.Column.ID) >= 0 {
		return
	}
	name := ref.Column.Name
	if from.source != nil {
		if g.groupsByKeyOf(from.source) {
			g.columns = append(g.columns, ref.Column)
			return
		}
		if from.source.name != "" {
			name = from.source.name + "." + name
		}
	}
	g.failf(g.placeOf(ref, nil), sqlerr.GroupingError, complaint, name)
}

// groupsByKeyOf reports whether every grouping set holds a source's primary key.
func (g *grouper) groupsByKeyOf(from *source) bool {
	if from.stored == nil {
		return false
	}
	// With a sequence, the key's numbers come round again.
	if stream := from.stored.Stream; stream != nil && stream.Sequence >= 0 {
		return false
	}
	primary := slices.IndexFunc(from.stored.Indexes, func(index catalog.Index) bool { return index.Primary })
	if primary < 0 {
		return false
	}
	for _, part := range from.stored.Indexes[primary].Columns {
		c := slices.IndexFunc(from.columns, func(c column) bool { return c.number == part+1 })
		key := g.keyIndex(from.columns[c].Ref())
		if slices.ContainsFunc(g.groups.sets, func(set []int) bool { return !slices.Contains(set, key) }) {
			return false
		}
	}
	return true
}

// unionOfSets aggregates once for each set. The union's columns are g's own,
// whose input is thrown away.
func (g *grouper) unionOfSets(volatile bool, rebind func() *selection) plan.Node {
	union := &plan.SetOp{Kind: plan.UnionAll, Output: slices.Clone(g.columns)}
	for _, call := range g.calls {
		union.Output = append(union.Output, call.Output)
	}
	for _, call := range g.level.groupings {
		union.Output = append(union.Output, call.output)
	}
	share := &plan.Share{Name: "grouping sets"}
	for _, set := range g.groups.sets {
		if !g.admit(nil) {
			break
		}
		s := rebind()
		if g.err != nil {
			break
		}
		branch := g.regroup(s)
		input := branch.input.node()
		if volatile {
			input = &plan.Materialize{Share: share, Input: input}
		}
		union.Inputs = append(union.Inputs, branch.oneSet(input, set))
	}
	return union
}

func (g *grouper) oneSet(input plan.Node, set []int) plan.Node {
	node := &plan.Aggregate{Input: input, Calls: g.calls}
	project := &plan.Project{Input: node}
	for i, key := range g.columns {
		if i >= len(g.groups.keys) || slices.Contains(set, i) {
			node.Keys = append(node.Keys, key)
			project.Output, project.Exprs = append(project.Output, key), append(project.Exprs, key.Ref())
		} else {
			project.Output, project.Exprs = append(project.Output, g.newColumn(key.Name, key.Type)), append(project.Exprs, null(key.Type))
		}
	}
	for _, call := range g.calls {
		project.Output, project.Exprs = append(project.Output, call.Output), append(project.Exprs, call.Output.Ref())
	}
	for _, call := range g.level.groupings {
		project.Output, project.Exprs = append(project.Output, call.output), append(project.Exprs, g.groupingValue(call, set))
	}
	return project
}

// groupingValue has a bit set for each argument that is not in the set.
func (g *grouper) groupingValue(call *groupingCall, set []int) plan.Expr {
	bits := 0
	for i, arg := range call.args {
		key := g.keyIndex(arg)
		if key < 0 {
			return g.failf(start{call.places[i]}, sqlerr.GroupingError, "arguments to GROUPING must be grouping expressions of the associated query level")
		}
		if bits <<= 1; !slices.Contains(set, key) {
			bits |= 1
		}
	}
	return integer(bits)
}

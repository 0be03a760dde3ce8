package bind

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
)

// selection is a SELECT whose clauses are bound, but not yet stacked into nodes.
type selection struct {
	// input is FROM under WHERE.
	input      plan.Node
	list       *selectList
	having     plan.Expr
	order      []sortItem
	distinctOn []int
	groups     grouping
	// volatile is whether reading the input twice could give other rows.
	volatile bool
}

func (b *binder) selectBody(syntax *ast.Select, outer *scope, after tail) body {
	s := b.selection(syntax, outer, after)
	if len(s.groups.sets) > 1 && len(b.params) > 0 {
		s = b.selection(syntax, outer, after) // as each set will see it, with its parameters typed
	}
	sc, locked := s.list.scope, b.lockSources(syntax, s, after.locking)
	if b.err != nil {
		return body{node: plan.OneRow(), scope: sc}
	}
	node := s.input
	if len(syntax.GroupBy) > 0 || s.having != nil || len(sc.level.aggregates) > 0 || len(sc.level.groupings) > 0 || sc.level.gapfill != nil {
		node = b.group(s, func() *selection { return b.selection(syntax, outer, after) })
	}
	node = b.applyWindows(node, sc.level)
	early := !b.inHistory && !b.mysql.on && (!syntax.Distinct || len(s.distinctOn) > 0) && b.sortsFirst(s)
	if early {
		input := b.extend(node)
		keys := make([]plan.Column, len(s.list.targets))
		for i, t := range s.list.targets {
			if s.isKey(i) {
				keys[i] = input.column(t.expr)
				s.list.targets[i].expr = keys[i].Ref()
			}
		}
		node = s.sorted(input.node(), keys)
	}
	project, columns := b.project(applySets(node, sc.level.sets), s.list, after.retyped)
	result := body{node: project, columns: columns, order: sortKeys(s.order, project.Output), sorted: early, scope: sc, locked: locked}
	switch {
	case len(s.distinctOn) > 0 && !early:
		result.node, result.sorted = s.sorted(project, project.Output), true
	case syntax.Distinct && len(s.distinctOn) == 0:
		result.node = b.distinctRows(project)
	}
	return result
}

// isKey reports whether ORDER BY or DISTINCT ON uses a target.
func (s *selection) isKey(target int) bool {
	return slices.Contains(s.distinctOn, target) || slices.ContainsFunc(s.order, func(item sortItem) bool { return item.target == target })
}

// sortsFirst reports whether the select list must be computed after ORDER BY and DISTINCT ON,
// as PostgreSQL does where that shows: for volatile and set-returning calls that are not sorted by.
func (b *binder) sortsFirst(s *selection) bool {
	query := s.list.scope.level
	shows := len(query.sets) > 0
	for i, t := range s.list.targets {
		if !s.isKey(i) {
			shows = shows || eval.IsVolatile(t.expr)
		} else if len(query.sets) > 0 && b.findRef(query, fromSet, t.expr) != nil {
			return false
		}
	}
	return shows && len(s.order) > 0
}

// selection binds the clauses in PostgreSQL's order, which decides the types of
// parameters and which of two errors is reported.
func (b *binder) selection(syntax *ast.Select, outer *scope, after tail) *selection {
	sc := outer.newLevel()
	sc.level.syntax = syntax
	sc.level.locks = after.locking != nil
	volatileBefore := b.volatile
	s := &selection{input: b.from(syntax.From, nil, sc)}
	b.declareWindows(syntax.Windows, sc.level)
	s.list = b.selectList(syntax.Targets, sc.in(clause{name: "SELECT", aggregates: true, windows: true, sets: true}))
	s.input = b.where(s.input, syntax.Where, sc)
	if syntax.Having != nil {
		s.having = b.condition(syntax.Having, sc.in(clause{name: "HAVING", aggregates: true}), "HAVING")
	}
	sc.in(clause{name: "ORDER BY", aggregates: true, windows: true, sets: true})
	s.order = b.orderBy(s.list, after)
	s.groups = b.groupBy(syntax, s.list)
	if len(syntax.DistinctOn) > 0 {
		s.distinctOn = b.distinctOn(syntax.DistinctOn, s)
	} else if syntax.Distinct {
		b.distinct(s)
	}
	s.volatile = b.volatile > volatileBefore
	return s
}

func (b *binder) where(input plan.Node, syntax ast.Expr, sc *scope) plan.Node {
	if syntax == nil {
		return input
	}
	return &plan.Filter{Input: input, Cond: b.condition(syntax, sc.in(clause{name: "WHERE"}), "WHERE")}
}

func (b *binder) distinct(s *selection) {
	for _, item := range s.order {
		if item.target >= s.list.visible {
			b.failf(item.at, sqlerr.InvalidColumnReference, "for SELECT DISTINCT, ORDER BY expressions must appear in select list")
		}
	}
	for i := range s.list.visible {
		t := &s.list.targets[i]
		t.expr = b.comparable(t.at, t.expr, "equality")
	}
}

// distinctOn returns the targets to be distinct on, which must lead the ORDER BY.
func (b *binder) distinctOn(exprs []ast.Expr, s *selection) []int {
	s.list.scope.in(clause{name: "DISTINCT ON", aggregates: true, windows: true, sets: true})
	var keys []int
	var places []ast.Node
	for _, e := range exprs {
		if key := b.findTarget(e, s.list, "equality"); key >= 0 && !slices.Contains(keys, key) {
			keys, places = append(keys, key), append(places, start{e})
		}
	}
	leading := slices.IndexFunc(s.order, func(item sortItem) bool { return !slices.Contains(keys, item.target) })
	for i, key := range keys {
		if leading >= 0 && !slices.ContainsFunc(s.order[:leading], func(item sortItem) bool { return item.target == key }) {
			b.failf(places[i], sqlerr.InvalidColumnReference, "SELECT DISTINCT ON expressions must match initial ORDER BY expressions")
		}
	}
	return keys
}

// sorted applies ORDER BY and DISTINCT ON to an input that has these columns for the targets that they use.
func (s *selection) sorted(input plan.Node, columns []plan.Column) plan.Node {
	order := slices.DeleteFunc(slices.Clone(s.order), func(item sortItem) bool { return item.target < 0 })
	for _, key := range s.distinctOn {
		if !slices.ContainsFunc(order, func(item sortItem) bool { return item.target == key }) {
			order = append(order, sortItem{target: key})
		}
	}
	sort := &plan.Sort{Input: input, Keys: sortKeys(order, columns)}
	if len(s.distinctOn) == 0 {
		return sort
	}
	return &plan.DistinctOn{Input: sort, Keys: lists.Map(s.distinctOn, func(key int) plan.Column { return columns[key] })}
}

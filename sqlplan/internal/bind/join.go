package bind

import (
	"cmp"
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// padding is what it takes to tell a source's row of NULLs from no row at all,
// once an outer join may have padded it. Only a whole-row reference needs to, so
// the marker is added to the finished joins on demand.
type padding struct {
	// side is the input of the lowest outer join that pads the source.
	side *plan.Node
	// above lists the projections that the marker must pass.
	above  []*plan.Project
	marker plan.Column
}

// marker returns a column that is NULL just where a padded source has no row.
func (b *binder) marker(p *padding) plan.Column {
	if p.marker.ID == 0 {
		p.marker = b.newColumn("matched", types.Bool)
		project := keep(*p.side, (*p.side).Columns())
		project.Output, project.Exprs = append(project.Output, p.marker), append(project.Exprs, plan.Bool(true))
		*p.side = project
		for _, above := range p.above {
			above.Output, above.Exprs = append(above.Output, p.marker), append(above.Exprs, p.marker.Ref())
		}
	}
	return p.marker
}

func pad(sources []*source, side *plan.Node) {
	for _, from := range sources {
		from.padding.side = cmp.Or(from.padding.side, side)
	}
}

func (b *binder) join(syntax *ast.Join, sc *scope) fromItem {
	left := b.fromItem(syntax.Left, sc)
	laterals := sc.level.laterals
	if syntax.Kind == ast.RightJoin || syntax.Kind == ast.FullJoin {
		bar(left.sources, "The combining JOIN type must be INNER or LEFT for a LATERAL reference.")
	}
	right := b.fromItem(syntax.Right, sc.seeing(slices.Concat(sc.sources, left.sources)))
	bar(left.sources, "")
	b.checkDistinctNames(left.sources, right.sources)
	sources := slices.Concat(left.sources, right.sources)

	join := &plan.Join{Left: left.node, Right: right.node, Lateral: sc.level.laterals > laterals && refersTo(right.node, left.node)}
	if syntax.On != nil {
		join.On = plan.Conjuncts(b.condition(syntax.On, sc.seeing(sources).in(clause{name: "JOIN conditions"}), "JOIN/ON"))
	}
	whole, merged, project := b.mergeColumns(syntax, join, left.offered(), right.offered())
	b.orient(join, syntax.Kind, left, right, sc)

	for _, from := range sources {
		from.joined = true
		if project != nil && from.padding.side != nil {
			from.padding.above = append(from.padding.above, project)
		}
	}
	if syntax.UsingAlias != "" {
		using := []*source{{name: syntax.UsingAlias, columns: whole.columns[:merged], joined: true}}
		b.checkDistinctNames(sources, using)
		sources = append(sources, using...)
	}
	if syntax.Alias != nil {
		b.alias(whole, syntax.Alias)
		sources = nil
	}
	sc.level.sources = append(sc.level.sources, whole)
	item := fromItem{node: join, sources: append(sources, whole)}
	if isAsOf(syntax.Kind) {
		item.node = b.asOfJoin(syntax, join, slices.Concat(left.sources, right.sources))
	}
	if project != nil {
		project.Input, item.node = item.node, project
	}
	return item
}

func (item fromItem) offered() []column { return item.sources[len(item.sources)-1].columns }

func bar(sources []*source, reason string) {
	for _, from := range sources {
		from.barred = reason
	}
}

// orient sets the join's kind, and turns a right join round.
func (b *binder) orient(join *plan.Join, kind ast.JoinKind, left, right fromItem, sc *scope) {
	switch kind {
	case ast.LeftJoin, ast.AsOfLeftJoin:
		join.Kind = plan.LeftJoin
		pad(right.sources, &join.Right)
	case ast.RightJoin:
		join.Kind, join.Left, join.Right = plan.LeftJoin, join.Right, join.Left
		pad(left.sources, &join.Right)
	case ast.FullJoin:
		join.Kind = plan.FullJoin
		pad(left.sources, &join.Left)
		pad(right.sources, &join.Right)
		b.checkNotRecursive(join.Left, "an outer join", sc)
	default:
		return
	}
	b.checkNotRecursive(join.Right, "an outer join", sc)
}

// mergeColumns adds the conditions of USING or NATURAL to a join, and lists its
// columns, the merged ones first. The projection computes those, if any need it.
func (b *binder) mergeColumns(syntax *ast.Join, join *plan.Join, left, right []column) (whole *source, merged int, project *plan.Project) {
	names := ast.Names(syntax.Using)
	if syntax.Natural {
		for _, l := range left {
			if slices.ContainsFunc(right, func(r column) bool { return r.Name == l.Name }) {
				names = append(names, l.Name)
			}
		}
	}
	whole = &source{}
	for i, name := range names {
		if slices.Contains(names[:i], name) && !syntax.Natural {
			b.failf(nil, sqlerr.DuplicateColumn, `column name "%s" appears more than once in USING clause`, name)
		}
		l, r := b.usingColumn(left, name, "left"), b.usingColumn(right, name, "right")
		if b.err != nil {
			break
		}
		both := b.unify("JOIN/USING", []plan.Expr{l.Ref(), r.Ref()}, nil)
		operator := "="
		if isAsOf(syntax.Kind) && i == len(names)-1 {
			operator = ">="
		}
		join.On = append(join.On, b.compare(nil, operator, l.Ref(), r.Ref()))
		c, value := l, both[0]
		switch {
		case syntax.Kind == ast.FullJoin:
			value = &plan.Coalesce{Args: both}
		case syntax.Kind == ast.RightJoin, syntax.Kind == ast.InnerJoin && l.Type != value.Type():
			c, value = r, both[1]
		}
		if _, bare := value.(*plan.Ref); !bare {
			if project == nil {
				project = keep(join, join.Columns())
			}
			c = column{Column: b.columnFor(name, value)}
			project.Output, project.Exprs = append(project.Output, c.Column), append(project.Exprs, value)
		}
		whole.columns = append(whole.columns, c)
	}
	merged = len(whole.columns)
	for _, c := range slices.Concat(left, right) {
		if !slices.Contains(names, c.Name) {
			whole.columns = append(whole.columns, c)
		}
	}
	return whole, merged, project
}

func (b *binder) usingColumn(columns []column, name, side string) (match column) {
	for _, c := range columns {
		if c.Name != name {
			continue
		}
		if match.ID != 0 {
			b.failf(nil, sqlerr.AmbiguousColumn, `common column name "%s" appears more than once in %s table`, name, side)
		}
		match = c
	}
	if match.ID == 0 {
		b.failf(nil, sqlerr.UndefinedColumn, `column "%s" specified in USING clause does not exist in %s table`, name, side)
	}
	return match
}

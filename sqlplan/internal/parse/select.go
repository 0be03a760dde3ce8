package parse

import "lacuna/internal/ast"

func (p *parser) selectBody() *ast.Select {
	// Only a statement's first SELECT may have INTO.
	into := p.into
	p.into = nil
	s := &ast.Select{Pos: p.pos()}
	p.expect("select")
	if s.Distinct = p.accept("distinct"); !s.Distinct {
		p.accept("all")
	} else if p.accept("on") {
		s.DistinctOn = parenList(p, p.expr)
	}
	if s.Distinct || !p.endsTargets() {
		s.Targets = commaList(p, p.target)
	}
	if p.accept("into") {
		p.selectInto(into)
	}
	if p.accept("from") {
		s.From = commaList(p, p.tableExpr)
	}
	s.Where = p.exprAfter("where")
	if p.accept("group") {
		p.expect("by")
		s.GroupDistinct = p.acceptPhrase("all", "distinct") == "DISTINCT"
		s.GroupBy = commaList(p, p.groupItem)
	}
	s.Having = p.exprAfter("having")
	if p.accept("window") {
		s.Windows = commaList(p, p.namedWindow)
	}
	return s
}

func (p *parser) selectInto(into *ast.CreateTableAs) {
	if into == nil {
		p.invalid(p.pos(), "SELECT ... INTO is not allowed here")
		return
	}
	into.Temp = p.temporary()
	p.accept("table")
	into.Name = p.name()
}

// endsTargets reports whether the current token comes after a select list, which may be empty.
func (p *parser) endsTargets() bool {
	switch p.tok.key() {
	case ";", ")", "from", "into", "where", "group", "having", "window", "union", "intersect", "except", "order",
		"limit", "offset", "fetch", "for", "with", "on", "returning":
		return true
	}
	return p.tok.kind == endToken
}

// isBareLabel reports whether the current token can name an output column without AS.
func (p *parser) isBareLabel() bool {
	switch p.tok.key() {
	case "array", "as", "char", "character", "create", "day", "filter", "grant", "hour", "isnull", "minute", "month",
		"notnull", "over", "overlaps", "precision", "second", "to", "varying", "within", "without", "year":
		return false
	}
	return p.tok.isLabel() && !p.endsTargets()
}

func (p *parser) target() ast.Target {
	target := ast.Target{Pos: p.pos()}
	if p.accept("*") {
		target.Expr = &ast.ColumnRef{Pos: target.Pos, Star: true}
		return target
	}
	target.Expr = p.expr()
	switch {
	case p.accept("as") || p.isBareLabel():
		target.Alias = p.label()
	case p.isAny("year", "month", "day", "hour", "minute", "second"):
		p.unexpectedWithHint("To name a column " + p.tok.text + ", write AS before it.")
	}
	return target
}

func (p *parser) groupItem() ast.Expr {
	defer p.ascend(p.descend())
	set := &ast.GroupingSet{Pos: p.pos()}
	switch {
	case p.accept("(", ")"):
	case p.is("rollup", "("):
		p.advance()
		set.Kind, set.Items = ast.RollupGrouping, parenList(p, p.expr)
	case p.is("cube", "("):
		p.advance()
		set.Kind, set.Items = ast.CubeGrouping, parenList(p, p.expr)
	case p.accept("grouping", "sets"):
		set.Kind, set.Items = ast.SetsGrouping, parenList(p, p.groupItem)
	default:
		return p.expr()
	}
	return set
}

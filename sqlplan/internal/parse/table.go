package parse

import "lacuna/internal/ast"

func (p *parser) createTable(stream, temp bool) ast.Statement {
	table := &ast.CreateTable{Stream: stream, Temp: temp, IfNotExists: p.ifNotExists(), Name: p.name()}
	p.refuse("of", "partition of")
	if after := p.peek(2).key(); !stream && (!p.is("(") || p.peek(1).isIdent() && (after == "," || after == ")")) {
		return p.createTableAs(table)
	}
	if !p.accept("(", ")") {
		p.expect("(")
		p.tableElement(table)
		for p.accept(",") {
			p.tableElement(table)
		}
		p.expect(")")
	}
	p.refuse("inherits", "partition by")
	table.Options, table.OnCommit = p.tableOptions()
	return table
}

func (p *parser) createTableAs(head *ast.CreateTable) ast.Statement {
	table := &ast.CreateTableAs{Name: head.Name, Temp: head.Temp, IfNotExists: head.IfNotExists, Columns: p.optionalIdents()}
	table.Options, table.OnCommit = p.tableOptions()
	p.refuse("as execute")
	table.Query, _ = p.definingQuery()
	table.NoData = p.acceptPhrase("with data", "with no data") == "WITH NO DATA"
	return table
}

func (p *parser) tableOptions() (options []ast.Option, onCommit string) {
	p.refuse("using")
	if !p.accept("without", "oids") {
		options = p.withOptions()
	}
	if p.accept("on", "commit") && !p.accept("preserve", "rows") {
		onCommit = p.expectPhrase("drop", "delete rows")
	}
	p.refuse("tablespace")
	return options, onCommit
}

func (p *parser) startsTableConstraint() bool {
	return p.isAny("constraint", "primary", "unique", "check", "foreign") || p.is("exclude", "using") || p.is("exclude", "(")
}

func (p *parser) tableElement(table *ast.CreateTable) {
	if p.is("like") {
		p.unsupported(p.pos(), "LIKE in a table's definition")
	}
	if p.startsTableConstraint() {
		table.Constraints = append(table.Constraints, p.tableConstraint())
		return
	}
	column, constraints := p.columnDef(table.Name)
	table.Columns = append(table.Columns, column)
	table.Constraints = append(table.Constraints, constraints...)
}

func (p *parser) columnDef(table ast.Name) (*ast.ColumnDef, []*ast.Constraint) {
	name := p.ident()
	column := &ast.ColumnDef{Pos: name.Pos, Name: name.Name, Type: p.typeName()}
	var constraints []*ast.Constraint
	nullable := false
	for p.isAny("constraint", "not", "null", "default", "generated", "collate", "primary", "unique", "check", "references") {
		constraint := p.constraintName()
		conflict := func(found bool, problem string) {
			if found {
				p.invalid(constraint.Pos, `%s for column "%s" of table "%s"`, problem, column.Name, table.Name)
			}
		}
		hasValue := column.Default != nil || column.Identity != nil || column.Generated != nil
		switch {
		case p.accept("not"):
			p.expect("null")
			column.NotNull = true
		case p.accept("null"):
			nullable = true
		case p.accept("default"):
			conflict(hasValue, "multiple default values specified")
			column.Default = p.sourceExpr(p.restrictedExpr)
		case p.accept("generated"):
			conflict(hasValue, "multiple default values specified")
			p.generated(column)
		case p.accept("collate"):
			column.Collation = new(p.name())
		default:
			constraint.Columns = []ast.Ident{name}
			p.constraintBody(constraint, true)
			constraints = append(constraints, constraint)
		}
		conflict(nullable && column.NotNull, "conflicting NULL/NOT NULL declarations")
	}
	return column, constraints
}

func (p *parser) generated(column *ast.ColumnDef) {
	always := p.expectPhrase("always", "by default") == "ALWAYS"
	if p.expect("as"); always && p.is("(") {
		column.Generated = p.parenSourceExpr()
		p.expect("stored")
		return
	}
	column.Identity = p.identity(always)
}

func (p *parser) identity(always bool) *ast.Identity {
	identity := &ast.Identity{Always: always}
	if p.expect("identity"); p.accept("(") {
		identity.Options = p.sequenceOptions()
		p.expect(")")
	}
	return identity
}

func (p *parser) constraintName() *ast.Constraint {
	constraint := &ast.Constraint{Pos: p.pos()}
	if p.accept("constraint") {
		constraint.Name = p.ident().Name
	}
	return constraint
}

func (p *parser) tableConstraint() *ast.Constraint {
	constraint := p.constraintName()
	p.refuse("exclude")
	p.constraintBody(constraint, false)
	return constraint
}

func (p *parser) constraintBody(constraint *ast.Constraint, onColumn bool) {
	keyColumns := func() {
		if !onColumn {
			p.refuse("using index")
			constraint.Columns = parenList(p, p.ident)
			p.refuse("include")
		}
	}
	switch {
	case p.accept("primary"):
		p.expect("key")
		constraint.Kind = ast.PrimaryKey
		keyColumns()
	case p.accept("unique"):
		constraint.Kind, constraint.NullsNotDistinct = ast.Unique, p.nullsNotDistinct()
		keyColumns()
	case p.accept("check"):
		constraint.Kind, constraint.Check = ast.Check, p.parenSourceExpr()
		p.accept("no", "inherit")
	default:
		if !onColumn {
			p.expect("foreign", "key")
		}
		keyColumns()
		constraint.Kind, constraint.References = ast.ForeignKey, p.references()
	}
	for phrase := "-"; phrase != ""; {
		if constraint.Kind != ast.ForeignKey {
			p.refuse("deferrable", "initially deferred")
		}
		phrase = p.acceptPhrase("deferrable", "not deferrable", "initially deferred", "initially immediate")
		constraint.Deferred = constraint.Deferred || phrase == "INITIALLY DEFERRED"
		constraint.Deferrable = constraint.Deferrable || constraint.Deferred || phrase == "DEFERRABLE"
	}
	if !onColumn {
		p.accept("not", "valid") // the stored rows are tested all the same
	}
}

func (p *parser) references() *ast.References {
	p.expect("references")
	references := &ast.References{Table: p.name(), Columns: p.optionalIdents()}
	p.refuse("match partial")
	references.MatchFull = p.acceptPhrase("match full", "match simple") == "MATCH FULL"
	for p.accept("on") {
		action := &references.OnUpdate
		if p.expectPhrase("delete", "update") == "DELETE" {
			action = &references.OnDelete
		}
		if !p.accept("no", "action") {
			*action = p.expectPhrase("restrict", "cascade", "set null", "set default")
		}
	}
	return references
}

package parse

import "lacuna/internal/ast"

func (p *parser) alter() ast.Statement {
	pos := p.pos()
	if p.advance(); p.accept("default", "privileges") {
		return p.defaultPrivileges(pos)
	}
	alter := &ast.Alter{Kind: p.objectKind(pos, "ALTER")}
	if alter.Kind == ast.RoleObject {
		return p.alterRole()
	}
	alter.IfExists = p.ifExists()
	alter.Name = p.relation()
	if alter.Kind == ast.SequenceObject && p.tok.kind == wordToken && !p.isAny("rename", "set", "owner") {
		alter.Actions = []ast.AlterAction{&ast.SetSequenceOptions{Pos: p.pos(), Options: p.sequenceOptions()}}
		return alter
	}
	alter.Actions = commaList(p, func() ast.AlterAction { return p.alterAction(alter.Name) })
	return alter
}

func (p *parser) alterAction(relation ast.Name) ast.AlterAction {
	pos := p.pos()
	switch {
	case p.accept("add"):
		if p.startsTableConstraint() {
			return &ast.AddConstraint{Pos: pos, Constraint: p.tableConstraint()}
		}
		p.accept("column")
		add := &ast.AddColumn{Pos: pos, IfNotExists: p.ifNotExists()}
		add.Column, add.Constraints = p.columnDef(relation)
		return add
	case p.accept("drop", "constraint"):
		return &ast.DropConstraint{Pos: pos, IfExists: p.ifExists(), Name: p.ident(), Cascade: p.cascade()}
	case p.accept("drop"):
		p.accept("column")
		return &ast.DropColumn{Pos: pos, IfExists: p.ifExists(), Column: p.ident(), Cascade: p.cascade()}
	case p.is("alter") && !p.is("alter", "constraint"):
		return p.alterColumn()
	case p.accept("rename"):
		return p.rename(pos)
	case p.accept("set", "schema"):
		return &ast.SetSchema{Pos: pos, Schema: p.ident()}
	case p.accept("owner", "to"):
		return &ast.SetOwner{Pos: pos, Owner: p.roleName()}
	case p.is("set", "("), p.is("reset", "("), p.is("with", "("):
		return &ast.SetOptions{Pos: pos, Reset: p.take().text == "reset", Options: parenList(p, p.storageOption)}
	case p.accept("expect"):
		return p.expectation(pos)
	case p.accept("renew"):
		return &ast.Renew{Pos: pos}
	case p.accept("validate", "constraint"):
		return &ast.Tune{Pos: pos, Constraint: p.ident()}
	case p.acceptPhrase("cluster on", "replica identity using index") != "":
		p.ident()
		return &ast.Tune{Pos: pos}
	case p.acceptPhrase("replica identity default", "replica identity full", "replica identity nothing", "set without cluster") != "":
		return &ast.Tune{Pos: pos}
	}
	p.refuse("alter constraint", "attach partition", "detach partition", "depends on", "disable", "enable",
		"force row level security", "inherit", "no inherit", "no force", "not of", "of", "set logged",
		"set unlogged", "set tablespace", "set without", "set access method")
	if p.is("set") {
		p.advance()
		p.unexpectedWithHint("Options go in parentheses, as in SET (period = '10s').")
	}
	p.unexpected()
	return nil
}

func (p *parser) alterColumn() ast.AlterAction {
	pos := p.pos()
	p.advance()
	p.accept("column")
	column := p.ident()
	switch {
	case p.accept("set", "default"):
		return &ast.SetColumnDefault{Pos: pos, Column: column, Default: p.sourceExpr(p.expr)}
	case p.accept("drop", "default"):
		return &ast.SetColumnDefault{Pos: pos, Column: column}
	case p.accept("set", "not", "null"):
		return &ast.SetColumnNotNull{Pos: pos, Column: column, NotNull: true}
	case p.accept("drop", "not", "null"):
		return &ast.SetColumnNotNull{Pos: pos, Column: column}
	case p.accept("type") || p.accept("set", "data", "type"):
		change := &ast.SetColumnType{Pos: pos, Column: column, Type: p.typeName()}
		if p.refuse("collate"); p.accept("using") {
			change.Using = p.sourceExpr(p.expr)
		}
		return change
	case p.accept("add", "generated"):
		always := p.expectPhrase("always as", "by default as") == "ALWAYS AS"
		return &ast.SetColumnIdentity{Pos: pos, Column: column, Identity: p.identity(always)}
	case p.accept("drop", "identity"):
		return &ast.SetColumnIdentity{Pos: pos, Column: column, IfExists: p.ifExists()}
	case p.acceptPhrase("set statistics", "set storage", "set compression") != "":
		p.plainValue()
		return &ast.Tune{Pos: pos, Column: column}
	case p.isAny("set", "reset", "add", "drop", "restart", "options"):
		p.unsupported(p.pos(), "this form of ALTER COLUMN")
	}
	p.unexpected()
	return nil
}

func (p *parser) rename(pos ast.Pos) ast.AlterAction {
	if p.accept("to") {
		return &ast.Rename{Pos: pos, To: p.ident()}
	}
	constraint := p.acceptPhrase("constraint", "column") == "CONSTRAINT"
	from := p.ident()
	if p.expect("to"); constraint {
		return &ast.RenameConstraint{Pos: pos, From: from, To: p.ident()}
	}
	return &ast.RenameColumn{Pos: pos, From: from, To: p.ident()}
}

func (p *parser) expectation(pos ast.Pos) ast.AlterAction {
	const hint = "Write EXPECT NOTHING or EXPECT READINGS, then [WHERE condition] [DAILY | WEEKLY] FROM time [UNTIL time]."
	expect := &ast.Expect{Pos: pos, Readings: p.accept("readings")}
	if !expect.Readings && !p.accept("nothing") {
		p.unexpectedWithHint(hint)
	}
	expect.Where = p.sourceCondition()
	if expect.Recurs = p.acceptPhrase("daily", "weekly"); !p.accept("from") {
		p.unexpectedWithHint(hint)
	}
	expect.From = p.expr()
	if expect.Until = p.exprAfter("until"); p.isAny("to", "where", "daily", "weekly") {
		p.unexpectedWithHint(hint)
	}
	if expect.Recurs != "" && expect.Until == nil {
		p.unexpectedWithHint("A time that recurs needs an end, as in DAILY FROM '18:00' UNTIL '06:00'.")
	}
	return expect
}

func (p *parser) drop() ast.Statement {
	if p.is("drop", "owned") {
		return p.owned()
	}
	pos := p.pos()
	p.advance()
	drop := &ast.Drop{Kind: p.objectKind(pos, "DROP")}
	if drop.Kind == ast.IndexObject {
		p.accept("concurrently")
	}
	drop.IfExists = p.ifExists()
	drop.Names = commaList(p, func() ast.Name { return p.objectName(drop.Kind) })
	drop.Cascade = p.cascade()
	return drop
}

// objectName reads a name, with a schema only if that kind of object lives in one.
func (p *parser) objectName(kind ast.ObjectKind) ast.Name {
	if kind == ast.SchemaObject || kind == ast.ProducerObject || kind == ast.ReceiverObject || kind == ast.RoleObject {
		return ast.Name{Pos: p.pos(), Name: p.ident().Name}
	}
	return p.name()
}

func (p *parser) truncate() ast.Statement {
	if p.advance(); p.peek(1).isIdent() && !p.is("stream", "cascade") && !p.is("stream", "restart") {
		p.accept("stream")
	}
	p.accept("table")
	truncate := &ast.Truncate{Tables: commaList(p, p.relation)}
	truncate.RestartIdentity = p.acceptPhrase("restart identity", "continue identity") == "RESTART IDENTITY"
	truncate.Cascade = p.cascade()
	return truncate
}

func (p *parser) comment() ast.Statement {
	pos := p.pos()
	p.expect("comment", "on")
	comment := &ast.Comment{}
	switch {
	case p.accept("column"):
		first := p.ident()
		parts := p.dotted(first.Name)
		if len(parts) < 2 {
			p.invalid(first.Pos, "column name must be qualified")
			return comment
		}
		last := len(parts) - 1
		comment.Kind, comment.Object, comment.Member = ast.ColumnObject, p.nameOf(first.Pos, parts[:last]), parts[last]
	case p.accept("constraint"):
		comment.Kind, comment.Member = ast.ConstraintObject, p.ident().Name
		p.expect("on")
		comment.Object = p.name()
	default:
		comment.Kind = p.objectKind(pos, "COMMENT ON")
		comment.Object = p.objectName(comment.Kind)
	}
	if p.expect("is"); !p.accept("null") {
		comment.Comment = p.stringValue()
	}
	return comment
}

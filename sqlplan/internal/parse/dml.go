package parse

import (
	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

func (p *parser) insert(with *ast.With) ast.Statement {
	p.expect("into")
	insert := &ast.Insert{With: with, Table: &ast.TableRef{Pos: p.pos()}}
	if insert.Table.Name = p.name(); p.accept("as") {
		insert.Table.Alias = p.targetAlias()
	}
	if next := p.peek(1).key(); p.is("(") && next != "(" && next != "select" && next != "with" && next != "table" && !p.is("(", "values", "(") {
		insert.Columns = parenList(p, p.targetColumn)
	}
	if p.accept("overriding") {
		insert.Overriding = ast.OverridingUserValue
		if p.expectPhrase("system", "user") == "SYSTEM" {
			insert.Overriding = ast.OverridingSystemValue
		}
		p.expect("value")
	}
	if insert.Columns != nil || !p.accept("default", "values") {
		insert.Rows = p.query()
	}
	if p.is("on") {
		insert.OnConflict = p.onConflict()
	}
	insert.Returning = p.returning()
	return insert
}

func (p *parser) targetAlias() *ast.Alias {
	name := p.ident()
	return &ast.Alias{Pos: name.Pos, Name: name.Name}
}

func (p *parser) targetColumn() ast.Ident {
	column := p.ident()
	switch {
	case p.is("["):
		p.unsupported(p.pos(), "a subscript in a list of columns")
	case p.is("."):
		p.fail(sqlerr.New(sqlerr.UndefinedColumn, `column "%s" has no fields to assign to`, column.Name).At(column.Offset()).
			WithHint("A target column is written without its table's name."))
	}
	return column
}

func (p *parser) onConflict() *ast.OnConflict {
	conflict := &ast.OnConflict{Pos: p.pos()}
	p.expect("on", "conflict")
	if p.accept("on") {
		p.expect("constraint")
		conflict.Constraint = p.ident()
	} else if p.is("(") {
		conflict.Columns = parenList(p, func() ast.Ident {
			key := p.indexKey()
			if key.Expr != nil {
				p.unsupported(key.Pos, "an expression in ON CONFLICT")
			}
			return ast.Ident{Pos: key.Pos, Name: key.Column}
		})
		conflict.IndexWhere = p.exprAfter("where")
	}
	if p.expect("do"); p.accept("nothing") {
		return conflict
	}
	p.expect("update")
	conflict.Set = p.assignments()
	conflict.Where = p.exprAfter("where")
	if conflict.Columns == nil && conflict.Constraint.Name == "" {
		p.fail(sqlerr.New(sqlerr.SyntaxError, "ON CONFLICT DO UPDATE requires inference specification or constraint name").
			At(conflict.Offset()).WithHint("For example, ON CONFLICT (column_name)."))
	}
	return conflict
}

func (p *parser) assignments() []ast.Assignment {
	p.expect("set")
	assignments := p.assignment(nil)
	for p.accept(",") {
		assignments = p.assignment(assignments)
	}
	return assignments
}

// assignment appends one item of SET.
func (p *parser) assignment(assignments []ast.Assignment) []ast.Assignment {
	if !p.is("(") {
		var assignment ast.Assignment
		if p.peek(1).key() != "[" {
			assignment.Columns = []ast.Ident{p.targetColumn()}
		} else {
			for assignment.Columns = []ast.Ident{p.ident()}; p.accept("["); {
				assignment.Indexes = append(assignment.Indexes, p.index())
			}
		}
		p.expect("=")
		assignment.Value = p.expr()
		return append(assignments, assignment)
	}
	columns := parenList(p, p.targetColumn)
	p.expect("=")
	pos, value := p.pos(), p.expr()
	if query, ok := value.(*ast.Subquery); ok && query.Kind == ast.ScalarSubquery {
		return append(assignments, ast.Assignment{Columns: columns, Value: value})
	}
	switch row, ok := value.(*ast.Row); {
	case !ok:
		p.fail(sqlerr.New(sqlerr.FeatureNotSupported,
			"source for a multiple-column UPDATE item must be a sub-SELECT or ROW() expression").At(pos.Offset()))
	case len(row.Fields) != len(columns):
		p.invalid(pos, "number of columns does not match number of values")
	default:
		for i, field := range row.Fields {
			assignments = append(assignments, ast.Assignment{Columns: columns[i : i+1 : i+1], Value: field})
		}
	}
	return assignments
}

func (p *parser) returning() []ast.Target {
	if !p.accept("returning") {
		return nil
	}
	return commaList(p, p.target)
}

func (p *parser) targetTable() *ast.TableRef {
	table := &ast.TableRef{Pos: p.pos()}
	if table.Name = p.relation(); p.accept("as") || p.tok.isIdent() && !p.is("set") {
		table.Alias = p.targetAlias()
	}
	return table
}

func (p *parser) targetCondition() ast.Expr {
	p.refuse("where current of")
	return p.exprAfter("where")
}

func (p *parser) update(with *ast.With) ast.Statement {
	update := &ast.Update{With: with, Table: p.targetTable(), Set: p.assignments()}
	if p.accept("from") {
		update.From = commaList(p, p.tableExpr)
	}
	update.Where = p.targetCondition()
	update.Returning = p.returning()
	return update
}

func (p *parser) delete(with *ast.With) ast.Statement {
	p.expect("from")
	statement := &ast.Delete{With: with, Table: p.targetTable()}
	if p.accept("using") {
		statement.Using = commaList(p, p.tableExpr)
	}
	statement.Where = p.targetCondition()
	statement.Returning = p.returning()
	return statement
}

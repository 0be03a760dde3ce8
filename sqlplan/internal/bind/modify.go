package bind

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/parse"
)

// writer binds a statement that changes one relation.
type writer struct {
	*binder
	modify *plan.Modify
	// target is the relation as the statement's expressions see it.
	target *source
	// outer holds the statement's WITH.
	outer    *scope
	defaults map[int]plan.Expr
}

var actionVerbs = map[plan.Action]string{plan.Insert: "insert into", plan.Update: "update", plan.Delete: "delete from"}

var actionPrivileges = map[plan.Action]catalog.Privileges{plan.Insert: catalog.Insert, plan.Update: catalog.Update, plan.Delete: catalog.Delete}

// newWriter returns nil after an error.
func (b *binder) newWriter(action plan.Action, outer *scope, table *ast.TableRef) *writer {
	stored, virtual := b.lookUp(table.Name, actionPrivileges[action])
	switch {
	case stored == nil:
	case stored.Kind == catalog.KindSequence:
		b.failf(nil, sqlerr.WrongObjectType, `cannot change sequence "%s"`, stored.Name)
	case virtual != nil && stored.Continuous == nil:
		b.failf(nil, sqlerr.InsufficientPrivilege, "permission denied for table %s", stored.Name)
	case stored.Kind == catalog.KindView:
		b.fail(nil, sqlerr.New(sqlerr.FeatureNotSupported, `cannot %s view "%s"`, actionVerbs[action], stored.Name).
			WithHint("Views are read-only. Write to the table or stream that it reads."))
	}
	if b.err != nil {
		return nil
	}
	w := &writer{binder: b, modify: &plan.Modify{Action: action, Relation: stored}, outer: outer, defaults: map[int]plan.Expr{}}
	w.target = &source{name: stored.Name, stored: stored}
	b.alias(w.target, table.Alias)
	return w
}

// targetAs returns the target with the given row for its columns.
func (w *writer) targetAs(row []plan.Column) *source {
	from := *w.target
	from.columns = visibleColumns(from.stored, row)
	return &from
}

func (w *writer) scopeOf(sources ...*source) *scope {
	sc := w.outer.newLevel()
	sc.sources, sc.level.sources = sources, slices.Clone(sources)
	return sc
}

func (b *binder) update(syntax *ast.Update, outer *scope) *Statement {
	w := b.newWriter(plan.Update, b.with(syntax.With, outer), syntax.Table)
	if w == nil {
		return &Statement{}
	}
	input, sc := w.matchRows(syntax.From, syntax.Where)
	w.modify.New = b.rowOf(w.modify.Relation)
	fields := w.returning(syntax.Returning, w.scopeOf(append([]*source{w.targetAs(w.modify.New)}, sc.sources[1:]...)...))
	var row []plan.Expr
	row, w.modify.Assigned = w.assignments(syntax.Set, w.modify.Old, sc)
	w.requireReads(input, slices.Concat(lists.Pick(nil, row, w.modify.Assigned), w.modify.Returning), w.modify.Old, w.modify.New)
	w.finishSource(input, row)
	return &Statement{Modify: w.modify, Fields: fields}
}

func (b *binder) delete(syntax *ast.Delete, outer *scope) *Statement {
	w := b.newWriter(plan.Delete, b.with(syntax.With, outer), syntax.Table)
	if w == nil {
		return &Statement{}
	}
	input, sc := w.matchRows(syntax.Using, syntax.Where)
	fields := w.returning(syntax.Returning, sc)
	w.requireReads(input, w.modify.Returning, w.modify.Old)
	w.finishSource(input, nil)
	return &Statement{Modify: w.modify, Fields: fields}
}

// matchRows scans the target into Old, and joins and filters it.
func (w *writer) matchRows(from []ast.TableExpr, where ast.Expr) (plan.Node, *scope) {
	stored := w.modify.Relation
	w.modify.Old = w.rowOf(stored)
	target := w.targetAs(w.modify.Old)
	scan := scanOf(stored, target.columns)
	if stored.Kind == catalog.KindTable {
		target.table = scan
		w.modify.RowID = w.rowID(target)
	}
	sc := w.scopeOf(target)
	target.barred = "The target of the statement cannot be referenced from its FROM or USING list."
	node := w.from(from, scan, sc)
	target.barred = ""
	return w.where(node, where, sc), sc
}

// finishSource lays out the columns that plan.Modify promises.
func (w *writer) finishSource(input plan.Node, newRow []plan.Expr) {
	m := w.modify
	project := &plan.Project{Input: input, Output: slices.Concat(m.New, m.Old), Exprs: slices.Concat(newRow, rowValues(m.Relation, m.Old))}
	needed := plan.FreeColumns(&plan.And{Terms: m.Returning})
	needed[m.RowID.ID] = m.RowID
	// RowID comes first of these, since the target is the leftmost input.
	for _, c := range input.Columns() {
		if needed.Has(c.ID) && plan.Position(m.Old, c.ID) < 0 {
			project.Output, project.Exprs = append(project.Output, c), append(project.Exprs, c.Ref())
		}
	}
	m.Source = project
}

// rowValues refers to each column of a row, with NULL for the dropped ones.
func rowValues(stored *catalog.Relation, row []plan.Column) []plan.Expr {
	values := plan.Refs(row)
	for i, c := range stored.Columns {
		if c.Dropped {
			values[i] = null(c.Type)
		}
	}
	return values
}

func (w *writer) returning(syntax []ast.Target, sc *scope) []Field {
	if len(syntax) == 0 {
		return nil
	}
	project, columns := w.project(nil, w.selectList(syntax, sc.in(clause{name: "RETURNING"})), false)
	w.modify.Returning = project.Exprs
	return fieldsOf(columns)
}

// assignments binds SET, and returns the whole new row and the columns named.
func (w *writer) assignments(set []ast.Assignment, old []plan.Column, sc *scope) (row []plan.Expr, assigned []int) {
	stored := w.modify.Relation
	row = rowValues(stored, old)
	sc.in(clause{name: "UPDATE"})
	inParts := map[int]bool{}
	for _, assignment := range set {
		for part, name := range assignment.Columns {
			index := w.columnNamed(name)
			if index < 0 {
				return row, nil
			}
			inPart := assignment.Indexes != nil
			if !slices.Contains(assigned, index) {
				assigned, inParts[index] = append(assigned, index), inPart
			} else if !inPart || !inParts[index] {
				w.failf(nil, sqlerr.SyntaxError, `multiple assignments to same column "%s"`, name.Name)
			}
			if _, isDefault := assignment.Value.(*ast.Default); isDefault && !inPart {
				row[index] = w.defaultOf(index)
				continue
			}
			c := stored.Columns[index]
			if c.Generated || c.Identity == 'a' {
				w.fail(nil, generatedError(c, `column "%s" can only be updated to DEFAULT`))
			}
			var value plan.Expr
			if inPart {
				value = w.assignPart(assignment, row[index], sc)
			} else {
				value = w.assignedValue(assignment, part, sc)
			}
			row[index] = w.assign(start{assignment.Value}, value, c.Name, c.Type, "expression")
		}
	}
	return row, assigned
}

// assignedValue binds the value for one column of an assignment. In
// (a, b) = (SELECT ...), each column has its own copy of the subquery.
func (w *writer) assignedValue(assignment ast.Assignment, part int, sc *scope) plan.Expr {
	subquery, ok := assignment.Value.(*ast.Subquery)
	if !ok || len(assignment.Columns) == 1 {
		return w.expr(assignment.Value, sc)
	}
	volatileBefore := w.volatile
	result := w.subquery(subquery, subquery.Query, sc)
	if len(result.columns) != len(assignment.Columns) {
		return w.failf(subquery, sqlerr.SyntaxError, "number of columns does not match number of values")
	}
	if w.volatile > volatileBefore {
		return w.fail(subquery, sqlerr.Unsupported("assigning several columns from a volatile subquery"))
	}
	c := result.columns[part].Column
	return &plan.Subquery{Kind: plan.Scalar, Input: keep(result.node, []plan.Column{c}), Of: c.Type}
}

func generatedError(c catalog.Column, message string) *sqlerr.Error {
	err := sqlerr.New(sqlerr.GeneratedAlways, message, c.Name)
	if c.Generated {
		return err.WithDetail(`Column "%s" is a generated column.`, c.Name)
	}
	return err.WithDetail(`Column "%s" is an identity column defined as GENERATED ALWAYS.`, c.Name)
}

// columnNamed returns the index of a target column, or -1 after an error.
func (w *writer) columnNamed(name ast.Ident) int {
	stored := w.modify.Relation
	index := stored.ColumnIndex(name.Name)
	if index < 0 {
		err := sqlerr.New(sqlerr.UndefinedColumn, `column "%s" of relation "%s" does not exist`, name.Name, stored.Name)
		err.Hint = w.missingColumn(nil, name.Name, w.scopeOf(w.targetAs(w.rowOf(stored)))).Hint
		w.fail(name, err)
	}
	return index
}

// defaultOf returns a column's default. That of a generated column is left to the session.
func (w *writer) defaultOf(index int) plan.Expr {
	if known, ok := w.defaults[index]; ok {
		return known
	}
	c := w.modify.Relation.Columns[index]
	var value plan.Expr = null(c.Type)
	if c.Default != "" && !c.Generated && !c.Dropped {
		w.within(ast.NoPos, func() {
			syntax, err := parse.Expression(c.Default)
			if err != nil {
				w.fail(nil, err)
				return
			}
			sc := (*scope)(nil).newLevel().in(clause{name: "DEFAULT expressions", noColumnNames: true, noSubqueries: true})
			value = w.assign(nil, w.expr(syntax, sc), c.Name, c.Type, "default expression")
		})
	}
	w.defaults[index] = value
	return value
}

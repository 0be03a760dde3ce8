package bind

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

type inserter struct {
	*writer
	syntax *ast.Insert
}

func (b *binder) insert(syntax *ast.Insert, outer *scope) *Statement {
	w := b.newWriter(plan.Insert, b.with(syntax.With, outer), syntax.Table)
	if w == nil {
		return &Statement{}
	}
	in, m := inserter{writer: w, syntax: syntax}, w.modify
	m.New, m.Assigned = b.rowOf(m.Relation), in.targetColumns()
	if b.err != nil {
		return &Statement{}
	}
	if syntax.Rows == nil {
		m.Source = in.values([][]ast.Expr{nil})
	} else if rows := bareValues(syntax.Rows); rows != nil {
		m.Source = in.values(rows)
	} else {
		m.Source = in.selected()
	}
	if syntax.OnConflict != nil {
		m.OnConflict = w.onConflict(syntax.OnConflict)
	}
	var fields []Field
	if len(syntax.Returning) > 0 {
		fields = w.returning(syntax.Returning, w.scopeOf(w.targetAs(m.New)))
		w.requireReads(plan.OneRow(), m.Returning, m.New)
	}
	return &Statement{Modify: m, Fields: fields}
}

func bareValues(query *ast.Query) [][]ast.Expr {
	values, ok := query.Body.(*ast.Values)
	if !ok || query.With != nil || query.History != nil || len(query.OrderBy) > 0 || query.Limit != nil || query.Skip != nil {
		return nil
	}
	return values.Rows
}

func (in inserter) targetColumns() (indexes []int) {
	for _, name := range in.syntax.Columns {
		index := in.columnNamed(name)
		if slices.Contains(indexes, index) {
			in.failf(name, sqlerr.DuplicateColumn, `column "%s" specified more than once`, name.Name)
		}
		indexes = append(indexes, index)
	}
	for index, c := range in.modify.Relation.Columns {
		if len(in.syntax.Columns) == 0 && !c.Dropped {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// fit cuts the target columns to the width of the rows, and returns a row of the other columns' defaults.
func (in inserter) fit(width int, place func(int) ast.Node) []plan.Expr {
	m := in.modify
	if width > len(m.Assigned) {
		in.failf(place(len(m.Assigned)), sqlerr.SyntaxError, "INSERT has more expressions than target columns")
		return nil
	}
	if width < len(in.syntax.Columns) {
		in.failf(in.syntax.Columns[width], sqlerr.SyntaxError, "INSERT has more target columns than expressions")
	}
	m.Assigned = m.Assigned[:width]
	row := make([]plan.Expr, len(m.New))
	for index := range row {
		if !slices.Contains(m.Assigned, index) {
			row[index] = in.defaultOf(index)
		}
	}
	return row
}

// values binds rows with three allocations in all, as long as they hold only literals.
func (in inserter) values(rows [][]ast.Expr) plan.Node {
	m, sc := in.modify, in.outer.newLevel()
	sc.in(clause{name: "VALUES", sets: len(rows) == 1})
	defaults := in.fit(len(rows[0]), func(i int) ast.Node { return start{rows[0][i]} })
	node := &plan.Values{Output: m.New, Rows: make([][]plan.Expr, len(rows))}
	cells := make([]plan.Expr, 0, len(rows)*len(defaults))
	constants := make([]plan.Const, 0, len(rows)*len(m.Assigned))
	for r, written := range rows {
		if in.err != nil {
			return node
		}
		cells = append(cells, defaults...)
		row := slices.Clip(cells[r*len(defaults):])
		for i, e := range written {
			index := m.Assigned[i]
			if value, ok := in.readLiteral(e, &m.Relation.Columns[index]); ok {
				constants = append(constants, plan.Const{Value: value, Of: m.New[index].Type})
				row[index] = &constants[len(constants)-1]
			} else if _, isDefault := e.(*ast.Default); isDefault {
				row[index] = in.defaultOf(index)
			} else {
				row[index] = in.given(start{e}, in.expr(e, sc), index)
			}
		}
		node.Rows[r] = row
	}
	if len(sc.level.sets) > 0 {
		return &plan.Project{Input: applySets(plan.OneRow(), sc.level.sets), Output: m.New, Exprs: node.Rows[0]}
	}
	return node
}

// readLiteral reads a literal straight as a column's type, where that gives what
// the casts would. Errors are left for the general path to find and word.
func (in inserter) readLiteral(e ast.Expr, c *catalog.Column) (types.Value, bool) {
	literal, ok := e.(*ast.Literal)
	if !ok || c.Generated || c.Identity != 0 {
		return types.Null, false
	}
	t := c.Type
	switch literal.Kind {
	case ast.NullLiteral:
		return types.Null, true
	case ast.StringLiteral:
		ok = in.options.Literal == nil && (!in.mysql.on || t.Rep() == types.RepString)
		in.facts.Perishable = in.facts.Perishable || t.Rep() == types.RepInt || t.Rep() == types.RepObject
	case ast.IntegerLiteral, ast.NumericLiteral:
		ok = t.IsInteger() && literal.Kind == ast.IntegerLiteral || isFloat(t) || t.Is(types.Numeric)
	default:
		ok = literal.Kind == ast.BoolLiteral && t.Is(types.Bool)
	}
	if !ok {
		return types.Null, false
	}
	value, err := types.Parse(t, literal.Text, in.options.Style)
	if isFloat(t) && literal.Kind != ast.StringLiteral && value.Float() == 0 {
		value = types.NewFloat(0) // the number -0.0 is numeric, which has one zero
	}
	return value, err == nil
}

// given is what a column gets for a value that the statement gives it.
func (in inserter) given(at ast.Node, value plan.Expr, index int) plan.Expr {
	c := in.modify.Relation.Columns[index]
	value = in.assign(at, value, c.Name, c.Type, "expression")
	const refusal = `cannot insert a non-DEFAULT value into column "%s"`
	switch {
	case c.Generated:
		return in.fail(nil, generatedError(c, refusal))
	case c.Identity == 'd' && in.mysql.on:
		return in.autoIncrement(value, index)
	case c.Identity != 0 && in.syntax.Overriding == ast.OverridingUserValue:
		return in.defaultOf(index)
	case c.Identity == 'a' && in.syntax.Overriding != ast.OverridingSystemValue:
		return in.fail(nil, generatedError(c, refusal).WithHint("Use OVERRIDING SYSTEM VALUE to override."))
	}
	return value
}

func (in inserter) selected() plan.Node {
	query := in.syntax.Rows
	result := in.query(query, in.outer, queryUse{retyped: true})
	row := in.fit(len(result.columns), func(i int) ast.Node { return armPlace(query, i) })
	if in.err != nil {
		return result.node
	}
	for i, c := range result.columns {
		index := in.modify.Assigned[i]
		row[index] = in.given(armPlace(query, i), c.value(), index)
	}
	return &plan.Project{Input: result.node, Output: in.modify.New, Exprs: row}
}

package bind

import (
	"fmt"
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
)

func (b *binder) setOp(syntax *ast.SetOp, outer *scope) relation {
	arms := lists.Map(syntax.Inputs, func(arm *ast.Query) relation { return b.query(arm, outer, queryUse{retyped: true}) })
	for i, arm := range arms {
		if syntax.Kind != ast.Union && syntax.All || syntax.Kind == ast.Except && i > 0 {
			b.checkNotRecursive(arm.node, string(syntax.Kind), outer)
		}
	}
	inputs, columns := b.alignArms(syntax, arms, syntax.Inputs, syntax.Kind != ast.Union)
	if b.err != nil {
		return noRelation()
	}
	return relation{node: b.combine(syntax, inputs, planColumns(columns)), columns: columns}
}

// alignArms casts the arms of a set operation to common types, and makes its columns.
// ByBytes says that the operation compares rows, and has no way to use a collation.
func (b *binder) alignArms(syntax *ast.SetOp, arms []relation, queries []*ast.Query, byBytes bool) ([]plan.Node, []column) {
	for i, arm := range arms {
		if len(arm.columns) != len(arms[0].columns) {
			b.failf(armPlace(queries[i], 0), sqlerr.SyntaxError, "each %s query must have the same number of columns", syntax.Kind)
		}
	}
	if b.err != nil {
		return nil, nil
	}
	rows := make([][]plan.Expr, len(arms))
	columns := make([]column, len(arms[0].columns))
	for c := range columns {
		values := lists.Map(arms, func(arm relation) plan.Expr { return arm.columns[c].value() })
		values = b.unify(string(syntax.Kind), values, func(arm int) ast.Node { return armPlace(queries[arm], c) })
		if syntax.Kind != ast.Union || !syntax.All {
			b.comparable(armPlace(queries[0], c), values[0], "equality")
		}
		columns[c].Column = b.columnFor(arms[0].columns[c].Name, values[0])
		if b.mysql.on {
			b.mysql.labels[columns[c].ID] = b.mysql.labels[arms[0].columns[c].ID]
			values = b.mysqlArms(columns[c].Column, values, byBytes)
		}
		for arm, value := range values {
			rows[arm] = append(rows[arm], value)
		}
	}
	inputs := make([]plan.Node, len(arms))
	for i, arm := range arms {
		inputs[i] = arm.node
		if !slices.EqualFunc(rows[i], plan.Refs(planColumns(arm.columns)), b.equal) {
			project := &plan.Project{Input: arm.node, Exprs: rows[i]}
			for _, c := range columns {
				project.Output = append(project.Output, b.newColumn(c.Name, c.Type))
			}
			inputs[i] = project
		}
	}
	return inputs, columns
}

func (c column) value() plan.Expr {
	if c.untyped != nil {
		return c.untyped
	}
	return c.Ref()
}

// armPlace is where a query's column stands in the text, as near as can be told.
func armPlace(query *ast.Query, column int) ast.Node {
	switch syntax := query.Body.(type) {
	case *ast.Select:
		if len(syntax.Targets) > 0 {
			return syntax.Targets[min(column, len(syntax.Targets)-1)].Pos
		}
	case *ast.SetOp:
		return armPlace(syntax.Inputs[0], column)
	}
	return ast.NoPos
}

func (b *binder) combine(syntax *ast.SetOp, inputs []plan.Node, output []plan.Column) plan.Node {
	if syntax.Kind == ast.Union {
		all := &plan.SetOp{Kind: plan.UnionAll, Inputs: inputs, Output: output}
		switch {
		case syntax.All:
			return all
		case len(output) == 0: // an Aggregate with no keys would make a row out of none
			return &plan.Limit{Input: all, Count: bigint(1)}
		}
		return b.distinctRows(all)
	}
	kind := plan.Intersect
	switch {
	case syntax.Kind == ast.Except && syntax.All:
		kind = plan.ExceptAll
	case syntax.Kind == ast.Except:
		kind = plan.Except
	case syntax.All:
		kind = plan.IntersectAll
	}
	left := inputs[0]
	for _, right := range inputs[1 : len(inputs)-1] {
		between := lists.Map(output, func(c plan.Column) plan.Column { return b.newColumn(c.Name, c.Type) })
		left = &plan.SetOp{Kind: kind, Inputs: []plan.Node{left, right}, Output: between}
	}
	return &plan.SetOp{Kind: kind, Inputs: []plan.Node{left, inputs[len(inputs)-1]}, Output: output}
}

func (b *binder) values(syntax *ast.Values, outer *scope) relation {
	sc := outer.newLevel().in(clause{name: "VALUES"})
	rows := lists.Map(syntax.Rows, func(row []ast.Expr) []plan.Expr {
		return lists.Map(b.exprList(row, sc), func(t target) plan.Expr { return t.expr })
	})
	for i, row := range rows {
		if len(row) != len(rows[0]) {
			b.failf(start{syntax.Rows[i][0]}, sqlerr.SyntaxError, "VALUES lists must all be the same length")
		}
	}
	if b.err != nil {
		return noRelation()
	}
	columns := make([]column, len(rows[0]))
	for c := range columns {
		values := lists.Map(rows, func(row []plan.Expr) plan.Expr { return row[c] })
		values = b.unify("VALUES", values, func(row int) ast.Node { return start{syntax.Rows[row][min(c, len(syntax.Rows[row])-1)]} })
		for row, value := range values {
			rows[row][c] = value
		}
		columns[c].Column = b.columnFor(fmt.Sprintf("column%d", c+1), values[0])
	}
	return relation{node: &plan.Values{Output: planColumns(columns), Rows: rows}, columns: columns}
}

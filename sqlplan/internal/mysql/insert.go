package mysql

import (
	"slices"

	tidb "github.com/pingcap/tidb/pkg/parser/ast"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

func (l *lowerer) insert(n *tidb.InsertStmt) ast.Statement {
	l.refuseIf(len(n.PartitionNames) > 0, "PARTITION")
	table, ok := l.table(n.Table.TableRefs).(*ast.TableRef)
	if !ok {
		l.refuse("this target of INSERT")
		return nil
	}
	insert := &ast.Insert{Table: table, Columns: each(n.Columns, l.columnIdent)}
	switch {
	case n.Select != nil:
		insert.Rows = l.query(n.Select)
	case len(n.Lists) > 1 || len(n.Lists[0]) > 0 || len(n.Columns) > 0:
		insert.Rows = l.values(n.Lists)
	}
	if n.IgnoreErr || len(n.OnDuplicate) > 0 {
		insert.OnConflict = &ast.OnConflict{Pos: l.here, Set: l.onDuplicate(table, n.OnDuplicate)}
	}
	return insert
}

func (l *lowerer) values(rows [][]tidb.ExprNode) *ast.Query {
	values := &ast.Values{Pos: l.here}
	for _, row := range rows {
		l.refuseIf(len(row) == 0, "an empty row among VALUES")
		if len(row) != len(rows[0]) {
			l.fail(sqlerr.New(sqlerr.SyntaxError, "VALUES lists must all be the same length"))
		}
		values.Rows = append(values.Rows, each(row, l.value))
	}
	return &ast.Query{Pos: l.here, Body: values}
}

func (l *lowerer) onDuplicate(table *ast.TableRef, assignments []*tidb.Assignment) []ast.Assignment {
	var assigned []string
	l.column = func(column *tidb.ColumnName) ast.Expr {
		// MySQL would read the value that has just been assigned, and PostgreSQL the old one.
		l.refuseIf(slices.Contains(assigned, fold(column.Name)), "reading a column after assigning it")
		if column.Table.L != "" {
			return nil
		}
		return &ast.ColumnRef{Pos: l.here, Parts: []string{table.Name.Name, fold(column.Name)}}
	}
	defer func() { l.column = nil }()
	return each(assignments, func(assignment *tidb.Assignment) ast.Assignment {
		value := l.value(assignment.Expr)
		assigned = append(assigned, fold(assignment.Column.Name))
		return ast.Assignment{Columns: []ast.Ident{l.columnIdent(assignment.Column)}, Value: value}
	})
}

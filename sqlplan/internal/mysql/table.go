package mysql

import (
	"math"
	"slices"
	"strings"

	tidb "github.com/pingcap/tidb/pkg/parser/ast"
	codes "github.com/pingcap/tidb/pkg/parser/mysql"

	"lacuna/internal/ast"
	"lacuna/internal/types"
)

func (l *lowerer) createTable(n *tidb.CreateTableStmt) ast.Statement {
	l.refuseIf(n.ReferTable != nil, "CREATE TABLE ... LIKE")
	l.refuseIf(n.Partition != nil || len(n.SplitIndex) > 0, "partitioning")
	l.refuseIf(n.TemporaryKeyword == tidb.TemporaryGlobal, "a global temporary table")
	table := &ast.CreateTable{Name: l.tableName(n.Table), Temp: n.TemporaryKeyword == tidb.TemporaryLocal, IfNotExists: n.IfNotExists}
	for _, column := range n.Cols {
		l.addColumn(table, column)
	}
	for _, constraint := range n.Constraints {
		l.addConstraint(table, constraint)
	}
	for _, option := range n.Options {
		l.applyOption(table, option)
	}
	collate(table, types.Caseless)
	if n.Select == nil {
		return table
	}
	l.refuseIf(len(n.Cols)+len(n.Constraints) > 0 || n.OnDuplicate != tidb.OnDuplicateKeyHandlingError, "CREATE TABLE with both definitions and a query")
	return &ast.CreateTableAs{Name: table.Name, Temp: table.Temp, IfNotExists: table.IfNotExists, Query: l.query(n.Select)}
}

// collate gives a collation to the columns of text that have none.
func collate(table *ast.CreateTable, collation types.Collation) {
	for _, column := range table.Columns {
		if !slices.Contains([]string{"bpchar", "varchar", "text"}, column.Type.Name) {
			column.MySQLCollation = types.NoCollation
		} else if column.MySQLCollation == types.NoCollation {
			column.MySQLCollation = collation
		}
	}
}

// stored pairs an expression with text in PostgreSQL's dialect, which is what the catalog keeps.
func stored(expr ast.Expr) *ast.SourceExpr {
	plain := true
	ast.WalkExpr(expr, func(below ast.Expr) bool {
		switch below.(type) {
		case *ast.ColumnRef, *ast.Operator:
			plain = false
		}
		return plain
	})
	if !plain {
		expr = marked("expression", expr)
	}
	return &ast.SourceExpr{Expr: expr, Text: ast.Format(expr)}
}

func (l *lowerer) addColumn(table *ast.CreateTable, n *tidb.ColumnDef) {
	column := &ast.ColumnDef{Pos: l.here, Name: fold(n.Name.Name), Type: l.columnType(n.Tp), MySQLCollation: l.collation(n.Tp.GetCollate())}
	if n.Tp.GetCharset() != "binary" && codes.HasBinaryFlag(n.Tp.GetFlag()) { // as in VARCHAR(10) BINARY
		column.MySQLCollation = types.Padded
	}
	table.Columns = append(table.Columns, column)
	constrain := func(constraint ast.Constraint) {
		constraint.Pos, constraint.Columns = l.here, []ast.Ident{l.columnIdent(n.Name)}
		table.Constraints = append(table.Constraints, &constraint)
	}
	if inRange := l.rangeCheck(column.Name, n.Tp); inRange != nil {
		constrain(ast.Constraint{Kind: ast.Check, Check: &ast.SourceExpr{Expr: inRange, Text: ast.Format(inRange)}})
	}
	for _, option := range n.Options {
		switch option.Tp {
		case tidb.ColumnOptionNotNull, tidb.ColumnOptionNull:
			column.NotNull = option.Tp == tidb.ColumnOptionNotNull
		case tidb.ColumnOptionDefaultValue:
			column.Default = stored(l.value(option.Expr))
		case tidb.ColumnOptionAutoIncrement:
			column.Identity = &ast.Identity{}
		case tidb.ColumnOptionGenerated:
			column.Generated = stored(l.value(option.Expr))
		case tidb.ColumnOptionPrimaryKey:
			constrain(ast.Constraint{Kind: ast.PrimaryKey})
		case tidb.ColumnOptionUniqKey:
			constrain(ast.Constraint{Kind: ast.Unique})
		case tidb.ColumnOptionCheck:
			l.refuseIf(!option.Enforced, "NOT ENFORCED")
			constrain(ast.Constraint{Kind: ast.Check, Name: strings.ToLower(option.ConstraintName), Check: stored(l.condition(option.Expr))})
		case tidb.ColumnOptionReference:
			constrain(ast.Constraint{Kind: ast.ForeignKey, References: l.references(option.Refer)})
		case tidb.ColumnOptionCollate:
			column.MySQLCollation = l.collation(option.StrValue)
		case tidb.ColumnOptionOnUpdate:
			l.refuse("ON UPDATE CURRENT_TIMESTAMP")
		case tidb.ColumnOptionComment, tidb.ColumnOptionColumnFormat, tidb.ColumnOptionStorage:
		default:
			l.refuse("an option of column " + column.Name)
		}
	}
	l.refuseIf(column.Default != nil && (column.Identity != nil || column.Generated != nil), "a default on a generated column")
}

func (l *lowerer) keyColumn(part *tidb.IndexPartSpecification) ast.Ident {
	if part.Column == nil || part.Length > 0 {
		l.refuse("a key on a prefix or an expression")
		return ast.Ident{}
	}
	return l.columnIdent(part.Column)
}

func (l *lowerer) addConstraint(table *ast.CreateTable, n *tidb.Constraint) {
	constraint := &ast.Constraint{Pos: l.here, Name: strings.ToLower(n.Name)}
	switch n.Tp {
	case tidb.ConstraintKey, tidb.ConstraintIndex:
		// A plain index changes no answer.
		return
	case tidb.ConstraintPrimaryKey:
		constraint.Kind, constraint.Name = ast.PrimaryKey, ""
	case tidb.ConstraintUniq, tidb.ConstraintUniqKey, tidb.ConstraintUniqIndex:
		// MySQL's key names belong to their table, and ours to the schema.
		if constraint.Kind = ast.Unique; n.Name != "" {
			constraint.Name = fold(tidb.NewCIStr(table.Name.Name + "_" + n.Name))
		}
	case tidb.ConstraintForeignKey:
		constraint.Kind, constraint.References = ast.ForeignKey, l.references(n.Refer)
	case tidb.ConstraintCheck:
		l.refuseIf(!n.Enforced, "NOT ENFORCED")
		constraint.Kind, constraint.Check = ast.Check, stored(l.condition(n.Expr))
	default:
		l.refuse("this kind of index")
	}
	constraint.Columns = each(n.Keys, l.keyColumn)
	table.Constraints = append(table.Constraints, constraint)
}

var referentialActions = map[tidb.ReferOptionType]string{
	tidb.ReferOptionRestrict: "RESTRICT", tidb.ReferOptionCascade: "CASCADE",
	tidb.ReferOptionSetNull: "SET NULL", tidb.ReferOptionSetDefault: "SET DEFAULT",
}

func (l *lowerer) references(n *tidb.ReferenceDef) *ast.References {
	return &ast.References{
		Table: l.tableName(n.Table), Columns: each(n.IndexPartSpecifications, l.keyColumn),
		OnDelete: referentialActions[n.OnDelete.ReferOpt], OnUpdate: referentialActions[n.OnUpdate.ReferOpt],
	}
}

func (l *lowerer) applyOption(table *ast.CreateTable, option *tidb.TableOption) {
	switch option.Tp {
	case tidb.TableOptionAutoIncrement:
		for _, column := range table.Columns {
			if column.Identity != nil {
				column.Identity.Options.Start = new(int64(min(max(option.UintValue, 1), math.MaxInt64)))
			}
		}
	case tidb.TableOptionCollate:
		collate(table, l.collation(option.StrValue))
	case tidb.TableOptionEngine, tidb.TableOptionCharset, tidb.TableOptionComment, tidb.TableOptionRowFormat:
	default:
		l.refuse("this table option")
	}
}

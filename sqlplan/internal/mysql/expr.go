package mysql

import (
	"slices"
	"strconv"

	tidb "github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	driver "github.com/pingcap/tidb/pkg/parser/test_driver" // TiDB's stand-alone values, despite the name

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/types"
)

// In MySQL a condition is a number, and any number is a condition. So each node is lowered as what it
// naturally is, by predicate or by scalar, and converted where its place wants the other.

// value lowers an expression that is used as a value. Nil stays nil.
func (l *lowerer) value(node tidb.ExprNode) ast.Expr {
	expr, isCondition := l.natural(node)
	if isCondition {
		return l.cast(expr, "int4")
	}
	return expr
}

// condition lowers an expression that is used as a condition. Nil stays nil.
func (l *lowerer) condition(node tidb.ExprNode) ast.Expr {
	expr, isCondition := l.natural(node)
	if isCondition || expr == nil {
		return expr
	}
	return l.operator(expr, "<>", l.integer(0))
}

func (l *lowerer) natural(node tidb.ExprNode) (expr ast.Expr, isCondition bool) {
	if node == nil {
		return nil, false
	}
	defer l.ascend()
	if !l.descend() {
		return &ast.Literal{}, false
	}
	outer := l.here
	defer func() { l.here = outer }()
	if offset := node.OriginTextPosition(); offset > 0 {
		l.here = ast.Pos(l.base + offset)
	}
	if wrapped, ok := node.(*tidb.ParenthesesExpr); ok {
		return l.natural(wrapped.Expr)
	}
	if predicate := l.predicate(node); predicate != nil {
		return predicate, true
	}
	return l.scalar(node), false
}

func (l *lowerer) operator(left ast.Expr, name string, right ast.Expr) ast.Expr {
	return &ast.Operator{Pos: l.here, Name: name, Left: left, Right: right}
}

func (l *lowerer) call(name string, args ...ast.Expr) *ast.FuncCall {
	return &ast.FuncCall{Pos: l.here, Name: name, Args: args}
}

// marked wraps an expression in one of the calls that the binder reads as markers.
func marked(marker string, arg ast.Expr) ast.Expr {
	return &ast.FuncCall{Pos: ast.Pos(ast.Start(arg)), Schema: builtin.MySQLSchema, Name: marker, Args: []ast.Expr{arg}}
}

func (l *lowerer) form(kind ast.FormKind, args ...ast.Expr) ast.Expr {
	return &ast.Form{Pos: l.here, Kind: kind, Args: args}
}

func (l *lowerer) typeName(name string, modifiers ...int32) *ast.TypeName {
	return &ast.TypeName{Pos: l.here, Schema: "pg_catalog", Name: name, Modifiers: modifiers}
}

func (l *lowerer) cast(arg ast.Expr, name string, modifiers ...int32) ast.Expr {
	return &ast.Cast{Pos: l.here, Arg: arg, Type: l.typeName(name, modifiers...)}
}

func (l *lowerer) literal(kind ast.LiteralKind, text string) ast.Expr {
	return &ast.Literal{Pos: l.here, Kind: kind, Text: text}
}

func (l *lowerer) text(text string) ast.Expr { return l.literal(ast.StringLiteral, text) }

func (l *lowerer) integer(n int64) ast.Expr {
	return l.literal(ast.IntegerLiteral, strconv.FormatInt(n, 10))
}

func (l *lowerer) negatedIf(not bool, arg ast.Expr) ast.Expr {
	if not {
		return &ast.Not{Pos: l.here, Arg: arg}
	}
	return arg
}

var comparisons = map[opcode.Op]string{
	opcode.EQ: "=", opcode.NE: "<>", opcode.LT: "<", opcode.LE: "<=", opcode.GT: ">", opcode.GE: ">=",
}

// predicate returns nil for a node that is not naturally a condition.
func (l *lowerer) predicate(node tidb.ExprNode) ast.Expr {
	switch n := node.(type) {
	case *tidb.BinaryOperationExpr:
		return l.binaryPredicate(n)
	case *tidb.UnaryOperationExpr:
		if n.Op == opcode.Not || n.Op == opcode.Not2 {
			return l.negatedIf(true, l.condition(n.V))
		}
	case *tidb.IsNullExpr:
		return &ast.Is{Pos: l.here, Arg: l.value(n.Expr), Test: ast.IsNull, Not: n.Not}
	case *tidb.IsTruthExpr:
		test := [...]ast.IsTest{ast.IsFalse, ast.IsTrue}[n.True]
		return &ast.Is{Pos: l.here, Arg: l.condition(n.Expr), Test: test, Not: n.Not}
	case *tidb.BetweenExpr:
		return &ast.Between{Pos: l.here, Arg: l.compared(n.Expr), Low: l.compared(n.Left), High: l.compared(n.Right), Not: n.Not}
	case *tidb.PatternInExpr:
		in := &ast.In{Pos: l.here, Arg: l.compared(n.Expr), List: each(n.List, l.compared), Not: n.Not}
		if n.Sel != nil {
			in.Query = l.query(n.Sel)
		}
		return in
	case *tidb.CompareSubqueryExpr:
		l.refuseIf(comparisons[n.Op] == "", "<=> with ANY or ALL")
		return &ast.Quantified{Pos: l.here, Left: l.compared(n.L), Operator: comparisons[n.Op], All: n.All, Query: l.query(n.R)}
	case *tidb.ExistsSubqueryExpr:
		return l.negatedIf(n.Not, &ast.Subquery{Pos: l.here, Kind: ast.ExistsSubquery, Query: l.query(n.Sel)})
	case *tidb.PatternLikeOrIlikeExpr:
		l.refuseIf(!n.IsLike, "ILIKE")
		arg, pattern := l.value(n.Expr), l.value(n.Pattern)
		if n.Escape != '\\' {
			l.refuseIf(n.Escape == 0, "an empty ESCAPE")
			pattern = l.call("like_escape", pattern, l.text(string(rune(n.Escape))))
		}
		return l.negatedIf(n.Not, l.operator(arg, "~~", pattern))
	case *tidb.FuncCallExpr:
		if len(n.Args) == 1 && n.Schema.L == "" && n.FnName.L == "is_missing" {
			return l.call("is_missing", l.value(n.Args[0]))
		}
		if len(n.Args) == 1 && n.Schema.L == "" && n.FnName.L == "isnull" {
			return &ast.Is{Pos: l.here, Arg: l.value(n.Args[0]), Test: ast.IsNull}
		}
	}
	return nil
}

func (l *lowerer) binaryPredicate(n *tidb.BinaryOperationExpr) ast.Expr {
	switch n.Op {
	case opcode.LogicAnd:
		return &ast.And{Pos: l.here, Args: each(chain(n), l.condition)}
	case opcode.LogicOr:
		return &ast.Or{Pos: l.here, Args: each(chain(n), l.condition)}
	case opcode.LogicXor:
		return l.operator(l.condition(n.L), "<>", l.condition(n.R))
	case opcode.NullEQ:
		return &ast.IsDistinct{Pos: l.here, Left: l.compared(n.L), Right: l.compared(n.R), Not: true}
	}
	if name := comparisons[n.Op]; name != "" {
		return l.operator(l.compared(n.L), name, l.compared(n.R))
	}
	return nil
}

// chain lists the operands of a run of one operator.
func chain(n *tidb.BinaryOperationExpr) []tidb.ExprNode {
	var operands []tidb.ExprNode
	for {
		operands = append(operands, n.R)
		left, ok := n.L.(*tidb.BinaryOperationExpr)
		if !ok || left.Op != n.Op {
			operands = append(operands, n.L)
			slices.Reverse(operands)
			return operands
		}
		n = left
	}
}

func (l *lowerer) scalar(node tidb.ExprNode) ast.Expr {
	switch n := node.(type) {
	case *driver.ParamMarkerExpr:
		return &ast.Param{Pos: ast.Pos(l.base + n.Offset), Number: l.params[l.base+n.Offset]}
	case *driver.ValueExpr:
		return l.constant(n)
	case *tidb.ColumnNameExpr:
		if l.column != nil {
			if replacement := l.column(n.Name); replacement != nil {
				return replacement
			}
		}
		l.refuseIf(n.Name.Name.L == "", "an empty name")
		return &ast.ColumnRef{Pos: l.here, Parts: append(qualifier(n.Name.Schema, n.Name.Table), fold(n.Name.Name))}
	case *tidb.PositionExpr:
		l.refuseIf(n.P != nil, "a parameter as a column's position")
		return l.integer(int64(n.N))
	case *tidb.BinaryOperationExpr:
		return l.arithmetic(n.Op, l.value(n.L), l.value(n.R))
	case *tidb.UnaryOperationExpr:
		return l.unary(n.Op, l.value(n.V))
	case *tidb.CaseExpr:
		return l.caseExpr(n)
	case *tidb.SubqueryExpr:
		return &ast.Subquery{Pos: l.here, Query: l.query(n)}
	case *tidb.RowExpr:
		return &ast.Row{Pos: l.here, Fields: each(n.Values, l.value), Explicit: true}
	case *tidb.DefaultExpr:
		l.refuseIf(n.Name != nil, "DEFAULT(column)")
		return &ast.Default{Pos: l.here}
	case *tidb.ValuesExpr:
		return &ast.ColumnRef{Pos: l.here, Parts: []string{"excluded", fold(n.Column.Name.Name)}}
	case *tidb.FuncCastExpr:
		return l.castExpr(n)
	case *tidb.FuncCallExpr:
		return l.function(n)
	case *tidb.AggregateFuncExpr:
		return l.aggregate(n)
	case *tidb.WindowFuncExpr:
		return l.windowFunction(n)
	case *tidb.VariableExpr:
		return l.refuse("a variable")
	case *tidb.PatternRegexpExpr:
		return l.refuse("REGEXP")
	case *tidb.SetCollationExpr:
		marker := map[types.Collation]string{types.Padded: "padded", types.Bytewise: "bytewise"}[l.collation(n.Collate)]
		l.refuseIf(marker == "", "COLLATE "+n.Collate+" in an expression")
		return marked(marker, l.value(n.Expr))
	}
	return l.refuse("this expression")
}

func (l *lowerer) constant(n *driver.ValueExpr) ast.Expr {
	switch n.Kind() {
	case driver.KindNull:
		return l.literal(ast.NullLiteral, "")
	case driver.KindInt64:
		return l.integer(n.GetInt64())
	case driver.KindUint64:
		return l.literal(ast.IntegerLiteral, strconv.FormatUint(n.GetUint64(), 10))
	case driver.KindMysqlDecimal:
		return l.literal(ast.NumericLiteral, n.GetMysqlDecimal().String())
	case driver.KindFloat64:
		return l.cast(l.text(strconv.FormatFloat(n.GetFloat64(), 'g', -1, 64)), "float8")
	case driver.KindString:
		l.refuseIf(slices.Contains([]byte(n.GetString()), 0), "a zero byte in a string")
		l.refuseIf(!slices.Contains([]string{"", "utf8", "utf8mb4"}, n.Type.GetCharset()), "a string in another character set")
		return l.text(n.GetString())
	}
	return l.refuse("a hexadecimal or bit literal")
}

// numeric makes sure that an operand of + or - is a number. MySQL would read a date as its digits,
// where PostgreSQL counts days; with a prefix + before it, a date is an error.
func (l *lowerer) numeric(arg ast.Expr) ast.Expr {
	switch a := arg.(type) {
	case *ast.Literal, *ast.Param:
		return arg
	case *ast.Operator:
		if a.Name != "+" && a.Name != "-" {
			return arg
		}
	}
	return l.operator(nil, "+", arg)
}

// nonzero makes division by zero give NULL.
func (l *lowerer) nonzero(divisor ast.Expr) ast.Expr {
	if n, ok := wholeNumber(divisor); ok && n != 0 {
		return divisor
	}
	if literal, ok := divisor.(*ast.Literal); ok && literal.Kind == ast.StringLiteral {
		divisor = l.cast(divisor, "float8")
	}
	return l.form(ast.NullIf, divisor, l.integer(0))
}

func wholeNumber(expr ast.Expr) (int64, bool) {
	literal, ok := expr.(*ast.Literal)
	if !ok || literal.Kind != ast.IntegerLiteral {
		return 0, false
	}
	n, err := strconv.ParseInt(literal.Text, 10, 64)
	return n, err == nil
}

// exact turns an integer into a decimal, and leaves other numbers as they are.
func (l *lowerer) exact(arg ast.Expr) ast.Expr {
	return l.operator(arg, "*", l.cast(l.integer(1), "numeric"))
}

// unsigned reads a bigint's bits as MySQL's bit operators give them.
func (l *lowerer) unsigned(bits ast.Expr) ast.Expr {
	modulus := l.literal(ast.IntegerLiteral, "18446744073709551616")
	return l.operator(l.operator(bits, "+", modulus), "%", modulus)
}

var bitOperators = map[opcode.Op]string{opcode.And: "&", opcode.Or: "|", opcode.Xor: "#"}

func (l *lowerer) arithmetic(op opcode.Op, left, right ast.Expr) ast.Expr {
	switch op {
	case opcode.Plus:
		return l.operator(l.numeric(left), "+", l.numeric(right))
	case opcode.Minus:
		return l.operator(l.numeric(left), "-", l.numeric(right))
	case opcode.Mul:
		return l.operator(left, "*", right)
	case opcode.Div:
		return l.operator(l.exact(left), "/", l.nonzero(right))
	case opcode.IntDiv:
		return l.cast(l.call("div", l.cast(left, "numeric"), l.cast(l.nonzero(right), "numeric")), "int8")
	case opcode.Mod:
		return l.operator(left, "%", l.nonzero(right))
	case opcode.And, opcode.Or, opcode.Xor:
		return l.unsigned(l.operator(l.cast(left, "int8"), bitOperators[op], l.cast(right, "int8")))
	}
	return l.refuse("a bit shift")
}

func (l *lowerer) unary(op opcode.Op, arg ast.Expr) ast.Expr {
	switch op {
	case opcode.Plus:
		return arg
	case opcode.BitNeg:
		return l.unsigned(l.operator(nil, "~", l.cast(arg, "int8")))
	}
	if number, ok := arg.(*ast.Literal); ok && (number.Kind == ast.IntegerLiteral || number.Kind == ast.NumericLiteral) && number.Text[0] != '-' {
		return l.literal(number.Kind, "-"+number.Text)
	}
	return l.operator(nil, "-", arg)
}

func (l *lowerer) caseExpr(n *tidb.CaseExpr) ast.Expr {
	test := l.value
	if n.Value == nil {
		test = l.condition
	}
	return &ast.Case{Pos: l.here, Arg: l.value(n.Value), Whens: each(n.WhenClauses, func(when *tidb.WhenClause) ast.When {
		return ast.When{Pos: l.here, Cond: test(when.Expr), Result: l.value(when.Result)}
	}), Else: l.value(n.ElseClause)}
}

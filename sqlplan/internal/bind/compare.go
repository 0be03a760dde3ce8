package bind

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

var comparisons = map[string]plan.CompareOp{"=": plan.Eq, "<>": plan.Ne, "<": plan.Lt, "<=": plan.Le, ">": plan.Gt, ">=": plan.Ge}

func (b *binder) operatorExpr(syntax *ast.Operator, sc *scope) plan.Expr {
	if syntax.Left == nil {
		return b.builtinOperator(syntax, syntax.Name, b.expr(syntax.Right, sc))
	}
	left := b.expr(syntax.Left, sc)
	if subquery, ok := syntax.Right.(*ast.Subquery); ok && subquery.Kind == ast.ScalarSubquery {
		if fields, isRow := b.writtenFields(left); isRow {
			return b.compareWithRowSubquery(syntax, fields, subquery, sc)
		}
	}
	return b.operator(syntax, syntax.Name, left, b.expr(syntax.Right, sc))
}

func (b *binder) operator(at ast.Node, symbol string, left, right plan.Expr) plan.Expr {
	if _, ok := comparisons[symbol]; ok {
		return b.compare(at, symbol, left, right)
	}
	return b.builtinOperator(at, symbol, left, right)
}

func (b *binder) builtinOperator(at ast.Node, symbol string, args ...plan.Expr) plan.Expr {
	if b.mysql.on && b.err == nil {
		b.mysqlCall(at, symbol, args)
	}
	resolved, err := builtin.ResolveOperator(symbol, typesOf(args))
	switch {
	case err != nil:
		return b.fail(at, err)
	case b.mysql.on:
		return b.mysqlOperator(b.call(resolved, args))
	}
	return b.call(resolved, args)
}

func (b *binder) compare(at ast.Node, symbol string, left, right plan.Expr) plan.Expr {
	if l, r, ok := b.bothWritten(left, right); ok {
		return b.compareRows(at, symbol, l, r)
	}
	left, right = b.operands(at, symbol, left, right)
	return &plan.Compare{Op: comparisons[symbol], Left: left, Right: right}
}

// same is IS NOT DISTINCT FROM.
func (b *binder) same(at ast.Node, left, right plan.Expr) plan.Expr {
	if l, r, ok := b.bothWritten(left, right); ok {
		return plan.AllOf(b.pairwise(at, l, r, func(l, r plan.Expr) plan.Expr { return b.same(at, l, r) }))
	}
	for _, pair := range [][2]plan.Expr{{left, right}, {right, left}} {
		if constant, ok := pair[1].(*plan.Const); ok && constant.Value.IsNull() && constant.Of.Is(types.Unknown) {
			return &plan.IsNull{Arg: b.typed(pair[0])}
		}
	}
	left, right = b.operands(at, "=", left, right)
	return &plan.Compare{Op: plan.Same, Left: left, Right: right}
}

// operands casts both sides of a comparison to where they meet. It leaves a
// column bare where plan.Compare allows, so that scans and joins recognise it.
func (b *binder) operands(at ast.Node, symbol string, left, right plan.Expr) (plan.Expr, plan.Expr) {
	if b.mysql.on {
		left, right = b.besideTime(left, right), b.besideTime(right, left)
	}
	common, ok := builtin.ComparisonType(left.Type(), right.Type())
	if !ok {
		return b.fail(at, builtin.NoOperator(symbol, left.Type(), right.Type())), null(types.Unknown)
	}
	if common.Is(types.Record) {
		b.checkSameShape(at, left, right)
	}
	l, r := b.operand(left, right.Type(), common), b.operand(right, left.Type(), common)
	if b.mysql.on {
		l, r = b.asCompared(at, l, r)
		collation := b.collationOf(left, right)
		return b.keyUnder(collation, l), b.keyUnder(collation, r)
	}
	return l, r
}

func (b *binder) operand(e plan.Expr, other, common types.Type) plan.Expr {
	t := e.Type()
	if t.Is(types.Unknown) && other.Is(types.BPChar) { // so that its trailing spaces don't count either
		return b.coerce(b.coerce(e, types.BPChar), common)
	}
	_, constant := e.(*plan.Const)
	if !constant && sameFamily(t, common) {
		return e
	}
	return b.coerce(e, common)
}

func sameFamily(a, b types.Type) bool {
	return a.IsInteger() && b.IsInteger() || isFloat(a) && isFloat(b) || isText(a) && isText(b)
}

func (b *binder) pairwise(at ast.Node, left, right []plan.Expr, f func(l, r plan.Expr) plan.Expr) []plan.Expr {
	if len(left) != len(right) {
		return []plan.Expr{b.failf(at, sqlerr.SyntaxError, "unequal number of entries in row expressions")}
	}
	results := make([]plan.Expr, len(left))
	for i := range left {
		results[i] = f(left[i], right[i])
	}
	return results
}

// compareRows compares field by field; in an ordering, the first pair that differs decides.
func (b *binder) compareRows(at ast.Node, symbol string, left, right []plan.Expr) plan.Expr {
	if len(left) == 0 && len(right) == 0 {
		return b.failf(at, sqlerr.FeatureNotSupported, "cannot compare rows of zero length")
	}
	op, isComparison := comparisons[symbol]
	if !isComparison && len(left) == 1 && len(right) == 1 {
		return b.operator(at, symbol, left[0], right[0])
	}
	if !isComparison {
		return b.failf(at, sqlerr.FeatureNotSupported, "could not determine interpretation of row comparison operator %s", symbol)
	}
	terms := b.pairwise(at, left, right, func(l, r plan.Expr) plan.Expr {
		l, r = b.operands(at, symbol, l, r)
		return &plan.Compare{Op: op, Left: l, Right: r}
	})
	switch {
	case op == plan.Eq || b.err != nil:
		return plan.AllOf(terms)
	case op == plan.Ne:
		return plan.AnyOf(terms)
	}
	result := terms[len(terms)-1]
	for _, term := range slices.Backward(terms[:len(terms)-1]) {
		if pair, ok := term.(*plan.Compare); ok {
			decides, ties := *pair, *pair
			decides.Op, ties.Op = comparisons[symbol[:1]], plan.Eq
			result = plan.AnyOf([]plan.Expr{&decides, plan.AllOf([]plan.Expr{&ties, result})})
		}
	}
	return result
}

// negate is NOT cond, with the negation taken into comparisons.
func negate(cond plan.Expr) plan.Expr {
	switch cond := cond.(type) {
	case *plan.Compare:
		if cond.Op != plan.Same {
			return &plan.Compare{Op: cond.Op.Opposite(), Left: cond.Left, Right: cond.Right}
		}
	case *plan.Or:
		return plan.AllOf(lists.Map(cond.Terms, negate))
	case *plan.And:
		return plan.AnyOf(lists.Map(cond.Terms, negate))
	}
	return &plan.Not{Arg: cond}
}

func (b *binder) between(syntax *ast.Between, sc *scope) plan.Expr {
	above, below, join, eitherWay := ">=", "<=", plan.AllOf, plan.AnyOf
	if syntax.Not {
		above, below, join, eitherWay = "<", ">", plan.AnyOf, plan.AllOf
	}
	bounds := func() []plan.Expr { return []plan.Expr{b.again(syntax.Low, sc), b.again(syntax.High, sc)} }
	inside := func(low, high ast.Expr) plan.Expr {
		return join([]plan.Expr{
			b.compare(syntax, above, b.collatedAmong(b.expr(syntax.Arg, sc), bounds), b.expr(low, sc)),
			b.compare(syntax, below, b.collatedAmong(b.again(syntax.Arg, sc), bounds), b.expr(high, sc)),
		})
	}
	if syntax.Symmetric {
		return eitherWay([]plan.Expr{inside(syntax.Low, syntax.High), inside(syntax.High, syntax.Low)})
	}
	return inside(syntax.Low, syntax.High)
}

func (b *binder) in(syntax *ast.In, sc *scope) plan.Expr {
	if syntax.Query != nil {
		return notIf(syntax.Not, b.anyRow(syntax, syntax.Arg, "=", syntax.Query, false, sc))
	}
	arg, items := b.widened(b.expr(syntax.Arg, sc)), b.exprs(syntax.List, sc)
	if in := b.inConstants(syntax, arg, items); in != nil {
		return notIf(syntax.Not, in)
	}
	symbol, join := "=", plan.AnyOf
	if syntax.Not {
		symbol, join = "<>", plan.AllOf
	}
	terms := make([]plan.Expr, len(items))
	for i, item := range items {
		if i > 0 {
			arg = b.again(syntax.Arg, sc)
		}
		terms[i] = b.compare(syntax, symbol, b.collatedAmong(arg, func() []plan.Expr { return items }), item)
	}
	return join(terms)
}

// inConstants returns a plan.In if the items need no row and share a type with arg, else nil.
func (b *binder) inConstants(at ast.Node, arg plan.Expr, items []plan.Expr) plan.Expr {
	if len(items) < 2 || slices.ContainsFunc(items, needsRow) || b.mysql.on && b.collationOf(items...) != types.NoCollation {
		return nil
	}
	common, err := builtin.CommonType(append([]types.Type{arg.Type()}, typesOf(items)...))
	if err != nil || common.Is(types.Record) {
		return nil
	}
	in := &plan.In{Arg: arg, List: make([]plan.Expr, len(items))}
	for i, item := range items {
		var cast plan.Expr
		if cast, in.List[i] = b.operands(at, "=", arg, b.coerce(item, common.Base())); i == 0 {
			in.Arg = cast
		}
	}
	return in
}

func needsRow(e plan.Expr) bool {
	switch e.(type) {
	case *plan.Const, *plan.Param:
		return false
	}
	return len(plan.FreeColumns(e)) > 0
}

func (b *binder) quantified(syntax *ast.Quantified, sc *scope) plan.Expr {
	if syntax.Query != nil {
		return notIf(syntax.All, b.anyRow(syntax, syntax.Left, syntax.Operator, syntax.Query, syntax.All, sc))
	}
	left, array := b.steady(syntax.Left, sc), b.expr(syntax.Array, sc)
	if array.Type().Is(types.Unknown) {
		array = b.coerce(array, b.arrayOf(syntax, b.rightOperandType(syntax, syntax.Operator, left.Type())))
	}
	t, ok := elementType(array.Type())
	if !ok {
		return b.failf(syntax, sqlerr.WrongObjectType, "op ANY/ALL (array) requires array on right side")
	}
	element := b.newColumn("element", t)
	test := b.operator(syntax, syntax.Operator, left, element.Ref())
	if !test.Type().Is(types.Bool) {
		return b.failf(syntax, sqlerr.WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean")
	}
	if syntax.All {
		test = negate(test)
	}
	return notIf(syntax.All, &plan.AnyElement{Array: array, Element: element, Test: test})
}

// steady binds the left side of ANY or ALL. A plan computes it anew for each
// element, which a volatile expression would not survive.
func (b *binder) steady(syntax ast.Expr, sc *scope) plan.Expr {
	volatileBefore := b.volatile
	bound := b.expr(syntax, sc)
	if b.volatile > volatileBefore {
		return b.fail(start{syntax}, sqlerr.Unsupported("a volatile expression before ANY, ALL or IN (SELECT ...)").
			WithHint("Compute it as a column of a subquery first."))
	}
	return bound
}

// rightOperandType is the type that an operator would give an untyped right operand.
func (b *binder) rightOperandType(at ast.Node, symbol string, left types.Type) types.Type {
	if _, ok := comparisons[symbol]; ok {
		if common, ok := builtin.ComparisonType(left, types.Unknown); ok && !left.Is(types.BPChar) {
			return common
		}
		return left.Base()
	}
	resolved, err := builtin.ResolveOperator(symbol, []types.Type{left, types.Unknown})
	if err != nil {
		b.fail(at, err)
		return types.Text
	}
	return resolved.ArgTypes[1]
}

package bind

import (
	"slices"
	"strconv"

	"lacuna/internal/ast"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// expr binds an expression. A quoted literal, NULL or parameter comes back with
// the type Unknown, for its context to decide.
func (b *binder) expr(syntax ast.Expr, sc *scope) plan.Expr {
	if b.repeating > 0 {
		if b.repeated++; b.repeated > maxRepeated {
			b.fail(syntax, sqlerr.New(sqlerr.StatementTooComplex, "statement is too complex").
				WithDetail("BETWEEN, IN, NULLIF and CASE repeat their first argument, and are nested too deeply in it."))
		}
	}
	if b.failed() {
		return null(types.Unknown)
	}
	switch e := syntax.(type) {
	case *ast.Literal:
		return b.literal(e)
	case *ast.Param:
		return b.param(e)
	case *ast.ColumnRef:
		return b.columnRef(e, sc)
	case *ast.Operator:
		return b.operatorExpr(e, sc)
	case *ast.And:
		return plan.AllOf(b.conditions(e.Args, sc, "AND"))
	case *ast.Or:
		return plan.AnyOf(b.conditions(e.Args, sc, "OR"))
	case *ast.Not:
		return &plan.Not{Arg: b.condition(e.Arg, sc, "NOT")}
	case *ast.Is:
		return b.is(e, sc)
	case *ast.IsDistinct:
		return notIf(!e.Not, b.same(e, b.expr(e.Left, sc), b.expr(e.Right, sc)))
	case *ast.Between:
		return b.between(e, sc)
	case *ast.In:
		return b.in(e, sc)
	case *ast.Quantified:
		return b.quantified(e, sc)
	case *ast.Subquery:
		return b.subqueryExpr(e, sc)
	case *ast.Case:
		return b.caseExpr(e, sc)
	case *ast.Cast:
		return b.castExpr(e, sc)
	case *ast.Collate:
		return b.collate(e, sc)
	case *ast.FuncCall:
		return b.funcCall(e, sc)
	case *ast.Form:
		return b.form(e, sc)
	case *ast.SessionValue:
		return b.sessionValue(e)
	case *ast.Array:
		return b.array(e, sc, types.Type{})
	case *ast.Row:
		return b.rowExpr(e, sc)
	case *ast.Subscript:
		return b.subscript(e, sc)
	case *ast.FieldSelect:
		return b.fieldSelect(e, sc)
	case *ast.Default:
		return b.failf(e, sqlerr.SyntaxError, "DEFAULT is not allowed in this context")
	}
	return b.failf(syntax, sqlerr.SyntaxError, "a grouping set is allowed only in GROUP BY")
}

// maxRepeated bounds the terms that are copies, which nesting can make exponentially many.
const maxRepeated = 1_000_000

// again binds one more copy of an expression that a construct repeats, so that
// no two copies hold the same subquery's columns.
func (b *binder) again(syntax ast.Expr, sc *scope) plan.Expr {
	b.repeating++
	defer func() { b.repeating-- }()
	return b.expr(syntax, sc)
}

func (b *binder) exprs(list []ast.Expr, sc *scope) []plan.Expr {
	return lists.Map(list, func(e ast.Expr) plan.Expr { return b.expr(e, sc) })
}

// exprList binds a list in which t.* and (record).* stand for their fields.
func (b *binder) exprList(list []ast.Expr, sc *scope) []target {
	targets := make([]target, 0, len(list))
	for _, e := range list {
		if expanded, ok := b.expandStar(e, sc); ok {
			targets = append(targets, expanded...)
		} else {
			targets = append(targets, target{expr: b.expr(e, sc), at: start{e}})
		}
	}
	return targets
}

func (b *binder) literal(literal *ast.Literal) plan.Expr {
	switch literal.Kind {
	case ast.NullLiteral:
		return null(types.Unknown)
	case ast.BoolLiteral:
		return plan.Bool(literal.Text == "true")
	case ast.StringLiteral:
		constant := &plan.Const{Value: types.NewString(literal.Text), Of: types.Unknown}
		b.literals[constant] = literal
		return constant
	case ast.BitLiteral:
		return b.fail(literal, sqlerr.Unsupported("a bit string"))
	case ast.IntegerLiteral:
		if n, err := strconv.ParseInt(literal.Text, 10, 64); err == nil {
			if n == int64(int32(n)) {
				return integer(int(n))
			}
			return bigint(n)
		}
	}
	value, err := types.Parse(types.Numeric, literal.Text, b.options.Style)
	if err != nil {
		return b.fail(literal, err)
	}
	return &plan.Const{Value: value, Of: types.Numeric}
}

func (b *binder) condition(syntax ast.Expr, sc *scope, construct string) plan.Expr {
	return b.argument(syntax, b.scalar(syntax, sc, construct), types.Bool, construct)
}

func (b *binder) conditions(list []ast.Expr, sc *scope, construct string) []plan.Expr {
	return lists.Map(list, func(e ast.Expr) plan.Expr { return b.condition(e, sc, construct) })
}

// scalar binds the argument of a construct that cannot take a set.
func (b *binder) scalar(syntax ast.Expr, sc *scope, construct string) plan.Expr {
	bound := b.expr(syntax, sc)
	if len(sc.level.sets) > 0 && b.findRef(sc.level, fromSet, bound) != nil {
		return b.failf(start{syntax}, sqlerr.DatatypeMismatch, "argument of %s must not return a set", construct)
	}
	return bound
}

func notIf(negated bool, e plan.Expr) plan.Expr {
	if negated {
		return &plan.Not{Arg: e}
	}
	return e
}

func (b *binder) is(syntax *ast.Is, sc *scope) plan.Expr {
	if syntax.Test == ast.IsNull {
		arg := b.expr(syntax.Arg, sc)
		fields, isRecord := b.fieldsOf(arg)
		if !isRecord {
			if _, isParam := arg.(*plan.Param); !isParam {
				arg = b.typed(arg)
			}
			return notIf(syntax.Not, &plan.IsNull{Arg: arg})
		}
		return plan.AllOf(lists.Map(fields, func(field plan.Expr) plan.Expr { return notIf(syntax.Not, &plan.IsNull{Arg: b.typed(field)}) }))
	}
	construct := "IS " + string(syntax.Test)
	if syntax.Not {
		construct = "IS NOT " + string(syntax.Test)
	}
	arg := b.condition(syntax.Arg, sc, construct)
	if syntax.Test == ast.IsUnknown {
		return notIf(syntax.Not, &plan.IsNull{Arg: arg})
	}
	return notIf(syntax.Not, &plan.Compare{Op: plan.Same, Left: arg, Right: plan.Bool(syntax.Test == ast.IsTrue)})
}

// byteCollations are those that order text by its bytes, as we always do.
var byteCollations = []string{"default", "C", "POSIX", "ucs_basic", "C.utf8", "C.UTF-8"}

func (b *binder) collate(syntax *ast.Collate, sc *scope) plan.Expr {
	arg := b.expr(syntax.Arg, sc)
	t := arg.Type()
	if element, ok := elementType(t); ok {
		t = element
	}
	if !t.Is(types.Unknown) && t.Category() != types.Text.Category() && !t.Is(types.NodeTree) {
		return b.failf(syntax, sqlerr.DatatypeMismatch, "collations are not supported by type %s", arg.Type().Base())
	}
	if !slices.Contains(byteCollations, syntax.Collation.Name) {
		return b.fail(syntax, sqlerr.New(sqlerr.UndefinedObject, `collation "%s" for encoding "UTF8" does not exist`, syntax.Collation).
			WithHint(`Text is always ordered by its bytes, as under the collation "C".`))
	}
	return arg
}

func (b *binder) sessionValue(syntax *ast.SessionValue) plan.Expr {
	clock := func(typeName string) plan.Expr {
		name := &ast.TypeName{Pos: syntax.Pos, Name: typeName}
		if syntax.Precision >= 0 {
			name.Modifiers = []int32{int32(syntax.Precision)}
		}
		return b.cast(syntax, b.function(syntax, "now"), b.typeNamed(name))
	}
	switch syntax.Name {
	case "current_date":
		return clock("date")
	case "current_timestamp":
		return clock("timestamptz")
	case "localtimestamp":
		return clock("timestamp")
	case "localtime":
		return clock("time")
	case "current_time":
		return clock("timetz")
	case "current_catalog":
		return b.function(syntax, "current_database")
	case "user", "current_role":
		return b.function(syntax, "current_user")
	}
	return b.function(syntax, syntax.Name)
}

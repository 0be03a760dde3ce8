package bind

import (
	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func (b *binder) caseExpr(syntax *ast.Case, sc *scope) plan.Expr {
	var subject plan.Expr
	volatileBefore := b.volatile
	if syntax.Arg != nil {
		subject = b.typed(b.expr(syntax.Arg, sc))
	}
	volatile := b.volatile > volatileBefore
	// The ELSE comes first, since it has the first say in the result's type.
	conds, results := make([]plan.Expr, len(syntax.Whens)), make([]plan.Expr, len(syntax.Whens)+1)
	for i, when := range syntax.Whens {
		switch {
		case subject == nil:
			conds[i] = b.condition(when.Cond, sc, "CASE/WHEN")
		case i == 0:
			conds[i] = b.compare(when, "=", subject, b.expr(when.Cond, sc))
		default:
			conds[i] = b.compare(when, "=", b.typed(b.again(syntax.Arg, sc)), b.expr(when.Cond, sc))
		}
		results[i+1] = b.expr(when.Result, sc)
	}
	results[0] = null(types.Unknown)
	if syntax.Else != nil {
		results[0] = b.expr(syntax.Else, sc)
	}
	results = b.unify("CASE", results, func(i int) ast.Node { return start{syntax.Whens[i-1].Result} })
	bound := &plan.Case{Else: results[0]}
	for i, cond := range conds {
		bound.Whens = append(bound.Whens, plan.When{Cond: cond, Then: results[i+1]})
	}
	b.refuseSets(sc, "CASE", bound)
	if volatile && len(conds) > 1 && b.err == nil {
		return b.caseOfVolatile(syntax, bound)
	}
	return bound
}

// caseOfVolatile turns CASE random() WHEN ... into one call, since a plan.Case
// would draw a new value for each WHEN.
func (b *binder) caseOfVolatile(at ast.Node, searched *plan.Case) plan.Expr {
	var subject plan.Expr
	var args []plan.Expr
	for _, when := range searched.Whens {
		test, ok := when.Cond.(*plan.Compare)
		if !ok || subject != nil && !subject.Type().Is(test.Left.Type()) {
			return b.fail(at, sqlerr.Unsupported("CASE on a volatile value with WHEN values of different types"))
		}
		subject, args = test.Left, append(args, test.Right, when.Then)
	}
	args = append(args, searched.Else, subject)
	return adHoc("case", searched.Type(), args, func(values []types.Value) (types.Value, error) {
		last := len(values) - 1
		for i := 0; i < last-1 && !values[last].IsNull(); i += 2 {
			if types.Compare(values[last], values[i]) == 0 {
				return values[i+1], nil
			}
		}
		return values[last-1], nil
	})
}

// adHoc is a call of a function that exists for this one use, and that sees NULLs.
func adHoc(name string, result types.Type, args []plan.Expr, body func([]types.Value) (types.Value, error)) *plan.Call {
	function := &builtin.Function{
		Name: name, Args: typesOf(args), Result: result, TakesNull: true,
		Scalar: func(_ *builtin.Call, values []types.Value) (types.Value, error) { return body(values) },
	}
	return &plan.Call{Func: builtin.Resolved{Function: function, ArgTypes: function.Args, ResultType: result}, Args: args}
}

func (b *binder) refuseSets(sc *scope, construct string, exprs ...plan.Expr) {
	if len(sc.level.sets) == 0 {
		return
	}
	if ref := b.findRef(sc.level, fromSet, exprs...); ref != nil {
		b.fail(b.placeOf(ref, nil), sqlerr.New(sqlerr.FeatureNotSupported, "set-returning functions are not allowed in %s", construct).WithHint(lateralHint))
	}
}

func (b *binder) form(syntax *ast.Form, sc *scope) plan.Expr {
	place := func(i int) ast.Node { return start{syntax.Args[i]} }
	switch syntax.Kind {
	case ast.Coalesce:
		args := b.unify("COALESCE", b.exprs(syntax.Args, sc), place)
		b.refuseSets(sc, "COALESCE", args...)
		return &plan.Coalesce{Args: args}
	case ast.NullIf:
		return b.nullIf(syntax, sc)
	case ast.Greatest:
		return b.extreme(syntax, builtin.Greatest, b.unify("GREATEST", b.exprs(syntax.Args, sc), place))
	case ast.Least:
		return b.extreme(syntax, builtin.Least, b.unify("LEAST", b.exprs(syntax.Args, sc), place))
	}
	return b.groupingCall(syntax, sc)
}

func (b *binder) extreme(at ast.Node, resolve func(types.Type, int) (builtin.Resolved, error), args []plan.Expr) plan.Expr {
	resolved, err := resolve(args[0].Type(), len(args))
	switch {
	case err != nil:
		return b.fail(at, err)
	case b.mysql.on && isString(args[0]) && b.collationOf(args...) <= types.Caseless:
		return caselessExtreme(map[builtin.Shape]int{builtin.Maximum: +1, builtin.Minimum: -1}[resolved.Shape], args)
	}
	return b.call(resolved, args)
}

func (b *binder) nullIf(syntax *ast.Form, sc *scope) plan.Expr {
	volatileBefore := b.volatile
	value := b.expr(syntax.Args[0], sc)
	volatile := b.volatile > volatileBefore
	left, right := b.operands(syntax, "=", value, b.expr(syntax.Args[1], sc))
	if volatile && b.isCollated(value) {
		return b.fail(syntax, sqlerr.Unsupported("NULLIF of random text in the MySQL dialect"))
	}
	if volatile {
		return adHoc("nullif", left.Type(), []plan.Expr{left, right}, func(values []types.Value) (types.Value, error) {
			if types.Compare(values[0], values[1]) == 0 {
				return types.Null, nil
			}
			return values[0], nil
		})
	}
	// The result has the type in which PostgreSQL's = operator takes its left side.
	t := left.Type()
	switch own := value.Type(); {
	case own.Is(types.Varchar):
		t = types.Text
	case sameFamily(own, t), own.Is(types.BPChar), own.Category() == types.Date.Category():
		t = own
	}
	return &plan.Case{
		Whens: []plan.When{{Cond: &plan.Compare{Op: plan.Eq, Left: left, Right: right}, Then: null(t)}},
		Else:  b.cast(syntax, b.again(syntax.Args[0], sc), t),
	}
}

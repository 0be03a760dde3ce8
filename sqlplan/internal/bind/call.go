package bind

import (
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/functions"
)

// call applies a resolved function to its arguments, cast to just its types.
func (b *binder) call(resolved builtin.Resolved, args []plan.Expr) *plan.Call {
	if resolved.Volatility == builtin.Volatile {
		b.volatile++
	}
	call := &plan.Call{Func: resolved, Args: make([]plan.Expr, len(args))}
	for i, arg := range args {
		call.Args[i] = b.coerce(arg, resolved.ArgTypes[i])
	}
	return call
}

// function calls a built-in function of no arguments that a keyword stands for.
func (b *binder) function(at ast.Node, name string) plan.Expr {
	resolved, err := builtin.ResolveFunction("pg_catalog", name, nil)
	if err != nil {
		return b.fail(at, err)
	}
	return b.call(resolved, nil)
}

func (b *binder) funcCall(syntax *ast.FuncCall, sc *scope) plan.Expr {
	if marked := b.mysqlMarker(syntax, sc); marked != nil {
		return marked
	}
	if filled := b.gapfillCall(syntax, sc); filled != nil {
		return filled
	}
	call := b.resolveCall(syntax, sc)
	if b.err != nil {
		return null(types.Unknown)
	}
	switch kind := call.Func.Kind; {
	case syntax.Over != nil:
		return b.windowCall(syntax, call, sc)
	case isAggregate(kind):
		return b.aggregateCall(syntax, call, sc)
	case kind == builtin.KindSet:
		return b.setCall(syntax, call, sc)
	case kind == builtin.KindCast:
		return b.cast(syntax, call.Args[0], call.Type())
	}
	return call
}

func isAggregate(kind builtin.Kind) bool {
	return kind == builtin.KindAggregate || kind == builtin.KindOrderedSet || kind == builtin.KindHistoryAggregate || kind == builtin.KindTimeAggregate
}

// resolveCall binds a call's arguments, those of WITHIN GROUP last, and chooses its
// function. After an error it may return nil.
func (b *binder) resolveCall(syntax *ast.FuncCall, sc *scope) *plan.Call {
	written := syntax.Args
	if syntax.WithinGroup {
		written = slices.Concat(written, lists.Map(syntax.OrderBy, func(item ast.SortItem) ast.Expr { return item.Expr }))
	}
	args := b.exprs(written, sc)
	var names []string
	if len(syntax.ArgNames) == len(args) {
		names = syntax.ArgNames
	}
	schema := syntax.Schema
	if b.mysql.on && b.err == nil {
		schema = b.mysqlCall(syntax, syntax.Name, args)
	}
	resolved, args, err := resolveNamed(schema, syntax.Name, args, names)
	if syntax.Variadic {
		resolved, err = builtin.ResolveVariadic(syntax.Schema, syntax.Name, typesOf(args))
		names = []string{"VARIADIC"}
	}
	if err == nil && functions.Of(resolved).Internal {
		err = sqlerr.Unsupported("calling the internal function %s", syntax.Name)
	}
	if err != nil {
		b.fail(syntax, err)
		return nil
	}
	if outside := functions.Of(resolved).Outside; outside != nil && !b.inHistory {
		resolved.Function = outside
	}
	if err := b.checkCallForm(syntax, resolved.Kind); err != nil {
		b.fail(syntax, err)
	}
	if names != nil && resolved.Shape == builtin.NoShape {
		b.variant(resolved, strings.Join(names, ","))
	}
	if resolved.Kind == builtin.KindCast {
		return &plan.Call{Func: resolved, Args: args}
	}
	return b.call(resolved, args)
}

// resolveNamed chooses a function. One with a Shape, which speaks of places, gets its arguments in its own order.
func resolveNamed(schema, name string, args []plan.Expr, names []string) (builtin.Resolved, []plan.Expr, error) {
	resolved, err := builtin.ResolveNamed(schema, name, typesOf(args), names)
	if err != nil || resolved.Shape == builtin.NoShape || len(resolved.ArgNames) != len(args) {
		return resolved, args, err
	}
	ordered, params := slices.Clone(args), slices.Clone(resolved.ArgTypes)
	for i, given := range names {
		if at := slices.Index(resolved.ArgNames, given); at >= 0 {
			ordered[at], params[at] = args[i], resolved.ArgTypes[i]
		}
	}
	// After a bucket's zone, NULL stands for no origin or no offset.
	for i := len(args) - 1; i > 2 && resolved.Shape == builtin.Bucket; i-- {
		if plan.IsNullConst(ordered[i]) {
			ordered, params = slices.Delete(ordered, i, i+1), slices.Delete(params, i, i+1)
		}
	}
	resolved, err = builtin.ResolveFunction(schema, name, params)
	return resolved, ordered, err
}

// checkCallForm checks that a call's decorations suit the kind of its function.
func (b *binder) checkCallForm(syntax *ast.FuncCall, kind builtin.Kind) error {
	name := syntax.Name
	wrong := func(format string, args ...any) error { return sqlerr.New(sqlerr.WrongObjectType, format, args...) }
	switch {
	case (kind == builtin.KindHistory || kind == builtin.KindHistoryAggregate) && !b.inHistory && !b.facts.HasHistory:
		return NeedsHistory(name)
	case kind == builtin.KindOrderedSet && !syntax.WithinGroup:
		return wrong("WITHIN GROUP is required for ordered-set aggregate %s", name)
	case kind == builtin.KindOrderedSet && syntax.Over != nil:
		return sqlerr.New(sqlerr.FeatureNotSupported, "OVER is not supported for ordered-set aggregate %s", name)
	case (kind == builtin.KindHistoryAggregate || kind == builtin.KindTimeAggregate) && syntax.Over != nil:
		return sqlerr.Unsupported("OVER for %s", name)
	case kind == builtin.KindWindow && syntax.Over == nil:
		return wrong("window function %s requires an OVER clause", name)
	case kind != builtin.KindOrderedSet && isAggregate(kind) && syntax.WithinGroup:
		return wrong("%s is not an ordered-set aggregate, so it cannot have WITHIN GROUP", name)
	case isAggregate(kind) && len(syntax.Args) == 0 && !syntax.Star && !syntax.WithinGroup:
		return wrong("%s(*) must be used to call a parameterless aggregate function", name)
	case isAggregate(kind) || kind == builtin.KindWindow:
		return nil
	case syntax.Star:
		return wrong("%s(*) specified, but %s is not an aggregate function", name, name)
	case syntax.Distinct:
		return wrong("DISTINCT specified, but %s is not an aggregate function", name)
	case syntax.WithinGroup:
		return wrong("WITHIN GROUP specified, but %s is not an aggregate function", name)
	case len(syntax.OrderBy) > 0:
		return wrong("ORDER BY specified, but %s is not an aggregate function", name)
	case syntax.Filter != nil:
		return wrong("FILTER specified, but %s is not an aggregate function", name)
	case syntax.Over != nil:
		return wrong("OVER specified, but %s is not a window function nor an aggregate function", name)
	}
	return nil
}

// filter binds a call's FILTER, if it has one.
func (b *binder) filter(syntax *ast.FuncCall, sc *scope) plan.Expr {
	if syntax.Filter == nil {
		return nil
	}
	defer sc.in(sc.level.clause)
	return b.condition(syntax.Filter, sc.in(clause{name: "FILTER"}), "FILTER")
}

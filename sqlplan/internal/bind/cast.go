package bind

import (
	"slices"
	"strings"
	"time"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// Type resolves the name of a type.
func Type(name *ast.TypeName) (types.Type, error) {
	if name.Schema != "" && name.Schema != "pg_catalog" && name.Schema != "information_schema" {
		return types.Type{}, sqlerr.New(sqlerr.UndefinedObject, `type "%s.%s" does not exist`, name.Schema, name.Name).At(name.Offset())
	}
	modifiers := lists.Map(name.Modifiers, func(modifier int32) int { return int(modifier) })
	if name.IntervalFields != "" {
		modifiers = append([]int{int(intervalMask(name.IntervalFields))}, modifiers...)
		if len(modifiers) == 1 {
			modifiers = append(modifiers, anyPrecision)
		}
	}
	spelling := name.Name
	if name.Array {
		spelling += "[]"
	}
	t, err := types.Lookup(spelling, modifiers)
	if err != nil {
		return types.Type{}, sqlerr.From(err).At(name.Offset())
	}
	return t, nil
}

// anyPrecision is an interval's precision if only its fields are restricted.
const anyPrecision = -1

// intervalMask reads the likes of "day to minute".
func intervalMask(written string) (mask types.IntervalFields) {
	names := []string{"year", "month", "day", "hour", "minute", "second"}
	bits := []types.IntervalFields{types.IntervalYear, types.IntervalMonth, types.IntervalDay, types.IntervalHour, types.IntervalMinute, types.IntervalSecond}
	words := strings.Fields(written)
	for _, bit := range bits[slices.Index(names, words[0]) : slices.Index(names, words[len(words)-1])+1] {
		mask |= bit
	}
	return mask
}

func (b *binder) typeNamed(name *ast.TypeName) types.Type {
	t, err := Type(name)
	if err != nil {
		b.fail(name, err)
		return types.Text
	}
	return t
}

func (b *binder) castExpr(syntax *ast.Cast, sc *scope) plan.Expr {
	to := b.typeNamed(syntax.Type)
	if array, ok := syntax.Arg.(*ast.Array); ok {
		if element, ok := elementType(to); ok {
			return b.cast(syntax, b.array(array, sc, element), to)
		}
	}
	return b.cast(syntax, b.expr(syntax.Arg, sc), to)
}

func (b *binder) cast(at ast.Node, e plan.Expr, to types.Type) plan.Expr {
	if converted, ok := b.convert(e, to, builtin.Explicit); ok {
		return converted
	}
	return b.failf(at, sqlerr.CannotCoerce, "cannot cast type %s to %s", e.Type().Base(), to.Base())
}

// convert casts e to just the type to, if the context allows.
func (b *binder) convert(e plan.Expr, to types.Type, context builtin.CastContext) (converted plan.Expr, _ bool) {
	if b.mysql.on && b.err == nil {
		defer func(from plan.Expr) { b.noteCast(from, converted) }(e)
		e = b.mysqlSource(e, to)
	}
	if e.Type().Is(types.Unknown) && !to.Is(types.Unknown) {
		e = b.giveType(e, to)
	}
	if e.Type() == to || b.err != nil {
		return e, true
	}
	cast, ok := builtin.FindCast(e.Type(), to, context)
	if !ok {
		return nil, false
	}
	return b.fold(&plan.Call{Func: cast, Args: []plan.Expr{e}}), true
}

// fold computes an immutable call on constants. If that fails the call stays,
// since it may be in a branch that is never taken.
func (b *binder) fold(call *plan.Call) plan.Expr {
	args := make([]types.Value, len(call.Args))
	for i, arg := range call.Args {
		constant, ok := arg.(*plan.Const)
		if !ok {
			return call
		}
		if args[i] = constant.Value; args[i].IsNull() && !call.Func.TakesNull {
			return null(call.Type())
		}
	}
	if call.Func.Volatility != builtin.Immutable {
		return call
	}
	value, err := (&builtin.Call{Resolved: call.Func, Env: b.env}).Apply(args)
	if err != nil {
		return call
	}
	return &plan.Const{Value: value, Of: call.Type()}
}

// giveType reads an untyped literal as a value of type t, or makes that a parameter's
// type. The modifier is left to a cast, which knows whether it may truncate.
func (b *binder) giveType(e plan.Expr, t types.Type) plan.Expr {
	if param, ok := e.(*plan.Param); ok {
		return b.inferParam(param, t)
	}
	constant, ok := e.(*plan.Const)
	if !ok {
		return e
	}
	if constant.Value.IsNull() {
		return null(t)
	}
	if !t.Is(types.Interval) { // its fields decide what a bare number means
		t = t.Base()
	}
	value, err := types.Parse(t, constant.Value.Str(), b.options.Style)
	if err != nil {
		return b.fail(b.placeOf(e, nil), err)
	}
	typed := &plan.Const{Value: value, Of: t}
	b.facts.Perishable = b.facts.Perishable || b.perishable(constant.Value.Str(), typed)
	if literal := b.literals[constant]; literal != nil && b.options.Literal != nil && b.storedText == 0 {
		b.options.Literal(literal, typed)
	}
	return typed
}

// perishable reports whether a literal would read otherwise at another time or place.
func (b *binder) perishable(text string, read *plan.Const) bool {
	t := read.Of
	if element, ok := elementType(t); ok {
		t = element
	}
	switch t.Base() {
	case types.RegClass, types.RegType, types.RegProc, types.RegSchema, types.RegRole:
		return true
	case types.Date, types.Time, types.TimeTZ, types.Timestamp, types.TimestampTZ:
		elsewhere := *b.options.Style
		elsewhere.Zone, elsewhere.Order = oddZone, (elsewhere.Order+1)%(types.YMD+1)
		elsewhere.Now = elsewhere.Now.Add(1001 * time.Hour)
		value, err := types.Parse(read.Of, text, &elsewhere)
		return err != nil || types.Compare(value, read.Value) != 0
	}
	return false
}

// oddZone has an offset that no real zone has.
var oddZone = time.FixedZone("", 7*3600+13*60+1)

// typed takes an untyped expression as text.
func (b *binder) typed(e plan.Expr) plan.Expr {
	if !e.Type().Is(types.Unknown) {
		return e
	}
	if param, ok := e.(*plan.Param); ok && !undecided(b.facts.ParamTypes[param.Index]) {
		return b.giveType(e, b.facts.ParamTypes[param.Index])
	}
	return b.giveType(e, types.Text)
}

// coerce casts e to a type that overload resolution has found it can take.
func (b *binder) coerce(e plan.Expr, to types.Type) plan.Expr {
	if to.Is(types.Unknown) {
		return b.typed(e)
	}
	if e.Type().Is(to) {
		return e
	}
	return b.cast(nil, e, to)
}

// argument casts what a construct such as WHERE or LIMIT was given to the type it needs.
func (b *binder) argument(syntax ast.Expr, e plan.Expr, to types.Type, construct string) plan.Expr {
	if e.Type().Is(to) {
		return e
	}
	if converted, ok := b.convert(e, to, builtin.Assignment); ok {
		return converted
	}
	return b.failf(start{syntax}, sqlerr.DatatypeMismatch, "argument of %s must be type %s, not type %s", construct, to, e.Type().Base())
}

// assign casts a value, which the noun names in errors, for storing in a column.
func (b *binder) assign(at ast.Node, e plan.Expr, column string, to types.Type, noun string) plan.Expr {
	if converted, ok := b.convert(e, to, builtin.Assignment); ok {
		return converted
	}
	return b.fail(at, sqlerr.New(sqlerr.DatatypeMismatch, `column "%s" is of type %s but %s is of type %s`, column, to.Base(), noun, e.Type().Base()).
		WithHint("You will need to rewrite or cast the expression."))
}

// unify casts values to their common type. place, which may be nil, locates each.
func (b *binder) unify(construct string, values []plan.Expr, place func(int) ast.Node) []plan.Expr {
	if b.mysql.on {
		values = b.mysqlAlternatives(construct, values)
	}
	inputs := typesOf(values)
	common, err := builtin.CommonType(inputs)
	if err != nil {
		culprit := 1
		for ; culprit < len(inputs)-1; culprit++ {
			if _, early := builtin.CommonType(inputs[:culprit+1]); early != nil {
				break
			}
		}
		mismatch := sqlerr.From(err)
		mismatch.Message = construct + " " + mismatch.Message
		if place == nil {
			b.fail(nil, mismatch)
		} else {
			b.fail(place(culprit), mismatch)
		}
		return values
	}
	return lists.Map(values, func(e plan.Expr) plan.Expr { return b.cast(nil, e, common) })
}

// comparable types an expression that is sorted or grouped by, and checks that it can be.
func (b *binder) comparable(at ast.Node, e plan.Expr, operator string) plan.Expr {
	if e = b.typed(e); builtin.Comparable(e.Type()) {
		return e
	}
	err := sqlerr.New(sqlerr.UndefinedFunction, "could not identify an %s operator for type %s", operator, e.Type().Base())
	if operator == "ordering" {
		err = err.WithHint("Use an explicit ordering operator or modify the query.")
	}
	return b.fail(at, err)
}

func typesOf(exprs []plan.Expr) []types.Type { return lists.Map(exprs, plan.Expr.Type) }

func isFloat(t types.Type) bool { return t.Is(types.Float4) || t.Is(types.Float8) }

func isText(t types.Type) bool { return t.Is(types.Text) || t.Is(types.Varchar) || t.Is(types.Name) }

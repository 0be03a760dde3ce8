package bind

import (
	"regexp"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// In MySQL the number of a decimal's places follows from the expression, not from the
// value. More are carried along, and they are rounded off where the value is shown or compared.
// So it is for a time's fraction of a second, and for a float that comes of rounding or of exact numbers alone.

// The limits of MySQL's decimals.
const (
	mysqlPrecision    = 65
	mysqlDecimals     = 38
	mysqlTimeDecimals = 6
)

// withDecimals rounds or pads a decimal to the places that MySQL would show, if they can be told.
func (b *binder) withDecimals(e plan.Expr) plan.Expr {
	if _, constant := e.(*plan.Const); constant || e.Type() != types.Numeric {
		return e
	}
	decimals, ok := b.decimalsOf(e)
	if !ok {
		return e
	}
	t, _ := types.Lookup("numeric", []int{mysqlPrecision, min(decimals, mysqlDecimals)}) // both are in range
	return b.cast(nil, e, t)
}

// shownDecimals returns how many places MySQL shows of a float or a time.
func (b *binder) shownDecimals(e plan.Expr) int {
	decimals, ok := b.decimalsOf(e)
	if !ok || decimals > mysqlDecimals {
		return builtin.MySQLUnfixed
	} else if isTime(e) {
		return min(decimals, mysqlTimeDecimals)
	}
	return decimals
}

var fraction = regexp.MustCompile(`\.(\d*)`)

func fractionDigits(text string) int { return max(len(fraction.FindString(text))-1, 0) }

// noteCast keeps the decimals of a constant, which its new type may not tell.
func (b *binder) noteCast(from, to plan.Expr) {
	if _, folded := to.(*plan.Const); !folded || from == to || !isFloat(to.Type()) && !isTime(to) {
		return
	}
	if decimals, ok := b.decimalsOf(from); ok {
		b.mysql.written[to] = decimals
	} else if isQuoted(from) && isTime(to) {
		b.mysql.written[to] = fractionDigits(from.(*plan.Const).Value.Str())
	}
}

// asCompared rounds the sides of a comparison to their places, as MySQL does but in BETWEEN, a list and a simple CASE.
func (b *binder) asCompared(at ast.Node, left, right plan.Expr) (plan.Expr, plan.Expr) {
	_, between := at.(*ast.Between)
	_, when := at.(ast.When)
	if in, ok := at.(*ast.In); between || when || ok && len(in.List) > 1 || b.inHistory {
		return left, right
	}
	if !isFloat(left.Type()) {
		return b.withDecimals(left), b.withDecimals(right)
	}
	if decimals, fixed := b.mostDecimals([]plan.Expr{left, right}); fixed {
		return b.named(builtin.MySQLSchema, "round", left, integer(decimals)), b.named(builtin.MySQLSchema, "round", right, integer(decimals))
	}
	return left, right
}

func (b *binder) decimalsOf(e plan.Expr) (decimals int, ok bool) {
	decimals, written := b.mysql.written[e]
	switch t := e.Type(); {
	case t.Is(types.Numeric) && t.Mod != 0:
		_, scale := t.PrecisionAndScale()
		return max(scale, 0), true
	case isTime(e) && t.Mod != 0:
		return int(t.Typmod()), true
	case t.IsInteger() || t.Is(types.Date):
		return 0, true
	case written:
		return decimals, decimals != builtin.MySQLUnfixed
	case !t.IsNumber() && !isTime(e):
		return 0, false
	}
	switch e := e.(type) {
	case *plan.Const:
		if e.Value.IsNull() || !e.Of.Is(types.Numeric) {
			return 0, e.Value.IsNull()
		}
		return e.Value.Decimal().Scale(), true
	case *plan.Ref:
		decimals, ok = b.mysql.decimals[e.Column.ID]
	case *plan.Subquery:
		return b.decimalsOf(e.Input.Columns()[0].Ref())
	case *plan.Coalesce:
		return b.mostDecimals(e.Args)
	case *plan.Case:
		return b.mostDecimals(append(lists.Map(e.Whens, func(when plan.When) plan.Expr { return when.Then }), e.Else))
	case *plan.Call:
		return b.decimalsOfCall(e)
	}
	return decimals, ok
}

func (b *binder) mostDecimals(values []plan.Expr) (most int, ok bool) {
	for _, e := range values {
		decimals, ok := b.decimalsOf(e)
		if !ok {
			return 0, false
		}
		most = max(most, decimals)
	}
	return most, true
}

func (b *binder) decimalsOfCall(call *plan.Call) (int, bool) {
	if call.Func.Kind == builtin.KindCast {
		return b.decimalsOf(call.Args[0])
	} else if len(call.Args) == 2 && isTime(call.Args[0]) && call.Args[1].Type().Is(types.Interval) {
		own, ok := b.decimalsOf(call.Args[0])
		return max(own, b.decimalsOfShift(call.Args[1])), ok
	}
	switch call.Func.Name {
	case "pi":
		return 6, true
	case "date_trunc":
		return 0, true
	case "to_timestamp":
		return b.decimalsOfSeconds(call.Args[0]), true
	case "timezone", "extract", "trim_scale":
		return b.decimalsOf(call.Args[len(call.Args)-1])
	case "in_calendar", "numeric", "decimal", "+", "-", "%", "abs", "sum", "min", "max", "greatest", "least", "lag", "lead", "first_value", "last_value", "nth_value":
		return b.mostDecimals(call.Args)
	case "/", "divide", "avg", "stddev_pop", "stddev_samp", "var_pop", "var_samp":
		decimals, ok := b.decimalsOf(call.Args[0])
		if ok && isFloat(call.Type()) {
			_, ok = b.mostDecimals(call.Args[1:])
		}
		return decimals + builtin.MySQLExtraDecimals, ok
	case "*":
		left, leftOK := b.decimalsOf(call.Args[0])
		right, rightOK := b.decimalsOf(call.Args[1])
		if isFloat(call.Type()) {
			return max(left, right), leftOK && rightOK
		}
		return left + right, leftOK && rightOK
	case "floor", "ceil", "sign":
		return 0, true
	case "round", "trunc":
		if cast, ok := call.Args[0].(*plan.Call); len(call.Args) == 1 || ok && cast.Func.Name == "numeric" && cast.Args[0].Type().IsInteger() {
			return 0, true
		}
		if digits, ok := call.Args[1].(*plan.Const); ok {
			return int(max(digits.Value.Int(), 0)), true
		}
		return b.decimalsOf(call.Args[0])
	}
	return 0, false
}

// decimalsOfSeconds returns those that a number of seconds gives a time.
func (b *binder) decimalsOfSeconds(e plan.Expr) int {
	if decimals, ok := b.decimalsOf(e); ok {
		return min(decimals, mysqlTimeDecimals)
	}
	return mysqlTimeDecimals
}

// decimalsOfShift takes INTERVAL n unit, which is lowered to n times one unit.
func (b *binder) decimalsOfShift(interval plan.Expr) int {
	if product, ok := interval.(*plan.Call); ok && len(product.Args) == 2 {
		if unit, ok := product.Args[1].(*plan.Const); ok && unit.Of.Is(types.Interval) && unit.Value.Duration().Micros == 1 {
			return mysqlTimeDecimals
		}
		return b.decimalsOfSeconds(product.Args[0])
	}
	return 0
}

// noteLabel gives a column of a select list the name as it was written, or else that of the column which it shows.
func (b *binder) noteLabel(c plan.Column, t target) {
	if ref, ok := t.expr.(*plan.Ref); ok && t.label == "" && strings.EqualFold(b.mysql.labels[ref.Column.ID], t.name) {
		t.label = b.mysql.labels[ref.Column.ID]
	}
	b.mysql.labels[c.ID] = t.label
}

// mysqlFields says how a statement's own result is shown. The keys of value_bounds are folded names, so a history query keeps those.
func (b *binder) mysqlFields(fields []Field, columns []column) {
	for i, c := range columns {
		if label := b.mysql.labels[c.ID]; label != "" && !b.facts.HasHistory {
			fields[i].Name = label
		}
		if e := c.Ref(); isFloat(c.Type) || isTime(e) && !c.Type.Is(types.TimeTZ) {
			fields[i].MySQLDecimals = new(b.shownDecimals(e))
		}
	}
}

// derivedQuery binds a subquery of FROM, or a CTE.
func (b *binder) derivedQuery(query *ast.Query, outer *scope) relation {
	defer func(was bool) { b.mysql.derived = was }(b.mysql.derived)
	body, plain := query.Body.(*ast.Select)
	b.mysql.derived = plain && !body.Distinct && body.From != nil && query.Limit == nil && query.History == nil
	return b.query(query, outer, queryUse{})
}

// isMerged reports whether a select list's decimals reach the query around it as they are, since MySQL stores no rows in between.
func (b *binder) isMerged(input plan.Node) bool {
	switch n := input.(type) {
	case *plan.Filter:
		return b.isMerged(n.Input)
	case *plan.Aggregate, *plan.Window:
		return false
	}
	return b.mysql.derived
}

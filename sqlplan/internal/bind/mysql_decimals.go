package bind

import (
	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// In MySQL the number of a decimal's places follows from the expression, not from the
// value. More are carried along, and they are rounded off where the value is shown.

// The limits of MySQL's decimals.
const (
	mysqlPrecision = 65
	mysqlDecimals  = 38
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

func (b *binder) decimalsOf(e plan.Expr) (decimals int, ok bool) {
	switch t := e.Type(); {
	case t.Is(types.Float8):
		return b.decimalsOfFloat(e)
	case !t.Is(types.Numeric):
		return 0, t.IsInteger()
	case t.Mod != 0:
		_, scale := t.PrecisionAndScale()
		return max(scale, 0), true
	}
	switch e := e.(type) {
	case *plan.Const:
		if e.Value.IsNull() {
			return 0, true
		}
		return e.Value.Decimal().Scale(), true
	case *plan.Ref:
		decimals, ok = b.mysql.decimals[e.Column.ID]
	case *plan.Subquery:
		return b.decimalsOf(e.Input.Columns()[0].Ref())
	case *plan.Coalesce:
		return b.mostDecimals(e.Args)
	case *plan.Case:
		return b.mostDecimals(append(mapped(e.Whens, func(when plan.When) plan.Expr { return when.Then }), e.Else))
	case *plan.Call:
		return b.decimalsOfCall(e)
	}
	return decimals, ok
}

// decimalsOfFloat knows those of a float that has been rounded.
func (b *binder) decimalsOfFloat(e plan.Expr) (decimals int, ok bool) {
	switch e := e.(type) {
	case *plan.Ref:
		decimals, ok = b.mysql.decimals[e.Column.ID]
	case *plan.Call:
		if e.Func.Name == "round" || e.Func.Name == "trunc" {
			return b.decimalsOfCall(e)
		}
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
	switch call.Func.Name {
	case "numeric", "decimal", "+", "-", "%", "abs", "sum", "min", "max", "greatest", "least", "lag", "lead", "first_value", "last_value", "nth_value":
		return b.mostDecimals(call.Args)
	case "/", "divide", "avg":
		decimals, ok := b.decimalsOf(call.Args[0])
		return decimals + builtin.MySQLExtraDecimals, ok
	case "*":
		left, leftOK := b.decimalsOf(call.Args[0])
		right, rightOK := b.decimalsOf(call.Args[1])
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

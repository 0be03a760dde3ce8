package builtin

import (
	"math"
	"math/big"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

type decimal = types.Decimal

func init() {
	numeric := types.Numeric
	DefineOperator("+", numeric, decimalBody(total(decimal.Add)), numeric, numeric).WithShape(Sum)
	DefineOperator("-", numeric, decimalBody(total(decimal.Sub)), numeric, numeric).WithShape(Difference)
	DefineOperator("*", numeric, decimalBody(total(decimal.Mul)), numeric, numeric).WithShape(Product)
	DefineOperator("/", numeric, decimalBody(decimal.Div), numeric, numeric).WithShape(Quotient).AsRounded()
	DefineOperator("%", numeric, decimalBody(decimal.Mod), numeric, numeric).WithShape(Remainder).Alias("mod")
	DefineOperator("+", numeric, firstArgument, numeric).WithShape(Rising)
	DefineOperator("-", numeric, decimalMapBody(decimal.Neg), numeric).WithShape(Falling)
	DefineOperator("@", numeric, decimalMapBody(decimal.Abs), numeric).WithShape(Magnitude).Alias("abs")
	Define("div", numeric, decimalBody(decimal.DivTrunc), numeric, numeric).WithShape(Quotient)
	Define("gcd", numeric, decimalBody(gcdDecimals), numeric, numeric)
	Define("lcm", numeric, decimalBody(lcmDecimals), numeric, numeric)
	Define("floor", numeric, decimalMapBody(decimal.Floor), numeric).WithShape(Rising)
	Define("ceil", numeric, decimalMapBody(decimal.Ceil), numeric).WithShape(Rising).Alias("ceiling")
	Define("sign", numeric, decimalMapBody(decimalSign), numeric).WithShape(Rising)
	Define("trim_scale", numeric, decimalMapBody(decimal.TrimScale), numeric)
	Define("round", numeric, roundingBody(decimal.Round), numeric, types.Int4).WithShape(Rising).WithDefaults(types.NewInt(0))
	Define("trunc", numeric, roundingBody(decimal.Trunc), numeric, types.Int4).WithShape(Rising).WithDefaults(types.NewInt(0))
	Define("scale", types.Int4, scaleBody(decimal.Scale), numeric)
	Define("min_scale", types.Int4, scaleBody(func(d decimal) int { return d.TrimScale().Scale() }), numeric)
	Define("factorial", numeric, factorial, types.Int8)

	for _, t := range integerTypes {
		DefineCast(t, numeric, Implicit, func(_ *Call, args []types.Value) (types.Value, error) {
			return types.NewObject(types.DecimalFromInt(args[0].Int())), nil
		})
		DefineCast(numeric, t, Assignment, decimalToInt)
	}
	for i, t := range floatTypes {
		DefineCast(t, numeric, Assignment, func(_ *Call, args []types.Value) (types.Value, error) {
			return types.NewObject(types.DecimalFromFloat(args[0].Float(), 32<<i)), nil
		})
		DefineCast(numeric, t, Implicit, decimalToFloat)
	}
}

func total(op func(a, b decimal) decimal) func(a, b decimal) (decimal, error) {
	return func(a, b decimal) (decimal, error) { return op(a, b), nil }
}

// DecimalResult returns d as a value, unless there was an error or a numeric cannot hold it.
func DecimalResult(d decimal, err error) (types.Value, error) {
	if err == nil {
		d, err = d.Checked()
	}
	if err != nil {
		return types.Null, err
	}
	return types.NewObject(d), nil
}

func decimalBody(op func(a, b decimal) (decimal, error)) Body {
	return func(_ *Call, args []types.Value) (types.Value, error) {
		return DecimalResult(op(args[0].Decimal(), args[1].Decimal()))
	}
}

func decimalMapBody(op func(decimal) decimal) Body {
	return func(_ *Call, args []types.Value) (types.Value, error) {
		return DecimalResult(op(args[0].Decimal()), nil)
	}
}

func roundingBody(round func(decimal, int) decimal) Body {
	return func(_ *Call, args []types.Value) (types.Value, error) {
		scale := max(-maxWholeDigits-1, min(args[1].Int(), maxFractionDigits))
		return DecimalResult(round(args[0].Decimal(), int(scale)), nil)
	}
}

func scaleBody(scale func(decimal) int) Body {
	return func(_ *Call, args []types.Value) (types.Value, error) {
		if d := args[0].Decimal(); d.IsFinite() {
			return types.NewInt(int64(scale(d))), nil
		}
		return types.Null, nil
	}
}

func decimalSign(d decimal) decimal {
	if d.IsNaN() {
		return d
	}
	return types.DecimalFromInt(int64(d.Sign()))
}

func gcdDecimals(a, b decimal) (decimal, error) {
	if !a.IsFinite() || !b.IsFinite() {
		return types.DecimalNaN(), nil
	}
	scale := max(a.Scale(), b.Scale())
	divisor := new(big.Int).GCD(nil, nil, a.Round(scale).Coefficient(), b.Round(scale).Coefficient())
	return types.DecimalFromBig(divisor, scale), nil
}

func lcmDecimals(a, b decimal) (decimal, error) {
	divisor, err := gcdDecimals(a, b)
	if err != nil || divisor.IsZero() || divisor.IsNaN() {
		return divisor, err
	}
	return a.Mul(b).Abs().DivAt(divisor, divisor.Scale())
}

func factorial(_ *Call, args []types.Value) (types.Value, error) {
	const largestThatFits = 32177
	switch n := args[0].Int(); {
	case n < 0:
		return types.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "factorial of a negative number is undefined")
	case n > largestThatFits:
		return types.Null, numericOverflow()
	default:
		return DecimalResult(types.DecimalFromBig(new(big.Int).MulRange(1, n), 0), nil)
	}
}

func decimalToInt(c *Call, args []types.Value) (types.Value, error) {
	d := args[0].Decimal()
	switch {
	case d.IsNaN():
		return types.Null, sqlerr.New(sqlerr.FeatureNotSupported, "cannot convert NaN to %s", c.ResultType)
	case d.IsInf():
		return types.Null, sqlerr.New(sqlerr.FeatureNotSupported, "cannot convert infinity to %s", c.ResultType)
	}
	n, ok := d.Int64()
	return CheckedInt(c.ResultType, n, ok)
}

func decimalToFloat(c *Call, args []types.Value) (types.Value, error) {
	d := args[0].Decimal()
	if x := d.Float64(); c.ResultType.Is(types.Float8) && x != 0 && !math.IsInf(x, 0) {
		return types.NewFloat(x), nil
	}
	// Reading the digits rounds only once, and refuses what is out of range.
	return types.Parse(c.ResultType, d.String(), nil)
}

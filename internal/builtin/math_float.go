package builtin

import (
	"math"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	float8 := types.Float8
	for _, f := range []struct {
		name string
		of   func(float64) float64
	}{
		{"round", math.RoundToEven}, {"trunc", math.Trunc}, {"floor", math.Floor}, {"ceil", math.Ceil}, {"ceiling", math.Ceil},
		{"sign", floatSign}, {"sinh", math.Sinh}, {"tanh", math.Tanh}, {"asinh", math.Asinh},
	} {
		Define(f.name, float8, totalFloatBody(f.of), float8).WithShape(Rising).WithKernel(totalFloatKernel(f.of))
	}
	Define("cosh", float8, totalFloatBody(math.Cosh), float8).WithKernel(totalFloatKernel(math.Cosh))
	Define("pi", float8, func(*Call, []types.Value) (types.Value, error) { return types.NewFloat(math.Pi), nil })
	DefineOperator("|/", float8, floatSqrt, float8).WithShape(RisingFromZero).Alias("sqrt")
	DefineOperator("||/", float8, totalFloatBody(math.Cbrt), float8).WithShape(Rising).Alias("cbrt")
	DefineOperator("^", float8, floatPower, float8, float8).WithShape(Power).Alias("power", "pow")
	Define("exp", float8, floatExp, float8).WithShape(Rising)
	Define("ln", float8, logBody(twofoldOne), float8).WithShape(RisingFromZero)
	Define("log", float8, logBody(twofoldLn10), float8).WithShape(RisingFromZero).Alias("log10")
	Define("acosh", float8, within(1, math.Inf(1), math.Acosh), float8)
	Define("atanh", float8, within(-1, 1, math.Atanh), float8)
	Define("degrees", float8, func(c *Call, args []types.Value) (types.Value, error) {
		return divideFloats(c, []types.Value{args[0], types.NewFloat(math.Pi / 180)})
	}, float8).WithShape(Rising)
	Define("radians", float8, func(c *Call, args []types.Value) (types.Value, error) {
		return multiplyFloats(c, []types.Value{args[0], types.NewFloat(math.Pi / 180)})
	}, float8).WithShape(Rising)
	defineTrigonometry("", sinCosOfRadians, twofoldOne)
	defineTrigonometry("d", sinCosOfDegrees, twofold{high: 90}.over(twofoldHalfPi))
}

func defineTrigonometry(suffix string, sinCos func(float64) (sin, cos twofold), perRadian twofold) {
	float8 := types.Float8
	ratio := func(name string, shape Shape, pick func(sin, cos twofold) float64) {
		Define(name+suffix, float8, within(-math.MaxFloat64, math.MaxFloat64, func(x float64) float64 {
			if result := pick(sinCos(x)); result != 0 || suffix == "" {
				return result
			}
			return 0
		}), float8).WithShape(shape)
	}
	quotient := func(a, b twofold) float64 {
		if rough := a.high / b.high; rough == 0 || !isFinite(rough) {
			return rough
		}
		return a.over(b).high
	}
	ratio("sin", Wave, func(sin, _ twofold) float64 { return sin.high })
	ratio("cos", Wave, func(_, cos twofold) float64 { return cos.high })
	ratio("tan", NoShape, quotient)
	ratio("cot", NoShape, func(sin, cos twofold) float64 { return quotient(cos, sin) })

	angle := func(y, x twofold) float64 {
		radians := angleOf(y, x)
		return math.Copysign(radians.times(perRadian).high, radians.high)
	}
	Define("asin"+suffix, float8, within(-1, 1, func(x float64) float64 { return angle(twofold{high: x}, otherLeg(x)) }), float8)
	Define("acos"+suffix, float8, within(-1, 1, func(x float64) float64 { return angle(otherLeg(x), twofold{high: x}) }), float8)
	Define("atan"+suffix, float8, totalFloatBody(func(x float64) float64 { return angle(twofold{high: x}, twofoldOne) }), float8).WithShape(Rising)
	Define("atan2"+suffix, float8, func(_ *Call, args []types.Value) (types.Value, error) {
		return types.NewFloat(angle(twofold{high: args[0].Float()}, twofold{high: args[1].Float()})), nil
	}, float8, float8)
}

func within(low, high float64, f func(float64) float64) Body {
	return func(_ *Call, args []types.Value) (types.Value, error) {
		x := args[0].Float()
		if x < low || x > high {
			return types.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "input is out of range")
		}
		return types.NewFloat(f(x)), nil
	}
}

func floatSign(x float64) float64 {
	switch {
	case x > 0:
		return 1
	case x < 0:
		return -1
	}
	return 0
}

func negativeRoot() error {
	return sqlerr.New(sqlerr.InvalidArgumentForPowerFunction, "cannot take square root of a negative number")
}

func floatSqrt(_ *Call, args []types.Value) (types.Value, error) {
	if args[0].Float() < 0 {
		return types.Null, negativeRoot()
	}
	return types.NewFloat(math.Sqrt(args[0].Float())), nil
}

func floatExp(_ *Call, args []types.Value) (types.Value, error) {
	x := args[0].Float()
	return CheckedFloat(types.Float8, preciseExp(x), isInf(x), isInf(x))
}

func checkLogarithm(sign int) error {
	switch sign {
	case 0:
		return sqlerr.New(sqlerr.InvalidArgumentForLogarithm, "cannot take logarithm of zero")
	case -1:
		return sqlerr.New(sqlerr.InvalidArgumentForLogarithm, "cannot take logarithm of a negative number")
	}
	return nil
}

func logBody(lnBase twofold) Body {
	return func(_ *Call, args []types.Value) (types.Value, error) {
		x := args[0].Float()
		if err := checkLogarithm(types.CompareFloats(x, 0)); err != nil {
			return types.Null, err
		}
		return types.NewFloat(preciseLog(x, lnBase)), nil
	}
}

func checkPower(baseSign, exponentSign int, wholeExponent bool) error {
	switch {
	case baseSign == 0 && exponentSign < 0:
		return sqlerr.New(sqlerr.InvalidArgumentForPowerFunction, "zero raised to a negative power is undefined")
	case baseSign < 0 && !wholeExponent:
		return sqlerr.New(sqlerr.InvalidArgumentForPowerFunction, "a negative number raised to a non-integer power yields a complex result")
	}
	return nil
}

func floatPower(_ *Call, args []types.Value) (types.Value, error) {
	x, y := args[0].Float(), args[1].Float()
	if err := checkPower(types.CompareFloats(x, 0), types.CompareFloats(y, 0), y == math.Floor(y) || math.IsNaN(y)); err != nil {
		return types.Null, err
	}
	infinite := isInf(x) || isInf(y)
	return CheckedFloat(types.Float8, precisePow(x, y), infinite, infinite || x == 0)
}

package builtin

import (
	"math"
	"math/big"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// These functions print about 16 significant digits, and no fewer decimals than their
// arguments have. The estimates that choose the scale are PostgreSQL's, so that the same digits appear.
const (
	significantDigits = 16
	maxResultScale    = 1000
	// maxExponent is the greatest power of e that PostgreSQL computes.
	maxExponent = 6000
	// A numeric holds this many digits before the point, and after it.
	maxWholeDigits    = 131072
	maxFractionDigits = 16383
)

var decimalOne = types.DecimalFromInt(1)

func init() {
	numeric := types.Numeric
	unary := func(op func(decimal) (decimal, error)) Body {
		return func(_ *Call, args []types.Value) (types.Value, error) { return DecimalResult(op(args[0].Decimal())) }
	}
	Define("sqrt", numeric, unary(decimalSqrt), numeric).WithShape(RisingFromZero).AsRounded()
	Define("exp", numeric, unary(decimalExp), numeric).WithShape(Rising).AsRounded()
	Define("ln", numeric, unary(decimalLn), numeric).WithShape(RisingFromZero).AsRounded()
	Define("log", numeric, func(c *Call, args []types.Value) (types.Value, error) {
		return DecimalResult(decimalLog(c.Env, args[0].Decimal(), args[1].Decimal()))
	}, numeric, numeric)
	Define("log", numeric, unary(func(x decimal) (decimal, error) { return decimalLog(nil, types.DecimalFromInt(10), x) }), numeric).WithShape(RisingFromZero).AsRounded().Alias("log10")
	DefineOperator("^", numeric, decimalBody(decimalPower), numeric, numeric).WithShape(Power).AsRounded().Alias("power", "pow")
}

func numericOverflow() error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "value overflows numeric format")
}

// resultScale takes the power of ten of the result's first digit.
func resultScale(magnitude int, args ...decimal) int {
	scale := max(significantDigits-magnitude, 0)
	for _, d := range args {
		scale = max(scale, d.Scale())
	}
	return min(scale, maxResultScale)
}

// magnitudeOf returns the power of ten of d's first digit, or 0 for zero.
func magnitudeOf(d decimal) int {
	if d.IsZero() {
		return 0
	}
	return len(d.Abs().Coefficient().Text(10)) - 1 - d.Scale()
}

func decimalSqrt(x decimal) (decimal, error) {
	switch {
	case x.Sign() < 0:
		return x, negativeRoot()
	case !x.IsFinite():
		return x, nil
	}
	// PostgreSQL sees the magnitude in steps of four digits.
	return SqrtAt(x, resultScale(2*(magnitudeOf(x)>>2)+1, x)), nil
}

// SqrtAt returns the square root of x, rounded to a scale.
func SqrtAt(x decimal, scale int) decimal {
	root := new(big.Int).Sqrt(x.Trunc(2 * (scale + 1)).Coefficient())
	return types.DecimalFromBig(root, scale+1).Round(scale)
}

func decimalExp(x decimal) (decimal, error) {
	switch rough := x.Float64(); {
	case x.IsInf() && x.Sign() < 0:
		return decimal{}, nil
	case !x.IsFinite():
		return x, nil
	case rough >= maxExponent:
		return x, numericOverflow()
	case rough <= -maxExponent:
		return types.NewDecimal(0, maxResultScale), nil
	default:
		magnitude := int(rough * math.Log10E)
		scale := resultScale(magnitude, x)
		return roundBig(bigExp(bigOf(x, bitsFor(scale+max(magnitude, 0)))), scale), nil
	}
}

// lnMagnitude estimates the power of ten of ln(x)'s first digit.
func lnMagnitude(x decimal) int {
	if distance := x.Sub(decimalOne); distance.Abs().Cmp(types.NewDecimal(1, 1)) <= 0 {
		return magnitudeOf(distance)
	}
	return int(math.Log10(math.Abs(roughLn(x))))
}

func roughLn(x decimal) float64 {
	if distance := x.Sub(decimalOne).Float64(); math.Abs(distance) < 0.5 {
		return math.Log1p(distance)
	}
	mantissa := new(big.Float)
	exponent := bigOf(x, 64).MantExp(mantissa)
	rough, _ := mantissa.Float64()
	return math.Log(rough) + float64(exponent)*math.Ln2
}

func decimalLn(x decimal) (decimal, error) {
	if x.IsNaN() {
		return x, nil
	}
	if err := checkLogarithm(x.Sign()); err != nil || x.IsInf() {
		return x, err
	}
	scale := resultScale(lnMagnitude(x), x)
	return roundBig(bigLn(nil, bigOf(x, bitsFor(scale))), scale), nil
}

func decimalLog(env *Env, base, x decimal) (decimal, error) {
	if base.IsNaN() || x.IsNaN() {
		return types.DecimalNaN(), nil
	}
	switch err := checkLogarithm(min(base.Sign(), x.Sign())); {
	case err != nil:
		return x, err
	case base.IsInf() && x.IsInf():
		return types.DecimalNaN(), nil
	case base.IsInf():
		return decimal{}, nil
	case x.IsInf():
		return x, nil
	}
	scale := resultScale(lnMagnitude(x)-lnMagnitude(base), base, x)
	precision := bitsFor(scale + 2*max(-lnMagnitude(base), 0))
	quotient, divisor := bigLn(env, bigOf(x, precision)), bigLn(env, bigOf(base, precision))
	if err := env.Err(); err != nil {
		return x, err
	}
	if divisor.Sign() == 0 {
		return x, divisionByZero()
	}
	return roundBig(quotient.Quo(quotient, divisor), scale), nil
}

func decimalPower(base, exponent decimal) (decimal, error) {
	whole := exponent.Cmp(exponent.Floor()) == 0
	if !base.IsNaN() && !exponent.IsNaN() {
		if err := checkPower(base.Sign(), exponent.Sign(), whole); err != nil {
			return base, err
		}
	}
	if !base.IsFinite() || !exponent.IsFinite() {
		return types.DecimalFromFloat(math.Pow(base.Float64(), exponent.Float64())+0, 64), nil
	}
	n, fits := exponent.Int64()
	small := whole && fits && n == int64(int32(n))
	scale := resultScale(0, base)
	if base.IsZero() && !exponent.IsZero() {
		return types.NewDecimal(0, scale), nil
	}
	magnitude := 0.0
	if !exponent.IsZero() && base.Abs().Cmp(decimalOne) != 0 {
		magnitude = roughLn(base.Abs()) * exponent.Float64() * math.Log10E
	}
	limit := float64(maxWholeDigits)
	if !small {
		limit = maxExponent * math.Log10E
		scale = resultScale(int(max(-limit, min(powerMagnitude(base.Abs(), exponent), limit))), base, exponent)
	}
	switch {
	case !(magnitude < limit):
		return base, numericOverflow()
	case magnitude < float64(-scale-1):
		return types.NewDecimal(0, scale), nil
	case small && max(n, -n)*int64(base.Coefficient().BitLen()+base.Scale()) < 1<<20:
		return exactPower(base, n, scale)
	}
	precision := bitsFor(scale + int(max(magnitude, 0)) + max(magnitudeOf(exponent), 0))
	var result *big.Float
	if small {
		result = bigPower(bigOf(base.Abs(), precision), n)
	} else {
		logarithm := bigLn(nil, bigOf(base.Abs(), precision))
		result = bigExp(logarithm.Mul(logarithm, bigOf(exponent, precision)))
	}
	if base.Sign() < 0 && exponent.Floor().Coefficient().Bit(0) == 1 {
		result.Neg(result)
	}
	return roundBig(result, scale), nil
}

// powerMagnitude works to eight digits, as PostgreSQL does: it decides the scale of 100 ^ 0.5.
func powerMagnitude(base, exponent decimal) float64 {
	if base.IsZero() {
		return 0
	}
	scale := max(8-lnMagnitude(base), 0)
	return types.DecimalFromFloat(roughLn(base), 64).Round(scale).Mul(exponent).Round(scale).Float64() * math.Log10E
}

func exactPower(base decimal, n int64, scale int) (decimal, error) {
	times := max(n, -n)
	power := types.DecimalFromBig(new(big.Int).Exp(base.Coefficient(), big.NewInt(times), nil), base.Scale()*int(times))
	if n < 0 {
		return decimalOne.DivAt(power, scale)
	}
	return power.Round(scale), nil
}

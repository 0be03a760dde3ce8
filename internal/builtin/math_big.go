package builtin

import (
	"math/big"

	"lacuna/internal/types"
)

// bitsFor returns a precision for that many decimal digits, with room for what reductions lose.
func bitsFor(digits int) uint { return uint(digits)*10/3 + 160 }

func tenTo(n int) *big.Float {
	return new(big.Float).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil))
}

func bigOf(d decimal, precision uint) *big.Float {
	return new(big.Float).SetPrec(precision).Quo(new(big.Float).SetInt(d.Coefficient()), tenTo(d.Scale()))
}

func roundBig(x *big.Float, scale int) decimal {
	digits, _ := x.Mul(x, tenTo(scale+1)).Int(nil)
	return types.DecimalFromBig(digits, scale+1).Round(scale)
}

func negligible(term, sum *big.Float) bool {
	return term.Sign() == 0 || term.MantExp(nil) < sum.MantExp(nil)-int(sum.Prec())
}

// bigExp halves x until its series is short, and squares the sum as often.
func bigExp(x *big.Float) *big.Float {
	halvings := max(x.MantExp(nil)+16, 0)
	small := new(big.Float).SetMantExp(x, -halvings)
	sum := new(big.Float).SetPrec(x.Prec()).SetInt64(1)
	term := new(big.Float).Copy(sum)
	for n := 1.0; !negligible(term, sum); n++ {
		sum.Add(sum, term.Quo(term.Mul(term, small), big.NewFloat(n)))
	}
	for range halvings {
		sum.Mul(sum, sum)
	}
	return sum
}

// bigLn takes square roots until x is near 1, where ln(x) = 2 atanh((x-1)/(x+1)) is a short series.
// It gives up, with any answer, once the statement of env is cancelled.
func bigLn(env *Env, x *big.Float) *big.Float {
	one, doublings := big.NewFloat(1), 1
	z := new(big.Float).Sub(x, one)
	for ; z.Sign() != 0 && z.MantExp(nil) > -6 && env.Err() == nil; doublings++ {
		z.Sub(x.Sqrt(x), one)
	}
	z.Quo(z, x.Add(x, one))
	square, sum, term := new(big.Float).Mul(z, z), new(big.Float).Copy(z), new(big.Float).Copy(z)
	for n := 3.0; !negligible(term, sum) && env.Err() == nil; n += 2 {
		sum.Add(sum, term.Quo(z.Mul(z, square), big.NewFloat(n)))
	}
	return sum.SetMantExp(sum, doublings)
}

func bigPower(x *big.Float, n int64) *big.Float {
	result := new(big.Float).SetPrec(x.Prec()).SetInt64(1)
	if n < 0 {
		x.Quo(result, x)
	}
	for n = max(n, -n); n > 0; n >>= 1 {
		if n&1 == 1 {
			result.Mul(result, x)
		}
		x.Mul(x, x)
	}
	return result
}

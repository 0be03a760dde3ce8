package builtin

import "math"

// Go's math package can be a few units off in the last place: its log10(1000) is
// 2.9999999999999996. PostgreSQL's users see the C library's results, which are nearly always
// the nearest float. So we work in twice the precision and round once.

// twofold is the number high + low, where low is below high's last place.
type twofold struct{ high, low float64 }

var (
	twofoldOne    = twofold{high: 1}
	twofoldLn2    = twofold{0.6931471805599453, 2.3190468138462996e-17}
	twofoldLn10   = twofold{2.302585092994046, -2.1707562233822494e-16}
	twofoldHalfPi = twofold{1.5707963267948966, 6.123233995736766e-17}
)

func exactSum(a, b float64) twofold {
	sum := a + b
	shared := sum - a
	return twofold{sum, (a - (sum - shared)) + (b - shared)}
}

func (a twofold) neg() twofold { return twofold{-a.high, -a.low} }

func (a twofold) plus(b twofold) twofold {
	sum := exactSum(a.high, b.high)
	return exactSum(sum.high, sum.low+a.low+b.low)
}

func (a twofold) times(b twofold) twofold {
	product := float64(a.high * b.high)
	return exactSum(product, math.FMA(a.high, b.high, -product)+a.high*b.low+a.low*b.high)
}

func (a twofold) over(b twofold) twofold {
	quotient := a.high / b.high
	return exactSum(quotient, a.plus(b.times(twofold{high: -quotient})).high/b.high)
}

// inverseFactorials[n] is 1/n!.
var inverseFactorials = func() (table [24]twofold) {
	table[0] = twofoldOne
	for n := 1; n < len(table); n++ {
		table[n] = table[n-1].over(twofold{high: float64(n)})
	}
	return table
}()

// taylor sums x^i / (first + i*step)! for i below terms.
func taylor(x twofold, first, step, terms int) (sum twofold) {
	for i := terms - 1; i >= 0; i-- {
		sum = sum.times(x).plus(inverseFactorials[first+i*step])
	}
	return sum
}

// expParts returns e^x as (1 + fraction) * 2^exponent, for x below 1000 in magnitude.
func expParts(x twofold) (fraction twofold, exponent int) {
	k := math.Round(x.high / math.Ln2)
	rest := x.plus(twofoldLn2.times(twofold{high: -k}))
	return taylor(rest, 1, 1, 17).times(rest), int(k)
}

func expOfTwofold(x twofold) float64 {
	if !(math.Abs(x.high) < 1000) {
		return math.Exp(x.high)
	}
	fraction, exponent := expParts(x)
	return math.Ldexp(fraction.plus(twofoldOne).high, exponent)
}

// lnTwofold takes a finite, positive x. It mends Go's answer y with ln(x) = y + ln(x / e^y).
func lnTwofold(x float64) twofold {
	mantissa, exponent := math.Frexp(x)
	if mantissa < math.Sqrt2/2 {
		mantissa, exponent = 2*mantissa, exponent-1
	}
	y := math.Log(mantissa)
	fraction, k := expParts(twofold{high: -y})
	scaled := math.Ldexp(mantissa, k)
	correction := fraction.times(twofold{high: scaled}).plus(exactSum(scaled, -1))
	return correction.plus(twofold{high: y}).plus(twofoldLn2.times(twofold{high: float64(exponent)}))
}

func preciseExp(x float64) float64 { return expOfTwofold(twofold{high: x}) }

func preciseLog(x float64, lnBase twofold) float64 {
	if !isFinite(x) {
		return x
	}
	return lnTwofold(x).over(lnBase).high
}

func precisePow(x, y float64) float64 {
	if y == 2 {
		return x * x
	}
	rough := math.Pow(x, y)
	if rough == 0 || !isFinite(rough) || !isFinite(x) || !isFinite(y) || y == 0 {
		return rough
	}
	return math.Copysign(expOfTwofold(lnTwofold(math.Abs(x)).times(twofold{high: y})), rough)
}

// sinCosOfQuarters returns the sine and cosine of rest plus a whole number of right angles.
func sinCosOfQuarters(rest twofold, quarters float64) (sin, cos twofold) {
	square := rest.times(rest).neg()
	sin, cos = taylor(square, 1, 2, 11).times(rest), taylor(square, 0, 2, 11)
	for range int64(quarters) & 3 {
		sin, cos = cos, sin.neg()
	}
	return sin, cos
}

func sinCosOfRadians(x float64) (sin, cos twofold) {
	const halfPiThirdPart = -1.4973849048591698e-33
	if x == 0 || !(math.Abs(x) < 1<<30) {
		return twofold{high: math.Sin(x)}, twofold{high: math.Cos(x)}
	}
	quarters := math.Round(x / twofoldHalfPi.high)
	rest := twofold{high: x}
	for _, part := range [...]float64{twofoldHalfPi.high, twofoldHalfPi.low, halfPiThirdPart} {
		rest = rest.plus(twofold{high: part}.times(twofold{high: -quarters}))
	}
	return sinCosOfQuarters(rest, quarters)
}

func sinCosOfDegrees(x float64) (sin, cos twofold) {
	x = math.Mod(x, 360)
	quarters := math.Round(x / 90)
	sin, cos = sinCosOfQuarters(twofold{high: x - 90*quarters}.times(twofoldHalfPi).over(twofold{high: 90}), quarters)
	return sin.plus(twofold{}), cos.plus(twofold{}) // adding zero turns -0 into 0
}

// angleOf is atan2, mended by turning the point back by Go's answer and measuring what is left.
func angleOf(y, x twofold) twofold {
	rough := math.Atan2(y.high, x.high)
	sin, cos := sinCosOfRadians(rough)
	correction := y.times(cos).plus(x.times(sin).neg()).high / (x.high*cos.high + y.high*sin.high)
	if rough == 0 || !isFinite(correction) {
		return twofold{high: rough}
	}
	return exactSum(rough, correction)
}

// otherLeg returns sqrt(1 - x*x).
func otherLeg(x float64) twofold {
	square := exactSum(1, -x).times(exactSum(1, x))
	root := math.Sqrt(square.high)
	if root == 0 {
		return twofold{}
	}
	return exactSum(root, (math.FMA(-root, root, square.high)+square.low)/(2*root))
}

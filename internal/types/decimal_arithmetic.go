package types

import (
	"math/big"

	"lacuna/internal/sqlerr"
)

// minSignificantDigits is the precision that division and the like give at least.
const minSignificantDigits = 16

func errDivisionByZero() error { return sqlerr.New(sqlerr.DivisionByZero, "division by zero") }

func errDecimalOverflow() error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "value overflows numeric format")
}

// Checked refuses a result with more digits than a numeric holds. Add, Sub and
// Mul don't check; SQL's operators call this on what they return.
func (d Decimal) Checked() (Decimal, error) {
	const bitsAlwaysAllowed = maxWholeDigits * 3
	if d.large != nil && d.large.BitLen() > bitsAlwaysAllowed && d.wholeDigits() > maxWholeDigits {
		return Decimal{}, errDecimalOverflow()
	}
	return d, nil
}

// Neg returns -d.
func (d Decimal) Neg() Decimal {
	switch {
	case d.IsInf():
		d.form = -d.form
	case d.large != nil:
		d.large = new(big.Int).Neg(d.large)
	default:
		d.small = -d.small
	}
	return d
}

// Abs returns d's magnitude.
func (d Decimal) Abs() Decimal {
	if d.Sign() < 0 {
		return d.Neg()
	}
	return d
}

// Add returns d + e.
func (d Decimal) Add(e Decimal) Decimal {
	switch {
	case d.IsNaN() || e.IsNaN() || d.IsInf() && d.form == -e.form:
		return DecimalNaN()
	case d.IsInf():
		return d
	case e.IsInf():
		return e
	}
	scale := int(max(d.scale, e.scale))
	if a, b, ok := alignSmall(d, e, scale); ok {
		if sum, ok := addChecked(a, b); ok {
			return NewDecimal(sum, scale)
		}
	}
	return DecimalFromBig(new(big.Int).Add(d.bigAt(scale), e.bigAt(scale)), scale)
}

// Sub returns d - e.
func (d Decimal) Sub(e Decimal) Decimal { return d.Add(e.Neg()) }

// Mul returns d * e.
func (d Decimal) Mul(e Decimal) Decimal {
	if !d.IsFinite() || !e.IsFinite() {
		if sign := d.Sign() * e.Sign(); sign != 0 {
			return DecimalInfinity(sign)
		}
		return DecimalNaN()
	}
	scale := int(d.scale + e.scale)
	if product, ok := multiplyChecked(d.small, e.small); ok && d.large == nil && e.large == nil && scale <= maxStoredScale {
		return NewDecimal(product, scale)
	}
	return DecimalFromBig(new(big.Int).Mul(d.Coefficient(), e.Coefficient()), scale).Round(min(scale, maxStoredScale))
}

// Div returns d / e, at the scale that PostgreSQL chooses.
func (d Decimal) Div(e Decimal) (Decimal, error) {
	if result, done, err := d.divideSpecial(e); done {
		return result, err
	}
	return d.quotient(e, d.quotientScale(e), roundHalfAway).Checked()
}

// DivAt returns d / e rounded to the given scale.
func (d Decimal) DivAt(e Decimal, scale int) (Decimal, error) {
	if result, done, err := d.divideSpecial(e); done {
		return result, err
	}
	return d.quotient(e, scale, roundHalfAway).Checked()
}

// DivTrunc returns the whole part of d / e.
func (d Decimal) DivTrunc(e Decimal) (Decimal, error) {
	if result, done, err := d.divideSpecial(e); done {
		return result, err
	}
	return d.quotient(e, 0, roundToZero).Checked()
}

// Mod returns the remainder of d / e, with d's sign.
func (d Decimal) Mod(e Decimal) (Decimal, error) {
	switch {
	case e.IsZero() && !d.IsNaN():
		return Decimal{}, errDivisionByZero()
	case !d.IsFinite() || e.IsNaN():
		return DecimalNaN(), nil
	case e.IsInf():
		return d, nil
	}
	return d.Sub(d.quotient(e, 0, roundToZero).Mul(e)), nil
}

func (d Decimal) divideSpecial(e Decimal) (result Decimal, done bool, err error) {
	switch {
	case d.IsNaN() || e.IsNaN() || d.IsInf() && e.IsInf():
		return DecimalNaN(), true, nil
	case e.IsZero():
		return Decimal{}, true, errDivisionByZero()
	case d.IsInf():
		return DecimalInfinity(d.Sign() * e.Sign()), true, nil
	}
	return Decimal{}, e.IsInf(), nil
}

// quotientScale gives at least 16 significant digits. PostgreSQL estimates the
// quotient's size in its base-10000 digits, and the estimate shows in results.
func (d Decimal) quotientScale(e Decimal) int {
	weightD, firstD := d.leadingGroup()
	weightE, firstE := e.leadingGroup()
	weight := weightD - weightE
	if firstD <= firstE {
		weight--
	}
	return min(max(minSignificantDigits-4*weight, int(d.scale), int(e.scale)), maxDisplayScale)
}

// leadingGroup returns the power of 10000 at d's first group of four digits, and that group.
func (d Decimal) leadingGroup() (weight int, group int64) {
	if d.IsZero() {
		return 0, 0
	}
	weight = int(FloorDiv(int64(d.wholeDigits()-1), 4))
	return weight, int64(magnitude(d.shift(-4 * weight).Trunc(0).small))
}

// shift returns d times 10^places.
func (d Decimal) shift(places int) Decimal {
	if places > int(d.scale) {
		d = d.Trunc(places)
	}
	d.scale -= int32(places)
	return d
}

type rounding uint8

const (
	roundHalfAway rounding = iota
	roundToZero
	roundDown
	roundUp
)

// step returns what to add to a truncated quotient that has the given sign and left a remainder.
func (mode rounding) step(sign int, atLeastHalf bool) int64 {
	if mode == roundHalfAway && atLeastHalf || mode == roundDown && sign < 0 || mode == roundUp && sign > 0 {
		return int64(sign)
	}
	return 0
}

func (mode rounding) divideSmall(a, b int64) int64 {
	quotient, rest := a/b, magnitude(a%b)
	if rest == 0 {
		return quotient
	}
	sign := 1
	if (a < 0) != (b < 0) {
		sign = -1
	}
	return quotient + mode.step(sign, 2*rest >= magnitude(b))
}

func (mode rounding) divideBig(a, b *big.Int) *big.Int {
	quotient, rest := new(big.Int).QuoRem(a, b, new(big.Int))
	if rest.Sign() == 0 {
		return quotient
	}
	atLeastHalf := rest.Lsh(rest, 1).CmpAbs(b) >= 0
	return quotient.Add(quotient, rest.SetInt64(mode.step(a.Sign()*b.Sign(), atLeastHalf)))
}

// quotient divides finite decimals; e is not zero.
func (d Decimal) quotient(e Decimal, scale int, mode rounding) Decimal {
	scaleD := max(int(d.scale), scale+int(e.scale))
	scaleE := scaleD - scale
	a, okA := d.smallAt(scaleD)
	b, okB := e.smallAt(scaleE)
	if okA && okB {
		return NewDecimal(mode.divideSmall(a, b), scale)
	}
	return DecimalFromBig(mode.divideBig(d.bigAt(scaleD), e.bigAt(scaleE)), scale)
}

func (d Decimal) rescale(scale int, mode rounding) Decimal {
	if !d.IsFinite() || scale == int(d.scale) {
		return d
	}
	return d.quotient(Decimal{small: 1}, min(max(scale, -maxWholeDigits-1), maxStoredScale), mode)
}

// Round returns d with that many digits after the point, halves away from zero.
// A negative scale rounds to tens, hundreds and so on.
func (d Decimal) Round(scale int) Decimal { return d.rescale(scale, roundHalfAway) }

// Trunc is Round towards zero.
func (d Decimal) Trunc(scale int) Decimal { return d.rescale(scale, roundToZero) }

// Floor returns the greatest integer not above d.
func (d Decimal) Floor() Decimal { return d.rescale(0, roundDown) }

// Ceil returns the least integer not below d.
func (d Decimal) Ceil() Decimal { return d.rescale(0, roundUp) }

func (d Decimal) fit(precision, scale int) (Decimal, error) {
	rounded := d.Round(scale)
	if d.IsNaN() || d.IsFinite() && (rounded.IsZero() || rounded.wholeDigits() <= precision-scale) {
		return rounded, nil
	}
	err := sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric field overflow")
	const field = "A field with precision %d, scale %d "
	switch {
	case d.IsInf():
		return d, err.WithDetail(field+"cannot hold an infinite value.", precision, scale)
	case precision == scale:
		return d, err.WithDetail(field+"must round to an absolute value less than 1.", precision, scale)
	}
	return d, err.WithDetail(field+"must round to an absolute value less than 10^%d.", precision, scale, precision-scale)
}

package types

import (
	"math/big"
	"strings"
)

// ParseDecimal reads a numeric's text.
func ParseDecimal(text string) (Decimal, error) {
	s := trimSpace(text)
	negative, unsigned := cutSign(s)
	sign := 1
	if negative {
		sign = -1
	}
	switch {
	case strings.EqualFold(s, "nan"):
		return DecimalNaN(), nil
	case strings.EqualFold(unsigned, "infinity") || strings.EqualFold(unsigned, "inf"):
		return DecimalInfinity(sign), nil
	}
	whole, rest := cutDigits(unsigned)
	fraction := ""
	if strings.HasPrefix(rest, ".") {
		fraction, rest = cutDigits(rest[1:])
	}
	exponent, ok := parseExponent(rest)
	if !ok || whole == "" && fraction == "" {
		return Decimal{}, errSyntax(Numeric, text)
	}
	scale := len(fraction) - exponent
	whole = strings.TrimLeft(whole, "0")
	if scale > maxStoredScale || len(whole)+exponent > maxWholeDigits {
		return Decimal{}, errDecimalOverflow()
	}
	if len(whole)+len(fraction) < len(powersOfTen) {
		coefficient := digitsValue(whole)*powersOfTen[len(fraction)] + digitsValue(fraction)
		return NewDecimal(int64(sign)*coefficient, scale), nil
	}
	coefficient, _ := new(big.Int).SetString(whole+fraction, 10)
	if negative {
		coefficient.Neg(coefficient)
	}
	return DecimalFromBig(coefficient, scale), nil
}

// parseExponent reads "", or the likes of "e-5". A huge exponent is cut to one that is still too large.
func parseExponent(s string) (int, bool) {
	if s == "" {
		return 0, true
	}
	if s[0] != 'e' && s[0] != 'E' {
		return 0, false
	}
	negative, unsigned := cutSign(s[1:])
	digits, rest := cutDigits(unsigned)
	exponent := 0
	for i := range len(digits) {
		exponent = min(exponent*10+int(digits[i]-'0'), 1<<27)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, digits != "" && rest == ""
}

func (d Decimal) String() string { return string(d.AppendText(nil)) }

// AppendText appends d as PostgreSQL prints it.
func (d Decimal) AppendText(dst []byte) []byte {
	switch d.form {
	case formNaN:
		return append(dst, "NaN"...)
	case formInfinity:
		return append(dst, "Infinity"...)
	case formNegativeInfinity:
		return append(dst, "-Infinity"...)
	}
	if d.Sign() < 0 {
		dst = append(dst, '-')
	}
	if d.large == nil {
		return appendScaled(dst, magnitude(d.small), int(d.scale))
	}
	digits := new(big.Int).Abs(d.large).Append(nil, 10)
	return appendWithPoint(dst, digits, len(digits)-int(d.scale))
}

// appendWithPoint appends digits with a point after that many of them, padding with zeros.
func appendWithPoint(dst, digits []byte, point int) []byte {
	switch {
	case point <= 0:
		return append(appendRepeated(append(dst, "0."...), '0', -point), digits...)
	case point >= len(digits):
		return appendRepeated(append(dst, digits...), '0', point-len(digits))
	}
	return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
}

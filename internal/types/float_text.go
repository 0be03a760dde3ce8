package types

import (
	"math"
	"math/bits"
	"slices"
)

// ShortDigits is how many decimal digits a float8 always keeps. No two decimals that short read back as the same float.
const ShortDigits = 15

// exactPowers are the powers of ten that a float8 holds exactly.
var exactPowers = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22}

// Decade returns the exponent of the greatest power of ten that is at most f, which is positive and finite.
func Decade(f float64) int {
	_, exponent := math.Frexp(f)
	// The fraction is the logarithm of 2.
	decade := (exponent - 1) * 78913 >> 18
	if f >= math.Pow10(decade+1) {
		decade++
	}
	return decade
}

// ShortDecimal returns the shortest decimal that reads back as f, if it has at most ShortDigits digits.
// Most readings are such, and this is much quicker than the general search.
func ShortDecimal(f float64) (Decimal, bool) {
	const usualScale = 2
	size := math.Abs(f)
	if size < exactPowers[ShortDigits-usualScale] {
		if d, ok := decimalAt(f, usualScale); ok {
			return d, true
		}
	}
	if size < exactPowers[ShortDigits] {
		return decimalAt(f, min(ShortDigits-1-Decade(size), len(exactPowers)-1))
	}
	return Decimal{}, false
}

// decimalAt relies on a quotient of two exact floats being rounded as the decimal would be.
func decimalAt(f float64, scale int) (Decimal, bool) {
	scaled := math.RoundToEven(f * exactPowers[scale])
	if scaled/exactPowers[scale] != f {
		return Decimal{}, false
	}
	return Decimal{small: int64(scaled), scale: int32(scale)}.TrimScale(), true
}

const digitPairs = "00010203040506070809101112131415161718192021222324252627282930313233343536373839404142434445464748495051525354555657585960616263646566676869707172737475767778798081828384858687888990919293949596979899"

// appendScaled appends n / 10^scale, with scale digits after the point.
func appendScaled(dst []byte, n uint64, scale int) []byte {
	digits := bits.Len64(n) * 1233 >> 12
	if digits < len(powersOfTen) && n >= uint64(powersOfTen[digits]) {
		digits++
	}
	start, whole := len(dst), max(digits-scale, 1)
	dst = slices.Grow(dst, whole+1+scale)[:start+whole+min(scale, 1)+scale]
	if scale > 0 {
		n, dst[start+whole] = putDigits(dst[start+whole+1:], n), '.'
	}
	putDigits(dst[start:start+whole], n)
	return dst
}

// putDigits fills text with the last digits of n, and returns the others.
func putDigits(text []byte, n uint64) uint64 {
	end := len(text)
	for ; end >= 2; end, n = end-2, n/100 {
		pair := n % 100 * 2
		text[end-1], text[end-2] = digitPairs[pair+1], digitPairs[pair]
	}
	if end == 1 {
		text[0], n = byte('0'+n%10), n/10
	}
	return n
}

// appendInteger is strconv.AppendInt in base 10, without its copy.
func appendInteger(dst []byte, n int64) []byte {
	if n < 0 {
		dst = append(dst, '-')
	}
	return appendScaled(dst, magnitude(n), 0)
}

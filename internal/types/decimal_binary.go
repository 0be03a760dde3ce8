package types

import (
	"encoding/binary"
	"math/big"
	"strings"
)

// A numeric's binary form is four 16-bit fields (count of groups, power of 10000
// at the first group, sign, scale) and then its groups of four digits.
const (
	binaryPositive         = 0
	binaryNegative         = 0x4000
	binaryNaN              = 0xc000
	binaryInfinity         = 0xd000
	binaryNegativeInfinity = 0xf000
	groupDigits            = 4
	groupBase              = 10000
)

func (d Decimal) binarySign() int {
	switch {
	case d.form == formNaN:
		return binaryNaN
	case d.form == formInfinity:
		return binaryInfinity
	case d.form == formNegativeInfinity:
		return binaryNegativeInfinity
	case d.Sign() < 0:
		return binaryNegative
	}
	return binaryPositive
}

func (d Decimal) appendBinary(dst []byte) []byte {
	var groups []int
	weight := 0
	if d.IsFinite() && !d.IsZero() {
		fractionGroups := (d.Scale() + groupDigits - 1) / groupDigits
		digits := d.Abs().bigAt(fractionGroups * groupDigits).Text(10)
		digits = "000"[:-len(digits)&(groupDigits-1)] + digits
		weight = len(digits)/groupDigits - fractionGroups - 1
		for ; strings.TrimLeft(digits, "0") != ""; digits = digits[groupDigits:] {
			groups = append(groups, int(digitsValue(digits[:groupDigits])))
		}
	}
	for _, field := range append([]int{len(groups), weight, d.binarySign(), d.Scale()}, groups...) {
		dst = binary.BigEndian.AppendUint16(dst, uint16(field))
	}
	return dst
}

func (r *byteReader) binaryDecimal() Decimal {
	count, weight, sign, scale := int(r.bigEndian(2)), int(int16(r.bigEndian(2))), r.bigEndian(2), int(r.bigEndian(2))
	digits := []byte{'0'}
	for i := 0; i < count && !r.failed; i++ {
		group := r.bigEndian(2)
		if group >= groupBase {
			r.fail()
		}
		digits = appendTwoDigits(appendTwoDigits(digits, group/100), group%100)
	}
	switch {
	case sign == binaryNaN:
		return DecimalNaN()
	case sign == binaryInfinity:
		return DecimalInfinity(1)
	case sign == binaryNegativeInfinity:
		return DecimalInfinity(-1)
	case r.failed || sign&^binaryNegative != 0 || scale > maxStoredScale:
		r.fail()
		return Decimal{}
	}
	coefficient, _ := new(big.Int).SetString(string(digits), 10)
	if sign == binaryNegative {
		coefficient.Neg(coefficient)
	}
	return DecimalFromBig(coefficient, (count-1-weight)*groupDigits).Trunc(scale)
}

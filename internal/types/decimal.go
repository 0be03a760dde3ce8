package types

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

// Decimal is a numeric: a coefficient over ten to the power of a scale, which is
// the number of digits printed after the point. The zero Decimal is 0.
//
// The coefficient is in small unless its magnitude passes math.MaxInt64; only
// then is large set, and it is never changed afterwards.
type Decimal struct {
	small int64
	large *big.Int
	scale int32
	form  decimalForm
}

// decimalForm is in sorting order.
type decimalForm int8

const (
	formNegativeInfinity decimalForm = iota - 1
	formFinite
	formInfinity
	formNaN
)

// PostgreSQL's limits on the digits of a numeric.
const (
	maxWholeDigits  = 131072
	maxStoredScale  = 16383
	maxDisplayScale = 1000
)

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// DecimalNaN returns NaN.
func DecimalNaN() Decimal { return Decimal{form: formNaN} }

// DecimalInfinity returns the infinity with the given sign.
func DecimalInfinity(sign int) Decimal {
	if sign < 0 {
		return Decimal{form: formNegativeInfinity}
	}
	return Decimal{form: formInfinity}
}

// DecimalFromInt returns n.
func DecimalFromInt(n int64) Decimal { return NewDecimal(n, 0) }

// NewDecimal returns coefficient / 10^scale.
func NewDecimal(coefficient int64, scale int) Decimal {
	if coefficient == math.MinInt64 || scale < 0 {
		return DecimalFromBig(big.NewInt(coefficient), scale)
	}
	return Decimal{small: coefficient, scale: int32(scale)}
}

// DecimalFromBig returns coefficient / 10^scale. It keeps coefficient.
func DecimalFromBig(coefficient *big.Int, scale int) Decimal {
	if scale < 0 {
		coefficient, scale = new(big.Int).Mul(coefficient, bigPowerOfTen(-scale)), 0
	}
	if coefficient.BitLen() < 64 {
		return Decimal{small: coefficient.Int64(), scale: int32(scale)}
	}
	return Decimal{large: coefficient, scale: int32(scale)}
}

// DecimalFromFloat converts a float of 32 or 64 bits as a cast does, keeping 6 or 15 digits.
func DecimalFromFloat(f float64, bitSize int) Decimal {
	digits := 15
	if bitSize == 32 {
		digits = 6
	}
	// Every float's text is a numeric's.
	d, _ := ParseDecimal(strconv.FormatFloat(f, 'g', digits, 64))
	return d
}

// Decimal returns a numeric.
func (v Value) Decimal() Decimal { return v.object.(Decimal) }

func bigPowerOfTen(n int) *big.Int {
	if n < len(powersOfTen) {
		return big.NewInt(powersOfTen[n])
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// Coefficient returns d times 10^Scale. The caller must not change it.
func (d Decimal) Coefficient() *big.Int {
	if d.large != nil {
		return d.large
	}
	return big.NewInt(d.small)
}

// SmallCoefficient is Coefficient without allocation, if d is finite and it fits.
func (d Decimal) SmallCoefficient() (int64, bool) { return d.small, d.large == nil && d.IsFinite() }

// Scale returns the number of digits after the point.
func (d Decimal) Scale() int { return int(d.scale) }

// IsNaN reports whether d is NaN.
func (d Decimal) IsNaN() bool { return d.form == formNaN }

// IsInf reports whether d is either infinity.
func (d Decimal) IsInf() bool { return d.form == formInfinity || d.form == formNegativeInfinity }

// IsFinite reports whether d is neither NaN nor an infinity.
func (d Decimal) IsFinite() bool { return d.form == formFinite }

// IsZero reports whether d is 0.
func (d Decimal) IsZero() bool { return d.IsFinite() && d.small == 0 && d.large == nil }

// Sign returns -1, 0 or 1. NaN gives 0.
func (d Decimal) Sign() int {
	switch {
	case d.IsInf():
		return int(d.form)
	case d.large != nil:
		return d.large.Sign()
	}
	return cmp.Compare(d.small, 0)
}

// Int64 rounds d to an integer, halves away from zero, and reports whether it fits.
func (d Decimal) Int64() (int64, bool) {
	whole := d.Round(0)
	if whole.large != nil {
		return whole.large.Int64(), whole.large.IsInt64()
	}
	return whole.small, d.IsFinite()
}

// Float64 returns the nearest float, which is an infinity or zero if d is out of range.
func (d Decimal) Float64() float64 {
	if small, ok := d.SmallCoefficient(); ok && magnitude(small) < 1<<53 && int(d.scale) < len(powersOfTen) {
		return float64(small) / float64(powersOfTen[d.scale])
	}
	// The only error is one of range, and then the result is the one we want.
	f, _ := strconv.ParseFloat(d.String(), 64)
	return f
}

// Cmp orders decimals, with NaN equal to itself and above all others.
func (d Decimal) Cmp(e Decimal) int {
	if !d.IsFinite() || !e.IsFinite() {
		return cmp.Compare(d.form, e.form)
	}
	scale := int(max(d.scale, e.scale))
	if a, b, ok := alignSmall(d, e, scale); ok {
		return cmp.Compare(a, b)
	}
	return d.bigAt(scale).Cmp(e.bigAt(scale))
}

// Compare implements Object.
func (d Decimal) Compare(other Object) int { return d.Cmp(other.(Decimal)) }

// AppendKey implements Object.
func (d Decimal) AppendKey(key []byte) []byte { return d.TrimScale().appendStored(key) }

func (d Decimal) appendStored(dst []byte) []byte {
	const formBits = 3
	header := uint64(d.scale)<<formBits | uint64(d.form+1)
	if d.large == nil {
		return binary.AppendVarint(binary.AppendUvarint(dst, header), d.small)
	}
	digits := d.large.Bytes()
	dst = binary.AppendUvarint(dst, header|storedLargeDecimal)
	return append(binary.AppendVarint(dst, int64(d.large.Sign()*len(digits))), digits...)
}

// TrimScale drops the zeros that end d's fraction.
func (d Decimal) TrimScale() Decimal {
	if d.large != nil {
		digits := d.large.Text(10)
		zeros := 0
		for zeros < int(d.scale) && digits[len(digits)-1-zeros] == '0' {
			zeros++
		}
		return d.Trunc(int(d.scale) - zeros)
	}
	for d.scale > 0 && d.small%10 == 0 {
		d.small /= 10
		d.scale--
	}
	return d
}

// wholeDigits counts the digits before the point: 0 for 0.5, and -1 for 0.05.
func (d Decimal) wholeDigits() int {
	if d.large != nil {
		digits := len(d.large.Text(10))
		if d.large.Sign() < 0 {
			digits--
		}
		return digits - int(d.scale)
	}
	digits := 0
	for digits < len(powersOfTen) && magnitude(d.small) >= uint64(powersOfTen[digits]) {
		digits++
	}
	return digits - int(d.scale)
}

// smallAt returns the coefficient at a scale no less than d's, if it fits.
func (d Decimal) smallAt(scale int) (int64, bool) {
	shift := scale - int(d.scale)
	if d.large != nil || shift >= len(powersOfTen) {
		return 0, false
	}
	return multiplyChecked(d.small, powersOfTen[shift])
}

func alignSmall(d, e Decimal, scale int) (a, b int64, ok bool) {
	a, okA := d.smallAt(scale)
	b, okB := e.smallAt(scale)
	return a, b, okA && okB
}

// bigAt returns the coefficient at a scale no less than d's. The caller must not change it.
func (d Decimal) bigAt(scale int) *big.Int {
	if scale == int(d.scale) {
		return d.Coefficient()
	}
	return new(big.Int).Mul(d.Coefficient(), bigPowerOfTen(scale-int(d.scale)))
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

// multiplyChecked reports whether the product's magnitude is at most math.MaxInt64.
func multiplyChecked(a, b int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, high == 0 && low <= math.MaxInt64
}

func addChecked(a, b int64) (int64, bool) {
	sum := a + b
	return sum, (sum > a) == (b > 0)
}

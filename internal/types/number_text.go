package types

import (
	"errors"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"lacuna/internal/sqlerr"
)

// parseShortInteger reads an optional sign and 1 to 18 digits, and nothing else.
func parseShortInteger(s string) (int64, bool) {
	negative, s := cutSign(s)
	if s == "" || len(s) >= len(powersOfTen) {
		return 0, false
	}
	var n int64
	for i := range len(s) {
		if !isDigit(s[i]) {
			return 0, false
		}
		n = n*10 + int64(s[i]-'0')
	}
	if negative {
		n = -n
	}
	return n, true
}

func parseInteger(t Type, text string, low, high int64) (int64, error) {
	n, ok := parseShortInteger(text)
	if !ok {
		var err error
		n, err = strconv.ParseInt(trimSpace(text), 10, 64)
		if errors.Is(err, strconv.ErrSyntax) {
			return 0, errSyntax(t, text)
		}
		ok = err == nil
	}
	if !ok || n < low || n > high {
		return 0, sqlerr.New(sqlerr.NumericValueOutOfRange, `value "%s" is out of range for type %s`, text, t)
	}
	return n, nil
}

func parseBool(text string) (int64, error) {
	s := trimSpace(text)
	abbreviates := func(word string, shortest int) bool {
		return len(s) >= shortest && len(s) <= len(word) && strings.EqualFold(s, word[:len(s)])
	}
	switch {
	case s == "1" || abbreviates("true", 1) || abbreviates("yes", 1) || abbreviates("on", 2):
		return 1, nil
	case s == "0" || abbreviates("false", 1) || abbreviates("no", 1) || abbreviates("off", 2):
		return 0, nil
	}
	return 0, errSyntax(Bool, text)
}

// parseShortFloat reads a plain decimal of at most 19 characters. Both the digits and
// the power of ten are then exact in a word, and mostly in a float, so one division rounds correctly.
func parseShortFloat(s string) (float64, bool) {
	negative, s := cutSign(s)
	if len(s) > 19 {
		return 0, false
	}
	var digits uint64
	point := -1
	for i := range len(s) {
		switch c := s[i]; {
		case isDigit(c):
			digits = digits*10 + uint64(c-'0')
		case c == '.' && point < 0:
			point = i
		default:
			return 0, false
		}
	}
	f := float64(digits)
	if point >= 0 && digits < 1<<53 {
		f /= float64(powersOfTen[len(s)-1-point])
	} else if point >= 0 {
		f = roundedQuotient(digits, uint64(powersOfTen[len(s)-1-point]))
	}
	if negative {
		f = -f
	}
	return f, s != "" && s != "."
}

// roundedQuotient returns the float nearest to n / d, where neither is 0.
func roundedQuotient(n, d uint64) float64 {
	up, down := bits.LeadingZeros64(n), bits.LeadingZeros64(d)
	quotient, rest := bits.Div64(n<<up>>1, n<<up<<63, d<<down)
	// The last bit notes whether any were lost, so that a near tie is not taken for one.
	return float64(int64(quotient>>1|min(quotient&1|rest, 1))) * math.Float64frombits(uint64(1023+down-up-62)<<52)
}

// ParseFloat reads a float4 or float8. It does not keep text.
func ParseFloat(t Type, text string) (float64, error) {
	bitSize := 32
	if t.Is(Float8) {
		if f, ok := parseShortFloat(text); ok {
			return f, nil
		}
		bitSize = 64
	}
	s := trimSpace(text)
	if _, unsigned := cutSign(s); strings.EqualFold(unsigned, "nan") {
		return math.Float64frombits(0x7ff8 << 48), nil // The NaN that C has, for the binary form.
	}
	f, err := strconv.ParseFloat(s, bitSize)
	if errors.Is(err, strconv.ErrSyntax) || strings.Contains(s, "_") {
		return 0, errSyntax(t, text)
	}
	if err != nil || f == 0 && underflows(s) {
		return 0, sqlerr.New(sqlerr.NumericValueOutOfRange, `"%s" is out of range for type %s`, s, t)
	}
	return f, nil
}

// underflows reports whether a number that was read as zero was not written as zero.
func underflows(s string) bool {
	rest := strings.TrimLeft(s, "+-0.")
	return rest != "" && isDigit(rest[0])
}

// AppendFloat appends a float of 32 or 64 bits as PostgreSQL prints it: the
// shortest text that reads back the same if extraDigits is positive.
func AppendFloat(dst []byte, f float64, bitSize, extraDigits int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	}
	digits := 15
	if bitSize == 32 {
		digits = 6
	}
	if extraDigits <= 0 {
		return strconv.AppendFloat(dst, f, 'g', max(digits+extraDigits, 1), 64)
	}
	smallestPlain := 1e-4
	if bitSize == 32 {
		smallestPlain = float64(float32(smallestPlain))
	}
	if size := math.Abs(f); size == 0 || size >= smallestPlain && size < float64(powersOfTen[digits]) {
		if bitSize == 64 && size != 0 {
			if short, ok := ShortDecimal(f); ok {
				return short.AppendText(dst)
			}
		}
		return strconv.AppendFloat(dst, f, 'f', -1, bitSize)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'e', -1, bitSize)
	for precision := 1; isHalfway(dst[start:], f, bitSize); precision++ {
		dst = strconv.AppendFloat(dst[:start], f, 'e', precision, bitSize)
	}
	return dst
}

// isHalfway reports whether text is not strictly nearer to f than to its neighbours.
// PostgreSQL never prints such digits, since they read back right only by rounding to even.
func isHalfway(text []byte, f float64, bitSize int) bool {
	mantissaBits := 53
	if bitSize == 32 {
		mantissaBits = 24
	}
	// Outside this range, the points halfway between floats have too many digits to be chosen.
	if size := math.Abs(f); size < float64(int64(1)<<mantissaBits) || size > 1e41 {
		return false
	}
	exact, _, _ := big.ParseFloat(string(text), 10, 256, big.ToNearestEven)
	rounded := new(big.Float).SetPrec(uint(mantissaBits)).Set(exact)
	return int(exact.MinPrec()) == mantissaBits+1 || rounded.Cmp(big.NewFloat(f)) != 0
}

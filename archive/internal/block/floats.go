package block

import (
	"math"
	"slices"

	"lacuna/internal/simd"
)

// Most measured floats are short decimals, so they are stored as integers over a power
// of ten. The encoder divides as the decoder will and compares bits; a value that
// does not come back the same is listed as an exception.
const (
	floatsBits = iota
	floatsDecimal
	floatsSingleDecimal // the quotient is then rounded to float4
)

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12}

func (e *Encoder) appendFloats(dst []byte, values []float64, single bool) []byte {
	e.ints = slices.Grow(e.ints[:0], len(values))[:len(values)]
	digits, ok := e.scale(values, single)
	if !ok {
		for i, value := range values {
			e.ints[i] = int64(math.Float64bits(value))
		}
		return e.appendInts(append(dst, floatsBits), e.ints)
	}
	form := byte(floatsDecimal)
	if single {
		form = floatsSingleDecimal
	}
	return e.exceptions.appendTo(e.appendInts(append(dst, form, byte(digits)), e.ints))
}

// scale fills e.ints and e.exceptions using the fewest decimal digits that serve,
// unless too many values are no short decimals.
func (e *Encoder) scale(values []float64, single bool) (digits int, ok bool) {
	e.exceptions.reset()
	var previous int64
	for i := 0; i < len(values); i++ {
		if i%8 == 0 && !single {
			if done := simd.ToDecimals(e.ints[i:], values[i:len(values)-1], powersOfTen[digits]); done > 0 {
				i += done
				previous = e.ints[i-1]
			}
		}
		if scaled, exact := toDecimal(values[i], powersOfTen[digits], single); exact {
			e.ints[i], previous = scaled, scaled
			continue
		}
		if more := digitsFor(values[i], digits+1, single); more > 0 {
			digits, i = more, -1
			e.exceptions.reset()
			continue
		}
		e.ints[i] = previous
		e.exceptions.add(i, int64(math.Float64bits(values[i])))
		if e.exceptions.count > min(4+i/3, len(values)/2) {
			return 0, false
		}
	}
	return digits, true
}

func digitsFor(value float64, least int, single bool) int {
	for digits := least; digits < len(powersOfTen); digits++ {
		if _, exact := toDecimal(value, powersOfTen[digits], single); exact {
			return digits
		}
	}
	return 0
}

func toDecimal(value, power float64, single bool) (int64, bool) {
	rounded := math.RoundToEven(value * power)
	if !(math.Abs(rounded) < 1<<53) {
		return 0, false
	}
	scaled := int64(rounded)
	back := float64(scaled) / power
	if single {
		back = float64(float32(back))
	}
	return scaled, math.Float64bits(back) == math.Float64bits(value)
}

func (d *Decoder) readFloats(in *Input, values []float64) {
	d.ints = slices.Grow(d.ints[:0], len(values))
	ints := d.ints[:len(values)]
	form := in.Count(floatsSingleDecimal)
	if form == floatsBits {
		readInts(in, ints)
		for i, word := range ints {
			values[i] = math.Float64frombits(uint64(word))
		}
		return
	}
	power := powersOfTen[in.Count(len(powersOfTen)-1)]
	readInts(in, ints)
	for i := simd.FromDecimals(values, ints, power); i < len(ints); i++ {
		values[i] = float64(ints[i]) / power
	}
	if form == floatsSingleDecimal {
		for i, value := range values {
			values[i] = float64(float32(value))
		}
	}
	index := 0
	for range in.Count(len(values)) {
		index += in.Count(len(values) - 1 - index)
		values[index] = math.Float64frombits(uint64(in.Int()))
	}
}

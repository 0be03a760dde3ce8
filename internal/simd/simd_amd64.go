package simd

import "golang.org/x/sys/cpu"

func supported() bool {
	return cpu.X86.HasAVX2 && cpu.X86.HasFMA && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT
}

// Unpack sets out to base plus each of the numbers of width bits, 1 to 56 or 64, that are packed from the
// lowest bit up. It does them all if 16 more bytes follow the last eight.
func Unpack(out []int64, packed []byte, width uint, base int64) int {
	return unpack(out, packed, width, base, &packings[width])
}

//go:noescape
func unpack(out []int64, packed []byte, width uint, base int64, p *packing) int

// packing says where eight numbers lie in the bytes that they fill. Each pair comes from one load of 16.
type packing struct {
	bytes  [8][8]byte
	shifts [8]uint64
	loads  [4]uint64
}

var packings = func() (all [65]packing) {
	for width := range uint64(len(all)) {
		p := &all[width]
		for i := range uint64(8) {
			p.loads[i/2], p.shifts[i] = i&^1*width/8, i*width%8
			for j := range uint64(8) {
				p.bytes[i][j] = byte(i*width/8 - p.loads[i/2] + j)
			}
		}
	}
	return all
}()

// Accumulate replaces each value by the sum up to it, which wraps.
//
//go:noescape
func Accumulate(values []int64) int

// FromDecimals sets out to float64(x) / power, where power is 10 to the 0 to 12.
//
//go:noescape
func FromDecimals(out []float64, xs []int64, power float64) int

// ToDecimals sets out to x * power, rounded to even, while FromDecimals would give back the bits of x.
//
//go:noescape
func ToDecimals(out []int64, xs []float64, power float64) int

// Fitting counts values that a signed integer of so many bits, fewer than 64, holds.
//
//go:noescape
func Fitting(values []int64, bits uint) int

// Bounds returns the least and the greatest of the values that it has done, if any.
//
//go:noescape
func Bounds(values []int64) (done int, low, high int64)

// AddInts stops before an overflow.
//
//go:noescape
func AddInts(out, xs, ys []int64) int

// SubtractInts stops before an overflow.
//
//go:noescape
func SubtractInts(out, xs, ys []int64) int

// DivideInts stops before a divisor of 0, or a number of more than 51 bits.
//
//go:noescape
func DivideInts(out, xs, ys []int64) int

// RemainderInts stops where DivideInts does.
//
//go:noescape
func RemainderInts(out, xs, ys []int64) int

// AddFloats stops before a result that is not finite.
//
//go:noescape
func AddFloats(out, xs, ys []float64) int

// SubtractFloats stops before a result that is not finite.
//
//go:noescape
func SubtractFloats(out, xs, ys []float64) int

// MultiplyFloats stops before a result that is not finite, or is 0 though neither operand is.
//
//go:noescape
func MultiplyFloats(out, xs, ys []float64) int

// DivideFloats stops where MultiplyFloats does.
//
//go:noescape
func DivideFloats(out, xs, ys []float64) int

// MatchInts lists the positions of the values that compare with bound in one of the accepted ways.
//
//go:noescape
func MatchInts(out []int32, xs []int64, bound int64, accept Orders) (done, hits int)

// MatchFloats is MatchInts for a bound that is not NaN.
//
//go:noescape
func MatchFloats(out []int32, xs []float64, bound float64, accept Orders) (done, hits int)

// MatchBytes lists the positions of the bytes that are a or b, while there is room for 32 more.
//
//go:noescape
func MatchBytes(positions []int32, text string, a, b byte) (done, hits int)

// setBits lists the bits that are set in each number below 16.
var setBits = [16][4]int32{ //nolint:unused // the assembly reads it
	{}, {0}, {1}, {0, 1}, {2}, {0, 2}, {1, 2}, {0, 1, 2},
	{3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3},
}

package simd

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

// The values at which the functions must stop, or could round wrongly.
var (
	edgeInts = []int64{0, 1, -1, 7, math.MaxInt16, math.MinInt16, 1 << 15, math.MaxInt32, math.MinInt32, 1 << 31, math.MinInt32 - 1,
		1<<51 - 1, 1 << 51, -1 << 51, -1<<51 - 1, 1<<53 + 1, math.MaxInt64, math.MinInt64}
	edgeFloats = []float64{0, math.Copysign(0, -1), 1, -1, 0.5, 2.5, 1e-200, 1e200, math.SmallestNonzeroFloat64, math.MaxFloat64, -math.MaxFloat64,
		1 << 51, -1 << 51, 1<<51 - 0.25, math.Inf(1), math.Inf(-1), math.NaN()}
)

type trial struct {
	*testing.T
	*rand.Rand
	size int
	// tame is whether no value is an edge, so that a function has no reason to stop.
	tame bool
}

func trials(t *testing.T, run func(trial)) {
	if !Enabled {
		t.Skip("the processor lacks the instructions")
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 4000 {
		run(trial{t, random, random.IntN(100), i%2 == 0})
	}
}

func column[T any](t trial, edges []T, usual func() T) []T {
	values := make([]T, t.size)
	for i := range values {
		if values[i] = usual(); !t.tame && t.IntN(10) == 0 {
			values[i] = edges[t.IntN(len(edges))]
		}
	}
	return values
}

// ints has at most so many bits and a sign, and is odd if it is tame.
func (t trial) ints(bits int) []int64 {
	return column(t, edgeInts, func() int64 { return int64(t.Uint64())>>(63-t.IntN(bits+1)) | 1 })
}

func (t trial) floats() []float64 { return column(t, edgeFloats, t.NormFloat64) }

// check holds a function to a loop: want gives an element, and whether the function may do it.
func check[T int64 | float64](t trial, name string, run func(out []T) int, want func(i int) (T, bool)) {
	t.Helper()
	const untouched = 12345
	out := slices.Repeat([]T{untouched}, t.size+8)
	done := run(out[:t.size])
	if done > t.size || t.tame && done < t.size&^3 {
		t.Fatalf("%s did %d of %d", name, done, t.size)
	}
	for i, got := range out {
		expected, ok := T(untouched), true
		if i < done {
			expected, ok = want(i)
		}
		if !ok || got != expected || math.Signbit(float64(got)) != math.Signbit(float64(expected)) {
			t.Fatalf("%s, element %d of %d done: got %v, want %v, %t", name, i, done, got, expected, ok)
		}
	}
}

func TestUnpack(t *testing.T) {
	trials(t, func(t trial) {
		width, base := 1+t.IntN(57), int64(t.Uint64())
		if width == 57 {
			width = 64
		}
		packed := make([]byte, (t.size*width+7)/8)
		if t.tame {
			packed = make([]byte, (t.size+7)/8*width+16)
		}
		for i := range packed {
			packed[i] = byte(t.Uint32())
		}
		check(t, "Unpack", func(out []int64) int { return Unpack(out, packed, uint(width), base) }, func(i int) (n int64, ok bool) {
			for bit := range width {
				n |= int64(packed[(i*width+bit)/8]>>((i*width+bit)%8)&1) << bit
			}
			return base + n, true
		})
	})
}

func TestIntegers(t *testing.T) {
	trials(t, func(t trial) {
		xs, ys := t.ints(51), t.ints(51)
		if t.IntN(2) == 0 && t.size > 0 {
			ys = slices.Repeat(ys[:1], t.size)
		}
		for i, y := range ys { // Quotients that are whole, or all but, are the ones that rounding could spoil.
			if y != 0 && t.IntN(2) == 0 && (xs[i] > 1-1<<51 && xs[i] < 1<<51-1) {
				xs[i] = xs[i]/y*y + t.Int64N(3) - 1
			}
		}
		for name, c := range map[string]struct {
			run   func(out, xs, ys []int64) int
			exact func(z, x, y *big.Int) *big.Int
		}{
			"AddInts": {AddInts, (*big.Int).Add}, "SubtractInts": {SubtractInts, (*big.Int).Sub},
			"DivideInts": {DivideInts, (*big.Int).Quo}, "RemainderInts": {RemainderInts, (*big.Int).Rem},
		} {
			check(t, name, func(out []int64) int { return c.run(out, xs, ys) }, func(i int) (int64, bool) {
				z := c.exact(new(big.Int), big.NewInt(xs[i]), big.NewInt(ys[i]))
				return z.Int64(), z.IsInt64()
			})
		}
		sums, sum := slices.Clone(xs), int64(0)
		check(t, "Accumulate", func(out []int64) int { return copy(out, sums[:Accumulate(sums)]) }, func(i int) (int64, bool) {
			sum += xs[i]
			return sum, true
		})
		if done, low, high := Bounds(xs); done != t.size&^15 || done > 0 && (low != slices.Min(xs[:done]) || high != slices.Max(xs[:done])) {
			t.Fatalf("Bounds(%v) = %d, %d, %d", xs, done, low, high)
		}
		for _, bits := range []int{16, 32} {
			values := t.ints(bits - 1)
			fit := slices.IndexFunc(append(values, 1<<40), func(n int64) bool { return n<<(64-bits)>>(64-bits) != n })
			if got := Fitting(values, uint(bits)); got != fit&^7 {
				t.Fatalf("Fitting(%v, %d) = %d", values, bits, got)
			}
		}
	})
}

func TestFloats(t *testing.T) {
	trials(t, func(t trial) {
		xs, ys := t.floats(), t.floats()
		for name, c := range map[string]struct {
			run        func(out, xs, ys []float64) int
			op         func(x, y float64) float64
			underflows bool
		}{
			"AddFloats":      {AddFloats, func(x, y float64) float64 { return x + y }, false},
			"SubtractFloats": {SubtractFloats, func(x, y float64) float64 { return x - y }, false},
			"MultiplyFloats": {MultiplyFloats, func(x, y float64) float64 { return x * y }, true},
			"DivideFloats":   {DivideFloats, func(x, y float64) float64 { return x / y }, true},
		} {
			check(t, name, func(out []float64) int { return c.run(out, xs, ys) }, func(i int) (float64, bool) {
				z := c.op(xs[i], ys[i])
				return z, math.Abs(z) <= math.MaxFloat64 && (!c.underflows || z != 0 || xs[i] == 0 || ys[i] == 0)
			})
		}
	})
}

func TestDecimals(t *testing.T) {
	trials(t, func(t trial) {
		power, ints := math.Pow10(t.IntN(13)), t.ints(51)
		check(t, "FromDecimals", func(out []float64) int { return FromDecimals(out, ints, power) }, func(i int) (float64, bool) {
			return float64(ints[i]) / power, true
		})
		floats := column(t, edgeFloats, func() float64 { return float64(int64(t.Uint64())>>(14+t.IntN(50))) / power })
		check(t, "ToDecimals", func(out []int64) int { return ToDecimals(out, floats, power) }, func(i int) (int64, bool) {
			n := int64(math.RoundToEven(floats[i] * power))
			return n, math.Float64bits(float64(n)/power) == math.Float64bits(floats[i])
		})
	})
}

func checkMatches[T int64 | float64](t trial, values []T, match func([]int32, []T, T, Orders) (int, int)) {
	t.Helper()
	if t.size == 0 {
		return
	}
	bound, accept, got := values[t.IntN(t.size)], Orders(t.IntN(8)), make([]int32, t.size)
	if math.IsNaN(float64(bound)) {
		return
	}
	done, hits := match(got, values, bound, accept)
	var want []int32
	for i, value := range values[:t.size&^3] {
		order := Greater
		if value < bound {
			order = Less
		} else if value == bound {
			order = Equal
		}
		if accept&order != 0 {
			want = append(want, int32(i))
		}
	}
	if done != t.size&^3 || !slices.Equal(got[:hits], want) {
		t.Fatalf("%v against %v, accepting %b: did %d and got %v, want %v", values, bound, accept, done, got[:hits], want)
	}
}

func TestMatches(t *testing.T) {
	trials(t, func(t trial) {
		checkMatches(t, t.ints(63), MatchInts)
		checkMatches(t, t.floats(), MatchFloats)

		letters, room := 2+t.IntN(20), 200
		if !t.tame {
			room = t.IntN(100)
		}
		text, got := column(t, []byte{0, 0xff}, func() byte { return byte('a' + t.IntN(letters)) }), make([]int32, room+32)
		done, hits := MatchBytes(got[:room], string(text), 'a', 'b')
		var want []int32
		for i, b := range text[:done] {
			if b == 'a' || b == 'b' {
				want = append(want, int32(i))
			}
		}
		if !slices.Equal(got[:hits], want) || t.tame && done != t.size&^31 || slices.Max(got[room:]) != 0 {
			t.Fatalf("%q with room for %d: did %d and got %v, want %v", text, room, done, got, want)
		}
	})
}

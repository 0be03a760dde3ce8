package builtin

import (
	"math"
	"math/bits"

	"lacuna/internal/simd"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// integerTypes is in order of width.
var integerTypes = []types.Type{types.Int2, types.Int4, types.Int8}

func init() {
	for i, left := range integerTypes {
		for j, right := range integerTypes {
			t := integerTypes[max(i, j)]
			DefineOperator("+", t, integerBody(addInts), left, right).WithShape(Sum).WithKernel(integerKernel(simd.AddInts, addIntColumns))
			DefineOperator("-", t, integerBody(subtractInts), left, right).WithShape(Difference).WithKernel(integerKernel(simd.SubtractInts, subtractIntColumns))
			DefineOperator("*", t, integerBody(multiplyInts), left, right).WithShape(Product).WithKernel(integerKernel(nil, multiplyIntColumns))
			DefineOperator("/", t, divideInts, left, right).WithShape(Quotient).WithKernel(integerKernel(simd.DivideInts, divideIntColumns))
		}
	}
	for _, t := range integerTypes {
		DefineOperator("%", t, remainderInts, t, t).WithShape(Remainder).WithKernel(integerKernel(simd.RemainderInts, remainderIntColumns)).Alias("mod")
		DefineOperator("+", t, firstArgument, t).WithShape(Rising).WithKernel(copyKernel)
		DefineOperator("-", t, negateInt, t).WithShape(Falling).WithKernel(negateIntColumn)
		DefineOperator("@", t, absInt, t).WithShape(Magnitude).WithKernel(absIntColumn).Alias("abs")
		defineBitOperators(t)
	}
	for _, t := range integerTypes[1:] {
		Define("gcd", t, gcdInts, t, t)
		Define("lcm", t, lcmInts, t, t)
	}
}

func divisionByZero() error { return sqlerr.New(sqlerr.DivisionByZero, "division by zero") }

func outOfRange(t types.Type) error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "%s out of range", t.Base())
}

func integerBits(t types.Type) uint {
	switch t.OID {
	case types.Int2.OID:
		return 16
	case types.Int4.OID:
		return 32
	}
	return 64
}

// wrapInt keeps the low bits of n that t holds.
func wrapInt(t types.Type, n int64) int64 {
	spare := 64 - integerBits(t)
	return n << spare >> spare
}

// CheckedInt returns n as a t, unless it does not fit or its computation overflowed.
func CheckedInt(t types.Type, n int64, ok bool) (types.Value, error) {
	if !ok || wrapInt(t, n) != n {
		return types.Null, outOfRange(t)
	}
	return types.NewInt(n), nil
}

func allFit(t types.Type, values []int64) bool {
	width := integerBits(t)
	if width == 64 {
		return true
	}
	var seen int64
	for _, n := range values[simd.Fitting(values, width):] {
		seen |= n ^ n>>63
	}
	return seen>>(width-1) == 0
}

func addInts(x, y int64) (int64, bool)      { return x + y, (x^(x+y))&(y^(x+y)) >= 0 }
func subtractInts(x, y int64) (int64, bool) { return x - y, (x^y)&(x^(x-y)) >= 0 }

func multiplyInts(x, y int64) (int64, bool) {
	high, low := bits.Mul64(uint64(x), uint64(y))
	return int64(low), int64(high)-(x>>63&y)-(y>>63&x) == int64(low)>>63
}

func integerBody(op func(x, y int64) (int64, bool)) Body {
	return func(c *Call, args []types.Value) (types.Value, error) {
		n, ok := op(args[0].Int(), args[1].Int())
		return CheckedInt(c.ResultType, n, ok)
	}
}

func divideInts(c *Call, args []types.Value) (types.Value, error) {
	x, y := args[0].Int(), args[1].Int()
	if y == 0 {
		return types.Null, divisionByZero()
	}
	return CheckedInt(c.ResultType, x/y, x != math.MinInt64 || y != -1)
}

func remainderInts(_ *Call, args []types.Value) (types.Value, error) {
	if args[1].Int() == 0 {
		return types.Null, divisionByZero()
	}
	return types.NewInt(args[0].Int() % args[1].Int()), nil
}

func negateInt(c *Call, args []types.Value) (types.Value, error) {
	return CheckedInt(c.ResultType, -args[0].Int(), args[0].Int() != math.MinInt64)
}

func absInt(c *Call, args []types.Value) (types.Value, error) {
	if args[0].Int() < 0 {
		return negateInt(c, args)
	}
	return args[0], nil
}

// integerKernel wraps a loop that reports whether it met nothing suspect. Start, if set, does the first rows.
func integerKernel(start func(out, xs, ys []int64) int, loop func(out, xs, ys []int64) bool) Kernel {
	return func(c *Call, args []*vector.Vector, out *vector.Vector) error {
		xs, ys, done := args[0].Ints, args[1].Ints, 0
		if start != nil {
			done = start(out.Ints, xs, ys)
		}
		if loop(out.Ints[done:], xs[done:], ys[done:]) && allFit(c.ResultType, out.Ints) {
			return nil
		}
		return recheck(c, args, out)
	}
}

func addIntColumns(out, xs, ys []int64) bool {
	xs, ys = xs[:len(out)], ys[:len(out)]
	var overflow int64
	for i := range out {
		x, y := xs[i], ys[i]
		out[i] = x + y
		overflow |= (x ^ (x + y)) & (y ^ (x + y))
	}
	return overflow >= 0
}

func subtractIntColumns(out, xs, ys []int64) bool {
	xs, ys = xs[:len(out)], ys[:len(out)]
	var overflow int64
	for i := range out {
		x, y := xs[i], ys[i]
		out[i] = x - y
		overflow |= (x ^ y) & (x ^ (x - y))
	}
	return overflow >= 0
}

func multiplyIntColumns(out, xs, ys []int64) bool {
	xs, ys = xs[:len(out)], ys[:len(out)]
	for i := range out {
		product, ok := multiplyInts(xs[i], ys[i])
		if !ok {
			return false
		}
		out[i] = product
	}
	return true
}

// The dividing loops use 32-bit division where they can: it is several times faster on older CPUs.
func divideIntColumns(out, xs, ys []int64) bool {
	xs, ys = xs[:len(out)], ys[:len(out)]
	for i := range out {
		switch x, y := xs[i], ys[i]; {
		case y == 0 || x == math.MinInt64:
			return false
		case uint64(x|y) <= math.MaxUint32:
			out[i] = int64(uint32(x) / uint32(y))
		default:
			out[i] = x / y
		}
	}
	return true
}

func remainderIntColumns(out, xs, ys []int64) bool {
	xs, ys = xs[:len(out)], ys[:len(out)]
	for i := range out {
		switch x, y := xs[i], ys[i]; {
		case y == 0:
			return false
		case uint64(x|y) <= math.MaxUint32:
			out[i] = int64(uint32(x) % uint32(y))
		default:
			out[i] = x % y
		}
	}
	return true
}

func negateIntColumn(c *Call, args []*vector.Vector, out *vector.Vector) error {
	var overflow int64
	for i, x := range args[0].Ints[:len(out.Ints)] {
		out.Ints[i] = -x
		overflow |= x & -x
	}
	if overflow >= 0 && allFit(c.ResultType, out.Ints) {
		return nil
	}
	return recheck(c, args, out)
}

func absIntColumn(c *Call, args []*vector.Vector, out *vector.Vector) error {
	var overflow int64
	for i, x := range args[0].Ints[:len(out.Ints)] {
		out.Ints[i] = max(x, -x)
		overflow |= x & -x
	}
	if overflow >= 0 && allFit(c.ResultType, out.Ints) {
		return nil
	}
	return recheck(c, args, out)
}

func defineBitOperators(t types.Type) {
	infix := func(symbol string, right types.Type, op func(x, y int64) int64) {
		DefineOperator(symbol, t, func(_ *Call, args []types.Value) (types.Value, error) {
			return types.NewInt(wrapInt(t, op(args[0].Int(), args[1].Int()))), nil
		}, t, right)
	}
	// PostgreSQL leaves shift counts to the CPU, which takes them modulo the register's width.
	countMask := int64(max(integerBits(t), 32) - 1)
	infix("&", t, func(x, y int64) int64 { return x & y })
	infix("|", t, func(x, y int64) int64 { return x | y })
	infix("#", t, func(x, y int64) int64 { return x ^ y })
	infix("<<", types.Int4, func(x, y int64) int64 { return x << (y & countMask) })
	infix(">>", types.Int4, func(x, y int64) int64 { return x >> (y & countMask) })
	DefineOperator("~", t, func(_ *Call, args []types.Value) (types.Value, error) {
		return types.NewInt(^args[0].Int()), nil
	}, t)
}

// gcd is negative only when the answer is 2^63.
func gcd(x, y int64) int64 {
	for y != 0 {
		x, y = y, x%y
	}
	return max(x, -x)
}

func gcdInts(c *Call, args []types.Value) (types.Value, error) {
	divisor := gcd(args[0].Int(), args[1].Int())
	return CheckedInt(c.ResultType, divisor, divisor >= 0)
}

func lcmInts(c *Call, args []types.Value) (types.Value, error) {
	x, y := args[0].Int(), args[1].Int()
	if x == 0 || y == 0 {
		return types.NewInt(0), nil
	}
	multiple, ok := multiplyInts(x/gcd(x, y), y)
	return CheckedInt(c.ResultType, max(multiple, -multiple), ok && multiple != math.MinInt64)
}

package builtin

import (
	"math"

	"lacuna/internal/simd"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// floatTypes is in order of width.
var floatTypes = []types.Type{types.Float4, types.Float8}

func init() {
	for i, left := range floatTypes {
		for j, right := range floatTypes {
			t := floatTypes[max(i, j)]
			DefineOperator("+", t, addFloats, left, right).WithShape(Sum).WithKernel(floatKernel(simd.AddFloats, addFloatColumns))
			DefineOperator("-", t, subtractFloats, left, right).WithShape(Difference).WithKernel(floatKernel(simd.SubtractFloats, subtractFloatColumns))
			DefineOperator("*", t, multiplyFloats, left, right).WithShape(Product).WithKernel(floatKernel(simd.MultiplyFloats, multiplyFloatColumns))
			DefineOperator("/", t, divideFloats, left, right).WithShape(Quotient).WithKernel(floatKernel(simd.DivideFloats, divideFloatColumns))
		}
	}
	negate := func(x float64) float64 { return -x }
	for _, t := range floatTypes {
		DefineOperator("+", t, firstArgument, t).WithShape(Rising).WithKernel(copyKernel)
		DefineOperator("-", t, totalFloatBody(negate), t).WithShape(Falling).WithKernel(totalFloatKernel(negate))
		DefineOperator("@", t, totalFloatBody(math.Abs), t).WithShape(Magnitude).WithKernel(totalFloatKernel(math.Abs)).Alias("abs")
	}
}

// FloatOverflow is the error for an infinity that finite inputs gave.
func FloatOverflow() error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "value out of range: overflow")
}

func floatUnderflow() error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "value out of range: underflow")
}

func isInf(x float64) bool    { return math.Abs(x) > math.MaxFloat64 }
func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// CheckedFloat rounds x to t, and refuses an infinity or a zero that the inputs don't explain.
func CheckedFloat(t types.Type, x float64, mayBeInfinite, mayBeZero bool) (types.Value, error) {
	if t.Is(types.Float4) {
		x = float64(float32(x))
	}
	switch {
	case isInf(x) && !mayBeInfinite:
		return types.Null, FloatOverflow()
	case x == 0 && !mayBeZero:
		return types.Null, floatUnderflow()
	}
	return types.NewFloat(x), nil
}

func addFloats(c *Call, args []types.Value) (types.Value, error) {
	x, y := args[0].Float(), args[1].Float()
	return CheckedFloat(c.ResultType, x+y, isInf(x) || isInf(y), true)
}

func subtractFloats(c *Call, args []types.Value) (types.Value, error) {
	x, y := args[0].Float(), args[1].Float()
	return CheckedFloat(c.ResultType, x-y, isInf(x) || isInf(y), true)
}

func multiplyFloats(c *Call, args []types.Value) (types.Value, error) {
	x, y := args[0].Float(), args[1].Float()
	return CheckedFloat(c.ResultType, x*y, isInf(x) || isInf(y), x == 0 || y == 0)
}

func divideFloats(c *Call, args []types.Value) (types.Value, error) {
	x, y := args[0].Float(), args[1].Float()
	if y == 0 && !math.IsNaN(x) {
		return types.Null, divisionByZero()
	}
	return CheckedFloat(c.ResultType, x/y, isInf(x), x == 0 || isInf(y))
}

// floatKernel wraps a float8 loop that reports whether it met nothing suspect. Start does the first rows.
func floatKernel(start func(out, xs, ys []float64) int, loop func(out, xs, ys []float64) bool) Kernel {
	return func(c *Call, args []*vector.Vector, out *vector.Vector) error {
		xs, ys := args[0].Floats, args[1].Floats
		done := start(out.Floats, xs, ys)
		if loop(out.Floats[done:], xs[done:], ys[done:]) && (c.ResultType.Is(types.Float8) || narrowFloats(out.Floats, out.Floats)) {
			return nil
		}
		return recheck(c, args, out)
	}
}

// narrowFloats rounds to float4, and reports whether all stayed finite and none became zero.
func narrowFloats(out, xs []float64) bool {
	for i, x := range xs[:len(out)] {
		narrow := float64(float32(x))
		if !isFinite(narrow) || narrow == 0 && x != 0 {
			return false
		}
		out[i] = narrow
	}
	return true
}

func addFloatColumns(out, xs, ys []float64) bool {
	xs, ys = xs[:len(out)], ys[:len(out)]
	for i := range out {
		if out[i] = xs[i] + ys[i]; isInf(out[i]) {
			return false
		}
	}
	return true
}

func subtractFloatColumns(out, xs, ys []float64) bool {
	xs, ys = xs[:len(out)], ys[:len(out)]
	for i := range out {
		if out[i] = xs[i] - ys[i]; isInf(out[i]) {
			return false
		}
	}
	return true
}

func multiplyFloatColumns(out, xs, ys []float64) bool {
	xs, ys = xs[:len(out)], ys[:len(out)]
	for i := range out {
		x, y := xs[i], ys[i]
		product := x * y
		if isInf(product) || product == 0 && x != 0 && y != 0 {
			return false
		}
		out[i] = product
	}
	return true
}

func divideFloatColumns(out, xs, ys []float64) bool {
	xs, ys = xs[:len(out)], ys[:len(out)]
	for i := range out {
		x := xs[i]
		quotient := x / ys[i]
		if !isFinite(quotient) || quotient == 0 && x != 0 {
			return false
		}
		out[i] = quotient
	}
	return true
}

// totalFloatBody and totalFloatKernel apply a function that cannot fail.
func totalFloatBody(f func(float64) float64) Body {
	return func(_ *Call, args []types.Value) (types.Value, error) {
		return types.NewFloat(f(args[0].Float())), nil
	}
}

func totalFloatKernel(f func(float64) float64) Kernel {
	return func(_ *Call, args []*vector.Vector, out *vector.Vector) error {
		for i, x := range args[0].Floats[:len(out.Floats)] {
			out.Floats[i] = f(x)
		}
		return nil
	}
}

package builtin

import (
	"math"

	"lacuna/internal/simd"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

var objectNameTypes = []types.Type{types.RegClass, types.RegType, types.RegProc, types.RegSchema, types.RegRole}

func init() {
	for i, integer := range integerTypes {
		for _, wider := range integerTypes[i+1:] {
			asRelabel(DefineCast(integer, wider, Implicit, nil))
			DefineCast(wider, integer, Assignment, narrowInt).WithKernel(narrowIntColumn)
		}
		DefineCast(integer, types.Float4, Implicit, intToFloat4).WithKernel(intToFloat4Column)
		DefineCast(integer, types.Float8, Implicit, intToFloat8).WithKernel(intToFloat8Column)
		for _, float := range floatTypes {
			DefineCast(float, integer, Assignment, floatToInt).WithKernel(floatToIntColumn)
		}
	}
	asRelabel(DefineCast(types.Float4, types.Float8, Implicit, nil))
	DefineCast(types.Float8, types.Float4, Assignment, narrowFloat).WithKernel(narrowFloatColumn)

	asRelabel(DefineCast(types.Bool, types.Int4, Explicit, nil))
	DefineCast(types.Int4, types.Bool, Explicit, func(_ *Call, args []types.Value) (types.Value, error) {
		return types.NewBool(args[0].Int() != 0), nil
	})
	defineObjectIDCasts()
}

func defineObjectIDCasts() {
	for _, t := range append([]types.Type{types.OID}, objectNameTypes...) {
		for _, integer := range integerTypes {
			DefineCast(integer, t, Implicit, intToObjectID)
		}
		asRelabel(DefineCast(t, types.Int8, Assignment, nil))
		DefineCast(t, types.Int4, Assignment, func(_ *Call, args []types.Value) (types.Value, error) {
			return types.NewInt(int64(int32(args[0].Int()))), nil
		})
	}
	for _, t := range objectNameTypes {
		asRelabel(DefineCast(t, types.OID, Implicit, nil))
		asRelabel(DefineCast(types.OID, t, Implicit, nil))
	}
	for _, t := range []types.Type{types.Text, types.Varchar} {
		DefineCast(t, types.RegClass, Implicit, func(c *Call, args []types.Value) (types.Value, error) {
			return types.Parse(types.RegClass, args[0].Str(), c.Env.Style)
		}).AsStable(UsesSession)
	}
}

func intToObjectID(c *Call, args []types.Value) (types.Value, error) {
	n := args[0].Int()
	if c.ArgTypes[0].Is(types.Int8) && uint64(n) > math.MaxUint32 {
		return types.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "OID out of range")
	}
	return types.NewInt(int64(uint32(n))), nil
}

func narrowInt(c *Call, args []types.Value) (types.Value, error) {
	return CheckedInt(c.ResultType, args[0].Int(), true)
}

func narrowIntColumn(c *Call, args []*vector.Vector, out *vector.Vector) error {
	if copy(out.Ints, args[0].Ints); allFit(c.ResultType, out.Ints) {
		return nil
	}
	return recheck(c, args, out)
}

func intToFloat4(_ *Call, args []types.Value) (types.Value, error) {
	return types.NewFloat(float64(float32(args[0].Int()))), nil
}

func intToFloat4Column(_ *Call, args []*vector.Vector, out *vector.Vector) error {
	floats := out.Floats
	for i, n := range args[0].Ints[:len(floats)] {
		floats[i] = float64(float32(n))
	}
	return nil
}

func intToFloat8(_ *Call, args []types.Value) (types.Value, error) {
	return types.NewFloat(float64(args[0].Int())), nil
}

func intToFloat8Column(_ *Call, args []*vector.Vector, out *vector.Vector) error {
	floats, ints := out.Floats, args[0].Ints[:len(out.Floats)]
	for i := simd.FromDecimals(floats, ints, 1); i < len(ints); i++ {
		floats[i] = float64(ints[i])
	}
	return nil
}

func fitsInt64(x float64) bool { return x >= -(1<<63) && x < 1<<63 }

func floatToInt(c *Call, args []types.Value) (types.Value, error) {
	x := math.RoundToEven(args[0].Float())
	return CheckedInt(c.ResultType, int64(x), fitsInt64(x))
}

func floatToIntColumn(c *Call, args []*vector.Vector, out *vector.Vector) error {
	ints := out.Ints
	for i, x := range args[0].Floats[:len(ints)] {
		if !fitsInt64(x) {
			return recheck(c, args, out)
		}
		ints[i] = int64(math.RoundToEven(x))
	}
	if allFit(c.ResultType, ints) {
		return nil
	}
	return recheck(c, args, out)
}

func narrowFloat(_ *Call, args []types.Value) (types.Value, error) {
	x := args[0].Float()
	return CheckedFloat(types.Float4, x, isInf(x), x == 0)
}

func narrowFloatColumn(c *Call, args []*vector.Vector, out *vector.Vector) error {
	if narrowFloats(out.Floats, args[0].Floats) {
		return nil
	}
	return recheck(c, args, out)
}

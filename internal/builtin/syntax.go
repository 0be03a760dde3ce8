package builtin

import (
	"math"
	"slices"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// This file has the functions behind syntax that names none.

func syntax(name string, result types.Type, body Body, args ...types.Type) Resolved {
	return Resolved{Function: &Function{Name: name, Args: args, Result: result, Scalar: body}, ArgTypes: args, ResultType: result}
}

// Syntax returns again a function that syntax made, if its name and its types say all about it.
func Syntax(name string, args []types.Type) (Resolved, bool) {
	for _, build := range []func(types.Type, int) (Resolved, error){Greatest, Least, ArrayConstructor} {
		if f, err := build(args[0], len(args)); err == nil && f.Name == name {
			return f, true
		}
	}
	return Resolved{}, false
}

func repeated(t types.Type, count int) []types.Type { return slices.Repeat([]types.Type{t}, count) }

// ArrayType is types.ArrayOf with an error for a type that has no arrays.
func ArrayType(element types.Type) (types.Type, error) {
	array := types.ArrayOf(element)
	if array.OID == 0 {
		return array, sqlerr.New(sqlerr.UndefinedObject, "could not find array type for data type %s", element)
	}
	return array, nil
}

// ArrayConstructor is ARRAY[...] over count items of one type. Items that are arrays add a dimension.
func ArrayConstructor(item types.Type, count int) (Resolved, error) {
	array, err := ArrayType(item)
	r := syntax("array", array, func(c *Call, args []types.Value) (types.Value, error) {
		if array.Is(item) {
			return StackArrays(c, array.Elem().Base(), args)
		}
		return NewList(item.Base(), slices.Clone(args)), nil
	}, repeated(item, count)...)
	r.TakesNull = true
	return r, err
}

// RowConstructor is ROW(...), or with names a reference to a whole row.
func RowConstructor(names []string, fields []types.Type) Resolved {
	r := syntax("row", types.Record, func(_ *Call, args []types.Value) (types.Value, error) {
		return types.NewObject(&types.Tuple{Names: names, Types: fields, Values: slices.Clone(args)}), nil
	}, fields...)
	r.TakesNull = true
	return r
}

// Field is the field of a record at an index, counted from 0, which has type t.
func Field(index int, t types.Type) Resolved {
	r := syntax("field", t, func(_ *Call, args []types.Value) (types.Value, error) {
		tuple := args[0].Tuple()
		if index >= len(tuple.Values) || !tuple.Types[index].Is(t) {
			return types.Null, sqlerr.New(sqlerr.DatatypeMismatch, "the record has no field %d of type %s", index+1, t)
		}
		return tuple.Values[index], nil
	}, types.Record)
	r.Extracts = true
	return r
}

func checkSubscripts(array types.Type, count int) error {
	if !array.IsArray() {
		return sqlerr.New(sqlerr.DatatypeMismatch, "cannot subscript type %s because it does not support subscripting", array.Base())
	}
	return types.CheckDimensions(count)
}

// Subscript is array[i][j]...: its arguments are the array and count int4s.
func Subscript(array types.Type, count int) (Resolved, error) {
	args := append([]types.Type{array}, repeated(types.Int4, count)...)
	r := syntax("subscript", array.Elem(), subscript, args...)
	r.Extracts = true
	return r, checkSubscripts(array, count)
}

// Slice is array[a:b][c:d]...: its arguments are the array and count pairs of int4s.
// Pass math.MinInt32 and math.MaxInt32 for bounds that are left out.
func Slice(array types.Type, count int) (Resolved, error) {
	args := append([]types.Type{array}, repeated(types.Int4, 2*count)...)
	return syntax("slice", types.ArrayOf(array.Elem()), slice, args...), checkSubscripts(array, count)
}

// Greatest is GREATEST over count arguments of type t.
func Greatest(t types.Type, count int) (Resolved, error) {
	return extremeOf("greatest", Maximum, +1, t, count)
}

// Least is LEAST over count arguments of type t.
func Least(t types.Type, count int) (Resolved, error) {
	return extremeOf("least", Minimum, -1, t, count)
}

func extremeOf(name string, shape Shape, sign int, t types.Type, count int) (Resolved, error) {
	if !Comparable(t) {
		return Resolved{}, sqlerr.New(sqlerr.UndefinedFunction, "could not identify a comparison function for type %s", t)
	}
	r := syntax(name, t, func(_ *Call, args []types.Value) (types.Value, error) {
		best := types.Null
		for _, v := range args {
			if !v.IsNull() && (best.IsNull() || sign*types.Compare(v, best) > 0) {
				best = v
			}
		}
		return best, nil
	}, repeated(t, count)...)
	r.TakesNull, r.Shape = true, shape
	if t.Rep() == types.RepInt || t.Rep() == types.RepFloat {
		r.Kernel = extremeKernel(sign)
	}
	return r, nil
}

func extremeKernel(sign int) Kernel {
	return func(_ *Call, args []*vector.Vector, out *vector.Vector) error {
		out.Resize(0)
		out.AppendRange(args[0], 0, args[0].Len())
		for _, arg := range args[1:] {
			keepExtremes(sign, out.Ints, arg.Ints, out.Nulls, arg.Nulls)
			keepExtremes(sign, out.Floats, arg.Floats, out.Nulls, arg.Nulls)
		}
		return nil
	}
}

// keepExtremes replaces each of best that is NULL, or that one of xs lies beyond.
func keepExtremes[T int64 | float64](sign int, best, xs []T, bestNulls, nulls []bool) {
	xs, upward := xs[:len(best)], sign > 0
	if len(bestNulls)+len(nulls) == 0 {
		for i, x := range xs {
			if isBeyond(upward, x, best[i]) {
				best[i] = x
			}
		}
		return
	}
	for i, x := range xs {
		switch {
		case len(nulls) > 0 && nulls[i]:
		case len(bestNulls) > 0 && bestNulls[i]:
			best[i], bestNulls[i] = x, false
		case isBeyond(upward, x, best[i]):
			best[i] = x
		}
	}
}

// isBeyond takes NaN for the greatest number.
func isBeyond[T int64 | float64](upward bool, x, best T) bool {
	if upward {
		return x > best || math.IsNaN(float64(x))
	}
	return x < best || math.IsNaN(float64(best))
}

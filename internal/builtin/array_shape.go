package builtin

import (
	"fmt"
	"math"
	"slices"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	array, int4 := types.AnyArray, types.Int4
	Define("cardinality", int4, func(_ *Call, args []types.Value) (types.Value, error) {
		return types.NewInt(int64(len(args[0].Array().Values))), nil
	}, array)
	Define("array_ndims", int4, arrayDimensionCount, array)
	Define("array_dims", types.Text, arrayDimensions, array)
	Define("array_length", int4, dimensionBody(func(d types.Dimension) int { return d.Len }), array, int4)
	Define("array_lower", int4, dimensionBody(func(d types.Dimension) int { return d.Lower }), array, int4)
	Define("array_upper", int4, dimensionBody(upperBound), array, int4)
	Define("trim_array", array, trimArray, array, int4)
	int4s := types.ArrayOf(int4)
	Define("array_fill", array, arrayFill, types.AnyElement, int4s).WithNulls()
	Define("array_fill", array, arrayFill, types.AnyElement, int4s, int4s).WithNulls()
	DefineSet("unnest", types.AnyElement, unnest, array)
	DefineSet("generate_subscripts", int4, generateSubscripts, array, int4)
	DefineSet("generate_subscripts", int4, generateSubscripts, array, int4, types.Bool)
}

// NewList returns a one-dimensional array, which keeps values.
func NewList(element types.Type, values []types.Value) types.Value {
	return types.NewObject(types.NewArray(element, values))
}

func newArray(element types.Type, dims []types.Dimension, values []types.Value) (types.Value, error) {
	if len(values) == 0 {
		dims = nil
	}
	for _, d := range dims {
		if upperBound(d) >= math.MaxInt32 {
			return types.Null, sqlerr.New(sqlerr.ProgramLimitExceeded, "array lower bound is too large: %d", d.Lower)
		}
	}
	if err := checkElements(len(values)); err != nil {
		return types.Null, err
	}
	return types.NewObject(&types.Array{Elem: element, Dims: dims, Values: values}), types.CheckDimensions(len(dims))
}

func upperBound(d types.Dimension) int { return d.Lower + d.Len - 1 }

// StackArrays makes arrays of one shape the rows of an array with one more dimension.
func StackArrays(c *Call, element types.Type, rows []types.Value) (types.Value, error) {
	var shape []types.Dimension
	var values []types.Value
	for i, row := range rows {
		array := arrayOrEmpty(row)
		if i == 0 {
			shape = array.Dims
		} else if !slices.Equal(shape, array.Dims) {
			return types.Null, sqlerr.New(sqlerr.ArraySubscriptError, "multidimensional arrays must have array expressions with matching dimensions")
		}
		if err := c.reserveElements(len(values) + len(array.Values)); err != nil {
			return types.Null, err
		}
		values = append(values, array.Values...)
	}
	return newArray(element, append([]types.Dimension{{Len: len(rows), Lower: 1}}, shape...), values)
}

func arrayOrEmpty(v types.Value) *types.Array {
	if v.IsNull() {
		return &types.Array{}
	}
	return v.Array()
}

func subscript(_ *Call, args []types.Value) (types.Value, error) {
	array, offset := args[0].Array(), 0
	if len(args)-1 != len(array.Dims) {
		return types.Null, nil
	}
	for i, d := range array.Dims {
		index := int(args[i+1].Int()) - d.Lower
		if index < 0 || index >= d.Len {
			return types.Null, nil
		}
		offset = offset*d.Len + index
	}
	return array.Values[offset], nil
}

func slice(_ *Call, args []types.Value) (types.Value, error) {
	array, bounds := args[0].Array(), args[1:]
	if len(bounds)/2 > len(array.Dims) {
		return NewList(array.Elem, nil), nil
	}
	// Each dimension in turn narrows every block that the ones before it left.
	blocks := [][]types.Value{array.Values}
	dims := make([]types.Dimension, len(array.Dims))
	for i, d := range array.Dims {
		from, to := 0, d.Len
		if 2*i < len(bounds) {
			from, to = max(from, int(bounds[2*i].Int())-d.Lower), min(to, int(bounds[2*i+1].Int())-d.Lower+1)
		}
		dims[i] = types.Dimension{Len: to - from, Lower: 1}
		var narrowed [][]types.Value
		for _, block := range blocks {
			if i == len(dims)-1 {
				narrowed = append(narrowed, block[min(from, d.Len):max(min(from, d.Len), to)])
				continue
			}
			for stride, index := len(block)/d.Len, from; index < to; index++ {
				narrowed = append(narrowed, block[index*stride:(index+1)*stride])
			}
		}
		blocks = narrowed
	}
	return newArray(array.Elem, dims, slices.Concat(blocks...))
}

func trimArray(c *Call, args []types.Value) (types.Value, error) {
	var outer types.Dimension
	if dims := args[0].Array().Dims; len(dims) > 0 {
		outer = dims[0]
	}
	n := int(args[1].Int())
	if n < 0 || n > outer.Len {
		return types.Null, sqlerr.New(sqlerr.ArraySubscriptError, "number of elements to trim must be between 0 and %d", outer.Len)
	}
	return slice(c, []types.Value{args[0], types.NewInt(int64(outer.Lower)), types.NewInt(int64(upperBound(outer) - n))})
}

func arrayDimensionCount(_ *Call, args []types.Value) (types.Value, error) {
	if count := len(args[0].Array().Dims); count > 0 {
		return types.NewInt(int64(count)), nil
	}
	return types.Null, nil
}

func arrayDimensions(_ *Call, args []types.Value) (types.Value, error) {
	var text []byte
	for _, d := range args[0].Array().Dims {
		text = fmt.Appendf(text, "[%d:%d]", d.Lower, upperBound(d))
	}
	if text == nil {
		return types.Null, nil
	}
	return types.NewString(string(text)), nil
}

// dimensionArgument is dimension args[1], counted from 1, of the array args[0].
func dimensionArgument(args []types.Value) (types.Dimension, bool) {
	dims, n := args[0].Array().Dims, int(args[1].Int())
	if n < 1 || n > len(dims) {
		return types.Dimension{}, false
	}
	return dims[n-1], true
}

func dimensionBody(measure func(types.Dimension) int) Body {
	return func(_ *Call, args []types.Value) (types.Value, error) {
		if d, ok := dimensionArgument(args); ok {
			return types.NewInt(int64(measure(d))), nil
		}
		return types.Null, nil
	}
}

func generateSubscripts(_ *Call, args []types.Value, emit func([]types.Value) error) error {
	d, _ := dimensionArgument(args)
	row := make([]types.Value, 1)
	for i := range d.Len {
		if len(args) == 3 && args[2].Bool() {
			i = d.Len - 1 - i
		}
		row[0] = types.NewInt(int64(d.Lower + i))
		if err := emit(row); err != nil {
			return err
		}
	}
	return nil
}

func unnest(_ *Call, args []types.Value, emit func([]types.Value) error) error {
	row := make([]types.Value, 1)
	for _, row[0] = range arrayOrEmpty(args[0]).Values {
		if err := emit(row); err != nil {
			return err
		}
	}
	return nil
}

// collected makes a text[] of the rows that body gives. A NULL first argument gives NULL.
func collected(body RowsBody) Body {
	return func(c *Call, args []types.Value) (types.Value, error) {
		var values []types.Value
		err := body(c, args, func(row []types.Value) error {
			if values = append(values, row[0]); len(values)%1024 == 1 {
				return c.reserveElements(len(values))
			}
			return nil
		})
		if err != nil || args[0].IsNull() {
			return types.Null, err
		}
		return NewList(types.Text, values), nil
	}
}

func arrayFill(c *Call, args []types.Value) (types.Value, error) {
	for _, bounds := range args[1:] {
		switch {
		case bounds.IsNull():
			return types.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "dimension array or low bound array cannot be null")
		case len(bounds.Array().Dims) > 1 || len(bounds.Array().Values) != len(args[1].Array().Values):
			return types.Null, sqlerr.New(sqlerr.ArraySubscriptError, "wrong number of array subscripts")
		case hasNull(bounds.Array().Values):
			return types.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "dimension values cannot be null")
		}
	}
	lengths := args[1].Array().Values
	dims, count := make([]types.Dimension, len(lengths)), min(len(lengths), 1)
	for i, length := range lengths {
		if dims[i] = (types.Dimension{Len: int(length.Int()), Lower: 1}); len(args) == 3 {
			dims[i].Lower = int(args[2].Array().Values[i].Int())
		}
		if count *= dims[i].Len; dims[i].Len < 0 {
			count = -1
		}
		if err := checkElements(count); err != nil {
			return types.Null, err
		}
	}
	if err := c.reserve(int64(count) * int64(types.ValueBytes+args[0].Bytes())); err != nil {
		return types.Null, err
	}
	return newArray(c.ResultType.Elem(), dims, slices.Repeat(args[:1], count))
}

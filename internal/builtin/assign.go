package builtin

import (
	"math"
	"slices"
	"strconv"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// This file has the functions behind SET column[subscript] = value. Each takes the
// column, the value and then the subscripts, and returns the column's new value.

// AssignTo turns a function from Subscript or Slice, or jsonb's #>, into the one that sets what it gets.
func AssignTo(get Resolved) Resolved {
	container := get.ArgTypes[0].Base()
	body := assignJSON
	if container.IsArray() {
		body = func(c *Call, args []types.Value) (types.Value, error) {
			return assignArray(c, container.Elem(), args[0], args[1], args[2:], get.ResultType.IsArray())
		}
	}
	r := syntax("assign", container, body, slices.Insert(slices.Clone(get.ArgTypes), 1, get.ResultType)...)
	r.TakesNull = true
	return r
}

func errSubscript(message string) error { return sqlerr.New(sqlerr.ArraySubscriptError, "%s", message) }

func assignArray(c *Call, element types.Type, target, value types.Value, subscripts []types.Value, sliced bool) (types.Value, error) {
	switch {
	case hasNull(subscripts):
		return types.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "array subscript in assignment must not be null")
	case sliced && value.IsNull():
		return target, nil
	}
	old, source, stride := arrayOrEmpty(target), []types.Value{value}, 1
	if sliced {
		source, stride = value.Array().Values, 2
	}
	part, err := assignedPart(old.Dims, subscripts, stride)
	if err != nil {
		return types.Null, err
	}
	// An empty array takes the shape of the part, and a list grows to hold it.
	dims := old.Dims
	if len(dims) == 0 {
		dims = part
	} else if lower := min(dims[0].Lower, part[0].Lower); len(dims) == 1 {
		dims = []types.Dimension{{Lower: lower, Len: max(upperBound(dims[0]), upperBound(part[0])) - lower + 1}}
	}
	size, count := 1, 1
	for i, d := range dims {
		if part[i].Lower < d.Lower || upperBound(part[i]) > upperBound(d) {
			return types.Null, errSubscript("array subscript out of range")
		}
		size, count = size*d.Len, count*part[i].Len
		if err := c.reserveElements(size); err != nil {
			return types.Null, err
		}
	}
	if count > len(source) {
		return types.Null, errSubscript("source array too small")
	}
	values := make([]types.Value, size)
	if len(old.Dims) > 0 {
		copy(values[old.Dims[0].Lower-dims[0].Lower:], old.Values)
	}
	for n, v := range source[:count] {
		offset, scale := 0, 1
		for i, d := range slices.Backward(dims) {
			offset, scale, n = offset+scale*(part[i].Lower-d.Lower+n%part[i].Len), scale*d.Len, n/part[i].Len
		}
		values[offset] = v
	}
	return newArray(element, dims, values)
}

// assignedPart reads subscripts, that many to a dimension. A slice's missing bounds are the array's own.
func assignedPart(dims []types.Dimension, subscripts []types.Value, stride int) (part []types.Dimension, err error) {
	if given := len(subscripts) / stride; len(dims) > 0 && (given > len(dims) || given < len(dims) && stride == 1) {
		return nil, errSubscript("wrong number of array subscripts")
	}
	for bounds := range slices.Chunk(subscripts, stride) {
		lower, upper := int(bounds[0].Int()), int(bounds[stride-1].Int())
		openBelow, openAbove := stride == 2 && lower == math.MinInt32, stride == 2 && upper == math.MaxInt32
		if len(dims) == 0 && (openBelow || openAbove) {
			return nil, errSubscript("array slice subscript must provide both boundaries")
		}
		if openBelow {
			lower = dims[len(part)].Lower
		}
		if openAbove {
			upper = upperBound(dims[len(part)])
		}
		if lower > upper {
			return nil, errSubscript("upper bound cannot be less than lower bound")
		}
		part = append(part, types.Dimension{Lower: lower, Len: upper - lower + 1})
	}
	return append(part, dims[min(len(part), len(dims)):]...), nil
}

func assignJSON(_ *Call, args []types.Value) (types.Value, error) {
	path, value := args[2].Array().Values, types.NewJSONNull()
	if hasNull(path) {
		return types.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "jsonb subscript in assignment must not be null")
	}
	if !args[1].IsNull() {
		value = args[1].JSON()
	}
	assigned, err := withJSONAt(args[0].JSON(), path, value)
	return jsonbResult(assigned), err
}

// withJSONAt makes what the path lacks: an array for a number, filled up with nulls, and else an object.
func withJSONAt(j *types.JSONValue, path []types.Value, value *types.JSONValue) (*types.JSONValue, error) {
	if len(path) == 0 {
		return value, nil
	}
	step := path[0].Str()
	position, notNumber := strconv.ParseInt(step, 10, 32)
	switch {
	case j == nil && notNumber == nil:
		j = types.NewJSONArray(nil)
	case j == nil:
		j = types.NewJSONObject(nil)
	case j.IsScalar():
		return nil, errJSONArgument("cannot replace existing key").WithDetail("The path assumes key is a composite object, but it is a scalar value.")
	}
	if j.Kind == types.JSONObject {
		child, err := withJSONAt(j.Member(step), path[1:], value)
		return types.NewJSONObject(append(jsonbWithout(j, step), types.JSONMember{Key: step, Value: child})), err
	}
	i, exists := jsonIndex(position, len(j.Items))
	switch {
	case notNumber != nil:
		return nil, sqlerr.New(sqlerr.InvalidTextRepresentation, `path element is not an integer: "%s"`, step)
	case i < 0:
		return nil, errJSONArgument("path element is out of range: %d", position)
	}
	err := checkElements(i)
	if err != nil {
		return nil, err
	}
	items := slices.Clone(j.Items)
	if !exists {
		items = append(append(items, slices.Repeat([]*types.JSONValue{types.NewJSONNull()}, i-len(items))...), nil)
	}
	items[i], err = withJSONAt(items[i], path[1:], value)
	return types.NewJSONArray(items), err
}

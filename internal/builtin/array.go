package builtin

import (
	"math"
	"slices"
	"strings"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	element, array, text, int4 := types.AnyCompatible, types.AnyCompatibleArray, types.Text, types.Int4
	DefineOperator("||", array, arrayConcatenate, array, array).WithNulls().Alias("array_cat")
	DefineOperator("||", array, arrayAppend, array, element).WithNulls().Alias("array_append")
	DefineOperator("||", array, arrayPrepend, element, array).WithNulls().Alias("array_prepend")
	DefineOperator("@>", types.Bool, containmentBody(0, 1, true), types.AnyArray, types.AnyArray)
	DefineOperator("<@", types.Bool, containmentBody(1, 0, true), types.AnyArray, types.AnyArray)
	DefineOperator("&&", types.Bool, containmentBody(0, 1, false), types.AnyArray, types.AnyArray)
	Define("array_position", int4, arrayPosition, array, element).WithNulls()
	Define("array_position", int4, arrayPosition, array, element, int4).WithNulls()
	Define("array_positions", types.ArrayOf(int4), arrayPositions, array, element).WithNulls()
	Define("array_remove", array, arrayRemove, array, element).WithNulls()
	Define("array_replace", array, arrayReplace, array, element, element).WithNulls()
	Define("array_to_string", text, arrayToString, types.AnyArray, text).AsStable(UsesStyle)
	Define("array_to_string", text, arrayToString, types.AnyArray, text, text).WithNulls().AsStable(UsesStyle)
	for _, args := range [][]types.Type{{text, text}, {text, text, text}} {
		Define("string_to_array", types.ArrayOf(text), collected(stringToTable), args...).WithNulls()
		DefineSet("string_to_table", text, stringToTable, args...).WithNulls()
	}
	Define("num_nulls", int4, countNullsBody(true), types.Any).AsVariadic().WithNulls()
	Define("num_nonnulls", int4, countNullsBody(false), types.Any).AsVariadic().WithNulls()
}

func hasNull(values []types.Value) bool { return slices.ContainsFunc(values, types.Value.IsNull) }

func countNullsBody(null bool) Body {
	return func(_ *Call, args []types.Value) (types.Value, error) {
		count := int64(0)
		for _, v := range args {
			if v.IsNull() == null {
				count++
			}
		}
		return types.NewInt(count), nil
	}
}

func arrayConcatenate(c *Call, args []types.Value) (types.Value, error) {
	left, right := arrayOrEmpty(args[0]), arrayOrEmpty(args[1])
	switch {
	case len(left.Dims) == 0 && !args[1].IsNull():
		return args[1], nil
	case len(right.Dims) == 0:
		return args[0], nil
	}
	outer, inner := left.Dims, right.Dims
	if len(outer) < len(inner) {
		outer, inner = inner, outer
	}
	added := 1
	if len(inner) == len(outer) {
		added, inner = inner[0].Len, inner[1:]
	}
	if !slices.Equal(outer[1:], inner) {
		return types.Null, sqlerr.New(sqlerr.ArraySubscriptError, "cannot concatenate incompatible arrays").
			WithDetail("Arrays with differing dimensions are not compatible for concatenation.")
	}
	if err := c.reserveElements(len(left.Values) + len(right.Values)); err != nil {
		return types.Null, err
	}
	dims := slices.Clone(outer)
	dims[0].Len += added
	return newArray(left.Elem, dims, slices.Concat(left.Values, right.Values))
}

func lowerBound(array *types.Array) int {
	if len(array.Dims) == 0 {
		return 1
	}
	return array.Dims[0].Lower
}

// listLike returns a one-dimensional array that starts where model does.
func listLike(c *Call, model *types.Array, values []types.Value) (types.Value, error) {
	if len(model.Dims) > 1 {
		return types.Null, sqlerr.New(sqlerr.DataException, "argument must be empty or one-dimensional array")
	}
	return newArray(c.ResultType.Elem(), []types.Dimension{{Len: len(values), Lower: lowerBound(model)}}, values)
}

func arrayAppend(c *Call, args []types.Value) (types.Value, error) {
	array := arrayOrEmpty(args[0])
	return listLike(c, array, slices.Concat(array.Values, args[1:]))
}

func arrayPrepend(c *Call, args []types.Value) (types.Value, error) {
	array := arrayOrEmpty(args[1])
	return listLike(c, array, slices.Concat(args[:1], array.Values))
}

func checkEquality(c *Call) error {
	if array := c.ArgTypes[0]; !Comparable(array) {
		return sqlerr.New(sqlerr.UndefinedFunction, "could not identify an equality operator for type %s", array.Elem())
	}
	return nil
}

// sameAs matches the values that are not distinct from v.
func sameAs(v types.Value) func(types.Value) bool {
	return func(other types.Value) bool { return types.Compare(v, other) == 0 }
}

// containmentBody tests whether args[whole] holds all, or else any, of args[part]'s elements.
func containmentBody(whole, part int, all bool) Body {
	return func(c *Call, args []types.Value) (types.Value, error) {
		if err := checkEquality(c); err != nil {
			return types.Null, err
		}
		for _, v := range args[part].Array().Values {
			if err := c.Env.Err(); err != nil {
				return types.Null, err
			}
			if found := !v.IsNull() && slices.ContainsFunc(args[whole].Array().Values, sameAs(v)); found != all {
				return types.NewBool(found), nil
			}
		}
		return types.NewBool(all), nil
	}
}

func checkSearchable(c *Call, array *types.Array, action string) error {
	if len(array.Dims) > 1 {
		return sqlerr.Unsupported("%s multidimensional arrays", action)
	}
	return checkEquality(c)
}

func positionsOf(c *Call, args []types.Value, from int64, most int) ([]types.Value, error) {
	array := arrayOrEmpty(args[0])
	if err := checkSearchable(c, array, "searching for elements in"); err != nil {
		return nil, err
	}
	var positions []types.Value
	for i, v := range array.Values {
		if err := c.spend(types.ValueBytes); err != nil || len(positions) == most {
			return positions, err
		}
		if at := int64(lowerBound(array) + i); at >= from && types.Compare(v, args[1]) == 0 {
			positions = append(positions, types.NewInt(at))
		}
	}
	return positions, nil
}

func arrayPosition(c *Call, args []types.Value) (types.Value, error) {
	from := int64(math.MinInt64)
	if len(args) == 3 {
		from = args[2].Int()
	}
	positions, err := positionsOf(c, args, from, 1)
	searched := arrayOrEmpty(args[0]).Values
	if err == nil && len(args) == 3 && args[2].IsNull() && len(searched) > 0 && (!args[1].IsNull() || hasNull(searched)) {
		return types.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "initial position must not be null")
	}
	if len(positions) > 0 {
		return positions[0], err
	}
	return types.Null, err
}

func arrayPositions(c *Call, args []types.Value) (types.Value, error) {
	positions, err := positionsOf(c, args, math.MinInt64, -1)
	if err != nil || args[0].IsNull() {
		return types.Null, err
	}
	return NewList(types.Int4, positions), nil
}

func arrayRemove(c *Call, args []types.Value) (types.Value, error) {
	array := arrayOrEmpty(args[0])
	if err := checkSearchable(c, array, "removing elements from"); err != nil || args[0].IsNull() {
		return types.Null, err
	}
	return listLike(c, array, slices.DeleteFunc(slices.Clone(array.Values), sameAs(args[1])))
}

func arrayReplace(c *Call, args []types.Value) (types.Value, error) {
	if err := checkEquality(c); err != nil || args[0].IsNull() {
		return types.Null, err
	}
	array := args[0].Array()
	values := slices.Clone(array.Values)
	for i, v := range values {
		if types.Compare(v, args[1]) == 0 {
			values[i] = args[2]
		}
	}
	return newArray(array.Elem, array.Dims, values)
}

func arrayToString(c *Call, args []types.Value) (types.Value, error) {
	if hasNull(args[:2]) {
		return types.Null, nil
	}
	ifNull, element := types.Null, c.ArgTypes[0].Elem()
	if len(args) == 3 {
		ifNull = args[2]
	}
	return joinTexts(c, args[0].Array().Values, func(int) types.Type { return element }, args[1].Str(), ifNull)
}

func stringToTable(c *Call, args []types.Value, emit func([]types.Value) error) error {
	s, separator, row := args[0].Str(), args[1], make([]types.Value, 1)
	each := func(part string) error {
		if row[0] = types.NewString(part); len(args) == 3 && !args[2].IsNull() && args[2].Str() == part {
			row[0] = types.Null
		}
		return emit(row)
	}
	switch {
	case s == "":
		return nil
	case separator.IsNull():
		for character := range strings.SplitSeq(s, "") {
			if err := each(character); err != nil {
				return err
			}
		}
		return nil
	case separator.Str() == "":
		return each(s)
	}
	return c.split(s, separator.Str(), each)
}

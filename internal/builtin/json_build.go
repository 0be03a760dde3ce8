package builtin

import (
	"cmp"
	"slices"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// Every builder writes the text of a json, which jsonResult reads if a jsonb is wanted.

func init() {
	texts := types.ArrayOf(types.Text)
	for _, t := range jsonTypes {
		prefix := t.Name() + "_"
		Define("to_"+t.Name(), t, toJSON, types.AnyElement).AsStable(UsesStyle)
		for _, args := range [][]types.Type{nil, {types.Any}} {
			Define(prefix+"build_array", t, jsonBuildArray, args...).WithNulls().AsStable(UsesStyle).Variadic = args != nil
			Define(prefix+"build_object", t, jsonBuildObject, args...).WithNulls().AsStable(UsesStyle).Variadic = args != nil
		}
		Define(prefix+"object", t, jsonObjectOfTexts, texts)
		Define(prefix+"object", t, jsonObjectOfTexts, texts, texts)
		Define(prefix+"strip_nulls", t, func(c *Call, args []types.Value) (types.Value, error) {
			text, err := appendJSONWithoutNulls(c, nil, args[0])
			return jsonResult(c, text, err)
		}, t)
		defineCollector(prefix+"agg", t, jsonFold("[", "]", appendJSONItem).New, types.AnyElement).AsStable(UsesStyle)
		defineCollector(prefix+"object_agg", t, jsonFold("{ ", " }", appendJSONPair).New, types.Any, types.Any).AsStable(UsesStyle)
	}
	for _, pretty := range [][]types.Type{nil, {types.Bool}} {
		Define("row_to_json", types.JSON, toJSON, append([]types.Type{types.Record}, pretty...)...).AsStable(UsesStyle)
		Define("array_to_json", types.JSON, toJSON, append([]types.Type{types.AnyArray}, pretty...)...).AsStable(UsesStyle)
	}
}

func jsonResult(c *Call, text []byte, err error) (types.Value, error) {
	switch err = cmp.Or(err, checkLength(int64(len(text)))); {
	case err != nil:
		return types.Null, err
	case c.ResultType.Is(types.JSON):
		return types.NewString(string(text)), nil
	}
	return types.Parse(types.JSONB, string(text), c.style())
}

func toJSON(c *Call, args []types.Value) (types.Value, error) {
	separator := ","
	if len(args) > 1 && args[1].Bool() {
		separator = ",\n "
	}
	return jsonResult(c, appendJSONSeparated(nil, c.ArgTypes[0], args[0], c.Env.Style, separator), nil)
}

// AppendJSON appends any value as to_json writes it.
func AppendJSON(dst []byte, t types.Type, v types.Value, style *types.Style) []byte {
	return appendJSONSeparated(dst, t, v, style, ",")
}

// appendJSONSeparated puts separator between the outermost items.
func appendJSONSeparated(dst []byte, t types.Type, v types.Value, style *types.Style, separator string) []byte {
	if v.IsNull() {
		return append(dst, "null"...)
	}
	switch object := v.Object().(type) {
	case *types.Array:
		if len(object.Values) == 0 {
			return append(dst, "[]"...)
		}
		return appendJSONArray(dst, object, style, separator)
	case *types.Tuple:
		dst = append(dst, '{')
		for i, field := range object.Values {
			if i > 0 {
				dst = append(dst, separator...)
			}
			dst = AppendJSON(append(types.AppendJSONString(dst, object.Name(i)), ':'), object.Types[i], field, style)
		}
		return append(dst, '}')
	}
	switch t.Base() {
	case types.Bool:
		return types.NewJSONBool(v.Bool()).AppendText(dst)
	case types.JSON, types.JSONB:
		return types.AppendText(dst, t, v, style)
	case types.Date:
		style = nil
	case types.Timestamp:
		return append(types.AppendISOTimestamp(append(dst, '"'), v.Int(), nil), '"')
	case types.TimestampTZ:
		return append(types.AppendISOTimestamp(append(dst, '"'), v.Int(), style.Location()), '"')
	case types.Int2, types.Int4, types.Int8, types.Float4, types.Float8, types.Numeric:
		// NaN and the infinities, which end in letters, become strings.
		if number := types.AppendText(dst, t, v, style); number[len(number)-1] <= '9' {
			return number
		}
	}
	return types.AppendJSONString(dst, types.Format(t, v, style))
}

func appendJSONArray(dst []byte, a *types.Array, style *types.Style, separator string) []byte {
	if len(a.Dims) == 0 {
		return AppendJSON(dst, a.Elem, a.Values[0], style)
	}
	before := "["
	for part := range slices.Chunk(a.Values, len(a.Values)/a.Dims[0].Len) {
		dst = appendJSONArray(append(dst, before...), &types.Array{Elem: a.Elem, Dims: a.Dims[1:], Values: part}, style, ",")
		before = separator
	}
	return append(dst, ']')
}

// jsonAppender appends args, of the given types, as the next part of an array or object.
type jsonAppender func(dst []byte, argTypes []types.Type, args []types.Value, style *types.Style) ([]byte, error)

func appendJSONItem(dst []byte, argTypes []types.Type, args []types.Value, style *types.Style) ([]byte, error) {
	return AppendJSON(dst, argTypes[0], args[0], style), nil
}

func appendJSONPair(dst []byte, argTypes []types.Type, args []types.Value, style *types.Style) ([]byte, error) {
	switch t := argTypes[0]; {
	case args[0].IsNull():
		return nil, errJSONArgument("field name must not be null")
	case t.IsArray() || t.Is(types.Record) || t.Is(types.JSON) || t.Is(types.JSONB):
		return nil, errJSONArgument("key value must be scalar, not array, composite, or json")
	}
	if key := AppendJSON(nil, argTypes[0], args[0], style); key[0] == '"' {
		dst = append(dst, key...)
	} else {
		dst = types.AppendJSONString(dst, string(key))
	}
	return AppendJSON(append(dst, " : "...), argTypes[1], args[1], style), nil
}

// jsonBuild writes args, that many to a part, between the two brackets.
func jsonBuild(c *Call, brackets string, each int, part jsonAppender, argTypes []types.Type, args []types.Value) (types.Value, error) {
	text := []byte{brackets[0]}
	var err error
	for i := 0; i < len(args) && err == nil; i += each {
		if i > 0 {
			text = append(text, ", "...)
		}
		text, err = part(text, argTypes[i:], args[i:], c.Env.Style)
		err = cmp.Or(err, c.reserveText(int64(len(text))))
	}
	return jsonResult(c, append(text, brackets[1]), err)
}

func jsonBuildArray(c *Call, args []types.Value) (types.Value, error) {
	return jsonBuild(c, "[]", 1, appendJSONItem, c.ArgTypes, args)
}

func jsonBuildObject(c *Call, args []types.Value) (types.Value, error) {
	if len(args)%2 != 0 {
		return types.Null, errJSONArgument("argument list must have even number of elements").
			WithHint("The arguments of %s() must consist of alternating keys and values.", c.Name)
	}
	return jsonBuild(c, "{}", 2, appendJSONPair, c.ArgTypes, args)
}

func jsonObjectOfTexts(c *Call, args []types.Value) (types.Value, error) {
	first := args[0].Array()
	pairs := first.Values
	switch {
	case len(args) == 2 && len(args[1].Array().Values) != len(pairs):
		return types.Null, sqlerr.New(sqlerr.ArraySubscriptError, "mismatched array dimensions")
	case len(first.Dims) > 3-len(args), len(first.Dims) == 2 && first.Dims[1].Len != 2:
		return types.Null, sqlerr.New(sqlerr.ArraySubscriptError, "wrong number of array subscripts")
	case len(args) == 2:
		if err := c.reserveElements(2 * len(pairs)); err != nil {
			return types.Null, err
		}
		pairs = make([]types.Value, 0, 2*len(pairs))
		for i, value := range args[1].Array().Values {
			pairs = append(pairs, first.Values[i], value)
		}
	case len(pairs)%2 != 0:
		return types.Null, sqlerr.New(sqlerr.ArraySubscriptError, "array must have even number of elements")
	}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i].IsNull() {
			return types.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "null value not allowed for object key")
		}
	}
	return jsonBuild(c, "{}", 2, appendJSONPair, slices.Repeat([]types.Type{types.Text}, len(pairs)), pairs)
}

// jsonFold keeps the parts so far, each after its separator.
func jsonFold(opening, closing string, part jsonAppender) Fold[[]byte] {
	return Fold[[]byte]{
		Step: func(c *Call, text *[]byte, args []types.Value) (err error) {
			*text = append(*text, ", "...)
			if t := c.ArgTypes[0]; (t.IsArray() || t.Is(types.Record)) && !args[0].IsNull() {
				*text = append(*text, "\n "...)
			}
			*text, err = part(*text, c.ArgTypes, args, c.Env.Style)
			return cmp.Or(err, checkLength(int64(len(*text))))
		},
		Merge: func(_ *Call, text, other *[]byte) error {
			*text = append(*text, *other...)
			return checkLength(int64(len(*text)))
		},
		Fields: func(_ *Call, text *[]byte, codec *Codec) { codec.Bytes(text) },
		Final: func(c *Call, text *[]byte) (types.Value, error) {
			parts := *text
			if len(parts) == 0 {
				return types.Null, nil
			}
			if parts = parts[len(", "):]; parts[0] == '\n' {
				parts = parts[len("\n "):]
			}
			return jsonResult(c, slices.Concat([]byte(opening), parts, []byte(closing)), nil)
		},
	}
}

func appendJSONWithoutNulls(c *Call, dst []byte, document types.Value) ([]byte, error) {
	kind, brackets := jsonKind(document), "[]"
	if kind < types.JSONArray {
		return types.AppendText(dst, types.JSON, document, nil), nil
	} else if kind == types.JSONObject {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	start := len(dst)
	err := eachJSONChild(c, document, func(key string, child types.Value) (err error) {
		if kind == types.JSONObject && jsonKind(child) == types.JSONNull {
			return nil
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if kind == types.JSONObject {
			dst = append(types.AppendJSONString(dst, key), ':')
		}
		dst, err = appendJSONWithoutNulls(c, dst, child)
		return cmp.Or(err, c.Env.Err())
	})
	return append(dst, brackets[1]), err
}
